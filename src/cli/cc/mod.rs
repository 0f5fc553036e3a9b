//! `loopwright cc COMPILER ARGS...`: a compiler launcher.
//!
//! The compiler is asked what it would run, and those very programs are run, so dependency files, diagnostics and debug
//! information are its own. Only the assembler is given another file.

mod arguments;
mod assembler;
mod ccache;
mod config;
mod jobs;
mod lines;
mod link;
mod stack_usage;

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Command, ExitStatus};

use loopwright::{Cpu, Options};

use super::arguments::Cc;
use super::tell;
use arguments::Invocation;
use assembler::Unit;
pub use ccache::own_arguments;
use jobs::{Job, Listing};

/// The exit status of a compiler that has found an error, and ours for a speed-up that was demanded and lost.
const FAILED: u8 = 1;

/// One run of the compiler.
struct Launcher {
    command: Vec<OsString>,
    invocation: Invocation,
}

fn temporary_folder() -> std::io::Result<tempfile::TempDir> {
    tempfile::Builder::new().prefix("loopwright").tempdir()
}

/// An output such as `/dev/null` stays.
fn remove(output: &Path) {
    if output.is_file() {
        _ = fs::remove_file(output);
    }
}

fn status_of(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    let killed = std::os::unix::process::ExitStatusExt::signal(&status).map(|signal| 128 + signal);
    #[cfg(not(unix))]
    let killed = None;
    status.code().or(killed).and_then(|it| u8::try_from(it).ok()).unwrap_or(FAILED)
}

/// Each source has settings of its own, so several are compiled one by one.
pub fn run(cc: &Cc) -> Result<u8, String> {
    let whole = Launcher::new(cc.command.clone());
    let (arguments, sources) = (&whole.invocation.expanded, &whole.invocation.sources);
    match sources[..] {
        [] => whole.pass_through(),
        _ if whole.invocation.links => whole.link(&cc.flags()),
        [source] => whole.launch(arguments[source].as_ref(), &cc.flags()),
        _ if whole.invocation.output.is_some() => whole.pass_through(),
        _ => sources.iter().try_fold(0, |worst, &source| {
            let command = [&cc.command[0]].into_iter().chain(whole.invocation.alone(source)).cloned().collect();
            Ok(Launcher::new(command).launch(arguments[source].as_ref(), &cc.flags())?.max(worst))
        }),
    }
}

impl Launcher {
    fn new(command: Vec<OsString>) -> Launcher {
        Launcher { invocation: Invocation::new(&command[1..]), command }
    }

    fn pass_through(&self) -> Result<u8, String> {
        let status = Command::new(&self.command[0]).args(&self.command[1..]).status();
        status.map(status_of).map_err(|cause| format!("cannot run `{}`: {cause}", self.command[0].display()))
    }

    /// The command's warnings have been given, so it is heard only if it fails.
    fn run_again(&self) -> Option<ExitStatus> {
        let output = Command::new(&self.command[0]).args(&self.command[1..]).output().ok()?;
        if !output.status.success() {
            tell(&String::from_utf8_lossy(&output.stderr));
        }
        Some(output.status)
    }

    fn hides_code(&self, source: &Path) -> bool {
        self.invocation.has_lto && !arguments::is_assembly(source)
    }

    fn launch(&self, source: &Path, given: &[OsString]) -> Result<u8, String> {
        let flags = &config::with_variable(given)?;
        let all = config::settings(source, flags)?;
        let (settings, options) = (&all.0, self.options(&all, source)?);
        let unit = Unit { source, settings, options: options.as_ref().ok(), notes_stack: self.invocation.notes_stack };
        // Without a look at the code, a function that is required may be in it.
        let is_required = !settings.require.is_empty();
        let is_hidden = self.hides_code(source);
        if let Err(why) = &options {
            if why.as_ref().is_some_and(|why| unit.lose(why, is_required && is_hidden)) {
                return Ok(FAILED);
            }
            if !is_required || is_hidden {
                return self.pass_through();
            }
        }
        let stamp = || format!("{options:?} {:?}", (settings.strict, &settings.require));
        if let Some(status) = ccache::run(&self.command, flags, &stamp) {
            return Ok(status_of(status));
        }
        let Ok(folder) = temporary_folder() else { return self.leave(&unit, "no temporary folder can be made") };
        let Some(Listing { mut jobs, warnings }) =
            jobs::ask(&self.command[0], &self.invocation.expanded, folder.path())
        else {
            return self.leave(&unit, "the compiler does not show its assembler's command");
        };
        if self.invocation.needs_driver {
            // The command runs as it is, and then its object is made again.
            match self.pass_through()? {
                0 => jobs.iter_mut().for_each(|job| job.is_muted = true),
                status => return Ok(status),
            }
        } else {
            tell(&warnings);
        }
        self.compile(&jobs, &unit, folder.path())
    }

    /// Leaves the file to the compiler, unseen. Where that refuses its arguments, it is the one to say so.
    fn leave(&self, unit: &Unit, why: &str) -> Result<u8, String> {
        let status = self.pass_through()?;
        if status != 0 || !unit.lose(why, !unit.settings.require.is_empty()) {
            return Ok(status);
        }
        let by_default = || match self.invocation.links {
            true => "a.out".into(),
            false => Path::new(unit.source.file_name().unwrap_or_default()).with_extension("o"),
        };
        remove(&self.invocation.output.clone().unwrap_or_else(by_default));
        Ok(FAILED)
    }

    /// The inner error is why the file is left to the compiler, or `None` where nobody would expect otherwise.
    fn options(
        &self,
        (settings, functions): &config::Settings,
        source: &Path,
    ) -> Result<Result<Options, Option<String>>, String> {
        let invocation = &self.invocation;
        let mut options = settings.tuning.options(source).map_err(|error| error.to_string())?;
        if settings.skip || !invocation.optimizes && !arguments::is_assembly(source) {
            return Ok(Err(None));
        }
        if self.hides_code(source) {
            return Ok(Err(Some("with -flto, its code is made when it is linked".into())));
        }
        if options.cpu.is_none() {
            match invocation.core.as_deref().map(|core| (core, Cpu::named(core))) {
                Some((_, Ok(cpu))) => options.cpu = Some(cpu),
                Some((core, Err(_))) => {
                    return Ok(Err(Some(format!("there is no model of `{core}`; see `loopwright cpus`"))));
                }
                None => return Ok(Err(Some("no -mcpu names its core, nor `cpu` in loopwright.toml".into()))),
            }
        }
        options.reserve.extend(invocation.fixed.iter().cloned());
        options.grows_only_hot |= invocation.is_for_size && options.max_bytes.is_none() && options.max_growth.is_none();
        for (name, flagged) in std::mem::replace(&mut options.per_function, functions.clone()) {
            let own = options.per_function.entry(name).or_default();
            (own.hot, own.expected_trips) = (true, flagged.expected_trips.or(own.expected_trips));
        }
        options.preprocessor = Some(String::new());
        options.defines.clear();
        Ok(Ok(options))
    }

    fn compile(&self, jobs: &[Job], unit: &Unit, folder: &Path) -> Result<u8, String> {
        let mut rejected = None;
        for job in jobs {
            let status = match job.assembles() {
                Some((input, object)) => {
                    let (mut status, mut is_rejected) =
                        unit.assemble(job, (input, object), folder).inspect_err(|_| remove(object))?;
                    if job.is_detour && !status.is_some_and(|it| it.success()) {
                        // clang cannot read all that it prints, such as a function with a `target` attribute.
                        status = self.run_again();
                        let why = unit.options.map(|_| "the compiler does not assemble its own assembly");
                        is_rejected = status.is_some_and(|it| it.success()) && unit.leaves(input, why);
                    }
                    rejected = rejected.or(is_rejected.then_some(object));
                    status
                }
                None => job.run(),
            };
            match status {
                Some(status) if status.success() => {}
                Some(status) if status.code() == Some(FAILED.into()) => {
                    // clang leaves no old object behind.
                    jobs.iter().filter(|it| it.is_detour).filter_map(Job::assembles).for_each(|it| remove(it.1));
                    return Ok(FAILED);
                }
                // The compiler's own driver knows best how to tell of a crash.
                _ => return self.pass_through(),
            }
        }
        rejected.into_iter().for_each(remove);
        Ok(if rejected.is_some() { FAILED } else { 0 })
    }
}
