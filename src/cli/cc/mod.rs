//! `loopwright cc COMPILER ARGS...`: a compiler launcher.
//!
//! The compiler is asked what it would run, and those very programs are run, so dependency files, diagnostics and debug
//! information are its own. The one that prints assembly also dumps what that does not show, and the assembler is given
//! another file.

mod arguments;
mod ccache;
mod config;
mod effects;
mod facts;
mod flags;
mod jobs;
mod lines;
mod link;
mod stack_usage;
mod supervisor;
mod unit;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use super::arguments::Cc;
use super::files;
use super::files::tell;
use arguments::{Goal, Invocation};
pub use ccache::own_arguments;
pub use config::board_of;
use flags::CodegenFlags;
use jobs::{CompilerJob, JobList, has_succeeded};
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

/// Runs the command, and gives its exit status.
pub fn run(cc: &Cc) -> Result<u8, String> {
    let whole = Launcher::new(cc.command.clone());
    if whole.invocation.sources.is_empty() {
        return whole.pass_through();
    }

    let flags = config::with_variable(&cc.flags(&own_arguments()))?;
    if let Some(folder) = supervisor::work_folder() {
        return whole.work(&flags, &folder);
    }
    match supervisor::run_worker() {
        Ok(status) if status.code().is_some() => Ok(status_of(status)),
        Ok(status) => whole.recover(&flags, &format!("Loopwright stopped with {status}"), true),
        Err(cause) => whole.recover(&flags, &format!("no temporary folder or process can be made: {cause}"), false),
    }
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

        for &index in &self.invocation.sources {
            let source = self.source(index);
            let settings = config::settings(source, flags)?.launching;
            let unit = TranslationUnit { source, settings: &settings, options: None, flags: &self.flags(None) };
            let is_required = !settings.require.is_empty();
            if (is_required || unit.is_expected_to_gain()) && unit.lose(why, is_required) {
                remove(&self.output(source));
                status = FAILED;
            }
        }
        Ok(status)
    }

    /// Runs the command as it was given.
    fn pass_through(&self) -> Result<u8, String> {
        let status = Command::new(&self.command[0]).args(&self.command[1..]).status();
        status.map(status_of).map_err(|cause| format!("cannot run `{}`: {cause}", self.command[0].display()))
    }

    /// The command's warnings have been given, so it is heard only if it fails.
    fn run_again(&self) -> Option<ExitStatus> {
        let mut command = Command::new(&self.command[0]);
        let output = command.args(&self.command[1..]).stdout(std::process::Stdio::inherit()).output().ok()?;
        if !output.status.success() {
            tell(&String::from_utf8_lossy(&output.stderr));
        }
        Some(output.status)
    }

    fn flags(&self, listing: Option<&JobList>) -> CodegenFlags {
        // An assembler is not told all: `-ffixed-x9` holds for an assembly source too. Nor does clang pass `-mtune` on
        // for 32-bit Arm.
        let given = self.invocation.expanded.iter().filter_map(|word| word.to_str());
        CodegenFlags::read(given.chain(listing.iter().flat_map(|listing| &listing.jobs).flat_map(CompilerJob::words)))
    }

    /// Compiles one source, and optimizes it if that is expected.
    fn launch(&self, source: &Path, given: &[OsString], parent: &Path) -> Result<u8, String> {
        let all_settings = config::settings(source, given)?;
        let settings = &all_settings.launching;
        let asked = config::options(&all_settings, source)?;
        let is_required = !settings.require.is_empty();
        if settings.skip && !is_required {
            return self.pass_through();
        }

        let stamp = || {
            // The address of a function differs from run to run.
            let mut asked = asked.clone();
            asked.inspect = None;
            format!("{asked:?} {:?}", (settings.skip, settings.strict, &settings.require))
        };
        if let Some(status) = ccache::run(&self.command, given, &stamp, parent) {
            return Ok(status_of(status));
        }

        let folder = supervisor::temporary_folder(Some(parent)).map_err(|cause| cause.to_string())?;
        let listing = jobs::ask(&self.command[0], &self.invocation, folder.path());
        let flags = &self.flags(listing.as_ref());
        let mut unit = TranslationUnit { source, settings, options: None, flags };
        match unit.complete(asked) {
            Ok(options) => unit.options = Some(options),
            Err(why) => {
                // Without a look at the code, a function that is required may be in it.
                let is_hidden = unit.is_hidden_by_lto();
                if why.is_some_and(|why| unit.lose(&why, is_required && is_hidden)) {
                    return Ok(FAILED);
                }
                if !is_required || is_hidden {
                    return self.pass_through();
                }
            }
        }

        let Some(mut listing) = listing.filter(|it| it.assembly(self.invocation.goal).is_some()) else {
            return self.leave(&unit, "the compiler does not show its assembler's command");
        };
        if self.invocation.needs_driver {
            // The command runs as it is, and then its output is made again.
            let status = self.pass_through()?;
            if status != 0 {
                return Ok(status);
            }
            listing.mute();
        } else {
            tell(&listing.warnings);
        }
        self.compile(&listing, &unit, folder.path())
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

    /// Leaves the file to the compiler, unseen. Where that refuses its arguments, it is the one to say so.
    fn leave(&self, unit: &TranslationUnit, why: &str) -> Result<u8, String> {
        let status = self.pass_through()?;
        if status != 0 || !unit.lose(why, !unit.settings.require.is_empty()) {
            return Ok(status);
        }
        remove(&self.output(unit.source));
        Ok(FAILED)
    }

    /// Runs the jobs one by one, with the optimizer between the compiler proper and the assembler.
    fn compile(&self, listing: &JobList, unit: &TranslationUnit, folder: &Path) -> Result<u8, String> {
        let goal = self.invocation.goal;
        let printer = listing.printer(goal);
        let mut compiled = None;
        // Whether a lost speed-up fails the build.
        let mut is_rejected = false;
        for (index, job) in listing.jobs.iter().enumerate() {
            let status = if printer == Some(index)
                && let Some(output) = job.output()
            {
                match facts::compile(job, folder) {
                    Ok(assembly) if goal == Goal::Assembly => {
                        is_rejected = unit.write_assembly(assembly, output).inspect_err(|_| remove(output))?;
                        continue;
                    }
                    Ok(assembly) => {
                        // The assembler's job finds the original where it expects it, in case it is needed after all.
                        files::write(output, facts::without_fences(&assembly.text))?;
                        compiled = Some(assembly);
                        continue;
                    }
                    Err(status) => status,
                }
            } else if let Some((input, object)) = job.assembles() {
                let mut assembled =
                    unit.assemble(job, compiled.take(), input, object, folder).inspect_err(|_| remove(object))?;
                if job.is_detour && !has_succeeded(assembled.status) {
                    // clang cannot read all that it prints, such as a function with a `target` attribute.
                    assembled.status = self.run_again();
                    let why = unit.options.is_some().then_some("the compiler does not assemble its own assembly");
                    assembled.is_rejected = has_succeeded(assembled.status) && unit.leaves(input, why);
                }
                is_rejected = assembled.is_rejected;
                assembled.status
            } else {
                job.run()
            };

            match status {
                Some(status) if status.success() => {}
                Some(status) if status.code() == Some(FAILED.into()) => {
                    // Neither compiler leaves old assembly behind, and clang no old object.
                    if goal == Goal::Assembly || listing.jobs.iter().any(|job| job.is_detour) {
                        remove(&self.output(unit.source));
                    }
                    return Ok(FAILED);
                }
                // The compiler's own driver knows best how to tell of a crash.
                _ => return self.pass_through(),
            }
        }

        if is_rejected {
            remove(&self.output(unit.source));
            return Ok(FAILED);
        }
        Ok(0)
    }
}
