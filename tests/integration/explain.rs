//! `loopwright explain`, remarks and `--bisect`.

use std::fs;
use std::process::Command;

use crate::harness::{AARCH64, Scratch, loopwright, optimize, probed_page, stdout_of};
use crate::traps::{Trap, WORK, counted};

const SOURCE: &str = "float sum(const float *a, int n) {
    float s = 0;
    for (int i = 0; i < n; i++) s = s * 0.5f + a[i]; // <img src=x onerror=document.title='lost'> &amp;
    return s;
}
void gather(int *out, const int *in, const int *table, int n) {
    for (int i = 0; i < n; i++) out[i] = table[in[i]] * 77 * in[i];
}
";

/// A folder with `k.c` and `k.s`.
fn compiled() -> Scratch {
    let files = Scratch::new();
    let mut gcc = AARCH64.platform.gcc();
    stdout_of(gcc.args(["-O2", "-g", "-S"]).arg(files.write("k.c", SOURCE)).arg("-o").arg(files.path("k.s")));
    files
}

fn run(files: &Scratch, arguments: &str) -> String {
    stdout_of(loopwright().current_dir(files.path("")).args(arguments.split(' ')).args([
        "--cpu",
        "cortex-a55",
        "--assume-ordinary",
    ]))
}

#[test]
fn a_recurrence_is_named_and_advice_is_what_the_option_gives() {
    let files = compiled();
    let text = run(&files, "explain k.s");
    let (sum, gather) = text.split_once("\ngather, line").unwrap();
    let recurrence = sum.split("recurrence  ").nth(1).unwrap().split("unit use").next().unwrap();
    assert!(recurrence.starts_with("4.0 cycles") && recurrence.contains(": fmadd s0, s0"), "{text}");
    assert!(sum.contains("k.c:3\n") && sum.contains("s = s * 0.5f + a[i];") && !sum.contains("advice"), "{text}");

    let assembly = fs::read_to_string(files.path("k.s")).unwrap();
    let cycles = |flags: &str| optimize(&assembly, flags).loop_in("gather").cycles_after;
    let promised =
        format!("with --assume-no-alias, would give {:.1} cycles, not", cycles("--assume-no-alias").unwrap());
    assert!(gather.contains("`restrict` on the pointers in x") && gather.contains(&promised), "{text}");
    assert!(gather.contains("memory order") && gather.contains("integer registers at once"), "{text}");
    assert!(!run(&files, "explain k.s --function sum").contains("gather"));
}

#[test]
fn the_page_sorts_in_chromium_and_text_stays_text() {
    let files = compiled();
    run(&files, "explain k.s --html page.html --dot graph.dot");
    let probe = "<script>const order = () => [...document.querySelectorAll('tbody a')].map(it => it.textContent).join();
        const click = () => { document.querySelector('th button').click(); return order(); };
        const colours = new Set([...document.querySelectorAll('svg g rect')].map(it => getComputedStyle(it).fill));
        document.body.textContent = ['FOUND', order(), click(), click(), document.images.length, document.title,
            document.body.textContent.includes(`<img src=x onerror=document.title='lost'> &amp;`), colours.size > 2,
            document.querySelectorAll('.edge.critical').length > 1, performance.getEntriesByType('resource').length].join('|');
        </script></body>";
    let found = probed_page(&files, "page.html", probe);
    assert!(found.contains("FOUND|sum,gather|gather,sum|sum,gather|0|Loops of k.s|true|true|true|0"), "{found}");

    let drawn = stdout_of(Command::new("dot").arg("-Tsvg").arg(files.path("graph.dot")));
    assert!(drawn.contains("fmadd s0, s0") && drawn.contains("stroke=\"red\""));
}

#[test]
fn llvm_reads_the_remarks() {
    let files = compiled();
    run(&files, "opt k.s -o out.s --remarks remarks.yaml --function gather --assume-no-alias");
    let tool = |arguments: &str| {
        stdout_of(Command::new("llvm-remarkutil-22").args(arguments.split(' ')).current_dir(files.path("")))
    };
    tool("yaml2bitstream remarks.yaml -o remarks.bin");
    let again = tool("bitstream2yaml remarks.bin");
    let (missed, passed) = again.split_once("--- !Passed").unwrap();
    assert!(missed.starts_with("--- !Missed") && missed.contains("not-asked") && missed.contains("Line: 3"), "{again}");
    assert!(passed.contains("Function:        gather") && passed.contains("CyclesAfter"), "{again}");
}

#[test]
fn bisect_applies_the_first_rewrites_as_they_are() {
    let body = format!("{}; ret", counted(WORK));
    let trap = Trap::default().with_words("one", &body).with_words("two", &body);
    let all = trap.optimize("");
    let first = trap.check_with("--bisect 1");
    let none = trap.optimize("--bisect 0");
    assert_eq!((first.function("one"), &none.text), (all.function("one"), &trap.text()));
    first.declined("two", &["bisect"]);
    assert_eq!(trap.optimize("--bisect 2").text, all.text);
}
