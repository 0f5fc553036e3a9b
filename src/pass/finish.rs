//! Takes a versioned loop to a rewrite: orders its blocks, assigns registers, and prices the code that results.

use super::context::Context;
use super::cost_model::{Cost, CostModel};
use super::encode::{code_bytes, encode, loop_cycles};
use super::paths::loses_on_a_path;
use super::reorder::{BlockScheduler, permute};
use crate::analysis::{AccessAddress, Addresses, FlowGraph, Liveness, find_loops, longest_path, loops_of};
use crate::ir::Block;
use crate::machine::Timing;
use crate::options::Pass;
use crate::regalloc::{Assignment, assign};
use crate::remark::{Failure, Reason};
use crate::rewrite::{Placement, ReducedLoop, RepeatedGuard, Rewrite, Summary, VersionedLoop};
use crate::schedule::{PathSimulation, PerModel};

/// A versioned loop with its registers and its price.
pub(super) struct AllocatedLoop {
    pub versioned: VersionedLoop,
    assignment: Assignment,
    /// The longest way around the kernel; empty if it does not loop.
    pub kernel_path: Vec<Block>,
    pub cost: Cost,
}

impl AllocatedLoop {
    pub fn new(context: Context, versioned: VersionedLoop) -> Result<AllocatedLoop, Failure> {
        // Reordering uses up registers, so the blocks as built are the second choice.
        let versions = reordered(context, &versioned).into_iter().chain([versioned]);
        let (mut versioned, mut assignment) = first_with_registers(versions, |mut versioned| {
            let VersionedLoop { function, layout, sheltered, .. } = &mut versioned;
            let assignment = assign(function, layout, sheltered, context.env, context.budget.limits().patience)?;
            Ok((versioned, assignment))
        })?;

        let graph = FlowGraph::of(&versioned.function);
        let kernel_path = kernel_path(&versioned, &graph);
        let VersionedLoop { function, layout, .. } = &mut versioned;
        encode(context, function, &mut assignment.registers, layout, layout, &kernel_path);
        let cost = price(context, &versioned, &graph, &assignment, &kernel_path);
        Ok(AllocatedLoop { versioned, assignment, kernel_path, cost })
    }

    /// Where its kernel loops and comes from a modulo schedule.
    pub fn ii(&self) -> Option<u32> {
        let has_interval = self.versioned.is_scheduled && self.versioned.kernel.is_some();
        has_interval.then(|| (self.cost.kernel_iteration[0].ceil() as u32).max(1))
    }

    /// Shorter calls than `threshold` take the original loop.
    pub fn into_rewrite(self, mut summary: Summary, threshold: u64, repeated_guard: Option<RepeatedGuard>) -> Rewrite {
        summary.ii = self.ii();
        let AllocatedLoop { versioned, assignment, cost, .. } = self;
        let VersionedLoop { function, versioning, kernel, layout, sheltered, trusts_promise, .. } = versioned;
        summary.cycles = cost.kernel_iteration[0] / cost.unroll as f64;
        if !versioning.replaces {
            summary.break_even = Some(threshold.max(versioning.fewest_trips()));
        }
        summary.in_hardware = kernel.is_some_and(|(_, latch)| function.blocks[latch].terminator.counts_down());
        summary.uses_min_trips = trusts_promise;
        Rewrite { function, assignment, placement: Placement::Before { layout, sheltered, repeated_guard }, summary }
    }
}

/// What a fast path of this cost gains, if that is enough.
pub(super) type GainRule = fn(&CostModel, &Cost) -> Option<f64>;

/// `build` makes the fast path with a given threshold, which is raised to where the path starts to pay.
pub(super) fn finish(
    context: Context,
    cost_model: &CostModel,
    gain: GainRule,
    mut summary: Summary,
    mut threshold: u64,
    build: &dyn Fn(u64) -> Result<VersionedLoop, Failure>,
) -> Result<Rewrite, Failure> {
    // The threshold is a constant in the guard, so a new one means new code with a new price. It only ever rises.
    loop {
        let allocated = AllocatedLoop::new(context, build(threshold)?)?;
        let AllocatedLoop { versioned, cost, .. } = &allocated;
        summary.gain = gain(cost_model, cost).ok_or(Reason::NoGain)?;
        let break_even = cost_model.break_even(cost).ok_or(Reason::NoGain)?;
        if versioned.count_guard.is_none() || break_even <= threshold.max(versioned.versioning.fewest_trips()) {
            let has_branches = versioned.copied.len() > 1;
            if has_branches && loops_of(context.function).iter().any(|it| loses_on_a_path(context, it, versioned)) {
                return Err(Reason::NoGain.into());
            }
            let guard = versioned.count_guard.zip(cost_model.doubtful_count.clone());
            let repeated_guard = guard.map(|(block, count)| RepeatedGuard { block, count: Some(count) });
            return Ok(allocated.into_rewrite(summary, threshold.max(break_even), repeated_guard));
        }
        threshold = break_even;
    }
}

/// Makes the attempts in turn, until one ends in anything but a lack of registers.
pub(super) fn first_with_registers<A, T>(
    attempts: impl IntoIterator<Item = A>,
    mut build: impl FnMut(A) -> Result<T, Failure>,
) -> Result<T, Failure> {
    for attempt in attempts {
        match build(attempt) {
            Err(failure) if failure.is(&Reason::Registers) => {}
            outcome => return outcome,
        }
    }
    Err(Reason::Registers.into())
}

/// Whether to save registers, in each attempt: only if the loop must, or if the free ones turn out to be too few.
pub(super) fn saving_choices(reduced: &ReducedLoop) -> &'static [bool] {
    if reduced.must_save() {
        &[true]
    } else if reduced.env.spare.is_empty() {
        &[false]
    } else {
        &[false, true]
    }
}

/// Schedules the blocks that have no schedule yet. Their accesses stay in the order that the guards were made for.
fn reordered(context: Context, versioned: &VersionedLoop) -> Option<VersionedLoop> {
    // To order prolog and epilog is part of making a schedule into code, whichever passes the user has asked for.
    if !versioned.is_scheduled && !context.options.runs(Pass::Schedule) {
        return None;
    }
    let function = &versioned.function;
    let liveness = Liveness::new(function, &FlowGraph::of(function));
    let addresses = Addresses::default();
    let saving = context.env.saving();

    let mut result = None::<VersionedLoop>;
    for &block in &versioned.layout {
        if versioned.is_scheduled && versioned.kernel == Some((block, block)) {
            continue;
        }
        let insts = &function.blocks[block].insts;
        let by_node: Vec<_> = insts.iter().map(|inst| inst.op.access.as_ref().map(AccessAddress::ordered)).collect();
        let env = if versioned.sheltered.contains(&block) { &saving } else { context.env };
        let scheduler = BlockScheduler {
            context: Context { function, env, ..context },
            liveness: &liveness,
            addresses: &addresses,
        };
        if let Some(order) = scheduler.better_order(block, &by_node) {
            permute(&mut result.get_or_insert_with(|| versioned.clone()).function, block, &order);
        }
    }
    result
}

fn kernel_path(versioned: &VersionedLoop, graph: &FlowGraph) -> Vec<Block> {
    let Some((head, _)) = versioned.kernel else { return Vec::new() };
    match find_loops(graph).iter().find(|the_loop| the_loop.header == head) {
        Some(kernel) => kernel.longest_path(&versioned.function),
        None => Vec::new(),
    }
}

fn price(
    context: Context,
    versioned: &VersionedLoop,
    graph: &FlowGraph,
    assignment: &Assignment,
    kernel_path: &[Block],
) -> Cost {
    let VersionedLoop { function, layout, versioning, .. } = versioned;
    // The IR has no instructions for the saving of registers, so the simulator is told of them apart.
    let run = |timing: &Timing, path: &[Block], saves: bool| {
        let (stores, loads) = if saves { context.env.machine.transfers(assignment.saved) } else { (0, 0) };
        let mut simulation = PathSimulation::new(function, timing, layout);
        simulation.issue_class("store", stores);
        simulation.run_path(path, None);
        simulation.issue_class("load", loads);
        f64::from(simulation.cycle().0 + 1)
    };

    let new: Vec<Block> = graph.order.iter().copied().filter(|block| layout.contains(block)).collect();
    let whole = longest_path(function, &new, &[versioned.last]);
    let shortest: PerModel<f64> = context.timings.iter().map(|timing| run(timing, &whole, true)).collect();
    let guard = context.timings.iter().map(|timing| match versioned.count_guard {
        Some(guard) => run(timing, &[guard], versioned.sheltered.contains(&guard)),
        None => 0.0,
    });
    let kernel_iteration = match kernel_path {
        [] => shortest.iter().map(|cycles| cycles / f64::from(versioning.stages)).collect(),
        _ => loop_cycles(context, function, layout, kernel_path),
    };
    Cost {
        bytes: code_bytes(function, &whole),
        unroll: versioning.unroll.into(),
        stages: versioning.stages.into(),
        guard: guard.collect(),
        shortest,
        kernel_iteration,
    }
}
