//! Builds a program round a packaged kernel, and has `loopwright profile` price it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::table::{Architecture, Package, PackagedKernel, PackagedSeries};
use crate::compiler::Compiler;
use crate::crates::download::Crates;
use crate::crates::sources::{AWS_LC_INCLUDES, Source, Target};
use crate::launcher::debian;
use crate::process;
use crate::profile::Profiling;
use crate::settings::Settings;

const CALLER: &str = include_str!("../../c/measured.c");
const DAV1D_CONFIG: &str = include_str!("../../c/dav1d_config.h");
/// The table's `packaged` kernels are those that this release has as they were measured.
const DAV1D_VERSION: &str = "1.0.0";
/// How often a round of `TIME` in the caller calls the kernel.
const REPEATS: usize = 4;
/// The rounds that train the branch predictor. A profile starts with it untrained, so the round that counts is the
/// difference between a program with so many and one with a round more.
const TRAINING_ROUNDS: usize = 2;

pub struct Packages {
    dav1d: PathBuf,
    aws_lc: PathBuf,
}

impl Packages {
    pub fn fetch(cache: &Path) -> Result<Self> {
        let dav1d = debian::source(cache, "dav1d")?;
        let project = fs::read_to_string(dav1d.join("meson.build"))?;
        ensure!(project.contains(&format!("version: '{DAV1D_VERSION}'")), "`models` needs dav1d {DAV1D_VERSION}");
        fs::write(dav1d.join("config.h"), DAV1D_CONFIG)?;
        Ok(Self { dav1d, aws_lc: Crates::fetch(cache)?.aws_lc })
    }

    pub fn assemble(&self, series: &PackagedSeries, object: &Path) -> Result<()> {
        let (package, root, includes) = match series.package {
            Package::Dav1d => ("dav1d", &self.dav1d, &["."][..]),
            Package::AwsLcSys => ("aws-lc-sys", &self.aws_lc, &AWS_LC_INCLUDES[..]),
        };
        let source = Source {
            name: series.file.clone(),
            package,
            target: target(series.architecture),
            path: root.join(&series.file),
            flags: includes.iter().map(|folder| format!("-I{}", root.join(folder).display())).collect(),
        };
        source.assemble(&source.path, object)
    }
}

fn target(architecture: Architecture) -> Target {
    match architecture {
        Architecture::Aarch32 => Target::Linux32,
        Architecture::Aarch64 => Target::Linux64,
    }
}

/// The model's figure for each core of the series, in the unit of the measurement.
pub fn modelled(
    settings: &Settings,
    series: &PackagedSeries,
    kernel: &PackagedKernel,
    object: &Path,
) -> Result<Vec<f64>> {
    let scratch = tempfile::tempdir()?;
    let [caller, shorter, longer] = ["caller.c", "shorter", "longer"].map(|name| scratch.path().join(name));
    fs::write(&caller, CALLER)?;

    let call = kernel.call.strip_suffix(')').and_then(|call| call.split_once('('));
    let (function, arguments) = call.context("`call` is no call")?;
    let sizes = if kernel.n.is_empty() { &[0] } else { &kernel.n[..] };
    let calls: Vec<String> = sizes.iter().map(|size| format!("TIME({size}, {arguments})")).collect();
    for (program, rounds) in [(&shorter, TRAINING_ROUNDS), (&longer, TRAINING_ROUNDS + 1)] {
        let mut compiler = Compiler::Gcc.driver(target(series.architecture).profile());
        compiler.args(["-O2", "-static", "-nostdlib", "-fno-pie", "-fno-stack-protector"]);
        compiler.arg(format!("-DKERNEL={function}")).arg(format!("-DSET_UP={}", kernel.set_up));
        compiler.arg(format!("-DROUNDS={rounds}")).arg(format!("-DCALLS={}", calls.join(" ")));
        process::run(compiler.arg(&caller).arg(object).arg("-o").arg(program))?;
    }

    let units = (REPEATS * sizes.len()) as f64 * f64::from(kernel.bytes.unwrap_or(1));
    let mut figures = Vec::new();
    for core in &series.cores {
        let cycles = |program| -> Result<f64> {
            let profiling = Profiling { program, cpu: core, marks: ["start_timing", "stop_timing"], emulator: None };
            Ok(profiling.run(settings)?.cycles as f64)
        };
        figures.push((cycles(&longer)? - cycles(&shorter)?) / units);
    }
    Ok(figures)
}
