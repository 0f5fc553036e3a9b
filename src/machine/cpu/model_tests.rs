//! What the built-in 32-bit models say about the sequences that their sources describe.

use super::Cpu;
use crate::ir::{Operation, Role};
use crate::machine::{Core, Cycle, Cycles, Output};

/// A class, and the earlier steps whose results it reads.
type Step = (String, Vec<(usize, Role)>);

/// Reads `class class:0 class:+1`, where `0` reads the first step's result and `+1` accumulates onto the second's.
fn steps(program: &str) -> Vec<Step> {
    let step = |text: &str| {
        let mut parts = text.split(':');
        let class = parts.next().unwrap();
        let plain = if class.starts_with("store") { Role::Stored } else { Role::Data };
        let read = |part: &str| (part.parse().unwrap(), if part.starts_with('+') { Role::Accumulator } else { plain });
        (class.to_owned(), parts.map(read).collect())
    };
    program.split(' ').map(step).collect()
}

/// When each step issues, and when the last result is there.
fn run(cpu: &Cpu, steps: &[Step], order: &[usize]) -> (Vec<Cycles>, Cycles) {
    let timing = &cpu.timings()[0];
    let mut core = Core::new(timing);
    let mut end = Cycle::START;
    let mut made: Vec<Option<(Cycle, Output)>> = vec![None; steps.len()];
    for &index in order {
        let (class, reads) = &steps[index];
        let timed = timing.class(class);
        let ready = reads.iter().map(|&(from, role)| made[from].map(|(at, it)| at + timing.delay(it, timed, role)));
        let issued = core.issue(timed, ready.map(Option::unwrap).max().unwrap_or(Cycle::START));
        made[index] = Some((issued, timing.output(&Operation::default(), timed, 0)));
        end = end.max(issued + Cycles::from(timed.latency));
    }
    (made.into_iter().flatten().map(|(issued, _)| issued - Cycle::START).collect(), end - Cycle::START)
}

fn issue(cpu: &str, program: &str) -> Vec<Cycles> {
    let steps = steps(program);
    run(&Cpu::named(cpu).unwrap(), &steps, &(0..steps.len()).collect::<Vec<_>>()).0
}

/// The length of the best order that starts with `order`.
fn shortest(cpu: &Cpu, steps: &[Step], order: &[usize]) -> Cycles {
    let is_ready = |&next: &usize| !order.contains(&next) && steps[next].1.iter().all(|(from, _)| order.contains(from));
    let longer = (0..steps.len()).filter(is_ready).map(|next| shortest(cpu, steps, &[order, &[next]].concat()));
    longer.min().unwrap_or_else(|| run(cpu, steps, order).1)
}

/// Each case, as it stands and split.
const CASES: [(&str, &str, &str); 9] = [
    ("alone", "MLA", "MUL ADD:0"),
    ("independent", "MLA MLA", "MUL ADD:0 MUL ADD:2"),
    ("chained", "MLA MLA:+0", "MUL ADD:0 MUL ADD:1:2"),
    ("followed", "MLA ADD", "MUL ADD:0 ADD"),
    ("read", "MLA MUL:0", "MUL ADD:0 MUL:1"),
    ("stored", "MLA store.fp.s:0", "MUL ADD:0 store.fp.s:1"),
    ("moved", "MLA fp.transfer.to-core:0", "MUL ADD:0 fp.transfer.to-core:1"),
    ("product", "MUL MLA:+0", "MUL MUL ADD:0:1"),
    ("sum", "ADD MLA:+0", "ADD MUL ADD:0:1"),
];

/// The cases in which a split is faster, for classes of this pattern. The first step stays first.
fn splits_that_pay(cpu: &str, pattern: &str) -> Vec<&'static str> {
    let cpu = Cpu::named(cpu).unwrap();
    let length = |program: &str| {
        let spell = |program: String, verb: &str| program.replace(&verb.to_uppercase(), &pattern.replace('*', verb));
        shortest(&cpu, &steps(&["mla", "mul", "add"].into_iter().fold(program.to_owned(), spell)), &[0])
    };
    CASES.iter().filter(|(_, whole, split)| length(split) < length(whole)).map(|case| case.0).collect()
}

#[test]
fn a_split_multiply_accumulate_is_faster_just_where_the_core_has_a_hazard() {
    let [single, double, narrow, wide] = ["fp.*.s", "fp.*.d", "vec.d.fp.*", "vec.q.fp.*"];
    let expected: [(&str, &[&str], &[&str]); 6] = [
        ("cortex-a7", &[single, narrow, wide], &[]),
        ("cortex-a7", &[double], &["chained"]),
        ("cortex-a8", &[single, double], &[]),
        ("cortex-a8", &[narrow, wide], &["chained", "followed", "read"]),
        ("cortex-a9", &[single, double, narrow, wide], &["chained", "followed", "read"]),
        ("swift", &[single, double, narrow, wide], &["chained", "product"]),
    ];
    let mut wrong = Vec::new();
    for (cpu, patterns, cases) in expected {
        let found = patterns.iter().map(|pattern| (cpu, pattern, splits_that_pay(cpu, pattern)));
        wrong.extend(found.filter(|(.., found)| found != cases));
    }
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
fn a_multiply_accumulate_takes_three_cycles_on_the_small_cores_and_its_halves_two() {
    for cpu in ["cortex-m4", "cortex-m33"] {
        assert_eq!(issue(cpu, "fp.mla.s fp.mla.s fp.move.s"), [0, 3, 6], "{cpu}");
        assert_eq!(issue(cpu, "fp.mul.s fp.mul.s fp.add.s:0 fp.add.s:1 fp.move.s"), [0, 1, 2, 3, 4], "{cpu}");
    }
}

#[test]
fn cortex_a53_takes_the_measured_time_for_each_link_of_a_chain() {
    let chains = [
        ("vec.q.shift", 2),
        ("vec.q.shift.round", 3),
        ("vec.q.shift.saturate", 4),
        ("vec.q.widen", 2),
        ("vec.q.narrow", 2),
        ("vec.q.narrow.round", 3),
        ("vec.q.narrow.saturate.shift", 4),
        ("vec.q.minmax.h", 2),
        ("vec.q.mla", 4),
        ("vec.q.table.3", 4),
        ("vec.q.table.3.keep", 5),
        ("int.shift", 2),
        ("int.shift.register", 1),
        ("int.mul.high", 6),
    ];
    for (class, cycles) in chains {
        assert_eq!(issue("cortex-a53", &format!("{class} {class}:0")), [0, cycles], "{class}");
    }
    assert_eq!(issue("cortex-a53", "vec.q.mla vec.q.mla:+0 vec.q.accumulate vec.q.accumulate:+2"), [0, 1, 2, 4]);
}

#[test]
fn cortex_a53_pairs_narrowing_but_no_simd_load_with_a_wide_operation() {
    assert_eq!(issue("cortex-a53", "vec.q.narrow vec.q.narrow vec.q.shift vec.q.shift"), [0, 0, 1, 2]);
    assert_eq!(issue("cortex-a53", "vec.q.fp.mla load.int vec.q.fp.mla load.fp vec.d.insert.in"), [0, 0, 1, 2, 2]);
}

#[test]
fn neon_on_cortex_a8_and_a9_reads_early_for_a_shift_and_late_for_an_accumulator() {
    for cpu in ["cortex-a8", "cortex-a9"] {
        assert_eq!(issue(cpu, "vec.q.add vec.q.add:0 vec.q.shift:1"), [0, 2, 5], "{cpu}");
        assert_eq!(issue(cpu, "vec.q.mul.long vec.q.mla.long:+0 vec.q.add:1"), [0, 1, 6], "{cpu}");
    }
}

#[test]
fn neon_on_cortex_a8_and_a9_is_slower_on_words_and_without_an_alignment() {
    for cpu in ["cortex-a8", "cortex-a9"] {
        assert_eq!(issue(cpu, "vec.q.mul.long.h vec.q.mul.long.w vec.q.mul.w vec.q.add"), [0, 1, 3, 7], "{cpu}");
        assert_eq!(issue(cpu, "load.list2.d.aligned load.list2.d load.list2.d"), [0, 1, 3], "{cpu}");
    }
}

#[test]
fn cortex_m52_overlaps_no_vector_instructions() {
    assert_eq!(issue("cortex-m52", "load.q vec.q.add vec.q.mul store.q"), [0, 4, 8, 12]);
}

#[test]
fn cortex_m4_pipelines_a_run_of_loads() {
    assert_eq!(issue("cortex-m4", "load.int load.int load.int int.alu"), [0, 1, 2, 4]);
    assert_eq!(issue("cortex-m4", "load.int store.int:0 int.alu"), [0, 1, 2]);
}

#[test]
fn cortex_m7_pairs_what_was_measured_to_pair() {
    assert_eq!(issue("cortex-m7", "load.int load.int int.mul.w store.int int.simd"), [0, 0, 1, 2, 3]);
    assert_eq!(issue("cortex-m7", "fp.mul.s load.fp.s fp.fma.s load.fp.s fp.add.s"), [0, 0, 1, 2, 5]);
}

#[test]
fn helium_overlaps_instructions_in_different_pipelines() {
    for cpu in ["cortex-m55", "cortex-m85"] {
        assert_eq!(issue(cpu, "load.q vec.q.add vec.q.mul store.q"), [0, 1, 2, 3], "{cpu}");
        assert_eq!(issue(cpu, "load.q load.q vec.q.add vec.q.add"), [0, 2, 3, 5], "{cpu}");
    }
}

#[test]
fn cortex_m55_stalls_a_load_two_cycles_after_a_store_and_pairs_only_short_forms() {
    assert_eq!(issue("cortex-m55", "store.q vec.q.add load.q"), [0, 1, 3]);
    assert_eq!(issue("cortex-m55", "load.int.short int.move.short int.alu int.move"), [0, 0, 1, 2]);
}
