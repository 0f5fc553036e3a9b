//! Hardware loops in control flow that is written by hand.

use crate::hardware_loops::{converted, in_form};
use crate::harness::Rewritten;
use crate::tools;

const SHAPES: &str = include_str!("hardware_loops.ll");

fn definition<'a>(module: &'a str, function: &str) -> &'a str {
    module.split(&format!("define i32 @{function}(")).nth(1).and_then(|rest| rest.split("\n}").next()).unwrap()
}

#[test]
fn the_counter_is_stepped_once_on_each_trip() {
    let expected = tools::run(SHAPES);
    for form in ["force,nested,guard,bitwidth=64", "force,nested,phi,guard,bitwidth=64"] {
        let rewritten = converted(SHAPES, form, &expected, tools::run);
        for function in ["only_counts", "other_guard", "two_ways_in", "from_null", "odd_stride"] {
            assert_eq!(rewritten.outcomes(function), ["hardware-loops"], "{function}");
        }
        assert_eq!(rewritten.outcomes("handed_on"), ["hardware-loops"; 2]);
        for function in ["tested_inside", "tangled"] {
            assert_eq!(definition(&rewritten.text, function), definition(SHAPES, function));
        }
    }
}

#[test]
fn only_what_served_the_test_goes() {
    let rewritten = Rewritten::valid(SHAPES, &in_form("force,guard"));
    let new = definition(&rewritten.text, "only_counts");
    let lost = definition(SHAPES, "only_counts").lines().filter(|line| !new.contains(line));
    let lost: Vec<&str> = lost.filter_map(|line| line.split_whitespace().next()).collect();
    assert_eq!(lost, ["%none", "br", "%i", "%next", "%more", "br"], "{new}");
    assert!(new.contains("@llvm.test.set.loop.iterations.i32(i32 %n)"), "{new}");
    assert!(definition(&rewritten.text, "other_guard").contains("@llvm.set.loop.iterations.i32(i32 %n)"));
}

#[test]
fn a_hardware_loop_is_left_alone_and_keeps_its_counter() {
    let source = "void f(int *p, int n) { for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) p[j] += i; }";
    let module = tools::compile("clang-22", source, &["-O1", "-fno-unroll-loops"]);
    let once = Rewritten::valid(&module, &in_form("force"));
    let twice = Rewritten::valid(&once.text, &in_form("force,phi"));
    assert_eq!((twice.outcomes("f"), &twice.text), (vec!["nested".into(), "in-hardware".into()], &once.text));
    assert_eq!(Rewritten::valid(&once.text, &in_form("force,nested")).outcomes("f"), ["hardware-loops", "in-hardware"]);

    // The inner loop is too long for eight bits, so the outer one has the counter first.
    let module = tools::compile("clang-22", &source.replace("i < n", "i < 200"), &["-O1", "-fno-unroll-loops"]);
    let outer = Rewritten::valid(&module, &in_form("force,bitwidth=8"));
    assert_eq!(Rewritten::valid(&outer.text, &in_form("force")).outcomes("f"), ["in-hardware", "nested"]);
}
