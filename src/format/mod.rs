//! The formats that are read and written.

pub(crate) mod arm;
mod integer;
pub(crate) mod llvm;
pub(crate) mod spirv;
mod timetable;

pub(crate) use timetable::{Change, states_schedule};
