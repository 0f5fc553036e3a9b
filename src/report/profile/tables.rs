//! What the text and the page both show of a profile.

use std::cmp::Reverse;
use std::path::Path;

use crate::profile_data::{CodeSource, FunctionProfile, Profile, ProfiledLoop, Spent, Stalls, TripBucket};

/// `1,234,567`
pub(crate) fn grouped(number: u64) -> String {
    let mut text = number.to_string();
    for at in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    text
}

pub(crate) fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

/// The file's name and the line, or else the address.
pub(super) fn place(source: Option<&CodeSource>, address: u64) -> String {
    match source {
        Some(CodeSource { file, line }) => {
            format!("{}:{line}", Path::new(file).file_name().unwrap_or_default().display())
        }
        None => format!("{address:#x}"),
    }
}

/// Each cause with its cycles.
pub(super) fn stalls(spent: &Spent) -> [(&'static str, u64); 7] {
    let Stalls { load, result, unit, store, taken_branch, mispredicted, fetch } = spent.stalls;
    [
        ("load", load),
        ("result", result),
        ("unit", unit),
        ("store", store),
        ("taken branch", taken_branch),
        ("mispredicted", mispredicted),
        ("fetch", fetch),
    ]
}

/// The causes that take a twentieth of the cycles or more, the largest first.
pub(super) fn main_stalls(spent: &Spent) -> String {
    let mut causes = stalls(spent);
    causes.sort_by_key(|&(_, cycles)| Reverse(cycles));
    let shares = causes.iter().map(|&(cause, cycles)| (cause, percent(cycles, spent.cycles)));
    let named: Vec<_> =
        shares.filter(|&(_, share)| share >= 5.0).map(|(cause, share)| format!("{cause} {share:.0}%")).collect();
    named.join(", ")
}

pub(super) fn counts(&TripBucket { least, most, .. }: &TripBucket) -> String {
    if least == most { grouped(least) } else { format!("{}-{}", grouped(least), grouped(most)) }
}

impl Profile {
    pub(super) fn unit(&self) -> &'static str {
        if self.is_sampled { "samples" } else { "cycles" }
    }

    pub(super) fn headline(&self) -> String {
        let Spent { cycles, instructions, .. } = self.spent;
        if self.is_sampled {
            return format!("{} samples, weighted by their periods", grouped(cycles));
        }
        let rate = instructions as f64 / cycles.max(1) as f64;
        let (cycles, instructions) = (grouped(cycles), grouped(instructions));
        format!("{cycles} cycles for {instructions} instructions, {rate:.2} a cycle, on the {} model", self.cpu)
    }

    /// With one on the instructions that the model does not know, if they are enough to matter.
    pub(super) fn all_notes(&self) -> Vec<String> {
        let mut notes = self.notes.clone();
        let share = percent(self.unknown_instructions, self.spent.instructions);
        if share >= 0.5 {
            notes.push(format!("{share:.1}% of the instructions are unknown, and are priced as the class `default`"));
        }
        notes
    }

    /// Those that ran, the most cycles first.
    pub(super) fn hot_loops(&self) -> Vec<(&FunctionProfile, &ProfiledLoop)> {
        let mut loops = Vec::new();
        for function in &self.functions {
            loops.extend(function.loops.iter().filter(|own| own.spent.cycles > 0).map(|own| (function, own)));
        }
        loops.sort_by_key(|(_, the_loop)| Reverse(the_loop.spent.cycles));
        loops
    }
}
