//! How the compiler is set to generate code. This is read from the jobs that its driver lists, where specs,
//! configuration files and built-in defaults have had their say.

use std::path::{Path, PathBuf};

use super::effects::{Effects, OptLevel, level};
use loopwright::{CompilerTarget, Cpu};

#[derive(Default)]
pub struct CodegenFlags {
    /// What `-mcpu` and `-mtune` name.
    cpu: Option<String>,
    tuned: Option<String>,
    pub level: OptLevel,
    /// `-x` says that the source is assembly.
    pub names_assembly: bool,
    pub has_lto: bool,
    /// Its objects have code beside their IR.
    pub has_fat_objects: bool,
    pub is_of_rust: bool,
    /// `-fstack-usage` and `-fcallgraph-info` ask for files that have each function's use of the stack.
    pub writes_stack_usage: bool,
    pub writes_call_graph: bool,
    /// What the names of the files beside the object are made of: gcc's `-dumpdir`, `-dumpbase` and `-dumpbase-ext`.
    dump_folder: String,
    dump_base: Option<String>,
    dump_extension: String,
    /// What gcc's `-mabi` names.
    abi: Option<String>,
    pub effects: Effects,
}

/// The core in a value of `-mcpu`. A pair such as `cortex-a76.cortex-a55+crypto` ends in the one that runs in order.
fn core(name: &str) -> Option<String> {
    name.split('+').next()?.rsplit('.').next().map(str::to_owned)
}

/// gcc also takes a register by its number, or with a prefix. `None` for one that no rewrite has a use for.
fn usual_name(name: &str, target: Option<CompilerTarget>) -> Option<String> {
    let name = name.trim_start_matches(['%', '#']);
    let first_digit = name.find(|character: char| character.is_ascii_digit()).unwrap_or(name.len());
    let (letter, digits) = name.split_at(first_digit);
    if let Ok(number) = digits.parse()
        && let Some(usual) = target.and_then(|target| target.gcc_register(letter, number))
    {
        return Some(usual);
    }
    // These are the names of status registers and of scalable predicates.
    if matches!(letter, "" | "p" | "ffr" | "vg") { None } else { Some(name.to_owned()) }
}

impl CodegenFlags {
    /// Reads the words of a driver, of gcc's `cc1` or of `clang -cc1`. A later word wins.
    pub fn read<'a>(words: impl Iterator<Item = &'a str>) -> CodegenFlags {
        let mut flags = CodegenFlags::default();
        let mut previous = "";
        for word in words {
            match std::mem::replace(&mut previous, word) {
                // clang says `generic` where nobody has named a core.
                "-target-cpu" | "-tune-cpu" if word == "generic" => {}
                "-target-cpu" => flags.cpu = core(word),
                "-tune-cpu" => flags.tuned = core(word),
                "-x" => flags.names_assembly = word.starts_with("assembler"),
                "-dumpdir" => flags.dump_folder = word.into(),
                "-dumpbase" => flags.dump_base = Some(word.into()),
                "-dumpbase-ext" => flags.dump_extension = word.into(),
                "-target-feature" => flags.effects.note(word.trim_start_matches('+')),
                "-mrelocation-model" => flags.effects.note(word),
                "-mllvm" => flags.effects.note(word.trim_start_matches('-')),
                // The value of one of these may look like a flag.
                "-o" | "-D" | "-U" | "-I" | "-MT" | "-MQ" | "-Xlinker" | "-Xassembler" => {}
                _ => flags.note(word),
            }
        }
        let target = CompilerTarget::of_gcc_abi(flags.abi.as_deref());
        let names = flags.effects.reserved.iter().filter_map(|name| usual_name(name, target));
        flags.effects.reserved = names.collect();
        flags
    }

    fn note(&mut self, word: &str) {
        match word.split_once('=').unwrap_or((word, "")) {
            ("-mcpu", name) => self.cpu = core(name),
            ("-mtune", name) => self.tuned = core(name),
            ("-fstack-usage" | "-stack-usage-file", _) => self.writes_stack_usage = true,
            ("-fcallgraph-info", _) => self.writes_call_graph = true,
            ("-mabi", name) => self.abi = Some(name.into()),
            ("-flto", _) => self.has_lto = true,
            ("-ffat-lto-objects", _) => self.has_fat_objects = true,
            ("-fno-fat-lto-objects", _) => self.has_fat_objects = false,
            ("-fno-lto", _) => self.has_lto = false,
            _ if let Some(text) = word.strip_prefix("-O") => self.level = level(text),
            _ => {
                if let Some(option) = word.strip_prefix("-f").or(word.strip_prefix("-m")) {
                    self.effects.note(option);
                }
            }
        }
    }

    /// Where the compiler writes the file of this kind that goes with its output.
    pub fn side_file(&self, output: &Path, extension: &str) -> PathBuf {
        let Some(base) = &self.dump_base else { return output.with_extension(extension) };
        let stem = base.strip_suffix(&self.dump_extension).unwrap_or(base);
        // A base that has a folder of its own takes no other.
        let folder = if base.contains(std::path::is_separator) { "" } else { &self.dump_folder };
        format!("{folder}{stem}.{extension}").into()
    }

    /// The cores that the code is meant for, the likeliest first.
    pub fn cores(&self) -> impl Iterator<Item = &str> {
        self.cpu.iter().chain(&self.tuned).map(String::as_str)
    }

    pub fn model(&self) -> Option<Cpu> {
        self.cores().find_map(|core| Cpu::named(core).ok())
    }

    /// The first of those that has a model, or else the last.
    pub fn likeliest_core(&self) -> Option<&str> {
        self.cores().find(|core| Cpu::names().any(|name| name == *core)).or(self.cores().last())
    }

    pub fn name_core(&mut self, core: &str) {
        self.cpu = Some(core.into());
    }

    /// The flag with which the user names a core.
    pub fn cpu_flag(&self) -> &'static str {
        if self.is_of_rust { "-C target-cpu" } else { "-mcpu" }
    }
}
