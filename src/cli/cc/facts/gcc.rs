//! Reads gcc's dumps.
//!
//! `-fdump-rtl-final` lists each function's insns as they are printed, with `mem/v` for a volatile or atomic access,
//! and the fences. `-dp` puts the insn's number after its first line of assembly. Only `-fdump-tree-optimized` shows
//! attributes, with those that a pragma has added, and copies of whole structs.

use std::collections::HashMap;
use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::Path;
use std::process::Command;

use loopwright::{CallingConvention, Volatility};

use super::matched::{AssemblyLine, InlineAssembly, Matched, read_lines};
use crate::cli::cc::effects::Effects;
use crate::cli::cc::jobs::CompilerJob;

const INSNS: &str = "final.rtl";
const TREES: &str = "optimized.tree";
/// The stack pointer, the flags, and registers that only gcc knows.
const NOT_FOR_VALUES: [&str; 6] = ["sp", "cc", "vfpcc", "sfp", "afp", "ap"];

/// What a line of the assembly can be found by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Anchor {
    Insn(u32),
    /// `.L` and this number.
    Label(u32),
}

/// An insn or a label.
struct Item {
    anchor: Anchor,
    /// `None` if it has no memory operand.
    access: Option<Volatility>,
    /// It is a fence, unless it prints an instruction.
    is_fence: bool,
    /// It ends by wiping the stack protector's secret from a register that looks dead.
    is_guard: bool,
    /// It is an `asm` statement with some text.
    inline: Option<InlineAssembly>,
}

#[derive(Default)]
struct RtlFunction {
    items: Vec<Item>,
    /// `None` without a summary of the data flow.
    results: Option<Vec<String>>,
    arguments: Vec<String>,
    /// Global register variables.
    globals: Vec<String>,
}

/// What the dump of trees says of a function.
#[derive(Default)]
struct TreeFacts {
    attributes: Effects,
    /// The structs that it copies whole, as the insns name them: ` *_3+`. gcc does not mark such a copy for a volatile
    /// member (its bug 47409).
    copied: Vec<String>,
}

/// The job's command, with the options that write the dumps into `folder`.
pub fn command(job: &CompilerJob, output: &Path, folder: &Path) -> Command {
    // The user's own dumps are made by a run of their own, and their options would change ours.
    let mut command = job.command_writing(output, |word| !word.starts_with("-fdump-") && word != "-da");
    let dump_to = |option: &str, name: &str| OsString::from_iter([option.as_ref(), folder.join(name).as_os_str()]);
    command.arg("-dp").arg(dump_to("-fdump-rtl-final=", INSNS)).arg(dump_to("-fdump-tree-optimized=", TREES));
    command
}

/// Applies what the dumps in `folder` say to the lines and functions of the assembly.
pub fn read<'a>(job: &CompilerJob, assembly: &'a [u8], folder: &Path) -> Matched<'a> {
    let mut matched = Matched::new(assembly);
    let trees = read_trees(&folder.join(TREES));
    let mut functions = read_insns(&folder.join(INSNS), &trees);
    functions.retain(|name, _| trees.contains_key(name));
    match_lines(&mut matched.lines, &functions);

    for (name, function) in functions {
        let convention = match function.results {
            None => CallingConvention::Unknown,
            results => CallingConvention::Standard { results, arguments: function.arguments },
        };
        let mut effects = trees[&name].attributes.clone();
        effects.reserved.extend(function.globals);
        matched.effects.add(&effects);
        matched.functions.insert(name, effects.on_function(convention));
    }

    // The numbers were only for the matching, unless the user has asked for them too.
    if !job.words().any(|word| word == "-dp" || word == "-dP") {
        let is_verbose = job.words().any(|word| word == "-fverbose-asm");
        for line in &mut matched.lines {
            line.text = without_number(line.text, is_verbose);
        }
    }
    matched
}

/// The symbol in `;; Function f (*f, funcdef_no=0, ...)`.
fn symbol_in_heading(line: &str) -> Option<&str> {
    let names = line.strip_prefix(";; Function ")?.rsplit_once(", funcdef_no=")?.0;
    Some(names.rsplit_once(" (")?.1.trim_start_matches('*'))
}

/// A file with no function has no dump, and a function that a dump lacks has no facts.
fn read_trees(path: &Path) -> HashMap<String, TreeFacts> {
    let mut all: Vec<(String, TreeFacts)> = Vec::new();
    _ = read_lines(path, |line| {
        if let Some(symbol) = symbol_in_heading(line) {
            all.push((symbol.to_owned(), TreeFacts::default()));
        }
        let Some((_, trees)) = all.last_mut() else { return };
        if line.starts_with("__attribute__") {
            trees.attributes.note_attributes(line);
        } else if let Some((to, from)) = line.trim().strip_suffix(';').and_then(|statement| statement.split_once(" = "))
            && is_memory(to)
            && is_memory(from)
            // That is how `memcpy` looks, which takes no volatile object.
            && !line.contains("{ref-all}")
            // The vectorizer makes these, and never of volatile accesses.
            && !from.starts_with(".STORE_LANES ")
        {
            trees.copied.extend([to, from].map(|side| format!(" {side}+")));
        }
    });
    all.into_iter().collect()
}

/// Whether a side of an assignment is neither a constant nor an SSA name, such as `_5` or `n_7(D)`. A scalar has one of
/// those on one side at least.
fn is_memory(side: &str) -> bool {
    let name = side.trim_end_matches("(ab)").trim_end_matches("(D)");
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte));
    let is_ssa_name = is_plain && name.rsplit_once('_').is_some_and(|(_, version)| version.parse::<u32>().is_ok());
    let starts_like_constant = side.starts_with(|first: char| first.is_ascii_digit() || "-&\"{".contains(first));
    let is_constant = starts_like_constant && side != "{}";
    !is_ssa_name && !is_constant
}

fn read_insns(path: &Path, trees: &HashMap<String, TreeFacts>) -> HashMap<String, RtlFunction> {
    let mut all: Vec<(String, RtlFunction)> = Vec::new();
    // The insn that is being read. Its notes follow its pattern, and may speak of other memory.
    let mut pattern: Option<String> = None;
    let mut copied: &[String] = &[];
    _ = read_lines(path, |line| {
        if let Some(symbol) = symbol_in_heading(line) {
            all.push((symbol.to_owned(), RtlFunction::default()));
            copied = trees.get(symbol).map_or(&[], |trees| &trees.copied);
            pattern = None;
        }
        let Some((_, function)) = all.last_mut() else { return };
        if line.starts_with("     (") {
            // The pattern has ended.
            if let Some(text) = pattern.take() {
                function.items.extend(insn(&text, copied));
            }
        } else if let Some(text) = &mut pattern {
            text.push_str(line);
        } else if ["(insn", "(jump_insn", "(call_insn"].iter().any(|kind| line.starts_with(kind)) {
            pattern = Some(line.to_owned());
        } else {
            function.note(line);
        }
    });
    all.into_iter().collect()
}

impl RtlFunction {
    /// Reads a line that is in no insn's pattern.
    fn note(&mut self, line: &str) {
        if let Some(registers) = line.strip_prefix(";;  exit block uses") {
            // Every return uses the link register, for its address.
            self.results = Some(bracketed(registers).filter(|name| name != "lr" && name != "x30").collect());
        } else if let Some(registers) = line.strip_prefix(";;  hardware regs used") {
            self.globals = bracketed(registers).collect();
        } else if line.starts_with("(code_label") {
            self.items.extend(label(line));
        } else if line.starts_with("    ")
            && let Some((_, passed)) = line.split_once("(use (reg")
        {
            // What a call passes is listed after its notes: `(use (reg:SI 12 ip))`.
            let name = passed.split([' ', ')']).nth(2).unwrap_or_default();
            if !self.arguments.iter().any(|known| known == name) {
                self.arguments.push(name.to_owned());
            }
        }
    }
}

/// The names in `0 [r0] 13 [sp]`. The upper half of `d20` is `?20`.
fn bracketed(text: &str) -> impl Iterator<Item = String> {
    text.split(['[', ']'])
        .skip(1)
        .step_by(2)
        .filter(|name| !NOT_FOR_VALUES.contains(name) && !name.starts_with('?'))
        .map(str::to_owned)
}

/// `(code_label 38 33 20 8 (nil) [1 uses])`, where the last number is the label's.
fn label(line: &str) -> Option<Item> {
    let number = line.split(' ').skip(1).map_while(|word| word.parse().ok()).last()?;
    Some(Item { anchor: Anchor::Label(number), access: None, is_fence: false, is_guard: false, inline: None })
}

fn insn(pattern: &str, copied: &[String]) -> Option<Item> {
    let number = pattern.split(' ').nth(1)?.parse().ok()?;

    let mut access = None;
    for operand in pattern.split("(mem").skip(1) {
        let is_volatile = operand.split(':').next().is_some_and(|flags| flags.contains("/v"));
        access = access.max(Some(if is_volatile { Volatility::Volatile } else { Volatility::Ordinary }));
    }
    if access.is_some() && copied.iter().any(|object| pattern.contains(object)) {
        access = access.max(Some(Volatility::Unknown));
    }
    if access.is_some() && pattern.contains("(unspec_volatile") {
        access = Some(Volatility::Volatile);
    }

    let is_asm = pattern.contains("(asm_");
    let is_volatile = is_asm && (pattern.contains("(asm_operands/v") || pattern.contains("(asm_input/v"));
    let is_volatile = is_volatile || access == Some(Volatility::Volatile);
    // One with no text is there to order the accesses to its operands.
    let has_text = !pattern.contains(" (\"\") (\"");
    let orders_operands = is_asm && access.is_some() && (is_volatile || !has_text);
    let is_fence = orders_operands || pattern.contains(":BLK (scratch") || pattern.contains("BLOCKAGE");
    let inline = (is_asm && has_text).then_some(InlineAssembly { is_volatile, is_fence });
    Some(Item { anchor: Anchor::Insn(number), access, is_fence, is_guard: pattern.contains("stack_protect"), inline })
}

/// Where the comment `\t// 12\t[c=4 l=4]  name` starts, and its number.
fn number_on(line: &[u8]) -> Option<(usize, u32)> {
    let end = memchr::memmem::rfind(line, b"\t[c=")?;
    let start = memchr::memrchr(b'\t', &line[..end])?;
    let comment = std::str::from_utf8(&line[start + 1..end]).ok()?;
    Some((start, comment.trim_start_matches(['/', '@', ' ']).parse().ok()?))
}

/// The line as it is without `-dp`, which also pads a short instruction with a tab, as `-fverbose-asm` does.
fn without_number(line: &[u8], is_verbose: bool) -> &[u8] {
    let line = number_on(line).map_or(line, |(start, _)| &line[..start]);
    match line.strip_suffix(b"\t") {
        Some(unpadded) if !is_verbose && !unpadded.is_empty() => unpadded,
        _ => line,
    }
}

/// A function's items, while its lines are matched with them.
struct Matcher<'a> {
    symbol: &'a str,
    items: &'a [Item],
    /// The index of each item.
    places: HashMap<Anchor, usize>,
    /// What an access is taken for if it cannot be found: volatile, if the function has anything to keep in order.
    worst: Volatility,
    /// The last item that was found, and its line.
    last: Option<(usize, usize)>,
    /// The lines of each `asm` statement since then.
    inline: Vec<RangeInclusive<usize>>,
}

fn match_lines(lines: &mut [AssemblyLine], functions: &HashMap<String, RtlFunction>) {
    let mut cursor: Option<Matcher> = None;
    let mut inline_from = None;
    let mut unmarked = Vec::new();
    // These are round any number of statements, some of which may have no comments of their own.
    let mut is_between_marks = false;
    for index in 0..lines.len() {
        let text = lines[index].text;
        // Inline assembly lies between `// 8 "file.c" 1` and `// 0 "" 2`, and may have labels of its own.
        if text.starts_with(b"// ") || text.starts_with(b"@ ") {
            if text.ends_with(b"\" 1") {
                inline_from = Some(index);
            } else if text.ends_with(b"\"\" 2")
                && let (Some(start), Some(cursor)) = (inline_from.take(), &mut cursor)
            {
                cursor.inline.push(start..=index);
            }
        }
        is_between_marks = text == b"#APP" || is_between_marks && text != b"#NO_APP";
        if inline_from.is_some() {
            continue;
        }
        if is_between_marks {
            unmarked.push(index);
        }

        let label = text.strip_suffix(b":").and_then(|name| std::str::from_utf8(name).ok());
        let anchor = match label {
            Some(name) if name.starts_with(".L") => name[2..].parse().ok().map(Anchor::Label),
            Some(name) if !name.starts_with(|first: char| first.is_ascii_digit() || first.is_whitespace()) => {
                // Any other symbol may start a thunk, whose insns have numbers but are in no dump.
                let whole = name.trim_end_matches(".cold").trim_start_matches("__acle_se_");
                if cursor.as_ref().is_none_or(|cursor| cursor.symbol != whole) {
                    cursor = functions.get_key_value(name).map(|(symbol, function)| Matcher::new(symbol, function));
                }
                None
            }
            _ => number_on(text).map(|(_, number)| Anchor::Insn(number)),
        };
        if let (Some(cursor), Some(anchor)) = (&mut cursor, anchor) {
            cursor.advance(lines, index, anchor);
        }
    }
    for index in unmarked {
        lines[index].volatility = Volatility::Unknown;
    }
}

impl<'a> Matcher<'a> {
    fn new(symbol: &'a str, function: &'a RtlFunction) -> Matcher<'a> {
        let places = function.items.iter().enumerate().map(|(place, item)| (item.anchor, place)).collect();
        let is_ordered = function.items.iter().any(|item| item.is_fence || item.access == Some(Volatility::Volatile));
        let worst = if is_ordered { Volatility::Volatile } else { Volatility::Unknown };
        Matcher { symbol, items: &function.items, places, worst, last: None, inline: Vec::new() }
    }

    /// Marks the line that has this anchor, and those since the last anchor. Items are printed in their order.
    fn advance(&mut self, lines: &mut [AssemblyLine], line: usize, anchor: Anchor) {
        let place = self.places.get(&anchor).copied();
        let Some(place) = place.filter(|&place| self.last.is_none_or(|(last, _)| last < place)) else {
            // A label may be of a pool or a table. After an insn that is not known, any may be volatile.
            if matches!(anchor, Anchor::Insn(_)) {
                self.places.clear();
                lines[line].volatility = self.worst;
            }
            return;
        };

        if let Some((last, last_line)) = self.last {
            let unnumbered = &self.items[last + 1..place];
            // The lines between have no number. They are the rest of the last insn, or belong to one that has none.
            let rest = self.items[last..place].iter().filter_map(|item| item.access).max().unwrap_or_default();
            for between in &mut lines[last_line + 1..line] {
                between.volatility = rest;
                between.follows_fence |= self.items[last].is_guard;
            }
            lines[line].follows_fence = self.items[last].is_guard || unnumbered.iter().any(|item| item.is_fence);
        }
        let printed = std::mem::take(&mut self.inline);
        let unnumbered = &self.items[self.last.map_or(0, |(last, _)| last + 1)..place];
        let statements: Vec<InlineAssembly> = unnumbered.iter().filter_map(|item| item.inline).collect();
        let are_matched = statements.len() == printed.len();
        for (index, own) in printed.into_iter().enumerate() {
            let unknown = InlineAssembly { is_volatile: true, is_fence: false };
            statements.get(index).filter(|_| are_matched).unwrap_or(&unknown).mark(lines, own);
        }
        lines[line].volatility = self.items[place].access.unwrap_or_default();
        self.last = Some((place, line));
    }
}
