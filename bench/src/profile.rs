//! Runs `loopwright profile`, and reads what it writes.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde::Deserialize;

use crate::process;
use crate::settings::Settings;

#[derive(Deserialize)]
pub struct Priced {
    pub cycles: u64,
    functions: Vec<FunctionCycles>,
}

#[derive(Deserialize)]
struct FunctionCycles {
    #[serde(rename = "demangled")]
    name: String,
    cycles: u64,
}

pub struct Profiling<'a> {
    pub program: &'a Path,
    pub cpu: &'a str,
    /// The symbols between which it counts.
    pub marks: [&'a str; 2],
    /// With `None`, Loopwright chooses one.
    pub emulator: Option<Command>,
}

impl Profiling<'_> {
    pub fn run(self, settings: &Settings) -> Result<Priced> {
        self.run_into(settings, tempfile::NamedTempFile::new()?.path())
    }

    /// Leaves the profile in the file `output`.
    pub fn run_into(self, settings: &Settings, output: &Path) -> Result<Priced> {
        let [from, to] = self.marks;
        let mut command = Command::new(&settings.loopwright);
        command
            .arg("profile")
            .arg(self.program)
            .args(["--cpu", self.cpu, "--from", from, "--to", to, "-o"])
            .arg(output);
        if let Some(emulator) = self.emulator {
            command.arg("--").arg(emulator.get_program()).args(emulator.get_args());
        }
        process::run(&mut command)?;
        Ok(serde_json::from_slice(&fs::read(output)?)?)
    }
}

impl Priced {
    /// Static functions of one name count together.
    pub fn by_name(&self) -> BTreeMap<&str, u64> {
        let mut cycles = BTreeMap::new();
        for function in &self.functions {
            *cycles.entry(&function.name[..]).or_default() += function.cycles;
        }
        cycles
    }
}
