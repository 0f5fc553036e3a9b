//! Completes a fast path with plain copies of the body.
//!
//! ```text
//! head(counter, cursors, carried):
//!     copy 0 ... copy n-1            early exits leave from each copy
//!     cursors += n * step
//!     counter -= 1, again if not 0
//! ```

use super::body_copier::{BodyCopier, count_down};
use super::builder::SumBuilder;
use super::cursors::{CursorUse, choose_biases};
use super::fast_path::{FastPath, LoopEnd, VersionedLoop};
use super::reduced_loop::ReducedLoop;
use crate::analysis::Sum;
use crate::ir::{Edge, Operation, Terminator, Value};

/// `None` if no path through the copies reaches their end.
pub(crate) fn unroll(mut fast: FastPath) -> Option<VersionedLoop> {
    let reduced = fast.reduced;
    let factor = fast.versioning.unroll;
    let biases = choose_biases(reduced, &direct_uses(reduced, factor));
    let start = fast.start(&biases);

    let function = &mut fast.function;
    let head = function.add_block();
    let args: Vec<Value> = start.counter.iter().chain(&start.pointers).chain(&start.carried).copied().collect();
    let params: Vec<Value> = args.iter().map(|&arg| function.add_param(head, function.ty(arg))).collect();
    match start.counter {
        Some(_) => fast.enter_kernel(start.block, Edge { to: head, args }),
        None => function.blocks[start.block].terminator = Terminator::Jump(Edge { to: head, args }),
    }

    let function = &mut fast.function;
    let (counter, rest) = params.split_at(usize::from(start.counter.is_some()));
    let (pointers, carried) = rest.split_at(start.pointers.len());
    let mut copier = BodyCopier::new(reduced, pointers, Some(&biases));
    let (last, map) = copier.append_copies(function, head, carried, factor)?;
    let mut streams = Vec::new();
    for (&pointer, stream) in pointers.iter().zip(&reduced.cursors) {
        streams.push(Sum::from(pointer).offset(stream.step * i64::from(factor)));
    }

    // With no counter the copies run once, and need no loop control.
    let mut end = last.end;
    let mut kernel = None;
    if let [counter] = *counter {
        let (left, more) = count_down(reduced.machine, reduced.unit.as_ref(), function, last.end, counter);
        let mut builder = SumBuilder::new(reduced.machine, last.end);
        let advanced: Vec<Value> = streams.iter().map(|sum| builder.value(function, sum)).collect();
        streams = advanced.iter().map(|&pointer| pointer.into()).collect();
        end = function.add_block();
        let again = Edge { to: head, args: [&[left][..], &advanced, &last.carried].concat() };
        function.blocks[last.end].terminator = Terminator::Branch(more, [again, Edge::bare(end)]);
        kernel = Some((head, last.end));
    }

    let streams = streams.into_iter().zip(&biases).map(|(sum, bias)| sum.offset(-bias)).collect();
    let outputs = reduced.outputs().map(|value| (value, map.get(value))).collect();
    let BodyCopier { stubs, copied, mut rare, .. } = copier;
    let mut versioned = fast.finish(LoopEnd { block: end, streams, carried: last.carried, outputs, kernel, stubs });

    // The usual way through the copies then takes no branch, as in the original.
    rare.retain(|&block| block != last.end);
    versioned.layout.retain(|block| !rare.contains(block));
    versioned.layout.extend(rare);
    Some(VersionedLoop { copied, ..versioned })
}

/// The offsets that the accesses of all the copies will need from their cursors.
fn direct_uses<'a>(reduced: &ReducedLoop<'a>, factor: u32) -> Vec<(&'a Operation, CursorUse)> {
    let mut uses = Vec::new();
    for (&(block, index), fold) in reduced.folds.iter().filter(|(_, fold)| fold.direct) {
        let op = &*reduced.counted.function.blocks[block].insts[index].op;
        for copy in 0..factor {
            let offset = fold.offset + i64::from(copy) * reduced.cursors[fold.cursor].step;
            uses.push((op, CursorUse { cursor: fold.cursor, offset }));
        }
    }
    uses
}
