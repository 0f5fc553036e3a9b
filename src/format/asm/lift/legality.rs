//! Whether a loop can be lifted whole, only in stretches, or not at all.

use super::AsmLifter;
use super::blocker::Blocker;
use super::entry_values::EntryValues;
use crate::analysis::Loop;
use crate::format::asm::parse::statement::StatementKind;
use crate::format::asm::program::routine::{BlockEnd, Routine};
use crate::ir::{Block, Origin, Test};
use crate::isa::interface::{Flow, Instruction, InstructionKind};
use crate::remark::{Declined, Reason};

/// A larger loop is scheduled a block at a time.
const MAX_BLOCKS: usize = 128;
const MAX_INSTRUCTIONS: usize = 8000;
/// No loop of more statements only waits.
const LONGEST_WAIT: usize = 200;

impl AsmLifter<'_> {
    pub(super) fn forbidden(&self, index: usize, blocks: &[Block]) -> Option<Declined> {
        let routine = &self.program.routines[index];
        self.forbidding(index, blocks.iter().flat_map(|&block| self.blockers(routine, block)))
    }

    /// Why these statements of the routine at `index` stay as they are, if they must.
    pub(super) fn forbidding(
        &self,
        index: usize,
        blockers: impl Iterator<Item = (Origin, Option<Blocker>)>,
    ) -> Option<Declined> {
        let convention = &self.program.conventions[index];
        if let Some(cause) = &convention.left_alone_for {
            return Some(Reason::OnPurpose(cause.clone()).into());
        }
        for (at, blocker) in blockers {
            if let Some(Blocker::Forbids(declined)) = blocker {
                return Some(declined);
            }
            if convention.may_throw(&self.program.source, &self.program.symbols, at) {
                return Some(Reason::MayThrow.at(at));
            }
        }
        self.program.routines[index].frozen_by.map(|at| Reason::Anchored.at(at))
    }

    /// Why the loop cannot be lifted whole, if it cannot. A call is the most telling reason.
    pub(super) fn divided(&self, routine: &Routine, the_loop: &Loop, values: &EntryValues) -> Option<Declined> {
        let mut instructions =
            routine.statements_in(&the_loop.blocks).filter_map(|at| self.program.source.instruction(at));
        if the_loop.blocks.len() > MAX_BLOCKS || instructions.clone().count() > MAX_INSTRUCTIONS {
            let has_call = instructions.any(Instruction::is_call);
            return Some(if has_call { Reason::Call } else { Reason::TooLarge { limit: MAX_INSTRUCTIONS } }.into());
        }

        let blockers = the_loop.blocks.iter().flat_map(|&block| self.blockers(routine, block));
        // A nest is written anew from its counts, so where its hardware loops start does not matter.
        let starts_inner_loop = |at: Origin| {
            let is_plain_start =
                |own: &Instruction| own.kind == InstructionKind::LoopStart { lanes: None } && own.flow == Flow::Next;
            !the_loop.innermost && self.program.source.instruction(at).is_some_and(is_plain_start)
        };
        let dividers = blockers.filter_map(|(at, blocker)| match blocker {
            Some(Blocker::Divides(declined)) if !starts_inner_loop(at) => Some(declined),
            _ => None,
        });
        dividers
            .min_by_key(|declined| declined.reason != Reason::Call)
            .or_else(|| misread(routine, the_loop, values))
            .or_else(|| self.stranded_literal(routine, the_loop))
            .or_else(|| self.changing_frame(routine, the_loop))
    }

    /// A block whose unwind information differs from the first's. New code for the loop can have only one.
    fn changing_frame(&self, routine: &Routine, the_loop: &Loop) -> Option<Declined> {
        let mut ends = the_loop.blocks.iter().filter_map(|&block| routine.statements_of(block).last().copied());
        let frame = self.program.frames.at(ends.next()?);
        let at = ends.find(|&at| self.program.frames.at(at) != frame)?;
        Some(Reason::Directive(".cfi".into()).at(at))
    }

    /// A hardware loop does not take its step off the counter when it ends, and the IR has it that it does.
    pub(super) fn reads_spent_counter(&self, index: usize, the_loop: &Loop) -> Option<Declined> {
        let program = self.program;
        let routine = &program.routines[index];
        for &block in &the_loop.blocks {
            let Some((at, Flow::Branch(Test::Counter { .. }, _))) = routine.transfer(&program.source, block) else {
                continue;
            };
            let after = routine.blocks[block].successors[1];
            if program.liveness.live_in(index, after).contains(program.isa().link) {
                return Some(Reason::CounterRead.at(at));
            }
        }
        None
    }

    /// A load from a pool that cannot reach from the far end of the loop, so that it has to stay where it is.
    fn stranded_literal(&self, routine: &Routine, the_loop: &Loop) -> Option<Declined> {
        let statements = the_loop.blocks.iter().flat_map(|&block| routine.statements_of(block));
        let mut instructions =
            statements.filter_map(|&at| Some((at, self.program.source.statements[at].instruction()?)));
        let bytes: u32 = instructions.clone().map(|(_, instruction)| u32::from(instruction.bytes)).sum();
        let is_stranded =
            |flow: &Flow, reach: Option<u32>| *flow == Flow::Next && reach.is_some_and(|reach| reach < bytes);
        let (at, _) = instructions.find(|(_, instruction)| is_stranded(&instruction.flow, instruction.reach))?;
        Some(Reason::Reach.at(at))
    }

    /// Whether it is a short loop that nothing but fences divides. Delays are often written so.
    pub(super) fn is_only_fenced(&self, routine: &Routine, the_loop: &Loop) -> bool {
        let blockers = the_loop.blocks.iter().flat_map(|&block| self.blockers(routine, block));
        let mut has_fence = false;
        for (count, (at, blocker)) in blockers.enumerate() {
            let is_fence = matches!(self.program.source.statements[at].kind, StatementKind::Fence);
            if count > LONGEST_WAIT || blocker.is_some() && !is_fence {
                return false;
            }
            has_fence |= is_fence;
        }
        has_fence && the_loop.innermost
    }
}

/// A statement that does not mean what the IR would take it for: a branch that may go anywhere, or the low bits of an
/// address without their page.
fn misread(routine: &Routine, the_loop: &Loop, values: &EntryValues) -> Option<Declined> {
    let unresolved = the_loop.blocks.iter().find(|&&block| routine.blocks[block].end == BlockEnd::Unresolved);
    let branch = unresolved.and_then(|&block| routine.statements_of(block).last().copied());
    let at = branch.or_else(|| routine.statements_in(&the_loop.blocks).find(|at| values.off_page.contains(at)))?;
    Some(Reason::Anchored.at(at))
}
