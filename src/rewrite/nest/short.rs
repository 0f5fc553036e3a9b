//! Gives the inner loops of a nest a constant count, behind a test for it, so that they can be unrolled fully.

use super::NestTree;
use super::tree::{
    Assumption, Decision, IndexTest, NestChoice, NestLoop, Node, Renaming, accesses, for_each_mut, has_loop, loops,
    substitute,
};
use crate::analysis::{Polynomial, Quantity};
use crate::ir::{Function, Predicate};

/// What is done for any other count.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OtherCounts {
    /// The nest keeps its loops for them.
    Kept,
    /// The guards leave them to the original.
    Refused,
}

impl NestTree {
    /// Whether each trip of the outermost loop moves a window of two dimensions on by one of its own columns.
    pub fn slides_window(&self) -> bool {
        let is_row = |rows: &NestLoop| loops(&rows.body).any(|columns| slides(columns, self.counter));
        loops(&self.root().body).any(is_row)
    }

    /// Whether the outermost loop loads what it has loaded a trip earlier, from an address that moves.
    pub fn slides(&self) -> bool {
        let moving = || accesses(&self.nodes).map(|access| &access.address).filter(|it| it.mentions(self.counter));
        moving().any(|address| moving().any(|other| *other == address + &address.step(self.counter)))
            || loops(&self.root().body).any(|inner| slides(inner, self.counter))
    }

    pub fn innermost_loops(&self) -> usize {
        loops(&self.nodes).filter(|the_loop| !has_loop(&the_loop.body)).count()
    }

    /// The loops of up to so many `levels`, from the innermost out, get so many trips.
    pub fn fix_counts(&mut self, trips: i64, levels: usize, others: OtherCounts, word: u8) {
        let mut fixer = Fixer { function: &mut self.function, trips, levels, others, word };
        for root in self.nodes.iter_mut().flat_map(Node::children_mut) {
            fixer.sequence(root);
        }
    }
}

fn slides(inner: &NestLoop, outer: Quantity) -> bool {
    let moves_alike =
        |address: &Polynomial| address.mentions(outer) && address.step(outer) == address.step(inner.counter);
    accesses(&inner.body).any(|access| moves_alike(&access.address))
}

fn depth(nodes: &[Node]) -> usize {
    loops(nodes).map(|the_loop| 1 + depth(&the_loop.body)).max().unwrap_or(0)
}

struct Fixer<'a> {
    function: &'a mut Function,
    trips: i64,
    levels: usize,
    others: OtherCounts,
    word: u8,
}

impl Fixer<'_> {
    fn sequence(&mut self, nodes: &mut Vec<Node>) {
        for mut node in std::mem::take(nodes) {
            let own = std::slice::from_ref(&node);
            let is_invariant = loops(own).all(|the_loop| the_loop.count.is_invariant());
            if matches!(node, Node::Loop(_)) && depth(own) <= self.levels && is_invariant {
                nodes.extend(self.versions(node));
                continue;
            }
            for child in node.children_mut() {
                self.sequence(child);
            }
            nodes.push(node);
        }
    }

    fn versions(&mut self, general: Node) -> Vec<Node> {
        let mut fixed = vec![general.clone()];
        let mut tests = Vec::new();
        loop {
            let Some(count) = loops(&fixed).map(|it| it.count.clone()).find(|it| it.as_constant().is_none()) else {
                break;
            };
            let only = count.only_variable();
            for_each_mut(&mut fixed, &mut |node| match node {
                Node::Loop(the_loop) if the_loop.count == count => the_loop.count = self.trips.into(),
                _ => {}
            });
            if let Some(variable) = only {
                substitute(&mut fixed, variable, &(self.trips - count.constant()).into());
            }
            tests.push(IndexTest::against(Predicate::Eq, self.word, count, self.trips));
        }
        if self.others == OtherCounts::Refused {
            return tests.into_iter().map(|test| Node::Assume(Assumption::Holds(test))).chain(fixed).collect();
        }

        let Node::Loop(NestLoop { carried, .. }) = &general else { return fixed };
        // A count is known to be small before it is compared.
        let variables: Vec<Quantity> = tests.iter().flat_map(|test| test.sides[0].variables()).collect();
        for test in tests {
            let mut merged: Vec<_> = carried.iter().map(|it| (it.result, [it.result; 2])).collect();
            let mut arms = [fixed, vec![general.clone()]];
            for (index, arm) in arms.iter_mut().enumerate() {
                let mut renaming = Renaming::default();
                *arm = renaming.copy(self.function, arm);
                for (result, values) in &mut merged {
                    values[index] = renaming.of(*result);
                }
            }
            fixed = vec![Node::Choice(NestChoice { decision: Decision::Invariant(test), arms, merged })];
        }
        variables.into_iter().map(|variable| Node::Assume(Assumption::Small(variable))).chain(fixed).collect()
    }
}
