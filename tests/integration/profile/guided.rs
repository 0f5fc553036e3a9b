//! `--profile` and `--max-total-bytes`.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use super::{A55, Project, function, number};

/// Builds the program `fast` through the launcher, and gives the loops of its report by their functions.
fn build(project: &Project, own_flags: &str, level: &str) -> BTreeMap<String, Value> {
    project.run(&format!("loopwright cc --strict --reports {own_flags} {A55} {level} -c app.c"));
    project.run(&format!("{A55} -static app.o -o fast"));
    let report = project.json("app.o.loopwright.json");
    let loops = report["loops"].as_array().unwrap().iter();
    loops.map(|own| (own["function"].as_str().unwrap().to_owned(), own.clone())).collect()
}

fn added_bytes(the_loop: &Value) -> i64 {
    the_loop["rewrite"]["added_bytes"].as_i64().unwrap_or(0)
}

#[test]
fn hot_loops_grow_and_cold_and_short_ones_do_not() {
    let project = Project::profiled();
    let blind = build(&project, "", "-O2");
    assert!(["hot", "brief", "cold"].iter().all(|name| added_bytes(&blind[*name]) > 0));

    let guided = build(&project, "--profile app.json", "-O2");
    assert!(added_bytes(&guided["hot"]) > 0);
    assert_eq!(added_bytes(&guided["cold"]), 0);
    let plain = project.json("app.json");
    let fast = project.profile("fast --cpu cortex-a55", "fast.json");
    let speed_up =
        |name| number(function(&plain, name), "cycles") as f64 / number(function(&fast, name), "cycles") as f64;
    assert!(speed_up("hot") > 3.0 && speed_up("brief") >= 1.0, "{} and {}", speed_up("hot"), speed_up("brief"));
}

#[test]
fn the_profile_of_an_optimized_build_serves_alike() {
    let project = Project::profiled();
    let of_plain = build(&project, "--profile app.json", "-O2");
    build(&project, "", "-O2");
    project.profile("fast --cpu cortex-a55", "fast.json");
    let of_optimized = build(&project, "--profile fast.json", "-O2");
    for name in ["hot", "brief", "cold", "warm"] {
        assert_eq!(of_plain[name]["cycles_after"], of_optimized[name]["cycles_after"], "{name}");
    }
}

#[test]
fn a_hot_loop_grows_in_a_build_for_size() {
    let project = Project::new();
    project.run(&format!("{A55} -Os -static app.c -o app"));
    project.profile("app --cpu cortex-a55", "app.json");
    assert_eq!(added_bytes(&build(&project, "", "-Os")["hot"]), 0);

    // The file of settings names the profile from its own folder.
    fs::create_dir(project.0.path("settings")).unwrap();
    project.0.write("settings/loopwright.toml", "profile = \"../app.json\"");
    let guided = build(&project, "--config settings/loopwright.toml", "-Os");
    assert!(added_bytes(&guided["hot"]) > 0 && added_bytes(&guided["cold"]) == 0);
}

#[test]
fn one_budget_holds_for_all_files() {
    let project = Project::new();
    let source = fs::read_to_string(project.0.path("app.c")).unwrap();
    let (with_hot, rest) = source.split_at(source.find("APART void brief").unwrap());
    project.0.write("one.c", with_hot);
    let declarations = "#define APART __attribute__((noinline))\nextern float in[], out[]; extern int words[];\n\
                        void hot(float *, const float *, float, long);\n";
    project.0.write("other.c", format!("{declarations}{}", rest.replace("2, 0}", "2, 900}")));
    project.run(&format!("{A55} -O2 -static one.c other.c -o app"));
    project.profile("app --cpu cortex-a55 --from begin --to finish", "app.json");

    let growth = |total: u64| {
        ["one", "other"].map(|file| {
            project.run(&format!(
                "loopwright cc --reports --profile app.json --max-total-bytes {total} {A55} -O2 -c {file}.c"
            ));
            let bytes = &project.json(&format!("{file}.o.loopwright.json"))["code_bytes"];
            number(bytes, "after") - number(bytes, "before")
        })
    };
    assert_eq!(growth(0), [0, 0]);
    let [hot, others] = growth(150);
    assert!((1..=150).contains(&hot) && others == 0, "{hot} and {others}");
    let [hot, others] = growth(700);
    assert!(others > 0 && hot + others <= 700, "{hot} and {others}");
    assert!(project.refusal("loopwright opt --max-total-bytes 9 --cpu cortex-a55 one.c").contains("needs --profile"));
}

#[test]
fn a_loop_that_has_changed_is_unprofiled_with_a_warning() {
    let project = Project::profiled();
    let source = fs::read_to_string(project.0.path("app.c")).unwrap();
    project.0.write("app.c", source.replace("from[i] * from[i] + 3", "from[i] * from[i] * to[i]"));
    let output =
        project.command(&format!("loopwright cc --reports --profile app.json {A55} -O2 -c app.c")).output().unwrap();
    let warning =
        "loopwright: warning: app.c: `brief`: a loop has changed since the profile, and is treated as unprofiled\n";
    assert_eq!(String::from_utf8(output.stderr).unwrap(), warning);

    let report = project.json("app.o.loopwright.json");
    let guided = report["loops"].as_array().unwrap().iter().find(|own| own["function"] == "brief").unwrap();
    assert_eq!(guided["rewrite"], build(&project, "", "-O2")["brief"]["rewrite"]);
}

#[test]
fn the_profile_is_no_output() {
    let project = Project::profiled();
    project.run(&format!("{A55} -O2 -S app.c"));
    assert!(
        project
            .refusal("loopwright opt app.s --cpu cortex-a55 --profile app.json --report app.json")
            .contains("the profile")
    );
}

#[test]
fn literals_beside_a_jump_table_hide_no_loop() {
    let project = Project::new();
    let source = "\t.syntax unified\n\t.thumb\n\t.globl main\n\t.type main, %function\nmain:
        movs r0, #0
        movs r1, #0
        tbb [pc, r0]
    1:  .byte (2f - 1b) / 2, (2f - 1b) / 2
    2:  b 4f
        .p2align 2
        .word 0
    3:  adds r1, #1
    4:  cmp r1, #5
        blo 3b
        bx lr
        .size main, . - main\n";
    project.0.write("table.s", source);
    project.run("arm-linux-gnueabihf-gcc -static table.s -o table");
    let profile = project.profile("table --cpu cortex-a7", "table.json");
    assert_eq!(function(&profile, "main")["loops"][0]["histogram"][0]["trips"], 6);
}

#[test]
fn a_cycle_with_two_entries_takes_no_other_loop_s_profile() {
    let project = Project::new();
    let body = "ldr s0, [x1]\n\tfmul s0, s0, s0\n\tstr s0, [x1], #4";
    let source = format!(
        "\t.globl main\n\t.type main, %function\nmain:
        adrp x1, numbers
        add x1, x1, :lo12:numbers
        mov x2, #2
        cbz x0, .Lsecond
    .Lfirst:
        {body}
    .Lsecond:
        subs x2, x2, #1
        b.ne .Lfirst
        mov x2, #1000
    .Lloop:
        {body}
        subs x2, x2, #1
        b.ne .Lloop
        mov w0, #0
        ret
        .size main, . - main
        .comm numbers, 4096, 16\n"
    );
    project.0.write("twins.s", source);
    project.run(&format!("{A55} -static twins.s -o twins"));
    project.profile("twins --cpu cortex-a55", "twins.json");
    let line = "loopwright opt --cpu cortex-a55 --assume-ordinary --profile twins.json twins.s -o out.s";
    let output = project.command(line).output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && !said.contains("has changed"), "{said}");
}
