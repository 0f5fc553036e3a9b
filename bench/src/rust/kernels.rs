//! The cycles of ordinary kernels in safe Rust, each as a loop over an index and as one over iterators.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{LINUX, cargo};
use crate::compiler::{Compiler, compile_text};
use crate::cpu::Profile;
use crate::findings::Findings;
use crate::launcher::note_warnings;
use crate::process;
use crate::profile::{Priced, Profiling};
use crate::sample::platform;
use crate::settings::Settings;
use crate::statistics::geometric_mean;

const FILES: [(&str, &str); 4] = [
    ("Cargo.toml", include_str!("../../rust/Cargo.toml")),
    ("src/lib.rs", include_str!("../../rust/src/lib.rs")),
    ("src/indexed.rs", include_str!("../../rust/src/indexed.rs")),
    ("src/zipped.rs", include_str!("../../rust/src/zipped.rs")),
];
/// The counts that are priced come last, after those that only test.
const MAIN: &str = "#include <stdio.h>
unsigned run_kernels(size_t n);
void rust_eh_personality(void) {}
__attribute__((noipa)) void job_start(void) {}
__attribute__((noipa)) void job_end(void) {}
int main(void) {
    for (size_t n = 0; n < 70; n++) printf(\"%x\\n\", run_kernels(n));
    job_start();
    unsigned checksum = run_kernels(256);
    job_end();
    printf(\"%x\\n\", checksum);
}
";
const BOARD: &str = "thumbv7em-none-eabihf";

/// What the program prints, and its profile.
fn build(settings: &Settings, folder: &Path, is_launched: bool, findings: &mut Findings) -> Result<(String, Priced)> {
    let profile = settings.cpu.profile;
    let target = folder.join(if is_launched { "launched" } else { "plain" });
    let triple = if profile == Profile::M { BOARD } else { LINUX };
    let mut command = cargo(settings, folder, &target, is_launched)?;
    command.args(["build", "--release", "--target", triple]);
    if profile == Profile::M {
        // Few toolchains come with a `core` for the board.
        command.arg("-Zbuild-std=core").env("RUSTC_BOOTSTRAP", "1");
    }
    note_warnings("the kernels", &process::diagnostics(&mut command)?, findings);

    let main = compile_text(&mut Compiler::Gcc.command(&settings.cpu), MAIN, &target.join("main"))?;
    let program = target.join("program");
    let mut linker = platform::linker(profile, &target)?;
    linker.arg(main).arg(target.join(triple).join("release/libkernels.a"));
    process::run(linker.args(["-Wl,--gc-sections", "-o"]).arg(&program))?;

    let emulator = || platform::emulator(profile, platform::plain_core(profile), &program, &[]);
    let marks = ["job_start", "job_end"];
    let priced = Profiling { program: &program, cpu: &settings.cpu.name, marks, emulator: Some(emulator()) };
    Ok((process::output(&mut emulator())?, priced.run(settings)?))
}

pub fn measure(settings: &Settings, findings: &mut Findings) -> Result<()> {
    println!("\n== Kernels in safe Rust, 256 elements, {}", settings.cpu);
    let folder = settings.cache.join("rust-kernels");
    _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(folder.join("src"))?;
    for (name, text) in FILES {
        fs::write(folder.join(name), text)?;
    }
    let (expected, plain) = build(settings, &folder, false, findings)?;
    let (printed, launched) = build(settings, &folder, true, findings)?;
    ensure!(!expected.is_empty() && printed == expected, "other results with the launcher");

    let after = launched.by_name();
    let mut all = Vec::new();
    for style in ["indexed", "zipped"] {
        let mut speed_ups = Vec::new();
        for (name, before) in plain.by_name() {
            let Some(kernel) = name.strip_prefix(&format!("kernels::{style}::")) else { continue };
            let after = *after.get(name).with_context(|| format!("{name} has not run"))?;
            println!("{style:8} {kernel:14} {before:6} {after:6} {:.2}x", before as f64 / after as f64);
            speed_ups.push(before as f64 / after as f64);
        }
        println!("{style}: {:.2}x", geometric_mean(speed_ups.iter().copied()).context("no kernel has run")?);
        all.extend(speed_ups);
    }
    let mean = geometric_mean(all).context("no kernel has run")?;
    let least = if settings.cpu.profile == Profile::M { 1.4 } else { 1.5 };
    findings.target(format!("all: {mean:.2}x"), format!("at least {least}x"), mean >= least);
    Ok(())
}
