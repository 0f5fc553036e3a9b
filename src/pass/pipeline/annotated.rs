//! Schedules as comments, for code that needs registers: finds one to write down, or expands one that is given.
//!
//! Such a schedule is of one iteration as the source has it. Nothing is unrolled, and no instruction is added to the
//! kernel but where a register has to be copied. The kernel runs on a fast path, and a counter takes the test's place.
//!
//! Registers, encodings and the rules of issue all bear on the interval. So a schedule is expanded before it is written
//! down, and what is written is how that kernel runs on the simulator.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::annotation_reader::{AnnotationReader, StatedSchedule};
use super::problem::{PipelineProblem, PointerFreedom, RegisterModel, dependences};
use super::strategy;
use crate::analysis::{Addresses, Aliasing, DependenceGraph, DependenceKind};
use crate::ir::{Inst, Origin, Type};
use crate::machine::Cycle;
use crate::options::tuning::{MAX_PIPELINED_BODY, SETTLING_TRIES};
use crate::options::{Expander, Pass};
use crate::pass::context::Context;
use crate::pass::cost_model::CostModel;
use crate::pass::encode::as_encoded;
use crate::pass::finish::{AllocatedLoop, first_with_registers, saving_choices};
use crate::pass::subject::LoopSubject;
use crate::regalloc::Assignment;
use crate::remark::{Bug, Failure, Reason, UnlessBug};
use crate::rewrite::{
    CountedLoop, Cursors, FastPath, Placement, ReducedLoop, Rewrite, Summary, UnrolledBody, VersioningParams, expand,
    overlap_tests, trace_iteration,
};
use crate::schedule::{Placing, Schedule, ScheduleAnnotation, issue_cycles};

/// Expands the context's annotation, or without one, finds one and gives it in the summary.
pub(in crate::pass) fn annotate_or_expand(subject: &LoopSubject) -> Result<Vec<Rewrite>, Failure> {
    if let Some(barrier) = &subject.barrier {
        return Err(barrier.clone().into());
    }
    let planner = AnnotationPlanner::new(subject, subject.counted.ok_or(Reason::NeedsCount)?)?;
    let rewrite = match subject.context.annotation {
        Some(annotation) => {
            let stated = planner.read(annotation)?;
            if stated.changes_nothing() {
                return Err(Reason::AsScheduled.into());
            }
            planner.expand(stated)?.into_rewrite(None)
        }
        None => match planner.search()? {
            Some((annotation, expanded)) => expanded.into_rewrite(Some(annotation)),
            None => planner.as_it_runs(),
        },
    };
    Ok(vec![rewrite])
}

struct ExpandedSchedule {
    allocated: AllocatedLoop,
    stated: StatedSchedule,
    overlap_tests: usize,
}

impl ExpandedSchedule {
    fn into_rewrite(self, annotation: Option<ScheduleAnnotation>) -> Rewrite {
        let stages = self.stated.schedule.stages();
        let threshold = self.allocated.versioned.versioning.threshold;
        // The user has asked for it, so it counts as a gain whatever the model says.
        let summary =
            Summary { stages, overlap_tests: self.overlap_tests, gain: 1.0, annotation, ..Summary::of(Pass::Pipeline) };
        self.allocated.into_rewrite(summary, threshold, None)
    }
}

struct AnnotationPlanner<'a> {
    context: Context<'a>,
    cost_model: &'a CostModel,
    reduced: ReducedLoop<'a>,
    unrolled: Rc<UnrolledBody>,
    /// The source's iteration, and its dependences in registers.
    source: Vec<Inst>,
    source_graph: DependenceGraph,
    /// The instruction that makes what the loop's branch tests.
    test: Option<Origin>,
}

impl<'a> AnnotationPlanner<'a> {
    fn new(subject: &'a LoopSubject<'a>, counted: CountedLoop<'a>) -> Result<Self, Reason> {
        if !counted.is_straight() || !counted.checks.is_empty() {
            return Err(Reason::Branches);
        }
        let context = subject.context.greedy();
        // A loop stays a hardware loop if it is one, and does not become one.
        let unit = if counted.is_in_hardware() { subject.unit.clone() } else { None };
        let reduced = ReducedLoop::new(counted, context.env, Cursors::NONE, unit);
        let unrolled = UnrolledBody::new(&reduced, 1).ok_or(Reason::Registers)?;
        if unrolled.body_len > MAX_PIPELINED_BODY {
            return Err(Reason::TooLarge { limit: MAX_PIPELINED_BODY });
        }

        let function = counted.function;
        let path = counted.the_loop().longest_path(function);
        let addresses = &Addresses::default();
        let trace = trace_iteration(function, counted.the_loop(), &path, addresses).ok_or(Reason::Branches)?;
        let aliasing = Aliasing { addresses, options: context.options, unroll: 1, tested: true };
        let source_graph = DependenceGraph::new(trace.body(), &aliasing, &|_| None);

        let tested = function.blocks[counted.count.exits[0].block].terminator.operands();
        let is_test =
            |inst: &&Inst| !inst.op.is_implicit() && inst.results.iter().any(|result| tested.contains(result));
        let test = subject.analysis.insts().find(is_test).and_then(|test| test.origin);
        Ok(AnnotationPlanner {
            context,
            cost_model: &subject.cost_model,
            reduced,
            unrolled: Rc::new(unrolled),
            source: trace.insts,
            source_graph,
            test,
        })
    }

    fn aliasing(&self, tested: bool) -> Aliasing<'_> {
        Aliasing { addresses: self.reduced.counted.addresses, options: self.context.options, unroll: 1, tested }
    }

    fn read(&self, annotation: &ScheduleAnnotation) -> Result<StatedSchedule, Reason> {
        let env = self.context.env;
        let reader = AnnotationReader {
            unrolled: &self.unrolled,
            source: &self.source,
            source_graph: Some(&self.source_graph),
            ahead: 0,
            test: self.test,
            word: env.machine.word(),
            machine: Some(env.machine),
            graph: &|unrolled| dependences(unrolled, &self.aliasing(true), Some(env)),
        };
        let mut stated = reader.read(annotation)?;
        put_control_after_flags(&mut stated);
        Ok(stated)
    }

    fn expand(&self, stated: StatedSchedule) -> Result<ExpandedSchedule, Failure> {
        let Context { env, options, .. } = self.context;
        let StatedSchedule { unrolled, schedule, .. } = &stated;
        let counted = self.reduced.counted;
        let stages = schedule.stages();
        let tests = overlap_tests(unrolled, &self.aliasing(true), schedule);
        let known = counted.count.known();
        let promised = options.promised_trips();
        let expander = options.expander.unwrap_or(Expander::Direct);
        let may_leave = expander != Expander::Direct && known.is_none();
        let replaces = (may_leave || stages == 1)
            && counted.count.at_latch
            && tests.is_empty()
            && counted.covers_every_count(env.machine.word(), self.reduced.unit.is_none());

        let build = |saves: bool, threshold: u64| {
            let leaves_early = may_leave && threshold.max(1) < stages.into();
            let versioning = VersioningParams {
                unroll: 1,
                stages,
                threshold,
                promised,
                saves,
                replaces,
                leaves_early,
                finishes: false,
            };
            let fast = FastPath::open(unrolled.function.clone(), &self.reduced, versioning, &tests);
            let fast = fast.ok_or(known.map_or(Reason::NoGain, Reason::FewTrips))?;
            AllocatedLoop::new(self.context, expand(fast, unrolled, schedule, expander)?)
        };
        let mut allocated = first_with_registers(saving_choices(&self.reduced), |&saves| build(saves, 0))?;

        // Where the original loop has to stay in any case, it takes the calls that are too short to gain.
        let versioning = allocated.versioned.versioning;
        if allocated.versioned.count_guard.is_some()
            && let Some(break_even) = self.cost_model.break_even(&allocated.cost)
            && break_even > versioning.fewest_trips()
            && break_even <= self.cost_model.shortest()
            && let Ok(guarded) = build(versioning.saves, break_even).unless_bug()?
        {
            allocated = guarded;
        }
        Ok(ExpandedSchedule { allocated, stated, overlap_tests: tests.len() })
    }

    /// No change, with the schedule of the loop as it stands.
    fn as_it_runs(&self) -> Rewrite {
        let cycles = self.cost_model.before[0];
        let ii = (cycles.ceil() as u32).max(1);
        let path = self.reduced.counted.the_loop().longest_path(self.context.function);
        let function = as_encoded(self.context, &path).into_owned();
        let issued = issue_cycles(&function, &self.context.timings[0], &Vec::from_iter(function.blocks.keys()), &path);

        let mut annotation = ScheduleAnnotation { ii: Some(ii), ..ScheduleAnnotation::default() };
        for (inst, cycle) in self.source.iter().zip(issued) {
            if let Some(origin) = inst.origin {
                annotation.placings.insert(origin, Placing::at((cycle.0 as u32).min(ii - 1), ii));
            }
        }
        let summary =
            Summary { ii: Some(ii), cycles, gain: 1.0, annotation: Some(annotation), ..Summary::of(Pass::Pipeline) };
        Rewrite { function, assignment: Assignment::default(), placement: Placement::InPlace(Vec::new()), summary }
    }

    /// The annotation that gains the most, if any does.
    fn search(&self) -> Result<Option<(ScheduleAnnotation, ExpandedSchedule)>, Bug> {
        let Context { env, timings, .. } = self.context;
        let following = self.unrolled.following_pointers(env.machine.word(), Some(env.machine), &[]);
        let ideal = strategy::ideal_overlap(self.context, &following, &self.aliasing(true));
        let mut schedules = Vec::new();
        for (tested, env) in [(false, env), (true, env), (true, &env.saving())] {
            let registers =
                RegisterModel::Assigned { env, capacity: env.capacity(), pointers: PointerFreedom::Unwatched };
            if let Some(problem) =
                PipelineProblem::new(self.unrolled.clone(), self.aliasing(tested), timings, registers)
            {
                schedules.extend(strategy::greedy(&problem, ideal.as_ref(), self.cost_model.shortest())?);
            }
        }

        let mut best = None;
        let mut best_gain = f64::NEG_INFINITY;
        for priced in schedules {
            if let Ok((annotation, expanded)) = self.settled(&priced.schedule).unless_bug()?
                && !expanded.stated.changes_nothing()
                && let Some(gain) = self.cost_model.gain(&expanded.allocated.cost)
                && gain > best_gain
            {
                best = Some((annotation, expanded));
                best_gain = gain;
            }
        }
        Ok(best)
    }

    /// An annotation that expands to a kernel with just its cycles.
    fn settled(&self, schedule: &Schedule) -> Result<(ScheduleAnnotation, ExpandedSchedule), Failure> {
        let first = schedule.cycle.iter().copied().min().unwrap_or(Cycle::START);
        let slots: Vec<u32> = schedule.cycle.iter().map(|&cycle| (cycle - first) as u32).collect();
        let ii = slots.iter().max().map_or(1, |last| last + 1);
        let mut stated = self.read(&self.annotation(schedule, &slots, ii))?;

        for _ in 0..SETTLING_TRIES {
            let expanded = self.expand(stated)?;
            let ii = expanded.allocated.ii().ok_or(Reason::NoGain)?;
            let schedule = &expanded.stated.schedule;
            let annotation = self.annotation(schedule, &self.measured(&expanded), ii);
            stated = self.read(&annotation)?;
            if stated.schedule.order == schedule.order {
                return Ok((annotation, expanded));
            }
        }
        Err(Reason::NoGain.into())
    }

    /// The cycle of the kernel in which each node issues. One that is gone has that of the one before.
    fn measured(&self, expanded: &ExpandedSchedule) -> Vec<u32> {
        let AllocatedLoop { versioned, kernel_path, .. } = &expanded.allocated;
        let Some((kernel, _)) = versioned.kernel else { return Vec::new() };
        let function = &versioned.function;
        let cycles = issue_cycles(function, &self.context.timings[0], &versioned.layout, kernel_path);
        let before = kernel_path.iter().take_while(|&&block| block != kernel);
        let skipped = before.map(|&block| function.blocks[block].insts.len()).sum();

        // Of the instructions that have no origin, only the counter's stands for a node.
        let data = &function.blocks[kernel];
        let mut by_origin = FxHashMap::default();
        for (inst, cycle) in data.insts.iter().zip(cycles.into_iter().skip(skipped)) {
            let is_control = inst.results.iter().any(|result| data.terminator.operands().contains(result));
            if is_control || inst.origin.is_some() {
                by_origin.insert(inst.origin, cycle.0 as u32);
            }
        }

        let StatedSchedule { unrolled, schedule, .. } = &expanded.stated;
        let mut slots = vec![0; unrolled.insts.len()];
        let mut latest = 0;
        for &node in &schedule.order {
            if let Some(&own) = by_origin.get(&unrolled.insts[node].origin) {
                latest = latest.max(own);
            }
            slots[node] = latest;
        }
        slots
    }

    /// What the kernel has no need of goes as early as it can, and the test in the cycle of the counter.
    fn annotation(&self, schedule: &Schedule, slots: &[u32], ii: u32) -> ScheduleAnnotation {
        let time = |node: usize| schedule.stage[node].0 * ii + slots[node].min(ii - 1);
        let nodes = self.unrolled.insts.iter().enumerate();
        let kept: FxHashMap<Origin, u32> = nodes.filter_map(|(node, inst)| Some((inst.origin?, time(node)))).collect();
        let kept_time = |node: usize| kept.get(&self.source[node].origin?).copied();
        let mut times: Vec<u32> = (0..self.source.len()).map(|node| kept_time(node).unwrap_or(0)).collect();

        // The second sweep follows the edges from earlier iterations.
        for _ in 0..2 {
            for node in (0..self.source.len()).filter(|&node| kept_time(node).is_none()) {
                let edges = self.source_graph.edges.iter();
                let inputs = edges.filter(|edge| edge.to == node && matches!(edge.kind, DependenceKind::True { .. }));
                times[node] = inputs.map(|edge| times[edge.from].saturating_sub(edge.distance * ii)).max().unwrap_or(0);
                if self.source[node].origin == self.test {
                    let slot = time(self.unrolled.body_len);
                    let with_counter = times[node].saturating_sub(slot).next_multiple_of(ii) + slot;
                    if with_counter / ii < schedule.stages() {
                        times[node] = with_counter;
                    }
                }
            }
        }

        let placed = self.source.iter().zip(times).filter(|(inst, _)| !inst.op.is_implicit());
        let placings = placed.filter_map(|(inst, time)| Some((inst.origin?, Placing::at(time, ii)))).collect();
        ScheduleAnnotation { ii: Some(ii), placings, idle: None }
    }
}

/// A counter that sets the flags for the branch comes after everything else that touches them.
fn put_control_after_flags(StatedSchedule { unrolled, schedule, .. }: &mut StatedSchedule) {
    let touches_flags = |&node: &usize| {
        let inst = &unrolled.insts[node];
        inst.args.iter().chain(&inst.results).any(|&value| unrolled.function.ty(value) == Type::Flags)
    };
    if let Some(control) = schedule.order.iter().position(|node| *node == unrolled.body_len && touches_flags(node))
        && let Some(last) = schedule.order.iter().rposition(touches_flags)
    {
        schedule.order[control..=last].rotate_left(1);
    }
}
