//! Computes polynomials, each from the nearest one that is at hand.

use super::NestEmitter;
use crate::analysis::{Monomial, Polynomial, Quantity};
use crate::ir::{BinaryOp, Condition, Linear, Meaning, Term, Value, Values};
use crate::machine::{RegisterEnv, Side};
use crate::rewrite::nest::invariants::InvariantSource;
use crate::rewrite::nest::tree::{Index, IndexTest};

/// A polynomial, and a value that holds it.
#[derive(Clone)]
pub(super) struct Known {
    pub polynomial: Polynomial,
    pub value: Value,
    /// It is worth a register while a loop runs. Any other is computed again after that.
    pub is_kept: bool,
}

impl NestEmitter<'_> {
    pub(super) fn note(&mut self, polynomial: Polynomial, value: Value, is_kept: bool) {
        self.known.push(Known { polynomial, value, is_kept });
    }

    fn at_hand(&self, polynomial: &Polynomial) -> Option<Value> {
        self.known.iter().rev().find(|known| known.polynomial == *polynomial).map(|known| known.value)
    }

    fn product_at_hand(&self, factors: &Monomial) -> Option<Value> {
        self.known.iter().rev().find(|known| known.polynomial.terms().eq([(factors, 1)])).map(|known| known.value)
    }

    /// About how many instructions it takes to add a polynomial to something.
    fn cost(&self, polynomial: &Polynomial) -> usize {
        let cost = |(factors, coefficient): (&Monomial, i64)| {
            let is_there = factors.is_empty() || self.product_at_hand(factors).is_some();
            let additions =
                if factors.is_empty() { 1 } else { coefficient.unsigned_abs().count_ones().min(3) as usize };
            2 * additions + usize::from(!factors.is_empty()) + if is_there { 0 } else { 4 * factors.len() }
        };
        polynomial.terms().map(cost).sum()
    }

    pub(super) fn value(&mut self, polynomial: &Polynomial) -> Value {
        let polynomial = polynomial.reduced(self.word);
        if let Some(value) = self.at_hand(&polynomial) {
            return value;
        }
        let value = self.sum(&polynomial, self.word);
        self.note(polynomial, value, false);
        value
    }

    /// Computes a value, and keeps it at hand through the loops that follow.
    pub(super) fn keep(&mut self, polynomial: &Polynomial) {
        let value = self.value(polynomial);
        self.note(polynomial.clone(), value, true);
    }

    pub(super) fn index(&mut self, index: &Index) -> Value {
        let Index { value, width } = index;
        if let Some(settled) = self.settled_index(index) {
            return settled;
        }
        // Some operands have to be literal constants.
        if let Some(constant) = value.as_constant().filter(|_| self.env.typed().is_some()) {
            return self.compute(&Meaning::Linear(Linear::constant(*width, constant)), &[]);
        }
        if *width == self.word { self.value(value) } else { self.sum(value, *width) }
    }

    /// Each counter is in the cursor of some loop, which `emit_loop` has made for this very polynomial.
    fn sum(&mut self, polynomial: &Polynomial, width: u8) -> Value {
        // Of two that are as near, the later one frees the earlier one's register.
        let starts = self.known.iter().rev().filter(|known| known.polynomial.moves_like(polynomial, width));
        // A pointer keeps the object of the one that it is made from, wherever it comes to point.
        let pointer = self.pointer_in(polynomial);
        let starts = starts.filter(|known| self.pointer_in(&known.polynomial) == pointer);
        let rests = starts.map(|known| (Some(known.value), (polynomial - &known.polynomial).reduced(width)));
        let is_invariant = polynomial.moves_like(&Polynomial::default(), width);
        let from_nothing = (is_invariant && pointer.is_none()).then(|| (None, polynomial.clone()));
        let cost = |(start, rest): &(Option<Value>, Polynomial)| self.cost(rest) + usize::from(start.is_some());
        let Some((start, rest)) = from_nothing.into_iter().chain(rests).min_by_key(cost) else {
            self.has_failed = true;
            return self.value(&0.into());
        };

        if let (Some(start), Some(target), Some(_)) = (start, self.env.typed(), pointer) {
            if rest.is_zero() {
                return start;
            }
            let bytes = self.value(&rest);
            return target.moved(&mut self.function, self.block, start, bytes);
        }

        let mut linear = Linear::constant(width, rest.constant());
        let mut args = Values::new();
        let rest = rest.without_constant();
        let addends: Vec<(Value, i64)> = rest.terms().map(|(factors, scale)| (self.product(factors), scale)).collect();
        for (value, scale) in start.map(|start| (start, 1)).into_iter().chain(addends) {
            linear.terms.push(Term { arg: args.len() as u8, bits: width, signed: false, scale });
            args.push(value);
        }
        if let (&[only], true) = (&args[..], linear == Linear::offset(self.word, 0, 0)) {
            return only;
        }
        self.compute(&Meaning::Linear(linear), &args)
    }

    fn compute(&mut self, meaning: &Meaning, args: &[Value]) -> Value {
        self.machine.compute(&mut self.function, self.block, meaning, args)
    }

    fn product(&mut self, factors: &Monomial) -> Value {
        if let Some(value) = self.product_at_hand(factors) {
            return value;
        }
        let value = match factors[..] {
            [only] => self.invariant(only),
            _ => {
                let sides = [&factors[..1], &factors[1..]].map(|side| self.product(&side.into()));
                self.machine.multiply(&mut self.function, self.block, sides)
            }
        };
        self.note(Polynomial::from_iter([(factors.clone(), 1)]), value, false);
        value
    }

    pub(super) fn invariant(&mut self, variable: Quantity) -> Value {
        let word = self.word;
        match self.invariants.source(variable).cloned() {
            Some(InvariantSource::Entering(value)) => self.names.of(value),
            Some(InvariantSource::Extended { inner, bits, signed }) => {
                let mut linear = Linear::constant(word, 0);
                linear.terms.push(Term { arg: 0, bits, signed, scale: 1 });
                let inner = self.value(&inner);
                self.compute(&Meaning::Linear(linear), &[inner])
            }
            Some(InvariantSource::Quotient(inner, 0)) => {
                let inner = self.value(&inner);
                self.as_word(inner)
            }
            Some(InvariantSource::Divided(inner, divisor)) => {
                let inner = self.value(&inner);
                let by = Linear::constant(word, divisor);
                self.compute(&Meaning::Binary(BinaryOp::Divide, Linear::offset(word, 0, 0), by), &[inner])
            }
            Some(InvariantSource::Quotient(inner, shift)) => {
                let inner = self.value(&inner);
                let by = Linear::constant(word, shift.into());
                self.compute(&Meaning::Binary(BinaryOp::ShiftRight, Linear::offset(word, 0, 0), by), &[inner])
            }
            Some(InvariantSource::Made(recipe, result)) => {
                let mut nodes = Vec::new();
                let results = recipe.append(&mut nodes, &mut |model| self.new_like(model));
                self.sequence(&nodes);
                self.names.of(results[result])
            }
            Some(InvariantSource::Placeholder(_)) | None => {
                self.has_failed = true;
                self.value(&0.into())
            }
        }
    }

    /// Gets one of the variables of a sum back from it, so that the sum may have that one's register meanwhile.
    pub(super) fn lend_register(&mut self, sum: &Polynomial, env: &RegisterEnv) {
        let lender =
            sum.terms().find_map(|(factors, sign)| match (&factors[..], self.invariants.source(*factors.first()?)?) {
                (&[variable], &InvariantSource::Entering(value)) if sign.abs() == 1 && env.competes(value) => {
                    Some((variable, value, sign))
                }
                _ => None,
            });
        let Some((variable, value, sign)) = lender else { return };
        let others = sum - &Polynomial::from(variable).times(sign);
        if others.is_zero() {
            return;
        }
        let args = [self.value(sum), self.value(&others)];
        let mut linear = Linear::constant(self.word, 0);
        linear.terms.extend([(0, sign), (1, -sign)].map(|(arg, scale)| Term {
            arg,
            bits: self.word,
            signed: false,
            scale,
        }));
        let again = self.compute(&Meaning::Linear(linear), &args);
        self.names.0.insert(value, again);
    }

    pub(super) fn condition(&mut self, IndexTest { predicate, width, sides: [lhs, rhs] }: &IndexTest) -> Condition {
        let lhs = self.value(lhs);
        let rhs = rhs.as_constant().map_or_else(|| Side::Value(self.value(rhs)), Side::Constant);
        self.machine.compare(&mut self.function, self.block, *predicate, *width, lhs, rhs)
    }
}
