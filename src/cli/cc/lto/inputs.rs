//! Finds the inputs of a link that hold a compiler's IR.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSection};

use crate::cli::cc::archive;
use crate::cli::cc::arguments::expand;
use crate::cli::cc::jobs::CompilerJob;

#[derive(Clone, Copy, PartialEq)]
pub enum Ir {
    Gcc,
    Llvm,
}

/// An object, or an archive with some such members.
pub struct IrInput {
    /// As the linker spells it.
    pub path: PathBuf,
    pub ir: Ir,
}

/// lld takes the IR of an object that also has code only where the job asks for that.
#[derive(Clone, Copy)]
pub struct IrReader {
    takes_fat_objects: bool,
}

impl IrReader {
    pub fn of(job: &CompilerJob) -> IrReader {
        IrReader { takes_fat_objects: job.words().any(|word| word == "--fat-lto-objects") }
    }

    pub fn in_object(self, bytes: &[u8]) -> Option<Ir> {
        if bytes.starts_with(b"BC\xc0\xde") {
            return Some(Ir::Llvm);
        }
        let object = object::File::parse(bytes).ok()?;
        object.sections().find_map(|section| match section.name_bytes().ok()? {
            b".llvm.lto" if self.takes_fat_objects => Some(Ir::Llvm),
            name => name.starts_with(b".gnu.lto_").then_some(Ir::Gcc),
        })
    }

    pub fn in_file(self, path: &Path) -> Option<Ir> {
        let bytes = if path.is_file() { fs::read(path).ok()? } else { return None };
        match archive::members(&bytes, path) {
            Some(members) => members.iter().find_map(|member| self.in_object(&member.bytes)),
            None => self.in_object(&bytes),
        }
    }
}

/// The files that the job's words name, and every static library that an `-l` could stand for.
pub fn inputs_with_ir(job: &CompilerJob) -> Vec<IrInput> {
    let words = expand(&job.words().skip(1).map(Into::into).collect::<Vec<_>>());
    let mut folders = Vec::new();
    let mut libraries = Vec::new();
    let mut paths = BTreeSet::new();
    let mut rest = words.iter().filter_map(|word| word.to_str());
    while let Some(word) = rest.next() {
        let mut value_of = |option: &str| match word.strip_prefix(option)? {
            "" => rest.next(),
            joined => Some(joined),
        };
        if let Some(folder) = value_of("-L") {
            folders.push(Path::new(folder));
        } else if let Some(name) = value_of("-l") {
            libraries.push(name.strip_prefix(':').map_or_else(|| format!("lib{name}.a"), String::from));
        } else if ["-o", "-plugin"].contains(&word) {
            rest.next();
        } else if !word.starts_with('-') {
            paths.insert(word.into());
        }
    }
    for library in &libraries {
        paths.extend(
            folders.iter().map(|folder| folder.join(library)).find(|path| path.is_file()).map(PathBuf::into_os_string),
        );
    }

    let reader = IrReader::of(job);
    let with_ir = |path: std::ffi::OsString| Some(IrInput { ir: reader.in_file(path.as_ref())?, path: path.into() });
    paths.into_iter().filter_map(with_ir).collect()
}
