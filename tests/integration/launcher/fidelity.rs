//! All but the code is as the compiler alone gives it.

use super::*;

#[test]
fn dependencies_and_diagnostics_are_the_compilers_own() {
    let project = Project::new();
    project.0.write("my dsp/k.c", format!("{KERNELS}#warning heed this\n"));
    project.0.write("flags", "'my dsp/k.c' -DNAME=\"\\\"a b\\\"\" @more");
    project.0.write("more", FLAGS);
    for compiler in [GCC, CLANG, &format!("{GCC} -pipe -x c++"), &format!("{CLANG} -fno-integrated-as -fno-addrsig")] {
        let line = format!("{compiler} -g -MD -MP -c @flags -o k.o");
        let (plain, dependencies, object) = (project.run(&line), project.read("k.d"), project.read("k.o"));
        fs::remove_file(project.0.path("k.d")).unwrap();
        assert_eq!(project.launch(&format!("--reports {line}")), plain);
        assert!(plain.1.contains("heed this") && project.read("k.d") == dependencies && project.read("k.o") != object);
        let report = project.report("k.o");
        assert_eq!(changed(&report).len(), 2, "{compiler}");
        assert!(report["loops"][0]["source"]["file"].as_str().unwrap().ends_with("my dsp/k.c"));
        project.stdout("llvm-dwarfdump-22 --verify k.o");
    }
}

#[test]
fn an_object_with_no_rewrite_is_the_same() {
    let project = Project::new();
    let line = format!("{GCC} {FLAGS} -g -gsplit-dwarf -c my~dsp/k.c");
    project.run(&line);
    let files = ["k.o", "k.dwo"].map(|it| project.read(it));
    ["k.o", "k.dwo"].iter().for_each(|it| fs::remove_file(project.0.path(it)).unwrap());
    assert_eq!(project.launch(&format!("--bisect 0 {line}")), (0, String::new()));
    assert!(["k.o", "k.dwo"].map(|it| project.read(it)) == files);
}

#[test]
fn what_the_driver_itself_writes_is_there() {
    let project = Project::new();
    project.0.write("my dsp/k.c", format!("{KERNELS}#warning heed this\n"));
    for (flag, file) in [("-MJ entry.json", "entry.json"), ("-ftime-trace", "k.json"), ("-save-stats=obj", "k.stats")] {
        let line = format!("{CLANG} {FLAGS} {flag} -c my~dsp/k.c -o k.o");
        let (plain, object) = (project.run(&line), project.read("k.o"));
        fs::remove_file(project.0.path(file)).unwrap();
        assert_eq!(project.launch(&line), plain);
        assert!(!project.read(file).is_empty() && project.read("k.o") != object, "{flag}");
    }
    let said = project.launch(&format!("{GCC} {FLAGS} -v -c my~dsp/k.c")).1;
    assert_eq!(
        ["COLLECT_GCC=", "search starts here:\n#include <"].map(|it| said.matches(it).count()),
        [1, 1],
        "{said}"
    );
}

#[test]
fn the_recorded_command_line_is_the_users() {
    let project = Project::new();
    let line = format!("{CLANG} {FLAGS} -pipe -frecord-gcc-switches -c my~dsp/k.c -o k.o");
    let recorded = || project.stdout("llvm-readelf-22 -p .GCC.command.line k.o");
    let (_, plain) = (project.run(&line), recorded());
    assert_eq!((project.launch(&format!("--strict {line}")).0, recorded()), (0, plain));
}

#[test]
fn linking_a_source_fails_only_where_a_demanded_speed_up_is_lost() {
    let project = Project::new();
    project.0.write("main.c", "int main(void) { return 0; }\n");
    project.stdout(&format!("{GCC} {FLAGS} -S my~dsp/k.c"));
    fs::copy(project.0.path("k.s"), project.0.path("upper.S")).unwrap();
    for compiler in [GCC, CLANG] {
        let link = |flags: &str, files: &str| {
            _ = fs::remove_file(project.0.path("p"));
            let (status, said) = project.launch(&format!("{flags} {compiler} {FLAGS} -Werror {files} -o p -lm"));
            assert_eq!(project.0.path("p").exists(), status == 0, "{said}");
            (status, said)
        };
        assert_eq!(link("", "main.c my~dsp/k.c"), (0, String::new()));
        assert_eq!(link("--strict --require mix", "main.c"), (0, String::new()));
        for (flags, file) in [("--strict", "my~dsp/k.c"), ("--require mix", "k.s"), ("--require mix", "upper.S")] {
            let (status, said) = link(flags, &format!("main.c {file}"));
            assert!(status == 1 && said.contains("compile it with -c") && !said.contains("main.c"), "{file}: {said}");
        }
    }
}

#[test]
fn failures_and_other_jobs_pass_through() {
    let project = Project::new();
    project.0.write("bad.c", "int f( {\n");
    project.0.write("bad.s", "f: add x0, x0, 1\nfrob x0\n");
    project.0.write("main.c", "int main(void) { return 0; }\n");
    for compiler in [GCC, CLANG] {
        for job in ["-c bad.c", "-c bad.s", "-c absent.c", "-c main.c --no-such-flag", "-E main.c -o main.i", "main.c"]
        {
            let line = format!("{compiler} {FLAGS} {job}");
            assert_eq!(project.launch(&line), project.run(&line), "{line}");
        }
    }
    assert!(project.launch("no-such-compiler -c main.c -O0").1.contains("cannot run `no-such-compiler`"));
}

#[test]
fn a_lost_speed_up_warns_unless_it_is_demanded() {
    let project = Project::new();
    project.0.write("loop.s", "f: nop\n// loopwright: skipp\n1: subs x0, x0, 1\nb.ne 1b\nret\n");
    for (flags, cause) in [
        ("my~dsp/k.c -flto", "with -flto"),
        ("my~dsp/k.c -mcpu=cortex-a72", "no model of `cortex-a72`"),
        ("loop.s", "`skipp` is no annotation"),
    ] {
        let line = format!("{GCC} {FLAGS} -frandom-seed=1 -c {flags} -o k.o");
        let ((status, said), object) = (project.launch(&line), project.read("k.o"));
        assert!(status == 0 && said.starts_with("loopwright: warning: ") && said.contains(cause), "{said}");
        assert!(project.run(&line).0 == 0 && project.read("k.o") == object);
        fs::remove_file(project.0.path("k.o")).unwrap();
        assert!(project.launch(&format!("--strict {line}")).0 == 1 && !project.0.path("k.o").exists());
    }
    let requiring = |flags: &str| project.launch(&format!("{flags} {GCC} {FLAGS} -c my~dsp/k.c"));
    assert_eq!(requiring("--require scale,elsewhere"), (0, String::new()));
    assert!(requiring("--require idle").1.contains("`idle` is required to gain: it has no loop"));
    let (status, said) = requiring("--require mix --bisect 1");
    assert!(status == 1 && said.contains("--bisect leaves it out") && !project.0.path("k.o").exists(), "{said}");
}

#[test]
fn what_clang_cannot_assemble_from_text_still_builds() {
    let project = Project::new();
    let line = format!("{CLANG} {FLAGS} -c my~dsp/k.c");
    for more in [
        "#include <arm_acle.h>\n__attribute__((target(\"arch=armv8.3-a\"))) int whole(double x) { return __jcvt(x); }",
        "void s0(void); void call(void) { s0(); }",
    ] {
        project.0.write("my dsp/k.c", format!("{KERNELS}{more}\n#warning heed this\n"));
        let ((_, plain), object) = (project.run(&line), project.read("k.o"));
        fs::remove_file(project.0.path("k.o")).unwrap();
        let warning =
            "loopwright: warning: my dsp/k.c: not optimized: the compiler does not assemble its own assembly\n";
        assert_eq!(project.launch(&line), (0, plain + warning));
        assert!(project.read("k.o") == object);
        assert!(project.launch(&format!("--require mix {line}")).0 == 1 && !project.0.path("k.o").exists());
    }
    // Only the making of an object shows this mistake.
    project.0.write("my dsp/k.c", "void f(void) { __asm__(\"tbz x0, 0, 1f; .space 1 << 20; 1:\"); }\n");
    let plain = project.run(&line);
    assert_eq!((plain.0, project.launch(&line)), (1, plain));
}

#[test]
fn fixed_registers_are_left_alone_and_stack_usage_stays_true() {
    let project = Project::new();
    let fixed: String = (6..18).map(|it| format!(" -ffixed-x{it}")).collect();
    for (language, name) in [("c", "mix"), ("c++", "_Z3mixPjPKji")] {
        let line = format!("{GCC} {FLAGS}{fixed} -fstack-usage -x {language} -c my~dsp/k.c");
        let usage = || -> Vec<u64> {
            let text = String::from_utf8(project.read("k.su")).unwrap();
            text.lines().map(|it| it.split('\t').nth(1).unwrap().parse().unwrap()).collect()
        };
        let (_, before) = (project.run(&line), usage());
        assert_eq!(project.launch(&format!("--reports {line}")).0, 0);
        let code = project
            .stdout(&format!("llvm-objdump-22 --no-show-raw-insn --no-print-imm-hex --disassemble-symbols={name} k.o"));
        assert!(crate::harness::registers(&code).iter().all(|it| !fixed.contains(&format!("-{it} "))), "{code}");
        let lowered: u64 = code.split("sub\tsp, sp, #").nth(1).expect(&code).lines().next().unwrap().parse().unwrap();
        assert_eq!(project.report("k.o")["functions"][1]["added_stack"], lowered);
        assert_eq!(usage()[1..], [before[1] + lowered, before[2]]);
    }
}

#[test]
fn code_for_size_grows_only_when_asked() {
    let project = Project::new();
    let size = |flags: &str| {
        assert_eq!(project.launch(&format!("{flags} {GCC} -Os -mcpu=cortex-a55 -c my~dsp/k.c")).0, 0);
        let sizes = project.stdout("llvm-nm-22 -S -t d k.o");
        let own =
            |name: &str| sizes.lines().find(|it| it.ends_with(name)).unwrap().split(' ').nth(1).unwrap().parse::<u64>();
        ["scale", "mix"].map(|name| own(name).unwrap())
    };
    let ([scale, mix], hot, limited) = (size("--skip"), size("--hot mix=500"), size("--max-bytes 200"));
    assert!(size("")[0] <= scale && size("")[1] <= mix);
    assert!(hot[0] <= scale && hot[1] > mix);
    assert!((1..=200).contains(&(limited[0] + limited[1] - scale - mix)));
}

#[test]
fn the_line_table_names_the_source_of_each_new_instruction() {
    let project = Project::new();
    let source = "#define N x3\n.global f\nf:  nop\n1:  ldr w6, [x1], 4\n    mul w6, w6, w6\n    eor w6, w6, w4\n    \
                  str w6, [x0], 4\n    subs N, N, 1\n    b.ne 1b\n\n    rev x0, x0\n    ret\n";
    project.0.write("k.S", source);
    project.0.write("k.s", source.replace("#define N x3", "N .req x3"));
    let assembly = [("mul", 5), ("eor", 6), ("rev", 11)];
    for compiler in [GCC, CLANG] {
        for (file, lines) in [("k.S", &assembly[..]), ("k.s", &assembly), ("my~dsp/k.c", &[("mul", 8), ("fmul", 4)])] {
            assert_eq!(
                project
                    .launch(&format!(
                        "--strict {compiler} -g -O2 -fno-tree-vectorize -mcpu=cortex-a55 -c {file} -o k.o"
                    ))
                    .0,
                0
            );
            let (mut place, mut counts) = (String::new(), 0);
            for line in project.stdout("llvm-objdump-22 -dl k.o").lines() {
                place = if line.starts_with("; ") { line.into() } else { place };
                for (_, number) in lines.iter().filter(|it| line.contains(&format!("\t{}\t", it.0))) {
                    assert!(
                        place.ends_with(&format!("{}:{number}", file.replace('~', " "))),
                        "{compiler}: {line} at {place}"
                    );
                    counts += 1;
                }
            }
            assert!(counts > 2 * lines.len(), "{compiler} {file}");
        }
    }
}
