//! Functions with EHABI tables save registers too, and can still be unwound.

use std::process::Command;

use crate::harness::target::{A7_ARM, A7_THUMB, M7};
use crate::harness::{Scratch, instructions, loopwright, stdout_of};

const MIXING: &str = "for (int i = 0; i < n; i++) out[i] = ((a[i] * gain + 1) * b[i] ^ a[i] >> 3) * gain + b[i];";

fn library() -> String {
    format!(
        "void check(int); struct Guard {{ ~Guard(); }};
         extern \"C\" void leaf(int *out, const int *a, const int *b, int gain, int n) {{ {MIXING} }}
         extern \"C\" void passes(int *out, const int *a, const int *b, int gain, int n) {{ check(0); {MIXING} check(*out); out[1]++; }}
         extern \"C\" void cleans(int *out, const int *a, const int *b, int gain, int n) {{ Guard guard; check(0); {MIXING} check(*out); }}"
    )
}

/// Throws from before and after each loop, and unwinds from a fault within the two that have no handlers. Its own values
/// are in the registers that a callee saves.
const MAIN: &str = "#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <sys/mman.h>
#include <unwind.h>
typedef void Kernel(int *, const int *, const int *, int, int);
extern \"C\" Kernel leaf, passes, cleans;
struct Guard { ~Guard(); };
static int calls_left, cleaned, out[300], in[300];
Guard::~Guard() { cleaned++; }
void check(int value) { if (calls_left-- == 0) throw value; }

static sigjmp_buf back;
static void *returns_to;
static _Unwind_Reason_Code visit(_Unwind_Context *frame, void *is_found) {
    *(bool *)is_found |= (_Unwind_GetIP(frame) | 1) == ((_Unwind_Ptr)returns_to | 1);
    return _URC_NO_REASON;
}
static void on_fault(int) { bool is_found = false; _Unwind_Backtrace(visit, &is_found); siglongjmp(back, 1 + is_found); }
__attribute__((noinline)) void call(Kernel *kernel, const int *a) {
    returns_to = __builtin_return_address(0);
    kernel(out, a, in, 3, 200);
    __asm__ volatile(\"\");
}

int main(int count, char **) {
    for (int i = 0; i < 300; i++) in[i] = i + 1;
    static Kernel *const throwing[] = {passes, cleans};
    for (Kernel *kernel : throwing)
        for (int calls = 0; calls < 3; calls++) {
            int a = count * 3, b = count * 5, c = count * 7, d = count * 11, e = count * 13, thrown = -1;
            double f = count * 0.5, g = count * 0.25;
            __asm__ volatile(\"\" : \"+r\"(a), \"+r\"(b), \"+r\"(c), \"+r\"(d), \"+r\"(e), \"+w\"(f), \"+w\"(g));
            calls_left = calls;
            try { kernel(out, in, in + 1, 3, 200); } catch (int value) { thrown = value; }
            printf(\"%d %d %d %d %d %g %g %d %d %d\\n\", a, b, c, d, e, f, g, thrown, cleaned, out[199]);
        }

    char *pages = (char *)mmap(0, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + 4096, 4096, PROT_NONE);
    signal(SIGSEGV, on_fault);
    calls_left = -1;
    static Kernel *const faulting[] = {leaf, passes};
    for (volatile int round = 0; round < 40; round = round + 1) {
        int outcome = sigsetjmp(back, 1);
        if (outcome) printf(outcome == 2 ? \"found \" : \"LOST \");
        else call(faulting[round % 2], (int *)(pages + 4096) - 60 - round / 2);
    }
}
";

#[test]
fn exceptions_and_backtraces_get_through() {
    let files = Scratch::new();
    let compiler = || Command::new("arm-linux-gnueabihf-g++");
    stdout_of(compiler().args(["-O2", "-c"]).arg(files.write("main.cpp", MAIN)).arg("-o").arg(files.path("main.o")));
    for toolchain in [A7_THUMB.gcc(), A7_ARM.gcc(), A7_THUMB.clang()] {
        let flags = "-x c++ -O2 -fno-unroll-loops -fno-tree-vectorize -funwind-tables";
        let optimized = toolchain.launch(&library(), flags, "--strict --max-growth 100");
        for name in ["leaf", "passes", "cleans"] {
            assert!(!optimized.expansion(name).saved_registers.is_empty(), "{}", optimized.describe(name));
        }
        let run = |text: &str| {
            let object = toolchain.assemble(text, &files, "library").unwrap();
            stdout_of(compiler().arg(files.path("main.o")).arg(object).arg("-o").arg(files.path("program")));
            stdout_of(&mut toolchain.target.platform.qemu(&files.path("program"), &[]))
        };
        let expected = run(&optimized.input);
        assert!(expected.ends_with(&"found ".repeat(40)), "{expected}");
        assert_eq!(run(&optimized.text), expected);
    }
}

#[test]
fn tables_cost_no_speed_and_the_checker_reads_them() {
    let source = format!("void f(int *out, const int *a, const int *b, int gain, int n) {{ {MIXING} }}");
    let [plain, with_table] =
        ["", "-funwind-tables"].map(|flag| M7.gcc().launch(&source, &format!("-O2 {flag}"), "--strict"));
    let unlabelled = |text: &str| Vec::from_iter(instructions(text).into_iter().filter(|it| !it.contains(".L")));
    assert_eq!(unlabelled(&plain.text), unlabelled(&with_table.text));

    let files = Scratch::new();
    let before = files.write("before.s", &with_table.input);
    let is_proved = |text: &str| {
        let mut verify = loopwright();
        verify
            .arg("verify")
            .arg(&before)
            .arg(files.write("after.s", text))
            .arg("--assume-ordinary")
            .output()
            .unwrap()
            .status
            .success()
    };
    assert!(is_proved(&with_table.text));
    // Each step in turn is left out: the function's own in each of its entries, and ours.
    let steps: Vec<usize> = with_table.text.match_indices("\t.save").map(|(at, _)| at).collect();
    assert!(steps.len() >= 4, "{}", with_table.text);
    for at in steps {
        assert!(
            !is_proved(&format!("{}@{}", &with_table.text[..at], &with_table.text[at..])),
            "{}",
            &with_table.text[at..]
        );
    }
}
