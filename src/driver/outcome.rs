//! What the passes say of a loop, as the report has it.

use crate::ir::Origin;
use crate::options::Options;
use crate::pass::Assessment;
use crate::remark::Failure;
use crate::report::{BoundReport, LoopReport, Remark, Report, RewriteReport};
use crate::rewrite::Summary;

/// The result of [`optimize`](crate::optimize).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Optimized {
    /// The rewritten input, in the same format.
    pub output: Vec<u8>,
    /// What was done to each loop, or why nothing was.
    pub report: Report,
}

/// On the line of the instruction at fault, or else on that of the loop.
pub(super) fn remark(failure: &Failure, of_loop: usize, line: impl FnOnce(Origin) -> usize) -> Remark {
    Remark::new(failure, failure.at().map_or(of_loop, line))
}

pub(super) fn assessed(assessment: Option<Assessment>) -> LoopReport {
    let Some(Assessment { cycles, bound, trip_count }) = assessment else { return LoopReport::default() };
    let bound = Some(BoundReport { cycles: bound.cycles, set_by: bound.set_by });
    LoopReport { understood: true, trip_count, cycles_before: Some(cycles), bound, ..LoopReport::default() }
}

pub(super) fn described(summary: &Summary, added_bytes: i64, options: &Options) -> RewriteReport {
    // These are the promises that it may rest on. For assembly, the proof puts those that it does in their place.
    let mut promises = Vec::new();
    if options.assume_no_alias {
        promises.push("assume-no-alias".into());
    }
    if summary.uses_min_trips {
        promises.push("min-trips".into());
    }
    RewriteReport {
        pass: summary.pass,
        annotated: summary.annotation.is_some(),
        unroll: summary.unroll.into(),
        scheme: None,
        stages: summary.stages,
        ii: summary.ii,
        optimal: summary.optimal,
        break_even: summary.break_even,
        overlap_tests: summary.overlap_tests,
        hardware_loop: summary.in_hardware,
        expanded: summary.replaced,
        saved_registers: Vec::new(),
        added_bytes,
        added_stack: 0,
        proved: false,
        facts: Vec::new(),
        promises,
    }
}
