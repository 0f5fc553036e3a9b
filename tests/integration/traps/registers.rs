//! Which registers a rewrite may take.

use std::collections::BTreeSet;

use super::{FLOAT_WORK, Trap, WORK, counted};
use crate::harness::{optimize, registers};

/// Folds `x7` to `x17` into the result. The runner has put a value in each.
pub fn read_temporaries() -> String {
    (7..=17).filter(|&number| number != 16).map(|number| format!("eor x0, x{number}, x0, ror 5;")).collect()
}

/// Keeps `v2` to `v7` and `v16` to `v31` in the notes.
pub fn store_vector_temporaries() -> String {
    (2..8).chain(16..32).map(|number| format!("str q{number}, [x5, {}];", 16 * number)).collect()
}

/// Keeps `x<first>` to `x17` live. `x16` holds a code address, so it is only compared with zero.
pub fn store_general_registers(first: u32) -> String {
    let stored = (first..=17).filter(|&number| number != 16);
    let stores: String = stored.map(|number| format!("str x{number}, [x5, {}];", 8 * number)).collect();
    format!("{stores} cmp x16, 0; cset x0, eq;")
}

pub fn call(callee: &str, afterwards: &str) -> String {
    format!("stp x29, x30, [sp, -16]!; bl {callee}; {afterwards}; ldp x29, x30, [sp], 16; ret")
}

#[test]
fn a_caller_in_the_file_can_keep_values_in_temporaries() {
    let optimized = Trap::default()
        .with_words("integer_caller", &call("integer_callee", &read_temporaries()))
        .with_callee("integer_callee", &format!("{}; ret", counted(WORK)))
        .with_floats("float_caller", &call("float_callee", &store_vector_temporaries()))
        .with_callee("float_callee", &format!("{}; ret", counted(FLOAT_WORK)))
        .check();
    optimized.expansion("integer_callee");
    optimized.expansion("float_callee");
}

#[test]
fn values_are_kept_through_tail_calls_and_deeper_calls() {
    let optimized = Trap::default()
        .with_words("through_tail_call", &call("jumper", &read_temporaries()))
        .with_callee("jumper", "b jumped_to")
        .with_callee("jumped_to", &format!("{}; ret", counted(WORK)))
        .with_words("through_call", &call("middle", &read_temporaries()))
        .with_callee("middle", &call("innermost", ""))
        .with_callee("innermost", &format!("{}; ret", counted(WORK)))
        .check();
    optimized.expansion("jumped_to");
    optimized.expansion("innermost");
}

#[test]
fn a_function_after_the_loop_can_read_any_register() {
    Trap::default()
        .with_words("tail_calling", &format!("{}; b reader", counted(WORK)))
        .with_words("calling", &format!("{}; {}", counted(WORK), call("reader", "")))
        .with_callee("reader", &format!("{} ret", read_temporaries()))
        .check_expanded();
}

#[test]
fn an_unresolved_indirect_branch_reads_everything() {
    let optimized = Trap::default()
        .with_words(
            "jumping",
            &format!("adr x2, reader; str x2, [sp, -16]!; {}; ldr x2, [sp], 16; br x2", counted(WORK)),
        )
        .with_callee("reader", &format!("{} {} ret", store_vector_temporaries(), read_temporaries()))
        .check();
    assert!(optimized.loop_in("jumping").understood);
}

#[test]
fn an_unknown_instruction_leaves_its_loop_alone() {
    let trap = Trap::default()
        .with_callee("unknown", &format!("{}; ret", counted(&format!("{WORK}; frobnicate x6, x7"))))
        .with_callee("known", &format!("{}; ret", counted(WORK)));
    let optimized = optimize(&trap.text(), "");
    let remark = optimized.declined("unknown", &["unknown-instruction"]);
    assert!(optimized.input_line(remark.line).contains("frobnicate") && remark.message.contains("frobnicate"));
    assert!(!optimized.loop_in("unknown").understood);
    optimized.expansion("known");
}

#[test]
fn an_unknown_instruction_reads_every_register() {
    // Each word is `eor x0, x0, xN`.
    let encoded: String = (7..=15).map(|number| format!(".inst {:#x};", 0xca00_0000_u32 | number << 16)).collect();
    let optimized = Trap::default().with_words("encoded", &format!("{}; {encoded} ret", counted(WORK))).check();
    assert!(optimized.loop_in("encoded").understood);
}

#[test]
fn x18_and_the_frame_pointer_are_never_taken() {
    // With all else live, these two look the most tempting: one is never read, the other is saved already.
    let body = format!("{}; {}", counted(WORK), store_general_registers(0));
    let framed = format!("stp x29, x30, [sp, -16]!; mov x29, sp; {body}; ldp x29, x30, [sp], 16; ret");
    let results =
        Trap::default().with_words("leaf", &format!("{body} ret")).with_words("framed", &framed).check_each_pass("");
    results[0].expansion("framed");
    for optimized in &results {
        assert!(!registers(&optimized.text).contains("x18"), "{}", optimized.text);
        let mentions = |text: &str| text.matches("x29").count() + text.matches("w29").count();
        assert_eq!(mentions(&optimized.text), mentions(&optimized.input), "{}", optimized.text);
    }
}

#[test]
fn the_upper_halves_of_v8_to_v15_can_be_live_inside_a_function() {
    // Saving `d8` alone would preserve all that a caller may expect, but not what this function goes on to read.
    let upper: String = (8..16).map(|number| format!("str q{number}, [x5, {}];", 16 * number)).collect();
    let text = format!("{}; {} {upper} ret", counted(FLOAT_WORK), store_vector_temporaries());
    assert!(Trap::default().with_floats("wide", &text).check().loop_in("wide").understood);
}

#[test]
fn a_variant_calling_convention_takes_no_new_registers() {
    let body = format!("{}; ret", counted(FLOAT_WORK));
    let text = Trap::default().with_callee("ordinary", &body).with_callee("variant", &body).text();
    let optimized = optimize(&text.replace("variant:\n", "\t.variant_pcs variant\nvariant:\n"), "");
    assert!(!optimized.new_registers("ordinary").is_empty());
    assert_eq!(optimized.new_registers("variant"), BTreeSet::new());
}

#[test]
fn an_exception_handler_takes_no_new_registers() {
    let optimized = optimize(&Trap::default().with_callee("handler", &format!("{}; eret", counted(WORK))).text(), "");
    let saved = optimized.loop_in("handler").rewrite.iter().flat_map(|rewrite| rewrite.saved_registers.clone());
    assert!(optimized.new_registers("handler").is_subset(&saved.collect()), "{}", optimized.describe("handler"));
}

#[test]
fn a_function_without_floating_point_gains_none() {
    let text = format!("{}; {} ret", counted(WORK), store_general_registers(0));
    for optimized in Trap::default().with_words("integer_only", &text).check_each_pass("") {
        assert!(registers(&optimized.text).iter().all(|register| register.starts_with('x')), "{}", optimized.text);
    }
}
