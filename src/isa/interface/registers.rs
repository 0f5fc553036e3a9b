//! Hooks for the names of registers, and for saving them.
//!
//! A register is a range of *units*, so that those which overlap share some.

use super::Mode;
use crate::ir::Type;
use crate::machine::{Register, RegisterSet};

/// Every unit, whether or not a register has it.
pub(crate) const EVERYTHING: RegisterSet = RegisterSet::range(0, RegisterSet::CAPACITY as u8 - 1);

/// State that no operand names: the lanes of a vector while tail predication is on, and 0 while it is off.
/// The registers of every instruction set lie below it.
pub(crate) const TAIL_LANES: Register = Register::unit(96);
/// State that no operand names: the rounding mode and its kin, which any barrier may change.
pub(crate) const FLOAT_MODE: Register = Register::unit(97);

/// One instruction that saves registers, and the one that undoes it.
pub(crate) struct Save {
    pub save: String,
    pub restore: String,
    /// How far it lowers the stack pointer.
    pub bytes: i64,
    /// Where each register then is, from the stack pointer.
    pub slots: Vec<(Register, i64)>,
}

pub(crate) trait RegisterHooks {
    fn type_of(&self, register: Register) -> Type;

    /// The name is in lower case.
    fn register_named(&self, name: &str) -> Option<Register>;

    fn register_name(&self, register: Register) -> String;

    fn dwarf_number(&self, register: Register) -> u16;

    fn dwarf_register(&self, number: i64) -> Option<Register>;

    /// The instructions that save these registers on the stack, in order.
    fn saving(&self, saved: RegisterSet) -> Vec<Save>;

    /// What lowers the stack pointer by at least so many bytes.
    fn room(&self, bytes: i64) -> Save;

    /// The step that states a save in an [unwind table](super::TableRole), where the instruction set has such tables.
    fn table_step(&self, _save: &Save) -> Option<String> {
        None
    }

    /// How far one of those steps says that the stack pointer is lowered.
    fn bytes_of_table_step(&self, _step: &str) -> Option<i64> {
        None
    }

    /// For a virtual register such as `w<count>`: the letter of the whole register that its letter is a view of.
    fn virtual_kind(&self, letter: u8) -> Option<char>;

    /// How many registers of this kind code in this mode has, where that is not all that have a name.
    fn register_limit(&self, _kind: char, _mode: Mode) -> Option<usize> {
        None
    }

    /// Whether a list in braces is taken in the order of its numbers, however it is written.
    fn sorts_register_lists(&self) -> bool {
        false
    }
}
