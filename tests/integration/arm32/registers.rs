//! Which registers a rewrite takes, and how it saves them.

use std::collections::BTreeMap;
use std::process::Command;

use super::{FLOAT_WORK, WORK, counted, framed, saving};
use crate::harness::Element::{Float, Word};
use crate::harness::target::{A7_ARM, M7, M55};
use crate::harness::{Optimized, Scratch, Target, instructions, stdout_of};
use crate::traps::Trap;

/// Keeps the registers that no function has to save busy, so that a rewrite has to save others.
const CROWD: &str = "mov r7, #0; mov r12, r4";
const KEEP: &str = "stm r5, {r2, r3, r7, r12}";

fn crowded(code: &str) -> String {
    saving(&[4, 5, 6, 7], &format!("{CROWD}; {code}; {KEEP}"))
}

/// Hand-written code that reads its caller's frame may have been handed a pointer into its own.
fn without_stack_arguments(text: &str) -> String {
    text.replace("ldr r4, [sp, #16]; ldr r5, [sp, #24]", "movw r4, #12345; mov r5, r2")
}

#[track_caller]
fn assert_saves(optimized: &Optimized, name: &str) {
    assert!(!optimized.expansion(name).saved_registers.is_empty(), "{}", optimized.describe(name));
}

#[test]
fn stack_slots_follow_the_saved_registers() {
    let in_frame = |code: &str| {
        crowded(&format!(
            "sub sp, sp, #16; .cfi_adjust_cfa_offset 16; {code}; add sp, sp, #16; .cfi_adjust_cfa_offset -16"
        ))
    };
    let spilling = format!(
        "str r4, [sp, #4]; str r7, [sp, #12]; {}; ldr r7, [sp, #12]",
        counted(&format!("ldr r4, [sp, #4]; {WORK}; str r6, [sp, #12]"))
    );
    let bound = format!(
        "cmp r3, #0; beq .L_done; add r3, r1, r3, lsl #2; str r3, [sp, #8]
         .L_loop:; {WORK}; ldr r3, [sp, #8]; cmp r1, r3; bne .L_loop; .L_done:"
    );
    let counter = format!(
        "cmp r3, #0; beq .L_done; str r3, [sp, #8]
         .L_loop:; {WORK}; ldr r3, [sp, #8]; subs r3, r3, #1; str r3, [sp, #8]; bne .L_loop; .L_done:"
    );
    let argument = counted(&format!("ldrd r6, r7, [sp, #16]; add r4, r6, r7; {WORK}"));
    let address =
        format!("str r4, [sp, #4]; {}", counted(&format!("add r2, sp, #4; ldr r4, [r2]; {WORK}; mov r2, #0")));
    let mut never_saving = vec!["spilling", "reloaded_bound", "argument"];
    for target in [M7, M55, A7_ARM] {
        let optimized = Trap::on(target)
            .with_words("spilling", &in_frame(&spilling))
            .with("reloaded_bound", Word, ["n", "n", "4"], &without_stack_arguments(&in_frame(&bound)))
            .with_words("spilled_counter", &in_frame(&counter))
            .with_words("argument", &crowded(&argument))
            .with_words("address", &in_frame(&address))
            .check_with("");
        optimized.expansion("reloaded_bound");
        let saves = |name: &&str| {
            optimized.loop_in(name).rewrite.as_ref().is_some_and(|rewrite| !rewrite.saved_registers.is_empty())
        };
        never_saving.retain(|name| !saves(name));
    }
    assert!(never_saving.is_empty(), "no register was ever saved in {never_saving:?}");
}

/// The rule of `.debug_frame` at the label `.Lprobe`, as llvm-dwarfdump prints it.
fn unwind_rule(target: Target, assembly: &str) -> String {
    let scratch = Scratch::new();
    let object = target.gcc().assemble(&assembly.replace(".Lprobe", "probe"), &scratch, "frames").unwrap();
    let symbols = stdout_of(Command::new("llvm-nm-22").arg(&object));
    let hex = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).ok();
    let address = symbols.lines().find_map(|line| hex(line.strip_suffix(" t probe")?)).unwrap();
    let dump = stdout_of(Command::new("llvm-dwarfdump-22").arg("--debug-frame").arg(&object));
    let mut rows = dump.lines().filter_map(|line| line.trim().split_once(": CFA="));
    let (_, rule) = rows.rfind(|(at, _)| hex(at).is_some_and(|at| at <= address)).unwrap();
    rule.to_owned()
}

#[test]
fn unwind_information_follows_each_push() {
    let busy_singles = format!("{}; vstmia r5, {{s0-s15}}", counted(FLOAT_WORK));
    for (target, code) in [(M7, counted(WORK)), (A7_ARM, counted(WORK)), (M55, counted(WORK)), (M7, busy_singles)] {
        let optimized = Trap::on(target).with_floats("saving", &crowded(&code)).check_with("");
        assert_saves(&optimized, "saving");
        // The first multiplication is the fast path's, and every push before it is still in force.
        let multiplication = optimized.text.find("mul").unwrap();
        let (before, after) = optimized.text.split_at(optimized.text[..multiplication].rfind('\n').unwrap());

        let mut depth = 0;
        let mut slots = BTreeMap::new();
        for push in instructions(before).iter().filter(|it| it.contains("push")) {
            for name in push.split(['{', '}']).nth(1).unwrap().rsplit(", ") {
                depth += if name.starts_with('d') { 8 } else { 4 };
                let number: u8 = name[1..].parse().unwrap_or(14);
                let kept = match &name[..1] {
                    "d" => number >= 8,
                    "s" => number >= 16,
                    _ => number >= 4 && number != 12,
                };
                if kept {
                    // Only the first save of a register holds the caller's value.
                    slots.entry(name.to_uppercase()).or_insert(depth);
                }
            }
        }

        let inside = unwind_rule(target, &format!("{before}\n.Lprobe:{after}"));
        assert!(
            depth > 16 && inside.starts_with(&format!("SP+{depth}:")),
            "{inside}\n{}",
            optimized.describe("saving")
        );
        assert!(
            slots.iter().all(|(name, depth)| inside.contains(&format!("{name}=[CFA-{depth}]"))),
            "{inside}, not {slots:?}"
        );
        let at_the_end = |text: &str| unwind_rule(target, &text.replace("\tstm r5", ".Lprobe:\n\tstm r5"));
        assert_eq!(at_the_end(&optimized.text), at_the_end(&optimized.input));
    }
}

#[test]
fn saved_registers_get_an_entry_of_their_own_in_an_exception_table() {
    let with_table = |entry: &str| {
        let text = crowded(&counted(WORK)).replacen("push", ".save {r4-r7}; push", 1);
        format!(".fnstart; {text}; {entry}; .fnend")
    };
    for target in [M7, M55] {
        let optimized = Trap::on(target)
            .with_words("described", &with_table(""))
            .with_words("never_unwound", &with_table(".cantunwind"))
            .check_with("");
        assert_saves(&optimized, "never_unwound");
        assert_saves(&optimized, "described");
        let entries = |name: &str| optimized.function(name).matches(".fnstart").count();
        assert!(entries("described") >= 3 && entries("never_unwound") == 1, "{}", optimized.describe("described"));
    }
}

#[test]
fn r9_is_taken_only_where_the_file_says_that_it_is_ordinary() {
    let text = crowded(&format!("{}; add r2, r2, r4", counted(WORK)));
    let others = "--reserve r2,r5,r7,r8,r10,r11,r12,lr";
    let with_use = |directives| {
        let optimized = Trap::on(Target { directives, ..M7 }).with_words("copy", &text).check_with(others);
        optimized.new_registers("copy").contains("r9")
    };
    assert!(with_use(".syntax unified; .cpu cortex-m7; .thumb; .eabi_attribute 14, 0"));
    assert!(!with_use(".syntax unified; .cpu cortex-m7; .thumb; .eabi_attribute 14, 1"));
    assert!(!with_use(".syntax unified; .cpu cortex-m7; .thumb"));
}

#[test]
fn a_frame_pointer_is_never_taken() {
    for (target, pointer) in [(M7, "r7"), (A7_ARM, "r11")] {
        let optimized = Trap::on(target)
            .with_words(
                "chained",
                &framed(&format!("add {pointer}, sp, #12; {}; stm r5, {{r2, r3, r8, r10, r12}}", counted(WORK))),
            )
            .check_with("");
        optimized.expansion("chained");
        let mentions = optimized.function("chained").matches(pointer).count();
        assert_eq!(mentions, 3, "{}", optimized.describe("chained"));
    }
}

#[test]
fn a_function_without_floating_point_gains_none() {
    for target in [M7, M55] {
        let optimized = Trap::on(target)
            .with_words("integers", &crowded(&counted(WORK)))
            .with_floats("floats", &framed(&counted(FLOAT_WORK)))
            .check_with("");
        optimized.expansion("integers");
        assert!(!optimized.function("integers").contains("\tv"), "{}", optimized.describe("integers"));
    }
}

#[test]
fn a_caller_in_the_file_keeps_what_the_callee_left_alone() {
    let caller =
        "mov r12, r4; vmov s5, r4; vmov d7, r4, r5; bl callee; vmov r0, s5; vmov r2, r3, d7; stm r5, {r2, r3, r12}";
    let callee = format!(
        "{}; bx lr",
        counted(&format!("{WORK}; vmov s0, r6; vmul.f32 s0, s0, s0; vmul.f32 s0, s0, s0; vstmia r2!, {{s0}}"))
    );
    for target in [M7, M55, A7_ARM] {
        Trap::on(target)
            .with_words("caller", &framed(caller))
            .with_callee("callee", &callee)
            .check_with("")
            .expansion("callee");
    }
}

#[test]
fn a_unit_with_16_doubles_gets_no_more() {
    let target = Target { directives: ".syntax unified; .arch armv7-a; .fpu vfpv3-d16; .arm", ..A7_ARM };
    let work = "vldmia r1!, {d0}; vmul.f64 d0, d0, d0; vadd.f64 d0, d0, d1; vmul.f64 d0, d0, d0; vstmia r0!, {d0}";
    let trap = |target| {
        Trap::on(target).with(
            "doubles",
            Float,
            ["2 * n"; 3],
            &framed(&format!("{}; vstmia r5, {{d0-d15}}", counted(work))),
        )
    };
    let uses_upper = |target| {
        let optimized = trap(target).check_with("");
        optimized
            .new_registers("doubles")
            .iter()
            .any(|name| name.strip_prefix('v').is_some_and(|number| number.parse::<u8>().unwrap() >= 16))
    };
    assert_eq!([A7_ARM, target].map(uses_upper), [true, false]);
}

/// The vector loop's count is in `lr`, and no register is free to work out `lr - 1` in.
#[test]
fn a_short_call_is_turned_away_before_anything_is_saved() {
    let source = "void f(float *out, const float *a, const float *b, int n) {
                      for (int i = 0; i < n; i++) out[i] = a[2 * i] * a[2 * i] + a[2 * i + 1] * a[2 * i + 1];
                  }";
    let optimized = M55.optimize(&M55.gcc().compile(source, "-O3"), "");
    let is_vector_loop = |path: &&str| path.split("_loop:").next().is_some_and(|it| it.contains("vld20"));
    let fast_path = optimized.text.split("_fast:").skip(1).find(is_vector_loop).unwrap();
    let code = instructions(fast_path);
    let first = |mnemonic: &str| code.iter().position(|it| it.starts_with(mnemonic)).unwrap();
    assert!(first("blo") < first("push"), "{fast_path}");
}
