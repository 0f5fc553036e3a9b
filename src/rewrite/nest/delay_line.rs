//! Finds the array that a filter appends to, and then sums over.
//!
//! ```text
//! for i:
//!     newest[i] = in[i]
//!     for k: sum += oldest[i + k] * b[k]
//! ```
//!
//! A test of the whole ranges of `newest` and `oldest` would always fail. So one pointer is written as the other and a
//! small distance, and the guards see that no lane appends to what an earlier lane has yet to read.

use super::NestTree;
use super::bases::Streams;
use super::tree::{Node, accesses, has_loop, loops};
use crate::analysis::Polynomial;
use crate::remark::Obstacle;

/// Gives all the accesses to a delay line one base, and returns that.
pub(super) fn join_delay_line(nest: &mut NestTree) -> Result<Option<Polynomial>, Obstacle> {
    let streams = Streams::of(nest)?;
    let Some(bases) = bases_of_line(nest, &streams) else { return Ok(None) };
    // Where a compiler has unrolled the outer loop, a lane's first sum needs the last append of the lane before.
    if accesses(&nest.nodes).filter(|it| it.is_store() && bases.contains(&streams.base(&it.address))).count() > 1 {
        return Err(Obstacle::Dependence);
    }
    let mut last = bases[0].clone();
    for (index, base) in bases.iter().enumerate().skip(1) {
        // The loops for remainders read on from the first, and the store goes past them all.
        let (from, start) = if index + 1 < bases.len() { (&bases[0], &bases[0]) } else { (&bases[index - 1], &last) };
        last = nest.rebase(&streams, base, [from, start]);
    }
    Ok(bases.into_iter().next())
}

/// The bases that seem to point into it: that of the first loop, those of other loads, and that of the store.
fn bases_of_line(nest: &NestTree, streams: &Streams) -> Option<Vec<Polynomial>> {
    let body = &nest.root().body;
    let first_loop = body.iter().position(|node| has_loop(std::slice::from_ref(node)))?;
    let at = body[..first_loop].iter().position(|node| matches!(node, Node::Access(it) if it.is_store()))?;
    let Node::Access(store) = &body[at] else { return None };

    let step = store.address.step(nest.counter);
    let sources = nest.sources(&streams.base(&store.address));
    let is_along = |address: &Polynomial| {
        let may_be_one = sources.zip(nest.sources(&streams.base(address))).is_none_or(|(own, its)| own & its != 0);
        may_be_one && !step.is_zero() && address.step(nest.counter) == step
    };

    // A loop with a constant count may be unrolled, and then loads would be kept from one append to the next.
    let window = loops(body).find(|inner| !has_loop(&inner.body) && inner.count.as_constant().is_none())?;
    let oldest = accesses(&window.body).find(|it| is_along(&it.address) && it.address.mentions(window.counter))?;
    let read = accesses(&body[at..]).filter(|it| !it.is_store() && is_along(&it.address));
    let mut bases = Vec::new();
    for access in [oldest].into_iter().chain(read).chain([store]) {
        let base = streams.base(&access.address);
        if !bases.contains(&base) {
            bases.push(base);
        }
    }

    // What is read before it is stored, or is stored again, is a sum that lives in memory.
    let is_sum = accesses(&body[at + 1..]).any(|it| it.address == store.address);
    let is_own = |address: &Polynomial| bases.contains(&streams.base(address));
    let is_read_early = accesses(&body[..at]).any(|it| is_own(&it.address));
    (!is_sum && !is_read_early).then_some(bases)
}
