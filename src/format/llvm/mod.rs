//! LLVM IR as text.
//!
//! ```text
//! bytes -> tokens -> the statements of each function -> the IR -> (passes) -> text -> bytes
//! ```
//!
//! Only functions in which a loop changes are written anew. All other text comes back byte for byte.

mod attributes;
mod body;
mod editor;
mod hints;
mod layout;
mod lex;
mod library_calls;
mod lift;
mod loop_unit;
mod metadata;
mod module;
mod nest_target;
mod parse;
mod schedule_comments;
mod statement;
mod target;
#[cfg(test)]
mod tests;
mod types;
mod write;

pub(crate) use body::Body;
pub(crate) use editor::Editor;
pub(crate) use lift::Lifted;
pub(crate) use loop_unit::Intrinsics;
pub(crate) use module::Module;
pub(crate) use write::Changes;
