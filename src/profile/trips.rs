//! Counts the trips of a function's loops as its blocks are entered.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::code::FunctionCode;
use crate::ir::Block;
use crate::profile_data::TripBucket;

/// Counts up to this have a bucket each. Above it there are two for each power of two.
const EXACT: u64 = 16;

#[derive(Clone, Default)]
struct TripCounter {
    /// Since the last entry.
    current: u64,
    /// By [`bucket_of`].
    buckets: BTreeMap<u64, TripBucket>,
}

/// The most trips of the bucket that a count falls in. That is a round count, since those are the usual ones.
fn bucket_of(trips: u64) -> u64 {
    if trips <= EXACT { trips } else { trips.next_multiple_of(1 << ((trips - 1).ilog2() - 1)) }
}

impl TripCounter {
    fn close(&mut self) {
        let trips = std::mem::take(&mut self.current);
        if trips > 0 {
            let empty = TripBucket { least: trips, most: trips, entries: 0, trips: 0 };
            let bucket = self.buckets.entry(bucket_of(trips)).or_insert(empty);
            bucket.least = bucket.least.min(trips);
            bucket.most = bucket.most.max(trips);
            bucket.entries += 1;
            bucket.trips += trips;
        }
    }
}

/// An entry into a loop is over when the next begins, so no exit has to be watched.
pub(super) struct FunctionTrips {
    code: Rc<FunctionCode>,
    /// The function's own last block, whatever it has called since.
    last: Option<Block>,
    /// One for each loop.
    counters: Vec<TripCounter>,
}

impl FunctionTrips {
    pub fn new(code: Rc<FunctionCode>) -> FunctionTrips {
        FunctionTrips { counters: vec![TripCounter::default(); code.loops.len()], last: None, code }
    }

    /// `heads` is the index of the loop whose header the block is.
    #[inline]
    pub fn enter(&mut self, block: Block, heads: Option<usize>) {
        if let Some(index) = heads {
            let original = self.code.originals.get(index).copied().flatten();
            let counter = &mut self.counters[original.unwrap_or(index)];
            if !self.last.is_some_and(|last| self.code.loops[index].latches.contains(&last)) {
                counter.close();
            }
            counter.current += 1;
        }
        self.last = Some(block);
    }

    /// A call starts the function anew, even where its first block is a loop's header and its last was the latch.
    pub fn call(&mut self) {
        self.last = None;
    }

    pub fn into_histograms(self) -> Vec<Vec<TripBucket>> {
        let histogram = |mut counter: TripCounter| {
            counter.close();
            counter.buckets.into_values().collect()
        };
        self.counters.into_iter().map(histogram).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::bucket_of;

    #[test]
    fn a_bucket_ends_at_a_round_count() {
        let buckets = [1, 16, 17, 24, 25, 32, 33, 1000, 1024].map(bucket_of);
        assert_eq!(buckets, [1, 16, 24, 24, 32, 32, 48, 1024, 1024]);
    }
}
