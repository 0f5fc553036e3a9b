use super::{Cpu, Erratum, Timing};
use crate::ir::{Access, AccessKind, Linear, Meaning, Operation, Role};

/// A CPU file whose `[timing]` table has this text.
fn file(timing: &str) -> String {
    format!("version = 1\nname = \"test\"\n[timing]\n{timing}\n")
}

pub(in crate::machine) fn timing(text: &str) -> Timing {
    Cpu::from_toml(&file(text)).unwrap().timings()[0].clone()
}

#[test]
fn the_built_in_models_load_under_their_own_names() {
    for name in Cpu::names() {
        let cpu = Cpu::named(&name.to_uppercase()).unwrap();
        assert_eq!(cpu.name(), name);
        assert!(!cpu.description().is_empty());
        assert_eq!(cpu.has(Erratum::MultiplyAfterAccess), name == "cortex-a53");
        let is_cross_checked = ["cortex-a53", "cortex-a55", "cortex-m7", "cortex-m55"].contains(&name);
        assert_eq!(cpu.timings().len(), 1 + usize::from(is_cross_checked));
        let only_64 = ["cortex-a510", "cortex-a520"].contains(&name);
        let both = ["cortex-a35", "cortex-a53", "cortex-a55", "generic"].contains(&name);
        assert_eq!([cpu.runs("aarch64"), cpu.runs("aarch32")], [only_64 || both, !only_64 && name != "vliw"]);
        let has_loops = ["cortex-m52", "cortex-m55", "cortex-m85"].contains(&name);
        assert_eq!([!cpu.runs("llvm"), cpu.has_interlocks()], [name != "vliw"; 2]);
        assert!(cpu.timings().iter().all(|timing| timing.has_hardware_loops() == has_loops));
    }
}

#[test]
fn a_score_is_optional() {
    let unscored = file("issue_width = 1\nclasses.default = { latency = 1 }");
    assert!(Cpu::from_toml(&unscored).unwrap().score().is_none());
    let scored = unscored.replace("name =", "score = { error_percent = 4, pairs = 31 }\nname =");
    assert_eq!(Cpu::from_toml(&scored).unwrap().score().unwrap().to_string(), "4.0% off on 31 pairs");
}

#[test]
fn an_unknown_name_lists_the_choices() {
    let message = Cpu::named("cortex-a5").unwrap_err().to_string();
    assert!(message.contains("`cortex-a5`") && Cpu::names().all(|name| message.contains(name)), "{message}");
}

#[test]
fn a_bad_file_says_what_is_wrong() {
    let with_class =
        |row: &str| file(&format!("issue_width = 2\nunits = {{ alu = 2 }}\nclasses.default = {{ {row} }}"));
    let valid = with_class("latency = 1");
    let rule = |from, role| {
        format!("{valid}forwarding = [{{ from = [{from:?}], to = [\"*\"], operands = [{role:?}], cycles = 1 }}]")
    };
    let hazards = |count, first, last| {
        let rule = format!("{{ from = [\"*\"], to = [\"*\"], first = {first}, last = {last} }},");
        format!("{valid}hazards = [{}]", rule.repeat(count))
    };
    let cases = [
        (String::new(), "missing field `version`"),
        (valid.replace("version = 1", "version = 2"), "version 1, not 2"),
        (valid.replace("name =", "fused = [{ first = [\"aese\"] }]\nname ="), "second"),
        (valid.replace("name =", "errata = [\"other\"]\nname ="), "cortex-a53-835769"),
        (valid.replace("issue_width = 2", "issue_width = 0"), "`issue_width` must be from 1 to 16"),
        (valid.replace("default", "int"), "a class named `default`"),
        (valid.replace("alu = 2", "alu = 0"), "unit `alu`"),
        (valid.replace("alu = 2", "alu = 20, mac = 250"), "unit `mac`"),
        (with_class("latency = 1, latncy = 2"), "unknown field `latncy`"),
        (with_class("latency = -1"), "-1"),
        (with_class("latency = 1, uses = [\"mac\"]"), "class `default`: no unit is named `mac`"),
        (with_class("latency = 1, uses = [\"3*alu\"]"), "`3*alu`"),
        (with_class("latency = 1, uses = [\"alu:0\"]"), "`alu:0`"),
        (with_class("latency = 1, uses = [\"alu\", \"alu:2\"]"), "`alu:2`"),
        (rule("def", "data"), "`def`, which matches no class"),
        (valid.replace("name =", "architectures = [\"x86\"]\nname ="), "aarch32, aarch64, llvm"),
        (valid.replace("name =", "interlocks = false\nname ="), "assembly gets no no-ops"),
        (valid.replace("name =", "score = { error_percent = nan, pairs = 3 }\nname ="), "`error_percent` must"),
        (valid.replace("name =", "score = { error_percent = -1, pairs = 3 }\nname ="), "`error_percent` must"),
        (valid.replace("name =", "score = { error_percent = 2.5, pairs = 0 }\nname ="), "nonzero"),
        (with_class("latency = 1, words_per_cycle = 0"), "nonzero"),
        (format!("{valid}same_as.int = \"alu\""), "`alu`, which is no class"),
        (format!("{valid}same_as.default = \"default\""), "`default` is both"),
        (with_class("latency = 1, pointer = \"late\""), "`pointer` names `late`"),
        (hazards(1, 2, 1), "`first` <= `last`"),
        (hazards(1, 0, 32), "`last` < 32"),
        (hazards(9, 0, 31), "at most 8"),
        (rule("*", "index"), "unknown variant `index`"),
        (format!("{valid}[cross_check]\nissue_width = 1\nclasses = {{}}"), "a class named `default`"),
    ];
    assert!(Cpu::from_toml(&rule("default", "data")).is_ok());
    for (text, expected) in cases {
        let message = Cpu::from_toml(&text).unwrap_err().to_string();
        assert!(message.contains(expected), "{text}\ngave: {message}");
    }
}

#[test]
fn an_error_names_the_file_and_the_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mine.toml");
    let message = Cpu::from_file(&path).unwrap_err().to_string();
    assert!(message.contains("mine.toml") && message.contains("cannot read"), "{message}");
    for contents in [file("issue_width = two").into_bytes(), b"\n\n\n\xff\xfe".to_vec()] {
        std::fs::write(&path, contents).unwrap();
        let message = Cpu::from_file(&path).unwrap_err().to_string();
        assert!(message.contains("mine.toml:4"), "{message}");
    }
}

#[test]
fn a_class_matches_by_its_longest_prefix_of_whole_parts() {
    let timing =
        timing("issue_width = 1\n[timing.classes]\ndefault.latency = 1\nvec.latency = 2\n\"vec.q\".latency = 3");
    let latencies = ["vec.q.mul", "vec.q", "vec.quad", "vector", ""].map(|name| timing.class(name).latency);
    assert_eq!(latencies, [3, 3, 2, 1, 1]);
}

#[test]
fn the_last_forwarding_rule_that_matches_decides() {
    let timing = timing(
        r#"issue_width = 1
        address_update = { latency = 2 }
        classes = { default.latency = 1, int.latency = 3, "int.mul".latency = 4 }
        forwarding = [
            { from = ["int"], to = ["*"], operands = ["data", "stored"], cycles = -2 },
            { from = ["int.mul"], to = ["int"], operands = ["data"], cycles = -9 },
        ]"#,
    );
    let output = |op: &Operation, class| timing.output(op, timing.class(class), 0);
    let delay = |from, to, role| timing.delay(output(&Operation::default(), from), timing.class(to), role);
    assert_eq!([delay("int", "int", Role::Data), delay("int", "int", Role::Address)], [1, 3]);
    assert_eq!([delay("int.mul", "int.mul", Role::Data), delay("int.mul", "store", Role::Data)], [0, 2]);
    let access =
        Access { kind: AccessKind::Store, address: Linear::offset(64, 0, 0), size: 8, parts: 1, write_back: true };
    let updating = Operation { access: Some(access), meanings: vec![Meaning::Unknown], ..Operation::default() };
    assert_eq!(timing.delay(output(&updating, "int"), timing.class("int"), Role::Data), 2);
}

#[test]
fn a_core_runs_both_architectures_unless_its_file_names_one() {
    let runs = |key: &str| {
        let cpu = Cpu::from_toml(&format!("{key}\n{}", file("issue_width = 1\nclasses.default.latency = 1"))).unwrap();
        [cpu.runs("aarch32"), cpu.runs("aarch64")]
    };
    assert_eq!([runs(""), runs("architectures = [\"aarch32\"]")], [[true, true], [true, false]]);
}

#[test]
fn a_multiple_grows_with_its_words_and_a_name_may_share_a_row() {
    let timing = timing(
        r#"issue_width = 2
        same_as = { "load.fp.multiple" = "load.multiple" }
        classes = { default.latency = 1, "load.multiple" = { latency = 2, slots = 2, words_per_cycle = 2 } }"#,
    );
    let classes = ["load.multiple2", "load.multiple3.updating", "load.fp.multiple8", "store.multiple8"];
    let costs = classes.map(|name| timing.class(name)).map(|timed| (timed.latency, timed.slots));
    assert_eq!(costs, [(2, 2), (3, 4), (5, 8), (1, 1)]);
}

fn updating() -> crate::ir::Operation {
    use crate::ir::{Access, AccessKind, Linear, Operation};
    let access =
        Access { kind: AccessKind::Load, address: Linear::offset(32, 0, 0), size: 4, parts: 1, write_back: true };
    Operation { access: Some(access), ..Operation::default() }
}

#[test]
fn a_write_back_is_free_when_it_takes_no_slot_and_two_cycles_at_most() {
    let is_free = |update| {
        timing(&format!("issue_width = 1\nclasses.default.latency = 1\naddress_update = {{ {update} }}"))
            .write_back_is_free(&updating())
    };
    assert_eq!(["latency = 2", "latency = 3", "latency = 0, slots = 1"].map(is_free), [true, false, false]);
}

#[test]
fn an_updated_pointer_may_be_timed_as_the_result_of_another_row() {
    let with_latency = |latency| {
        timing(&format!(
            r#"issue_width = 1
            forwarding = [{{ from = ["pointer"], to = ["*"], operands = ["address"], cycles = 1 }}]
            classes = {{ default = {{ latency = 3, pointer = "pointer" }}, pointer.latency = {latency} }}"#
        ))
    };
    assert_eq!([1, 2].map(|latency| with_latency(latency).write_back_is_free(&updating())), [true, false]);
}

#[test]
fn adding_a_constant_and_setting_the_flags_may_have_rows_of_their_own() {
    let timing = timing(
        r#"issue_width = 1
        classes = { default.latency = 1, "int.alu".latency = 2, "int.alu.offset".latency = 3, "int.alu.flags".latency = 4 }"#,
    );
    let latency =
        |meanings| timing.timed(&Operation { class: "int.alu".into(), meanings, ..Operation::default() }).latency;
    let step = Meaning::Linear(Linear::offset(32, 0, 4));
    let other = Meaning::Unknown;
    let results = [vec![other.clone()], vec![step.clone()], vec![step, other.clone()], vec![other; 2]];
    assert_eq!(results.map(latency), [2, 3, 3, 4]);
}
