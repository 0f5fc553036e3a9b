//! Instruction fetch from flash: a cache of lines, and a buffer that reads one line ahead.

use crate::machine::{Cycle, Cycles, FlashTiming};

const WAYS: usize = 4;

pub(super) struct FetchUnit {
    flash: FlashTiming,
    /// The lines of each set, the latest used first.
    sets: Vec<Vec<u64>>,
    ways: usize,
    /// The line that the core has, and when the one after it arrives.
    current: Option<(u64, Cycle)>,
}

impl FetchUnit {
    pub fn new(flash: FlashTiming) -> FetchUnit {
        let lines = flash.cache_lines as usize;
        FetchUnit { flash, sets: vec![Vec::new(); (lines / WAYS).max(1)], ways: lines.min(WAYS), current: None }
    }

    /// When the byte at this address is there, for a core that asks for it `now`.
    pub fn fetch(&mut self, address: u64, now: Cycle) -> Cycle {
        let line = address / u64::from(self.flash.line_bytes);
        if self.current.is_some_and(|(current, _)| current == line) {
            return now;
        }
        let is_cached = self.use_line(line);
        let arrives = match self.current {
            _ if is_cached => now,
            Some((current, next_arrives)) if current + 1 == line => next_arrives.max(now),
            _ => now + self.flash.wait_states,
        };
        self.current = Some((line, arrives + self.flash.wait_states + 1));
        arrives
    }

    /// Whether the cache had it.
    fn use_line(&mut self, line: u64) -> bool {
        let index = (line % self.sets.len() as u64) as usize;
        let set = &mut self.sets[index];
        if let Some(at) = set.iter().position(|&held| held == line) {
            set[..=at].rotate_right(1);
            return true;
        }
        set.insert(0, line);
        set.truncate(self.ways);
        false
    }

    /// Follows a core that has started to count again.
    pub fn rebase(&mut self, passed: Cycles) {
        self.current = self.current.map(|(line, next_arrives)| (line, (next_arrives - passed).max(Cycle::START)));
    }
}
