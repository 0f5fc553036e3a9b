//! The dependence graph of one block, with distances where it loops.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{AccessAddress, Aliasing};
use crate::fault::Fault;
use crate::ir::{AccessKind, Effect, Inst, Role, Value};
use crate::machine::Register;

/// Straight-line code, perhaps with an edge from its end back to its start.
#[derive(Clone, Copy)]
pub(crate) struct StraightCode<'a> {
    pub insts: &'a [Inst],
    /// One for each instruction.
    pub addresses: &'a [Option<AccessAddress>],
    /// Each parameter and what the back edge passes to it; `None` without a back edge.
    pub carried: Option<&'a [(Value, Value)]>,
}

/// Where an argument comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ValueSource {
    /// From before the loop or block, or from parameters that only pass values among themselves.
    Outside(Value),
    Result {
        node: usize,
        index: usize,
        distance: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DependenceKind {
    /// The result at `index` is read in `role`.
    True {
        index: usize,
        role: Role,
    },
    /// A value is read before an instruction overwrites it in place. A copy of it would do away with that.
    Tie,
    /// A register is read before it is overwritten.
    Anti,
    /// A register is written twice.
    Output,
    Memory,
    Barrier,
    /// An iteration starts after the branch that lets it.
    Control,
}

/// `to` comes after `from` of `distance` iterations earlier. With distance 0, `from < to`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Dependence {
    pub from: usize,
    pub to: usize,
    pub distance: u32,
    pub kind: DependenceKind,
}

pub(crate) struct DependenceGraph {
    pub edges: Vec<Dependence>,
    /// For each node, one for each argument.
    pub sources: Vec<SmallVec<[ValueSource; 4]>>,
    definitions: FxHashMap<Value, (usize, usize)>,
    carried: FxHashMap<Value, Value>,
    /// Each store and load of which the second is sure to read what the first wrote.
    forwarded: FxHashSet<(usize, usize)>,
}

impl DependenceGraph {
    /// `pinned` gives the register of each value that cannot be renamed.
    pub fn new(body: StraightCode, aliasing: &Aliasing, pinned: &dyn Fn(Value) -> Option<Register>) -> DependenceGraph {
        let results = body.insts.iter().enumerate().flat_map(|(node, inst)| {
            inst.results.iter().enumerate().map(move |(index, &result)| (result, (node, index)))
        });
        let mut graph = DependenceGraph {
            edges: Vec::new(),
            sources: Vec::new(),
            definitions: results.collect(),
            carried: body.carried.unwrap_or_default().iter().copied().collect(),
            forwarded: FxHashSet::default(),
        };
        graph.sources =
            body.insts.iter().map(|inst| inst.args.iter().map(|&arg| graph.source(arg)).collect()).collect();

        graph.add_true(body);
        graph.add_ties(body);
        graph.add_pinned(body, pinned);
        graph.add_memory(body, aliasing);
        graph.add_volatile(body, aliasing);
        graph.add_barriers(body);
        graph
    }

    /// Follows the value back through the parameters of the loop, each of which adds an iteration to the distance.
    pub fn source(&self, value: Value) -> ValueSource {
        let mut earlier = value;
        // A longer chain has come around to a parameter that it has passed.
        for distance in 0..=self.carried.len() as u32 {
            if let Some(&(node, index)) = self.definitions.get(&earlier) {
                return ValueSource::Result { node, index, distance };
            }
            let Some(&next) = self.carried.get(&earlier) else { break };
            earlier = next;
        }
        ValueSource::Outside(value)
    }

    /// Whether the edge leads from a store to a load of its bytes.
    pub fn is_forwarded(&self, edge: &Dependence) -> bool {
        edge.kind == DependenceKind::Memory && self.forwarded.contains(&(edge.from, edge.to))
    }

    /// An edge from a node to itself within one iteration says nothing, and is left out.
    fn add(&mut self, from: usize, to: usize, distance: u32, kind: DependenceKind) {
        if from < to || distance > 0 {
            self.edges.push(Dependence { from, to, distance, kind });
        }
    }

    fn add_true(&mut self, body: StraightCode) {
        for (to, inst) in body.insts.iter().enumerate() {
            for (arg, operand) in inst.op.operands.iter().enumerate() {
                if let ValueSource::Result { node, index, distance } = self.sources[to][arg] {
                    self.add(node, to, distance, DependenceKind::True { index, role: operand.role });
                }
            }
        }
    }

    /// An instruction that overwrites its argument comes after the other readers.
    fn add_ties(&mut self, body: StraightCode) {
        let split = |source: ValueSource| match source {
            ValueSource::Result { node, index, distance } => {
                (ValueSource::Result { node, index, distance: 0 }, distance)
            }
            outside => (outside, 0),
        };
        let mut overwriters = FxHashMap::default();
        for (node, inst) in body.insts.iter().enumerate() {
            for (operand, &source) in inst.op.operands.iter().zip(&self.sources[node]) {
                if operand.tied_to.is_some() {
                    let (value, distance) = split(source);
                    overwriters.insert(value, (node, distance));
                }
            }
        }

        for reader in 0..body.insts.len() {
            for (value, own) in self.sources[reader].clone().into_iter().map(split) {
                if let Some(&(overwriter, distance)) = overwriters.get(&value)
                    && distance >= own
                {
                    self.add(reader, overwriter, distance - own, DependenceKind::Tie);
                }
            }
        }
    }

    /// Values that share a pinned register, or part of one, keep the order of their lifetimes.
    fn add_pinned(&mut self, body: StraightCode, pinned: &dyn Fn(Value) -> Option<Register>) {
        /// Sorted, these run unit by unit through the body, with an instruction's reads before its writes.
        #[derive(PartialEq, Eq, PartialOrd, Ord)]
        struct UnitUse {
            unit: Register,
            node: usize,
            writes: bool,
        }
        let mut uses = Vec::new();
        for (node, inst) in body.insts.iter().enumerate() {
            for (values, writes) in [(&inst.args, false), (&inst.results, true)] {
                for register in values.iter().filter_map(|&value| pinned(value)) {
                    uses.extend(register.units().iter().map(|unit| UnitUse { unit, node, writes }));
                }
            }
        }
        uses.sort();

        for of_unit in uses.chunk_by(|one, other| one.unit == other.unit) {
            // In a loop, the last uses come before the first write of the next iteration.
            let mut next_write = None;
            if body.carried.is_some() {
                next_write = of_unit.iter().find(|it| it.writes).map(|first| (first.node, 1));
            }
            for &UnitUse { node, writes, .. } in of_unit.iter().rev() {
                if let Some((writer, distance)) = next_write {
                    self.add(
                        node,
                        writer,
                        distance,
                        if writes { DependenceKind::Output } else { DependenceKind::Anti },
                    );
                }
                if writes {
                    next_write = Some((node, 0));
                }
            }
        }
    }

    /// In assembly, stores keep their order. Where the format says which accesses are volatile, the others may pass one
    /// another.
    fn add_memory(&mut self, body: StraightCode, aliasing: &Aliasing) {
        let ordered_loads = accesses(body, |address| aliasing.is_ordered_load(address));
        if body.addresses.iter().flatten().all(|address| address.object.is_some()) {
            self.add_chain(body, &ordered_loads);
            self.add_every_conflict(body, aliasing);
            return;
        }

        let stores = accesses(body, |address| address.kind == AccessKind::Store);
        self.add_chain(body, &stores);
        self.add_chain(body, &ordered_loads);

        // Loads of one fixed place have nothing to gain by passing each other, and only their order tells them apart.
        let mut fixed_loads = accesses(body, |address| {
            address.kind == AccessKind::Load && address.device && !aliasing.is_ordered_load(address)
        });
        fixed_loads.sort_by_key(|(_, address)| address.local);
        for of_one_place in fixed_loads.chunk_by(|(_, one), (_, other)| one.local == other.local) {
            self.add_chain(body, of_one_place);
        }

        self.add_nearest_stores(body, aliasing, &stores);
    }

    /// Keeps these accesses in their order, from one iteration to the next too.
    fn add_chain(&mut self, body: StraightCode, chain: &[NodeAccess]) {
        for pair in chain.windows(2) {
            self.add(pair[0].0, pair[1].0, 0, DependenceKind::Memory);
        }
        if let [(first, _), .., (last, _)] = *chain
            && body.carried.is_some()
        {
            self.add(last, first, 1, DependenceKind::Memory);
        }
    }

    fn add_every_conflict(&mut self, body: StraightCode, aliasing: &Aliasing) {
        let changing = accesses(body, |address| matches!(address.kind, AccessKind::Load | AccessKind::Store));
        for &first in &changing {
            for &second in &changing {
                let has_store = first.1.kind == AccessKind::Store || second.1.kind == AccessKind::Store;
                if first.0 != second.0
                    && has_store
                    && let Some(distance) = conflict(body, aliasing, first, second)
                {
                    self.add(first.0, second.0, distance, DependenceKind::Memory);
                }
            }
        }
    }

    /// The stores are a chain, so a load needs an edge only from the last and to the first that it conflicts with.
    fn add_nearest_stores(&mut self, body: StraightCode, aliasing: &Aliasing, stores: &[NodeAccess]) {
        for load in accesses(body, |address| address.kind == AccessKind::Load) {
            let before =
                stores.iter().rev().filter_map(|&store| Some((conflict(body, aliasing, store, load)?, store.0)));
            if let Some((distance, store)) = nearest(before)
                && !Fault::DroppedMemoryEdge.is_planted()
            {
                self.add(store, load.0, distance, DependenceKind::Memory);
                if body.addresses[store].is_some_and(|stored| aliasing.conflicts_are_certain(&stored, load.1)) {
                    self.forwarded.insert((store, load.0));
                }
            }

            let after = stores.iter().filter_map(|&store| Some((conflict(body, aliasing, load, store)?, store.0)));
            if let Some((distance, store)) = nearest(after) {
                self.add(load.0, store, distance, DependenceKind::Memory);
            }
        }
    }

    /// No access that can be observed crosses one that is or may be volatile.
    fn add_volatile(&mut self, body: StraightCode, aliasing: &Aliasing) {
        let mut observed = Vec::new();
        let mut volatile = Vec::new();
        for (node, address) in body.addresses.iter().enumerate() {
            let Some(address) = address.filter(|address| !aliasing.is_unobserved(address)) else { continue };
            observed.push(node);
            if aliasing.keeps_its_place(&address) {
                volatile.push(node);
            }
        }
        self.add_uncrossed(body, observed, &volatile, DependenceKind::Memory);
    }

    fn add_barriers(&mut self, body: StraightCode) {
        let count = body.insts.len();
        let barriers: Vec<usize> = (0..count).filter(|&node| body.insts[node].op.effect == Effect::Barrier).collect();
        self.add_uncrossed(body, 0..count, &barriers, DependenceKind::Barrier);
    }

    /// Keeps each of the nodes between the two barriers that it lies between.
    fn add_uncrossed(
        &mut self,
        body: StraightCode,
        nodes: impl IntoIterator<Item = usize>,
        barriers: &[usize],
        kind: DependenceKind,
    ) {
        let (Some(&first), Some(&last)) = (barriers.first(), barriers.last()) else { return };

        // In a loop, what has no barrier on one side has that of the neighbouring iteration.
        let wrap = |barrier: usize| body.carried.map(|_| (barrier, 1));
        for node in nodes {
            let previous = barriers[..barriers.partition_point(|&barrier| barrier < node)].last();
            if let Some((barrier, distance)) = previous.map(|&barrier| (barrier, 0)).or(wrap(last)) {
                self.add(barrier, node, distance, kind);
            }
            let next = barriers.get(barriers.partition_point(|&barrier| barrier <= node));
            if let Some((barrier, distance)) = next.map(|&barrier| (barrier, 0)).or(wrap(first)) {
                self.add(node, barrier, distance, kind);
            }
        }
    }
}

/// A node, and the address that it accesses.
type NodeAccess<'a> = (usize, &'a AccessAddress);

fn accesses<'a>(body: StraightCode<'a>, is_wanted: impl Fn(&AccessAddress) -> bool) -> Vec<NodeAccess<'a>> {
    let all = body.addresses.iter().enumerate().filter_map(|(node, address)| Some((node, address.as_ref()?)));
    all.filter(|(_, address)| is_wanted(address)).collect()
}

/// The smallest distance at which `second` must follow `first`, of those that the body has.
fn conflict(body: StraightCode, aliasing: &Aliasing, first: NodeAccess, second: NodeAccess) -> Option<u32> {
    // What comes earlier in the body can only follow in a later iteration.
    let least = u32::from(first.0 > second.0);
    let distance = aliasing.nearest(first.1, second.1, least)?;
    (distance == 0 || body.carried.is_some()).then_some(distance)
}

/// The first of the conflicts with the smallest distance.
fn nearest(conflicts: impl Iterator<Item = (u32, usize)>) -> Option<(u32, usize)> {
    let mut best: Option<(u32, usize)> = None;
    for (distance, node) in conflicts {
        if distance == 0 {
            return Some((distance, node));
        }
        if best.is_none_or(|(least, _)| distance < least) {
            best = Some((distance, node));
        }
    }
    best
}
