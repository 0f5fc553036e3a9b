//! Whether the accesses that share a base allow a nest to be rearranged.
//!
//! Any two of them, of which one stores, have to touch the very same bytes or none in common wherever new code brings them
//! together. Between the trips that are jammed they must have none in common.

use super::footprint::{Bounder, Touch};
use crate::analysis::{Polynomial, Quantity};

/// Counters from this number on stand for other trips than those below it.
const ELSEWHERE: u32 = 1 << 16;
/// How many trips later something is, less one.
const DISTANCE: Quantity = Quantity::Counter(2 * ELSEWHERE);

/// `other` is in the same trips of the first `shared` loops, and in any of the rest. With a `distance`, it is from one to
/// so many trips later in the last of the shared loops.
fn are_apart(bounder: &mut Bounder, [one, other]: [&Touch; 2], shared: usize, distance: Option<i64>) -> bool {
    let moved = |variable: Quantity| {
        let depth = other.loops.iter().position(|(counter, _)| *counter == variable)?;
        match variable {
            Quantity::Counter(number) if depth >= shared => Some(Quantity::Counter(ELSEWHERE + number).into()),
            _ if depth + 1 == shared && distance.is_some() => {
                Some((&Polynomial::from(variable) + &DISTANCE.into()).offset(1))
            }
            _ => None,
        }
    };
    let mut loops = one.loops.clone();
    loops.extend(distance.map(|distance| (DISTANCE, distance.into())));
    for (counter, count) in &other.loops[shared..] {
        loops.extend(
            moved(*counter).and_then(|it: Polynomial| it.variables().next()).map(|it| (it, count.replaced(moved))),
        );
    }
    let gap = &other.offset.replaced(moved) - &one.offset;
    let orders = [(gap.clone(), one.size, other.size), (gap.times(-1), other.size, one.size)];
    if orders.iter().any(|(gap, first, _)| bounder.demands(&gap.offset(-first), &loops)) {
        return true;
    }

    // Two that go down columns with one stride never meet if they lie side by side within a row.
    let stride = |touch: &Touch| touch.loops[shared..].last().map(|(counter, _)| touch.offset.step(*counter));
    let Some(stride) = stride(one).filter(|own| own.as_constant().is_none() && Some(own) == stride(other).as_ref())
    else {
        return false;
    };
    let inner = [loops[one.loops.len() - 1].0, loops[loops.len() - 1].0];
    stride.is_invariant()
        && orders.iter().any(|(gap, first, second)| {
            let gap = gap.replaced(|variable| inner.contains(&variable).then(Polynomial::default));
            bounder.demands(&gap.offset(-first), &loops) && bounder.insists(&(&stride - &gap).offset(-second), &loops)
        })
}

fn are_apart_between_trips(bounder: &mut Bounder, [one, other]: [&Touch; 2], depth: usize, together: i64) -> bool {
    together == 1
        || [[one, other], [other, one]].into_iter().all(|it| are_apart(bounder, it, depth, Some(together - 1)))
}

/// The store comes before the load in each trip, and jamming moves it ahead of the loads of the trips before.
pub(super) fn allows_appending(bounder: &mut Bounder, store: &Touch, load: &Touch, jam: i64) -> bool {
    are_apart(bounder, [load, store], 1, Some(jam - 1))
}

/// `jam` trips of the outermost loop run together, and at most `unroll` of an innermost one.
pub(super) fn allows(bounder: &mut Bounder, store: &Touch, other: &Touch, jam: i64, unroll: i64) -> bool {
    let both = [store, other];
    if !are_apart_between_trips(bounder, both, 1, jam) {
        return false;
    }
    let is_whole = |distance: i64| distance % store.size == 0 && store.size == other.size;
    let gap = other.offset.past(&store.offset).filter(|&gap| is_whole(gap));
    let shared = store.loops.iter().zip(&other.loops).take_while(|(one, other)| one.0 == other.0).count();
    if gap.is_none() {
        // A value that is kept in a register stays there while all the loops run that do not move its address.
        let moving =
            |touch: &Touch| touch.loops.iter().rposition(|it| touch.offset.mentions(it.0)).map_or(0, |it| it + 1);
        let fixed = shared.min(moving(store)).min(moving(other));
        let is_unrolled = fixed == store.loops.len() && fixed == other.loops.len();
        return are_apart(bounder, both, fixed - usize::from(is_unrolled), None);
    }
    // The two keep their distance. Unrolling moves them by the step of the last loop that they share.
    match store.offset.step(store.loops[shared - 1].0).as_constant() {
        Some(step) => is_whole(step),
        None => are_apart_between_trips(bounder, both, shared, unroll),
    }
}
