//! Measures the `loopwright` binary from outside. `docs/benchmarks.md` describes the method.

mod build;
mod cmsis;
mod compiler;
mod core_headers;
mod corpus;
mod cost;
mod coverage;
mod cpu;
mod crates;
mod expand_mlx;
mod findings;
mod hardware_loops;
mod integrity;
mod launcher;
mod llvm_speed;
mod loop_intrinsics;
mod models;
mod optimize;
mod process;
mod profile;
mod proof;
mod report;
mod rust;
mod sample;
mod scaling;
mod settings;
mod slothy;
mod spirv;
mod statistics;

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Parser;

use crate::build::Build;
use crate::cmsis::Cmsis;
use crate::corpus::Corpus;
use crate::findings::Findings;
use crate::optimize::Variant;
use crate::settings::{Part, Settings};

/// The parts that share one run of the optimizer over the corpus.
const CORPUS_PARTS: [Part; 4] = [Part::Integrity, Part::Coverage, Part::Cost, Part::Proof];

type MeasureBuild = fn(&Settings, &Cmsis, Build, &mut Findings) -> Result<()>;

fn main() -> ExitCode {
    let settings = Settings::parse();
    match measure(&settings) {
        Ok(findings) => findings.conclude(settings.strict),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn measure(settings: &Settings) -> Result<Findings> {
    if let Some(obstacle) = settings.parts.iter().find_map(|&part| settings.obstacle(part)) {
        bail!(obstacle);
    }
    rayon::ThreadPoolBuilder::new().num_threads(settings.jobs.unwrap_or(0)).build_global()?;
    let mut findings = Findings::default();
    if settings.runs(Part::Compile) || CORPUS_PARTS.into_iter().any(|part| settings.runs(part)) {
        for corpus in corpora(settings)? {
            measure_corpus(settings, &corpus, &mut findings);
        }
    }
    if settings.runs(Part::Scaling) {
        scaling::measure(settings, &mut findings)?;
    }
    let measures: [(Part, MeasureBuild); 4] = [
        (Part::Cmake, launcher::cmsis::measure),
        (Part::Sample, sample::speed::measure),
        (Part::HardwareLoops, hardware_loops::measure),
        (Part::ExpandMlx, expand_mlx::measure),
    ];
    for (_, measure) in measures.into_iter().filter(|(part, _)| settings.runs(*part)) {
        let cmsis = Cmsis::fetch(&settings.cache)?;
        for &compiler in &settings.compilers {
            measure(settings, &cmsis, Build::new(settings, compiler), &mut findings)?;
        }
    }
    if settings.runs(Part::LoopIntrinsics) {
        loop_intrinsics::measure(settings, &mut findings)?;
    }
    if settings.runs(Part::Crates) {
        crates::measure(settings, &mut findings)?;
    }
    if settings.runs(Part::Models) {
        models::measure(settings, &mut findings)?;
    }
    if settings.runs(Part::Programs) {
        launcher::programs::measure(settings, &mut findings)?;
    }
    if settings.runs(Part::Lto) {
        launcher::programs::lto::measure(settings, &mut findings)?;
    }
    if settings.runs(Part::InlineAssembly) {
        launcher::programs::inline_assembly::measure(settings, &mut findings)?;
    }
    if settings.runs(Part::RustKernels) {
        rust::kernels::measure(settings, &mut findings)?;
    }
    if settings.runs(Part::RustSuites) {
        rust::suites::measure(settings, &mut findings)?;
    }
    if settings.runs(Part::Suites) {
        launcher::suites::measure(settings, &mut findings)?;
    }
    if settings.runs(Part::Sqlite) {
        launcher::sqlite::measure(settings, &mut findings)?;
    }
    if settings.parts.contains(&Part::GccTests) {
        launcher::gcc_tests::measure(settings, &mut findings)?;
    }
    if settings.parts.contains(&Part::Slothy) {
        slothy::measure(settings, &mut findings)?;
    }
    if settings.runs(Part::LlvmSpeed) {
        llvm_speed::measure(settings, &mut findings)?;
    }
    if settings.runs(Part::Spirv) && (settings.folder.is_none() || !settings.parts.is_empty()) {
        spirv::measure(settings, &mut findings)?;
    }
    Ok(findings)
}

fn corpora(settings: &Settings) -> Result<Vec<Corpus>> {
    match &settings.folder {
        Some(folder) => Ok(vec![Corpus::from_folder(folder, settings)?]),
        None => {
            let cmsis = Cmsis::fetch(&settings.cache)?;
            let builds = settings.compilers.iter().map(|&compiler| Build::new(settings, compiler));
            builds.map(|build| Corpus::from_cmsis(&cmsis, build, settings)).collect()
        }
    }
}

fn measure_corpus(settings: &Settings, corpus: &Corpus, findings: &mut Findings) {
    corpus.print_heading();
    if !CORPUS_PARTS.into_iter().any(|part| settings.runs(part)) {
        return;
    }
    let optimized = optimize::corpus(settings, corpus, Variant::DEFAULT, findings);
    if settings.runs(Part::Integrity) {
        integrity::check(settings, &optimized, findings);
    }
    if settings.runs(Part::Coverage) {
        coverage::print(&optimized, settings.list, findings);
    }
    if settings.runs(Part::Cost) {
        cost::print(&optimized, findings);
    }
    if settings.runs(Part::Proof) {
        proof::measure(settings, &optimized, findings);
    }
}
