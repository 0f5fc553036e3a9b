//! LLVM IR as text.
//!
//! ```text
//! bytes -> tokens -> the statements of each function -> the IR -> (passes) -> text -> bytes
//! ```
//!
//! Only functions in which a loop changes are written anew. All other text comes back byte for byte.

mod attributes;
mod body;
mod cursor;
mod editor;
mod effect;
mod hints;
mod instruction;
mod layout;
mod legalize;
mod lexer;
mod lift;
mod links;
mod loop_unit;
mod meaning;
mod metadata;
mod module;
mod naming;
mod provenance;
mod records;
mod schedule_comments;
mod scopes;
mod sense;
mod statement;
mod target;
#[cfg(test)]
mod tests;
mod types;
mod write;

pub(crate) use body::Body;
pub(crate) use editor::{Editor, Manner};
pub(crate) use lift::Lifted;
pub(crate) use loop_unit::Intrinsics;
pub(crate) use module::Module;
