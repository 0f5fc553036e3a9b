//! Runs the jobs that make an object or assembly of one source, with the optimizer among them.

use std::ffi::OsString;
use std::path::Path;

use super::arguments::Goal;
use super::jobs::{self, CompilerJob, JobList, has_succeeded};
use super::launcher::Launcher;
use super::record::Record;
use super::status::{FAILED, remove, status_of};
use super::unit::TranslationUnit;
use super::{account, ccache, config, facts, supervisor};
use crate::cli::files::{self, tell};

pub const UNSEEN: &str = "the compiler does not show its assembler's command";
pub const UNREADABLE: &str = "the compiler does not assemble its own assembly";

/// What came of the jobs for one source.
#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    Done,
    /// The output is made, but a lost speed-up fails the build.
    Rejected,
    /// The compiler has found an error.
    Failed,
    /// clang cannot read all that it prints, such as a function with a `target` attribute.
    Unreadable,
    /// The compiler's own driver knows best how to tell of that.
    Crashed,
}

impl Launcher {
    /// Compiles one source, and optimizes it if that is expected.
    pub(super) fn launch(&self, source: &Path, given: &[OsString], parent: &Path) -> Result<u8, String> {
        let all_settings = config::settings(source, given)?;
        let settings = &all_settings.launching;
        let asked = config::options(&all_settings, source)?;
        account::withdraw(&self.output(source));
        // An object for link-time optimization has to tell the link that it is skipped.
        if settings.skip && settings.require.is_empty() && !self.flags(&[]).has_lto {
            return self.pass_through();
        }

        let stamp = || config::stamp(settings, &asked);
        if let Some(status) = ccache::run(&self.command, given, &stamp, parent) {
            return Ok(status_of(status));
        }

        if self.compiles_without_loop(&TranslationUnit::new(source, settings, &self.flags(&[])), &asked) {
            return Ok(0);
        }

        let folder = supervisor::temporary_folder(Some(parent)).map_err(|cause| cause.to_string())?;
        let listing = jobs::ask(&self.command[0], &self.invocation, folder.path());
        let flags = self.flags(listing.as_ref().map_or(&[], |listing| &listing.jobs));
        let mut unit = TranslationUnit::new(source, settings, &flags);
        unit.record = Record::of(&unit, given).filter(|_| self.invocation.goal == Goal::Object);
        if unit.complete(asked) {
            return Ok(FAILED);
        }
        if unit.has_no_work() {
            return self.pass_through();
        }
        self.run_listing(listing, &unit, folder.path())
    }

    /// Runs a command that makes one object, or one file of assembly.
    pub(super) fn run_listing(
        &self,
        listing: Option<JobList>,
        unit: &TranslationUnit,
        folder: &Path,
    ) -> Result<u8, String> {
        let goal = self.invocation.goal;
        let Some(mut listing) = listing.filter(|it| unit.record.is_some() || jobs::assembly(&it.jobs, goal).is_some())
        else {
            return self.leave(unit, self.pass_through()?, UNSEEN);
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

        let output = self.output(unit.source);
        let has_detour = listing.jobs.iter().any(|job| job.is_detour);
        let is_rejected = match run_jobs(&mut listing.jobs, goal, unit, folder)? {
            Progress::Done => false,
            Progress::Rejected => true,
            Progress::Crashed => return self.pass_through(),
            // Neither compiler leaves old assembly behind, and clang no old object.
            Progress::Failed if goal == Goal::Assembly || has_detour => true,
            Progress::Failed => return Ok(FAILED),
            Progress::Unreadable => !has_succeeded(self.run_again()) || unit.leaves_unreadable(&listing.jobs),
        };
        if is_rejected {
            remove(&output);
            return Ok(FAILED);
        }
        Ok(0)
    }

    /// Tells that the compiler has made the output unseen, with this `status`. Where it has refused its arguments, it
    /// has been the one to say so.
    pub(super) fn leave(&self, unit: &TranslationUnit, status: u8, why: &str) -> Result<u8, String> {
        if status != 0 || !unit.lose(why, !unit.settings.require.is_empty()) {
            return Ok(status);
        }
        remove(&self.output(unit.source));
        Ok(FAILED)
    }
}

/// Runs the jobs one by one, with the optimizer between the compiler proper and the assembler.
pub fn run_jobs(
    jobs: &mut [CompilerJob],
    goal: Goal,
    unit: &TranslationUnit,
    folder: &Path,
) -> Result<Progress, String> {
    let mark = unit.record.as_ref().map(|record| record.mark(unit, jobs, folder)).transpose()?.unwrap_or_default();
    let printer = jobs::printer(jobs, goal);
    let mut compiled = None;
    let mut is_rejected = false;
    for (index, job) in jobs.iter().enumerate() {
        let status = if printer == Some(index)
            && let Some(output) = job.output()
        {
            match facts::compile(job, folder) {
                Ok(assembly) if goal == Goal::Assembly => {
                    is_rejected = unit.write_assembly(assembly, output).inspect_err(|_| remove(output))?;
                    continue;
                }
                Ok(mut assembly) => {
                    assembly.text.extend(&mark);
                    // The assembler's job finds the original where it expects it, in case it is needed after all.
                    files::write(output, facts::without_fences(&assembly.text))?;
                    compiled = Some(assembly);
                    continue;
                }
                Err(status) => status,
            }
        } else if let Some((input, object)) = job.assembles() {
            let assembled =
                unit.assemble(job, compiled.take(), input, object, folder).inspect_err(|_| remove(object))?;
            if job.is_detour && !has_succeeded(assembled.status) {
                return Ok(Progress::Unreadable);
            }
            is_rejected = assembled.is_rejected;
            assembled.status
        } else {
            job.run()
        };

        match status {
            Some(status) if status.success() => {}
            Some(status) if status.code() == Some(FAILED.into()) => return Ok(Progress::Failed),
            _ => return Ok(Progress::Crashed),
        }
    }
    Ok(if is_rejected { Progress::Rejected } else { Progress::Done })
}
