//! Transformations of a whole loop nest. Each takes the tree of a nest and leaves one, whatever the format.
//!
//! ```text
//! lift -> join -> guards -> promote -> jam, unroll -> hoist, share, reuse, pair -> emit
//! ```
//!
//! The guards are worked out on the nest as it was, and cover all that the later steps do: they keep each store from
//! the accesses through other pointers, and the jammed trips from one another.

mod bases;
mod course;
mod delay_line;
mod dependence;
mod emit;
mod env;
mod footprint;
mod guards;
mod interleaved;
mod invariants;
mod isolate;
mod lift;
mod promote;
mod redundancy;
mod sample;
mod short;
mod simplify;
mod strip;
mod tree;
mod typed;
mod whole;

use crate::machine::{LoopUnit, RegisterEnv};
use crate::remark::Obstacle;
use bases::Streams;
pub(crate) use course::WeightedPath;
pub(crate) use emit::EmittedNest;
use env::NestEnv;
pub(crate) use lift::lift_nest;
pub(crate) use sample::LikelyValues;
pub(crate) use short::OtherCounts;
pub(crate) use typed::{JammedFunction, TypedNest};
pub(crate) use whole::{NestShape, NestTree};

/// A nest whose pointers into one array have one base. That is the same for all its shapes.
pub(crate) struct JoinedNest<'a> {
    tree: NestTree,
    streams: Streams,
    env: NestEnv<'a>,
}

impl<'a> JoinedNest<'a> {
    pub fn new(nest: &NestTree, env: &'a RegisterEnv<'a>) -> Result<Self, Obstacle> {
        JoinedNest::within(nest, NestEnv::Registers(env))
    }

    fn within(nest: &NestTree, env: NestEnv<'a>) -> Result<Self, Obstacle> {
        let word = env.target().word();
        let mut tree = nest.clone();
        interleaved::join_distances(&mut tree, word);
        let mut delay_line = None;
        // One pointer may stand for another only where it carries no object.
        if env.registers().is_some() {
            tree.join_equal_pointers(word);
            interleaved::join_pointers(&mut tree);
            delay_line = delay_line::join_delay_line(&mut tree)?;
            tree.join_indexed_loads();
        }
        let streams = Streams { delay_line, ..Streams::of(&tree)? };
        Ok(JoinedNest { tree, streams, env })
    }

    /// New blocks that run the nest in this shape, or leave it to the original. `sample` has likely values.
    pub fn rewritten(
        &self,
        shape: &NestShape,
        sample: &LikelyValues,
        unit: Option<&LoopUnit>,
    ) -> Result<EmittedNest, Obstacle> {
        let (streams, machine) = (&self.streams, self.env.target());
        let mut nest = self.tree.clone();
        let count = nest.root().count.clone();
        strip::assume_whole_trips(&mut nest, shape);
        let guards = guards::plan(&nest, streams.clone(), shape, sample, machine.word())?;
        simplify::remove_dead_nodes(&mut nest);
        promote::promote_cells(&mut nest, streams, machine);
        let done = strip::strip_nest(&mut nest, streams, shape, machine.word()).ok_or(Obstacle::Dependence)?;
        simplify::remove_aliases(&mut nest);
        redundancy::remove_redundancy(&mut nest, streams, shape.keeps_loads, machine);
        simplify::remove_aliases(&mut nest);
        emit::emit(nest, &guards, [count, done], self.env, unit)
    }
}
