//! Shows that a number is not negative, and that two runs of bytes share none.

use super::arithmetic::{Arithmetic, FactorKind};
use super::number::{FactorId, Factors, Number};

/// How many facts one proof may use.
const MOST_FACTS: u8 = 3;

/// So many bytes from an address on. Only the address counts modulo the word.
#[derive(Clone)]
pub struct ByteRange {
    pub start: Number,
    pub length: Number,
}

/// The product with which `part` makes `whole`.
fn cofactor(whole: &[FactorId], part: &[FactorId]) -> Option<Factors> {
    let mut left = Factors::from_slice(whole);
    for factor in part {
        left.remove(left.iter().position(|own| own == factor)?);
    }
    Some(left)
}

impl Arithmetic {
    /// Whether the number is not negative, whatever its factors are.
    pub fn proves(&mut self, claim: &Number) -> bool {
        let (least, most) = self.interval(claim);
        if least >= 0 || most < 0 || claim.has_overflowed {
            return least >= 0;
        }
        let counters = claim.factors().filter_map(|factor| match &self.about(factor).kind {
            FactorKind::Counter(last) => Some((factor, last)),
            _ => None,
        });
        let Some((counter, last)) = counters.max_by_key(|it| it.0).map(|(counter, last)| (counter, last.clone()))
        else {
            return self.follows(claim, MOST_FACTS);
        };

        // What is linear in a counter is least at one of its ends.
        let Some((first, step)) = claim.along(counter) else { return false };
        let (falls, rises) = self.interval(&step);
        let last = self.current(&last).product(&step).plus(&first, 1);
        (rises <= 0 || self.proves(&first)) && (falls >= 0 && rises > 0 || self.proves(&last))
    }

    /// Takes multiples of up to so many facts from the claim, until the limits of its factors show it.
    pub(super) fn follows(&self, claim: &Number, facts: u8) -> bool {
        let (least, most) = self.interval(claim);
        if least >= 0 || most < 0 || facts == 0 || !self.burn(1) {
            return least >= 0;
        }

        let weight = |(factors, coefficient): &&(Factors, i128)| self.farthest(factors, *coefficient);
        let Some((worst, own)) = claim.terms().iter().filter(|term| term.1 < 0).min_by_key(weight) else {
            return false;
        };
        // To take off a fact with a pointer that the claim lacks leaves something far worse.
        let is_foreign = |(factors, its): &(Factors, i128)| {
            let is_pointer = |&factor: &FactorId| self.about(factor).most >> (self.word - 1) > 0;
            *its > 0 && factors.iter().any(is_pointer) && claim.factors().all(|own| !is_pointer(&own))
        };
        let helpful = || self.knowledge.facts.iter().filter(|fact| !fact.terms().iter().any(is_foreign));
        for fact in helpful() {
            for (factors, its) in fact.terms().iter().filter(|term| term.1 < 0) {
                let Some(cofactor) = cofactor(worst, factors) else { continue };
                self.burn(fact.terms().len() + claim.terms().len());
                let multiple = if cofactor.is_empty() { fact } else { &fact.product(&Number::term(cofactor, 1)) };
                let times = own.unsigned_abs().div_ceil(its.unsigned_abs()).min(i128::MAX as u128) as i128;
                // An integer is not negative if its multiple is above the next one down.
                let scale = if its % own == 0 && !worst.is_empty() { its / own } else { 1 };
                let rest = claim.times(scale).offset(scale - 1).plus(multiple, -times);
                if self.interval(&rest).0 > least.saturating_mul(scale) && self.follows(&rest, facts - 1) {
                    return true;
                }
            }
        }
        // A fact that has many terms in common with the claim may leave something that is worse by its limits.
        let shares = |fact: &&Number| fact.coefficient(worst) < 0 && fact.terms().len() > 1;
        facts == MOST_FACTS
            && helpful().filter(shares).any(|fact| {
                let times = (own / fact.coefficient(worst)).max(1);
                self.follows(&claim.clone().plus(fact, -times), facts - 1)
            })
    }

    pub fn are_apart(&mut self, one: &ByteRange, other: &ByteRange) -> bool {
        let gap = self.modular(&other.start.minus(&one.start), self.word);
        if let [Some(gap), Some(own), Some(its)] = [&gap, &one.length, &other.length].map(Number::as_constant) {
            let gap = gap.rem_euclid(1 << self.word);
            return own <= gap && its <= (1 << self.word) - gap;
        }

        // Either way round: the bytes between the two, and those from the start of one to the end of the other.
        let orders = [(gap.times(-1), other, one), (gap, one, other)]
            .map(|(gap, low, high)| (gap.minus(&low.length), gap.plus(&high.length, 1)));
        let is_tested =
            |(between, end): &(Number, Number)| self.is_tested(&between.clone().offset(1), &end.clone().offset(-1));
        orders.iter().any(is_tested)
            || orders
                .iter()
                .any(|(between, end)| self.proves(between) && self.proves(&end.times(-1).offset(1 << self.word)))
    }

    /// Whether an overlap test shows that no number from `least` to `most` is zero modulo the word.
    ///
    /// A test says that `G mod 2^word >= L`. If `x` were zero, that would hold of `G - x` too, which it cannot where
    /// `0 <= G - x < L`.
    fn is_tested(&mut self, least: &Number, most: &Number) -> bool {
        let mut margins = Vec::new();
        for fact in &self.knowledge.facts {
            for (factor, _) in fact.lone_factors().filter(|term| term.1 == 1) {
                let FactorKind::Wrap(tested, bits) = &self.about(factor).kind else { continue };
                let is_pointer = |(factors, _): &&(Factors, i128)| factors.iter().any(|&it| !self.is_small(it));
                if !tested.terms().iter().filter(is_pointer).eq(most.terms().iter().filter(is_pointer)) {
                    continue;
                }
                let lower = self.modular(&tested.minus(most), self.word);
                if *bits == self.word && lower.factors().all(|factor| self.is_small(factor)) {
                    let upper = most.minus(least).plus(&lower, 1);
                    margins.push([lower, Number::from(factor).minus(fact).minus(&upper).offset(-1)]);
                }
            }
        }
        margins.iter().any(|both| both.iter().all(|margin| self.proves(margin)))
    }
}
