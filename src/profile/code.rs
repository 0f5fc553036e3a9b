//! The functions of a program, each decoded and cut into blocks when it is first needed.

use std::ops::Range;
use std::rc::Rc;

use cranelift_entity::EntityRef;

use super::elf::Executable;
use super::listing::{ListedLine, decode};
use super::plain_copies::{PlainCopy, originals, plain_copies};
use crate::analysis::{FlowGraph, Loop, check_nesting, find_loops};
use crate::ir::Block;
use crate::isa::interface::{Flow, Instruction};
use crate::machine::Cpu;

pub(super) struct ProgramCode<'a> {
    pub executable: &'a Executable,
    pub cpu: &'a Cpu,
    /// By address.
    pub lines: Vec<ListedLine>,
    /// One for each symbol.
    functions: Vec<Option<Rc<FunctionCode>>>,
}

pub(super) struct FunctionCode {
    /// Its range of the program's lines.
    pub lines: Range<usize>,
    /// One for each of its lines.
    pub instructions: Vec<Option<Instruction>>,
    /// The index among those at which each block starts.
    starts: Vec<usize>,
    /// By the address of their headers.
    pub loops: Vec<Loop>,
    /// For each loop that is a plain copy of another, the index of that. It is empty if there is no copy.
    pub originals: Vec<Option<usize>>,
}

impl<'a> ProgramCode<'a> {
    pub fn new(executable: &'a Executable, cpu: &'a Cpu, lines: Vec<ListedLine>) -> Self {
        ProgramCode { executable, cpu, lines, functions: vec![None; executable.symbols.len()] }
    }

    pub fn lines_in(&self, addresses: Range<u64>) -> Range<usize> {
        let position = |address: u64| self.lines.partition_point(|line| line.address < address);
        position(addresses.start)..position(addresses.end)
    }

    pub fn function(&mut self, symbol: usize) -> Rc<FunctionCode> {
        let range = self.lines_in(self.executable.symbols[symbol].addresses.clone());
        let read = || Rc::new(FunctionCode::new(self.executable, self.cpu, &self.lines[range.clone()], range));
        self.functions[symbol].get_or_insert_with(read).clone()
    }
}

/// Where control may go from one line, as indices of lines.
struct Onward {
    target: Option<usize>,
    falls_through: bool,
    is_indirect: bool,
}

fn onward(lines: &[ListedLine], at: usize, instruction: Option<&Instruction>) -> Onward {
    let target = || lines.binary_search_by_key(&lines[at].target()?, |line| line.address).ok();
    let is_conditional = instruction.is_some_and(|instruction| instruction.op.predication.is_some());
    let (target, falls_through) = match instruction.map(|instruction| &instruction.flow) {
        None | Some(Flow::Next | Flow::Call(_)) => (None, true),
        Some(Flow::Branch(..)) => (target(), true),
        Some(Flow::Jump(_)) => (target(), is_conditional),
        Some(Flow::Indirect | Flow::Return | Flow::Trap) => (None, is_conditional),
    };
    Onward {
        target,
        falls_through,
        is_indirect: instruction.is_some_and(|instruction| instruction.flow == Flow::Indirect),
    }
}

impl FunctionCode {
    fn new(executable: &Executable, cpu: &Cpu, lines: &[ListedLine], range: Range<usize>) -> FunctionCode {
        let instructions = decode(executable.isa, cpu, lines);
        let ways: Vec<Onward> = (0..lines.len()).map(|at| onward(lines, at, instructions[at].as_ref())).collect();

        let mut starts = vec![0];
        let mut is_reached = vec![false; lines.len() + 1];
        is_reached[0] = true;
        for (at, way) in ways.iter().enumerate() {
            is_reached[at + 1] |= way.falls_through;
            if let Some(target) = way.target {
                is_reached[target] = true;
                starts.push(target);
            }
            if way.target.is_some() || !way.falls_through || way.is_indirect {
                starts.push(at + 1);
            }
        }
        starts.retain(|&start| start < lines.len());
        starts.sort_unstable();
        starts.dedup();

        let mut code = FunctionCode { lines: range, instructions, starts, loops: Vec::new(), originals: Vec::new() };
        if lines.is_empty() {
            return code;
        }
        // A jump table is not read, so a computed jump is taken to go to any block that nothing else leads to.
        // Literals and padding are no case: they would seem to fall into the loop behind them, as a second entry.
        // The jump's own table stands for the case behind it.
        let is_case = |&block: &Block| {
            let span = code.span(block);
            !is_reached[span.start]
                && (ways[span.start - 1].is_indirect || !lines[span].iter().all(ListedLine::is_filler))
        };
        let cases: Vec<Block> = (0..code.starts.len()).map(Block::new).filter(is_case).collect();
        code.loops = code.find_loops(&ways, &cases, &[]);
        let copies = plain_copies(&code, lines);
        if !copies.is_empty() {
            code.loops = code.find_loops(&ways, &cases, &copies);
            code.originals = originals(&code, &copies);
        }
        code
    }

    /// `ways` has one for each line, and `cases` are where a computed jump may go.
    fn find_loops(&self, ways: &[Onward], cases: &[Block], copies: &[PlainCopy]) -> Vec<Loop> {
        let graph = FlowGraph::new(vec![Block::new(0)], |block| {
            let end = self.span(block).end;
            let way = &ways[end - 1];
            let next = if way.falls_through { Some(end) } else { None };
            let copy = copies.iter().find(|copy| copy.guard == block);
            let led = |to: Block| copy.filter(|copy| copy.header == to).map_or(to, |copy| copy.outer_block);
            let direct = way.target.into_iter().chain(next).filter_map(|at| self.block_starting_at(at)).map(led);
            direct.chain(cases.iter().copied().take(if way.is_indirect { cases.len() } else { 0 })).collect()
        });
        let mut loops = if check_nesting(&graph).is_ok() { find_loops(&graph) } else { Vec::new() };
        loops.sort_by_key(|the_loop| the_loop.header);
        loops
    }

    /// The indices of a block's instructions.
    pub fn span(&self, block: Block) -> Range<usize> {
        self.starts[block.index()]..self.starts.get(block.index() + 1).copied().unwrap_or(self.instructions.len())
    }

    pub fn block_starting_at(&self, at: usize) -> Option<Block> {
        self.starts.binary_search(&at).ok().map(Block::new)
    }

    /// The indices of a loop's instructions, by address.
    pub fn body(&self, the_loop: &Loop) -> Vec<usize> {
        let mut body: Vec<usize> = the_loop.blocks.iter().flat_map(|&block| self.span(block)).collect();
        body.sort_unstable();
        body
    }
}
