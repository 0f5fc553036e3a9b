//! Loop versioning: the frame around a faster version of a loop: guards before it, and the way back after it.
//!
//! ```text
//! too few trips? ------------+
//! might wrap or overlap? ----+
//! might a check fail? -------+
//! set up                     |
//! the unrolled loop          |
//! the loop's own test -------+--> the original loop
//!        |                            |
//!       exit <------------------------+
//! ```
//!
//! The unrolled loop covers no more iterations than the trip count's lower bound, and leaves every value as the
//! original would have, so the original can always carry on from there and is the remainder loop too. Where the
//! unrolled loop is known to cover every iteration, what is left of the original is the way to its exit.

mod guards;
mod hand_over;

use std::collections::BTreeMap;
use std::sync::Arc;

use super::builder::SumBuilder;
use super::clone::{Policy, ValueMap, copy_iteration};
use super::counted::CountedLoop;
use super::dead_code::remove_dead_code;
use super::overlap::OverlapTest;
use super::reduced_loop::ReducedLoop;
use crate::analysis::Sum;
use crate::ir::{Block, Condition, Edge, Function, Terminator, Test, Value};

/// The numbers that the guards depend on.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct VersioningParams {
    /// Copies of the source's body in the unrolled one.
    pub unroll: u32,
    /// Unrolled iterations in flight, which is also the fewest that can run.
    pub stages: u32,
    /// Calls with fewer iterations take the original loop.
    pub threshold: u64,
    /// The user's promise of the fewest iterations.
    pub promised: u64,
    /// Registers will be saved around the unrolled loop.
    pub saves: bool,
    /// The factor is 1 and the count is exact, so no iteration is left for the original loop afterwards.
    pub finishes: bool,
    /// Nor is it needed for a call that a guard turns away.
    pub replaces: bool,
    /// The prolog is left early when there are fewer unrolled iterations than stages.
    pub leaves_early: bool,
}

impl VersioningParams {
    /// Two at least: a narrow counter has its closed form from the second iteration on.
    pub fn fewest_trips(&self) -> u64 {
        let unrolled_trips = if self.leaves_early { 1 } else { self.stages };
        if self.replaces { 1 } else { (u64::from(self.unroll) * u64::from(unrolled_trips)).max(2) }
    }
}

/// A versioned loop while it is built: opened with its guards, then given a loop by `unroll` or `expand`.
pub(crate) struct FastPath<'a> {
    pub(super) function: Function,
    pub(super) reduced: &'a ReducedLoop<'a>,
    pub(super) versioning: VersioningParams,
    builder: SumBuilder<'a>,
    first: Block,
    /// To the original loop, or to the way to its exit.
    fallback: Edge,
    /// The trip count of the unrolled loop.
    unrolled_trips: Sum,
    count_guard: Option<Block>,
    /// A value whose register the count guard has borrowed, and the same value as that has made it again.
    lent: Option<[Value; 2]>,
    trusts_promise: bool,
    /// The first block in which registers are saved.
    save_region: Option<Block>,
    /// Restores the registers when a guard fails there.
    bail: Option<Block>,
    /// The block in which the first unrolled iteration starts.
    prolog: Block,
    /// Induction variables, and what they will be after the unrolled loop where that is worked out before it.
    finals: Vec<(Value, Sum)>,
}

/// What the first unrolled iteration starts from.
pub(super) struct LoopStart {
    pub block: Block,
    pub pointers: Vec<Value>,
    pub carried: Vec<Value>,
    /// How many times the kernel runs; `None` when that is known to be once, or the body has its own test.
    pub counter: Option<Value>,
}

/// What the last unrolled iteration leaves.
pub(super) struct LoopEnd {
    pub block: Block,
    /// Where each cursor's stream is after the last iteration.
    pub streams: Vec<Sum>,
    pub carried: Vec<Value>,
    pub outputs: Vec<(Value, Value)>,
    /// The first and last blocks of the kernel, if it loops.
    pub kernel: Option<(Block, Block)>,
    pub stubs: Vec<Block>,
}

/// A function with a fast path, before registers are assigned.
#[derive(Clone)]
pub(crate) struct VersionedLoop {
    pub function: Function,
    pub versioning: VersioningParams,
    /// The new blocks, in the order in which they are to be laid out.
    pub layout: Vec<Block>,
    /// The first and last blocks of the kernel, if it loops.
    pub kernel: Option<(Block, Block)>,
    /// The block that hands over to the original code after the last unrolled iteration.
    pub last: Block,
    /// The block that turns away short calls, unless the count is known or promised.
    pub count_guard: Option<Block>,
    /// A guard is left out on the strength of the promised count.
    pub trusts_promise: bool,
    /// The blocks around which registers may be saved.
    pub sheltered: Vec<Block>,
    /// The kernel comes from a modulo schedule, so its order is settled and it has an initiation interval.
    pub is_scheduled: bool,
    /// For each block of a body that is only unrolled, the original whose branch it ends in.
    pub copied: BTreeMap<Block, Block>,
}

/// Copies an iteration whose counted test fails.
struct Last<'a>(CountedLoop<'a>);

impl Policy for Last<'_> {
    fn decided(&self, block: Block) -> Option<usize> {
        self.0.stay(block).map(|stay| 1 - stay)
    }
}

impl<'a> FastPath<'a> {
    /// Puts the guards before the loop in `function`, a copy of the reduced loop's. `None` if they are known to fail.
    pub fn open(
        mut function: Function,
        reduced: &'a ReducedLoop<'a>,
        versioning: VersioningParams,
        tests: &[OverlapTest],
    ) -> Option<Self> {
        let counted = reduced.counted;
        let the_loop = reduced.counted.the_loop();
        let mut fallback = the_loop.entry_edge(&function)?.clone();

        // What comes before the test runs once more than the rest, so a copy of it stays where the loop goes.
        if versioning.replaces && !counted.count.at_latch {
            fallback.to = function.add_block();
            let header = counted.function.blocks[the_loop.header].params.iter();
            let params: Vec<Value> = header.map(|&param| function.add_param_like(fallback.to, param)).collect();
            copy_iteration(
                counted.function,
                the_loop,
                &mut function,
                fallback.to,
                &params,
                &mut ValueMap::default(),
                &mut Last(counted),
            );
        }

        let first = function.add_block();
        let entering = function.blocks[the_loop.preheader?].terminator.edges_mut().iter_mut();
        for edge in entering.filter(|edge| edge.to == the_loop.header) {
            *edge = Edge::bare(first);
        }

        let mut fast = FastPath {
            function,
            reduced,
            versioning,
            builder: SumBuilder::new(reduced.machine, first),
            first,
            fallback,
            unrolled_trips: Sum::default(),
            count_guard: None,
            lent: None,
            trusts_promise: false,
            save_region: None,
            bail: None,
            prolog: first,
            finals: Vec::new(),
        };
        fast.guard(tests)?;
        Some(fast)
    }

    /// Registers are saved from here on, if they are at all.
    fn enter_save_region(&mut self) {
        if self.versioning.saves && self.save_region.is_none() {
            let next = self.function.add_block();
            self.function.blocks[self.builder.block].terminator = Terminator::Jump(Edge::bare(next));
            self.builder.block = next;
            self.save_region = Some(next);
        }
    }

    /// Where a guard at this point goes when it fails.
    fn way_back(&mut self) -> Edge {
        if self.save_region.is_none() {
            return self.fallback.clone();
        }
        Edge::bare(*self.bail.get_or_insert_with(|| {
            let bail = self.function.add_block();
            self.function.blocks[bail].terminator = Terminator::Jump(self.fallback.clone());
            bail
        }))
    }

    /// Works out what the unrolled loop starts from. Each cursor is ahead of its stream by its bias.
    pub(super) fn start(&mut self, biases: &[i64]) -> LoopStart {
        let reduced = self.reduced;
        let kernel_trips = self.unrolled_trips.clone().offset(1 - i64::from(self.versioning.stages));
        let starts = reduced.cursors.iter().zip(biases).map(|(stream, &bias)| stream.base.clone().offset(bias));
        let pointers = starts.map(|sum| self.builder.value(&mut self.function, &sum)).collect();
        self.foresee();
        let runs_once = kernel_trips.as_constant() == Some(1);
        let counter = if runs_once { None } else { Some(self.builder.value(&mut self.function, &kernel_trips)) };

        let params = &reduced.counted.function.blocks[reduced.counted.the_loop().header].params;
        let needed = params.iter().zip(&self.fallback.args).filter(|(param, _)| reduced.is_needed(**param));
        let carried = needed.map(|(_, &arg)| arg).collect();
        self.prolog = self.builder.block;
        LoopStart { block: self.prolog, pointers, carried, counter }
    }

    /// Ends `block` by entering the kernel, whose counter is the first argument of the edge.
    pub(super) fn enter_kernel(&mut self, block: Block, mut edge: Edge) {
        let Some(unit) = &self.reduced.unit else {
            self.function.blocks[block].terminator = Terminator::Jump(edge);
            return;
        };
        let counter = self.function.append(block, unit.start.clone(), &edge.args[..1], self.reduced.env.word());
        edge.args[0] = counter;
        self.function.blocks[block].terminator = if self.may_run_no_iteration() {
            let test = Test::Zero { width: self.reduced.machine.word(), zero: true };
            Terminator::Branch(Condition { value: counter, test }, [self.way_back(), edge])
        } else {
            Terminator::Jump(edge)
        };
    }

    /// Then the instruction that starts the hardware loop is the count guard too.
    fn may_run_no_iteration(&self) -> bool {
        self.versioning.replaces && !self.reduced.counted.count.at_latch && self.reduced.counted.count.known().is_none()
    }

    /// Leads back to the original code, and lays the new blocks out.
    pub(super) fn finish(mut self, mut leaving: LoopEnd) -> VersionedLoop {
        let made: Vec<Block> = self.function.blocks.keys().filter(|&block| block >= self.first).collect();
        let mut sheltered: Vec<Block> =
            made.iter().copied().filter(|&block| self.save_region.is_some_and(|first| block >= first)).collect();
        let last = if self.versioning.saves { self.function.add_block() } else { leaving.block };
        self.function.blocks[last].terminator = self.hand_over(last, &leaving);

        // The ways out that are seldom taken come last.
        leaving.stubs.extend(self.bail);
        let mut layout: Vec<Block> = made.iter().copied().filter(|block| !leaving.stubs.contains(block)).collect();
        if self.versioning.saves {
            layout.extend(self.leave_save_region(&mut sheltered, leaving.block, last));
        }
        if self.fallback.to != self.reduced.counted.the_loop().header {
            layout.extend(self.function.blocks.keys().filter(|block| (self.fallback.to..self.first).contains(block)));
        }
        for &stub in &leaving.stubs {
            layout.push(stub);
            if self.versioning.saves {
                let landing = self.function.add_block();
                self.function.blocks[landing].terminator = self.function.blocks[stub].terminator.clone();
                layout.extend(self.leave_save_region(&mut sheltered, stub, landing));
            }
        }

        if let Some([lent, again]) = self.lent {
            for &block in layout.iter().filter(|&&block| block != self.first) {
                self.function.blocks[block].map_uses(|value| if value == lent { again } else { value });
            }
        }
        self.vacate_counter(&made);
        remove_dead_code(&mut self.function, &layout);
        let FastPath { function, versioning, count_guard, trusts_promise, .. } = self;
        VersionedLoop {
            function,
            versioning,
            layout,
            kernel: leaving.kernel,
            last,
            count_guard,
            trusts_promise,
            sheltered,
            is_scheduled: false,
            copied: BTreeMap::new(),
        }
    }

    /// Leads from a sheltered block to `landing`, through one that restores the saved registers. That one takes the
    /// values that go along as parameters, so that they need not have been in free registers all their lives.
    fn leave_save_region(&mut self, sheltered: &mut Vec<Block>, from: Block, landing: Block) -> [Block; 2] {
        let function = &mut self.function;
        let mut args: Vec<Value> = function.blocks[landing].uses().collect();
        args.sort_unstable();
        args.dedup();
        args.retain(|&value| {
            sheltered.iter().any(|&block| function.blocks[block].definitions().any(|own| own == value))
        });

        let door = function.add_block();
        let mut map = ValueMap::default();
        for &arg in &args {
            map.set(arg, function.add_param_like(door, arg));
        }
        function.blocks[landing].map_uses(|value| map.get(value));
        function.blocks[from].terminator = Terminator::Jump(Edge { to: door, args });
        function.blocks[door].terminator = Terminator::Jump(Edge::bare(landing));
        sheltered.push(door);
        [door, landing]
    }

    /// What came in the hardware counter's register is read from a copy once the counter has started.
    fn vacate_counter(&mut self, made: &[Block]) -> Option<()> {
        let env = self.reduced.env;
        let function = &mut self.function;
        let unit = self.reduced.unit.as_ref()?;
        let entering = &function.blocks[function.entry()].params;
        let occupant = entering.iter().copied().find(|&value| env.homes[value] == Some(unit.counter))?;
        let starts =
            |block: Block| function.blocks[block].insts.last().is_some_and(|inst| Arc::ptr_eq(&inst.op, &unit.start));
        let at = made.iter().position(|&block| starts(block))?;

        // The copy must also lie on the ways that leave the prolog early.
        let (at, before) = if self.versioning.leaves_early {
            (made.iter().position(|&block| block == self.prolog)?, function.blocks[self.prolog].insts.len())
        } else {
            (at, function.blocks[made[at]].insts.len() - 1)
        };

        let copy = function.append(made[at], env.machine.copy(env.word())?, &[occupant], env.word());
        function.blocks[made[at]].insts[before..].rotate_right(1);
        let renamed = |value: Value| if value == occupant { copy } else { value };
        function.blocks[made[at]].terminator.map_uses(renamed);
        for &block in &made[at + 1..] {
            function.blocks[block].map_uses(renamed);
        }
        Some(())
    }
}
