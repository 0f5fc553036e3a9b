//! The random C loops and nests, through both compilers with many sets of flags, before and after `opt` under QEMU.
//!
//! The seeds are dealt to the builds in turn, a block at a time, so a short run meets the first few builds and a long
//! one all of them. A seed always goes to the same build. The run goes on after a failure, and keeps its files.
//!
//! ```text
//! LOOPWRIGHT_CASES=5000 cargo test --test integration random::compiled -- --nocapture
//! ```

use std::collections::BTreeMap;
use std::fmt;

use super::{GROWTH, TELLING, c_checked, c_loop, c_nest};
use crate::harness::target::*;
use crate::harness::{Baseline, Calls, Failures, Scratch, Subject, Toolchain, seeds};

/// How many seeds in a row go to one build. The first block starts at seed 1.
const BLOCK: u64 = 20;

/// A target, the compiler's flags, and the optimizer's arguments.
type Build = (Target, &'static str, &'static str);

const AARCH64_BUILDS: &[Build] = &[
    (AARCH64, "-O3", ""),
    (AARCH64, "-Os", "--cpu cortex-a53"),
    (AARCH64, "-O2 -fPIC -g", "--expander peel"),
    (AARCH64, "-O1", "--cpu generic --all-blocks"),
    (AARCH64, "-O3 -ffast-math -mcpu=cortex-a55", "--expected-trips 1000"),
    (AARCH64, "-O2 -fno-tree-vectorize -fno-unroll-loops -mcpu=cortex-a53", "--cpu cortex-a53 --expander both"),
    (AARCH64, "-O2 -funroll-loops -fno-strict-aliasing", ""),
    (AARCH64, "-Os -ffp-contract=off -fno-pic", "--passes pipeline --expected-trips 1000"),
    (AARCH64, "-O2 -fno-omit-frame-pointer -mbranch-protection=standard", "--keep-memory-order"),
    (AARCH64, "-O2 -fno-tree-vectorize", "--passes unroll --reserve x9,x10,x11,x12,x13,x14,x15,v16,v17"),
    (AARCH64, "-Og", "--all-blocks"),
];

const GCC_32_BUILDS: &[Build] = &[(M7, "-O2", ""), (M55, "-Os", ""), (A8_THUMB, "-O3 -ffast-math", "")];
const CLANG_32_BUILDS: &[Build] = &[(M4, "-Os", ""), (M85, "-O2", ""), (A9_ARM, "-O2", "")];
/// These follow each compiler's own.
const MORE_32_BUILDS: &[Build] = &[
    (M55, "-O3 -ffast-math", ""),
    (A9_ARM, "-O3 -ffast-math", "--expand-mlx all"),
    (M7, "-O3 -g -funroll-loops", "--expander peel"),
    (M55, "-O2 -fno-tree-vectorize", "--expander peel --expected-trips 1000"),
    (A7_THUMB, "-O2 -fPIC", "--all-blocks"),
    (M33, "-O1 -fno-strict-aliasing", "--all-blocks"),
    (M85, "-Os -g", "--passes hardware-loops,schedule"),
    (SWIFT_ARM, "-Os -ffp-contract=off", "--expander both"),
    (M7, "-Os -fno-omit-frame-pointer -ffp-contract=off", "--expand-mlx all --keep-memory-order"),
    (A8_ARM, "-O1 -funwind-tables", "--expected-trips 1000"),
    (M55, "-O1 -fPIC", "--reserve r9,q4"),
    (M4, "-O2 -fno-unroll-loops", "--passes unroll"),
];

const AARCH64_NEST_BUILDS: &[Build] = &[
    (AARCH64, "-O2 -mcpu=cortex-a55", ""),
    (AARCH64, "-O3 -mcpu=cortex-a53", "--cpu cortex-a53"),
    (AARCH64, "-O2 -fno-tree-vectorize -fno-unroll-loops -fwrapv -g", "--expected-trips 100"),
    (AARCH64, "-O3 -funroll-loops -fPIC", ""),
    (AARCH64, "-O1", "--cpu generic"),
    (AARCH64, "-Os -ffp-contract=off", ""),
    (AARCH64, "-O2 -ffast-math", "--reserve x9,x10,x11,x12,x13,x14,x15,v16,v17"),
];
const NEST_32_BUILDS: &[Build] = &[
    (M7, "-O2", ""),
    (M55, "-O2 -fno-unroll-loops", ""),
    (M7, "-O3 -g", "--expected-trips 100"),
    (A7_THUMB, "-O2 -fPIC", ""),
    (M55, "-O3 -ffast-math", "--expected-trips 100"),
    (M4, "-Os", ""),
    (A9_ARM, "-O1 -funwind-tables", ""),
];

type Compiler = fn(Target) -> Toolchain;

struct Family {
    name: &'static str,
    compiler: Compiler,
    /// Lists of builds, which it goes through one after the other.
    builds: &'static [&'static [Build]],
}

const FAMILIES: usize = 4;

/// A generator of C, and its builds.
struct Programs {
    file: fn(&[u64]) -> String,
    flags: &'static str,
    /// These take turns, a block each.
    families: [Family; FAMILIES],
    /// Whether enough is rewritten for a run to mean something.
    is_exercised: fn(&Counts) -> bool,
}

const LOOPS: Programs = Programs {
    file: |seeds| c_loop::file(seeds.iter().copied()),
    flags: c_loop::FLAGS,
    families: [
        Family { name: "AArch64, gcc", compiler: Target::gcc, builds: &[AARCH64_BUILDS] },
        Family { name: "AArch64, clang", compiler: Target::clang, builds: &[AARCH64_BUILDS] },
        Family { name: "32 bits, gcc", compiler: Target::gcc, builds: &[GCC_32_BUILDS, MORE_32_BUILDS] },
        Family { name: "32 bits, clang", compiler: Target::clang, builds: &[CLANG_32_BUILDS, MORE_32_BUILDS] },
    ],
    is_exercised: |counts| 10 * counts.rewritten > 3 * counts.loops,
};

const CHECKED: Programs = Programs { file: |seeds| c_checked::file(seeds.iter().copied()), ..LOOPS };

const NESTS: Programs = Programs {
    file: |seeds| c_nest::file(seeds.iter().copied()),
    flags: "-w",
    families: [
        Family { name: "AArch64, gcc", compiler: Target::gcc, builds: &[AARCH64_NEST_BUILDS] },
        Family { name: "AArch64, clang", compiler: Target::clang, builds: &[AARCH64_NEST_BUILDS] },
        Family { name: "32 bits, gcc", compiler: Target::gcc, builds: &[NEST_32_BUILDS] },
        Family { name: "32 bits, clang", compiler: Target::clang, builds: &[NEST_32_BUILDS] },
    ],
    is_exercised: |counts| 20 * counts.jammed > counts.functions,
};

/// So many seeds meet one build of each family.
const ROUND: u64 = FAMILIES as u64 * BLOCK;

impl Programs {
    /// The number of a seed's family, and of its build within the family.
    fn deal(&self, seed: u64) -> (usize, usize) {
        let block = (seed.saturating_sub(1) / BLOCK) as usize;
        let family = block % FAMILIES;
        let builds: usize = self.families[family].builds.iter().map(|list| list.len()).sum();
        (family, block / FAMILIES % builds)
    }
}

#[derive(Default)]
struct Counts {
    functions: usize,
    loops: usize,
    rewritten: usize,
    jammed: usize,
    wrong: usize,
    internal_errors: usize,
}

impl fmt::Display for Counts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { functions, loops, rewritten, jammed, wrong, internal_errors } = self;
        write!(formatter, "{functions} functions, {loops} innermost loops, {rewritten} rewritten, ")?;
        write!(formatter, "{jammed} nests jammed, {wrong} wrong, {internal_errors} internal errors")
    }
}

/// What one file of kernels showed, as pairs of a function and a message.
struct Outcome {
    functions: usize,
    /// Whether each innermost loop is rewritten.
    loops: Vec<bool>,
    jammed: usize,
    wrong: BTreeMap<String, String>,
    internal_errors: Vec<(String, String)>,
}

impl Counts {
    fn add(&mut self, outcome: &Outcome) {
        self.functions += outcome.functions;
        self.loops += outcome.loops.len();
        self.rewritten += outcome.loops.iter().filter(|&&is_rewritten| is_rewritten).count();
        self.jammed += outcome.jammed;
        self.wrong += outcome.wrong.len();
        self.internal_errors += outcome.internal_errors.len();
    }
}

impl Outcome {
    /// Writes each stage's text into `files` as soon as there is one.
    fn of(programs: &Programs, seeds: &[u64], compiler: Compiler, build: Build, files: &Scratch) -> Self {
        let (target, flags, arguments) = build;
        let source = (programs.file)(seeds);
        files.write("source.c", &source);
        let assembly = compiler(target).compile(&source, &format!("{flags} {}", programs.flags));
        files.write("before.s", &assembly);
        let table = Subject::table_of_kernels(target, &source);
        let baseline = Baseline::record(&assembly, compiler(target), &table, Calls::default());
        let optimized = target.optimize_despite_bugs(&assembly, &format!("{arguments} {GROWTH}"));
        files.write("after.s", &optimized.text);
        let innermost = optimized.report.loops.iter().filter(|found| found.innermost);
        Self {
            functions: seeds.len(),
            loops: innermost.map(|found| found.rewrite.is_some()).collect(),
            jammed: optimized.report.loops.iter().filter(|found| found.is_jammed()).count(),
            wrong: baseline
                .differences(&optimized.text)
                .unwrap_or_else(|failure| panic!("the output fails: {failure}")),
            internal_errors: optimized.internal_errors().map(|(name, it)| (name.into(), it.message.clone())).collect(),
        }
    }

    /// A line for each. A function's name has its seed.
    fn faults(&self) -> String {
        let wrong = self.wrong.iter().map(|(name, what)| format!("wrong result in {name}: {what}\n"));
        let errors = self.internal_errors.iter().map(|(name, what)| format!("internal-error in {name}: {what}\n"));
        wrong.chain(errors).collect()
    }
}

#[test]
fn c_loops() {
    check(seeds::all(2 * ROUND));
}

#[test]
fn c_loops_with_checks() {
    check_programs(&CHECKED, seeds::all(ROUND));
}

#[test]
fn c_nests() {
    check_programs(&NESTS, seeds::all(ROUND));
}

/// A count is divided again after its remainder has been defined, is divided before its guard, or is a masked product.
/// Then two counts are quotients by one step, and a remainder is taken of an even number.
#[test]
fn c_nests_whose_counts_are_hard_to_divide() {
    check_programs(&NESTS, [734, 3121, 1302, 2373, 20_984, 30_279].into_iter());
}

/// A loop of one trip follows a remainder. A value that was stored is also an invariant, the first of a row of
/// loads, or in several cells of a delay line.
#[test]
fn c_nests_whose_shapes_are_hard_to_guess() {
    check_programs(&NESTS, [1454, 3268, 10_647, 20_931].into_iter());
}

/// A cell gets the upper half of one register, and then the lower half of another.
#[test]
fn a_c_nest_that_stores_halves_of_registers() {
    check_programs(&NESTS, [30_841].into_iter());
}

/// Its single loop is unrolled with a copy of an exit in each of 16 parts.
#[test]
fn a_c_nest_whose_loop_has_two_exits() {
    check_programs(&NESTS, [21_336].into_iter());
}

/// It lies within another loop, and has a result that an inner loop which is passed by does not set.
#[test]
fn a_c_nest_with_a_plain_copy() {
    check_programs(&NESTS, [2998].into_iter());
}

/// Long runs found these: parameters that stay in registers which are not free.
#[test]
fn rare_c_loops() {
    check([1196, 1615, 2382, 3091, 4780, 4799].into_iter());
}

/// These are hard to prove: streams that cross, many overlap tests, and one that follows from the others.
#[test]
fn c_loops_that_tax_the_checker() {
    check([548, 994, 1842, 3066, 3445, 3962, 105_721, 107_098].into_iter());
}

/// Guards in another width than the test or the access, a comparison before an instruction that stays, many exits, and
/// one load among several of its address.
#[test]
fn c_loops_whose_facts_are_hard_to_find() {
    check([700_979, 704_352, 705_511, 707_161, 709_631].into_iter());
}

/// In the first, a literal's load is copied to the far side of another loop that grows. The second negates.
#[test]
fn c_loops_whose_rewrites_are_hard_to_assemble() {
    check([708_125, 701_722].into_iter());
}

/// A table's index beside three overlap tests, borrowed stack before `mov sp, r7`, exit tests that look like overlap
/// tests, and a masked sum that fits its mask in the first trips.
#[test]
fn c_loops_whose_terms_are_hard_to_compare() {
    check([804_845, 807_327, 906_370, 1_001_941].into_iter());
}

/// The last function's loop starts from a constant that a rewritten block sets. The others give its global an offset.
#[test]
fn a_loop_after_a_rewritten_block() {
    check(804_241..=804_248);
}

fn check(all: impl Iterator<Item = u64>) {
    check_programs(&LOOPS, all);
}

fn check_programs(programs: &Programs, all: impl Iterator<Item = u64>) {
    // All the blocks of a build share a file, so that a long run starts few programs.
    let mut seeds_by_build: BTreeMap<(usize, usize), Vec<u64>> = BTreeMap::new();
    for seed in all {
        seeds_by_build.entry(programs.deal(seed)).or_default().push(seed);
    }

    let mut failures = Failures::default();
    let mut total = Counts::default();
    let mut by_family: BTreeMap<&str, Counts> = BTreeMap::new();
    for ((family, index), own_seeds) in seeds_by_build {
        let Family { name, compiler, builds } = programs.families[family];
        let build = builds.concat()[index];
        let (target, flags, arguments) = build;
        let title = format!("{name} {} {flags}, opt for {} {arguments} {GROWTH}", target.flags, target.cpu);
        for seeds in own_seeds.chunks(seeds::BATCH as usize) {
            let files = Scratch::new();
            let faults = match Failures::catch(|| Outcome::of(programs, seeds, compiler, build, &files)) {
                Ok(outcome) => {
                    by_family.entry(name).or_default().add(&outcome);
                    total.add(&outcome);
                    outcome.faults()
                }
                Err(panic) => panic,
            };
            if !faults.is_empty() {
                failures.add(format!("{title}\n{faults}The files are kept in {}", files.keep().display()));
            }
        }
    }

    for (name, counts) in &by_family {
        println!("{name}: {counts}");
    }
    println!("In all: {total}");
    failures.assert_none();
    for (name, counts) in by_family {
        assert!(
            (counts.functions as u64) < TELLING || (programs.is_exercised)(&counts),
            "{name} hardly exercises the optimizer"
        );
    }
}
