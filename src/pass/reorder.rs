//! Finds a better order for a block that stays where it is, and registers for that order.

use super::context::Context;
use super::cost_model::{mean_gain, speed_ups};
use super::encode::{encode, loop_cycles};
use super::solve::solve;
use super::subject::LoopSubject;
use crate::analysis::{
    AccessAddress, Addresses, Aliasing, DependenceGraph, FlowGraph, Liveness, StraightCode, find_loops,
};
use crate::ir::{Block, Condition, Function, Inst, Terminator, Test, Type, Value};
use crate::machine::{RegisterEnv, RegisterSet};
use crate::options::Pass;
use crate::options::tuning::{BLOCK_WALKS, BRIEF_WALK, MAX_REORDERED_BLOCK};
use crate::regalloc::{Assignment, Registers, assign};
use crate::remark::{Failure, Reason, UnlessBug};
use crate::rewrite::{Placement, Rewrite, Summary};
use crate::schedule::{Annealing, PerModel, PricedSchedule, Problem, ScheduleSearch, Surroundings};

/// Notes the cycles of a loop that is rewritten in place in its summary, and returns the gain if there is one.
pub(super) fn price_loop(subject: &LoopSubject, rewrite: &mut Rewrite) -> Option<f64> {
    let layout: Vec<Block> = rewrite.function.blocks.keys().collect();
    let path = subject.analysis.the_loop.longest_path(subject.context.function);
    let after = loop_cycles(subject.context, &rewrite.function, &layout, &path);
    rewrite.summary.cycles = after[0];
    mean_gain(&speed_ups(&subject.cost_model.before, &after))
}

/// How an attempt orders a block.
#[derive(Clone, Copy)]
enum BlockOrder {
    /// Greedily, and then by the annealer's walk with this number.
    Annealed(u64),
    Greedy,
    AsItStands,
}

/// A function whose blocks are rewritten one by one.
pub(super) struct InPlaceEditor<'a> {
    context: Context<'a>,
    addresses: &'a Addresses,
    /// No rewrite in place changes the flow, or what is live between blocks.
    graph: FlowGraph,
    liveness: Liveness,
    pub function: Function,
    registers: Registers,
    changed: Vec<(Block, RegisterSet)>,
}

/// The function with one block in a new order and with registers.
pub(super) struct Placed {
    function: Function,
    assignment: Assignment,
    pub priced: PricedSchedule,
}

impl<'a> InPlaceEditor<'a> {
    pub fn new(context: Context<'a>, addresses: &'a Addresses) -> Self {
        let function = context.function.clone();
        let registers = context.env.homes.clone();
        let graph = FlowGraph::of(&function);
        let liveness = Liveness::new(&function, &graph);
        InPlaceEditor { context, addresses, graph, liveness, function, registers, changed: Vec::new() }
    }

    /// The addresses of the block's instructions, some of which may be new.
    fn addresses_in(&self, function: &Function, block: Block) -> Vec<Option<AccessAddress>> {
        let mut own =
            (0..self.context.function.blocks[block].insts.len()).filter_map(|index| self.addresses.of(block, index));
        // No new instruction is an access, so the accesses are still the input's, in their order.
        function.blocks[block]
            .insts
            .iter()
            .map(|inst| if inst.op.access.is_some() { own.next() } else { None })
            .collect()
    }

    fn scheduler<'r>(&'r self, function: &'r Function, env: &'r RegisterEnv) -> BlockScheduler<'r> {
        let context = Context { function, env, ..self.context };
        BlockScheduler { context, liveness: &self.liveness, addresses: self.addresses }
    }

    /// What the block costs as it stands.
    pub fn unchanged(&self, block: Block) -> PricedSchedule {
        let addresses = self.addresses_in(&self.function, block);
        self.scheduler(&self.function, self.context.env).search(block, &addresses, |search| search.unchanged())
    }

    /// The best order that the registers allow for the block in `function`, which differs from ours in that block
    /// alone.
    pub fn place(&self, function: &Function, block: Block, saves: bool) -> Result<Option<Placed>, Failure> {
        let count = function.blocks[block].insts.len();
        if count > MAX_REORDERED_BLOCK {
            return Err(Reason::TooLarge { limit: MAX_REORDERED_BLOCK }.into());
        }
        let addresses = self.addresses_in(function, block);
        let has_new_insts = count > self.context.function.blocks[block].insts.len();

        // From the fastest order to the one that is surest to find registers.
        let plain = self.context.env;
        let renaming = &renaming(plain, function, &self.liveness, block);
        let mut attempts = Vec::new();
        if self.context.budget.anneals() {
            attempts.extend((0..BLOCK_WALKS).map(|walk| (renaming, BlockOrder::Annealed(walk))));
        }
        attempts.extend([
            (renaming, BlockOrder::Greedy),
            (plain, BlockOrder::Greedy),
            (renaming, BlockOrder::AsItStands),
        ]);

        for (env, order) in attempts {
            let priced = self.scheduler(function, env).search(block, &addresses, |search| {
                match improved(self.context, search, order) {
                    // New instructions need registers even if no order gains.
                    None if has_new_insts => Some(search.unchanged()),
                    better => better,
                }
            });
            let Some(priced) = priced else { break };

            let mut function = function.clone();
            let mut layout = vec![block];
            let mut sheltered = if saves { vec![block] } else { Vec::new() };
            permute(&mut function, block, &priced.schedule.order);
            let assigned =
                assign(&mut function, &mut layout, &mut sheltered, env, self.context.budget.limits().patience);
            let Ok(assignment) = assigned.unless_bug()? else { continue };
            // There is no place here for the copies that allocation may add.
            let adds_nothing = layout.len() == 1 && function.blocks[block].insts.len() == count;
            if adds_nothing && keeps_masked_lanes(&function, block, &plain.homes, &assignment.registers) {
                return Ok(Some(Placed { function, assignment, priced }));
            }
        }
        Ok(None)
    }

    pub fn adopt(&mut self, block: Block, placed: Placed) {
        let results = placed.function.blocks[block].insts.iter().flat_map(|inst| &inst.results);
        for &result in results {
            self.registers[result] = placed.assignment.registers[result];
        }
        self.function = placed.function;
        self.changed.push((block, placed.assignment.saved));
    }

    /// Reorders the block if that gains, and returns its speed-up under each timing.
    pub fn improve(&mut self, block: Block) -> Result<Option<PerModel<f64>>, Failure> {
        if self.function.blocks[block].insts.len() < 2 {
            return Ok(None);
        }
        let Some(placed) = self.place(&self.function, block, false)? else { return Ok(None) };
        let speed_ups = speed_ups(&self.unchanged(block).cycles, &placed.priced.cycles);
        self.adopt(block, placed);
        Ok(Some(speed_ups))
    }

    pub fn finish(mut self, pass: Pass) -> Result<Rewrite, Failure> {
        if self.changed.is_empty() {
            return Err(Reason::NoGain.into());
        }
        let blocks: Vec<Block> = self.changed.iter().map(|(block, _)| *block).collect();
        let layout: Vec<Block> = self.function.blocks.keys().collect();
        let path = match find_loops(&self.graph).first() {
            Some(the_loop) => the_loop.longest_path(self.context.function),
            None => Vec::new(),
        };
        encode(self.context, &mut self.function, &mut self.registers, &blocks, &layout, &path);

        let assignment = Assignment { registers: self.registers, ..Assignment::default() };
        Ok(Rewrite {
            function: self.function,
            assignment,
            placement: Placement::InPlace(self.changed),
            summary: Summary::of(pass),
        })
    }
}

/// An order that beats the one that stands and loses under no timing. Where the annealer runs, it has the last word,
/// and any order that fits the registers beats one that does not.
fn improved(context: Context, search: ScheduleSearch, order: BlockOrder) -> Option<PricedSchedule> {
    if let BlockOrder::AsItStands = order {
        return None;
    }
    let before = search.unchanged();
    let mut best = search.reordered()?;
    if let BlockOrder::Annealed(walk) = order
        && let Some(annealed) = annealed(context, &search, &best, walk)
    {
        if !search.fits(&before.schedule) {
            return Some(annealed);
        }
        if !annealed.loses_to(&before) && annealed.score() <= best.score() {
            best = annealed;
        }
    }
    (best.score() < before.score()).then_some(best)
}

/// Each `walk` goes another way from `start`. The later ones are shorter and gentler, and do without the solver.
fn annealed(context: Context, search: &ScheduleSearch, start: &PricedSchedule, walk: u64) -> Option<PricedSchedule> {
    let nodes = start.schedule.order.len();
    let moves = context.budget.moves(nodes) / (1 + walk);
    let how = Annealing { stages: 1, moves, seed: walk, gentle: walk > 0, speculated: &[], speculation_cycles: 0.0 };
    context.tell(format_args!("annealing a block of {nodes} instructions"));
    let annealed = search.annealed(&start.schedule, how)?;
    if context.budget.solves() && walk == 0 {
        return Some(solve(context, search, annealed, how, 1).best);
    }
    Some(annealed)
}

/// The same registers with no home for the values that die within the block, short of those tied to one that does not.
fn renaming<'a>(env: &RegisterEnv<'a>, function: &Function, liveness: &Liveness, block: Block) -> RegisterEnv<'a> {
    let data = &function.blocks[block];
    let mut pinned: Vec<Value> = liveness.live_in(block).chain(liveness.live_out(function, block)).collect();
    pinned.extend(&data.params);

    // A pin spreads along ties and lists in both directions, so the block is swept down and up, twice.
    for _ in 0..2 {
        for inst in data.insts.iter().chain(data.insts.iter().rev()) {
            for mut group in bound_together(inst) {
                if group.iter().any(|value| pinned.contains(value)) {
                    group.retain(|value| !pinned.contains(value));
                    pinned.extend(group);
                }
            }
        }
    }

    let mut env = env.clone();
    for &result in data.insts.iter().flat_map(|inst| &inst.results) {
        if !pinned.contains(&result) {
            env.homes[result] = None;
        }
    }
    env
}

/// The groups of its values in which the register of one decides those of the others.
fn bound_together(inst: &Inst) -> Vec<Vec<Value>> {
    let mut groups = Vec::new();
    for (&arg, operand) in inst.args.iter().zip(&inst.op.operands) {
        if let Some(result) = operand.tied_to {
            groups.push(vec![arg, inst.results[usize::from(result)]]);
        }
    }
    for list in &inst.op.lists {
        let values = if list.results { &inst.results } else { &inst.args };
        groups.push(values[list.range()].to_vec());
    }
    groups
}

/// In the last trip of a masking loop, a load clears the lanes that are off and other instructions keep them. So the
/// vector registers that are live after the loop have to be loaded where they were, and nowhere else.
fn keeps_masked_lanes(function: &Function, block: Block, before: &Registers, after: &Registers) -> bool {
    let data = &function.blocks[block];
    let Terminator::Branch(Condition { test: Test::Counter { masks: true, .. }, .. }, [_, done]) = &data.terminator
    else {
        return true;
    };
    let vectors = done.args.iter().filter(|&&value| matches!(function.ty(value), Type::Vector(_)));
    let live: RegisterSet = vectors.filter_map(|&value| before[value]).collect();
    let mut loaded = data.insts.iter().filter(|inst| inst.op.access.is_some()).flat_map(|inst| &inst.results);
    loaded.all(|&value| {
        let mut registers = [before[value], after[value]].into_iter().flatten();
        before[value] == after[value] || registers.all(|register| !live.touches(register))
    })
}

pub(super) fn permute(function: &mut Function, block: Block, order: &[usize]) {
    let insts = &mut function.blocks[block].insts;
    *insts = order.iter().map(|&index| insts[index].clone()).collect();
}

/// Finds better orders for blocks.
pub(super) struct BlockScheduler<'a> {
    pub context: Context<'a>,
    pub liveness: &'a Liveness,
    pub addresses: &'a Addresses,
}

impl BlockScheduler<'_> {
    /// For code that runs once in a call, and so gets little search.
    pub fn better_order(&self, block: Block, addresses: &[Option<AccessAddress>]) -> Option<Vec<usize>> {
        if addresses.len() < 2 {
            return None;
        }
        let order = if self.context.budget.anneals() { BlockOrder::Annealed(BRIEF_WALK) } else { BlockOrder::Greedy };
        let better = self.search(block, addresses, |search| improved(self.context, search, order))?;
        Some(better.schedule.order)
    }

    fn search<T>(&self, block: Block, addresses: &[Option<AccessAddress>], run: impl FnOnce(ScheduleSearch) -> T) -> T {
        let Context { function, env, timings, options, .. } = self.context;
        let data = &function.blocks[block];
        let nodes = addresses.len();
        let back_edge = data.terminator.edges().iter().find(|edge| edge.to == block);
        let carried: Option<Vec<_>> =
            back_edge.map(|edge| data.params.iter().copied().zip(edge.args.iter().copied()).collect());
        let body = StraightCode { insts: &data.insts, addresses, carried: carried.as_deref() };
        let aliasing = Aliasing { addresses: self.addresses, options, unroll: 1, tested: false };
        let graph = DependenceGraph::new(body, &aliasing, &|value| env.pinned(value, function.ty(value)));

        let live_out: Vec<Value> = self.liveness.live_out(function, block).collect();
        let tested = data.terminator.condition();
        let surroundings =
            Surroundings { function, env, tested, live_out: &live_out, first_control: nodes, first_update: nodes };
        let problem = Problem::new(body, &graph, &surroundings, timings);
        run(ScheduleSearch { problem: &problem, capacity: env.capacity() })
    }
}
