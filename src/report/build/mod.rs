//! The reports of a whole build, added up.

mod html;
mod text;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::profile::tables::{grouped, percent};
use super::terminal::described;
use super::{LoopReport, Report, plain};
use crate::profile_data::{FunctionProfile, Profile};

/// What changed in a build, what that cost, and what was left. It displays as the text of `loopwright report`.
#[derive(Clone, Debug)]
pub struct BuildReport {
    headline: String,
    notes: Vec<String>,
    tables: Vec<BuildTable>,
}

#[derive(Clone, Debug)]
struct BuildTable {
    title: &'static str,
    /// Those over figures come first.
    headings: Vec<&'static str>,
    figures: usize,
    rows: Vec<Vec<String>>,
}

/// A loop, with the output that it is in.
struct Entry<'a> {
    output: &'a str,
    the_loop: &'a LoopReport,
    /// Its cycles in the profile.
    cycles: u64,
}

/// Turns cycles into a share of the profile, if there is one.
#[derive(Clone, Copy)]
struct Shares<'a>(Option<&'a Profile>);

impl Shares<'_> {
    fn of(self, cycles: u64) -> String {
        self.0.map_or(String::new(), |profile| format!("{:.1}%", percent(cycles, profile.cycles())))
    }
}

impl BuildReport {
    /// Each report comes with the name of its object or program. With a profile, the loops that take most come first.
    pub fn new(reports: &[(String, Report)], profile: Option<&Profile>) -> BuildReport {
        let entries = ranked(reports, profile);
        let shares = Shares(profile);
        let (changed, left): (Vec<&Entry>, Vec<&Entry>) = entries.iter().partition(|it| it.the_loop.rewrite.is_some());
        let mut tables =
            vec![changes(&changed, shares), stack(reports), reasons(&left, shares), loops_left(&left, shares)];
        tables.retain(|table| !table.rows.is_empty());

        let mut notes = Vec::new();
        if profile.is_some() && entries.iter().any(|entry| entry.the_loop.source.is_none()) {
            notes.push("a loop with no source line has the share of its whole function; compile with -g".to_owned());
        }
        for (output, report) in reports {
            notes.extend(report.0.notes.iter().map(|note| plain(&format!("{output}: {note}"))));
        }
        BuildReport { headline: headline(reports), notes, tables }
    }
}

fn headline(reports: &[(String, Report)]) -> String {
    let sum = |figure: fn(&Report) -> u64| reports.iter().fold(0, |sum: u64, (_, it)| sum.saturating_add(figure(it)));
    let before = sum(|report| report.0.code_bytes.before);
    let after = sum(|report| report.0.code_bytes.after);
    let stack = reports.iter().flat_map(|(_, report)| report.added_stack()).map(|(_, bytes)| bytes).max();
    format!(
        "{} of {} loops changed in {} {}, code {} -> {} bytes ({:+}), at most {} more bytes of stack in a function",
        sum(|report| report.changed() as u64),
        sum(|report| report.loops() as u64),
        reports.len(),
        if reports.len() == 1 { "file" } else { "files" },
        grouped(before),
        grouped(after),
        i128::from(after) - i128::from(before),
        stack.unwrap_or(0),
    )
}

/// By their cycles in the profile, and then by the cycles that an iteration gains or could gain.
fn ranked<'a>(reports: &'a [(String, Report)], profile: Option<&Profile>) -> Vec<Entry<'a>> {
    let mut profiled: HashMap<&str, Vec<&FunctionProfile>> = HashMap::new();
    for function in profile.iter().flat_map(|profile| &profile.functions) {
        for name in [&function.name, &function.demangled].into_iter().chain(&function.aliases) {
            profiled.entry(name).or_default().push(function);
        }
    }

    let mut entries = Vec::new();
    for (output, report) in reports {
        for the_loop in &report.0.loops {
            let namesakes = profiled.get(&*the_loop.function).or_else(|| profiled.get(&*the_loop.demangled));
            let cycles = namesakes.into_iter().flatten().map(|function| cycles_in(function, the_loop)).max();
            entries.push(Entry { output, the_loop, cycles: cycles.unwrap_or(0) });
        }
    }
    let at_stake = |the_loop: &LoopReport| {
        let least = the_loop.cycles_after.filter(|_| the_loop.rewrite.is_some());
        let least = least.or(the_loop.bound.as_ref().map(|bound| bound.cycles));
        the_loop.cycles_before.zip(least).map_or(0.0, |(before, least)| before - least)
    };
    entries.sort_by(|one, other| {
        other.cycles.cmp(&one.cycles).then(at_stake(other.the_loop).total_cmp(&at_stake(one.the_loop)))
    });
    entries
}

/// Those of the loops on the same source line, a fast path and its original, or else those of the whole function.
fn cycles_in(function: &FunctionProfile, the_loop: &LoopReport) -> u64 {
    let line = the_loop.source.as_ref().map(|source| source.line);
    let alike = function.loops.iter().filter(|other| {
        let other_line = other.source.as_ref().map(|source| source.line as usize);
        line.is_some() && other_line == line && other.innermost == the_loop.innermost
    });
    alike.map(|other| other.spent.cycles).reduce(u64::saturating_add).unwrap_or(function.spent.cycles)
}

impl Entry<'_> {
    fn place(&self) -> String {
        let Some(source) = &self.the_loop.source else { return plain(self.output) };
        plain(&format!("{}:{}", Path::new(&source.file).file_name().unwrap_or_default().display(), source.line))
    }
}

fn figure(cycles: Option<f64>) -> String {
    cycles.map_or(String::new(), |cycles| format!("{cycles:.1}"))
}

fn changes(changed: &[&Entry], shares: Shares) -> BuildTable {
    let mut rows = Vec::new();
    for entry in changed {
        let the_loop = entry.the_loop;
        rows.push(vec![
            shares.of(entry.cycles),
            figure(the_loop.cycles_before),
            figure(the_loop.cycles_after),
            plain(&the_loop.demangled),
            entry.place(),
            the_loop.rewrite.as_ref().map_or(String::new(), |rewrite| plain(&described(rewrite))),
        ]);
    }
    let headings = vec!["share", "before", "after", "function", "at", "rewrite"];
    BuildTable { title: "Changed, with the cycles of an iteration", headings, figures: 3, rows }
}

fn stack(reports: &[(String, Report)]) -> BuildTable {
    let mut functions = Vec::new();
    for (output, report) in reports {
        functions.extend(report.0.functions.iter().map(|function| (output, function)));
    }
    functions.sort_by_key(|(_, function)| Reverse((function.added_stack, function.added_bytes)));
    let rows = functions.iter().map(|(output, function)| {
        let (stack, code) = (function.added_stack.to_string(), function.added_bytes.to_string());
        vec![stack, code, plain(&function.demangled), plain(output)]
    });
    let headings = vec!["stack", "code", "function", "in"];
    BuildTable { title: "Bytes added", headings, figures: 2, rows: rows.collect() }
}

fn reasons(left: &[&Entry], shares: Shares) -> BuildTable {
    let mut by_reason: BTreeMap<&str, Vec<&Entry>> = BTreeMap::new();
    for entry in left {
        if let Some(remark) = &entry.the_loop.remark {
            by_reason.entry(&remark.reason).or_default().push(entry);
        }
    }

    let mut totals = Vec::new();
    for (reason, entries) in by_reason {
        // Loops that have the cycles of their function, or of one source line, count once.
        let mut distinct: Vec<_> = entries.iter().map(|entry| (&entry.the_loop.function, entry.cycles)).collect();
        distinct.sort_unstable();
        distinct.dedup();
        let cycles = distinct.iter().fold(0, |sum: u64, (_, cycles)| sum.saturating_add(*cycles));
        let remedy = entries[0].the_loop.remark.as_ref().map_or("", |remark| &remark.remedy);
        totals.push((cycles, entries.len(), reason, remedy));
    }
    totals.sort_by_key(|&(cycles, count, ..)| Reverse((cycles, count)));
    let rows = totals.iter().map(|&(cycles, count, reason, remedy)| {
        vec![shares.of(cycles), count.to_string(), plain(reason), plain(remedy)]
    });
    let headings = vec!["share", "loops", "reason", "remedy for the first"];
    BuildTable { title: "Left alone, by reason", headings, figures: 2, rows: rows.collect() }
}

fn loops_left(left: &[&Entry], shares: Shares) -> BuildTable {
    let mut rows = Vec::new();
    for entry in left {
        let the_loop = entry.the_loop;
        rows.push(vec![
            shares.of(entry.cycles),
            figure(the_loop.cycles_before),
            figure(the_loop.bound.as_ref().map(|bound| bound.cycles)),
            plain(&the_loop.demangled),
            entry.place(),
            the_loop.remark.as_ref().map_or(String::new(), |it| plain(&format!("{}: {}", it.reason, it.message))),
        ]);
    }
    let headings = vec!["share", "cycles", "bound", "function", "at", "why"];
    BuildTable { title: "Left alone", headings, figures: 3, rows }
}
