//! Seeded property tests: random loops behave the same after they are optimized.
//!
//! `LOOPWRIGHT_CASES` sets the number of functions in each test and `LOOPWRIGHT_SEED` the seed of the first; the
//! others count up from it. A function's name ends with its seed, and depends on nothing else, so
//!
//! ```text
//! LOOPWRIGHT_SEED=1234 LOOPWRIGHT_CASES=1 cargo test --test integration random
//! ```
//!
//! runs `loop_1234` alone.

mod arm32;
mod assembly_loop;
mod c_loop;
mod counter;
mod operations;
mod stream;
mod through_llvm;
mod timetable;

use std::env;
use std::ops::Range;

use crate::harness::{AARCH64, Baseline, Calls, Subject, Target, Toolchain, file};

/// How many functions go into one file.
const BATCH: u64 = 100;

/// How many functions it takes for the share of changed loops to mean something.
const TELLING: u64 = 20;

/// The growth limit is lifted, so that what happens to a function does not depend on the others in its file.
const GROWTH: &str = "--max-growth 1000";

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

fn batches(default_cases: u64) -> impl Iterator<Item = Range<u64>> {
    let first = setting("LOOPWRIGHT_SEED", 1);
    let end = first + setting("LOOPWRIGHT_CASES", default_cases);
    (first..end).step_by(BATCH as usize).map(move |start| start..end.min(start + BATCH))
}

fn pick<T: Copy>(random: &mut fastrand::Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn one_in(random: &mut fastrand::Rng, chances: u32) -> bool {
    random.u32(..chances) == 0
}

fn check(seeds: &Range<u64>, assembly: &str, assembler: Toolchain, table: &str, runs: &[&str]) {
    let baseline = Baseline::record(assembly, assembler, table, Calls::default());
    for arguments in runs {
        let optimized = assembler.target.optimize(assembly, &format!("{arguments} {GROWTH}"));
        baseline.assert_matches(&optimized);
        let share = optimized.changed_share();
        println!("{:3.0}% of the loops changed with {}", 100.0 * share, optimized.arguments);
        // A few seeds, rerun to look into a failure, say nothing about shares.
        let least_share = if arguments.contains("--passes") { 0.05 } else { 0.3 };
        assert!(seeds.end - seeds.start < TELLING || share > least_share, "the loops hardly exercise the optimizer");
    }
}

fn announce(seeds: &Range<u64>) {
    println!("LOOPWRIGHT_SEED={} LOOPWRIGHT_CASES={}", seeds.start, seeds.end - seeds.start);
}

fn check_assembly(target: Target, default_cases: u64, generate: impl Fn(u64) -> (String, Subject), runs: &[&str]) {
    for seeds in batches(default_cases) {
        announce(&seeds);
        let (functions, subjects): (Vec<String>, Vec<Subject>) = seeds.clone().map(&generate).unzip();
        check(&seeds, &file(target, &functions), target.gcc(), &Subject::table(target, &subjects), runs);
    }
}

/// Each build has a toolchain, its flags, and the optimizer's arguments.
fn check_c(default_cases: u64, builds: &[(Toolchain, &str, &str)]) {
    for seeds in batches(default_cases) {
        announce(&seeds);
        let source: String = seeds.clone().map(c_loop::generate).collect();
        let source = format!("#include \"subject.h\"\n{source}");
        for &(toolchain, flags, arguments) in builds {
            println!("{:?} {} {flags}", toolchain.compiler, toolchain.target.flags);
            let table = Subject::table_of_kernels(toolchain.target, &source);
            check(&seeds, &toolchain.compile(&source, &format!("{flags} -fwrapv -w")), toolchain, &table, &[arguments]);
        }
    }
}

#[test]
fn assembly_loops_with_every_pass() {
    check_assembly(
        AARCH64,
        200,
        assembly_loop::generate,
        &["--cpu cortex-a55", "--cpu generic --all-blocks --expander both"],
    );
}

#[test]
fn assembly_loops_with_each_pass_alone() {
    let runs = ["--cpu cortex-a53 --passes pipeline --expected-trips 1000", "--passes unroll", "--passes schedule"];
    check_assembly(AARCH64, 200, assembly_loop::generate, &runs);
}

#[test]
fn assembly_loops_by_timetables() {
    timetable::check(AARCH64, "cortex-a55", 60, assembly_loop::generate);
}

#[test]
fn c_loops_from_gcc() {
    check_c(60, &[(AARCH64.gcc(), "-O3", ""), (AARCH64.gcc(), "-Os", "--cpu cortex-a53")]);
}

#[test]
fn c_loops_from_clang() {
    check_c(60, &[(AARCH64.clang(), "-O3", ""), (AARCH64.clang(), "-Os", "--cpu cortex-a53")]);
}
