//! Tells when a load reads what a recent store has written, and so has to wait for it.
//!
//! No real address is at hand, in a pass or in QEMU's log. So two accesses meet only if their tokens say so.

use super::{Cycle, Cycles, Timed, ValueToken};
use crate::ir::{AccessKind, Operation};
/// Older stores have left the pipeline.
const STORES: usize = 4;

#[derive(Clone, Copy)]
struct PendingStore {
    address: ValueToken,
    size: u32,
    /// When a load of its bytes may issue.
    readable: Cycle,
}

#[derive(Default)]
pub(crate) struct StoreBuffer {
    /// The latest first.
    stores: [Option<PendingStore>; STORES],
}

impl StoreBuffer {
    /// The first cycle in which the stores let the operation issue.
    pub fn ready(&self, op: &Operation, argument: impl Fn(usize) -> ValueToken) -> Cycle {
        let Some(load) = op.access.as_ref().filter(|access| access.kind != AccessKind::Store) else {
            return Cycle::START;
        };
        let address = ValueToken::of_sum(&load.address, argument);
        let meets = |store: &&PendingStore| {
            let gap = address.distance_from(store.address);
            -i64::from(load.size) < gap && gap < i64::from(store.size)
        };
        self.stores.iter().flatten().find(meets).map_or(Cycle::START, |store| store.readable)
    }

    pub fn record(&mut self, op: &Operation, timed: Timed, issued: Cycle, argument: impl Fn(usize) -> ValueToken) {
        if let Some(store) = op.access.as_ref().filter(|access| access.kind == AccessKind::Store) {
            let address = ValueToken::of_sum(&store.address, argument);
            self.stores.rotate_right(1);
            self.stores[0] =
                Some(PendingStore { address, size: store.size, readable: issued + Cycles::from(timed.forwards) });
        }
    }
}
