//! Jams the outer loops of a whole function as their hints ask. No timing model has a say.

use crate::analysis::{Loop, loops_of, validate};
use crate::error::Error;
use crate::ir::{Block, Function};
use crate::machine::TypedTarget;
use crate::options::Pass;
use crate::options::tuning::{MOST_JAMMED_KERNEL, MOST_JAMMED_NEST, MOST_REQUESTED_LANES, USUAL_JAM_FACTORS};
use crate::pass::whole_function::{Host, JamOutcome, PassOutcome, WholeFunction};
use crate::remark::{Bug, Failure, Obstacle, Reason};
use crate::rewrite::{JammedFunction, TypedNest};

/// Outer loops come first. One that is jammed takes all the loops within it along.
pub(in crate::pass) fn jam_function(whole: &mut WholeFunction, host: &mut dyn Host) -> Result<bool, Error> {
    let source = whole.function.clone();
    let mut jammed: Vec<&Loop> = Vec::new();
    let loops = loops_of(&source);
    for the_loop in &loops {
        let header = the_loop.header;
        let hints = source.blocks[header].marks.stated_hints();
        let Some(target) = host.typed_target() else { break };
        let outcome = if jammed.iter().any(|outer| outer.contains(header)) {
            JamOutcome::Enclosed { is_marked: hints.asks_to_jam() }
        } else if !hints.asks_to_jam() {
            continue;
        } else {
            match jam(whole, header, target) {
                Ok((factor, JammedFunction { function, overlap_tests, new_instructions })) => {
                    whole.function = function;
                    whole.budget.instructions -= new_instructions;
                    jammed.push(the_loop);
                    JamOutcome::Jammed { factor: factor as u64, overlap_tests }
                }
                Err(failure) => JamOutcome::Left(failure),
            }
        };
        host.record(&source, PassOutcome::Jammed { header, outcome })?;
    }
    Ok(!jammed.is_empty())
}

/// Returns the factor too. The result fits the budget.
fn jam(whole: &WholeFunction, header: Block, target: &dyn TypedTarget) -> Result<(i64, JammedFunction), Failure> {
    let function = &whole.function;
    // Jamming an earlier nest has added blocks, but has kept the numbers of the others.
    let loops = loops_of(function);
    let the_loop = loops.iter().find(|own| own.header == header).ok_or(Bug("jamming has lost a loop".into()))?;
    let hints = function.blocks[header].marks.stated_hints();
    let refusals = [
        (!whole.options.runs(Pass::UnrollAndJam), Reason::NotAsked),
        (hints.held, Reason::Bisected),
        (the_loop.innermost, Reason::Nest(Obstacle::NoInnerLoop)),
        (hints.dont_copy, Reason::NoCopies),
        (hints.jam_factor.is_some_and(|factor| factor > MOST_REQUESTED_LANES), Reason::Nest(Obstacle::Factor)),
        (size(function, the_loop) > MOST_JAMMED_NEST, Reason::Nest(Obstacle::Size)),
    ];
    if let Some((_, reason)) = refusals.into_iter().find(|(applies, _)| *applies) {
        return Err(reason.into());
    }

    let nest = TypedNest::lift(function, the_loop, target)?;
    let mut refusal = Reason::Nest(Obstacle::Size);
    for factor in factors(&nest, hints.jam_factor) {
        if nest.constant_trips().is_some_and(|trips| trips < factor) {
            refusal = Reason::Nest(Obstacle::FewTrips);
            continue;
        }
        match nest.jammed(factor) {
            Ok(jammed) if jammed.new_instructions > whole.budget.instructions => refusal = Reason::GrowthLimit,
            Ok(jammed) => {
                validate(&jammed.function).map_err(Bug)?;
                return Ok((factor, jammed));
            }
            Err(obstacle) => refusal = Reason::Nest(obstacle),
        }
    }
    Err(refusal.into())
}

fn size(function: &Function, the_loop: &Loop) -> usize {
    the_loop.blocks.iter().map(|&block| function.blocks[block].insts.len() + 1).sum()
}

/// Those to try, the best first. A stated factor is never changed.
fn factors(nest: &TypedNest, stated: Option<u32>) -> Vec<i64> {
    if let Some(factor) = stated {
        return vec![factor.into()];
    }
    let [usual, least] = USUAL_JAM_FACTORS;
    let is_small = usual as usize * nest.tree.kernel_size() <= MOST_JAMMED_KERNEL;
    if is_small { vec![usual, least] } else { vec![least] }
}
