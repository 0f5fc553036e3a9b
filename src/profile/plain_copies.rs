//! Finds the plain copies of outer loops in an optimized build, so that their inner loops count for the originals.
//!
//! A guard enters such a copy at its inner loop, which makes the whole copy look like one loop with that header.

use cranelift_entity::EntityRef;

use super::code::FunctionCode;
use super::listing::ListedLine;
use crate::analysis::Loop;
use crate::ir::Block;
use crate::profile_data::InstructionMix;

pub(super) struct PlainCopy {
    /// The edge by which it is entered.
    pub guard: Block,
    pub header: Block,
    /// A block of its outer loop alone. With the guard's edge led there, its loops nest as those of the original do.
    pub outer_block: Block,
    blocks: Vec<Block>,
}

/// `lines` are the function's.
pub(super) fn plain_copies(code: &FunctionCode, lines: &[ListedLine]) -> Vec<PlainCopy> {
    let mnemonics = |the_loop: &Loop| lines[code.span(the_loop.header)].iter().map(ListedLine::mnemonic);
    let mut copies = Vec::new();
    for (index, copy) in code.loops.iter().enumerate() {
        let mut blocks = copy.blocks.clone();
        blocks.sort();
        let Some(guard) = copy.preheader.filter(|guard| guard.index() + 1 < blocks[0].index()) else { continue };
        let last = blocks[blocks.len() - 1];

        // The original inner loop comes next, and starts with the same instructions.
        let Some(original) = code.loops[index..].iter().find(|other| other.header > last) else { continue };
        let is_alike = |(one, other): (&str, &str)| one.split('.').next() == other.split('.').next();
        if original.innermost
            && original.blocks.len() < blocks.len()
            && code.span(copy.header).len() == code.span(original.header).len()
            && mnemonics(copy).zip(mnemonics(original)).all(is_alike)
        {
            let outer_block = if blocks[0] < copy.header { blocks[0] } else { last };
            copies.push(PlainCopy { guard, header: copy.header, outer_block, blocks });
        }
    }
    copies
}

/// For each of the function's loops that is an innermost one of a copy, the index of its original.
pub(super) fn originals(code: &FunctionCode, copies: &[PlainCopy]) -> Vec<Option<usize>> {
    let is_copied = |the_loop: &Loop| copies.iter().any(|copy| copy.blocks.binary_search(&the_loop.header).is_ok());
    let shape = |the_loop: &Loop| {
        let body = code.body(the_loop);
        let instructions = body.iter().filter_map(|&at| code.instructions[at].as_ref());
        (body.len(), InstructionMix::of(instructions.map(|instruction| &*instruction.op)))
    };
    let original = |index: usize| {
        let (size, mix) = shape(&code.loops[index]);
        let others = (0..code.loops.len()).filter(|&at| code.loops[at].innermost && !is_copied(&code.loops[at]));
        // A kernel of one iteration has the mix too. It has another size, or lies before the copy.
        let alike = others.map(|at| (at, shape(&code.loops[at]))).filter(|(_, (_, own))| *own == mix);
        alike.min_by_key(|&(at, (own, _))| (own != size, at.abs_diff(index), at < index)).map(|(at, _)| at)
    };
    let loops = code.loops.iter().enumerate();
    loops.map(|(index, own)| if own.innermost && is_copied(own) { original(index) } else { None }).collect()
}
