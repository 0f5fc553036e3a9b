//! Does once what the lanes, the copies or the trips of a loop would each do: loads from memory that the nest does not
//! change, and computations on the same values.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::NestTree;
use super::bases::Streams;
use super::tree::{Carried, NestAccess, NestLoop, Node, Renaming, for_each_mut, has_loop};
use crate::analysis::Polynomial;
use crate::ir::{Function, Inst, Type, Value};
use crate::machine::NestTarget;

struct Remover<'a> {
    function: &'a mut Function,
    streams: &'a Streams,
    machine: &'a dyn NestTarget,
    keeps_loads: bool,
    renaming: Renaming,
}

/// With `keeps_loads`, values also stay in their registers from trip to trip.
pub(super) fn remove_redundancy(nest: &mut NestTree, streams: &Streams, keeps_loads: bool, machine: &dyn NestTarget) {
    hoist_literals(nest);
    let renaming = Renaming::default();
    Remover { function: &mut nest.function, streams, machine, keeps_loads, renaming }.sequence(&mut nest.nodes);
}

/// Loads each literal once, before the nest.
fn hoist_literals(nest: &mut NestTree) {
    let mut literals: Vec<Inst> = Vec::new();
    for_each_mut(&mut nest.nodes, &mut |node| {
        let Node::Compute(inst) = node else { return };
        let (Some(_), [], &[result]) = (&inst.op.access, &inst.args[..], &inst.results[..]) else { return };
        if literals.iter().all(|known| known.op != inst.op) {
            literals.push(Inst { results: [nest.function.add_value_like(result)][..].into(), ..inst.clone() });
        }
        let first = literals.iter().find(|known| known.op == inst.op);
        *node = Node::Alias(result, first.map_or(result, |first| first.results[0]));
    });
    nest.nodes.splice(0..0, literals.into_iter().map(Node::Compute));
    super::simplify::remove_aliases(nest);
}

impl Remover<'_> {
    fn sequence(&mut self, nodes: &mut Vec<Node>) {
        for mut node in std::mem::take(nodes) {
            match &mut node {
                Node::Loop(the_loop) if self.keeps_loads && !has_loop(&the_loop.body) => {
                    self.share(&mut the_loop.body);
                    self.hoist(the_loop, nodes);
                    self.reuse(the_loop, nodes);
                    self.pair(&mut the_loop.body);
                }
                _ => {
                    for child in node.children_mut() {
                        self.sequence(child);
                    }
                }
            }
            nodes.push(node);
        }
        self.share(nodes);
        self.pair(nodes);
    }

    fn as_steady_load<'n>(&self, node: &'n Node) -> Option<&'n NestAccess> {
        let Node::Access(access) = node else { return None };
        (access.inst.args.is_empty() && self.streams.is_steady(&access.address)).then_some(access)
    }

    /// Whether it gives the same wherever its arguments are the same. Flags have one register, and so stay where they are.
    fn is_pure(&self, node: &Node) -> bool {
        match node {
            Node::Compute(inst) if inst.op.is_implicit() => false,
            Node::Compute(inst) => inst
                .args
                .iter()
                .chain(&inst.results)
                .all(|&it| !matches!(self.function.ty(it), Type::Flags | Type::Special(_))),
            Node::Index(..) => true,
            _ => self.as_steady_load(node).is_some(),
        }
    }

    /// Numbers the values of each straight run. To keep one across a loop would take a register from that loop.
    fn share(&mut self, nodes: &mut Vec<Node>) {
        let mut earlier = FxHashMap::<(Box<str>, Vec<Value>, Vec<Polynomial>), Vec<Value>>::default();
        for mut node in std::mem::take(nodes) {
            if self.streams.appends(&node) || !node.children().is_empty() {
                earlier.clear();
            }
            if !self.is_pure(&node) {
                nodes.push(node);
                continue;
            }
            let spelling = match &node {
                Node::Compute(inst) | Node::Access(NestAccess { inst, .. }) => inst.op.spelling.clone(),
                Node::Index(_, index) => index.width.to_string().into(),
                _ => Box::default(),
            };
            let mut args = Vec::new();
            for arg in node.uses_mut() {
                *arg = self.renaming.of(*arg);
                args.push(*arg);
            }
            let results: Vec<Value> = node.definitions_mut().into_iter().map(|result| *result).collect();
            let known = earlier.entry((spelling, args, node.polynomials().to_vec())).or_insert(results.clone());
            if *known == results {
                nodes.push(node);
                continue;
            }
            for (&own, &its) in results.iter().zip(&*known) {
                self.renaming.0.insert(own, its);
                nodes.push(Node::Alias(own, its));
            }
        }
    }

    /// The loop runs at least once, so nothing is done that the original would not do.
    fn hoist(&mut self, the_loop: &mut NestLoop, before: &mut Vec<Node>) {
        let mut varying: FxHashSet<Value> = the_loop.carried.iter().filter_map(|it| Some(it.start?.0)).collect();
        for mut node in std::mem::take(&mut the_loop.body) {
            let is_invariant = (self.is_pure(&node) || matches!(node, Node::Alias(..)))
                && node.uses_mut().iter().all(|value| !varying.contains(value))
                && node.polynomials().iter().all(|polynomial| !polynomial.mentions(the_loop.counter));
            if is_invariant {
                before.push(node);
            } else {
                varying.extend(node.definitions_mut().into_iter().map(|value| *value));
                the_loop.body.push(node);
            }
        }
    }

    /// A load whose address another one had a trip earlier takes that one's value. The first trip's is loaded ahead.
    fn reuse(&mut self, the_loop: &mut NestLoop, before: &mut Vec<Node>) {
        let counter = the_loop.counter;
        let loads: Vec<NestAccess> = the_loop.body.iter().filter_map(|it| self.as_steady_load(it)).cloned().collect();
        the_loop.body.retain(|node| {
            let Some(load) = self.as_steady_load(node) else { return true };
            let next = &load.address + &load.address.step(counter);
            let is_ahead = |other: &&NestAccess| other.address == next && other.inst.op == load.inst.op;
            let (Some(ahead), &[param]) = (loads.iter().find(is_ahead), &load.inst.results[..]) else { return true };

            let mut early = load.clone();
            early.address = load.address.substituted(counter, &0.into());
            let [first, result] = [param; 2].map(|model| self.function.add_value_like(model));
            early.inst.results[0] = first;
            before.push(Node::Access(early));
            the_loop.carried.push(Carried { start: Some((param, first)), next: ahead.inst.results[0], result });
            false
        });
    }

    /// Two loads of neighbours go where the first was, and two stores where the second was.
    fn pair(&self, nodes: &mut Vec<Node>) {
        let mut at = 0;
        while at < nodes.len() {
            if let Some(later) = self.partner(nodes, at)
                && let (Node::Access(one), Node::Access(other)) = (&nodes[at], &nodes[later])
            {
                let is_ascending = (&other.address - &one.address).constant() > 0;
                let (low, high) = if is_ascending { (one, other) } else { (other, one) };
                let (kept, dropped) = if one.is_store() { (later, at) } else { (at, later) };
                nodes[kept] = Node::Access(NestAccess { neighbour: Some(high.inst.clone()), ..low.clone() });
                nodes.remove(dropped);
            } else {
                at += 1;
            }
        }
    }

    fn partner(&self, nodes: &[Node], at: usize) -> Option<usize> {
        let Node::Access(one @ NestAccess { neighbour: None, .. }) = &nodes[at] else { return None };
        self.machine.pair_of(&one.inst.op, 0)?;
        let base = self.streams.base(&one.address);
        for (later, node) in nodes.iter().enumerate().skip(at + 1).take_while(|(_, node)| node.children().is_empty()) {
            let Node::Access(other) = node else { continue };
            let gap = other.address.past(&one.address);
            let is_alike = Arc::ptr_eq(&one.inst.op, &other.inst.op) || one.inst.op == other.inst.op;
            if is_alike && other.neighbour.is_none() && gap.is_some_and(|gap| gap.abs() == one.size()) {
                return Some(later);
            }
            // Neither of the two may pass an access that it could meet.
            let reach = 2 * (one.size() + other.size());
            let may_meet = self.streams.base(&other.address) == base && gap.is_none_or(|gap| gap.abs() < reach);
            if may_meet && (one.is_store() || other.is_store()) {
                return None;
            }
        }
        None
    }
}
