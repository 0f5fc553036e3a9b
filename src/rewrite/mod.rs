//! Ways of building new code from a loop. Whether to use them is the passes' business.
//!
//! ```text
//! CountedLoop -> ReducedLoop ----------------------------> FastPath, unroll -> VersionedLoop
//!                ReducedLoop -> UnrolledBody, Schedule --> FastPath, expand -> VersionedLoop
//! a loop of one block --------> UnrolledBody, Schedule --> WhileLoop --------> VersionedLoop
//! ```
//!
//! Code with no registers to assign is changed in place: [`rebuild()`] unrolls it, and [`count_in_hardware`] gives it
//! hardware loops. An *unrolled iteration* is one run of an unrolled body, which holds several of the source's.

mod body_copier;
mod builder;
mod clone;
mod count_down;
mod counted;
mod cursors;
mod dead_code;
mod expand;
mod expose_count;
mod fast_path;
mod finished;
mod follow;
mod nest;
mod one_block;
mod overlap;
mod preheaders;
mod rebuild;
mod reduced_loop;
mod trace;
mod unroll;
mod unrolled_body;
mod while_loop;

pub(crate) use count_down::{Conversion, count_in_hardware};
pub(crate) use counted::CountedLoop;
pub(crate) use expand::expand;
pub(crate) use expose_count::{Reshaping, expose_counts};
pub(crate) use fast_path::{FastPath, VersionedLoop, VersioningParams};
pub(crate) use finished::{NestCycles, Placement, RepeatedGuard, Rewrite, Summary};
pub(crate) use nest::{
    EmittedNest, JammedFunction, JoinedNest, LikelyValues, NestShape, NestTree, OtherCounts, TypedNest, WeightedPath,
    lift_nest,
};
pub(crate) use one_block::OneBlock;
pub(crate) use overlap::{OverlapTest, overlap_tests};
pub(crate) use preheaders::Preheaders;
pub(crate) use rebuild::{Unrolling, close_exits, rebuild};
pub(crate) use reduced_loop::{Cursors, ReducedLoop};
pub(crate) use trace::trace_iteration;
pub(crate) use unroll::unroll;
pub(crate) use unrolled_body::UnrolledBody;
pub(crate) use while_loop::WhileLoop;
