//! Hooks for what the checker needs to know of an instruction, beyond the meanings that the passes use.

use super::{Instruction, Mode};
use crate::ir::{FlagTest, Formula, Operation};
use crate::machine::Register;

/// What an access does, apart from where it goes.
pub(crate) struct AccessName {
    /// The same for every way to address it.
    pub name: String,
    /// If it moves as many bytes as its registers have, it moves those unchanged and in order.
    pub moves_registers: bool,
}

/// One of several loads that each fill a part of the same registers.
pub(crate) struct LoadStage {
    /// What they share.
    pub kin: String,
    pub part: u8,
    pub parts: u8,
}

/// The spellings of the instructions that give the same bits as a multiply-accumulate, with holes that have no numbers.
pub(crate) struct RoundedTwice {
    pub product: String,
    /// Of the accumulator, before the sum.
    pub negation: Option<String>,
    pub sum: String,
}

pub(crate) trait MeaningHooks {
    /// Of the instruction's first results. It may be empty.
    fn formulas(&self, op: &Operation) -> Vec<Formula>;

    fn access_name(&self, op: &Operation) -> AccessName;

    /// Where the first result is a scalar in a wider vector register: the bits above which it leaves zeros.
    fn scalar_bits(&self, _: &Operation) -> Option<u8> {
        None
    }

    /// The units of the flags that a test depends on.
    fn flags_tested_by(&self, test: FlagTest) -> Register;

    /// If the instruction adds the low bits of a symbol to its last argument: the page which that should hold, as
    /// [`Formula::Page`] names it. `symbol` is the one in the instruction's meaning.
    fn completed_page(&self, _: &Instruction, _symbol: &str) -> Option<String> {
        None
    }

    /// What an instruction that the flags predicate does when its condition holds.
    fn without_condition(&self, _: &Instruction, _: Mode) -> Option<Instruction> {
        None
    }

    /// Whether it may set the carry or keep it, which its row leaves out.
    fn may_keep_carry(&self, _: &Instruction) -> bool {
        false
    }

    fn load_stage(&self, _: &Operation) -> Option<LoadStage> {
        None
    }

    fn rounded_twice(&self, _: &Instruction) -> Option<RoundedTwice> {
        None
    }
}
