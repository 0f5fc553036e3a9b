//! The formats that are read and written.

pub(crate) mod arm;
mod integer;
pub(crate) mod llvm;
pub(crate) mod spirv;
mod text;
mod timetable;

use std::ops::Range;

use cranelift_entity::EntityRef;

use crate::ir::Origin;
pub(crate) use timetable::{Change, states_schedule};

fn origins(indices: Range<usize>) -> impl DoubleEndedIterator<Item = Origin> + Clone {
    indices.map(Origin::new)
}
