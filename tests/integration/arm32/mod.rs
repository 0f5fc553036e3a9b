//! 32-bit Arm: Thumb-2 and A32, with VFP, NEON and Helium.
//!
//! The hand-written loops have the calling convention of `c/subject.h`: `out`, `a`, `b` and `n` arrive in `r0` to
//! `r3`, and `framed` loads `k` into `r4` and the address of the notes into `r5`.

mod all_blocks;
mod expand_mlx;
mod firmware;
mod flags;
mod hardware_loops;
mod kernels;
mod low_overhead;
mod reach;
mod registers;
mod unwinding;
mod vectors;

use crate::harness::{Optimized, instructions};

/// One word from `a` to `out`, through a chain that is slow enough to be worth overlapping.
pub const WORK: &str = "ldr r6, [r1], #4; mul r6, r6, r4; eor r6, r6, r6, lsr #7; mul r6, r6, r4; str r6, [r0], #4";
/// The same in floating point. It reads `s1`.
pub const FLOAT_WORK: &str =
    "vldmia r1!, {s0}; vmul.f32 s0, s0, s0; vadd.f32 s0, s0, s1; vmul.f32 s0, s0, s0; vstmia r0!, {s0}";

/// Runs `body` `n` times, and falls through.
pub fn counted(body: &str) -> String {
    format!("cmp r3, #0; beq .L_done; .L_loop:; {body}; subs r3, r3, #1; bne .L_loop; .L_done:")
}

/// A function that saves these core registers, which include `r4` and `r5`. It returns at its end and at each `RETURN`.
pub fn saving(registers: &[u8], body: &str) -> String {
    let list = registers.iter().map(|number| format!("r{number}")).collect::<Vec<_>>().join(", ").replace("r14", "lr");
    let bytes = 4 * registers.len();
    let slots = registers.iter().enumerate().map(|(at, number)| format!(".cfi_offset {number}, -{};", bytes - 4 * at));
    let leave = match list.strip_suffix("lr") {
        Some(others) => format!("pop {{{others}pc}}"),
        None => format!("pop {{{list}}}; bx lr"),
    };
    let enter = format!("push {{{list}}}; .cfi_def_cfa_offset {bytes}; {}", slots.collect::<String>());
    format!("{enter} ldr r4, [sp, #{bytes}]; ldr r5, [sp, #{}]; {body}; RETURN", bytes + 8).replace("RETURN", &leave)
}

/// The same with every core register at hand but `r9`.
pub fn framed(body: &str) -> String {
    saving(&[4, 5, 6, 7, 8, 10, 11, 14], body)
}

/// How many instructions of a function have this mnemonic, whatever their data type and width.
pub fn count(optimized: &Optimized, name: &str, mnemonic: &str) -> usize {
    instructions(optimized.function(name)).iter().filter(|it| it.split([' ', '.']).next() == Some(mnemonic)).count()
}
