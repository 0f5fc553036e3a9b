//! Takes in a fact about invariants, as definitions where it can.

use super::arithmetic::{Arithmetic, FactorKind, MOST_DEFINITIONS};
use super::number::{FactorId, Number};
use crate::verify::logic::Interval;

/// Two facts that contradict each other may narrow their factors by one at a time for ever.
const MOST_ROUNDS: usize = 64;
/// A limit above this is lowered only where that halves it.
const FEW_VALUES: i128 = 64;

impl Arithmetic {
    /// From now on the number, which is invariant, is not negative.
    pub fn assume(&mut self, claim: Number) {
        self.knowledge.facts.push(claim);
        self.note_change();
        self.renew_facts();
        for _ in 0..MOST_ROUNDS {
            let facts = self.knowledge.facts.clone();
            if self.knowledge.is_impossible || !facts.iter().any(|fact| self.draws_on(fact)) {
                break;
            }
        }
    }

    fn renew_facts(&mut self) {
        let mut facts = Vec::new();
        for fact in self.knowledge.facts.clone() {
            let fact = self.current(&fact).tightened();
            let (least, most) = self.interval(&fact);
            self.knowledge.is_impossible |= most < 0;
            if least < 0 && !facts.contains(&fact) {
                facts.push(fact);
            }
        }
        self.knowledge.is_impossible |= facts.iter().any(|fact| self.follows(&fact.negated(), 1));
        self.knowledge.facts = facts;
        self.note_change();
    }

    /// Makes one definition that follows from the fact, renews the facts, and says whether there is one.
    fn draws_on(&mut self, fact: &Number) -> bool {
        let most = self.interval(fact).1;
        if most == i128::MAX || self.knowledge.definitions.len() > MOST_DEFINITIONS {
            return false;
        }
        for (factor, coefficient) in fact.lone_factors() {
            // How far it may lie from the end that makes the fact greatest.
            let room = most / coefficient.abs();
            let limit = self.about(factor).most;
            let range = if coefficient > 0 { (limit - room, limit) } else { (0, room) };
            let is_halved = room <= limit / 2;
            if room >= limit || !is_halved && coefficient < 0 && limit > FEW_VALUES {
                continue;
            }
            if matches!(self.about(factor).kind, FactorKind::Unknown) {
                let narrower = self.between(range);
                self.define(factor, narrower);
                return true;
            }
            if is_halved && self.open(factor, range).is_some() {
                return true;
            }
        }

        let is_equation = || self.follows(&fact.times(-1), 1);
        let Some(pivot) = self.pivot(fact).filter(|_| is_equation()) else { return false };
        self.solve(fact, pivot, &0.into());
        true
    }

    /// The unknown that is best defined by way of the number, and its sign there.
    pub(super) fn pivot(&self, number: &Number) -> Option<(FactorId, i128)> {
        let is_unit = |&(factor, coefficient): &(FactorId, i128)| {
            coefficient.abs() == 1 && matches!(self.about(factor).kind, FactorKind::Unknown)
        };
        // To define a remainder by way of larger unknowns would tangle all that is made of it.
        let merit = |&(factor, sign): &(FactorId, i128)| {
            (!self.is_small(factor), !self.has_few_values(factor), sign, self.about(factor).most)
        };
        number.lone_factors().filter(is_unit).max_by_key(merit)
    }

    /// What the pivot has to be for the number to have a value.
    fn solution(number: &Number, (pivot, sign): (FactorId, i128), value: &Number) -> Number {
        value.minus(number).times(sign).plus(&pivot.into(), 1)
    }

    /// Defines the pivot so that the number has this value.
    pub(super) fn solve(&mut self, number: &Number, pivot: (FactorId, i128), value: &Number) {
        self.define(pivot.0, Self::solution(number, pivot, value));
    }

    /// The factor's limits live on as facts.
    pub(super) fn define(&mut self, factor: FactorId, value: Number) {
        self.knowledge.facts.extend([value.times(-1).offset(self.about(factor).most), value.clone()]);
        self.knowledge.definitions.insert(factor, value);
        self.note_change();
        self.renew_facts();
    }

    /// Makes a plain unknown of a remainder that lies in this range. `None` if that cannot be done.
    pub(super) fn open(&mut self, wrap: FactorId, range: Interval) -> Option<()> {
        let FactorKind::Wrap(inner, bits) = self.about(wrap).kind.clone() else { return None };
        let (least, most) = self.interval(&inner);
        // The multiples of the modulus that the number may lie above the range.
        let periods =
            (least.checked_sub(range.1)?.checked_add((1 << bits) - 1)? >> bits, most.checked_sub(range.0)? >> bits);
        let Some(pivot) = self.pivot(&inner) else {
            // With one period, what is known of the remainder is known of the number.
            let low = inner.offset(-(periods.0 << bits));
            let bounds = [low.times(-1).offset(range.1), low.offset(-range.0)];
            (periods.0 == periods.1 && !bounds.iter().all(|bound| self.proves(bound))).then_some(())?;
            self.knowledge.facts.extend(bounds);
            self.note_change();
            self.renew_facts();
            return Some(());
        };
        let value = self.between(range);
        if periods.0 >= periods.1 {
            self.solve(&inner, pivot, &value.offset(periods.0 << bits));
        } else if self.about(pivot.0).most >= (1 << bits) - 1 {
            let low = self.wrap(&Self::solution(&inner, pivot, &value), bits);
            let high = self.between((0, self.about(pivot.0).most >> bits));
            self.define(pivot.0, low.plus(&high, 1 << bits));
        } else if self.split_off_high_bits(&inner, bits).is_none() {
            let period = self.between(periods);
            self.solve(&inner, pivot, &value.plus(&period, 1 << bits));
        }
        Some(())
    }

    /// Makes two unknowns of one in the number, of which the second has no say in its low `bits` bits.
    fn split_off_high_bits(&mut self, number: &Number, bits: u8) -> Option<()> {
        let low_bits = |coefficient: i128| u32::from(bits).saturating_sub(coefficient.trailing_zeros());
        let (factor, coefficient) = number.lone_factors().find(|&(factor, coefficient)| {
            let about = self.about(factor);
            matches!(about.kind, FactorKind::Unknown) && about.most >> low_bits(coefficient) > 0
        })?;
        let modulus = 1 << low_bits(coefficient);
        let low = self.between((0, modulus - 1));
        let high = self.between((0, self.about(factor).most / modulus));
        self.define(factor, low.plus(&high, modulus));
        Some(())
    }
}
