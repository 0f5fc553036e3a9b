//! The table of cycles that were measured on silicon.

use anyhow::{Result, ensure};
use serde::Deserialize;

const TEXT: &str = include_str!("../../measured.toml");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    /// Kernels that a package has.
    pub packaged: Vec<PackagedSeries>,
    /// Kernels that none has, with the cycles that the models gave them once.
    pub recorded: Vec<RecordedSeries>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Package {
    Dav1d,
    AwsLcSys,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Architecture {
    Aarch32,
    Aarch64,
}

/// The kernels of one file, measured by one source.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PackagedSeries {
    pub source: String,
    pub package: Package,
    pub file: String,
    pub architecture: Architecture,
    pub cores: Vec<String>,
    pub kernels: Vec<PackagedKernel>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PackagedKernel {
    pub name: String,
    /// In C, with `a` to `d` for arrays.
    pub call: String,
    /// The values of `n` in the call. The figure is the mean over them.
    #[serde(default)]
    pub n: Vec<u32>,
    /// A call that comes first, and is not timed.
    #[serde(default)]
    pub set_up: String,
    /// Where the figure is in cycles a byte, the bytes of one call.
    pub bytes: Option<u32>,
    /// A figure for each core.
    pub measured: Vec<f64>,
    /// Its errors have been studied to mend the models, so it is no part of their score.
    #[serde(default)]
    pub development: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordedSeries {
    pub source: String,
    pub architecture: Architecture,
    pub cores: Vec<String>,
    pub kernels: Vec<RecordedKernel>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordedKernel {
    pub name: String,
    pub measured: Vec<f64>,
    pub modelled: Vec<f64>,
    #[serde(default)]
    pub development: bool,
}

impl Table {
    pub fn read() -> Result<Self> {
        let table: Table = toml::from_str(TEXT)?;
        for series in &table.packaged {
            for kernel in &series.kernels {
                check_figures(&kernel.name, &kernel.measured, &series.cores)?;
            }
        }
        for series in &table.recorded {
            for kernel in &series.kernels {
                check_figures(&kernel.name, &kernel.measured, &series.cores)?;
                check_figures(&kernel.name, &kernel.modelled, &series.cores)?;
            }
        }
        Ok(table)
    }
}

impl Architecture {
    pub fn name(self) -> &'static str {
        match self {
            Self::Aarch32 => "aarch32",
            Self::Aarch64 => "aarch64",
        }
    }
}

fn check_figures(kernel: &str, figures: &[f64], cores: &[String]) -> Result<()> {
    let are_positive = figures.iter().all(|&cycles| cycles > 0.0);
    ensure!(are_positive && figures.len() == cores.len(), "{kernel} needs a positive figure for each of {cores:?}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn no_measurement_counts_twice() {
        let table = Table::read().unwrap();
        let mut seen = BTreeSet::new();
        let mut see = |source: &String, architecture: Architecture, cores: &[String], name: &String| {
            for core in cores {
                let is_new = seen.insert((source.clone(), architecture.name(), core.clone(), name.clone()));
                assert!(is_new, "{source}: {name} on {core}");
            }
        };
        for series in &table.packaged {
            for kernel in &series.kernels {
                see(&series.source, series.architecture, &series.cores, &kernel.name);
            }
        }
        for series in &table.recorded {
            for kernel in &series.kernels {
                see(&series.source, series.architecture, &series.cores, &kernel.name);
            }
        }
        assert!(!seen.is_empty());
    }
}
