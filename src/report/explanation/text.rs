//! An explanation in words.

use std::fmt;
use std::io::{BufRead, BufReader, Read};

use super::{Detail, Explanation};
use crate::options::Pass;
use crate::report::terminal::described;
use crate::report::{LoopReport, SourcePlace, plain};
use crate::schedule::Limits;

/// How many instructions are named for one bound.
const MOST_NAMED: usize = 12;
/// Of a source file, no more is searched for a line.
const MOST_SOURCE_BYTES: u64 = 16 << 20;

/// The line itself, if its file is at hand.
fn source_text(place: &SourcePlace) -> Option<String> {
    // A pipe or a device could keep the reader waiting.
    if !std::path::Path::new(&place.file).is_file() {
        return None;
    }
    let file = std::fs::File::open(&place.file).ok()?;
    let line = BufReader::new(file.take(MOST_SOURCE_BYTES)).split(b'\n').nth(place.line - 1)?.ok()?;
    Some(String::from_utf8_lossy(&line).trim().chars().take(160).collect())
}

/// A line for each of these instructions with its note, or for the first few if there are many.
fn named(detail: &Detail, nodes: impl Iterator<Item = (usize, String)>) -> Vec<String> {
    let mut lines: Vec<String> = nodes
        .map(|(node, note)| format!("line {}: {}{note}", detail.lines[node].number, detail.lines[node].text))
        .collect();
    if lines.len() > MOST_NAMED + 1 {
        let others = lines.split_off(MOST_NAMED).len();
        lines.push(format!("and {others} more"));
    }
    lines
}

/// One thing that is said of a loop.
pub(super) struct LoopFact {
    pub heading: &'static str,
    pub sentence: String,
    /// The instructions or the source that it is about.
    pub lines: Vec<String>,
}

impl LoopFact {
    fn new(heading: &'static str, sentence: String) -> LoopFact {
        LoopFact { heading, sentence, lines: Vec::new() }
    }
}

pub(super) fn facts(the_loop: &LoopReport, detail: &Detail) -> Vec<LoopFact> {
    let mut all = Vec::new();
    if let Some(place) = &the_loop.source {
        let sentence = format!("{}:{}", place.file, place.line);
        all.push(LoopFact { heading: "source", sentence, lines: Vec::from_iter(source_text(place)) });
    }
    if let Some(now) = the_loop.cycles_before
        && let Some(bound) = &the_loop.bound
    {
        let after = the_loop.cycles_after.unwrap_or(now);
        let text = format!("{now:.1} now, {after:.1} achievable; the bound is {:.1} ({})", bound.cycles, bound.set_by);
        all.push(LoopFact::new("cycles", text));
    }
    if let Some((now, trips)) = the_loop.cycles_before.zip(the_loop.inner_trips) {
        let after = the_loop.cycles_after.map(|after| format!(", {after:.1} achievable")).unwrap_or_default();
        all.push(LoopFact::new("cycles", format!("{now:.1} now{after}, with {trips} trips of the innermost loop")));
    }
    all.extend(nest(the_loop));
    if let Some(rewrite) = &the_loop.rewrite {
        all.push(LoopFact::new("rewrite", described(rewrite)));
    }
    if let Some(remark) = &the_loop.remark {
        all.push(LoopFact::new("left alone", remark.message.clone()));
    }
    if let Some(limits) = &detail.limits {
        all.extend(resources(detail, limits));
        all.push(recurrence(detail, limits));
        all.push(unit_use(the_loop, limits));
        all.push(pressure(detail));
    }
    for advice in &detail.advice {
        all.push(LoopFact::new("advice", advice.clone()));
    }
    if let Some(remark) = &the_loop.remark
        && !the_loop.understood
        && remark.has_remedy()
    {
        all.push(LoopFact::new("remedy", remark.remedy.clone()));
    }
    all
}

fn nest(the_loop: &LoopReport) -> Option<LoopFact> {
    let lines: Vec<String> = the_loop.inner_loops.iter().map(usize::to_string).collect();
    let plural = if lines.len() == 1 { "" } else { "s" };
    let mut sentence = format!("holds the loop{plural} at line{plural} {}", lines.join(", "));
    if the_loop.rewrite.as_ref().is_some_and(|rewrite| rewrite.pass == Pass::UnrollAndJam) {
        sentence += ", where only the trips that the rewrite leaves still run";
    }
    (!lines.is_empty()).then(|| LoopFact::new("nest", sentence))
}

/// The unit that sets the resource bound, with the instructions that use it unless they all do.
fn resources(detail: &Detail, limits: &Limits) -> Option<LoopFact> {
    let unit = limits.units.first()?;
    let mut fact =
        LoopFact::new("resources", format!("{:.1} cycles as written, set by the {}", unit.cycles, unit.name));
    if unit.nodes.len() != detail.lines.len() {
        fact.lines = named(detail, unit.nodes.iter().map(|&node| (node, String::new())));
    }
    Some(fact)
}

/// The critical cycle, with the latency of each step.
fn recurrence(detail: &Detail, limits: &Limits) -> LoopFact {
    let step = |&index: &usize| {
        let edge = &limits.edges[index];
        let through = if edge.kind == "value" { String::new() } else { format!(", {} order", edge.kind) };
        (edge.from, format!("  (+{}{through})", edge.latency))
    };
    let sentence = if limits.critical.is_empty() { "none".into() } else { format!("{:.1} cycles", limits.recurrence) };
    LoopFact { heading: "recurrence", sentence, lines: named(detail, limits.critical.iter().map(step)) }
}

/// How much of an original iteration each unit is busy for.
fn unit_use(the_loop: &LoopReport, limits: &Limits) -> LoopFact {
    let now = the_loop.cycles_before.unwrap_or(1.0);
    let percent = |cycles: f64| (100.0 * cycles / now).min(100.0);
    let shares: Vec<String> =
        limits.units.iter().map(|unit| format!("{} {:.0}%", unit.name, percent(unit.cycles))).collect();
    let when = if the_loop.cycles_after.is_some() { " (now)" } else { "" };
    LoopFact::new("unit use", shares.join(", ") + when)
}

fn pressure(detail: &Detail) -> LoopFact {
    let [[integers, vectors], [all_integers, all_vectors]] = detail.pressure;
    let mut sentence = format!("{integers} of {all_integers} integer");
    if vectors > 0 {
        sentence += &format!(", {vectors} of {all_vectors} {}", detail.vector_units);
    }
    LoopFact::new("pressure", sentence + " registers at once")
}

impl fmt::Display for Explanation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (the_loop, detail) in self.loops() {
            let name = plain(&the_loop.demangled);
            let line = the_loop.line;
            writeln!(out, "{name}, line {line}: {} instructions at depth {}", the_loop.instructions, the_loop.depth)?;
            for LoopFact { heading, sentence, lines } in facts(the_loop, detail) {
                writeln!(out, "  {heading:<11} {}", plain(&sentence))?;
                for line in &lines {
                    writeln!(out, "{:16}{}", "", plain(line))?;
                }
            }
            writeln!(out)?;
        }

        let report = &self.0.0;
        for note in &report.notes {
            writeln!(out, "note: {}", plain(note))?;
        }
        let count = self.loops().count();
        let cpu = report.cpu.as_deref().unwrap_or_default();
        writeln!(out, "{count} loop{}; cycles are per iteration, on the {cpu} model", if count == 1 { "" } else { "s" })
    }
}
