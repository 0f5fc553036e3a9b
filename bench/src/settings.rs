//! The command line.

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use crate::compiler::Compiler;
use crate::core_headers::CoreHeaders;
use crate::cpu::{Cpu, Profile};

/// Measures loopwright on CMSIS-DSP, or on any folder of assembly.
#[derive(Parser)]
#[command(name = "scripts/bench", bin_name = "scripts/bench", args_override_self = true)]
pub struct Settings {
    /// The parts to run [default: all that suit the core]
    pub parts: Vec<Part>,
    /// The core to compile, optimize and price for
    #[arg(long, default_value = "cortex-a55")]
    pub cpu: Cpu,
    /// Compile with the CMSIS-Core headers in this folder, in place of -D__GNUC_PYTHON__
    #[arg(long, value_name = "FOLDER", value_parser = CoreHeaders::read, conflicts_with = "folder")]
    pub cmsis_core: Option<CoreHeaders>,
    /// The compilers whose output is measured
    #[arg(long = "compiler", value_name = "COMPILER", value_delimiter = ',', default_value = "gcc,clang")]
    pub compilers: Vec<Compiler>,
    /// Measure the `.s` files under this folder in place of CMSIS-DSP
    #[arg(long)]
    pub folder: Option<PathBuf>,
    /// For `spirv`: also unroll and validate the `.spv` files under this folder
    #[arg(long, value_name = "FOLDER")]
    pub shaders: Option<PathBuf>,
    /// Keep only the files, and sampled functions, whose name contains this text
    #[arg(long, value_name = "TEXT")]
    pub only: Option<String>,
    /// List each loop that is not understood, or is left alone although far from its bound
    #[arg(long)]
    pub list: bool,
    /// For `suites` and `rust-suites`: build with link-time optimization
    #[arg(long)]
    pub lto: bool,
    /// Exit with 1 on a missed target as well as on a fault
    #[arg(long)]
    pub strict: bool,
    /// How many processes run at once [default: one per core]
    #[arg(long)]
    pub jobs: Option<usize>,
    /// The binary to measure
    #[arg(long, default_value = "target/release/loopwright")]
    pub loopwright: PathBuf,
    /// Where the download, the compiled corpus and the outputs are kept
    #[arg(long, default_value = "target/bench")]
    pub cache: PathBuf,
    /// More arguments for `loopwright opt`
    #[arg(last = true)]
    pub optimizer_arguments: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Part {
    /// Download and compile the corpus
    Compile,
    /// Every file round-trips, and every output assembles
    Integrity,
    /// The shares of loops understood and changed, and why the rest are not
    Coverage,
    /// CPU time against the compiler's, and peak memory
    Cost,
    /// The share of rewrites that are proved, and the CPU time that checking adds
    Proof,
    /// Time and memory against the number of functions
    Scaling,
    /// Results under QEMU, and cycles beside the compilers' best flags
    Sample,
    /// The share of counted loops that get `le`, at -O2 and -Os (Cortex-M55 and M85)
    HardwareLoops,
    /// Hardware loops in LLVM IR, beside those that opt makes
    LoopIntrinsics,
    /// Time to read, transform and write CMSIS-DSP as one module of LLVM IR, beside `opt -S`
    LlvmSpeed,
    /// Model cycles with and without splitting multiply-accumulates (32-bit Cortex-A and Swift)
    ExpandMlx,
    /// The hand-written assembly of aws-lc-sys and rav1d: loops changed and declined, and results under QEMU
    Crates,
    /// The error of each CPU model against cycles that were measured on the core
    Models,
    /// Hand-written kernels beside SLOTHY, and the time for large bodies; runs only when named
    Slothy,
    /// CMSIS-DSP through its own CMake files, with and without the launcher
    Cmake,
    /// The cycles of six whole programs through the launcher, with and without a profile
    Programs,
    /// The same programs with -flto, beside what they gain without it
    Lto,
    /// Mbed TLS's modular power, whose inner loop is inline assembly (Cortex-M)
    InlineAssembly,
    /// Kernels in safe Rust through `loopwright cargo` (AArch64 and Cortex-M)
    RustKernels,
    /// The tests of numeric and codec crates through `loopwright cargo` (AArch64)
    RustSuites,
    /// The test suites of zlib, Opus and libjpeg-turbo, built through the launcher (AArch64)
    Suites,
    /// The CPU time and the memory that the launcher adds to gcc's on SQLite's amalgamation (Cortex-A)
    Sqlite,
    /// GCC's tests that have a loop, through the launcher for the Cortex-A55 and A9; runs only when named
    GccTests,
    /// SPIR-V unrolling beside spirv-opt
    Spirv,
}

impl Settings {
    /// Whether the part is named, or none is and it suits the settings.
    pub fn runs(&self, part: Part) -> bool {
        self.parts.contains(&part) || (self.parts.is_empty() && self.obstacle(part).is_none())
    }

    /// Why the part cannot run with these settings, if it cannot.
    pub fn obstacle(&self, part: Part) -> Option<&'static str> {
        match part {
            Part::Sample | Part::HardwareLoops | Part::ExpandMlx if self.folder.is_some() => {
                Some("`sample`, `hardware-loops` and `expand-mlx` call CMSIS-DSP, so they cannot run with --folder")
            }
            Part::HardwareLoops if !self.cpu.is_armv8_1_m() => {
                Some("`hardware-loops` needs an Armv8.1-M core, such as --cpu cortex-m55")
            }
            Part::LoopIntrinsics if self.folder.is_some() => {
                Some("`loop-intrinsics` compiles CMSIS-DSP, so it cannot run with --folder")
            }
            Part::LlvmSpeed if self.folder.is_some() => {
                Some("`llvm-speed` needs CMSIS-DSP, so it cannot run with --folder")
            }
            Part::Crates if self.folder.is_some() || self.cpu.profile == Profile::M => {
                Some("`crates` has its own files, for Cortex-A cores, so it cannot run with --folder or a Cortex-M")
            }
            Part::Cmake | Part::Programs | Part::Suites if self.folder.is_some() => {
                Some("`cmake`, `programs` and `suites` build their own files, so they cannot run with --folder")
            }
            Part::Lto | Part::InlineAssembly | Part::RustKernels | Part::RustSuites if self.folder.is_some() => Some(
                "`lto`, `inline-assembly` and the parts for Rust build their own files, so they cannot run with --folder",
            ),
            Part::Suites | Part::RustSuites if self.cpu.profile != Profile::A64 => {
                Some("`suites` and `rust-suites` need an AArch64 core")
            }
            Part::InlineAssembly if self.cpu.profile != Profile::M => Some("`inline-assembly` needs a Cortex-M"),
            Part::RustKernels if self.cpu.profile == Profile::A32 || self.cpu.is_armv8_1_m() || self.cpu.is_file() => {
                Some("`rust-kernels` needs a built-in AArch64 or Armv7E-M core")
            }
            Part::Sqlite if self.folder.is_some() || self.cpu.profile == Profile::M => {
                Some("`sqlite` compiles its own file for Linux, so it cannot run with --folder or a Cortex-M")
            }
            Part::Models if self.folder.is_some() => {
                Some("`models` has its own kernels, so it cannot run with --folder")
            }
            Part::GccTests if self.folder.is_some() => {
                Some("`gcc-tests` compiles its own files, so it cannot run with --folder")
            }
            Part::ExpandMlx if self.cpu.profile != Profile::A32 => {
                Some("`expand-mlx` needs a 32-bit core with NEON, such as --cpu cortex-a9")
            }
            _ => None,
        }
    }

    /// Whether `--only` keeps what has this name.
    pub fn selects(&self, name: &str) -> bool {
        self.only.as_ref().is_none_or(|text| name.contains(text))
    }
}
