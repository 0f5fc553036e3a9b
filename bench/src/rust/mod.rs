//! Rust through `loopwright cargo`.

pub mod kernels;
pub mod suites;

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::settings::Settings;

const LINUX: &str = "aarch64-unknown-linux-gnu";

/// Cargo for the package in this folder and the core of the settings, with its outputs in `target`.
fn cargo(settings: &Settings, package: &Path, target: &Path, is_launched: bool) -> Result<Command> {
    let mut command = Command::new("cargo");
    if is_launched {
        command = Command::new(settings.loopwright.canonicalize()?);
        command.args(["cargo", "--reports"]).args(&settings.optimizer_arguments);
    }
    command.current_dir(package).env("CARGO_TARGET_DIR", std::path::absolute(target)?);
    command.env("RUSTFLAGS", format!("-Ctarget-cpu={}", settings.cpu));
    Ok(command)
}
