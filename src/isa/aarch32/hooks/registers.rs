//! The names of the registers, and saving them.

use super::Aarch32;
use crate::ir::Type;
use crate::isa::aarch32::register::{
    FIRST_VECTOR, VECTORS, core, number_of, register_name, register_named, type_of, vector,
};
use crate::isa::aarch32::state::ReadingState;
use crate::isa::interface::text::split;
use crate::isa::interface::{Mode, RegisterHooks, Save};
use crate::machine::{Register, RegisterSet};

/// The most D registers that one `vpush` takes.
const LONGEST_LIST: usize = 16;

impl RegisterHooks for Aarch32 {
    fn type_of(&self, register: Register) -> Type {
        type_of(register)
    }

    fn register_named(&self, name: &str) -> Option<Register> {
        register_named(name)
    }

    fn register_name(&self, register: Register) -> String {
        register_name(register)
    }

    fn dwarf_number(&self, register: Register) -> u16 {
        match (register.first, register.width) {
            (..FIRST_VECTOR, _) => register.first.into(),
            (_, 1) => 64 + u16::from(number_of(register)),
            _ => 256 + u16::from(number_of(register)),
        }
    }

    fn dwarf_register(&self, number: i64) -> Option<Register> {
        match number {
            0..16 => Some(core(number as u8)),
            64..96 => Some(vector(1, number as u8 - 64)),
            256..288 => Some(vector(2, (number - 256) as u8)),
            _ => None,
        }
    }

    fn room(&self, bytes: i64) -> Save {
        crate::isa::arm::meanings::room(bytes, 4)
    }

    /// One `push`, and a `vpush` for each run of D registers and of lone S registers. No more than is asked for comes
    /// back, since the other half of a D register may hold a result.
    fn saving(&self, saved: RegisterSet) -> Vec<Save> {
        let integers: Vec<Register> = (saved - VECTORS).iter().collect();
        let mut saves = Vec::from_iter(push_and_pop("", &integers));

        let mut vectors = Vec::new();
        for double in (0..32).map(|number| vector(2, number)) {
            if saved.contains(double) {
                vectors.push(double);
            } else {
                vectors.extend((saved & double.units()).iter());
            }
        }
        for run in vectors.chunk_by(|one, next| one.width == next.width && one.first + one.width == next.first) {
            for list in run.chunks(LONGEST_LIST) {
                saves.extend(push_and_pop("v", list));
            }
        }
        saves
    }

    /// The table has no step for lone S registers.
    fn table_step(&self, save: &Save) -> Option<String> {
        let list = split(&save.save).1;
        Some(match save.slots.first() {
            Some(&(register, _)) if !VECTORS.touches(register) => format!(".save\t{list}"),
            Some(&(register, _)) if register.width == 2 => format!(".vsave\t{list}"),
            _ => format!(".pad\t#{}", save.bytes),
        })
    }

    fn bytes_of_table_step(&self, step: &str) -> Option<i64> {
        let (name, operands) = split(step);
        // A range of registers is not counted, since no step of ours has one.
        let listed = (!operands.contains('-')).then(|| operands.split(',').count() as i64);
        match name {
            ".save" => Some(4 * listed?),
            ".vsave" => Some(8 * listed?),
            ".pad" => operands.strip_prefix('#')?.parse().ok(),
            _ => None,
        }
    }

    fn virtual_kind(&self, letter: u8) -> Option<char> {
        let letter = letter.to_ascii_lowercase();
        b"rsdq".contains(&letter).then_some(letter.into())
    }

    fn register_limit(&self, kind: char, mode: Mode) -> Option<usize> {
        let doubles = usize::from(ReadingState::from(mode).features.d_registers.max(16));
        match kind {
            'd' => Some(doubles),
            'q' => Some(doubles / 2),
            _ => None,
        }
    }

    fn sorts_register_lists(&self) -> bool {
        true
    }
}

/// `None` for an empty list. `prefix` goes before the mnemonics.
fn push_and_pop(prefix: &str, list: &[Register]) -> Option<Save> {
    let size = 4 * i64::from(list.first()?.width);
    let names: Vec<String> = list.iter().map(|&register| register_name(register)).collect();
    let names = names.join(", ");
    Some(Save {
        save: format!("{prefix}push\t{{{names}}}"),
        restore: format!("{prefix}pop\t{{{names}}}"),
        bytes: size * list.len() as i64,
        slots: (0..).zip(list).map(|(index, &register)| (register, index * size)).collect(),
    })
}
