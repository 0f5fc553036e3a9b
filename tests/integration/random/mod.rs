//! Seeded property tests: random loops behave the same after they are optimized.
//!
//! `LOOPWRIGHT_CASES` sets the number of functions in each test and `LOOPWRIGHT_SEED` the seed of the first; the
//! others count up from it. A function's name ends with its seed, and depends on nothing else, so
//!
//! ```text
//! LOOPWRIGHT_SEED=1234 LOOPWRIGHT_CASES=1 cargo test --test integration random
//! ```
//!
//! runs `loop_1234` alone. `LOOPWRIGHT_BINARY` names another `loopwright` to run, such as a release build.

pub mod arm32;
pub mod assembly_loop;
mod c_checked;
pub mod c_loop;
pub mod c_nest;
mod compiled;
mod counter;
mod operations;
mod ordered;
mod ordered_accesses;
mod schedule_comments;
mod stream;
mod through_llvm;

use crate::harness::seeds::{announce, batches, one_in, pick};
use crate::harness::{AARCH64, Baseline, Calls, Subject, Target, file};

/// How many functions it takes for the share of changed loops to mean something.
const TELLING: u64 = 20;

/// The growth limit is lifted, so that what happens to a function does not depend on the others in its file.
pub const GROWTH: &str = "--max-growth 1000";

fn check_assembly(target: Target, default_cases: u64, generate: impl Fn(u64) -> (String, Subject), runs: &[&str]) {
    for seeds in batches(default_cases) {
        announce(&seeds);
        let (functions, subjects): (Vec<String>, Vec<Subject>) = seeds.clone().map(&generate).unzip();
        let assembly = file(target, &functions);
        let baseline = Baseline::record(&assembly, target.gcc(), &Subject::table(target, &subjects), Calls::default());
        for arguments in runs {
            let optimized = target.optimize(&assembly, &format!("{arguments} {GROWTH}"));
            baseline.assert_matches(&optimized);
            let share = optimized.changed_share();
            println!("{:3.0}% of the loops changed with {}", 100.0 * share, optimized.arguments);
            // A few seeds, rerun to look into a failure, say nothing about shares.
            let least_share = if arguments.contains("--passes") { 0.05 } else { 0.3 };
            assert!(
                seeds.end - seeds.start < TELLING || share > least_share,
                "the loops hardly exercise the optimizer"
            );
        }
    }
}

#[test]
fn assembly_loops_with_every_pass() {
    check_assembly(
        AARCH64,
        100,
        assembly_loop::generate,
        &["--cpu cortex-a55", "--cpu generic --all-blocks --expander both"],
    );
}

#[test]
fn assembly_loops_with_each_pass_alone() {
    let runs = ["--cpu cortex-a53 --passes pipeline --expected-trips 1000", "--passes unroll", "--passes schedule"];
    check_assembly(AARCH64, 100, assembly_loop::generate, &runs);
}

#[test]
fn assembly_loops_annealed() {
    let runs = ["--effort default --expected-trips 8", "--effort default --all-blocks --expander both"];
    check_assembly(AARCH64, 20, assembly_loop::generate, &runs);
}

#[test]
fn assembly_loops_by_schedule_comments() {
    schedule_comments::check(AARCH64, "cortex-a55", 60, assembly_loop::generate);
}
