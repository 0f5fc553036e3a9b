//! Tests on LLVM IR from outside. They need clang 14 and 22 and LLVM 22's tools, which `scripts/install-tools` installs,
//! and fail without them.

mod bad_input;
mod compiled;
mod fidelity;
mod graphs;
mod hardware_loops;
mod hardware_loops_counter;
mod hardware_loops_random;
mod hardware_loops_shapes;
mod harness;
mod requests;
mod schedules;
#[path = "../shared/seeds.rs"]
mod seeds;
mod tools;
