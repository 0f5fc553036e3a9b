//! The numbers that terms stand for, and what comparisons of them come to.

use super::arithmetic::{Arithmetic, Variability};
use super::number::Number;
use crate::ir::Predicate;
use crate::verify::logic::{Logic, Op, SumAddend, SumShape, TermComparison, TermId};

/// A larger product is an unknown function.
const MOST_FACTORS: usize = 4;
const MOST_TERMS: usize = 256;

/// A test that the knowledge does not decide. A proof may go on in two cases if the number is invariant: where it is
/// negative, and where it is not.
pub struct Undecided(pub Number);

/// Of an operation that commutes, the constants come last.
fn put_in_order(op: Op, args: &mut [Number]) {
    if op.commutes() {
        args.sort_by(|one, other| (one.as_constant().is_some(), one).cmp(&(other.as_constant().is_some(), other)));
    }
}

impl Arithmetic {
    /// A new term for a number that depends on no data.
    pub fn term_for(&mut self, logic: &mut Logic, number: Number) -> TermId {
        let symbol = logic.symbol();
        self.symbols.insert(symbol, number);
        symbol
    }

    /// `start + step * times`, modulo `2^width`.
    pub fn stepped(
        &mut self,
        logic: &mut Logic,
        start: TermId,
        (step, width): &(Number, u8),
        times: &Number,
    ) -> TermId {
        let distance = self.term_for(logic, step.product(times));
        logic.progression(start, distance, 1, *width)
    }

    /// What a term has gained over another, and in which width, unless that depends on data.
    pub fn step_between(&mut self, logic: &Logic, from: TermId, to: TermId) -> Option<(Number, u8)> {
        let width = match logic.op(to) {
            Op::Product(width) | Op::Or(width) => width,
            _ => logic.shape(to).map_or(self.word, |shape| shape.width),
        };
        let step = self.difference(logic, [to, from], width);
        (self.variability(&step) < Variability::Data).then_some((step, width))
    }

    pub fn difference(&mut self, logic: &Logic, terms: [TermId; 2], bits: u8) -> Number {
        let [one, other] = self.values(logic, terms);
        self.modular(&one.minus(&other), bits)
    }

    pub fn are_equal(&mut self, logic: &Logic, one: TermId, other: TermId) -> bool {
        one == other || self.difference(logic, [one, other], self.word).is_zero()
    }

    /// Whether the term has a value that was worked out under the present knowledge.
    pub fn is(&mut self, logic: &Logic, term: TermId, value: &Number) -> bool {
        self.values.get(&term).map(|own| own == value).unwrap_or_else(|| self.value(logic, term) == *value)
    }

    /// The term modulo the word.
    pub fn value(&mut self, logic: &Logic, term: TermId) -> Number {
        let [value] = self.values(logic, [term]);
        value
    }

    /// All of them in the same factors.
    pub fn values<const N: usize>(&mut self, logic: &Logic, terms: [TermId; N]) -> [Number; N] {
        // Terms may be thousands deep, so the walk keeps a stack of its own.
        let mut pending = Vec::new();
        while let Some(next) = pending.pop().or_else(|| terms.into_iter().find(|it| !self.values.contains_key(it))) {
            if self.values.contains_key(&next) {
                continue;
            }
            let args: Option<Vec<Number>> = logic.args(next).iter().map(|arg| self.values.get(arg).cloned()).collect();
            let Some(args) = args else {
                pending.push(next);
                pending.extend(logic.args(next));
                continue;
            };
            // A division may define a factor, and then all is worked out anew.
            let version = self.version;
            let value = self.applied(logic, next, args);
            self.burn(value.terms().len());
            if version == self.version {
                self.values.insert(next, self.modular(&value, self.word));
            }
        }
        terms.map(|term| self.values[&term].clone())
    }

    fn applied(&mut self, logic: &Logic, term: TermId, mut args: Vec<Number>) -> Number {
        let op = logic.op(term);
        if let Op::Symbol(_) | Op::Trips(_) = op {
            return self.symbol(logic, term);
        }
        put_in_order(op, &mut args);
        let exact = match logic.shape(term) {
            Some(shape) => Some(self.sum(shape, &args)),
            None => self.exactly(op, &args).inspect(|value| self.identify(op, &args, value)),
        };
        // A large constant is made in two halves.
        let constant = || logic.form(term).as_constant().map(Number::from);
        exact.or_else(constant).unwrap_or_else(|| self.function(op, args))
    }

    fn symbol(&mut self, logic: &Logic, term: TermId) -> Number {
        let number = self.symbols.get(&term).cloned().unwrap_or_else(|| {
            let is_own = self.first_own.is_some_and(|first| term >= first);
            self.unknown(logic.most(term), if is_own { Variability::Data } else { Variability::Invariant }).into()
        });
        let current = self.current(&number);
        self.symbols.insert(term, number);
        current
    }

    fn sum(&mut self, SumShape { width, constant, addends }: &SumShape, args: &[Number]) -> Number {
        let mut sum = Number::from(i128::from(*constant));
        for (&SumAddend { bits, signed, scale }, arg) in addends.iter().zip(args) {
            let part = if bits < *width { &self.extend(arg, bits, signed) } else { arg };
            sum = sum.plus(part, scale.into());
        }
        self.in_width(sum, *width)
    }

    fn in_width(&mut self, number: Number, width: u8) -> Number {
        if width < self.word { self.wrap(&number, width) } else { number }
    }

    fn exactly(&mut self, op: Op, args: &[Number]) -> Option<Number> {
        if let (Op::Select, [_, yes, no]) = (op, args) {
            return (yes == no).then(|| yes.clone());
        }
        let [first, second] = args else { return None };
        let constant = second.as_constant().map(|constant| constant & ((1 << self.word) - 1));
        match op {
            Op::Product(width) => {
                let [first, second] = [first, second].map(|side| self.modular(side, width));
                let is_index = self.variability(&first).max(self.variability(&second)) < Variability::Data;
                let is_short = first.terms().len() * second.terms().len() <= MOST_TERMS;
                let product = (constant.is_some() || is_index && is_short).then(|| first.product(&second))?;
                product.terms().iter().all(|term| term.0.len() <= MOST_FACTORS).then(|| self.in_width(product, width))
            }
            Op::And => {
                let mask = constant.filter(|mask| (mask + 1).count_ones() == 1 && *mask > 0)?;
                Some(self.extend(first, mask.count_ones() as u8, false))
            }
            Op::Or(width) => {
                let bits = constant.filter(|&bits| bits > 0)?;
                let low = self.modular(first, (bits.ilog2() as u8 + 1).min(self.word)).as_constant()?;
                Some(self.in_width(first.clone().offset(bits & !low), width))
            }
            Op::ShiftRight => {
                let divisor = 1 << constant.filter(|&amount| amount < 64)?;
                let whole = self.wrap(first, self.word);
                self.floor(&whole, divisor)
            }
            _ => None,
        }
    }

    fn function(&mut self, op: Op, args: Vec<Number>) -> Number {
        let bits = match op {
            Op::Or(bits)
            | Op::Product(bits)
            | Op::Insert { width: bits, .. }
            | Op::Named(_, bits)
            | Op::Part(_, bits) => bits,
            _ => self.word,
        };
        let most_of = |arg: &Number| Some(self.interval(arg)).filter(|range| range.0 >= 0).map_or(i128::MAX, |it| it.1);
        let limit = match op {
            Op::And => most_of(&args[0]).min(most_of(&args[1])),
            Op::ShiftRight | Op::Divide => most_of(&args[0]),
            Op::Select => most_of(&args[1]).max(most_of(&args[2])),
            _ => i128::MAX,
        };
        let most = limit.min((1 << bits) - 1);
        if !args.iter().all(|arg| self.is_invariant(arg)) {
            let key = (op, args);
            let factor = self.functions.get(&key).copied().unwrap_or_else(|| self.unknown(most, Variability::Data));
            self.functions.insert(key, factor);
            return factor.into();
        }

        if let Some(at) = self.earlier_function(op, &args) {
            return self.current(&self.knowledge.functions[at].2.into());
        }
        let factor = self.unknown(most, Variability::Invariant);
        self.knowledge.functions.push((op, args, factor));
        factor.into()
    }

    /// Its place in the knowledge. What is learned of its result has to outlast the definitions of its arguments.
    fn earlier_function(&mut self, op: Op, args: &[Number]) -> Option<usize> {
        (0..self.knowledge.functions.len()).find(|&at| {
            let (own_op, own, _) = &self.knowledge.functions[at];
            if *own_op != op {
                return false;
            }
            let mut own = own.clone();
            for arg in &mut own {
                let renewed = self.current(arg);
                *arg = self.modular(&renewed, self.word);
            }
            put_in_order(op, &mut own);
            own == args
        })
    }

    /// Where an operation was an unknown function until more was known of its arguments, ties that result to its value.
    fn identify(&mut self, op: Op, args: &[Number], value: &Number) {
        let Some(at) = self.earlier_function(op, args).filter(|_| self.is_invariant(value)) else { return };
        let (.., result) = self.knowledge.functions.remove(at);
        let value = self.current(value);
        let gap = self.wrap(&value, self.word).minus(&self.current(&result.into()));
        self.assume(gap.times(-1));
        self.assume(gap);
    }

    /// A quotient that either program has worked out with this divisor, whichever its sign. Of several, it is the latest
    /// of those whose dividends are most like the distance that the divisor has to close.
    pub fn quotient_by(&mut self, divisor: &Number, distance: &Number) -> Option<Number> {
        let divisions: Vec<_> = self.knowledge.functions.iter().filter(|it| it.0 == Op::Divide).cloned().collect();
        let mut candidates = Vec::new();
        for (_, args, quotient) in divisions.iter().rev() {
            let own = self.current(&args[1]);
            let Some(sign) = [1, -1].into_iter().find(|&sign| own == divisor.times(sign)) else { continue };
            candidates.push((self.current(&args[0]).plus(distance, sign).factors().count(), *quotient));
        }
        let (_, quotient) = candidates.into_iter().min_by_key(|&(unlike, _)| unlike)?;
        Some(self.current(&quotient.into()))
    }

    /// Whether the number is not negative.
    pub fn sign(&mut self, claim: Number) -> Result<bool, Undecided> {
        match self.proves(&claim) {
            true => Ok(true),
            false if self.proves(&claim.negated()) => Ok(false),
            false => Err(Undecided(claim)),
        }
    }

    pub fn decide(&mut self, logic: &Logic, comparison: TermComparison) -> Result<bool, Undecided> {
        use Predicate::*;
        let TermComparison { predicate, width, sides } = comparison;
        let version = self.version;
        let claim = if matches!(predicate, Eq | Ne) {
            let gap = self.difference(logic, sides, width);
            let differs = self.distance(gap, width)?.offset(-1);
            if predicate == Ne { differs } else { differs.negated() }
        } else {
            let [lhs, rhs] = self.values(logic, sides).map(|side| self.extend(&side, width, predicate.is_signed()));
            let gap = if matches!(predicate, Ult | Ule | Slt | Sle) { rhs.minus(&lhs) } else { lhs.minus(&rhs) };
            gap.offset(-i128::from(matches!(predicate, Ult | Ugt | Slt | Sgt)))
        };
        if version == self.version { self.sign(claim) } else { self.decide(logic, comparison) }
    }

    /// What is zero exactly where the low bits of the gap are, and else positive.
    fn distance(&mut self, gap: Number, bits: u8) -> Result<Number, Undecided> {
        let (least, most) = self.interval(&gap);
        if least > -1 << bits && most < 1 << bits && gap.factors().all(|factor| self.is_small(factor)) {
            let is_upward = !self.proves(&gap.times(-1)) && self.sign(gap.clone())?;
            return Ok(if is_upward { gap } else { gap.times(-1) });
        }
        // The same difference the other way round has to give the same remainder.
        let sign = gap.terms().last().map_or(1, |term| term.1.signum());
        Ok(self.extend(&gap.times(sign), bits, false))
    }
}
