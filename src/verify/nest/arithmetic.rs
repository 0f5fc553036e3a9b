//! Exact arithmetic on strides, counts and counters, under what one case of a proof knows.
//!
//! Every factor is an integer from zero up to a limit that never changes. To learn more of one is to *define* it in terms
//! of new ones: where `n - 1 < 100`, `n` becomes `d + 1`, and to divide that by 8 makes it `8 * q + r`. So numbers that
//! are equal mostly look the same. A number that was made before a definition is still right, and `current` renews it.

use std::cell::Cell;

use rustc_hash::FxHashMap;

use super::number::{FactorId, Number};
use crate::verify::logic::{Interval, Op, TermId};

/// Sums and products of numbers up to this are taken for offsets. Anything larger may be a pointer.
const MOST_SMALL: i128 = 1 << 25;

/// The narrowest width in which counts are worked out.
const INDEX_BITS: u8 = 32;

/// One may be made of another, so this bounds the depth of `current`.
pub const MOST_DEFINITIONS: usize = 400;
/// Where a proof fails, an unknown with up to so many values gets a case for each.
const MOST_ENUMERATED: i128 = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variability {
    Invariant,
    /// It depends on the counter of some loop.
    Moving,
    Data,
}

#[derive(Clone)]
pub enum FactorKind {
    Unknown,
    /// It goes from zero to this, which is not negative.
    Counter(Number),
    /// The number modulo `2^bits`.
    Wrap(Number, u8),
}

pub struct FactorFacts {
    pub kind: FactorKind,
    pub most: i128,
    pub variability: Variability,
    /// It is what is left after so many divisions in a row.
    pub(super) divisions: u8,
}

/// What holds in one case of a proof.
#[derive(Clone, Default)]
pub struct Knowledge {
    pub definitions: FxHashMap<FactorId, Number>,
    /// Invariants that are not negative.
    pub facts: Vec<Number>,
    /// Unknown functions of invariants, each with the factor that stands for its result.
    pub functions: Vec<(Op, Vec<Number>, FactorId)>,
    /// Remainders that could not be opened, and are defined as plain unknowns.
    pub opaque: Vec<FactorId>,
    pub is_impossible: bool,
}

#[derive(Default)]
pub struct Arithmetic {
    pub word: u8,
    factors: Vec<FactorFacts>,
    wraps: FxHashMap<(Number, u8), FactorId>,
    /// Unknown functions of anything else than invariants.
    pub(super) functions: FxHashMap<(Op, Vec<Number>), FactorId>,
    /// What each unknown of the terms stands for.
    pub(super) symbols: FxHashMap<TermId, Number>,
    /// The unknowns from this one on are made while the nest runs.
    pub first_own: Option<TermId>,
    pub(super) knowledge: Knowledge,
    /// A division has had no result, but has one where the sign of this is known.
    pub wanted_cases: Option<Number>,
    /// What is left for the whole proof. With none, no fact is consulted any more.
    fuel: Cell<usize>,
    /// The counters that have a value.
    counts: FxHashMap<FactorId, Number>,
    /// It goes up whenever the knowledge changes.
    pub(super) version: u32,
    /// Both hold for the present knowledge only.
    renewed: FxHashMap<FactorId, Option<Number>>,
    pub(super) values: FxHashMap<TermId, Number>,
}

impl Arithmetic {
    pub fn new(word: u8, fuel: usize) -> Arithmetic {
        Arithmetic { word, fuel: fuel.into(), ..Arithmetic::default() }
    }

    /// Takes off the fuel for so many steps, and says whether any is left.
    pub fn burn(&self, steps: usize) -> bool {
        self.fuel.set(self.fuel.get().saturating_sub(steps));
        self.fuel.get() > 0
    }

    pub fn about(&self, factor: FactorId) -> &FactorFacts {
        &self.factors[factor.0 as usize]
    }

    fn factor(&mut self, kind: FactorKind, most: i128, variability: Variability) -> FactorId {
        self.factors.push(FactorFacts { kind, most, variability, divisions: 0 });
        FactorId(self.factors.len() as u32 - 1)
    }

    pub fn unknown(&mut self, most: i128, variability: Variability) -> FactorId {
        self.factor(FactorKind::Unknown, most, variability)
    }

    /// A new invariant that may be anything in the range.
    pub fn between(&mut self, (least, most): Interval) -> Number {
        if most <= least {
            return least.into();
        }
        Number::from(self.unknown(most.saturating_sub(least), Variability::Invariant)).offset(least)
    }

    /// A new invariant for what is left of the last of so many divisions in a row.
    pub(super) fn remainder(&mut self, divisor: i128, divisions: u8) -> FactorId {
        let remainder = self.unknown(divisor - 1, Variability::Invariant);
        self.factors[remainder.0 as usize].divisions = divisions;
        remainder
    }

    pub fn counter(&mut self, last: &Number) -> FactorId {
        self.factor(FactorKind::Counter(last.clone()), self.interval(last).1.max(0), Variability::Moving)
    }

    pub fn knowledge(&self) -> &Knowledge {
        &self.knowledge
    }

    pub fn restore(&mut self, knowledge: Knowledge) {
        self.knowledge = knowledge;
        self.wanted_cases = None;
        self.note_change();
    }

    pub(super) fn note_change(&mut self) {
        self.version += 1;
        self.renewed.clear();
        self.values.clear();
    }

    /// No fact and no other definition mentions a counter, so its value may be changed at will.
    pub fn set_counter(&mut self, counter: FactorId, value: Option<Number>) {
        match value {
            Some(value) => self.counts.insert(counter, value),
            None => self.counts.remove(&counter),
        };
        self.note_change();
    }

    pub fn variability(&self, number: &Number) -> Variability {
        number.factors().map(|factor| self.about(factor).variability).max().unwrap_or(Variability::Invariant)
    }

    pub fn is_invariant(&self, number: &Number) -> bool {
        self.variability(number) == Variability::Invariant
    }

    /// Whether a factor may change with the counter.
    pub fn depends_on(&self, factor: FactorId, counter: FactorId) -> bool {
        let about = self.about(factor);
        match &about.kind {
            FactorKind::Unknown => about.variability == Variability::Data,
            FactorKind::Counter(_) => factor >= counter,
            FactorKind::Wrap(inner, _) => inner.factors().any(|factor| self.depends_on(factor, counter)),
        }
    }

    /// That an unknown of few values, which the facts tie to others, is not zero.
    pub fn open_question(&self) -> Option<Number> {
        let tied = self.knowledge.facts.iter().filter(|fact| fact.factors().all(|factor| self.is_small(factor)));
        let unknowns = tied.flat_map(Number::factors).filter(|&factor| self.has_few_values(factor));
        Some(Number::from(unknowns.min_by_key(|&factor| self.about(factor).most)?).offset(-1))
    }

    pub(super) fn has_few_values(&self, factor: FactorId) -> bool {
        matches!(self.about(factor).kind, FactorKind::Unknown) && self.about(factor).most < MOST_ENUMERATED
    }

    pub fn is_small(&self, factor: FactorId) -> bool {
        self.about(factor).most <= MOST_SMALL || matches!(self.about(factor).kind, FactorKind::Counter(_))
    }

    /// The value of a term where all its factors are greatest, unless that overflows.
    pub(super) fn farthest(&self, factors: &[FactorId], coefficient: i128) -> Option<i128> {
        factors.iter().try_fold(coefficient, |product, &it| product.checked_mul(self.about(it).most))
    }

    /// By the limits of its factors alone.
    pub fn interval(&self, number: &Number) -> Interval {
        let mut ends = Some((0_i128, 0_i128)).filter(|_| !number.has_overflowed);
        for (factors, coefficient) in number.terms() {
            let far = self.farthest(factors, *coefficient);
            let near = if factors.is_empty() { *coefficient } else { 0 };
            ends = ends.zip(far).and_then(|((least, most), far)| {
                Some((least.checked_add(near.min(far))?, most.checked_add(near.max(far))?))
            });
        }
        ends.unwrap_or((i128::MIN, i128::MAX))
    }

    /// The same number, with no factor that has been defined.
    pub fn current(&mut self, number: &Number) -> Number {
        number.replaced(|factor| self.renewed(factor))
    }

    fn renewed(&mut self, factor: FactorId) -> Option<Number> {
        if let Some(known) = self.renewed.get(&factor) {
            return known.clone();
        }
        // A fact about a remainder may be consulted while that is renewed.
        self.renewed.insert(factor, None);
        let new = match (
            self.knowledge.definitions.get(&factor).or(self.counts.get(&factor)).cloned(),
            self.about(factor).kind.clone(),
        ) {
            (Some(definition), _) => Some(self.current(&definition)),
            (None, FactorKind::Wrap(inner, bits)) => {
                let inner = self.current(&inner);
                Some(self.wrap(&inner, bits)).filter(|new| *new != factor.into())
            }
            _ => None,
        };
        self.renewed.insert(factor, new.clone());
        new
    }

    /// The simplest number that has the same low `bits` bits.
    pub fn modular(&self, number: &Number, bits: u8) -> Number {
        let unwrapped = |factor: FactorId| match &self.about(factor).kind {
            FactorKind::Wrap(inner, own) if *own >= bits => Some(self.modular(inner, bits)),
            _ => None,
        };
        number.replaced(unwrapped).reduced(bits)
    }

    /// The low `bits` bits of a number.
    pub fn wrap(&mut self, number: &Number, bits: u8) -> Number {
        let inner = self.modular(number, bits);
        let modulus = 1_i128 << bits;
        let (least, most) = self.interval(&inner);
        if least >> bits == most >> bits {
            return inner.offset(-(least >> bits << bits));
        }
        let variability = self.variability(&inner);
        if variability < Variability::Data {
            for low in [inner.clone(), inner.clone().offset(modulus)] {
                if self.proves(&low) && self.proves(&low.negated().offset(modulus)) {
                    return low;
                }
            }
        }

        if let Some(plain) = self.opaque_remainder(&inner, bits) {
            return plain;
        }
        let key = (inner, bits);
        let known = self.wraps.get(&key).copied();
        let factor =
            known.unwrap_or_else(|| self.factor(FactorKind::Wrap(key.0.clone(), bits), modulus - 1, variability));
        self.wraps.insert(key, factor);
        factor.into()
    }

    /// What the number's remainder is defined as, if that is a plain unknown.
    fn opaque_remainder(&mut self, number: &Number, bits: u8) -> Option<Number> {
        for wrap in self.knowledge.opaque.clone() {
            let FactorKind::Wrap(inner, own) = self.about(wrap).kind.clone() else { continue };
            let inner = self.current(&inner);
            if own == bits && self.modular(&inner, bits) == *number {
                return Some(self.current(&wrap.into()));
            }
        }
        None
    }

    /// The low `bits` bits, with or without a sign.
    pub fn extend(&mut self, number: &Number, bits: u8, is_signed: bool) -> Number {
        let half = if is_signed { 1 << (bits - 1) } else { 0 };
        let biased = number.clone().offset(half);
        // A few low bits are what is left of a division, and may be counted by. A byte or more is likely to be data.
        if bits < 8 && self.is_invariant(number) {
            // A difference of counts may be negative, and would then wrap to a number that nothing else is made of.
            let of_counts =
                Some(self.modular(&biased, INDEX_BITS)).filter(|it| it.factors().all(|it| self.is_small(it)));
            let whole = of_counts.unwrap_or_else(|| self.wrap(&biased, self.word));
            if let Some(quotient) = self.floor(&whole, 1 << bits) {
                return self.current(&whole).plus(&quotient, -(1 << bits)).offset(-half);
            }
        }
        self.wrap(&biased, bits).offset(-half)
    }
}
