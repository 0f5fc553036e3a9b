//! What the jobs share of the user's request: whether it makes sense, and how much a file may grow.

use crate::error::Error;
use crate::format;
use crate::options::tuning::MODULE_ALLOWANCE;
use crate::options::{Format, Options};
use crate::pass::UnrollBudget;

const MOST_INPUT_BYTES: usize = 256 << 20;

pub(super) fn check_options(input: &[u8], options: &Options) -> Result<(), Error> {
    if input.len() > MOST_INPUT_BYTES {
        return Err(Error::new(format!("the input is larger than {} MiB", MOST_INPUT_BYTES >> 20)));
    }
    if options.max_bytes.is_some() && format_of(input, options) != Format::Assembly {
        return Err(Error::new("--max-bytes is for assembly; here --max-growth serves"));
    }
    if options.profile.is_some() && format_of(input, options) != Format::Assembly {
        return Err(Error::new("--profile is for assembly"));
    }
    if options.max_total_bytes.is_some() && options.profile.is_none() {
        return Err(Error::new("--max-total-bytes needs --profile, which tells each file its share"));
    }
    if options.max_growth.is_some_and(|factor| factor.is_nan() || factor < 1.0) {
        return Err(Error::new("--max-growth must be 1 or more"));
    }
    if options.unroll_factor == Some(0) {
        return Err(Error::new("--loop-unroll-partial must be 1 or more"));
    }
    if options.annotate_schedule && options.expand_schedule {
        return Err(Error::new("--annotate-schedule and --expand-schedule exclude each other"));
    }
    match options.hardware_loops {
        Some(form) => form.check(),
        None => Ok(()),
    }
}

pub(super) fn format_of(input: &[u8], options: &Options) -> Format {
    if let Some(format) = options.format {
        format
    } else if format::spirv::SpirvModule::has_magic_number(input) {
        Format::Spirv
    } else if format::llvm::Module::is_recognized(input) {
        Format::Llvm
    } else {
        Format::Assembly
    }
}

/// Fails if `--function` names one that the module lacks.
pub(super) fn check_functions(options: &Options, exists: impl Fn(&str) -> bool) -> Result<(), Error> {
    match options.functions.iter().find(|wanted| !exists(wanted)) {
        Some(missing) => Err(Error::new(format!("--function: there is no function named `{missing}`"))),
        None => Ok(()),
    }
}

/// Whether `--function` leaves in a function that goes by the names for which `is_named` holds.
pub(super) fn is_wanted(options: &Options, is_named: impl Fn(&str) -> bool) -> bool {
    options.functions.is_empty() || options.functions.iter().any(|wanted| is_named(wanted))
}

/// What may be added to something of this size, where the user has set a limit.
pub(super) fn allowance(options: &Options, size: usize) -> Option<i64> {
    options.max_growth.map(|factor| growth(factor, size))
}

pub(super) fn growth(factor: f64, size: usize) -> i64 {
    ((factor - 1.0) * size as f64) as i64
}

/// For a module of this many instructions, whose format has this many names left.
pub(super) fn budget(options: &Options, instructions: usize, names: u64) -> UnrollBudget {
    UnrollBudget::new(allowance(options, instructions).map_or(MODULE_ALLOWANCE, |share| share as u64), names)
}
