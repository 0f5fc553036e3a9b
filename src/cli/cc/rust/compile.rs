//! Runs rustc for one crate.

use std::ffi::OsString;
use std::fs;
use std::io::{self, BufRead, Write};
use std::path::Path;
use std::process::{Child, ExitStatus};
use std::time::Duration;

use loopwright::CompilerTarget;

use super::STAMP;
use super::arguments::RustcCommand;
use super::objects::{DUMP, ONLY_ASSEMBLY, Objects};
use crate::cli::cc::account::{self, Parts};
use crate::cli::cc::facts::{Dump, print_option};
use crate::cli::cc::status::{FAILED, remove, status_of, status_of_running};
use crate::cli::cc::unit::TranslationUnit;
use crate::cli::cc::{config, stand_in};
use crate::cli::files::tell;

/// rustc's own number, which it would make 1 for a command that emits assembly.
const DEFAULT_UNITS: &str = "16";
/// What rustc says of our `--emit` where there are several units. Their assembly then stays beside their objects.
const OF_OUR_OPTION: &str = "ignoring emit path because multiple";
/// Its last line where that was all that it had to say.
const ONE_WARNING: &str = "1 warning emitted";

pub fn run(rustc: &RustcCommand, given: &[OsString], folder: &Path) -> Result<u8, String> {
    let status = compile(rustc, given, folder)?;
    // What is missing here has cargo compile the crate again at worst.
    if let Some(stamp) = std::env::var(STAMP).ok().filter(|_| status == 0) {
        let dependencies = fs::File::options().append(true).open(rustc.output_named("", ".d"));
        _ = dependencies.and_then(|mut file| writeln!(file, "\n# env-dep:{STAMP}={stamp}"));
    }
    Ok(status)
}

/// Has rustc do the whole job, and tells why.
pub fn leave(rustc: &RustcCommand, given: &[OsString], why: &str) -> Result<u8, String> {
    let settings = config::settings(rustc.source(), given)?.launching;
    let flags = rustc.flags();
    let unit = TranslationUnit::new(rustc.source(), &settings, &flags);
    if unit.is_expected_to_gain() && unit.lose(why, !settings.require.is_empty()) {
        return Ok(FAILED);
    }
    status_of_running(&mut rustc.as_given())
}

fn compile(rustc: &RustcCommand, given: &[OsString], folder: &Path) -> Result<u8, String> {
    let all_settings = config::settings(rustc.source(), given)?;
    let asked = config::options(&all_settings, rustc.source())?;
    let flags = rustc.flags();
    let mut unit = TranslationUnit::new(rustc.source(), &all_settings.launching, &flags);
    for output in rustc.archives().iter().chain([&rustc.output_named("", "")]) {
        account::withdraw(output);
    }

    // What a build script or a macro depends on has no `--target`, and cannot be told from a build for this machine.
    let is_dependency = stand_in::is_prefix() && std::env::var_os("CARGO_PRIMARY_PACKAGE").is_none();
    let names_core = asked.cpu.is_some() || flags.cores().next().is_some();
    if is_dependency && rustc.value("--target").is_none() && (rustc.target().is_none() || !names_core) {
        return status_of_running(&mut rustc.as_given());
    }
    let Some(target) = rustc.target() else { return leave(rustc, given, &format!("it is for `{}`", rustc.triple())) };
    if let Some(kind) = rustc.emitted().find(|kind| !["link", "metadata", "dep-info"].contains(kind)) {
        return leave(rustc, given, &format!("rustc is asked to emit `{kind}`"));
    }
    if flags.has_lto && rustc.may_link() {
        return leave(rustc, given, "with -C linker-plugin-lto, the linker generates its code");
    }
    if unit.complete(asked) {
        return Ok(FAILED);
    }
    if unit.has_no_work() || flags.has_lto {
        return status_of_running(&mut rustc.as_given());
    }

    let objects = Objects::new(rustc, folder)?;
    let status = generate(rustc, target, given, folder);
    let outcome = status
        .and_then(|status| if status == 0 { objects.finish(given) } else { Ok(Vec::new()) }.map(|it| (status, it)));
    objects.remove_assembly();
    let (status, outputs) = outcome?;
    if let Some(output) = outputs.first()
        && Parts::new(folder)?.publish(output)?
    {
        outputs.iter().for_each(|output| remove(output));
        return Ok(FAILED);
    }
    Ok(status)
}

/// Runs rustc so that it also writes assembly and dumps, and passes on its diagnostics.
fn generate(rustc: &RustcCommand, target: CompilerTarget, given: &[OsString], folder: &Path) -> Result<u8, String> {
    let mut command = rustc.without_cache();
    let emitted = if rustc.emitted().next().is_none() { "--emit=link,asm=" } else { "--emit=asm=" };
    command.arg(OsString::from_iter([emitted.as_ref(), folder.join(ONLY_ASSEMBLY).as_os_str()]));
    command.arg(format!("-Cllvm-args={}", print_option(target)));
    if rustc.codegen("codegen-units").is_none() && rustc.value("-o").is_none() {
        command.arg(format!("-Ccodegen-units={DEFAULT_UNITS}"));
    }
    if rustc.may_link() {
        let linker = stand_in::in_place_of(rustc.linker(), &mut command, given, folder)?;
        command.arg(OsString::from_iter(["-Clinker=".as_ref(), linker.as_os_str()]));
    }

    let path = folder.join(DUMP);
    let mut run = || {
        // With no token to be had, one unit is generated at a time, and so their dumps are not mixed up.
        jobserver::Client::new(0)?.configure(&mut command);
        let mut child = command.stderr(fs::File::create(&path)?).spawn()?;
        let (status, told) = wait_and_tell(&mut child, &path)?;
        io::Result::Ok((status, told, Dump::read(&path, target)?.diagnostics))
    };
    let (status, told, diagnostics) = run().map_err(|cause| format!("cannot run rustc: {cause}"))?;
    let mut lines: Vec<&str> = diagnostics.split_inclusive('\n').skip(told).collect();
    if lines.iter().any(|line| line.contains(OF_OUR_OPTION)) {
        lines.retain(|line| !line.contains(OF_OUR_OPTION) && !line.contains(ONE_WARNING));
    }
    if lines.iter().any(|line| !line.trim().is_empty()) {
        tell(&lines.concat());
    }
    Ok(status_of(status))
}

/// Passes on the lines that come before the first dump as they come, and counts them. One of them lets cargo start on
/// the crates that depend on this one.
fn wait_and_tell(child: &mut Child, path: &Path) -> io::Result<(ExitStatus, usize)> {
    let mut reader = io::BufReader::new(fs::File::open(path)?);
    let mut line = Vec::new();
    let mut told = 0;
    while child.try_wait()?.is_none() {
        reader.read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            std::thread::sleep(Duration::from_millis(5));
            continue;
        }
        let text = String::from_utf8_lossy(&line);
        if text.contains("*** IR Dump ") || text.contains(OF_OUR_OPTION) {
            break;
        }
        tell(&text);
        told += 1;
        line.clear();
    }
    Ok((child.wait()?, told))
}
