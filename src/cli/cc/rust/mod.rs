//! `loopwright cargo`, and `loopwright cc rustc`, which cargo then runs for each crate.
//!
//! rustc is asked for the assembly of each codegen unit beside its object, and for LLVM's dumps. The objects are then
//! replaced: in a library once rustc has written it, and before a link by standing in for the linker.

mod arguments;
mod compile;
mod objects;

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::status::status_of_running;
use super::{config, record, stand_in, supervisor};
use crate::cli::arguments::{Cargo, flags_before};
use arguments::RustcCommand;

const WRAPPER: &str = "RUSTC_WRAPPER";
/// Has the wrapper that the user has set, which goes between Loopwright and rustc.
const USERS_WRAPPER: &str = "LOOPWRIGHT_RUSTC_WRAPPER";
/// Has a hash of the settings. Each crate's list of dependencies names it, so cargo knows when they change.
const STAMP: &str = "LOOPWRIGHT_STAMP";

/// Runs cargo, and gives its exit status.
pub fn cargo(arguments: &Cargo) -> Result<u8, String> {
    let given = config::with_variable(&flags_before(&arguments.command, &stand_in::own_arguments()))?;
    // cargo compiles each package in its own folder, which for a dependency lies elsewhere.
    let manifest = manifest_path(&arguments.command);
    let flags: Vec<OsString> = config::flag_for_nearest(&manifest).into_iter().chain(given).collect();
    let flags: Vec<OsString> = record::anchored(&flags).into_iter().map(Into::into).collect();
    let settings = config::settings(&manifest, &flags)?;
    let options = config::options(&settings, Path::new(""))?;

    // The file may have tables for single sources too.
    let file = settings.launching.config.as_deref().and_then(|path| std::fs::read(path).ok());
    let mut stamp = DefaultHasher::new();
    (config::stamp(&settings.launching, &options), settings.launching.reports, file).hash(&mut stamp);

    let mut cargo = Command::new("cargo");
    let wrapper = stand_in::as_prefix(&mut cargo, &flags)?;
    if let Some(users) = std::env::var_os(WRAPPER).filter(|users| !users.is_empty() && *users != wrapper) {
        cargo.env(USERS_WRAPPER, users);
    }
    cargo.args(&arguments.command).env(WRAPPER, wrapper).env(STAMP, format!("{:x}", stamp.finish()));
    status_of_running(&mut cargo)
}

fn manifest_path(arguments: &[OsString]) -> PathBuf {
    let words = || arguments.iter().filter_map(|word| word.to_str()).take_while(|word| *word != "--");
    let joined = words().find_map(|word| word.strip_prefix("--manifest-path="));
    joined.or(words().skip_while(|word| *word != "--manifest-path").nth(1)).unwrap_or("Cargo.toml").into()
}

/// Runs the command if it is rustc's, or that of rustc's linker, and gives its exit status.
pub fn run(command: &[OsString], flags: &dyn Fn() -> Result<Vec<OsString>, String>) -> Result<Option<u8>, String> {
    if let Some(shared) = stand_in::shared_folder().filter(|shared| objects::is_of_rustc(shared)) {
        return objects::link(command, &flags()?, &shared).map(Some);
    }
    let users = std::env::var_os(USERS_WRAPPER).filter(|_| stand_in::is_prefix());
    let command: Vec<OsString> = users.into_iter().chain(command.iter().cloned()).collect();
    let Some(rustc) = RustcCommand::new(&command) else { return Ok(None) };

    if rustc.asks_for_version() && std::env::var_os(STAMP).is_some() {
        // cargo takes this for another compiler, so it does not take the outputs of a plain build for ours.
        let status = status_of_running(&mut rustc.as_given())?;
        crate::cli::files::print("launcher: loopwright\n".into())?;
        return Ok(Some(status));
    }
    if !rustc.generates_code() {
        return status_of_running(&mut rustc.as_given()).map(Some);
    }
    let flags = flags()?;
    let recover = |why: &str, _| compile::leave(&rustc, &flags, why);
    supervisor::supervise(|folder| compile::run(&rustc, &flags, folder), recover).map(Some)
}
