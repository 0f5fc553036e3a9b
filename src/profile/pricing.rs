//! Executed instructions as the simulator takes them, with registers in place of values.

use std::sync::Arc;

use smallvec::SmallVec;

use super::listing::ListedLine;
use super::predictor::{BranchTarget, PredictedBranch};
use crate::ir::Operation;
use crate::isa::interface::{Flow, Instruction, InstructionKind};
use crate::machine::{Cpu, Cycle, Cycles, Output, Register, RegisterSet, Timed, Timing};
/// An instruction with its place in the timing.
#[derive(Clone)]
pub(super) struct PricedInstruction {
    pub op: Arc<Operation>,
    pub timed: Timed,
    pub reads: SmallVec<[Register; 4]>,
    pub writes: SmallVec<[(Register, Output); 2]>,
    pub is_unknown: bool,
    is_load: bool,
    /// `None` if it is no branch.
    pub site: Option<PredictedBranch>,
    /// Of its last byte.
    pub address: u64,
}

fn site(line: &ListedLine, instruction: &Instruction) -> Option<PredictedBranch> {
    let is_backward = line.target().is_some_and(|target| target <= line.address);
    let target = match instruction.flow {
        Flow::Next | Flow::Trap => return None,
        Flow::Return => BranchTarget::Return,
        Flow::Indirect | Flow::Call(None) => BranchTarget::Register,
        _ if is_backward => BranchTarget::Backward,
        _ => BranchTarget::Forward,
    };
    let is_conditional = matches!(instruction.flow, Flow::Branch(..)) || instruction.op.predication.is_some();
    Some(PredictedBranch { target, is_conditional, is_call: matches!(instruction.flow, Flow::Call(_)) })
}

impl PricedInstruction {
    pub fn new(timing: &Timing, line: &ListedLine, instruction: Option<&Instruction>) -> PricedInstruction {
        let address = line.end().saturating_sub(1);
        let Some(instruction) = instruction else {
            let op = Arc::new(Operation { class: "default".into(), ..Operation::default() });
            let timed = timing.timed(&op);
            let (reads, writes) = Default::default();
            return PricedInstruction {
                op,
                timed,
                reads,
                writes,
                is_unknown: true,
                is_load: false,
                site: None,
                address,
            };
        };
        let Instruction { op, reads, writes, kind, .. } = instruction;
        let mut op = op.clone();
        if line.bytes == 2 && !matches!(kind, InstructionKind::IfThen(_)) {
            Arc::make_mut(&mut op).class.to_mut().push_str(".short");
        }
        let timed = timing.timed(&op).as_executed();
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
            site: site(line, instruction),
            address,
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

impl Producer {
    /// Follows a core that has started to count again. What is older than the `passed` cycles has long arrived.
    pub fn rebase(&mut self, passed: Cycles) {
        self.issued = Cycle((self.issued - passed).0.max(-passed));
    }
}

/// The last instruction to write each register unit.
pub(super) type Producers = [Option<Producer>; RegisterSet::CAPACITY];
