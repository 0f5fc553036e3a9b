//! The fewest cycles that a loop's executed instructions could have taken, in any order and with any registers.

use super::pricing::{PricedInstruction, Producers};
use crate::ir::Meaning;
use crate::machine::{Cycle, Timing};

/// Trips that fill the dataflow, and trips that are then timed.
const WARM_UP: usize = 4;
const TIMED: usize = 8;

/// Each instruction of the `body` comes with the number of times that it ran.
pub(super) fn fewest_cycles(timing: &Timing, body: &[(PricedInstruction, u64)], trips: u64) -> u64 {
    let mut slots = 0;
    let mut held = vec![0; timing.units.len()];
    for (instruction, count) in body {
        slots += u64::from(instruction.timed.slots) * count;
        for used in timing.uses(instruction.timed) {
            held[usize::from(used.unit)] += u64::from(used.count) * u64::from(used.cycles) * count;
        }
    }
    let by_units = timing.units.iter().zip(held).map(|(unit, cycles)| cycles / u64::from(unit.count));

    // Only what runs on every trip is sure to be on the recurrence.
    let always: Vec<_> = body.iter().filter(|(_, count)| *count >= trips).map(|(instruction, _)| instruction).collect();
    let by_recurrence = recurrence(timing, &always) * trips / TIMED as u64;
    by_units.chain([slots / u64::from(timing.issue_width), by_recurrence]).max().unwrap_or(0)
}

/// The cycles of [`TIMED`] trips on a core with no limit but the latencies.
fn recurrence(timing: &Timing, body: &[&PricedInstruction]) -> u64 {
    let mut producers: Producers = [None; _];
    let mut run = |trips: usize| {
        let mut last = Cycle::START;
        for instruction in (0..trips).flat_map(|_| body) {
            let (issued, _) = instruction.ready(timing, &producers);
            instruction.record(issued, &mut producers);
            // Unrolling takes the steps of counters and pointers out of their chains.
            for (&(register, _), meaning) in instruction.writes.iter().zip(&instruction.op.meanings) {
                if matches!(meaning, Meaning::Linear(sum) if sum.terms.len() <= 1)
                    && instruction.reads.contains(&register)
                {
                    producers[usize::from(register.first)] = None;
                }
            }
            last = last.max(issued);
        }
        last
    };
    let start = run(WARM_UP);
    (run(TIMED) - start).max(0) as u64
}
