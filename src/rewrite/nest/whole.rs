//! A nest with all that ties it to its function, and the shapes that it may be given.

use super::bases::Streams;
use super::course::Course;
use super::invariants::{Held, Invariants};
use super::tree::{NestLoop, Node, Outline, accesses, has_loop, loops, size};
use crate::analysis::{Polynomial, Quantity};
use crate::ir::{Block, Function, Inst, Value};

/// An edge, with what it passes.
#[derive(Clone)]
pub(super) struct Way {
    pub to: Block,
    pub args: Vec<Held>,
}

/// A private slot of the stack that the nest stores to.
#[derive(Clone)]
pub(super) struct StackVariable {
    pub offset: i64,
    /// What it holds where the nest is entered.
    pub first: Held,
    /// Its one argument is the pointer, and the value goes before that.
    pub store: Inst,
}

#[derive(Clone)]
pub(crate) struct NestTree {
    /// The source, with the values of the tree added.
    pub(super) function: Function,
    /// The block that jumps to the original.
    pub(super) preheader: Block,
    pub(super) invariants: Invariants,
    /// The outermost loop is the only loop among these.
    pub(super) nodes: Vec<Node>,
    /// The way through the source's blocks.
    pub(super) course: Vec<Course>,
    /// Of the outermost loop.
    pub(super) counter: Quantity,
    /// Back into the original, after as many trips as the counter says.
    pub(super) resumption: Way,
    /// Out of the nest, after all of them.
    pub(super) exit: Way,
    /// Both ways end with what these are to hold.
    pub(super) stack_variables: Vec<StackVariable>,
    /// The integer registers that hold nothing on the way in. The guards that come before any is saved have no others.
    pub(super) dead_registers: i32,
}

/// What is to be made of a nest.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NestShape {
    /// How many trips of the outermost loop run together. Each later factor takes what the one before leaves, and the
    /// original takes the rest. Where there are several, all are powers of two.
    pub factors: Vec<i64>,
    /// Of the innermost loops within it.
    pub unroll: i64,
    /// Whether loads that another trip has made, or that all trips repeat, are kept in registers.
    pub keeps_loads: bool,
    /// A nest stays with the original if its outermost loop and one run of the first loop within it make fewer trips together.
    pub fewest_trips: i64,
}

impl NestShape {
    /// What the guards make sure of for the outermost loop.
    pub(super) fn fewest_outer_trips(&self, nest: &NestTree) -> i64 {
        if nest.counts_inner_trips() { self.factors.last().copied().unwrap_or(1) } else { self.fewest_trips }
    }
}

impl NestTree {
    pub(super) fn root(&self) -> &NestLoop {
        loops(&self.nodes).next().expect("a nest is made of a loop")
    }

    /// Whether the count of the outermost loop takes a division.
    pub fn has_run_time_step(&self) -> bool {
        self.invariants.has_ratio(&self.root().count)
    }

    pub fn has_inner_loop(&self) -> bool {
        has_loop(&self.root().body)
    }

    /// The first one that always runs.
    fn first_inner_loop(&self) -> Option<&NestLoop> {
        self.root().body.iter().find_map(|node| if let Node::Loop(inner) = node { Some(inner) } else { None })
    }

    fn in_last_trip(&self, value: &Polynomial) -> Polynomial {
        value.substituted(self.counter, &self.root().count.offset(-1))
    }

    /// The last count of the first inner loop, if that falls from trip to trip.
    pub(super) fn shortest_row(&self) -> Option<Polynomial> {
        let first = self.first_inner_loop().filter(|first| first.count.step(self.counter).constant() < 0)?;
        Some(self.in_last_trip(&first.count))
    }

    /// The count, in the last trip, of the first inner loop, unless it grows.
    pub(super) fn first_inner_count(&self) -> Option<Polynomial> {
        let first = self.first_inner_loop()?;
        // To add two counts takes a register for each.
        let can_add = self.dead_registers >= 2 && first.count.step(self.counter).constant() <= 0;
        // A division has to wait for the guard on its divisor.
        let can_add = can_add && !self.invariants.has_ratio(&first.count);
        Some(self.in_last_trip(&first.count)).filter(|count| count.as_constant().is_none() && can_add)
    }

    /// Whether the guard on the trips looks at those of an inner loop too.
    pub fn counts_inner_trips(&self) -> bool {
        self.first_inner_count().is_some()
    }

    /// The instructions of its largest innermost loop.
    pub fn kernel_size(&self) -> usize {
        let innermost = loops(&self.nodes).filter(|the_loop| !has_loop(&the_loop.body));
        innermost.map(|the_loop| size(&the_loop.body)).max().unwrap_or(0)
    }

    pub fn size(&self) -> usize {
        size(&self.nodes)
    }

    /// Whether a trip of the outermost loop goes to an address that the trip before has gone to.
    pub fn repeats_accesses(&self) -> bool {
        let all = || accesses(&self.nodes).map(|access| &access.address);
        all().any(|address| all().any(|other| *other == address + &address.step(self.counter)))
    }

    /// Whether the format says that the accesses with these two bases go to different objects.
    pub(super) fn are_apart(&self, streams: &Streams, bases: [&Polynomial; 2]) -> bool {
        let [ones, others] = bases.map(|base| {
            let own = accesses(&self.nodes).filter(|access| streams.base(&access.address) == *base);
            own.map(|access| access.inst.op.memory.unwrap_or_default().object).collect::<Vec<_>>()
        });
        ones.iter().all(|one| others.iter().all(|&other| one.is_apart_from(other)))
    }

    pub fn outline(&self) -> String {
        Outline(&self.nodes, 0).to_string()
    }

    /// The data that are wanted after it.
    pub(super) fn results_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let wanted = self.resumption.args.iter_mut().chain(&mut self.exit.args);
        wanted.filter_map(|held| if let Held::Data(value) = held { Some(value) } else { None })
    }
}
