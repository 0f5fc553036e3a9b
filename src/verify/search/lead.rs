//! Runs the second program. It takes every way that the facts allow, and its events wait for the first.

use std::rc::Rc;

use super::prover::Prover;
use super::state::{Overtaken, PendingEvent, State};
use crate::verify::code::blocks::{CheckedStep, End};
use crate::verify::code::transfer::Transfer;
use crate::verify::execution::borrow::Borrowed;
use crate::verify::execution::context::ProofContext;
use crate::verify::execution::event::{Event, EventKind, World};
use crate::verify::execution::register_state::RegisterState;
use crate::verify::logic::{Logic, Reach, TermComparison, TermId, ValueNumber};
use crate::verify::verdict::{Finding, Promise};

struct Leader<'a> {
    context: &'a ProofContext<'a>,
    facts: &'a [ValueNumber],
    pending: &'a mut Vec<PendingEvent>,
    events: &'a mut u32,
    borrowed: &'a mut Option<Borrowed>,
}

impl Leader<'_> {
    /// A waiting load of the same bytes, if nothing since can have changed them.
    fn repeated(&self, logic: &mut Logic, load: &Event) -> Option<usize> {
        let context = self.context;
        let is_steady = context.takes_loads_for_steady.get()
            || load.address.is_some_and(|address| context.steady_slot(logic, address, load.size).is_some());
        // Only `no-alias` lets loads move and leaves those at fixed addresses to devices.
        let may_be_device =
            context.may_rely_on(Promise::NoAlias) && load.kind == EventKind::Load && context.is_device(logic, load);
        if !is_steady || context.options.keep_memory_order || may_be_device {
            return None;
        }
        let is_same =
            |pending: &PendingEvent| pending.event.is_like(load, |one, other| logic.value(one) == logic.value(other));
        let earlier = self.pending.iter().rposition(is_same)?;
        let is_harmless = |it: &PendingEvent| {
            matches!(it.event.kind, EventKind::Load) || context.may_swap(logic, self.facts, load, None, &it.event)
        };
        self.pending[earlier + 1..].iter().all(is_harmless).then_some(earlier)
    }
}

impl World for Leader<'_> {
    type Stop = &'static str;

    fn happen(&mut self, logic: &mut Logic, event: Event, bits: u8) -> Result<TermId, Self::Stop> {
        let is_load = matches!(event.kind, EventKind::Load | EventKind::Constant);
        let repeated = if is_load { self.repeated(logic, &event) } else { None };
        let result = match repeated {
            Some(earlier) => {
                self.pending[earlier].is_repeated = true;
                self.pending[earlier].result
            }
            None if is_load || event.kind == EventKind::Barrier => logic.symbol_up_to((1 << bits) - 1),
            None => self.context.epoch,
        };
        // The moves that borrow room and give it back are the second program's own.
        if event.kind != EventKind::StackMove || self.borrowed.is_none() {
            let is_repeated = repeated.is_some();
            self.pending.push(PendingEvent {
                event,
                result,
                serial: *self.events,
                overtaken: Overtaken::Never,
                is_repeated,
            });
            *self.events += 1;
        }
        Ok(result)
    }

    fn knows(&mut self, logic: &mut Logic, condition: TermComparison) -> bool {
        logic.settle(self.facts, condition) == Some(true)
    }

    fn borrows(
        &mut self,
        logic: &mut Logic,
        side: &mut RegisterState,
        transfer: &Transfer,
        address: TermId,
    ) -> Result<bool, Self::Stop> {
        let Some(borrowed) = self.borrowed.as_mut() else { return Ok(false) };
        borrowed.access(logic, self.context.isa, side, transfer, address)
    }
}

impl Prover<'_> {
    fn lead_step(&mut self, state: &mut State, step: &CheckedStep) -> Result<(), &'static str> {
        let State { after, borrowed, pending, events, facts, .. } = state;
        after.run(
            self.logic,
            self.context,
            &mut Leader { context: self.context, facts, pending, events, borrowed },
            step,
        )
    }

    /// Whether the step lowers the stack pointer where the first program does not.
    fn takes_room(&mut self, state: &State, step: &CheckedStep) -> bool {
        let mut trial = state.clone();
        let isa = self.context.isa;
        _ = self.lead_step(&mut trial, step);
        if !self.context.may_borrow
            || self
                .logic
                .distance(state.after[isa.stack], trial.after[isa.stack], isa.word)
                .is_none_or(|moved| moved >= 0)
        {
            return false;
        }

        // The first program catches up. If it is stuck in a block with no such step, the move is the second's own.
        let mut at = trial.block;
        for _ in 0..crate::verify::search::follow::MOST_IDLE_BLOCKS {
            if self.follow_block(&mut trial).is_err() {
                break;
            }
            at = trial.block;
        }
        let is_alike = |own: &CheckedStep| {
            Rc::ptr_eq(&own.action, &step.action) || self.before.text.words(own.at) == self.after.text.words(step.at)
        };
        trial.pending.last().is_some_and(|it| it.event.at == step.at)
            && !self.before.blocks[at].steps.iter().any(is_alike)
    }

    /// Runs the steps of a block.
    pub fn lead_steps(&mut self, state: &mut State, at: usize) -> Result<(), Finding> {
        let after = self.after;
        let isa = self.context.isa;
        for (index, step) in after.blocks[at].steps.iter().enumerate() {
            let fault = |what: &str| Finding::differs(format!("{} {what}", after.text.quote(step.at)));
            let moves_stack = step.action.writes.touches(isa.stack);
            if (moves_stack || index == 0)
                && let Some(borrowed) = &state.borrowed
            {
                borrowed.check_frame(self.logic, after.program, state.after[isa.stack], step).map_err(fault)?;
            }
            if moves_stack && state.borrowed.is_none() && self.takes_room(state, step) {
                let frame = after.program.frames.at(step.at);
                state.borrowed = Some(Borrowed { base: state.after[isa.stack], frame, slots: Default::default() });
            }
            self.lead_step(state, step).map_err(fault)?;
            if moves_stack
                && let Some(borrowed) = &mut state.borrowed
                && !borrowed.resize((self.logic, isa), state.after[isa.stack]).map_err(fault)?
            {
                state.borrowed = None;
            }
        }
        Ok(())
    }

    /// The states in which the condition holds and does not, as far as the facts allow them.
    fn fork(&mut self, mut state: State, condition: TermComparison) -> Vec<(bool, State)> {
        let claim = self.logic.claim(condition);
        if let Some(holds) = self.logic.decide_within(Reach::Near, &state.facts, &claim) {
            // An overlap test that follows from several others is of more use than they are.
            if self.logic.compares_distance(&claim) {
                self.logic.assume(&mut state.facts, if holds { claim } else { claim.negated() });
            }
            return vec![(holds, state)];
        }
        let mut ways = vec![(true, state.clone()), (false, state)];
        self.logic.assume(&mut ways[1].1.facts, claim.negated());
        self.logic.assume(&mut ways[0].1.facts, claim);
        ways
    }

    /// Under tail predication, a block is run once with all lanes on and once without, so that both programs know which.
    pub fn by_lanes(&mut self, state: State, at: usize) -> Vec<State> {
        let mut before_any_switch =
            self.after.blocks[at].steps.iter().take_while(|step| step.action.sets_tail.is_none());
        match state.after.whole_vector(self.logic, self.context) {
            Some(condition) if before_any_switch.any(|step| step.action.mixes.is_some()) => {
                self.fork(state, condition).into_iter().map(|(_, state)| state).collect()
            }
            _ => vec![state],
        }
    }

    /// Takes each way out of a block that ends in a jump or a branch.
    pub fn lead_out(&mut self, state: State, at: usize) -> Result<Vec<(usize, State)>, Finding> {
        let block = &self.after.blocks[at];
        let graph = &self.after.graph;
        let End::Branch { test, tested, ways, .. } = &block.end else {
            return Ok(Vec::from_iter(block.successors().pop().map(|to| (to, state))));
        };
        let taken = state.after.taken(self.logic, self.context, *test, *tested);
        let taken = taken.ok_or_else(|| {
            Finding::no_proof(format!("{} does not fit the loop's start", self.after.text.quote(block.last)))
        })?;
        let forks = self.fork(state, taken).into_iter().map(|(is_taken, mut state)| {
            let other_leaves =
                graph.innermost[at].is_some_and(|header| !graph.contains(header, ways[usize::from(is_taken)]));
            state.tests.push((taken.when(is_taken), other_leaves));
            if self.after.forks_within_loop(at) {
                state.forks_ahead = state.forks_ahead.map(|forks| forks + 1);
            }
            state.after.branch(self.logic, self.context, &block.end, is_taken);
            (ways[usize::from(!is_taken)], state)
        });
        Ok(forks.collect())
    }
}
