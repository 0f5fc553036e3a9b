//! A dependence graph with a CPU's latencies and the registers at hand, in the form that the searches read.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::stages::Schedule;
use crate::analysis::{Dependence, DependenceGraph, DependenceKind, StraightCode, ValueSource};
use crate::ir::{Condition, Function, Restriction, Role, Type, Value};
use crate::machine::{Cycles, Output, Pressure, RegisterEnv, Timed, Timing, bank};

/// One figure for each timing of a CPU.
pub(crate) type PerModel<T> = SmallVec<[T; 2]>;

/// What surrounds a body.
pub(crate) struct Surroundings<'a> {
    pub function: &'a Function,
    pub env: &'a RegisterEnv<'a>,
    /// What the closing branch tests, if there is one.
    pub tested: Option<Condition>,
    /// The values that are read after the body.
    pub live_out: &'a [Value],
    /// The nodes from here on are loop control: they run once in each kernel iteration, in no stage.
    pub first_control: usize,
    /// The nodes from here on advance cursors. Their users may come on either side of them.
    pub first_update: usize,
}

/// `to` follows `from` of `distance` iterations earlier.
pub(super) struct Link {
    pub from: usize,
    pub to: usize,
    pub distance: u32,
    pub latency: PerModel<Cycles>,
    /// Both ends are in one kernel iteration, because loop control overwrites the register that links them, or because
    /// the first leaves it unfinished.
    pub rigid: bool,
}

/// The nodes under one timing.
pub(super) struct ModelView<'t> {
    pub timing: &'t Timing,
    pub timed: Vec<Timed>,
    /// For each node, and last for the branch: whose results it waits for, and how long after their issue.
    pub waits: Vec<SmallVec<[(u32, Cycles); 4]>>,
    pub branch: Option<Timed>,
    /// The distinct values in `timed`, and for each node the index of its own.
    pub kinds: Vec<Timed>,
    pub kind_of: Vec<u16>,
}

impl<'t> ModelView<'t> {
    fn new(timing: &'t Timing, body: StraightCode, tested: Option<Condition>) -> Self {
        let timed: Vec<Timed> = body.insts.iter().map(|inst| timing.timed(&inst.op)).collect();
        let mut kinds = Vec::new();
        let mut kind = |timed: &Timed| {
            kinds.iter().position(|known| known == timed).unwrap_or_else(|| {
                kinds.push(*timed);
                kinds.len() - 1
            }) as u16
        };
        let kind_of = timed.iter().map(&mut kind).collect();
        let waits = vec![SmallVec::new(); timed.len() + 1];
        ModelView { timing, timed, waits, branch: tested.map(|it| timing.branch(Some(it.test))), kinds, kind_of }
    }

    /// Notes that the edge's end reads the result at `index` of its start in `role`, and returns the latency.
    fn wait_for_result(
        &mut self,
        body: StraightCode,
        graph: &DependenceGraph,
        edge: &Dependence,
        index: usize,
        role: Role,
    ) -> Cycles {
        let op = &body.insts[edge.to].op;
        let output = self.output(body, edge.from, index);
        let source = ValueSource::Result { node: edge.from, index, distance: edge.distance };
        let mut latency = 0;
        for (arg, operand) in op.operands.iter().enumerate() {
            if graph.sources[edge.to][arg] == source && operand.role == role {
                latency = latency.max(self.timing.argument_delay(output, op, self.timed[edge.to], arg));
            }
        }
        self.waits[edge.to].push((edge.from as u32, latency));
        latency
    }

    /// Notes that the edge's end loads what its start has stored, and returns the latency.
    fn wait_for_store(&mut self, edge: &Dependence) -> Cycles {
        let latency = Cycles::from(self.timed[edge.from].forwards);
        // A wait is for the latest issue of a node, and an earlier one has had a whole iteration.
        let is_latest = edge.distance == u32::from(edge.from > edge.to);
        if latency > 0 && is_latest {
            self.waits[edge.to].push((edge.from as u32, latency));
        }
        latency
    }

    fn output(&self, body: StraightCode, node: usize, index: usize) -> Output {
        self.timing.output(&body.insts[node].op, self.timed[node], index)
    }
}

/// A value that needs a register.
pub(super) struct Life {
    pub bank: usize,
    pub units: i32,
    pub writer: Option<usize>,
    /// With the distance in iterations.
    pub readers: SmallVec<[(usize, u32); 3]>,
    pub live_out: bool,
    /// The life whose register this one takes over, and from how many iterations back.
    pub overwrites: Option<(usize, u32)>,
    /// The lives whose registers this one must not take, although its writer may be the last to read them.
    pub shuns: SmallVec<[usize; 2]>,
}

pub(crate) struct Problem<'t> {
    pub(super) nodes: usize,
    pub(super) looping: bool,
    pub(super) first_control: usize,
    pub(super) first_update: usize,
    /// The node that the branch waits for, where that is of the body. It stays in the first stage.
    pub(super) leading: Option<usize>,
    pub(super) links: Vec<Link>,
    pub(super) models: Vec<ModelView<'t>>,
    pub(super) lives: Vec<Life>,
    /// Lives that must be in consecutive registers, the first in the lower.
    pub(super) neighbours: Vec<(usize, usize)>,
    /// Registers held throughout by values that are no lives.
    pub(super) held: Pressure,
}

impl<'t> Problem<'t> {
    pub fn new(
        body: StraightCode,
        graph: &DependenceGraph,
        surroundings: &Surroundings,
        timings: &'t [Timing],
    ) -> Self {
        let mut problem = Problem::linked(
            body,
            graph,
            surroundings.first_control,
            surroundings.first_update,
            surroundings.tested,
            timings,
        );
        problem.add_branch(body, graph, surroundings);
        problem.add_lives(body, graph, surroundings);
        problem.keep_unfinished_together(body);
        problem
    }

    /// For the modulo scheduler and the bounds only. There is a link for each edge, in their order.
    pub fn without_registers(body: StraightCode, graph: &DependenceGraph, timing: &'t Timing) -> Self {
        Problem::linked(body, graph, body.insts.len(), body.insts.len(), None, std::slice::from_ref(timing))
    }

    fn linked(
        body: StraightCode,
        graph: &DependenceGraph,
        first_control: usize,
        first_update: usize,
        tested: Option<Condition>,
        timings: &'t [Timing],
    ) -> Self {
        let mut problem = Problem {
            nodes: body.insts.len(),
            looping: body.carried.is_some(),
            first_control,
            first_update,
            leading: None,
            links: Vec::new(),
            models: timings.iter().map(|timing| ModelView::new(timing, body, tested)).collect(),
            lives: Vec::new(),
            neighbours: Vec::new(),
            held: Pressure::default(),
        };
        problem.add_links(body, graph);
        problem
    }

    /// Has `user` wait for whichever result at `index` of `update` issued last, without ordering the two.
    pub fn read_latest(&mut self, body: StraightCode, user: usize, update: usize, index: usize) {
        for model in &mut self.models {
            let delay = model.timing.delay(model.output(body, update, index), model.timed[user], Role::Address);
            model.waits[user].push((update as u32, delay));
        }
    }

    /// For a loop under its own test. `None` if the body does not make what the branch tests.
    pub fn test_in_first_stage(&mut self) -> Option<usize> {
        self.leading = self.models[0].waits[self.nodes].first().map(|wait| wait.0 as usize);
        self.leading
    }

    /// How many of so many stages are open to the node.
    pub(super) fn stages_of(&self, node: usize, stages: u32) -> u32 {
        if node < self.first_control && self.leading != Some(node) { stages } else { 1 }
    }

    /// Keeps `to` after `from` of `distance` iterations earlier.
    pub fn keep_order(&mut self, from: usize, to: usize, distance: u32) {
        self.links.push(Link { from, to, distance, latency: self.models.iter().map(|_| 0).collect(), rigid: false });
    }

    /// A register that is filled in steps is whole only after the last, so all the steps stay in one kernel iteration.
    fn keep_unfinished_together(&mut self, body: StraightCode) {
        for (from, inst) in body.insts.iter().enumerate().filter(|(_, inst)| inst.op.unfinished > 0) {
            let next = |&(node, value): &(usize, Value)| {
                let to = (node + 1..self.nodes).find(|&to| body.insts[to].args.contains(&value))?;
                Some((to, *body.insts[to].results.first()?))
            };
            let mut steps = std::iter::successors(Some((from, inst.results[0])), next);
            if let Some((to, _)) = steps.nth(inst.op.unfinished.into()) {
                let latency = self.models.iter().map(|_| 0).collect();
                self.links.push(Link { from, to, distance: 0, latency, rigid: true });
            }
        }
    }

    /// The first link whose latency the schedule does not wait for, and that latency.
    pub fn too_soon(&self, schedule: &Schedule, ii: u32) -> Option<(usize, Cycles)> {
        let time = |node: usize, later: u32| {
            i64::from(schedule.stage[node].0 + later) * i64::from(ii) + i64::from(schedule.cycle[node].0)
        };
        let is_soon = |link: &Link| time(link.to, link.distance) < time(link.from, 0) + i64::from(link.latency[0]);
        self.links.iter().position(is_soon).map(|index| (index, self.links[index].latency[0]))
    }

    fn add_links(&mut self, body: StraightCode, graph: &DependenceGraph) {
        for edge in &graph.edges {
            let mut latency = PerModel::new();
            for model in &mut self.models {
                latency.push(match edge.kind {
                    DependenceKind::True { index, role } => model.wait_for_result(body, graph, edge, index, role),
                    DependenceKind::Control => 1,
                    _ if graph.is_forwarded(edge) => model.wait_for_store(edge),
                    _ => 0,
                });
            }
            // The user of a cursor waits for its update, but may come on either side of it.
            if edge.from < self.first_update {
                self.links.push(Link { from: edge.from, to: edge.to, distance: edge.distance, latency, rigid: false });
            }
        }
    }

    fn add_branch(&mut self, body: StraightCode, graph: &DependenceGraph, surroundings: &Surroundings) {
        let Some(Condition { value: tested, .. }) = surroundings.tested else { return };
        let role = if surroundings.function.ty(tested) == Type::Flags { Role::Flags } else { Role::Data };
        if let ValueSource::Result { node, index, .. } = graph.source(tested) {
            for model in &mut self.models {
                let latency =
                    model.branch.map_or(0, |branch| model.timing.delay(model.output(body, node, index), branch, role));
                model.waits[self.nodes].push((node as u32, latency));
            }
            if role == Role::Flags && node >= self.first_control {
                self.keep_flags_for(node, body, graph, surroundings);
            }
        }
    }

    /// The control node sets the flags for the branch, so in each kernel iteration the body is done with them before
    /// it.
    fn keep_flags_for(
        &mut self,
        control: usize,
        body: StraightCode,
        graph: &DependenceGraph,
        surroundings: &Surroundings,
    ) {
        let is_flags = |&value: &Value| surroundings.function.ty(value) == Type::Flags;
        let mut add = |from: usize, to: usize, distance: u32| {
            self.links.push(Link { from, to, distance, latency: self.models.iter().map(|_| 0).collect(), rigid: true });
        };
        for (node, inst) in body.insts[..surroundings.first_control].iter().enumerate() {
            if inst.args.iter().chain(&inst.results).any(is_flags) {
                add(node, control, 0);
            }
            for (_, &source) in inst.args.iter().zip(&graph.sources[node]).filter(|(arg, _)| is_flags(arg)) {
                if let ValueSource::Result { node: writer, distance, .. } = source {
                    add(writer, node, distance);
                }
            }
        }
    }

    fn add_lives(&mut self, body: StraightCode, graph: &DependenceGraph, surroundings: &Surroundings) {
        let mut finder = LifeFinder {
            body,
            surroundings,
            by_source: FxHashMap::default(),
            lives: Vec::new(),
            held: Pressure::default(),
        };
        finder.add_readers(graph);
        for node in 0..surroundings.first_control {
            finder.add_constraints(node, graph, &mut self.neighbours);
        }

        let tested = surroundings.tested.map(|condition| condition.value);
        for value in surroundings.live_out.iter().copied().chain(tested) {
            if let Some(life) = finder.life_of(graph.source(value)) {
                finder.lives[life].live_out = true;
            }
        }
        self.lives = finder.lives;
        self.held = finder.held;
    }
}

/// Numbers the lives of a body in the order in which they are met.
struct LifeFinder<'a> {
    body: StraightCode<'a>,
    surroundings: &'a Surroundings<'a>,
    /// By source, at a distance of zero.
    by_source: FxHashMap<ValueSource, Option<usize>>,
    lives: Vec<Life>,
    held: Pressure,
}

impl LifeFinder<'_> {
    /// `None` for a value whose register the schedule has no bearing on.
    fn life_of(&mut self, source: ValueSource) -> Option<usize> {
        let (key, value, writer) = match source {
            ValueSource::Outside(value) => (source, value, None),
            ValueSource::Result { node, index, .. } => {
                (ValueSource::Result { node, index, distance: 0 }, self.body.insts[node].results[index], Some(node))
            }
        };
        if let Some(&known) = self.by_source.get(&key) {
            return known;
        }
        let life = self.add_life(value, writer);
        self.by_source.insert(key, life);
        life
    }

    fn add_life(&mut self, value: Value, writer: Option<usize>) -> Option<usize> {
        let Surroundings { function, env, first_control, .. } = *self.surroundings;
        let bank = bank(function.ty(value))?;
        if !env.competes(value) {
            return None;
        }
        let units = env.units(function.ty(value));

        // In a loop, invariants and loop control have their registers throughout.
        if self.body.carried.is_some() && writer.is_none_or(|node| node >= first_control) {
            self.held[bank] += units;
            return None;
        }
        self.lives.push(Life {
            bank,
            units,
            writer,
            readers: SmallVec::new(),
            live_out: false,
            overwrites: None,
            shuns: SmallVec::new(),
        });
        Some(self.lives.len() - 1)
    }

    fn add_readers(&mut self, graph: &DependenceGraph) {
        for (node, inst) in self.body.insts.iter().enumerate() {
            for (&source, operand) in graph.sources[node].iter().zip(&inst.op.operands) {
                let Some(life) = self.life_of(source) else { continue };
                let distance = if let ValueSource::Result { distance, .. } = source { distance } else { 0 };
                if !self.lives[life].readers.contains(&(node, distance)) {
                    self.lives[life].readers.push((node, distance));
                }
                if let Some(index) = operand.tied_to
                    && let Some(result) = self.life_of(ValueSource::Result { node, index: index.into(), distance: 0 })
                {
                    self.lives[result].overwrites = Some((life, distance));
                }
            }
        }
    }

    /// Notes the node's register lists, and the arguments that its results must stay apart from.
    fn add_constraints(&mut self, node: usize, graph: &DependenceGraph, neighbours: &mut Vec<(usize, usize)>) {
        let inst = &self.body.insts[node];
        // A result that nothing reads is a life too, and takes a register for a moment.
        let results =
            (0..inst.results.len()).map(|index| self.life_of(ValueSource::Result { node, index, distance: 0 }));
        let results: Vec<_> = results.collect();
        let args: Vec<_> = graph.sources[node].iter().map(|&source| self.life_of(source)).collect();

        for list in &inst.op.lists {
            let values = if list.results { &results } else { &args };
            neighbours.extend(values[list.range()].windows(2).filter_map(|pair| pair[0].zip(pair[1])));
        }
        for &restriction in &inst.op.restrictions {
            if let Restriction::Apart { arg, result } = restriction
                && let (Some(arg), Some(result)) = (args[usize::from(arg)], results[usize::from(result)])
            {
                self.lives[result].shuns.push(arg);
            }
        }
    }
}
