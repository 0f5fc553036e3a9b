//! Prices all that a linked program executes.
//!
//! ```text
//! ELF file --objdump--> listing --tables--> functions, with their loops
//!     |                                          |
//!     +------QEMU-----> blocks as they run --simulator--> cycles by address --> Profile
//! ```
//!
//! The trace is never stored: memory grows with the code that runs, and not with how long it runs.

mod as_assembly;
mod bound;
mod code;
mod elf;
mod fetch;
mod listing;
mod pipe;
mod plain_copies;
mod predictor;
mod pricing;
mod qemu;
mod samples;
mod summary;
mod trace;
mod trips;

use std::ffi::OsString;
use std::path::Path;

use crate::error::Error;
use crate::machine::{Cpu, Flash};
use crate::profile_data::Profile;
pub(crate) use as_assembly::{as_assembly, is_binary};
use code::ProgramCode;
use elf::Executable;
use trace::TracePricer;

/// The settings of [`profile`]. Start from [`ProfileOptions::default`] and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ProfileOptions {
    /// Count from the first entry into this symbol.
    pub from: Option<String>,
    /// Stop counting at the next entry into this symbol.
    pub to: Option<String>,
    /// The board's flash.
    pub flash: Flash,
    /// The QEMU command that runs the program. A Linux program needs none.
    pub qemu: Vec<OsString>,
    /// The `objdump` of LLVM or of GNU. Without one, it is looked for.
    pub objdump: Option<OsString>,
    /// In place of a run: the output of `perf script`, or one address in hexadecimal on each line.
    pub samples: Option<String>,
    /// Is told, in a line of text, how far the run has come.
    pub progress: Option<fn(&str)>,
}

/// Runs an ELF file under QEMU, and prices what it executes on the model of this core. The program's output goes to
/// standard error.
///
/// ```no_run
/// let cpu = loopwright::Cpu::named("cortex-a55")?;
/// let profile = loopwright::profile("a.out", &cpu, &loopwright::ProfileOptions::default())?;
/// println!("{} cycles", profile.cycles());
/// # Ok::<(), loopwright::Error>(())
/// ```
///
/// # Errors
/// When the file is no program for the core, QEMU or `objdump` cannot be run, or nothing runs that is to be counted.
pub fn profile(program: impl AsRef<Path>, cpu: &Cpu, options: &ProfileOptions) -> Result<Profile, Error> {
    let path = program.as_ref();
    let mut on_board = cpu.clone();
    on_board.run_from(options.flash)?;
    let cpu = &on_board;
    let executable = Executable::read(path).map_err(|error| error.in_file(path))?;
    let isa = executable.isa;
    if !cpu.runs(isa.name) {
        return Err(
            Error::new(format!("this program is for {}, which `{}` does not run", isa.name, cpu.name())).in_file(path)
        );
    }
    let listing =
        listing::disassemble(path, isa, cpu, options.objdump.as_deref()).map_err(|error| error.in_file(path))?;
    let mut code = ProgramCode::new(&executable, cpu, listing);

    let measured = match &options.samples {
        Some(text) => samples::read(text, &executable)?,
        None => {
            let marked = |name: &Option<String>| name.as_deref().map(|name| executable.address_of(name)).transpose();
            let from = marked(&options.from).map_err(|error| error.in_file(path))?;
            let to = marked(&options.to).map_err(|error| error.in_file(path))?;
            let mut pricer = TracePricer::new(&mut code, from, to, options.progress);
            let status = qemu::run(path, &executable, &options.qemu, |line| pricer.read(line))?;
            pricer.finish(status, options.from.as_deref(), options.to.as_deref())?
        }
    };
    Ok(summary::summarize(path, &mut code, measured))
}
