//! Chooses between the encodings of finished code: the smallest, but in a loop only where that costs no time.

use std::borrow::Cow;

use super::context::Context;
use crate::ir::{Block, Function, Inst};
use crate::machine::{Encoding, Timing};
use crate::regalloc::{Registers, shorten};
use crate::schedule::{PerModel, score, steady_cycles};

/// The size of an instruction that has no short encoding.
pub(super) const LONG_BYTES: usize = 4;

/// The cycles for a trip around `path` under each timing.
pub(super) fn loop_cycles(context: Context, function: &Function, layout: &[Block], path: &[Block]) -> PerModel<f64> {
    let cycles = |timing: &Timing| {
        let issuing = steady_cycles(function, timing, layout, path);
        timing.flash.map_or(issuing, |flash| flash.looping(code_bytes(function, path), issuing))
    };
    context.timings.iter().map(cycles).collect()
}

/// About the size of these blocks, each with a branch. Only the writer knows it exactly.
pub(super) fn code_bytes(function: &Function, blocks: &[Block]) -> usize {
    let insts = blocks.iter().flat_map(|&block| &function.blocks[block].insts).filter(|inst| !inst.op.is_implicit());
    let bytes = insts.map(|inst| if inst.op.class.ends_with(".short") { LONG_BYTES / 2 } else { LONG_BYTES });
    bytes.sum::<usize>() + blocks.len() * LONG_BYTES / 2
}

/// The cycles for a trip around the lifted loop.
pub(super) fn original_cycles(context: Context, path: &[Block]) -> PerModel<f64> {
    let layout: Vec<Block> = context.function.blocks.keys().collect();
    loop_cycles(context, &as_encoded(context, path), &layout, path)
}

/// The lifted function, with the blocks of `path` in the encodings that they came in.
pub(super) fn as_encoded<'a>(context: Context<'a>, path: &[Block]) -> Cow<'a, Function> {
    if !context.env.machine.has_short_forms() {
        return Cow::Borrowed(context.function);
    }

    // The IR has no short forms. All instructions are shortened, and those that were long are then put back.
    let mut function = context.function.clone();
    let is_short = |inst: &Inst| inst.origin.is_some_and(|origin| context.env.short.contains(&origin));
    shorten(&mut function, path, &mut context.env.homes.clone(), context.env, Encoding::Smallest);
    for &block in path {
        let pairs = function.blocks[block].insts.iter_mut().zip(&context.function.blocks[block].insts);
        for (inst, original) in pairs.filter(|(inst, _)| !is_short(inst)) {
            *inst = original.clone();
        }
    }
    Cow::Owned(function)
}

/// Encodes `blocks`, which are laid out as in `layout`. `path` goes around their loop, if they have one.
pub(super) fn encode(
    context: Context,
    function: &mut Function,
    registers: &mut Registers,
    blocks: &[Block],
    layout: &[Block],
    path: &[Block],
) {
    if !context.env.machine.has_short_forms() {
        return;
    }
    let (hot, cold): (Vec<Block>, Vec<Block>) = blocks.iter().partition(|block| path.contains(block));
    shorten(function, &cold, registers, context.env, Encoding::Smallest);
    if hot.is_empty() {
        return;
    }

    // A short form may set flags and so cost time. Of two ways that are as fast, the first is the smaller.
    let [smallest, quiet] = [Encoding::Smallest, Encoding::Quiet].map(|encoding| {
        let mut function = function.clone();
        let mut registers = registers.clone();
        shorten(&mut function, &hot, &mut registers, context.env, encoding);
        (function, registers)
    });
    let price = |function: &Function| score(&loop_cycles(context, function, layout, path));
    (*function, *registers) = if price(&quiet.0) < price(&smallest.0) { quiet } else { smallest };
}
