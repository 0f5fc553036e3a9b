//! A profile as one page that needs nothing else.

use std::fmt::Write;

use super::tables::{counts, grouped, main_stalls, percent, place, stalls};
use crate::profile_data::{Profile, ProfiledLoop, Spent};
use crate::report::page::{escaped, page, sortable_table};

const OWN_STYLE: &str = include_str!("profile.css");
/// The classes that colour the cycles that issue, and then those of each cause of stalls.
const COLOURS: [&str; 8] = ["issue", "load", "result", "unit", "store", "branch", "missed", "fetch"];
const HISTOGRAM_HEIGHT: f64 = 26.0;

fn number(value: u64) -> String {
    format!("<td class=number data-key={value}>{}</td>", grouped(value))
}

fn text(value: &str) -> String {
    format!("<td>{}</td>", escaped(value))
}

/// As long as these cycles are of the `longest`, in a colour for each cause.
fn bar(spent: &Spent, longest: u64) -> String {
    let stalls = stalls(spent).map(|(_, cycles)| cycles);
    let issuing = stalls.iter().fold(spent.cycles, |left, &cycles| left.saturating_sub(cycles));
    let mut cell = format!("<td class=bar data-key={} title=\"{}\"><div>", spent.cycles, main_stalls(spent));
    for (cycles, colour) in [issuing].into_iter().chain(stalls).zip(COLOURS) {
        _ = write!(cell, "<span class={colour} style=\"width:{:.2}%\"></span>", percent(cycles, longest));
    }
    cell + "</div></td>"
}

fn histogram(the_loop: &ProfiledLoop) -> String {
    let buckets = &the_loop.histogram;
    let tallest = buckets.iter().map(|bucket| bucket.entries).max().unwrap_or(1);
    let mut cell = format!("<td class=trips data-key={}><div>", the_loop.trips() / the_loop.entries().max(1));
    if let Some(first) = buckets.first() {
        _ = write!(cell, "<small>{}</small>", counts(first));
    }
    if let [_, .., last] = &buckets[..] {
        for bucket in buckets {
            let height = (HISTOGRAM_HEIGHT * bucket.entries as f64 / tallest as f64).max(1.0);
            let title = format!("{} trips: {} entries", counts(bucket), grouped(bucket.entries));
            _ = write!(cell, "<span style=\"height:{height:.0}px\" title=\"{title}\"></span>");
        }
        _ = write!(cell, "<small>{}</small>", counts(last));
    }
    cell + "</div></td>"
}

impl Profile {
    /// A page with every function and loop that ran. `title` names the program.
    pub fn to_html(&self, title: &str) -> String {
        let mut body = format!("<p>{}</p>\n", escaped(&self.headline()));
        for note in self.all_notes() {
            _ = writeln!(body, "<p class=caption>Note: {}</p>", escaped(&note));
        }
        if !self.is_sampled {
            let causes = stalls(&self.spent)
                .map(|(cause, cycles)| format!("{cause} {:.0}%", percent(cycles, self.spent.cycles)));
            body += "<p class=legend><span class=issue></span>issuing &nbsp; Stalled by:";
            for (cause, colour) in causes.iter().zip(&COLOURS[1..]) {
                _ = write!(body, " <span class={colour}></span>{cause}");
            }
            body += "</p>\n";
        }

        let unit = if self.is_sampled { "#Samples" } else { "#Cycles" };
        let longest = self.functions.iter().map(|function| function.spent.cycles).max().unwrap_or(0);
        let spending = |spent: &Spent| {
            let share = percent(spent.cycles, self.spent.cycles);
            format!("{}<td class=number data-key={share}>{share:.1}%</td>{}", number(spent.cycles), bar(spent, longest))
        };

        let mut rows = String::new();
        for function in &self.functions {
            let cells = [
                text(&function.demangled),
                text(&place(function.source.as_ref(), function.address)),
                spending(&function.spent),
                number(function.spent.instructions),
            ];
            _ = writeln!(rows, "<tr>{}</tr>", cells.concat());
        }
        body += &sortable_table("Functions", &["Function", "At", unit, "#Share", "Spent on", "#Instructions"], &rows);

        let mut rows = String::new();
        for (function, the_loop) in self.hot_loops() {
            let at =
                place(the_loop.source.as_ref(), the_loop.address) + if the_loop.innermost { "" } else { " (outer)" };
            let cells = [
                text(&function.demangled),
                text(&at),
                spending(&the_loop.spent),
                the_loop.could_save.map_or("<td data-key=\"\"></td>".into(), number),
                number(the_loop.entries()),
                histogram(the_loop),
            ];
            _ = writeln!(rows, "<tr>{}</tr>", cells.concat());
        }
        body += &sortable_table(
            "Loops",
            &["Function", "At", unit, "#Share", "Spent on", "#Could save", "#Entries", "Trips"],
            &rows,
        );
        page(&format!("Profile of {title}"), OWN_STYLE, &body)
    }
}
