//! Makes a copy of a nest within a whole function, in the form that the lifter takes.
//!
//! Each loop of the copy passes along its exit all that outlives it. One that tests at its top is rotated:
//!
//! ```text
//!                                              test(0): branch, head(0), out(0)
//! head(i): branch i < n, body, done      head(i): jump body
//! body:    ...; jump head(i + 1)    =>   body:    ...; test(i + 1): branch, head(i + 1), out(i + 1)
//! done:    use i                         out(i):  jump done
//! ```
//!
//! The header keeps its parameters, so the original can take over at the start of any trip.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Loop, loops_of};
use crate::ir::{Block, BlockData, Edge, Function, Inst, Terminator, Value};
use crate::machine::TypedTarget;
use crate::remark::{Declined, Obstacle, Reason};
use crate::rewrite::clone::ValueMap;

pub(super) struct IsolatedNest {
    /// It only jumps to the header.
    pub preheader: Block,
    pub header: Block,
    /// The original of each block of the copy.
    pub originals: FxHashMap<Block, Block>,
}

/// The copy takes the place of the original, which stays in the function though nothing leads to it.
pub(super) fn isolate(
    function: &mut Function,
    the_loop: &Loop,
    target: &dyn TypedTarget,
) -> Result<IsolatedNest, Declined> {
    close(function, the_loop).map_err(Reason::Nest)?;
    let copies = copy(function, the_loop, target)?;
    let header = copies[&the_loop.header];
    for (from, index) in entering_edges(function, the_loop) {
        function.blocks[from].terminator.edges_mut()[index].to = header;
    }

    let originals: FxHashMap<Block, Block> = copies.into_iter().map(|(original, copy)| (copy, original)).collect();
    let mut headers: Vec<Block> = loops_of(function).iter().map(|own| own.header).collect();
    headers.retain(|own| originals.contains_key(own));
    for own in headers {
        // Each step adds blocks to the loops round it.
        let current = loop_at(function, own).map_err(Reason::Nest)?;
        let exit = only_exit(function, &current).map_err(Reason::Nest)?;
        let is_pure = function.blocks[own].insts.iter().all(|inst| inst.op.is_removable());
        if exit.0 == own && !current.latches.contains(&own) && is_pure {
            rotate(function, &current, exit.1);
        } else {
            close(function, &current).map_err(Reason::Nest)?;
        }
    }
    let root = loop_at(function, header).map_err(Reason::Nest)?;
    Ok(IsolatedNest { preheader: add_preheader(function, &root), header, originals })
}

fn loop_at(function: &Function, header: Block) -> Result<Loop, Obstacle> {
    loops_of(function).into_iter().find(|own| own.header == header).ok_or(Obstacle::Count)
}

/// The block that each edge leaves, and its place among that block's edges.
fn edges_where(function: &Function, is_wanted: impl Fn(Block, Block) -> bool) -> Vec<(Block, usize)> {
    let mut found = Vec::new();
    for from in function.blocks.keys() {
        let wanted = function.successors(from).enumerate().filter(|&(_, to)| is_wanted(from, to));
        found.extend(wanted.map(|(index, _)| (from, index)));
    }
    found
}

fn entering_edges(function: &Function, the_loop: &Loop) -> Vec<(Block, usize)> {
    edges_where(function, |from, to| to == the_loop.header && !the_loop.contains(from))
}

fn only_exit(function: &Function, the_loop: &Loop) -> Result<(Block, usize), Obstacle> {
    match edges_where(function, |from, to| the_loop.contains(from) && !the_loop.contains(to))[..] {
        [(from, index)] if function.blocks[from].terminator.condition().is_some() => Ok((from, index)),
        _ => Err(Obstacle::Count),
    }
}

/// Returns a new block on the edge, which jumps on with the edge's arguments.
fn split_edge(function: &mut Function, (from, index): (Block, usize)) -> Block {
    let between = function.add_block();
    let edge = std::mem::replace(&mut function.blocks[from].terminator.edges_mut()[index], Edge::bare(between));
    function.blocks[between].terminator = Terminator::Jump(edge);
    between
}

/// Puts a block on the loop's one exit, whose parameters stand for the loop's values from there on.
fn close(function: &mut Function, the_loop: &Loop) -> Result<(), Obstacle> {
    let (from, index) = only_exit(function, the_loop)?;
    let after = split_edge(function, (from, index));

    let outside = function.blocks.iter().filter(|(block, _)| !the_loop.contains(*block));
    let used: FxHashSet<Value> = outside.flat_map(|(_, data)| data.uses()).collect();
    let defined = the_loop.blocks.iter().flat_map(|&block| function.blocks[block].definitions());
    let escaping: Vec<Value> = defined.filter(|value| used.contains(value)).collect();
    let mut map = ValueMap::default();
    function.blocks[after].params = escaping.iter().map(|&value| map.fresh(function, value)).collect();
    function.blocks[from].terminator.edges_mut()[index].args = escaping;
    rename_outside(function, the_loop, &map);
    Ok(())
}

fn rename_outside(function: &mut Function, the_loop: &Loop, map: &ValueMap) {
    for (_, data) in function.blocks.iter_mut().filter(|(block, _)| !the_loop.contains(*block)) {
        data.map_uses(|value| map.get(value));
    }
}

/// Returns the copy of each block. Its instructions may be repeated and merged, and its blocks have no marks.
fn copy(
    function: &mut Function,
    the_loop: &Loop,
    target: &dyn TypedTarget,
) -> Result<FxHashMap<Block, Block>, Declined> {
    let originals: Vec<BlockData> = the_loop.blocks.iter().map(|&block| function.blocks[block].clone()).collect();
    let accesses: Vec<&Inst> =
        originals.iter().flat_map(|data| &data.insts).filter(|inst| inst.op.access.is_some()).collect();
    let copies: FxHashMap<Block, Block> = the_loop.blocks.iter().map(|&block| (block, function.add_block())).collect();

    // The blocks are in reverse postorder, so each definition is met before its uses.
    let mut map = ValueMap::default();
    for (block, original) in the_loop.blocks.iter().zip(&originals) {
        let params = original.params.iter().map(|&param| map.fresh(function, param)).collect();
        let mut insts = Vec::new();
        for inst in &original.insts {
            let op = target.detached(inst, &accesses).ok_or(Reason::Nest(Obstacle::Call).at(inst.origin))?;
            insts.push(Inst { op, ..map.copy(function, inst) });
        }
        let mut terminator = original.terminator.clone();
        terminator.map_uses(|value| map.get(value));
        for edge in terminator.edges_mut() {
            edge.to = copies.get(&edge.to).copied().unwrap_or(edge.to);
        }
        function.blocks[copies[block]] = BlockData { params, insts, terminator, ..BlockData::default() };
    }
    Ok(copies)
}

/// The header has no effect, and the loop's one exit is its edge with this index.
fn rotate(function: &mut Function, the_loop: &Loop, exit: usize) {
    let header = the_loop.header;
    let original = function.blocks[header].clone();
    let Terminator::Branch(condition, edges) = &original.terminator else { return };
    let entering = entering_edges(function, the_loop);
    let returning = edges_where(function, |from, to| to == header && the_loop.contains(from));

    // Each copy of the header computes its values anew, so only its parameters go round the loop.
    let fill = |function: &mut Function, block: Block, args: &[Value]| {
        let mut map = ValueMap::default();
        for (&param, &arg) in original.params.iter().zip(args) {
            map.set(param, arg);
        }
        function.blocks[block].insts = original.insts.iter().map(|inst| map.copy(function, inst)).collect();
        map
    };
    let (out, params) = add_block_like(function, header);
    let map = fill(function, out, &params);
    function.blocks[out].terminator = Terminator::Jump(edges[exit].clone());
    rename_outside(function, the_loop, &map);

    let test = |function: &mut Function, block: Block, args: Vec<Value>| {
        let map = fill(function, block, &args);
        let ways = [0, 1].map(|index| Edge { to: if index == exit { out } else { header }, args: args.clone() });
        let mut terminator = Terminator::Branch(*condition, ways);
        terminator.map_operands(|value| map.get(value));
        function.blocks[block].terminator = terminator;
    };
    // A test of its own for each way in keeps the constants that the counters start from in sight.
    for (from, index) in entering {
        let args = function.blocks[from].terminator.edges()[index].args.clone();
        let first = split_edge(function, (from, index));
        test(function, first, args);
    }
    let (latch, params) = add_block_like(function, header);
    test(function, latch, params);
    for (from, index) in returning {
        function.blocks[from].terminator.edges_mut()[index].to = latch;
    }
    function.blocks[header].terminator = Terminator::Jump(edges[1 - exit].clone());
}

/// An empty block with parameters like those of another.
fn add_block_like(function: &mut Function, model: Block) -> (Block, Vec<Value>) {
    let block = function.add_block();
    let models = function.blocks[model].params.clone();
    (block, models.into_iter().map(|param| function.add_param_like(block, param)).collect())
}

fn add_preheader(function: &mut Function, the_loop: &Loop) -> Block {
    let entering = entering_edges(function, the_loop);
    if let [only] = entering[..] {
        return split_edge(function, only);
    }
    let (preheader, args) = add_block_like(function, the_loop.header);
    function.blocks[preheader].terminator = Terminator::Jump(Edge { to: the_loop.header, args });
    for (from, index) in entering {
        function.blocks[from].terminator.edges_mut()[index].to = preheader;
    }
    preheader
}
