//! Seeded mutants of real outputs: `verify` accepts none that QEMU shows wrong.
//!
//! `LOOPWRIGHT_CASES` sets the number of mutants for each build, and `LOOPWRIGHT_SEED` the seed of the first. Each test
//! prints its counts by kind:
//!
//! ```text
//! LOOPWRIGHT_CASES=200 cargo test --test integration mutants -- --nocapture
//! ```

use std::ops::Range;

use super::trial::{Results, Trial};
use crate::harness::target::{A9_ARM, M7, M55};
use crate::harness::{AARCH64, Baseline, Calls, Failures, Subject, Target, Toolchain, file, seeds};
use crate::random::arm32::{self, Unit};
use crate::random::{GROWTH, assembly_loop, c_loop, c_nest};

const DEFAULT_CASES: u64 = 16;
/// A random loop costs more to compile and optimize than a mutant does to judge.
const MUTANTS_PER_LOOP: usize = 4;
/// How many mutants it takes for the share of wrong ones to mean something.
const TELLING: usize = 50;

const SIGNAL: &str = include_str!("../c/signal.c");
const CONTROL: &str = include_str!("../c/control.c");
const ADVANCED_SIMD: &str = include_str!("../c/advanced_simd.c");
const DSP: &str = include_str!("../c/dsp.c");
const HELIUM: &str = include_str!("../c/helium.c");
const NESTS: &str = include_str!("../c/nests.c");
const NEON: &str = include_str!("../c/neon.c");

/// Where the optimizer's input comes from. C has its compiler's flags.
#[derive(Clone, Copy)]
enum Input {
    Kernels(&'static str, &'static str),
    RandomC(&'static str),
    RandomNests(&'static str),
    RandomAssembly(fn(u64) -> (String, Subject)),
}
use Input::{Kernels, RandomAssembly, RandomC, RandomNests};

impl Input {
    /// The assembly, and the runner's table. One random loop is to spare, as the control.
    fn build(self, toolchain: Toolchain, seeds: &Range<u64>) -> (String, String) {
        let target = toolchain.target;
        let loops = (seeds.start..seeds.end + MUTANTS_PER_LOOP as u64).step_by(MUTANTS_PER_LOOP);
        let compile = |source, flags| (toolchain.compile(source, flags), Subject::table_of_kernels(target, source));
        match self {
            Kernels(source, flags) => compile(source, flags),
            RandomC(flags) => compile(&c_loop::file(loops), &format!("{flags} {}", c_loop::FLAGS)),
            RandomNests(flags) => compile(&c_nest::file(loops), &format!("{flags} -w")),
            RandomAssembly(generate) => {
                let (functions, subjects): (Vec<String>, Vec<Subject>) = loops.map(generate).unzip();
                (file(target, &functions), Subject::table(target, &subjects))
            }
        }
    }
}

/// A compiler, its input, and the optimizer's arguments, which make no promise.
type MutantBuild = (fn(Target) -> Toolchain, Input, &'static str);

fn try_build(target: Target, build: MutantBuild, seeds: &Range<u64>, results: &mut Results) {
    let (compiler, source, arguments) = build;
    let (assembly, table) = source.build(compiler(target), seeds);
    let baseline = Baseline::record(&assembly, compiler(target), &table, Calls::default());
    let optimized = target.optimize_despite_bugs(&assembly, &format!("{arguments} {GROWTH}"));
    let trial = Trial { cpu: target.cpu, optimized: &optimized, baseline: &baseline };
    trial.run(&seeds.clone().collect::<Vec<_>>(), results);
}

fn check(target: Target, builds: &[MutantBuild]) {
    check_some(DEFAULT_CASES, target, builds);
}

fn check_some(cases: u64, target: Target, builds: &[MutantBuild]) {
    let mut results = Results::default();
    for seeds in seeds::batches(cases) {
        seeds::announce(&seeds);
        for &build in builds {
            if let Err(failure) = Failures::catch(|| try_build(target, build, &seeds, &mut results)) {
                results.failures.add(format!("{failure}with {}", seeds::settings(&seeds)));
            }
        }
    }
    println!("Mutants for {}\n{}", target.cpu, results.tally);
    results.failures.assert_none();
    let drawn = seeds::all(cases).count() * builds.len();
    let wrong = results.tally.wrong();
    assert!(drawn < TELLING || 3 * wrong > drawn, "only {wrong} of {drawn} mutants are shown wrong");
}

#[test]
fn aarch64() {
    check(
        AARCH64,
        &[
            (Target::gcc, Kernels(CONTROL, "-O2"), ""),
            (Target::clang, Kernels(SIGNAL, "-O2"), "--expander peel"),
            (Target::gcc, Kernels(ADVANCED_SIMD, "-O3 -g"), "--all-blocks"),
            (Target::clang, RandomC("-O3"), ""),
            (Target::gcc, RandomAssembly(assembly_loop::generate), ""),
        ],
    );
}

#[test]
fn cortex_m7() {
    check(
        M7,
        &[
            (Target::gcc, Kernels(SIGNAL, "-O2"), "--expander peel"),
            (Target::clang, Kernels(DSP, "-O2"), ""),
            (Target::clang, RandomC("-Os"), ""),
            (Target::gcc, RandomAssembly(|seed| arm32::assembly_loop::generate(seed, Unit::Vfp)), "--expand-mlx all"),
        ],
    );
}

#[test]
fn cortex_m55() {
    check(
        M55,
        &[
            (Target::clang, Kernels(HELIUM, "-O2"), ""),
            (Target::gcc, Kernels(CONTROL, "-Os"), "--passes hardware-loops"),
            (Target::gcc, RandomC("-O2"), "--expander peel"),
            (Target::gcc, RandomAssembly(|seed| arm32::assembly_loop::generate(seed, Unit::Helium)), ""),
        ],
    );
}

#[test]
fn cortex_a9() {
    check(
        A9_ARM,
        &[
            (Target::gcc, Kernels(SIGNAL, "-O2"), "--expand-mlx all --passes expand-mlx,schedule"),
            (Target::clang, Kernels(NEON, "-O2"), ""),
            (Target::gcc, RandomC("-O3 -ffast-math"), "--expand-mlx all"),
            (Target::gcc, RandomAssembly(|seed| arm32::assembly_loop::generate(seed, Unit::Neon)), "--expander peel"),
        ],
    );
}

#[test]
fn nests_on_aarch64() {
    let passes = "--passes promote,unroll-and-jam";
    check(AARCH64, &[(Target::gcc, Kernels(NESTS, "-O2"), passes), (Target::clang, RandomNests("-O1"), passes)]);
}

#[test]
fn nests_on_cortex_m7() {
    let passes = "--passes promote,unroll-and-jam";
    // A nest runs long on the board.
    check_some(
        DEFAULT_CASES / 2,
        M7,
        &[(Target::gcc, RandomNests("-O2"), passes), (Target::clang, Kernels(NESTS, "-O1"), passes)],
    );
}
