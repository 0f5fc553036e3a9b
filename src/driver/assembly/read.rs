//! Reads an assembly file, and settles which CPU it is for.

use std::borrow::Cow;

use crate::error::Error;
use crate::format::asm::{Preprocessed, Program};
use crate::machine::{Cpu, Flash};
use crate::options::Options;

/// The file, and the CPU that it is for.
pub(in crate::driver) fn read<'a>(
    text: &'a Preprocessed,
    options: &'a Options,
) -> Result<(Program<'a>, Cow<'a, Cpu>), Error> {
    let file = text.read()?;
    keep_for_debugging("LOOPWRIGHT_FLAT", file.source.bytes);
    let cpu = cpu_for(&file, options)?;
    Ok((file, cpu))
}

pub(in crate::driver) fn cpu_for<'a>(file: &Program, options: &'a Options) -> Result<Cow<'a, Cpu>, Error> {
    let mut cpu = match (&options.cpu, file.cpu()) {
        (Some(cpu), _) => Cow::Borrowed(cpu),
        (None, Some((name, line))) => Cow::Owned(Cpu::named(name).map_err(|error| error.at_line(line))?),
        (None, None) => return Err(Error::new(format!("no `.cpu` directive names a CPU; {}", Cpu::choices()))),
    };
    if !cpu.runs(file.architecture()) && file.code_bytes() > 0 {
        return Err(Error::new(format!("this is {} assembly, which {} does not run", file.architecture(), cpu.name())));
    }
    if let Some(erratum) = file.erratum() {
        cpu.to_mut().avoid(erratum);
    }
    if options.flash != Flash::default() {
        cpu.to_mut().run_from(options.flash)?;
    }
    Ok(cpu)
}

/// In a debug build, writes a text that is otherwise not seen to the file that the variable names.
pub(super) fn keep_for_debugging(variable: &str, text: &[u8]) {
    if cfg!(debug_assertions)
        && let Some(path) = std::env::var_os(variable)
    {
        _ = std::fs::write(path, text);
    }
}
