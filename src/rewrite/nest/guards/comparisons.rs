//! Makes comparisons of what each scope needs, and leaves out those that follow from the others.

use std::collections::{BTreeMap, BTreeSet};

use super::{Guard, Planner, Scope};
use crate::analysis::{Polynomial, Quantity};
use crate::ir::Predicate;
use crate::rewrite::nest::NestShape;
use crate::rewrite::nest::invariants::InvariantSource;
use crate::rewrite::nest::tree::{IndexTest, SMALL_BITS};

impl Planner<'_> {
    /// Those that turn a short call away.
    pub(super) fn first_tests(&self, shape: &NestShape) -> Vec<IndexTest> {
        let nest = self.nest;
        let count = &nest.root().count;
        let fewest = shape.fewest_outer_trips(nest);
        // A product tells as much as a division, and sooner.
        if let Some((_, [span, step])) = nest.invariants.ratios().find(|(ratio, _)| count.mentions(*ratio)) {
            let sides = [span.clone(), step.times(fewest - count.constant())];
            return vec![IndexTest { predicate: Predicate::Uge, width: self.word, sides }];
        }

        let together = nest.first_inner_count().map(|inner| self.at_least(&(count + &inner), shape.fewest_trips));
        let mut tests: Vec<IndexTest> = together.into_iter().chain([self.at_least(count, fewest)]).collect();
        // The shortest row of a triangle turns most of the short calls away that its count lets through.
        let shortest = nest.shortest_row().filter(|_| !nest.counts_inner_trips() && nest.dead_registers > 0);
        tests.extend(shortest.map(|trips| self.at_least(&trips, shape.unroll)));
        tests.retain(|test| test.outcome() != Some(true));
        tests
    }

    /// What to test for a variable, and the shift that makes the variable of it.
    fn unshifted(&self, variable: Quantity) -> (Polynomial, u8) {
        match self.nest.invariants.source(variable) {
            Some(InvariantSource::Quotient(inner, shift)) => (inner.clone(), *shift),
            _ => (variable.into(), 0),
        }
    }

    /// The invariants are not small yet. Once they are, a sum of several may still be negative.
    fn at_least(&self, value: &Polynomial, least: i64) -> IndexTest {
        let (tested, shift) = match value.only_variable() {
            Some(variable) => self.unshifted(variable),
            None => (value.without_constant(), 0),
        };
        let least = least - value.constant();
        let has_no_sign = tested.has_no_negative_term() || value.only_variable().is_some();
        if tested.is_zero() || has_no_sign && least <= 0 {
            return IndexTest::against(Predicate::Sge, self.word, 0.into(), least);
        }
        let predicate = if has_no_sign { Predicate::Uge } else { Predicate::Sge };
        IndexTest::against(predicate, self.word, tested, least << shift)
    }

    /// `known` is not negative, and `small` is tested already.
    pub(super) fn guards(&self, scope: &Scope, known: &[Polynomial], small: &BTreeSet<Quantity>) -> Vec<Guard> {
        let mut known = known.to_vec();
        let mut tests = Vec::new();
        for &variable in scope.small.difference(small) {
            let is_its_bound = |value: &&Polynomial| value.only_variable() == Some(variable) && !follows(value, &known);
            let least =
                scope.not_negative.iter().filter(is_its_bound).map(|value| -value.constant()).max().unwrap_or(0);
            let (tested, shift) = self.unshifted(variable);
            let bits = (self.limits.get(&variable).copied().unwrap_or(SMALL_BITS) + u32::from(shift)).min(SMALL_BITS);
            tests.push(IndexTest::against(Predicate::Ult, self.word, tested.offset(-least << shift), 1 << bits));
            known.push(Polynomial::from(variable).offset(-least));
        }
        tests.extend(scope.holding.iter().filter(|test| test.outcome() != Some(true)).cloned());

        // The strongest come first, so that the others follow from them.
        let mut seen = BTreeSet::new();
        let mut wanted: Vec<&Polynomial> = scope.not_negative.iter().filter(|&value| seen.insert(value)).collect();
        wanted.sort_by_key(|value| value.terms().map(|(_, coefficient)| coefficient.min(0)).sum::<i64>());
        for value in wanted {
            if !follows(value, &known) {
                let positive = value.merged(&0.into(), i64::max);
                let sides = [positive.clone(), &positive - value];
                tests.push(IndexTest { predicate: Predicate::Uge, width: self.word, sides });
                known.push(value.clone());
            }
        }
        tests.extend(scope.apart.iter().cloned());

        let small = small | &scope.small;
        let mut guards: Vec<Guard> = tests.into_iter().map(Guard::Test).collect();
        for (test, arms) in &scope.choices {
            let arms = arms.each_ref().map(|arm| self.guards(arm, &known, &small));
            if arms.iter().any(|arm| !arm.is_empty()) {
                guards.push(Guard::When(test.clone(), arms));
            }
        }
        guards
    }
}

/// Whether a value of small invariants is not negative where the `known` ones are not.
fn follows(value: &Polynomial, known: &[Polynomial]) -> bool {
    let mut least = BTreeMap::<Quantity, i64>::new();
    for (variable, bound) in known.iter().filter_map(|bound| Some((bound.only_variable()?, -bound.constant()))) {
        least.entry(variable).and_modify(|own| *own = bound.max(*own)).or_insert(bound);
    }
    let is_plain = |value: &Polynomial| {
        // To count each variable from its least value changes none of the longest products, and takes time.
        let degree = value.terms().map(|(factors, _)| factors.len()).max();
        if value.terms().any(|(factors, coefficient)| coefficient < 0 && Some(factors.len()) == degree) {
            return false;
        }
        value
            .replaced(|variable| Some(Polynomial::from(variable).offset(*least.get(&variable)?)))
            .has_no_negative_term()
    };
    is_plain(value) || known.iter().any(|fact| is_plain(&(value - fact)))
}
