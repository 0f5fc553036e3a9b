//! A pipelined loop that is priced on its schedule alone, and how it becomes code.
//!
//! To build a loop and find its registers takes far longer than to price its schedule, so only the best are built.

use std::rc::Rc;

use super::problem::PipelineProblem;
use crate::analysis::Addresses;
use crate::ir::Block;
use crate::options::tuning::{COUNTING_OVERHEAD, GUARD_CYCLES, OVERLAP_TEST_OVERHEAD, SAVING_OVERHEAD};
use crate::options::{Expander, Pass};
use crate::pass::context::Context;
use crate::pass::cost_model::{Cost, CostModel};
use crate::pass::encode::LONG_BYTES;
use crate::pass::finish::finish;
use crate::remark::{Failure, Reason};
use crate::rewrite::{
    FastPath, OverlapTest, ReducedLoop, Rewrite, Summary, UnrolledBody, VersionedLoop, VersioningParams, WhileLoop,
    expand,
};
use crate::schedule::{PerModel, PricedSchedule, Schedule};

/// What an unrolled body is made from.
#[derive(Clone, Copy)]
pub(super) enum LoopSource<'a> {
    Counted(&'a ReducedLoop<'a>),
    /// A loop of this one block, which keeps its own test.
    While(Block, &'a Addresses),
}

/// A loop that candidates are made for.
#[derive(Clone, Copy)]
pub(super) struct PipelinedLoop<'a> {
    pub context: Context<'a>,
    pub source: LoopSource<'a>,
    pub cost_model: &'a CostModel,
}

/// A schedule that has not been expanded.
pub(super) struct Candidate {
    unrolled: Rc<UnrolledBody>,
    schedule: Schedule,
    pub tests: Vec<OverlapTest>,
    saves: bool,
    /// An estimate, in instructions.
    pub size: usize,
    pub gain: f64,
    break_even: u64,
}

impl PipelinedLoop<'_> {
    /// Whether a test is known to fail at the count that must gain.
    pub fn is_turned_away(&self, problem: &PipelineProblem, tests: &[OverlapTest]) -> bool {
        let unrolled_trips = self.cost_model.shortest() / u64::from(problem.unrolled.unroll);
        tests.iter().any(|test| test.fails_from(unrolled_trips, self.context.env.machine.word()))
    }

    /// `tests` are those that the schedule needs. `None` if it does not gain.
    pub fn candidate(
        &self,
        problem: &PipelineProblem,
        priced: &PricedSchedule,
        tests: Vec<OverlapTest>,
        saves: bool,
    ) -> Option<Candidate> {
        if self.is_turned_away(problem, &tests) {
            return None;
        }
        let counts = match self.source {
            LoopSource::Counted(reduced) => reduced.counted.count.known().is_none(),
            LoopSource::While(..) if WhileLoop::can_test(&tests, None) => false,
            LoopSource::While(..) => return None,
        };
        let overheads = [
            (COUNTING_OVERHEAD, usize::from(counts)),
            (OVERLAP_TEST_OVERHEAD, tests.len()),
            (SAVING_OVERHEAD, usize::from(saves)),
        ];
        let extra_cycles: f64 = overheads.iter().map(|(each, count)| each.cycles * *count as f64).sum();
        let extra_insts: usize = overheads.iter().map(|(each, count)| each.instructions * count).sum();

        let unrolled = &problem.unrolled;
        let stages = priced.schedule.stages();
        let mut shortest = problem.search().shortest_run(&priced.schedule);
        if self.context.budget.anneals() {
            // Prolog and epilog will be annealed by themselves, which takes away about half of their stalls.
            for (run, kernel) in shortest.iter_mut().zip(&priced.cycles) {
                *run = run.midpoint(kernel * f64::from(stages));
            }
        }
        let size = unrolled.insts.len() + unrolled.body_len * (stages as usize - 1) + extra_insts;
        let cost = Cost {
            bytes: size * LONG_BYTES,
            unroll: unrolled.unroll.into(),
            stages: stages.into(),
            guard: priced.cycles.iter().map(|_| GUARD_CYCLES).collect(),
            shortest: shortest.iter().map(|run| run + extra_cycles).collect(),
            kernel_iteration: self.fetched(unrolled, &priced.cycles),
        };
        Some(Candidate {
            gain: self.cost_model.gain(&cost)?,
            break_even: self.cost_model.break_even(&cost)?,
            size,
            unrolled: unrolled.clone(),
            schedule: priced.schedule.clone(),
            tests,
            saves,
        })
    }

    /// The cycles of a kernel, with those that it waits for the flash.
    fn fetched(&self, unrolled: &UnrolledBody, issuing: &PerModel<f64>) -> PerModel<f64> {
        let Some(flash) = self.context.timings[0].flash else { return issuing.clone() };
        issuing.iter().map(|&cycles| flash.looping(unrolled.insts.len() * LONG_BYTES, cycles)).collect()
    }

    pub fn build(&self, candidate: &Candidate) -> Result<Rewrite, Failure> {
        let summary = Summary {
            unroll: candidate.unrolled.unroll,
            stages: candidate.schedule.stages(),
            overlap_tests: candidate.tests.len(),
            ..Summary::of(Pass::Pipeline)
        };
        let build = |threshold: u64| match self.source {
            LoopSource::Counted(reduced) => candidate.counted(self.context, reduced, threshold),
            LoopSource::While(header, _) => candidate.while_loop(header).fast_path(self.context.env.machine),
        };
        finish(self.context, self.cost_model, CostModel::gain, summary, candidate.break_even, &build)
    }
}

impl Candidate {
    fn while_loop(&self, header: Block) -> WhileLoop<'static> {
        WhileLoop {
            header,
            unrolled: UnrolledBody::clone(&self.unrolled),
            schedule: self.schedule.clone(),
            tests: self.tests.clone(),
            count: None,
            assumes: &[],
            expander: Expander::Peel,
            promised: 0,
        }
    }

    fn counted(&self, context: Context, reduced: &ReducedLoop, threshold: u64) -> Result<VersionedLoop, Failure> {
        let Candidate { unrolled, schedule, tests, saves, .. } = self;
        let counted = reduced.counted;
        let word = context.env.machine.word();

        // With one copy of the body no iteration is left over, and with no guard either, the original loop can go.
        let leaves_no_remainder = context.budget.anneals() && unrolled.unroll == 1 && counted.count.at_latch;
        let finishes = leaves_no_remainder && counted.covers_every_count(word, true);
        let needs_no_guard = schedule.stages() == 1 && tests.is_empty() && threshold <= 2;
        let versioning = VersioningParams {
            unroll: unrolled.unroll,
            stages: schedule.stages(),
            threshold,
            promised: context.options.promised_trips(),
            saves: *saves,
            finishes,
            replaces: finishes && needs_no_guard && !saves && counted.covers_every_count(word, reduced.unit.is_none()),
            leaves_early: false,
        };
        let fast = FastPath::open(unrolled.function.clone(), reduced, versioning, tests).ok_or(Reason::NoGain)?;
        Ok(expand(fast, unrolled, schedule, context.options.expander.unwrap_or(Expander::Direct))?)
    }
}
