//! The cycles of the sample at each of the compiler's best settings, with and without Loopwright.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::program::{MARK, Program};
use super::{Sample, platform, price, trace};
use crate::build::Build;
use crate::cmsis::Cmsis;
use crate::compiler::LEVELS;
use crate::findings::Findings;
use crate::optimize::Variant;
use crate::profile::Profiling;
use crate::settings::Settings;
use crate::statistics::geometric_mean;

const LEAST_SPEED: f64 = 0.99;
/// The driver's own code, which lies between the marks too.
const CALLER: &str = "call_";

/// Of one call, by function.
type Cycles = BTreeMap<String, u64>;

/// One setting of the compiler, by one referee.
struct Outcome {
    level: &'static str,
    before: Cycles,
    after: Cycles,
}

fn by_model(sample: &Sample, program: &Program) -> Result<Cycles> {
    let settings = sample.settings;
    let price = |function: &String| {
        let emulator = program.command(platform::plain_core(program.profile), "one", Some(function));
        let profiling =
            Profiling { program: &program.path, cpu: &settings.cpu.name, marks: [MARK; 2], emulator: Some(emulator) };
        let priced = profiling.run(settings)?;
        let own = priced.by_name().into_iter().filter(|(name, _)| *name != MARK && !name.starts_with(CALLER));
        Ok((function.clone(), own.map(|(_, cycles)| cycles).sum()))
    };
    Vec::from_iter(sample.checksums.keys()).into_par_iter().map(price).collect()
}

fn by_llvm_mca(settings: &Settings, program: &Program) -> Result<Cycles> {
    if settings.cpu.why_unpriced().is_some() {
        return Ok(Cycles::new());
    }
    let listing = trace::Listing::of(program, &settings.cpu)?;
    let referee = price::Referee::new(&settings.cpu)?;
    let price = |(function, executed): (String, Vec<&str>)| {
        let cycles = referee.cycles(&executed).with_context(|| format!("cannot price {function}"))?;
        Ok((function, cycles))
    };
    listing.calls(program, settings.only.as_deref())?.into_par_iter().map(price).collect()
}

/// Each side takes its fastest setting.
fn best(outcomes: &[Outcome], function: &str) -> Option<[u64; 2]> {
    let before = outcomes.iter().filter_map(|outcome| outcome.before.get(function)).min()?;
    let after = outcomes.iter().filter_map(|outcome| outcome.after.get(function)).min()?;
    Some([*before, *after])
}

fn speed_up([before, after]: [u64; 2]) -> f64 {
    before as f64 / after as f64
}

fn factor(speed_up: Option<f64>) -> String {
    speed_up.map_or("none".into(), |speed_up| format!("{speed_up:.3}x"))
}

fn mean(outcomes: &[Outcome]) -> String {
    let functions = outcomes[0].before.keys();
    factor(geometric_mean(functions.filter_map(|function| best(outcomes, function)).map(speed_up)))
}

pub fn measure(settings: &Settings, cmsis: &Cmsis, build: Build, findings: &mut Findings) -> Result<()> {
    println!("\n== Sample, {}, {}", build.compiler, build.cpu);
    let first = Sample::new(settings, cmsis, build)?;
    let mut modelled = Vec::new();
    let mut second_opinion = Vec::new();
    for level in LEVELS {
        let sample = Sample::of_units(settings, cmsis, Build { level, ..build }, &first.units())?;
        let Some(optimized) = sample.check(Variant::DEFAULT, findings) else { return Ok(()) };
        let [before, after] = [&sample.compiled, &optimized].map(|program| by_model(&sample, program));
        modelled.push(Outcome { level, before: before?, after: after? });
        let [before, after] = [&sample.compiled, &optimized].map(|program| by_llvm_mca(settings, program));
        second_opinion.push(Outcome { level, before: before?, after: after? });
    }

    println!(
        "{:34} {:>9} {:>10} {:>9} {:>9}",
        "cycles at the best flags", "compiler", "loopwright", "model", "llvm-mca"
    );
    for function in first.checksums.keys() {
        let [before, after] = best(&modelled, function).with_context(|| format!("{function} left no trace"))?;
        let own = factor(Some(speed_up([before, after])));
        println!(
            "{function:34} {before:9} {after:10} {own:>9} {:>9}",
            factor(best(&second_opinion, function).map(speed_up))
        );
    }
    println!("{:55} {:>9} {:>9}", "geometric mean", mean(&modelled), mean(&second_opinion));
    if let Some(reason) = settings.cpu.why_unpriced() {
        println!("llvm-mca cannot price {}, as {reason}", settings.cpu);
    }
    for (own, other) in modelled.chunks(1).zip(second_opinion.chunks(1)) {
        print_level(own, other, findings);
    }
    Ok(())
}

/// Both sides have the one setting that these outcomes are of.
fn print_level(modelled: &[Outcome], second_opinion: &[Outcome], findings: &mut Findings) {
    let mut slower = Vec::new();
    for function in modelled[0].before.keys() {
        if let Some(own) = best(modelled, function).map(speed_up).filter(|&own| own < LEAST_SPEED) {
            slower.push(format!("{function} {own:.3}x"));
        }
    }
    let figure = format!(
        "with {} on both sides: {}, and {} by llvm-mca; {} slower {}",
        modelled[0].level,
        mean(modelled),
        mean(second_opinion),
        slower.len(),
        slower.join(", ")
    );
    findings.target(figure.trim_end(), format!("none under {LEAST_SPEED}x"), slower.is_empty());
}
