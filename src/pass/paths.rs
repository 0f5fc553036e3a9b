//! Prices each way through a loop with branches. Nothing says which is the usual one, so none may get slower.

use super::context::Context;
use super::encode::{loop_cycles, original_cycles};
use crate::analysis::Loop;
use crate::ir::{Block, Function};
use crate::options::tuning::MOST_PRICED_PATHS;
use crate::rewrite::VersionedLoop;

/// The first few ways from the header round to it again. Those that fall through come first.
fn paths(function: &Function, the_loop: &Loop) -> Vec<Vec<Block>> {
    let mut found = Vec::new();
    let mut unfinished = vec![vec![the_loop.header]];
    while found.len() < MOST_PRICED_PATHS
        && let Some(path) = unfinished.pop()
    {
        for next in function.successors(path[path.len() - 1]) {
            if next == the_loop.header {
                found.push(path.clone());
            } else if the_loop.contains(next) && !path.contains(&next) {
                unfinished.push([&path[..], &[next]].concat());
            }
        }
    }
    found
}

/// The way round the kernel on which every copy of the body goes as the `original` path does.
fn like_path(source: &Function, original: &[Block], versioned: &VersionedLoop) -> Option<Vec<Block>> {
    let (head, latch) = versioned.kernel?;
    let function = &versioned.function;
    let mut path = vec![head];
    let mut block = head;
    while block != latch && path.len() <= function.blocks.len() {
        let mut edge = 0;
        if function.blocks[block].terminator.edges().len() > 1 {
            let at = original.iter().position(|own| versioned.copied.get(&block) == Some(own))?;
            let next = original[(at + 1) % original.len()];
            edge = source.successors(original[at]).position(|to| to == next)?;
        }
        block = function.successors(block).nth(edge)?;
        path.push(block);
    }
    (block == latch).then_some(path)
}

/// Whether the kernel is slower than the context's loop on some way through the body.
pub(super) fn loses_on_a_path(context: Context, the_loop: &Loop, versioned: &VersionedLoop) -> bool {
    paths(context.function, the_loop).iter().any(|original| {
        let Some(path) = like_path(context.function, original, versioned) else { return false };
        let before = original_cycles(context, original)[0] * f64::from(versioned.versioning.unroll);
        loop_cycles(context, &versioned.function, &versioned.layout, &path)[0] > before
    })
}
