//! Gives one base to the accesses that go down one array side by side, as the two halves of a butterfly do.
//!
//! ```text
//! for i in steps of stride: p[i], p[i + half] = ...
//! ```
//!
//! `p` and `p + half` pass each other all along, so a test of their whole ranges would always fail. Once `half` is taken
//! for a small number, the guards compare it with the stride.

use std::collections::BTreeSet;

use super::NestTree;
use super::footprint::Streams;
use super::invariants::InvariantSource;
use super::tree::{Assumption, IndexTest, Node, accesses, descendants, for_each_mut, has_loop, loops};
use crate::analysis::{Polynomial, Quantity};
use crate::ir::Predicate;

pub(super) fn join_interleaved(nest: &mut NestTree, word: u8) {
    let Ok(streams) = Streams::of(nest) else { return };
    let mut distances = BTreeSet::new();
    for inner in loops(&nest.nodes).filter(|the_loop| !has_loop(&the_loop.body)) {
        let strided = || accesses(&inner.body).filter(|it| it.address.step(inner.counter).as_constant().is_none());
        for (one, other) in strided().flat_map(|one| strided().map(move |other| (one, other))) {
            let [own, its] = [one, other].map(|access| streams.base(&access.address));
            let is_beside = one.address.step(inner.counter) == other.address.step(inner.counter)
                && own.terms().all(|term| its.terms().any(|its| its == term));
            if is_beside && (one.is_store() || other.is_store()) {
                distances.extend((&its - &own).variables());
            }
        }
    }

    for &distance in &distances {
        // The real and the imaginary part may each have a register for theirs.
        let placed = nest.placed(distance, &distances).filter(|placed| !placed.mentions(distance));
        let placed = placed.or_else(|| as_multiple(nest, distance));
        let Some(placed) = placed else {
            nest.nodes.insert(0, Node::Assume(Assumption::Small(distance)));
            continue;
        };
        for_each_mut(&mut nest.nodes, &mut |node| {
            if let Node::Access(access) = node {
                access.address = access.address.substituted(distance, &placed);
            }
        });
        let sides = [Polynomial::from(distance), placed];
        nest.nodes
            .insert(0, Node::Assume(Assumption::Holds(IndexTest { predicate: Predicate::Eq, width: word, sides })));
    }
}

fn as_multiple(nest: &NestTree, variable: Quantity) -> Option<Polynomial> {
    let InvariantSource::Entering(value) = nest.invariants.source(variable)? else { return None };
    let &(factor, scale) = nest.function.multiples.get(value)?;
    let (factor, _) = nest.invariants.iter().find(|(_, source)| **source == InvariantSource::Entering(factor))?;
    let is_small = descendants(&nest.nodes).any(|node| *node == Node::Assume(Assumption::Small(factor)));
    is_small.then(|| Polynomial::from(factor).times(scale))
}
