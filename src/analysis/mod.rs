//! Facts about a function that every pass shares. [`FunctionAnalysis`] and [`LoopAnalysis`] are the way in.
//!
//! | Here | In LLVM |
//! |---|---|
//! | [`AffineValues`], [`Induction`] | `ScalarEvolution`, for sums and affine recurrences |
//! | [`MinTripCount`], [`ExactTripCount`] | The backedge-taken count, as a lower bound and as a proved number |
//! | [`Addresses`], [`Aliasing`] | `LoopAccessAnalysis` and alias analysis |
//! | [`DependenceGraph`] | The graph of the machine pipeliner |
//! | [`DominatingConditions`], [`RangeProver`] | `LazyValueInfo` |

mod addresses;
mod affine_values;
mod bundle;
mod dependence;
mod depth;
mod dominating_conditions;
mod dominators;
mod evaluation;
mod exact_trip_count;
mod flow;
mod induction;
mod known_bits;
mod liveness;
mod loops;
mod memory;
mod min_trip_count;
mod nest;
mod overflow;
mod polynomial;
mod print;
mod prover;
mod ranges;
mod reloads;
mod structure;
mod sum;
#[cfg(test)]
mod tests;
mod validate;

pub(crate) use addresses::{AccessAddress, Addresses, Stream, StreamOffset};
pub(crate) use affine_values::{AffineValues, Comparison};
pub(crate) use bundle::{FunctionAnalysis, LoopAnalysis};
pub(crate) use dependence::{Dependence, DependenceGraph, DependenceKind, StraightCode, ValueSource};
pub(crate) use depth::check_nesting;
pub(crate) use dominating_conditions::DominatingConditions;
pub(crate) use dominators::Dominators;
pub(crate) use evaluation::LoopEntry;
pub(crate) use exact_trip_count::{ExactTripCount, Lifespan};
pub(crate) use flow::{Blocks, FlowGraph};
pub(crate) use induction::{Induction, NoWrap, Variable};
pub(crate) use liveness::Liveness;
pub(crate) use loops::{Loop, find_loops, longest_path, loops_of};
pub(crate) use memory::{Aliasing, Relation};
pub(crate) use min_trip_count::{Check, Exit, MinTripCount};
pub(crate) use nest::{LoopRegion, Nest};
pub(crate) use polynomial::{Monomial, Polynomial, Quantity};
pub(crate) use print::PrintedAnalyses;
pub(crate) use prover::RangeProver;
pub(crate) use reloads::{mark_reloads, slot, stack_offset, stored_slots};
pub(crate) use structure::Reliance;
pub(crate) use sum::{Sum, SumAtom};
pub(crate) use validate::validate;
