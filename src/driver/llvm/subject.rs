//! One function on its way through the steps.

use crate::format::Change;
use crate::format::llvm::{Body, Manner, Module};
use crate::ir::{Block, Function};
use crate::machine::Cpu;
use crate::options::Options;
use crate::pass::Budget;
use crate::remark::Declined;
use crate::report::{LoopReport, Remark};

pub(super) struct Subject<'s, 'a> {
    /// It is the `Target` too.
    pub module: &'a Module<'a>,
    pub body: &'a Body,
    pub options: &'a Options,
    pub cpu: Option<&'s Cpu>,
    /// Changes to the text of a function that is not `changed`.
    pub comments: Vec<Change>,
    pub budget: &'s mut Budget,
    pub function: Function,
    /// The function is to be written anew.
    pub changed: bool,
    pub manner: Manner,
    /// One for each loop of the source, in their order, which the steps keep.
    pub loops: Vec<LoopReport>,
}

impl Subject<'_, '_> {
    /// That of the source's loop which the one with this header is, or was made from.
    pub fn report(&mut self, header: Block) -> Option<&mut LoopReport> {
        let line = self.module.line(self.function.blocks[header].marks.label?);
        self.loops.iter_mut().find(|report| report.line == line)
    }

    /// Gives the reason why a loop is left alone, in place of any earlier one.
    pub fn decline(&mut self, header: Block, declined: &Declined) {
        let line = declined.at.map(|at| self.module.line(at));
        if let Some(report) = self.report(header) {
            report.remark = Some(Remark::new(&declined.reason, line.unwrap_or(report.line)));
        }
    }
}
