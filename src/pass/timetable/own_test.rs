//! Pipelines a loop of one block in a format that has no registers to assign, by a timetable that is given or found.
//!
//! The loop keeps its own test, and its branch ends the first stage. A timetable that we find has the test done by
//! then; one that is given may have it later, and then what it takes is repeated sooner.

use std::sync::Arc;

use super::reader::{Read, Reader, breaks};
use crate::analysis::{
    Addresses, Aliasing, Body, Dependence, DependenceGraph, Dominators, FlowGraph, Induction, Kind, Symbolic,
    TripCount, find_loops,
};
use crate::ir::{Block, Effect, Function, Inst, Operand, Operation};
use crate::machine::{Cpu, Cycle, Target, Timing};
use crate::options::{Expander, Options, Pass};
use crate::pass::Assessment;
use crate::pass::pipeline::MAX_BODY;
use crate::remark::{Flaw, Reason};
use crate::rewrite::{OwnTest, Summary, Template, overlap_tests};
use crate::schedule::{Flat, Placing, Problem, Timetable, bound, modulo_schedule_below, steady_cycles};

/// The class of the branch, which no instruction stands for.
const BRANCH: &str = "br";

pub(crate) struct Pipelined {
    /// Where there is a model.
    pub assessment: Option<Assessment>,
    /// With the new function and its kernel, unless the timetable is only to be written down.
    pub outcome: Result<(Summary, Option<(Function, Block)>), Reason>,
}

struct Job<'a> {
    header: Block,
    template: Template,
    addresses: &'a Addresses,
    count: Option<&'a TripCount>,
    target: &'a dyn Target,
    cpu: Option<&'a Cpu>,
    options: &'a Options,
}

/// Without a timetable, there must be a CPU to find one for.
pub(crate) fn plan_under_own_test(
    (function, header): (&Function, Block),
    (target, cpu): (&dyn Target, Option<&Cpu>),
    options: &Options,
    timetable: Option<&Timetable>,
) -> Pipelined {
    let declined = |reason| Pipelined { assessment: None, outcome: Err(reason) };
    if function.blocks[header].insts.len() > MAX_BODY {
        return declined(Reason::TooLarge { limit: MAX_BODY });
    }
    let graph = FlowGraph::of(function);
    let loops = find_loops(&graph);
    let Some(the_loop) = loops.iter().find(|it| it.blocks == [header]) else { return declined(Reason::Branches) };
    let symbolic = Symbolic::new(function, &graph);
    let induction = Induction::new(function, &symbolic, the_loop);
    let count = TripCount::new(function, &induction, &Dominators::new(&graph));
    let count = count.filter(|count| count.assumes.is_empty() && count.passing_span().1 <= target.word());
    let addresses = Addresses::of_loop(function, &induction, false);
    let Some(template) = Template::with_own_test(function, header, &addresses) else {
        return declined(Reason::Branches);
    };
    let job = Job { header, template, addresses: &addresses, count: count.as_ref(), target, cpu, options };
    let assessment = job.timing().map(|timing| Assessment {
        cycles: steady_cycles(function, timing, &[header], &[header]),
        bound: bound(&job.problem(timing, true), 0),
        trip_count: job.count.filter(|count| count.passes().is_some()).and_then(TripCount::known),
    });
    let outcome = match (timetable, job.timing().zip(assessment.as_ref())) {
        (Some(timetable), _) => job.expanded(timetable),
        (None, Some((timing, assessment))) => job.found(timing, assessment),
        (None, None) => Err(Reason::NotAsked),
    };
    Pipelined { assessment, outcome }
}

impl<'a> Job<'a> {
    fn timing(&self) -> Option<&'a Timing> {
        self.cpu.map(|cpu| &cpu.timings()[0])
    }

    fn aliasing(&self, tested: bool) -> Aliasing<'_> {
        Aliasing { addresses: self.addresses, options: self.options, unroll: 1, tested }
    }

    /// What only computes has no order to keep with a barrier.
    fn graph(&self, body: Body, tested: bool) -> DependenceGraph {
        let mut graph = DependenceGraph::new(body, &self.aliasing(tested), &|_| None);
        let is_free = |node: usize| body.insts[node].op.is_removable();
        graph.edges.retain(|edge| edge.kind != Kind::Barrier || !is_free(edge.from) && !is_free(edge.to));
        graph
    }

    /// The body and then its branch, which every instruction of the next iteration waits for.
    fn problem(&self, timing: &'a Timing, tested: bool) -> Problem<'a> {
        let (template, branch) = (&self.template, self.template.body_len);
        let op = Operation { class: BRANCH.into(), operands: [Operand::default()][..].into(), ..Operation::default() };
        let inst = Inst {
            op: Arc::new(op),
            args: [template.more.value][..].into(),
            results: Default::default(),
            origin: None,
        };
        let (insts, addresses) = ([&template.insts[..], &[inst]].concat(), [&template.addresses[..], &[None]].concat());
        let body = Body { insts: &insts, addresses: &addresses, ..template.body() };
        let mut graph = self.graph(body, tested);
        graph.edges.extend((0..=branch).map(|to| Dependence { from: branch, to, distance: 1, kind: Kind::Control }));
        let barriers = (0..branch).filter(|&node| insts[node].op.effect == Effect::Barrier);
        graph.edges.extend(barriers.map(|from| Dependence { from, to: branch, distance: 0, kind: Kind::Barrier }));
        Problem::without_registers(body, &graph, timing)
    }

    fn found(&self, timing: &'a Timing, before: &Assessment) -> Result<(Summary, Option<(Function, Block)>), Reason> {
        // A timetable is written down even where it gains nothing.
        let limit = if self.options.annotate_schedule { Cycle::MAX } else { before.cycles.ceil() as Cycle };
        let legal = [false, true].into_iter().filter_map(|tested| {
            let timetable = self.timetable(timing, &modulo_schedule_below(&self.problem(timing, tested), limit)?);
            self.read(&timetable).ok().map(|read| (timetable, read))
        });
        let is_near = before.cycles <= before.bound.cycles.ceil();
        let (timetable, read) =
            legal.min_by_key(|(_, read)| read.ii).ok_or(if is_near { Reason::AtBound } else { Reason::NoGain })?;
        let stages = read.schedule.stages();
        if self.options.annotate_schedule {
            return Ok((Summary { timetable: Some(timetable), ..summary(read.ii, stages) }, None));
        }
        match before.trip_count {
            Some(trips)
                if (trips as f64 + f64::from(stages - 1)) * f64::from(read.ii) >= trips as f64 * before.cycles =>
            {
                Err(Reason::FewTrips(trips))
            }
            _ => self.expand(read),
        }
    }

    /// `flat` has the branch last.
    fn timetable(&self, timing: &Timing, flat: &Flat) -> Timetable {
        let (ii, branch) = (flat.ii as u32, self.template.body_len);
        let time = |node: usize| (flat.time[node] - flat.time[branch] + flat.ii - 1) as u32;
        let nodes = || self.template.insts.iter().enumerate();
        let placings = nodes().filter_map(|(node, inst)| Some((inst.origin?, Placing::at(time(node), ii)))).collect();
        let mut is_idle = vec![true; ii as usize];
        let issuing = nodes().filter(|(_, inst)| timing.timed(&inst.op).slots > 0).map(|(node, _)| node);
        issuing.chain([branch]).for_each(|node| is_idle[(time(node) % ii) as usize] = false);
        let idle = (0..ii).filter(|&cycle| is_idle[cycle as usize]).collect();
        Timetable { ii: Some(ii), placings, idle: self.cpu.filter(|cpu| !cpu.has_interlocks()).map(|_| idle) }
    }

    /// A load passes a store that it may alias only if a test before the loop can tell.
    fn read(&self, timetable: &Timetable) -> Result<Read, Reason> {
        let read = |tested: bool| {
            let (template, graph) = (&self.template, |template: &Template| self.graph(template.body(), tested));
            let (source, word) = ((&template.insts[..], &graph(template)), self.target.word());
            Reader { template, source, test: None, word, machine: None, graph: &graph }.read(timetable)
        };
        let guarded = read(true)?;
        let tests = overlap_tests(&guarded.template, &self.aliasing(true), &guarded.schedule);
        if OwnTest::can_test(&tests, self.count) { Ok(guarded) } else { read(false) }
    }

    fn expanded(&self, timetable: &Timetable) -> Result<(Summary, Option<(Function, Block)>), Reason> {
        let read = self.read(timetable)?;
        if let Some(timing) = self.timing().filter(|_| self.cpu.is_some_and(|cpu| !cpu.has_interlocks())) {
            let problem = Problem::without_registers(read.template.body(), &read.graph, timing);
            if let Some((edge, latency)) = problem.too_soon(&read.schedule, read.ii) {
                return Err(breaks(&read.template.insts, &read.graph.edges[edge], Some(latency)));
            }
        }
        if read.changes_nothing() { Err(Reason::AsScheduled) } else { self.expand(read) }
    }

    fn expand(
        &self,
        Read { template, graph, schedule, ii }: Read,
    ) -> Result<(Summary, Option<(Function, Block)>), Reason> {
        let (late, insts) = (OwnTest::late_nodes(&template, &graph, &schedule), &template.insts);
        let barriers =
            (0..insts.len()).filter(|&it| insts[it].op.effect == Effect::Barrier && schedule.stage[it].0 > 0);
        if let Some(node) = late.iter().copied().filter(|&node| !insts[node].op.is_removable()).chain(barriers).next() {
            let (from, to) = (insts[node].origin, template.function.blocks[self.header].marks.branch);
            return Err(Reason::Flawed(Flaw::Breaks { from, to, kind: "control", distance: 0, latency: None }));
        }
        let (tests, stages) = (overlap_tests(&template, &self.aliasing(true), &schedule), schedule.stages());
        let (expander, promised) =
            (self.options.expander.unwrap_or(Expander::Peel), self.options.min_trips.unwrap_or(0));
        let plan = OwnTest { header: self.header, template, schedule, tests, count: self.count, expander, promised };
        let summary =
            Summary { overlap_tests: plan.tests.len(), uses_min_trips: plan.trusts_promise(), ..summary(ii, stages) };
        Ok((summary, Some(plan.expand(&late, self.target)?)))
    }
}

fn summary(ii: u32, stages: u32) -> Summary {
    Summary { stages, ii: Some(ii), cycles: ii.into(), ..Summary::of(Pass::Pipeline) }
}
