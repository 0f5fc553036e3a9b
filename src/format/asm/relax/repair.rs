//! Edits that give a short reference more reach: another spelling, a pool of its own, or a table of wider entries.
//!
//! ```text
//! vldr s0, pool   =>   vldr s0, here             .byte (.L5-.L4)/2   =>   .2byte (.L5-.L4)/2
//!                      b onward
//!                here: .word ...
//! ```

use cranelift_entity::EntityRef;

use crate::format::asm::program::routine::locate;
use crate::format::asm::write::AsmWriter;
use crate::format::asm::write::patch::{Patch, PatchPart};
use crate::format::text::Edit;
use crate::ir::Origin;
use crate::isa::interface::{DirectiveClass, Flow, Instruction, Relaxation, RelaxationSite};

struct Repair {
    edits: Vec<Edit>,
    added_bytes: i64,
    /// The last statement that it changes.
    last: Origin,
}

impl AsmWriter<'_> {
    /// What frees the statement, an instruction or the first entry of a table, from the limit on its reach.
    pub(super) fn repair(&self, at: Origin) -> Option<Patch> {
        let statement = &self.program.source.statements[at];
        if statement.inline || self.program.isa().obstacle(statement.mode).is_some() {
            return None;
        }
        let Repair { edits, added_bytes, last } = match statement.instruction() {
            Some(instruction) => self.relax(at, instruction)?,
            None if statement.is_wide_data() => self.align_data(at)?,
            None => self.widen_table(at)?,
        };
        let parts = vec![PatchPart { moves: None, grows: at..=last, bytes: added_bytes }];
        Some(Patch { added_bytes, parts, ..Patch::of(edits) })
    }

    fn relax(&self, at: Origin, instruction: &Instruction) -> Option<Repair> {
        let program = self.program;
        let statement = &program.source.statements[at];
        let are_flags_live = || {
            let (index, block) = locate(&program.routines, at)?;
            Some(program.liveness.live_out(index, block).touches(program.isa().flags))
        };
        let onward = format!("{}_on", self.label_prefix(at, "on"));
        let site = RelaxationSite {
            text: statement.text,
            instruction,
            mode: statement.mode,
            are_flags_live: &are_flags_live,
            onward: &onward,
        };
        match program.isa().relaxation(&site)? {
            Relaxation::OwnPool => self.copy_literal(at),
            Relaxation::Respelled { part, text, added_bytes, needs_onward_label } => {
                let mut edits = vec![self.replace_within(at, part, &text)];
                if needs_onward_label {
                    edits.push(self.insert_after(at, &format!("{onward}:\n")));
                }
                Some(Repair { edits, added_bytes, last: at })
            }
        }
    }

    /// The hand-written instruction that this data follows with no alignment between them, where instructions may be
    /// shorter than a word. The data is then aligned only by luck.
    pub(super) fn unaligned_code_before(&self, data: Origin) -> Option<Origin> {
        let source = &self.program.source;
        let own = &source.statements[data];
        if source.compiled || !own.is_data() || !source.isa.has_short_encodings(own.mode) {
            return None;
        }
        let mut earlier =
            (0..data.index()).rev().map(Origin::new).take_while(|&at| source.statements[at].section == own.section);
        let last =
            earlier.find(|&at| source.statements[at].emits() || source.statements[at].is(DirectiveClass::Align))?;
        source.instruction(last).is_some().then_some(last)
    }

    /// Not after a call or a computed jump, which may find the data by where it is.
    fn align_data(&self, data: Origin) -> Option<Repair> {
        let source = &self.program.source;
        let last = self.unaligned_code_before(data)?;
        if !matches!(source.instruction(last)?.flow, Flow::Jump(_) | Flow::Return) {
            return None;
        }
        let label = (last.index()..data.index()).map(Origin::new).find(|&at| source.statements[at].is_label());
        let edits = vec![self.insert_before(label.unwrap_or(data), "\t.p2align\t2\n")];
        Some(Repair { edits, added_bytes: 2, last: data })
    }

    fn copy_literal(&self, at: Origin) -> Option<Repair> {
        let pool = self.own_pool(at, &self.label_prefix(at, "on"))?;
        let text = self.program.source.statements[at].text;
        let operand = text.rfind(',')? + 1..text.len();
        let edits = vec![self.replace_within(at, operand, &pool.operand), self.insert_after(at, &pool.lines)];
        Some(Repair { edits, added_bytes: pool.bytes, last: at })
    }

    /// The branch that reads the table of bytes which this entry is in, and all of its entries.
    pub(super) fn byte_table(&self, entry: Origin) -> Option<(Origin, Vec<Origin>)> {
        let statements = &self.program.source.statements;
        let is_entry = |at: &Origin| statements[*at].is(DirectiveClass::Data(1));
        let jump = (0..entry.index()).rev().map(Origin::new).find(|at| statements[*at].emits() && !is_entry(at))?;
        if !self.program.isa().reads_byte_table(&statements[jump].name()) {
            return None;
        }
        let after = (jump.index() + 1..statements.len()).map(Origin::new).filter(|&at| statements[at].emits());
        Some((jump, after.take_while(is_entry).collect()))
    }

    fn widen_table(&self, entry: Origin) -> Option<Repair> {
        let statements = &self.program.source.statements;
        let (jump, entries) = self.byte_table(entry)?;
        let widened = self.program.isa().widened_table_branch(statements[jump].operands())?;
        let mut edits = vec![self.replace_within(jump, 0..statements[jump].text.len(), &widened)];
        edits.extend(entries.iter().map(|&at| self.replace_within(at, 0..".byte".len(), ".2byte")));
        let added_bytes = entries.iter().map(|&at| statements[at].text.split(',').count() as i64).sum();
        Some(Repair { edits, added_bytes, last: *entries.last()? })
    }
}
