//! What lies before the issue stage: the branch predictor, and the flash memory that the code comes from.

use serde::Deserialize;

use super::Cycles;

const MOST_COUNTERS: u32 = 1 << 20;
const MOST_HISTORY: u8 = 20;
const MOST_CACHE_BYTES: u32 = 1 << 20;
const DEFAULT_LINE_BYTES: u32 = 16;

/// The size of a core's branch predictor, and what it costs when it is wrong.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Prediction {
    /// The cycles that are lost after a mispredicted branch.
    pub penalty: u8,
    pub counters: u32,
    /// How many of the latest conditional branches choose the counter, beside the address.
    #[serde(default)]
    pub history: u8,
    /// The depth of the return stack. Without one, a return is predicted to go where it went last.
    #[serde(default)]
    pub returns: u8,
}

impl Prediction {
    pub(super) fn check(&self) -> Result<(), String> {
        if !(1..=MOST_COUNTERS).contains(&self.counters) || self.history > MOST_HISTORY {
            return Err(format!(
                "`prediction` has 1 to {MOST_COUNTERS} counters and a history of {MOST_HISTORY} at most"
            ));
        }
        Ok(())
    }
}

/// The memory that a board's code runs from. A figure that is `None` is left to the CPU file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Flash {
    /// The cycles that the read of a line takes, beyond one. By default there are none, and fetch costs nothing.
    pub wait_states: Option<u8>,
    /// The bytes that are read at once. The default is 16.
    pub line_bytes: Option<u32>,
    /// The size of the instruction cache or the accelerator before it. By default there is none.
    pub cache_bytes: Option<u32>,
}

impl Flash {
    /// With the figures of `others` where it has none.
    pub(super) fn or(self, others: Flash) -> Flash {
        Flash {
            wait_states: self.wait_states.or(others.wait_states),
            line_bytes: self.line_bytes.or(others.line_bytes),
            cache_bytes: self.cache_bytes.or(others.cache_bytes),
        }
    }

    /// `None` where there is nothing to wait for.
    pub(super) fn timing(self) -> Result<Option<FlashTiming>, String> {
        let line_bytes = self.line_bytes.unwrap_or(DEFAULT_LINE_BYTES);
        let cache_bytes = self.cache_bytes.unwrap_or(0);
        if !line_bytes.is_power_of_two() || !(4..=256).contains(&line_bytes) {
            return Err(format!("a line of flash is a power of two from 4 to 256 bytes, and not {line_bytes}"));
        }
        if cache_bytes > MOST_CACHE_BYTES {
            return Err(format!("the cache before the flash has {MOST_CACHE_BYTES} bytes at most"));
        }
        let wait_states = Cycles::from(self.wait_states.unwrap_or(0));
        Ok((wait_states > 0).then_some(FlashTiming { wait_states, line_bytes, cache_lines: cache_bytes / line_bytes }))
    }
}

/// Flash that reads the next line while the core runs the last.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FlashTiming {
    pub wait_states: Cycles,
    pub line_bytes: u32,
    pub cache_lines: u32,
}

impl FlashTiming {
    /// The lines that so much code touches, on average over where it may start.
    fn lines(&self, bytes: usize) -> f64 {
        (bytes as f64 - 2.0).max(0.0) / f64::from(self.line_bytes) + 1.0
    }

    pub fn holds(&self, bytes: usize) -> bool {
        self.lines(bytes).ceil() <= f64::from(self.cache_lines)
    }

    /// The time for code that is not in the cache, and that would else take these `cycles`. The jump to it waits for
    /// the first line, and from there the slower of the flash and the core sets the pace.
    pub fn uncached(&self, bytes: usize, cycles: f64) -> f64 {
        let wait_states = f64::from(self.wait_states);
        wait_states + cycles.max((self.lines(bytes) - 1.0) * (wait_states + 1.0))
    }

    /// The same for each later trip round a loop.
    pub fn looping(&self, bytes: usize, cycles: f64) -> f64 {
        if self.holds(bytes) { cycles } else { self.uncached(bytes, cycles) }
    }
}
