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
mod launcher;
mod lines;
mod link;
mod linked;
mod loopless;
mod lto;
mod record;
mod rust;
mod stack_usage;
mod stand_in;
mod status;
mod supervisor;
mod unit;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::arguments::{Cc, flags_before};
pub use account::REPORT_ENDING;
use arguments::Goal;
pub use config::board_of;
use launcher::Launcher;
pub use rust::cargo;
pub use stand_in::own_arguments;
use status::{FAILED, remove, status_of};
use unit::TranslationUnit;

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
}
