//! Whole programs, built plainly, through the launcher, and through the launcher with a profile of other inputs.

mod libraries;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::Deserialize;

use super::debian;
use crate::compiler::{Compiler, compile_text};
use crate::findings::Findings;
use crate::process;
use crate::report::Report;
use crate::sample::platform;
use crate::settings::Settings;
use libraries::{COMMON, LIBRARIES, Library};

/// A function matters from this share of the plain program's cycles on.
const MATTERS: f64 = 0.01;
const LEAST_SPEED: f64 = 0.99;
const LEAST_KEPT: f64 = 0.95;
const MOST_BYTES: f64 = 0.25;

#[derive(Deserialize)]
struct Profile {
    cycles: u64,
    functions: Vec<FunctionCycles>,
}

#[derive(Deserialize)]
struct FunctionCycles {
    name: String,
    cycles: u64,
}

impl Profile {
    fn by_name(&self) -> BTreeMap<&str, u64> {
        let mut cycles = BTreeMap::new();
        for function in &self.functions {
            *cycles.entry(&function.name[..]).or_default() += function.cycles;
        }
        cycles
    }

    /// Of the functions that matter in the `plain` profile, the one that has the least speed-up here.
    fn worst_function<'p>(&self, plain: &'p Profile) -> (&'p str, f64) {
        let own = self.by_name();
        let mut speed_ups = Vec::new();
        for (name, before) in plain.by_name() {
            if before as f64 >= MATTERS * plain.cycles as f64 {
                speed_ups.push((name, before as f64 / own.get(name).copied().unwrap_or(1) as f64));
            }
        }
        speed_ups.into_iter().min_by(|one, other| one.1.total_cmp(&other.1)).unwrap_or(("none", 1.0))
    }
}

struct Project<'a> {
    settings: &'a Settings,
    library: &'a Library,
    source: PathBuf,
    folder: PathBuf,
}

struct Built {
    program: PathBuf,
    added_bytes: u64,
}

impl Project<'_> {
    fn compiler(&self) -> Command {
        let mut command = Compiler::Gcc.command(&self.settings.cpu);
        command.args(["-O2", "-w", "-ffunction-sections"]).args(self.library.flags).arg("-I").arg(&self.folder);
        for include in self.library.includes {
            command.arg("-I").arg(self.source.join(include));
        }
        command
    }

    /// `launching` has the launcher's flags, if there is to be one.
    fn build(&self, name: &str, launching: Option<&[&str]>, driver: &Path, findings: &mut Findings) -> Result<Built> {
        let folder = self.folder.join(name);
        fs::create_dir(&folder)?;
        let compile = |(index, file): (usize, &PathBuf)| {
            let mut command = self.compiler();
            if let Some(flags) = launching {
                let compiler = std::mem::replace(&mut command, Command::new(&self.settings.loopwright));
                command.args(["cc", "--strict", "--reports"]).args(flags).args(&self.settings.optimizer_arguments);
                command.arg(compiler.get_program()).args(compiler.get_args());
            }
            let object = folder.join(format!("{index}.o"));
            process::run(command.arg("-c").arg(file).arg("-o").arg(&object)).map(|_| object)
        };
        let objects: Vec<PathBuf> =
            self.library.files(&self.source)?.par_iter().enumerate().map(compile).collect::<Result<_>>()?;

        let mut added_bytes = 0;
        for path in
            objects.iter().map(|object| object.with_extension("o.loopwright.json")).filter(|path| path.is_file())
        {
            let report = Report::read(&path)?;
            added_bytes += report.code_bytes.after.saturating_sub(report.code_bytes.before);
            for remark in report.loops.iter().filter_map(|found| found.internal_error()) {
                findings.fault(self.library.package, &remark.message);
            }
        }
        let program = folder.join("program");
        let mut linker = platform::linker(self.settings.cpu.profile, &folder)?;
        process::run(linker.arg(driver).args(objects).args(["-Wl,--gc-sections", "-lm", "-o"]).arg(&program))?;
        Ok(Built { program, added_bytes })
    }

    fn emulator(&self, built: &Built, input: &str) -> Command {
        let profile = self.settings.cpu.profile;
        // With its default core, the C library would choose routines for SVE.
        let options: &[&str] = if profile == crate::cpu::Profile::A64 { &["-cpu", "cortex-a76"] } else { &[] };
        platform::emulator(profile, options, &built.program, &[input])
    }

    /// Returns the path of the profile.
    fn profile(&self, built: &Built, input: &str) -> Result<PathBuf> {
        let path = built.program.with_file_name(format!("{input}.json"));
        let emulator = self.emulator(built, input);
        let mut command = Command::new(&self.settings.loopwright);
        command.arg("profile").arg(&built.program).args(["--cpu", &self.settings.cpu.to_string()]);
        command.args(["--from", "job_start", "--to", "job_end", "-o"]).arg(&path);
        process::run(command.arg("--").arg(emulator.get_program()).args(emulator.get_args()))?;
        Ok(path)
    }

    fn measure(&self, findings: &mut Findings) -> Result<()> {
        for (name, text) in self.library.headers.iter().chain([&("common.h", COMMON)]) {
            fs::write(self.folder.join(name), text)?;
        }
        let driver = compile_text(&mut self.compiler(), self.library.driver, &self.folder.join("driver"))?;
        let plain = self.build("plain", None, &driver, findings)?;
        let training = self.profile(&plain, "training")?.to_string_lossy().into_owned();
        let blind = self.build("blind", Some(&[]), &driver, findings)?;
        let guided = self.build("guided", Some(&["--profile", &training]), &driver, findings)?;

        let builds = [&plain, &blind, &guided];
        let judge = |built: &&Built| -> Result<(String, Profile)> {
            let checksum = process::output(&mut self.emulator(built, "judged"))?;
            Ok((checksum, serde_json::from_slice(&fs::read(self.profile(built, "judged")?)?)?))
        };
        let (checksums, profiles): (Vec<_>, Vec<_>) = builds.par_iter().map(judge).collect::<Result<_>>()?;
        ensure!(
            !checksums[0].is_empty() && checksums.iter().all(|own| *own == checksums[0]),
            "other results with the launcher"
        );

        let before = profiles[0].cycles as f64;
        println!("{}: {before} cycles", self.library.package);
        for (name, index) in [("with no profile", 1), ("with a profile", 2)] {
            let speed_up = before / profiles[index].cycles as f64;
            let (function, worst) = profiles[index].worst_function(&profiles[0]);
            let bytes = builds[index].added_bytes;
            let figure = format!("  {name}: {speed_up:.3}x for {bytes} bytes; `{function}` has the least, {worst:.3}x");
            let least = if index == 1 { speed_up } else { worst.min(speed_up) };
            findings.target(figure, format!("at least {LEAST_SPEED}x"), least >= LEAST_SPEED);
        }
        let [saved_blind, saved_guided] = [1, 2].map(|index| before - profiles[index].cycles as f64);
        let bytes = guided.added_bytes as f64 / blind.added_bytes.max(1) as f64;
        let kept = if saved_blind > 0.0 { format!("{:.0}%", 100.0 * saved_guided / saved_blind) } else { "all".into() };
        findings.target(
            format!("  the profile keeps {kept} of the cycles saved, for {:.0}% of the bytes", 100.0 * bytes),
            format!("{:.0}% for {:.0}%", 100.0 * LEAST_KEPT, 100.0 * MOST_BYTES),
            saved_guided >= LEAST_KEPT * saved_blind && bytes <= MOST_BYTES,
        );
        Ok(())
    }
}

pub fn measure(settings: &Settings, findings: &mut Findings) -> Result<()> {
    println!("\n== Whole programs with and without a profile, gcc -O2, {}", settings.cpu);
    for library in LIBRARIES.iter().filter(|library| settings.selects(library.package)) {
        let folder = settings.cache.join("guided").join(library.package);
        _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder)?;
        let source = debian::source(&settings.cache, library.package)?;
        if let Err(error) = (Project { settings, library, source, folder }).measure(findings) {
            findings.fault(library.package, error);
        }
    }
    Ok(())
}
