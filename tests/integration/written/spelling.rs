//! Text that the assemblers read alike is optimized alike. Each case has a line that bears on the rewrite.

use loopwright::{Cpu, Effort, Options};

const THUMB: &str = ".syntax unified\n.thumb\n.fpu fpv5-d16\nBEFORE\nf:\nSTART
1:  ldr r6, [r1], #4
    mul r6, r6, r4
    eor r6, r6, r6, lsr #7
    INSIDE
    mul r6, r6, r4
    str r6, [r0], #4
    subs r3, r3, #1
    bne 1b
    bx lr\nAFTER\n";
const AARCH64: &str = "BEFORE\nf:\nSTART
1:  ldr s0, [x1], 4
    fmul s0, s0, s0
    fadd s0, s0, s1
    INSIDE
    fmul s0, s0, s0
    str s0, [x0], 4
    subs x3, x3, 1
    b.ne 1b
    ret\nAFTER\n";

/// The template with these lines before the function, at its start, in its loop and after it.
fn filled(template: &str, lines: [&str; 4]) -> String {
    let [before, start, inside, after] = lines;
    template.replace("BEFORE", before).replace("START", start).replace("INSIDE", inside).replace("AFTER", after)
}

/// The lines that the output has and the input lacks, without their comments, and with no numbers in the new labels.
/// They are in lower case, since a copied directive keeps its spelling.
fn added(template: &str, input: &[u8]) -> Vec<String> {
    let mut options = Options::default();
    let cpu = if template == THUMB { "cortex-m7" } else { "cortex-a55" };
    options.cpu = Cpu::named(cpu).ok();
    options.effort = Effort::Fast;
    options.assume_ordinary = true;
    let output = loopwright::optimize(input, &options).unwrap().output;
    let [input, output] = [input, &output].map(String::from_utf8_lossy);
    let new = output.lines().filter(|line| !input.lines().any(|it| it == *line));
    new.filter_map(|line| line.split(['@', '/']).next()?.split(".Llw").next()).map(str::to_lowercase).collect()
}

/// `lines` change what becomes of the loop, and `respell` must not change that again.
#[track_caller]
fn assert_alike(template: &str, lines: [&str; 4], respell: impl Fn(&str) -> Vec<u8>) {
    let input = filled(template, lines);
    let expected = added(template, input.as_bytes());
    assert_ne!(expected, added(template, filled(template, [""; 4]).as_bytes()), "{lines:?} change nothing");
    assert_eq!(added(template, &respell(&input)), expected, "{lines:?}");
}

#[test]
fn directives_and_mnemonics_are_read_in_any_case() {
    let padded = ".rept 480\nmov r0, r0\n.endr\n.ltorg";
    for (template, lines, words) in [
        (THUMB, [".fnstart", "", "", ".fnend"], ".fnstart .fnend"),
        (THUMB, ["", "", "", ".org 64"], ".org"),
        (THUMB, ["", "vldr s0, =0x12345678", "", padded], "vldr"),
        (THUMB, ["", "cbz r2, 2f\nmov lr, pc\nbx r2\n2:", "", ""], "mov"),
        (AARCH64, ["", "", "", "g: .inst 0x04a00000\nret"], ".inst"),
        (AARCH64, [".cfi_startproc", "", "", ".cfi_endproc"], ".cfi_startproc .cfi_endproc"),
    ] {
        let upper = |text: String, word: &str| text.replace(word, &word.to_uppercase());
        assert_alike(template, lines, |input| words.split(' ').fold(input.into(), upper).into());
    }
}

#[test]
fn bytes_that_are_not_utf_8_hide_nothing() {
    let latin_1 = |input: &str| input.chars().map(|character| u8::try_from(character).unwrap()).collect();
    let fence = "@ 3 \"café.c\" 1\n@ 0 \"\" 2";
    assert_alike(THUMB, ["", "", fence, "\t.ident\t\"GCC\""], latin_1);
    // Each is a second way into the loop, which must still lead to the same instructions.
    for (inside, after) in [("café:", "g: b café"), ("middle:", ".data\n.quad /* café */ middle")] {
        let input = latin_1(&filled(AARCH64, ["", "", inside, after]));
        assert_eq!(added(AARCH64, &input), [""; 0], "{after}");
    }
}

#[test]
fn unwind_directives_take_numbers_in_any_base() {
    for offset in ["020", "0X10", "0b10000"] {
        let lines = [".cfi_startproc", ".cfi_def_cfa_offset 16", "", ".cfi_endproc"];
        assert_alike(AARCH64, lines, |input| input.replace("offset 16", &format!("offset {offset}")).into());
    }
}
