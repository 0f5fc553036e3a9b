//! What the user asks for and promises.

mod inspect;
pub(crate) mod tuning;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use crate::error::Error;
use crate::facts::CompilerFacts;
use crate::ir::mask;
use crate::machine::{Cpu, Flash};
use crate::names::{is_same_name, names_of};
use crate::profile_data::Profile;
pub use inspect::DumpPoint;
use inspect::Stopwatch;

/// One way of rewriting loops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Pass {
    /// Repeats the body of a counted loop, with its pointer updates folded into offsets.
    Unroll,
    /// Reorders and renames within each block. The code does not grow.
    Schedule,
    /// Overlaps the iterations of a counted loop.
    Pipeline,
    /// Counts a loop in the core's own loop hardware.
    HardwareLoops,
    /// Splits a multiply-accumulate that would stall into a multiplication and an addition.
    ExpandMlx,
    /// Keeps in registers what a loop loads and stores at fixed addresses, or has loaded in an earlier trip.
    Promote,
    /// Runs several trips of an outer loop together, through one copy of its inner loops.
    UnrollAndJam,
}

/// Which multiply-accumulates [`Pass::ExpandMlx`] splits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExpandMlx {
    /// Those that stall, where the model says that the block gets faster.
    #[default]
    Auto,
    /// Every one, saving a register for the product where none is free.
    All,
    /// None.
    Never,
}

/// How hard to search for schedules of assembly. The output is the same on every run at each level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effort {
    /// Greedy search only.
    Fast,
    /// Hand-written code is also annealed. A compiler's output gets `Fast`.
    #[default]
    Default,
    /// All code is annealed for longer and then given to an exact solver, and speed counts for more than size.
    Max,
}

impl Pass {
    const ALL: [Pass; 7] = [
        Pass::Unroll,
        Pass::HardwareLoops,
        Pass::ExpandMlx,
        Pass::Schedule,
        Pass::Pipeline,
        Pass::Promote,
        Pass::UnrollAndJam,
    ];

    /// Its name on the command line and in reports.
    pub fn name(self) -> &'static str {
        match self {
            Pass::Unroll => "unroll",
            Pass::Schedule => "schedule",
            Pass::Pipeline => "pipeline",
            Pass::HardwareLoops => "hardware-loops",
            Pass::ExpandMlx => "expand-mlx",
            Pass::Promote => "promote",
            Pass::UnrollAndJam => "unroll-and-jam",
        }
    }
}

impl FromStr for Pass {
    type Err = Error;

    fn from_str(name: &str) -> Result<Pass, Error> {
        Pass::ALL.into_iter().find(|pass| pass.name() == name).ok_or_else(|| {
            Error::new(format!("unknown pass `{name}`; the passes are {}", Pass::ALL.map(Pass::name).join(", ")))
        })
    }
}

/// A kind of input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Arm assembly in GNU syntax.
    Assembly,
    /// Binary SPIR-V.
    Spirv,
    /// LLVM IR as text.
    Llvm,
}

/// What turns a schedule into prolog, kernel and epilog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Expander {
    /// Generates all three from the schedule. Short counts take the original loop.
    Direct,
    /// Rewrites the kernel with phis, and peels copies off it. Short counts leave the prolog early.
    Peel,
    /// Runs both, and fails if their kernels differ. The result is that of `Peel`.
    Both,
}

/// How hardware loops are made in LLVM IR. It parses from a list such as `force,phi,bitwidth=64`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HardwareLoops {
    /// Convert every loop that can be, whatever the CPU model says.
    pub force: bool,
    /// Keep the counter in a phi.
    pub phi: bool,
    /// Convert loops that hold hardware loops too.
    pub nested: bool,
    /// Let the start of the loop take over a guard that compares the count with zero.
    pub guard: bool,
    /// What each iteration takes off the counter. The default is 1.
    pub decrement: Option<u64>,
    /// The counter's width. The default is 32.
    pub bitwidth: Option<u8>,
}

impl FromStr for HardwareLoops {
    type Err = Error;

    fn from_str(list: &str) -> Result<HardwareLoops, Error> {
        let mut all = HardwareLoops::default();
        for word in list.split(',').map(str::trim).filter(|word| !word.is_empty()) {
            let bad = || {
                Error::new(format!(
                    "--hardware-loops: `{word}` is none of force, phi, nested, guard, decrement=N and bitwidth=N"
                ))
            };
            match word.split_once('=') {
                None if word == "force" => all.force = true,
                None if word == "phi" => all.phi = true,
                None if word == "nested" => all.nested = true,
                None if word == "guard" => all.guard = true,
                Some(("decrement", number)) => all.decrement = Some(number.parse().map_err(|_| bad())?),
                Some(("bitwidth", number)) => all.bitwidth = Some(number.parse().map_err(|_| bad())?),
                _ => return Err(bad()),
            }
        }
        all.check().map(|()| all)
    }
}

impl HardwareLoops {
    pub(crate) fn width(&self) -> u8 {
        self.bitwidth.unwrap_or(32)
    }

    pub(crate) fn step(&self) -> u64 {
        self.decrement.unwrap_or(1)
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        if !(2..=64).contains(&self.width()) {
            return Err(Error::new("--hardware-loops: `bitwidth` must be from 2 to 64"));
        }
        if !(1..=mask(self.width())).contains(&self.step()) {
            return Err(Error::new("--hardware-loops: `decrement` must be 1 or more, and fit the counter"));
        }
        Ok(())
    }
}

/// What [`Options`] says of one function. It is also a `[function.NAME]` table of `loopwright.toml`.
#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct FunctionOptions {
    /// Much time is spent in it, so it is first in line for room to grow.
    pub hot: bool,
    /// Leave it alone.
    pub skip: bool,
    /// In place of [`Options::expected_trips`].
    pub expected_trips: Option<u64>,
    /// In place of [`Options::min_trips`].
    pub min_trips: Option<u64>,
    /// In place of [`Options::assume_ordinary`]. Unlike that, it also holds within volatile inline assembly.
    pub assume_ordinary: Option<bool>,
    /// Its `assume_ordinary` was promised for its whole file, and so says nothing of inline assembly.
    #[serde(skip)]
    pub inherits_ordinary: bool,
    /// In place of [`Options::assume_no_alias`].
    pub assume_no_alias: Option<bool>,
    /// In place of [`Options::keep_memory_order`].
    pub keep_memory_order: Option<bool>,
    /// In place of [`Options::passes`].
    pub passes: Option<Vec<Pass>>,
}

/// Leave for one thread to run, which ends when it is dropped.
pub type ThreadPermit = Box<dyn Send>;

/// The settings of one run. Start from [`Options::default`] and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The core to optimize for. Without one, the input's `.cpu` directive or `target-cpu` attribute decides.
    pub cpu: Option<Cpu>,
    /// The board's flash, which assembly is priced for.
    pub flash: Flash,
    /// The passes that may run; `None` for all.
    pub passes: Option<Vec<Pass>>,
    /// How hard to search.
    pub effort: Effort,
    /// Assembly: is told, in a line of text, of each function, and at [`Effort::Max`] of each step of the search.
    pub progress: Option<fn(&str)>,
    /// Assembly: is asked for leave to start one more thread, while functions wait to be planned. The output does not
    /// depend on its answers. Without it, all the work is done on the calling thread.
    pub threads: Option<fn() -> Option<ThreadPermit>>,
    /// Is given the text that `dump_after` and `time_passes` ask for, in whole lines. Without it they do nothing.
    pub inspect: Option<fn(&str)>,
    /// The points at which the IR is shown. The text is for people, and may change in any release.
    pub dump_after: Vec<DumpPoint>,
    /// Show the time that each pass has taken, and reading, writing and proving, at the end of the run.
    pub time_passes: bool,
    pub(crate) stopwatch: Option<Arc<Stopwatch>>,
    /// Only these functions are changed; empty for all.
    pub functions: Vec<String>,
    /// Schedule the code outside loops too.
    pub all_blocks: bool,
    /// Assembly: what its compiler says of it. No promise overrides that.
    pub facts: Option<Arc<CompilerFacts>>,
    /// A promise, for assembly: no access is volatile or atomic, there is no compiler fence, and the calling convention
    /// is the standard one. Without it or `facts`, accesses keep their order and no register is borrowed.
    pub assume_ordinary: bool,
    /// Assembly: do not work out what the lack of facts costs each loop, which takes a second search.
    pub omits_advice: bool,
    /// A promise: accesses through different pointers never overlap.
    pub assume_no_alias: bool,
    /// Keep all loads and stores in their order, whatever is known or promised.
    pub keep_memory_order: bool,
    /// A promise: every loop that is entered runs at least this many iterations.
    pub min_trips: Option<u64>,
    /// A hint: price loops at this many iterations.
    pub expected_trips: Option<u64>,
    /// Names of registers that rewrites must not take.
    pub reserve: Vec<String>,
    /// The output's code is at most this many times the input's. The default is 3 (3.8 where most instructions are 16
    /// bits long), or 1 KiB more if that is larger; for SPIR-V and LLVM IR it is two million instructions more.
    pub max_growth: Option<f64>,
    /// Which multiply-accumulates to split.
    pub expand_mlx: ExpandMlx,
    /// Split no more than this many, the first in the file, for bisecting.
    pub expand_limit: Option<usize>,
    /// The input's format. Without one, its content decides.
    pub format: Option<Format>,
    /// SPIR-V and LLVM IR: unroll marked loops in full. That is the default unless there is an `unroll_factor`.
    pub unroll_fully: bool,
    /// SPIR-V and LLVM IR: unroll marked loops by this factor; with `unroll_fully`, those that cannot be unrolled in
    /// full.
    pub unroll_factor: Option<u32>,
    /// SPIR-V and LLVM IR: treat loops with no hint as marked for unrolling.
    pub unroll_all: bool,
    /// LLVM IR: how hardware loops are made.
    pub hardware_loops: Option<HardwareLoops>,
    /// Write each loop's schedule as comments, and change nothing else.
    pub annotate_schedule: bool,
    /// Expand the schedules that comments give, and change nothing else.
    pub expand_schedule: bool,
    /// The default is `Direct` for assembly and `Peel` for LLVM IR.
    pub expander: Option<Expander>,
    /// Assembly: where the input is from. Its folder is searched for includes, and `.S` asks for the C preprocessor.
    pub input_path: Option<PathBuf>,
    /// Assembly: more folders to search for `.include` and `#include`.
    pub include_folders: Vec<PathBuf>,
    /// Assembly: `NAME` or `NAME=VALUE`, for the C preprocessor.
    pub defines: Vec<String>,
    /// Assembly: the compiler that preprocesses, with its flags. Without one, a compiler for the CPU is looked for.
    /// With an empty one, nothing is preprocessed.
    pub preprocessor: Option<String>,
    /// Assembly: leave no work for the C preprocessor in the output.
    pub preprocessed_output: bool,
    /// Assembly: the most bytes of code that may be added. They go where they gain the most for each byte.
    pub max_bytes: Option<u64>,
    /// Assembly: how a build of the program has run. Each loop is priced at its own trip counts, and grows only if that
    /// saves enough of the program's cycles.
    pub profile: Option<Arc<Profile>>,
    /// Assembly: the most bytes of code that may be added to all the files of the profiled program together.
    pub max_total_bytes: Option<u64>,
    /// Assembly: only hot functions may grow.
    pub grows_only_hot: bool,
    /// Rewrite only so many loops, the first in the file.
    pub bisect: Option<usize>,
    /// Assembly: what holds for single functions, by any of [their names](crate::names_of). A name that the file lacks is no error.
    pub per_function: BTreeMap<String, FunctionOptions>,
}

impl Options {
    /// The entry with the most exact of the function's names.
    pub(crate) fn of_function(&self, symbol: &str) -> Option<&FunctionOptions> {
        if self.per_function.is_empty() {
            return None;
        }
        names_of(symbol).iter().find_map(|name| {
            // Only a name with a list in it can be spaced in another way.
            let respaced = || self.per_function.iter().find(|(key, _)| is_same_name(key, name)).map(|(_, own)| own);
            self.per_function.get(name).or_else(|| if name.contains(['(', '<']) { respaced() } else { None })
        })
    }

    /// All that holds for the function with this symbol: its own entry, and where that is silent, what holds for all.
    pub fn for_function(&self, symbol: &str) -> FunctionOptions {
        let own = self.of_function(symbol).cloned().unwrap_or_default();
        FunctionOptions {
            expected_trips: own.expected_trips.or(self.expected_trips),
            min_trips: own.min_trips.or(self.min_trips),
            assume_ordinary: own.assume_ordinary.or(Some(self.assume_ordinary)),
            inherits_ordinary: own.inherits_ordinary || own.assume_ordinary.is_none(),
            assume_no_alias: own.assume_no_alias.or(Some(self.assume_no_alias)),
            keep_memory_order: own.keep_memory_order.or(Some(self.keep_memory_order)),
            passes: own.passes.or_else(|| self.passes.clone()),
            ..own
        }
    }

    /// The options that hold within a function.
    pub(crate) fn within(&self, function: &str) -> Cow<'_, Options> {
        if self.of_function(function).is_none() {
            return Cow::Borrowed(self);
        }
        let own = self.for_function(function);
        Cow::Owned(Options {
            expected_trips: own.expected_trips,
            min_trips: own.min_trips,
            assume_ordinary: own.assume_ordinary == Some(true),
            assume_no_alias: own.assume_no_alias == Some(true),
            keep_memory_order: own.keep_memory_order == Some(true),
            passes: own.passes,
            ..self.clone()
        })
    }

    /// A schedule that is given as comments is its author's word that the loop may be so reordered and renamed.
    pub(crate) fn assumes_ordinary(&self) -> bool {
        self.assume_ordinary || self.expand_schedule
    }

    pub(crate) fn assumes_ordinary_in(&self, function: &str) -> bool {
        let own = self.of_function(function).and_then(|own| own.assume_ordinary);
        own.unwrap_or(self.assume_ordinary) || self.expand_schedule
    }

    pub(crate) fn frees_volatile_assembly_in(&self, function: &str) -> bool {
        self.of_function(function).is_some_and(|own| own.assume_ordinary == Some(true) && !own.inherits_ordinary)
    }

    pub(crate) fn is_of_compiled_code(&self) -> bool {
        self.facts.as_ref().is_some_and(|facts| facts.is_of_compiled_code())
    }

    /// Whether the function may grow only if it is hot.
    pub(crate) fn keeps_small(&self, function: &str) -> bool {
        let is_for_size = self.facts.as_ref().is_some_and(|facts| facts.of_function(function).is_for_size);
        self.grows_only_hot || is_for_size && self.max_bytes.is_none() && self.max_growth.is_none()
    }

    pub(crate) fn input_folder(&self) -> &Path {
        let folder = self.input_path.as_deref().and_then(Path::parent);
        folder.filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    /// Whether schedules are written down or read, which leaves every pass out.
    pub(crate) fn has_schedule_comments(&self) -> bool {
        self.annotate_schedule || self.expand_schedule
    }

    /// Whether every multiply-accumulate is to be split, whatever that gains.
    pub(crate) fn splits_all(&self) -> bool {
        self.expand_mlx == ExpandMlx::All
    }
    pub(crate) fn asks_to_unroll(&self) -> bool {
        self.unroll_fully || self.unroll_factor.is_some() || self.unroll_all
    }

    /// The fewest iterations that any loop is promised to make.
    pub(crate) fn promised_trips(&self) -> u64 {
        self.min_trips.unwrap_or(0)
    }

    pub(crate) fn runs_any(&self, passes: impl IntoIterator<Item = Pass>) -> bool {
        passes.into_iter().any(|pass| self.runs(pass))
    }

    pub(crate) fn runs(&self, pass: Pass) -> bool {
        let is_off = pass == Pass::ExpandMlx && self.expand_mlx == ExpandMlx::Never;
        !is_off && !self.has_schedule_comments() && self.passes.as_ref().is_none_or(|passes| passes.contains(&pass))
    }
}
