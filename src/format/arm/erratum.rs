//! Cortex-A53 erratum 835769: a 64-bit multiply-accumulate must not come straight after a memory access.

use cranelift_entity::EntityRef;

use super::file::File;
use super::isa::instruction::{Instruction, Kind};
use super::parse::statement::Statement;
use crate::ir::Origin;

impl File<'_> {
    /// Whether this is a `nop` that keeps a 64-bit multiply-accumulate from following a memory access.
    pub(super) fn is_erratum_nop(&self, at: Origin) -> bool {
        let statements = &self.source.statements;
        statements[at].instruction().is_some_and(|it| it.kind == Kind::Nop)
            && self.precedes_wide_accumulate(at)
            && self.neighbour(at, false).is_some_and(|it| it.op.access.is_some())
    }

    pub(super) fn precedes_wide_accumulate(&self, at: Origin) -> bool {
        self.neighbour(at, true).is_some_and(|it| it.kind == Kind::WideAccumulate)
    }

    /// The next or the previous instruction in the section.
    pub(super) fn neighbour(&self, at: Origin, next: bool) -> Option<&Instruction> {
        let (all, own) = (self.source.statements.values().as_slice(), &self.source.statements[at]);
        let runs = |it: &&Statement| it.section == own.section && it.emits();
        let found = if next { all[at.index() + 1..].iter().find(runs) } else { all[..at.index()].iter().rfind(runs) };
        found?.instruction()
    }
}
