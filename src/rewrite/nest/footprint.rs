//! The bytes that the accesses of a nest touch in all its trips.
//!
//! An address is a *base*, which is made of pointers, and an offset, which is made of small invariants and counters.
//! None of those is negative, so the ends of an offset lie where each counter is at one of its own.

use std::collections::BTreeSet;

use super::NestTree;
use super::invariants::InvariantSource;
use super::sample::LikelyValues;
use super::tree::{Assumption, Node, accesses, descendants, for_each_mut};
use crate::analysis::{Monomial, Polynomial, Quantity};
use crate::remark::Obstacle;

/// The counter and the count of each loop round some place, the outermost first.
pub(super) type Enclosing = Vec<(Quantity, Polynomial)>;

/// The bases of a nest's addresses.
#[derive(Clone, Default)]
pub(crate) struct Streams {
    pub pointers: BTreeSet<Quantity>,
    /// Those that some store has.
    pub written: BTreeSet<Polynomial>,
    /// Its one store comes before the inner loops, and keeps its place among its loads.
    pub delay_line: Option<Polynomial>,
}

impl NestTree {
    /// A bit for each pointer that a base may be made from, where that is known.
    pub(super) fn sources(&self, base: &Polynomial) -> Option<u64> {
        let mut all = 0;
        for (factors, _) in base.terms().filter(|(_, coefficient)| *coefficient == 1) {
            let InvariantSource::Entering(value) = self.invariants.source(factors[0])? else { return None };
            all |= self.function.points_to.get(value)?;
        }
        Some(all).filter(|&all| all != 0)
    }

    /// Writes a base as another and a small distance, and returns that. The other is given as it was and as it is now.
    pub(super) fn rebase(&mut self, streams: &Streams, base: &Polynomial, [was, is]: [&Polynomial; 2]) -> Polynomial {
        let mut distance = base - was;
        // A difference of two pointers is small where neither of them is.
        if !distance.has_no_negative_term() {
            distance = self.invariants.variable(InvariantSource::Quotient(distance, 0)).into();
        }
        let new = is + &distance;
        for_each_mut(&mut self.nodes, &mut |node| match node {
            Node::Access(access) if streams.base(&access.address) == *base => {
                access.address = &(&access.address - base) + &new;
            }
            _ => {}
        });
        self.nodes.splice(0..0, distance.variables().map(|variable| Node::Assume(Assumption::Small(variable))));
        new
    }

    /// One of these variables as the first of them that is known to lie at a constant distance from it, and that distance.
    pub(super) fn placed(&self, variable: Quantity, among: &BTreeSet<Quantity>) -> Option<Polynomial> {
        let fact = |variable: Quantity| match self.invariants.source(variable)? {
            InvariantSource::Entering(value) if among.contains(&variable) => self.function.values[*value].fact.as_ref(),
            _ => None,
        };
        let own = fact(variable)?;
        let mut facts = among.iter().filter_map(|&other| Some((other, fact(other)?)));
        let (first, its) = facts.find(|(_, its)| its.root == own.root)?;
        Some(Polynomial::from(first).offset(own.offset.wrapping_sub(its.offset)))
    }
}

impl Streams {
    pub fn of(nest: &NestTree) -> Result<Streams, Obstacle> {
        let is_small = |variable: Quantity| {
            let assumption = Node::Assume(Assumption::Small(variable));
            variable.is_counter() || descendants(&nest.nodes).any(|node| *node == assumption)
        };
        let variables: BTreeSet<Quantity> = accesses(&nest.nodes).flat_map(|it| it.address.variables()).collect();
        let pointers = variables.into_iter().filter(|&it| !is_small(it)).collect();
        let mut streams = Streams { pointers, ..Streams::default() };
        for access in accesses(&nest.nodes) {
            let base = streams.base(&access.address);
            // A pointer has been taken for a small number, which it never is.
            if base.is_zero() || !base.is_invariant() {
                return Err(Obstacle::Address);
            }
            if access.is_store() {
                streams.written.insert(base);
            }
        }
        Ok(streams)
    }

    pub fn appends(&self, node: &Node) -> bool {
        matches!(node, Node::Access(access) if access.is_store() && self.is_in_delay_line(&access.address))
    }

    pub fn is_in_delay_line(&self, address: &Polynomial) -> bool {
        self.delay_line.as_ref().is_some_and(|line| *line == self.base(address))
    }
    pub fn base(&self, address: &Polynomial) -> Polynomial {
        address.part(|factors: &Monomial| factors.iter().any(|factor| self.pointers.contains(factor)))
    }

    /// Whether the guards make sure that no store changes what lies there, but for that of a delay line.
    pub fn is_steady(&self, address: &Polynomial) -> bool {
        !self.written.contains(&self.base(address)) || self.is_in_delay_line(address)
    }
}

/// One access of the nest as it was lifted.
#[derive(Clone)]
pub(super) struct Touch {
    pub base: Polynomial,
    pub offset: Polynomial,
    pub size: i64,
    pub is_store: bool,
    pub loops: Enclosing,
    /// The invariant choices round it, the outermost first: the number of each in its scope, and the arm.
    pub arms: Vec<(usize, usize)>,
}

/// From `start` up to, and not with, `end`.
#[derive(Clone)]
pub(super) struct OffsetRange {
    pub start: Polynomial,
    pub end: Polynomial,
}

impl OffsetRange {
    pub fn hull(&self, other: &OffsetRange) -> OffsetRange {
        OffsetRange { start: self.start.merged(&other.start, i64::min), end: self.end.merged(&other.end, i64::max) }
    }

    pub fn length(&self) -> Polynomial {
        &self.end - &self.start
    }
}

/// Works out bounds, and gathers what they rest on.
pub(super) struct Bounder<'a> {
    pub sample: &'a LikelyValues,
    /// The guards have to see that these are not negative.
    pub conditions: Vec<Polynomial>,
}

impl Bounder<'_> {
    /// The least value in any trip of these loops.
    pub fn least(&mut self, value: &Polynomial, loops: &[(Quantity, Polynomial)]) -> Option<Polynomial> {
        let mut least = value.clone();
        for (counter, count) in loops.iter().rev() {
            let step = least.step(*counter);
            let rises = if step.has_no_negative_term() || step.times(-1).has_no_negative_term() {
                step.has_no_negative_term()
            } else if step.is_invariant() {
                let rises = self.sample.of(&step) >= 0;
                self.conditions.push(if rises { step } else { step.times(-1) });
                rises
            } else {
                return None;
            };
            least = least.substituted(*counter, &if rises { 0.into() } else { count.offset(-1) });
            let has_square = |factors: &Monomial| factors.windows(2).any(|it| it[0] == it[1] && it[0].is_counter());
            if least.terms().any(|(factors, _)| has_square(factors)) {
                return None;
            }
        }
        Some(least)
    }

    pub fn extent(&mut self, touch: &Touch) -> Option<OffsetRange> {
        let start = self.least(&touch.offset, &touch.loops)?;
        let last = self.least(&touch.offset.times(-1), &touch.loops)?.times(-1);
        Some(OffsetRange { start, end: last.offset(touch.size) })
    }

    /// Makes it a condition that a value is not negative in any trip, whatever is likely. Says whether it can hold.
    pub fn insists(&mut self, value: &Polynomial, loops: &[(Quantity, Polynomial)]) -> bool {
        let least = self.least(value, loops).filter(|least| least.is_zero() || least.terms().any(|term| term.1 > 0));
        self.conditions.extend(least.clone());
        least.is_some()
    }

    /// Whether a value is likely not to be negative in any trip. If so, that becomes a condition.
    pub fn demands(&mut self, value: &Polynomial, loops: &[(Quantity, Polynomial)]) -> bool {
        let known = self.conditions.len();
        let least = self.least(value, loops).filter(|least| self.sample.of(least) >= 0);
        if least.is_none() {
            self.conditions.truncate(known);
        }
        self.conditions.extend(least.clone());
        least.is_some()
    }
}
