//! Disassembly, as `objdump` and QEMU print it.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::error::Error;
use crate::isa::interface::{Assembler, Instruction, Isa};
use crate::machine::Cpu;

/// Earlier releases of LLVM print single bytes, which do not show the encoding.
const LLVM_RELEASES: std::ops::RangeInclusive<u32> = 15..=40;

/// Stands for any address, since the tables take labels.
const LABEL: &str = "there";

pub(super) struct ListedLine {
    pub address: u64,
    pub bytes: u8,
    /// The bytes of each group of digits that the encoding is printed in.
    pub group_bytes: u8,
    /// Without a comment.
    text: Box<str>,
}

impl ListedLine {
    /// `8000: f000 f800  bl 0x8004 <f>`
    pub fn parse(line: &str) -> Option<ListedLine> {
        let (address, rest) = line.trim_start().split_once(':')?;
        let address = hexadecimal(address)?;
        let rest = rest.trim_start();
        let (encoding, text) = rest.split_at(rest.find('\t').into_iter().chain(rest.find("  ")).min()?);
        let mut groups = encoding.split_ascii_whitespace();
        let group_bytes = u8::try_from(groups.clone().next()?.len() / 2).ok()?;
        let bytes = groups.try_fold(0u8, |sum, group| hexadecimal(group).and(sum.checked_add(group_bytes)))?;
        let comment = ["//", " @ ", "\t@ ", "\t; "].iter().filter_map(|start| text.find(start)).min();
        let (text, comment) = text.split_at(comment.unwrap_or(text.len()));
        // The load of a literal shows its distance, and the comment its address, for which the tables want a label.
        let place = comment.trim_start().split_once(' ').map(|(_, place)| place).filter(|place| place.ends_with('>'));
        let text = match (text.rsplit_once('['), place) {
            (Some((head, _)), Some(place)) => format!("{head}{}", place.replace(['(', ')'], "")),
            _ => text.to_owned(),
        };
        Some(ListedLine { address, bytes, group_bytes, text: text.trim().into() })
    }
    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.bytes.into())
    }

    pub fn mnemonic(&self) -> &str {
        self.text.split_ascii_whitespace().next().unwrap_or_default()
    }

    /// Data among the code, or padding.
    pub fn is_filler(&self) -> bool {
        matches!(self.mnemonic(), ".word" | ".short" | ".byte" | "nop" | "nop.w")
    }

    /// If the last operand may be an address: the text before it, and the address.
    fn split_target(&self) -> Option<(&str, u64)> {
        let bare = self.text.split_once(" <").map_or(&*self.text, |(bare, _)| bare);
        let (head, last) = bare.split_at(bare.rfind([' ', '\t'])? + 1);
        let is_address = bare.len() < self.text.len() || last.trim_start_matches('#').starts_with("0x");
        if is_address { Some((head, hexadecimal(last.trim_start_matches('#'))?)) } else { None }
    }

    /// Its text for an assembler, with this label in place of an address.
    pub fn with_label(&self, label: &str) -> String {
        match self.split_target() {
            Some((head, _)) if self.text.ends_with('>') => format!("{head}{label}"),
            // LLVM prints `<unknown>`, and GNU a comment alone.
            _ if self.text.is_empty() || self.text.ends_with('>') => ".inst 0".into(),
            _ => self.text.to_string(),
        }
    }
    pub fn target(&self) -> Option<u64> {
        self.split_target().map(|(_, address)| address)
    }
}

pub(super) fn hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x").unwrap_or(text), 16).ok()
}

/// The instructions of lines that follow one another. `None` stands for data, and for what no table has.
pub(super) fn decode(isa: Isa, cpu: &Cpu, lines: &[ListedLine]) -> Vec<Option<Instruction>> {
    let mut assembler: Box<dyn Assembler> = isa.assembler(Some(cpu.name()));
    let mut group_bytes = 0;
    let mut instructions = Vec::with_capacity(lines.len());
    for line in lines {
        // Data is printed in groups of any size.
        if line.group_bytes != group_bytes && !line.text.starts_with('.') {
            group_bytes = line.group_bytes;
            for (name, operands) in isa.directives_for_listing(group_bytes) {
                assembler.follow_directive(name, operands);
            }
        }
        let mode = assembler.mode();
        let with_label = || isa.decode(&format!("{}{LABEL}", line.split_target()?.0), mode);
        let as_printed = if line.text.ends_with('>') { None } else { isa.decode(&line.text, mode) };
        let instruction = as_printed.or_else(with_label);
        assembler.advance(instruction.as_ref());
        instructions.push(instruction);
    }
    instructions
}

fn find_objdump(isa: Isa, cpu: &Cpu) -> Result<OsString, Error> {
    let of_gnu = isa.preprocessor_target(Some(cpu.name())).triples.map(|triple| format!("{triple}-objdump"));
    let of_llvm = LLVM_RELEASES.rev().map(|release| format!("llvm-objdump-{release}"));
    let mut names = of_llvm.chain(of_gnu.clone()).chain(["llvm-objdump".to_owned()]);
    let found = names.find(|name| which::which(name).is_ok());
    let missing =
        || Error::new(format!("this needs `llvm-objdump` or `{}`; install one, or name it with --objdump", of_gnu[0]));
    found.map(OsString::from).ok_or_else(missing)
}

/// What `objdump` prints of the code in a file, with its relocations.
pub(super) fn objdump_text(path: &Path, isa: Isa, cpu: &Cpu, objdump: Option<&OsStr>) -> Result<String, Error> {
    let objdump = objdump.map_or_else(|| find_objdump(isa, cpu), |given| Ok(given.to_owned()))?;
    let name = objdump.to_string_lossy();
    let mut command = Command::new(&objdump);
    command.args(["--disassemble", "--disassemble-zeroes", "--reloc"]);
    command.args(isa.objdump_flags(cpu.name(), name.contains("llvm")));
    // The path then cannot be taken for a flag.
    let output = command.arg(Path::new(".").join(path)).stdin(Stdio::null()).output();
    let output = output.map_err(|cause| Error::new(format!("cannot run `{name}`: {cause}")))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Error::new(format!("`{name}` cannot disassemble it: {}", said.trim())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// All the code of a program, by address.
pub(super) fn disassemble(path: &Path, isa: Isa, cpu: &Cpu, objdump: Option<&OsStr>) -> Result<Vec<ListedLine>, Error> {
    let mut lines: Vec<ListedLine> =
        objdump_text(path, isa, cpu, objdump)?.lines().filter_map(ListedLine::parse).collect();
    if lines.is_empty() {
        return Err(Error::new("`objdump` finds no code in it"));
    }
    lines.sort_by_key(|line| line.address);
    Ok(lines)
}
