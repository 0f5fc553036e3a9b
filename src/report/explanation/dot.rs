//! The dependence graphs in Graphviz's language.

use std::fmt::Write;

use super::Explanation;
use crate::report::plain;

fn quoted(text: &str) -> String {
    format!("\"{}\"", plain(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
}

impl Explanation {
    /// One graph for Graphviz, with a cluster for each loop. The critical cycle is red, and an edge to a later
    /// iteration is dashed.
    pub fn to_dot(&self) -> String {
        let mut dot = String::from("digraph loops {\n  node [shape=box, fontname=monospace];\n");
        for (index, (the_loop, detail)) in self.loops().enumerate() {
            let Some(limits) = &detail.limits else { continue };
            let title = quoted(&format!("{}, line {}", the_loop.demangled, the_loop.line));
            _ = writeln!(dot, "  subgraph cluster_{index} {{\n    label={title};");
            for (node, line) in detail.lines.iter().enumerate() {
                let label = quoted(&format!("{}: {}", line.number, line.text));
                _ = writeln!(dot, "    n{index}_{node} [label={label}];");
            }
            for (number, edge) in limits.edges.iter().enumerate() {
                let colour = if limits.critical.contains(&number) { ", color=red, penwidth=2" } else { "" };
                let style = if edge.distance > 0 { ", style=dashed, constraint=false" } else { "" };
                let label = quoted(&edge.to_string());
                _ = writeln!(dot, "    n{index}_{} -> n{index}_{} [label={label}{colour}{style}];", edge.from, edge.to);
            }
            dot += "  }\n";
        }
        dot + "}\n"
    }
}
