//! Which registers a rewrite may take, and which it may borrow by saving them on the stack.

use super::AsmLifter;
use super::entry_values::{EntryValues, RegisterFacts};
use crate::facts::Volatility;
use crate::format::asm::parse::statement::Statement;
use crate::format::asm::program::frame::UnwindState;
use crate::format::asm::program::stack::may_reach_below;
use crate::ir::{Origin, Root};
use crate::isa::interface::{EVERYTHING, Isa};
use crate::machine::{Register, RegisterSet};

/// The registers that rewrites in one routine may use.
#[derive(Clone, Copy)]
pub(super) struct AvailableRegisters {
    /// Never written.
    reserved: RegisterSet,
    /// Written only by code that writes them already.
    dedicated: RegisterSet,
    /// Dead registers may be taken.
    takes_dead: bool,
    /// The stack pointer may move for a while.
    may_save: bool,
}

impl AsmLifter<'_> {
    pub(super) fn available_registers(
        &self,
        index: usize,
        values: &EntryValues,
        reserved: RegisterSet,
    ) -> AvailableRegisters {
        let program = self.program;
        let isa = program.isa();
        let routine = &program.routines[index];
        let statements = || routine.statements.iter().map(|&at| &program.source.statements[at]);

        // A routine keeps a frame pointer if it sets one from the stack pointer.
        let mut frame_pointers = RegisterSet::EMPTY;
        for instruction in statements().filter_map(Statement::instruction) {
            if instruction.op.access.is_none() && instruction.reads[..] == [isa.stack] {
                frame_pointers |= instruction.written_units() & isa.optional_frame_pointers;
            }
        }
        let foreign = program.conventions[index].foreign(&program.source, routine);

        let has_stack = values.stack_may_grow && !may_reach_below(&program.source, &program.routines, index);
        let can_describe_saves = !program.unwind_table.is_incomplete && !program.frames.incomplete;
        AvailableRegisters {
            reserved: reserved | isa.untouchable,
            dedicated: frame_pointers | program.traits.dedicated | foreign,
            takes_dead: !routine.keeps_everything,
            may_save: has_stack && can_describe_saves && !routine.keeps_everything,
        }
    }

    /// Whether a loop of these statements walks memory with accesses that are or may be volatile. That is how a stack is
    /// painted or tested, and its top may come from a caller or from another file. With `is_promised`, only
    /// the compiler's word counts.
    pub(super) fn may_walk_stack(&self, index: usize, statements: &[Origin], is_promised: bool) -> bool {
        let isa = self.program.source.isa;
        let instructions =
            || statements.iter().filter_map(|&at| Some((at, self.program.source.statements[at].instruction()?)));
        let written: RegisterSet = instructions().flat_map(|(_, instruction)| &instruction.writes).copied().collect();
        instructions().any(|(at, instruction)| {
            let Some(access) = &instruction.op.access else { return false };
            let mut pointers = access.address.terms.iter().map(|term| instruction.reads[usize::from(term.arg)]);
            let walks = pointers.any(|pointer| written.touches(pointer) && pointer != isa.stack);
            let is_open = self.program.conventions[index].is_open
                && !is_promised
                && !self.program.scopes.annotations[at].no_alias;
            walks && (is_open || self.program.volatility(at) == Volatility::Volatile)
        })
    }
}

impl AvailableRegisters {
    pub fn without(self, reserved: RegisterSet) -> AvailableRegisters {
        AvailableRegisters { reserved: self.reserved | reserved, ..self }
    }

    pub fn without_stack(self) -> AvailableRegisters {
        AvailableRegisters { may_save: false, ..self }
    }

    /// What a rewrite may write without saving it, of code that writes `written` and has `live` on entry.
    pub fn free(self, isa: Isa, frame: UnwindState, written: RegisterSet, live: RegisterSet) -> RegisterSet {
        let takeable = if self.takes_dead { EVERYTHING } else { isa.statuses() };
        let dead = takeable - live - self.dedicated;
        (dead | written) - self.reserved - frame.base()
    }

    /// The spare registers, and the distance from the frame's address to the stack pointer if saving is allowed.
    pub fn spare(
        self,
        isa: Isa,
        frame: UnwindState,
        known: Option<&RegisterFacts>,
        unwritten: RegisterSet,
    ) -> (RegisterSet, Option<i64>) {
        let height = |register: Register| {
            known?.get(usize::from(register.first)).filter(|fact| fact.root == Root::Stack).map(|fact| fact.offset)
        };
        let stack_offset = match frame {
            UnwindState::Absent => Some(0),
            UnwindState::Described { base, offset, .. } if base == isa.stack => Some(-offset),
            UnwindState::Described { base, offset, .. } => {
                height(isa.stack).zip(height(base)).map(|(sp, base)| sp.wrapping_sub(base).wrapping_sub(offset))
            }
            UnwindState::Opaque(_) => None,
        };
        let spare = unwritten - isa.statuses() - self.reserved - self.dedicated - frame.base();
        if self.may_save && stack_offset.is_some() { (spare, stack_offset) } else { (RegisterSet::EMPTY, None) }
    }
}
