//! A loop nest as a tree of counted loops and two-way choices, whose addresses and counts are polynomials.
//!
//! The arithmetic that made those is gone. What is left works on *data*: values that are loaded, or made of such.

use std::fmt;

use rustc_hash::FxHashMap;

use crate::analysis::{Polynomial, Quantity};
use crate::ir::{AccessKind, Condition, Function, Inst, Predicate, Value};

/// A small invariant has at most so many bits, and fewer where products have to fit. One instruction compares with that.
pub(super) const SMALL_BITS: u32 = 23;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Node {
    Compute(Inst),
    Access(NestAccess),
    /// Makes data of an index.
    Index(Value, Index),
    /// Gives the second value the first as another name.
    Alias(Value, Value),
    /// What has to be true whenever control comes here. The guards see to it.
    Assume(Assumption),
    Loop(NestLoop),
    Choice(NestChoice),
}

/// An integer that depends on no data: the low `width` bits of a polynomial, with zeros above them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Index {
    pub value: Polynomial,
    pub width: u8,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NestAccess {
    /// Its operation takes a pointer after the arguments that it has here.
    pub inst: Inst,
    pub address: Polynomial,
    /// The same operation on the bytes that follow, which one instruction may do along with it.
    pub neighbour: Option<Inst>,
}

impl NestAccess {
    pub fn size(&self) -> i64 {
        self.inst.op.access.as_ref().map_or(0, |access| access.size.into())
    }

    pub fn is_store(&self) -> bool {
        self.inst.op.access.as_ref().is_some_and(|access| access.kind == AccessKind::Store)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Assumption {
    /// It is not negative, and so far from wrapping that sums and products of such invariants are exact.
    Small(Quantity),
    /// Of small invariants and counters.
    NotNegative(Polynomial),
    /// The same, and it lies well within so many bits, with its sign.
    Fits(Polynomial, u8),
    /// Of invariants.
    Holds(IndexTest),
}

/// A comparison of the low `width` bits of two polynomials.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct IndexTest {
    pub predicate: Predicate,
    pub width: u8,
    pub sides: [Polynomial; 2],
}

impl IndexTest {
    pub fn against(predicate: Predicate, width: u8, value: Polynomial, constant: i64) -> IndexTest {
        IndexTest { predicate, width, sides: [value, constant.into()] }
    }

    pub fn when(&self, holds: bool) -> IndexTest {
        IndexTest { predicate: if holds { self.predicate } else { self.predicate.inverse() }, ..self.clone() }
    }

    pub fn is_invariant(&self) -> bool {
        self.sides.iter().all(Polynomial::is_invariant)
    }

    /// Where the sides are constants, or the same.
    pub fn outcome(&self) -> Option<bool> {
        if self.sides[0] == self.sides[1] {
            return Some(self.predicate.holds(self.width, 0, 0));
        }
        Some(self.predicate.holds(self.width, self.sides[0].as_constant()?, self.sides[1].as_constant()?))
    }
}

/// It runs `count` times, and that is at least once.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NestLoop {
    pub counter: Quantity,
    pub count: Polynomial,
    pub carried: Vec<Carried>,
    pub body: Vec<Node>,
}

/// Data that a trip hands to the next, or to the code after the loop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Carried {
    /// Its name within the body, and what the first trip gets. It is `None` where no trip reads it.
    pub start: Option<(Value, Value)>,
    pub next: Value,
    /// Its name after the loop.
    pub result: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NestChoice {
    pub decision: Decision,
    /// The first runs where the test holds.
    pub arms: [Vec<Node>; 2],
    /// Each name for after the choice, with what it stands for in each arm.
    pub merged: Vec<(Value, [Value; 2])>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Decision {
    /// The same throughout the nest.
    Invariant(IndexTest),
    Data(Condition),
}

impl Node {
    /// The sequences right within it.
    pub fn children(&self) -> &[Vec<Node>] {
        match self {
            Node::Loop(the_loop) => std::slice::from_ref(&the_loop.body),
            Node::Choice(choice) => &choice.arms,
            _ => &[],
        }
    }

    pub fn children_mut(&mut self) -> &mut [Vec<Node>] {
        match self {
            Node::Loop(the_loop) => std::slice::from_mut(&mut the_loop.body),
            Node::Choice(choice) => &mut choice.arms,
            _ => &mut [],
        }
    }

    /// The values that it reads itself, leaving its children aside.
    pub fn uses_mut(&mut self) -> Vec<&mut Value> {
        match self {
            Node::Compute(inst) => inst.args.iter_mut().collect(),
            Node::Access(NestAccess { inst, neighbour, .. }) => {
                std::iter::once(inst).chain(neighbour).flat_map(|inst| &mut inst.args).collect()
            }
            Node::Alias(_, value) => vec![value],
            Node::Index(..) | Node::Assume(_) => Vec::new(),
            Node::Loop(the_loop) => {
                let carried = the_loop.carried.iter_mut();
                carried.flat_map(|it| it.start.iter_mut().map(|start| &mut start.1).chain([&mut it.next])).collect()
            }
            Node::Choice(NestChoice { decision, merged, .. }) => {
                let tested = if let Decision::Data(condition) = decision { Some(&mut condition.value) } else { None };
                merged.iter_mut().flat_map(|(_, arms)| arms).chain(tested).collect()
            }
        }
    }

    /// The values that it defines itself.
    pub fn definitions_mut(&mut self) -> Vec<&mut Value> {
        match self {
            Node::Compute(inst) => inst.results.iter_mut().collect(),
            Node::Access(NestAccess { inst, neighbour, .. }) => {
                std::iter::once(inst).chain(neighbour).flat_map(|inst| &mut inst.results).collect()
            }
            Node::Index(result, _) | Node::Alias(result, _) => vec![result],
            Node::Assume(_) => Vec::new(),
            Node::Loop(the_loop) => {
                let carried = the_loop.carried.iter_mut();
                carried.flat_map(|it| it.start.iter_mut().map(|start| &mut start.0).chain([&mut it.result])).collect()
            }
            Node::Choice(choice) => choice.merged.iter_mut().map(|(result, _)| result).collect(),
        }
    }

    /// The polynomials that it has itself.
    pub fn polynomials(&self) -> &[Polynomial] {
        match self {
            Node::Access(NestAccess { address: own, .. })
            | Node::Index(_, Index { value: own, .. })
            | Node::Loop(NestLoop { count: own, .. })
            | Node::Assume(Assumption::NotNegative(own) | Assumption::Fits(own, _)) => std::slice::from_ref(own),
            Node::Assume(Assumption::Holds(test))
            | Node::Choice(NestChoice { decision: Decision::Invariant(test), .. }) => &test.sides,
            _ => &[],
        }
    }

    pub fn polynomials_mut(&mut self) -> &mut [Polynomial] {
        match self {
            Node::Access(NestAccess { address: own, .. })
            | Node::Index(_, Index { value: own, .. })
            | Node::Loop(NestLoop { count: own, .. })
            | Node::Assume(Assumption::NotNegative(own) | Assumption::Fits(own, _)) => std::slice::from_mut(own),
            Node::Assume(Assumption::Holds(test))
            | Node::Choice(NestChoice { decision: Decision::Invariant(test), .. }) => &mut test.sides,
            _ => &mut [],
        }
    }
}

/// Every node at any depth, each before those within it.
pub(crate) fn descendants(nodes: &[Node]) -> impl Iterator<Item = &Node> {
    let mut pending: Vec<&Node> = nodes.iter().rev().collect();
    std::iter::from_fn(move || {
        let node = pending.pop()?;
        pending.extend(node.children().iter().flatten().rev());
        Some(node)
    })
}

pub(crate) fn accesses(nodes: &[Node]) -> impl Iterator<Item = &NestAccess> {
    descendants(nodes).filter_map(|node| if let Node::Access(access) = node { Some(access) } else { None })
}

pub(crate) fn loops(nodes: &[Node]) -> impl Iterator<Item = &NestLoop> {
    descendants(nodes).filter_map(|node| if let Node::Loop(the_loop) = node { Some(the_loop) } else { None })
}

pub(crate) fn has_loop(nodes: &[Node]) -> bool {
    loops(nodes).next().is_some()
}

/// Visits every node at any depth, each before those within it.
pub(super) fn for_each_mut(nodes: &mut [Node], visit: &mut dyn FnMut(&mut Node)) {
    for node in nodes {
        visit(node);
        for child in node.children_mut() {
            for_each_mut(child, visit);
        }
    }
}

pub(super) fn substitute(nodes: &mut [Node], variable: Quantity, value: &Polynomial) {
    for_each_mut(nodes, &mut |node| {
        for polynomial in node.polynomials_mut() {
            *polynomial = polynomial.substituted(variable, value);
        }
    });
}

/// Other names for values.
#[derive(Default)]
pub(super) struct Renaming(pub FxHashMap<Value, Value>);

impl Renaming {
    pub fn of(&self, value: Value) -> Value {
        self.0.get(&value).copied().unwrap_or(value)
    }

    /// A copy in which all that the nodes define has a new name.
    pub fn copy(&mut self, function: &mut Function, nodes: &[Node]) -> Vec<Node> {
        let mut copy = nodes.to_vec();
        for_each_mut(&mut copy, &mut |node| {
            for value in node.definitions_mut() {
                let new = function.add_value_like(*value);
                self.0.insert(std::mem::replace(value, new), new);
            }
        });
        for_each_mut(&mut copy, &mut |node| {
            for value in node.uses_mut() {
                *value = self.of(*value);
            }
        });
        copy
    }
}

/// Displays nodes for a dump, indented by so many levels.
pub(crate) struct Outline<'a>(pub &'a [Node], pub usize);

impl fmt::Display for IndexTest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {:?} {} in {} bits", self.sides[0], self.predicate, self.sides[1], self.width)
    }
}

impl fmt::Display for Outline<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Outline(nodes, depth) = *self;
        let spelled = |inst: &Inst| format!("{:?} = {:?}{:?}", inst.results, inst.op.spelling, inst.args);
        for node in nodes {
            write!(out, "; {:1$}", "", 4 * depth)?;
            match node {
                Node::Compute(inst) => writeln!(out, "{}", spelled(inst)),
                Node::Access(access) => writeln!(out, "{} at {}", spelled(&access.inst), access.address),
                Node::Index(result, index) => writeln!(out, "{result} = {}", index.value),
                Node::Alias(result, value) => writeln!(out, "{result} = {value}"),
                Node::Assume(Assumption::Small(own)) => writeln!(out, "assume {} is small", Polynomial::from(*own)),
                Node::Assume(Assumption::NotNegative(own)) => writeln!(out, "assume {own} >= 0"),
                Node::Assume(Assumption::Fits(own, bits)) => writeln!(out, "assume {own} fits {bits} bits"),
                Node::Assume(Assumption::Holds(test)) => writeln!(out, "assume {test}"),
                Node::Loop(NestLoop { counter, count, .. }) => {
                    writeln!(out, "for {} below {count}", Polynomial::from(*counter))
                }
                Node::Choice(NestChoice { decision: Decision::Invariant(test), .. }) => writeln!(out, "if {test}"),
                Node::Choice(NestChoice { decision: Decision::Data(test), .. }) => writeln!(out, "if {}", test.value),
            }?;
            for (index, child) in node.children().iter().enumerate().filter(|(_, child)| !child.is_empty()) {
                if index > 0 {
                    writeln!(out, "; {:1$}else", "", 4 * depth)?;
                }
                Outline(child, depth + 1).fmt(out)?;
            }
        }
        Ok(())
    }
}

/// About how many instructions these are.
pub(super) fn size(nodes: &[Node]) -> usize {
    descendants(nodes).filter(|node| !matches!(node, Node::Assume(_) | Node::Alias(..))).count()
}
