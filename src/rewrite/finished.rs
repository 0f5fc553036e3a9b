//! A rewrite that is ready for its format to write.

use crate::analysis::Sum;
use crate::ir::{Block, Function};
use crate::machine::RegisterSet;
use crate::options::Pass;
use crate::regalloc::Assignment;
use crate::schedule::{Issue, ScheduleAnnotation};

pub(crate) struct Rewrite {
    pub function: Function,
    pub assignment: Assignment,
    pub placement: Placement,
    pub summary: Summary,
}

pub(crate) enum Placement {
    /// These blocks hold their own work, in another order or other registers, each with what is saved around it.
    InPlace(Vec<(Block, RegisterSet)>),
    /// These new blocks are entered in place of the loop, and leave into its blocks or its exits.
    Before {
        layout: Vec<Block>,
        /// The run of blocks around which the assignment's saved registers are kept on the stack.
        sheltered: Vec<Block>,
        repeated_guard: Option<RepeatedGuard>,
    },
}

/// The count guard of an inner loop that may be short, and would then be turned away on every trip of its outer loop.
pub(crate) struct RepeatedGuard {
    pub block: Block,
    /// What it tests, in terms of the function's inputs. That of a whole nest has nothing here.
    pub count: Option<Sum>,
}

/// What a rewrite is and what it is worth, by the model.
#[derive(Clone, Debug)]
pub(crate) struct Summary {
    pub pass: Pass,
    pub unroll: u32,
    pub stages: u32,
    /// Cycles for a kernel iteration.
    pub ii: Option<u32>,
    /// No schedule of the kernel's instructions has a smaller `ii`.
    pub optimal: bool,
    /// For one original iteration, in the steady state.
    pub cycles: f64,
    /// Of an outer loop: what those cycles are to be set against.
    pub nest: Option<NestCycles>,
    /// The fewest iterations for which the new code runs.
    pub break_even: Option<u64>,
    pub overlap_tests: usize,
    /// It has no guard on the trip count because of `--min-trips`.
    pub uses_min_trips: bool,
    /// The kernel is a hardware loop.
    pub in_hardware: bool,
    /// How many instructions of the source are each replaced by several.
    pub replaced: usize,
    /// The user demands this change in place, so a loop that stays behind a fast path gets it too.
    pub is_mandatory: bool,
    /// About the logarithm of the speed-up, guards included, over the trip counts priced.
    pub gain: f64,
    /// The schedule, where that is to be written down and not expanded.
    pub annotation: Option<ScheduleAnnotation>,
    /// Its steady state, where that is to be explained.
    pub timeline: Vec<Issue>,
}

impl Summary {
    /// Of a rewrite that adds nothing and is not priced yet.
    pub fn of(pass: Pass) -> Summary {
        Summary {
            pass,
            unroll: 1,
            stages: 1,
            ii: None,
            optimal: false,
            cycles: 0.0,
            nest: None,
            break_even: None,
            overlap_tests: 0,
            uses_min_trips: false,
            in_hardware: false,
            replaced: 0,
            is_mandatory: false,
            gain: 0.0,
            annotation: None,
            timeline: Vec::new(),
        }
    }
}

impl Rewrite {
    pub fn is_in_place(&self) -> bool {
        matches!(self.placement, Placement::InPlace(_))
    }

    /// The instructions that it adds, roughly.
    pub fn size(&self) -> usize {
        match &self.placement {
            Placement::InPlace(_) => 0,
            Placement::Before { layout, .. } => {
                layout.iter().map(|&block| self.function.blocks[block].insts.len() + 1).sum()
            }
        }
    }
}

/// What a trip of an outer loop takes as it stands.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NestCycles {
    pub cycles: f64,
    /// What its first innermost loop is taken to make on each entry.
    pub inner_trips: u64,
}
