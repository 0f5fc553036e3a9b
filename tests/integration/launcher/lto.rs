//! Code that is generated at link time: by gcc, and by lld for clang.

use super::build_systems::project;
use super::*;

pub const GCC_LTO: &str = "aarch64-linux-gnu-gcc -flto";
pub const FULL: &str = "clang-22 --target=aarch64-linux-gnu -flto -fuse-ld=lld -Qunused-arguments";
pub const THIN: &str = "clang-22 --target=aarch64-linux-gnu -flto=thin -fuse-ld=lld -Qunused-arguments";

impl Project {
    #[track_caller]
    pub fn launch_quietly(&self, line: &str) {
        assert_eq!(self.launch(line), (0, String::new()), "{line}");
    }

    fn archive(&self, compiler: &str, members: &str) {
        _ = fs::remove_file(self.files.path("libk.a"));
        let archiver = if compiler.starts_with(GCC) { "aarch64-linux-gnu-gcc-ar" } else { "llvm-ar-22" };
        assert_eq!(self.run(&format!("{archiver} rc libk.a {members}")), (0, String::new()));
    }

    /// The functions of a program that have changed, by the names that their sources give them.
    pub fn changed_in(&self, program: &str) -> Vec<String> {
        let mut names: Vec<String> =
            changed(&self.report(program)).iter().map(|it| loopwright::uncloned(it).into()).collect();
        names.sort();
        names
    }
}

#[test]
fn a_link_with_no_flags_of_its_own_is_optimized() {
    let (project, expected) = project();
    let partitions = ["-flto=2 -flto-partition=max", "-flto-partition=none"].map(|flags| format!("{GCC_LTO} {flags}"));
    for compiler in [GCC_LTO, &partitions[0], &partitions[1], FULL, THIN] {
        project.launch_quietly(&format!("{compiler} {FLAGS} -g -c main.c my~dsp/k.c"));
        project.archive(compiler, "k.o");
        let mut names = project.files.names();
        project.launch_quietly(&format!("--strict {compiler} main.o -L. -lk -o p"));
        assert_eq!(project.result_of("p"), expected, "{compiler}");
        assert_eq!(project.report("p")["cpu"], "cortex-a55");

        names.extend(["p", "p.loopwright.json", "p.loopwright.opt.yaml"].map(String::from));
        assert!(project.files.names().iter().all(|name| names.contains(name)), "{:?}", project.files.names());
        let program = project.read("p");
        project.launch_quietly(&format!("--strict {compiler} main.o -L. -lk -o p"));
        assert!(project.read("p") == program, "{compiler} gives other bytes each time");

        let (status, said) = project.launch(&format!("--bisect 0 {compiler} main.o k.o -o p"));
        assert!(
            status == 1 && said.contains("`scale` is required to gain") && !project.files.path("p").exists(),
            "{said}"
        );
    }
}

#[test]
fn a_link_without_the_launcher_says_so() {
    let (project, expected) = project();
    fs::remove_file(project.files.path("loopwright.toml")).unwrap();
    for compiler in [GCC_LTO, FULL, THIN] {
        let link = |flags: &str| {
            project.launch_quietly(&format!("{flags} {compiler} {FLAGS} -Werror -c main.c my~dsp/k.c"));
            project.run(&format!("{compiler} main.o k.o -o p"))
        };
        let (status, said) = link("");
        assert!(status == 0 && said.contains("the link must go through `loopwright cc`"), "{said}");
        assert_eq!(project.result_of("p"), expected);
        let (status, said) = link("--require mix");
        assert!(status != 0 && said.contains("the link must go through `loopwright cc`"), "{said}");
        assert_eq!(link("--skip"), (0, String::new()));
    }
}

#[test]
fn a_link_that_cannot_be_optimized_gives_the_cause() {
    let (project, expected) = project();
    fs::remove_file(project.files.path("loopwright.toml")).unwrap();
    for (compiler, flags, cause) in [
        (GCC_LTO, "-mcpu=cortex-a72", "no model of `cortex-a72`"),
        (THIN, "-mcpu=cortex-a72", "no model of `cortex-a72`"),
        (FULL, "-Wl,--lto-obj-path=kept.o", "the linker is given `--lto-obj-path=kept.o`"),
    ] {
        let line = format!("{compiler} {FLAGS} {flags} main.c my~dsp/k.c -o p");
        let (status, said) = project.launch(&line);
        assert!(status == 0 && said.contains(cause) && said.lines().count() == 1, "{said}");
        assert_eq!(project.result_of("p"), expected);
        assert!(project.launch(&format!("--strict {line}")).0 == 1 && !project.files.path("p").exists());
    }
}

#[test]
fn settings_follow_a_function_into_the_one_that_inlines_it() {
    let project = Project::new();
    let body = "{ for (int i = 0; i < n; i++) out[i] = in[i] * in[i] * 3 + 1; }";
    let parameters = "(float *out, const float *in, int n)";
    project.files.write("my dsp/k.c", format!("void kernel{parameters} {body}"));
    project
        .files
        .write("other.c", format!("__attribute__((noinline)) void other{parameters} {}", body.replace('3', "5")));
    let calls = "void host(float *a, float *b, int n) { kernel(a, b, n); } void keep(float *a, float *b, int n) { other(a, b, n); }";
    project.files.write("host.c", format!("void kernel{parameters}, other{parameters};\n{calls}"));
    project.files.write("exported", "{ global: host; keep; local: *; };");
    fs::create_dir(project.files.path("build")).unwrap();

    for compiler in [GCC_LTO, FULL, THIN] {
        let build = |settings: &str| {
            project.files.write("loopwright.toml", format!("reports = true\nstrict = true\n{settings}"));
            let flags = format!("{compiler} {FLAGS} -fPIC -fno-semantic-interposition");
            project.launch_quietly(&format!("{flags} -c my~dsp/k.c other.c host.c"));
            project.launch_quietly(&format!(
                "{flags} -shared -Wl,--version-script=exported k.o other.o host.o -o build/p"
            ));
            let report = project.report("build/p");
            let of_host =
                report["loops"].as_array().unwrap().iter().find(|it| it["function"] == "host").unwrap().clone();
            assert!(project.changed_in("build/p").contains(&"other".into()), "{compiler}, {settings}");
            of_host
        };
        assert_eq!(build("require = ['kernel']")["rewrite"]["overlap_tests"], 1, "{compiler}");
        assert_eq!(build("[[file]]\npath = 'my dsp/*'\nskip = true")["remark"]["reason"], "skipped", "{compiler}");
        assert_eq!(build("[function.kernel]\nskip = true")["remark"]["reason"], "skipped", "{compiler}");
        // The promise was not made of the code that has come from another file.
        assert_eq!(build("[function.host]\nassume-no-alias = true")["rewrite"]["overlap_tests"], 1, "{compiler}");
        let both = "[function.host]\nassume-no-alias = true\n[function.kernel]\nassume-no-alias = true";
        assert_eq!(build(both)["rewrite"]["overlap_tests"], 0, "{compiler}");
    }
}

#[test]
fn lld_resolves_symbols_as_it_would_by_itself() {
    let (project, _) = project();
    fs::remove_file(project.files.path("loopwright.toml")).unwrap();
    let announces = |name: &str| {
        format!("#include <stdio.h>\n__attribute__((constructor)) static void {name}(void) {{ puts(\"{name}\"); }}\n")
    };
    // Only code that is optimized away refers to the native member, and nothing at all to the last.
    project.files.write("native.c", announces("native") + "int unused(void) { return 1; }");
    project.files.write("whole.c", announces("whole"));
    project.files.write("late.c", "__attribute__((weak)) int which(void) { return 2; }");
    let main = "#include <stdio.h>\nint unused(void); void mix(unsigned *, unsigned *, int);
        int dead(void) { return unused(); } __attribute__((weak)) int which(void) { return 1; }
        unsigned u[99] = {3, 5}; int main(int n, char **) { mix(u, u, 98 + n); printf(\"%d %u\\n\", which(), u[1]); }";
    project.files.write("main.c", main);
    project.stdout(&format!("{CLANG} -c native.c late.c"));
    for compiler in [FULL, THIN] {
        project.stdout(&format!("{compiler} {FLAGS} -w -c main.c my~dsp/k.c whole.c"));
        project.archive(compiler, "k.o native.o whole.o");
        fs::copy(project.files.path("libk.a"), project.files.path("[a] b=c.a")).unwrap();
        for library in ["[a]~b=c.a", "-Wl,--whole-archive libk.a -Wl,--no-whole-archive"] {
            let line = format!("{compiler} main.o late.o {library} -Wl,--dependency-file=p.d -o p");
            let outcome = || {
                let sorted =
                    |text: String| text.split_whitespace().map(String::from).collect::<std::collections::BTreeSet<_>>();
                (sorted(project.result_of("p")), sorted(String::from_utf8(project.read("p.d")).unwrap()))
            };
            project.stdout(&line);
            let expected = outcome();
            project.launch_quietly(&format!("--require mix {line}"));
            assert_eq!(outcome(), expected, "{line}");
        }
    }
}

#[test]
fn a_profile_of_the_linked_program_guides_its_link() {
    let (project, expected) = project();
    project.files.write("loopwright.toml", "reports = true");
    project.files.write(
        "my dsp/k.c",
        KERNELS.replace("void ", "__attribute__((noinline)) void ").replace("i < n;", "i < n && n != 1;"),
    );
    let main = super::build_systems::MAIN
        .replace("scale(f, f, 99),", "volatile int n = 99; if (n > 99) scale(f, f, n); f[98] = 30001;");
    project.files.write("main.c", main.replace("mix(u, u, 99)", "mix(u, u, n)"));
    for compiler in [GCC_LTO, THIN] {
        let line = format!("{compiler} {FLAGS} -static main.c my~dsp/k.c -o p");
        project.stdout(&line);
        assert_eq!(project.run_with(loopwright(), "profile p --cpu cortex-a55 --from main -o p.json").0, 0);
        project.launch_quietly(&format!("--profile p.json {line}"));
        let changed = project.changed_in("p");
        assert!(changed.contains(&"mix".into()) && !changed.contains(&"scale".into()), "{compiler}: {changed:?}");
        assert_eq!(project.result_of("p"), expected);
    }
}
