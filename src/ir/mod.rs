//! The SSA form that every format is lifted into.
//!
//! Blocks take parameters in place of phis. An instruction is one instruction of its format; what the analyses may
//! know about it is stated in its [`Operation`]. There are no opcodes: a pass sees each result's [`Meaning`], the
//! memory [`Access`] and the [`Effect`], and carries the spelling along for the format's writer.

mod condition;
mod evaluate;
mod formula;
mod function;
mod marks;
mod operation;
#[cfg(test)]
mod parse;
mod print;
#[cfg(test)]
mod tests;

pub(crate) use condition::{Condition, FlagTest, Predicate, Test};
pub(crate) use evaluate::Scalar;
pub(crate) use formula::Formula;
pub(crate) use function::{
    Block, BlockData, Edge, Fact, Function, Inst, Object, Origin, Root, Terminator, Type, Value, Values,
};
pub(crate) use marks::{Hints, Marks, StructuredConstruct};
pub(crate) use operation::{
    Access, AccessKind, BinaryOp, Effect, IMPLICIT, Linear, List, Meaning, MemoryInfo, NoOverflow, Operand, Operation,
    Predication, Restriction, Role, Symbol, Term, UnderlyingObject, mask, sign_extend,
};
