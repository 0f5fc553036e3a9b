//! What the passes may ask of a format.

use std::sync::Arc;

use super::{Register, RegisterSet};
use crate::ir::{Block, Condition, Formula, Function, Inst, Linear, Meaning, Operation, Predicate, Type, Value};

/// The right side of a comparison.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Side {
    Value(Value),
    Constant(i64),
}

/// Writes new integer code in a format's own instructions.
pub(crate) trait Target {
    /// The bits of an address, which is also the widest that it computes in.
    fn word(&self) -> u8 {
        64
    }

    /// Appends instructions that compute `meaning` of `args`, and returns the result, which may be one of `args`.
    ///
    /// The meaning is any `Linear`, or a `Binary` with a constant right side. Flags are left as they are. A
    /// target with no flags also takes a `Compare` and a `Select`.
    fn compute(&self, function: &mut Function, block: Block, meaning: &Meaning, args: &[Value]) -> Value;

    /// Appends what it takes to branch on `lhs predicate rhs`, in the low `width` bits of both sides.
    ///
    /// A test for zero leaves the flags as they are where the machine can. The default is for a target with no flags.
    fn compare(
        &self,
        function: &mut Function,
        block: Block,
        predicate: Predicate,
        width: u8,
        lhs: Value,
        side: Side,
    ) -> Condition {
        let (rhs, args) = match side {
            Side::Value(rhs) => (Linear::offset(width, 1, 0), vec![lhs, rhs]),
            Side::Constant(constant) => (Linear::constant(width, constant), vec![lhs]),
        };
        let meaning = Meaning::Compare(predicate, Linear::offset(width, 0, 0), rhs);
        Condition::holds(self.compute(function, block, &meaning, &args))
    }
}

/// What a hardware loop is made of, and what it may hold. One with a call in it is never offered.
#[derive(Clone)]
pub(crate) struct LoopUnit {
    /// Makes the counter from a number of trips, which is at least one and fits a word.
    pub start: Arc<Operation>,
    /// Takes one off the counter, for a branch on [`crate::ir::Test::Counter`].
    pub step: Arc<Operation>,
    /// Where the counter is kept. There is one, so hardware loops do not nest.
    pub counter: Register,
}

/// What a hardware loop is made of before registers are assigned. The counter is a value, or is hidden.
pub(crate) trait LoopIntrinsics {
    /// Appends what sets the counter. With `tests`, that also tells whether the count is above zero.
    fn start(&self, function: &mut Function, block: Block, count: Value, tests: bool) -> Counting;

    /// Appends to a block of the loop `body` what takes a step off the counter, and tells whether anything is left.
    fn step(&self, function: &mut Function, body: &[Block], block: Block, counter: Option<Value>) -> Counting;

    /// What the instruction has to do with the counter, if anything.
    fn use_by(&self, function: &Function, inst: &Inst) -> Option<CounterUse>;

    /// The instruction in a form that may stand wherever its arguments are known, if it has one result and cannot trap.
    fn movable(&self, inst: &Inst) -> Option<Inst>;
}

/// The results of a [`LoopIntrinsics`] operation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Counting {
    pub counter: Option<Value>,
    /// A Boolean: whether another iteration follows.
    pub goes_on: Option<Value>,
}

/// What an instruction has to do with the hardware counter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum CounterUse {
    Starts,
    Steps,
    /// It is a call, or will become one.
    Clobbers,
    /// It switches off the lanes past the last element, which a counter of elements could do in its place.
    Masks,
}

/// Which of an instruction's encodings is wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Encoding {
    /// The smallest, which may set flags that the instruction does not.
    Smallest,
    /// The smallest that has the same results.
    Small,
    /// The smallest that does not set the flags.
    Quiet,
}

/// One instruction of a sequence that stands for another.
#[derive(Clone)]
pub(crate) struct Step {
    pub op: Arc<Operation>,
    /// Indices into the other's arguments, followed by the one result of each earlier step.
    pub args: Vec<usize>,
    pub ty: Type,
}

/// A target whose loop nests can be taken apart and written again. It need have no registers.
pub(crate) trait NestTarget: Target {
    /// The same access, made at `pointer + offset` with no write-back, if one instruction can.
    ///
    /// Its arguments are those of `op` whose role is not `Address`, then the pointer. Its results are those of `op`
    /// less the updated pointer.
    fn readdress(&self, op: &Operation, offset: i64) -> Option<Arc<Operation>>;

    /// Appends the product of two words, modulo the word.
    fn multiply(&self, function: &mut Function, block: Block, sides: [Value; 2]) -> Value;

    /// Of the operation's first results, where no [`Meaning`] can say what they are.
    fn formulas(&self, op: &Operation) -> Vec<Formula>;

    /// Whether an access moves the low bytes of a register unchanged. A load then clears the rest.
    fn moves_register(&self, op: &Operation) -> bool;

    /// Where the first result is a scalar in a wider vector register: the bits above which it leaves zeros.
    fn scalar_bits(&self, _: &Operation) -> Option<u8> {
        None
    }

    /// Of an access that [`NestTarget::readdress`] has made and that moves two registers: the one that moves the first.
    fn half_of_pair(&self, op: &Operation) -> Option<Arc<Operation>>;

    /// The access that does twice what this one does, on the bytes from `pointer + offset` on, if that is worth having.
    fn pair_of(&self, _: &Operation, _offset: i64) -> Option<Arc<Operation>> {
        None
    }

    /// A load and a store of the word that a pointer points to.
    fn word_accesses(&self) -> Option<[Arc<Operation>; 2]> {
        None
    }

    /// The quotient of two words without signs, where one instruction makes it.
    fn division(&self) -> Option<Arc<Operation>> {
        None
    }

    /// Takes one off a word and sets the flags by the result, where no branch back can test a register.
    fn decrement(&self) -> Option<Arc<Operation>> {
        None
    }
}

/// A target for nests whose values have types and no registers. A pointer is no integer there, and keeps its object.
pub(crate) trait TypedTarget: NestTarget {
    /// Whether values of this type are addresses that accesses take.
    fn is_pointer(&self, ty: Type) -> bool;

    /// Appends what moves a pointer by a word of bytes. The result may be another type of pointer.
    fn moved(&self, function: &mut Function, block: Block, pointer: Value, bytes: Value) -> Value;

    /// Appends what gives the value this type, with zeros for any new bits. No integer becomes a pointer.
    fn converted(&self, function: &mut Function, block: Block, value: Value, ty: Type) -> Option<Value>;

    /// Appends what makes one fixed value of it, even if it is undefined or poison.
    fn frozen(&self, function: &mut Function, block: Block, value: Value) -> Value;

    /// The operation for copies of an instruction that is no barrier. Two with one spelling do the same, and an access
    /// claims nothing that would be false of another of the nest's `accesses` to its address.
    fn detached(&self, inst: &Inst, accesses: &[&Inst]) -> Option<Arc<Operation>>;
}

/// A target with registers and encodings.
pub(crate) trait Machine: NestTarget {
    /// The registers that can hold a value of this type, in encoding order: neighbours here may form a list.
    fn registers(&self, ty: Type) -> &'static [Register];

    /// Copies a whole register of this type, where the machine can.
    fn copy(&self, ty: Type) -> Option<Arc<Operation>>;

    /// `pointer + offset`, if one instruction can compute it.
    fn add_offset(&self, offset: i64) -> Option<Arc<Operation>>;

    /// Whether a list may run on from the last register of its class to the first.
    fn lists_wrap(&self) -> bool {
        true
    }

    /// How many cycles of stores it takes to save these registers, and of loads to restore them.
    fn transfers(&self, saved: RegisterSet) -> (usize, usize) {
        let pairs = saved.len().div_ceil(2) as usize;
        (2 * pairs, 4 * pairs)
    }

    /// A load and a store of a word, so far above the stack pointer. That is no operand of theirs.
    fn slot_accesses(&self, offset: i64) -> [Arc<Operation>; 2] {
        unreachable!("only a machine with a stack is asked for a slot at {offset}")
    }

    /// The instructions of a hardware loop, if the machine has them.
    fn loop_unit(&self) -> Option<LoopUnit> {
        None
    }

    /// Whether [`Machine::encoded`] may give smaller encodings.
    fn has_short_forms(&self) -> bool {
        false
    }

    /// The operation in the encoding that these registers lead to, where that is not the usual one. It may gain a last
    /// result, the flags, where the encoding sets them.
    fn encoded(
        &self,
        _op: &Operation,
        _args: &[Register],
        _results: &[Register],
        _wish: Encoding,
    ) -> Option<Arc<Operation>> {
        None
    }

    /// A multiply-accumulate with these types of arguments as a multiplication and an addition that give the same bits.
    /// The last step makes its result.
    fn split(&self, _op: &Operation, _args: &[Type]) -> Option<Vec<Step>> {
        None
    }
}
