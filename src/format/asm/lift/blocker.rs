//! What in a block stands in the way of rewriting it.

use super::AsmLifter;
use crate::format::asm::parse::directive::{self};
use crate::format::asm::parse::statement::{Statement, StatementKind};
use crate::format::asm::program::routine::Routine;
use crate::ir::{Block, Effect, Origin};
use crate::isa::interface::text::split;
use crate::isa::interface::{DirectiveClass, Flow, InstructionKind, Within};
use crate::remark::{Declined, Reason, UnsupportedConstruct};

const VECTOR_ELSE: UnsupportedConstruct =
    UnsupportedConstruct { name: "a VPT block with an else", remedy: "write it as two blocks" };

pub(super) enum Blocker {
    /// The code on either side of it can still be reordered.
    Divides(Declined),
    /// The whole loop stays as it is.
    Forbids(Declined),
}

impl AsmLifter<'_> {
    /// The block's statements, each with what it stands in the way of.
    pub(super) fn blockers<'s>(
        &'s self,
        routine: &'s Routine,
        block: Block,
    ) -> impl Iterator<Item = (Origin, Option<Blocker>)> + 's {
        let uses = routine.blocks[block].uses;
        let known_elsewhere = routine.roots.contains(&block) && (uses.escapes || uses.is_pointed_to());
        let mut leading = true;
        routine.statements_of(block).iter().map(move |&at| {
            let statement = &self.program.source.statements[at];
            let first_instruction = statement.instruction().is_some() && std::mem::take(&mut leading);
            let blocker = match statement.kind {
                // Whoever knows the label may mean this very instruction.
                _ if first_instruction && known_elsewhere => Some(Blocker::Forbids(Reason::Anchored.at(at))),
                StatementKind::Directive(DirectiveClass::Frame) if leading => None,
                _ if statement.instruction().is_some() => {
                    self.group(at).find_map(|at| self.blocker(at, &self.program.source.statements[at]))
                }
                _ => self.blocker(at, statement),
            };
            (at, blocker)
        })
    }

    /// The instruction, and then all that share a block of predicated instructions with it. They are rewritten together
    /// or not at all.
    pub(super) fn group(&self, at: Origin) -> impl Iterator<Item = Origin> + '_ {
        let statements = &self.program.source.statements;
        let is_governed = move |at: &Origin| statements[*at].mode.within != Within::Nothing;
        let opener = (0..=at.as_u32()).rev().map(Origin::from_u32).find(|at| !is_governed(at)).unwrap_or(at);
        let governed = (opener.as_u32() + 1..statements.len() as u32).map(Origin::from_u32).take_while(is_governed);
        let others = [opener].into_iter().chain(governed).filter(move |&other| other != at);
        [at].into_iter().chain(others)
    }

    fn blocker(&self, at: Origin, statement: &Statement) -> Option<Blocker> {
        let divides = |it: Reason| Some(Blocker::Divides(it.at(at)));
        let forbids = |it: Reason| Some(Blocker::Forbids(it.at(at)));
        let name = || split(statement.text).0.to_owned();
        let instruction = match &statement.kind {
            StatementKind::Instruction(instruction) => instruction,
            StatementKind::Label
                if statement.mode.within != Within::Nothing && self.program.symbols.uses[at].leads() =>
            {
                return forbids(Reason::Anchored);
            }
            StatementKind::Directive(DirectiveClass::Align) if statement.mode.within != Within::Nothing => {
                return forbids(Reason::Directive(name()));
            }
            StatementKind::Label if self.program.symbols.uses[at].bounds_range => return divides(Reason::Anchored),
            StatementKind::Label
            | StatementKind::Directive(DirectiveClass::Location | DirectiveClass::Align | DirectiveClass::Attribute) => {
                return None;
            }
            StatementKind::Fence => return divides(Reason::Barrier),
            _ if statement.inline => return forbids(Reason::InlineAssembly),
            StatementKind::Directive(DirectiveClass::Setting)
                if directive::only_names(self.program.isa(), statement.text) =>
            {
                return None;
            }
            StatementKind::Unknown => return forbids(Reason::UnknownInstruction(statement.shown())),
            StatementKind::Directive(DirectiveClass::Relocation) => return forbids(Reason::Anchored),
            StatementKind::Directive(DirectiveClass::Data(_)) if !statement.is_data() => {
                return forbids(Reason::UnknownInstruction(statement.text.into()));
            }
            StatementKind::Directive(DirectiveClass::Frame | DirectiveClass::Section | DirectiveClass::Setting) => {
                return divides(Reason::Directive(name()));
            }
            StatementKind::Directive(_) => return forbids(Reason::Directive(name())),
        };

        let op = &instruction.op;
        let computes = op.access.is_none() && op.effect != Effect::Barrier && instruction.flow == Flow::Next;
        let stays_within = op.effect != Effect::Barrier
            && matches!(instruction.flow, Flow::Next | Flow::Branch(..) | Flow::Jump(_))
            && !instruction.writes.contains(&self.program.source.isa.stack);
        let is_plain = computes || stays_within && self.program.is_open_assembly(at);
        if let Some(obstacle) = self.program.isa().obstacle(statement.mode) {
            return forbids(Reason::Unsupported(obstacle));
        }
        match (instruction.kind, &instruction.flow) {
            (InstructionKind::Synchronizing, _) => forbids(Reason::Synchronizes),
            (kind, _)
                if statement.inline
                    && (!is_plain || matches!(kind, InstructionKind::Nop | InstructionKind::Anchored)) =>
            {
                forbids(Reason::InlineAssembly)
            }
            (InstructionKind::Nop, _) if self.program.is_erratum_nop(at) => None,
            // A `nop` that no erratum explains is there to take time.
            (InstructionKind::Nop, _) => forbids(Reason::DelayLoop),
            (InstructionKind::Anchored, _) => forbids(Reason::Anchored),
            (_, Flow::Next) if self.program.symbols.depends_on_place(statement.text) => forbids(Reason::Anchored),
            (InstructionKind::VectorIf { has_else: true, .. }, _) => forbids(Reason::Unsupported(VECTOR_ELSE)),
            (InstructionKind::LoopStart { .. } | InstructionKind::TailEnd, _) => divides(Reason::Barrier),
            // A conditional return is an exit like any other.
            (_, Flow::Return) if op.predication.is_some() => None,
            (_, Flow::Call(_) | Flow::Indirect | Flow::Return | Flow::Trap) => divides(Reason::Call),
            _ if instruction.writes.contains(&self.program.source.isa.stack) => divides(Reason::StackChange),
            _ => None,
        }
    }
}
