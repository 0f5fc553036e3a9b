//! Exits besides the loop's own, whose tests are counted too.

use super::{Trap, WORK};

/// Leaves early where `check` branches, notes the index and the last value, and seems to panic.
/// `x7` is a bound near `n`.
fn checked(bound: &str, before: &str, after: &str) -> String {
    format!(
        "cbz x3, .L_done; and x7, x4, 15; {bound}; mov x8, 0; mov w6, 0; .L_loop:; {before}; {WORK}; {after}; add x8, x8, 1; \
         cmp x8, x3; b.ne .L_loop; .L_done:; ret; .L_out:; stp x8, x6, [x5]; stp x29, x30, [sp, -16]!; bl panic; .L_after:; ldp x29, x30, [sp], 16; ret"
    )
}

#[test]
fn a_check_that_fails_does_so_in_the_same_iteration() {
    let near = "add x7, x7, x3; sub x7, x7, 8";
    let thrice = "add x7, x7, x3; add x7, x7, x3, lsl 1; sub x7, x7, 8";
    Trap::default()
        .with_callee("panic", "ret")
        .with_words("equal", &checked(near, "cmp x8, x7; b.eq .L_out", ""))
        .with_words("ordered", &checked(near, "cmp x8, x7; b.hs .L_out", ""))
        .with_words("signed_and_narrow", &checked(near, "cmp w8, w7; b.gt .L_out", ""))
        .with_words("after_the_store", &checked(near, "", "cmp x8, x7; b.hs .L_out"))
        .with_words("strided", &checked(thrice, "add x9, x8, x8, lsl 1; add x9, x9, 2; cmp x9, x7; b.hs .L_out", ""))
        .with_words("invariant", &checked(near, "cmp x3, x7; b.hi .L_out", ""))
        .with_words(
            "two",
            &checked(&format!("{near}; eor x10, x7, 6"), "cmp x8, x7; b.eq .L_out", "cmp x10, x8; b.ls .L_out"),
        )
        .check_expanded();
}

#[test]
fn the_kernel_has_none_of_the_checks() {
    let text = checked("add x7, x7, x3", "cmp x8, x7; b.hs .L_out", "");
    let optimized = Trap::default().with_callee("panic", "ret").with_words("f", &text).optimize("");
    assert_eq!(optimized.rewrite("f").pass, "pipeline");
    let to_the_exit = |text: &str| text.lines().filter(|line| line.contains("b.hs") && line.contains("out")).count();
    assert_eq!(to_the_exit(&optimized.text), to_the_exit(&optimized.input));
}

#[test]
fn an_exit_that_is_meant_to_be_taken_stays_in_each_copy() {
    let text = checked("lsr x7, x3, 1", "cmp x8, x7; b.hs .L_done", "");
    assert_eq!(Trap::default().with_callee("panic", "ret").with_words("f", &text).check().rewrite("f").pass, "unroll");
}

#[test]
fn many_copies_of_an_unsigned_test_of_a_signed_index_are_proved() {
    let text = "cmp w3, w4; b.le .L_done; .L_loop:; sxtw x6, w2; cmp x1, x6; b.ls .L_done; lsl x7, x6, 2; sub w2, w2, 1; \
                sub w3, w3, 1; cmp w3, w4; strh w5, [x0, x7]; b.gt .L_loop; .L_done:; ret";
    assert!(Trap::default().with_words("f", text).optimize("").rewrite("f").unroll >= 8);
}
