//! The whole job, for each format: read, plan, choose, write, and for assembly, prove.

mod assembly;
mod bisect;
mod explain;
mod llvm;
mod outcome;
mod parallel;
#[cfg(test)]
mod planted_tests;
mod request;
mod spirv;
mod verify;

pub use explain::explain;
pub use outcome::Optimized;
pub use verify::verify;

use crate::error::Error;
use crate::options::{Expander, Format, Options};
use request::{check_options, format_of};

/// Rewrites the loops of one file. The same input and options always give the same bytes.
///
/// # Errors
/// When the input or the options cannot be used. A loop that is left alone is no error: the report has its reason.
pub fn optimize(input: &[u8], options: &Options) -> Result<Optimized, Error> {
    check_options(input, options)?;
    let optimized = options.with_stopwatch(|options| by_format(input, options))?;
    // Whoever asks for the two expanders to be compared wants a difference to fail the run.
    if options.expander == Some(Expander::Both)
        && let Some((line, what)) = optimized.report.first_bug()
    {
        return Err(Error::new(format!("{what}; this is a bug in Loopwright, please report it")).at_line(line));
    }
    Ok(optimized)
}

fn by_format(input: &[u8], options: &Options) -> Result<Optimized, Error> {
    match format_of(input, options) {
        Format::Llvm => bisect::run(options, |admitted| llvm::optimize(input, options, admitted)),
        _ if options.hardware_loops.is_some() => {
            Err(Error::new("--hardware-loops is for LLVM IR; in assembly the CPU model decides"))
        }
        Format::Spirv if options.has_schedule_comments() => {
            Err(Error::new("--annotate-schedule and --expand-schedule are for assembly and LLVM IR"))
        }
        Format::Spirv => bisect::run(options, |admitted| spirv::optimize(input, options, admitted)),
        Format::Assembly if options.asks_to_unroll() => Err(Error::new(
            "--loop-unroll, --loop-unroll-partial and --unroll-all are for SPIR-V and LLVM IR, and this is neither",
        )),
        Format::Assembly => assembly::optimize(input, options, false),
    }
}
