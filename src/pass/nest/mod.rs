//! Chooses what to make of a nest: how many trips of its outer loop run together, and how far its inner loops unroll.
//!
//! A single loop is a nest too. It comes here where it loads what it has loaded or stored before.

mod finish;
mod price;
mod requested;

use super::context::Context;
use super::cost_model::{TripCounts, worthwhile};
use super::subject::LoopSubject;
use crate::analysis::{FlowGraph, find_loops};
use crate::facts::Volatility;
use crate::ir::Inst;
use crate::options::tuning::{
    FEWEST_NEST_TRIPS, MOST_JAMMED_KERNEL, MOST_JAMMED_NEST, MOST_UNROLLED_TRIPS, USUAL_SHARE, USUAL_WINDOW,
};
use crate::options::{DumpPoint, Pass};
use crate::remark::{Failure, Obstacle, Reason, UnlessBug};
use crate::rewrite::{JoinedNest, NestCycles, NestShape, NestTree, OtherCounts, Rewrite, lift_nest};
use finish::{FinishedNest, finish};
use price::NestPricer;
pub(super) use requested::jam_function;

fn lift(context: Context, pass: Pass, window: Option<i64>) -> Result<NestTree, Obstacle> {
    let Context { function, options, env, profile, .. } = context;
    let is_ordinary = |inst: &Inst| match function.volatility_of(inst) {
        _ if options.keep_memory_order => false,
        Some(Volatility::Ordinary) => true,
        Some(Volatility::Volatile) => false,
        _ => options.assumes_ordinary(),
    };
    let nest = lift_nest(function, env, &is_ordinary, window);
    options.dump(DumpPoint::Pass(pass), &profile, || match &nest {
        Ok(nest) => nest.outline(),
        Err(obstacle) => format!("; not lifted: {obstacle:?}\n"),
    });
    nest
}

pub(super) fn promote_in_loop(subject: &LoopSubject) -> Result<Vec<Rewrite>, Failure> {
    let context = subject.context;
    let nest = lift(context, Pass::Promote, None).ok().filter(NestTree::repeats_accesses);
    let Some(nest) = nest else { return Ok(Vec::new()) };
    let pricer = NestPricer::of_loop(context, &nest, &subject.cost_model);
    let factors = [1, 2, 4].into_iter().filter(|&factor| factor as usize * nest.size() <= MOST_JAMMED_KERNEL);
    let rows = [factors.map(|factor| shape(&[factor], 1)).collect()];
    // The reasons of the other passes say more of a single loop.
    Ok(offers(context, Pass::Promote, &pricer, &rows).unless_bug()?.unwrap_or_default())
}

/// `None` unless the loop can be taken as a nest, whatever kind its accesses are.
pub(crate) fn price_nest(context: Context) -> Option<NestCycles> {
    let nest = lift_nest(context.function, context.env, &|_| true, None).ok()?;
    Some(NestPricer::of_nest(context, &nest).as_it_stands())
}

pub(super) fn unroll_and_jam(context: Context) -> Result<Vec<Rewrite>, Failure> {
    let whole = lift(context, Pass::UnrollAndJam, None).map_err(|obstacle| Reason::Nest(obstacle).into());
    match whole.and_then(|nest| jam_whole(context, nest)) {
        // Of the many versions that a compiler has made of a window's loops, those for short counts are all that matter.
        Err(Failure::Declined(declined)) => jam_window(context)?.ok_or(declined.into()),
        outcome => outcome,
    }
}

/// The count that nearly all entries of the inner loop have had, if it is short.
fn usual_count(histogram: &[TripCounts]) -> Option<i64> {
    let entries: u64 = histogram.iter().map(|counts| counts.entries).sum();
    let usual = histogram.iter().find(|counts| counts.entries as f64 >= USUAL_SHARE * entries as f64)?;
    i64::try_from(usual.trips).ok().filter(|&trips| trips <= MOST_UNROLLED_TRIPS)
}

fn jam_whole(context: Context, nest: NestTree) -> Result<Vec<Rewrite>, Failure> {
    let histogram = context.profile.histogram;
    let is_window = nest.slides_window();
    let count = if histogram.is_empty() { is_window.then_some(USUAL_WINDOW) } else { usual_count(histogram) };
    if let Some(count) = count.filter(|_| nest.innermost_loops() == 1) {
        let mut short = nest.clone();
        short.fix_counts(count, if is_window { 2 } else { 1 }, OtherCounts::Kept, context.env.machine.word());
        if let Ok(rewrites) = jam(context, &short).unless_bug()? {
            return Ok(rewrites);
        }
    }
    jam(context, &nest)
}

fn jam_window(context: Context) -> Result<Option<Vec<Rewrite>>, Failure> {
    let loops = find_loops(&FlowGraph::of(context.function));
    let depth = |header| loops.iter().filter(|outer| outer.contains(header)).count();
    // Rows and columns, of the image and of the window.
    let levels = loops.iter().map(|inner| depth(inner.header)).max().unwrap_or(0) + context.profile.depth as usize - 1;
    let lifted = (levels >= 4).then(|| lift(context, Pass::UnrollAndJam, Some(USUAL_WINDOW)).ok()).flatten();
    let Some(mut nest) = lifted.filter(NestTree::slides) else { return Ok(None) };
    nest.fix_counts(USUAL_WINDOW, 2, OtherCounts::Refused, context.env.machine.word());
    Ok(jam(context, &nest).unless_bug()?.ok())
}

fn jam(context: Context, nest: &NestTree) -> Result<Vec<Rewrite>, Failure> {
    let pricer = NestPricer::of_nest(context, nest);
    let mut rows = Vec::new();
    for factors in [&[2][..], &[4, 2], &[8, 2]] {
        // The checker finds the count of such a loop only at its start.
        let factors = if nest.has_run_time_step() { &factors[..1] } else { factors };
        let lanes = factors[0] as usize;
        let fits = |&unroll: &i64| {
            lanes * nest.size() <= MOST_JAMMED_NEST
                && lanes * unroll as usize * nest.kernel_size() <= MOST_JAMMED_KERNEL
        };
        rows.push([1, 2, 4].into_iter().filter(fits).map(|unroll| shape(factors, unroll)).collect());
    }
    offers(context, Pass::UnrollAndJam, &pricer, &rows)
}

fn shape(factors: &[i64], unroll: i64) -> NestShape {
    NestShape { factors: factors.to_vec(), unroll, keeps_loads: true, fewest_trips: FEWEST_NEST_TRIPS }
}

/// Within each row and from row to row the shapes grow, so the first that does not come through ends its row.
fn offers(context: Context, pass: Pass, pricer: &NestPricer, rows: &[Vec<NestShape>]) -> Result<Vec<Rewrite>, Failure> {
    let nest = &JoinedNest::new(pricer.nest, context.env).map_err(Reason::Nest)?;
    let mut finished: Vec<FinishedNest> = Vec::new();
    let mut refusal = Reason::Nest(Obstacle::Size).into();
    let mut longest_row = usize::MAX;
    for row in rows {
        let known = finished.len();
        for shape in row.iter().take(longest_row) {
            let own = finish(context, nest, shape, pricer).unless_bug()?;
            context.options.dump(DumpPoint::Pass(pass), &context.profile, || match &own {
                Ok(own) => format!("; {shape:?}: {} instructions, speed-ups {:.2?}\n", own.size(), own.speed_ups),
                Err(declined) => format!("; {shape:?}: {:?}\n", declined.reason),
            });
            let own = match own {
                Ok(own) => own,
                Err(declined) => {
                    refusal = declined;
                    break;
                }
            };
            let smaller = finished[known..].last();
            // There is nothing more to unroll, in the later rows either.
            if smaller.is_some_and(|smaller| smaller.size() == own.size()) {
                longest_row = finished.len() - known;
                break;
            }
            // Where unrolling an inner loop loses, unrolling it further loses more.
            if shape.unroll > 1 && smaller.is_some_and(|smaller| own.mean_gain() < smaller.mean_gain()) {
                break;
            }
            finished.push(own);
        }
        if finished.len() == known {
            break;
        }
    }

    if !finished.is_empty() {
        refusal = Reason::Nest(Obstacle::NoGain).into();
    }
    let gaining = finished.into_iter().filter_map(|own| Some((own.gain()?, own))).collect();
    let mut rewrites = Vec::new();
    for (_, own) in worthwhile(gaining, |(gain, own): &(f64, FinishedNest)| (own.size(), *gain)) {
        match own.into_rewrite(context, pass, nest, pricer).unless_bug()? {
            Ok(rewrite) => rewrites.push(rewrite),
            Err(declined) => refusal = declined,
        }
    }
    if rewrites.is_empty() { Err(refusal.into()) } else { Ok(rewrites) }
}
