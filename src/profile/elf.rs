//! The functions of a linked program, and what QEMU needs to know of it.

use std::ops::Range;
use std::path::Path;

use object::{Object, ObjectKind, ObjectSection, ObjectSegment, ObjectSymbol, SectionKind, SymbolKind};

use crate::error::Error;
use crate::isa::{self, interface::Isa};

/// Where an ELF header has its byte order, and its machine.
const BYTE_ORDER_AT: usize = 5;
const MACHINE_AT: usize = 18;

/// A function, or code that lies in none.
pub(super) struct CodeSymbol {
    pub name: String,
    pub addresses: Range<u64>,
}

pub(super) struct Executable {
    pub isa: Isa,
    /// Ascending. Together they cover every section of code.
    pub symbols: Vec<CodeSymbol>,
    /// The lowest address of a segment with code. QEMU says where it has loaded that.
    pub code_start: u64,
    /// It may be loaded anywhere.
    pub is_relocatable: bool,
    /// It asks for a dynamic loader.
    pub is_dynamic: bool,
    /// Every name for a place in the code, by address.
    labels: Vec<(String, u64)>,
}

/// A symbol in a section of code.
struct Label<'a> {
    name: &'a str,
    address: u64,
    size: u64,
    is_function: bool,
    is_global: bool,
}

/// The instruction set of an ELF file.
pub(super) fn isa_of(bytes: &[u8]) -> Result<Isa, Error> {
    let machine = bytes.get(MACHINE_AT..).and_then(|rest| rest.first_chunk());
    let machine = match machine {
        Some(&machine) if bytes.starts_with(&object::elf::ELFMAG) => machine,
        _ => return Err(Error::new("this is no ELF file")),
    };
    let machine = if bytes[BYTE_ORDER_AT] == 1 { u16::from_le_bytes(machine) } else { u16::from_be_bytes(machine) };
    let isa = isa::ALL.into_iter().find(|isa| isa.compiler_names().elf_machine == machine);
    isa.ok_or_else(|| Error::new(format!("it is for ELF machine {machine}, whose instruction set is not known")))
}
impl Executable {
    pub fn read(path: &Path) -> Result<Executable, Error> {
        let bytes = std::fs::read(path).map_err(|cause| Error::new(format!("cannot read it: {cause}")))?;
        let isa = isa_of(&bytes)?;
        let file =
            object::File::parse(&bytes[..]).map_err(|cause| Error::new(format!("a damaged ELF file: {cause}")))?;
        if !matches!(file.kind(), ObjectKind::Executable | ObjectKind::Dynamic) {
            return Err(Error::new("this is no program; link it first"));
        }
        let mut symbols = Vec::new();
        let mut labels = Vec::new();
        let mut code_start = u64::MAX;
        for section in file.sections().filter(|section| section.kind() == SectionKind::Text) {
            let addresses = section.address()..section.address().saturating_add(section.size());
            let own = labels_in(&file, section.index());
            labels.extend(own.iter().map(|label| (label.name.to_owned(), label.address)));
            symbols.extend(partition(section.name().unwrap_or_default(), addresses.clone(), own));
            let holds = |segment: &object::Segment| addresses.start.wrapping_sub(segment.address()) < segment.size();
            code_start = code_start.min(file.segments().find(holds).map_or(u64::MAX, |segment| segment.address()));
        }
        symbols.sort_by_key(|symbol| symbol.addresses.start);
        labels.sort_by(|one, other| (one.1, &one.0).cmp(&(other.1, &other.0)));
        labels.dedup();
        let is_relocatable = file.kind() == ObjectKind::Dynamic;
        let is_dynamic = file.section_by_name(".interp").is_some();
        Ok(Executable { isa, symbols, code_start, is_relocatable, is_dynamic, labels })
    }

    /// The index of the symbol that this address lies in.
    pub fn symbol_at(&self, address: u64) -> Option<usize> {
        let index = self.symbols.partition_point(|symbol| symbol.addresses.start <= address).checked_sub(1)?;
        self.symbols[index].addresses.contains(&address).then_some(index)
    }

    pub fn labels(&self) -> impl Iterator<Item = (&str, u64)> {
        self.labels.iter().map(|(name, address)| (&name[..], *address))
    }

    /// The other names for the start of this code.
    pub fn aliases(&self, symbol: &CodeSymbol) -> Vec<String> {
        let start = symbol.addresses.start;
        let later = &self.labels[self.labels.partition_point(|&(_, address)| address < start)..];
        let names = later.iter().take_while(|&&(_, address)| address == start).map(|(name, _)| name);
        names.filter(|&name| *name != symbol.name).cloned().collect()
    }
    pub fn address_of(&self, name: &str) -> Result<u64, Error> {
        let found = self.labels().find(|&(own, _)| own == name).map(|(_, address)| address);
        found.ok_or_else(|| {
            Error::new(format!("it has no symbol `{name}` in its code; the compiler may have inlined it"))
        })
    }
}

fn labels_in<'a>(file: &object::File<'a>, section: object::SectionIndex) -> Vec<Label<'a>> {
    let mut labels = Vec::new();
    for symbol in file.symbols().chain(file.dynamic_symbols()) {
        let name = symbol.name().unwrap_or_default();
        // Names such as `$d` only tell code from data.
        let is_marker = name.is_empty() || name.starts_with('$') || name.starts_with(".L");
        if symbol.section_index() == Some(section) && !is_marker && symbol.kind() != SymbolKind::Section {
            labels.push(Label {
                name,
                // The lowest bit may select an encoding.
                address: symbol.address() & !1,
                size: symbol.size(),
                is_function: symbol.kind() == SymbolKind::Text,
                is_global: symbol.is_global(),
            });
        }
    }
    labels
}

/// Cuts a section at its functions. A plain label starts one only where no function's size covers it.
fn partition(section: &str, addresses: Range<u64>, mut labels: Vec<Label>) -> Vec<CodeSymbol> {
    // Of several names for one place, the one that a programmer would know comes first.
    labels.sort_by_key(|label| (label.address, !label.is_function, !label.is_global, label.name.len(), label.name));
    labels.dedup_by_key(|label| label.address);
    labels.retain(|label| addresses.contains(&label.address));

    let mut starts = vec![(addresses.start, None)];
    let mut covered_to = 0;
    for label in labels {
        if !label.is_function && label.address < covered_to {
            continue;
        }
        if (1..label.address).contains(&covered_to) {
            starts.push((covered_to, None));
        }
        starts.push((label.address, Some(label.name)));
        covered_to = if label.size > 0 { label.address.saturating_add(label.size) } else { 0 };
    }
    if (1..addresses.end).contains(&covered_to) {
        starts.push((covered_to, None));
    }

    let ends = starts.iter().skip(1).map(|&(start, _)| start).chain([addresses.end]);
    let mut symbols = Vec::new();
    for (&(start, name), end) in starts.iter().zip(ends) {
        if start < end {
            let name = name.map_or_else(|| format!("[{section} at {start:#x}]"), String::from);
            symbols.push(CodeSymbol { name, addresses: start..end });
        }
    }
    symbols
}
