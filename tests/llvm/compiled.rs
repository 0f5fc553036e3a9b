//! What compilers print.

use crate::harness::{Rewritten, every_loop};
use crate::tools;

const SHAPES: &str = include_str!("shapes.c");

/// clang marks every loop `unroll.disable` when it is told not to unroll.
fn rolled(clang: &str, flags: &[&str]) -> String {
    let module = tools::compile(clang, SHAPES, &[flags, &["-fno-unroll-loops", "-fno-vectorize"]].concat());
    module.replace("llvm.loop.unroll.disable", "llvm.loop.mustprogress")
}

#[test]
fn optimized_c_computes_the_same() {
    for (clang, flags) in [("clang-22", &["-O2", "-g"][..]), ("clang-14", &["-O1", "-g", "-fno-discard-value-names"])] {
        let module = rolled(clang, flags);
        let full = Rewritten::same(&module, &every_loop(None));
        assert_eq!(
            ["constant", "up", "switches"].map(|it| full.outcomes(it)),
            [["full 5"], ["not-constant"], ["full 6"]]
        );
        assert!(full.outcomes("triangle").iter().all(|it| it.starts_with("full")), "{:?}", full.outcomes("triangle"));
        let partial = Rewritten::same(&module, &every_loop(Some(3)));
        for function in ["up", "down", "wraps", "wide", "pointers", "touches_device"] {
            assert_eq!(partial.outcomes(function), ["remainder 3"], "{function} by {clang}");
        }
        assert_eq!(partial.outcomes("searches")[0], "exits 3");
        assert_eq!(partial.outcomes("duff")[0], "full 3");
    }
}

#[test]
fn unoptimized_c_is_unrolled_unless_it_is_optnone() {
    let module = rolled("clang-22", &["-O0"]);
    let kept = Rewritten::unchecked(&module, &every_loop(Some(2)));
    assert_eq!((kept.outcomes("up"), kept.text), (vec!["unsupported".into()], module));
    let module = rolled("clang-22", &["-O0", "-Xclang", "-disable-O0-optnone"]);
    assert_eq!(Rewritten::same(&module, &every_loop(Some(2))).outcomes("triangle"), ["exits 2", "exits 2"]);
}

#[test]
fn debug_information_changes_no_code() {
    let code = |flags: &[&str]| {
        let text = Rewritten::valid(&rolled("clang-22", flags), &every_loop(Some(4))).text;
        let instructions = text.lines().filter(|line| line.starts_with("  ") && !line.contains("#dbg_"));
        instructions.map(|line| line.split(", !").next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let target = "--target=thumbv7em-none-eabi";
    assert_eq!(code(&["-O2", target, "-g"]), code(&["-O2", target]));
}

#[test]
fn loops_that_throw_compute_the_same() {
    let source = r#"
        extern "C" int printf(const char *, ...);
        struct Loud { int id; ~Loud() { printf("~%d ", id); } };
        __attribute__((noinline)) int risky(int x) { if (x % 7 == 5) throw x; return x * 3; }
        extern "C" __attribute__((noinline)) int kernel(int n) {
            int total = 0;
            for (int i = 0; i < n; i++) {
                Loud loud{i};
                try { total += risky(i) + risky(total); } catch (int x) { if (x > 40) throw; total ^= x; }
            }
            return total;
        }
        int main() {
            for (int n = 0; n < 14; n++) try { printf("%d\n", kernel(n)); } catch (int x) { printf("threw %d\n", x); }
        }"#;
    let module = tools::compile("clang-22", source, &["-x", "c++", "-O2", "-g"]);
    assert_eq!(Rewritten::same(&module, &every_loop(Some(3))).outcomes("kernel"), ["exits 3"]);
}

#[test]
fn what_rustc_prints_is_unrolled() {
    let source = "
        #[unsafe(no_mangle)]
        pub fn kernel(words: &[String], wide: &mut [u128]) -> Vec<String> {
            wide.iter_mut().for_each(|it| *it = it.wrapping_mul(*it) ^ 5);
            words.iter().filter(|word| word.chars().any(char::is_numeric)).cloned().collect()
        }";
    let flags = ["--edition=2024", "--crate-type=lib", "-O", "-g", "--emit=llvm-ir=-"];
    let module = tools::on_file("rustc", &flags, source).unwrap();
    let unrolled = Rewritten::valid(&module, &every_loop(Some(2)));
    assert!(unrolled.outcomes("kernel").iter().any(|it| it == "exits 2"), "{:?}", unrolled.outcomes("kernel"));
}

/// A loop counts up to an offset, which LLVM folds to a constant too.
#[test]
fn sizes_and_offsets_are_those_of_the_data_layout() {
    let addresses = [
        "{ i8, i64, i16 }, ptr null, i32 3, i32 2",
        "<{ i8, i64 }>, ptr null, i32 2, i32 1",
        "{ i8, [3 x { ptr, i1 }], double }, ptr null, i32 1, i32 1, i8 2, i32 1",
        "{ i16, <3 x float>, i24, fp128 }, ptr null, i32 1, i32 3",
        "{ i8, i128, <16 x i8>, x86_fp80, ptr addrspace(3), half }, ptr null, i32 1, i32 5",
    ];
    for layout in ["e-p:32:32-i64:64-v128:64:128-a:0:32", "e-p3:16:16-i128:128-f80:128", "e-p:16:8-i32:8-f64:32-a:64"] {
        let function = |(index, address)| {
            format!(
                "define i64 @f{index}() {{
                   %p = getelementptr {address}
                   %n = ptrtoint ptr %p to i64
                   br label %loop
                 loop:
                   %i = phi i64 [ 1, %0 ], [ %next, %loop ]
                   %next = add i64 %i, 1
                   %more = icmp ne i64 %i, %n
                   br i1 %more, label %loop, label %done
                 done:
                   ret i64 %n
                 }}\n"
            )
        };
        let module = format!(
            "target datalayout = \"{layout}\"\n{}",
            String::from_iter(addresses.iter().enumerate().map(function))
        );
        let folded = tools::opt(&module, "instsimplify");
        let expected: Vec<&str> = folded.lines().filter_map(|line| line.strip_prefix("  ret i64 ")).collect();
        let loops = Rewritten::unchecked(&module, &every_loop(None)).loops;
        assert_eq!(Vec::from_iter(loops.iter().map(|it| it["trip_count"].to_string())), expected, "{layout}");
    }
}
