//! A command that links. Its sources are compiled as they would be alone, and so is the code that the linker generates.

use std::ffi::OsString;
use std::path::Path;

use super::account::{self, Parts};
use super::arguments::Goal;
use super::compile::{Progress, UNREADABLE, UNSEEN, run_jobs};
use super::config::Settings;
use super::flags::CodegenFlags;
use super::jobs::{self, CompilerJob, JobList};
use super::launcher::Launcher;
use super::record::Record;
use super::status::{FAILED, remove, status_of};
use super::unit::TranslationUnit;
use super::{config, lto, supervisor};
use crate::cli::files::tell;

/// A source of the command, with the jobs that make its object.
struct Source<'a> {
    path: &'a Path,
    settings: Settings,
    flags: CodegenFlags,
    jobs: Vec<CompilerJob>,
}

impl Source<'_> {
    fn unit(&self) -> TranslationUnit<'_> {
        TranslationUnit::new(self.path, &self.settings.launching, &self.flags)
    }

    fn is_of_concern(&self) -> bool {
        self.unit().is_expected_to_gain() || self.flags.has_lto || !self.settings.launching.require.is_empty()
    }
}

impl Launcher {
    pub(super) fn link(&self, given: &[OsString], folder: &Path) -> Result<u8, String> {
        let output = self.output(Path::new(""));
        account::withdraw(&output);
        let mut listing = jobs::ask(&self.command[0], &self.invocation, folder);
        let mut sources = self.sources(listing.as_mut(), given)?;
        let has_ir = listing.iter().flat_map(|it| &it.jobs).any(|job| !lto::inputs_with_ir(job).is_empty());
        if !has_ir && !sources.iter().any(Source::is_of_concern) {
            return self.pass_through();
        }
        let Some(mut listing) = listing.filter(|_| sources.iter().all(|source| !source.jobs.is_empty())) else {
            return self.leave_sources(&sources, self.pass_through()?, UNSEEN);
        };

        // The plain command would have the linker say that its objects of IR are not optimized.
        if self.invocation.needs_driver && !has_ir {
            let status = self.pass_through()?;
            if status != 0 {
                return Ok(status);
            }
            listing.mute();
            sources.iter_mut().flat_map(|source| &mut source.jobs).for_each(|job| job.is_muted = true);
        } else if self.invocation.expanded.iter().any(|word| word == "-v") {
            tell(&listing.text);
        } else {
            tell(&listing.warnings);
        }

        let parts = Parts::new(folder)?;
        let mut status = 0;
        for index in 0..sources.len() {
            match compile(&mut sources[index], parts.part(index), given, folder)? {
                Progress::Done | Progress::Rejected => {}
                // The other sources may have errors to tell of too.
                Progress::Failed => status = FAILED,
                Progress::Crashed => return self.pass_through(),
                Progress::Unreadable => {
                    return self.leave_sources(&sources, self.run_again().map_or(FAILED, status_of), UNREADABLE);
                }
            }
        }
        for job in &listing.jobs {
            if status == 0 {
                status =
                    lto::link(&lto::LinkJob { job, listing: &listing, output: &output, given, parts: &parts, folder })?;
            }
        }
        if status == 0 && parts.publish(&output)? {
            remove(&output);
            return Ok(FAILED);
        }
        Ok(status)
    }

    /// Takes the jobs of each source out of the listing, which leaves the linker's.
    fn sources(&self, mut listing: Option<&mut JobList>, given: &[OsString]) -> Result<Vec<Source<'_>>, String> {
        let mut sources = Vec::new();
        for &index in &self.invocation.sources {
            let path = self.source(index);
            let jobs = listing.as_mut().map_or(Vec::new(), |listing| listing.take_jobs_of(path));
            sources.push(Source { path, settings: config::settings(path, given)?, flags: self.flags(&jobs), jobs });
        }
        Ok(sources)
    }

    fn leave_sources(&self, sources: &[Source], status: u8, why: &str) -> Result<u8, String> {
        let mut worst = status;
        for source in sources.iter().filter(|source| source.is_of_concern()) {
            worst = worst.max(self.leave(&source.unit(), status, why)?);
        }
        Ok(worst)
    }
}

fn compile(source: &mut Source, part: account::Part, given: &[OsString], parent: &Path) -> Result<Progress, String> {
    let folder = supervisor::temporary_folder(Some(parent)).map_err(|cause| cause.to_string())?;
    let mut jobs = std::mem::take(&mut source.jobs);
    let mut unit = source.unit();
    unit.part = Some(part);
    unit.record = Record::of(&unit, given);
    // What is lost goes into the part, and is told when the program is linked.
    unit.complete(config::options(&source.settings, source.path)?);
    run_jobs(&mut jobs, Goal::Object, &unit, folder.path())
}
