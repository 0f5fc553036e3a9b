//! Jams a nest within a whole function whose values have types and no registers.
//!
//! ```text
//! isolate a copy -> lift it -> the steps for any nest -> lead the ways back to the original -> mend types, mark loops
//! ```
//!
//! No checker proves the result, so what a tree cannot say of such a format is refused here.

use rustc_hash::FxHashMap;

use super::course::Course;
use super::env::NestEnv;
use super::isolate::{IsolatedNest, isolate};
use super::lift::lift_at;
use super::tree::{Assumption, Node, descendants, loops};
use super::{LikelyValues, NestShape, NestTree};
use crate::analysis::{FlowGraph, Loop, Polynomial, Quantity};
use crate::ir::{Block, BlockData, Effect, Function, Hints, Origin, Predicate, Type, Value};
use crate::machine::TypedTarget;
use crate::options::tuning::{NEST_TRIPS, USUAL_WINDOW};
use crate::remark::{Declined, Obstacle, Reason};

/// The guards compute in words, and need this many bits for their limits.
const NARROWEST_WORD: u8 = 32;

/// Bounds are worked out in 64 bits, from products of constants that lie below this.
const HUGE_CONSTANT: u64 = 1 << 31;

/// A nest that is lifted, and can be jammed by one factor or another.
pub(crate) struct TypedNest<'a> {
    source: &'a Function,
    the_loop: &'a Loop,
    target: &'a dyn TypedTarget,
    isolated: IsolatedNest,
    pub tree: NestTree,
}

pub(crate) struct JammedFunction {
    pub function: Function,
    pub overlap_tests: usize,
    pub new_instructions: u64,
}

impl<'a> TypedNest<'a> {
    pub fn lift(source: &'a Function, the_loop: &'a Loop, target: &'a dyn TypedTarget) -> Result<Self, Declined> {
        if target.word() < NARROWEST_WORD {
            return Err(Reason::Nest(Obstacle::NarrowPointers).into());
        }
        for inst in the_loop.blocks.iter().flat_map(|&block| &source.blocks[block].insts) {
            if inst.op.effect == Effect::Barrier {
                return Err(Reason::Nest(Obstacle::Call).at(inst.origin));
            }
            if inst.op.memory.is_some_and(|memory| memory.volatile) {
                return Err(Reason::Nest(Obstacle::StatedVolatile).at(inst.origin));
            }
        }

        let mut function = source.clone();
        let isolated = isolate(&mut function, the_loop, target)?;
        let env = NestEnv::Typed(target);
        let tree = lift_at(&function, isolated.preheader, env, &|_| true, None).map_err(Reason::Nest)?;
        if equates_pointers(&tree, env) {
            return Err(Reason::Nest(Obstacle::Address).into());
        }
        if has_huge_constant(&tree) {
            return Err(Reason::Nest(Obstacle::Wraps).into());
        }
        Ok(TypedNest { source, the_loop, target, isolated, tree })
    }

    /// The count of the outermost loop, if that is a constant.
    pub fn constant_trips(&self) -> Option<i64> {
        self.tree.root().count.as_constant()
    }

    /// The whole function with a jammed nest before the original, which takes the trips that are left over.
    pub fn jammed(&self, factor: i64) -> Result<JammedFunction, Obstacle> {
        let shape = NestShape { factors: vec![factor], unroll: 1, keeps_loads: true, fewest_trips: factor };
        let sample = self.likely_values(factor);
        let emitted =
            super::JoinedNest::within(&self.tree, NestEnv::Typed(self.target))?.rewritten(&shape, &sample, None)?;
        let new_headers = headers(emitted.course());
        let mut function = emitted.function;

        for &block in &emitted.layout {
            for edge in function.blocks[block].terminator.edges_mut() {
                if edge.to == self.isolated.header {
                    edge.to = self.the_loop.header;
                }
            }
        }
        let graph = FlowGraph::of(&function);
        for (_, data) in function.blocks.iter_mut().filter(|(block, _)| graph.position(*block).is_none()) {
            *data = BlockData::default();
        }
        // No new value is the one that a name of the source means.
        for data in function.values.values_mut().skip(self.source.values.len()) {
            data.origin = None;
        }
        define_undefined(&mut function, &emitted.layout);
        self.mend_types(&mut function, &emitted.layout).ok_or(Obstacle::Address)?;
        self.mark_loops(&mut function, &new_headers);

        let sizes = emitted.layout.iter().map(|&block| function.blocks[block].insts.len() as u64 + 1);
        Ok(JammedFunction { new_instructions: sizes.sum(), overlap_tests: emitted.overlap_tests, function })
    }

    /// They only decide which way round a guard is made, and whether it can hold at all.
    fn likely_values(&self, factor: i64) -> LikelyValues {
        let mut sample = LikelyValues::new(&self.tree, &|_, _| NEST_TRIPS[0].max(2 * factor));
        // The size of a window is taken off an outer count, which leaves it at zero.
        for inner in loops(&self.tree.nodes).filter(|inner| inner.count.has_no_negative_term()) {
            if let Some(size) = inner.count.variables().next().filter(|_| sample.of(&inner.count) < 1) {
                sample.set(size, USUAL_WINDOW);
            }
        }
        sample
    }

    /// A polynomial does not say what its pointer points to, so a format with typed pointers needs casts.
    fn mend_types(&self, function: &mut Function, blocks: &[Block]) -> Option<()> {
        let mut stated = FxHashMap::<Origin, Vec<Type>>::default();
        for inst in self.the_loop.blocks.iter().flat_map(|&block| &self.source.blocks[block].insts) {
            stated.extend(inst.origin.map(|at| (at, inst.args.iter().map(|&arg| self.source.ty(arg)).collect())));
        }
        for &block in blocks {
            for mut inst in std::mem::take(&mut function.blocks[block].insts) {
                let types = inst.origin.and_then(|at| stated.get(&at));
                for (arg, &ty) in inst.args.iter_mut().zip(types.into_iter().flatten()) {
                    *arg = self.target.converted(function, block, *arg, ty)?;
                }
                function.blocks[block].insts.push(inst);
            }
            let mut terminator = std::mem::take(&mut function.blocks[block].terminator);
            for edge in terminator.edges_mut() {
                for (arg, param) in edge.args.iter_mut().zip(function.blocks[edge.to].params.clone()) {
                    *arg = self.target.converted(function, block, *arg, function.ty(param))?;
                }
            }
            function.blocks[block].terminator = terminator;
        }
        Some(())
    }

    /// Each new loop is a copy of the one with its counter. No loop of the nest is to be jammed again.
    fn mark_loops(&self, function: &mut Function, new_headers: &[(Quantity, Block)]) {
        let copies: FxHashMap<Quantity, Block> = headers(&self.tree.course).into_iter().collect();
        for (counter, header) in new_headers {
            let Some(&original) = copies.get(counter).and_then(|copy| self.isolated.originals.get(copy)) else {
                continue;
            };
            let own = &self.source.blocks[original].marks;
            let marks = &mut function.blocks[*header].marks;
            marks.label = own.label;
            marks.hints = Some(Box::new(Hints { dont_jam: true, ..own.stated_hints().of_a_part() }));
        }
        for &block in &self.the_loop.blocks {
            if let Some(hints) = &mut function.blocks[block].marks.hints {
                hints.dont_jam |= hints.asks_to_jam();
            }
        }
    }
}

/// Whether the tree takes one pointer for another that is tested to be equal. The two may belong to different objects.
fn equates_pointers(tree: &NestTree, env: NestEnv) -> bool {
    let has_pointer =
        |side: &Polynomial| side.variables().any(|it| env.is_pointer(it, &tree.invariants, &tree.function));
    descendants(&tree.nodes).any(|node| {
        let Node::Assume(Assumption::Holds(test)) = node else { return false };
        test.predicate == Predicate::Eq && test.width == env.target().word() && test.sides.iter().any(has_pointer)
    })
}

/// Whether an address, a count or a bound has one. An index that is only data may wrap as it likes.
fn has_huge_constant(tree: &NestTree) -> bool {
    descendants(&tree.nodes).any(|node| {
        let value = match node {
            Node::Access(access) => &access.address,
            Node::Loop(the_loop) => &the_loop.count,
            Node::Assume(Assumption::NotNegative(value) | Assumption::Fits(value, _)) => value,
            _ => return false,
        };
        value.terms().any(|(_, coefficient)| coefficient.unsigned_abs() >= HUGE_CONSTANT)
    })
}

/// The counter and the header of each loop.
fn headers(course: &[Course]) -> Vec<(Quantity, Block)> {
    let mut found = Vec::new();
    for part in course {
        match part {
            Course::Block(_) => {}
            Course::Loop { counter, body, .. } => {
                if let Some(Course::Block(header)) = body.first() {
                    found.push((*counter, *header));
                }
                found.extend(headers(body));
            }
            Course::Choice(_, arms) => found.extend(arms.iter().flat_map(|arm| headers(arm))),
        }
    }
    found
}

/// What no trip has made yet is a constant here, where a machine has an instruction that does nothing.
fn define_undefined(function: &mut Function, blocks: &[Block]) {
    let mut undefined: Vec<Value> = Vec::new();
    for &block in blocks {
        let implicit = function.blocks[block].insts.extract_if(.., |inst| inst.op.is_implicit());
        undefined.extend(implicit.flat_map(|inst| inst.results));
    }
    let entry = function.entry();
    function.blocks[entry].params.extend(undefined);
}
