//! Integers as sums of products of unknowns.

use smallvec::SmallVec;

use crate::verify::logic::{gcd, signed};

/// A factor has a higher number than those that it is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FactorId(pub u32);

/// A product, in ascending order.
pub type Factors = SmallVec<[FactorId; 4]>;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Number {
    /// In the order of their products, and none with a coefficient of zero.
    terms: Vec<(Factors, i128)>,
    /// Some coefficient has wrapped, so only the low bits of the sum are right.
    pub has_overflowed: bool,
}

impl From<i128> for Number {
    fn from(constant: i128) -> Number {
        Number::term(Factors::new(), constant)
    }
}

impl From<FactorId> for Number {
    fn from(factor: FactorId) -> Number {
        Number::term(Factors::from_slice(&[factor]), 1)
    }
}

impl Number {
    pub fn term(factors: Factors, coefficient: i128) -> Number {
        let mut number = Number::default();
        number.add(factors, coefficient, 1);
        number
    }

    fn add(&mut self, factors: Factors, coefficient: i128, times: i128) {
        self.add_at(self.terms.partition_point(|(own, _)| own[..] < factors[..]), &factors, coefficient, times);
    }

    /// `at` is where the product is or belongs.
    fn add_at(&mut self, at: usize, factors: &[FactorId], coefficient: i128, times: i128) {
        let (addend, has_overflowed) = coefficient.overflowing_mul(times);
        self.has_overflowed |= has_overflowed;
        match self.terms.get_mut(at) {
            Some((own, sum)) if own[..] == *factors => {
                let has_overflowed;
                (*sum, has_overflowed) = sum.overflowing_add(addend);
                self.has_overflowed |= has_overflowed;
                if *sum == 0 {
                    self.terms.remove(at);
                }
            }
            _ if addend != 0 => self.terms.insert(at, (Factors::from_slice(factors), addend)),
            _ => {}
        }
    }

    /// The constant is among them, with no factor.
    pub fn terms(&self) -> &[(Factors, i128)] {
        &self.terms
    }

    /// Some may come more than once.
    pub fn factors(&self) -> impl Iterator<Item = FactorId> + '_ {
        self.terms.iter().flat_map(|(factors, _)| factors.iter().copied())
    }

    /// The factors that come just once, and alone in their terms, each with its coefficient.
    pub fn lone_factors(&self) -> impl Iterator<Item = (FactorId, i128)> + '_ {
        self.terms.iter().filter_map(|(factors, coefficient)| match factors[..] {
            [only] if self.factors().filter(|&it| it == only).count() == 1 => Some((only, *coefficient)),
            _ => None,
        })
    }

    pub fn coefficient(&self, factors: &[FactorId]) -> i128 {
        self.terms.iter().find(|(own, _)| own[..] == *factors).map_or(0, |term| term.1)
    }

    pub fn as_constant(&self) -> Option<i128> {
        (self.factors().next().is_none() && !self.has_overflowed).then(|| self.coefficient(&[]))
    }

    pub fn is_zero(&self) -> bool {
        self.as_constant() == Some(0)
    }

    /// `self + times * other`.
    pub fn plus(mut self, other: &Number, times: i128) -> Number {
        self.has_overflowed |= other.has_overflowed;
        self.terms.reserve(other.terms.len());
        // Both are in order, so each term's place is after the last one's.
        let mut at = 0;
        for (factors, coefficient) in &other.terms {
            at += self.terms[at..].iter().take_while(|(own, _)| own[..] < factors[..]).count();
            self.add_at(at, factors, *coefficient, times);
        }
        self
    }

    pub fn minus(&self, other: &Number) -> Number {
        self.clone().plus(other, -1)
    }

    pub fn offset(mut self, by: i128) -> Number {
        self.add(Factors::new(), by, 1);
        self
    }

    pub fn times(&self, factor: i128) -> Number {
        Number::default().plus(self, factor)
    }

    /// What is not negative exactly where this is.
    pub fn negated(&self) -> Number {
        self.times(-1).offset(-1)
    }

    pub fn product(&self, other: &Number) -> Number {
        let mut product = Number { has_overflowed: self.has_overflowed || other.has_overflowed, ..Number::default() };
        for (one, own) in &self.terms {
            for (another, its) in &other.terms {
                let mut factors: Factors = one.iter().chain(another).copied().collect();
                factors.sort_unstable();
                product.add(factors, *own, *its);
            }
        }
        product
    }

    /// The same modulo `2^bits`, with the coefficients that are nearest to zero.
    pub fn reduced(mut self, bits: u8) -> Number {
        for (_, coefficient) in &mut self.terms {
            *coefficient = signed(*coefficient & ((1 << bits) - 1), bits);
        }
        self.terms.retain(|(_, coefficient)| *coefficient != 0);
        Number { has_overflowed: false, ..self }
    }

    /// The terms that are `wanted`.
    pub fn part(&self, wanted: impl Fn(&[FactorId], i128) -> bool) -> Number {
        let terms = self.terms.iter().filter(|(factors, coefficient)| wanted(factors, *coefficient)).cloned().collect();
        Number { terms, has_overflowed: self.has_overflowed }
    }

    /// `whole` and `rest` such that this is `divisor * whole + rest`. The constant of the rest is less than the divisor.
    pub fn divided(&self, divisor: i128) -> (Number, Number) {
        let mut whole = self.part(|factors, coefficient| factors.is_empty() || coefficient % divisor == 0);
        for (_, coefficient) in &mut whole.terms {
            *coefficient = coefficient.div_euclid(divisor);
        }
        whole.terms.retain(|(_, coefficient)| *coefficient != 0);
        let rest = self.clone().plus(&whole, -divisor);
        (whole, rest)
    }

    /// What is negative exactly where this is, with no divisor common to the coefficients of its factors.
    pub fn tightened(self) -> Number {
        let common = self.terms.iter().filter(|term| !term.0.is_empty()).fold(0, |all, term| gcd(all, term.1));
        if common > 1 && !self.has_overflowed { self.divided(common).0 } else { self }
    }

    /// `start` and `step` such that this is `start + factor * step`, unless it has the factor's square.
    pub fn along(&self, factor: FactorId) -> Option<(Number, Number)> {
        let mut step = Number::default();
        for (factors, coefficient) in self.terms.iter().filter(|(factors, _)| factors.contains(&factor)) {
            let others: Factors = factors.iter().copied().filter(|&it| it != factor).collect();
            if others.len() + 1 != factors.len() {
                return None;
            }
            step.add(others, *coefficient, 1);
        }
        Some((self.part(|factors, _| !factors.contains(&factor)), step))
    }

    /// With something else in the place of each factor for which `replacement` has anything.
    pub fn replaced(&self, mut replacement: impl FnMut(FactorId) -> Option<Number>) -> Number {
        let mut sum = Number { has_overflowed: self.has_overflowed, ..Number::default() };
        for (factors, coefficient) in &self.terms {
            let mut kept = Factors::new();
            let mut product: Option<Number> = None;
            for &factor in factors {
                match replacement(factor) {
                    Some(new) => product = Some(product.map(|it| it.product(&new)).unwrap_or(new)),
                    None => kept.push(factor),
                }
            }
            match product {
                Some(product) if kept.is_empty() => sum = sum.plus(&product, *coefficient),
                Some(product) => sum = sum.plus(&product.product(&Number::term(kept, 1)), *coefficient),
                None => sum.add(kept, *coefficient, 1),
            }
        }
        sum
    }
}
