//! Sums of products of the numbers that a loop nest does not change and of its loops' counters.

use std::collections::BTreeMap;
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

/// No coefficient is zero, and all of them wrap at 64 bits.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Polynomial(BTreeMap<Monomial, i64>);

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
        let mut sum = BTreeMap::<Monomial, i64>::new();
        for (monomial, coefficient) in terms {
            let own = sum.entry(monomial).or_default();
            *own = own.wrapping_add(coefficient);
        }
        sum.retain(|_, coefficient| *coefficient != 0);
        Polynomial(sum)
    }
}

impl Add<&Polynomial> for &Polynomial {
    type Output = Polynomial;

    fn add(self, other: &Polynomial) -> Polynomial {
        self.terms().chain(other.terms()).map(|(monomial, coefficient)| (monomial.clone(), coefficient)).collect()
    }
}

impl Sub<&Polynomial> for &Polynomial {
    type Output = Polynomial;

    fn sub(self, other: &Polynomial) -> Polynomial {
        self.add(&other.times(-1))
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
    /// The constant is among them, with no factor.
    pub fn terms(&self) -> impl Iterator<Item = (&Monomial, i64)> {
        self.0.iter().map(|(monomial, &coefficient)| (monomial, coefficient))
    }

    /// Some may come more than once.
    pub fn variables(&self) -> impl Iterator<Item = Quantity> + '_ {
        self.0.keys().flatten().copied()
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub fn constant(&self) -> i64 {
        self.0.get(&Monomial::new()).copied().unwrap_or(0)
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.variables().next().is_none().then(|| self.constant())
    }

    /// The variable, if it is that and a constant.
    pub fn only_variable(&self) -> Option<Quantity> {
        self.variables().next().filter(|&variable| self.without_constant() == variable.into())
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
        self.terms().map(|(monomial, coefficient)| (monomial.clone(), map(coefficient))).collect()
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
        Polynomial(self.0.iter().filter(|(monomial, _)| wanted(monomial)).map(|(it, &own)| (it.clone(), own)).collect())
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
            let mut product = Polynomial::from(coefficient);
            for &factor in monomial {
                product = &product * &replacement(factor).unwrap_or_else(|| factor.into());
            }
            terms.extend(product.0);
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
    pub fn merged(&self, other: &Polynomial, pick: fn(i64, i64) -> i64) -> Polynomial {
        let of = |polynomial: &Polynomial, monomial: &Monomial| polynomial.0.get(monomial).copied().unwrap_or(0);
        let only_others = other.0.keys().filter(|monomial| !self.0.contains_key(*monomial));
        self.0.keys().chain(only_others).map(|it| (it.clone(), pick(of(self, it), of(other, it)))).collect()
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
