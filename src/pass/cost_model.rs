//! The trip counts at which a loop is priced, and what a rewrite is worth there.

use super::context::Context;
use super::encode::{as_encoded, code_bytes};
use crate::analysis::{LoopAnalysis, MinTripCount, Sum};
use crate::machine::{FlashTiming, Timing};
use crate::options::tuning::{
    FEW_TRIPS, LEAST_KEPT_SPEED, LEAST_NESTED_GAIN, LEAST_SPEED_UP, MOST_GUARD_CYCLES, NESTED_ELEMENTS,
    PRICED_ELEMENTS, WORTH_MORE_CODE,
};
use crate::remark::{Declined, Reason};
use crate::schedule::{PerModel, weight};

/// So many entries into a loop made about so many trips each.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TripCounts {
    pub trips: u64,
    pub entries: u64,
}

/// The count of the entry that the middle one of all the trips belongs to.
fn typical_trips(histogram: &[TripCounts]) -> Option<u64> {
    let trips_of = |own: &TripCounts| u128::from(own.trips) * u128::from(own.entries);
    let mut left = histogram.iter().map(trips_of).fold(0, u128::saturating_add) / 2;
    for own in histogram {
        match left.checked_sub(trips_of(own)) {
            Some(rest) if rest > 0 => left = rest,
            _ => return Some(own.trips),
        }
    }
    None
}

pub(super) struct CostModel {
    /// Ascending.
    pub trips: Vec<u64>,
    /// Counts that only bear on the ranking.
    pub short_trips: Vec<u64>,
    /// If it is not empty, a rewrite has to gain on all of these together.
    histogram: Vec<TripCounts>,
    /// Past this count it takes a guard that must not compare, and so can only tell powers of two.
    coarse_above: u64,
    /// The original's cycles for an iteration.
    pub before: PerModel<f64>,
    /// The count of an inner loop that nothing says is long.
    pub doubtful_count: Option<Sum>,
    /// What a mispredicted branch loses. The branch that leaves a loop is taken to be one.
    mispredicted: PerModel<f64>,
    /// Every entry has the same count, so the branches round a remainder are predicted.
    is_steady: bool,
    /// It is `Some` where fetch has wait states.
    flash: Option<FlashTiming>,
    /// An outer loop keeps this one in the cache, if it fits.
    is_nested: bool,
    original_bytes: usize,
}

/// The cycles that a fast path takes, under each timing.
pub(super) struct Cost {
    /// Of the code from entry to exit.
    pub bytes: usize,
    pub unroll: u64,
    pub stages: u64,
    /// For a call that the count guard turns away.
    pub guard: PerModel<f64>,
    /// From entry to exit, with one kernel iteration.
    pub shortest: PerModel<f64>,
    /// For each further one.
    pub kernel_iteration: PerModel<f64>,
}

impl CostModel {
    pub fn new(context: Context, analysis: &LoopAnalysis, before: PerModel<f64>) -> CostModel {
        let elements = elements(analysis);
        let promised = context.options.promised_trips();
        let known = analysis.count().and_then(MinTripCount::known);
        let stated = known.or(context.options.expected_trips);
        let histogram = if stated.is_some() { Vec::new() } else { context.profile.histogram.to_vec() };
        let given = stated.or(typical_trips(&histogram));
        let mut trips = match given {
            Some(trips) => vec![trips],
            None => PRICED_ELEMENTS.map(|all| all.div_ceil(elements).max(promised)).into(),
        };
        if let Some(count) = analysis.count() {
            let most = count.at_most(analysis.induction.affine_values, false);
            for trips in &mut trips {
                *trips = most.min(*trips);
            }
        }
        trips.dedup();

        let mut short_trips = Vec::new();
        let mut doubtful_count = None;
        if context.profile.depth > 1 && given.is_none() {
            short_trips.extend(NESTED_ELEMENTS.map(|all| all.div_ceil(elements)));
            short_trips.retain(|short| (promised..trips[0]).contains(short));
            doubtful_count = analysis.count().map(|count| count.span(false).0);
        }

        let is_coarse = context.function.receives_flags() && known.is_none();
        let coarse_above = if is_coarse { promised } else { u64::MAX };
        let penalty = |timing: &Timing| timing.prediction.map_or(0.0, |prediction| prediction.penalty.into());
        let flash = context.timings[0].flash;
        let path = analysis.the_loop.longest_path(context.function);
        CostModel {
            trips,
            short_trips,
            doubtful_count,
            is_steady: stated.is_some() || histogram.len() == 1,
            histogram,
            coarse_above,
            before,
            mispredicted: context.timings.iter().map(penalty).collect(),
            flash,
            is_nested: context.profile.depth > 1,
            original_bytes: flash.map_or(0, |_| code_bytes(&as_encoded(context, &path), &path)),
        }
    }

    /// Why no candidate came through, given why the last one failed.
    pub fn refusal(&self, last: Declined) -> Declined {
        match self.trips[..] {
            [trips] if last.reason == Reason::NoGain && trips < FEW_TRIPS => Reason::FewTrips(trips).into(),
            _ => last,
        }
    }

    /// The count at which a rewrite must gain.
    pub fn shortest(&self) -> u64 {
        self.trips[0]
    }

    /// The time for the first pass through so much code, which would take these `cycles` if it were in the cache.
    fn first_pass(&self, bytes: usize, cycles: f64) -> f64 {
        match self.flash {
            // The rest of an outer loop needs room too.
            Some(flash) if !(self.is_nested && flash.holds(2 * bytes)) => flash.uncached(bytes, cycles),
            _ => cycles,
        }
    }

    /// The cycles for one trip or more of the original loop.
    fn original(&self, model: usize, trips: u64) -> f64 {
        let each = self.before[model];
        // The cycles of a loop that never fits the cache have their wait states already.
        let is_fetched = self.flash.is_some_and(|flash| !flash.holds(self.original_bytes));
        let first = if is_fetched { each } else { self.first_pass(self.original_bytes, each) };
        first + trips.saturating_sub(1) as f64 * each + self.mispredicted[model]
    }

    /// The cycles for a call that takes the fast path, with the remainder in the original loop.
    fn after(&self, cost: &Cost, model: usize, trips: u64) -> f64 {
        let further_iterations = (trips / cost.unroll - cost.stages) as f64;
        let fast =
            self.first_pass(cost.bytes, cost.shortest[model]) + further_iterations * cost.kernel_iteration[model];
        match trips % cost.unroll {
            0 => fast + self.mispredicted[model],
            left if self.is_steady => fast + self.original(model, left),
            left => fast + self.mispredicted[model] + self.original(model, left),
        }
    }

    /// The fewest iterations from which on the fast path beats being turned away, under every timing. `None` if there
    /// is no such count, or if being turned away costs too much.
    pub fn break_even(&self, cost: &Cost) -> Option<u64> {
        if cost.guard[0] > MOST_GUARD_CYCLES {
            return None;
        }
        let mut to_catch_up = 0;
        for model in 0..self.before.len() {
            let original = cost.unroll as f64 * self.before[model];
            let fewest = cost.stages * cost.unroll;
            let mut behind = self.after(cost, model, fewest) - cost.guard[model] - self.original(model, fewest);
            if !self.is_steady {
                // All but one count in so many leave a remainder, whose end is mispredicted too.
                behind += self.mispredicted[model] * (1.0 - 1.0 / cost.unroll as f64);
            }
            // Where a cross-check sees no difference between the two loops, the start has to be lost among their trips.
            let is_blind = model > 0 && original == cost.kernel_iteration[model];
            let gained =
                if is_blind { original * (1.0 - LEAST_KEPT_SPEED) } else { original - cost.kernel_iteration[model] };
            if behind > 0.0 && gained <= 0.0 {
                return None;
            }
            to_catch_up = to_catch_up.max((behind / gained.max(f64::MIN_POSITIVE)).ceil().max(0.0) as u64);
        }

        let trips = to_catch_up.saturating_add(cost.stages).saturating_mul(cost.unroll).max(2);
        if trips > self.coarse_above { trips.checked_next_power_of_two() } else { Some(trips) }
    }

    /// Like [`CostModel::gain`], for a rewrite that adds so little that any gain is worth it.
    pub fn any_gain(&self, cost: &Cost) -> Option<f64> {
        let trips = self.shortest();
        if trips < cost.unroll * cost.stages {
            return None;
        }
        let speed_ups = self.speed_ups(trips, |model| self.after(cost, model, trips));
        let (own, cross_checks) = speed_ups.split_first()?;
        if *own <= 1.0 || cross_checks.iter().any(|&speed_up| speed_up <= LEAST_KEPT_SPEED) {
            return None;
        }
        if !self.histogram.is_empty() && self.over_histogram(cost, self.break_even(cost)?)[0] <= 1.0 {
            return None;
        }
        // What falls short of a full gain ranks below every full one.
        let slight = || mean_logarithm([&speed_ups]).clamp(f64::MIN_POSITIVE, LEAST_SPEED_UP - 1.0);
        Some(self.gain(cost).unwrap_or_else(slight))
    }

    /// `None` unless the model gains at every count and the cross-check loses at none.
    pub fn gain(&self, cost: &Cost) -> Option<f64> {
        if self.shortest() < cost.unroll * cost.stages {
            return None;
        }
        let mut all = Vec::new();
        for &trips in &self.trips {
            all.push(self.speed_ups(trips, |model| self.after(cost, model, trips)));
        }
        if !all.iter().all(is_enough) {
            return None;
        }

        let threshold = self.break_even(cost)?;
        if !self.histogram.is_empty() {
            return mean_gain(&self.over_histogram(cost, threshold));
        }
        for &trips in &self.short_trips {
            all.push(self.speed_ups(trips, |model| self.guarded(cost, model, trips, threshold)));
        }
        let gain = mean_logarithm(&all);
        (self.short_trips.is_empty() || gain > LEAST_NESTED_GAIN).then_some(gain)
    }

    /// The cycles for a call of any count, where the guard turns away those below the `threshold`.
    fn guarded(&self, cost: &Cost, model: usize, trips: u64, threshold: u64) -> f64 {
        if trips < threshold { cost.guard[model] + self.original(model, trips) } else { self.after(cost, model, trips) }
    }

    /// The speed-ups of all the profiled calls together.
    fn over_histogram(&self, cost: &Cost, threshold: u64) -> PerModel<f64> {
        let entries = |is_short: bool| -> f64 {
            let own = self.histogram.iter().filter(|counts| (counts.trips < threshold) == is_short);
            own.map(|counts| counts.entries as f64).sum()
        };
        let turned_away = entries(true);
        let let_in = entries(false);
        let speed_up = |model: usize| {
            let mut before = 0.0;
            let mut after = 0.0;
            for &TripCounts { trips, entries } in &self.histogram {
                before += entries as f64 * self.original(model, trips);
                after += entries as f64 * self.guarded(cost, model, trips, threshold);
            }
            // The guard is predicted to go the commoner way.
            before / (after + turned_away.min(let_in) * self.mispredicted[model])
        };
        (0..self.before.len()).map(speed_up).collect()
    }

    /// Of a call with so many iterations, given its cycles under each timing.
    fn speed_ups(&self, trips: u64, cycles: impl Fn(usize) -> f64) -> PerModel<f64> {
        (0..self.before.len()).map(|model| self.original(model, trips) / cycles(model)).collect()
    }
}

pub(super) fn speed_ups(before: &[f64], after: &[f64]) -> PerModel<f64> {
    before.iter().zip(after).map(|(before, after)| before / after).collect()
}

/// Whether the CPU's own timing gains enough, and its cross-check loses nothing.
pub(super) fn is_enough(speed_ups: &PerModel<f64>) -> bool {
    speed_ups[0] >= LEAST_SPEED_UP && speed_ups.iter().all(|&speed_up| speed_up >= 1.0)
}

/// The gain of these speed-ups, or `None` if one falls short.
pub(super) fn mean_gain(speed_ups: &PerModel<f64>) -> Option<f64> {
    is_enough(speed_ups).then(|| mean_logarithm([speed_ups]))
}

/// An approximation: a real logarithm may round differently from one machine to the next, and the output must not.
pub(super) fn mean_logarithm<'a>(cases: impl IntoIterator<Item = &'a PerModel<f64>>) -> f64 {
    let mut sum = 0.0;
    let mut weights = 0.0;
    for speed_ups in cases {
        for (model, speed_up) in speed_ups.iter().enumerate() {
            let root = speed_up.sqrt().sqrt();
            let weight = weight(model) as f64;
            sum += weight * 2.0 * (root - 1.0 / root);
            weights += weight;
        }
    }
    sum / weights
}

/// Keeps, from small to large, each option that is enough faster than the last one kept.
pub(super) fn worthwhile<T>(mut options: Vec<T>, size_and_gain: impl Fn(&T) -> (usize, f64)) -> Vec<T> {
    options.sort_by(|one, other| {
        let (one_size, one_gain) = size_and_gain(one);
        let (other_size, other_gain) = size_and_gain(other);
        one_size.cmp(&other_size).then(other_gain.total_cmp(&one_gain))
    });
    let mut best = f64::NEG_INFINITY;
    options.retain(|option| {
        let gain = size_and_gain(option).1;
        let kept = gain >= best + WORTH_MORE_CODE;
        if kept {
            best = gain;
        }
        kept
    });
    options
}

/// How many elements an iteration seems to handle: the widest operation's lanes, times the vectors that it takes from
/// its narrowest stream.
pub(crate) fn elements(analysis: &LoopAnalysis) -> u64 {
    let mut lanes = analysis.insts().map(|inst| u64::from(inst.op.lanes)).max().unwrap_or(0);
    // A loop that only moves or masks vectors says nothing of its elements; words are the usual ones.
    let mut accesses = analysis.insts().filter_map(|inst| inst.op.access.as_ref());
    if lanes == 0 && accesses.any(|access| access.size / u32::from(access.parts) >= 16) {
        lanes = 4;
    }
    if lanes <= 1 {
        return 1;
    }

    let addresses = analysis.guarded_addresses();
    let mut vectors = Vec::new();
    for &block in &analysis.the_loop.blocks {
        for (index, inst) in analysis.function.blocks[block].insts.iter().enumerate() {
            let Some(access) = &inst.op.access else { continue };
            let Some(place) = addresses.of(block, index).and_then(|address| address.place) else { continue };
            let step = addresses.streams[place.stream].step.unsigned_abs();
            if step != 0 {
                vectors.push(step * u64::from(access.parts) / u64::from(access.size.max(1)));
            }
        }
    }
    lanes * vectors.into_iter().min().unwrap_or(1).clamp(1, 4)
}
