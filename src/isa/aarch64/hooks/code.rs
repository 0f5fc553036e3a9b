//! Decoding and spelling instructions, and what they mean.

use super::Aarch64;
use crate::ir::{FlagTest, Formula, Operation, Value};
use crate::isa::aarch64::decode::decode;
use crate::isa::aarch64::register::FLAGS;
use crate::isa::aarch64::spell::{spell, spell_branch};
use crate::isa::aarch64::target::Aarch64Machine;
use crate::isa::arm;
use crate::isa::interface::{
    AccessName, Branch, BranchSite, DecodingHooks, FileTraits, Flow, Instruction, MeaningHooks, Mode, ReachHooks,
    SpellingHooks,
};
use crate::machine::{Erratum, Machine, Register};
use crate::remark::Reason;

impl DecodingHooks for Aarch64 {
    fn decode(&self, text: &str, _: Mode) -> Option<Instruction> {
        decode(text)
    }

    fn machine(&self, _: Mode, file: &FileTraits, stack_pointer: Option<Value>) -> Box<dyn Machine> {
        Box::new(Aarch64Machine { stack_pointer, has_simd: file.has_simd })
    }
}

impl SpellingHooks for Aarch64 {
    fn spell(&self, op: &Operation, args: &[Register], results: &[Register]) -> String {
        spell(op, args, results)
    }

    fn jump(&self, label: &str) -> String {
        format!("b\t{label}")
    }

    fn branch(&self, site: &BranchSite) -> Result<Branch, Reason> {
        let line = match site.test {
            Some((test, register)) => spell_branch(test, register, site.label),
            None => self.jump(site.label),
        };
        Ok(Branch { lines: vec![line], reach: None })
    }

    /// Mach-O spells the parts of an address in its own way, and new instructions are spelled for ELF.
    fn needs_special_relocation(&self, text: &str, may_be_apple: bool) -> bool {
        may_be_apple && (text.contains(":lo12:") || text.starts_with("adrp") && !text.contains('@'))
    }

    fn can_meet(&self, erratum: Erratum) -> bool {
        erratum == Erratum::MultiplyAfterAccess
    }
}

impl ReachHooks for Aarch64 {
    /// A signed offset reaches one instruction less far forwards than backwards.
    fn reach_margin(&self, _: &Flow) -> u64 {
        4
    }
}

impl MeaningHooks for Aarch64 {
    fn formulas(&self, op: &Operation) -> Vec<Formula> {
        arm::meanings::formulas(op)
    }

    fn access_name(&self, op: &Operation) -> AccessName {
        arm::meanings::access_name(op, false)
    }

    fn scalar_bits(&self, op: &Operation) -> Option<u8> {
        crate::isa::aarch64::meaning::scalar_bits(op)
    }

    fn flags_tested_by(&self, _: FlagTest) -> Register {
        FLAGS
    }

    fn completed_page(&self, instruction: &Instruction, symbol: &str) -> Option<String> {
        if instruction.reads.is_empty() {
            return None;
        }
        let (_, target) = instruction.op.spelling.rsplit_once(':')?;
        // The symbol of an entry in the global offset table starts with its relocation.
        let table = if symbol.starts_with(':') { ":got:" } else { "" };
        Some(format!("{table}{}", target.trim_end_matches(']')))
    }
}
