//! Guesses how a function's time is shared among its loops, where no profile says.

use std::collections::BTreeMap;

use super::usage::{mix_of, unroll_factor};
use crate::analysis::LoopAnalysis;
use crate::format::asm::{AsmRegion, Program};
use crate::options::tuning::{DEPTH_WEIGHT, MINOR_LOOP_WEIGHT};
use crate::pass;

#[derive(Clone, Copy)]
pub(super) struct Importance {
    /// It mostly takes the remainder or the overlapping case of another loop, and so runs little.
    pub is_minor: bool,
    /// It comes straight after such a loop.
    pub takes_leftovers: bool,
    /// Of the time in the function's innermost loops.
    pub share: f64,
}

/// Whether the `later` loop does once what the loop before it does several times.
fn is_remainder(file: &Program, earlier: &AsmRegion, later: &AsmRegion) -> bool {
    let unrolled = mix_of(file, earlier);
    let single = mix_of(file, later);
    // Too many loops only load and store for that to tell.
    let computes = single.multiplies + single.floating_or_vector > 0;
    let is_multiple =
        |factor: u64| u64::from(unrolled.floating_or_vector) == factor * u64::from(single.floating_or_vector);
    let factor = unroll_factor(unrolled, single).filter(|&factor| factor > 1 && is_multiple(factor));
    computes && factor.is_some() && earlier.depth == later.depth && !earlier.has_call
}

/// One for each region of a function. `loops` has the analysis of each that is lifted whole.
pub(super) fn importances(file: &Program, regions: &[AsmRegion], loops: &[Option<LoopAnalysis>]) -> Vec<Importance> {
    let elements: Vec<u64> = loops.iter().map(|analysis| analysis.as_ref().map_or(0, pass::elements)).collect();
    let mut widest_at_depth = BTreeMap::<u32, u64>::new();
    for (region, &own) in regions.iter().zip(&elements) {
        let widest = widest_at_depth.entry(region.depth).or_default();
        *widest = own.max(*widest);
    }

    let mut all = Vec::new();
    let mut total = 0.0;
    let mut earlier = None;
    for (region, &own) in regions.iter().zip(&elements) {
        let mut is_minor = own < widest_at_depth[&region.depth];
        let mut weight = DEPTH_WEIGHT.saturating_pow(region.depth.min(8)) as f64;
        let takes_leftovers = region.innermost
            && earlier.replace((region, own)).is_some_and(|(earlier, its)| {
                earlier.depth == region.depth && 0 < own && own < its || is_remainder(file, earlier, region)
            });
        is_minor |= takes_leftovers;
        if is_minor {
            weight *= MINOR_LOOP_WEIGHT;
        }
        if region.innermost {
            total += weight;
        }
        all.push(Importance { is_minor, takes_leftovers, share: weight });
    }
    for importance in &mut all {
        importance.share /= importance.share.max(total);
    }
    all
}
