//! Branch prediction, store forwarding and flash, in a profile and in the planner.

use serde_json::Value;

use super::{A55, BOARD, Project, function, number};

const M4: &str = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -DBOARD -nostdlib -T board.ld -O2";

fn stall(of: &Value, cause: &str) -> u64 {
    number(&of["stalls"], cause)
}

#[test]
fn a_random_branch_is_mispredicted_and_a_regular_one_is_not() {
    let project = Project::new();
    let source = "volatile int sink; volatile unsigned trips = 4000;
        #define LOOP(name, test) __attribute__((noinline)) void name(unsigned n) { \\
            for (unsigned i = 0, x = 1; i < n; i++) { x = x * 1664525 + 1013904223; if (test) sink = x; } }
        LOOP(random, x >> 31) LOOP(regular, i & 1)
        int main(void) { random(trips); regular(trips); return 0; }";
    project.0.write("app.c", source);
    project.run(&format!("{A55} -O2 -w -static app.c -o app"));
    let profile = project.profile("app --cpu cortex-a55", "app.json");
    // Half of 4,000 branches lose 8 cycles each.
    assert!((14_000..18_000).contains(&stall(function(&profile, "random"), "mispredicted")), "{profile:#}");
    assert!(stall(function(&profile, "regular"), "mispredicted") < 200, "{profile:#}");
}

#[test]
fn a_load_waits_for_the_store_of_its_bytes_in_the_profile_and_in_the_plan() {
    let project = Project::new();
    let source = "int cells[2000]; volatile long trips = 1000;
        #define LOOP(name, read) __attribute__((noinline)) void name(volatile int *p, long n) { \\
            for (long i = 1; i <= n; i++) p[i] = p[read] + 1; }
        LOOP(chained, i - 1) LOOP(apart, i + 1)
        int main(void) { chained(cells, trips); apart(cells, trips); return 0; }";
    project.0.write("app.c", source);
    let model = "version = 1\nname = \"slow\"\n[timing]\nissue_width = 2\nstore_forwarding = 20\n\
                 [timing.classes]\ndefault = { latency = 1 }\n";
    project.0.write("slow.toml", model);
    project.run(&format!("{A55} -O2 -static app.c -o app"));
    project.run(&format!("{A55} -O2 -S app.c"));
    let profile = project.profile("app --cpu slow.toml", "app.json");
    project.run("loopwright opt app.s -o out.s -q --cpu slow.toml --assume-ordinary --report report.json");

    let report = project.json("report.json");
    for (name, is_chained) in [("chained", true), ("apart", false)] {
        let planned = report["loops"].as_array().unwrap().iter().find(|own| own["function"] == name).unwrap();
        let priced = &function(&profile, name)["loops"][0];
        assert_eq!(stall(priced, "store") > 10_000, is_chained, "{priced:#}");
        let cycles = number(priced, "cycles") as f64 / 1000.0;
        assert!((cycles - planned["cycles_before"].as_f64().unwrap()).abs() < 0.1, "{cycles} against {planned:#}");
        assert_eq!(cycles > 21.0, is_chained);
    }
}

#[test]
fn flash_holds_up_what_the_cache_does_not_hold() {
    let project = Project::new();
    project.run(&format!("{M4} app.c -o app"));
    let hot = |flags: &str| {
        function(&project.profile(&format!("app --cpu cortex-m4 {flags} -- {BOARD} app"), "app.json"), "hot").clone()
    };
    assert_eq!(stall(&hot(""), "fetch"), 0);
    // Each of the 12,000 trips jumps back to a line that has to be read again.
    let uncached = hot("--wait-states 5 --flash-line 8");
    assert!(stall(&uncached, "fetch") >= 5 * 12_000, "{uncached:#}");
    assert!((1..100).contains(&stall(&hot("--wait-states 5 --flash-line 8 --flash-cache 1024"), "fetch")));

    project.0.write("loopwright.toml", "wait-states = 5\nflash-line = 8\n");
    assert_eq!(hot(""), uncached);
    assert_eq!(stall(&hot("--wait-states 0"), "fetch"), 0);
    assert!(project.refusal("loopwright profile app --cpu cortex-m4 --flash-line 12").contains("a power of two"));
}

#[test]
fn a_kernel_is_kept_within_a_small_cache() {
    let project = Project::new();
    let board = "--wait-states 7 --flash-line 8 --flash-cache 64";
    let cycles = |launcher: &str| {
        project.run(&format!("{launcher} {M4} -c app.c"));
        project.run(&format!("{M4} app.o -o app"));
        number(
            function(&project.profile(&format!("app --cpu cortex-m4 {board} -- {BOARD} app"), "app.json"), "hot"),
            "cycles",
        )
    };
    let plain = cycles("");
    let unaware = cycles("loopwright cc --strict --hot hot");
    let aware = cycles(&format!("loopwright cc --strict --hot hot {board}"));
    assert!(aware < plain && aware < unaware, "{plain}, {unaware} and {aware}");
}
