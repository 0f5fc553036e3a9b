//! Tests on LLVM IR from outside. They need clang 14 and 22 and LLVM 22's tools, which `scripts/install-tools`
//! installs, and fail without them.

mod bad_input;
mod compiled;
mod fidelity;
mod graphs;
mod hardware_loops;
mod harness;
mod nests;
#[path = "../shared/process.rs"]
mod process;
mod requests;
mod schedules;
#[path = "../shared/seeds.rs"]
mod seeds;
mod tools;
