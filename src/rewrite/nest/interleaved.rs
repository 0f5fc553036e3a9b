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
use super::bases::Streams;
use super::invariants::InvariantSource;
use super::tree::{Assumption, IndexTest, Node, accesses, has_loop, loops};
use crate::analysis::{Polynomial, Quantity};
use crate::ir::{Fact, Predicate, Root};

/// The bases of each two accesses, one of them a store, that go down columns with one stride.
fn side_by_side(nest: &NestTree, streams: &Streams) -> BTreeSet<[Polynomial; 2]> {
    let mut pairs = BTreeSet::new();
    for inner in loops(&nest.nodes).filter(|the_loop| !has_loop(&the_loop.body)) {
        let mut columns: Vec<_> = accesses(&inner.body).map(|it| (it, it.address.step(inner.counter))).collect();
        columns.retain(|(_, stride)| stride.as_constant().is_none());
        for (one, stride) in &columns {
            let beside = columns.iter().filter(|(other, its)| stride == its && (one.is_store() || other.is_store()));
            pairs.extend(beside.map(|(other, _)| [one, other].map(|access| streams.base(&access.address))));
        }
    }
    pairs
}

/// For pointers that were made of one before the nest. Each is taken to lie above those that were made before it.
pub(super) fn join_pointers(nest: &mut NestTree) {
    let Ok(streams) = Streams::of(nest) else { return };
    let source = |base: &Polynomial| nest.sources(base).filter(|set| set.count_ones() == 1);
    let is_one_array = |[one, other]: &[Polynomial; 2]| {
        one != other && streams.written.contains(one) && streams.written.contains(other) && source(one) == source(other)
    };
    let pairs = side_by_side(nest, &streams);
    let mut bases: Vec<Polynomial> = pairs.into_iter().filter(is_one_array).map(|[one, _]| one).collect();
    bases.dedup();
    let first = bases.first().and_then(source);
    bases.retain(|base| first.is_some() && source(base) == first);
    bases.sort_by_key(|base| base.variables().map(|variable| age(nest, variable)).max());

    let Some(mut last) = bases.first().cloned() else { return };
    for pair in bases.windows(2) {
        last = nest.rebase(&streams, &pair[1], [&pair[0], &last]);
    }
}

/// Higher for a value that was made later.
fn age(nest: &NestTree, variable: Quantity) -> Option<(u32, i64)> {
    let Fact { root: Root::Unknown(number), offset, .. } = *nest.invariants.fact(variable, &nest.function)? else {
        return None;
    };
    Some((number, offset))
}

/// For one pointer with several distances from it.
pub(super) fn join_distances(nest: &mut NestTree, word: u8) {
    let Ok(streams) = Streams::of(nest) else { return };
    let gaps = side_by_side(nest, &streams).into_iter().map(|[own, its]| &its - &own);
    let gaps: Vec<Polynomial> = gaps.filter(Polynomial::has_no_negative_term).collect();
    let distances: BTreeSet<Quantity> = gaps.iter().flat_map(Polynomial::variables).collect();
    for &distance in &distances {
        // The real and the imaginary part may each have a register for theirs.
        let placed = nest.placed(distance, &distances).filter(|placed| !placed.mentions(distance));
        let placed = placed.or_else(|| as_multiple(nest, distance));
        let Some(placed) = placed else {
            nest.nodes.insert(0, Node::Assume(Assumption::Small(distance)));
            continue;
        };
        nest.substitute_in_addresses(distance, &placed);
        let sides = [Polynomial::from(distance), placed];
        nest.nodes
            .insert(0, Node::Assume(Assumption::Holds(IndexTest { predicate: Predicate::Eq, width: word, sides })));
    }
}

fn as_multiple(nest: &NestTree, variable: Quantity) -> Option<Polynomial> {
    let InvariantSource::Entering(value) = nest.invariants.source(variable)? else { return None };
    let &(factor, scale) = nest.function.multiples.get(value)?;
    let (factor, _) = nest.invariants.iter().find(|(_, source)| **source == InvariantSource::Entering(factor))?;
    nest.takes_for_small(factor).then(|| Polynomial::from(factor).times(scale))
}
