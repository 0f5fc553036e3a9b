//! Puts integers aside on the stack while a nest's inner loops need their registers.
//!
//! A spilled value is stored where it is made, and loaded in each other block that reads it.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{FlowGraph, Liveness, find_loops};
use crate::ir::{Block, Function, Inst, Value};
use crate::machine::{BANKS, RegisterEnv, bank};
use crate::remark::Reason;

/// How much more often a block is taken to run than one in the loop round it.
const TRIPS: u64 = 8;

pub(crate) struct Spiller<'a> {
    function: &'a mut Function,
    /// Only these may use the stack, and control comes in at the first.
    sheltered: &'a [Block],
    env: RegisterEnv<'a>,
    graph: FlowGraph,
    /// The blocks of innermost loops.
    kernels: Vec<Block>,
    frequencies: FxHashMap<Block, u64>,
    spilled: Vec<Value>,
}

impl<'a> Spiller<'a> {
    pub fn new(function: &'a mut Function, sheltered: &'a [Block], env: &RegisterEnv<'a>) -> Spiller<'a> {
        let graph = FlowGraph::of(function);
        let loops = find_loops(&graph);
        let depth = |block: Block| loops.iter().filter(|it| it.contains(block)).count() as u32;
        let frequencies = sheltered.iter().map(|&block| (block, TRIPS.pow(depth(block)))).collect();
        let kernels = loops.iter().filter(|it| it.innermost).flat_map(|it| it.blocks.iter().copied()).collect();
        Spiller { function, sheltered, env: env.saving(), graph, kernels, frequencies, spilled: Vec::new() }
    }

    /// Spills until so many integer registers are left over everywhere. Returns the bytes that all the slots take.
    pub fn leave(&mut self, unused: i32) -> Result<i64, Reason> {
        let [integers, vectors] = self.env.capacity();
        let parked = self.function.blocks[self.function.entry()].params.clone();
        loop {
            let liveness = Liveness::parking(self.function, &self.graph, self.sheltered, &parked);
            let peaks: Vec<_> = self.sheltered.iter().map(|&block| (block, self.peak(block, &liveness))).collect();
            if peaks.iter().any(|(_, peak)| peak[1] > vectors) {
                return Err(Reason::Registers);
            }
            let Some(&(block, _)) =
                peaks.iter().filter(|(_, peak)| peak[0] + unused > integers).max_by_key(|it| it.1[0])
            else {
                return Ok(self.spilled.len() as i64 * self.slot_bytes());
            };
            let costs = liveness.live_in(block).filter_map(|value| Some((self.cost(value, block, &parked)?, value)));
            let (_, value) = costs.min().ok_or(Reason::Registers)?;
            self.spill(value);
        }
    }

    fn slot_bytes(&self) -> i64 {
        i64::from(self.env.machine.word() / 8)
    }

    /// The most units of each bank that are in use at once.
    fn peak(&self, block: Block, liveness: &Liveness) -> [i32; BANKS] {
        let data = &self.function.blocks[block];
        let mut live: FxHashSet<Value> = liveness.live_out(self.function, block).collect();
        let count = |units: &mut [i32; BANKS], value: Value, sign: i32| {
            let ty = self.function.ty(value);
            if let Some(bank) = bank(ty).filter(|_| self.env.competes(value)) {
                units[bank] += sign * self.env.units(ty);
            }
        };
        let mut units = [0; BANKS];
        for &value in &live {
            count(&mut units, value, 1);
        }
        let mut peak = units;
        for inst in data.insts.iter().rev() {
            for &result in inst.results.iter().filter(|result| live.remove(result)) {
                count(&mut units, result, -1);
            }
            for &arg in inst.args.iter().filter(|&&arg| live.insert(arg)) {
                count(&mut units, arg, 1);
            }
            peak = std::array::from_fn(|bank| peak[bank].max(units[bank]));
        }
        peak
    }

    /// How often it would be stored or loaded. `None` unless that would free a register in the crowded block.
    fn cost(&self, value: Value, crowded: Block, parked: &[Value]) -> Option<u64> {
        let is_free =
            self.env.competes(value) && bank(self.function.ty(value)) == Some(0) && !self.spilled.contains(&value);
        if !is_free || !self.env.may_save {
            return None;
        }
        let mut cost = 0;
        for &block in &self.graph.order {
            let data = &self.function.blocks[block];
            let is_used = data.uses().any(|own| own == value);
            if !is_used && data.definitions().all(|own| own != value) {
                continue;
            }
            match self.frequencies.get(&block) {
                Some(_) if self.kernels.contains(&block) && self.kernels.contains(&crowded) => return None,
                Some(_) if block == crowded && self.kernels.contains(&block) => return None,
                Some(frequency) => cost += frequency * if block == crowded { TRIPS * TRIPS } else { 1 },
                None if parked.contains(&value) => {}
                None => return None,
            }
        }
        Some(cost)
    }

    fn spill(&mut self, value: Value) {
        let offset = self.spilled.len() as i64 * self.slot_bytes();
        let [load, store] = self.env.machine.slot_accesses(offset);
        self.spilled.push(value);
        let defines = |block: &Block| self.function.blocks[*block].definitions().any(|own| own == value);
        let home = self.sheltered.iter().copied().find(defines).unwrap_or(self.sheltered[0]);
        for &block in self.sheltered.iter().filter(|&&block| block != home) {
            if self.function.blocks[block].uses().all(|own| own != value) {
                continue;
            }
            let reloaded = self.function.add_value_like(value);

            let data = &mut self.function.blocks[block];
            // The step of a hardware loop has to stay with its branch.
            let first = data.insts.iter().position(|inst| inst.args.contains(&value) || inst.op.is_part_of_branch());
            data.map_uses(|own| if own == value { reloaded } else { own });
            data.insts.insert(first.unwrap_or(data.insts.len()), Inst::new(load.clone(), &[], &[reloaded]));
        }
        let insts = &mut self.function.blocks[home].insts;
        let made = insts.iter().position(|inst| inst.results.contains(&value));
        insts.insert(made.map_or(0, |made| made + 1), Inst::new(store, &[value], &[]));
    }
}
