//! Branches and tables whose targets a grown loop would push out of range.
//!
//! Each test has the loop once with room to spare, where it must grow, and once with a few instructions to spare.

use super::{Trap, WORK, counted};

/// The instructions in `counted(WORK)`.
const LOOP_INSTRUCTIONS: usize = 8;

/// The loop, then a jump over padding, so that `.L_far` lies `distance` instructions after the loop's guard.
fn stretch(distance: usize) -> String {
    format!("{}; b .L_far; {} .L_far:", counted(WORK), "nop;".repeat(distance - LOOP_INSTRUCTIONS - 1))
}

#[test]
fn tbz_reaches_32_kib() {
    let forwards = |distance| format!("tbz x4, 0, .L_far; {}; ret", stretch(distance));
    let backwards = |distance| {
        format!("b .L_start; .L_back:; ret; .L_start:; {}; tbz x4, 0, .L_back; mov x0, 1; ret", stretch(distance))
    };
    let optimized = Trap::default()
        .with_words("roomy", &forwards(100))
        .with_words("forwards", &forwards(8188))
        .with_words("backwards", &backwards(8188))
        .check();
    optimized.expansion("roomy");
    optimized.assert_grows_or_names_reach("forwards");
    optimized.assert_grows_or_names_reach("backwards");
}

#[test]
fn space_that_directives_take_counts_towards_reach() {
    let over = |padding| format!("tbz x4, 0, .L_far; {}; b .L_far; {padding}; .L_far:; ret", counted(WORK));
    let trap = Trap::default()
        .with_words("space", &over(".space 32716"))
        .with_words("repeat", &over(".rept 8179; nop; .endr"));
    let optimized = trap.check();
    optimized.assert_grows_or_names_reach("space");
    optimized.assert_grows_or_names_reach("repeat");
}

#[test]
fn a_literal_load_reaches_1_mib() {
    let text = format!("ldr w4, .L_literal; {}; ret; .space 1048524; .L_literal:; .word 77", counted(WORK));
    Trap::default().with_words("literal", &text).check().assert_grows_or_names_reach("literal");
}

/// gcc reads an entry as signed, and the assembler takes any value up to 255 without a word.
#[test]
fn gccs_byte_jump_table_reaches_127_instructions() {
    let switch = |distance| {
        format!(
            "and w7, w4, 1; adrp x8, .L_table; add x8, x8, :lo12:.L_table
             ldrb w8, [x8,w7,uxtw]; adr x9, .L_rtx; add x8, x9, w8, sxtb #2; br x8
             .L_rtx:; .section .rodata; .align 2
             .L_table:; .byte (.L_near - .L_rtx) / 4; .byte (.L_far - .L_rtx) / 4; .text
             .L_near:; mov x8, 0; mov x9, 0; {}; ret",
            stretch(distance)
        )
    };
    let optimized = Trap::default().with_words("roomy", &switch(10)).with_words("tight", &switch(122)).check();
    optimized.expansion("roomy");
    optimized.assert_grows_or_names_reach("tight");
}

#[test]
fn clangs_byte_jump_table_reaches_255_instructions() {
    let switch = |distance| {
        format!(
            "and x7, x4, 1; adrp x8, .L_table; add x8, x8, :lo12:.L_table
             adr x9, .L_near; ldrb w10, [x8, x7]; add x9, x9, x10, lsl #2; br x9
             .L_near:; mov x8, 0; mov x9, 0; {}; ret
             .section .rodata; .L_table:; .byte (.L_near-.L_near)>>2; .byte (.L_far-.L_near)>>2; .text",
            stretch(distance)
        )
    };
    let optimized = Trap::default().with_words("roomy", &switch(10)).with_words("tight", &switch(250)).check();
    optimized.expansion("roomy");
    optimized.assert_grows_or_names_reach("tight");
}

#[test]
fn a_copy_of_a_tbz_is_further_from_its_target_than_the_original() {
    let exiting = |padding: u32| {
        format!(
            "cbz x3, .L_done; .L_loop:; {WORK}; b .L_rest; .space 8192; .L_rest:; tbnz x4, 40, .L_far
             subs x3, x3, 1; b.ne .L_loop; .L_done:; ret; .space {padding}; .L_far:; mov x0, 0; mov x1, 0; ret"
        )
    };
    let optimized = Trap::default().with_words("roomy", &exiting(4)).with_words("tight", &exiting(27000)).check();
    optimized.expansion("roomy");
    optimized.assert_grows_or_names_reach("tight");
}

#[test]
fn a_tbz_into_a_later_subsection_has_its_reach() {
    let text =
        format!("tbz x4, 0, .L_far; {}; ret; .space 32716; .subsection 1; .L_far:; ret; .previous", counted(WORK));
    Trap::default().with_words("cold", &text).check().assert_grows_or_names_reach("cold");
}

#[test]
fn code_whose_size_is_checked_or_padded_out_does_not_grow() {
    let sized = |check: &str| format!(".L_start:; {}; ret; {check}", counted(WORK));
    let optimized = Trap::default()
        .with_words("checked", &sized(".if . - .L_start > 64; .error \"too long\"; .endif"))
        .with_words("padded", &sized(".space 64 - (. - .L_start)"))
        .check();
    for name in ["checked", "padded"] {
        assert!(!optimized.loop_in(name).is_expanded(), "{}", optimized.describe(name));
    }
}
