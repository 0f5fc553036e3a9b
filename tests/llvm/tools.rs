//! The programs that make, check and run modules.

use std::fs;
use std::process::Command;

use crate::process::try_text_of;

/// The standard output of a program that is given a file with this content. The error has all that it printed.
pub fn on_file(program: &str, flags: &[&str], content: impl AsRef<[u8]>) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("input"), content).unwrap();
    try_text_of(Command::new(program).current_dir(&folder).args(flags).arg("input"))
}

/// The IR of C, or of another language that `-x` names among the flags.
pub fn compile(clang: &str, source: &str, flags: &[&str]) -> String {
    on_file(clang, &[&["-S", "-emit-llvm", "-w", "-o", "-", "-x", "c"], flags].concat(), source).unwrap()
}

/// LLVM only warns of broken debug information, and drops it, so a warning counts as a fault too.
pub fn verify(module: impl AsRef<[u8]>) -> Result<(), String> {
    let script = r#"opt-22 -passes=verify -disable-output "$0" 2>&1"#;
    on_file("sh", &["-c", script], module).and_then(|said| if said.is_empty() { Ok(()) } else { Err(said) })
}

/// The module after these passes of LLVM's, such as `default<O2>`.
pub fn opt(module: &str, passes: &str) -> String {
    on_file("opt-22", &["-S", &format!("-passes={passes}")], module).unwrap()
}

/// What the module's `main` prints on this machine. It must return 0 within a minute.
pub fn run(module: &str) -> String {
    on_file("timeout", &["60", "lli-22", "-O0"], module).unwrap_or_else(|error| panic!("{error}\n{module}"))
}
