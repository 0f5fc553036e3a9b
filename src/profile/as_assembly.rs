//! An object, an archive or a program as text that the reader of assembly takes. It is for reading only: whatever lies
//! outside a function goes by one name, so the text would not assemble to the same code.

use std::fmt::Write as _;
use std::io::Write as _;

use object::read::archive::ArchiveFile;
use rustc_hash::{FxHashMap, FxHashSet};

use super::elf::isa_of;
use super::listing::{ListedLine, decode, objdump_text};
use crate::error::Error;
use crate::isa::interface::text::is_symbol_byte;
use crate::isa::interface::{Flow, Isa};
use crate::machine::Cpu;

const ELSEWHERE: &str = "elsewhere";

struct ListedFunction<'t> {
    name: &'t str,
    lines: Vec<ListedLine>,
    /// The addresses of the lines whose target the linker has yet to fill in.
    relocated: FxHashSet<u64>,
}

pub(crate) fn is_binary(input: &[u8]) -> bool {
    input.starts_with(&object::elf::ELFMAG) || input.starts_with(&object::archive::MAGIC)
}

/// That of an archive is its first object's.
fn isa_of_binary(input: &[u8]) -> Result<Isa, Error> {
    let Ok(archive) = ArchiveFile::parse(input) else { return isa_of(input) };
    let mut members = archive.members().map_while(Result::ok).filter_map(|member| member.data(input).ok());
    isa_of(members.find(|data| data.starts_with(&object::elf::ELFMAG)).unwrap_or_default())
}

fn functions(listing: &str) -> Vec<ListedFunction<'_>> {
    let mut functions: Vec<ListedFunction> = Vec::new();
    for line in listing.lines() {
        if let Some((_, name)) = line.strip_suffix(">:").and_then(|heading| heading.split_once(" <"))
            && !name.starts_with('$')
        {
            functions.push(ListedFunction { name, lines: Vec::new(), relocated: FxHashSet::default() });
        } else if let Some(function) = functions.last_mut() {
            if line.split_ascii_whitespace().nth(1).is_some_and(|word| word.starts_with("R_")) {
                function.relocated.extend(function.lines.last().map(|last| last.address));
            } else {
                function.lines.extend(ListedLine::parse(line));
            }
        }
    }
    functions
}

impl ListedFunction<'_> {
    /// `number` keeps its labels apart from those of other functions.
    fn write(&self, text: &mut String, isa: Isa, cpu: &Cpu, name: &str, number: usize) {
        let instructions = decode(isa, cpu, &self.lines);
        let local_target = |at: usize| {
            let line = &self.lines[at];
            let branches = matches!(instructions[at].as_ref()?.flow, Flow::Jump(_) | Flow::Branch(..));
            let target = line.target()?;
            let is_within = self.lines.binary_search_by_key(&target, |line| line.address).is_ok();
            (branches && is_within && !self.relocated.contains(&line.address)).then_some(target)
        };
        let targets: FxHashSet<u64> = (0..self.lines.len()).filter_map(local_target).collect();

        for (directive, operands) in
            self.lines.first().map_or(&[][..], |first| isa.directives_for_listing(first.group_bytes))
        {
            _ = writeln!(text, "\t{directive} {operands}");
        }
        _ = writeln!(text, "\t.globl {name}\n\t.type {name}, %function\n{name}:");
        for (at, line) in self.lines.iter().enumerate() {
            if targets.contains(&line.address) {
                _ = writeln!(text, ".L{number}_{:x}:", line.address);
            }
            let label = local_target(at).map_or(ELSEWHERE.into(), |target| format!(".L{number}_{target:x}"));
            _ = writeln!(text, "\t{}", line.with_label(&label));
        }
        _ = writeln!(text, "\t.size {name}, .-{name}");
    }
}

/// With no `wanted` names, it has every function.
pub(crate) fn as_assembly(input: &[u8], cpu: &Cpu, wanted: &[String]) -> Result<String, Error> {
    let isa = isa_of_binary(input)?;
    let cannot_copy = |cause: std::io::Error| Error::new(format!("cannot copy it for `objdump`: {cause}"));
    let mut copy = tempfile::NamedTempFile::new().map_err(cannot_copy)?;
    copy.write_all(input).map_err(cannot_copy)?;
    let listing = objdump_text(copy.path(), isa, cpu, None)?;

    let mut text = String::from("\t.text\n");
    let mut namesakes: FxHashMap<String, usize> = FxHashMap::default();
    for (number, function) in functions(&listing).iter().enumerate() {
        if !wanted.is_empty() && !wanted.iter().any(|name| name == function.name) {
            continue;
        }
        let plain =
            |character: char| if character.is_ascii() && is_symbol_byte(character as u8) { character } else { '_' };
        let mut name: String = function.name.chars().map(plain).collect();
        // Static functions of several files may have one name.
        let earlier = namesakes.entry(name.clone()).or_default();
        if *earlier > 0 {
            _ = write!(name, ".copy.{earlier}");
        }
        *earlier += 1;
        function.write(&mut text, isa, cpu, &name, number);
    }
    Ok(text)
}
