//! What every pass on assigned registers works with.

use std::fmt;

use super::cost_model::TripCounts;
use crate::ir::Function;
use crate::machine::{RegisterEnv, Timing};
use crate::options::tuning::{DEFAULT_SEARCH, FAST_SEARCH, MAX_SEARCH, SearchLimits, WHOLE_SHARES};
use crate::options::{Effort, Options, Pass};
use crate::schedule::{Bound, ScheduleAnnotation};

#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub function: &'a Function,
    pub env: &'a RegisterEnv<'a>,
    /// The CPU's own, and then its cross-check if it has one.
    pub timings: &'a [Timing],
    pub options: &'a Options,
    pub profile: LoopProfile<'a>,
    pub budget: SearchBudget,
    /// The schedule that comments give the loop.
    pub annotation: Option<&'a ScheduleAnnotation>,
}

impl Context<'_> {
    /// The same with no search beyond the greedy one.
    pub(super) fn greedy(self) -> Self {
        Context { budget: SearchBudget(Effort::Fast), ..self }
    }

    /// Reports a step of the search, at the one level of effort that is slow enough to need that.
    pub(super) fn tell(&self, step: fmt::Arguments) {
        if let Some(progress) = self.options.progress
            && self.budget.solves()
        {
            progress(&format!("line {}: {step}", self.profile.line));
        }
    }
}

/// Where some code lies in its file, and how much it matters there.
#[derive(Clone, Copy)]
pub(crate) struct LoopProfile<'a> {
    pub function: &'a str,
    pub line: usize,
    /// Some loop within it may get a fast path of its own.
    pub has_inner_guards: bool,
    /// How many loops it lies in, itself included.
    pub depth: u32,
    /// It probably runs little, so it gets less code and less search.
    pub minor: bool,
    /// The counts that a profile has seen, ascending. It is empty if there is none.
    pub histogram: &'a [TripCounts],
    /// How many of its instructions may be replaced, where there is a limit.
    pub quota: Option<usize>,
    /// The pass that has made it of the input's loop, for the headings of dumps.
    pub transformed_by: Option<Pass>,
}

impl fmt::Display for LoopProfile<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}, line {}", self.function, self.line)?;
        if let Some(pass) = self.transformed_by {
            write!(out, ", as {} leaves it", pass.name())?;
        }
        Ok(())
    }
}

/// How hard to search, with the default settled for this kind of code.
#[derive(Clone, Copy)]
pub(crate) struct SearchBudget(pub Effort);

impl SearchBudget {
    pub fn limits(self) -> &'static SearchLimits {
        match self.0 {
            Effort::Fast => &FAST_SEARCH,
            Effort::Default => &DEFAULT_SEARCH,
            Effort::Max => &MAX_SEARCH,
        }
    }

    pub(super) fn anneals(self) -> bool {
        self.0 != Effort::Fast
    }

    pub(super) fn solves(self) -> bool {
        self.0 == Effort::Max
    }

    /// The moves of one full run of the annealer on so many instructions.
    pub(super) fn moves(self, nodes: usize) -> u64 {
        let nodes = nodes as u64;
        let shares = nodes.min(WHOLE_SHARES) + nodes.saturating_sub(WHOLE_SHARES) / 4;
        shares * self.limits().moves_per_share
    }
}

/// What the model says of a loop as it stands, for one iteration.
#[derive(Clone, Debug)]
pub(crate) struct Assessment {
    pub cycles: f64,
    pub bound: Bound,
    pub trip_count: Option<u64>,
}
