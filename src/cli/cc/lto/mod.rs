//! Link-time optimization, where objects hold a compiler's IR and the linker has the code generated.
//!
//! Compiling leaves a [`Record`](super::record::Record) in the object, and a mark that makes any other link speak up. Linking with gcc has
//! Loopwright stand in for the compiler that the linker calls. lld calls none, so it is run twice: for assembly, and
//! then on the objects that were made of that.

mod gcc;
mod inputs;
mod lld;

use std::ffi::OsString;
use std::path::Path;

use super::account::Parts;
use super::jobs::{CompilerJob, JobList};
use super::status::status_of_running;
use inputs::Ir;
pub use inputs::inputs_with_ir;

/// A job of the driver that comes after all the sources are compiled.
pub struct LinkJob<'a> {
    pub job: &'a CompilerJob,
    pub listing: &'a JobList,
    pub output: &'a Path,
    /// The flags of `cc`.
    pub given: &'a [OsString],
    pub parts: &'a Parts,
    pub folder: &'a Path,
}

/// Runs the job, and gives its exit status.
pub fn link(link: &LinkJob) -> Result<u8, String> {
    let inputs = inputs_with_ir(link.job);
    if inputs.iter().any(|input| input.ir == Ir::Llvm) {
        lld::link(link, &inputs)
    } else if inputs.is_empty() {
        status_of_running(&mut link.job.command())
    } else {
        gcc::link(link)
    }
}
