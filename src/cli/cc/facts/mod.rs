//! Runs the job that prints assembly, and has it say in the same run what that text does not show.
//!
//! Each compiler dumps its last form of the code before it prints it. The dump is matched with the assembly line by
//! line, and whatever does not match stays unknown.

mod clang;
mod gcc;
mod matched;

use std::fs;
use std::path::Path;
use std::process::ExitStatus;

use super::jobs::{CompilerJob, has_succeeded};
pub use clang::{Dump, DumpedModule, print_option};
use matched::Matched;
pub use matched::{Compiled, LINKED, without_fences};

/// Runs the job with its output in `folder`. The error is the status of a job that fails, or `None` if it cannot be
/// run or leaves nothing.
pub fn compile(job: &CompilerJob, folder: &Path) -> Result<Compiled, Option<ExitStatus>> {
    let output = folder.join("compiled.s");
    let succeed = |status: Option<ExitStatus>| if has_succeeded(status) { Ok(()) } else { Err(status) };
    let read = || fs::read(&output).map_err(|_| None);

    if job.is_gcc() {
        succeed(job.run_command(gcc::command(job, &output, folder)))?;
        return Ok(gcc::read(job, &read()?, folder).finish());
    }
    if job.is_clang()
        && let Some(module) = clang::run(job, &output, folder)
    {
        return Ok(module.compiled(&read()?));
    }
    // A clang that fails is run again as it was given, so that its own words are the last.
    succeed(job.run_command(job.command_writing(&output, |_| true)))?;
    Ok(Matched::new(&read()?).finish())
}
