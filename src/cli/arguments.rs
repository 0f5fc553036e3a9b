//! The command line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::builder::PossibleValuesParser;
use clap::{Args, Parser, Subcommand};
use loopwright::{Cpu, DumpPoint, Effort, Error, ExpandMlx, Expander, Flash, Format, Options, Profile};

/// Makes the loops in finished code faster
#[derive(Parser)]
#[command(version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Rewrite the loops of one file
    Opt(Box<Opt>),
    /// Prove that two assembly files do the same; exit with 1 if there is no proof
    Verify(Verify),
    /// Say why each loop is as slow as it is, and what would help
    Explain(Box<Explain>),
    /// Run a compiler, and optimize what it makes
    Cc(Box<Cc>),
    /// Run cargo, and optimize what it builds for the target
    Cargo(Box<Cargo>),
    /// Add up the reports of a build
    Report(Reporting),
    /// Run a program under QEMU, and show where its cycles go
    Profile(Box<Profiling>),
    /// List the built-in CPU models
    Cpus,
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}

/// What both `opt` and `verify` are told of the code.
#[derive(Args, Clone)]
pub struct CodeTerms {
    /// A name from `loopwright cpus`, or a CPU file [default: the input's .cpu directive or target-cpu attribute]
    #[arg(long, value_name = "NAME|FILE.toml")]
    cpu: Option<PathBuf>,
    /// Promise that no access is volatile or atomic, and that the calling convention is the standard one
    #[arg(long)]
    assume_ordinary: bool,
    /// Promise that accesses through different pointers never overlap
    #[arg(long)]
    assume_no_alias: bool,
    /// Keep all loads and stores in their order, whatever is known or promised
    #[arg(long)]
    keep_memory_order: bool,
    /// Promise that every loop that is entered runs at least N iterations
    #[arg(long, value_name = "N")]
    min_trips: Option<u64>,
    /// Search this folder for .include and #include; may be repeated
    #[arg(short = 'I', value_name = "FOLDER")]
    include_folders: Vec<PathBuf>,
    /// Define a macro for the C preprocessor; may be repeated
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// The compiler that preprocesses .S files, with its flags [default: one for the CPU]
    #[arg(long, value_name = "COMMAND")]
    cpp: Option<String>,
}

#[derive(Args)]
pub struct Verify {
    /// The original Arm assembly, or - for standard input
    pub before: PathBuf,
    /// What was made of it
    pub after: PathBuf,
    #[command(flatten)]
    pub terms: CodeTerms,
}

/// The flash that a microcontroller's code runs from.
#[derive(Args, Clone)]
pub struct Board {
    /// The cycles that a read of the flash takes, beyond one [default: 0]
    #[arg(long, value_name = "N", help_heading = "Flash")]
    wait_states: Option<u8>,
    /// The bytes that the flash reads at once [default: 16]
    #[arg(long, value_name = "BYTES", help_heading = "Flash")]
    flash_line: Option<u32>,
    /// The size of the instruction cache or accelerator [default: 0]
    #[arg(long, value_name = "BYTES", help_heading = "Flash")]
    flash_cache: Option<u32>,
}

impl Board {
    /// With the figures of `others` where it has none.
    pub fn or(&self, others: &Board) -> Board {
        Board {
            wait_states: self.wait_states.or(others.wait_states),
            flash_line: self.flash_line.or(others.flash_line),
            flash_cache: self.flash_cache.or(others.flash_cache),
        }
    }

    pub fn flash(&self) -> Flash {
        let mut flash = Flash::default();
        flash.wait_states = self.wait_states;
        flash.line_bytes = self.flash_line;
        flash.cache_bytes = self.flash_cache;
        flash
    }
}

/// What `opt`, `explain` and `cc` share.
#[derive(Args, Clone)]
pub struct Tuning {
    #[command(flatten)]
    terms: CodeTerms,
    /// The passes that may run, of unroll, unroll-and-jam, promote, hardware-loops, expand-mlx, schedule and pipeline [default: all]
    #[arg(long, value_name = "LIST")]
    passes: Option<String>,
    /// How hard to search: greedily, with annealing for hand-written code, or also with an exact solver
    #[arg(long, value_name = "LEVEL", default_value = "default", value_parser = ["fast", "default", "max"])]
    effort: String,
    /// Schedule the code outside loops too
    #[arg(long)]
    all_blocks: bool,
    /// Price loops at N iterations [default: 64 elements]
    #[arg(long, value_name = "N")]
    expected_trips: Option<u64>,
    /// Registers that rewrites must not take, such as x9,v20 or r9,q4
    #[arg(long, value_name = "REGISTERS", value_delimiter = ',')]
    reserve: Vec<String>,
    /// The most that the file's code may grow by, as a factor [default: 3, with 16-bit encodings 3.8, or 1 KiB if that is more;
    /// for SPIR-V and LLVM IR, two million instructions]
    #[arg(long, value_name = "FACTOR")]
    max_growth: Option<f64>,
    /// Which multiply-accumulates to split: those that stall, all, or none
    #[arg(long, value_name = "WHICH", default_value = "auto", value_parser = ["auto", "all", "never"], help_heading = "32-bit Arm")]
    expand_mlx: String,
    /// The most bytes of code that may be added to the file
    #[arg(long, value_name = "N")]
    max_bytes: Option<u64>,
    /// What `loopwright profile` wrote: each loop is priced at its own trip counts, and cold code does not grow
    #[arg(long, value_name = "FILE.json")]
    pub profile: Option<PathBuf>,
    /// The most bytes of code that may be added to all the files of the profiled program together
    #[arg(long, value_name = "N")]
    max_total_bytes: Option<u64>,
    /// Functions that take much of the time, each with its usual trips if those are known
    #[arg(long, value_name = "NAME[=TRIPS]", value_delimiter = ',', value_parser = hot_function)]
    hot: Vec<(String, Option<u64>)>,
    /// Apply only the first N rewrites of the file
    #[arg(long, value_name = "N")]
    bisect: Option<usize>,
    #[command(flatten)]
    pub board: Board,
    /// Print the IR to standard error after these passes; `lift` is the input's, and `analyses` what is known of it
    #[arg(long, value_name = "PASS", value_delimiter = ',', value_parser = dump_points(), help_heading = "Inspection")]
    dump_after: Vec<String>,
    /// Print the time that each pass takes to standard error
    #[arg(long, help_heading = "Inspection")]
    time_passes: bool,
}

const EVERY_POINT: &str = "all";

fn dump_points() -> PossibleValuesParser {
    PossibleValuesParser::new(DumpPoint::all().map(DumpPoint::name).chain([EVERY_POINT]))
}

fn hot_function(text: &str) -> Result<(String, Option<u64>), std::num::ParseIntError> {
    match text.split_once('=') {
        Some((name, trips)) => Ok((name.into(), Some(trips.parse()?))),
        None => Ok((text.into(), None)),
    }
}

#[derive(Args)]
pub struct Explain {
    /// Arm assembly, an ELF object, archive or program, or - for standard input; compile with -g to see source lines
    pub input: PathBuf,
    /// Write a page with timelines, dependence graphs and the code
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Write the dependence graphs for Graphviz
    #[arg(long, value_name = "FILE")]
    pub dot: Option<PathBuf>,
    /// Explain only this function; may be repeated
    #[arg(long = "function", value_name = "NAME")]
    pub functions: Vec<String>,
    #[command(flatten)]
    pub tuning: Tuning,
}

#[derive(Args)]
pub struct Profiling {
    /// A linked ELF file; compile with -g to see source lines
    pub program: PathBuf,
    /// A name from `loopwright cpus`, or a CPU file
    #[arg(long, value_name = "NAME|FILE.toml")]
    pub cpu: PathBuf,
    /// Count from the first entry into this symbol
    #[arg(long, value_name = "SYMBOL")]
    pub from: Option<String>,
    /// Stop counting at the next entry into this symbol
    #[arg(long, value_name = "SYMBOL")]
    pub to: Option<String>,
    /// Write the profile as JSON
    #[arg(short, long, value_name = "FILE.json")]
    pub output: Option<PathBuf>,
    /// Write a page with every function and loop
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Compare with an earlier profile, and name what got slower
    #[arg(long, value_name = "FILE.json")]
    pub baseline: Option<PathBuf>,
    /// In place of a run: the output of `perf script`, or one address on each line
    #[arg(long, value_name = "FILE", conflicts_with_all = ["from", "to", "qemu"])]
    pub samples: Option<PathBuf>,
    /// The objdump of LLVM or GNU [default: one that is installed]
    #[arg(long, value_name = "PROGRAM")]
    pub objdump: Option<OsString>,
    /// The file with the board's flash [default: the nearest loopwright.toml above the program, or else the working folder]
    #[arg(long, value_name = "FILE.toml")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub board: Board,
    /// The QEMU command that runs the program [default: QEMU for Linux programs, with no arguments]
    #[arg(last = true, value_name = "QEMU_COMMAND")]
    pub qemu: Vec<OsString>,
}

/// What `cc` takes from its command line, `LOOPWRIGHT_FLAGS` and `loopwright.toml`.
#[derive(Args, Clone)]
pub struct Launching {
    /// Fail where there would be a warning
    #[arg(long)]
    pub strict: bool,
    /// Fail if a file defines this function, and none of its loops is rewritten
    #[arg(long, value_name = "FUNCTION", value_delimiter = ',')]
    pub require: Vec<String>,
    /// Leave the file to the compiler
    #[arg(long)]
    pub skip: bool,
    /// Write OUTPUT.loopwright.json and OUTPUT.loopwright.opt.yaml
    #[arg(long)]
    pub reports: bool,
    /// Print the summary of each file
    #[arg(long)]
    pub summary: bool,
    /// The file of options [default: the nearest loopwright.toml above the source, or else the working folder]
    #[arg(long, value_name = "FILE.toml")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub tuning: Tuning,
}

#[derive(Args)]
pub struct Cc {
    #[command(flatten)]
    launching: Launching,
    /// gcc, clang or rustc, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMPILER")]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Cargo {
    #[command(flatten)]
    launching: Launching,
    /// build, run, test or another command of cargo, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CARGO_ARGS")]
    pub command: Vec<OsString>,
}

/// The flags of `cc` or `cargo` as they were typed before this `command`, among `all` the program's arguments.
pub fn flags_before(command: &[OsString], all: &[OsString]) -> Vec<OsString> {
    all[2..all.len() - command.len()].iter().filter(|it| *it != "--").cloned().collect()
}

#[derive(Args)]
pub struct Reporting {
    /// Where a build with --reports has left its files; its subfolders are searched too
    #[arg(value_name = "BUILD_FOLDER")]
    pub folder: PathBuf,
    /// What `loopwright profile` wrote: the loops that take the most cycles come first
    #[arg(long, value_name = "FILE.json")]
    pub profile: Option<PathBuf>,
    /// Write a page with every loop
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

#[derive(Args)]
pub struct Opt {
    /// Arm assembly, LLVM IR text or binary SPIR-V, or - for standard input
    pub input: PathBuf,
    /// Where the result goes
    #[arg(short, long, default_value = "-", value_name = "OUTPUT")]
    pub output: PathBuf,
    #[command(flatten)]
    pub tuning: Tuning,
    /// Write a JSON report
    #[arg(long, value_name = "FILE.json")]
    pub report: Option<PathBuf>,
    /// Write remarks in LLVM's YAML format
    #[arg(long, value_name = "FILE.yaml")]
    pub remarks: Option<PathBuf>,
    /// Print no summary
    #[arg(short, long)]
    pub quiet: bool,
    /// Change only this function; may be repeated
    #[arg(long = "function", value_name = "NAME")]
    functions: Vec<String>,
    /// Split only the first N multiply-accumulates, for bisecting
    #[arg(long, value_name = "N", help_heading = "32-bit Arm")]
    expand_limit: Option<usize>,
    /// Unroll loops marked Unroll in full [default, without --loop-unroll-partial]
    #[arg(long, help_heading = "SPIR-V and LLVM IR")]
    loop_unroll: bool,
    /// Unroll loops marked Unroll by N; with --loop-unroll, those that cannot be unrolled in full
    #[arg(long, value_name = "N", help_heading = "SPIR-V and LLVM IR")]
    loop_unroll_partial: Option<u32>,
    /// Treat loops with no hint as marked Unroll
    #[arg(long, help_heading = "SPIR-V and LLVM IR")]
    unroll_all: bool,
    /// How to make hardware loops, of force, phi, nested, guard, decrement=N and bitwidth=N
    #[arg(long, value_name = "LIST", help_heading = "LLVM IR")]
    hardware_loops: Option<String>,
    /// Write each loop's schedule as comments such as Stage-1_Cycle-5, and change nothing else
    #[arg(long, conflicts_with = "expand_schedule", help_heading = "Schedules")]
    annotate_schedule: bool,
    /// Expand the schedules that such comments give
    #[arg(long, help_heading = "Schedules")]
    expand_schedule: bool,
    /// What makes prolog, kernel and epilog; `both` compares the two [default: direct, for LLVM IR peel]
    #[arg(long, value_name = "WHICH", value_parser = ["direct", "peel", "both"], help_heading = "Schedules")]
    expander: Option<String>,
}

/// The built-in model of this name, or the one in this file.
pub fn cpu_named(name: &Path) -> Result<Cpu, Error> {
    if name.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml")) {
        Cpu::from_file(name)
    } else {
        Cpu::named(&name.to_string_lossy())
    }
}
impl CodeTerms {
    pub fn options(&self, input: &Path) -> Result<Options, Error> {
        let mut options = Options::default();
        options.input_path = Some(input.into());
        options.include_folders.clone_from(&self.include_folders);
        options.defines.clone_from(&self.defines);
        options.preprocessor.clone_from(&self.cpp);
        options.cpu = self.cpu.as_deref().map(cpu_named).transpose()?;
        options.assume_ordinary = self.assume_ordinary;
        options.assume_no_alias = self.assume_no_alias;
        options.keep_memory_order = self.keep_memory_order;
        options.min_trips = self.min_trips;
        Ok(options)
    }
}

impl Tuning {
    pub fn options(&self, input: &Path) -> Result<Options, Error> {
        let mut options = self.terms.options(input)?;
        let names = self.passes.as_ref().map(|list| list.split(',').map(str::trim).filter(|name| !name.is_empty()));
        options.passes = names.map(|names| names.map(str::parse).collect()).transpose()?;
        options.effort = match &self.effort[..] {
            "fast" => Effort::Fast,
            "max" => Effort::Max,
            _ => Effort::Default,
        };
        options.all_blocks = self.all_blocks;
        options.expected_trips = self.expected_trips;
        options.reserve.clone_from(&self.reserve);
        options.max_growth = self.max_growth;
        options.expand_mlx = match &self.expand_mlx[..] {
            "all" => ExpandMlx::All,
            "never" => ExpandMlx::Never,
            _ => ExpandMlx::Auto,
        };
        options.max_bytes = self.max_bytes;
        options.profile = self.profile.as_ref().map(Profile::from_file).transpose()?.map(Arc::new);
        options.max_total_bytes = self.max_total_bytes;
        options.flash = self.board.flash();
        options.bisect = self.bisect;
        for (name, trips) in &self.hot {
            let own = options.per_function.entry(name.clone()).or_default();
            own.hot = true;
            own.expected_trips = *trips;
        }

        let is_named =
            |point: &DumpPoint| self.dump_after.iter().any(|name| name == point.name() || name == EVERY_POINT);
        options.dump_after = DumpPoint::all().filter(is_named).collect();
        options.time_passes = self.time_passes;
        options.threads = Some(super::threads::permit);
        options.inspect = Some(super::files::tell);
        Ok(options)
    }
}

impl Opt {
    pub fn options(&self) -> Result<Options, Error> {
        let mut options = self.tuning.options(&self.input)?;
        options.functions.clone_from(&self.functions);
        let is_plain = |path: &Path| path.extension().is_some_and(|it| it == "s");
        options.preprocessed_output = is_plain(&self.output) && !is_plain(&self.input);

        // Advice takes a second search, so it is left out where nobody would see it.
        options.omits_advice = self.quiet && self.report.is_none() && self.remarks.is_none();
        options.expand_limit = self.expand_limit;

        let has = |extension: &str| self.input.extension().is_some_and(|it| it.eq_ignore_ascii_case(extension));
        if has("spv") {
            options.format = Some(Format::Spirv);
        } else if has("ll") {
            options.format = Some(Format::Llvm);
        }

        options.unroll_fully = self.loop_unroll;
        options.unroll_factor = self.loop_unroll_partial;
        options.unroll_all = self.unroll_all;
        options.hardware_loops = self.hardware_loops.as_deref().map(str::parse).transpose()?;
        options.annotate_schedule = self.annotate_schedule;
        options.expand_schedule = self.expand_schedule;
        options.expander = self.expander.as_deref().map(|name| match name {
            "direct" => Expander::Direct,
            "peel" => Expander::Peel,
            _ => Expander::Both,
        });
        Ok(options)
    }
}
