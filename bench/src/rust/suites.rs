//! The tests of numeric and codec crates for AArch64, under QEMU.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::{LINUX, cargo};
use crate::crates::download::Download;
use crate::findings::Findings;
use crate::launcher::{count_rewrites, note_warnings};
use crate::process;
use crate::settings::Settings;

/// Each ships its tests, and those need few other crates.
const CRATES: [(&str, &str); 6] = [
    ("adler2", "2.0.1"),
    ("libm", "0.2.15"),
    ("miniz_oxide", "0.8.9"),
    ("num-bigint", "0.4.6"),
    ("matrixmultiply", "0.3.10"),
    ("crc", "3.3.0"),
];

/// How many tests have passed.
fn test(settings: &Settings, name: &str, package: &Path, findings: &mut Findings) -> Result<u64> {
    let target = package.join("target");
    let command = || {
        let mut command = cargo(settings, package, &target, true)?;
        command.args(["test", "--release", "--tests", "--target", LINUX]);
        command.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc");
        command.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", "qemu-aarch64 -L /usr/aarch64-linux-gnu");
        command.env("CARGO_PROFILE_RELEASE_LTO", settings.lto.to_string());
        anyhow::Ok(command)
    };
    note_warnings(name, &process::diagnostics(command()?.arg("--no-run"))?, findings);
    count_rewrites(name, &target, findings)?;

    let printed = process::output(&mut command()?)?;
    let counts = printed.lines().filter_map(|line| line.strip_prefix("test result: ok. ")?.split(' ').next());
    let passed = counts.map(str::parse::<u64>).sum::<Result<u64, _>>()?;
    ensure!(passed > 0, "it has run no test");
    Ok(passed)
}

pub fn measure(settings: &Settings, findings: &mut Findings) -> Result<()> {
    println!("\n== Crates through `loopwright cargo test`, {}", settings.cpu);
    let folder = settings.cache.join("rust-suites");
    let download = Download::new(&folder, &CRATES)?;
    for (name, _) in CRATES.into_iter().filter(|(name, _)| settings.selects(name)) {
        // Cargo's own copy is not to be built in, and ours must not be taken for a member of a workspace above it.
        let package = folder.join(name);
        _ = fs::remove_dir_all(&package);
        process::run(Command::new("cp").arg("-R").arg(download.root(name)?).arg(&package))?;
        let manifest = package.join("Cargo.toml");
        fs::write(&manifest, fs::read_to_string(&manifest)? + "\n[workspace]\n")?;
        match test(settings, name, &package, findings) {
            Ok(passed) => println!("{name}: its {passed} tests pass"),
            Err(failure) => findings.fault(name, failure),
        }
    }
    Ok(())
}
