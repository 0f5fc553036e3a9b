//! Runs both arms of a branch on data, one after the other, and makes one state of the two.

use std::collections::BTreeSet;

use smallvec::smallvec;

use super::walk::{NestState, Runner, Who};
use super::{Halt, NestProver};
use crate::ir::{FlagTest, Predicate};
use crate::verify::code::blocks::Code;
use crate::verify::logic::{Op, TermComparison, TermId};

/// Within so many arms, a further branch is not followed.
const MOST_FORKS: u8 = 16;

/// The first block that all ways from this one come to, if no loop lies between.
fn meeting(code: &Code, from: usize) -> Option<usize> {
    let graph = &code.graph;
    let mut pending = BTreeSet::new();
    let mut at = from;
    loop {
        let onward = code.blocks[at].successors();
        if onward.is_empty() || onward.iter().any(|&to| graph.goes_back(at, to)) {
            return None;
        }
        pending.extend(onward.into_iter().map(|to| graph.rank[to]));
        at = graph.order[pending.pop_first()?];
        if pending.is_empty() {
            return Some(at);
        }
    }
}

impl NestProver<'_, '_> {
    fn truth(&mut self, TermComparison { predicate, width, sides }: TermComparison) -> TermId {
        let flags = self.prover.logic.apply(Op::Compare(width), sides[..].into());
        self.prover.logic.apply(Op::Holds(FlagTest::Compare(predicate)), smallvec![flags])
    }

    pub(super) fn go_both_ways(&mut self, state: &mut NestState, who: Who, taken: TermComparison) -> Result<(), Halt> {
        use Predicate::*;
        let code = self.code(who);
        let start = state.runner(who).clone();
        let meeting = meeting(code, start.block).filter(|_| state.forks < MOST_FORKS);
        let meeting = meeting.ok_or_else(|| self.stuck(state, who, "may go either way within a nest"))?;

        // A branch and its inverse have to give the same terms.
        let is_direct = matches!(taken.predicate, Eq | Ult | Ule | Slt | Sle);
        let mut ends = Vec::new();
        state.forks += 1;
        for is_taken in [is_direct, !is_direct] {
            let own = self.truth(taken.when(is_taken));
            let guard = start.guard.map_or(own, |outer| self.prover.logic.apply(Op::And, smallvec![outer, own]));
            *state.runner_mut(who) = Runner { guard: Some(guard), ..start.clone() };
            self.go(code, state.runner_mut(who), is_taken);
            while state.runner(who).block != meeting {
                self.advance(state, who)?;
            }
            let room = |runner: &Runner| runner.borrowed.as_ref().map(|room| (room.base, room.frame));
            if room(state.runner(who)) != room(&start) {
                return Err(self.stuck(state, who, "is reached with registers saved in one arm only"));
            }
            ends.push(state.runner(who).clone());
        }
        state.forks -= 1;

        let holds = self.truth(taken.when(is_direct));
        let runner = state.runner_mut(who);
        runner.guard = start.guard;
        for (merged, &yes) in runner.side.units.iter_mut().zip(&ends[0].side.units).filter(|(no, yes)| *no != *yes) {
            *merged = self.prover.logic.apply(Op::Select, smallvec![holds, yes, *merged]);
        }
        for slot in ends[1].slots().filter(|&slot| ends[0].get(slot) != ends[1].get(slot)) {
            // One arm may have left a slot as it was, with anything in it.
            let [yes, no] = [0, 1].map(|arm| ends[arm].get(slot).unwrap_or_else(|| self.prover.logic.symbol()));
            runner.set(slot, self.prover.logic.apply(Op::Select, smallvec![holds, yes, no]));
        }
        Ok(())
    }
}
