//! The properties of a loop in its `!llvm.loop` node.

use std::ops::Range;

use super::metadata::NewNodes;
use super::module::Module;
use crate::ir::Hints;

const UNROLL_DISABLE: &str = "unroll.disable";
const JAM_DISABLE: &str = "unroll_and_jam.disable";
const PIPELINE_DISABLE: &str = "pipeline.disable";

impl<'a> Module<'a> {
    /// The name of a property without its `llvm.loop.`, and the last token of its value.
    fn property(&self, element: &Range<usize>) -> Option<(&'a str, &'a str)> {
        let parts = self.node(element).map_or_else(|| self.elements_of(element), |node| self.elements(node));
        let name = self.tokens.word(parts.first()?.start + 1).trim_matches('"').strip_prefix("llvm.loop.")?;
        Some((name, parts.get(1).map_or("", |value| self.tokens.word(value.end - 1))))
    }

    /// What the `!llvm.loop` node with this number says.
    pub(super) fn hints(&self, node: u32) -> Hints {
        let mut hints = Hints { node: Some(node), ..Hints::default() };
        let mut only_forced = false;
        for (name, value) in self.elements(node).iter().filter_map(|element| self.property(element)) {
            match name {
                "unroll.enable" | "unroll.full" => hints.unroll = true,
                "unroll.count" => hints.factor = value.parse().ok(),
                UNROLL_DISABLE => hints.dont_unroll = true,
                "unroll.runtime.disable" => hints.no_remainder = true,
                "unroll_and_jam.enable" => hints.jam = !matches!(value, "false" | "0"),
                "unroll_and_jam.count" => hints.jam_factor = value.parse().ok(),
                JAM_DISABLE => hints.dont_jam = true,
                PIPELINE_DISABLE => hints.dont_pipeline = !matches!(value, "false" | "0"),
                "mustprogress" => hints.must_end = true,
                "disable_nonforced" => only_forced = true,
                _ => {}
            }
        }
        hints.dont_unroll |= only_forced && !hints.unroll && hints.factor.is_none();
        hints.dont_jam |= only_forced && !hints.jam && hints.jam_factor.is_none();
        hints.dont_pipeline |= only_forced;
        hints
    }

    /// Whether the node that the hints come from, or the lack of one, still says what they do.
    pub(super) fn states(&self, hints: Hints) -> bool {
        let own = hints.node.map(|node| self.hints(node)).unwrap_or_default();
        own.dont_unroll == hints.dont_unroll
            && own.dont_jam == hints.dont_jam
            && own.dont_pipeline == hints.dont_pipeline
    }

    /// A new node for a loop with these hints, which has the other properties of the one that they come from.
    pub(super) fn loop_node(&self, hints: Hints, nodes: &mut NewNodes) -> Vec<u8> {
        let own = hints.node.map(|node| self.hints(node)).unwrap_or_default();
        let unrolled = hints.dont_unroll && !own.dont_unroll;
        let jammed = hints.dont_jam && !own.dont_jam;
        let pipelined = hints.dont_pipeline && !own.dont_pipeline;
        let is_stale = |name: &str| match name {
            // The iterations of a kernel depend on each other even where the original ones did not.
            "parallel_accesses" => pipelined,
            "estimated_trip_count" => unrolled || jammed || pipelined,
            _ if name.starts_with("unroll_and_jam.") => jammed,
            _ => (unrolled && name.starts_with("unroll.")) || (pipelined && name.starts_with("pipeline.")),
        };

        // The first element is the node's reference to itself.
        let elements = hints.node.map(|node| self.elements(node)).unwrap_or_default();
        let mut properties: Vec<Vec<u8>> = Vec::new();
        for element in elements.iter().skip(1) {
            if !self.property(element).is_some_and(|(name, _)| is_stale(name)) {
                properties.push(self.source(element).into());
            }
        }
        let name = |name: &str| format!("!\"llvm.loop.{name}\"").into_bytes();
        if unrolled {
            properties.push(nodes.tuple(&[name(UNROLL_DISABLE)]));
        }
        if jammed {
            properties.push(nodes.tuple(&[name(JAM_DISABLE)]));
        }
        if pipelined {
            properties.push(nodes.tuple(&[name(PIPELINE_DISABLE), b"i1 true".into()]));
        }
        nodes.identity(&properties)
    }
}
