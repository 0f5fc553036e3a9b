//! `loopwright cargo`, and rustc behind `loopwright cc`.

use std::ffi::OsString;
use std::path::Path;

use serde_json::Value;

use super::*;

const TARGET: &str = "aarch64-unknown-linux-gnu";

const LIBRARY: &str = "use std::sync::atomic::{AtomicU32, Ordering, compiler_fence};
fn mixed(x: u32) -> u32 { (x.wrapping_mul(x) ^ x >> 3).wrapping_mul(x) }
#[inline(never)] pub fn checked(out: &mut [u32], a: &[u32], b: &[u32], n: usize) {
    for i in 0..n { out[i + 1] = out[i].wrapping_add(mixed(a[i]).wrapping_mul(b[i])); }
}
#[inline(never)] pub fn volatile(out: &mut [u32], a: &[u32]) {
    for (out, a) in out.iter_mut().zip(a) { *out = mixed(unsafe { std::ptr::read_volatile(a) }); }
}
#[inline(never)] pub fn atomic(out: &mut [u32], a: &[AtomicU32]) {
    for (out, a) in out.iter_mut().zip(a) { *out = mixed(a.load(Ordering::Relaxed)); }
}
#[inline(never)] pub fn fenced(out: &mut [u32], a: &[u32]) {
    for (out, a) in out.iter_mut().zip(a) { let x = mixed(*a); compiler_fence(Ordering::SeqCst); *out = x; }
}
";

/// Each slice in turn is the one that ends early, at each place within an unrolled trip.
const PROGRAM: &str = "use std::hint::black_box;
fn main() {
    std::panic::set_hook(Box::new(|info| println!(\"{info}\")));
    let a: Vec<u32> = (1..100).collect();
    for length in (0..40).chain([99]) {
        for [x, y, z] in [[length, 99, 99], [99, length, 99], [99, 99, length]] {
            let mut out = vec![1; x];
            _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| dsp::checked(&mut out, &a[..y], &a[..z], black_box(37))));
            println!(\"{out:?}\");
        }
    }
    let mut out = black_box(vec![0; 99]);
    dsp::volatile(&mut out, black_box(&a));
    dsp::fenced(&mut out, black_box(&a));
    dsp::atomic(&mut out, black_box(&[]));
    println!(\"{out:?}\");
}
";

/// With the toolchain that `scripts/install-tools` has fetched, if the usual one lacks the target.
fn path() -> OsString {
    let fetched = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("rust").join("bin");
    std::env::join_paths([fetched].into_iter().chain(std::env::split_paths(&std::env::var_os("PATH").unwrap())))
        .unwrap()
}

fn with_rust(mut command: Command) -> Command {
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("CARGO_") && name != "CARGO_HOME") {
        command.env_remove(name);
    }
    command.env("PATH", path()).env("RUSTFLAGS", "-Ctarget-cpu=cortex-a55").env_remove("RUST_BACKTRACE");
    command.env("CARGO_BUILD_TARGET", TARGET).env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", GCC);
    command.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", "qemu-aarch64 -L /usr/aarch64-linux-gnu");
    command
}

fn package() -> Project {
    let project = Project::new();
    fs::create_dir_all(project.files.path("dsp/src")).unwrap();
    fs::create_dir(project.files.path("src")).unwrap();
    let manifest = |name: &str| format!("[package]\nname = '{name}'\nedition = '2021'\n");
    project.files.write("Cargo.toml", manifest("app") + "[dependencies]\ndsp.path = 'dsp'\n[workspace]\n");
    project.files.write("dsp/Cargo.toml", manifest("dsp"));
    project.files.write("dsp/src/lib.rs", LIBRARY);
    project.files.write("src/main.rs", PROGRAM);
    project.files.write("build.rs", "fn main() { println!(\"cargo::rerun-if-changed=build.rs\") }");
    project
}

impl Project {
    /// What the program prints, and which packages were compiled.
    #[track_caller]
    fn cargo(&self, mut command: Command, line: &str) -> (String, Vec<String>) {
        let output = command.args(line.split(' ')).current_dir(self.files.path("")).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success() && !said.contains("warning"), "{said}");
        let compiled = said.lines().filter_map(|line| line.trim().strip_prefix("Compiling ")?.split(' ').next());
        (String::from_utf8(output.stdout).unwrap(), compiled.map(String::from).collect())
    }

    /// The first loop of each function with this name, in the reports of the whole build.
    fn loops_of(&self, name: &str) -> Vec<Value> {
        let mut loops = Vec::new();
        for entry in fs::read_dir(self.files.path(&format!("target/{TARGET}/release/deps"))).unwrap() {
            let path = entry.unwrap().path();
            if path.to_string_lossy().ends_with(".loopwright.json") {
                let report: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
                loops.extend(report["loops"].as_array().unwrap().iter().find(|it| it["demangled"] == name).cloned());
            }
        }
        loops
    }
}

#[test]
fn a_program_panics_with_the_same_state_and_settings_rebuild_it() {
    let project = package();
    let (expected, _) = project.cargo(with_rust(Command::new("cargo")), "run --release");
    assert!(expected.contains("the len is 36 but the index is 36"));
    let launch =
        |flags: &str| project.cargo(with_rust(loopwright()), &format!("cargo --strict --reports {flags}run --release"));

    assert_eq!(launch("--require dsp::checked "), (expected.clone(), vec!["app".into(), "dsp".into()]));
    assert_eq!(project.loops_of("dsp::checked")[0]["rewrite"]["pass"], "pipeline");
    for name in ["dsp::volatile", "dsp::atomic", "dsp::fenced"] {
        let rewrite = project.loops_of(name)[0]["rewrite"].to_string();
        assert!(!rewrite.contains("ordinary-memory"), "{name}: {rewrite}");
    }
    assert!(launch("--require dsp::checked ").1.is_empty());

    project.files.write("loopwright.toml", "[function.\"dsp::checked\"]\nskip = true");
    assert_eq!(launch("").0, expected);
    assert_eq!(project.loops_of("dsp::checked")[0]["remark"]["reason"], "skipped");
    let mut failing = with_rust(loopwright());
    failing.args(["cargo", "--require", "dsp::checked"]);
    let (status, said) = project.run_with(failing, "build --release");
    assert!(status != 0 && said.contains("`dsp::checked` is required to gain"), "{said}");
}

#[test]
fn link_time_optimization_has_the_programs_compile_do_it_all() {
    let project = Project::new();
    // With no standard library, that takes a moment.
    project.files.write("dsp.rs", format!("#![no_std]\n{}", LIBRARY.replace("std::", "core::")));
    let exported = "#![no_std]\n#[panic_handler] fn stop(_: &core::panic::PanicInfo) -> ! { loop {} }
        #[no_mangle] pub fn sum(out: &mut [u32], a: &[u32], b: &[u32], n: usize) { dsp::checked(out, a, b, n) }";
    project.files.write("top.rs", exported);
    let rustc = format!(
        "cc --strict --reports rustc --edition 2021 --target {TARGET} -O -Ctarget-cpu=cortex-a55 -Cpanic=abort"
    );
    let launch = |line: &str| project.run_with(with_rust(loopwright()), &format!("{rustc} {line}"));
    assert_eq!(launch("--crate-type rlib -Clinker-plugin-lto dsp.rs"), (0, String::new()));
    for kind in ["fat", "thin"] {
        let line = format!("--crate-type cdylib -Clto={kind} -Clinker={GCC} --extern dsp=libdsp.rlib top.rs");
        assert_eq!(launch(&line), (0, String::new()));
        let report = project.report("libtop.so");
        assert!(report["functions"].as_array().unwrap().iter().any(|it| it["demangled"] == "dsp::checked"), "{kind}");
        assert!(project.files.names().iter().all(|name| !name.contains("rcgu")), "{:?}", project.files.names());
    }

    let (status, said) = project.run_with(with_rust(loopwright()), "cc --strict rustc -O --crate-type rlib dsp.rs");
    assert!(status == 1 && said.contains("not optimized"), "{said}");
}
