//! What the jobs share: which functions are meant, and how much they may grow.

use crate::error::Error;
use crate::options::Options;
use crate::pass::{Budget, Outcome};
use crate::remark::Scheme;

/// Without `--max-growth`, a module may gain this many instructions.
const DEFAULT_ALLOWANCE: u64 = 2_000_000;

/// Fails if `--function` names one that the module lacks.
pub(super) fn check_functions(options: &Options, exists: impl Fn(&str) -> bool) -> Result<(), Error> {
    match options.functions.iter().find(|wanted| !exists(wanted)) {
        Some(missing) => Err(Error::new(format!("--function: there is no function named `{missing}`"))),
        None => Ok(()),
    }
}

/// What may be added to something of this size, where the user has set a limit.
pub(super) fn allowance(options: &Options, size: usize) -> Option<i64> {
    options.max_growth.map(|factor| growth(factor, size))
}

pub(super) fn growth(factor: f64, size: usize) -> i64 {
    ((factor - 1.0) * size as f64) as i64
}

/// For a module of this many instructions, whose format has this many names left.
pub(super) fn budget(options: &Options, instructions: usize, names: u64) -> Budget {
    Budget::new(allowance(options, instructions).map_or(DEFAULT_ALLOWANCE, |share| share as u64), names)
}

/// How a loop was unrolled, and by how much. One that is never reached counts as unrolled in full.
pub(super) fn unrolling(outcome: &Outcome) -> Option<(Scheme, u64)> {
    outcome.unrolled.or(outcome.declined.is_none().then_some((Scheme::Full, 0)))
}
