//! The model of a core, and the format of its file.

use std::fmt;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Flash;
use super::pairs::Fusion;
use super::timing::{Timing, TimingTable};
use crate::error::Error;

/// The newest version of the CPU file format.
const VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CpuFile {
    version: u32,
    name: String,
    #[serde(default)]
    description: String,
    #[serde(default)]
    errata: Vec<Erratum>,
    #[serde(default)]
    fused: Vec<Fusion>,
    architectures: Option<Vec<String>>,
    interlocks: Option<bool>,
    score: Option<Score>,
    #[serde(default)]
    microcontroller: bool,
    #[serde(default)]
    flash: Flash,
    timing: TimingTable,
    cross_check: Option<TimingTable>,
}

/// How far a model is from the cycles that kernels were measured to take on the core.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Score {
    /// The mean of the absolute errors.
    error_percent: f64,
    /// Of a kernel and its measurement.
    pairs: NonZeroU32,
}

impl fmt::Display for Score {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.pairs.get() == 1 { "" } else { "s" };
        write!(formatter, "{:.1}% off on {} pair{plural}", self.error_percent, self.pairs)
    }
}

/// A hardware fault that the output must steer round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(crate) enum Erratum {
    /// A 64-bit multiply-accumulate straight after a memory access may give a wrong result.
    #[serde(rename = "cortex-a53-835769")]
    MultiplyAfterAccess,
}

/// The timing model of one core.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cpu {
    name: String,
    description: String,
    errata: Vec<Erratum>,
    fused: Vec<Fusion>,
    architectures: Vec<String>,
    interlocks: bool,
    score: Option<Score>,
    is_microcontroller: bool,
    flash: Flash,
    timings: Vec<Timing>,
    pub(crate) path: Option<PathBuf>,
}

impl Cpu {
    /// Reads the text of a CPU file. It may name the `known` architectures, and is for the `unstated` if it names none.
    pub(crate) fn parse(text: &str, known: &[&str], unstated: &[&str]) -> Result<Cpu, Error> {
        let file: CpuFile = toml::from_str(text).map_err(|cause| {
            let before = &text.as_bytes()[..cause.span().map_or(0, |span| span.start.min(text.len()))];
            Error::new(cause.message()).at_line(1 + before.iter().filter(|&&byte| byte == b'\n').count())
        })?;
        if file.version != VERSION {
            return Err(Error::new(format!("this release reads CPU files of version {VERSION}, not {}", file.version)));
        }

        let architectures = file.architectures.unwrap_or_else(|| unstated.iter().map(|&name| name.into()).collect());
        if architectures.is_empty() || !architectures.iter().all(|name| known.contains(&name.as_str())) {
            return Err(Error::new(format!("`architectures` must list one or more of {}", known.join(", "))));
        }
        let interlocks = file.interlocks.unwrap_or(true);
        if !interlocks && architectures != ["llvm"] {
            return Err(Error::new("`interlocks = false` needs `architectures = [\"llvm\"]`: assembly gets no no-ops"));
        }
        if file.score.is_some_and(|score| !(0.0..f64::INFINITY).contains(&score.error_percent)) {
            return Err(Error::new("`error_percent` must be a number that is not negative"));
        }

        let timings = std::iter::once(file.timing).chain(file.cross_check).map(Timing::new);
        let mut timings: Vec<Timing> = timings.collect::<Result<_, _>>().map_err(Error::new)?;
        // The cross-check stands for llvm-mca, which runs the instructions of a pair one by one.
        timings[0].fuses = !file.fused.is_empty();

        let mut cpu = Cpu {
            name: file.name,
            description: file.description,
            errata: Vec::new(),
            fused: file.fused,
            architectures,
            interlocks,
            score: file.score,
            is_microcontroller: file.microcontroller,
            flash: Flash::default(),
            timings,
            path: None,
        };
        for erratum in file.errata {
            cpu.avoid(erratum);
        }
        cpu.run_from(file.flash)?;
        Ok(cpu)
    }

    /// Takes the figures that `flash` has in place of its own.
    pub(crate) fn run_from(&mut self, flash: Flash) -> Result<(), Error> {
        self.flash = flash.or(self.flash);
        let flash = self.flash.timing().map_err(Error::new)?;
        for timing in &mut self.timings {
            timing.flash = flash;
        }
        Ok(())
    }

    /// Whether its code has little room.
    pub(crate) fn is_microcontroller(&self) -> bool {
        self.is_microcontroller
    }

    /// The model's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// One line about the core.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The file that [`Cpu::from_file`] read it from.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// What the file states of its error against measured cycles, such as `4.0% off on 31 pairs`.
    pub fn score(&self) -> Option<impl fmt::Display + use<>> {
        self.score
    }

    /// The timing that follows silicon, then the cross-check if there is one.
    pub(crate) fn timings(&self) -> &[Timing] {
        &self.timings
    }

    /// Whether the model is made for the instruction set of this name, or for `"llvm"`.
    pub(crate) fn runs(&self, architecture: &str) -> bool {
        self.architectures.iter().any(|own| own == architecture)
    }

    /// Whether an instruction waits for its operands by itself.
    pub(crate) fn has_interlocks(&self) -> bool {
        self.interlocks
    }

    pub(crate) fn fusions(&self) -> &[Fusion] {
        &self.fused
    }

    /// Makes it the model of code that works round the erratum, so that the price includes the work-around.
    pub(crate) fn avoid(&mut self, erratum: Erratum) {
        self.errata.push(erratum);
        match erratum {
            Erratum::MultiplyAfterAccess => {
                for timing in &mut self.timings {
                    timing.padded = &["int.mul.x", "int.mul.long"];
                }
            }
        }
    }

    pub(crate) fn has(&self, erratum: Erratum) -> bool {
        self.errata.contains(&erratum)
    }
}

#[cfg(test)]
mod model_tests;
#[cfg(test)]
pub(super) mod tests;
