//! What the integer instructions compute, where the IR can say it exactly.

use smallvec::SmallVec;

use super::register::SP;
use super::syntax::Modifier;
use crate::ir::{BinaryOp, Linear, Meaning, Operation, sign_extend};
use crate::isa::arm::reference::Reference;
use crate::isa::table::arithmetic::{ResultMeanings, complement, conjunction, difference, extended, scaled, sum};
use crate::machine::Register;

/// An operand that is no destination.
#[derive(Clone, Copy, Debug)]
pub(super) enum Source<'t> {
    Argument(u8),
    Zero,
    Number(i64),
    Reference(Reference<'t>),
    Modifier(Modifier),
}

/// `width` is that of the first operand, and `reads` has the register of each argument.
pub(super) fn of(mnemonic: &str, width: u8, sources: &[Source], reads: &[Register]) -> ResultMeanings {
    let value = |meaning| ResultMeanings { value: meaning, flags: None };
    match (mnemonic, sources) {
        ("adr", &[Source::Reference(Reference::Whole(symbol, addend))]) => value(Some(address(symbol, addend))),
        ("add", &[_, Source::Reference(Reference::LowBits(symbol, addend))]) if width == 64 && reads != [SP] => {
            value(Some(address(symbol, addend)))
        }
        ("ubfx" | "sbfx" | "ubfiz" | "sbfiz", &[source, Source::Number(start), Source::Number(len)]) => {
            value(bit_field(mnemonic, width, source, start as u8, len as u8))
        }
        _ => match (mnemonic, evaluate(width, sources).as_deref()) {
            (_, None) => ResultMeanings::default(),
            ("add" | "adds" | "cmn", Some([lhs, rhs])) => sum(lhs, rhs),
            ("sub" | "subs" | "cmp", Some([lhs, rhs])) => difference(lhs, rhs),
            ("neg" | "negs", Some([rhs])) => difference(&Linear::constant(width, 0), rhs),
            ("and" | "ands" | "tst", Some([lhs, rhs])) => {
                let twice = matches!((sources, reads), ([_, _], [first, second]) if first == second);
                conjunction(lhs, rhs, twice)
            }
            (_, Some(operands)) => value(simple(mnemonic, width, operands)),
        },
    }
}

fn address(symbol: &str, addend: i64) -> Meaning {
    Meaning::Linear(Linear { symbol: Some(symbol.into()), ..Linear::constant(64, addend) })
}

/// The operands with their modifiers applied, if all are linear.
fn evaluate(width: u8, sources: &[Source]) -> Option<SmallVec<[Linear; 3]>> {
    let mut operands = SmallVec::<[Linear; 3]>::new();
    for &source in sources {
        let operand = match source {
            Source::Argument(arg) => Linear::offset(width, arg, 0),
            Source::Zero => Linear::constant(width, 0),
            Source::Number(number) => Linear::constant(width, sign_extend(number, width)),
            Source::Reference(_) => return None,
            Source::Modifier(modifier) => {
                let operand = match modifier.extension() {
                    Some((bits, signed)) => extended(operands.pop()?, bits, signed),
                    None if modifier.name == "lsl" || modifier.amount == 0 => operands.pop()?,
                    None => return None,
                };
                scaled(operand, 1 << modifier.amount)
            }
        };
        operands.push(operand);
    }
    Some(operands)
}

fn bit_field(mnemonic: &str, width: u8, source: Source, start: u8, len: u8) -> Option<Meaning> {
    let signed = mnemonic.starts_with('s');
    if start > 0 && mnemonic.ends_with('x') {
        return (!signed).then_some(Meaning::Narrow(len));
    }
    let field = extended(evaluate(width, &[source])?.pop()?, len, signed);
    Some(Meaning::Linear(scaled(field, 1 << start)))
}

/// The instructions that set no flags.
fn simple(mnemonic: &str, width: u8, operands: &[Linear]) -> Option<Meaning> {
    let linear = match (mnemonic, operands) {
        ("mov" | "movz", [source]) => source.clone(),
        ("mvn" | "movn", [source]) => complement(source),
        ("orr", [zero, source]) if zero.as_constant() == Some(0) => source.clone(),
        ("orn", [zero, source]) if zero.as_constant() == Some(0) => complement(source),
        ("sxtb" | "uxtb", [source]) => extended(source.clone(), 8, mnemonic == "sxtb"),
        ("sxth" | "uxth", [source]) => extended(source.clone(), 16, mnemonic == "sxth"),
        ("sxtw" | "uxtw", [source]) => extended(source.clone(), 32, mnemonic == "sxtw"),
        ("lsl", [source, amount]) => scaled(source.clone(), 1 << amount.as_constant()?),
        ("lsr" | "lsrv", [source, amount]) => {
            // A register's amount counts modulo the width.
            let amount = extended(amount.clone(), width.ilog2() as u8, false);
            return Some(Meaning::Binary(BinaryOp::ShiftRight, source.clone(), amount));
        }
        ("udiv", [lhs, rhs]) => return Some(Meaning::Binary(BinaryOp::Divide, lhs.clone(), rhs.clone())),
        _ => return None,
    };
    Some(Meaning::Linear(linear))
}

/// An instruction that names its destination as a scalar clears the rest of the register.
pub(super) fn scalar_bits(op: &Operation) -> Option<u8> {
    let (mnemonic, operands) = op.spelling.split_once('\t')?;
    match operands.split_once(',')?.0 {
        // QEMU extends the sign of this result, so the tests cannot vouch for it.
        "h%r0" if mnemonic == "fcvtzs" => None,
        "h%r0" => Some(16),
        "s%r0" => Some(32),
        "d%r0" => Some(64),
        _ => None,
    }
}
