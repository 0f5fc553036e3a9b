//! Room that the second program takes below the stack pointer, to save registers in.
//!
//! Nothing else lives there, so it is no part of memory: it holds whole registers, until the stack pointer rises again.

use std::collections::BTreeMap;

use super::register_state::RegisterState;
use crate::format::asm::reader::{Program, UnwindState};
use crate::ir::AccessKind;
use crate::isa::interface::Isa;
use crate::machine::Register;
use crate::verify::code::blocks::CheckedStep;
use crate::verify::code::transfer::Transfer;
use crate::verify::logic::{Logic, TermId};

/// More could step over a guard page.
const MOST_BYTES: i128 = 4096;

#[derive(Clone, PartialEq)]
pub struct Borrowed {
    /// The stack pointer before.
    pub base: TermId,
    /// The unwind information before.
    pub frame: UnwindState,
    /// By offset from the base: the bytes of a unit, and what it held.
    pub slots: BTreeMap<i128, (u32, TermId)>,
}

impl Borrowed {
    /// Makes the access if it goes to this room, and says whether it does.
    pub fn access(
        &mut self,
        logic: &Logic,
        isa: Isa,
        side: &mut RegisterState,
        transfer: &Transfer,
        address: TermId,
    ) -> Result<bool, &'static str> {
        let Some(mut offset) = logic.distance(self.base, address, isa.word).filter(|&offset| offset < 0) else {
            return Ok(false);
        };
        // The lowest that the stack pointer is during the instruction.
        let pushes =
            transfer.updated.as_ref().is_some_and(|it| it.0 == isa.stack) && transfer.kind == AccessKind::Store;
        let floor = if pushes { address } else { side[isa.stack] };
        let is_above_floor = logic.distance(floor, address, isa.word).is_some_and(|height| height >= 0);
        if !is_above_floor || offset + i128::from(transfer.size) > 0 {
            return Err("reaches outside the room that is made on the stack");
        }
        if !transfer.is_move {
            return Err("does not save or restore whole registers");
        }
        for unit in transfer.moved().into_iter().flat_map(|register: Register| register.units().iter()) {
            let bytes = isa.unit_bytes(unit);
            if transfer.kind == AccessKind::Store {
                self.slots.retain(|&start, (size, _)| {
                    start + i128::from(*size) <= offset || offset + i128::from(bytes) <= start
                });
                self.slots.insert(offset, (bytes, side[unit]));
            } else {
                side[unit] =
                    self.slots.get(&offset).filter(|slot| slot.0 == bytes).ok_or("restores what was not saved")?.1;
            }
            offset += i128::from(bytes);
        }
        Ok(true)
    }

    /// Takes note of the stack pointer, and says whether any room is left.
    pub fn resize(&mut self, (logic, isa): (&Logic, Isa), stack: TermId) -> Result<bool, &'static str> {
        let alignment = i128::from(isa.stack_alignment);
        let top = logic
            .distance(self.base, stack, isa.word)
            .filter(|&top| (-MOST_BYTES..=0).contains(&top) && top % alignment == 0);
        let top = top.ok_or("leaves the stack pointer unaligned, too low, or above where it was")?;
        self.slots.retain(|&start, _| start >= top);
        Ok(top < 0)
    }

    /// The unwinder has to find the caller's frame still, at this step of the second program.
    pub fn check_frame(
        &self,
        logic: &Logic,
        after: &Program,
        stack: TermId,
        step: &CheckedStep,
    ) -> Result<(), &'static str> {
        let isa = after.isa();
        let depth = logic.distance(stack, self.base, isa.word);
        // An entry of a table says nothing of the pushes and pops themselves. One with handlers serves only at calls,
        // and there the stack is the original's.
        let entry =
            after.unwind_table.at(step.at).filter(|it| !it.is_special && !step.action.writes.touches(isa.stack));
        if let Some(entry) = entry {
            let steps = after.unwind_table.added_steps(entry);
            let bytes =
                steps.and_then(|steps| steps.iter().map(|(_, it)| isa.bytes_of_table_step(it)).sum::<Option<i64>>());
            if bytes.is_none() || bytes.map(i128::from) != depth {
                return Err("has a wrong unwind table");
            }
        }

        let is_described = match (self.frame, after.frames.at(step.at), depth) {
            (
                UnwindState::Described { base, offset, .. },
                UnwindState::Described { base: now, offset: own, .. },
                Some(depth),
            ) => base == now && i128::from(own - offset) == if base == isa.stack { depth } else { 0 },
            (was, ..) => !matches!(was, UnwindState::Described { .. }),
        };
        is_described.then_some(()).ok_or("has wrong unwind information")
    }
}
