//! Whether two accesses must stay in order, and from what iteration distance on.

use super::addresses::Underlying;
use super::{AccessAddress, Addresses, StreamOffset};
use crate::facts::Volatility;
use crate::ir::AccessKind;
use crate::options::Options;

/// A dependence further away than this is taken to be this far.
const FARTHEST: u32 = 32;

/// What can be said of two accesses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Relation {
    /// They never touch the same byte.
    Apart,
    /// They are in one stream, so their offsets decide.
    SameStream(StreamOffset, StreamOffset),
    /// A test before the loop can tell.
    Testable(StreamOffset, StreamOffset),
    /// They keep their order.
    Ordered,
}

/// The rules of memory order for one loop body.
#[derive(Clone, Copy)]
pub(crate) struct Aliasing<'a> {
    pub addresses: &'a Addresses,
    pub options: &'a Options,
    /// How many original iterations the body holds.
    pub unroll: u32,
    /// Loads may pass earlier stores where a test before the loop can show that this is safe.
    pub tested: bool,
}

impl Aliasing<'_> {
    /// Whether nobody can tell when the access is made: it reads constants, or goes to a private stack slot.
    pub fn is_unobserved(&self, address: &AccessAddress) -> bool {
        let is_constant = matches!(address.kind, AccessKind::Constant | AccessKind::Reload);
        (is_constant || address.private) && address.volatility != Some(Volatility::Volatile)
    }

    /// Whether the access is or may be volatile, so that only the unobserved may pass it.
    pub fn keeps_its_place(&self, address: &AccessAddress) -> bool {
        let is_promised = self.options.assumes_ordinary() || self.options.assume_no_alias;
        match address.volatility {
            Some(Volatility::Volatile) => true,
            Some(Volatility::Unknown) => !is_promised && !self.is_unobserved(address),
            Some(Volatility::Ordinary) | None => false,
        }
    }

    /// Whether the access counts as volatile for its fixed address, as it does under `no-alias` alone.
    fn is_device(&self, address: &AccessAddress) -> bool {
        match address.volatility {
            Some(Volatility::Ordinary) => false,
            Some(Volatility::Unknown) => address.device && !self.options.assumes_ordinary(),
            Some(Volatility::Volatile) | None => address.device,
        }
    }

    /// Whether the access is in the chain of loads that keep their order among themselves.
    pub fn is_ordered_load(&self, address: &AccessAddress) -> bool {
        address.kind == AccessKind::Load && (self.is_device(address) || self.options.keep_memory_order)
    }

    /// How far the stream moves in one trip of the body.
    pub fn step(&self, place: StreamOffset) -> i64 {
        self.addresses.streams[place.stream].step * i64::from(self.unroll)
    }

    /// Whether the two keep their order wherever they point.
    fn are_ordered(&self, store: &AccessAddress, other: &AccessAddress) -> bool {
        let is_observed = |address: &AccessAddress| !self.is_unobserved(address);
        // Where the format says which accesses are volatile, it orders only those.
        let passes_device = other.object.is_some() && !other.device;
        self.options.keep_memory_order
            || self.is_device(store) && is_observed(other) && !passes_device
            || self.keeps_its_place(store) && is_observed(other)
            || self.keeps_its_place(other) && is_observed(store)
    }

    /// `load` may be a store too.
    pub fn relation(&self, store: &AccessAddress, load: &AccessAddress) -> Relation {
        if self.are_ordered(store, load) {
            return Relation::Ordered;
        }
        if store.object.zip(load.object).is_some_and(|(one, other)| one.is_apart_from(other)) {
            return Relation::Apart;
        }

        let underlying =
            |address: &AccessAddress| address.place.map(|place| &self.addresses.streams[place.stream].underlying);

        // Two slots of the stack are told apart by their offsets, below. Other distinct objects never meet.
        match (underlying(store), underlying(load)) {
            (Some(Underlying::Stack { .. }), Some(Underlying::Stack { .. })) => {}
            (Some(Underlying::Stack { private: true }), _) | (_, Some(Underlying::Stack { private: true })) => {
                return Relation::Apart;
            }
            (Some(one), Some(other)) if one != other && ![one, other].contains(&&Underlying::Pointer) => {
                return Relation::Apart;
            }
            _ => {}
        }

        if self.options.assume_no_alias
            && let (Some(one), Some(other)) = (store.anchor, load.anchor)
            && self.addresses.are_unrelated(one, other)
        {
            return Relation::Apart;
        }

        let (Some(stored), Some(loaded)) = (store.place, load.place) else { return Relation::Ordered };
        let one = &self.addresses.streams[stored.stream];
        let other = &self.addresses.streams[loaded.stream];
        let stored_bytes = store.size + stored.slack;
        let loaded_bytes = load.size + loaded.slack;
        // If this one copy keeps its order, the test passes for the later copies, which have left the element behind.
        let meet_at_once = || {
            self.unroll > 1 && first_overlap(loaded.offset - stored.offset, 0, stored_bytes, loaded_bytes, 0).is_some()
        };
        if stored.stream == loaded.stream {
            Relation::SameStream(stored, loaded)
        } else if one.base == other.base && (one.step != 0 && other.step != 0 || meet_at_once()) {
            // Two walks over one array, or a copy that starts on a fixed element: the test would fail every time.
            Relation::Ordered
        } else {
            Relation::Testable(stored, loaded)
        }
    }

    /// Whether the two do share a byte wherever [`Aliasing::nearest`] says that they may.
    pub fn conflicts_are_certain(&self, store: &AccessAddress, load: &AccessAddress) -> bool {
        matches!(self.relation(store, load), Relation::SameStream(stored, loaded) if stored.slack + loaded.slack == 0)
    }

    /// The smallest distance, `from` or more, at which `second` must follow `first`. One at least is a store.
    pub fn nearest(&self, first: &AccessAddress, second: &AccessAddress, from: u32) -> Option<u32> {
        let store_first = first.kind == AccessKind::Store;
        let (store, load) = if store_first { (first, second) } else { (second, first) };
        match self.relation(store, load) {
            Relation::Apart => None,

            // A test lets a load pass an earlier store, and never a store pass anything.
            Relation::Testable(..) if self.tested && second.kind == AccessKind::Load => None,
            Relation::SameStream(stored, loaded) => {
                let (one, other) = if store_first { (stored, loaded) } else { (loaded, stored) };

                let from = from.max(u32::from(apart_in_one_iteration(first, second)));
                first_overlap(
                    other.offset - one.offset,
                    self.step(one),
                    first.size + one.slack,
                    second.size + other.slack,
                    from,
                )
            }
            _ if self.are_ordered(store, load) => Some(from),
            _ => Some(from.max(u32::from(apart_in_one_iteration(first, second)))),
        }
    }
}

/// Whether the two are at distinct offsets from one address, whatever that is, in the same iteration.
fn apart_in_one_iteration(first: &AccessAddress, second: &AccessAddress) -> bool {
    let gap = second.local.1.wrapping_sub(first.local.1);
    first.copy == second.copy && first.local.0 == second.local.0 && (gap >= first.size || gap <= -second.size)
}

/// The first distance at which the second access, `gap + step * distance` bytes on, overlaps the first.
fn first_overlap(gap: i64, step: i64, first_size: i64, second_size: i64, from: u32) -> Option<u32> {
    if step < 0 {
        return first_overlap(-gap, -step, second_size, first_size, from);
    }
    let gap = gap + step * i64::from(from);

    // The steps until the second access ends past the start of the first. With a step of zero, it never does.
    let more = if gap > -second_size { 0 } else { (-second_size - gap).checked_div(step)? + 1 };
    (gap + step * more < first_size).then(|| (i64::from(from) + more).min(FARTHEST.into()) as u32)
}
