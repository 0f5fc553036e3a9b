//! The report as a table for people.

use std::fmt;

use super::{LoopReport, Report, RewriteReport, plain};
use crate::options::Pass;
use crate::remark::{GET_FACTS, Scheme};

const HEADINGS: [&str; 6] = ["line", "function", "before", "after", "bound", "result"];
/// A longer name pushes its own row along, not the whole table.
const WIDEST_COLUMN: usize = 32;

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let report = &self.0;
        if !report.loops.is_empty() {
            write_table(out, &report.loops, report.cpu.is_some())?;
        }
        for function in report.functions.iter().filter(|function| function.added_stack > 0) {
            let name = plain(&function.demangled);
            let bytes = function.added_bytes;
            let stack = function.added_stack;
            writeln!(out, "{name}: {bytes:+} bytes of code, +{stack} bytes of stack")?;
        }
        for warning in self.profile_warnings() {
            writeln!(out, "warning: {warning}")?;
        }
        for note in &report.notes {
            writeln!(out, "note: {}", plain(note))?;
        }

        write!(out, "{} of {} loops changed", self.changed(), self.loops())?;
        if report.expanded > 0 {
            write!(out, ", multiply-accumulates split: {}", report.expanded)?;
        }
        write!(out, ", code {} -> {} bytes", report.code_bytes.before, report.code_bytes.after)?;
        match &report.cpu {
            Some(cpu) => writeln!(out, "; cycles are per iteration, on the {cpu} model"),
            None => writeln!(out),
        }
    }
}

/// Without a model there are no cycles, and their columns are left out.
fn write_table(out: &mut fmt::Formatter<'_>, loops: &[LoopReport], has_cycles: bool) -> fmt::Result {
    let mut rows = vec![HEADINGS.map(String::from)];
    for the_loop in loops {
        add_rows(&mut rows, the_loop);
    }

    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(WIDEST_COLUMN);
    let [line_width, function_width, before_width, after_width, bound_width] = std::array::from_fn(width);
    for [line, function, before, after, bound, result] in &rows {
        write!(out, "{line:>line_width$}  {function:function_width$}  ")?;
        if has_cycles {
            write!(out, "{before:>before_width$}  {after:>after_width$}  {bound:bound_width$}  ")?;
        }
        writeln!(out, "{result}")?;
    }
    Ok(())
}

/// Adds the loop's row, and one for each piece of advice.
fn add_rows(rows: &mut Vec<[String; 6]>, the_loop: &LoopReport) {
    let cycles = |cycles: Option<f64>| cycles.map_or("-".into(), |cycles| format!("{cycles:.1}"));
    let result = match (&the_loop.rewrite, &the_loop.remark) {
        (Some(rewrite), _) if the_loop.is_marked => format!("region: {}", described(rewrite)),
        (Some(rewrite), _) if the_loop.depth == 0 => format!("outside its loops: {}", described(rewrite)),
        (Some(rewrite), Some(remark)) => format!("{}; in some copies, {}", described(rewrite), remark.message),
        (Some(rewrite), None) => described(rewrite),
        (None, Some(remark)) if remark.line != the_loop.line && remark.line != 0 => {
            format!("left alone: line {}: {}", remark.line, remark.message)
        }
        (None, remark) => format!("left alone: {}", remark.as_ref().map_or("", |remark| &remark.message)),
    };
    let place = match the_loop.word {
        Some(word) if the_loop.line == 0 => format!("word {word}"),
        _ => the_loop.line.to_string(),
    };
    rows.push([
        place,
        plain(&the_loop.demangled),
        cycles(the_loop.cycles_before),
        cycles(the_loop.cycles_after),
        the_loop.bound.as_ref().map_or("-".into(), |bound| format!("{:.1} ({})", bound.cycles, bound.set_by)),
        plain(&result),
    ]);

    let mut add = |text: String| {
        let mut row: [String; 6] = Default::default();
        row[5] = text;
        rows.push(row);
    };
    let cost = the_loop.cost_of_missing_facts();
    // The remedy for missing facts comes after their cost, and only once.
    if let Some(remark) = &the_loop.remark
        && remark.has_remedy()
        && (remark.remedy != GET_FACTS || cost.is_none())
    {
        add(format!("  remedy: {}", remark.remedy));
    }
    if let Some(cost) = cost {
        add(format!("  {cost}"));
        add(format!("  remedy: {GET_FACTS}"));
    }
}

/// A rewrite in a few words.
pub(super) fn described(rewrite: &RewriteReport) -> String {
    let counted = |count: usize, thing: &str| format!("{count} {thing}{}", if count == 1 { "" } else { "s" });
    let mut parts = vec![match rewrite.pass {
        Pass::Schedule | Pass::ExpandMlx => "scheduled".into(),
        Pass::HardwareLoops => "hardware loop".into(),
        Pass::Promote => format!("values kept in registers, x{}", rewrite.unroll),
        Pass::UnrollAndJam => format!("unrolled and jammed x{}", rewrite.unroll),
        Pass::Unroll if rewrite.scheme == Some(Scheme::Full) => format!("unrolled in full x{}", rewrite.unroll),
        Pass::Unroll if rewrite.scheme == Some(Scheme::Remainder) => {
            format!("unrolled x{} with a remainder loop", rewrite.unroll)
        }
        Pass::Unroll => format!("unrolled x{}", rewrite.unroll),
        Pass::Pipeline if rewrite.annotated => format!("annotated, {}", counted(rewrite.stages as usize, "stage")),
        Pass::Pipeline => format!("pipelined x{}, {}", rewrite.unroll, counted(rewrite.stages as usize, "stage")),
    }];

    if rewrite.unroll == 1
        && let Some(ii) = rewrite.ii
    {
        parts.push(format!("II {ii}"));
    }
    if rewrite.optimal {
        parts.push("optimal".into());
    }
    if rewrite.hardware_loop && rewrite.pass != Pass::HardwareLoops {
        parts.push("hardware loop".into());
    }
    if rewrite.expanded > 0 {
        parts.push(format!("{} split", counted(rewrite.expanded, "multiply-accumulate")));
    }
    if rewrite.overlap_tests > 0 {
        parts.push(counted(rewrite.overlap_tests, "overlap test"));
    }
    if !rewrite.saved_registers.is_empty() {
        parts.push(format!("saves {}", counted(rewrite.saved_registers.len(), "register")));
    }
    if let Some(trips) = rewrite.break_even {
        parts.push(format!("from {trips} trips"));
    }
    if rewrite.added_bytes != 0 {
        parts.push(format!("{:+} bytes", rewrite.added_bytes));
    }
    if rewrite.proved {
        parts.push("proved".into());
    }
    parts.extend(rewrite.promises.iter().map(|promise| format!("relies on --{promise}")));
    parts.join(", ")
}
