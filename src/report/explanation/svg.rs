//! The two figures of a loop. Both have a row for each instruction, in the order of the text.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::report::page::escaped;
use crate::report::{Detail, TimelineSlot};
use crate::schedule::Limits;

const ROW: usize = 20;
const CELL: usize = 18;
/// Of the monospace type, in pixels.
const CHARACTER: f64 = 7.3;
const LONGEST_LABEL: usize = 48;
/// How many colours the style sheet has for iterations.
const COLOURS: u32 = 8;
/// The room for arcs on each side of the instructions.
const ARCS: usize = 150;

/// The text of each row, and the width that they take.
fn labels(detail: &Detail) -> (Vec<String>, usize) {
    let label =
        |line: &crate::report::Line| format!("{:>4} {}", line.number, line.text).chars().take(LONGEST_LABEL).collect();
    let labels: Vec<String> = detail.lines.iter().map(label).collect();
    let longest = labels.iter().map(|label| label.chars().count()).max().unwrap_or(0).max(18);
    (labels, (longest as f64 * CHARACTER) as usize + 12)
}

fn open(width: usize, height: usize, title: &str) -> String {
    format!(
        "<svg role=\"img\" aria-label=\"{title}\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\">"
    )
}

fn text(svg: &mut String, x: usize, row: usize, class: &str, words: &str) {
    _ = write!(svg, "<text x=\"{x}\" y=\"{}\" class=\"{class}\">{}</text>", row * ROW + 14, escaped(words));
}

/// Cycles run to the right. Each cell has the number and the colour of its iteration.
pub(super) fn timeline(detail: &Detail, slots: &[TimelineSlot]) -> String {
    let (mut labels, left) = labels(detail);
    let cycles = slots.iter().map(|slot| slot.cycle as usize + 1).max().unwrap_or(1);
    if slots.iter().any(|slot| slot.row.is_none()) {
        labels.push("     (loop control)".into());
    }
    let width = left + cycles * CELL + 12;
    let height = (labels.len() + 1) * ROW;

    let mut svg = open(width, height, "When each instruction issues");
    for (row, label) in labels.iter().enumerate() {
        if row % 2 == 0 {
            _ = write!(svg, "<rect class=\"band\" y=\"{}\" width=\"{width}\" height=\"{ROW}\"/>", (row + 1) * ROW);
        }
        text(&mut svg, 0, row + 1, "", label);
    }
    for cycle in (0..cycles).step_by(5) {
        let x = left + cycle * CELL;
        _ = write!(svg, "<path class=\"rule\" d=\"M{x} 4V{height}\"/>");
        text(&mut svg, x + 3, 0, "faint", &cycle.to_string());
    }

    let mut cells = BTreeMap::<(usize, u32), Vec<&TimelineSlot>>::new();
    for slot in slots {
        // Row 0 has the numbers of the cycles, and the last row is for loop control.
        let row = slot.row.unwrap_or(labels.len() - 1) + 1;
        cells.entry((row, slot.cycle)).or_default().push(slot);
    }
    // Copies of one instruction that issue together share their cell.
    for (&(row, cycle), own) in &cells {
        let x = left + cycle as usize * CELL;
        let height = (ROW - 2) / own.len();
        for (slot, y) in own.iter().zip((row * ROW + 1..).step_by(height.max(1))) {
            let class = slot.iteration.map_or("control".into(), |it| format!("i{}", it % COLOURS));
            let about = slot.iteration.map_or("loop control".into(), |it| format!("iteration {it}"));
            let number = slot.iteration.map(|it| it.to_string()).unwrap_or_default();
            _ = write!(svg, "<g><title>cycle {cycle}, {about}</title>");
            _ = write!(
                svg,
                "<rect class=\"{class}\" x=\"{}\" y=\"{y}\" width=\"16\" height=\"{height}\" rx=\"3\"/>",
                x + 1
            );
            _ = write!(
                svg,
                "<text class=\"cell\" x=\"{}\" y=\"{}\">{number}</text></g>",
                x + CELL / 2,
                y + height / 2 + 4
            );
        }
    }
    svg + "</svg>"
}

/// Edges within an iteration are arcs on the left, and those to a later one on the right.
pub(super) fn graph(detail: &Detail, limits: &Limits) -> String {
    let (labels, middle) = labels(detail);
    let mut svg = open(2 * ARCS + middle, labels.len() * ROW + 4, "The dependence graph");
    let is_critical = |node: usize| limits.critical.iter().any(|&it| limits.edges[it].from == node);
    for (row, label) in labels.iter().enumerate() {
        text(&mut svg, ARCS + 4, row, if is_critical(row) { "critical" } else { "" }, label);
    }

    // The critical edges are drawn last, on top of the others.
    let mut edges: Vec<_> =
        limits.edges.iter().enumerate().map(|(index, edge)| (limits.critical.contains(&index), edge)).collect();
    edges.sort_by_key(|&(is_critical, _)| is_critical);
    for (is_critical, edge) in edges {
        let (x, side) = if edge.distance == 0 { (ARCS as f64, -1.0) } else { ((ARCS + middle) as f64, 1.0) };
        let from = edge.from * ROW + 14;
        let to = edge.to * ROW + 6;
        let bend = x + side * (16.0 + 20.0 * (edge.from.abs_diff(edge.to) as f64).sqrt()).min(ARCS as f64 * 1.25);
        let critical = if is_critical { " critical" } else { "" };
        let order = if edge.kind == "value" { "" } else { " order" };
        _ = write!(svg, "<g class=\"edge{critical}{order}\"><title>{edge}</title>");
        _ = write!(svg, "<path d=\"M{x} {from}C{bend:.0} {from} {bend:.0} {to} {} {to}\"/>", x + side * 5.0);
        _ = write!(svg, "<path class=\"head\" d=\"M{x} {to}l{} -3v6z\"/></g>", side * 6.0);
    }
    svg + "</svg>"
}
