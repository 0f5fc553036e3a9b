//! Sums of products of the numbers that a loop nest does not change and of its loops' counters.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, Mul, Sub};

use smallvec::SmallVec;

use crate::ir::sign_extend;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Quantity {
    Invariant(u32),
    /// How many trips a loop has made since it was entered.
    Counter(u32),
}

impl Quantity {
    pub fn is_counter(self) -> bool {
        matches!(self, Quantity::Counter(_))
    }
}

/// A product, with its factors in ascending order.
pub(crate) type Monomial = SmallVec<[Quantity; 3]>;

/// Its terms are in the order of their products. No coefficient is zero, and all of them wrap at 64 bits.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Polynomial(Vec<(Monomial, i64)>);

impl From<i64> for Polynomial {
    fn from(constant: i64) -> Polynomial {
        Polynomial::from_iter([(Monomial::new(), constant)])
    }
}

impl From<Quantity> for Polynomial {
    fn from(variable: Quantity) -> Polynomial {
        Polynomial::from_iter([(Monomial::from_slice(&[variable]), 1)])
    }
}

impl FromIterator<(Monomial, i64)> for Polynomial {
    fn from_iter<I: IntoIterator<Item = (Monomial, i64)>>(terms: I) -> Polynomial {
        let mut sum: Vec<(Monomial, i64)> = terms.into_iter().collect();
        sum.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        sum.dedup_by(|later, first| {
            let is_like = later.0 == first.0;
            if is_like {
                first.1 = first.1.wrapping_add(later.1);
            }
            is_like
        });
        sum.retain(|&(_, coefficient)| coefficient != 0);
        Polynomial(sum)
    }
}

impl Add<&Polynomial> for &Polynomial {
    type Output = Polynomial;

    fn add(self, other: &Polynomial) -> Polynomial {
        self.merged(other, i64::wrapping_add)
    }
}

impl Sub<&Polynomial> for &Polynomial {
    type Output = Polynomial;

    fn sub(self, other: &Polynomial) -> Polynomial {
        self.merged(other, i64::wrapping_sub)
    }
}

impl Mul<&Polynomial> for &Polynomial {
    type Output = Polynomial;

    fn mul(self, other: &Polynomial) -> Polynomial {
        let mut terms = Vec::new();
        for (one, own) in self.terms() {
            for (another, its) in other.terms() {
                let mut factors: Monomial = one.iter().chain(another).copied().collect();
                factors.sort_unstable();
                terms.push((factors, own.wrapping_mul(its)));
            }
        }
        terms.into_iter().collect()
    }
}

impl Polynomial {
    /// The products come in order, and each just once.
    fn of_ordered<'m>(terms: impl Iterator<Item = (&'m Monomial, i64)>) -> Polynomial {
        let terms = terms.filter(|&(_, coefficient)| coefficient != 0);
        Polynomial(terms.map(|(monomial, coefficient)| (Monomial::from_slice(monomial), coefficient)).collect())
    }

    /// Each product that either has, in order, with its coefficients in the two.
    fn side_by_side<'p>(&'p self, other: &'p Polynomial) -> impl Iterator<Item = (&'p Monomial, [i64; 2])> {
        let (mut ones, mut others) = (self.terms().peekable(), other.terms().peekable());
        std::iter::from_fn(move || {
            let order = match (ones.peek(), others.peek()) {
                (Some(one), Some(other)) => one.0.cmp(other.0),
                (Some(_), None) => Ordering::Less,
                (None, _) => Ordering::Greater,
            };
            let terms = [ones.next_if(|_| order.is_le()), others.next_if(|_| order.is_ge())];
            let (monomial, _) = terms[0].or(terms[1])?;
            Some((monomial, terms.map(|term| term.map_or(0, |(_, coefficient)| coefficient))))
        })
    }

    /// The constant is among them, with no factor.
    pub fn terms(&self) -> impl Iterator<Item = (&Monomial, i64)> {
        self.0.iter().map(|(monomial, coefficient)| (monomial, *coefficient))
    }

    /// Some may come more than once.
    pub fn variables(&self) -> impl Iterator<Item = Quantity> + '_ {
        self.0.iter().flat_map(|(monomial, _)| monomial).copied()
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub fn constant(&self) -> i64 {
        self.0.first().filter(|(monomial, _)| monomial.is_empty()).map_or(0, |term| term.1)
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.variables().next().is_none().then(|| self.constant())
    }

    /// How far it lies past another modulo `2^bits`, if that is a constant.
    pub fn past_in(&self, other: &Polynomial, bits: u8) -> Option<i64> {
        let is_cancelled = self.is_alike(other, bits, |monomial| !monomial.is_empty());
        is_cancelled.then(|| sign_extend(self.constant().wrapping_sub(other.constant()), bits))
    }

    /// How far it lies past another, if that is a constant.
    pub fn past(&self, other: &Polynomial) -> Option<i64> {
        self.past_in(other, 64)
    }

    /// Whether the two gain the same from every counter, modulo `2^bits`.
    pub fn moves_like(&self, other: &Polynomial, bits: u8) -> bool {
        self.is_alike(other, bits, |monomial| monomial.iter().any(|factor| factor.is_counter()))
    }

    fn is_alike(&self, other: &Polynomial, bits: u8, matters: impl Fn(&Monomial) -> bool) -> bool {
        let mut terms = self.side_by_side(other);
        terms.all(|(monomial, [own, its])| sign_extend(own.wrapping_sub(its), bits) == 0 || !matters(monomial))
    }

    /// The variable, if it is that and a constant.
    pub fn only_variable(&self) -> Option<Quantity> {
        let mut terms = self.terms().filter(|(monomial, _)| !monomial.is_empty());
        match (terms.next()?, terms.next()) {
            ((monomial, 1), None) if monomial.len() == 1 => Some(monomial[0]),
            _ => None,
        }
    }

    pub fn mentions(&self, variable: Quantity) -> bool {
        self.variables().any(|own| own == variable)
    }

    pub fn is_invariant(&self) -> bool {
        !self.variables().any(Quantity::is_counter)
    }

    /// Whether it is not negative wherever no variable is.
    pub fn has_no_negative_term(&self) -> bool {
        self.terms().all(|(_, coefficient)| coefficient > 0)
    }

    fn mapped(&self, map: impl Fn(i64) -> i64) -> Polynomial {
        Polynomial::of_ordered(self.terms().map(|(monomial, coefficient)| (monomial, map(coefficient))))
    }

    pub fn times(&self, factor: i64) -> Polynomial {
        self.mapped(|coefficient| coefficient.wrapping_mul(factor))
    }

    pub fn offset(&self, by: i64) -> Polynomial {
        self + &Polynomial::from(by)
    }

    /// The same modulo `2^bits`, with the coefficients that are nearest to zero.
    pub fn reduced(&self, bits: u8) -> Polynomial {
        self.mapped(|coefficient| sign_extend(coefficient, bits))
    }

    /// `None` unless the positive `divisor` divides every coefficient.
    pub fn divided(&self, divisor: i64) -> Option<Polynomial> {
        self.terms().all(|(_, coefficient)| coefficient % divisor == 0).then(|| self.mapped(|it| it / divisor))
    }

    /// The terms whose products are `wanted`.
    pub fn part(&self, wanted: impl Fn(&Monomial) -> bool) -> Polynomial {
        Polynomial::of_ordered(self.terms().filter(|(monomial, _)| wanted(monomial)))
    }

    pub fn without_constant(&self) -> Polynomial {
        self.part(|monomial| !monomial.is_empty())
    }

    /// Its value where every counter is zero.
    pub fn at_start(&self) -> Polynomial {
        self.part(|monomial| !monomial.iter().any(|factor| factor.is_counter()))
    }

    /// What it gains when a counter goes up by one. No term has the counter twice.
    pub fn step(&self, counter: Quantity) -> Polynomial {
        let own = self.terms().filter(|(monomial, _)| monomial.contains(&counter));
        own.map(|(monomial, coefficient)| (monomial.iter().copied().filter(|&it| it != counter).collect(), coefficient))
            .collect()
    }

    /// With something else in the place of each variable for which `replacement` has anything.
    pub fn replaced(&self, mut replacement: impl FnMut(Quantity) -> Option<Polynomial>) -> Polynomial {
        let mut terms = Vec::new();
        for (monomial, coefficient) in self.terms() {
            let mut kept = Monomial::new();
            let mut others = Vec::new();
            for &factor in monomial {
                match replacement(factor) {
                    Some(other) => others.push(other),
                    None => kept.push(factor),
                }
            }
            if others.is_empty() {
                terms.push((kept, coefficient));
            } else {
                let kept = Polynomial(vec![(kept, coefficient)]);
                terms.extend(others.iter().fold(kept, |product, other| &product * other).0);
            }
        }
        terms.into_iter().collect()
    }

    pub fn substituted(&self, variable: Quantity, value: &Polynomial) -> Polynomial {
        if !self.mentions(variable) {
            return self.clone();
        }
        self.replaced(|own| (own == variable).then(|| value.clone()))
    }

    pub fn evaluate(&self, value_of: impl Fn(Quantity) -> i64) -> i64 {
        let product = |(monomial, coefficient): (&Monomial, i64)| {
            monomial.iter().fold(coefficient, |product, &factor| product.wrapping_mul(value_of(factor)))
        };
        self.terms().map(product).fold(0, i64::wrapping_add)
    }

    /// Each coefficient is what `pick` makes of the two. With `min` or `max`, that bounds both where no variable is negative.
    pub fn merged(&self, other: &Polynomial, pick: impl Fn(i64, i64) -> i64) -> Polynomial {
        Polynomial::of_ordered(self.side_by_side(other).map(|(monomial, [own, its])| (monomial, pick(own, its))))
    }
}

impl fmt::Display for Polynomial {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.constant())?;
        for (monomial, coefficient) in self.without_constant().terms() {
            write!(out, " {} {}", if coefficient < 0 { '-' } else { '+' }, coefficient.unsigned_abs())?;
            for factor in monomial {
                match factor {
                    Quantity::Invariant(number) => write!(out, "*n{number}")?,
                    Quantity::Counter(number) => write!(out, "*k{number}")?,
                }
            }
        }
        Ok(())
    }
}
