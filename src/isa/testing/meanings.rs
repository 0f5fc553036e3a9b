//! What meanings, formulas and tests come to in a state, for comparison with what QEMU computes.

use super::{SYMBOL, State};
use crate::ir::Formula;
use crate::ir::{BinaryOp, FlagTest, Linear, Meaning, Predicate, Test, mask, sign_extend};
use crate::machine::Register;

const PAGE_BYTES: u64 = 4096;

impl State {
    /// `args` are the registers of the arguments, here and below.
    pub fn linear(&self, linear: &Linear, args: &[Register]) -> u64 {
        let mut sum = linear.constant as u64;
        if linear.symbol.is_some() {
            sum = sum.wrapping_add(self.layout.symbol);
        }
        for term in &linear.terms {
            let low = self.integer(args[usize::from(term.arg)]) & mask(term.bits);
            let extended = if term.signed { sign_extend(low as i64, term.bits) as u64 } else { low };
            sum = sum.wrapping_add(extended.wrapping_mul(term.scale as u64));
        }
        sum & mask(linear.width)
    }

    /// Of a `Linear` or a `Binary`. A division by zero gives zero.
    pub fn value(&self, meaning: &Meaning, args: &[Register]) -> u64 {
        match meaning {
            Meaning::Linear(linear) => self.linear(linear, args),
            Meaning::Binary(op, lhs, rhs) => {
                assert_eq!(lhs.width, rhs.width);
                let lhs = self.linear(lhs, args);
                let rhs = self.linear(rhs, args);
                match op {
                    BinaryOp::And => lhs & rhs,
                    BinaryOp::ShiftRight => lhs.checked_shr(rhs.min(64) as u32).unwrap_or(0),
                    BinaryOp::Divide => lhs.checked_div(rhs).unwrap_or(0),
                }
            }
            _ => panic!("{meaning:?} is no number that assembly computes"),
        }
    }

    pub fn formula(&self, formula: &Formula, args: &[Register]) -> u64 {
        let arg = |index: u8| self.integer(args[usize::from(index)]);
        match *formula {
            Formula::Argument(index) => arg(index),
            Formula::Page(ref address) => {
                let offset = address.strip_prefix(SYMBOL).unwrap();
                let offset = if offset.is_empty() { 0 } else { offset.parse().unwrap() };
                self.layout.symbol.wrapping_add_signed(offset) / PAGE_BYTES * PAGE_BYTES
            }
            Formula::Product { width } => arg(0).wrapping_mul(arg(1)) & mask(width),
            Formula::Or { width, bits } => (arg(0) | bits) & mask(width),
            Formula::HighProduct => (arg(0) * arg(1)) >> 32,
            Formula::Sum { width, ref addends } => {
                let addends = addends.iter().map(|(addend, bits)| self.formula(addend, args) & mask(*bits));
                addends.fold(0, u64::wrapping_add) & mask(width)
            }
            Formula::ShiftRight(ref value, amount) => self.formula(value, args) >> amount,
            Formula::Insert { width, shift, halfword } => {
                (arg(0) & !(0xffff << shift) | u64::from(halfword) << shift) & mask(width)
            }
        }
    }

    /// Whether the `result` register holds `after` what the meaning says of this state.
    pub fn bears_out(&self, meaning: &Meaning, args: &[Register], result: Register, after: &State) -> bool {
        match meaning {
            Meaning::Unknown => true,
            Meaning::Narrow(bits) => after.get(result) >> bits == 0,
            Meaning::Copy => args.len() == 1 && after.get(result) == self.get(args[0]),
            Meaning::ZeroFlag(value) => {
                let [_, zero, ..] = after.flags();
                zero == (self.linear(value, args) == 0)
            }
            Meaning::Flags(lhs, rhs) => {
                let expected = flags_of_difference(lhs.width, self.linear(lhs, args), self.linear(rhs, args));
                lhs.width == rhs.width && result == self.layout.isa.flags && after.flags() == expected
            }
            _ => after.get(result) == self.value(meaning, args).into(),
        }
    }

    /// `tested` is the register that a branch with this test reads.
    pub fn passes(&self, test: Test, tested: Register) -> bool {
        let [negative, zero, carry, overflow] = self.flags();
        match test {
            Test::Zero { width, zero } => (self.integer(tested) & mask(width) == 0) == zero,
            Test::Counter { .. } => panic!("the end of a hardware loop does not run alone"),
            Test::Bit { bit, set } => (self.integer(tested) >> bit & 1 == 1) == set,
            Test::Flags(FlagTest::Negative(set)) => negative == set,
            Test::Flags(FlagTest::Overflow(set)) => overflow == set,
            Test::Flags(FlagTest::Compare(predicate)) => match predicate {
                Predicate::Eq => zero,
                Predicate::Ult => !carry,
                Predicate::Ule => !carry || zero,
                Predicate::Slt => negative != overflow,
                Predicate::Sle => negative != overflow || zero,
                _ => !self.passes(test.inverse(), tested),
            },
        }
    }
}

fn flags_of_difference(width: u8, lhs: u64, rhs: u64) -> [bool; 4] {
    let difference = sign_extend(lhs.wrapping_sub(rhs) as i64, width);
    let exact = i128::from(sign_extend(lhs as i64, width)) - i128::from(sign_extend(rhs as i64, width));
    [difference < 0, difference == 0, lhs >= rhs, exact != difference.into()]
}
