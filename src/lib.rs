//! Loopwright reads finished code and writes it back with faster loops.
//!
//! ```
//! let assembly = "
//!     .global scale
//! scale:
//! 1:  ldr  s1, [x1], 4
//!     fmul s1, s1, s0
//!     str  s1, [x0], 4
//!     subs x2, x2, 1
//!     b.ne 1b
//!     ret
//! ";
//! let mut options = loopwright::Options::default();
//! options.cpu = Some(loopwright::Cpu::named("cortex-a55")?);
//! // Assembly does not show that its memory is ordinary and its calling convention standard.
//! options.assume_ordinary = true;
//! let optimized = loopwright::optimize(assembly.as_bytes(), &options)?;
//! assert_eq!(optimized.report.changed(), 1);
//! # Ok::<(), loopwright::Error>(())
//! ```

mod analysis;
mod driver;
mod error;
mod facts;
mod fault;
mod format;
mod ir;
mod isa;
mod json;
mod machine;
mod names;
mod options;
mod pass;
mod profile;
mod profile_data;
mod regalloc;
mod remark;
mod report;
mod rewrite;
mod schedule;
mod verify;

pub use driver::{Optimized, explain, optimize, verify};
pub use error::Error;
pub use facts::{CallingConvention, CompilerFacts, FunctionFacts, Volatility};
pub use isa::CompilerTarget;
pub use machine::{Cpu, Flash};
pub use names::{demangled, is_named, names_of, uncloned};
pub use options::{
    DumpPoint, Effort, ExpandMlx, Expander, Format, FunctionOptions, HardwareLoops, Options, Pass, ThreadPermit,
};
pub use profile::{ProfileOptions, profile};
pub use profile_data::Profile;
pub use report::{BuildReport, Explanation, Report};
pub use verify::Verdict;
