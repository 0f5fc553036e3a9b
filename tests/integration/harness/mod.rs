//! Optimizes assembly, runs it before and after under QEMU, and compares what it did.

mod assembly;
mod browser;
mod execution;
mod failures;
mod optimizer;
mod platform;
mod report;
pub mod seeds;
mod subject;
pub mod target;
mod toolchain;
mod trace;

pub use assembly::{file, function, function_names, function_text, instructions, registers};
pub use browser::probed_page;
pub use execution::{Baseline, Calls, Patience, Program};
pub use failures::Failures;
pub use optimizer::{CPUS, Optimized, PASS_CHOICES, loopwright, optimize};
pub use report::Report;
pub use subject::{Element, Subject};
pub use target::{AARCH64, Target};
pub use toolchain::{Scratch, Toolchain, stdout_of};
pub use trace::{Trace, Tracer};
