//! What compiling leaves in an object of IR: a record for the link, and a mark that a link without Loopwright trips on.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf, absolute};
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::facts::LINKED;
use super::jobs::CompilerJob;
use super::unit::TranslationUnit;
use crate::cli::files;

/// The attribute that has the record, on each function that clang compiles.
pub const ATTRIBUTE: &str = "loopwright";
/// The section that has it in gcc's objects.
pub const SECTION: &str = ".loopwright";
/// In LLVM IR the mark is a weak function, which gives a warning or an error when its code is generated. Our link
/// defines these symbols itself.
pub const MARKS: [&str; 2] = ["__loopwright_warning", "__loopwright_error"];
const MESSAGE: &str = "not optimized: with -flto, the link must go through `loopwright cc` too";
/// The flags whose value may be a path.
const NAMING_FILES: [&str; 3] = ["--config", "--profile", "--cpu"];

/// All that settles the settings of a source.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub source: PathBuf,
    /// The flags of `cc`, with each path made absolute.
    pub flags: Vec<String>,
}

/// The flags, with the path of each file that they name made absolute.
pub fn anchored(flags: &[OsString]) -> Vec<String> {
    let mut anchored: Vec<String> = Vec::new();
    for flag in flags.iter().map(|flag| flag.to_string_lossy()) {
        let joined = flag.split_once('=').filter(|(name, _)| NAMING_FILES.contains(name));
        anchored.extend(joined.map(|(name, _)| name.to_owned()));
        let word = joined.map_or(&*flag, |(_, value)| value);
        let is_path = anchored.last().is_some_and(|name| NAMING_FILES.contains(&&**name)) && Path::new(word).is_file();
        let path = if is_path { absolute(word).ok() } else { None };
        anchored.push(path.map_or(word.to_owned(), |path| path.display().to_string()));
    }
    anchored
}

/// Text for the inside of a string in assembly and in C, where one lies within the other.
fn without_escapes(text: &str) -> String {
    text.replace(|it: char| !it.is_ascii() || it.is_ascii_control() || "\"\\?".contains(it), "_")
}

impl Record {
    /// `None` unless the unit is compiled to IR.
    pub fn of(unit: &TranslationUnit, given: &[OsString]) -> Option<Record> {
        if !unit.flags.has_lto || unit.is_assembly() {
            return None;
        }
        let mut flags = anchored(given);
        if !unit.is_expected_to_gain() {
            flags.push("--skip".into());
        }
        let source = absolute(unit.source).unwrap_or_else(|_| unit.source.into());
        Some(Record { source: source.to_string_lossy().into_owned().into(), flags })
    }

    /// In hexadecimal, so that it needs no escapes, and no word of it is taken for an attribute.
    fn encoded(&self) -> String {
        hex::encode(serde_json::to_vec(self).unwrap_or_default())
    }

    pub fn decode(text: &[u8]) -> Option<Record> {
        serde_json::from_slice(&hex::decode(text).ok()?).ok()
    }

    /// Has clang's job put record and mark into its object. For gcc, gives the assembly that does so.
    pub fn mark(&self, unit: &TranslationUnit, jobs: &mut [CompilerJob], folder: &Path) -> Result<Vec<u8>, String> {
        let is_demanded = unit.settings.strict || !unit.settings.require.is_empty();
        let directive = if is_demanded { ".error" } else { ".warning" };

        let is_compiler = |job: &&mut CompilerJob| job.words().any(|word| word.starts_with("-flto"));
        match jobs.iter_mut().rfind(is_compiler) {
            Some(job) if job.is_clang() => {
                job.added.extend(["-default-function-attr".into(), format!("{ATTRIBUTE}={}", self.encoded()).into()]);
                // A fat object has its code generated now, and so would trip on its own mark.
                if unit.is_expected_to_gain() && !unit.flags.has_fat_objects {
                    mark_for_clang(job, MARKS[usize::from(is_demanded)], directive, folder)?;
                }
                Ok(Vec::new())
            }
            Some(job) if job.is_gcc() => {
                let mut assembly = format!("\t.section\t{SECTION},\"e\"\n\t.ascii\t\"{}\"\n", self.encoded());
                if unit.is_expected_to_gain() {
                    let name = without_escapes(&unit.source.to_string_lossy());
                    let statement = format!("{directive} \\\"loopwright: {name}: {MESSAGE}\\\"");
                    assembly += &self.mark_for_gcc(job, &statement, folder)?;
                }
                Ok(assembly.into())
            }
            _ => Ok(Vec::new()),
        }
    }

    /// An object may hold the IR of several files, as it does after `ld -r`. The mark is that of a second one.
    fn mark_for_gcc(&self, job: &CompilerJob, statement: &str, folder: &Path) -> Result<String, String> {
        let source = folder.join("mark.i");
        let text = format!("# 1 \"loopwright\"\n__asm__(\".ifndef {LINKED}; {statement}; .endif\");\n");
        files::write(&source, text.into())?;

        // The seed goes into the names of the sections, which must differ from those of every other file.
        let mut seed = DefaultHasher::new();
        self.source.hash(&mut seed);
        let mut command = job.program();
        command
            .args(["-quiet", "-fpreprocessed", "-flto", "-o", "-"])
            .arg(format!("-frandom-seed=lw{}", seed.finish()));
        let assembly = output_of(command.args(job.words().filter(|word| word.starts_with("-m"))).arg(source))?;

        let mut sections = String::new();
        let mut is_ir = false;
        for line in String::from_utf8_lossy(&assembly).lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                [".section", name, ..] => is_ir = name.starts_with(".gnu.lto_") && !name.starts_with(".gnu.lto_.opts"),
                [".ascii" | ".string", ..] => {}
                _ => is_ir = false,
            }
            if is_ir {
                sections.extend([line, "\n"]);
            }
        }
        Ok(sections)
    }
}

fn mark_for_clang(job: &mut CompilerJob, symbol: &str, directive: &str, folder: &Path) -> Result<(), String> {
    let (source, module) = (folder.join("mark.ll"), folder.join("mark.bc"));
    let text = format!(
        "@llvm.compiler.used = appending global [1 x ptr] [ptr @{symbol}], section \"llvm.metadata\"\n\
         define weak hidden void @{symbol}() naked nounwind {{\n\
           call void asm sideeffect \"{directive} \\22loopwright: {MESSAGE}\\22\", \"\"()\n\
           unreachable\n\
         }}\n"
    );
    files::write(&source, text.into())?;
    let mut command = job.program();
    command.args(["-cc1", "-triple", job.value_of("-triple").unwrap_or_default(), "-emit-llvm-bc", "-x", "ir"]);
    if output_of(command.arg(&source).arg("-o").arg(&module)).is_err() {
        // Before version 15, LLVM knows no `ptr`.
        return Ok(());
    }

    job.added.extend(["-mlink-bitcode-file".into(), module.into()]);
    Ok(())
}

fn output_of(command: &mut Command) -> Result<Vec<u8>, String> {
    let failure = |why: &str| format!("cannot mark the object for the link: {}", why.trim_end());
    let output = command.output().map_err(|cause| failure(&cause.to_string()))?;
    if output.status.success() { Ok(output.stdout) } else { Err(failure(&String::from_utf8_lossy(&output.stderr))) }
}
