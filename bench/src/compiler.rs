//! The two cross compilers.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;

use crate::cpu::{Cpu, Profile};
use crate::process;

/// The settings of which the fastest is the peer.
pub const LEVELS: [&str; 3] = ["-O2", "-O3", "-O3 -funroll-loops"];

/// Where Debian installs the C library of `arm-none-eabi-gcc`. Clang brings none.
const NEWLIB_HEADERS: &str = "/usr/lib/arm-none-eabi/include";

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Compiler {
    Gcc,
    Clang,
}

impl Compiler {
    /// The compiler's driver, set to generate code for any core of the profile.
    pub fn driver(self, profile: Profile) -> Command {
        let mut command = match self {
            Self::Gcc => Command::new(format!("{}-gcc", profile.triple())),
            Self::Clang => Command::new("clang-22"),
        };
        if self == Self::Clang {
            command.arg(format!("--target={}", profile.triple()));
            if profile == Profile::M {
                command.args(["-idirafter", NEWLIB_HEADERS]);
            }
        }
        command.args(profile.compiler_flags());
        command
    }

    /// The compiler's driver, set to generate code for `cpu`.
    pub fn command(self, cpu: &Cpu) -> Command {
        let mut command = self.driver(cpu.profile);
        if !cpu.is_file() {
            command.arg(format!("-mcpu={cpu}"));
        }
        command
    }

    pub fn assemble(self, cpu: &Cpu, assembly: &Path, object: &Path) -> Result<()> {
        process::run(self.command(cpu).arg("-c").arg(assembly).arg("-o").arg(object)).map(drop)
    }
}

/// Writes the C source to `STEM.c`, and returns the object `STEM.o`.
pub fn compile_text(compiler: &mut Command, text: &str, stem: &Path) -> Result<PathBuf> {
    let [source, object] = ["c", "o"].map(|extension| stem.with_extension(extension));
    fs::write(&source, text)?;
    process::run(compiler.arg("-c").arg(source).arg("-o").arg(&object))?;
    Ok(object)
}

impl fmt::Display for Compiler {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Gcc => "gcc",
            Self::Clang => "clang",
        })
    }
}
