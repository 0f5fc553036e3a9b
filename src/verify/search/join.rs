//! Finds the cut points at which paths end: by their labels, by identical blocks, and failing those by a guess.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::copies::have_same_branch;
use super::follow::MOST_IDLE_BLOCKS;
use super::prover::{CutPoint, Prover};
use super::state::State;
use crate::ir::Origin;
use crate::verify::code::blocks::{Code, End};
use crate::verify::verdict::Finding;

/// How many guessed cut points may wait for one another.
const MOST_GUESSES: usize = 16;
/// How often the first program may stand at a block in another state before a path goes on. It does so once for each
/// iteration without events that a kernel's last trip and its epilog stand for.
const MOST_MISSES: usize = 72;

/// For each block of the second program, that of the first which has the same label.
pub fn namesakes(before: &Code, after: &Code) -> Vec<Option<usize>> {
    let labels =
        before.blocks.iter().enumerate().flat_map(|(at, block)| block.labels.iter().map(move |&label| (label, at)));
    // A loop that is replaced leaves its inner labels behind.
    let is_kept = |&(label, at): &(Origin, usize)| {
        let leads = before.text.counterparts[label].expand().is_some_and(|own| after.program.symbols.uses[own].leads());
        leads || before.text.landmarks[label] && before.graph.innermost[at].is_none_or(|header| header == at)
    };
    let blocks: FxHashMap<Origin, usize> = labels.filter(is_kept).collect();
    let namesake = |labels: &[Origin]| {
        labels.iter().rev().find_map(|&label| blocks.get(&after.text.counterparts[label].expand()?).copied())
    };
    after.blocks.iter().map(|block| namesake(&block.labels)).collect()
}

fn first_place(code: &Code, at: usize) -> Origin {
    code.blocks[at].steps.first().map_or(code.blocks[at].last, |step| step.at)
}

impl Prover<'_> {
    /// Two blocks with the same instructions need no running. Their successors become cut points.
    pub(super) fn are_identical(&mut self, cut: CutPoint) -> bool {
        let old = &self.before.blocks[cut.before];
        let new = &self.after.blocks[cut.after];
        let same_end = match (&old.end, &new.end) {
            (End::Jump(_), End::Jump(_)) => !old.steps.is_empty(),
            (one, other) => have_same_branch(one, other),
        };
        let are_identical = same_end
            && old.steps.len() == new.steps.len()
            && old.steps.iter().zip(&new.steps).all(|(one, other)| self.are_same_step(one, other))
            && self.have_same_frame([old.last, new.last])
            && old.successors().into_iter().zip(new.successors()).all(|(before, after)| self.correspond(before, after));
        if are_identical {
            for (before, after) in old.successors().into_iter().zip(new.successors()) {
                self.require(before, after, !self.before.graph.contains(before, cut.before));
            }
        }
        are_identical
    }

    /// Whether two blocks that identical branches lead to make a cut point.
    fn correspond(&self, before: usize, after: usize) -> bool {
        let is_unnamed = self.after.graph.predecessors[after].len() == 1 && self.namesakes[after].is_none();
        (is_unnamed || self.namesakes[after] == Some(before)) && self.is_likely(before, after)
            || self.standing.get(&CutPoint { before, after, is_first: false }) == Some(&true)
    }

    /// Whether nothing speaks against two blocks of one name being a cut point, as it would if one were of an unrolled loop.
    pub fn is_likely(&self, before: usize, after: usize) -> bool {
        let size = |code: &Code, header: usize| code.steps_in(header).filter(|step| !step.action.is_linear()).count();
        let is_innermost = self.after.graph.innermost[after] == Some(after);
        self.needs_no_more(before, after) && (!is_innermost || size(self.before, before) == size(self.after, after))
    }

    /// Whether the second program reads no integer register there but those that a cut point gives it.
    pub fn needs_no_more(&self, before: usize, after: usize) -> bool {
        let given = self.before.blocks[before].live_in | self.kept;
        ((self.after.blocks[after].live_in & self.context.isa.integers) - given).is_empty()
    }

    /// Whether a cut point that is only a guess is being run from this block of the second program.
    pub fn is_guessing_at(&self, at: usize) -> bool {
        self.running[1..].last().is_some_and(|guess| guess.after == at)
    }

    /// Whether a path fails once it has missed a cut point at a label that both programs have. That is how a wrong guess
    /// shows, which would otherwise run on through the rest of the function. Later tactics let it.
    pub fn gives_up_early(&self) -> bool {
        self.running.len() > 1 && !self.tactic.crosses_cycles
    }

    /// One cut point may rely on another without the first program moving only if the second comes to a higher block. No cycle
    /// climbs all the way, whatever the heights are. An empty block that leads back to a header lies just below it.
    fn height(&self, at: usize) -> usize {
        let block = &self.after.blocks[at];
        let graph = &self.after.graph;
        match block.end {
            End::Jump(to) if block.steps.is_empty() && graph.goes_back(at, to) => 2 * graph.rank[to],
            _ => 2 * graph.rank[at] + 1,
        }
    }

    pub fn climbs(&self, from: usize, to: usize) -> bool {
        self.height(to) > self.height(from)
    }

    /// Whether the two programs are in the same state at the start of these blocks.
    pub fn agree_at_blocks(&mut self, state: &State, before: usize, after: usize) -> Result<(), Finding> {
        let places = [first_place(self.before, before), first_place(self.after, after)];
        self.agree(state, self.before.blocks[before].live_in, places)
    }

    /// Ends a path where the first program can be brought to the same state: at a block of the same name; for a loop with
    /// a new name, at the header of a loop; or for some other new name, at the way into a loop.
    pub fn joins_cut_point(&mut self, at: usize, state: &mut State) -> bool {
        let namesake = self.namesakes[at];
        let is_header = self.after.graph.is_header(at);
        // After a cut point, the slots that were stored to count as untouched again, so that their loads may be repeated.
        // And a count of an earlier loop's trips, which has no bound, gives way to a plain word.
        let is_in_loop = |cut: &CutPoint| !cut.is_first && self.before.graph.innermost[cut.before].is_some();
        let has_counted = self.running.last().is_some_and(is_in_loop) && self.after.graph.innermost[at].is_none();
        let is_worth_a_cut = !state.after.stored.is_empty() || has_counted || self.tactic.cuts_before_loops;
        let may_enter = !self.after.blocks[at].labels.is_empty() && is_worth_a_cut;
        if namesake.is_none() && !is_header && !may_enter {
            return false;
        }

        let must_move = self.running.last().is_none_or(|cut| !self.climbs(cut.after, at));
        // A nest may pass on a register that nothing has set, on a way that its guards rule out.
        let may_read_more = self.tactic.cuts_before_loops && !is_header;
        let is_goal = |prover: &Self, block: usize| match namesake {
            Some(namesake) => block == namesake,
            None => prover.before.graph.is_header(block) && (may_read_more || prover.needs_no_more(block, at)),
        };
        if namesake.is_none() && !(0..self.before.blocks.len()).any(|block| is_goal(self, block)) {
            return false;
        }

        let mut trial = state.clone();
        let mut doubt = None;
        let mut misses = MOST_MISSES;
        for _ in 0..MOST_IDLE_BLOCKS * (1 + state.pending.len()) {
            let is_in_place = is_goal(self, trial.block) && (namesake.is_some() || is_header || trial.is_entering);
            if trial.pending.is_empty() && is_in_place && (trial.progress > 0 || !must_move) {
                match self.agree_at_blocks(&trial, trial.block, at) {
                    Ok(()) => {
                        let is_sure = namesake.is_some() || self.tactic.cuts_before_loops && !is_header;
                        return self.relies_on(self.cut_point(trial.block, at, trial.is_entering), is_sure);
                    }
                    Err(finding) => doubt = doubt.or(Some(finding)),
                }
                misses -= 1;
            }
            if let Err(stuck) = self.follow_block(&mut trial) {
                doubt = doubt.or_else(|| Some(self.explain(&trial, *stuck)));
                break;
            }
            if misses == 0 || self.fuel == 0 {
                break;
            }
        }
        // Only at a label that both have were the two expected to agree.
        if namesake.is_some() && state.doubt.is_none() {
            state.doubt = doubt.map(Rc::new);
        }
        self.is_impossible(&mut trial)
    }

    /// Whether the second program's loop has more instructions than the first's, as a copy of a whole nest has.
    fn holds_more_than_a_loop(&self, cut: CutPoint) -> bool {
        self.after.steps_in(cut.after).count() > self.before.steps_in(cut.before).count()
    }

    /// Whether the second program has a copy of the first one's loop there, so that only the ways out are left to prove.
    pub fn relies_on_copy(&mut self, cut: CutPoint) -> bool {
        let Some(ways_out) = self.ways_out_of_copy(cut.before, cut.after) else { return false };
        self.standing.insert(cut, true);
        self.cuts.push((cut, true));
        for (before, after, is_entering) in ways_out {
            self.require(before, after, is_entering);
        }
        true
    }

    /// A cut point that may well not hold is run at once, so that the path can go on if it does not.
    pub fn relies_on(&mut self, cut: CutPoint, is_sure: bool) -> bool {
        if let Some(&stands) = self.standing.get(&cut) {
            return stands;
        }
        let is_guess = !is_sure || !self.is_likely(cut.before, cut.after);
        if !is_sure
            && self.after.graph.is_header(cut.after)
            && self.holds_more_than_a_loop(cut)
            && self.relies_on_copy(cut)
        {
            return true;
        }
        if is_guess && self.running.len() > MOST_GUESSES {
            return false;
        }
        self.standing.insert(cut, true);
        self.cuts.push((cut, is_guess));
        // A wrong guess may run on through all the rest of the function, and must leave fuel and room for the right way.
        let is_outermost = self.running.len() == 1;
        let reserve = if is_outermost { self.fuel / 2 } else { 0 };
        let spare_terms = if is_outermost { self.most_terms.saturating_sub(self.logic.count()) / 2 } else { 0 };
        self.fuel -= reserve;
        self.most_terms -= spare_terms;
        let stands =
            !is_guess || self.attempt(cut).is_ok() || is_sure && cut.is_first && self.attempt_as_nest(cut).is_ok();
        self.fuel += reserve;
        self.most_terms += spare_terms;
        if !stands {
            self.cuts.pop();
            self.standing.insert(cut, false);
        }
        stands
    }
}
