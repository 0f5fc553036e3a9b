//! The pointers that a nest's addresses start from, and what is known of how they are related.
//!
//! An address is a *base*, which is made of pointers, and an offset, which is made of small invariants and counters.

use std::collections::BTreeSet;

use super::NestTree;
use super::invariants::InvariantSource;
use super::tree::{Assumption, Node, SMALL_BITS, accesses, descendants, for_each_mut};
use crate::analysis::{Monomial, Polynomial, Quantity};
use crate::ir::Predicate;
use crate::remark::Obstacle;

/// The bases of a nest's addresses.
#[derive(Clone, Default)]
pub(crate) struct Streams {
    pub pointers: BTreeSet<Quantity>,
    /// Those that some store has.
    pub written: BTreeSet<Polynomial>,
    /// Its one store comes before the inner loops, and keeps its place among its loads.
    pub delay_line: Option<Polynomial>,
}

impl Streams {
    pub fn of(nest: &NestTree) -> Result<Streams, Obstacle> {
        let variables: BTreeSet<Quantity> = accesses(&nest.nodes).flat_map(|it| it.address.variables()).collect();
        let pointers = variables.into_iter().filter(|&it| !it.is_counter() && !nest.takes_for_small(it)).collect();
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

impl NestTree {
    pub(super) fn takes_for_small(&self, variable: Quantity) -> bool {
        descendants(&self.nodes).any(|node| matches!(node, Node::Assume(Assumption::Small(own)) if *own == variable))
    }

    /// A bit for each pointer that a base may be made from, where that is known.
    pub(super) fn sources(&self, base: &Polynomial) -> Option<u64> {
        let mut all = 0;
        for (factors, _) in base.terms().filter(|(_, coefficient)| *coefficient == 1) {
            let InvariantSource::Entering(value) = self.invariants.source(factors[0])? else { return None };
            all |= self.function.points_to.get(value)?;
        }
        Some(all).filter(|&all| all != 0)
    }

    /// Writes each pointer that the guards tie to another as that one. The two then need no overlap tests of their own.
    pub(super) fn join_equal_pointers(&mut self, word: u8) {
        let Ok(Streams { pointers, .. }) = Streams::of(self) else { return };
        let gap = |node: &Node| match node {
            Node::Assume(Assumption::Holds(test)) if test.predicate == Predicate::Eq && test.width == word => {
                Some(&test.sides[0] - &test.sides[1])
            }
            _ => None,
        };
        for gap in self.nodes.iter().filter_map(gap).collect::<Vec<_>>() {
            let tied: Vec<Quantity> = gap.variables().filter(|variable| pointers.contains(variable)).collect();
            let [one, other] = tied[..] else { continue };
            let [Some(sign @ (1 | -1)), Some(_)] = [other, one].map(|it| gap.step(it).as_constant()) else { continue };
            let same = &Polynomial::from(other) - &gap.times(sign);
            if same.step(one) == 1.into() {
                self.substitute_in_addresses(other, &same);
            }
        }
    }

    pub(super) fn substitute_in_addresses(&mut self, variable: Quantity, value: &Polynomial) {
        for_each_mut(&mut self.nodes, &mut |node| {
            if let Node::Access(access) = node {
                access.address = access.address.substituted(variable, value);
            }
        });
    }

    /// Where one base that is only read is another and an index, takes the index for small. One test then covers both.
    pub(super) fn join_indexed_loads(&mut self) {
        let Ok(streams) = Streams::of(self) else { return };
        let mut read: BTreeSet<Polynomial> = accesses(&self.nodes).map(|it| streams.base(&it.address)).collect();
        read.retain(|base| !streams.written.contains(base));
        let is_narrow = |variable: Quantity| {
            self.invariants.fact(variable, &self.function).is_some_and(|fact| fact.at_most >> SMALL_BITS == 0)
        };
        let is_index = |gap: &Polynomial| {
            gap.terms()
                .all(|(factors, scale)| matches!(factors[..], [only] if scale > 1 || scale == 1 && is_narrow(only)))
        };
        let gaps: Vec<Polynomial> = read.iter().flat_map(|one| read.iter().map(move |other| one - other)).collect();
        let indices: BTreeSet<Quantity> =
            gaps.iter().filter(|gap| is_index(gap)).flat_map(Polynomial::variables).collect();
        self.nodes.splice(0..0, indices.into_iter().map(|index| Node::Assume(Assumption::Small(index))));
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
        let fact = |variable: Quantity| self.invariants.fact(variable, &self.function);
        let own = fact(variable).filter(|_| among.contains(&variable))?;
        let mut facts = among.iter().filter_map(|&other| Some((other, fact(other)?)));
        let (first, its) = facts.find(|(_, its)| its.root == own.root)?;
        Some(Polynomial::from(first).offset(own.offset.wrapping_sub(its.offset)))
    }
}
