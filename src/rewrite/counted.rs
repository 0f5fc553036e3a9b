//! A loop whose trip count is known on entry, and what follows from that count.

use crate::analysis::{
    Addresses, AffineValues, Check, Exit, Induction, Loop, LoopAnalysis, MinTripCount, Sum, Variable,
};
use crate::ir::{Block, Function, Inst, Type, Value};

/// A counted loop with its analyses.
#[derive(Clone, Copy)]
pub(crate) struct CountedLoop<'a> {
    pub function: &'a Function,
    pub induction: &'a Induction<'a>,
    pub count: &'a MinTripCount,
    /// The guards of a fast path show that these pass in all of its iterations.
    pub checks: &'a [Check],
    pub addresses: &'a Addresses,
}

impl<'a> CountedLoop<'a> {
    /// With the addresses that hold behind a fast path's guards.
    pub fn new(analysis: &'a LoopAnalysis<'a>) -> Option<Self> {
        let count = analysis.count()?;
        Some(CountedLoop {
            function: analysis.function,
            induction: &analysis.induction,
            count,
            checks: analysis.checks(),
            addresses: analysis.guarded_addresses(),
        })
    }

    /// Whether it is a hardware loop already.
    pub fn is_in_hardware(&self) -> bool {
        self.the_loop().blocks.iter().any(|&block| self.function.blocks[block].terminator.counts_down())
    }

    pub fn the_loop(&self) -> &'a Loop {
        self.induction.the_loop
    }

    pub fn affine_values(&self) -> &'a AffineValues {
        self.induction.affine_values
    }

    /// If the block makes the counted test or a check, the index of the edge that stays in the loop.
    pub fn stay(&self, block: Block) -> Option<usize> {
        let mut exits = self.count.exits.iter().chain(self.checks.iter().map(|check| &check.exit));
        exits.find(|exit| exit.block == block).map(|exit| exit.stay)
    }

    /// Whether the body has no branch but the counted test and checks.
    pub fn is_straight(&self) -> bool {
        self.the_loop()
            .blocks
            .iter()
            .all(|&block| self.stay(block).is_some() || self.function.successors(block).count() == 1)
    }

    /// Whether a counter of `word` bits can run all of the whole iterations, whatever the loop is entered with. One
    /// `in_software` takes 0 for the largest count, and can be set to 1 for a loop that starts past its bound.
    pub fn covers_every_count(&self, word: u8, in_software: bool) -> bool {
        let count = self.count;
        let affine_values = self.affine_values();
        let the_loop = self.the_loop();
        let leaves = |&&block: &&_| self.function.successors(block).any(|to| !the_loop.contains(to));
        let has_other_exits = the_loop.blocks.iter().filter(leaves).count() > count.exits.len();
        let has_guards = !self.addresses.assumes.is_empty() || !self.checks.is_empty();
        if !count.exact || has_guards || count.may_miss_bound() && has_other_exits {
            return false;
        }
        if !count.at_latch {
            return true;
        }

        let is_entered = count.precondition.iter().all(|precondition| affine_values.proves(precondition));
        let fits = count.stride > 1 || count.span_never_wraps(affine_values);
        let starts_whole = self.induction.variables.iter().all(|variable| self.starts_whole(variable, word));
        starts_whole && (in_software || is_entered && fits)
    }

    /// With a single trip, the last iteration's values are the first's, whose upper bits are as they came. So those
    /// bits must be what a later iteration would have, or else mean nothing to the code after the loop.
    fn starts_whole(&self, variable: &Variable, word: u8) -> bool {
        let Variable { param, ref start, width, signed, .. } = *variable;
        if width >= word || self.affine_values().extended(start.clone(), width, signed) == *start {
            return true;
        }
        let cut =
            |value: Value| Some(if value == param { Sum::from(value).extended(width, signed) } else { value.into() });
        let ignores_upper_bits = |&value: &Value| {
            let sum = self.affine_values().of(value);
            self.function.ty(value) != Type::Flags && sum.substitute(&cut) == Some(sum)
        };
        let passed_out = |exit: &Exit| &self.function.blocks[exit.block].terminator.edges()[1 - exit.stay].args;
        self.count.exits.iter().flat_map(passed_out).all(ignores_upper_bits)
    }

    /// Each with its block and its index there.
    pub(super) fn insts(&self) -> impl Iterator<Item = ((Block, usize), &'a Inst)> + use<'a> {
        let function = self.function;
        self.the_loop().blocks.iter().flat_map(move |&block| {
            function.blocks[block].insts.iter().enumerate().map(move |(index, inst)| ((block, index), inst))
        })
    }

    /// The values that the last iteration hands on when its test is made after all.
    pub(super) fn final_values(&self) -> Vec<Value> {
        if !self.count.at_latch {
            return Vec::new();
        }
        self.count.exits.iter().flat_map(|exit| self.function.blocks[exit.block].terminator.uses()).collect()
    }
}
