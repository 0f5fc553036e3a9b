//! Prices a whole run of a nest, guards and remainders included, at a few likely sizes.

use std::borrow::Cow;

use super::finish::FinishedNest;
use crate::analysis::Sum;
use crate::ir::{Block, Function};
use crate::machine::Timing;
use crate::options::tuning::{BREAK_EVENS, NEST_KERNEL_WORK, NEST_TRIPS};
use crate::pass::context::Context;
use crate::pass::cost_model::CostModel;
use crate::pass::encode::{as_encoded, code_bytes};
use crate::rewrite::{LikelyValues, NestCycles, NestTree, WeightedPath};
use crate::schedule::{PathSimulation, PerModel};

/// An inner loop's count comes back on every entry, so a predictor learns some of its exits.
const MISPREDICTED_EXITS: f64 = 0.5;

/// So many more of the new code's branches may be mispredicted in a short call: of a single loop, and of a nest.
const NEW_BRANCHES: [f64; 2] = [2.0, 8.0];

/// The cycles that a nest may lose if one of its loops has next to all the trips.
const LOPSIDED_LOSS: f64 = 16.0;

/// Beyond this, more trips change no ratio.
const MOST_PRICED_TRIPS: u64 = 1 << 12;

pub(super) struct NestPricer<'a> {
    context: Context<'a>,
    pub nest: &'a NestTree,
    original: Cow<'a, Function>,
    /// Each with the original's cycles.
    samples: Vec<(LikelyValues, PerModel<f64>)>,
    /// The count of a single loop within another, where nothing says that it is long.
    pub doubtful_count: Option<Sum>,
}

/// The sample in which every loop makes about so many trips, or fewer where a trip of it does much.
fn square(nest: &NestTree, trips: i64, outer: i64) -> LikelyValues {
    LikelyValues::new(nest, &|is_outermost, size| match size {
        _ if is_outermost => outer,
        Some(size) => trips.min((NEST_KERNEL_WORK * trips / size.max(1) as i64).max(2)),
        None => trips,
    })
}

fn likely_trips(context: Context) -> [i64; 2] {
    context.options.expected_trips.map_or(NEST_TRIPS, |trips| [trips.min(MOST_PRICED_TRIPS) as i64; 2])
}

/// A square, but for the innermost loops if a profile has their count.
fn likely(context: Context, nest: &NestTree, trips: i64, outer: i64) -> LikelyValues {
    let busiest = context.profile.histogram.iter().max_by_key(|counts| counts.trips.saturating_mul(counts.entries));
    let Some(busiest) = busiest.filter(|_| nest.has_inner_loop()) else { return square(nest, trips, outer) };
    LikelyValues::new(nest, &|is_outermost, size| match size {
        _ if is_outermost => outer,
        Some(_) => busiest.trips.min(MOST_PRICED_TRIPS) as i64,
        None => trips,
    })
}

fn cycles(timing: &Timing, function: &Function, layout: &[Block], path: &WeightedPath) -> f64 {
    let mut simulation = PathSimulation::new(function, timing, layout);
    let mut total = 0.0;
    for (index, &(block, weight)) in path.blocks.iter().enumerate() {
        let start = simulation.cycle();
        simulation.run(block, path.blocks.get(index + 1).map(|next| next.0));
        total += weight * f64::from(simulation.cycle() - start);
    }
    total + MISPREDICTED_EXITS * path.loop_exits * penalty(timing)
}

fn penalty(timing: &Timing) -> f64 {
    timing.prediction.map_or(0.0, |prediction| prediction.penalty.into())
}

impl<'a> NestPricer<'a> {
    fn new(context: Context<'a>, nest: &'a NestTree, samples: impl Iterator<Item = LikelyValues>) -> Self {
        let blocks: Vec<Block> = context.function.blocks.keys().collect();
        let mut pricer = NestPricer {
            context,
            nest,
            original: as_encoded(context, &blocks),
            samples: Vec::new(),
            doubtful_count: None,
        };
        pricer.samples = samples.map(|sample| (sample.clone(), pricer.before(&sample, 0))).collect();
        pricer
    }

    pub fn of_nest(context: Context<'a>, nest: &'a NestTree) -> Self {
        NestPricer::new(
            context,
            nest,
            likely_trips(context).into_iter().map(|trips| likely(context, nest, trips, trips)),
        )
    }

    /// At the counts at which the other passes price it.
    pub fn of_loop(context: Context<'a>, nest: &'a NestTree, cost_model: &CostModel) -> Self {
        let counts = cost_model.trips.iter().chain(&cost_model.short_trips).map(|&trips| trips.min(1 << 20) as i64);
        let pricer = NestPricer::new(context, nest, counts.map(|trips| square(nest, trips, trips)));
        NestPricer { doubtful_count: cost_model.doubtful_count.clone(), ..pricer }
    }

    pub fn typical(&self) -> &LikelyValues {
        &self.samples[0].0
    }

    /// The cycles of the original, once so many trips are `done`.
    fn before(&self, sample: &LikelyValues, done: i64) -> PerModel<f64> {
        let layout: Vec<Block> = self.original.blocks.keys().collect();
        let path = sample.original_path(self.nest, done);
        self.context.timings.iter().map(|timing| self.with_fetch(timing, &self.original, &layout, &path)).collect()
    }

    /// Code that does not fit the cache waits for the flash each time, and any other code once.
    fn with_fetch(&self, timing: &Timing, function: &Function, layout: &[Block], path: &WeightedPath) -> f64 {
        let issuing = cycles(timing, function, layout, path);
        let Some(flash) = timing.flash else { return issuing };
        let bytes = code_bytes(function, layout);
        if flash.holds(bytes) {
            return issuing + flash.uncached(bytes, 0.0);
        }
        let fetched = path.blocks.iter().map(|&(block, weight)| weight * code_bytes(function, &[block]) as f64);
        flash.uncached(fetched.sum::<f64>() as usize, issuing)
    }

    fn after(&self, finished: &FinishedNest, sample: &LikelyValues) -> PerModel<f64> {
        let FinishedNest { emitted, assignment, .. } = finished;
        let (path, done) = emitted.path(sample);
        let (stores, loads) = self.context.env.machine.transfers(assignment.saved);
        let own = |(timing, rest): (&Timing, f64)| {
            // The IR has no instructions for the saving of registers.
            let mut saving = PathSimulation::new(&emitted.function, timing, &[]);
            saving.issue_class("store", stores);
            saving.issue_class("load", loads);
            self.with_fetch(timing, &emitted.function, &emitted.layout, &path) + f64::from(saving.cycle().0) + rest
        };
        self.context.timings.iter().zip(self.before(sample, done)).map(own).collect()
    }

    pub fn speed_ups(&self, finished: &FinishedNest) -> Vec<PerModel<f64>> {
        let at = |(sample, before): &(LikelyValues, PerModel<f64>)| {
            crate::pass::cost_model::speed_ups(before, &self.after(finished, sample))
        };
        self.samples.iter().map(at).collect()
    }

    /// What one more trip of the outermost loop adds to a whole run, and the values at which that holds.
    fn per_trip(&self, whole: &dyn Fn(&LikelyValues) -> f64) -> (f64, LikelyValues) {
        let [short, long] = [16, 32].map(|outer| likely(self.context, self.nest, likely_trips(self.context)[0], outer));
        let is_alike = short.inner_trips(self.nest) == long.inner_trips(self.nest) || !self.nest.has_inner_loop();
        match long.trips(self.nest) - short.trips(self.nest) {
            trips if trips > 0 && is_alike => ((whole(&long) - whole(&short)) / trips as f64, long),
            _ => (whole(&long) / long.trips(self.nest).max(1) as f64, long),
        }
    }

    pub fn cycles_per_trip(&self, finished: &FinishedNest) -> f64 {
        self.per_trip(&|sample| self.after(finished, sample)[0]).0
    }

    pub fn as_it_stands(&self) -> NestCycles {
        let (cycles, sample) = self.per_trip(&|sample| self.before(sample, 0)[0]);
        NestCycles { cycles, inner_trips: sample.inner_trips(self.nest) as u64 }
    }

    /// The fewest trips of all the loops together, from `least` on, at which next to nothing is lost however they are shared out.
    pub fn break_even(&self, finished: &FinishedNest, least: i64) -> Option<i64> {
        let last = finished.shape.factors.last().copied().unwrap_or(1);
        let gains_at = |[inner, outer]: [i64; 2], least: &dyn Fn(&Timing) -> f64| {
            let sample = square(self.nest, inner, outer);
            let gains = self
                .after(finished, &sample)
                .into_iter()
                .zip(self.before(&sample, 0))
                .map(|(after, before)| before - after);
            gains.zip(self.context.timings).all(|(gain, timing)| gain >= least(timing))
        };
        let pays_at = |trips: [i64; 2]| {
            gains_at(trips, &|timing| NEW_BRANCHES[usize::from(self.nest.has_inner_loop())] * penalty(timing))
        };
        let pays = |&trips: &i64| {
            if !self.nest.counts_inner_trips() {
                return pays_at([(trips / 2).max(1), trips]);
            }
            let lopsided = [[(trips - last).max(1), last], [2, (trips - 2).max(last)]];
            pays_at([trips / 2; 2]) && lopsided.into_iter().all(|trips| gains_at(trips, &|_| -LOPSIDED_LOSS))
        };
        // A guard that turned the likely sizes away would leave nothing of the gain.
        let likely = self.typical().trips(self.nest) * (1 + i64::from(self.nest.counts_inner_trips()));
        BREAK_EVENS.into_iter().filter(|&trips| trips >= least && trips <= likely.max(least)).find(pays)
    }
}
