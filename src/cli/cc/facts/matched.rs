//! A compiler's assembly, and what its dump says of each line.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, BufRead};
use std::ops::RangeInclusive;
use std::path::Path;

use loopwright::{CompilerFacts, FunctionFacts, Volatility};

use crate::cli::cc::effects::Effects;

/// gcc's assembler heeds the mark of an object of IR unless this is defined.
pub const LINKED: &str = ".Lloopwright_links";

/// A compiler fence prints nothing, so this comment stands for it while the text is optimized.
const FENCE: &[u8] = b"#MEMBARRIER\n";

/// A compiler's assembly, with what it has said of it.
#[derive(Default)]
pub struct Compiled {
    /// With a line for each fence.
    pub text: Vec<u8>,
    pub facts: CompilerFacts,
    /// What the attributes of its functions mean for the whole file.
    pub effects: Effects,
}

/// A line of the assembly, while it is matched with a dump.
pub struct AssemblyLine<'a> {
    /// Without its line feed.
    pub text: &'a [u8],
    pub volatility: Volatility,
    pub follows_fence: bool,
}

/// What a compiler says of an `asm` statement.
#[derive(Clone, Copy)]
pub struct InlineAssembly {
    pub is_volatile: bool,
    /// No access may cross its edges.
    pub is_fence: bool,
}

impl InlineAssembly {
    /// Marks the lines from the comment before its text to the one after.
    pub fn mark(self, lines: &mut [AssemblyLine], own: RangeInclusive<usize>) {
        for line in &mut lines[own.clone()] {
            line.volatility = match (self.is_volatile, self.is_fence) {
                (false, _) => Volatility::Ordinary,
                (true, true) => Volatility::Volatile,
                // Any access that it makes is one that it has not owned up to.
                (true, false) => Volatility::Unknown,
            };
        }
        for edge in [*own.start(), own.end() + 1] {
            if let Some(line) = lines.get_mut(edge) {
                line.follows_fence |= self.is_fence;
            }
        }
    }
}

/// What a dump has been read into.
pub struct Matched<'a> {
    pub lines: Vec<AssemblyLine<'a>>,
    pub functions: BTreeMap<String, FunctionFacts>,
    pub effects: Effects,
}

impl<'a> Matched<'a> {
    /// Nothing is known yet.
    pub fn new(assembly: &'a [u8]) -> Matched<'a> {
        let line = |text: &'a [u8]| AssemblyLine {
            text: text.strip_suffix(b"\n").unwrap_or(text),
            volatility: Volatility::Unknown,
            follows_fence: false,
        };
        let lines = assembly.split_inclusive(|&byte| byte == b'\n').map(line).collect();
        Matched { lines, functions: BTreeMap::new(), effects: Effects::default() }
    }

    pub fn finish(self) -> Compiled {
        let mut compiled = Compiled { effects: self.effects, ..Compiled::default() };
        compiled.facts.functions = self.functions;
        // The marks have done their job once the code has come this far.
        for line in self.lines.into_iter().filter(|line| !is_mark(line.text)) {
            if line.follows_fence {
                compiled.text.extend(FENCE);
                compiled.facts.accesses.push(Volatility::Unknown);
            }
            compiled.text.extend(line.text);
            compiled.text.push(b'\n');
            compiled.facts.accesses.push(line.volatility);
        }
        compiled
    }
}

/// Calls `read` with each line of a dump, line feed included. A dump may be far larger than the assembly.
pub fn read_lines(path: &Path, mut read: impl FnMut(&str)) -> io::Result<()> {
    let mut reader = io::BufReader::with_capacity(1 << 16, fs::File::open(path)?);
    let mut line = Vec::new();
    while reader.read_until(b'\n', &mut line)? > 0 {
        read(&String::from_utf8_lossy(&line));
        line.clear();
    }
    Ok(())
}

/// The text as the compiler would have written it.
pub fn without_fences(text: &[u8]) -> Vec<u8> {
    let mut kept = Vec::with_capacity(text.len());
    for line in text.split_inclusive(|&byte| byte == b'\n').filter(|line| *line != FENCE) {
        kept.extend(line);
    }
    kept
}

/// Whether a line of gcc's assembly comes from the mark of an object of IR.
fn is_mark(line: &[u8]) -> bool {
    line.trim_ascii_start().strip_prefix(b".ifndef ").is_some_and(|rest| rest.starts_with(LINKED.as_bytes()))
}
