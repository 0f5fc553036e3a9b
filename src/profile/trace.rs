//! Follows QEMU's log, and prices each translated block as it runs.
//!
//! ```text
//! start_code  0x0000005500000000          where the program is loaded
//! IN: main                                a block is translated
//! 0x5500000754:  d2800001  movz x1, #0
//! Trace 0: 0x7f3c [0/5500000754/1/0] main thread 0 runs the block that QEMU keeps at 0x7f3c
//! Stopped execution of TB chain before 0x7f3c     and it did not after all
//! ```

use std::process::ExitStatus;

use rustc_hash::FxHashMap;

use super::code::ProgramCode;
use super::listing::{ListedLine, decode, hexadecimal};
use super::pipe::Pipe;
use super::pricing::{PricedInstruction, fuse};
use super::summary::Measured;
use super::trips::FunctionTrips;
use crate::error::Error;
use crate::ir::Block;
use crate::profile_data::Spent;

const BLOCKS_BETWEEN_NEWS: u64 = 1 << 16;
const BAR_WIDTH: usize = 20;

/// A block of a function's own control flow, which starts within a translated block.
struct BlockEntry {
    symbol: usize,
    block: Block,
    /// The index of the loop whose header it is.
    heads: Option<usize>,
}

/// A straight run of instructions, as QEMU has translated it.
struct TracedBlock {
    /// Where it was loaded, and the address just past it.
    start: u64,
    end: u64,
    /// The symbol that it starts in, and its lines. `None` for code outside the program.
    place: Option<(usize, std::ops::Range<usize>)>,
    instructions: Vec<PricedInstruction>,
    entries: Vec<BlockEntry>,
    /// One for each instruction.
    spent: Vec<Spent>,
}

struct Thread<'t> {
    pipe: Pipe<'t>,
    /// The last block that was priced.
    last: Option<usize>,
    /// The next is held back for a line, which may say that it did not run. It comes with QEMU's name for it.
    announced: Option<(u64, usize)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Counting {
    NotYet,
    Now,
    Over,
}

pub(super) struct TracePricer<'c, 'a> {
    code: &'c mut ProgramCode<'a>,
    from: Option<u64>,
    to: Option<u64>,
    counting: Counting,
    progress: Option<fn(&str)>,
    /// How far above its addresses the program is loaded.
    bias: u64,
    /// The lines of the translation that is being printed.
    translated: Vec<ListedLine>,
    /// The translations that have not run yet, by their first address.
    fresh: FxHashMap<u64, usize>,
    /// By QEMU's name for each.
    named: FxHashMap<u64, usize>,
    /// By their first and last addresses, since QEMU may translate one again and again.
    by_span: FxHashMap<(u64, u64), usize>,
    blocks: Vec<TracedBlock>,
    threads: FxHashMap<u64, Thread<'a>>,
    /// One for each symbol.
    trips: Vec<Option<FunctionTrips>>,
    blocks_run: u64,
    instructions_run: u64,
}

/// The thread, QEMU's name for the block, and the text that has its address.
fn parse_trace(line: &str) -> Option<(u64, u64, &str)> {
    let (thread, rest) = line.split_once(": ")?;
    let (name, rest) = rest.split_once(' ')?;
    Some((thread.parse().ok()?, hexadecimal(name)?, rest))
}

impl<'c, 'a> TracePricer<'c, 'a> {
    pub fn new(code: &'c mut ProgramCode<'a>, from: Option<u64>, to: Option<u64>, progress: Option<fn(&str)>) -> Self {
        TracePricer {
            from,
            to,
            counting: if from.is_some() { Counting::NotYet } else { Counting::Now },
            progress,
            bias: 0,
            translated: Vec::new(),
            fresh: FxHashMap::default(),
            named: FxHashMap::default(),
            by_span: FxHashMap::default(),
            blocks: Vec::new(),
            threads: FxHashMap::default(),
            trips: code.executable.symbols.iter().map(|_| None).collect(),
            blocks_run: 0,
            instructions_run: 0,
            code,
        }
    }

    pub fn read(&mut self, line: &str) -> Result<(), Error> {
        if self.counting == Counting::Over {
            return Ok(());
        }
        if line.starts_with("0x") {
            self.translated.extend(ListedLine::parse(line));
            return Ok(());
        }
        if !self.translated.is_empty() {
            self.add_translation();
        }

        if let Some((thread, name, rest)) = line.strip_prefix("Trace ").and_then(parse_trace) {
            return self.announce(thread, name, rest);
        }
        if let Some(rest) = line.strip_prefix("Stopped execution of TB chain before ") {
            let stopped = rest.split(' ').next().and_then(hexadecimal);
            let is_stopped = |thread: &&mut Thread| thread.announced.map(|(name, _)| name) == stopped;
            if let Some(thread) = self.threads.values_mut().find(is_stopped) {
                thread.announced = None;
            }
        } else if let Some(start) = line.strip_prefix("start_code").and_then(|rest| hexadecimal(rest.trim()))
            && self.code.executable.is_relocatable
        {
            self.bias = start.wrapping_sub(self.code.executable.code_start);
        }
        Ok(())
    }

    fn announce(&mut self, thread: u64, name: u64, rest: &str) -> Result<(), Error> {
        if !self.fresh.is_empty()
            && let Some(block) =
                rest.split('/').nth(1).and_then(hexadecimal).and_then(|start| self.fresh.remove(&start))
        {
            self.named.insert(name, block);
        }
        let Some(&block) = self.named.get(&name) else {
            return Err(Error::new(
                "QEMU's log does not list the instructions that run; this needs a QEMU built with Capstone",
            ));
        };

        let timing = &self.code.cpu.timings()[0];
        let own = self.threads.entry(thread).or_insert_with(|| Thread {
            pipe: Pipe::new(timing),
            last: None,
            announced: None,
        });
        if let Some((_, earlier)) = own.announced.replace((name, block)) {
            self.run(thread, earlier);
        }
        Ok(())
    }

    fn add_translation(&mut self) {
        let lines = std::mem::take(&mut self.translated);
        let span = (lines[0].address, lines[lines.len() - 1].address);
        let index = match self.by_span.get(&span) {
            Some(&known) => known,
            None => {
                let block = self.of_program(span.0, span.1).unwrap_or_else(|| self.of_library(&lines));
                self.blocks.push(block);
                self.by_span.insert(span, self.blocks.len() - 1);
                self.blocks.len() - 1
            }
        };
        self.fresh.insert(span.0, index);
    }

    /// The block from the first to the last address, if the program has instructions there.
    fn of_program(&mut self, first: u64, last: u64) -> Option<TracedBlock> {
        let cpu = self.code.cpu;
        let executable = self.code.executable;
        let start = first.wrapping_sub(self.bias);
        let first_symbol = executable.symbol_at(start)?;
        let range = self.code.lines_in(start..last.wrapping_sub(self.bias).checked_add(1)?);
        let end = self.code.lines.get(range.clone())?.last()?.end().wrapping_add(self.bias);

        let mut instructions = Vec::new();
        let mut entries = Vec::new();
        for line in range.clone() {
            let symbol = executable.symbol_at(self.code.lines[line].address)?;
            let function = self.code.function(symbol);
            let at = line - function.lines.start;
            let instruction = function.instructions[at].as_ref();
            instructions.push(PricedInstruction::new(&cpu.timings()[0], &self.code.lines[line], instruction));
            if !function.loops.is_empty()
                && let Some(block) = function.block_starting_at(at)
            {
                let heads = function.loops.binary_search_by_key(&block, |the_loop| the_loop.header).ok();
                entries.push(BlockEntry { symbol, block, heads });
                self.trips[symbol].get_or_insert_with(|| FunctionTrips::new(function.clone()));
            }
        }
        fuse(cpu, &self.code.lines[range.clone()], &mut instructions);
        let spent = vec![Spent::default(); instructions.len()];
        Some(TracedBlock { start: first, end, place: Some((first_symbol, range)), instructions, entries, spent })
    }

    /// A shared library, or code that was made at run time, is known only by QEMU's own disassembly.
    fn of_library(&self, lines: &[ListedLine]) -> TracedBlock {
        let cpu = self.code.cpu;
        let decoded = decode(self.code.executable.isa, cpu, lines);
        let price = |(line, instruction): (_, &Option<_>)| {
            PricedInstruction::new(&cpu.timings()[0], line, instruction.as_ref())
        };
        let mut instructions: Vec<_> = lines.iter().zip(&decoded).map(price).collect();
        fuse(cpu, lines, &mut instructions);
        let spent = vec![Spent::default(); lines.len()];
        let end = lines[lines.len() - 1].end();
        TracedBlock { start: lines[0].address, end, place: None, instructions, entries: Vec::new(), spent }
    }

    fn run(&mut self, thread: u64, index: usize) {
        let start = self.blocks[index].start;
        let address = Some(start.wrapping_sub(self.bias));
        self.tell_progress(index);
        let is_last = match self.counting {
            Counting::NotYet if address == self.from => false,
            Counting::Now => address == self.to,
            _ => return,
        };
        self.counting = if is_last { Counting::Over } else { Counting::Now };
        let Some(thread) = self.threads.get_mut(&thread) else { return };

        let mut came_from = None;
        if let Some(last) = thread.last.replace(index) {
            let TracedBlock { end, instructions, spent, place, .. } = &mut self.blocks[last];
            let at = instructions.len() - 1;
            thread.pipe.leave(&instructions[at], *end, start, &mut spent[at]);
            came_from = place.as_ref().map(|(symbol, _)| *symbol);
        }
        if is_last {
            return;
        }

        let TracedBlock { instructions, entries, spent, .. } = &mut self.blocks[index];
        for &BlockEntry { symbol, block, heads } in entries.iter() {
            if let Some(trips) = &mut self.trips[symbol] {
                if block.as_u32() == 0 && came_from != Some(symbol) {
                    trips.call();
                }
                trips.enter(block, heads);
            }
        }
        for (instruction, spent) in instructions.iter().zip(spent) {
            thread.pipe.issue(instruction, spent);
        }
    }

    fn tell_progress(&mut self, index: usize) {
        self.blocks_run += 1;
        self.instructions_run += self.blocks[index].instructions.len() as u64;
        if self.blocks_run.is_multiple_of(BLOCKS_BETWEEN_NEWS)
            && let Some(progress) = self.progress
        {
            // Nobody knows how long the program will run, so the mark goes round.
            let before = (self.blocks_run / BLOCKS_BETWEEN_NEWS) as usize % BAR_WIDTH;
            let bar = format!("{:before$}#", "");
            progress(&format!("[{bar:<BAR_WIDTH$}] {:.1} million instructions", self.instructions_run as f64 / 1e6));
        }
    }

    /// `from` and `to` are the names of the symbols.
    pub fn finish(mut self, status: ExitStatus, from: Option<&str>, to: Option<&str>) -> Result<Measured, Error> {
        let mut held: Vec<_> =
            self.threads.iter().filter_map(|(&id, thread)| Some((id, thread.announced?.1))).collect();
        held.sort_unstable();
        for (thread, block) in held {
            self.run(thread, block);
        }
        if self.blocks_run == 0 {
            return Err(Error::new(format!("QEMU ran no instruction, and ended with {status}")));
        }
        if let (Counting::NotYet, Some(from)) = (self.counting, from) {
            return Err(Error::new(format!("the program never came to `{from}`, and ended with {status}")));
        }

        let mut measured = Measured::default();
        if !status.success() {
            measured.notes.push(format!("the program ended with {status}"));
        }
        if let (Counting::Now, Some(to)) = (self.counting, to) {
            measured.notes.push(format!("the program never came to `{to}`, so all is counted to its end"));
        }
        for TracedBlock { place, instructions, spent, .. } in self.blocks {
            for (at, (instruction, spent)) in instructions.iter().zip(spent).enumerate() {
                if instruction.is_unknown {
                    measured.unknown_instructions += spent.instructions;
                }
                match &place {
                    Some((_, lines)) => {
                        *measured.by_address.entry(self.code.lines[lines.start + at].address).or_default() += spent
                    }
                    None => measured.outside += spent,
                }
            }
        }
        let histograms =
            self.trips.into_iter().enumerate().filter_map(|(symbol, trips)| Some((symbol, trips?.into_histograms())));
        measured.histograms = histograms.collect();
        Ok(measured)
    }
}
