//! Ways of building new code from a loop. Whether to use them is the passes' business.

mod builder;
mod clone;
mod count_down;
mod expand;
mod expose_count;
mod fast_path;
mod finished;
mod follow;
mod one_block;
mod orphans;
mod overlap;
mod own_test;
mod preheaders;
mod prune;
mod rebuild;
mod recipe;
mod repeat;
mod template;
mod trace;

pub(crate) use count_down::{Conversion, count_in_hardware};
pub(crate) use expand::expand;
pub(crate) use expose_count::{Reshaping, expose_counts};
pub(crate) use fast_path::{Built, FastPath, Shape};
pub(crate) use finished::{Placement, Rewrite, Summary};
pub(crate) use one_block::OneBlock;
pub(crate) use overlap::{OverlapTest, overlap_tests};
pub(crate) use own_test::OwnTest;
pub(crate) use preheaders::Preheaders;
pub(crate) use rebuild::{Unrolling, close_exits, rebuild};
pub(crate) use recipe::{Counted, Cursors, Recipe};
pub(crate) use repeat::unroll;
pub(crate) use template::Template;
pub(crate) use trace::trace_iteration;
