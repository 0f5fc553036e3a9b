//! The issue stage of an in-order core. What fetch, prediction and stores hold up is the caller's to add.

use std::hash::{Hash, Hasher};

use super::timing::{Leaders, MAX_HAZARDS, MAX_INSTANCES, Timed, Timing};
use super::{Cycle, Cycles};
use crate::ir::Predication;

/// The most instructions that one `it` or `vpst` covers.
const BLOCK_LENGTH: u8 = 4;

/// The cycles that a hazard closes: bit `n` stands for cycle `since + n`.
#[derive(Clone, Copy, Default, PartialEq)]
struct Closed {
    since: Cycle,
    cycles: u32,
}

impl Closed {
    fn counted_from(self, cycle: Cycle) -> u32 {
        self.cycles.checked_shr((cycle - self.since) as u32).unwrap_or(0)
    }
}

/// The positions of the bits that are set.
fn bits(set: u8) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(set), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

/// The state between two instructions. The caller tracks when operands are ready.
#[derive(Clone)]
pub(crate) struct Core<'t> {
    timing: &'t Timing,
    cycle: Cycle,
    /// Issue slots taken in `cycle`; always fewer than the width.
    taken: u8,
    /// When each instance falls free, ascending within a unit.
    free: [Cycle; MAX_INSTANCES],
    /// When the last in-order result is written.
    horizon: Cycle,
    closed: [Closed; MAX_HAZARDS],
    after_access: bool,
    /// What the last instruction costs if it is a branch that is taken.
    if_taken: u8,
    /// What an `it` or `vpst` that can cover the next instruction tests, and how many more it can cover.
    block: Option<(Predication, u8)>,
}

impl<'t> Core<'t> {
    pub fn new(timing: &'t Timing) -> Self {
        Core {
            timing,
            cycle: Cycle::START,
            taken: 0,
            free: [Cycle::START; MAX_INSTANCES],
            horizon: Cycle::START,
            closed: Default::default(),
            after_access: false,
            if_taken: 0,
            block: None,
        }
    }

    /// The first cycle with an issue slot left.
    pub fn cycle(&self) -> Cycle {
        self.cycle
    }

    /// When the last result that must be written in order is written.
    pub fn horizon(&self) -> Cycle {
        self.horizon
    }

    /// The same state with its cycle called 0, and with nothing left of the past that cannot hold anything up.
    pub fn rebased(&self) -> Self {
        let since = |cycle: Cycle| Cycle((cycle - self.cycle).max(0));
        Core {
            cycle: Cycle::START,
            free: self.free.map(since),
            horizon: since(self.horizon),
            closed: self.closed.map(|closed| Closed { since: Cycle::START, cycles: closed.counted_from(self.cycle) }),
            after_access: self.after_access && !self.timing.padded.is_empty(),
            if_taken: 0,
            ..*self
        }
    }

    /// When `op` would issue if it came next, with its operands available at `ready`.
    #[inline]
    pub fn earliest(&self, op: Timed, ready: Cycle) -> Cycle {
        if op.is_plain() { self.first_fit(op, ready) } else { self.earliest_special(op, ready) }
    }

    /// Issues `op` as early as it can go, and returns that cycle.
    #[inline]
    pub fn issue(&mut self, op: Timed, ready: Cycle) -> Cycle {
        if !op.is_plain() {
            return self.issue_special(op, ready);
        }
        let cycle = self.first_fit(op, ready);
        self.occupy(op, cycle);
        cycle
    }

    #[inline(never)]
    fn earliest_special(&self, op: Timed, ready: Cycle) -> Cycle {
        match self.prefix(op) {
            _ if op.is_free => ready.max(self.cycle),
            None if op.leaders.is_none() => self.past_hazards(op, self.first_fit(op, ready)),
            _ => self.clone().issue_special(op, ready),
        }
    }

    #[inline(never)]
    fn issue_special(&mut self, op: Timed, ready: Cycle) -> Cycle {
        if op.is_free {
            return ready.max(self.cycle);
        }
        if let Some(leaders) = op.leaders {
            return self.issue_pair(leaders, op, ready);
        }

        let mut room = self.block.map_or(0, |(_, room)| room);
        if let Some(prefix) = self.prefix(op) {
            self.issue(self.timing.class(prefix), Cycle::START);
            room = BLOCK_LENGTH;
        }

        let cycle = self.past_hazards(op, self.first_fit(op, ready));
        self.occupy(op, cycle);
        self.block = if room > 1 { op.predication.map(|predication| (predication, room - 1)) } else { None };
        for hazard in bits(op.raises) {
            let cycles = self.closed[hazard].counted_from(cycle) | self.timing.hazards[hazard];
            self.closed[hazard] = Closed { since: cycle, cycles };
        }
        cycle
    }

    /// Returns the cycle of the last instruction.
    fn issue_pair(&mut self, leaders: Leaders, mut last: Timed, mut ready: Cycle) -> Cycle {
        let leader = self.timing.leader(leaders);
        for _ in 0..leaders.count.get() {
            ready = self.issue(leader, ready) + Cycles::from(leaders.gap);
        }
        last.leaders = None;
        // A fused pair needs the first slot only once.
        last.first_slot &= !(leaders.are_fused && leader.first_slot);
        self.issue(last, ready)
    }

    /// The class of an instruction that is not in the IR but has to come before `op`.
    fn prefix(&self, op: Timed) -> Option<&'static str> {
        use Predication::{Flags, Lanes};
        match (op.predication, self.block) {
            (None, _) => (op.shuns_access && self.after_access).then_some("nop"),
            (Some(Flags(test)), Some((Flags(open), _))) if test == open || test == open.inverse() => None,
            (Some(Lanes), Some((Lanes, _))) => None,
            (Some(Flags(_)), _) => Some("predicate.it"),
            (Some(Lanes), _) => Some("predicate.vpst"),
        }
    }

    /// The first cycle from `cycle` on that no hazard closes to `op`.
    fn past_hazards(&self, op: Timed, cycle: Cycle) -> Cycle {
        let closed = bits(op.heeds).fold(0, |closed, hazard| closed | self.closed[hazard].counted_from(cycle));
        cycle + closed.trailing_ones() as Cycles
    }

    /// The first cycle from `ready` on in which `op` has its slots and units, and writes in order.
    #[inline]
    fn first_fit(&self, op: Timed, ready: Cycle) -> Cycle {
        let width = self.timing.issue_width;
        let fits = self.taken == 0 || !op.first_slot && (op.slots > width || op.slots <= width - self.taken);
        let mut cycle = ready.max(self.cycle + Cycles::from(!fits));
        if op.in_order {
            cycle = cycle.max(self.horizon - Cycles::from(op.first_write));
        }

        // The instances are in order, so this is when enough of them are free.
        for held in self.timing.uses(op) {
            cycle = cycle.max(self.free[usize::from(held.first + held.count - 1)]);
        }
        cycle
    }

    #[inline]
    fn occupy(&mut self, op: Timed, cycle: Cycle) {
        self.after_access = op.is_access;
        self.if_taken = op.taken;
        self.block = None;

        let width = Cycles::from(self.timing.issue_width);
        // An operation that spans cycles has the rest of its first, whichever slot it starts in.
        let shares = cycle == self.cycle && Cycles::from(op.slots) <= width;
        let taken = Cycles::from(op.slots) + if shares { Cycles::from(self.taken) } else { 0 };
        (self.cycle, self.taken) = match taken - width {
            ..0 => (cycle, taken as u8),
            0 => (cycle + 1, 0),
            _ => (cycle + taken / width, (taken % width) as u8),
        };
        if op.in_order {
            self.horizon = cycle + Cycles::from(op.latency);
        }

        // The instance that falls free first is taken, and moves up to its place in the order.
        for held in self.timing.uses(op) {
            let instances = &mut self.free[usize::from(held.first)..usize::from(held.end)];
            let until = cycle + Cycles::from(held.cycles);
            for _ in 0..held.count {
                let mut at = 0;
                while at + 1 < instances.len() && instances[at + 1] < until {
                    instances[at] = instances[at + 1];
                    at += 1;
                }
                instances[at] = until;
            }
        }
    }

    /// Accounts for the branch that issued last, at `issued`, being taken.
    pub fn take_branch(&mut self, issued: Cycle) {
        if self.if_taken > 0 {
            self.cycle = self.cycle.max(issued + Cycles::from(self.if_taken));
            self.taken = 0;
        }
    }

    /// Issues nothing before this cycle.
    pub fn wait_until(&mut self, cycle: Cycle) {
        if cycle > self.cycle {
            self.cycle = cycle;
            self.taken = 0;
        }
    }
}

/// For cores of one timing.
impl PartialEq for Core<'_> {
    fn eq(&self, other: &Self) -> bool {
        let parts =
            |it: &Self| (it.cycle, it.taken, it.free, it.horizon, it.closed, it.after_access, it.if_taken, it.block);
        parts(self) == parts(other)
    }
}

impl Eq for Core<'_> {}

impl Hash for Core<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.taken, self.free, self.horizon, self.closed.map(|closed| closed.cycles)).hash(state);
    }
}

#[cfg(test)]
mod tests;
