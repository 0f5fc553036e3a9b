//! The built-in cores, and the ways to get a [`Cpu`]. They are here because a CPU file names its instruction sets.

use std::path::Path;

use super::list::{ALL, OF_UNSTATED_CPU};
use crate::error::Error;
use crate::machine::Cpu;

const EMBEDDED: &[(&str, &str)] = &[
    ("cortex-a7", include_str!("../../cpus/cortex-a7.toml")),
    ("cortex-a8", include_str!("../../cpus/cortex-a8.toml")),
    ("cortex-a9", include_str!("../../cpus/cortex-a9.toml")),
    ("cortex-a35", include_str!("../../cpus/cortex-a35.toml")),
    ("cortex-a53", include_str!("../../cpus/cortex-a53.toml")),
    ("cortex-a55", include_str!("../../cpus/cortex-a55.toml")),
    ("cortex-a510", include_str!("../../cpus/cortex-a510.toml")),
    ("cortex-a520", include_str!("../../cpus/cortex-a520.toml")),
    ("cortex-r52", include_str!("../../cpus/cortex-r52.toml")),
    ("cortex-m3", include_str!("../../cpus/cortex-m3.toml")),
    ("cortex-m4", include_str!("../../cpus/cortex-m4.toml")),
    ("cortex-m7", include_str!("../../cpus/cortex-m7.toml")),
    ("cortex-m33", include_str!("../../cpus/cortex-m33.toml")),
    ("cortex-m52", include_str!("../../cpus/cortex-m52.toml")),
    ("cortex-m55", include_str!("../../cpus/cortex-m55.toml")),
    ("cortex-m85", include_str!("../../cpus/cortex-m85.toml")),
    ("swift", include_str!("../../cpus/swift.toml")),
    ("vliw", include_str!("../../cpus/vliw.toml")),
    ("generic", include_str!("../../cpus/generic.toml")),
];

impl Cpu {
    /// The names of the built-in models.
    pub fn names() -> impl Iterator<Item = &'static str> {
        EMBEDDED.iter().map(|(name, _)| *name)
    }

    /// The built-in model of this name.
    ///
    /// # Errors
    /// When there is none; the message lists the choices.
    pub fn named(name: &str) -> Result<Cpu, Error> {
        match EMBEDDED.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            Some((_, text)) => Cpu::from_toml(text),
            None => Err(Error::new(format!("unknown CPU `{name}`; {}", Cpu::choices()))),
        }
    }

    /// Reads a CPU file.
    ///
    /// # Errors
    /// When the file cannot be read or is no valid model.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Cpu, Error> {
        let path = path.as_ref();
        let bytes = std::fs::read(path)
            .map_err(|cause| Error::new(format!("cannot read the CPU file: {cause}")).in_file(path))?;
        let mut cpu = Cpu::from_toml(&String::from_utf8_lossy(&bytes)).map_err(|error| error.in_file(path))?;
        cpu.path = Some(path.to_owned());
        Ok(cpu)
    }

    /// Reads the text of a CPU file.
    ///
    /// # Errors
    /// When it is no valid model.
    pub fn from_toml(text: &str) -> Result<Cpu, Error> {
        let mut known: Vec<&str> = ALL.iter().map(|isa| isa.name).collect();
        known.sort_unstable();
        known.push("llvm");
        Cpu::parse(text, &known, &OF_UNSTATED_CPU.map(|isa| isa.name))
    }

    /// The end of a message that asks for a CPU.
    pub(crate) fn choices() -> String {
        format!("pass --cpu with one of {}, or with a .toml file", Cpu::names().collect::<Vec<_>>().join(", "))
    }
}
