//! Functions, blocks, instructions and values.

use std::collections::BTreeMap;
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

use super::{Condition, Marks, Operation, Symbol, Test};
use crate::facts::Volatility;

/// An SSA value: a parameter of a block, or a result of an instruction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Block(u32);
entity_impl!(Block, "block");

/// The format's handle on the source instruction that an instruction is, or is a copy of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Origin(u32);
entity_impl!(Origin, "@");

pub(crate) type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    /// An integer or a pointer of this many bits.
    Int(u8),
    /// A floating-point or vector value of this many bits.
    Vector(u8),
    Flags,
    /// What some other register that is the only one of its kind holds, by the format's number for it.
    Special(u8),

    /// A type that only the format knows, by its number for it.
    Named {
        id: u32,
        /// A new block parameter may have it.
        joinable: bool,
    },
}

impl Type {
    pub const BOOLEAN: Type = Type::Int(1);

    /// Whether a new block parameter, which is a phi, may have this type.
    pub fn is_joinable(self) -> bool {
        !matches!(self, Type::Named { joinable: false, .. })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ValueData {
    pub ty: Type,
    /// Set on parameters of the entry block, where the code around the function tells something about them.
    pub fact: Option<Fact>,
    /// The definition in the source that it stands for, where the format wants to know.
    pub origin: Option<Origin>,
}

/// The value is `root + offset`, and as an unsigned number lies from `at_least` to `at_most`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fact {
    pub root: Root,
    pub offset: i64,
    pub at_least: u64,
    pub at_most: u64,
}

impl Fact {
    pub fn constant(bits: u64) -> Fact {
        Fact { root: Root::Zero, offset: bits as i64, at_least: bits, at_most: bits }
    }

    pub fn rooted(root: Root, at_most: u64) -> Fact {
        Fact { root, offset: 0, at_least: 0, at_most }
    }
}

/// What the offset of a [`Fact`] counts from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Root {
    Zero,
    /// The stack pointer.
    Stack,
    Global(Symbol),
    /// Some value that is the same wherever this number appears.
    Unknown(u32),
}

/// What is known of the memory behind a symbol.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Object {
    pub constant: bool,
    /// It shares no byte with another object that is distinct.
    pub distinct: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Inst {
    pub op: Arc<Operation>,
    pub args: Values,
    pub results: Values,
    pub origin: Option<Origin>,
    /// In an expanded schedule, the original iteration that it works for, counted from any one. Only reports read it.
    pub iteration: Option<i32>,
}

impl Inst {
    /// One that stands for nothing in the source.
    pub fn new(op: Arc<Operation>, args: &[Value], results: &[Value]) -> Inst {
        Inst { op, args: args.into(), results: results.into(), origin: None, iteration: None }
    }
}

/// A way to another block, with a value for each of its parameters.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Edge {
    pub to: Block,
    pub args: Vec<Value>,
}

impl Edge {
    /// An edge that passes nothing.
    pub fn bare(to: Block) -> Edge {
        Edge { to, args: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Terminator {
    Jump(Edge),
    /// Takes the first edge when the condition holds.
    Branch(Condition, [Edge; 2]),
    /// A selector, the cases and the edges. The first edge is the default, and the others go with the cases in order.
    Switch(Value, Vec<u64>, Vec<Edge>),
    /// Leaves the function. These values are live out of it.
    Return(Vec<Value>),
}

impl Default for Terminator {
    fn default() -> Self {
        Terminator::Return(Vec::new())
    }
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Terminator::Jump(edge) => std::slice::from_ref(edge),
            Terminator::Branch(_, edges) => edges,
            Terminator::Switch(_, _, edges) => edges,
            Terminator::Return(_) => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Terminator::Jump(edge) => std::slice::from_mut(edge),
            Terminator::Branch(_, edges) => edges,
            Terminator::Switch(_, _, edges) => edges,
            Terminator::Return(_) => &mut [],
        }
    }

    pub fn condition(&self) -> Option<Condition> {
        if let Terminator::Branch(condition, _) = self { Some(*condition) } else { None }
    }

    /// Whether it closes a hardware loop.
    pub fn counts_down(&self) -> bool {
        matches!(self, Terminator::Branch(Condition { test: Test::Counter { .. }, .. }, _))
    }

    /// The values that it reads itself, as opposed to passing them along an edge.
    pub fn operands(&self) -> &[Value] {
        match self {
            Terminator::Jump(_) => &[],
            Terminator::Branch(condition, _) => std::slice::from_ref(&condition.value),
            Terminator::Switch(selector, ..) => std::slice::from_ref(selector),
            Terminator::Return(values) => values,
        }
    }

    pub fn uses(&self) -> impl Iterator<Item = Value> + '_ {
        self.operands().iter().chain(self.edges().iter().flat_map(|edge| &edge.args)).copied()
    }

    pub fn map_operands(&mut self, mut map: impl FnMut(Value) -> Value) {
        match self {
            Terminator::Jump(_) => {}
            Terminator::Branch(Condition { value, .. }, _) | Terminator::Switch(value, ..) => *value = map(*value),
            Terminator::Return(values) => {
                for value in values.iter_mut() {
                    *value = map(*value);
                }
            }
        }
    }

    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        self.map_operands(&mut map);
        for value in self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args) {
            *value = map(*value);
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct BlockData {
    pub params: Vec<Value>,
    pub insts: Vec<Inst>,
    pub terminator: Terminator,
    pub marks: Marks,
}

impl BlockData {
    pub fn definitions(&self) -> impl Iterator<Item = Value> + '_ {
        self.params.iter().chain(self.insts.iter().flat_map(|inst| &inst.results)).copied()
    }

    pub fn uses(&self) -> impl Iterator<Item = Value> + '_ {
        self.insts.iter().flat_map(|inst| inst.args.iter().copied()).chain(self.terminator.uses())
    }

    pub fn map_uses(&mut self, map: impl Fn(Value) -> Value) {
        for arg in self.insts.iter_mut().flat_map(|inst| &mut inst.args) {
            *arg = map(*arg);
        }
        self.terminator.map_uses(map);
    }
}

/// A function, or a region of one that is lifted by itself.
///
/// The first block is the entry. Blocks that it does not reach are ignored.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Function {
    pub blocks: PrimaryMap<Block, BlockData>,
    pub values: PrimaryMap<Value, ValueData>,
    pub objects: BTreeMap<Symbol, Object>,
    /// Points-to sets for parameters of the entry block: a bit for each pointer that they may have been made from.
    /// Bit 0 is any global.
    pub points_to: BTreeMap<Value, u64>,
    /// The parameters of the entry block that are likely to be another one times a constant. That takes a guard.
    pub multiples: BTreeMap<Value, (Value, i64)>,
    /// No pointer but the stack pointer itself can reach the stack slots that the function addresses.
    pub private_stack: bool,
    /// The exits that seem to lead to a panic or an abort. That bears only on what is likely.
    pub aborts: Vec<Block>,
    /// Of assembly: what its compiler says of the access that each statement makes.
    pub volatility: BTreeMap<Origin, Volatility>,
    /// Whether [`Operation::fetches`] is set on any instruction.
    pub has_fetches: bool,
}

impl Function {
    pub fn entry(&self) -> Block {
        Block(0)
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    pub fn add_value(&mut self, ty: Type) -> Value {
        self.values.push(ValueData { ty, fact: None, origin: None })
    }

    /// A new value of the type and origin of `model`.
    pub fn add_value_like(&mut self, model: Value) -> Value {
        self.values.push(ValueData { fact: None, ..self.values[model] })
    }

    pub fn add_param_like(&mut self, block: Block, model: Value) -> Value {
        let value = self.add_value_like(model);
        self.blocks[block].params.push(value);
        value
    }

    /// A parameter of the entry block with these bits, or with none, an undefined one. For formats in which a constant
    /// needs no instruction.
    pub fn add_constant(&mut self, ty: Type, bits: Option<u64>) -> Value {
        let value = self.add_param(self.entry(), ty);
        self.values[value].fact = bits.map(Fact::constant);
        value
    }

    pub fn as_constant(&self, value: Value) -> Option<u64> {
        self.values[value].fact.as_ref().filter(|fact| fact.root == Root::Zero).map(|fact| fact.offset as u64)
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let value = self.add_value(ty);
        self.blocks[block].params.push(value);
        value
    }

    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    /// Appends an instruction with one result.
    pub fn append(&mut self, block: Block, op: Arc<Operation>, args: &[Value], ty: Type) -> Value {
        let result = self.add_value(ty);
        self.blocks[block].insts.push(Inst::new(op, args, &[result]));
        result
    }

    /// Drops the parameters that `keeps` turns down, and what the edges pass to them.
    pub fn retain_params(&mut self, keeps: impl Fn(Block, Value) -> bool) {
        for block in self.blocks.keys() {
            let mut terminator = std::mem::take(&mut self.blocks[block].terminator);
            for Edge { to, args } in terminator.edges_mut() {
                let mut params = self.blocks[*to].params.iter();
                args.retain(|_| params.next().is_none_or(|&param| keeps(*to, param)));
            }
            self.blocks[block].terminator = terminator;
        }
        for (block, data) in &mut self.blocks {
            data.params.retain(|&param| keeps(block, param));
        }
    }

    /// `None` unless it is an access of assembly.
    pub fn volatility_of(&self, inst: &Inst) -> Option<Volatility> {
        self.volatility.get(&inst.origin?).copied()
    }

    /// The reload that makes this value, if one does.
    pub fn reload_of(&self, value: Value) -> Option<&Inst> {
        // No other function has reloads, so this saves the search.
        if !self.private_stack && !self.has_fetches {
            return None;
        }
        let mut insts = self.blocks.values().flat_map(|data| &data.insts);
        insts.find(|inst| inst.results.first() == Some(&value)).filter(|inst| inst.op.is_reload())
    }

    /// Whether the flags hold something on entry, such as a carry.
    pub fn receives_flags(&self) -> bool {
        self.blocks[self.entry()].params.iter().any(|&param| self.ty(param) == Type::Flags)
    }

    pub fn successors(&self, block: Block) -> impl Iterator<Item = Block> + '_ {
        self.blocks[block].terminator.edges().iter().map(|edge| edge.to)
    }
}
