//! Hands the checker what the optimizer has made of a file, and takes back what it refuses.

use std::collections::BTreeSet;

use super::choice::{Choice, ChosenRegion};
use super::read::keep_for_debugging;
use crate::format::asm::{AsmWriter, Edit, Patch, Program, apply};
use crate::options::Options;
use crate::remark::{Bug, Failure, Obstacle, Reason};
use crate::verify::{DebugRuns, Finding, Premise, Verdict, check};

/// The edits, once every rewrite that is not proved has been taken back.
pub(super) fn prove(choice: &mut Choice, file: &Program, options: &Options) -> Vec<Edit> {
    loop {
        let (edits, verdict) = checked(file, choice.patches(), options);
        if verdict.is_proved() {
            for region in &mut choice.regions {
                note_proof(region, &verdict);
            }
            return edits;
        }
        let culprits = culprits(choice, file, &verdict, options);
        choice.give_up(file, culprits);
    }
}

/// The edits of these patches, and what the checker says of the file with them.
fn checked<'p>(file: &Program, patches: impl Iterator<Item = &'p Patch>, options: &Options) -> (Vec<Edit>, Verdict) {
    let edits = AsmWriter::new(file).edits(patches);
    if edits.is_empty() {
        return (edits, Verdict::default());
    }

    // The debug information that no edit touches need not be copied and read again.
    let (output, debug) = match file.source.without_debug_runs(&edits) {
        Some(abridged) => (apply(file.source.bytes, &abridged), DebugRuns::Abridged),
        None => (apply(file.source.bytes, &edits), DebugRuns::Whole),
    };
    let trace = Default::default();
    let verdict = match Program::read_version(&output, file, options, &trace) {
        Ok(after) => check(file, &after, options, debug),
        Err(error) => Verdict::unreadable(&error),
    };
    if !verdict.is_proved() {
        keep_for_debugging("LOOPWRIGHT_REFUSED", &apply(file.source.bytes, &edits));
    }
    (edits, verdict)
}

/// Enters in a rewrite's report what its proof rests on.
fn note_proof(region: &mut ChosenRegion, verdict: &Verdict) {
    let (Some(rewrite), Some(patch)) = (&mut region.report.rewrite, &region.patch) else { return };
    let in_patch = verdict.relied_on.iter().filter(|(at, _)| patch.covers(*at));
    let mut used: BTreeSet<Premise> = in_patch.map(|(_, premise)| *premise).collect();
    let of_function = verdict.conventions.iter().filter(|(name, _)| *name == region.report.function);
    used.extend(of_function.map(|(_, premise)| premise));

    let (promises, facts): (Vec<Premise>, Vec<Premise>) = used.iter().partition(|premise| premise.is_promise());
    rewrite.proved = true;
    rewrite.promises = promises.into_iter().map(|premise| premise.name().into()).collect();
    rewrite.facts = facts.into_iter().map(|premise| premise.name().into()).collect();
}

/// The regions to blame, each with the checker's finding: those whose rewrites fail by themselves; if none does, those
/// of the functions that fail; and failing that, all.
fn culprits(choice: &Choice, file: &Program, verdict: &Verdict, options: &Options) -> Vec<(usize, Failure)> {
    let mut in_failed_functions = Vec::new();
    let mut failing_alone = Vec::new();
    for (index, report, patch) in choice.rewritten() {
        let Some(finding) = verdict.about(&report.function) else { continue };
        in_failed_functions.push((index, failure(&finding)));
        if choice.rewritten().filter(|(_, other, _)| other.function == report.function).count() == 1 {
            failing_alone.push((index, failure(&finding)));
            continue;
        }
        let (_, alone) = checked(file, [patch].into_iter().chain(&choice.repairs), options);
        if let Some(finding) = alone.about(&report.function) {
            failing_alone.push((index, failure(&finding)));
        }
    }

    if !failing_alone.is_empty() {
        return failing_alone;
    }
    if !in_failed_functions.is_empty() {
        return in_failed_functions;
    }
    let finding = verdict.to_string().trim_end().replace('\n', "; ");
    choice.rewritten().map(|(index, ..)| (index, Bug(finding.clone()).into())).collect()
}

fn failure(finding: &Finding) -> Failure {
    if finding.is_past_limit { Reason::Nest(Obstacle::Cases).into() } else { Bug(finding.to_string()).into() }
}
