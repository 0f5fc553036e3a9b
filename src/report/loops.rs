//! What a report says of one loop.

use serde::{Deserialize, Serialize};

use super::Detail;
use crate::options::Pass;
use crate::remark::{Failure, INTERNAL_ERROR, Reason, Scheme};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LoopReport {
    pub function: String,
    /// The report fills this in.
    pub demangled: String,
    /// 0 in a binary module that does not tell.
    pub line: usize,
    /// The offset in a binary module.
    pub word: Option<usize>,
    /// 1 for an outermost loop, and 0 for code that is in no loop.
    pub depth: u32,
    /// It is the code between a `begin` and an `end`.
    #[serde(rename = "marked")]
    pub is_marked: bool,
    pub innermost: bool,
    pub has_call: bool,
    pub blocks: usize,
    pub instructions: usize,
    pub understood: bool,
    pub trip_count: Option<u64>,
    /// The lines of the loops within an outer loop that can be taken as a whole.
    pub inner_loops: Vec<usize>,
    /// The cycles of an outer loop are for a trip in which its first innermost loop makes so many.
    pub inner_trips: Option<u64>,
    pub cycles_before: Option<f64>,
    pub cycles_after: Option<f64>,
    /// What it would take under `--assume-ordinary`, where that is less.
    pub cycles_if_ordinary: Option<f64>,
    /// Neither its compiler nor the user has said all that its text does not show.
    #[serde(skip)]
    pub lacks_facts: bool,
    pub bound: Option<BoundReport>,
    pub rewrite: Option<RewriteReport>,
    pub remark: Option<Remark>,
    pub source: Option<SourcePlace>,
    #[serde(skip)]
    pub detail: Option<Detail>,
    #[serde(skip)]
    pub is_missing_from_profile: bool,
}

/// Where the debug information puts a loop.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SourcePlace {
    pub file: String,
    pub line: usize,
    pub column: usize,
}

impl LoopReport {
    pub fn note_nest(&mut self, cycles: f64, inner_trips: u64) {
        self.cycles_before = Some(cycles);
        self.inner_trips = Some(inner_trips);
    }

    pub fn cost_of_missing_facts(&self) -> Option<String> {
        let cycles = self.cycles_if_ordinary?;
        Some(format!("it would take {cycles:.1} cycles with ordinary memory and the standard calling convention"))
    }

    /// Whether one of our own checks failed on it.
    pub fn has_bug(&self) -> bool {
        self.remark.as_ref().is_some_and(|remark| remark.reason == INTERNAL_ERROR)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BoundReport {
    pub cycles: f64,
    pub set_by: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RewriteReport {
    pub pass: Pass,
    /// Only its schedule is written down.
    pub annotated: bool,
    pub unroll: u64,
    pub scheme: Option<Scheme>,
    pub stages: u32,
    pub ii: Option<u32>,
    /// It is proved that no schedule of the kernel's instructions has a smaller `ii`.
    pub optimal: bool,
    pub break_even: Option<u64>,
    pub overlap_tests: usize,
    pub hardware_loop: bool,
    pub expanded: usize,
    pub saved_registers: Vec<String>,
    pub added_bytes: i64,
    pub added_stack: u64,
    /// The checker has accepted it.
    pub proved: bool,
    pub promises: Vec<String>,
    /// What its proof takes from the compiler.
    #[serde(default)]
    pub facts: Vec<String>,
}

impl RewriteReport {
    /// The report of a loop that is unrolled on request.
    pub fn unrolled(scheme: Scheme, unroll: u64, added_bytes: i64) -> RewriteReport {
        RewriteReport { unroll, scheme: Some(scheme), added_bytes, ..RewriteReport::of(Pass::Unroll) }
    }

    /// The report of a rewrite that repeats nothing and is not priced.
    pub fn of(pass: Pass) -> RewriteReport {
        RewriteReport {
            pass,
            annotated: false,
            unroll: 1,
            scheme: None,
            stages: 1,
            ii: None,
            optimal: false,
            break_even: None,
            overlap_tests: 0,
            hardware_loop: false,
            expanded: 0,
            saved_registers: Vec::new(),
            added_bytes: 0,
            added_stack: 0,
            proved: false,
            promises: Vec::new(),
            facts: Vec::new(),
        }
    }
}

/// Why a loop is left alone, and what would change that.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Remark {
    pub(super) reason: String,
    pub(super) line: usize,
    pub(super) message: String,
    pub(super) remedy: String,
}

impl Remark {
    pub fn new(failure: &Failure, line: usize) -> Remark {
        let (reason, message, remedy) = failure.describe();
        Remark { reason: reason.into(), line, message, remedy: remedy.into() }
    }

    /// A remedy that starts with "none" only says why there is nothing to do.
    pub(super) fn has_remedy(&self) -> bool {
        !self.remedy.starts_with("none")
    }

    /// Whether this is the reason that it gives.
    pub fn gives(&self, reason: &Reason) -> bool {
        self.reason == reason.describe().0
    }
}
