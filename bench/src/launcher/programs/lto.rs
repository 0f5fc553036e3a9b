//! The whole programs with `-flto`: what the launcher gains there, beside what it gains without.

use anyhow::Result;

use super::Project;
use super::libraries::LIBRARIES;
use crate::compiler::Compiler;
use crate::cpu::Profile;
use crate::findings::Findings;
use crate::settings::Settings;

const LEAST_KEPT: f64 = 0.9;

impl Project<'_> {
    /// The speed-up through the launcher, and the cycles without it.
    fn gain_at(&self, level: &'static str, findings: &mut Findings) -> Result<(f64, u64)> {
        let plain = self.build("plain", level, None, findings)?;
        let launched = self.build("launched", level, Some(&[]), findings)?;
        Ok((launched.speed_up_over(&plain)?, plain.priced.cycles))
    }

    fn compare_lto(&self, findings: &mut Findings) -> Result<()> {
        let (without, cycles) = self.gain_at("-O2", findings)?;
        println!("{}: {without:.3}x of {cycles} cycles at -O2", self.library.package);
        let thin = Some("-O2 -flto=thin").filter(|_| self.compiler == Compiler::Clang);
        for level in ["-O2 -flto"].into_iter().chain(thin) {
            let (with, cycles) = self.gain_at(level, findings)?;
            let least = 1.0 + LEAST_KEPT * (without - 1.0);
            let figure = format!("  {level}: {with:.3}x of {cycles} cycles");
            findings.target(figure, format!("at least {least:.3}x"), with >= least);
        }
        Ok(())
    }
}

pub fn measure(settings: &Settings, findings: &mut Findings) -> Result<()> {
    // The programs for the board are linked by gcc, which has no use for clang's IR.
    let can_link = |&&compiler: &&Compiler| compiler == Compiler::Gcc || settings.cpu.profile != Profile::M;
    for &compiler in settings.compilers.iter().filter(can_link) {
        println!("\n== Whole programs with -flto, {compiler}, {}", settings.cpu);
        for library in LIBRARIES.iter().filter(|library| settings.selects(library.package)) {
            if let Err(error) = Project::fresh(settings, library, compiler, "lto")?.compare_lto(findings) {
                findings.fault(library.package, error);
            }
        }
    }
    Ok(())
}
