//! One line in a build, and a program that does what it did.

use super::*;

pub const MAIN: &str = "#include <stdio.h>
void scale(float *, const float *, int);
void mix(unsigned *, const unsigned *, int);
int main(void) {
    float f[99]; unsigned u[99];
    for (int i = 0; i < 99; i++) f[i] = u[i] = i + 2;
    scale(f, f, 99), mix(u + 1, u, 7), mix(u, u, 99);
    printf(\"%g %u %u\\n\", f[98], u[7], u[98]);
}
";

/// The project, and what its program prints when the compiler builds it alone.
pub fn project() -> (Project, String) {
    let project = Project::new();
    project.files.write("main.c", MAIN);
    project.files.write(
        "loopwright.toml",
        "reports = true\nrequire = ['scale', 'mix']\n[[file]]\npath = 'main.c'\nrequire = []",
    );
    project.stdout(&format!("{GCC} {FLAGS} main.c my~dsp/k.c -o plain"));
    let expected = project.result_of("plain");
    (project, expected)
}

pub fn launcher() -> String {
    loopwright().get_program().to_str().unwrap().replace(' ', "~")
}

impl Project {
    pub fn result_of(&self, program: &str) -> String {
        self.stdout(&format!("qemu-aarch64 -L /usr/aarch64-linux-gnu {program}"))
    }
}

#[test]
fn cmake_and_ninja_rebuild_only_what_a_header_reaches() {
    let (project, expected) = project();
    fs::rename(project.files.path("loopwright.toml"), project.files.path("my dsp/loopwright.toml")).unwrap();
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_executable(p main.c \"my dsp/k.c\")\n";
    project.files.write("CMakeLists.txt", lists);
    project.stdout(&format!(
        "cmake -G Ninja -B b -DCMAKE_C_COMPILER={GCC} -DCMAKE_C_FLAGS={} -DCMAKE_C_COMPILER_LAUNCHER={};cc",
        FLAGS.replace(' ', "~"),
        launcher()
    ));
    project.stdout("ninja -C b -j4");
    assert_eq!(changed(&project.report("b/CMakeFiles/p.dir/my_dsp/k.c.o")), ["scale", "mix"]);
    assert_eq!(project.result_of("b/p"), expected);
    assert!(project.stdout("ninja -C b").contains("no work to do"));
    project.files.write("my dsp/scale.h", "#define FACTOR 4\n");
    assert_eq!(project.stdout("ninja -C b").matches("Building C").count(), 1);
    assert_ne!(project.result_of("b/p"), expected);
}

#[test]
fn meson_takes_it_for_the_compiler() {
    let (project, expected) = project();
    fs::rename(project.files.path("loopwright.toml"), project.files.path("my dsp/loopwright.toml")).unwrap();
    let compiler = format!("['{}', 'cc', '{GCC}']", launcher().replace('~', " "));
    let machine = "system = 'linux'\ncpu_family = 'aarch64'\ncpu = 'cortex-a55'\nendian = 'little'";
    let options = "[built-in options]\nc_args = ['-mcpu=cortex-a55']\noptimization = '2'";
    project.files.write("cross.ini", format!("[binaries]\nc = {compiler}\n{options}\n[host_machine]\n{machine}\n"));
    project.files.write("meson.build", "project('p', 'c')\nexecutable('p', 'main.c', 'my dsp/k.c')\n");
    project.stdout("meson setup b --cross-file cross.ini");
    project.stdout("ninja -C b");
    assert_eq!(changed(&project.report("b/p.p/my dsp_k.c.o")), ["scale", "mix"]);
    assert_eq!(project.result_of("b/p"), expected);
}

#[test]
fn make_runs_it_in_parallel_and_ccache_keeps_its_objects() {
    let (project, expected) = project();
    let rules = "p: main.o k.o\n\t$(CC) $^ -o $@\nk.o:\n\t$(CC) $(CFLAGS) -c 'my dsp/k.c' -o $@\n";
    project.files.write("Makefile", format!("CFLAGS = {FLAGS}\n{rules}"));
    project.stdout(&format!("make -j4 CC={}~cc~{GCC}", launcher()));
    assert_eq!(project.result_of("p"), expected);
    let object = project.read("k.o");
    let compiles = |variables: &str, flags: &str| {
        _ = fs::remove_file(project.files.path("k.o.loopwright.json"));
        project.stdout(&format!("env CCACHE_DIR=cache {variables} make -B CC={flags}ccache~{GCC}"));
        (project.files.path("k.o.loopwright.json").exists(), project.read("k.o") == object)
    };
    let plain = format!("{}~cc~", launcher());
    let limited = format!("{}~cc~--reserve=x5,x6~", launcher());
    assert_eq!([&plain, &plain, &limited].map(|it| compiles("", it)), [(true, true), (false, true), (true, false)]);
    assert_eq!(compiles(&format!("CCACHE_PREFIX={}~cc", launcher()), ""), (true, true));
}

#[test]
fn each_build_system_has_its_line_for_link_time_optimization() {
    let (project, expected) = project();
    fs::rename(project.files.path("loopwright.toml"), project.files.path("my dsp/loopwright.toml")).unwrap();
    let launcher = launcher();
    let is_optimized =
        |program: &str| !changed(&project.report(program)).is_empty() && project.result_of(program) == expected;

    let lists = "cmake_minimum_required(VERSION 3.21)\nproject(p C)\nadd_library(k \"my dsp/k.c\")\n\
                 add_executable(p main.c)\ntarget_link_libraries(p k)\n";
    project.files.write("CMakeLists.txt", lists);
    project.stdout(&format!(
        "cmake -G Ninja -B c -DCMAKE_C_COMPILER={GCC} -DCMAKE_C_FLAGS={} -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON \
         -DCMAKE_C_COMPILER_LAUNCHER={launcher};cc -DCMAKE_C_LINKER_LAUNCHER={launcher};cc",
        FLAGS.replace(' ', "~"),
    ));
    project.stdout("ninja -C c");
    assert!(is_optimized("c/p"));

    // Meson's own libraries are thin archives.
    let tools = format!("c = ['{}', 'cc', 'clang-22', '--target=aarch64-linux-gnu']", launcher.replace('~', " "));
    let options = "c_args = ['-mcpu=cortex-a55']\noptimization = '2'\nb_lto = true\nb_lto_mode = 'thin'";
    let machine = "system = 'linux'\ncpu_family = 'aarch64'\ncpu = 'cortex-a55'\nendian = 'little'";
    let binaries = format!("{tools}\nc_ld = 'lld'\nar = 'llvm-ar-22'");
    project.files.write(
        "cross.ini",
        format!("[binaries]\n{binaries}\n[built-in options]\n{options}\n[host_machine]\n{machine}\n"),
    );
    let targets = "project('p', 'c')\nexecutable('p', 'main.c', link_with: static_library('k', 'my dsp/k.c'))\n";
    project.files.write("meson.build", targets);
    project.stdout("meson setup m --cross-file cross.ini");
    project.stdout("ninja -C m");
    assert!(is_optimized("m/p"));

    let rules = "p: main.o k.o\n\t+$(CC) -flto=jobserver -flto-partition=max $^ -o $@\n\
                 k.o:\n\t$(CC) $(CFLAGS) -c 'my dsp/k.c' -o $@\n";
    project.files.write("Makefile", format!("CFLAGS = {FLAGS} -flto\n{rules}"));
    project.stdout(&format!("make -j3 CC={launcher}~cc~{GCC}"));
    assert!(is_optimized("p"));
}
