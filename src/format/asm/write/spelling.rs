//! Instructions with their registers, as lines of assembly.

use super::AsmWriter;
use crate::format::asm::parse::decoder::decode;
use crate::ir::{Inst, Operation, Origin, Value};
use crate::isa::interface::pair::is_pair;
use crate::isa::interface::{Instruction, Isa, Mode, Opener, Within};
use crate::machine::{Register, RegisterSet};
use crate::regalloc::Assignment;
use crate::remark::{Bug, Failure, Reason};

pub(super) struct AsmLine {
    pub text: String,
    pub bytes: u8,
    /// The statement that it stands for, or opens a block for.
    pub origin: Option<Origin>,
    /// It opens a block of predicated instructions.
    pub opens_block: bool,
    /// It does nothing else.
    pub only_opens: bool,
}

impl AsmLine {
    /// A line that stands for no statement.
    pub fn of(isa: Isa, mode: Mode, text: &str) -> AsmLine {
        let bytes = isa.fixed_size.or_else(|| Some(decode(isa, text, mode)?.bytes)).unwrap_or(4);
        AsmLine::new(text.into(), bytes, None)
    }

    pub fn new(text: String, bytes: u8, origin: Option<Origin>) -> AsmLine {
        AsmLine { text, bytes, origin, opens_block: false, only_opens: false }
    }
}

/// An instruction's text, and the registers that it was given.
struct Spelled {
    text: String,
    args: Vec<Register>,
    results: Vec<Register>,
}

impl AsmWriter<'_> {
    /// The instructions, with the openers that they need, and one for the operation that `follows` them.
    pub(super) fn spelled(
        &self,
        mode: Mode,
        insts: &[Inst],
        assignment: &Assignment,
        follows: Option<&Operation>,
    ) -> Result<Vec<AsmLine>, Failure> {
        let insts: Vec<&Inst> = insts.iter().filter(|inst| !inst.op.is_implicit()).collect();
        let ops: Vec<&Operation> = insts.iter().map(|inst| &*inst.op).chain(follows).collect();
        let mut lines = Vec::new();
        for (index, opener) in self.program.isa().openers(&ops, mode).into_iter().enumerate() {
            let mut line = match insts.get(index) {
                Some(pair) if is_pair(&pair.op) => {
                    lines.extend(self.lines_of_pair(mode, pair, assignment)?);
                    continue;
                }
                Some(inst) => Some(self.line_for(mode, inst, assignment)?),
                // The operation that follows is in the text already.
                None => None,
            };
            match (opener, &mut line) {
                (Opener::Line(text), line) => lines.push(AsmLine {
                    origin: line.as_ref().and_then(|line| line.origin),
                    opens_block: true,
                    only_opens: true,
                    ..AsmLine::of(self.program.isa(), mode, &text)
                }),
                (Opener::Fused { mnemonic, replacement }, Some(line)) => {
                    line.text = self.respelled(insts[index], assignment).text.replacen(mnemonic, &replacement, 1);
                    line.opens_block = true;
                }
                _ => {}
            }
            lines.extend(line);
        }
        Ok(lines)
    }

    fn respelled(&self, inst: &Inst, assignment: &Assignment) -> Spelled {
        let registers = |values: &[Value]| values.iter().filter_map(|&value| assignment.registers[value]).collect();
        let args: Vec<Register> = registers(&inst.args);
        let results: Vec<Register> = registers(&inst.results);
        Spelled { text: self.program.isa().spell(&inst.op, &args, &results), args, results }
    }

    /// Reading the text back refuses the choices that no restriction rules out, such as a write-back store of its own
    /// base.
    fn line_for(&self, mode: Mode, inst: &Inst, assignment: &Assignment) -> Result<AsmLine, Failure> {
        let isa = self.program.isa();
        let Spelled { text, args, results } = self.respelled(inst, assignment);
        let block = inst.op.predication.map_or(Within::Nothing, |predication| isa.block_for(predication, mode));
        let read = decode(isa, &text, mode.in_block(block)).ok_or(Reason::Registers)?;
        if !uses_only(isa, &read, &inst.op, &args, &results) {
            return Err(Bug(format!("`{text}` does not use the registers that it was given")).into());
        }
        self.line_reading_as(text, &read, inst.origin)
    }

    /// A pair has the origin of its last line, and no condition.
    fn lines_of_pair(&self, mode: Mode, pair: &Inst, assignment: &Assignment) -> Result<Vec<AsmLine>, Failure> {
        let mut lines = Vec::new();
        let mut origin = pair.origin;
        for text in self.respelled(pair, assignment).text.rsplit('\n') {
            let read = decode(self.program.isa(), text, mode.outside_blocks()).ok_or(Reason::Registers)?;
            lines.insert(0, self.line_reading_as(text.into(), &read, origin)?);
            origin = origin.and_then(|at| self.instruction_before(at));
        }
        Ok(lines)
    }

    fn instruction_before(&self, at: Origin) -> Option<Origin> {
        let mut earlier = (0..at.as_u32()).rev().map(Origin::from_u32);
        earlier.find(|&at| self.program.source.statements[at].instruction().is_some())
    }

    /// An instruction that is as it was keeps its text.
    fn line_reading_as(&self, text: String, read: &Instruction, origin: Option<Origin>) -> Result<AsmLine, Failure> {
        let Some(at) = origin else {
            if self.program.isa().needs_special_relocation(&text, self.program.may_be_apple) {
                return Err(Reason::Anchored.into());
            }
            return Ok(AsmLine::new(text, read.bytes, None));
        };
        let statement = &self.program.source.statements[at];
        let is_unchanged = statement.instruction().is_some_and(|old| {
            old.op.spelling == read.op.spelling
                && old.reads == read.reads
                && old.writes == read.writes
                && old.kind == read.kind
                && old.bytes == read.bytes
        });
        Ok(AsmLine::new(if is_unchanged { statement.text.into() } else { text }, read.bytes, origin))
    }
}

/// Where registers overlap, an instruction may name parts of its values, keep a result that it does not read, and set dead flags.
fn uses_only(isa: Isa, read: &Instruction, op: &Operation, args: &[Register], results: &[Register]) -> bool {
    // The slot of a spilled value has the stack pointer in its spelling.
    let is_slot = op.access.as_ref().is_some_and(|it| it.address.terms.is_empty() && it.address.symbol.is_none());
    let reads = read.reads.strip_suffix(&[isa.stack]).filter(|_| is_slot).unwrap_or(&read.reads);
    if !isa.has_overlapping_registers {
        return reads == args && read.writes[..] == *results;
    }
    let units = |registers: &[Register]| registers.iter().copied().collect::<RegisterSet>();
    let keeps = op.predication.is_some() || op.unfinished > 0;
    let kept = if keeps { units(results) | isa.statuses() } else { RegisterSet::EMPTY };
    (units(reads) - units(args) - kept).is_empty() && (units(&read.writes) - units(results) - isa.statuses()).is_empty()
}
