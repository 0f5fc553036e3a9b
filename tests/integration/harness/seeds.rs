//! Seeds in batches, and the random choices that the generators share.

use std::ops::Range;

use crate::seeds::chosen_seeds;

/// How many seeds go into one file.
pub const BATCH: u64 = 100;

pub fn all(default_cases: u64) -> Range<u64> {
    chosen_seeds(1, default_cases)
}

pub fn batches(default_cases: u64) -> impl Iterator<Item = Range<u64>> {
    let Range { start: first, end } = all(default_cases);
    (first..end).step_by(BATCH as usize).map(move |start| start..end.min(start + BATCH))
}

/// The settings that run just these seeds.
pub fn settings(seeds: &Range<u64>) -> String {
    format!("LOOPWRIGHT_SEED={} LOOPWRIGHT_CASES={}", seeds.start, seeds.end - seeds.start)
}

pub fn announce(seeds: &Range<u64>) {
    println!("{}", settings(seeds));
}

pub fn pick<T: Copy>(random: &mut fastrand::Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

pub fn one_in(random: &mut fastrand::Rng, chances: u32) -> bool {
    random.u32(..chances) == 0
}
