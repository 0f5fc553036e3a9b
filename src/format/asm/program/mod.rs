//! What the statements of a whole file make up: symbols, functions with their control flow, live registers and frames.

pub(super) mod convention;
pub(super) mod cycles;
mod describe;
pub(super) mod errata;
mod file;
pub(super) mod frame;
mod hidden;
mod link;
pub(super) mod liveness;
pub(super) mod routine;
pub(super) mod scopes;
pub(super) mod stack;
pub(super) mod symbols;
pub(super) mod unwind_table;
mod uses;

pub(crate) use file::Program;
