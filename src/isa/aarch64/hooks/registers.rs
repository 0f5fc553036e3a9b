//! The names of the registers, and saving them.

use super::Aarch64;
use crate::ir::Type;
use crate::isa::aarch64::register::{SP, register_name, register_named, type_of};
use crate::isa::interface::{RegisterHooks, Save};
use crate::machine::{Register, RegisterSet};

fn is_vector(register: Register) -> bool {
    register.first > SP.first
}

impl RegisterHooks for Aarch64 {
    fn type_of(&self, register: Register) -> Type {
        type_of(register)
    }

    fn register_named(&self, name: &str) -> Option<Register> {
        if name == "wsp" { Some(SP) } else { register_named(name) }
    }

    fn register_name(&self, register: Register) -> String {
        register_name(register)
    }

    fn dwarf_number(&self, register: Register) -> u16 {
        u16::from(register.first) + if is_vector(register) { 32 } else { 0 }
    }

    fn dwarf_register(&self, number: i64) -> Option<Register> {
        match number {
            0..32 => Some(Register::unit(number as u8)),
            64..96 => Some(Register::unit(number as u8 - 32)),
            _ => None,
        }
    }

    fn room(&self, bytes: i64) -> Save {
        crate::isa::arm::meanings::room(bytes, 16)
    }

    /// Vector registers are saved whole, since the function itself may have a value in the upper half.
    fn saving(&self, saved: RegisterSet) -> Vec<Save> {
        let (vectors, integers): (Vec<Register>, Vec<Register>) = saved.iter().partition(|&it| is_vector(it));
        let mut saves = Vec::new();
        let mut bytes = 0;
        for pair in integers.chunks(2).chain(vectors.chunks(2)) {
            let size = if is_vector(pair[0]) { 16 } else { 8 };
            let names: Vec<String> = pair.iter().map(|&register| register_name(register).replace('v', "q")).collect();
            let (store, load) = if pair.len() == 2 { ("stp", "ldp") } else { ("str", "ldr") };
            let operands = format!("{}, [sp, #{bytes}]", names.join(", "));
            let slots = (0..).zip(pair).map(|(index, &register)| (register, bytes + index * size)).collect();
            saves.push(Save {
                save: format!("{store}\t{operands}"),
                restore: format!("{load}\t{operands}"),
                bytes: 0,
                slots,
            });
            // A lone integer takes the room of a pair, which keeps the stack pointer aligned.
            bytes += (size * pair.len() as i64).max(16);
        }

        saves.insert(0, self.room(bytes));
        saves
    }

    fn virtual_kind(&self, letter: u8) -> Option<char> {
        match letter.to_ascii_lowercase() {
            b'x' | b'w' => Some('x'),
            b'v' | b'q' | b'd' | b's' | b'h' | b'b' => Some('v'),
            _ => None,
        }
    }
}
