//! Nests are jammed and values kept in registers, with the same results, and the reports tell of them.

use crate::harness::target::{M7, M55, NO_PROMISE};
use crate::harness::{AARCH64, Baseline, Calls, Optimized, Scratch, Subject, Target, loopwright, stdout_of};
use crate::random::GROWTH;

const SOURCE: &str = include_str!("c/nests.c");

fn passes<'a>(optimized: &'a Optimized, function: &'a str) -> impl Iterator<Item = &'a str> {
    let own = optimized.report.loops.iter().filter(move |found| found.function == function);
    own.filter_map(|found| Some(&*found.rewrite.as_ref()?.pass))
}

fn checked(target: Target) -> Optimized {
    let assembly = target.gcc().compile(SOURCE, "-O2");
    let table = Subject::table_of_kernels(target, SOURCE);
    let optimized = target.optimize(&assembly, GROWTH);
    Baseline::record(&assembly, target.gcc(), &table, Calls::default()).assert_matches(&optimized);
    optimized
}

#[test]
fn sums_are_interleaved_unless_one_needs_another() {
    for target in [AARCH64, M7] {
        let optimized = checked(target);
        let is_jammed = |name: &str| passes(&optimized, name).any(|pass| pass == "unroll-and-jam");
        for name in ["filter", "columns", "window", "delay_line", "transposed", "butterflies"] {
            assert!(is_jammed(name), "{}: {}", target.cpu, optimized.describe(name));
        }
        assert!(!is_jammed("running_rows"), "{}", target.cpu);
        assert!(passes(&optimized, "state_in_memory").eq(["promote"]), "{}", optimized.describe("state_in_memory"));

        for outer in optimized.report.loops.iter().filter(|found| found.is_jammed()) {
            assert!(1.3 * outer.cycles_after.unwrap() < outer.cycles_before.unwrap(), "{}", outer.function);
        }
    }
}

#[test]
fn a_nest_whose_guards_cost_short_calls_too_much_says_so() {
    let assembly = M7.gcc().compile(SOURCE, "-O2");
    let says_so = |arguments: &str| {
        let optimized = M7.optimize(&assembly, &format!("--function butterflies {GROWTH} {arguments}"));
        let mut remarks = optimized.report.loops.iter().filter_map(|found| found.remark.as_ref());
        remarks.any(|remark| remark.message.contains("calls with few trips"))
    };
    assert!(says_so("--expected-trips 6"));
    assert!(!says_so("--expected-trips 100"));
}

#[test]
fn a_jammed_kernel_is_a_hardware_loop() {
    let optimized = checked(M55);
    let jammed = optimized.report.loops.iter().filter(|found| found.is_jammed());
    assert!(jammed.filter_map(|found| found.rewrite.as_ref()).any(|rewrite| rewrite.hardware_loop));
}

#[test]
fn memory_that_may_be_volatile_keeps_its_accesses() {
    let assembly = AARCH64.gcc().compile(SOURCE, "-O2");
    for arguments in [NO_PROMISE, "--keep-memory-order"] {
        let optimized = AARCH64.optimize(&assembly, arguments);
        let mut rewrites = optimized.report.loops.iter().filter_map(|found| found.rewrite.as_ref());
        assert!(rewrites.all(|rewrite| !["promote", "unroll-and-jam"].contains(&&*rewrite.pass)), "{arguments}");
    }
}

#[test]
fn explain_shows_a_nest_as_a_whole_and_tries_advice_for_it() {
    let files = Scratch::new();
    let input = files.write("nests.s", AARCH64.gcc().compile(SOURCE, "-O2"));
    let outer_loop = |arguments: &str| {
        let arguments = format!("--cpu cortex-a55 --function filter {arguments}");
        let text = stdout_of(loopwright().arg("explain").arg(&input).args(arguments.split_whitespace()));
        text.split("\n\n").find(|part| part.contains("at depth 1")).unwrap().to_owned()
    };
    let jammed = outer_loop("--assume-ordinary");
    for part in ["achievable, with 22 trips of the innermost loop", "holds the loop at line", "unrolled and jammed"] {
        assert!(jammed.contains(part), "{jammed}");
    }
    let cramped = outer_loop("--assume-ordinary --max-bytes 100");
    assert!(cramped.contains("more room, from --max-growth or --max-bytes, would give"), "{cramped}");
    let unpromised = outer_loop("");
    assert!(unpromised.contains("cycles with ordinary memory"), "{unpromised}");
}
