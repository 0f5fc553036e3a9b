//! Functions as blocks of statements, with the control flow between them.

use std::ops::Range;

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use super::cycles::unknown_target;
use super::link::link_routines;
use super::symbols::Symbols;
use super::uses::Uses;
use crate::analysis::{Blocks, FlowGraph};
use crate::format::asm::parse::source::AsmSource;
use crate::format::asm::parse::statement::StatementKind;
use crate::ir::{Block, Origin};
use crate::isa::interface::{DirectiveClass, Flow};
use crate::machine::RegisterSet;

/// Compilers share the end of several ways to one panic.
const MOST_BLOCKS_TO_ABORT: usize = 4;

/// A block of some routine.
pub(crate) type Position = (usize, Block);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Callee {
    At(Position),
    /// In another file, so it keeps the calling convention.
    Outside,
    /// In a register.
    Pointer,
    /// Perhaps behind a macro or a conditional, or with a convention of its own.
    Unseen,
}

/// Where control may go from a block, besides to its successors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum BlockEnd {
    Local,
    Call(Callee),
    Return,
    /// A tail call or a jump into other code; with the target, if it is in this file.
    Away(Option<Position>),
    /// Anywhere at all.
    Unresolved,
}

pub(crate) struct CodeBlock {
    /// Of the routine's statements. Empty for a block that stands for a way out of the routine.
    pub range: Range<usize>,
    /// For a conditional branch, the taken side first.
    pub successors: Blocks,
    pub end: BlockEnd,
    /// The uses of its labels, together.
    pub uses: Uses,
    /// For a way out: what the conditional return that leads to it writes.
    pub written: RegisterSet,
    /// For a way out: the link register, if the conditional return that leads to it goes there.
    pub read: RegisterSet,
}

impl CodeBlock {
    /// With no statements yet.
    fn at(start: usize) -> CodeBlock {
        CodeBlock {
            range: start..start,
            successors: Blocks::new(),
            end: BlockEnd::Local,
            uses: Uses::default(),
            written: RegisterSet::EMPTY,
            read: RegisterSet::EMPTY,
        }
    }

    pub fn stays_or_returns(&self) -> bool {
        matches!(self.end, BlockEnd::Local | BlockEnd::Return)
    }
}

pub(crate) struct Routine<'a> {
    pub name: &'a str,
    pub statements: Vec<Origin>,
    pub blocks: PrimaryMap<Block, CodeBlock>,
    /// Where control can come in: the start, landing pads, and labels that other code knows.
    pub roots: Vec<Block>,
    /// A branch in it lands on no label, so no instruction may change its place.
    pub frozen_by: Option<Origin>,
    /// Its callers keep a convention of their own, or it is an interrupt handler: it must leave every register as it does.
    pub keeps_everything: bool,
    /// A global symbol names its start, so it keeps the calling convention.
    pub is_global: bool,
}

impl Routine<'_> {
    pub fn statements_of(&self, block: Block) -> &[Origin] {
        &self.statements[self.blocks[block].range.clone()]
    }

    pub fn flow_graph(&self) -> FlowGraph {
        FlowGraph::new(self.roots.clone(), |block| self.blocks[block].successors.clone())
    }

    /// The block's last instruction and where it goes, unless that is simply onward.
    pub fn transfer<'s>(&self, source: &'s AsmSource, block: Block) -> Option<(Origin, &'s Flow)> {
        let &last = self.statements_of(block).last()?;
        let flow = &source.instruction(last)?.flow;
        (*flow != Flow::Next).then_some((last, flow))
    }

    /// Whether the block leads straight to a trap, or to a call with no code of its own after it. A compiler puts none
    /// after a call that does not return.
    pub fn seems_to_abort(&self, source: &AsmSource, mut block: Block) -> bool {
        for _ in 0..MOST_BLOCKS_TO_ABORT {
            let CodeBlock { range, successors, .. } = &self.blocks[block];
            match (self.transfer(source, block), &successors[..]) {
                (Some((_, Flow::Trap)), _) => return true,
                (Some((_, Flow::Call(_))), _) => {
                    let mut later = self.statements[range.end..].iter().map(|&at| &source.statements[at]);
                    // gcc's `.LVL` labels are for the debugger, and follow every call.
                    let next = later.find(|it| it.emits() || it.is_label() && !it.text.starts_with(".LVL"));
                    return next.and_then(|it| it.instruction()).is_none_or(|it| it.flow == Flow::Trap);
                }
                (_, &[only]) => block = only,
                _ => return false,
            }
        }
        false
    }

    /// Those of the blocks, in the order given.
    pub fn statements_in(&self, blocks: &[Block]) -> impl DoubleEndedIterator<Item = Origin> + Clone {
        blocks.iter().flat_map(|&block| self.statements_of(block)).copied()
    }

    /// Takes note of a statement that counts bytes, if there is one. The first such is the one to report.
    pub(super) fn freeze(&mut self, by: Option<Origin>) {
        self.frozen_by = self.frozen_by.or(by);
    }

    pub fn add_exit(&mut self, end: BlockEnd) -> Block {
        self.blocks.push(CodeBlock { end, ..CodeBlock::at(0) })
    }
}

/// The routine and the block that a statement is in.
pub(crate) fn locate(routines: &[Routine], at: Origin) -> Option<Position> {
    routines.iter().enumerate().find_map(|(index, routine)| {
        let place = routine.statements.binary_search(&at).ok()?;
        Some((index, routine.blocks.iter().find(|(_, it)| it.range.contains(&place))?.0))
    })
}

pub(crate) fn find_routines<'a>(source: &AsmSource<'a>, symbols: &Symbols) -> Vec<Routine<'a>> {
    let mut has_code = vec![false; source.sections.len()];
    for statement in source.statements.values() {
        // A conditional may hide every instruction of a section, and its loops are still to be listed.
        let may_close_loop = unknown_target(source.isa, statement).is_some();
        has_code[statement.section as usize] |= statement.instruction().is_some() || may_close_loop;
    }

    // Sections may take turns, so each has its own current routine.
    let mut routines: Vec<Routine> = Vec::new();
    let mut current: Vec<Option<usize>> = vec![None; source.sections.len()];
    let mut following = Vec::new();
    for (at, statement) in source.statements.iter().filter(|(_, it)| has_code[it.section as usize]) {
        let current = &mut current[statement.section as usize];
        let starts = symbols.uses[at].starts_routine;
        if starts || current.is_none() {
            let before = current.replace(routines.len());
            if let Some(before) = before {
                following[before] = Some(routines.len());
            }
            let name = match before {
                // A local alias or a local subroutine goes by the name of the function that it is in.
                Some(before) if source.is_temporary(statement.text) => routines[before].name,
                _ if starts => statement.text,
                _ => source.sections[statement.section as usize],
            };
            let is_alias = |routine: &Routine| {
                routine.is_global && !routine.statements.iter().any(|&at| source.statements[at].emits())
            };
            let is_global = symbols.uses[at].global || before.is_some_and(|before| is_alias(&routines[before]));
            routines.push(Routine {
                is_global,
                name,
                statements: Vec::new(),
                blocks: PrimaryMap::new(),
                roots: Vec::new(),
                frozen_by: None,
                keeps_everything: false,
            });
            following.push(None);
        }
        if let Some(routine) = *current {
            routines[routine].statements.push(at);
        }
    }

    let mut positions = FxHashMap::default();
    for (index, routine) in routines.iter_mut().enumerate() {
        split_blocks(source, symbols, routine, |label, block| _ = positions.insert(label, (index, block)));
        let mut code = routine.statements.iter().filter_map(|&at| source.instruction(at));
        routine.keeps_everything =
            symbols.has_variant_pcs(routine.name) || source.isa.is_handler(routine.name, &mut code);
    }
    link_routines(source, symbols, &positions, &following, &mut routines);
    routines
}

/// A block starts at a label that is used and ends at a transfer. Labels with only padding between them share one.
fn split_blocks(source: &AsmSource, symbols: &Symbols, routine: &mut Routine, mut place: impl FnMut(Origin, Block)) {
    // A loop needs a block before it, even where its label is the first line of a section.
    let mut block = CodeBlock::at(0);
    let mut only_labels = symbols.uses[routine.statements[0]].starts_routine;
    for (index, &at) in routine.statements.iter().enumerate() {
        let statement = &source.statements[at];
        let uses = symbols.uses[at];
        if uses.leads() && statement.is_label() {
            if !only_labels {
                routine.blocks.push(std::mem::replace(&mut block, CodeBlock::at(index)));
            }
            block.uses = block.uses.with(uses);
            only_labels = !uses.starts_routine;
            place(at, routine.blocks.next_key());
        }
        only_labels &= matches!(
            statement.kind,
            StatementKind::Label | StatementKind::Directive(DirectiveClass::Location | DirectiveClass::Align)
        );
        block.range.end = index + 1;
        if statement.instruction().is_some_and(|instruction| instruction.flow != Flow::Next) {
            routine.blocks.push(std::mem::replace(&mut block, CodeBlock::at(index + 1)));
            only_labels = true;
        }
    }
    routine.blocks.push(block);
}
