//! Copies one iteration of a loop of any number of blocks. All unrolling is this, repeated.
//!
//! ```text
//! at:  ...                at:  ...
//!                  =>          header'
//!                              /     \
//!                           then'   (exit)
//!                             |
//!                      end:  latch'           the carried values are returned, not passed
//! ```
//!
//! Blocks that come to follow one another unconditionally are joined.

use rustc_hash::FxHashMap;

use crate::analysis::Loop;
use crate::ir::{Block, Edge, Function, Inst, Terminator, Value};

/// What each original value has become. A value with no entry stands for itself.
#[derive(Clone, Default)]
pub(crate) struct ValueMap(FxHashMap<Value, Value>);

impl ValueMap {
    pub fn get(&self, value: Value) -> Value {
        self.0.get(&value).copied().unwrap_or(value)
    }

    pub fn set(&mut self, value: Value, to: Value) {
        self.0.insert(value, to);
    }

    /// A copy of the instruction with mapped arguments and fresh results, which are entered.
    pub fn copy(&mut self, function: &mut Function, inst: &Inst) -> Inst {
        let args = inst.args.iter().map(|&arg| self.get(arg)).collect();
        let results = inst.results.iter().map(|&result| self.fresh(function, result)).collect();
        Inst { op: inst.op.clone(), args, results, origin: inst.origin, iteration: inst.iteration }
    }

    pub fn fresh(&mut self, function: &mut Function, value: Value) -> Value {
        let fresh = function.add_value_like(value);
        self.set(value, fresh);
        fresh
    }
}

/// The choices that differ between one kind of copy and another.
pub(crate) trait Policy {
    /// Appends to `to` whatever stands for the instruction at `from`.
    fn inst(&mut self, function: &mut Function, to: Block, map: &mut ValueMap, _from: (Block, usize), inst: &Inst) {
        let copy = map.copy(function, inst);
        function.blocks[to].insts.push(copy);
    }

    /// Whether copies need this block parameter.
    fn keeps(&self, _param: Value) -> bool {
        true
    }

    /// The edge that the branch of this original block is known to take.
    fn decided(&self, block: Block) -> Option<usize>;

    /// The copy of an edge that leaves the loop.
    fn leave(&mut self, _function: &mut Function, map: &ValueMap, edge: &Edge) -> Edge {
        Edge { to: edge.to, args: edge.args.iter().map(|&arg| map.get(arg)).collect() }
    }

    /// What ends `to`, the copy of `block`, still in the original's values and blocks.
    fn end(
        &mut self,
        _function: &mut Function,
        _to: Block,
        _map: &ValueMap,
        block: Block,
        original: &Terminator,
    ) -> Terminator {
        match self.decided(block) {
            Some(index) => Terminator::Jump(original.edges()[index].clone()),
            None => original.clone(),
        }
    }

    /// Hears that the copy of `block` has ended in `to`.
    fn ended(&mut self, _to: Block, _block: Block) {}

    /// Hears of each edge that has left the loop for `to`, in case it is to be led elsewhere.
    fn left(&mut self, _map: &ValueMap, _to: Block, _arrival: PendingEdge) {}

    /// May take over the edges to an original block, and return where they meet and the values of its parameters.
    fn meet(
        &mut self,
        _function: &mut Function,
        _map: &mut ValueMap,
        _block: Block,
        _arrivals: &mut Vec<PendingEdge>,
    ) -> Option<(Block, Vec<Value>)> {
        None
    }

    /// May take over a whole inner loop when its header comes, and return the edges that leave the copy.
    fn inner_loop(
        &mut self,
        _function: &mut Function,
        _map: &mut ValueMap,
        _header: Block,
        _at: Block,
        _carried: &[Value],
    ) -> Option<Vec<(Block, PendingEdge)>> {
        None
    }
}

/// Where a copied iteration ends.
pub(crate) struct Iteration {
    /// Its terminator is not set.
    pub end: Block,
    /// The header's kept parameters for the next iteration.
    pub carried: Vec<Value>,
}

/// An edge of the copy whose target is not made yet.
pub(crate) struct PendingEdge {
    pub from: Block,
    pub index: usize,
    pub args: Vec<Value>,
}

impl PendingEdge {
    pub fn lead(self, function: &mut Function, to: Block) {
        function.blocks[self.from].terminator.edges_mut()[self.index] = Edge { to, args: self.args };
    }
}

/// Copies an iteration of a loop of `source` to the end of `at`, with the header's kept parameters set to `carried`,
/// and enters the copy's values in `map`. Returns `None` if no path of the copy reaches the back edge.
pub(crate) fn copy_iteration(
    source: &Function,
    the_loop: &Loop,
    function: &mut Function,
    at: Block,
    carried: &[Value],
    map: &mut ValueMap,
    policy: &mut dyn Policy,
) -> Option<Iteration> {
    let mut copier =
        Copier { source, the_loop, function, map, policy, pending: FxHashMap::default(), copies: FxHashMap::default() };
    copier.copy_block(the_loop.header, at, carried);

    // In reverse postorder, every edge to a block is made before its turn comes, but for the back edges of inner loops.
    for (position, &block) in the_loop.blocks.iter().enumerate().skip(1) {
        let later = &the_loop.blocks[position..];
        let is_header =
            || !the_loop.innermost && later.iter().any(|&from| source.successors(from).any(|to| to == block));
        let Some((to, values)) = copier.arrive(block, is_header) else { continue };
        match copier.policy.inner_loop(copier.function, copier.map, block, to, &values) {
            Some(exits) => {
                for (target, arrival) in exits {
                    copier.send(target, arrival);
                }
            }
            None => copier.copy_block(block, to, &values),
        }
    }

    let (end, carried) = copier.arrive(the_loop.header, || false)?;
    Some(Iteration { end, carried })
}

struct Copier<'a> {
    source: &'a Function,
    the_loop: &'a Loop,
    function: &'a mut Function,
    map: &'a mut ValueMap,
    policy: &'a mut dyn Policy,
    /// By the original block that they go to.
    pending: FxHashMap<Block, Vec<PendingEdge>>,
    copies: FxHashMap<Block, Block>,
}

impl Copier<'_> {
    /// The block's kept parameters, with their indices.
    fn kept(&self, block: Block) -> Vec<(usize, Value)> {
        self.source.blocks[block].params.iter().copied().enumerate().filter(|(_, it)| self.policy.keeps(*it)).collect()
    }

    fn copy_block(&mut self, block: Block, to: Block, params: &[Value]) {
        let original = &self.source.blocks[block];
        for ((_, param), &value) in self.kept(block).into_iter().zip(params) {
            self.map.set(param, value);
        }
        self.copies.insert(block, to);
        for (index, inst) in original.insts.iter().enumerate() {
            self.policy.inst(self.function, to, self.map, (block, index), inst);
        }

        let mut terminator = self.policy.end(self.function, to, self.map, block, &original.terminator);
        terminator.map_operands(|value| self.map.get(value));
        let mut onward = Vec::new();
        for (index, edge) in terminator.edges_mut().iter_mut().enumerate() {
            let args = if self.the_loop.contains(edge.to) {
                self.kept(edge.to).iter().map(|&(index, _)| self.map.get(edge.args[index])).collect()
            } else {
                *edge = self.policy.leave(self.function, self.map, edge);
                edge.args.clone()
            };
            onward.push((edge.to, PendingEdge { from: to, index, args }));
        }
        self.function.blocks[to].terminator = terminator;
        self.policy.ended(to, block);
        for (target, arrival) in onward {
            self.send(target, arrival);
        }
    }

    /// Leads an edge of the copy to the copy of its target, or keeps it until that is made.
    fn send(&mut self, target: Block, arrival: PendingEdge) {
        match self.copies.get(&target) {
            // An edge to the loop's own header ends the iteration, and does not return to the start of this copy.
            Some(&copy) if target != self.the_loop.header => arrival.lead(self.function, copy),
            _ if self.the_loop.contains(target) => self.pending.entry(target).or_default().push(arrival),
            _ => self.policy.left(self.map, target, arrival),
        }
    }

    /// The block in which the edges to an original block meet, and the values of its kept parameters there.
    fn arrive(&mut self, block: Block, is_header: impl Fn() -> bool) -> Option<(Block, Vec<Value>)> {
        let mut arrivals = self.pending.remove(&block)?;
        if let Some(met) = self.policy.meet(self.function, self.map, block, &mut arrivals) {
            return Some(met);
        }

        // A block with one way in needs no parameters, and after a jump it need not be a block at all.
        if arrivals.len() == 1 && !is_header() {
            let PendingEdge { from, index, args } = arrivals.remove(0);
            if matches!(self.function.blocks[from].terminator, Terminator::Jump(_)) {
                return Some((from, args));
            }
            let to = self.function.add_block();
            PendingEdge { from, index, args: Vec::new() }.lead(self.function, to);
            return Some((to, args));
        }

        let to = self.function.add_block();
        for arrival in arrivals {
            arrival.lead(self.function, to);
        }
        Some((to, self.kept(block).into_iter().map(|(_, param)| self.function.add_param_like(to, param)).collect()))
    }
}
