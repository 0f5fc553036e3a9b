//! Tells when a load reads what a recent store has written, and so has to wait for it.
//!
//! No real address is at hand, in a pass or in QEMU's log. So each value that is no sum of others gets an arbitrary
//! number, and sums are worked out on those. Two accesses then meet if they do whatever the real values are.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{Cycle, Cycles, Timed};
use crate::ir::{AccessKind, Linear, Meaning, Operation};

/// Older stores have left the pipeline.
const STORES: usize = 4;

/// Stands for a value in an address.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct AddressToken(u64);

impl AddressToken {
    /// Different numbers give tokens that are far apart, and no sum of one another.
    pub fn arbitrary(number: u64) -> AddressToken {
        let spread = number.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        AddressToken((spread ^ spread >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93))
    }

    fn of_sum(sum: &Linear, argument: impl Fn(usize) -> AddressToken) -> AddressToken {
        let mut total = sum.symbol.as_ref().map_or(0, |symbol| FxBuildHasher.hash_one(symbol));
        for term in &sum.terms {
            total = total.wrapping_add(argument(term.arg.into()).0.wrapping_mul(term.scale as u64));
        }
        AddressToken(total.wrapping_add_signed(sum.constant))
    }

    /// Of the result at `index`, unless that needs an arbitrary one.
    pub fn of_result(op: &Operation, index: usize, argument: impl Fn(usize) -> AddressToken) -> Option<AddressToken> {
        match op.meanings.get(index)? {
            _ if op.predication.is_some() => None,
            Meaning::Copy => Some(argument(0)),
            Meaning::Linear(sum) => Some(AddressToken::of_sum(sum, argument)),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
struct PendingStore {
    address: AddressToken,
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
    pub fn ready(&self, op: &Operation, argument: impl Fn(usize) -> AddressToken) -> Cycle {
        let Some(load) = op.access.as_ref().filter(|access| access.kind != AccessKind::Store) else {
            return Cycle::START;
        };
        let address = AddressToken::of_sum(&load.address, argument);
        let meets = |store: &&PendingStore| {
            let gap = address.0.wrapping_sub(store.address.0) as i64;
            -i64::from(load.size) < gap && gap < i64::from(store.size)
        };
        self.stores.iter().flatten().find(meets).map_or(Cycle::START, |store| store.readable)
    }

    pub fn record(&mut self, op: &Operation, timed: Timed, issued: Cycle, argument: impl Fn(usize) -> AddressToken) {
        if let Some(store) = op.access.as_ref().filter(|access| access.kind == AccessKind::Store) {
            let address = AddressToken::of_sum(&store.address, argument);
            self.stores.rotate_right(1);
            self.stores[0] =
                Some(PendingStore { address, size: store.size, readable: issued + Cycles::from(timed.forwards) });
        }
    }
}
