//! Scores the CPU models against cycles that were measured on silicon. `docs/benchmarks/models.md` has the method.

mod price;
mod table;

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use self::price::Packages;
use self::table::{Architecture, PackagedSeries, Table};
use crate::findings::Findings;
use crate::process;
use crate::settings::Settings;

const MOST_ERROR_PERCENT: f64 = 5.0;
/// The cores that the project asks no particular accuracy of.
const WITHOUT_TARGET: [&str; 2] = ["cortex-a9", "cortex-m55"];
const LEAST_PAIRS: usize = 30;
const NEEDING_MANY_PAIRS: [&str; 2] = ["cortex-a53", "cortex-a55"];

/// A kernel's cycles on one core, and on its model.
struct Pair<'a> {
    core: &'a str,
    source: &'a str,
    architecture: Architecture,
    kernel: &'a str,
    measured: f64,
    modelled: f64,
    is_recorded: bool,
    is_for_development: bool,
}

type PairsByCore<'a> = BTreeMap<&'a str, Vec<Pair<'a>>>;

impl Pair<'_> {
    /// Negative where the model is faster than the core.
    fn error_percent(&self) -> f64 {
        100.0 * (self.modelled - self.measured) / self.measured
    }
}

#[derive(Debug, PartialEq)]
struct Errors {
    mean: f64,
    worst: f64,
    /// The mean with signs.
    bias: f64,
}

impl Errors {
    fn of(signed: &[f64]) -> Self {
        let count = signed.len() as f64;
        Errors {
            mean: signed.iter().map(|error| error.abs()).sum::<f64>() / count,
            worst: signed.iter().map(|error| error.abs()).fold(0.0, f64::max),
            bias: signed.iter().sum::<f64>() / count,
        }
    }
}

pub fn measure(settings: &Settings, findings: &mut Findings) -> Result<()> {
    let table = Table::read()?;
    let packages = Packages::fetch(&settings.cache)?;
    let priced: Result<Vec<_>> = table.packaged.par_iter().map(|it| priced_pairs(settings, &packages, it)).collect();
    let mut pairs: Vec<Pair> = priced?.into_iter().flatten().collect();
    pairs.extend(recorded_pairs(settings, &table));
    ensure!(!pairs.is_empty() || settings.parts.is_empty(), "--only matches no measured kernel");

    let mut scored = PairsByCore::new();
    let mut studied = PairsByCore::new();
    for pair in pairs {
        let part = if pair.is_for_development { &mut studied } else { &mut scored };
        part.entry(pair.core).or_default().push(pair);
    }
    print_part(settings, "CPU models against measured cycles", &scored);
    print_part(settings, "The development kernels, which are no part of the score", &studied);

    // A part of the kernels says nothing of the targets.
    if settings.only.is_none() {
        let listing = process::output(Command::new(&settings.loopwright).arg("cpus"))?;
        for (core, pairs) in &scored {
            judge(core, pairs, &listing, findings);
        }
    }
    Ok(())
}

fn print_part(settings: &Settings, title: &str, part: &PairsByCore) {
    if part.is_empty() {
        return;
    }
    println!("\n== {title}");
    if settings.list {
        print_pairs(part.values().flatten());
    }
    println!("core        pairs  recorded  mean error   worst    bias");
    for (core, pairs) in part {
        let Errors { mean, worst, bias } = errors(pairs);
        let recorded = pairs.iter().filter(|pair| pair.is_recorded).count();
        println!("{core:11} {:5} {recorded:9} {mean:10.1}% {worst:6.1}% {bias:+6.1}%", pairs.len());
    }
}

fn errors(pairs: &[Pair]) -> Errors {
    Errors::of(&pairs.iter().map(Pair::error_percent).collect::<Vec<_>>())
}

fn priced_pairs<'a>(settings: &Settings, packages: &Packages, series: &'a PackagedSeries) -> Result<Vec<Pair<'a>>> {
    let scratch = tempfile::tempdir()?;
    let object = scratch.path().join("kernels.o");
    packages.assemble(series, &object)?;

    let mut pairs = Vec::new();
    for kernel in series.kernels.iter().filter(|kernel| settings.selects(&kernel.name)) {
        let modelled = price::modelled(settings, series, kernel, &object).with_context(|| kernel.name.clone())?;
        for (index, core) in series.cores.iter().enumerate() {
            pairs.push(Pair {
                core,
                source: &series.source,
                architecture: series.architecture,
                kernel: &kernel.name,
                measured: kernel.measured[index],
                modelled: modelled[index],
                is_recorded: false,
                is_for_development: kernel.development,
            });
        }
    }
    Ok(pairs)
}

fn recorded_pairs<'a>(settings: &Settings, table: &'a Table) -> Vec<Pair<'a>> {
    let mut pairs = Vec::new();
    for series in &table.recorded {
        for kernel in series.kernels.iter().filter(|kernel| settings.selects(&kernel.name)) {
            for (index, core) in series.cores.iter().enumerate() {
                pairs.push(Pair {
                    core,
                    source: &series.source,
                    architecture: series.architecture,
                    kernel: &kernel.name,
                    measured: kernel.measured[index],
                    modelled: kernel.modelled[index],
                    is_recorded: true,
                    is_for_development: kernel.development,
                });
            }
        }
    }
    pairs
}

fn print_pairs<'a>(pairs: impl Iterator<Item = &'a Pair<'a>>) {
    println!("core        code     kernel                              measured  modelled    error  source");
    for pair in pairs {
        let Pair { core, kernel, measured, modelled, source, .. } = pair;
        let code = pair.architecture.name();
        let error = pair.error_percent();
        let note = if pair.is_recorded { " (recorded)" } else { "" };
        println!("{core:11} {code:8} {kernel:34} {measured:9.2} {modelled:9.2} {error:+7.1}%  {source}{note}");
    }
    println!();
}

/// Holds a core's pairs against the targets, and against its line in the `listing` of `loopwright cpus`.
fn judge(core: &str, pairs: &[Pair], listing: &str, findings: &mut Findings) {
    let mean = errors(pairs).mean;
    let count = pairs.len();
    if !WITHOUT_TARGET.contains(&core) {
        let goal = format!("at most {MOST_ERROR_PERCENT}%");
        findings.target(format!("{core}: mean error {mean:.1}%"), goal, mean <= MOST_ERROR_PERCENT);
    }
    if NEEDING_MANY_PAIRS.contains(&core) {
        findings.target(format!("{core}: {count} pairs"), LEAST_PAIRS, count >= LEAST_PAIRS);
    }

    let score = format!(" {mean:.1}% off on {count} pair");
    let line = listing.lines().find(|line| line.split(' ').next() == Some(core));
    if !line.is_some_and(|line| line.contains(&score)) {
        findings.fault(core, format!("its file must state `score = {{ error_percent = {mean:.1}, pairs = {count} }}`"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_of_opposite_signs_cancel_only_in_the_bias() {
        assert_eq!(Errors::of(&[-10.0, 2.0, 5.0, 3.0]), Errors { mean: 5.0, worst: 10.0, bias: 0.0 });
    }
}
