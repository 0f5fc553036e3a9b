//! Adds up what was measured at each address, by function and by loop.

use std::collections::BTreeMap;
use std::path::Path;

use addr2line::Loader;
use rustc_hash::FxHashMap;

use super::bound::fewest_cycles;
use super::code::{FunctionCode, ProgramCode};
use super::listing::ListedLine;
use super::pricing::PricedInstruction;
use crate::analysis::Loop;
use crate::machine::Timing;
use crate::profile_data::{
    CodeSource, FunctionProfile, InstructionMix, Profile, ProfiledLoop, Spent, TripBucket, VERSION,
};

/// The name of all code that is not in the file, such as that of shared libraries.
const OUTSIDE: &str = "[outside the program]";

#[derive(Default)]
pub(super) struct Measured {
    pub is_sampled: bool,
    pub by_address: BTreeMap<u64, Spent>,
    pub outside: Spent,
    /// For a symbol, one for each of its loops.
    pub histograms: FxHashMap<usize, Vec<Vec<TripBucket>>>,
    pub unknown_instructions: u64,
    pub notes: Vec<String>,
}

struct Summarizer<'a> {
    measured: &'a Measured,
    timing: &'a Timing,
    debug_lines: Option<&'a Loader>,
}

impl Summarizer<'_> {
    fn spent_in(&self, addresses: std::ops::Range<u64>) -> Spent {
        let mut sum = Spent::default();
        for (_, &spent) in self.measured.by_address.range(addresses) {
            sum += spent;
        }
        sum
    }

    fn source(&self, address: u64) -> Option<CodeSource> {
        let location = self.debug_lines?.find_location(address).ok()??;
        Some(CodeSource { file: location.file?.to_owned(), line: location.line? })
    }

    /// `lines` are the function's.
    fn of_loop(
        &self,
        function: &FunctionCode,
        lines: &[ListedLine],
        the_loop: &Loop,
        histogram: Vec<TripBucket>,
    ) -> ProfiledLoop {
        let body = function.body(the_loop);
        let instructions = || body.iter().filter_map(|&at| function.instructions[at].as_ref());
        let mut spent = Spent::default();
        let mut executed = Vec::new();
        for &at in &body {
            let own = self.spent_in(lines[at].address..lines[at].end());
            spent += own;
            if the_loop.innermost {
                let priced = PricedInstruction::new(self.timing, &lines[at], function.instructions[at].as_ref());
                executed.push((priced, own.instructions));
            }
        }

        let address = lines[function.span(the_loop.header).start].address;
        // The branch back has the line of the `for` or the `while`.
        let closing = the_loop.latches.iter().map(|&latch| lines[function.span(latch).end - 1].address).max();
        let mut profiled = ProfiledLoop {
            address,
            source: closing.and_then(|closing| self.source(closing)),
            depth: the_loop.depth,
            innermost: the_loop.innermost,
            has_call: instructions().any(|instruction| instruction.is_call()),
            bytes: body.iter().map(|&at| u32::from(lines[at].bytes)).sum(),
            mix: InstructionMix::of(instructions().map(|instruction| &*instruction.op)),
            spent,
            histogram,
            could_save: None,
        };
        let trips = self.spent_in(address..address + 1).instructions;
        if the_loop.innermost && trips > 0 && !profiled.has_call {
            profiled.could_save = Some(spent.cycles.saturating_sub(fewest_cycles(self.timing, &executed, trips)));
        }
        profiled
    }
}

/// Adds each plain copy of a loop to its original, which has its trips already.
fn without_copies(mut loops: Vec<ProfiledLoop>, originals: &[Option<usize>]) -> Vec<ProfiledLoop> {
    for (copy, original) in originals.iter().enumerate() {
        if let &Some(original) = original {
            let ProfiledLoop { spent, could_save, .. } = loops[copy];
            let original = &mut loops[original];
            original.spent += spent;
            original.could_save = original.could_save.into_iter().chain(could_save).reduce(u64::saturating_add);
        }
    }
    let mut originals = originals.iter();
    loops.retain(|_| originals.next().is_none_or(Option::is_none));
    loops
}

pub(super) fn summarize(path: &Path, code: &mut ProgramCode, measured: Measured) -> Profile {
    // A program without debug information has no source lines, which is no fault.
    let debug_lines = Loader::new(path).ok();
    let summarizer =
        Summarizer { measured: &measured, timing: &code.cpu.timings()[0], debug_lines: debug_lines.as_ref() };

    let mut functions = Vec::new();
    for (index, symbol) in code.executable.symbols.iter().enumerate() {
        let spent = summarizer.spent_in(symbol.addresses.clone());
        if spent.cycles == 0 && spent.instructions == 0 {
            continue;
        }
        let function = code.function(index);
        let mut histograms = measured.histograms.get(&index).into_iter().flatten().cloned();
        let lines = &code.lines[function.lines.clone()];
        let of_loop = |the_loop| summarizer.of_loop(&function, lines, the_loop, histograms.next().unwrap_or_default());
        functions.push(FunctionProfile {
            name: symbol.name.clone(),
            demangled: crate::names::demangled(&symbol.name),
            aliases: code.executable.aliases(symbol),
            address: symbol.addresses.start,
            source: summarizer.source(symbol.addresses.start),
            spent,
            loops: without_copies(function.loops.iter().map(of_loop).collect(), &function.originals),
        });
    }
    if measured.outside.cycles > 0 {
        let name = OUTSIDE.to_owned();
        let spent = measured.outside;
        functions.push(FunctionProfile {
            demangled: name.clone(),
            name,
            aliases: Vec::new(),
            address: 0,
            source: None,
            spent,
            loops: Vec::new(),
        });
    }
    functions.sort_by_key(|function| std::cmp::Reverse(function.spent.cycles));

    let mut spent = Spent::default();
    for function in &functions {
        spent += function.spent;
    }
    let Measured { is_sampled, unknown_instructions, notes, .. } = measured;
    Profile { version: VERSION, cpu: code.cpu.name().into(), is_sampled, spent, unknown_instructions, functions, notes }
}
