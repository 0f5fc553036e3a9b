//! Whole programs, built plainly, through the launcher, and through the launcher with a profile of other inputs.

pub mod inline_assembly;
mod libraries;
pub mod lto;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::{debian, note_warnings};
use crate::compiler::{Compiler, LEVELS, compile_text};
use crate::findings::Findings;
use crate::process;
use crate::profile::{Priced, Profiling};
use crate::report::Report;
use crate::sample::platform;
use crate::settings::Settings;
use libraries::{COMMON, LIBRARIES, Library};

/// A function matters from this share of the plain program's cycles on.
const MATTERS: f64 = 0.01;
const LEAST_SPEED: f64 = 0.99;
const LEAST_KEPT: f64 = 0.95;
const MOST_BYTES: f64 = 0.25;

const MARKS: [&str; 2] = ["job_start", "job_end"];

/// Of the functions that matter in the `plain` profile, the one that has the least speed-up.
fn worst_function<'p>(plain: &'p Priced, launched: &Priced) -> (&'p str, f64) {
    let after = launched.by_name();
    let mut speed_ups = Vec::new();
    for (name, before) in plain.by_name() {
        if before as f64 >= MATTERS * plain.cycles as f64 {
            speed_ups.push((name, before as f64 / after.get(name).copied().unwrap_or(1) as f64));
        }
    }
    speed_ups.into_iter().min_by(|one, other| one.1.total_cmp(&other.1)).unwrap_or(("none", 1.0))
}

struct Project<'a> {
    settings: &'a Settings,
    library: &'a Library,
    compiler: Compiler,
    source: PathBuf,
    folder: PathBuf,
}

/// A program, and what it does on the input that is judged.
struct Built {
    level: &'static str,
    program: PathBuf,
    added_bytes: u64,
    checksum: String,
    priced: Priced,
}

impl Built {
    /// Fails unless the two give the same results.
    fn speed_up_over(&self, plain: &Built) -> Result<f64> {
        ensure!(!plain.checksum.is_empty() && self.checksum == plain.checksum, "other results with the launcher");
        Ok(plain.priced.cycles as f64 / self.priced.cycles as f64)
    }
}

impl<'a> Project<'a> {
    /// With an empty folder but for the headers. `part` keeps it apart from those of other parts.
    fn fresh(settings: &'a Settings, library: &'a Library, compiler: Compiler, part: &str) -> Result<Self> {
        let folder = settings.cache.join(part).join(library.package);
        _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder)?;
        for (name, text) in library.headers.iter().chain([&("common.h", COMMON)]) {
            fs::write(folder.join(name), text)?;
        }
        Ok(Project { settings, library, compiler, source: debian::source(&settings.cache, library.package)?, folder })
    }

    /// The command behind the launcher with these flags, if there is to be one.
    fn launched(&self, plain: Command, launching: Option<&[&str]>) -> Command {
        let Some(flags) = launching else { return plain };
        let mut command = Command::new(&self.settings.loopwright);
        command.args(["cc", "--reports"]).args(flags).args(&self.settings.optimizer_arguments);
        command.arg(plain.get_program()).args(plain.get_args());
        command
    }

    fn linker(&self, level: &str, folder: &Path) -> Result<Command> {
        if self.compiler == Compiler::Gcc {
            return platform::linker(self.settings.cpu.profile, folder);
        }
        let mut command = self.compiler.command(&self.settings.cpu);
        command.args(level.split(' ')).args(["-static", "-fuse-ld=lld"]);
        Ok(command)
    }

    fn compiler(&self, level: &str) -> Command {
        let mut command = self.compiler.command(&self.settings.cpu);
        command.args(level.split(' ')).args(["-w", "-ffunction-sections"]).args(self.library.flags);
        command.arg("-I").arg(&self.folder);
        for include in self.library.includes {
            command.arg("-I").arg(self.source.join(include));
        }
        command
    }

    /// `launching` has the launcher's flags, if there is to be one.
    fn build(
        &self,
        name: &str,
        level: &'static str,
        launching: Option<&[&str]>,
        findings: &mut Findings,
    ) -> Result<Built> {
        let folder = self.folder.join(format!("{name}{}", level.replace(' ', "")));
        fs::create_dir(&folder)?;
        let driver = compile_text(&mut self.compiler(LEVELS[0]), self.library.driver, &folder.join("driver"))?;
        let compile = |(index, file): (usize, &PathBuf)| {
            let mut command = self.launched(self.compiler(level), launching);
            let object = folder.join(format!("{index}.o"));
            let warnings = process::diagnostics(command.arg("-c").arg(file).arg("-o").arg(&object))?;
            Ok((object, warnings))
        };
        let (objects, warnings): (Vec<PathBuf>, Vec<String>) =
            self.library.files(&self.source)?.par_iter().enumerate().map(compile).collect::<Result<_>>()?;
        note_warnings(self.library.package, &warnings.concat(), findings);

        let program = folder.join("program");
        let mut linker = self.launched(self.linker(level, &folder)?, launching.filter(|_| level.contains("-flto")));
        linker.arg(driver).args(&objects).args(["-Wl,--gc-sections", "-lm", "-o"]).arg(&program);
        note_warnings(self.library.package, &process::diagnostics(&mut linker)?, findings);

        let mut added_bytes = 0;
        for output in objects.iter().chain([&program]) {
            let path = output.with_added_extension("loopwright.json");
            if path.is_file() {
                let report = Report::read(&path)?;
                added_bytes += report.code_bytes.after.saturating_sub(report.code_bytes.before);
            }
        }
        let (checksum, priced) = rayon::join(
            || process::output(&mut self.emulator(&program, "judged")),
            || self.profiling(&program, "judged").run_into(self.settings, &folder.join("judged.json")),
        );
        Ok(Built { level, program, added_bytes, checksum: checksum?, priced: priced? })
    }

    fn emulator(&self, program: &Path, input: &str) -> Command {
        let profile = self.settings.cpu.profile;
        platform::emulator(profile, platform::plain_core(profile), program, &[input])
    }

    fn profiling<'p>(&'p self, program: &'p Path, input: &str) -> Profiling<'p> {
        Profiling { program, cpu: &self.settings.cpu.name, marks: MARKS, emulator: Some(self.emulator(program, input)) }
    }

    /// The same as `plain` through the launcher, and if it `is_guided`, with a profile of another input.
    fn launch(&self, plain: &Built, is_guided: bool, findings: &mut Findings) -> Result<Built> {
        let built = if is_guided {
            let training = plain.program.with_file_name("training.json");
            self.profiling(&plain.program, "training").run_into(self.settings, &training)?;
            self.build("guided", plain.level, Some(&["--profile", &training.to_string_lossy()]), findings)?
        } else {
            self.build("blind", plain.level, Some(&[]), findings)?
        };
        let speed_up = built.speed_up_over(plain)?;
        let (function, worst) = worst_function(&plain.priced, &built.priced);
        let figure = format!(
            "  {} with {} profile: {speed_up:.3}x for {} bytes; `{function}` has the least, {worst:.3}x",
            plain.level,
            if is_guided { "a" } else { "no" },
            built.added_bytes
        );
        let least = if is_guided { worst.min(speed_up) } else { speed_up };
        findings.target(figure, format!("at least {LEAST_SPEED}x"), least >= LEAST_SPEED);
        Ok(built)
    }

    fn measure(&self, findings: &mut Findings) -> Result<()> {
        let plain = self.build("plain", LEVELS[0], None, findings)?;
        println!("{}: {} cycles", self.library.package, plain.priced.cycles);
        let blind = self.launch(&plain, false, findings)?;
        let guided = self.launch(&plain, true, findings)?;

        let [saved_blind, saved_guided] =
            [&blind, &guided].map(|it| plain.priced.cycles as f64 - it.priced.cycles as f64);
        let bytes = guided.added_bytes as f64 / blind.added_bytes.max(1) as f64;
        let kept = if saved_blind > 0.0 { format!("{:.0}%", 100.0 * saved_guided / saved_blind) } else { "all".into() };
        findings.target(
            format!("  the profile keeps {kept} of the cycles saved, for {:.0}% of the bytes", 100.0 * bytes),
            format!("{:.0}% for {:.0}%", 100.0 * LEAST_KEPT, 100.0 * MOST_BYTES),
            saved_guided >= LEAST_KEPT * saved_blind && bytes <= MOST_BYTES,
        );
        self.beside_best_flags(plain, guided, findings)
    }

    /// Loopwright has the better of the first level and the compiler's best.
    fn beside_best_flags(&self, plain: Built, guided: Built, findings: &mut Findings) -> Result<()> {
        let mut peer = plain;
        for level in &LEVELS[1..] {
            let other = self.build("plain", level, None, findings)?;
            if other.priced.cycles < peer.priced.cycles {
                peer = other;
            }
        }
        let mut cycles = guided.priced.cycles;
        if peer.level != guided.level {
            cycles = cycles.min(self.launch(&peer, true, findings)?.priced.cycles);
        }
        let speed_up = peer.priced.cycles as f64 / cycles as f64;
        println!("  over the best flags, {} with {} cycles: {speed_up:.3}x", peer.level, peer.priced.cycles);
        Ok(())
    }
}

pub fn measure(settings: &Settings, findings: &mut Findings) -> Result<()> {
    println!("\n== Whole programs with and without a profile, gcc, {}", settings.cpu);
    for library in LIBRARIES.iter().filter(|library| settings.selects(library.package)) {
        if let Err(error) = Project::fresh(settings, library, Compiler::Gcc, "programs")?.measure(findings) {
            findings.fault(library.package, error);
        }
    }
    Ok(())
}
