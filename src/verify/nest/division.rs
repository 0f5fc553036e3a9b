//! Divides a number by a constant. Where that leaves no sum of products, an unknown is defined so that it does.

use super::arithmetic::{Arithmetic, FactorKind, MOST_DEFINITIONS};
use super::number::{FactorId, Number};

/// To divide `x` and `x + 1` by turns would define each one's remainder by the other's for ever.
const MOST_DIVISIONS: u8 = 3;

impl Arithmetic {
    /// The quotient by a positive divisor, rounded down. `None` where that is no sum of products.
    pub fn floor(&mut self, number: &Number, divisor: i128) -> Option<Number> {
        let (whole, rest) = number.divided(divisor);
        let (least, most) = self.interval(&rest);
        if number.has_overflowed || least == i128::MIN {
            return None;
        }
        let range = (least.div_euclid(divisor), most.div_euclid(divisor));
        if range.0 == range.1 {
            return Some(whole.offset(range.0));
        }
        if let Some(quotient) = self.earlier_quotient(number, divisor) {
            return Some(quotient);
        }
        // Of `4 * q + r` with `r < 4`, only `q` counts toward a quotient by 8.
        for unit in (1..divisor.ilog2()).rev().map(|shift| 1 << shift).filter(|unit| divisor % unit == 0) {
            let (upper, lower) = rest.divided(unit);
            if matches!(self.interval(&lower), (0.., most) if most < unit) {
                let quotient = self.floor(&upper, divisor / unit)?;
                return Some(self.current(&whole).plus(&quotient, 1));
            }
        }
        if !self.is_invariant(&rest) || self.knowledge.definitions.len() > MOST_DEFINITIONS {
            return None;
        }

        let is_wrap = |&(factor, _): &(FactorId, i128)| matches!(self.about(factor).kind, FactorKind::Wrap(..));
        let wrap = rest.lone_factors().find(is_wrap);
        if let Some((wrap, _)) = wrap {
            self.open_dividend(wrap)?;
            let number = self.current(number);
            return self.floor(&number, divisor);
        }
        // A function of one bit is linear.
        if let (Some((bit, step)), 1) = (rest.lone_factors().next(), rest.factors().count())
            && self.about(bit).most == 1
        {
            let [off, on] = [0, step].map(|own| (rest.coefficient(&[]) + own).div_euclid(divisor));
            return Some(whole.offset(off).plus(&bit.into(), on - off));
        }
        // To define one remainder by way of another would tangle all that is made of them. A few cases are plainer.
        if rest.factors().count() > 1
            && let Some(fewest) = rest.factors().min_by_key(|&factor| self.about(factor).most)
            && rest.factors().all(|factor| self.has_few_values(factor))
        {
            self.wanted_cases.get_or_insert(Number::from(fewest).offset(-1));
            return None;
        }
        let pivot = self.pivot(&rest)?;
        let divisions = self.about(pivot.0).divisions + 1;
        if divisions > MOST_DIVISIONS {
            return None;
        }
        let remainder = Number::from(self.remainder(divisor, divisions));
        // A difference of counts gets one unknown for its whole quotient, whose products then have a plain sign.
        if range.0 < 0 && self.proves(number) {
            let quotient = self.between((0, self.interval(number).1 / divisor));
            self.solve(number, pivot, &remainder.plus(&quotient, divisor));
            return Some(self.current(&quotient));
        }
        let quotient = self.between(range);
        self.solve(&rest, pivot, &remainder.plus(&quotient, divisor));
        Some(self.current(&whole.plus(&quotient, 1)))
    }

    /// The quotient, if the number is a multiple of the divisor plus an unknown below it that has since been defined.
    ///
    /// Every term is worked out anew after a definition. A division that has had a result has to get the same one again.
    fn earlier_quotient(&mut self, number: &Number, divisor: i128) -> Option<Number> {
        let defined = self.knowledge.definitions.keys().copied();
        let mut remainders: Vec<FactorId> = defined.filter(|&factor| self.about(factor).most < divisor).collect();
        remainders.sort_unstable();
        for remainder in remainders {
            let (quotient, left) = number.minus(&self.current(&remainder.into())).divided(divisor);
            if left.is_zero() {
                return Some(quotient);
            }
        }
        None
    }

    /// Makes a sum of unknowns of a remainder that is to be divided. `None` if that cannot be done in this case.
    fn open_dividend(&mut self, wrap: FactorId) -> Option<()> {
        let FactorKind::Wrap(inner, bits) = self.about(wrap).kind.clone() else { return None };
        // A count less a constant wraps only where it is negative, and the guards soon turn that case away.
        let (least, most) = self.interval(&inner);
        if least < 0 && most >= 0 && most.saturating_sub(least) < 1 << (bits - 1) {
            self.wanted_cases.get_or_insert(inner);
            return None;
        }
        let range = (0, self.about(wrap).most);
        // Nothing is to be learned from a product of whole words, as of a count and the inverse of its step.
        let is_wide = |factors: &[FactorId]| factors.len() > 1 && factors.iter().any(|&it| !self.is_small(it));
        if self.pivot(&inner).is_none() && inner.terms().iter().any(|(factors, _)| is_wide(factors)) {
            let plain = self.between(range);
            self.knowledge.opaque.push(wrap);
            self.define(wrap, plain);
            return Some(());
        }
        // To open a difference of two pointers would undo what has opened another.
        (inner.factors().filter(|&factor| !self.is_small(factor)).count() <= 1).then_some(())?;
        self.open(wrap, range)
    }
}
