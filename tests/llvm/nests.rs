//! Unroll-and-jam, as `llvm.loop.unroll_and_jam.*` asks for it.

use loopwright::{Options, Pass};

use crate::harness::Rewritten;
use crate::tools;

const FOUR: &str = "unroll_and_jam.count\", i32 4";

/// A product of a matrix and a vector whose outer loop has these properties, and a `main` that runs it on 12 rows.
fn nest(properties: &[&str]) -> String {
    let list: String = (0..properties.len()).map(|index| format!(", !{}", index + 1)).collect();
    let nodes = (1..).zip(properties).map(|(number, property)| format!("!{number} = !{{!\"llvm.loop.{property}}}\n"));
    format!(
        r#"target datalayout = "e-i64:64"
@text = constant [8 x i8] c"%d %ld\0A\00"
@results = global [12 x i32] zeroinitializer
@data = global [12 x i32] [i32 3, i32 1, i32 4, i32 1, i32 5, i32 9, i32 2, i32 6, i32 5, i32 3, i32 5, i32 8]
declare i32 @printf(ptr, ...)
declare void @g()

define i32 @f(ptr %out, ptr %a, i64 %rows, i64 %columns) {{
entry:
  br label %outer
outer:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %cell = getelementptr inbounds i32, ptr %out, i64 %i
  br label %inner
inner:
  %j = phi i64 [ 0, %outer ], [ %j.next, %inner ]
  %place = getelementptr inbounds i32, ptr %a, i64 %j
  %x = load i32, ptr %place, align 4
  %row = trunc i64 %i to i32
  %term = mul i32 %x, %row
  %old = load i32, ptr %cell, align 4
  %sum = add i32 %old, %term
  store i32 %sum, ptr %cell, align 4
  ; more
  %j.next = add nuw nsw i64 %j, 1
  %again = icmp ult i64 %j.next, %columns
  br i1 %again, label %inner, label %latch
latch:
  %i.next = add nuw nsw i64 %i, 1
  %goes.on = icmp ult i64 %i.next, %rows
  br i1 %goes.on, label %outer, label %done, !llvm.loop !0
done:
  ret i32 %sum
}}

define i32 @main() {{
  %last = call i32 @f(ptr @results, ptr @data, i64 12, i64 7)
  %two = load i64, ptr getelementptr (i32, ptr @results, i64 5), align 4
  call i32 (ptr, ...) @printf(ptr @text, i32 %last, i64 %two)
  ret i32 0
}}
!0 = distinct !{{!0{list}}}
{}"#,
        String::from_iter(nodes)
    )
}

/// The factor of the outer loop, or why it is left as it is.
fn outcome(module: &str, options: &Options) -> Result<u64, String> {
    let rewritten = Rewritten::unchecked(module, options);
    let outer = &rewritten.loops[0];
    assert_eq!(rewritten.text == module, outer["rewrite"].is_null(), "{outer}");
    outer["rewrite"]["unroll"].as_u64().ok_or_else(|| outer["remark"]["message"].to_string())
}

#[test]
fn metadata_choose_the_factor() {
    let enable = "unroll_and_jam.enable\"";
    for (properties, expected) in [
        (&[][..], None),
        (&[enable], Some(4)),
        (&["unroll_and_jam.count\", i32 3"], Some(3)),
        (&["unroll_and_jam.count\", i32 32"], Some(32)),
        (&["unroll_and_jam.count\", i32 33"], None),
        (&[enable, "unroll_and_jam.count\", i32 1"], None),
        (&[FOUR, "unroll_and_jam.disable\""], None),
        (&[FOUR, "disable_nonforced\""], Some(4)),
        (&["disable_nonforced\""], None),
    ] {
        assert_eq!(outcome(&nest(properties), &Options::default()).ok(), expected, "{properties:?}");
    }
    assert_eq!(outcome(&nest(&[enable]).replace("%i.next, %rows", "%i.next, 3"), &Options::default()), Ok(2));

    let mut options = Options::default();
    options.passes = Some(vec![Pass::Unroll]);
    assert!(outcome(&nest(&[FOUR]), &options).is_err());
}

#[test]
fn the_new_nest_does_the_work() {
    let expected = tools::run(&nest(&[]));
    for (factor, takes_all) in [(3, true), (4, true), (5, false)] {
        let module = nest(&[&format!("unroll_and_jam.count\", i32 {factor}")]);
        let jammed = Rewritten::valid(&module, &Options::default());
        assert_eq!(tools::run(&jammed.text), expected);
        let with_broken_original = jammed.text.replace("%sum = add", "%sum = sub");
        assert_eq!(tools::run(&with_broken_original) == expected, takes_all, "{}", jammed.text);
    }
}

#[test]
fn a_nest_that_is_left_has_its_reason() {
    let wraps = "%big = mul i32 %row, 1000000000\n %wide = sext i32 %big to i64";
    for (changes, expected) in [
        (&[("; more", "call void @g()")][..], "a call"),
        (&[("; more", "fence seq_cst")], "barrier"),
        (&[("%x = load", "%x = load volatile")], "is volatile"),
        (&[("i32, ptr %place,", "atomic i32, ptr %place monotonic,")], "atomic"),
        (&[("ptr %out, i64 %i", "ptr %out, i64 0")], "the one before"),
        (&[("; more", "%far = getelementptr i8, ptr %a, i32 %x\n store i8 0, ptr %far")], "an address"),
        (&[("ult i64 %j.next, %columns", "ult i32 %x, 5")], "no count"),
        (&[("%i.next, %rows", "%i.next, 3")], "fewer trips"),
        (&[("%i.next, %rows", "%i.next, 12"), ("; more", wraps)], "wrap"),
        (&[("label %inner, label %latch", "label %latch, label %latch"), (", [ %j.next, %inner ]", "")], "no other"),
        (&[("%j.next, %columns", "%j.next, -9223372036854775808")], "wrap"),
        (&[("e-i64:64", "e-p:16:16")], "32 bits"),
    ] {
        let module = changes.iter().fold(nest(&[FOUR]), |module, (old, new)| module.replace(old, new));
        let message = outcome(&module, &Options::default()).unwrap_err();
        assert!(message.contains(expected), "{changes:?}: {message}");
    }
}

#[test]
fn noalias_needs_no_overlap_test() {
    let plain = nest(&[FOUR]);
    for (module, tests) in [(plain.replace("(ptr %out", "(ptr noalias %out"), 0), (plain, 1)] {
        let jammed = Rewritten::same(&module, &Options::default());
        assert_eq!(jammed.loops[0]["rewrite"]["overlap_tests"], tests);
        assert_eq!(jammed.lines("ptrtoint").len(), 2 * tests);
    }
}

#[test]
fn new_code_makes_no_poison_and_keeps_provenance() {
    let module = nest(&[FOUR]).replace("ptr %a, i64 %rows", "ptr noundef %a, i64 %rows");
    let jammed = Rewritten::valid(&module, &Options::default());
    for word in ["nsw", "inbounds", "inttoptr"] {
        assert_eq!(jammed.text.matches(word).count(), module.matches(word).count(), "{word}");
    }
    let mut frozen: Vec<&str> = jammed.lines("freeze").iter().filter_map(|line| line.rsplit(' ').next()).collect();
    frozen.sort_unstable();
    assert_eq!(frozen, ["%columns", "%out", "%rows"]);
}

#[test]
fn copies_claim_only_what_all_their_accesses_do() {
    let module = nest(&[FOUR]).replace(
        "%old = load i32, ptr %cell, align 4",
        "%old = load i32, ptr %cell, align 2, !range !{i32 0, i32 9999}",
    );
    let jammed = Rewritten::same(&module, &Options::default());
    assert_eq!(jammed.lines("!range").len(), 1);
    let stores = jammed.lines("store i32 %v.");
    assert!(stores.len() == 4 && stores.iter().all(|store| store.ends_with("align 2")), "{stores:?}");
}

#[test]
fn the_new_loops_are_then_unrolled_as_marked() {
    let module = nest(&[FOUR]).replace("label %inner, label %latch", "label %inner, label %latch, !llvm.loop !8")
        + "!8 = distinct !{!8, !9}\n!9 = !{!\"llvm.loop.unroll.count\", i32 2}\n";
    let rewritten = Rewritten::same(&module, &Options::default());
    assert_eq!(rewritten.outcomes("f"), ["unroll-and-jam", "remainder 2"]);
    assert_eq!(Rewritten::unchecked(&rewritten.text, &Options::default()).text, rewritten.text);
}

/// With `passes`, LLVM's own do no more than make SSA values, so the loops test at their tops.
fn check_compiled(clang: &str, flags: &[&str], passes: Option<&str>, factor: u32) {
    let mark = format!("-DJAM=_Pragma(\"unroll_and_jam({factor})\")");
    let flags = [flags, &[&mark, "-fwrapv", "-fno-unroll-loops", "-fno-vectorize"]].concat();
    let module = tools::compile(clang, include_str!("nests.c"), &flags);
    let module = passes.map_or(module.clone(), |passes| tools::opt(&module, passes));
    let jammed = Rewritten::same(&module, &Options::default());
    for name in ["matrix_vector", "matrix_product", "fir", "window", "triangle", "guarded_division", "pointers"] {
        assert!(jammed.outcomes(name).contains(&"unroll-and-jam".into()), "{name}: {:#?}", jammed.loops);
    }
    assert_eq!(Rewritten::unchecked(&jammed.text, &Options::default()).text, jammed.text);
}

#[test]
fn optimized_nests_with_debug_records() {
    check_compiled("clang-22", &["-O2", "-g"], None, 4);
}

#[test]
fn nests_that_test_at_the_top() {
    check_compiled("clang-22", &["-O2", "-g", "-Xclang", "-disable-llvm-passes"], Some("mem2reg,simplifycfg"), 3);
}

#[test]
fn nests_with_typed_pointers() {
    check_compiled("clang-14", &["-O1"], None, 2);
}
