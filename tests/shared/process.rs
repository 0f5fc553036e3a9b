//! Runs the programs that make, check and run the tests' inputs.

use std::process::Command;

/// The standard output of a command. The error has all that it printed. A missing program panics.
pub fn try_stdout_of(command: &mut Command) -> Result<Vec<u8>, String> {
    let output = command.output().unwrap_or_else(|error| {
        panic!("cannot start {}: {error}; scripts/install-tools installs it", command.get_program().display())
    });
    if output.status.success() {
        return Ok(output.stdout);
    }
    // A runner prints records, which are no text.
    let printed = str::from_utf8(&output.stdout).unwrap_or_default();
    Err(format!("{command:?}: {}\n{}{printed}", output.status, String::from_utf8_lossy(&output.stderr)))
}

pub fn try_text_of(command: &mut Command) -> Result<String, String> {
    try_stdout_of(command).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}
