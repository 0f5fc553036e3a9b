//! Runs a sample of CMSIS-DSP under QEMU as compiled and as optimized, which must give the same results.
pub mod platform;
pub mod price;
pub mod program;
mod respell;
pub mod speed;
pub mod trace;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use self::program::{Driver, Program};
use crate::build::Build;
use crate::cmsis::Cmsis;
use crate::corpus::AssemblyFile;
use crate::findings::Findings;
use crate::optimize::{self, Variant};
use crate::settings::Settings;
/// The sample as compiled, which optimized builds are compared with.
pub struct Sample<'a> {
    settings: &'a Settings,
    folder: PathBuf,
    driver: Driver<'a>,
    files: Vec<AssemblyFile>,
    compiled: Program,
    checksums: BTreeMap<String, String>,
}

impl<'a> Sample<'a> {
    pub fn new(settings: &'a Settings, cmsis: &Cmsis, build: Build<'a>) -> Result<Self> {
        Self::of_units(settings, cmsis, build, &cmsis.units(build)?)
    }

    /// Compiles only these translation units, which have to hold all that the sample needs.
    fn of_units(settings: &'a Settings, cmsis: &Cmsis, build: Build<'a>, units: &[String]) -> Result<Self> {
        let folder = settings.cache.join("sample").join(build.label());
        let driver = Driver::compile(cmsis, build, &folder)?;
        let files = driver.files_needed(cmsis.compile(build, units)?)?;
        let compiled = driver.link("compiled", &paths(&files))?;
        let checksums = compiled.checksums(settings.only.as_deref())?;
        ensure!(!checksums.is_empty(), "--only matches no sampled function");
        Ok(Self { settings, folder, driver, files, compiled, checksums })
    }

    /// Optimizes the library and compares its results. There is no program when it cannot be built or run.
    pub fn check(&self, variant: Variant, findings: &mut Findings) -> Option<Program> {
        match self.compare(variant, findings) {
            Ok(program) => Some(program),
            Err(error) => {
                findings.fault("the optimized sample", error);
                None
            }
        }
    }

    fn compare(&self, variant: Variant, findings: &mut Findings) -> Result<Program> {
        let folder = variant.beside(&self.folder.join("optimized"));
        let optimized = optimize::files(self.settings, &self.files, variant, &folder, findings);
        let outputs: Vec<PathBuf> = optimized.iter().map(|file| file.output.clone()).collect();
        let rewrites = optimized.iter().flat_map(|file| &file.report.loops).filter(|it| it.rewrite.is_some()).count();
        let name = variant.beside(Path::new("loopwright"));
        let title = format!("{variant} ({rewrites} rewrites in their files)");
        self.check_library(&name.to_string_lossy(), &outputs, &title, findings)
    }

    /// The translation units that the sample needs.
    pub fn units(&self) -> Vec<String> {
        self.files.iter().map(|file| file.name.clone()).collect()
    }

    /// Links a program of this name with other assembly for those units, and compares its results.
    pub fn check_library(
        &self,
        name: &str,
        library: &[PathBuf],
        title: &str,
        findings: &mut Findings,
    ) -> Result<Program> {
        let program = self.driver.link(name, library)?;
        let checksums = program.checksums(self.settings.only.as_deref())?;
        let mut same = 0;
        for (function, checksum) in &self.checksums {
            if checksums.get(function) == Some(checksum) {
                same += 1;
            } else {
                findings.fault(function, format!("other results with {title}"));
            }
        }
        println!("{same} of {} functions give the same results with {title}", self.checksums.len());
        Ok(program)
    }
}

fn paths(files: &[AssemblyFile]) -> Vec<PathBuf> {
    files.iter().map(|file| file.path.clone()).collect()
}
