//! What a pass is given in a format with no registers to assign, and what it tells that format.

use super::context::Assessment;
use crate::analysis::Loop;
use crate::error::Error;
use crate::ir::{Block, Function};
use crate::machine::{Cpu, LoopIntrinsics, Target, TypedTarget};
use crate::options::tuning::FUEL_FOR_A_FILE;
use crate::options::{HardwareLoops, Options, Pass};
use crate::remark::{Declined, Failure, Reason, Scheme};
use crate::rewrite::Summary;
use crate::schedule::ScheduleAnnotation;

/// One function on its way through the passes.
pub(crate) struct WholeFunction<'a> {
    pub function: Function,
    pub name: &'a str,
    pub target: &'a dyn Target,
    pub cpu: Option<&'a Cpu>,
    pub options: &'a Options,
    pub budget: &'a mut UnrollBudget,
}

/// What only the function's format knows, and where the outcome for each loop goes.
pub(crate) trait Host {
    /// Whether the pass is to run on the function as it now is.
    fn admits(&mut self, pass: Pass, function: &Function) -> Result<bool, Error>;

    /// The outcome's blocks are those of `function`.
    fn record(&mut self, function: &Function, outcome: PassOutcome) -> Result<(), Error>;

    /// Whether the loop with this header is one of the input's, or was made from one.
    fn lists(&self, _function: &Function, _header: Block) -> bool {
        true
    }

    /// The schedule that comments give the loop if that is to be expanded, or why they keep it from being pipelined.
    fn annotation(&self, _the_loop: &Loop) -> Result<Result<Option<ScheduleAnnotation>, Reason>, Error> {
        Ok(Ok(None))
    }

    /// What new nests are written with, if the format has that.
    fn typed_target(&self) -> Option<&dyn TypedTarget> {
        None
    }

    /// How hardware loops are to be made, if the function can have any.
    fn hardware_loops(&self) -> Option<(HardwareLoops, &dyn LoopIntrinsics)> {
        None
    }
}

pub(crate) enum PassOutcome<'a> {
    /// Of a loop that is marked to be jammed, or lies within one that is jammed.
    Jammed {
        header: Block,
        outcome: JamOutcome,
    },
    /// Of every loop, or why none can be touched.
    Unrolled(Result<Vec<UnrollOutcome>, Failure>),
    Pipelined {
        the_loop: &'a Loop,
        /// Where there is a model.
        assessment: Option<Assessment>,
        result: Result<Summary, Failure>,
    },
    HardwareLoop {
        header: Block,
        result: Result<(), Declined>,
    },
}

pub(crate) enum JamOutcome {
    Jammed {
        factor: u64,
        overlap_tests: usize,
    },
    /// A loop round it is jammed.
    Enclosed {
        is_marked: bool,
    },
    Left(Failure),
}

/// What became of a loop. Its copies in an unrolled outer loop can fare differently, so both results may be set. If
/// neither is, unrolling an outer loop showed that it is never reached.
#[derive(Clone, Default)]
pub(crate) struct UnrollOutcome {
    /// The header first. Those of inner loops are included.
    pub blocks: Vec<Block>,
    pub depth: u32,
    pub innermost: bool,
    pub trip_count: Option<u64>,
    /// How, and by how many iterations at most.
    pub unrolled: Option<(Scheme, u64)>,
    pub declined: Option<Reason>,
}

impl UnrollOutcome {
    /// As a report has it: a loop that is never reached counts as unrolled in full.
    pub fn reported(&self) -> Option<(Scheme, u64)> {
        match (self.unrolled, &self.declined) {
            (None, None) => Some((Scheme::Full, 0)),
            (unrolled, _) => unrolled,
        }
    }
}

/// What is left to spend on a file.
#[derive(Clone, Copy)]
pub(crate) struct UnrollBudget {
    pub(super) instructions: u64,
    pub(super) names: u64,
    /// The instructions that may be evaluated for counts that have no closed form.
    pub(super) fuel: u64,
}

impl UnrollBudget {
    /// The file may gain this many instructions, and its format has this many names left for values and blocks.
    pub fn new(instructions: u64, names: u64) -> UnrollBudget {
        UnrollBudget { instructions, names, fuel: FUEL_FOR_A_FILE }
    }
}
