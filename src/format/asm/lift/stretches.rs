//! Straight runs of instructions within one block, for code that cannot be taken as a whole loop.

use super::AsmLifter;
use super::available::AvailableRegisters;
use super::blocker::Blocker;
use super::lifted::LiftedRegion;
use super::points_to::{self, PointsTo};
use crate::format::asm::program::liveness::live_before;
use crate::ir::{Block, Origin};
use crate::isa::interface::{Flow, Within};

/// In a longer block, a load from a pool stays where it is, since it may not reach from elsewhere.
const SHORT_BLOCK: usize = 32;

/// Which instructions of a block make stretches.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Selection {
    All,
    /// Each multiply-accumulate, alone.
    Singles,
    /// Those of the marked region that starts here.
    Marked(Origin),
}

impl AsmLifter<'_> {
    /// The runs of instructions between the block's blockers that leave anything to choose.
    pub(super) fn stretches(
        &self,
        index: usize,
        block: Block,
        entering: &PointsTo,
        available: AvailableRegisters,
        selection: Selection,
    ) -> Vec<LiftedRegion> {
        let source = &self.program.source;
        let routine = &self.program.routines[index];
        let is_long = source.isa.keeps_data_in_code && routine.statements_of(block).len() > SHORT_BLOCK;
        let moves = |(at, blocker): (Origin, Option<Blocker>)| {
            (at, blocker.is_none() && self.is_selected(at, selection, is_long))
        };
        let statements: Vec<(Origin, bool)> = self.blockers(routine, block).map(moves).collect();
        let chunks = statements.chunk_by(|&(_, moves), &(_, next_moves)| {
            moves == next_moves && !(moves && selection == Selection::Singles)
        });
        let mut runs = Vec::new();
        let mut pointing = *entering;
        for chunk in chunks {
            let own: Vec<Origin> = chunk.iter().map(|&(at, _)| at).collect();
            let next = points_to::after(source, pointing, &own);
            runs.push((own, chunk[0].1, std::mem::replace(&mut pointing, next)));
        }

        // Liveness is known at the block's end, so the runs are taken from the last to the first.
        let mut live = self.program.liveness.live_out(index, block);
        let mut stretches = Vec::new();
        for (own, moves, pointing) in runs.into_iter().rev() {
            let instructions = own.iter().filter_map(|&at| source.instruction(at));
            let can_be_reordered = instructions.filter(|instruction| instruction.flow == Flow::Next).count() > 1;
            if moves && (can_be_reordered || own.iter().any(|&at| source.is_splittable(at))) {
                stretches.push(self.lift_stretch(index, &own, &pointing, live, available));
            }
            live = own.iter().rfold(live, |live, &at| live_before(&source.statements[at], live));
        }
        stretches.reverse();
        stretches
    }

    fn is_selected(&self, at: Origin, selection: Selection, is_in_long_block: bool) -> bool {
        let source = &self.program.source;
        let is_unpredicated = source.statements[at].mode.within == Within::Nothing;
        let is_outside =
            |start: Origin| self.group(at).any(|at| self.program.scopes.annotations[at].region != Some(start));
        let is_pooled = source
            .instruction(at)
            .is_some_and(|instruction| instruction.reach.is_some() && instruction.flow == Flow::Next);
        match selection {
            Selection::Singles => is_unpredicated && source.is_splittable(at),
            Selection::Marked(start) if is_outside(start) => false,
            _ => !(is_in_long_block && is_unpredicated && is_pooled),
        }
    }
}
