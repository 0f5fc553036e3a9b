//! The numbers that a nest does not change, each with the way to compute it where the nest is entered.

use super::tree::{Index, Node};
use crate::analysis::{Polynomial, Quantity};
use crate::ir::{BinaryOp, Fact, Function, Inst, Meaning, Value};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum InvariantSource {
    /// The nest is entered with it.
    Entering(Value),
    /// The low `bits` bits, extended to a word.
    Extended { inner: Polynomial, bits: u8, signed: bool },
    /// A word, shifted right.
    Quotient(Polynomial, u8),
    /// A word, divided by what is no power of two.
    Divided(Polynomial, i64),
    /// A result of an instruction that has no polynomial for a meaning.
    Made(Recipe, usize),
    /// What a loop's variable holds at the start of some trip, while it is not yet known how that changes.
    Placeholder(u32),
}

/// An instruction, and its arguments.
#[derive(Clone, Debug)]
pub(super) struct Recipe {
    pub inst: Inst,
    pub args: Vec<Held>,
}

impl PartialEq for Recipe {
    fn eq(&self, other: &Recipe) -> bool {
        self.inst.op == other.inst.op && self.args == other.args
    }
}

/// What a value of the source stands for in the tree.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Held {
    Index(Index),
    /// A result of an instruction on indices that sets flags or compares. Flags are never kept, but set again where they are read.
    Flags(Box<Recipe>, usize),
    Data(Value),
}

impl Held {
    pub fn variables(&self) -> Vec<Quantity> {
        match self {
            Held::Index(index) => index.value.variables().collect(),
            Held::Flags(recipe, _) => recipe.args.iter().flat_map(Held::variables).collect(),
            Held::Data(_) => Vec::new(),
        }
    }

    pub fn is_invariant(&self) -> bool {
        !matches!(self, Held::Data(_)) && !self.variables().into_iter().any(Quantity::is_counter)
    }

    pub fn substitute(&mut self, variable: Quantity, value: &Polynomial) {
        match self {
            Held::Index(index) => index.value = index.value.substituted(variable, value),
            Held::Flags(recipe, _) => {
                for arg in &mut recipe.args {
                    arg.substitute(variable, value);
                }
            }
            Held::Data(_) => {}
        }
    }

    /// Appends the nodes that make data of it. `new_like` gives a new value of the type of another, or of a word.
    pub fn as_data(&self, nodes: &mut Vec<Node>, new_like: &mut dyn FnMut(Option<Value>) -> Value) -> Value {
        match self {
            Held::Data(value) => *value,
            Held::Index(index) => {
                let result = new_like(None);
                nodes.push(Node::Index(result, index.clone()));
                result
            }
            Held::Flags(recipe, result) => recipe.append(nodes, new_like)[*result],
        }
    }
}

impl Recipe {
    /// Appends the nodes that run it, and returns its results.
    pub fn append(&self, nodes: &mut Vec<Node>, new_like: &mut dyn FnMut(Option<Value>) -> Value) -> Vec<Value> {
        let mut inst = self.inst.clone();
        // Flags come last, since what makes an index may set them too.
        for wants_flags in [false, true] {
            for (arg, held) in inst.args.iter_mut().zip(&self.args) {
                if matches!(held, Held::Flags(..)) == wants_flags {
                    *arg = held.as_data(nodes, new_like);
                }
            }
        }
        for result in &mut inst.results {
            *result = new_like(Some(*result));
        }
        let results = inst.results.to_vec();
        nodes.push(Node::Compute(inst));
        results
    }
}

#[derive(Clone, Default)]
pub(super) struct Invariants {
    /// Each with the number of the newest placeholder that it is made of, or else zero.
    all: Vec<(InvariantSource, u32)>,
}

impl Invariants {
    pub fn variable(&mut self, source: InvariantSource) -> Quantity {
        if let Some(known) = self.all.iter().position(|(own, _)| *own == source) {
            return Quantity::Invariant(known as u32);
        }
        let newest = match &source {
            InvariantSource::Entering(_) => 0,
            InvariantSource::Extended { inner, .. }
            | InvariantSource::Quotient(inner, _)
            | InvariantSource::Divided(inner, _) => self.newest_placeholder(inner.variables()),
            InvariantSource::Made(recipe, _) => self.newest_placeholder(recipe.args.iter().flat_map(Held::variables)),
            InvariantSource::Placeholder(number) => *number,
        };
        self.all.push((source, newest));
        Quantity::Invariant(self.all.len() as u32 - 1)
    }

    /// A number that is above that of every placeholder so far.
    pub fn next_placeholder(&self) -> u32 {
        self.all.len() as u32 + 1
    }

    pub fn newest_placeholder(&self, variables: impl Iterator<Item = Quantity>) -> u32 {
        variables.filter_map(|variable| Some(self.entry(variable)?.1)).max().unwrap_or(0)
    }

    fn entry(&self, variable: Quantity) -> Option<&(InvariantSource, u32)> {
        if let Quantity::Invariant(number) = variable { self.all.get(number as usize) } else { None }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Quantity, &InvariantSource)> {
        (0..).map(Quantity::Invariant).zip(self.all.iter().map(|(source, _)| source))
    }

    /// `None` for a counter.
    pub fn source(&self, variable: Quantity) -> Option<&InvariantSource> {
        self.entry(variable).map(|(source, _)| source)
    }

    /// Each variable that a division has made, with its dividend and its divisor.
    pub fn ratios(&self) -> impl Iterator<Item = (Quantity, [&Polynomial; 2])> {
        self.iter().filter_map(|(variable, source)| {
            let InvariantSource::Made(Recipe { inst, args }, 0) = source else { return None };
            let [Held::Index(dividend), Held::Index(divisor)] = &args[..] else { return None };
            let is_division = matches!(inst.op.meanings[0], Meaning::Binary(BinaryOp::Divide, ..));
            is_division.then_some((variable, [&dividend.value, &divisor.value]))
        })
    }

    pub fn has_ratio(&self, value: &Polynomial) -> bool {
        self.ratios().any(|(ratio, _)| value.mentions(ratio))
    }

    /// The value of the source that the variable stands for, if there is one.
    pub fn value(&self, variable: Quantity) -> Option<Value> {
        match self.source(variable)? {
            InvariantSource::Entering(value) => Some(*value),
            InvariantSource::Made(recipe, result) => Some(recipe.inst.results[*result]),
            _ => None,
        }
    }

    /// What is known of a variable that stands for a value from outside the nest.
    pub fn fact<'f>(&self, variable: Quantity, function: &'f Function) -> Option<&'f Fact> {
        let InvariantSource::Entering(value) = self.source(variable)? else { return None };
        function.values[*value].fact.as_ref()
    }

    /// Of a number that is not negative and a constant, rounded down. `None` unless that divides the counters' steps.
    pub fn quotient(&mut self, dividend: &Polynomial, divisor: i64) -> Option<Polynomial> {
        let start = dividend.at_start();
        let moving = (dividend - &start).divided(divisor)?;
        let quotient = match (start.without_constant().divided(divisor), start.constant()) {
            (Some(whole), constant) => whole.offset(constant.div_euclid(divisor)),
            (None, _) if divisor.count_ones() > 1 => self.variable(InvariantSource::Divided(start, divisor)).into(),
            (None, _) => self.variable(InvariantSource::Quotient(start, divisor.ilog2() as u8)).into(),
        };
        Some(&quotient + &moving)
    }
}
