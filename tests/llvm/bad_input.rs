//! Malformed text is an error with its place, and nothing makes the reader panic.

use loopwright::{Cpu, Format, Options};

use crate::harness::{Rewritten, every_loop};
use crate::requests::counted;
use crate::tools;

fn as_llvm() -> Options {
    let mut options = every_loop(Some(2));
    options.format = Some(Format::Llvm);
    options
}

#[test]
fn each_fault_has_its_line_and_column() {
    let module = counted("%n", "", &[]);
    for (from, to, place, message) in [
        ("add nuw", "add ?", (10, 15), "`?` starts no token"),
        ("%entry ]", "%entry )", (7, 28), "closes no bracket"),
        ("ret void\n}", "ret void", (2, 32), "never closed"),
        ("declare", "proclaim", (1, 1), "expected a definition"),
        ("  ret void\n", "", (15, 1), "no terminator"),
        ("add nuw", "plus nuw", (10, 11), "`plus` is no instruction"),
        ("add nuw", "add exact", (10, 15), "`add` does not take `exact`"),
        ("add nuw", "fadd", (10, 11), "does not take these types"),
        ("icmp ", "icmp nearly ", (11, 16), "`icmp` does not take `nearly`"),
        ("icmp ", "icmp oeq i32 0, 0 ; ", (11, 16), "expected a predicate"),
        ("%i, 1", "%i, 1.5", (10, 27), "no value of its type"),
        ("ptr %p\n", "ptr 5\n", (8, 30), "no value of its type"),
        ("ret void", "ret i32 0", (15, 3), "not the type that the function returns"),
        ("%i, 1", "%i", (10, 25), "expected `,`"),
        ("%i, 1", "%i, 1x", (10, 27), "expected a number"),
        ("%i, 1", "%j, 1", (10, 23), "`%j` is not defined"),
        ("%i, 1", "%next, 1", (10, 23), "not defined on every path"),
        ("nuw i32", "nuw i64", (7, 33), "another type"),
        ("%more =", "%i =", (11, 3), "defined twice"),
        ("done:", "loop:", (14, 1), "defined twice"),
        ("label %done", "label %gone", (12, 35), "`%gone` is not defined"),
        ("0, %entry", "0, %done", (7, 8), "predecessors"),
        ("!llvm.loop !0", "!llvm.loop !7", (12, 53), "`!7` is not defined"),
        ("ptr %p\n", "ptr @p\n", (8, 30), "`@p` is not defined"),
    ] {
        let broken = module.replacen(from, to, 1);
        assert!(tools::verify(&broken).is_err(), "LLVM takes `{to}`");
        let error = loopwright::optimize(broken.as_bytes(), &as_llvm()).unwrap_err();
        assert_eq!((error.line().unwrap(), error.column().unwrap()), place, "{error}");
        assert!(error.message().contains(message), "{error}");
    }
}

#[test]
fn the_command_exits_with_2() {
    let run = |content: &[u8]| tools::on_file(env!("CARGO_BIN_EXE_loopwright"), &["opt"], content).unwrap_err();
    let said = run(b"define void @f() {\n  ret i32\n}\n");
    assert!(said.contains("exit status: 2") && said.contains("input:2:10: expected a value"), "{said}");
    assert!(run(b"BC\xc0\xde\x35\x14").contains("bitcode"));
}

#[test]
fn numbers_leave_room_for_new_ones() {
    let numbered = |number: u64| {
        let module = counted("%n", "", &[]);
        [module.replace("!0", &format!("!{number}")), module.replace("%n)", &format!("%n, i8 %{number})"))]
    };
    for module in numbered(i32::MAX as u64) {
        assert!(Rewritten::unchecked(&module, &as_llvm()).text != module);
    }
    for module in [1 << 31, u32::MAX.into(), 1 << 32].into_iter().flat_map(numbered) {
        let error = loopwright::optimize(module.as_bytes(), &as_llvm()).unwrap_err();
        assert!(error.message().contains("a number above 2147483647") && error.line().is_some(), "{error}");
    }
}

/// Each would come to gigabytes, in few instructions.
#[test]
fn growth_in_bytes_has_a_limit() {
    let long = "x".repeat(100_000);
    let constant = format!("store volatile [100000 x i8] c\"{long}\", ptr %p");
    let records = format!("#dbg_value(i32 %i, !\"{long}\", !DIExpression(), !0)");
    for body in [constant, records] {
        let module = counted("30000", &body, &[]);
        let rewritten = Rewritten::unchecked(&module, &every_loop(None));
        assert!(rewritten.outcomes("f") == ["growth-limit"] && rewritten.text == module);
    }
}

#[test]
fn deep_nesting_overflows_no_stack() {
    let deep = |open: &str, close: &str| format!("{}i8{}", open.repeat(100_000), close.repeat(100_000));
    let chain: String =
        (0..20_000).map(|it| format!("%t{it} = type {{ %t{0}, %t{0} }}\n", (it + 1) % 20_000)).collect();
    for (ty, definitions) in [(deep("[1 x ", "]"), ""), (deep("{", "}"), ""), ("%t0".into(), &chain)] {
        let body = format!("%q = getelementptr {ty}, ptr %p, i32 %i\nstore i8 0, ptr %q");
        let optimized = loopwright::optimize((counted("%n", &body, &[]) + definitions).as_bytes(), &as_llvm());
        assert_eq!(optimized.unwrap().report.changed(), 1);
    }
    let constant = format!("store volatile i64 {}, ptr %p", deep("add (i64 ", ", i64 1)").replace("i8", "1"));
    let metadata = format!("!1 = {}", deep("!{", "}").replace("i8", ""));
    let module = counted("%n", &constant, &[]).replace("!{!0}", "!{!0, !1}") + &metadata;
    assert_eq!(loopwright::optimize(module.as_bytes(), &as_llvm()).unwrap().report.changed(), 1);
    assert!(loopwright::optimize(format!("declare {} @f()", deep("", "*")).as_bytes(), &as_llvm()).is_err());
}

/// It would take minutes if the time grew with the square of the length.
#[test]
fn a_long_comment_takes_little_time() {
    let body = format!("store i32 1, ptr %p ; Stage-0_Cycle-0 {}", "II ".repeat(500_000));
    let mut options = Options::default();
    (options.cpu, options.expand_schedule) = (Cpu::named("cortex-m55").ok(), true);
    _ = loopwright::optimize(counted("%n", &body, &[]).as_bytes(), &options);
}

/// `LOOPWRIGHT_LLVM_MUTANTS` sets another number of them.
#[test]
fn no_mutant_panics() {
    let source = "int g(int); void f(int *p, int n) { for (int i = 0; i < n; i++) try {
        switch (p[i]) { case 1: p[i] = g(i); break; case 5: return; case 7: n /= g(n); } } catch (int) { p[0]++; } }";
    let module = tools::compile("clang-22", source, &["-x", "c++", "-O2", "-g"]);
    let code = module.find("\ndefine").unwrap()..module.find("\n}").unwrap();
    let words: Vec<&str> = module[code.clone()].split_inclusive([' ', ',', '\n', '(']).collect();
    let (mut rng, mut accepted) = (fastrand::Rng::with_seed(5), 0);
    for _ in 0..std::env::var("LOOPWRIGHT_LLVM_MUTANTS").map_or(2000, |it| it.parse().unwrap()) {
        let (mut mutant, [one, other]) = (words.clone(), [(); 2].map(|()| rng.usize(..words.len())));
        match rng.u8(0..4) {
            0 => drop(mutant.drain(one..words.len().min(one + rng.usize(1..20)))),
            1 => mutant.swap(one, other),
            2 => mutant.insert(one, words[other]),
            _ => {
                mutant[one] = rng
                    .choice(words.iter().filter(|it| it.get(..1) == words[one].get(..1)).collect::<Vec<_>>())
                    .unwrap()
            }
        }
        let mut text = [&module[..code.start], &mutant.concat(), &module[code.end..]].concat().into_bytes();
        if rng.u8(0..8) == 0 {
            text.truncate(rng.usize(..text.len()));
        }
        match loopwright::optimize(&text, &as_llvm()) {
            Ok(optimized) => accepted += optimized.report.changed(),
            Err(error) => assert!(error.line().is_some() && error.column().is_some(), "{error}"),
        }
    }
    assert!(accepted > 0, "no mutant reaches the writer");
}
