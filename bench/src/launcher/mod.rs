//! Builds whole projects with their own build files, with and without `loopwright cc`.

pub mod cmsis;
pub mod debian;
mod footprint;
pub mod gcc_tests;
pub mod programs;
pub mod sqlite;
pub mod suites;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::compiler::Compiler;
use crate::corpus;
use crate::findings::Findings;
use crate::process::{self, Usage};
use crate::report::Report;
use crate::sample::program::{Program, marks};
use crate::settings::Settings;

/// One build of a project, in a folder of its own.
struct Tree<'a> {
    settings: &'a Settings,
    folder: PathBuf,
    is_launched: bool,
}

impl<'a> Tree<'a> {
    fn fresh(settings: &'a Settings, name: &str, is_launched: bool) -> Result<Self> {
        let folder = settings.cache.join("launcher").join(name).join(if is_launched { "launched" } else { "plain" });
        _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder)?;
        Ok(Self { settings, folder: folder.canonicalize()?, is_launched })
    }

    /// The words that go before the compiler.
    fn launcher(&self) -> Result<Vec<String>> {
        let program = self.settings.loopwright.canonicalize()?;
        if !self.is_launched {
            return Ok(Vec::new());
        }
        let mut words = vec![program.display().to_string(), "cc".into(), "--reports".into()];
        words.extend(self.settings.optimizer_arguments.iter().cloned());
        Ok(words)
    }

    fn jobs(&self) -> String {
        format!("-j{}", rayon::current_num_threads())
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder);
        command
    }

    /// The compiler and its flags, to be run in this tree and behind its launcher.
    fn launched(&self, compiler: &Command) -> Result<Command> {
        let mut words: Vec<OsString> = self.launcher()?.into_iter().map(OsString::from).collect();
        words.push(compiler.get_program().into());
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).args(compiler.get_args()).current_dir(&self.folder);
        Ok(command)
    }

    /// Configures for `compiler` and its flags, and returns what the build itself used.
    fn cmake(&self, source: &Path, compiler: &Command, options: &[&str]) -> Result<Usage> {
        let flags: Vec<_> = compiler.get_args().map(|it| it.to_string_lossy()).collect();
        let mut cmake = self.command("cmake");
        cmake.args(["-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_SYSTEM_NAME=Linux"]);
        cmake.args(options).arg(source);
        cmake.arg(format!("-DCMAKE_C_COMPILER={}", compiler.get_program().display()));
        cmake.arg(format!("-DCMAKE_C_FLAGS={}", flags.join(" ")));
        for kind in ["COMPILER", "LINKER"] {
            cmake.arg(format!("-DCMAKE_C_{kind}_LAUNCHER={}", self.launcher()?.join(";")));
        }
        process::run_showing_output(&mut cmake)?;
        process::run_showing_output(self.command("ninja").arg(self.jobs()))
    }

    fn count(&self, name: &str, findings: &mut Findings) -> Result<()> {
        count_rewrites(name, &self.folder, findings)
    }

    /// A program of the driver and the libraries, with those between the two marks of a trace.
    fn link(&self, driver: &Path, libraries: &[PathBuf]) -> Result<Program> {
        let profile = self.settings.cpu.profile;
        let path = self.folder.join("program");
        let [mark, end] = marks(Compiler::Gcc, &self.settings.cpu, &self.folder)?;
        let mut linker = crate::sample::platform::linker(profile, &self.folder)?;
        process::run(linker.arg(driver).arg(mark).args(libraries).arg(end).args(["-lm", "-o"]).arg(&path))?;
        Ok(Program { path, profile })
    }
}

/// Both programs must print the same checksums.
fn compare(plain: &Program, launched: &Program, findings: &mut Findings) -> Result<()> {
    let expected = plain.checksums(None)?;
    let found = launched.checksums(None)?;
    ensure!(!expected.is_empty(), "the program prints nothing to compare");
    let differing: Vec<&String> = expected.keys().filter(|&name| found.get(name) != expected.get(name)).collect();
    for name in &differing {
        findings.fault(name, "other results with the launcher");
    }
    println!("{} of {} give the same results", expected.len() - differing.len(), expected.len());
    Ok(())
}

/// Prints how many loops the reports under the folder have rewritten.
pub fn count_rewrites(name: &str, folder: &Path, findings: &mut Findings) -> Result<()> {
    let mut reports = Vec::new();
    for (stem, path) in corpus::files_under(folder, "json")? {
        let Some(object) = stem.strip_suffix(".loopwright") else { continue };
        let report = Report::read(&path)?;
        for found in &report.loops {
            if let Some(remark) = found.internal_error() {
                findings.fault(&format!("{object}, {}", found.function), &remark.message);
            }
        }
        reports.push(report);
    }

    let loops = || reports.iter().flat_map(|report| &report.loops);
    let found = loops().count();
    let rewritten = loops().filter(|it| it.rewrite.is_some()).count();
    let before: u64 = reports.iter().map(|report| report.code_bytes.before).sum();
    let after: u64 = reports.iter().map(|report| report.code_bytes.after).sum();
    let growth = after as f64 / before.max(1) as f64;
    println!("{name}: {rewritten} of {found} loops rewritten in {} outputs, {growth:.2}x the code", reports.len());
    Ok(())
}

/// A file or a rewrite that the launcher gives up is a fault, but leaves a program that can be measured.
pub fn note_warnings(subject: &str, diagnostics: &str, findings: &mut Findings) {
    for cause in diagnostics.lines().filter_map(|line| line.strip_prefix("loopwright: warning: ")) {
        findings.fault(subject, cause);
    }
}
