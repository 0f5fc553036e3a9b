//! Takes a nest in one shape to a rewrite: orders its blocks, assigns registers, and prices the result.

use super::price::NestPricer;
use crate::analysis::{AccessAddress, Addresses, FlowGraph, Liveness, Polynomial};
use crate::facts::Volatility;
use crate::ir::{Block, Function, UnderlyingObject};
use crate::options::Pass;
use crate::pass::context::Context;
use crate::pass::cost_model::{is_enough, mean_logarithm};
use crate::pass::encode::encode;
use crate::pass::finish::first_with_registers;
use crate::pass::reorder::{BlockScheduler, permute};
use crate::pass::subject::loop_unit;
use crate::regalloc::{Assignment, Spiller, assign};
use crate::remark::{Failure, Obstacle, Reason};
use crate::rewrite::{EmittedNest, JoinedNest, NestShape, Placement, RepeatedGuard, Rewrite, Summary};
use crate::schedule::PerModel;

pub(super) struct FinishedNest {
    pub shape: NestShape,
    pub emitted: EmittedNest,
    pub assignment: Assignment,
    /// At each of the sizes that are priced.
    pub speed_ups: Vec<PerModel<f64>>,
}

pub(super) fn finish(
    context: Context,
    nest: &JoinedNest,
    shape: &NestShape,
    pricer: &NestPricer,
) -> Result<FinishedNest, Failure> {
    let unit = loop_unit(context);
    let attempts = [true, false].into_iter().filter(|&keeps_loads| shape.keeps_loads || !keeps_loads);
    let finished = first_with_registers(attempts, |keeps_loads| {
        let shape = NestShape { keeps_loads, ..shape.clone() };
        let emitted = nest.rewritten(&shape, pricer.typical(), unit.as_ref());
        let (emitted, assignment) = allocated(context, emitted.map_err(Reason::Nest)?)?;
        let mut finished = FinishedNest { shape, emitted, assignment, speed_ups: Vec::new() };
        finished.speed_ups = pricer.speed_ups(&finished);
        Ok(finished)
    });
    finished.map_err(
        |failure| if failure.is(&Reason::Registers) { Reason::Nest(Obstacle::Registers).into() } else { failure },
    )
}

fn allocated(context: Context, mut emitted: EmittedNest) -> Result<(EmittedNest, Assignment), Failure> {
    // Reordering uses up registers, so the blocks as built are the second choice.
    let versions = [true, false].into_iter().flat_map(|is_reordered| [(is_reordered, 0), (is_reordered, 1)]);
    let as_built = emitted.function.clone();
    let as_reordered = reordered(context, &emitted);
    let mut assignment = first_with_registers(versions, |(is_reordered, unused)| {
        let mut function = if is_reordered { as_reordered.clone() } else { as_built.clone() };
        let room = Spiller::new(&mut function, &emitted.sheltered, context.env).leave(unused)?;
        let mut layout = emitted.layout.clone();
        let mut sheltered = if context.env.may_save { emitted.sheltered.clone() } else { Vec::new() };
        let assignment =
            assign(&mut function, &mut layout, &mut sheltered, context.env, context.budget.limits().patience)?;
        (emitted.function, emitted.layout, emitted.sheltered) = (function, layout, sheltered);
        Ok(Assignment { room, ..assignment })
    })?;

    let EmittedNest { function, layout, kernels, .. } = &mut emitted;
    let kernels: Vec<Block> = kernels.iter().filter(|(header, latch)| header == latch).map(|it| it.0).collect();
    let others: Vec<Block> = layout.iter().copied().filter(|block| !kernels.contains(block)).collect();
    encode(context, function, &mut assignment.registers, &others, layout, &[]);
    for kernel in kernels {
        encode(context, function, &mut assignment.registers, &[kernel], layout, &[kernel]);
    }
    Ok((emitted, assignment))
}

/// The guards keep apart all accesses but those at a constant distance, and those of a delay line.
fn addresses_in(emitted: &EmittedNest, block: Block) -> Vec<Option<AccessAddress>> {
    let mut streams: Vec<Polynomial> = Vec::new();
    let mut all = Vec::new();
    for inst in &emitted.function.blocks[block].insts {
        let Some(access) = &inst.op.access else {
            all.push(None);
            continue;
        };
        let address = inst.args.last().and_then(|pointer| emitted.pointers.get(pointer)).cloned().unwrap_or_default();
        let stream = streams.iter().position(|stream| *stream == address.without_constant()).unwrap_or(streams.len());
        if stream == streams.len() {
            streams.push(address.without_constant());
        }
        let object = if emitted.streams.is_in_delay_line(&address) { u32::MAX } else { stream as u32 };
        all.push(Some(AccessAddress {
            local: (stream, address.constant() + access.address.constant),
            fixed: false,
            device: false,
            volatility: Some(Volatility::Ordinary),
            object: Some(UnderlyingObject::Exclusive(object)),
            ..AccessAddress::ordered(access)
        }));
    }
    all
}

fn reordered(context: Context, emitted: &EmittedNest) -> Function {
    let function = &emitted.function;
    // What only the original needs gives its register up meanwhile.
    let parked = if context.env.may_save { &function.blocks[function.entry()].params[..] } else { &[] };
    let liveness = Liveness::parking(function, &FlowGraph::of(function), &emitted.sheltered, parked);
    let env = &context.env.saving();
    let context = Context { function, env, ..context };
    let scheduler = BlockScheduler { context, liveness: &liveness, addresses: &Addresses::default() };

    let mut reordered = function.clone();
    for &block in &emitted.sheltered {
        if let Some(order) = scheduler.better_order(block, &addresses_in(emitted, block)) {
            permute(&mut reordered, block, &order);
        }
    }
    reordered
}

impl FinishedNest {
    pub fn size(&self) -> usize {
        self.emitted.layout.iter().map(|&block| self.emitted.function.blocks[block].insts.len() + 1).sum()
    }

    /// `None` unless the model gains at every size and the cross-check loses at none.
    pub fn gain(&self) -> Option<f64> {
        self.speed_ups.iter().all(is_enough).then(|| self.mean_gain())
    }

    pub fn mean_gain(&self) -> f64 {
        mean_logarithm(&self.speed_ups)
    }

    /// The guard on the count is raised to where the new nest starts to pay.
    pub fn into_rewrite(
        mut self,
        context: Context,
        pass: Pass,
        nest: &JoinedNest,
        pricer: &NestPricer,
    ) -> Result<Rewrite, Failure> {
        let fewest_trips =
            pricer.break_even(&self, self.shape.fewest_trips).ok_or(Reason::Nest(Obstacle::ShortCalls))?;
        if fewest_trips > self.shape.fewest_trips {
            self = finish(context, nest, &NestShape { fewest_trips, ..self.shape }, pricer)?;
        }
        let is_in_hardware =
            |&(_, latch): &(Block, Block)| self.emitted.function.blocks[latch].terminator.counts_down();
        let summary = Summary {
            unroll: self.shape.factors[0] as u32,
            cycles: pricer.cycles_per_trip(&self),
            nest: pricer.nest.has_inner_loop().then(|| pricer.as_it_stands()),
            break_even: Some(fewest_trips as u64),
            overlap_tests: self.emitted.overlap_tests,
            in_hardware: self.emitted.kernels.iter().any(is_in_hardware),
            gain: self.gain().ok_or(Reason::Nest(Obstacle::NoGain))?,
            ..Summary::of(pass)
        };
        let EmittedNest { function, layout, sheltered, first_guard, .. } = self.emitted;
        let count = if context.profile.has_inner_guards { Some(None) } else { pricer.doubtful_count.clone().map(Some) };
        let repeated_guard = first_guard.zip(count).map(|(block, count)| RepeatedGuard { block, count });
        let placement = Placement::Before { layout, sheltered, repeated_guard };
        Ok(Rewrite { function, assignment: self.assignment, placement, summary })
    }
}
