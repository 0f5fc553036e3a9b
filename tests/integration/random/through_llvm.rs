//! The random C loops and nests as LLVM IR: clang prints it, we rewrite it, and clang's back end takes it from there.

use std::process::Command;

use loopwright::{Cpu, Expander, Options, Report};

use super::{announce, batches, c_loop, c_nest};
use crate::harness::target::M7;
use crate::harness::{AARCH64, Baseline, Calls, Scratch, Subject, Target, stdout_of};

const NO_PASSES: &str = "-Xclang -disable-llvm-passes";

fn definition<'a>(module: &'a str, name: &str) -> &'a str {
    let definitions = module.split("\ndefine ").filter_map(|text| text.split("\n}").next());
    definitions.into_iter().find(|text| text.contains(&format!("@{name}("))).unwrap_or_default()
}

/// The IR keeps `restrict`, so with `disjoint_only` off no kernel may have it.
fn compare(target: Target, source: &str, flags: &str, disjoint_only: bool, options: &Options) -> Report {
    let source = if disjoint_only { source.into() } else { source.replace("RESTRICT_KERNEL", "KERNEL") };
    let mut module = target.clang().compile(&source, &format!("{flags} -emit-llvm"));
    if flags.contains(NO_PASSES) {
        let scratch = Scratch::new();
        let input = scratch.write("input.ll", &module);
        module = stdout_of(Command::new("opt-22").args(["-S", "-passes=mem2reg,simplifycfg"]).arg(input));
    }
    let assembly = |module: &str| target.clang().compile(module, &format!("-x ir -O1 {NO_PASSES} -w"));
    let table = Subject::table_of_kernels(target, &source);
    let calls = Calls { disjoint_only, ignores_status: true, ..Calls::default() };
    let baseline = Baseline::record(&assembly(&module), target.clang(), &table, calls);

    let optimized = loopwright::optimize(module.as_bytes(), options).unwrap();
    let report = optimized.report;
    let output = String::from_utf8(optimized.output).unwrap();
    assert!(!report.to_json().contains("internal-error"), "{report}");

    let differences = baseline.differences(&assembly(&output)).unwrap();
    let shown = |(name, what): (&String, _)| {
        format!("{name}: {what}\n{}\n{}", definition(&module, name), definition(&output, name))
    };
    assert!(differences.is_empty(), "{}", differences.iter().map(shown).collect::<String>());
    report
}

/// LLVM IR leaves the bits of a NaN open, and the runner compares them.
fn has_no_floats(kernel: &str) -> bool {
    !kernel.contains("float_bits")
}

fn check(target: Target, default_cases: u64, flags: &str, disjoint_only: bool, adjust: impl Fn(&mut Options)) {
    let mut options = Options::default();
    options.cpu = Cpu::named("vliw").ok();
    adjust(&mut options);
    for seeds in batches(default_cases) {
        announce(&seeds);
        let kernels: String = seeds.clone().map(c_loop::generate).filter(|it| has_no_floats(it)).collect();
        let source = format!("#include \"subject.h\"\n{kernels}");
        let report = compare(target, &source, &format!("{flags} {}", c_loop::FLAGS), disjoint_only, &options);
        assert!(seeds.end - seeds.start < super::TELLING || 4 * report.changed() > report.loops(), "{report}");
    }
}

/// Every loop is marked, so where an outer one cannot be jammed, the next within it has its turn.
fn check_nests(target: Target, default_cases: u64, flags: &str, disjoint_only: bool) {
    const MARKS: [&str; 5] = ["(2)", "(4)", "(3)", "", "(8)"];
    for seeds in batches(default_cases) {
        announce(&seeds);
        let plain = c_nest::file(seeds.clone().filter(|&seed| has_no_floats(&c_nest::file([seed].into_iter()))));
        let mut source = String::new();
        for (piece, mark) in plain.split_inclusive("for (").zip(MARKS.iter().cycle()) {
            source += &piece.replace("for (", &format!("_Pragma(\"unroll_and_jam{mark}\") for ("));
        }
        let flags = format!("{flags} -w -fno-unroll-loops -fno-vectorize");
        let report = compare(target, &source, &flags, disjoint_only, &Options::default());
        println!("{} nests jammed in {} functions", report.changed(), source.matches("KERNEL(").count());
        assert!(seeds.end - seeds.start < super::TELLING || report.changed() > 0, "{report}");
    }
}

#[test]
fn nests_on_arrays_that_overlap_are_jammed() {
    check_nests(AARCH64, 20, "-O2 -g", false);
}

#[test]
fn nests_for_32_bits_that_test_at_the_top_are_jammed() {
    check_nests(M7, 20, &format!("-O1 {NO_PASSES}"), true);
}

#[test]
fn vectorized_loops_are_pipelined() {
    check(AARCH64, 40, "-O2 -g", true, |options| options.expander = Some(Expander::Both));
}

#[test]
fn loops_on_arrays_that_overlap_are_pipelined() {
    check(AARCH64, 40, "-O1", false, |_| {});
}

#[test]
fn loops_for_32_bits_are_unrolled_and_pipelined() {
    check(M7, 30, "-Oz", false, |options| {
        options.expander = Some(Expander::Direct);
        options.unroll_all = true;
        options.unroll_factor = Some(2);
    });
}
