//! Runs other programs, and measures what they use.

use std::io::{Read, Seek};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

/// What a process and its children used.
#[derive(Clone, Copy)]
pub struct Usage {
    /// User and system time together.
    pub cpu_time: Duration,
    pub peak_bytes: u64,
}

impl Usage {
    pub fn peak_megabytes(&self) -> f64 {
        self.peak_bytes as f64 / 1e6
    }
}

/// Runs a command that has to succeed, and discards its standard output.
pub fn run(command: &mut Command) -> Result<Usage> {
    measure(command, false)
}

/// The same, for a program that explains a failure on its standard output.
pub fn run_showing_output(command: &mut Command) -> Result<Usage> {
    measure(command, true)
}

/// Runs a command that may fail, with the output that it has been given.
pub fn run_to_any_end(command: &mut Command) -> Result<Usage> {
    let used = command.stdin(Stdio::null()).spawn().with_context(|| cannot_start(command))?.wait4()?.rusage;
    Ok(Usage { cpu_time: used.utime + used.stime, peak_bytes: used.maxrss })
}

fn measure(command: &mut Command, shows_output: bool) -> Result<Usage> {
    // A pipe that nobody drains would stall a talkative child.
    let mut diagnostics = tempfile::tempfile()?;
    let output = if shows_output { diagnostics.try_clone()?.into() } else { Stdio::null() };
    command.stdin(Stdio::null()).stdout(output).stderr(diagnostics.try_clone()?);
    let finished = command.spawn().with_context(|| cannot_start(command))?.wait4()?;
    let mut stderr = Vec::new();
    diagnostics.rewind()?;
    diagnostics.read_to_end(&mut stderr)?;
    ensure!(finished.status.success(), "{command:?}: {}\n{}", finished.status, last_lines(&stderr));
    Ok(Usage { cpu_time: finished.rusage.utime + finished.rusage.stime, peak_bytes: finished.rusage.maxrss })
}

/// The standard output of a command that has to succeed.
pub fn output(command: &mut Command) -> Result<String> {
    Ok(String::from_utf8_lossy(&succeed(command)?.stdout).into_owned())
}

/// The standard error of a command that has to succeed.
pub fn diagnostics(command: &mut Command) -> Result<String> {
    Ok(String::from_utf8_lossy(&succeed(command)?.stderr).into_owned())
}

fn succeed(command: &mut Command) -> Result<Output> {
    let finished = command.output().with_context(|| cannot_start(command))?;
    ensure!(finished.status.success(), "{command:?}: {}\n{}", finished.status, last_lines(&finished.stderr));
    Ok(finished)
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start {}", command.get_program().display())
}

fn last_lines(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let lines: Vec<&str> = text.lines().collect();
    lines[lines.len().saturating_sub(8)..].join("\n")
}
