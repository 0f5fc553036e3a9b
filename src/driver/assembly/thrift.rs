//! Settles which of a region's offers are worth their bytes, and how much its gains count beside those of others.

use super::importance::Importance;
use super::offers::{Offer, Offers};
use super::usage::{LoopUsage, RegionUsage};
use crate::options::tuning::{
    HOT_FUNCTION_WEIGHT, LEAST_GAIN_PER_BYTE, LEAST_GAIN_PER_FLASH_BYTE, MINOR_LOOP_WEIGHT, PROFILED_WEIGHT,
};
use crate::options::{Options, Pass};
use crate::remark::Reason;

pub(super) struct Thrift<'a> {
    /// As they hold in the region.
    pub options: &'a Options,
    pub function: &'a str,
    pub usage: &'a RegionUsage,
    pub importance: Importance,
    pub is_in_cold_section: bool,
    pub is_microcontroller: bool,
    /// How much a gain counts at this level of effort.
    pub keenness: f64,
    /// The cycles of an iteration as it stands, if it is a loop that the model can price.
    pub cycles_before: Option<f64>,
    /// Those of the whole profile.
    pub all_cycles: u64,
}

/// Drops the offers that are not `wanted`. `why` is the reason if none is left.
fn keep_only(offers: &mut Offers, why: Reason, wanted: impl Fn(&Offer) -> bool) {
    let Ok(all) = offers else { return };
    all.retain(wanted);
    if all.is_empty() {
        *offers = Err(why.into());
    }
}

/// The same, but an offer that adds nothing always stays.
pub(super) fn keep(offers: &mut Offers, why: Reason, may_grow: impl Fn(&Offer) -> bool) {
    keep_only(offers, why, |offer| offer.patch.added_bytes <= 0 || may_grow(offer));
}
/// The share of a loop's cycles that a gain saves. That is `1 - exp(-gain)`, in arithmetic that is the same everywhere.
fn share_saved(gain: f64) -> f64 {
    let root = 1.0 + gain / 4.0;
    1.0 - 1.0 / (root * root * root * root)
}

fn pays(offer: &Offer, weight: f64) -> bool {
    offer.summary.gain * weight >= LEAST_GAIN_PER_BYTE * offer.patch.added_bytes as f64
}

impl Thrift<'_> {
    /// Returns the weight of the gains that are left.
    pub fn apply(&self, offers: &mut Offers) -> f64 {
        let options = self.options;
        let is_hot = options.of_function(self.function).is_some_and(|own| own.hot);
        let is_demanded =
            |offer: &Offer| offer.summary.is_mandatory || offer.summary.replaced > 0 && options.splits_all();

        if options.max_total_bytes.is_some() {
            let grant = if let RegionUsage::Ran(usage) = self.usage { usage.grant } else { 0 };
            let why = if matches!(self.usage, RegionUsage::Cold) { Reason::Cold } else { Reason::TotalLimit };
            keep(offers, why, |offer| offer.patch.added_bytes as u64 <= grant);
        }
        let has_run = matches!(self.usage, RegionUsage::Ran(_));
        if self.is_in_cold_section && !is_hot && !has_run && !options.has_schedule_comments() {
            keep_only(offers, Reason::ColdSection, is_demanded);
        }
        match self.usage {
            // The user's word counts for more than a run that may have missed the function.
            RegionUsage::Cold if !is_hot => keep(offers, Reason::Cold, is_demanded),
            RegionUsage::Ran(usage) => {
                let weight = self.weigh(usage, offers) * if is_hot { HOT_FUNCTION_WEIGHT } else { 1.0 };
                keep(offers, Reason::Cold, |offer| pays(offer, weight) || is_demanded(offer));
                return weight * self.keenness;
            }
            _ if !is_hot && options.keeps_small(self.function) => keep(offers, Reason::ForSize, |_| false),
            _ => {}
        }

        let mut weight = self.keenness;
        if is_hot {
            weight *= HOT_FUNCTION_WEIGHT;
        }
        // Who sets a limit has said what the bytes are worth.
        let has_limit = options.max_bytes.is_some() || options.max_growth.is_some();
        if self.importance.takes_leftovers && !is_hot && !has_limit && !options.has_schedule_comments() {
            let is_unguarded = |offer: &Offer| offer.summary.break_even.is_none_or(|trips| trips <= 1);
            keep(offers, Reason::Leftovers, |offer| is_unguarded(offer) || is_demanded(offer));
        }
        if self.is_microcontroller && !has_limit && !options.has_schedule_comments() {
            weight *= self.importance.share * LEAST_GAIN_PER_BYTE / LEAST_GAIN_PER_FLASH_BYTE;
            // A hardware loop takes about the bytes of the counter that it replaces.
            let is_slight = |offer: &Offer| offer.summary.pass == Pass::HardwareLoops;
            keep(offers, Reason::NotWorthBytes, |offer| pays(offer, weight) || is_slight(offer) || is_demanded(offer));
        } else if self.importance.is_minor {
            weight *= MINOR_LOOP_WEIGHT;
        }
        weight
    }

    /// Restates each gain as the share of the loop's cycles that it saves, and returns the weight of that loop.
    fn weigh(&self, usage: &LoopUsage, offers: &mut Offers) -> f64 {
        for offer in offers.iter_mut().flatten() {
            offer.summary.gain = share_saved(offer.summary.gain).max(f64::MIN_POSITIVE);
        }
        // The profile may be of a build in which the loop is fast already.
        let trips: f64 = usage.histogram.iter().map(|own| own.trips as f64 * own.entries as f64).sum();
        let cycles = (trips * self.cycles_before.unwrap_or(0.0)).max(usage.cycles as f64);
        PROFILED_WEIGHT * cycles.max(1.0) / self.all_cycles.max(1) as f64
    }
}
