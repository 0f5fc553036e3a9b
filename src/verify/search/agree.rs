//! Whether the two programs are in the same state.

use super::prover::Prover;
use super::state::State;
use crate::format::asm::reader::UnwindState;
use crate::ir::Origin;
use crate::isa::interface::{FLOAT_MODE, TAIL_LANES};
use crate::machine::{Register, RegisterSet};
use crate::verify::code::blocks::Code;
use crate::verify::execution::register_state::{EVERY_UNIT, RegisterState};
use crate::verify::verdict::Finding;

impl Prover<'_> {
    /// `places` are the statements before which the two stand.
    pub fn agree(&mut self, state: &State, live: RegisterSet, places: [Origin; 2]) -> Result<(), Finding> {
        let before = self.before;
        let after = self.after;
        let isa = self.context.isa;
        let place = || format!("at line {} before and line {} after", before.line(places[0]), after.line(places[1]));
        if let Some(extra) = state.pending.first() {
            let extra = after.text.quote(extra.event.at);
            return Err(Finding::differs(format!("{extra} does what the code before does not")));
        }

        for unit in ((live | self.kept) & EVERY_UNIT).iter() {
            if self.logic.are_equal(&state.facts, state.before[unit], state.after[unit]) {
                continue;
            }
            let writer = |code: &Code, side: &RegisterState| match side.writers[usize::from(unit.first)].expand() {
                Some(at) => format!("set by {}", code.text.quote(at)),
                None => "left as it was".into(),
            };
            let was = writer(before, &state.before);
            let is = writer(after, &state.after);
            let name = self.name(unit);
            let place = place();
            return Err(Finding::differs(format!(
                "{name} may be read {place}, and is not the same there: it was {was}, and is {is}"
            )));
        }

        if state.borrowed.is_some() {
            return Err(Finding::differs(format!("the {} is not the same {}", isa.register_name(isa.stack), place())));
        }
        if !self.have_same_frame(places) {
            return Err(Finding::differs(format!(
                "the unwind information or the instruction set is not the same {}",
                place()
            )));
        }

        // A register that differs is dead, and only the calling convention may have made it so.
        let is_changed = |unit: Register| {
            let is_written = |side: &RegisterState| side.writers[usize::from(unit.first)].is_some();
            (is_written(&state.before) || is_written(&state.after))
                && self.logic.value(state.before[unit]) != self.logic.value(state.after[unit])
        };
        if (EVERY_UNIT - live - self.kept).iter().any(is_changed) {
            self.context.uses_convention.set(true);
        }
        Ok(())
    }

    /// Whether the two statements are in one encoding, and under the same unwind information.
    pub fn have_same_frame(&self, [old, new]: [Origin; 2]) -> bool {
        let before = self.before.program;
        let after = self.after.program;
        if !self.context.isa.share_encoding(before.source.statements[old].mode, after.source.statements[new].mode) {
            return false;
        }
        let has_same_entry = match (before.unwind_table.at(old), after.unwind_table.at(new)) {
            (Some(one), Some(other)) => one.is_like(other),
            (one, other) => one.is_none() && other.is_none(),
        };
        if !has_same_entry {
            return false;
        }
        match (before.frames.at(old), after.frames.at(new)) {
            (UnwindState::Opaque(_), UnwindState::Opaque(_)) => true,
            (one, other) => one == other,
        }
    }

    fn name(&self, unit: Register) -> String {
        let isa = self.context.isa;
        match unit {
            FLOAT_MODE => "the floating-point mode".into(),
            TAIL_LANES => "tail predication".into(),
            _ if isa.flags.units().touches(unit) => "a flag".into(),
            _ if isa.statuses().touches(unit) => "a status register".into(),
            _ => format!("register {}", isa.register_name(unit)),
        }
    }
}
