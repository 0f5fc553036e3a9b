//! Has another program call Loopwright in place of one of its own tools, and knows such a call for what it is.
//!
//! ccache and cargo put Loopwright before the compiler. gcc's `lto-wrapper` and rustc have no such setting, but can be
//! given another compiler or linker: a link to this program, in a folder that both sides share.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::CommandFactory;

use super::{config, supervisor};
use crate::cli::arguments::Arguments;

/// Where Loopwright goes before a compiler, this stands for the word `cc`, which would be taken for a program.
const IS_PREFIX: &str = "LOOPWRIGHT_IS_PREFIX";
/// The program that a link to Loopwright stands for.
const REPLACED: &str = "LOOPWRIGHT_STANDS_FOR";
const SHARED_FOLDER: &str = "LOOPWRIGHT_SHARED_FOLDER";

/// The program's arguments, as they would be with `cc` and the compiler written out.
pub fn own_arguments() -> Vec<OsString> {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let place = arguments.len().min(1);
    if supervisor::is_worker() {
        return arguments;
    }
    if let Some(replaced) = std::env::var_os(REPLACED) {
        arguments.splice(place..place, ["cc".into(), "--".into(), replaced]);
    } else if is_prefix() && arguments.get(1).is_some_and(|word| is_program(word)) {
        arguments.insert(place, "cc".into());
    } else if arguments.get(1).map(Path::new).is_some_and(|path| path.is_absolute() && path.ends_with("cc")) {
        // ccache has made a path of the second word of its prefix.
        arguments[1] = "cc".into();
    }
    arguments
}

/// What `cargo run` starts has cargo's environment, and may use Loopwright itself.
fn is_program(word: &OsStr) -> bool {
    !word.as_encoded_bytes().starts_with(b"-") && Arguments::command().find_subcommand(word).is_none()
}

/// Whether ccache or cargo has been told to call Loopwright.
pub fn is_prefix() -> bool {
    std::env::var_os(IS_PREFIX).is_some()
}

/// Where this program stands for another, the folder that it shares with the command that has arranged that.
pub fn shared_folder() -> Option<PathBuf> {
    std::env::var_os(SHARED_FOLDER).map(PathBuf::from)
}

/// The calls that `caller` makes get these flags, and are workers of nobody.
fn hand_on(caller: &mut Command, flags: &[OsString]) -> Result<(), String> {
    let words: Option<Vec<&str>> = flags.iter().map(|flag| flag.to_str()).collect();
    let joined = words.and_then(|words| shlex::try_join(words).ok()).ok_or("a flag of Loopwright is not UTF-8")?;
    caller.env(config::VARIABLE, joined).env_remove(supervisor::FOLDER);
    Ok(())
}

/// Gives the path by which `caller` is to put Loopwright before its compiler.
pub fn as_prefix(caller: &mut Command, flags: &[OsString]) -> Result<PathBuf, String> {
    hand_on(caller.env(IS_PREFIX, "1"), flags)?;
    std::env::current_exe().map_err(|cause| cause.to_string())
}

/// Gives the path that `caller` is to run in place of `program`. It has the same name, which may tell its kind.
pub fn in_place_of(program: &Path, caller: &mut Command, flags: &[OsString], shared: &Path) -> Result<PathBuf, String> {
    hand_on(caller.env(REPLACED, program).env(SHARED_FOLDER, shared), flags)?;
    let path = shared.join(program.file_name().unwrap_or_default());
    link_to_self(&path).map_err(|cause| format!("{}: cannot write it: {cause}", path.display()))?;
    Ok(path)
}

/// Runs the program that this one stands for, and which may call Loopwright on its own account.
pub fn replaced_command(words: &[impl AsRef<OsStr>]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env_remove(REPLACED).env_remove(SHARED_FOLDER).env_remove(supervisor::FOLDER);
    command
}

#[cfg(unix)]
fn link_to_self(path: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(std::env::current_exe()?, path)
}

/// A symbolic link takes rights that few users of Windows have.
#[cfg(not(unix))]
fn link_to_self(path: &Path) -> std::io::Result<()> {
    std::fs::copy(std::env::current_exe()?, path.with_extension(std::env::consts::EXE_EXTENSION)).map(drop)
}
