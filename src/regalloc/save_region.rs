//! The blocks round which registers are kept on the stack: they are saved on the way in, and restored on each way out.

use super::Registers;
use crate::analysis::{FlowGraph, Liveness};
use crate::ir::{Block, Function, Value};
use crate::machine::{RegisterEnv, RegisterSet, bank};

/// Control comes in at the first block alone, and each way out is a jump that passes nothing.
#[derive(Clone, Default)]
pub(super) struct SaveRegion {
    pub blocks: Vec<Block>,
    /// Values from before the blocks that are wanted after them, and may lend their registers meanwhile.
    pub parked: Vec<Value>,
}

impl SaveRegion {
    pub fn new(blocks: &[Block]) -> SaveRegion {
        SaveRegion { blocks: blocks.to_vec(), parked: Vec::new() }
    }

    pub fn holds(&self, block: Block) -> bool {
        self.blocks.contains(&block)
    }

    /// The blocks that control comes to when it leaves.
    pub fn exits<'a>(&'a self, function: &'a Function) -> impl Iterator<Item = Block> + 'a {
        self.blocks.iter().flat_map(|&block| function.successors(block)).filter(|&to| !self.holds(to))
    }

    pub fn liveness(&self, function: &Function) -> Liveness {
        Liveness::parking(function, &FlowGraph::of(function), &self.blocks, &self.parked)
    }

    /// Parks whatever can be, and says whether there is anything.
    pub fn park(&mut self, function: &Function, env: &RegisterEnv) -> bool {
        let Some(&first) = self.blocks.first() else { return false };
        let liveness = self.liveness(function);
        let passes_through = |&value: &Value| {
            let wanted = || self.exits(function).map(|exit| liveness.live_in(exit).any(|own| own == value));
            // A variable that only a failed guard hands on must leave its register to its own later values.
            let is_variable = env.homes[value].is_some_and(|home| env.free.contains(home));
            wanted().any(|it| it) && (!is_variable || wanted().all(|it| it)) && bank(function.ty(value)).is_some()
        };
        self.parked = liveness.live_in(first).filter(passes_through).collect();
        !self.parked.is_empty()
    }

    /// The registers that the blocks write although someone else has a use for them.
    pub fn saved(&self, function: &Function, registers: &Registers, env: &RegisterEnv) -> RegisterSet {
        let insts = self.blocks.iter().flat_map(|&block| &function.blocks[block].insts);
        let written: RegisterSet = insts.flat_map(|inst| &inst.results).filter_map(|&value| registers[value]).collect();
        let lent: RegisterSet = self.parked.iter().filter_map(|&value| registers[value]).collect();
        written & ((env.spare - env.free) | lent)
    }
}
