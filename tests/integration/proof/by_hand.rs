//! Edits that a person might make, right and wrong. `<old|new>` marks what differs between the two files.

use super::verdict::Verdict;
use crate::harness::target::NO_PROMISE;

pub const A55: &str = "cortex-a55";
const M7: &str = "cortex-m7";
const M55: &str = "cortex-m55";

#[track_caller]
fn verdict(arguments: &str, both: &str) -> Verdict {
    let heading = if arguments.starts_with(A55) { "" } else { ".syntax unified; .thumb; " };
    let file = |side: usize| {
        let pieces = both.split(['<', '>']).enumerate();
        let text: String =
            pieces.map(|(at, it)| if at % 2 == 1 { it.split('|').nth(side).unwrap() } else { it }).collect();
        format!("{heading}.text; .global f; .type f, %function; f:; {text}\n").replace("; ", "\n")
    };
    Verdict::on(&file(0), &file(1), arguments)
}

#[track_caller]
pub fn assert_proved(arguments: &str, cases: &[&str]) {
    for both in cases {
        assert_eq!(verdict(arguments, both).findings, [""; 0], "{both}");
    }
}

#[track_caller]
pub fn assert_refused(arguments: &str, cases: &[&str]) {
    for both in cases {
        assert!(!verdict(arguments, both).is_proved(), "{both}");
    }
}

#[test]
fn reordering_renaming_and_unrolling_are_proved() {
    assert_proved(
        A55,
        &[
            "<ldr x2, [x0]; ldr x3, [x1]|ldr x3, [x1]; ldr x2, [x0]>; sub x0, x2, x3; ret",
            "<str x2, [x0]; ldr x1, [x0, 8]|ldr x1, [x0, 8]; str x2, [x0]>; ret",
            "ldr <x9|x10>, [x0]; mul x0, <x9|x10>, x1; ret",
            "<ldr x2, [x0], 8|ldr x2, [x0]; add x0, x0, 8>; mov x1, x2; ret",
            "<.La|.Lb>: str xzr, [x0], 8; subs x1, x1, 1; b.ne <.La|.Lb>; ret",
            "mov x1, 64; .La: str x2, [x0], 8; <|str x2, [x0], 8; >subs x1, x1, <1|2>; b.ne .La; ret",
            "<.La: add w9, w9, 1; str x2, [x0], 8; tbz w9, 6, .La|add w9, w9, 1; tbnz w9, 6, .Lc; add w9, w9, 1; tbnz w9, 6, .Lb; \
             .Lk: str x2, [x0], 8; add w9, w9, 1; tbz w9, 6, .Lk; .Lb: str x2, [x0], 8; .Lc: str x2, [x0], 8>; ret",
            "cbz x0, .Lb; .La: nop; .Lc: <ldr x3, [sp]; str x6, [sp, 8]|str x6, [sp, 8]; ldr x3, [sp]>; cbz x3, .Lc; \
             .Lb: subs x1, x1, 1; b.ne .La; ret",
            "#APP; <crc32x w1, w1, x4; #NO_APP|#NO_APP; crc32x w1, w1, x4>; ret",
            "<|stp x19, x20, [sp, -16]!; >ldr <x9|x19>, [x0]; mul x0, <x9|x19>, x1; <|ldp x19, x20, [sp], 16; >ret",
        ],
    );
    assert_proved(M7, &["<vmla.f32 s0, s1, s2|vmul.f32 s1, s1, s2; vadd.f32 s0, s0, s1>; vmov.f32 s1, s2; bx lr"]);
    assert_proved(
        M55,
        &[
            "cbz r1, .Lb; <|push {lr}; dls lr, r1; >.La: str r2, [r0], #4; <subs r1, #1; bne .La|le lr, .La; pop {lr}>; .Lb: movs r1, #0; bx lr",
        ],
    );
}

#[test]
fn a_shift_by_a_register_takes_only_its_carry_from_before() {
    let both = |shift: &str, condition: &str| {
        format!("<cmp r2, r3; |>{shift}; it {condition}; ldr{condition} r0, [r2]; cmp r0, r0; bx lr")
    };
    assert_proved(M7, &[&both("asrs r1, r1, r3", "pl"), &both("lsls r1, r1, r3", "eq")]);
    let other_amount = both("asrs r12, r1, <r3|r2>", "pl");
    assert_refused(M7, &[&both("asrs r1, r1, r3", "cs"), &both("lsls r1, r1, r3", "hi"), &other_amount]);
}

#[test]
fn two_extensions_of_a_small_count_are_the_same_count() {
    let counted = |mask: u8| {
        format!(
            "push {{r4, lr}}; and r2, r3, #{mask}; cbz r2, .Le; subs r2, #1; sxtb r1, r2; uxtb r2, r2; adds r2, #1; \
             .La: <|adds r3, r1, #1; cmp r3, #8; blo .Lb; lsrs r3, #1; sub r4, r1, r3, lsl #1; \
             .Lk: str r1, [r0], #4; subs r1, #1; str r1, [r0], #4; subs r1, #1; subs r3, #1; bne .Lk; \
             adds r2, r4, #1; beq .Le; .Lb: >str r1, [r0], #4; subs r1, #1; subs r2, #1; bne <.La|.Lb>; \
             .Le: movs r3, #0; pop {{r4, pc}}"
        )
    };
    assert_proved(M7, &[&counted(127)]);
    assert_refused(M7, &[&counted(255)]);
}

#[test]
fn a_loop_with_two_latches_and_invariant_branches_is_proved_unrolled() {
    let copy = |n: u8| {
        format!(
            "cbnz x3, .Lp{n}; str xzr, [x0], 8; b .Lr{n}; .Lp{n}: ldr x6, [x1]; cbz x4, .Lq{n}; ldr x6, [x2]; \
             .Lq{n}: str x6, [x0], 8; .Lr{n}: "
        )
    };
    let fast = format!(
        "sub x9, x5, 1; lsr x9, x9, 1; cbz x9, .Lh; .Lk: {}{}sub x5, x5, 2; subs x9, x9, 1; b.ne .Lk; ",
        copy(0),
        copy(1)
    );
    let both = format!(
        "<|{fast}>b .Lh; .La: ldr x6, [x1]; cbz x4, .Lb; ldr x6, [x2]; .Lb: str x6, [x0], 8; subs x5, x5, 1; b.eq .Le; \
         .Lh: cbnz x3, .La; str xzr, [x0], 8; subs x5, x5, 1; b.ne .Lh; .Le: ret"
    );
    assert_proved(A55, &[&both]);
}

#[test]
fn wrong_counts_and_orders_are_refused() {
    assert_refused(
        A55,
        &[
            "mov x1, 63; .La: str x2, [x0], 8; <|str x2, [x0], 8; >subs x1, x1, <1|2>; b.gt .La; ret",
            ".La: str x2, [x0], 8; subs x1, x1, 1; <b.ne|b.gt> .La; ret",
            "<str x2, [x0]; ldr x1, [x0, 4]|ldr x1, [x0, 4]; str x2, [x0]>; ret",
            "<str x2, [x0]; ldr x1, [x1]|ldr x1, [x1]; str x2, [x0]>; ret",
            "<str x2, [x0]; str x2, [x0, 4]|str x2, [x0, 4]; str x2, [x0]>; ret",
            "<ldr x0, [x0]; dmb ish|dmb ish; ldr x0, [x0]>; ret",
            "<|ldr x9, [x0, 64]; >ret",
            "<|1: b 1b; >ret",
            "sub sp, sp, 16; str x0, [sp]; cbnz x1, .La; <ldr x0, [sp]; str x2, [sp]|str x2, [sp, x1]; ldr x0, [sp]>; .La: add sp, sp, 16; ret",
        ],
    );
    assert_refused(
        "cortex-a55 --keep-memory-order",
        &[
            "<ldr x2, [x0]; ldr x3, [x1]|ldr x3, [x1]; ldr x2, [x0]>; sub x0, x2, x3; ret",
            "ldr x2, [x0]; ldr x3, [x0]; sub x0, <x2, x3|x3, x2>; ret",
        ],
    );
}

#[test]
fn a_promise_of_no_aliasing_does_not_cover_one_pointer() {
    let flags = "cortex-a55 --assume-no-alias";
    assert_proved(flags, &["<str x2, [x0]; ldr x1, [x1]|ldr x1, [x1]; str x2, [x0]>; ret"]);
    let indexed = "<str x3, [x0, x2]; ldr x1, [x1, x2]|ldr x1, [x1, x2]; str x3, [x0, x2]>; ret";
    assert_proved(flags, &[indexed]);
    assert_refused(flags, &["<str x2, [x0]; ldr x1, [x0, x1]|ldr x1, [x0, x1]; str x2, [x0]>; ret"]);
    assert_refused(flags, &["<str x2, [x0]; ldr x1, [x0, x1, lsl 3]|ldr x1, [x0, x1, lsl 3]; str x2, [x0]>; ret"]);
}

#[test]
fn instructions_that_look_alike_are_told_apart() {
    assert_refused(
        A55,
        &[
            "stp <w1, wzr|wzr, w1>, [x0]; ret",
            "<stp w1, wzr|str x1>, [x0]; ret",
            "movk x0, #(1+<1|2>), lsl #16; ret",
            "fadd d2, d0, d1; msr fpcr, x0; fadd d3, d0, d1; fmov d0, <d2|d3>; ret",
            "<ldrb|ldrsb> w0, [x0]; ret",
            "add <x0, x0|w0, w0>, 1; ret",
        ],
    );
    assert_refused(
        M7,
        &[
            "<vmla.f32|vfma.f32> s0, s1, s2; bx lr",
            "cmp r1, #0; it <eq|ne>; .inst.n 0x2001; bx lr",
            ".syntax divided; cmp r1, #0; <add r0, r0, #1; mov r2, #0|mov r2, #0; add r0, r0, #1>; beq .La; mov r0, #5; .La: bx lr",
        ],
    );
    assert_refused(M55, &["dlstp.32 lr, r1; cmp r2, #0; <|it eq; >lctp<|eq>; vldrw.32 q0, [r0]; bx lr"]);
}

#[test]
fn saves_must_be_whole_and_undone() {
    let saving = |save: &str, restore: &str| format!("<|{save}; mov x19, 1; {restore}; >ret");
    assert_proved(A55, &[&saving("str x19, [sp, -16]!", "ldr x19, [sp], 16")]);
    assert_refused(
        A55,
        &[
            &saving("str x19, [sp, -16]!", "ldr x19, [sp]"),
            &saving("str x19, [sp, -8]!", "ldr x19, [sp], 8"),
            &saving("str x19, [sp, -8]", "ldr x19, [sp, -8]"),
            &saving("stp w19, wzr, [sp, -16]!", "ldr x19, [sp], 16"),
            &saving("sub sp, sp, 16; str x19, [sp, 16]", "ldr x19, [sp, 16]; add sp, sp, 16"),
            &format!(".cfi_startproc; {}; .cfi_endproc", saving("str x19, [sp, -16]!", "ldr x19, [sp], 16")),
            "<|mov x9, x18; mov x18, 1; mov x18, x9; >ret",
        ],
    );
}

#[test]
fn a_difference_outside_the_instructions_counts() {
    assert_refused(
        A55,
        &[
            "ret; .data; .word <1|2>",
            "ret<|; .weak f>",
            "b helper; .global g; g: mov x0, 1; <|helper: >ret",
            "1: ret; <|1: >.global g; g: b 1b",
            "adr x0, .Ls; ret; .Ls: <|nop; >.asciz \"text\"",
            "ldr w0, .+8; <|nop; >ret; .word 5",
            "#define N <4|8>; mov x0, N; ret",
            ".macro func name; .global \\name; \\name:; .endm; ret; func g; .Lg: mov x0, <1|2>; ret",
            ".cfi_startproc; <|.cfi_negate_ra_state; >bl g; ret; .cfi_endproc",
        ],
    );
    assert_refused(M7, &["adr r0, .Lt; bx lr; .p2align 2; .Lt: .word 1; <|.Lnew: .word 1; >.word 2"]);
}

#[test]
fn a_jump_table_must_still_reach() {
    let switch = |nops: usize, table: &str| {
        format!("{table} (.La-.Lt)/2, (.Lb-.Lt)/2; .La: movs r0, #1; <|{}>.Lb: bx lr", "nop.w; ".repeat(nops))
    };
    let bytes = "tbb [pc, r0]; .Lt: .byte";
    let widened = "<tbb [pc, r0]|tbh [pc, r0, lsl #1]>; .Lt: <.byte|.2byte>";
    assert_proved(M7, &[&switch(100, bytes), &switch(200, widened)]);
    assert_refused(M7, &[&switch(200, bytes), &switch(1, "<tbb [pc, r0]|tbh [pc, r0, lsl #1]>; .Lt: .byte")]);
}

#[test]
fn stores_and_fixed_loads_change_places_only_in_ordinary_memory() {
    let cases = [
        "<str x2, [x0]; str x2, [x0, 8]|str x2, [x0, 8]; str x2, [x0]>; ret",
        ".La: <ldr w3, [x1]; ldr w4, [x2]|ldr w4, [x2]; ldr w3, [x1]>; stp w3, w4, [x0], 8; subs x5, x5, 1; b.ne .La; ret",
    ];
    assert_proved(A55, &cases);
    assert_refused(&format!("{A55} {NO_PROMISE} --assume-no-alias"), &cases);
}

#[test]
fn debug_information_is_compared_without_its_comments() {
    let both = |entry: &str| format!("ret; .section .debug_info; .Li: .4byte 1; .string \"f\"; {entry}; .byte 0; .Le:");
    assert_proved(A55, &[&both(".uleb128 2<| // DW_AT_name>"), &both("<|/* a note */ >.uleb128 2")]);
    assert_refused(A55, &[&both(".uleb128 <2|3>"), &both("<.Lj|.Lk>: .uleb128 2"), &both("<.uleb128 2|>")]);
}

#[test]
fn a_mask_hides_the_bits_above_it() {
    let both = |added: u8| format!("<|add x0, x0, {added}; >and x0, x0, 12; ret");
    assert_proved(A55, &[&both(16)]);
    assert_refused(A55, &[&both(8), &both(1)]);
}

#[test]
fn pointers_stay_a_constant_apart_in_a_cycle_with_two_entries() {
    let both = |one_way: &str| {
        format!(
            "add x4, x0, 4; cbz x3, .Lc; mov x5, 0; tbnz x3, 0, .Lb; .La: {one_way}; \
             .Lb: <strh w2, [x0, x5]; ldrh w6, [x4, x5]|ldrh w6, [x4, x5]; strh w2, [x0, x5]>; \
             add w1, w1, w6; subs x3, x3, 1; b.ne .La; .Lc: mov w0, w1; ret"
        )
    };
    assert_proved(A55, &[&both("add x5, x5, 2")]);
    assert_refused(A55, &[&both("sub x4, x4, 2")]);
}
