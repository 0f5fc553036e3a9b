//! Samples, baselines, the page, and bad input.

use std::fs;

use super::{A55, Project, function, number};
use crate::harness::probed_page;

#[test]
fn samples_count_for_their_functions_and_loops() {
    let project = Project::profiled();
    let profile = project.json("app.json");
    let in_loop = |name: &str| number(&function(&profile, name)["loops"][0], "address");
    let hot = in_loop("hot");
    let offset = hot - number(function(&profile, "hot"), "address");

    project.0.write(
        "plain",
        format!("\u{feff}# From the board\r\n{hot:#x}\r\n{hot:X}\r\n\r\n{:x}\r\n7\r\n", in_loop("warm")),
    );
    // The second has a call chain, and both were loaded elsewhere.
    let perf = format!(
        " my app 12 [001] 7.01:  300 cycles:u:  aaaad2c00754 hot+{offset:#x} (/home/me/app)\n\
         app 12 7.02: 200 cycles:u:\n\t aaaad2c00754 hot+{offset:#x} (/home/me/app)\n\t aaaad2c00100 main+0x10 (/home/me/app)\n\n\
         app 12 7.03: 50 cycles:u:  ffff81234567 memcpy+0x10000000 (/lib/libc.so.6)\n"
    );
    project.0.write("perf", perf);
    for (file, expected) in [("plain", [4, 2, 1]), ("perf", [550, 500, 50])] {
        let sampled = project.profile(&format!("app --cpu cortex-a55 --samples {file}"), "sampled.json");
        let parts = [&sampled, &function(&sampled, "hot")["loops"][0], function(&sampled, "[outside the program]")];
        assert_eq!(parts.map(|part| number(part, "cycles")), expected, "{file}");
    }
    assert!(
        project
            .refusal("loopwright profile app --cpu cortex-a55 --samples plain --baseline app.json")
            .contains("samples cannot")
    );
    assert!(project.refusal("loopwright profile app --cpu cortex-a55 --samples app.c").contains("on line 1"));
}

#[test]
fn a_baseline_names_what_got_slower() {
    let project = Project::profiled();
    let source = fs::read_to_string(project.0.path("app.c")).unwrap();
    project.0.write("app.c", source.replace("call < 500", "call < 900").replace("call < 30", "call < 3"));
    project.run(&format!("{A55} -O2 -static app.c -o app"));
    let text = project.run("loopwright profile app --cpu cortex-a55 --baseline app.json");
    let (slower, faster) = text.split_once("  slower\n").unwrap().1.split_once("  faster\n").unwrap();
    assert!(slower.contains("x  brief") && faster.contains("x  hot") && !slower.contains("warm"), "{text}");
    assert!(
        project.refusal("loopwright profile app --cpu cortex-a53 --baseline app.json").contains("is of `cortex-a55`")
    );
}

#[test]
fn the_page_sorts_in_chromium_and_names_stay_text() {
    let project = Project::new();
    project.run(&format!("{A55} -O2 -static app.c -o plain"));
    let name = "<img/src=x/onerror=document.title='lost'>";
    project.0.write("symbols", format!("warm {name}\n"));
    project.run("aarch64-linux-gnu-objcopy --redefine-syms symbols plain app");
    project.run("loopwright profile app --cpu cortex-a55 --from begin --to finish --html page.html");
    let probe = "<script>const loops = document.querySelectorAll('table')[1];
        const first = () => loops.tBodies[0].rows[0].cells[0].textContent;
        const found = ['FOUND', first()];
        loops.querySelectorAll('th button')[6].click(); loops.querySelectorAll('th button')[6].click();
        const widths = [...document.querySelectorAll('.bar div')].map(it => [...it.children].reduce((sum, part) => sum + part.offsetWidth, 0));
        document.body.textContent = [...found, first(), document.images.length, document.title, widths[0] > 4 * widths[2],
            document.body.textContent.includes('onerror'), performance.getEntriesByType('resource').length].join('|');
        </script></body>";
    let found = probed_page(&project.0, "page.html", probe);
    assert!(found.contains("FOUND|hot|brief|0|Profile of app|true|true|0"), "{found}");
}

#[test]
fn bad_input_is_named_and_loses_nothing() {
    let project = Project::profiled();
    project.run(&format!("{A55} -c app.c"));
    let whole = fs::read(project.0.path("app")).unwrap();
    project.0.write("cut", &whole[..200]);
    project.0.write("later.json", r#"{"version": 2}"#);
    let before = fs::read(project.0.path("app.json")).unwrap();
    for (arguments, message) in [
        ("app.c", "this is no ELF file"),
        ("app.o", "link it first"),
        ("cut", "a damaged ELF file"),
        ("nowhere", "cannot read it"),
        ("app --from nothing", "no symbol `nothing`"),
        ("app --from cold", "never came to `cold`"),
        ("app --objdump nothing", "cannot run `nothing`"),
        ("app --baseline later.json", "version 1, not 2"),
        ("app --baseline app.c", "this is no profile"),
        ("app --html app", "the program"),
        ("app -- nothing app", "cannot run `nothing`"),
        ("app -- qemu-aarch64 nowhere", "QEMU ran no instruction"),
    ] {
        let said = project.refusal(&format!("loopwright profile --cpu cortex-a55 -o app.json {arguments}"));
        assert!(said.contains(message), "{arguments}: {said}");
    }
    assert!(project.refusal("loopwright profile --cpu cortex-m7 app").contains("which `cortex-m7` does not run"));
    assert!(
        before == fs::read(project.0.path("app.json")).unwrap() && whole == fs::read(project.0.path("app")).unwrap()
    );
}

#[test]
fn a_program_that_fails_still_has_a_profile_and_its_output_stays_out_of_ours() {
    let project = Project::new();
    project.0.write("app.c", "int puts(const char *); int main(void) { puts(\"hello\"); return 3; }");
    project.run(&format!("{A55} -O2 -static app.c -o app"));
    let output = project.command("loopwright profile app --cpu cortex-a55 -o -").output().unwrap();
    let profile: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(profile["notes"][0].as_str().unwrap().ends_with("status: 3") && output.stderr == b"hello\n");
}

#[test]
fn a_binary_file_is_explained_as_its_assembly_is() {
    for (compiler, cpu, _) in super::builds() {
        let project = Project::new();
        for flags in ["-S", "-c", "-o app"] {
            project.run(&format!("{compiler} -O2 app.c {flags}"));
        }
        project.run("ar rcs app.a app.o");
        let explained = |file: &str| {
            project.run(&format!("loopwright explain {file} --cpu {cpu} --assume-ordinary --function warm"))
        };
        let cycles = |text: &str| text.lines().find(|line| line.trim_start().starts_with("cycles")).map(str::to_owned);
        let expected = cycles(&explained("app.s"));
        for file in ["app.o", "app.a", "app"] {
            let text = explained(file);
            assert!(expected.is_some() && cycles(&text) == expected, "{cpu}, {file}: {expected:?}\n{text}");
            assert!(text.contains("only read"), "{text}");
        }
        let whole = project.run(&format!("loopwright explain app.o --cpu {cpu} --assume-ordinary"));
        assert!(
            ["hot", "brief", "cold", "main"].iter().all(|name| whole.contains(name))
                && !whole.contains("our own check"),
            "{whole}"
        );
    }
}
