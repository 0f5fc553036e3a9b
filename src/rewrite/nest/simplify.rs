//! Takes out of a tree what nothing needs: other names for values, and nodes whose results are not used.

use rustc_hash::{FxHashMap, FxHashSet};

use super::NestTree;
use super::tree::{Decision, NestChoice, Node, Renaming, for_each_mut};
use crate::ir::{Effect, Value};

/// Keeps the nodes at any depth that are `wanted`, asking about each after those within it.
fn retain(nodes: &mut Vec<Node>, wanted: &mut dyn FnMut(&mut Node) -> bool) {
    nodes.retain_mut(|node| {
        for child in node.children_mut() {
            retain(child, wanted);
        }
        wanted(node)
    });
}

pub(super) fn remove_aliases(nest: &mut NestTree) {
    let mut renaming = Renaming::default();
    retain(&mut nest.nodes, &mut |node| {
        let Node::Alias(alias, value) = node else { return true };
        renaming.0.insert(*alias, renaming.of(*value));
        false
    });
    for_each_mut(&mut nest.nodes, &mut |node| {
        for value in node.uses_mut() {
            *value = renaming.of(*value);
        }
    });
    for value in nest.results_mut() {
        *value = renaming.of(*value);
    }
}

fn has_effect(node: &Node) -> bool {
    match node {
        Node::Compute(inst) => inst.op.effect != Effect::None,
        Node::Access(access) => access.is_store(),
        _ => false,
    }
}

fn used_values(nest: &mut NestTree) -> FxHashSet<Value> {
    let mut pending: Vec<Value> = nest.results_mut().map(|value| *value).collect();
    let mut inputs = FxHashMap::<Value, Vec<Value>>::default();
    for_each_mut(&mut nest.nodes, &mut |node| match node {
        Node::Loop(the_loop) => {
            for carried in &the_loop.carried {
                let both: Vec<Value> =
                    carried.start.map(|(_, first)| first).into_iter().chain([carried.next]).collect();
                inputs.extend(carried.start.map(|(param, _)| (param, both)));
                inputs.insert(carried.result, vec![carried.next]);
            }
        }
        Node::Choice(choice) => {
            inputs.extend(choice.merged.iter().map(|(result, arms)| (*result, arms.to_vec())));
            if let Decision::Data(condition) = choice.decision {
                pending.push(condition.value);
            }
        }
        _ => {
            let uses: Vec<Value> = node.uses_mut().into_iter().map(|value| *value).collect();
            if has_effect(node) {
                pending.extend(&uses);
            }
            inputs.extend(node.definitions_mut().into_iter().map(|value| (*value, uses.clone())));
        }
    });

    let mut used = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if used.insert(value) {
            pending.extend(inputs.get(&value).into_iter().flatten());
        }
    }
    used
}

/// The assumptions go too, so the guards have to be planned first.
pub(super) fn remove_dead_nodes(nest: &mut NestTree) {
    let used = used_values(nest);
    retain(&mut nest.nodes, &mut |node| match node {
        Node::Loop(the_loop) => {
            let is_read = |start: Option<(Value, Value)>| start.is_some_and(|(param, _)| used.contains(&param));
            the_loop.carried.retain(|carried| is_read(carried.start) || used.contains(&carried.result));
            for carried in the_loop.carried.iter_mut().filter(|carried| !is_read(carried.start)) {
                carried.start = None;
            }
            true
        }
        Node::Choice(NestChoice { decision, arms, merged }) => {
            merged.retain(|(result, _)| used.contains(result));
            matches!(decision, Decision::Data(_)) || !merged.is_empty() || arms.iter().any(|arm| !arm.is_empty())
        }
        _ => has_effect(node) || node.definitions_mut().iter().any(|value| used.contains(value)),
    });
}
