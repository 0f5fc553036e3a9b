//! Likely values for the invariants of a nest. They tell what it costs, and which way round a guard is worth making.

use rustc_hash::FxHashMap;

use super::NestTree;
use super::course::{Course, WeightedPath};
use super::invariants::{InvariantSource, Invariants};
use super::tree::{Decision, IndexTest, Node, has_loop, loops};
use crate::analysis::{Polynomial, Quantity};

/// What is neither a count nor known is taken for a stride, which is longer than a row.
const STRIDE: i64 = 1 << 12;
/// The count of a loop that may be passed by, as one for a remainder is.
const OPTIONAL_TRIPS: i64 = 3;

#[derive(Clone)]
pub(crate) struct LikelyValues {
    values: FxHashMap<Quantity, i64>,
    invariants: Invariants,
}

impl LikelyValues {
    /// `trips` is asked for the count of each loop: whether it is the outermost, and its size if it is innermost.
    pub fn new(nest: &NestTree, trips: &dyn Fn(bool, Option<usize>) -> i64) -> LikelyValues {
        let mut sample = LikelyValues { values: FxHashMap::default(), invariants: nest.invariants.clone() };
        for (variable, source) in nest.invariants.iter() {
            let constant = match source {
                InvariantSource::Entering(value) => nest.function.as_constant(*value).map(|bits| bits as i64),
                InvariantSource::Extended { inner, .. } => sample.known(inner),
                InvariantSource::Quotient(inner, shift) => sample.known(inner).map(|inner| inner >> shift),
                _ => None,
            };
            sample.values.extend(constant.map(|constant| (variable, constant)));
        }
        sample.choose_counts(&nest.nodes, nest.counter, trips);
        sample
    }

    fn known(&self, polynomial: &Polynomial) -> Option<i64> {
        polynomial.variables().all(|variable| self.values.contains_key(&variable)).then(|| self.of(polynomial))
    }

    fn choose_counts(&mut self, nodes: &[Node], root: Quantity, trips: &dyn Fn(bool, Option<usize>) -> i64) {
        for node in nodes {
            if let Node::Loop(the_loop) = node {
                let size = (!has_loop(&the_loop.body)).then(|| super::tree::size(&the_loop.body));
                // A triangle mostly starts at its tip.
                if the_loop.count.step(root).constant() > 0 {
                    self.choose_count(&the_loop.count.at_start(), 1);
                }
                self.choose_count(&the_loop.count, trips(the_loop.counter == root, size));
                self.set(the_loop.counter, self.of(&the_loop.count) - 1);
            }
            let is_optional = matches!(node, Node::Choice(choice) if matches!(choice.decision, Decision::Invariant(_)));
            for child in node.children() {
                self.choose_counts(child, root, if is_optional { &|_, _| OPTIONAL_TRIPS } else { trips });
            }
        }
    }

    /// The counters of outer loops are at their last trips, so a count that shrinks ends at the one that is `wanted`.
    fn choose_count(&mut self, count: &Polynomial, wanted: i64) {
        let mut open = None;
        for (factors, coefficient) in count.terms() {
            for &factor in factors {
                if !self.values.contains_key(&factor) {
                    self.set(factor, 0);
                    open = open.or((coefficient > 0).then_some((factor, coefficient)));
                }
            }
        }
        if let Some((variable, coefficient)) = open {
            let reached = self.of(count).min(self.of(&count.at_start()));
            self.set(variable, ((wanted - reached) / coefficient).max(1));
        }
    }

    pub(super) fn set(&mut self, variable: Quantity, value: i64) {
        self.values.insert(variable, value);
    }

    /// The same for a nest that has got more invariants.
    pub(super) fn extended_to(&self, invariants: &Invariants) -> LikelyValues {
        LikelyValues { values: self.values.clone(), invariants: invariants.clone() }
    }

    pub(super) fn of(&self, polynomial: &Polynomial) -> i64 {
        polynomial.evaluate(|variable| match (self.values.get(&variable), self.invariants.source(variable)) {
            (Some(&value), _) => value,
            (None, Some(InvariantSource::Quotient(inner, shift))) => self.of(inner) >> shift,
            (None, _) => STRIDE,
        })
    }

    pub(super) fn holds(&self, test: &IndexTest) -> bool {
        test.predicate.holds(test.width, self.of(&test.sides[0]), self.of(&test.sides[1]))
    }

    /// The count of the outermost loop.
    pub fn trips(&self, nest: &NestTree) -> i64 {
        self.of(&nest.root().count)
    }

    /// The count of the first innermost loop, half-way through the outermost.
    pub fn inner_trips(&self, nest: &NestTree) -> i64 {
        let mut sample = self.clone();
        sample.set(nest.counter, self.trips(nest) / 2);
        loops(&nest.nodes).find(|the_loop| !has_loop(&the_loop.body)).map_or(1, |inner| sample.of(&inner.count).max(1))
    }

    /// The way through the original, once so many trips of the outermost loop are `done`.
    pub fn original_path(&self, nest: &NestTree, done: i64) -> WeightedPath {
        let mut path = WeightedPath::default();
        for part in &nest.course {
            if let Course::Loop { counter, body, .. } = part {
                path.follow_trips(body, *counter, done..self.trips(nest), &mut self.clone(), 1.0);
            }
        }
        path
    }
}
