//! One thread's core: the issue stage, with what only a whole run shows round it.

mod queue;

use std::array;

use smallvec::SmallVec;

use self::queue::Queue;
use super::fetch::FetchUnit;
use super::predictor::Predictor;
use super::pricing::{PricedInstruction, Producers};
use crate::machine::{Core, Cycle, Cycles, RegisterSet, StoreBuffer, Timed, Timing, ValueToken};
use crate::profile_data::Spent;

/// A [`Cycle`] has 32 bits, so a long run starts counting again from here.
const REBASE_AT: Cycle = Cycle(1 << 28);

pub(super) struct Pipe<'t> {
    timing: &'t Timing,
    core: Core<'t>,
    producers: Producers,
    last_issue: Cycle,
    predictor: Option<Predictor>,
    fetch: Option<FetchUnit>,
    queue: Option<Queue<'t>>,
    stores: StoreBuffer,
    /// One for each register unit.
    tokens: [ValueToken; RegisterSet::CAPACITY],
    tokens_made: u64,
}

impl<'t> Pipe<'t> {
    pub fn new(timing: &'t Timing) -> Self {
        Pipe {
            timing,
            core: Core::new(timing),
            producers: [None; _],
            last_issue: Cycle::START,
            predictor: timing.prediction.map(Predictor::new),
            fetch: timing.flash.map(FetchUnit::new),
            queue: timing.queue_entries.map(|entries| Queue::new(timing, entries.get().into())),
            stores: StoreBuffer::default(),
            tokens: array::from_fn(|unit| ValueToken::named(unit as u64)),
            tokens_made: RegisterSet::CAPACITY as u64,
        }
    }

    /// A stall is charged to the instruction that waits.
    #[inline]
    pub fn issue(&mut self, instruction: &PricedInstruction, spent: &mut Spent) {
        let start = self.core.cycle();
        if let Some(fetch) = &mut self.fetch {
            self.core.wait_until(fetch.fetch(instruction.address, start));
            spent.stalls.fetch += (self.core.cycle() - start) as u64;
        }

        let now = self.core.cycle();
        let (operands, is_for_load) = instruction.ready(self.timing, &self.producers);
        let (timed, admitted) = match &self.queue {
            Some(queue) => queue.admit(instruction),
            None => (instruction.timed, Cycle::START),
        };
        let ready = admitted.max(operands - Cycles::from(timed.late));
        let (issued, readable) = if self.timing.forwards_stores {
            self.issue_after_stores(instruction, timed, ready)
        } else {
            (self.core.issue(timed, ready), Cycle::START)
        };
        instruction.record(issued.max(operands), &mut self.producers);
        if let Some(queue) = &mut self.queue {
            queue.follow(instruction, issued, &mut self.producers);
        }
        self.last_issue = issued;

        spent.instructions += 1;
        spent.cycles += (self.core.cycle() - start) as u64;
        let waited = (issued - now).max(0) as u64;
        if issued > ready.max(readable) {
            // On a core with several slots, to miss the rest of a cycle is no stall.
            spent.stalls.unit += waited.saturating_sub((self.timing.issue_width > 1).into());
        } else if readable > ready {
            spent.stalls.store += waited;
        } else if is_for_load {
            spent.stalls.load += waited;
        } else {
            spent.stalls.result += waited;
        }
    }

    /// Returns its cycle, and the first in which the stores would have let it issue.
    fn issue_after_stores(&mut self, instruction: &PricedInstruction, timed: Timed, ready: Cycle) -> (Cycle, Cycle) {
        let PricedInstruction { op, reads, writes, .. } = instruction;
        let arguments: SmallVec<[ValueToken; 8]> = reads.iter().map(|it| self.tokens[usize::from(it.first)]).collect();
        let argument = |index: usize| arguments[index];
        let readable = self.stores.ready(op, argument);
        let issued = self.core.issue(timed, ready.max(readable));
        self.stores.record(op, timed, issued, argument);
        for (index, (register, _)) in writes.iter().enumerate() {
            self.tokens_made += 1;
            let fresh = ValueToken::named(self.tokens_made);
            self.tokens[usize::from(register.first)] = ValueToken::of_result(op, index, argument).unwrap_or(fresh);
        }
        (issued, readable)
    }

    /// Leaves a block whose `last` instruction has just issued, and which ends before `following`, for `next`.
    pub fn leave(&mut self, last: &PricedInstruction, following: u64, next: u64, spent: &mut Spent) {
        let start = self.core.cycle();
        let is_taken = match last.site {
            Some(site) => !site.is_conditional || next != following,
            None => last.is_unknown && next != following,
        };
        if is_taken {
            self.core.take_branch(self.last_issue);
        }
        let redirected = self.core.cycle();
        if let (Some(predictor), Some(site)) = (&mut self.predictor, last.site)
            && let Some(penalty) = predictor.resolve(site, following, next)
        {
            self.core.wait_until(self.last_issue + 1 + Cycles::from(penalty));
        }
        spent.cycles += (self.core.cycle() - start) as u64;
        spent.stalls.taken_branch += (redirected - start) as u64;
        spent.stalls.mispredicted += (self.core.cycle() - redirected) as u64;

        if self.core.cycle() >= REBASE_AT {
            self.rebase();
        }
    }

    fn rebase(&mut self) {
        let passed = self.core.cycle() - Cycle::START;
        self.core = self.core.rebased();
        self.stores = StoreBuffer::default();
        for made in self.producers.iter_mut().flatten() {
            made.rebase(passed);
        }
        if let Some(fetch) = &mut self.fetch {
            fetch.rebase(passed);
        }
        if let Some(queue) = &mut self.queue {
            queue.rebase(passed);
        }
    }
}

#[cfg(test)]
mod tests;
