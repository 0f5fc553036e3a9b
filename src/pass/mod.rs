//! Decides what to do with each loop. [`table`] lists the passes, and [`manager`] runs them.
//!
//! | Code | Way in | A pass |
//! |---|---|---|
//! | A loop whose registers are assigned | [`plan_loop`] | Borrows the function and offers rewrites, each with its price |
//! | Straight code whose registers are assigned | [`plan_block`] | Offers one rewrite, or leaves it to the next pass |
//! | A function with no registers to assign | [`run_on_function`] | Changes the function, and tells its [`Host`] of each loop |

mod bound;
mod context;
mod cost_model;
mod dump;
mod encode;
mod expand_mlx;
mod finish;
mod hardware_loop;
mod insight;
mod legality;
mod manager;
mod nest;
mod paths;
mod pipeline;
mod reorder;
mod requested;
mod schedule;
mod solve;
mod subject;
mod table;
mod unroll;
mod whole_function;

pub(crate) use context::{Assessment, Context, LoopProfile, SearchBudget};
pub(crate) use cost_model::{TripCounts, elements};
pub(crate) use expand_mlx::Demands;
pub(crate) use insight::{Insight, insight, timeline_of};
pub(crate) use legality::why_it_waits;
pub(crate) use manager::{LoopPlan, makes_fast_paths, plan_block, plan_loop, plan_nest, run_on_function};
pub(crate) use nest::price_nest;
pub(crate) use requested::why_not_unrolled;
pub(crate) use whole_function::{Host, JamOutcome, PassOutcome, UnrollBudget, UnrollOutcome, WholeFunction};
