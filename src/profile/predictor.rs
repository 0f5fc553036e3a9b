//! A branch predictor of the size that a CPU file states.
//!
//! No vendor publishes its design whole. This one has two-bit counters, chosen by the address and the latest outcomes.
//! A counter says whether a branch does what its direction suggests, so a new loop is predicted from its first trip.
//! With no history it stands for a cache of branch targets, whose tags keep two branches from sharing a counter.

use std::collections::VecDeque;

use crate::machine::Prediction;
use rustc_hash::FxHashMap;

const WEAKLY_AGREES: u8 = 2;
const STRONGLY_AGREES: u8 = 3;
const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;

/// Where the target of a branch comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum BranchTarget {
    Backward,
    Forward,
    Register,
    Return,
}

#[derive(Clone, Copy)]
pub(super) struct PredictedBranch {
    pub target: BranchTarget,
    pub is_conditional: bool,
    pub is_call: bool,
}

pub(super) struct Predictor {
    size: Prediction,
    counters: Vec<u8>,
    /// With no history: the counter of each branch that has one, and those branches, the oldest first.
    tags: FxHashMap<u64, usize>,
    tagged: VecDeque<u64>,
    /// A bit for each conditional branch, the latest lowest.
    outcomes: u64,
    returns: Vec<u64>,
    /// Where each computed jump went last.
    targets: FxHashMap<u64, u64>,
}

impl Predictor {
    pub fn new(size: Prediction) -> Predictor {
        let counters = vec![WEAKLY_AGREES; size.counters as usize];
        Predictor {
            size,
            counters,
            tags: FxHashMap::default(),
            tagged: VecDeque::new(),
            outcomes: 0,
            returns: Vec::new(),
            targets: FxHashMap::default(),
        }
    }

    /// Learns that the branch before the address `following` went on at `next`. Returns the cycles that are lost.
    pub fn resolve(&mut self, site: PredictedBranch, following: u64, next: u64) -> Option<u8> {
        let is_taken = !site.is_conditional || next != following;
        let knew_direction = !site.is_conditional || self.learn_direction(site, following, is_taken);
        let knew_target = !is_taken || self.learn_target(site, following, next);
        if is_taken && site.is_call && self.size.returns > 0 {
            if self.returns.len() == usize::from(self.size.returns) {
                self.returns.remove(0);
            }
            self.returns.push(following);
        }
        (!knew_direction || !knew_target).then_some(self.size.penalty)
    }

    /// The index of the counter for the branch before this address.
    fn counter_for(&mut self, following: u64) -> usize {
        let count = self.counters.len();
        if self.size.history > 0 {
            // The address is scattered, or the branches of one loop would share counters whenever their histories differ
            // as their addresses do.
            let history = self.outcomes & ((1 << self.size.history) - 1);
            return ((following.wrapping_mul(SCATTER) >> 32 ^ history) % count as u64) as usize;
        }
        if let Some(&index) = self.tags.get(&following) {
            return index;
        }
        let evicted = if self.tagged.len() == count { self.tagged.pop_front() } else { None };
        let index = evicted.and_then(|oldest| self.tags.remove(&oldest)).unwrap_or(self.tagged.len());
        self.tags.insert(following, index);
        self.tagged.push_back(following);
        self.counters[index] = WEAKLY_AGREES;
        index
    }

    fn learn_direction(&mut self, site: PredictedBranch, following: u64, is_taken: bool) -> bool {
        let index = self.counter_for(following);
        let counter = &mut self.counters[index];
        let agrees = is_taken == (site.target == BranchTarget::Backward);
        let was_right = agrees == (*counter >= WEAKLY_AGREES);
        *counter = if agrees { STRONGLY_AGREES.min(*counter + 1) } else { counter.saturating_sub(1) };
        self.outcomes = self.outcomes << 1 | u64::from(is_taken);
        was_right
    }

    fn learn_target(&mut self, site: PredictedBranch, following: u64, next: u64) -> bool {
        match site.target {
            BranchTarget::Backward | BranchTarget::Forward => true,
            BranchTarget::Return if self.size.returns > 0 => self.returns.pop() == Some(next),
            BranchTarget::Return | BranchTarget::Register => self.targets.insert(following, next) == Some(next),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LATCH: PredictedBranch =
        PredictedBranch { target: BranchTarget::Backward, is_conditional: true, is_call: false };

    fn predictor(history: u8) -> Predictor {
        Predictor::new(Prediction { penalty: 8, counters: 1024, history, returns: 2 })
    }

    /// The misses in one run of a loop.
    fn misses(predictor: &mut Predictor, trips: usize) -> usize {
        (1..=trips).filter_map(|trip| predictor.resolve(LATCH, 64, if trip < trips { 16 } else { 64 })).count()
    }

    #[test]
    fn the_exit_of_a_loop_is_learnt_only_if_the_history_holds_its_trips() {
        for (history, trips, expected) in [(8, 5, 0), (8, 20, 1), (0, 5, 1)] {
            let mut predictor = predictor(history);
            assert_eq!(misses(&mut predictor, trips), 1);
            let later: Vec<usize> = (0..8).map(|_| misses(&mut predictor, trips)).collect();
            assert_eq!(later[7], expected, "{trips} trips with a history of {history}");
        }
    }

    #[test]
    fn a_return_is_missed_once_the_stack_has_overflowed() {
        let mut predictor = predictor(0);
        let call = PredictedBranch { target: BranchTarget::Forward, is_conditional: false, is_call: true };
        let back = PredictedBranch { target: BranchTarget::Return, is_conditional: false, is_call: false };
        for following in [100, 200, 300] {
            assert_eq!(predictor.resolve(call, following, following + 50), None);
        }
        assert_eq!([300, 200, 100].map(|next| predictor.resolve(back, 400, next)), [None, None, Some(8)]);
    }
}
