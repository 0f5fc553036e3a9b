//! Turns a rewrite into edits of the text: a fast path before a loop, or a block reordered in its own lines.

mod branch;
mod excerpt;
mod fast_path;
mod in_place;
mod listing;
mod own_pool;
pub(super) mod patch;
mod plain_copy;
mod save;
mod schedule_comments;
mod spelling;
mod zero_guard;

use std::ops::RangeInclusive;

use cranelift_entity::EntityRef;

use crate::format::asm::lift::lifted::LiftedRegion;
use crate::format::asm::program::Program;
use crate::format::text::Edit;
use crate::ir::Origin;
use crate::isa::interface::DirectiveClass;
use crate::machine::{Cpu, Erratum};
use crate::options::Pass;
use crate::remark::{Bug, Failure, Reason};
use crate::rewrite::{Placement, Rewrite};
use fast_path::FastPathWriter;
use patch::Patch;

/// Makes edits of a program's text.
#[derive(Clone, Copy)]
pub(crate) struct AsmWriter<'a> {
    pub(super) program: &'a Program<'a>,
}

impl<'a> AsmWriter<'a> {
    pub fn new(program: &'a Program<'a>) -> Self {
        AsmWriter { program }
    }

    pub fn patch(&self, lifted: &LiftedRegion, rewrite: &Rewrite, cpu: &Cpu) -> Result<Patch, Failure> {
        let erratum = Erratum::MultiplyAfterAccess;
        let avoids_erratum = cpu.has(erratum) && self.program.isa().can_meet(erratum);
        let mut patch = match (&rewrite.placement, &lifted.placement) {
            (Placement::InPlace(blocks), _) => {
                let patches =
                    blocks.iter().map(|&(block, saved)| self.reorder(lifted, rewrite, block, saved, avoids_erratum));
                patches.collect::<Result<Vec<_>, _>>()?.into_iter().reduce(Patch::joined).ok_or(Reason::NoGain.into())
            }
            (Placement::Before { layout, sheltered, repeated_guard }, Some(placement)) => {
                let routine = &self.program.routines[lifted.routine];
                let prefix = self.label_prefix(routine.statements_of(placement.header)[0], "fast");
                let sheltered = if rewrite.assignment.saved.is_empty() && rewrite.assignment.room == 0 {
                    &[]
                } else {
                    &sheltered[..]
                };
                let plain_copy = repeated_guard.as_ref().and_then(|guard| {
                    Some((guard.block, &lifted.outer_loop_keeping(guard.count.as_ref())?.blocks[..]))
                });
                let write = |plain_copy| {
                    let writer = FastPathWriter {
                        writer: *self,
                        program: self.program,
                        routine,
                        lifted,
                        placement,
                        rewrite,
                        layout,
                        sheltered,
                        prefix: prefix.clone(),
                        plain_copy,
                        favours_short_calls: cpu.timings()[0].prediction.is_some()
                            && matches!(rewrite.summary.pass, Pass::Promote | Pass::UnrollAndJam),
                    };
                    writer.write(avoids_erratum)
                };
                match write(plain_copy) {
                    Err(failure) if plain_copy.is_some() && failure.is(&Reason::Reach) => write(None),
                    written => written,
                }
            }
            (Placement::Before { .. }, None) => Err(Bug("a fast path was made for no loop".into()).into()),
        }?;
        for moved in patch.parts.iter().filter_map(|part| part.moves.as_ref()) {
            patch.edits.extend(self.view_resets(moved));
        }
        Ok(patch)
    }

    /// The most that the instructions among these statements assemble to.
    fn bytes_of(&self, statements: &[Origin]) -> i64 {
        let instructions = statements.iter().filter_map(|&at| self.program.source.instruction(at));
        instructions.map(|instruction| i64::from(instruction.bytes)).sum()
    }

    /// `view 0` asserts that an instruction has come since the last `.loc`, which an edit may undo. `view -0` makes it so.
    fn view_resets(&self, among: &RangeInclusive<Origin>) -> Vec<Edit> {
        let statements = self.program.source.statements.values().as_slice();
        let after =
            statements[among.end().index() + 1..].iter().take_while(|statement| statement.instruction().is_none());
        let nearby = statements[among.start().index()..=among.end().index()].iter().chain(after);
        let asserting =
            nearby.filter(|statement| statement.is(DirectiveClass::Location) && statement.text.ends_with("view 0"));
        asserting
            .map(|statement| Edit { range: statement.span().end - 1..statement.span().end, text: b"-0".into() })
            .collect()
    }

    /// A start for labels at a statement, such that the file has none with this `ending`, even after an earlier run.
    pub(super) fn label_prefix(&self, at: Origin, ending: &str) -> String {
        let mut prefix = format!("{}lw{}", if self.program.may_be_apple { "L" } else { ".L" }, at.index());
        while self.program.symbols.resolve(&format!("{prefix}_{ending}"), at).is_some() {
            prefix.push('x');
        }
        prefix
    }
}
