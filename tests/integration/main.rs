//! Tests of the `loopwright` binary from outside. They need the cross tools that `scripts/install-tools` installs,
//! and fail without them.
//!
//! All share one binary, so that the runner in `c/` is compiled once and the tests link once.

mod architecture;
mod arm32;
mod command_line;
mod damage;
mod effort;
mod excerpts;
mod explain;
mod facts;
mod harness;
mod kernels;
mod launcher;
mod layering;
mod limits;
mod nests;
mod options;
#[path = "../shared/process.rs"]
mod process;
mod profile;
mod proof;
mod random;
mod readme;
mod round_trip;
mod schedule_comments;
#[path = "../shared/seeds.rs"]
mod seeds;
mod self_check;
mod traps;
mod written;
