//! Sets what is offered for a whole nest against what is offered for the loops within it.

use super::importance::Importance;
use super::offers::{Offers, RegionPlanner};
use super::planner::PlannedRegion;
use super::usage::RegionUsage;
use crate::machine::Cpu;
use crate::options::tuning::{MINOR_LOOP_WEIGHT, WORTH_MORE_CODE};
use crate::remark::{Failure, Obstacle, Reason};

/// A loop within a nest, which is planned already.
pub(super) struct Inner<'a> {
    pub planned: &'a PlannedRegion,
    pub usage: &'a RegionUsage,
    pub importance: Importance,
}

/// Adds to an outer loop's `offers` those for its whole nest that beat the inner loops' own. If there are any, returns
/// how much the nest matters, which is as much as those loops do together.
pub(super) fn weigh_nest(
    planner: &RegionPlanner,
    inner: &[Inner],
    offers: &mut Offers,
) -> Option<(RegionUsage, Importance)> {
    if inner.iter().any(|it| it.planned.is_skipped) {
        return None;
    }
    if inner.iter().any(|it| it.planned.is_jammed()) {
        explain(offers, Reason::Nest(Obstacle::Encloses));
        return None;
    }
    let usage = RegionUsage::together(inner.iter().filter(|it| it.planned.report.innermost).map(|it| it.usage));
    let histogram = if let RegionUsage::Ran(ran) = &usage { &ran.histogram[..] } else { &[] };
    let mut inner_offers = inner.iter().flat_map(|it| it.planned.offers.iter().flatten());
    let has_inner_guards =
        !planner.cpu.is_microcontroller() && inner_offers.any(|offer| offer.summary.break_even.is_some());
    let mut whole = match planner.plan_nest(histogram, has_inner_guards)? {
        Ok(whole) => whole,
        Err(Failure::Declined(declined)) => {
            if matches!(declined.reason, Reason::Nest(_) | Reason::Reach) {
                explain(offers, declined.reason);
            }
            return None;
        }
        Err(failure) => {
            *offers = Err(failure);
            return None;
        }
    };
    let major = || inner.iter().filter(|it| it.planned.report.innermost && !it.importance.is_minor);
    let best = major().map(|it| it.planned.best_gain).fold(0.0, f64::max);
    whole.retain(|offer| offer.summary.gain >= best + WORTH_MORE_CODE);
    if whole.is_empty() {
        explain(offers, Reason::Nest(Obstacle::Outdone));
        return None;
    }

    whole.extend(std::mem::replace(offers, Ok(Vec::new())).into_iter().flatten());
    *offers = Ok(whole);
    let share = major().map(|it| it.importance.share).sum::<f64>().min(1.0);
    Some((usage, Importance { is_minor: false, takes_leftovers: false, share }))
}

/// Where nothing else is offered for an outer loop, what keeps it from being jammed says the most.
fn explain(offers: &mut Offers, why: Reason) {
    if let Err(Failure::Declined(_)) = offers {
        *offers = Err(why.into());
    }
}

/// Behind a jammed nest, a loop runs only for the trips that are left over and for the calls that are turned away.
pub(super) fn demote(inner: &mut PlannedRegion, cpu: &Cpu) {
    inner.weight *= MINOR_LOOP_WEIGHT;
    if cpu.is_microcontroller() {
        super::thrift::keep(&mut inner.offers, Reason::NotWorthBytes, |_| false);
    }
}
