//! The accesses and fences of the machine code that clang dumps, and the lines of assembly that they became.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use loopwright::Volatility;

use crate::cli::cc::facts::matched::{AssemblyLine, InlineAssembly};

/// How the opcodes start that print no instruction.
const SILENT: [&str; 17] = [
    "ANNOTATION_LABEL",
    "ARITH_FENCE",
    "BUNDLE",
    "CFI_INSTRUCTION",
    "CONSTPOOL_ENTRY",
    "DBG_",
    "EH_LABEL",
    "EMIT",
    "FAKE_USE",
    "GC_LABEL",
    "IMPLICIT_DEF",
    "JUMPTABLE_",
    "JUMP_TABLE_DEBUG_INFO",
    "KILL",
    "LIFETIME_",
    "PSEUDO_PROBE",
    "SEH_",
];
/// In a memory operand.
const ORDERED: [&str; 7] = ["volatile", "unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Load,
    Store,
}

/// What the machine code has that prints an instruction, or orders memory without one.
#[derive(Clone, Copy)]
enum Item {
    Instruction { direction: Option<Direction>, volatility: Volatility },
    Fence,
    Inline(InlineAssembly),
}

#[derive(Default)]
struct MachineFunction {
    items: Vec<Item>,
    /// Where each block starts among them, by its number.
    blocks: HashMap<u32, usize>,
}

#[derive(Default)]
pub struct MachineCode {
    functions: Vec<(String, MachineFunction)>,
}

/// A function as the assembly has it.
struct PrintedFunction<'dump, 'text> {
    name: &'dump str,
    symbol: &'text str,
    stretches: Vec<Stretch>,
}

/// The instructions of the assembly from one mark of a block, a label or a comment, to the next.
struct Stretch {
    /// The line of the mark.
    line: usize,
    /// `None` at the function's start.
    block: Option<u32>,
    /// The line of each, and whether its mnemonic is that of a load or a store.
    instructions: Vec<(usize, Option<Direction>)>,
    /// The lines of each `asm` statement.
    inline: Vec<RangeInclusive<usize>>,
}

impl MachineCode {
    /// Takes the next line of the dump.
    pub fn read(&mut self, line: &str) {
        if let Some(heading) = line.strip_prefix("# Machine code for function ") {
            let name = heading.rsplit_once(": ").map_or(heading, |(name, _)| name);
            self.functions.push((name.trim_start_matches('\u{1}').to_owned(), MachineFunction::default()));
        }
        let Some((_, function)) = self.functions.last_mut() else { return };
        if let Some(number) = line.strip_prefix("bb.").and_then(leading_number) {
            function.blocks.insert(number, function.items.len());
        } else if line.starts_with("  ") && !function.blocks.is_empty() {
            function.items.extend(item(line));
        }
    }

    /// An instruction may lose its memory operand on the way, as an `ld1r` does that takes over a pointer's update. It
    /// cannot come from a volatile access if its function has none.
    pub fn settle_unknown(&mut self, is_all_ordinary: impl Fn(&str) -> bool) {
        for (_, function) in self.functions.iter_mut().filter(|(name, _)| is_all_ordinary(name)) {
            for item in &mut function.items {
                if let Item::Instruction { volatility: volatility @ Volatility::Unknown, .. } = item {
                    *volatility = Volatility::Ordinary;
                }
            }
        }
    }

    /// Marks the lines. Returns the name of each function that the assembly has, and its symbol there.
    pub fn match_lines<'a>(&self, lines: &mut [AssemblyLine<'a>]) -> Vec<(&str, &'a str)> {
        let by_name = self.functions.iter().map(|(name, function)| (name.as_str(), function)).collect();
        let printed = printed_functions(lines, &by_name);
        for function in &printed {
            by_name[function.name].mark(lines, &function.stretches);
        }
        printed.into_iter().map(|function| (function.name, function.symbol)).collect()
    }
}

/// Finds the dump's functions in the assembly.
fn printed_functions<'dump, 'text>(
    lines: &[AssemblyLine<'text>],
    by_name: &HashMap<&'dump str, &MachineFunction>,
) -> Vec<PrintedFunction<'dump, 'text>> {
    let mut printed: Vec<PrintedFunction> = Vec::new();
    let mut inline_from = None;
    let mut is_in_function = false;
    for (index, line) in lines.iter().enumerate() {
        let text = std::str::from_utf8(line.text).unwrap_or_default();
        match text.trim().trim_start_matches(['/', '@', ';', ' ']) {
            "APP" | "InlineAsm Start" => inline_from = Some(index),
            "NO_APP" | "InlineAsm End" => {
                let stretch = printed.last_mut().filter(|_| is_in_function).and_then(|it| it.stretches.last_mut());
                if let (Some(start), Some(stretch)) = (inline_from.take(), stretch) {
                    stretch.inline.push(start..=index);
                }
            }
            _ => {}
        }
        if inline_from.is_some() {
            continue;
        }

        if let Some(symbol) = label(text) {
            // Mach-O puts an underscore before each name.
            let entry = by_name.get_key_value(symbol).or_else(|| by_name.get_key_value(symbol.strip_prefix('_')?));
            if let Some((&name, _)) = entry {
                let first = Stretch { line: index, block: None, instructions: Vec::new(), inline: Vec::new() };
                printed.push(PrintedFunction { name, symbol, stretches: vec![first] });
                is_in_function = true;
            }
            if symbol.trim_start_matches('.').starts_with("Lfunc_end") {
                is_in_function = false;
            }
        }

        if is_in_function && let Some(function) = printed.last_mut() {
            if let Some(block) = block_number(text) {
                function.stretches.push(Stretch {
                    line: index,
                    block: Some(block),
                    instructions: Vec::new(),
                    inline: Vec::new(),
                });
            } else if let Some(mnemonic) = mnemonic(text)
                && let Some(stretch) = function.stretches.last_mut()
            {
                stretch.instructions.push((index, direction_of_mnemonic(mnemonic)));
            }
        }
    }
    printed
}

impl MachineFunction {
    fn mark(&self, lines: &mut [AssemblyLine], stretches: &[Stretch]) {
        let start = |stretch: &Stretch| stretch.block.map_or(Some(0), |block| self.blocks.get(&block).copied());
        for (index, stretch) in stretches.iter().enumerate() {
            let end = stretches.get(index + 1).map_or(Some(self.items.len()), start);
            match start(stretch).zip(end).and_then(|(start, end)| self.items.get(start..end)) {
                Some(items) if stretch.fits(items) => stretch.mark(lines, items),
                items => stretch.mark_unmatched(lines, items.unwrap_or(&self.items)),
            }
        }
    }
}

impl Stretch {
    /// Whether the lines and the items go one to one. The printer makes several instructions of a few opcodes. Then the
    /// counts differ, or else the loads and stores are not where they should be.
    fn fits(&self, items: &[Item]) -> bool {
        let mut directions = items.iter().filter_map(|item| match item {
            Item::Instruction { direction, .. } => Some(*direction),
            Item::Fence | Item::Inline(_) => None,
        });
        if items.iter().filter(|item| matches!(item, Item::Inline(_))).count() != self.inline.len() {
            return false;
        }
        for &(_, printed) in &self.instructions {
            let Some(dumped) = directions.next() else { return false };
            if printed.is_some() && printed != dumped {
                return false;
            }
        }
        directions.next().is_none()
    }

    fn mark(&self, lines: &mut [AssemblyLine], items: &[Item]) {
        let mut instructions = self.instructions.iter();
        let mut statements = self.inline.iter();
        let mut last = self.line;
        for item in items {
            match item {
                Item::Instruction { volatility, .. } => {
                    last = instructions.next().map_or(last, |(line, _)| *line);
                    lines[last].volatility = *volatility;
                }
                Item::Inline(statement) => {
                    if let Some(own) = statements.next() {
                        statement.mark(lines, own.clone());
                        last = *own.end();
                    }
                }
                Item::Fence => {
                    if let Some(next) = lines.get_mut(last + 1) {
                        next.follows_fence = true;
                    }
                }
            }
        }
    }

    /// If the code has a volatile access or a fence, any line may be it, and no promise is to free it.
    fn mark_unmatched(&self, lines: &mut [AssemblyLine], items: &[Item]) {
        let is_ordered = |item: &Item| match item {
            Item::Instruction { volatility, .. } => *volatility == Volatility::Volatile,
            Item::Fence => true,
            Item::Inline(statement) => statement.is_fence,
        };
        if items.iter().any(is_ordered) {
            for &(line, _) in &self.instructions {
                lines[line].volatility = Volatility::Volatile;
            }
        }
    }
}

fn leading_number(text: &str) -> Option<u32> {
    text.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}

/// Reads `renamable $w12 = LDRWui renamable $x0, 0 :: (load monotonic (s32) from %ir.13)`.
fn item(line: &str) -> Option<Item> {
    // Registers and flags are in lower case.
    let opcode = line.split(' ').find(|word| word.bytes().any(|byte| byte.is_ascii_uppercase()))?;
    if ["successors:", "liveins:", ";"].iter().any(|start| line.trim_start().starts_with(start)) {
        return None;
    }

    if opcode.starts_with("INLINEASM") {
        let [is_volatile, loads, stores] = ["[sideeffect]", "[mayload]", "[maystore]"].map(|flag| line.contains(flag));
        // A clobber of memory looks like an operand that is both read and written.
        let is_fence = loads && stores || is_volatile && (loads || stores);
        return Some(Item::Inline(InlineAssembly { is_volatile, is_fence }));
    }
    if ["MEMBARRIER", "CompilerBarrier"].contains(&opcode) {
        return Some(Item::Fence);
    }
    if SILENT.iter().any(|start| opcode.starts_with(start)) {
        return None;
    }

    let volatility = match line.split_once(" :: (") {
        Some((_, operands)) if operands.split([' ', '(']).any(|word| ORDERED.contains(&word)) => Volatility::Volatile,
        // A diagnostic of another thread may have cut the line short.
        Some((_, operands)) if operands.matches(')').count() <= operands.matches('(').count() => Volatility::Unknown,
        Some(_) => Volatility::Ordinary,
        None if is_interleaving(opcode) => Volatility::Ordinary,
        // A copy of a volatile struct loses its memory operands on the way.
        None => Volatility::Unknown,
    };
    let direction = if opcode.contains("LD") || opcode.contains("POP") {
        Some(Direction::Load)
    } else if opcode.contains("ST") || opcode.contains("PUSH") {
        Some(Direction::Store)
    } else {
        None
    };
    Some(Item::Instruction { direction, volatility })
}

/// `ld2` to `st4` lose their memory operand when they take over a pointer's update. They come only from intrinsics,
/// which are never volatile or atomic, and from accesses that are neither.
fn is_interleaving(opcode: &str) -> bool {
    let stem = opcode.strip_prefix('V').unwrap_or(opcode);
    ["LD2", "LD3", "LD4", "ST2", "ST3", "ST4"].iter().any(|start| stem.starts_with(start))
}

fn direction_of_mnemonic(mnemonic: &str) -> Option<Direction> {
    let stem = mnemonic.strip_prefix('v').unwrap_or(mnemonic);
    if stem.starts_with("ld") || stem.starts_with("pop") {
        Some(Direction::Load)
    } else if stem.starts_with("st") || stem.starts_with("push") {
        Some(Direction::Store)
    } else {
        None
    }
}

/// Only instructions start with a tab and a letter.
fn mnemonic(line: &str) -> Option<&str> {
    line.strip_prefix('\t').filter(|text| text.starts_with(|first: char| first.is_ascii_lowercase()))
}

fn label(line: &str) -> Option<&str> {
    match line.strip_prefix('"') {
        Some(quoted) => Some(quoted.split_once("\":")?.0),
        None => Some(line.split_once(':')?.0).filter(|name| !name.contains(char::is_whitespace)),
    }
}

/// In `.LBB0_2:`, or in `// %bb.2:` for a block that nothing branches to.
fn block_number(line: &str) -> Option<u32> {
    let name = line.split_once(':')?.0;
    let number = match name.trim_start_matches('.').strip_prefix("LBB") {
        Some(numbers) => numbers.split_once('_')?.1,
        None => name.trim_start_matches(['/', '@', ';']).strip_prefix(" %bb.")?,
    };
    number.parse().ok()
}
