//! `loopwright cc COMPILER ARGS...`: a compiler launcher.
//!
//! The compiler is asked what it would run, and those very programs are run, so dependency files, diagnostics and debug
//! information are its own. The one that prints assembly also dumps what that does not show, and the assembler is given
//! another file.

mod account;
mod archive;
mod arguments;
mod ccache;
mod compile;
mod config;
mod effects;
mod facts;
mod flags;
mod jobs;
mod lines;
mod link;
mod loopless;
mod lto;
mod rust;
mod stack_usage;
mod stand_in;
mod supervisor;
mod unit;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use super::arguments::{Cc, flags_before};
use super::files::tell;
pub use account::REPORT_ENDING;
use arguments::{Goal, Invocation};
pub use config::board_of;
use flags::CodegenFlags;
use jobs::CompilerJob;
pub use rust::cargo;
pub use stand_in::own_arguments;
use unit::TranslationUnit;

/// The exit status of a compiler that has found an error, and ours for a speed-up that was demanded and lost.
const FAILED: u8 = 1;

/// One run of the compiler.
struct Launcher {
    command: Vec<OsString>,
    invocation: Invocation,
}

/// Removes an output, unless it is no plain file, as `/dev/null` is not.
fn remove(output: &Path) {
    if output.is_file() {
        _ = fs::remove_file(output);
    }
}

/// The exit status as a shell reports it.
fn status_of(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    let killed = std::os::unix::process::ExitStatusExt::signal(&status).map(|signal| 128 + signal);
    #[cfg(not(unix))]
    let killed = None;
    status.code().or(killed).and_then(|it| u8::try_from(it).ok()).unwrap_or(FAILED)
}

/// Runs a program to its end, and gives its exit status.
fn status_of_running(command: &mut Command) -> Result<u8, String> {
    let status = command.status();
    status.map(status_of).map_err(|cause| format!("cannot run `{}`: {cause}", command.get_program().display()))
}

/// Runs the command, and gives its exit status.
pub fn run(cc: &Cc) -> Result<u8, String> {
    let flags = || config::with_variable(&flags_before(&cc.command, &own_arguments()));
    if let Some(status) = rust::run(&cc.command, &flags)? {
        return Ok(status);
    }
    let whole = Launcher::new(cc.command.clone());
    let is_linking = whole.invocation.goal == Goal::Program && whole.invocation.has_inputs;
    if whole.invocation.sources.is_empty() && !is_linking && stand_in::shared_folder().is_none() {
        return whole.pass_through();
    }

    let flags = flags()?;
    supervisor::supervise(|folder| whole.work(&flags, folder), |why, has_spoken| whole.recover(&flags, why, has_spoken))
}

impl Launcher {
    fn new(command: Vec<OsString>) -> Launcher {
        Launcher { invocation: Invocation::new(&command[1..]), command }
    }

    fn source(&self, index: usize) -> &Path {
        self.invocation.expanded[index].as_ref()
    }

    /// Each source has settings of its own, so several are compiled one by one.
    fn work(&self, flags: &[OsString], folder: &Path) -> Result<u8, String> {
        let invocation = &self.invocation;
        if let Some(shared) = stand_in::shared_folder() {
            return self.generate_for_link(flags, &shared, folder);
        }
        if invocation.goal == Goal::Program {
            return self.link(flags, folder);
        }
        if let [source] = invocation.sources[..] {
            return self.launch(self.source(source), flags, folder);
        }
        // Several sources cannot share one output, and the compiler is the one to say so.
        if invocation.output.is_some() {
            return self.pass_through();
        }

        let mut worst = 0;
        for &source in &invocation.sources {
            let command = [&self.command[0]].into_iter().chain(invocation.alone(source)).cloned().collect();
            worst = worst.max(Launcher::new(command).launch(self.source(source), flags, folder)?);
        }
        Ok(worst)
    }

    /// Has the compiler do the whole job, which the worker could not. With `has_spoken`, its warnings may have been
    /// given.
    fn recover(&self, flags: &[OsString], why: &str, has_spoken: bool) -> Result<u8, String> {
        let mut status = if has_spoken { self.run_again().map_or(FAILED, status_of) } else { self.pass_through()? };
        if status != 0 {
            return Ok(status);
        }

        let mut subjects: Vec<PathBuf> = self.invocation.sources.iter().map(|&at| self.source(at).into()).collect();
        let is_link_time = subjects.is_empty();
        if is_link_time {
            subjects.push(self.output(Path::new("")));
        }
        for source in &subjects {
            let settings = config::settings(source, flags)?.launching;
            let codegen = self.flags(&[]);
            let unit = TranslationUnit::new(source, &settings, &codegen);
            let is_required = !settings.require.is_empty();
            if (is_required || is_link_time || unit.is_expected_to_gain()) && unit.lose(why, is_required) {
                remove(&self.output(source));
                status = FAILED;
            }
        }
        Ok(status)
    }

    fn as_given(&self) -> Command {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        command
    }

    /// Runs the command as it was given.
    fn pass_through(&self) -> Result<u8, String> {
        status_of_running(&mut self.as_given())
    }

    /// The command's warnings have been given, so it is heard only if it fails.
    fn run_again(&self) -> Option<ExitStatus> {
        let output = self.as_given().stdout(std::process::Stdio::inherit()).output().ok()?;
        if !output.status.success() {
            tell(&String::from_utf8_lossy(&output.stderr));
        }
        Some(output.status)
    }

    /// How the command and these of its jobs generate code.
    fn flags(&self, jobs: &[CompilerJob]) -> CodegenFlags {
        // An assembler is not told all: `-ffixed-x9` holds for an assembly source too. Nor does clang pass `-mtune` on
        // for 32-bit Arm.
        let given = self.invocation.expanded.iter().filter_map(|word| word.to_str());
        CodegenFlags::read(given.chain(jobs.iter().flat_map(CompilerJob::words)))
    }

    /// The file that the command makes of this source.
    fn output(&self, source: &Path) -> PathBuf {
        let beside = |extension: &str| Path::new(source.file_name().unwrap_or_default()).with_extension(extension);
        self.invocation.output.clone().unwrap_or_else(|| match self.invocation.goal {
            Goal::Assembly => beside("s"),
            Goal::Object => beside("o"),
            Goal::Program => "a.out".into(),
        })
    }
}
