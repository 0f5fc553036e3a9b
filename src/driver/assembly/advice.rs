//! Works out what the lack of facts costs each loop, by planning it again as if they were there.

use std::collections::BTreeSet;

use super::choice::{Choice, choose};
use super::planner::FilePlanner;
use crate::error::Error;
use crate::format::asm::Preprocessed;
use crate::machine::Cpu;
use crate::options::tuning::LEAST_ADVISED_SPEED_UP;
use crate::options::{Effort, Options};
use crate::remark::Reason;
use crate::report::{LoopReport, Remark};

/// Notes in each loop's report what `--assume-ordinary` would gain there.
pub(super) fn advise(text: &Preprocessed, cpu: &Cpu, options: &Options, choice: &mut Choice) -> Result<(), Error> {
    let lacking = choice.regions.iter().map(|region| &region.report).filter(|report| report.lacks_facts);
    let functions: BTreeSet<String> = lacking.map(|report| report.function.clone()).collect();
    if functions.is_empty() || options.omits_advice || options.has_schedule_comments() {
        return Ok(());
    }

    // A greedy search finds most of the gain, at a small part of the cost of the user's own.
    let options = Options {
        assume_ordinary: true,
        effort: Effort::Fast,
        functions: functions.into_iter().collect(),
        progress: None,
        ..options.uninspected()
    };
    let file = text.read_with(&options)?;
    let planned = FilePlanner::new(&file, cpu, &options, false)?.plan(&[])?;
    let trial = choose(&file, planned, &options);

    for (own, tried) in choice.regions.iter_mut().zip(&trial.regions) {
        if own.report.lacks_facts && tried.report.rewrite.is_some() {
            note_gain(&mut own.report, &tried.report);
        }
    }
    Ok(())
}

fn note_gain(own: &mut LoopReport, tried: &LoopReport) {
    if let (Some(now), Some(then)) = (own.cycles_after.or(own.cycles_before), tried.cycles_after)
        && then * LEAST_ADVISED_SPEED_UP < now
    {
        own.cycles_if_ordinary = Some(then);
    }
    // The first three would stand in the way of the better rewrite too, and the others warn against the promise.
    let kept = [Reason::GrowthLimit, Reason::Bisected, Reason::ColdSection, Reason::DelayLoop, Reason::Polling];
    let stays = |remark: &Remark| kept.iter().any(|reason| remark.gives(reason));
    if own.remark.as_ref().is_some_and(|remark| !stays(remark)) && !own.has_bug() {
        own.remark = Some(Remark::new(&Reason::NoFacts.into(), own.line));
    }
}
