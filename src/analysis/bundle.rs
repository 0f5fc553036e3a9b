//! The analyses of a function and of each of its loops, built once and in the order in which they need one another.
//!
//! ```text
//! FunctionAnalysis:  flow graph -> dominators -> loops
//!                    flow graph -> affine values
//! LoopAnalysis:      induction variables -> trip count
//!                    induction variables -> addresses
//! ```
//!
//! A function may hold any number of loops, nested or side by side, and each has its own [`LoopAnalysis`]. Both borrow
//! the function, so they cannot outlive a change to it.

use std::cell::OnceCell;

use super::dominators::DominatorTree;
use super::loops::natural_loops;
use super::{Addresses, AffineValues, Check, Dominators, FlowGraph, Induction, Loop, MinTripCount};
use crate::ir::{Block, Function, Inst};

pub(crate) struct FunctionAnalysis<'f> {
    pub function: &'f Function,
    pub graph: FlowGraph,
    /// Each before those that it holds.
    pub loops: Vec<Loop>,
    pub affine_values: AffineValues,
    dominator_tree: DominatorTree,
}

impl<'f> FunctionAnalysis<'f> {
    pub fn new(function: &'f Function) -> Self {
        let graph = FlowGraph::of(function);
        let dominator_tree = DominatorTree::new(&graph);
        let loops = natural_loops(&graph, &dominator_tree.over(&graph));
        let affine_values = AffineValues::new(function, &graph);
        FunctionAnalysis { function, graph, loops, affine_values, dominator_tree }
    }

    pub fn dominators(&self) -> Dominators<'_> {
        self.dominator_tree.over(&self.graph)
    }

    /// `the_loop` is one of `loops`.
    pub fn of_loop<'a>(&'a self, the_loop: &'a Loop) -> LoopAnalysis<'a> {
        LoopAnalysis {
            function: self.function,
            the_loop,
            induction: Induction::new(self.function, &self.affine_values, the_loop),
            dominators: self.dominators(),
            count: OnceCell::new(),
            checks: OnceCell::new(),
            addresses: OnceCell::new(),
            guarded_addresses: OnceCell::new(),
        }
    }

    /// The first outermost loop. In a region that is lifted for a loop, it is that loop.
    pub fn first_loop(&self) -> Option<LoopAnalysis<'_>> {
        self.loops.first().map(|the_loop| self.of_loop(the_loop))
    }

    pub fn loop_at(&self, header: Block) -> Option<LoopAnalysis<'_>> {
        let the_loop = self.loops.iter().find(|the_loop| the_loop.header == header)?;
        Some(self.of_loop(the_loop))
    }
}

/// What not every caller needs is worked out when it is first asked for.
pub(crate) struct LoopAnalysis<'a> {
    pub function: &'a Function,
    pub the_loop: &'a Loop,
    pub induction: Induction<'a>,
    pub dominators: Dominators<'a>,
    count: OnceCell<Option<MinTripCount>>,
    checks: OnceCell<Vec<Check>>,
    addresses: OnceCell<Addresses>,
    guarded_addresses: OnceCell<Addresses>,
}

impl<'a> LoopAnalysis<'a> {
    pub fn count(&self) -> Option<&MinTripCount> {
        self.count.get_or_init(|| MinTripCount::new(self.function, &self.induction, &self.dominators)).as_ref()
    }

    /// The other exits of a counted loop that a guard can rule out.
    pub fn checks(&self) -> &[Check] {
        let find = || self.count().map_or(Vec::new(), |count| Check::all(self.function, &self.induction, count));
        self.checks.get_or_init(find)
    }

    /// The addresses, as far as they hold with no guard.
    pub fn addresses(&self) -> &Addresses {
        self.addresses.get_or_init(|| Addresses::of_loop(self.function, &self.induction, false))
    }

    /// The addresses for a rewrite that first checks what they assume: that no widened index wraps.
    pub fn guarded_addresses(&self) -> &Addresses {
        self.guarded_addresses.get_or_init(|| Addresses::of_loop(self.function, &self.induction, true))
    }

    /// The instructions of all its blocks.
    pub fn insts(&self) -> impl Iterator<Item = &'a Inst> + use<'a> {
        let function = self.function;
        self.the_loop.blocks.iter().flat_map(move |&block| &function.blocks[block].insts)
    }
}
