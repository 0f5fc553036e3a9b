//! A profile for the terminal.

use std::cmp::Reverse;
use std::fmt;

use super::tables::{counts, grouped, main_stalls, percent, place};
use crate::profile_data::{Profile, ProfiledLoop};
use crate::report::plain;

/// The most rows of a table. The JSON form and the page have all.
pub(crate) const ROWS: usize = 15;
const BUCKETS: usize = 3;
const LONGEST_NAME: usize = 60;

pub(crate) fn short_name(name: &str) -> String {
    let mut short: String = plain(name).chars().take(LONGEST_NAME).collect();
    if name.chars().count() > LONGEST_NAME {
        short.push_str("...");
    }
    short
}

/// The first row has the headings, and the first `numbers` columns are set to the right. An empty column is left out.
pub(crate) fn table(rows: &[Vec<String>], numbers: usize) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let used = (0..rows[0].len()).filter(|&column| rows[1..].iter().any(|row| !row[column].is_empty()));
    let columns: Vec<(usize, usize)> = used.map(|column| (column, width(column))).collect();
    let mut text = String::new();
    for row in rows {
        let cell = |&(column, width): &(usize, usize)| {
            if column < numbers { format!("{:>width$}", row[column]) } else { format!("{:width$}", row[column]) }
        };
        text += columns.iter().map(cell).collect::<Vec<_>>().join("  ").trim_end();
        text.push('\n');
    }
    text
}

/// The commonest counts, each with its share of the entries.
fn usual_trips(the_loop: &ProfiledLoop) -> String {
    let mut buckets = the_loop.histogram.clone();
    if let [only] = &buckets[..] {
        return counts(only);
    }
    buckets.sort_by_key(|bucket| Reverse(bucket.entries));
    let share = |bucket| format!("{} ({:.0}%)", counts(bucket), percent(bucket.entries, the_loop.entries()));
    buckets.retain(|bucket| percent(bucket.entries, the_loop.entries()) >= 1.0);
    buckets.iter().take(BUCKETS).map(share).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Profile {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}", plain(&self.headline()))?;
        let stalls = main_stalls(&self.spent);
        if !stalls.is_empty() {
            writeln!(out, "stalls: {stalls}")?;
        }
        for note in self.all_notes() {
            writeln!(out, "note: {}", plain(&note))?;
        }
        let share = |cycles: u64| format!("{:.1}%", percent(cycles, self.spent.cycles));
        let count = |number: u64| if self.is_sampled { String::new() } else { grouped(number) };

        let mut rows =
            vec![[self.unit(), "share", "instructions", "function", "source", "stalls"].map(String::from).to_vec()];
        for function in self.functions.iter().take(ROWS) {
            let spent = &function.spent;
            rows.push(vec![
                grouped(spent.cycles),
                share(spent.cycles),
                count(spent.instructions),
                short_name(&function.demangled),
                function.source.as_ref().map_or(String::new(), |source| plain(&place(Some(source), 0))),
                main_stalls(spent),
            ]);
        }
        write!(out, "\n{}", table(&rows, 3))?;

        let headings = [self.unit(), "share", "could save", "entries", "loop in", "at", "trips", "stalls"];
        let mut rows = vec![headings.map(String::from).to_vec()];
        // An outer loop would count the cycles of the inner ones again.
        for (function, the_loop) in self.hot_loops().into_iter().filter(|(_, own)| own.innermost).take(ROWS) {
            rows.push(vec![
                grouped(the_loop.spent.cycles),
                share(the_loop.spent.cycles),
                the_loop.could_save.map_or(String::new(), grouped),
                count(the_loop.entries()),
                short_name(&function.demangled),
                plain(&place(the_loop.source.as_ref(), the_loop.address)),
                usual_trips(the_loop),
                main_stalls(&the_loop.spent),
            ]);
        }
        if rows.len() > 1 {
            write!(out, "\n{}", table(&rows, 4))?;
        }
        Ok(())
    }
}
