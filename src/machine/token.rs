//! Numbers that stand for values, where it is enough to guess which values are equal.
//!
//! Each value that is no sum of others gets an arbitrary number, and sums are worked out on those. Two values then
//! have one token if they are equal whatever the real values are. Only prices rest on this, and never correctness.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use crate::ir::{Linear, Meaning, Operation};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct ValueToken(u64);

impl ValueToken {
    /// Different names give tokens that are far apart, and no sum of one another.
    pub fn named(name: impl Hash) -> ValueToken {
        let spread = FxBuildHasher.hash_one(name).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ValueToken((spread ^ spread >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93))
    }

    /// `self + scale * other`.
    pub fn plus(self, other: ValueToken, scale: i64) -> ValueToken {
        ValueToken(self.0.wrapping_add(other.0.wrapping_mul(scale as u64)))
    }

    pub fn distance_from(self, other: ValueToken) -> i64 {
        self.0.wrapping_sub(other.0) as i64
    }

    pub fn of_sum(sum: &Linear, argument: impl Fn(usize) -> ValueToken) -> ValueToken {
        let mut total = ValueToken(sum.constant as u64);
        if let Some(symbol) = &sum.symbol {
            total = total.plus(ValueToken::named(symbol), 1);
        }
        for term in &sum.terms {
            total = total.plus(argument(term.arg.into()), term.scale);
        }
        total
    }

    /// Of the result at `index`, if that is a sum.
    pub fn of_result(op: &Operation, index: usize, argument: impl Fn(usize) -> ValueToken) -> Option<ValueToken> {
        match op.meanings.get(index)? {
            _ if op.predication.is_some() => None,
            Meaning::Copy => Some(argument(0)),
            Meaning::Linear(sum) => Some(ValueToken::of_sum(sum, argument)),
            _ => None,
        }
    }
}
