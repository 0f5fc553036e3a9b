//! A profile beside an earlier one.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::tables::grouped;
use super::text::{short_name, table};
use crate::error::Error;
use crate::profile_data::Profile;

/// A function has changed if by this much of its own cycles.
const LEAST_CHANGE: f64 = 0.01;
const MOST_FASTER: usize = 10;

struct Compared<'a> {
    name: &'a str,
    before: u64,
    after: u64,
}

fn section(heading: &str, functions: &[Compared]) -> String {
    if functions.is_empty() {
        return format!("\nNo function is {heading}.\n");
    }
    let mut rows = vec![["before", "after", "speed-up", heading].map(String::from).to_vec()];
    for &Compared { name, before, after } in functions {
        let speed_up = match (before, after) {
            (0, _) => "new".into(),
            (_, 0) => "gone".into(),
            _ => format!("{:.2}x", before as f64 / after as f64),
        };
        rows.push(vec![grouped(before), grouped(after), speed_up, short_name(name)]);
    }
    format!("\n{}", table(&rows, 3))
}

impl Profile {
    /// Text that has the speed-up over an earlier profile, every function that got slower, and those that gained most.
    ///
    /// # Errors
    /// When the two are not in the same cycles.
    pub fn compared_with(&self, baseline: &Profile) -> Result<String, Error> {
        if self.is_sampled != baseline.is_sampled {
            return Err(Error::new("samples cannot be compared with a model's cycles"));
        }
        if self.cpu != baseline.cpu {
            return Err(Error::new(format!(
                "the baseline is of `{}`, not of `{}`",
                short_name(&baseline.cpu),
                self.cpu
            )));
        }

        // Functions of one name count together, since their addresses differ from build to build.
        let mut by_symbol: BTreeMap<&str, Compared> = BTreeMap::new();
        for (profile, is_earlier) in [(baseline, true), (self, false)] {
            for function in &profile.functions {
                let own = by_symbol.entry(&function.name).or_insert(Compared {
                    name: &function.demangled,
                    before: 0,
                    after: 0,
                });
                let sum = if is_earlier { &mut own.before } else { &mut own.after };
                *sum = sum.saturating_add(function.spent.cycles);
            }
        }
        let mut changed: Vec<Compared> = by_symbol.into_values().collect();
        changed.retain(|own| own.before.abs_diff(own.after) as f64 > LEAST_CHANGE * own.before as f64);
        changed.sort_by_key(|own| Reverse(own.before.abs_diff(own.after)));
        let (slower, mut faster): (Vec<_>, Vec<_>) = changed.into_iter().partition(|own| own.after > own.before);
        faster.truncate(MOST_FASTER);

        let speed_up = baseline.cycles() as f64 / self.cycles().max(1) as f64;
        let headline = format!(
            "{speed_up:.3}x the speed of the baseline, which has {} {}\n",
            grouped(baseline.cycles()),
            self.unit()
        );
        Ok(headline + &section("slower", &slower) + &section("faster", &faster))
    }
}
