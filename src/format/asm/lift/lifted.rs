//! Lifted code, with what it takes to put a rewrite of it back.

use cranelift_entity::SecondaryMap;

use super::outer_loop::OuterLoop;
use crate::ir::{Block, Function, Origin, Type, Value};
use crate::isa::interface::Mode;
use crate::machine::{Machine, Register, RegisterEnv, RegisterSet, bank};

pub(crate) struct LiftedRegion {
    pub function: Function,
    pub(crate) machine: Box<dyn Machine>,
    pub(crate) mode: Mode,
    pub(crate) stack_pointer: Option<Value>,
    pub(super) homes: SecondaryMap<Value, Option<Register>>,
    pub(crate) free: RegisterSet,
    pub(super) spare: RegisterSet,
    /// From the frame's address to the stack pointer, where registers may be saved.
    pub(crate) stack_offset: Option<i64>,
    /// The statements that have a short encoding.
    pub(crate) short: Vec<Origin>,
    pub(crate) routine: usize,
    /// The statements that each block's instructions came from, with those that only open a block, and any `nop` that an erratum put among them.
    pub(crate) slots: SecondaryMap<Block, Vec<Origin>>,
    /// For a whole loop.
    pub(crate) placement: Option<LoopPlacement>,
}

/// Where a lifted loop lies in its routine.
pub(crate) struct LoopPlacement {
    /// The header in the routine.
    pub header: Block,
    /// The header in the lifted function.
    pub lifted_header: Block,
    /// The routine's blocks that the loop is made of, in the order of the text.
    pub blocks: Vec<Block>,
    pub exits: Vec<LoopExit>,
    /// The lanes of a vector, where the loop is tail-predicated.
    pub lanes: Option<u8>,
    /// No other rewrite touches the code that leads to it.
    pub alone: bool,
    /// The last block before the header that ends in a transfer, unless it is in a loop that this one is not in: a fast
    /// path of that loop would come here without running it.
    pub guard: Option<Block>,
    pub outer: Option<OuterLoop>,
}

/// A way out of a lifted loop.
#[derive(Clone, Copy)]
pub(crate) struct LoopExit {
    /// The block of the lifted function that stands for it.
    pub lifted: Block,
    /// A block of the routine that leaves the loop, and its successor outside.
    pub from: Block,
    pub to: Block,
}

impl LoopPlacement {
    /// The exit that this lifted block stands for.
    pub fn exit(&self, lifted: Block) -> Option<LoopExit> {
        self.exits.iter().copied().find(|exit| exit.lifted == lifted)
    }
}

impl LiftedRegion {
    pub fn register_env(&self) -> RegisterEnv<'_> {
        let mut types: Vec<Type> = self.function.values.values().map(|value| value.ty).collect();
        types.dedup();
        types.retain(|&ty| bank(ty).is_some());
        let usable = types.into_iter().flat_map(|ty| self.machine.registers(ty)).copied().collect();
        RegisterEnv {
            machine: &*self.machine,
            homes: self.homes.clone(),
            free: self.free,
            spare: self.spare,
            may_save: self.stack_offset.is_some(),
            usable,
            short: &self.short,
        }
    }
}
