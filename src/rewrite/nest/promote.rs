//! Keeps a cell of memory in a register while its address stays the same.
//!
//! ```text
//! for k:                           sum = out[i]
//!     out[i] = out[i] + a[k]  =>   for k: sum = sum + a[k]
//!                                  out[i] = sum
//! ```
//!
//! A cell is loaded only if the original would load it, and stored only if that would store it.

use rustc_hash::FxHashMap;

use super::NestTree;
use super::bases::Streams;
use super::tree::{Carried, Decision, NestAccess, NestChoice, NestLoop, Node, accesses, descendants, loops};
use crate::analysis::{Polynomial, Quantity};
use crate::ir::{Function, Inst, Meaning, Type, Value};
use crate::machine::NestTarget;

/// What is known of a cell at some point.
#[derive(Clone, Copy, Default)]
struct Content {
    value: Option<Value>,
    /// Memory does not have that value yet.
    is_dirty: bool,
}

struct Promoter<'a> {
    function: &'a mut Function,
    address: &'a Polynomial,
    /// One of its loads and one of its stores, to make others like.
    load: Option<Inst>,
    store: Option<Inst>,
}

pub(super) fn promote_cells(nest: &mut NestTree, streams: &Streams, machine: &dyn NestTarget) {
    let mut addresses: Vec<Polynomial> = Vec::new();
    for access in accesses(&nest.nodes) {
        if !streams.is_steady(&access.address) && !addresses.contains(&access.address) {
            addresses.push(access.address.clone());
        }
    }
    for address in &addresses {
        let own: Vec<&NestAccess> = accesses(&nest.nodes).filter(|access| access.address == *address).collect();
        if !can_forward(&own, nest, machine) || depends_on_data(nest, address) {
            continue;
        }
        let like = |is_store: bool| own.iter().find(|it| it.is_store() == is_store).map(|it| it.inst.clone());
        let (load, store) = (like(false), like(true));
        let mut promoter = Promoter { function: &mut nest.function, address, load, store };
        let counter = address.variables().filter(|variable| variable.is_counter()).max();
        promoter.within_scope(&mut nest.nodes, counter);
        super::simplify::remove_aliases(nest);
    }
}

/// Whether data decide on some access to the cell.
fn depends_on_data(nest: &NestTree, address: &Polynomial) -> bool {
    let forks = descendants(&nest.nodes)
        .filter(|it| matches!(it, Node::Choice(NestChoice { decision: Decision::Data(_), .. })));
    forks.flat_map(Node::children).flat_map(|arm| accesses(arm)).any(|access| access.address == *address)
}

/// Whether each of these loads would get the very register that a store has put there.
fn can_forward(own: &[&NestAccess], nest: &NestTree, machine: &dyn NestTarget) -> bool {
    let moved = |access: &NestAccess| match (&access.inst.args[..], &access.inst.results[..]) {
        (&[value], []) | ([], &[value]) if machine.moves_register(&access.inst.op) => Some(value),
        _ => None,
    };
    let shape = |access: &NestAccess| moved(access).map(|value| (nest.function.ty(value), access.size()));
    let is_loaded = own.iter().any(|access| !access.is_store());
    let fits = |access: &&NestAccess| {
        !is_loaded || moved(access).is_some_and(|value| fills_at_most(value, access.size(), nest, machine))
    };
    own.iter().all(|access| shape(access).is_some() && shape(access) == shape(own[0])) && own.iter().all(fits)
}

/// Whether all of a value above so many bytes is zero.
fn fills_at_most(value: Value, bytes: i64, nest: &NestTree, machine: &dyn NestTarget) -> bool {
    let fits = |bits: u8| i64::from(bits) <= 8 * bytes;
    // A type that only the format knows is stored whole.
    let ty = nest.function.ty(value);
    if matches!(ty, Type::Int(bits) | Type::Vector(bits) if fits(bits)) || matches!(ty, Type::Named { .. }) {
        return true;
    }
    // For each value, those that it may be. One that has none here is not known to fit.
    let mut sources = FxHashMap::<Value, Vec<Value>>::default();
    for node in descendants(&nest.nodes) {
        match node {
            Node::Compute(inst) if !inst.results.is_empty() => {
                let bits = match &inst.op.meanings[0] {
                    Meaning::Narrow(bits) => Some(*bits),
                    Meaning::Linear(linear) => Some(linear.width),
                    _ => machine.scalar_bits(&inst.op),
                };
                sources.extend(bits.filter(|&bits| fits(bits)).map(|_| (inst.results[0], Vec::new())));
            }
            Node::Access(access) if access.size() <= bytes && machine.moves_register(&access.inst.op) => {
                sources.extend(access.inst.results.iter().map(|&result| (result, Vec::new())));
            }
            Node::Index(result, index) if fits(index.width) => _ = sources.insert(*result, Vec::new()),
            Node::Loop(the_loop) => {
                for carried in &the_loop.carried {
                    sources.extend(carried.start.map(|(param, first)| (param, vec![first, carried.next])));
                    sources.insert(carried.result, vec![carried.next]);
                }
            }
            Node::Choice(choice) => sources.extend(choice.merged.iter().map(|(result, arms)| (*result, arms.to_vec()))),
            _ => {}
        }
    }

    let mut seen = vec![value];
    let mut next = 0;
    while let Some(value) = seen.get(next) {
        let Some(own) = sources.get(value) else { return false };
        let new: Vec<Value> = own.iter().copied().filter(|source| !seen.contains(source)).collect();
        seen.extend(new);
        next += 1;
    }
    true
}

impl Promoter<'_> {
    /// The scope is the body of the loop with this counter, or with none, the whole nest.
    fn within_scope(&mut self, nodes: &mut Vec<Node>, counter: Option<Quantity>) {
        let Some(counter) = counter else {
            // An access that stands alone gains nothing by moving.
            let stands_alone = self.own(nodes).count() == 1 && nodes.iter().any(|node| self.as_own(node).is_some());
            if !stands_alone {
                let content = self.promote(nodes, Content::default());
                self.flush(nodes, content);
            }
            return;
        };
        for node in nodes {
            let is_scope = matches!(node, Node::Loop(the_loop) if the_loop.counter == counter);
            for child in node.children_mut() {
                self.within_scope(child, (!is_scope).then_some(counter));
            }
        }
    }

    fn own<'n>(&'n self, nodes: &'n [Node]) -> impl Iterator<Item = &'n NestAccess> {
        accesses(nodes).filter(|access| access.address == *self.address)
    }

    fn as_own<'n>(&self, node: &'n Node) -> Option<&'n NestAccess> {
        if let Node::Access(access) = node { Some(access).filter(|it| it.address == *self.address) } else { None }
    }

    /// Whether every run of these nodes has a store to the cell, or a load.
    fn always(&self, nodes: &[Node], is_store: bool) -> bool {
        nodes.iter().any(|node| match node {
            Node::Access(_) => self.as_own(node).is_some_and(|access| access.is_store() == is_store),
            Node::Loop(_) | Node::Choice(_) => node.children().iter().all(|child| self.always(child, is_store)),
            _ => false,
        })
    }

    fn access(&self, inst: Inst) -> Node {
        Node::Access(NestAccess { inst, address: self.address.clone(), neighbour: None })
    }

    fn flush(&self, nodes: &mut Vec<Node>, content: Content) -> Content {
        if let (Some(store), Some(value), true) = (&self.store, content.value, content.is_dirty) {
            nodes.push(self.access(Inst { args: [value][..].into(), ..store.clone() }));
        }
        Content { is_dirty: false, ..content }
    }

    fn promote(&mut self, nodes: &mut Vec<Node>, mut content: Content) -> Content {
        for mut node in std::mem::take(nodes) {
            match (self.as_own(&node), content.value) {
                (Some(access), _) if access.is_store() => {
                    content = Content { value: Some(access.inst.args[0]), is_dirty: true };
                    continue;
                }
                (Some(access), Some(value)) => node = Node::Alias(access.inst.results[0], value),
                (Some(access), None) => content.value = Some(access.inst.results[0]),
                (None, _) if self.own(std::slice::from_ref(&node)).next().is_none() => {}
                (None, _) => match &mut node {
                    Node::Loop(the_loop) => content = self.through_loop(the_loop, nodes, content),
                    Node::Choice(choice) => content = self.through_choice(choice, content),
                    _ => {}
                },
            }
            nodes.push(node);
        }
        content
    }

    fn through_loop(&mut self, the_loop: &mut NestLoop, before: &mut Vec<Node>, mut content: Content) -> Content {
        let is_loaded = self.own(&the_loop.body).any(|access| !access.is_store());
        let stores = |body: &[Node]| self.own(body).any(NestAccess::is_store);
        let is_stored = stores(&the_loop.body);
        let is_unsure = loops(&the_loop.body).any(|inner| stores(&inner.body) && !self.always(&inner.body, true));
        let always_stores = self.always(&the_loop.body, true);
        if content.value.is_none()
            && let Some(load) = self.load.clone().filter(|_| self.always(&the_loop.body, false))
        {
            let result = self.function.add_value_like(load.results[0]);
            before.push(self.access(Inst { results: [result][..].into(), ..load }));
            content.value = Some(result);
        }
        if is_loaded && content.value.is_none() || (is_unsure || is_stored && !always_stores) && !content.is_dirty {
            self.flush(before, content);
            return Content::default();
        }

        let needs_start = is_stored && (is_loaded || !always_stores);
        let start = content.value.filter(|_| needs_start).map(|first| (self.function.add_value_like(first), first));
        let value = if is_stored { start.map(|(param, _)| param) } else { content.value };
        let end = self.promote(&mut the_loop.body, Content { value, is_dirty: content.is_dirty && value.is_some() });
        if !is_stored {
            return content;
        }
        let result = end.value.map(|next| {
            let result = self.function.add_value_like(next);
            the_loop.carried.push(Carried { start, next, result });
            result
        });
        Content { value: result, ..end }
    }

    fn through_choice(&mut self, choice: &mut NestChoice, content: Content) -> Content {
        let mut ends = choice.arms.each_mut().map(|arm| self.promote(arm, content));
        if ends[0].is_dirty != ends[1].is_dirty {
            for (arm, end) in choice.arms.iter_mut().zip(&mut ends) {
                *end = self.flush(arm, *end);
            }
        }
        let value = ends[0].value.zip(ends[1].value).map(|(one, other)| {
            if one == other {
                return one;
            }
            let result = self.function.add_value_like(one);
            choice.merged.push((result, [one, other]));
            result
        });
        Content { value, ..ends[0] }
    }
}
