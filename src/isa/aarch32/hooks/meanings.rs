//! What the checker is told of an instruction.

use super::Aarch32;
use crate::ir::{FlagTest, Formula, Operation};
use crate::isa::aarch32::encoding::read;
use crate::isa::aarch32::hole::fill;
use crate::isa::aarch32::register::{NZ, flags_tested_by};
use crate::isa::aarch32::split::{SPLITS, SplitRule};
use crate::isa::arm;
use crate::isa::interface::text::{spelling_parts, unnumbered};
use crate::isa::interface::{AccessName, Instruction, LoadStage, MeaningHooks, Mode, RoundedTwice};
use crate::machine::Register;

impl MeaningHooks for Aarch32 {
    fn formulas(&self, op: &Operation) -> Vec<Formula> {
        arm::meanings::formulas(op)
    }

    fn access_name(&self, op: &Operation) -> AccessName {
        arm::meanings::access_name(op, true)
    }

    fn flags_tested_by(&self, test: FlagTest) -> Register {
        flags_tested_by(test)
    }

    fn without_condition(&self, instruction: &Instruction, mode: Mode) -> Option<Instruction> {
        let text = fill(&instruction.op.spelling, &instruction.reads, &instruction.writes);
        let (mnemonic, types, operands) = spelling_parts(&text);
        // Every condition has two letters.
        let bare = mnemonic.get(..mnemonic.len().checked_sub(2)?)?;
        let plain = read(&format!("{bare}{types}\t{operands}"), mode.outside_blocks().into())?;
        (plain.flow == instruction.flow && plain.op.predication.is_none()).then_some(plain)
    }

    /// A shift by a register keeps the carry if the amount is zero.
    fn may_keep_carry(&self, instruction: &Instruction) -> bool {
        instruction.op.class.ends_with(".register") && instruction.writes.last() == Some(&NZ)
    }

    /// Helium's `vld20` to `vld43`.
    fn load_stage(&self, op: &Operation) -> Option<LoadStage> {
        if !op.class.starts_with("load.q.interleaved") {
            return None;
        }
        let (mnemonic, types, _) = spelling_parts(&op.spelling);
        let &[parts, part] = mnemonic.strip_prefix("vld")?.as_bytes() else { return None };
        Some(LoadStage { kin: format!("vld{}{types}", char::from(parts)), part: part - b'0', parts: parts - b'0' })
    }

    fn rounded_twice(&self, instruction: &Instruction) -> Option<RoundedTwice> {
        let op = &instruction.op;
        let is_neon = op.class.starts_with("vec.") && op.class.contains(".fp.mla");
        let is_splittable = is_neon || op.class.starts_with("fp.mla");
        if !is_splittable || op.predication.is_some() || instruction.reads.len() != 3 {
            return None;
        }

        let spelling = unnumbered(&op.spelling);
        let (mnemonic, types, operands) = spelling_parts(&spelling);
        let split = SPLITS.iter().find(|split| split.mnemonic == mnemonic && split.is_neon == is_neon)?;
        let SplitRule { product, negates, sum, .. } = split;
        let letter = operands.get(..1)?;
        Some(RoundedTwice {
            product: format!("{product}{types}\t{operands}"),
            negation: negates.then(|| format!("vneg{types}\t{letter}%r, {letter}%a")),
            sum: format!("{sum}{types}\t{letter}%r, {letter}%a, {letter}%a"),
        })
    }
}
