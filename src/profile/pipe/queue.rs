//! A coprocessor with an issue stage of its own, which the core feeds through a queue.
//!
//! The core works out an access's address, hands the instruction over, and runs on until the queue is full. So what it
//! does in between, a mispredicted branch included, is hidden for as long as the coprocessor has work.

use std::collections::VecDeque;

use crate::machine::{Core, Cycle, Cycles, Timed, Timing};
use crate::profile::pricing::{PricedInstruction, Producers};

pub(super) struct Queue<'t> {
    timing: &'t Timing,
    coprocessor: Core<'t>,
    /// The coprocessor's results. A register has a producer here or among the core's, and never in both.
    producers: Producers,
    /// When each entry falls free, the earliest first.
    free: VecDeque<Cycle>,
    /// What the core issues for an instruction that it only hands over.
    passing: Timed,
}

impl<'t> Queue<'t> {
    pub fn new(timing: &'t Timing, entries: usize) -> Self {
        let free = vec![Cycle::START; entries].into();
        Queue { timing, coprocessor: Core::new(timing), producers: [None; _], free, passing: timing.class("nop") }
    }

    /// What the core issues for the instruction, and the first cycle in which the coprocessor lets it.
    pub fn admit(&self, instruction: &PricedInstruction) -> (Timed, Cycle) {
        let timed = instruction.timed;
        if !timed.is_queued {
            return (timed, instruction.ready(self.timing, &self.producers).0);
        }
        (if timed.is_access { timed } else { self.passing }, self.free[0])
    }

    /// Follows an instruction that the core has issued and recorded among `own`.
    pub fn follow(&mut self, instruction: &PricedInstruction, issued: Cycle, own: &mut Producers) {
        let is_queued = instruction.timed.is_queued;
        if is_queued {
            let (ready, _) = instruction.ready(self.timing, &self.producers);
            let left = self.coprocessor.issue(instruction.timed, ready.max(issued));
            instruction.record(left, &mut self.producers);
            self.free.pop_front();
            self.free.push_back(left);
        }

        let writes_back = instruction.op.access.as_ref().is_some_and(|access| access.write_back);
        for (index, (register, _)) in instruction.writes.iter().enumerate() {
            let is_pointer = writes_back && index + 1 == instruction.writes.len();
            let other = if is_queued && !is_pointer { &mut *own } else { &mut self.producers };
            other[usize::from(register.first)..][..register.width.into()].fill(None);
        }
    }

    /// Follows a core that has started to count again. The few instructions in the queue are taken to be done.
    pub fn rebase(&mut self, passed: Cycles) {
        self.coprocessor = Core::new(self.timing);
        self.free.iter_mut().for_each(|free| *free = Cycle::START);
        for made in self.producers.iter_mut().flatten() {
            made.rebase(passed);
        }
    }
}
