//! The passes, in the order in which they run. This table also decides what is dumped and timed.

use super::context::Context;
use super::subject::{BlockSubject, LoopSubject, Transformed};
use super::whole_function::{Host, WholeFunction};
use super::{expand_mlx, hardware_loop, nest, pipeline, requested, schedule, unroll};
use crate::error::Error;
use crate::options::Pass;
use crate::remark::Failure;
use crate::rewrite::Rewrite;

/// A row's [`Pass`] is its name to the user, which turns it on and off. One name may have a row for each kind of code.
pub(super) const PASSES: &[(Pass, PassKind)] = &[
    // A loop whose registers are assigned. The offers of all these rows compete.
    (Pass::Promote, PassKind::FastPath(nest::promote_in_loop)),
    (Pass::ExpandMlx, PassKind::Transform(expand_mlx::split_in_loop)),
    (Pass::Schedule, PassKind::InPlace(schedule::reorder_loop)),
    (Pass::HardwareLoops, PassKind::FastPath(hardware_loop::version_loop)),
    (Pass::Unroll, PassKind::FastPath(unroll::unroll_loop)),
    (Pass::Pipeline, PassKind::FastPath(pipeline::pipeline_loop)),
    (Pass::Pipeline, PassKind::Annotated(pipeline::annotate_or_expand)),
    // An outer loop whose registers are assigned, with all that lies within it.
    (Pass::UnrollAndJam, PassKind::Nest(nest::unroll_and_jam)),
    // Straight code whose registers are assigned. The first row that takes it has it.
    (Pass::ExpandMlx, PassKind::Block(expand_mlx::split_in_block)),
    (Pass::Schedule, PassKind::Block(schedule::reorder_block)),
    // A function with no registers to assign. Each row works on what the one before has left.
    (Pass::UnrollAndJam, PassKind::Function(nest::jam_function)),
    (Pass::Unroll, PassKind::Function(requested::unroll_function)),
    (Pass::Pipeline, PassKind::Function(pipeline::pipeline_function)),
    (Pass::HardwareLoops, PassKind::Function(hardware_loop::convert_function)),
];

#[derive(Clone, Copy)]
pub(super) enum PassKind {
    /// Takes IR and gives IR. The later rows then run on the result as well as on the loop as it was.
    Transform(fn(&LoopSubject) -> Result<Transformed, Failure>),
    /// Edits the input's own statements, so it does not run on the result of a transform.
    InPlace(fn(&LoopSubject) -> Result<Vec<Rewrite>, Failure>),
    /// Builds a new loop before the original. With no offer and no reason, it has nothing to do with this loop.
    FastPath(fn(&LoopSubject) -> Result<Vec<Rewrite>, Failure>),
    /// Runs in place of all the others when schedules are written as comments or read from them.
    Annotated(fn(&LoopSubject) -> Result<Vec<Rewrite>, Failure>),
    Nest(fn(Context) -> Result<Vec<Rewrite>, Failure>),
    Block(fn(&BlockSubject) -> Result<Option<Rewrite>, Failure>),
    /// Returns whether it has changed the function.
    Function(fn(&mut WholeFunction, &mut dyn Host) -> Result<bool, Error>),
}
