//! Optimizes what the compiler is about to assemble, and says what came of it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use loopwright::{Optimized, Options};

use super::jobs::Job;
use super::{lines, stack_usage};
use crate::cli::arguments::Launching;
use crate::cli::files::{self, Staged};
use crate::cli::tell;

/// One source file.
pub struct Unit<'a> {
    pub source: &'a Path,
    pub settings: &'a Launching,
    /// `None` if it is left as it is.
    pub options: Option<&'a Options>,
    pub notes_stack: bool,
}

impl Unit<'_> {
    /// Says whether it fails the build.
    fn complain(&self, message: &str, is_fatal: bool) -> bool {
        let fails = is_fatal || self.settings.strict;
        tell(&format!(
            "loopwright: {}: {}: {message}\n",
            if fails { "error" } else { "warning" },
            self.source.display()
        ));
        fails
    }

    pub fn lose(&self, why: &str, is_fatal: bool) -> bool {
        self.complain(&format!("not optimized: {why}"), is_fatal)
    }

    /// The assembler's status, and whether a lost speed-up fails the build.
    pub fn assemble(
        &self,
        job: &Job,
        (input, object): (&Path, &Path),
        folder: &Path,
    ) -> Result<(Option<ExitStatus>, bool), String> {
        let give_up = |why: Option<&str>| {
            let status = job.run();
            Ok((status, status.is_some_and(|it| it.success()) && self.leaves(input, why)))
        };
        let (text, optimized) = match self.options.map(|options| optimize(input, job.include_folders(), options)) {
            Some(Ok(both)) => both,
            Some(Err(why)) => return give_up(Some(&why)),
            None => return give_up(None),
        };
        let mut status = None;
        if optimized.output != text {
            let path = folder.join("optimized.s");
            if let Err(cause) = fs::write(&path, lines::with_markers(&text, &optimized.output, input)) {
                return give_up(Some(&format!("cannot write {}: {cause}", path.display())));
            }
            let quietly = || job.run_on(&path).filter(|it| it.status.success());
            let Some(output) = quietly() else {
                return give_up(Some(
                    "the assembler refuses the result; this is a bug in Loopwright, please report it",
                ));
            };
            // Warnings are to name the lines that the user has, so they come from the original.
            let is_warned = !output.stderr.is_empty() && job.run().is_some();
            status = if is_warned { quietly().map(|it| it.status) } else { Some(output.status) };
            if self.notes_stack {
                stack_usage::update(&object.with_extension("su"), &text, &optimized.report)?;
            }
        }
        let status = status.or_else(|| job.run());
        if !status.is_some_and(|it| it.success()) {
            return Ok((status, false));
        }
        write_reports(self.settings, &optimized, object, self.source)?;
        let faults = optimized.report.warnings().filter(|it| self.complain(it, false)).count();
        Ok((status, self.lacks_required(&text, Some(&optimized)) || faults > 0))
    }

    /// Whether it fails the build that this assembly is not optimized. Without a reason, nobody expects it to be.
    pub fn leaves(&self, assembly: &Path, why: Option<&str>) -> bool {
        let text = if self.settings.require.is_empty() { Vec::new() } else { fs::read(assembly).unwrap_or_default() };
        why.is_some_and(|why| self.lose(why, false)) | self.lacks_required(&text, None)
    }

    /// Whether it fails the build that this assembly goes into the program as it is.
    pub fn loses_by_linking(&self, assembly: &Path) -> bool {
        let would_gain = |options| optimize(assembly, None, options).is_ok_and(|it| it.1.report.changed() > 0);
        let is_lost = self.leaves(assembly, None) || self.settings.strict && self.options.is_some_and(would_gain);
        is_lost && self.lose("it is compiled and linked in one step; compile it with -c", true)
    }

    /// Whether the file defines a function that must be rewritten, and is not.
    fn lacks_required(&self, text: &[u8], optimized: Option<&Optimized>) -> bool {
        let why_lacking = |name: &String| {
            let label = format!("{name}:");
            let has_label =
                text.split(|&byte| byte == b'\n').any(|it| it.trim_ascii_start().starts_with(label.as_bytes()));
            let why = match optimized.map(|it| it.report.why_unchanged(name)) {
                Some(None) => None,
                Some(Some(why)) if why.is_empty() => has_label.then(|| "it has no loop".into()),
                Some(Some(why)) => Some(why.join("; ")),
                None => has_label.then(|| "its file is not optimized".into()),
            };
            why.map(|why| format!("`{name}` is required to gain: {why}"))
        };
        self.settings.require.iter().filter_map(why_lacking).filter(|it| self.complain(it, true)).count() > 0
    }
}

/// The assembler's input, and what is made of it. Nothing that goes wrong here may stop the build.
fn optimize(
    input: &Path,
    folders: impl IntoIterator<Item = PathBuf>,
    options: &Options,
) -> Result<(Vec<u8>, Optimized), String> {
    let (text, mut options) = (files::read(input)?, options.clone());
    options.include_folders.extend(folders);
    let optimized = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| loopwright::optimize(&text, &options)));
    let optimized = optimized.map_err(|_| "this is a bug in Loopwright, please report it")?;
    Ok((text, optimized.map_err(|error| error.to_string())?))
}

fn write_reports(settings: &Launching, optimized: &Optimized, object: &Path, source: &Path) -> Result<(), String> {
    let beside = |ending: &str| PathBuf::from(OsString::from_iter([object.as_os_str(), ending.as_ref()]));
    if settings.reports && object.is_file() {
        Staged::new(&beside(".loopwright.json"), optimized.report.to_json().into())?.commit()?;
        Staged::new(&beside(".loopwright.opt.yaml"), optimized.report.to_remarks(source).into())?.commit()?;
    }
    if settings.summary {
        tell(&format!("loopwright: {}\n{}", source.display(), optimized.report));
    }
    Ok(())
}
