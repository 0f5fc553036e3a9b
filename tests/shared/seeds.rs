//! Which seeds a random test runs: `LOOPWRIGHT_CASES` of them, from `LOOPWRIGHT_SEED` up.

use std::env;
use std::ops::Range;

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

pub fn chosen_seeds(default_first: u64, default_cases: u64) -> Range<u64> {
    let first = setting("LOOPWRIGHT_SEED", default_first);
    first..first + setting("LOOPWRIGHT_CASES", default_cases)
}
