//! Puts back the statements that passes do not see: debug information, and the declarations of `noalias` scopes.
//!
//! Instructions that follow one another as they did in a block of the source are a *run*, and get the records that lay
//! between them. A record names a value only where it is certain which copy of that value it means.

use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::format::llvm::body::Body;
use crate::format::llvm::module::Module;
use crate::format::llvm::statement::LlvmStatementKind;
use crate::format::origins;
use crate::ir::{Block, Function, Origin, Value};

pub(super) struct Records<'m> {
    module: &'m Module<'m>,
    body: &'m Body,
    /// The blocks of the source that have a label or an instruction with more than one copy.
    copied: SecondaryMap<Block, bool>,
    interleaves: bool,
    /// The last statement that the run has passed.
    last: Option<Origin>,
    /// What the run has defined.
    values: FxHashMap<Origin, Value>,
    written: FxHashSet<Origin>,
}

impl<'m> Records<'m> {
    pub fn new(
        module: &'m Module<'m>,
        body: &'m Body,
        function: &Function,
        order: &[Block],
        interleaves: bool,
    ) -> Self {
        let mut copied = SecondaryMap::new();
        let mut seen = FxHashSet::default();
        for data in order.iter().map(|&block| &function.blocks[block]) {
            let insts = data.insts.iter().filter(|inst| inst.op.spelling.is_empty()).filter_map(|inst| inst.origin);
            for at in insts.chain(data.marks.label) {
                copied[module.statements[at].block] |= !seen.insert(at);
            }
        }
        Records {
            module,
            body,
            copied,
            interleaves,
            last: None,
            values: FxHashMap::default(),
            written: FxHashSet::default(),
        }
    }

    /// Whether the statement's block is copied.
    pub fn is_copied(&self, at: Origin) -> bool {
        self.copied[self.module.statements[at].block]
    }

    pub fn continues_run(&self, at: Origin) -> bool {
        let block = |at: Origin| self.module.statements[at].block;
        self.last.is_some_and(|last| block(last) == block(at) && last < at)
    }

    /// The records that are left in the run's block. The run's values stay known until the next one starts.
    pub fn end_run(&mut self) -> Vec<Origin> {
        let Some(last) = self.last.take() else { return Vec::new() };
        self.skipped(last.index() + 1..self.body.blocks[self.module.statements[last].block].end)
    }

    /// The records that come before a statement.
    pub fn before(&mut self, at: Origin) -> Vec<Origin> {
        let from = match self.last {
            Some(last) if self.continues_run(at) => last,
            _ => {
                self.values.clear();
                self.body.label(self.module.statements[at].block)
            }
        };
        self.last = Some(at);
        self.skipped(from.index() + 1..at.index())
    }

    /// The records that directly follow the statement that was last written, or the phis of its block.
    pub fn after(&mut self) -> Vec<Origin> {
        let Some(last) = self.last else { return Vec::new() };
        let rest = origins(last.index() + 1..self.body.blocks[self.module.statements[last].block].end);
        let adjacent = rest.take_while(|&at| {
            matches!(self.module.statements[at].kind, LlvmStatementKind::Record | LlvmStatementKind::Phi)
        });
        let end = adjacent.last().unwrap_or(last);
        self.last = Some(end);
        self.records(last.index() + 1..end.index() + 1)
    }

    /// Where iterations are interleaved, the instructions between two of a run are not gone but elsewhere.
    fn skipped(&mut self, indices: Range<usize>) -> Vec<Origin> {
        if self.interleaves && !indices.is_empty() && self.is_copied(Origin::new(indices.start)) {
            return Vec::new();
        }
        self.records(indices)
    }

    /// The records among these statements. One is given only once, unless its block is copied.
    fn records(&mut self, indices: Range<usize>) -> Vec<Origin> {
        let records = origins(indices).filter(|&at| self.module.statements[at].kind == LlvmStatementKind::Record);
        records.filter(|&at| self.written.insert(at) || self.copied[self.module.statements[at].block]).collect()
    }

    pub fn define(&mut self, at: Origin, value: Value) {
        if self.interleaves {
            self.values.clear();
        }
        self.values.insert(at, value);
    }

    pub fn in_run(&self, at: Origin) -> Option<Value> {
        self.values.get(&at).copied()
    }
}
