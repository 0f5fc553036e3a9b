//! The job for an assembly file.

mod advice;
mod allowance;
mod choice;
mod detail;
mod importance;
mod nests;
mod offers;
mod planner;
mod proof;
mod read;
#[cfg(test)]
mod tests;
mod thrift;
mod usage;

use crate::driver::outcome::Optimized;
use crate::error::Error;
use crate::format::asm::Preprocessed;
use crate::options::Options;
use advice::advise;
use choice::{choose, quotas};
use planner::FilePlanner;
use proof::prove;
pub(super) use read::{cpu_for, read};

/// With `explains`, each loop that was asked for gets its `detail`.
pub(super) fn optimize(input: &[u8], options: &Options, explains: bool) -> Result<Optimized, Error> {
    // Read: expand the source, and parse what that gives.
    let text = options.timed("preprocess", || Preprocessed::new(input, options))?;
    let (file, cpu) = options.timed("read", || read(&text, options))?;

    // Plan: lift each region, and ask the passes what they offer for it.
    let planner = FilePlanner::new(&file, &cpu, options, explains)?;
    let planned = planner.plan(&quotas(&planner)?)?;

    // Choose: spend the file's allowance on the best offers.
    let mut choice = options.timed("choose", || choose(&file, planned, options));
    if let Some(count) = options.bisect {
        choice.keep_first(&file, count);
    }

    // Prove: read the edited text back, and take back what the checker refuses.
    let edits = options.timed("prove", || prove(&mut choice, &file, options));
    let totals = choice.totals(&file);

    // The file's tables are most of the memory in use, and the advice reads it again.
    drop(file);
    options.timed("advise", || advise(&text, &cpu, options, &mut choice))?;

    // Write: carry the edits back into the source as it was written.
    let output = options.timed("write", || text.fold(edits))?;
    Ok(Optimized { output, report: choice.into_report(totals, &cpu, text.notes.clone()) })
}
