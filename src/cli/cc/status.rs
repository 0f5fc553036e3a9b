//! How a job ends: its exit status, and the output that a failure must not leave behind.

use std::fs;
use std::path::Path;
use std::process::{Command, ExitStatus};

/// The exit status of a compiler that has found an error, and ours for a speed-up that was demanded and lost.
pub const FAILED: u8 = 1;

/// Removes an output, unless it is no plain file, as `/dev/null` is not.
pub fn remove(output: &Path) {
    if output.is_file() {
        _ = fs::remove_file(output);
    }
}

/// The exit status as a shell reports it.
pub fn status_of(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    let killed = std::os::unix::process::ExitStatusExt::signal(&status).map(|signal| 128 + signal);
    #[cfg(not(unix))]
    let killed = None;
    status.code().or(killed).and_then(|it| u8::try_from(it).ok()).unwrap_or(FAILED)
}

/// Runs a program to its end, and gives its exit status.
pub fn status_of_running(command: &mut Command) -> Result<u8, String> {
    let status = command.status();
    status.map(status_of).map_err(|cause| format!("cannot run `{}`: {cause}", command.get_program().display()))
}
