//! The test suites of zlib, Opus and libjpeg-turbo for AArch64, under QEMU.

use std::process::Command;

use anyhow::{Context, Result};

use super::{Tree, debian};
use crate::compiler::Compiler;
use crate::findings::Findings;
use crate::process;
use crate::settings::Settings;

const EMULATOR: [&str; 3] = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"];

fn lto_flag(settings: &Settings) -> Option<&'static str> {
    settings.lto.then_some("-flto=auto")
}

fn jpeg(settings: &Settings) -> Result<Tree<'_>> {
    let emulator = format!("-DCMAKE_CROSSCOMPILING_EMULATOR={}", EMULATOR.join(";"));
    let options = [&emulator, "-DENABLE_SHARED=OFF", "-DCMAKE_SYSTEM_PROCESSOR=aarch64"];
    let tree = Tree::fresh(settings, "libjpeg-turbo", true)?;
    let source = debian::source(&settings.cache, "libjpeg-turbo")?;
    tree.cmake(&source, Compiler::Gcc.command(&settings.cpu).args(lto_flag(settings)), &options)?;
    Ok(tree)
}

/// Builds the library with the package's `configure`.
fn configured<'a>(settings: &'a Settings, package: &str) -> Result<Tree<'a>> {
    let (flags, library) = match package {
        "opus" => ("--host=aarch64-linux-gnu --disable-shared --disable-doc --disable-maintainer-mode", "libopus.la"),
        _ => ("--static", "libz.a"),
    };
    let tree = Tree::fresh(settings, package, true)?;
    let lto = lto_flag(settings).unwrap_or_default();
    let compiler = format!("{} aarch64-linux-gnu-gcc -mcpu={} {lto}", tree.launcher()?.join(" "), settings.cpu);
    let mut configure = tree.command(&debian::source(&settings.cache, package)?.join("configure").to_string_lossy());
    configure.args(flags.split(' ')).envs([("CC", compiler.trim()), ("CFLAGS", "-O2"), ("CHOST", "aarch64-linux-gnu")]);
    process::run_showing_output(&mut configure)?;
    process::run_showing_output(tree.command("make").arg(tree.jobs()).arg(library))?;
    Ok(tree)
}

/// `summary` starts the line in which the suite counts its tests.
fn test(name: &str, command: &mut Command, summary: &str, findings: &mut Findings) {
    let counted = process::output(command).and_then(|said| {
        let line = said.lines().map(str::trim).find(|it| it.starts_with(summary));
        line.map(str::to_owned).with_context(|| format!("its tests printed no line with `{summary}`"))
    });
    match counted {
        Ok(line) => println!("{name}: its tests pass ({line})"),
        Err(failure) => findings.fault(name, failure),
    }
}

pub fn measure(settings: &Settings, findings: &mut Findings) -> Result<()> {
    println!("\n== Projects through the launcher, gcc, {}", settings.cpu);
    let zlib = configured(settings, "zlib")?;
    let opus = configured(settings, "opus")?;

    // With -flto, a library has no code until its tests are linked.
    let emulator = format!("QEMU_RUN={}", EMULATOR.join(" "));
    test("zlib", zlib.command("make").args(["teststatic", &emulator]), "*** zlib test OK", findings);
    zlib.count("zlib", findings)?;
    let jpeg = jpeg(settings)?;
    test("libjpeg-turbo", jpeg.command("ctest").arg(jpeg.jobs()), "100% tests passed", findings);
    jpeg.count("libjpeg-turbo", findings)?;
    let emulator = format!("LOG_COMPILER={}", EMULATOR.join(" "));
    test("Opus", opus.command("make").args([&opus.jobs(), "check", &emulator]), "# PASS", findings);
    opus.count("Opus", findings)
}
