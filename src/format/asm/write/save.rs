//! Keeps registers on the stack while new code borrows them.

use super::listing::Listing;
use crate::format::asm::lift::lifted::LiftedRegion;
use crate::format::asm::program::frame::UnwindState;
use crate::ir::{Inst, Linear, Meaning, Role, Value};
use crate::isa::interface::{Isa, Save};
use crate::machine::RegisterSet;
use crate::remark::{Failure, Reason};

pub(super) struct SaveArea {
    isa: Isa,
    /// Each with the area's size once it is made.
    saves: Vec<(Save, i64)>,
    frame: UnwindState,
    /// From the frame's address to the stack pointer before the area is made.
    stack_offset: i64,
}

impl SaveArea {
    pub fn new(isa: Isa, saved: RegisterSet, frame: UnwindState, stack_offset: Option<i64>) -> SaveArea {
        assert!(saved.is_empty() || stack_offset.is_some(), "registers are saved where the stack must not move");
        let mut saves = Vec::new();
        if !saved.is_empty() {
            let mut depth = 0;
            for save in isa.saving(saved) {
                depth += save.bytes;
                saves.push((save, depth));
            }
        }
        SaveArea { isa, saves, frame, stack_offset: stack_offset.unwrap_or_default() }
    }

    /// With so many bytes at its bottom, for values that are spilled.
    pub fn with_room(mut self, bytes: i64) -> SaveArea {
        if bytes > 0 {
            let room = self.isa.room(bytes);
            let depth = self.bytes() + room.bytes;
            self.saves.push((room, depth));
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.saves.is_empty()
    }

    pub fn bytes(&self) -> i64 {
        self.saves.last().map_or(0, |(_, depth)| *depth)
    }

    pub fn names(&self) -> Vec<String> {
        self.saves
            .iter()
            .flat_map(|(save, _)| &save.slots)
            .map(|&(register, _)| self.isa.register_name(register))
            .collect()
    }

    /// Tells the unwinder that one instruction's saves are `made`, or undone. It needs to hear of the registers that it
    /// would otherwise take for the caller's.
    fn note(&self, listing: &mut Listing, save: &Save, depth: i64, made: bool) {
        let UnwindState::Described { base, offset, saved } = self.frame else { return };
        if base == self.isa.stack && save.bytes > 0 {
            let depth_now = if made { depth } else { depth - save.bytes };
            listing.line(format_args!(".cfi_def_cfa_offset {}", offset + depth_now));
        }
        let wanted = (self.isa.callee_saved | self.isa.link.units()) - saved;
        for &(register, slot) in save.slots.iter().filter(|(register, _)| wanted.contains(*register)) {
            let number = self.isa.dwarf_number(register);
            if made {
                listing.line(format_args!(".cfi_offset {number}, {}", self.stack_offset - depth + slot));
            } else {
                listing.line(format_args!(".cfi_restore {number}"));
            }
        }
    }

    /// Tells the unwinder whether the area exists, for code that is not reached from the line before.
    pub fn describe(&self, listing: &mut Listing, exists: bool) {
        if exists {
            for (save, depth) in &self.saves {
                self.note(listing, save, *depth, true);
            }
        } else {
            for (save, depth) in self.saves.iter().rev() {
                self.note(listing, save, *depth, false);
            }
        }
        self.seam(listing, !exists);
    }

    /// Ends an entry of the unwind table, which `has_area` or not, and starts the next. Each has all the function's steps.
    fn seam(&self, listing: &mut Listing, has_area: bool) {
        let program = listing.program;
        let entry = program.unwind_table.at(listing.place);
        let Some(entry) = entry.filter(|entry| !entry.is_special && !self.is_empty()) else { return };
        let (earlier, later) = entry.steps.split_at(entry.steps.partition_point(|&(at, _)| at < listing.place));

        later.iter().for_each(|(_, step)| listing.line(step));
        if has_area {
            self.saves.iter().filter_map(|(save, _)| self.isa.table_step(save)).for_each(|step| listing.line(step));
        }
        listing.line(program.source.statements[*entry.bounds.end()].text);
        listing.line(program.source.statements[*entry.bounds.start()].text);
        earlier.iter().for_each(|(_, step)| listing.line(step));
    }

    pub fn push(&self, listing: &mut Listing) {
        for (save, depth) in &self.saves {
            listing.instruction(&save.save);
            self.note(listing, save, *depth, true);
        }
        self.seam(listing, false);
    }

    pub fn pop(&self, listing: &mut Listing) {
        for (save, depth) in self.saves.iter().rev() {
            listing.instruction(&save.restore);
            self.note(listing, save, *depth, false);
        }
        self.seam(listing, true);
    }

    /// The instruction as it must be while the area exists, unless it uses `sp` in a way that cannot be adjusted.
    pub fn rebased(&self, inst: &Inst, lifted: &LiftedRegion) -> Result<Inst, Failure> {
        let is_stack = |value: &Value| lifted.stack_pointer == Some(*value);
        let Some(arg) = inst.args.iter().position(is_stack) else { return Ok(inst.clone()) };
        let offset = |linear: &Linear| {
            (*linear == Linear::offset(self.isa.word, arg as u8, linear.constant))
                .then(|| linear.constant + self.bytes())
        };
        let op = match (&inst.op.access, &inst.op.meanings[..]) {
            (Some(access), _) if !access.write_back && inst.args.iter().filter(|arg| is_stack(arg)).count() == 1 => {
                offset(&access.address).and_then(|offset| lifted.machine.readdress(&inst.op, offset))
            }
            (None, [Meaning::Linear(linear)]) if inst.args.len() == 1 => {
                offset(linear).and_then(|offset| lifted.machine.add_offset(offset))
            }
            _ => None,
        };

        // The new operation takes the data first, and then the stack pointer alone for its address.
        let operands = inst.args.iter().zip(&inst.op.operands);
        let data = operands.filter(|(value, operand)| operand.role != Role::Address && !is_stack(value));
        let args = data.map(|(&value, _)| value).chain([inst.args[arg]]).collect();
        Ok(Inst { op: op.ok_or(Reason::Registers)?, args, ..inst.clone() })
    }
}
