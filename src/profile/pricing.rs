//! Issues executed instructions on the simulator, with registers in place of values.

use std::sync::Arc;

use smallvec::SmallVec;

use super::listing::ListedLine;
use crate::ir::Operation;
use crate::isa::interface::{Flow, Instruction, InstructionKind};
use crate::machine::{Core, Cpu, Cycle, Cycles, Output, Register, RegisterSet, Timed, Timing};
use crate::profile_data::Spent;

/// A [`Cycle`] has 32 bits, so a long run starts counting again from here.
const REBASE_AT: Cycle = Cycle(1 << 28);

/// An instruction with its place in the timing.
#[derive(Clone)]
pub(super) struct PricedInstruction {
    pub op: Arc<Operation>,
    pub timed: Timed,
    pub reads: SmallVec<[Register; 4]>,
    pub writes: SmallVec<[(Register, Output); 2]>,
    pub is_unknown: bool,
    is_load: bool,
    /// Whether it is taken: always, never, or unless the next instruction follows it.
    is_taken: Option<bool>,
}

impl PricedInstruction {
    pub fn new(timing: &Timing, line: &ListedLine, instruction: Option<&Instruction>) -> PricedInstruction {
        let Some(instruction) = instruction else {
            let op = Arc::new(Operation { class: "default".into(), ..Operation::default() });
            let timed = timing.timed(&op);
            let (reads, writes) = Default::default();
            return PricedInstruction { op, timed, reads, writes, is_unknown: true, is_load: false, is_taken: None };
        };

        let Instruction { op, reads, writes, flow, kind, .. } = instruction;
        let mut op = op.clone();
        if line.bytes == 2 && !matches!(kind, InstructionKind::IfThen(_)) {
            Arc::make_mut(&mut op).class.to_mut().push_str(".short");
        }
        let timed = timing.timed(&op).as_executed();
        let is_taken = match flow {
            Flow::Next => Some(false),
            Flow::Branch(..) => None,
            _ if op.predication.is_some() => None,
            _ => Some(true),
        };
        PricedInstruction {
            timed,
            reads: reads.clone(),
            writes: writes
                .iter()
                .enumerate()
                .map(|(at, &register)| (register, timing.output(&op, timed, at)))
                .collect(),
            is_unknown: false,
            is_load: op.class.starts_with("load"),
            is_taken,
            op,
        }
    }

    /// The cycle in which its last operand arrives, and whether a load makes that.
    pub fn ready(&self, timing: &Timing, producers: &Producers) -> (Cycle, bool) {
        let mut latest = (Cycle::START, false);
        for (arg, register) in self.reads.iter().enumerate() {
            for made in producers[usize::from(register.first)..][..register.width.into()].iter().flatten() {
                let arrives = made.issued + timing.argument_delay(made.output, &self.op, self.timed, arg);
                latest = latest.max((arrives, made.is_load));
            }
        }
        latest
    }

    pub fn record(&self, issued: Cycle, producers: &mut Producers) {
        for &(register, output) in &self.writes {
            let made = Producer { issued, output, is_load: self.is_load };
            producers[usize::from(register.first)..][..register.width.into()].fill(Some(made));
        }
    }
}

/// Marks the neighbours that the core fuses. There is a line for each instruction.
pub(super) fn fuse(cpu: &Cpu, lines: &[ListedLine], instructions: &mut [PricedInstruction]) {
    for at in 1..instructions.len() {
        let [.., first, second] = &mut instructions[..=at] else { continue };
        let [(register, output)] = &mut first.writes[..] else { continue };
        let overwrites = second.writes.first().is_some_and(|(own, _)| own == register);
        let mut fusions =
            cpu.fusions().iter().filter(|fusion| fusion.joins(lines[at - 1].mnemonic(), lines[at].mnemonic()));
        if second.reads.contains(register) && fusions.any(|fusion| overwrites || !fusion.same_register) {
            *output = Output::AT_ONCE;
            Timed::fuse(&mut first.timed, &mut second.timed);
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Producer {
    issued: Cycle,
    output: Output,
    is_load: bool,
}

/// The last instruction to write each register unit.
pub(super) type Producers = [Option<Producer>; RegisterSet::CAPACITY];

/// One thread's core.
pub(super) struct Pipe<'t> {
    timing: &'t Timing,
    core: Core<'t>,
    producers: Producers,
    last_issue: Cycle,
}

impl<'t> Pipe<'t> {
    pub fn new(timing: &'t Timing) -> Self {
        Pipe { timing, core: Core::new(timing), producers: [None; _], last_issue: Cycle::START }
    }

    /// A stall is charged to the instruction that waits.
    #[inline]
    pub fn issue(&mut self, instruction: &PricedInstruction, spent: &mut Spent) {
        let now = self.core.cycle();
        let (ready, is_for_load) = instruction.ready(self.timing, &self.producers);
        let issued = self.core.issue(instruction.timed, ready);
        instruction.record(issued, &mut self.producers);
        self.last_issue = issued;

        spent.instructions += 1;
        spent.cycles += (self.core.cycle() - now) as u64;
        let waited = (issued - now).max(0) as u64;
        if issued > ready {
            // On a core with several slots, to miss the rest of a cycle is no stall.
            spent.stalls.unit += waited.saturating_sub((self.timing.issue_width > 1).into());
        } else if is_for_load {
            spent.stalls.load += waited;
        } else {
            spent.stalls.result += waited;
        }
    }

    /// Leaves a block whose `last` instruction has just issued.
    pub fn leave(&mut self, last: &PricedInstruction, goes_straight_on: bool, spent: &mut Spent) {
        if last.is_taken.unwrap_or(!goes_straight_on) {
            let now = self.core.cycle();
            self.core.take_branch(self.last_issue);
            let lost = (self.core.cycle() - now) as u64;
            spent.cycles += lost;
            spent.stalls.taken_branch += lost;
        }

        if self.core.cycle() >= REBASE_AT {
            let passed: Cycles = self.core.cycle() - Cycle::START;
            self.core = self.core.rebased();
            for made in self.producers.iter_mut().flatten() {
                // What is this old has long arrived.
                made.issued = Cycle((made.issued - passed).0.max(-REBASE_AT.0));
            }
        }
    }
}
