//! What a build with no profile leaves alone, and that it makes nothing slower.

use std::fs;

use serde_json::Value;

use super::{A55, BOARD, Project, function, number};

const NEST: &str = "
    float in[4096], out[4096], taps[256];
    __attribute__((noinline)) void rows(float *to, const float *from, const float *by, long rows, long columns) {
        for (long row = 0; row < rows; row++)
            for (long i = 0; i < columns; i++) to[row * columns + i] = from[row * columns + i] * by[i];
    }
    volatile long sizes[] = {4000 / COLUMNS, COLUMNS};
    int main(void) { rows(out, in, taps, sizes[0], sizes[1]); return 0; }";

/// A nest that is not jammed gets a plain copy.
const UNJAMMED: &str = "--passes pipeline,unroll,schedule";

/// The loops of the file's report.
fn launched(project: &Project, flags: &str, compiler: &str) -> Vec<Value> {
    project.run(&format!("loopwright cc --strict --reports {flags} {compiler} -c app.c"));
    project.json("app.o.loopwright.json")["loops"].as_array().unwrap().clone()
}

/// The profiles of the nest with so many columns, built plainly and through the launcher.
fn nest(project: &Project, columns: u32, options: &str) -> [Value; 2] {
    project.0.write("app.c", NEST);
    ["", &format!("loopwright cc --strict {options}")].map(|launcher| {
        project.run(&format!("{launcher} {A55} -O2 -DCOLUMNS={columns} -c app.c"));
        project.run(&format!("{A55} -static app.o -o app"));
        project.profile("app --cpu cortex-a55", "app.json")
    })
}

#[test]
fn a_short_inner_loop_meets_its_guard_once_and_a_long_one_gains() {
    let project = Project::new();
    let [before, after] = nest(&project, 3, UNJAMMED).map(|profile| number(function(&profile, "rows"), "instructions"));
    assert!(after <= before + 8, "{before} and {after}");
    let [before, after] = nest(&project, 200, UNJAMMED).map(|profile| number(function(&profile, "rows"), "cycles"));
    assert!(2 * after < before, "{before} and {after}");
}

#[test]
fn the_trips_of_a_plain_copy_count_for_its_original() {
    let project = Project::new();
    let [plain, optimized] = nest(&project, 3, UNJAMMED).map(|profile| {
        let loops = function(&profile, "rows")["loops"].as_array().unwrap().iter();
        let ran = loops.filter(|own| own["innermost"] == true && number(own, "cycles") > 0);
        Vec::from_iter(ran.map(|own| own["histogram"].clone()))
    });
    assert_eq!(plain, optimized);
    let loops = launched(&project, &format!("--profile app.json {UNJAMMED}"), &format!("{A55} -O2 -DCOLUMNS=3"));
    assert!(loops.iter().all(|own| own["rewrite"]["break_even"].as_u64().is_none_or(|trips| trips <= 3)), "{loops:#?}");
}

#[test]
fn the_profile_of_a_jammed_nest_has_it_jammed_again() {
    let project = Project::new();
    let [before, after] = nest(&project, 5, "").map(|profile| number(function(&profile, "rows"), "cycles"));
    assert!(after < before, "{before} and {after}");
    let loops = launched(&project, "--profile app.json", &format!("{A55} -O2 -DCOLUMNS=5"));
    assert!(loops.iter().any(|own| own["rewrite"]["pass"] == "unroll-and-jam"), "{loops:#?}");
}

#[test]
fn a_plain_copy_that_differs_in_any_line_is_not_proved() {
    let project = Project::new();
    project.0.write("app.c", NEST);
    project.run(&format!("{A55} -O2 -DCOLUMNS=3 -S app.c"));
    project.run(&format!("loopwright opt app.s -o fast.s -q --cpu cortex-a55 --assume-ordinary {UNJAMMED}"));
    let text = fs::read_to_string(project.0.path("fast.s")).unwrap();
    let lines: Vec<&str> = text.lines().collect();
    let is_of_copy = |line: &&str| line.contains("_plain") && line.ends_with(':') && !line.contains("_exit");
    let copy = lines.iter().position(is_of_copy).unwrap()..lines.iter().rposition(is_of_copy).unwrap();

    // The copy is only entered with some columns, so it has no need of its test for none.
    let is_needed = |line: &str| line.starts_with('\t') && !line.starts_with("\tble") && !line.contains(", 0\t");
    let mut refused = 0;
    for dropped in copy.filter(|&at| is_needed(lines[at])) {
        project.0.write("wrong.s", [&lines[..dropped], &lines[dropped + 1..]].concat().join("\n") + "\n");
        let status = project
            .command("loopwright verify app.s wrong.s --cpu cortex-a55 --assume-ordinary")
            .output()
            .unwrap()
            .status;
        assert_eq!(status.code(), Some(1), "without `{}`", lines[dropped]);
        refused += 1;
    }
    assert!(refused >= 10);
}

#[test]
fn the_usual_way_through_a_body_with_a_branch_gets_no_slower() {
    let project = Project::new();
    let source = fs::read_to_string(project.0.path("app.c")).unwrap();
    let body = "{ int x = from[i] * from[i] >> 15; if (__builtin_expect(x == 32768, 0)) { to[i] = 7; to[-1] = x; } else to[i] = x; }";
    project
        .0
        .write("app.c", source.replace("to[i] = from[i] * from[i] + 3;", body).replace("100, 2, 0}", "100, 32, 0}"));
    let compiler = "arm-none-eabi-gcc -mcpu=cortex-m7 -mthumb -mfloat-abi=hard -DBOARD -nostdlib -T board.ld -O2";
    let [before, after] = ["", "loopwright cc --strict --hot brief"].map(|launcher| {
        project.run(&format!("{launcher} {compiler} -c app.c"));
        project.run(&format!("{compiler} app.o -o app"));
        number(
            function(&project.profile(&format!("app --cpu cortex-m7 -- {BOARD} app"), "app.json"), "brief"),
            "cycles",
        )
    });
    assert!(after < before, "{before} and {after}");
}

#[test]
fn start_up_and_cold_code_is_left_alone_unless_it_is_called_hot() {
    let project = Project::new();
    let body = "{ for (long i = 0; i < n; i++) to[i] = from[i] * 3; }";
    let source = format!(
        "extern float *to, *from; extern long n;
        int main(void) {body} __attribute__((constructor)) void early(void) {body}
        __attribute__((section(\".text.unlikely\"))) void rare(void) {body}
        void Reset_Handler(void) {body} void split(void) {body}"
    );
    project.0.write("app.c", source);
    let compiler = format!("{A55} -O2 -fno-ipa-icf -ffunction-sections");
    for (flags, changed) in [("", &["split"][..]), ("--hot main", &["main", "split"])] {
        for the_loop in launched(&project, flags, &compiler) {
            let is_changed = changed.contains(&the_loop["function"].as_str().unwrap());
            assert_eq!(the_loop["rewrite"].is_object(), is_changed, "{the_loop:#}");
            assert_eq!(the_loop["remark"]["reason"] == "cold", !is_changed, "{the_loop:#}");
        }
    }
}

#[test]
fn a_microcontroller_gets_fewer_bytes_unless_a_limit_is_set() {
    let project = Project::new();
    let each = |factor: u32| format!("for (long i = 0; i < n; i++) to[{factor}][i] = from[i] * {factor}.5f;");
    let loops: String = (0..24).map(each).collect();
    project.0.write("app.c", format!("void many(float **to, const float *from, long n) {{ {loops} }}"));
    let compiler = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -O2";
    let grown = |loops: &[Value]| loops.iter().filter(|own| own["rewrite"]["added_bytes"].as_i64() > Some(0)).count();
    let thrifty = launched(&project, "", compiler);
    assert_eq!(grown(&thrifty), 0, "{thrifty:#?}");
    assert_eq!(grown(&launched(&project, "--max-bytes 30000", compiler)), 24);
}
