//! The compiler's facts and flags hold at link time, although the command that links has none of those flags.

use serde_json::Value;

use super::lto::{FULL, GCC_LTO, THIN};
use super::*;

const SHAPE: &str = "for (int i = 0; i < n; i++) out[i] = (in[i] * by + 1) * in[i] * by;";
const M7_GCC: &str = "arm-none-eabi-gcc -flto -mcpu=cortex-m7 -mfloat-abi=hard";
const M7_CLANG: &str = "clang-22 --target=thumbv7em-none-eabihf -flto -fuse-ld=lld -mcpu=cortex-m7 -Qunused-arguments";

struct Linked {
    project: Project,
    report: Value,
}

/// Links one object for each source, which has its own flags. Every function is kept, and none is inlined.
fn link(compiler: &str, sources: &[(&str, &str)]) -> Linked {
    let project = Project::new();
    let flags = if compiler.contains("cortex-m7") { "-O2 -fno-unroll-loops" } else { FLAGS };
    let mut objects = String::new();
    for (index, (own, text)) in sources.iter().enumerate() {
        project
            .files
            .write(&format!("{index}.c"), text.replace("void ", "__attribute__((used, retain, noinline)) void "));
        project.launch_quietly(&format!("{compiler} {flags} -w -fno-builtin {own} -c {index}.c"));
        objects += &format!(" {index}.o");
    }
    project.launch_quietly(&format!("--strict --reports {compiler} -nostdlib -static -Wl,-e,0 {objects} -o p"));
    Linked { report: project.report("p"), project }
}

fn shape(name: &str) -> String {
    format!(
        "void {name}(int *out, const int *in, int by, int n) {{ {} }}\n",
        SHAPE.replace('1', &name.len().to_string())
    )
}

impl Linked {
    fn the_loop(&self, name: &str) -> &Value {
        self.report["loops"].as_array().unwrap().iter().find(|it| it["function"] == name).unwrap()
    }

    fn instructions(&self, name: &str) -> Vec<String> {
        let listing = self
            .project
            .stdout(&format!("llvm-objdump-22 --no-show-raw-insn --no-leading-addr --disassemble-symbols={name} p"));
        listing.lines().filter(|line| line.contains('\t')).map(|line| line.trim().replace('\t', " ")).collect()
    }

    /// A letter for each load and store that is not the stack's.
    fn accesses(&self, name: &str) -> String {
        let own = self.instructions(name).into_iter().filter(|it| it.contains('[') && !it.contains("[sp"));
        own.filter_map(|it| it.chars().next()).collect()
    }
}

#[test]
fn volatile_accesses_atomics_fences_and_delays() {
    let with = |name: &str, parameters: &str, body: &str| {
        format!("void {name}({parameters}, int by, int n) {{ for (int i = 0; i < n; i++) {{ {body} }} }}\n")
    };
    let source = shape("plain")
        + &with("reads", "int *out, volatile int *in", "out[i] = in[i] * by * by;")
        + &with("relaxed", "int *out, int *in", "out[i] = __atomic_load_n(in + i, __ATOMIC_RELAXED) * by * by;")
        + &with("fenced", "int *out, int *in", "int x = in[i] * by; __atomic_signal_fence(5); out[i] = x * x;")
        + "void delay(int n) { for (volatile int i = 0; i < n; i++); }"
        + &format!(
            "void beside(int *out, int *in, int by, int n, volatile int *flag) {{ *flag = 1; {SHAPE} *flag = 0; }}"
        );
    for compiler in [GCC_LTO, FULL, THIN, M7_GCC, M7_CLANG] {
        let linked = link(compiler, &[("", &source)]);
        for name in ["reads", "relaxed", "fenced"] {
            let found = linked.accesses(name);
            assert!(!found.is_empty() && found.replace("ls", "").is_empty(), "{compiler}, {name}: {found}");
        }
        assert!(linked.accesses("plain").contains("ll") && linked.accesses("beside").contains("ll"), "{compiler}");
        assert_eq!(linked.the_loop("delay")["remark"]["reason"], "delay-loop", "{compiler}");
    }
}

#[test]
fn each_function_keeps_the_flags_of_its_own_source() {
    for compiler in [GCC_LTO, FULL, THIN] {
        let hardening = if compiler == GCC_LTO { "-fnon-call-exceptions" } else { "-mspeculative-load-hardening" };
        let sources = [
            ("", shape("a") + &shape("another")),
            ("-Os", shape("small")),
            ("-O0", shape("slow")),
            (hardening, shape("on_purpose")),
            ("-fzero-call-used-regs=used-gpr", shape("cleared_after")),
            ("-mcpu=cortex-a53", shape("for_another_core")),
        ];
        let linked = link(compiler, &sources.each_ref().map(|(flags, text)| (*flags, text.as_str())));
        assert_eq!(linked.the_loop("a")["rewrite"]["pass"], "pipeline", "{compiler}");
        assert!(
            linked.the_loop("small")["rewrite"]["added_bytes"].as_i64().is_none_or(|bytes| bytes <= 0),
            "{compiler}"
        );
        for name in ["slow", "on_purpose", "for_another_core"] {
            assert!(linked.the_loop(name)["rewrite"].is_null(), "{compiler}, {name}");
        }
        let facts = linked.the_loop("cleared_after")["rewrite"]["facts"].to_string();
        assert!(!facts.contains("calling-convention"), "{compiler}");
    }
}

#[test]
fn reserved_registers_and_errata_hold_for_the_whole_program() {
    let fixed =
        "-ffixed-x9 -ffixed-x10 -ffixed-x11 -ffixed-x12 -mcpu=generic -mtune=cortex-a55 -mfix-cortex-a53-835769";
    let source = shape("f")
        + "void wide(long *out, const long *in, long by, int n) { for (int i = 0; i < n; i++) out[i] = (in[i] * by + n) * in[i] + by; }";
    for compiler in [GCC_LTO, FULL] {
        let linked = link(compiler, &[(fixed, &source)]);
        assert_eq!(linked.project.changed_in("p"), ["f", "wide"], "{compiler}");
        let named = crate::harness::registers(&linked.instructions("f").join("\n"));
        assert!(["x9", "x10", "x11", "x12"].iter().all(|name| !named.contains(*name)), "{compiler}: {named:?}");
        let wide = linked.instructions("wide");
        // A product of what has just been loaded is safe.
        let uses_load =
            |pair: &[String]| pair[0].starts_with("ld") && pair[1][8..].contains(pair[0].split(' ').nth(1).unwrap());
        let is_exposed = |pair: &[String]| pair[0].contains('[') && pair[1].starts_with("madd x") && !uses_load(pair);
        assert!(!wide.windows(2).any(is_exposed), "{wide:?}");
    }
}

#[test]
fn the_stack_that_rewrites_take_is_in_the_files_of_the_link() {
    let linked = link(&format!("{M7_GCC} -fstack-usage"), &[("", &shape("f"))]);
    let added = linked.report["functions"][0]["added_stack"].as_u64().unwrap();
    let figure = || {
        String::from_utf8(linked.project.read("p.ltrans0.ltrans.su"))
            .unwrap()
            .split('\t')
            .nth(1)
            .unwrap()
            .parse::<u64>()
    };
    let launched = figure().unwrap();
    linked.project.launch_quietly(&format!("--bisect 0 {M7_GCC} -fstack-usage -nostdlib -Wl,-e,0 0.o -o p"));
    assert!(added > 0 && launched == figure().unwrap() + added);
}
