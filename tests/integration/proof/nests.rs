//! Values kept in registers and jammed nests, written by hand: right, and with each kind of fault planted.

use super::by_hand::{A55, assert_proved, assert_refused};
use crate::harness::target::NO_PROMISE;

/// The program is proved, and refused with any one of these texts replaced.
#[track_caller]
fn check(right: &str, faults: &[(&str, &str)]) {
    assert_proved(A55, &[right]);
    for (old, new) in faults {
        assert_eq!(right.matches(old).count(), 1, "{old}");
        assert_refused(A55, &[&right.replace(old, new)]);
    }
}

const END: &str = ".Lb: mov x0, 0; mov x1, 0; ret";

fn promoted() -> String {
    format!(
        "lsr x2, x2, 44; cbz x2, .Lb; \
         <|sub x9, x0, x1; add x9, x9, 3; lsl x10, x2, 2; add x10, x10, 3; cmp x9, x10; b.lo .La; \
         ldr w11, [x0]; .Ln: ldr w13, [x1], 4; add w11, w11, w13; subs x2, x2, 1; b.ne .Ln; str w11, [x0]; b .Lb; >\
         .La: ldr w9, [x0]; ldr w12, [x1], 4; add w9, w9, w12; str w9, [x0]; subs x2, x2, 1; b.ne .La; {END}"
    )
}

#[test]
fn a_sum_in_memory_stays_in_a_register() {
    check(
        &promoted(),
        &[
            ("b.lo .La; ", ""),
            ("add x10, x10, 3", "add x10, x10, 2"),
            ("add x9, x9, 3", "add x9, x9, 0"),
            ("lsl x10, x2, 2", "lsl x10, x2, 1"),
            ("str w11, [x0]; ", ""),
            ("str w11, [x0]", "strh w11, [x0]"),
            ("str w11, [x0]", "str w11, [x0]; ldr w9, [x0, 4]; str w9, [x0, 4]"),
            ("ldr w11, [x0]", "mov w11, 0"),
        ],
    );
}

#[test]
fn no_access_is_dropped_from_memory_that_may_be_volatile() {
    assert_refused(&format!("{A55} {NO_PROMISE}"), &[&promoted()]);
    assert_refused(&format!("{A55} --keep-memory-order"), &[&promoted()]);
}

#[test]
fn a_load_serves_the_next_trip_too() {
    check(
        "lsr x2, x2, 44; cbz x2, .Lb; \
         <|ldr w12, [x1]; .Ln: mov w11, w12; ldr w12, [x1, 4]!; mul w11, w11, w12; add w3, w3, w11; \
         subs x2, x2, 1; b.ne .Ln; b .Lb; >\
         .La: ldr w9, [x1]; ldr w10, [x1, 4]!; mul w9, w9, w10; add w3, w3, w9; subs x2, x2, 1; b.ne .La; \
         .Lb: mov w0, w3; mov x1, 0; ret",
        &[
            ("ldr w12, [x1]", "ldr w12, [x1, 4]"),
            ("mov w11, w12; ldr w12, [x1, 4]!", "ldr w12, [x1, 4]!; mov w11, w12"),
            ("b.ne .Ln; ", "b.ne .Ln; ldr w12, [x1, 4]; "),
        ],
    );
}

#[test]
fn two_rows_go_through_one_inner_loop() {
    check(
        &format!(
            "lsr x2, x2, 52; lsr x3, x3, 52; cbz x2, .Lb; cbz x3, .Lb; \
             .La: <|tbnz x3, 0, .Lo; sub x9, x0, x1; add x9, x9, x3, lsl 2; sub x9, x9, 1; lsl x10, x3, 3; add x10, x10, x2, lsl 2; \
             sub x10, x10, 5; cmp x9, x10; b.lo .Lo; \
             .Ln: mov w9, 0; mov w13, 0; mov x10, x2; mov x11, x1; \
             .Lm: ldp w12, w14, [x11]; add x11, x11, 4; add w9, w9, w12; add w13, w13, w14; subs x10, x10, 1; b.ne .Lm; \
             stp w9, w13, [x0], 8; add x1, x1, 8; subs x3, x3, 2; b.ne .Ln; b .Lb; .Lo: >\
             mov w9, 0; mov x10, x2; mov x11, x1; \
             .Lc: ldr w12, [x11], 4; add w9, w9, w12; subs x10, x10, 1; b.ne .Lc; \
             str w9, [x0], 4; add x1, x1, 4; subs x3, x3, 1; b.ne <.La|.Lo>; {END}"
        ),
        &[
            ("b.lo .Lo; ", ""),
            ("sub x10, x10, 5", "sub x10, x10, 6"),
            ("add x10, x10, x2, lsl 2; ", ""),
            ("tbnz x3, 0, .Lo; ", ""),
            ("stp w9, w13", "stp w13, w9"),
            ("mov w13, 0; ", ""),
            ("add x1, x1, 8", "add x1, x1, 4"),
            ("subs x3, x3, 2", "subs x3, x3, 1"),
            ("mov w13, 0; mov x10, x2", "mov w13, 0; add x10, x2, 1"),
        ],
    );
}

/// Each row adds one to a run of elements, and the next row starts so many bytes further on.
#[test]
fn jammed_rows_may_not_meet() {
    let both = |row: u8| {
        format!(
            "lsr x3, x3, 52; cbz x3, .Lb; \
             .La: <|tbnz x3, 0, .Lo; .Ln: mov x10, 16; mov x11, x0; \
             .Lm: ldr w12, [x11]; ldr w14, [x11, {row}]; add w12, w12, 1; add w14, w14, 1; \
             str w12, [x11]; str w14, [x11, {row}]; add x11, x11, 4; subs x10, x10, 1; b.ne .Lm; \
             add x0, x0, {row}; add x0, x0, {row}; subs x3, x3, 2; b.ne .Ln; b .Lb; .Lo: >\
             mov x10, 16; mov x11, x0; \
             .Lc: ldr w12, [x11]; add w12, w12, 1; str w12, [x11], 4; subs x10, x10, 1; b.ne .Lc; \
             add x0, x0, {row}; subs x3, x3, 1; b.ne <.La|.Lo>; {END}"
        )
    };
    assert_proved(A55, &[&both(64)]);
    assert_refused(A55, &[&both(0), &both(62)]);
}

/// Each trip appends to a line of 16 words, so many bytes from its start, and sums over the line.
#[test]
fn no_lane_appends_to_what_an_earlier_one_has_yet_to_read() {
    let both = |newest: u8| {
        format!(
            "lsr x3, x3, 52; cbz x3, .Lb; \
             .La: <|tbnz x3, 0, .Lo; .Ln: sub w12, w3, 1; stp w3, w12, [x0, {newest}]; \
             mov w9, 0; mov w13, 0; mov x10, 16; mov x11, x0; \
             .Lm: ldp w12, w14, [x11]; add x11, x11, 4; add w9, w9, w12; add w13, w13, w14; subs x10, x10, 1; b.ne .Lm; \
             add x11, x0, 65536; stp w9, w13, [x11]; add x0, x0, 8; subs x3, x3, 2; b.ne .Ln; b .Lb; .Lo: >\
             str w3, [x0, {newest}]; mov w9, 0; mov x10, 16; mov x11, x0; \
             .Lc: ldr w12, [x11], 4; add w9, w9, w12; subs x10, x10, 1; b.ne .Lc; \
             add x11, x0, 65536; str w9, [x11]; add x0, x0, 4; subs x3, x3, 1; b.ne <.La|.Lo>; {END}"
        )
    };
    assert_proved(A55, &[&both(60), &both(64)]);
    assert_refused(A55, &[&both(56), &both(0)]);
}

#[test]
fn two_columns_lie_side_by_side_within_a_row() {
    check(
        &format!(
            "lsr x2, x2, 48; lsr x3, x3, 52; cbz x3, .Lb; \
             .La: <|tbnz x3, 0, .Lo; cmp x2, 8; b.lo .Lo; .Ln: mov x10, 16; mov x11, x0; \
             .Lm: stp w10, w10, [x11]; add x11, x11, x2; subs x10, x10, 1; b.ne .Lm; \
             add x0, x0, 8; subs x3, x3, 2; b.ne .Ln; b .Lb; .Lo: >\
             mov x10, 16; mov x11, x0; \
             .Lc: str w10, [x11]; add x11, x11, x2; subs x10, x10, 1; b.ne .Lc; \
             add x0, x0, 4; subs x3, x3, 1; b.ne <.La|.Lo>; {END}"
        ),
        &[("cmp x2, 8; b.lo .Lo; ", ""), ("cmp x2, 8", "cmp x2, 7")],
    );
}

#[test]
fn a_quotient_counts_the_steps_that_fit() {
    check(
        "lsr x2, x2, 52; lsr x3, x3, 52; mov x4, 0; mov w5, 0; cbz x3, .Lb; \
         .La: <|udiv x9, x2, x3; mul x10, x9, x3; cmp x2, x10; b.lo .Lo; add x10, x10, x3; cmp x2, x10; b.hs .Lo; \
         add x9, x9, 1; ldr w11, [x0]; .Ln: ldr w12, [x1, x4]; add w5, w5, w11; eor w5, w5, w12; add x4, x4, x3; \
         subs x9, x9, 1; b.ne .Ln; b .Lb; .Lo: >\
         ldr w11, [x0]; ldr w12, [x1, x4]; add w5, w5, w11; eor w5, w5, w12; add x4, x4, x3; cmp x4, x2; b.ls <.La|.Lo>; \
         .Lb: mov w0, w5; mov x1, 0; ret",
        &[("add x9, x9, 1", "add x9, x9, 2"), ("add x9, x9, 1; ", ""), ("b.ls <", "b.lo <")],
    );
}

/// The count is even, so to set its lowest bit is to add one. That is known only after the guard on the result.
#[test]
fn a_guard_outlasts_what_is_learned_of_its_operand() {
    check(
        &format!(
            "lsr x2, x2, 44; cbz x2, .Lb; \
             <|orr x10, x2, 1; cmp x10, 8; b.hs .La; tbnz x2, 0, .La; sub x9, x0, x1; add x9, x9, 3; cmp x9, 27; b.lo .La; \
             sub x2, x10, 1; ldr w11, [x0]; .Ln: ldr w13, [x1], 4; add w11, w11, w13; subs x2, x2, 1; b.ne .Ln; \
             str w11, [x0]; b .Lb; >\
             .La: ldr w9, [x0]; ldr w12, [x1], 4; add w9, w9, w12; str w9, [x0]; subs x2, x2, 1; b.ne .La; {END}"
        ),
        &[("cmp x10, 8", "cmp x10, 10"), ("cmp x9, 27", "cmp x9, 26"), ("tbnz x2, 0, .La; ", "")],
    );
}

/// With a count of one, all the bits are set that the mask is applied to, and the guard has turned that call away.
#[test]
fn a_guard_outlasts_its_operand_becoming_a_mask() {
    let guard =
        "<|sub w10, w2, 2; and x10, x10, 0xfffffffe; cmp x10, 8; b.hs .La; cmp x2, 1; b.ne .Lc; cbnz x10, .Lb; .Lc: ";
    check(&promoted().replace("<|", guard), &[("b.hs .La; ", "")]);
}

#[test]
fn an_integer_overwrites_a_float() {
    check(
        "lsr x2, x2, 44; cbz x2, .Lb; \
             <|ldr d1, [x0, 8]; .Ln: fadd d0, d0, d1; subs x2, x2, 1; b.ne .Ln; str d0, [x0]; str x3, [x0]; b .Lb; >\
             .La: ldr d2, [x0, 8]; fadd d0, d0, d2; subs x2, x2, 1; b.ne .La; str d0, [x0, 0]; str x3, [x0, 0]; \
             .Lb: movi v1.2d, 0; movi v2.2d, 0; mov x0, 0; mov x1, 0; ret",
        &[
            ("str d0, [x0]; str x3, [x0]", "str x3, [x0]; str d0, [x0]"),
            ("str x3, [x0]; b", "str x4, [x0]; b"),
            ("str x3, [x0]; b", "str w3, [x0]; b"),
            ("str x3, [x0]; b", "b"),
        ],
    );
}

#[test]
fn a_constant_is_made_in_two_halves() {
    check(
        &promoted()
            .replace("str w11, [x0]; b .Lb", "str w11, [x0]; mov w3, 1; movk w3, 2, lsl 16; b .Lb")
            .replace(END, "mov w3, 0x20000; add w3, w3, 1; .Lb: mov x0, x3; mov x1, 0; ret"),
        &[("movk w3, 2", "movk w3, 3")],
    );
}

#[test]
fn a_variable_on_the_stack_gets_its_last_value() {
    check(
        "sub sp, sp, 16; str x4, [sp]; lsr x2, x2, 44; cbz x2, .Lb; \
         <|ldr x11, [sp]; .Ln: ldr x12, [x1], 8; eor x11, x11, x12; subs x2, x2, 1; b.ne .Ln; str x11, [sp]; b .Lb; >\
         .La: ldr x9, [sp]; ldr x10, [x1], 8; eor x9, x9, x10; str x9, [sp]; subs x2, x2, 1; b.ne .La; \
         .Lb: ldp x0, x1, [sp], 16; ret",
        &[
            ("str x11, [sp]; ", ""),
            ("str x11, [sp]", "str w11, [sp]"),
            ("str x11, [sp]", "stp x11, x11, [sp]"),
            ("ldr x11, [sp]", "ldr x11, [sp, 8]"),
        ],
    );
}

#[test]
fn a_frame_pointer_makes_a_slot_public_only_where_there_is_one() {
    let both = |start: &str| {
        format!(
            "stp x29, x30, [sp, -32]!; {start}; mov x0, x29; bl g; \
             <str x1, [sp, 16]; ldr x9, [x0]|ldr x9, [x0]; str x1, [sp, 16]>; \
             ldr x1, [sp, 16]; add x0, x9, x1; ldp x29, x30, [sp], 32; ret; .ident \"a compiler\""
        )
    };
    assert_proved(A55, &[&both("mov x29, x2")]);
    assert_refused(A55, &[&both("add x29, sp, 16")]);
}
