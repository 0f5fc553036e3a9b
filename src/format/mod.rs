//! The formats that are read and written.

pub(crate) mod arm;
pub(crate) mod spirv;
mod timetable;
