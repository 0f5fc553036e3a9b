//! Facts about a function that every pass shares.

mod addresses;
mod dependence;
mod depth;
mod dominators;
mod evaluation;
mod flow;
mod induction;
mod liveness;
mod loops;
mod low_bits;
mod memory;
mod nest;
mod overflow;
mod premises;
mod prover;
mod ranges;
mod reloads;
mod structure;
mod sum;
mod symbolic;
#[cfg(test)]
mod tests;
mod trip_count;
mod trips;
mod validate;

pub(crate) use addresses::{Address, Addresses, Place, Stream};
pub(crate) use dependence::{Body, Dependence, DependenceGraph, Kind, Source};
pub(crate) use depth::check_nesting;
pub(crate) use dominators::Dominators;
pub(crate) use evaluation::Entry;
pub(crate) use flow::{Blocks, FlowGraph};
pub(crate) use induction::{Induction, NoWrap};
pub(crate) use liveness::Liveness;
pub(crate) use loops::{Loop, find_loops, longest_path};
pub(crate) use memory::{Aliasing, Relation};
pub(crate) use nest::{Nest, Region};
pub(crate) use premises::Premises;
pub(crate) use prover::Prover;
pub(crate) use reloads::mark_reloads;
pub(crate) use structure::Reliance;
pub(crate) use sum::{Atom, Sum};
pub(crate) use symbolic::{Comparison, Symbolic};
pub(crate) use trip_count::{Exit, TripCount};
pub(crate) use trips::{Lifespan, Trips};
pub(crate) use validate::validate;
