//! `loopwright profile`, and builds that a profile guides.

mod front_end;
mod guided;
mod reading;
mod thrift;

use std::fs;
use std::process::{Command, Output};

use serde_json::{Value, json};

use crate::harness::{Scratch, loopwright, stdout_of};

const SOURCE: &str = include_str!("../c/profiled.c");
const A55: &str = "aarch64-linux-gnu-gcc -mcpu=cortex-a55";
const BOARD: &str = "qemu-system-arm -M mps3-an547 -nodefaults -display none -semihosting -kernel";

/// A folder with the source, in which commands run.
struct Project(Scratch);

impl Project {
    fn new() -> Project {
        let scratch = Scratch::new();
        scratch.write("app.c", SOURCE);
        scratch.write("board.ld", include_str!("../c/board.ld"));
        Project(scratch)
    }

    /// With the program `app` for the Cortex-A55, and its profile in `app.json`.
    fn profiled() -> Project {
        let project = Project::new();
        project.run(&format!("{A55} -O2 -g -static app.c -o app"));
        project.profile("app --cpu cortex-a55", "app.json");
        project
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let program = words.next().unwrap();
        let mut command = if program == "loopwright" { loopwright() } else { Command::new(program) };
        command.args(words).current_dir(self.0.path(""));
        command
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        stdout_of(&mut self.command(line))
    }

    /// What a command that has to end with status 2 says.
    #[track_caller]
    fn refusal(&self, line: &str) -> String {
        let Output { status, stderr, .. } = self.command(line).output().unwrap();
        let said = String::from_utf8(stderr).unwrap();
        assert_eq!(status.code(), Some(2), "{line}: {said}");
        said
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.0.path(name)).unwrap()).unwrap()
    }

    #[track_caller]
    fn profile(&self, arguments: &str, name: &str) -> Value {
        self.run(&format!("loopwright profile -o {name} {arguments}"));
        self.json(name)
    }
}

#[track_caller]
fn function<'p>(profile: &'p Value, name: &str) -> &'p Value {
    let mut functions = profile["functions"].as_array().unwrap().iter();
    functions.find(|function| function["name"] == name).unwrap_or_else(|| panic!("no `{name}` in {profile:#}"))
}

fn number(of: &Value, key: &str) -> u64 {
    of[key].as_u64().unwrap()
}

fn assert_trips_of_hot(profile: &Value) {
    let expected = json!([
        { "least": 100, "most": 100, "entries": 20, "trips": 2000 },
        { "least": 1000, "most": 1000, "entries": 10, "trips": 10000 },
    ]);
    assert_eq!(function(profile, "hot")["loops"][0]["histogram"], expected);
}

/// Builds for each instruction set and encoding: the compiler, the core, and QEMU's command.
fn builds() -> Vec<(String, &'static str, String)> {
    let board = "-mthumb -mfloat-abi=hard -DBOARD -nostdlib -T board.ld";
    vec![
        (format!("{A55} -static"), "cortex-a55", "qemu-aarch64".into()),
        ("arm-linux-gnueabihf-gcc -mcpu=cortex-a9 -marm -static".into(), "cortex-a9", "qemu-arm".into()),
        ("arm-linux-gnueabihf-gcc -mcpu=cortex-a7 -mthumb -static".into(), "cortex-a7", "qemu-arm".into()),
        (format!("arm-none-eabi-gcc -mcpu=cortex-m7 {board}"), "cortex-m7", BOARD.into()),
        (format!("arm-none-eabi-gcc -mcpu=cortex-m55 {board}"), "cortex-m55", BOARD.into()),
    ]
}

#[test]
fn it_counts_the_instructions_and_trips_that_run() {
    for (compiler, cpu, qemu) in builds() {
        let project = Project::new();
        project.run(&format!("{compiler} -O2 app.c -o app"));
        let profile = project.profile(&format!("app --cpu {cpu} -- {qemu} app"), "app.json");
        assert_trips_of_hot(&profile);

        // With one instruction to a block, QEMU's own log has a line for each, and the function's name on it.
        let (program, flags) = qemu.split_once(' ').unwrap_or((&qemu, ""));
        project.run(&format!("{program} -singlestep -d exec,nochain -D steps {flags} app"));
        let steps = fs::read_to_string(project.0.path("steps")).unwrap();
        for name in ["hot", "brief", "warm", "main"] {
            let lines = |start: &str| {
                steps.lines().filter(|line| line.starts_with(start) && line.ends_with(&format!("] {name}"))).count()
            };
            assert_eq!(
                number(function(&profile, name), "instructions"),
                (lines("Trace") - lines("Stopped")) as u64,
                "{cpu} {name}"
            );
        }
        let cycles: u64 = profile["functions"].as_array().unwrap().iter().map(|own| number(own, "cycles")).sum();
        assert_eq!(cycles, number(&profile, "cycles"));
    }
}

#[test]
fn a_loop_takes_the_cycles_that_the_planner_gives_it_with_either_disassembler() {
    for (compiler, cpu, qemu) in builds() {
        let project = Project::new();
        project.run(&format!("{compiler} -O2 app.c -o app"));
        project.run(&format!("{compiler} -O2 -S app.c"));
        project.run(&format!(
            "loopwright opt app.s -o out.s -q --cpu {cpu} --assume-ordinary --function warm --report report.json"
        ));
        let report = project.json("report.json");
        let mut loops = report["loops"].as_array().unwrap().iter();
        let planned = loops.find(|own| own["function"] == "warm").unwrap()["cycles_before"].as_f64().unwrap();

        let of_gnu = compiler.split_once("gcc").unwrap().0.to_owned() + "objdump";
        for objdump in ["llvm-objdump-22", &of_gnu] {
            let arguments = format!("app --cpu {cpu} --from begin --to finish --objdump {objdump} -- {qemu} app");
            let profile = project.profile(&arguments, "app.json");
            let priced = number(&function(&profile, "warm")["loops"][0], "cycles") as f64 / 1000.0;
            assert!((priced - planned).abs() < 0.05, "{cpu}, {objdump}: {priced} against {planned}");
            assert_eq!(profile["unknown_instructions"], 0, "{cpu}, {objdump}");
        }
    }
}

#[test]
fn only_the_marked_part_counts() {
    let project = Project::profiled();
    let part = project.profile("app --cpu cortex-a55 --from begin --to finish", "part.json");
    let mut names: Vec<_> =
        part["functions"].as_array().unwrap().iter().map(|own| own["name"].as_str().unwrap()).collect();
    names.sort_unstable();
    assert_eq!(names, ["begin", "brief", "hot", "main", "warm"]);
    let entries = |profile: &Value| number(&function(profile, "brief")["loops"][0]["histogram"][0], "entries");
    assert_eq!([entries(&part), entries(&project.json("app.json"))], [500, 501]);
}

#[test]
fn a_program_that_is_loaded_anywhere_has_its_functions_and_its_libraries() {
    let project = Project::new();
    project.run(&format!("{A55} -O2 -fpie -pie app.c -o app"));
    let profile = project.profile("app --cpu cortex-a55", "app.json");
    assert_trips_of_hot(&profile);
    let outside = number(function(&profile, "[outside the program]"), "instructions");
    assert!(outside > 10_000 && number(&profile, "unknown_instructions") < outside / 50, "{profile:#}");
}

#[test]
fn the_text_has_lines_names_stalls_and_what_could_be_saved() {
    let project = Project::new();
    project.run("aarch64-linux-gnu-g++ -mcpu=cortex-a55 -O2 -g -static -x c++ app.c -o app");
    let text = project.run("loopwright profile app --cpu cortex-a55 --from main -o app.json");
    let name = "hot(float*, float const*, float, long)";
    let row = text.lines().rfind(|line| line.contains(name)).unwrap();
    assert!(row.contains("app.c:8") && row.contains("100 (67%), 1,000 (33%)") && row.contains("result"), "{text}");

    // The sum of `warm` is a chain that no order shortens, and the elements of `hot` are independent.
    let profile = project.json("app.json");
    let share = |symbol: &str| {
        let the_loop = &function(&profile, symbol)["loops"][0];
        number(the_loop, "could_save") as f64 / number(the_loop, "cycles") as f64
    };
    assert!(share("_Z3hotPfPKffl") > 0.55 && share("_Z4warmPKfl") < 0.45, "{text}");
}
