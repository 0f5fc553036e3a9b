//! Finds that a loop of the second program is a copy of code in the first, instruction for instruction.
//!
//! The two then go round in step with the same state, so only their ways out are left to prove. The copy may have other
//! labels and jumps, and may be entered at an inner loop, which leaves it no shape that an induction could take.

use rustc_hash::FxHashSet;

use super::prover::Prover;
use crate::verify::code::blocks::{CheckedStep, Code, End};

/// A block, and the index of one of its steps or of its end.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Position {
    block: usize,
    step: usize,
}

impl Position {
    fn start_of(block: usize) -> Position {
        Position { block, step: 0 }
    }

    /// Where the jump leads that it stands at, if it does.
    fn jumped(self, code: &Code) -> Option<Position> {
        match code.blocks[self.block].end {
            End::Jump(to) if self.step == code.blocks[self.block].steps.len() => Some(Position::start_of(to)),
            _ => None,
        }
    }
}

impl Prover<'_> {
    /// Whether the two have one text, and so do the same.
    pub(super) fn are_same_step(&self, old: &CheckedStep, new: &CheckedStep) -> bool {
        let old_statement = &self.before.program.source.statements[old.at];
        let new_statement = &self.after.program.source.statements[new.at];
        old_statement.text == new_statement.text
            && old_statement.mode == new_statement.mode
            && old.literal == new.literal
    }

    /// If the second program's loop at `header` copies the first from the block `start` on: each pair of blocks to which
    /// they leave, and whether the first enters a loop there.
    pub(super) fn ways_out_of_copy(&self, start: usize, header: usize) -> Option<Vec<(usize, usize, bool)>> {
        let mut ways_out = Vec::new();
        let mut seen = FxHashSet::default();
        // Each has the block that the first program has come from.
        let mut pending = vec![(Position::start_of(start), Position::start_of(header), start)];
        while let Some((old, new, from)) = pending.pop() {
            let (old, new, from) = self.past_jumps(old, new, from, header)?;
            if !self.after.graph.contains(header, new.block) {
                if old.step > 0 {
                    return None;
                }
                ways_out.push((old.block, new.block, !self.before.graph.contains(old.block, from)));
                continue;
            }
            if !seen.insert((old, new)) {
                continue;
            }

            let old_block = &self.before.blocks[old.block];
            let new_block = &self.after.blocks[new.block];
            match (old_block.steps.get(old.step), new_block.steps.get(new.step)) {
                (Some(one), Some(other))
                    if self.are_same_step(one, other) && self.have_same_frame([one.at, other.at]) =>
                {
                    pending.push((
                        Position { step: old.step + 1, ..old },
                        Position { step: new.step + 1, ..new },
                        from,
                    ));
                }
                (None, None) if have_same_branch(&old_block.end, &new_block.end) => {
                    if !self.have_same_frame([old_block.last, new_block.last]) {
                        return None;
                    }
                    for (one, other) in old_block.successors().into_iter().zip(new_block.successors()) {
                        pending.push((Position::start_of(one), Position::start_of(other), old.block));
                    }
                }
                _ => return None,
            }
        }
        Some(ways_out)
    }

    /// Each program's next instruction or branch, or else the first blocks outside the copy. `None` for a cycle of jumps.
    fn past_jumps(
        &self,
        mut old: Position,
        mut new: Position,
        mut from: usize,
        header: usize,
    ) -> Option<(Position, Position, usize)> {
        for _ in 0..=self.before.blocks.len() + self.after.blocks.len() {
            let is_inside = self.after.graph.contains(header, new.block);
            if is_inside && let Some(next) = new.jumped(self.after) {
                new = next;
            } else if (is_inside || old.step > 0)
                && let Some(next) = old.jumped(self.before)
            {
                from = old.block;
                old = next;
            } else {
                return Some((old, new, from));
            }
        }
        None
    }
}

/// Whether the two make one test of one register, and nothing else.
pub(super) fn have_same_branch(old: &End, new: &End) -> bool {
    match (old, new) {
        (End::Branch { test, tested, starts: None, .. }, End::Branch { test: its, tested: own, starts: None, .. }) => {
            (test, tested) == (its, own)
        }
        _ => false,
    }
}
