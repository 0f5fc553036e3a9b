//! Software pipelining: overlaps the iterations of a loop that has no branch inside.
//!
//! ```text
//!                                  load 0
//! head: load                 head: load i+1
//!       multiply       =>          multiply i
//!       store                      store i
//!                                  multiply n; store n
//! ```
//!
//! One way of writing the loop is one [`problem`]. A [`strategy`] finds schedules for a problem, whoever posed it, and
//! a schedule that gains becomes a [`candidate`] and then code. The planners only choose which problems to pose and
//! which strategies to spend on them.
//!
//! | Planner | Poses | Strategies |
//! |---|---|---|
//! | [`greedy`] | Each unroll factor, with and without overlap tests and saved registers | Greedy |
//! | [`anneal`] | The same with pointers followed, or a while loop | Annealing, the solver |
//! | [`annotated`] | The source's own body, for schedules as comments | Greedy |
//! | [`while_loop`] | The source's own body, with no registers to assign | Modulo |

mod anneal;
mod annotated;
mod annotation_reader;
mod candidate;
mod greedy;
mod problem;
mod strategy;
mod while_loop;

use crate::options::tuning::SPREAD_CONTROL;
use crate::pass::subject::LoopSubject;
use crate::remark::{Failure, UnlessBug};
use crate::rewrite::Rewrite;
pub(super) use annotated::annotate_or_expand;
pub(super) use while_loop::pipeline_function;

pub(super) fn pipeline_loop(subject: &LoopSubject) -> Result<Vec<Rewrite>, Failure> {
    let context = subject.context;
    let cost_model = &subject.cost_model;
    let reduced = match &subject.reduced {
        Some(reduced) if reduced.counted.is_straight() => reduced,
        None if context.budget.anneals() && subject.barrier.is_none() => return anneal::plan_while_loop(subject),
        _ => return Ok(Vec::new()),
    };

    // The greedy offers come first, so that the annealer can skip what could not beat them.
    let greedy = greedy::plan(context.greedy(), reduced, cost_model).unless_bug()?;
    if context.budget.anneals()
        && (context.budget.solves() || !meets_bound(subject, greedy.as_deref().unwrap_or_default()))
        && let Ok(mut annealed) =
            anneal::plan(context, reduced, cost_model, greedy.as_deref().unwrap_or_default()).unless_bug()?
    {
        annealed.extend(greedy.unwrap_or_default());
        return Ok(annealed);
    }
    Ok(greedy?)
}

/// Whether one of the offers takes no more than the loop's bound, but for its share of the loop control.
fn meets_bound(subject: &LoopSubject, offers: &[Rewrite]) -> bool {
    let meets = |bound: f64| offers.iter().any(|offer| offer.summary.cycles <= bound + SPREAD_CONTROL);
    subject.assess().is_some_and(|assessment| meets(assessment.bound.cycles))
}
