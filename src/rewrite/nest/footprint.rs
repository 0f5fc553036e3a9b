//! The bytes that the accesses of a nest touch in all its trips.
//!
//! An offset is made of small invariants and counters. None of those is negative, so its ends lie where each counter is
//! at one of its own.

use super::sample::LikelyValues;
use crate::analysis::{Monomial, Polynomial, Quantity};

/// The counter and the count of each loop round some place, the outermost first.
pub(super) type Enclosing = Vec<(Quantity, Polynomial)>;

/// One access of the nest as it was lifted.
#[derive(Clone)]
pub(super) struct Touch {
    pub base: Polynomial,
    pub offset: Polynomial,
    pub size: i64,
    pub is_store: bool,
    pub loops: Enclosing,
    /// The invariant choices round it, the outermost first: the number of each in its scope, and the arm.
    pub arms: Vec<(usize, usize)>,
}

/// From `start` up to, and not with, `end`.
#[derive(Clone)]
pub(super) struct OffsetRange {
    pub start: Polynomial,
    pub end: Polynomial,
}

impl OffsetRange {
    pub fn hull(&self, other: &OffsetRange) -> OffsetRange {
        OffsetRange { start: self.start.merged(&other.start, i64::min), end: self.end.merged(&other.end, i64::max) }
    }

    pub fn length(&self) -> Polynomial {
        &self.end - &self.start
    }
}

/// Works out bounds, and gathers what they rest on.
pub(super) struct Bounder<'a> {
    pub sample: &'a LikelyValues,
    /// The guards have to see that these are not negative.
    pub conditions: Vec<Polynomial>,
}

impl Bounder<'_> {
    /// The least value in any trip of these loops.
    pub fn least(&mut self, value: &Polynomial, loops: &[(Quantity, Polynomial)]) -> Option<Polynomial> {
        let mut least = value.clone();
        for (counter, count) in loops.iter().rev() {
            let step = least.step(*counter);
            let rises = if step.has_no_negative_term() || step.times(-1).has_no_negative_term() {
                step.has_no_negative_term()
            } else if step.is_invariant() {
                let rises = self.sample.of(&step) >= 0;
                self.conditions.push(if rises { step } else { step.times(-1) });
                rises
            } else {
                return None;
            };
            least = least.substituted(*counter, &if rises { 0.into() } else { count.offset(-1) });
            let has_square = |factors: &Monomial| factors.windows(2).any(|it| it[0] == it[1] && it[0].is_counter());
            if least.terms().any(|(factors, _)| has_square(factors)) {
                return None;
            }
        }
        Some(least)
    }

    pub fn extent(&mut self, touch: &Touch) -> Option<OffsetRange> {
        let start = self.least(&touch.offset, &touch.loops)?;
        let last = self.least(&touch.offset.times(-1), &touch.loops)?.times(-1);
        Some(OffsetRange { start, end: last.offset(touch.size) })
    }

    /// Makes it a condition that a value is not negative in any trip, whatever is likely. Says whether it can hold.
    pub fn insists(&mut self, value: &Polynomial, loops: &[(Quantity, Polynomial)]) -> bool {
        let least = self.least(value, loops).filter(|least| least.is_zero() || least.terms().any(|term| term.1 > 0));
        self.conditions.extend(least.clone());
        least.is_some()
    }

    /// Whether a value is likely not to be negative in any trip. If so, that becomes a condition.
    pub fn demands(&mut self, value: &Polynomial, loops: &[(Quantity, Polynomial)]) -> bool {
        let known = self.conditions.len();
        let least = self.least(value, loops).filter(|least| self.sample.of(least) >= 0);
        if least.is_none() {
            self.conditions.truncate(known);
        }
        self.conditions.extend(least.clone());
        least.is_some()
    }
}
