//! Runs the rows of the table on one piece of code. It times them, dumps what they make, and gathers their offers.

use super::context::{Assessment, Context};
use super::dump::{described, dump_input, dumped};
use super::encode::original_cycles;
use super::legality::untouchable;
use super::subject::{BlockSubject, LoopSubject, Transformed};
use super::table::{PASSES, PassKind};
use super::whole_function::{Host, WholeFunction};
use crate::analysis::{FunctionAnalysis, LoopAnalysis};
use crate::error::Error;

use crate::options::tuning::NEAR_BOUND;
use crate::options::{DumpPoint, Options, Pass};
use crate::remark::{Bug, Declined, Failure, Reason, UnlessBug};
use crate::rewrite::Rewrite;

pub(crate) struct LoopPlan {
    pub assessment: Option<Assessment>,
    /// Alternatives, of which the driver takes at most one.
    pub rewrites: Result<Vec<Rewrite>, Failure>,
}

/// What some rows have come to.
struct Gathered {
    rewrites: Vec<Rewrite>,
    /// The reason of the last row that gave one.
    declined: Declined,
}

fn is_enabled(&(pass, kind): &(Pass, PassKind), options: &Options) -> bool {
    match kind {
        PassKind::Annotated(_) => options.has_schedule_comments(),
        _ => options.runs(pass),
    }
}

/// Whether any pass may run that builds a new loop.
pub(crate) fn makes_fast_paths(options: &Options) -> bool {
    PASSES.iter().any(|row| matches!(row.1, PassKind::FastPath(_)) && is_enabled(row, options))
}

/// Asks each pass what it offers for a loop of the context's function.
pub(crate) fn plan_loop(context: Context, analysis: &LoopAnalysis) -> LoopPlan {
    let options = context.options;
    dump_input(options, &context.profile, context.function);
    let (subject, assessment) = options.timed("analyses", || {
        let before = original_cycles(context, &analysis.the_loop.longest_path(context.function));
        let subject = LoopSubject::new(context, analysis, before);
        let assessment = subject.assess();
        (subject, assessment)
    });
    let rewrites = offers(&subject, assessment.as_ref());
    LoopPlan { assessment, rewrites }
}

/// All the rewrites on offer, or the most telling reason why there is none.
fn offers(subject: &LoopSubject, assessment: Option<&Assessment>) -> Result<Vec<Rewrite>, Failure> {
    let options = subject.context.options;
    if let Some(declined) = untouchable(subject.analysis, options) {
        return Err(declined.into());
    }
    let rows: Vec<_> = PASSES.iter().copied().filter(|row| is_enabled(row, options)).collect();
    let Gathered { rewrites, mut declined } = run_rows(subject, &rows)?;
    if !rewrites.is_empty() {
        return Ok(rewrites);
    }

    // What rules out every fast path says more than what any one pass has found.
    if subject.reduced.is_none() && makes_fast_paths(options) {
        declined = subject.barrier.clone().unwrap_or(Reason::NotCounted.into());
    }
    let is_near_bound = options.runs_any([Pass::Schedule, Pass::Unroll, Pass::Pipeline])
        && assessment.is_some_and(|assessment| assessment.cycles <= assessment.bound.cycles * NEAR_BOUND);
    if is_near_bound && !matches!(declined.reason, Reason::NotAsked | Reason::Barrier | Reason::InHardware) {
        return Err(Reason::AtBound.into());
    }
    Err(declined.into())
}

fn run_rows(subject: &LoopSubject, rows: &[(Pass, PassKind)]) -> Result<Gathered, Bug> {
    let Context { options, profile, .. } = subject.context;
    let mut gathered = Gathered { rewrites: Vec::new(), declined: Reason::NotAsked.into() };
    for (index, &(pass, kind)) in rows.iter().enumerate() {
        let offered = match kind {
            PassKind::InPlace(run) | PassKind::FastPath(run) | PassKind::Annotated(run) => {
                let offered = options.timed(pass.name(), || run(subject));
                options.dump(DumpPoint::Pass(pass), &profile, || described(offered.as_deref()));
                offered
            }
            PassKind::Transform(run) => {
                let transformed = options.timed(pass.name(), || run(subject));
                options.dump(DumpPoint::Pass(pass), &profile, || match &transformed {
                    Ok(transformed) => dumped(&transformed.function),
                    Err(failure) => described(Err(failure)),
                });
                match transformed {
                    Ok(transformed) => Ok(run_later_rows(subject, pass, transformed, &rows[index + 1..])?),
                    Err(failure) => Err(failure),
                }
            }
            PassKind::Nest(_) | PassKind::Block(_) | PassKind::Function(_) => continue,
        };

        match offered.unless_bug()? {
            // No later row may offer a loop that lacks a change which the user demands.
            Ok(rewrites) if rewrites.iter().any(|rewrite| rewrite.summary.is_mandatory) => {
                return Ok(Gathered { rewrites, ..gathered });
            }
            Ok(rewrites) => gathered.rewrites.extend(rewrites),
            Err(declined) => gathered.declined = declined,
        }
    }
    Ok(gathered)
}

/// What the later rows offer for a transformed loop, and then the transform's own offer.
fn run_later_rows(
    source: &LoopSubject,
    pass: Pass,
    transformed: Transformed,
    rows: &[(Pass, PassKind)],
) -> Result<Vec<Rewrite>, Bug> {
    let mut context = Context { function: &transformed.function, ..source.context };
    context.profile.transformed_by = Some(pass);
    let options = context.options;
    let whole = options.timed("analyses", || FunctionAnalysis::new(context.function));
    let analysis = whole.first_loop().ok_or(Bug("a transform has lost its loop".into()))?;

    let mut rewrites = Vec::new();
    if untouchable(&analysis, options).is_none() {
        // Gains still count from the loop as the input has it.
        let subject =
            options.timed("analyses", || LoopSubject::new(context, &analysis, source.cost_model.before.clone()));
        let rows: Vec<_> = rows.iter().copied().filter(|(_, kind)| !matches!(kind, PassKind::InPlace(_))).collect();
        rewrites = run_rows(&subject, &rows)?.rewrites;
    }
    for rewrite in &mut rewrites {
        rewrite.summary.replaced += transformed.replaced;
    }
    rewrites.extend(transformed.in_place);
    Ok(rewrites)
}

/// Plans an outer loop together with the loops within it.
pub(crate) fn plan_nest(context: Context) -> Result<Vec<Rewrite>, Failure> {
    let Context { function, options, profile, .. } = context;
    dump_input(options, &profile, function);
    for row in PASSES.iter().filter(|row| is_enabled(row, options)) {
        if let (pass, PassKind::Nest(run)) = *row {
            let offered = options.timed(pass.name(), || run(context));
            options.dump(DumpPoint::Pass(pass), &profile, || described(offered.as_deref()));
            return offered;
        }
    }
    Err(Reason::NotAsked.into())
}

/// Plans code that holds no loop: a stretch of an outer loop, of a loop with calls, or of no loop at all.
pub(crate) fn plan_block(context: Context) -> Result<Rewrite, Failure> {
    let Context { function, options, profile, .. } = context;
    dump_input(options, &profile, function);
    let subject = options.timed("analyses", || BlockSubject::new(context)).ok_or(Reason::NoGain)?;
    for row in PASSES.iter().filter(|row| is_enabled(row, options)) {
        let (pass, PassKind::Block(run)) = *row else { continue };
        let offered = options.timed(pass.name(), || run(&subject));
        options.dump(DumpPoint::Pass(pass), &profile, || described(offered.as_ref().map(Option::as_slice)));
        if let Some(rewrite) = offered? {
            return Ok(rewrite);
        }
    }
    Err(Reason::NotAsked.into())
}

/// Runs the passes that the host admits, and returns those that have changed the function.
pub(crate) fn run_on_function(whole: &mut WholeFunction, host: &mut dyn Host) -> Result<Vec<Pass>, Error> {
    let options = whole.options;
    let name = whole.name;
    dump_input(options, &name, &whole.function);
    let mut changed_by = Vec::new();
    for &(pass, kind) in PASSES {
        let PassKind::Function(run) = kind else { continue };
        if !host.admits(pass, &whole.function)? {
            continue;
        }
        let has_changed = options.timed(pass.name(), || run(whole, host))?;
        options.dump(DumpPoint::Pass(pass), &name, || {
            if has_changed { dumped(&whole.function) } else { "; no change\n".into() }
        });
        if has_changed {
            changed_by.push(pass);
        }
    }
    Ok(changed_by)
}
