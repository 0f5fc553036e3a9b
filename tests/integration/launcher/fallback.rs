//! What is left to the compiler, and when that fails the build.

use super::*;

#[test]
fn failures_and_other_jobs_pass_through() {
    let project = Project::new();
    project.files.write("bad.c", "int f( {\n");
    project.files.write("bad.s", "f: add x0, x0, 1\nfrob x0\n");
    project.files.write("main.c", "int main(void) { return 0; }\n");
    for compiler in [GCC, CLANG] {
        for job in ["-c bad.c", "-c bad.s", "-c absent.c", "-c main.c --no-such-flag", "-E main.c -o main.i", "main.c"]
        {
            let line = format!("{compiler} {FLAGS} {job}");
            assert_eq!(project.launch(&line), project.run(&line), "{line}");
        }
        let keeps_old_object = |run: fn(&Project, &str) -> Outcome| {
            let object = project.files.write("bad.o", "old");
            run(&project, &format!("{compiler} {FLAGS} -c bad.c"));
            object.exists()
        };
        assert_eq!(keeps_old_object(Project::launch), keeps_old_object(Project::run), "{compiler}");
    }
    assert!(project.launch("no-such-compiler -c main.c -O0").1.contains("cannot run `no-such-compiler`"));
}

#[test]
fn a_lost_speed_up_warns_unless_it_is_demanded() {
    let project = Project::new();
    project.files.write("loop.s", "f: nop\n// loopwright: skipp\n1: subs x0, x0, 1\nb.ne 1b\nret\n");
    for (flags, cause) in [
        ("my~dsp/k.c -mcpu=cortex-a72", "no model of `cortex-a72`"),
        ("my~dsp/k.c -wrapper env", "does not show its assembler's command"),
        ("loop.s", "`skipp` is no annotation"),
    ] {
        let line = format!("{GCC} {FLAGS} -frandom-seed=1 -c {flags} -o k.o");
        let (status, said) = project.launch(&line);
        let object = project.read("k.o");
        assert!(status == 0 && said.starts_with("loopwright: warning: ") && said.contains(cause), "{said}");
        assert!(project.run(&line).0 == 0 && project.read("k.o") == object);
        fs::remove_file(project.files.path("k.o")).unwrap();
        assert!(project.launch(&format!("--strict {line}")).0 == 1 && !project.files.path("k.o").exists());
    }
    let requiring = |flags: &str| project.launch(&format!("{flags} {GCC} {FLAGS} -c my~dsp/k.c"));
    assert_eq!(requiring("--require scale,elsewhere"), (0, String::new()));
    assert!(requiring("--require idle").1.contains("`idle` is required to gain: it has no loop"));
    let (status, said) = requiring("--require mix --bisect 1");
    assert!(status == 1 && said.contains("--bisect leaves it out") && !project.files.path("k.o").exists(), "{said}");
}

#[test]
fn what_clang_cannot_assemble_from_text_still_builds() {
    let project = Project::new();
    let line = format!("{CLANG} {FLAGS} -c my~dsp/k.c");
    for more in [
        "#include <arm_acle.h>\n__attribute__((target(\"arch=armv8.3-a\"))) int whole(double x) { return __jcvt(x); }",
        "void s0(void); void call(void) { s0(); }",
    ] {
        project.files.write("my dsp/k.c", format!("{KERNELS}{more}\n#warning heed this\n"));
        let (_, plain) = project.run(&line);
        let object = project.read("k.o");
        fs::remove_file(project.files.path("k.o")).unwrap();
        let warning =
            "loopwright: warning: my dsp/k.c: not optimized: the compiler does not assemble its own assembly\n";
        assert_eq!(project.launch(&line), (0, plain + warning));
        assert!(project.read("k.o") == object);
        assert!(project.launch(&format!("--require mix {line}")).0 == 1 && !project.files.path("k.o").exists());
    }
    // Only the making of an object shows this mistake.
    project.files.write("my dsp/k.c", "void f(void) { __asm__(\"tbz x0, 0, 1f; .space 1 << 20; 1:\"); }\n");
    let plain = project.run(&line);
    assert_eq!((plain.0, project.launch(&line)), (1, plain));
}

#[test]
fn linking_a_source_fails_only_where_a_demanded_speed_up_is_lost() {
    let project = Project::new();
    project.files.write("main.c", "int main(void) { return 0; }\n");
    for compiler in [GCC, CLANG] {
        let link = |flags: &str, files: &str| {
            _ = fs::remove_file(project.files.path("p"));
            let (status, said) = project.launch(&format!("{flags} {compiler} {FLAGS} -Werror {files} -o p -lm"));
            assert_eq!(project.files.path("p").exists(), status == 0, "{said}");
            (status, said)
        };
        assert_eq!(link("--strict --require mix", "main.c"), (0, String::new()));
        assert_eq!(link("--strict --require mix", "main.c my~dsp/k.c"), (0, String::new()));
        let (status, said) = link("--require idle", "main.c my~dsp/k.c");
        assert!(status == 1 && said.contains("k.c: `idle` is required to gain") && !said.contains("main.c"), "{said}");
    }
}
