//! A command that compiles and links in one step.

use super::build_systems::project;
use super::*;

#[test]
fn its_sources_are_optimized_and_share_one_report() {
    let (project, expected) = project();
    for compiler in [GCC, CLANG] {
        let line = format!("{compiler} {FLAGS} -g main.c my~dsp/k.c -o p");
        assert_eq!(project.launch(&format!("--strict {line}")), (0, String::new()));
        assert!(changed(&project.report("p")).ends_with(&["scale", "mix"]));
        assert_eq!(project.result_of("p"), expected);

        // A report must not outlive the program that it is about.
        assert_eq!(project.launch(&format!("--config /dev/null {line} -O0")), (0, String::new()));
        assert!(!project.files.path("p.loopwright.json").exists());
    }
}

#[test]
fn it_leaves_the_files_and_the_diagnostics_of_the_plain_command() {
    let (project, _) = project();
    fs::remove_file(project.files.path("loopwright.toml")).unwrap();
    project.files.write("warns.c", "#warning heed this\n");
    project.files.write("bad.c", "int f( {\n");
    project.files.write("lacks.c", "int absent(void); int g(void) { return absent(); }\n");
    let before = project.files.names();
    for compiler in [GCC, CLANG] {
        for more in
            ["warns.c -MMD -fstack-usage -gsplit-dwarf -g", "bad.c warns.c", "lacks.c", "-x c warns.c -save-temps=obj"]
        {
            let line = format!("{compiler} {FLAGS} main.c my~dsp/k.c {more} -o p");
            let outcome = |(status, said): Outcome| {
                let names = project.files.names();
                names
                    .iter()
                    .filter(|it| !before.contains(it))
                    .for_each(|it| fs::remove_file(project.files.path(it)).unwrap());
                // The linker names temporary objects, and the driver has a last word of its own.
                (status, ["heed this", "bad.c:1", "absent"].map(|part| said.matches(part).count()), names)
            };
            assert_eq!(outcome(project.launch(&line)), outcome(project.run(&line)), "{line}");
        }
    }
}
