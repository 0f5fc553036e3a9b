//! Unrolls a counted loop of any number of blocks.
//!
//! ```text
//! head: a                     head:  a b c  a b c  a b c  a b c
//!       if p: b         =>           advance the pointers; count
//!       c; count
//! ```
//!
//! Legal when the count is known on entry. Exits that no guard rules out stay in every copy, and nothing changes its order.

use super::context::Context;
use super::cost_model::{CostModel, worthwhile};
use super::finish::{finish, first_with_registers, saving_choices};
use super::subject::LoopSubject;
use crate::options::Pass;
use crate::options::tuning::{MAX_MINOR_UNROLL_FACTOR, MAX_UNROLL_FACTOR, MAX_UNROLLED_BODY};
use crate::remark::{Failure, Reason, UnlessBug};
use crate::rewrite::{FastPath, ReducedLoop, Rewrite, Summary, VersioningParams, unroll};

pub(super) fn unroll_loop(subject: &LoopSubject) -> Result<Vec<Rewrite>, Failure> {
    let Some(reduced) = &subject.reduced else { return Ok(Vec::new()) };
    let context = subject.context.greedy();
    let cost_model = &subject.cost_model;
    // The pipeliner unrolls a straight loop itself, and a schedule of one stage is plain unrolling.
    if reduced.counted.is_straight() && context.options.runs(Pass::Pipeline) {
        return Ok(Vec::new());
    }

    let mut rewrites = Vec::new();
    let mut last = Reason::TooLarge { limit: MAX_UNROLLED_BODY / 2 }.into();
    for factor in factors(context, reduced, cost_model, MAX_UNROLLED_BODY)?.into_iter().filter(|&factor| factor > 1) {
        let build = |&saves: &bool| unroll_by(context, reduced, cost_model, factor, saves);
        match first_with_registers(saving_choices(reduced), build).unless_bug()? {
            Ok(rewrite) => rewrites.push(rewrite),
            Err(declined) => last = declined,
        }
    }
    if rewrites.is_empty() {
        return Err(cost_model.refusal(last).into());
    }
    Ok(worthwhile(rewrites, |rewrite| (rewrite.size(), rewrite.summary.gain)))
}

fn unroll_by(
    context: Context,
    reduced: &ReducedLoop,
    cost_model: &CostModel,
    factor: u32,
    saves: bool,
) -> Result<Rewrite, Failure> {
    let promised = context.options.promised_trips();
    let build = |threshold: u64| {
        let versioning =
            VersioningParams { unroll: factor, stages: 1, threshold, promised, saves, ..VersioningParams::default() };
        let fast = FastPath::open(context.function.clone(), reduced, versioning, &[]);
        Ok(fast.and_then(unroll).ok_or(Reason::NoGain)?)
    };
    let summary = Summary { unroll: factor, ..Summary::of(Pass::Unroll) };
    finish(context, cost_model, CostModel::gain, summary, 0, &build)
}

/// The factors worth trying: powers of two, which leave no remainder on the usual lengths, and what suits a known
/// count. The first is 1, and the others make bodies of `max_body` instructions at most.
pub(super) fn factors(
    context: Context,
    reduced: &ReducedLoop,
    cost_model: &CostModel,
    max_body: usize,
) -> Result<Vec<u32>, Reason> {
    let counted = reduced.counted;
    let trips = cost_model.shortest();
    if trips < 2 {
        return Err(Reason::FewTrips(trips));
    }

    let size: usize = counted.the_loop().blocks.iter().map(|&block| counted.function.blocks[block].insts.len()).sum();
    let largest = if context.profile.minor { MAX_MINOR_UNROLL_FACTOR } else { MAX_UNROLL_FACTOR };
    let mut factors = vec![1];
    for factor in 2..=largest {
        let divides = counted.count.known().is_some_and(|known| known % u64::from(factor) == 0);
        let fits = u64::from(factor) <= trips && size * factor as usize <= max_body;
        if (factor.is_power_of_two() || divides) && fits {
            factors.push(factor);
        }
    }
    Ok(factors)
}
