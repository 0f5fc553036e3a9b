//! Transformations of a whole loop nest. Each takes the tree of a nest and leaves one, whatever the format.
//!
//! ```text
//! lift -> guards -> promote -> jam, unroll -> hoist, share, reuse, pair -> emit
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

use crate::analysis::Polynomial;
use crate::machine::{LoopUnit, RegisterEnv};
use crate::remark::Obstacle;
pub(crate) use course::WeightedPath;
pub(crate) use emit::EmittedNest;
use env::NestEnv;
pub(crate) use lift::lift_nest;
pub(crate) use sample::LikelyValues;
pub(crate) use short::OtherCounts;
pub(crate) use typed::{JammedFunction, TypedNest};
pub(crate) use whole::{NestShape, NestTree};

impl NestTree {
    /// New blocks that run the nest in this shape, or leave it to the original. `sample` has likely values.
    pub fn rewritten(
        self,
        shape: &NestShape,
        sample: &LikelyValues,
        env: &RegisterEnv,
        unit: Option<&LoopUnit>,
    ) -> Result<EmittedNest, Obstacle> {
        self.rewritten_for(shape, sample, NestEnv::Registers(env), unit)
    }

    fn rewritten_for(
        mut self,
        shape: &NestShape,
        sample: &LikelyValues,
        env: NestEnv,
        unit: Option<&LoopUnit>,
    ) -> Result<EmittedNest, Obstacle> {
        let machine = env.target();
        let count = self.root().count.clone();
        strip::assume_whole_trips(&mut self, shape);
        interleaved::join_distances(&mut self, machine.word());
        let mut delay_line = None;
        // One pointer may stand for another only where it carries no object.
        if env.registers().is_some() {
            self.join_equal_pointers(machine.word());
            interleaved::join_pointers(&mut self);
            delay_line = delay_line::join_delay_line(&mut self)?;
            self.join_indexed_loads();
        }
        let streams = bases::Streams { delay_line, ..bases::Streams::of(&self)? };
        let guards = guards::plan(&self, streams, shape, sample, machine.word())?;
        simplify::remove_dead_nodes(&mut self);
        promote::promote_cells(&mut self, &guards.streams, machine);
        let done: Polynomial =
            strip::strip_nest(&mut self, &guards.streams, shape, machine.word()).ok_or(Obstacle::Dependence)?;
        simplify::remove_aliases(&mut self);
        redundancy::remove_redundancy(&mut self, &guards.streams, shape.keeps_loads, machine);
        simplify::remove_aliases(&mut self);
        emit::emit(self, &guards, [count, done], env, unit)
    }
}
