//! What the launcher does to keep a build short.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn clang_starts_once_for_a_file_with_no_loop() {
    let project = Project::new();
    let counting = project.files.write("counting-clang", "#!/bin/sh\necho >> starts\nexec clang-22 \"$@\"\n");
    fs::set_permissions(counting, fs::Permissions::from_mode(0o755)).unwrap();
    project.files.write("none.c", "#warning heed this\nint f(int x) { return x * 3; } /* for all x */");
    project.files.write("hidden.c", "#warning heed this\n#include \"my dsp/k.c\"\n");
    for (source, has_loop) in [("none.c", false), ("hidden.c", true)] {
        let line = format!("./counting-clang --target=aarch64-linux-gnu {FLAGS} -c {source} -o k.o");
        let said = project.run(&line);
        let plain = project.read("k.o");
        project.files.write("starts", "");
        assert_eq!(project.launch(&line), said);
        assert_eq!((project.read("k.o") != plain, project.read("starts").len() > 1), (has_loop, has_loop));
    }
}

#[test]
fn threads_come_from_the_jobserver_and_change_no_byte() {
    let project = Project::new();
    let copy = |index| {
        KERNELS
            .replace("scale(", &format!("s{index}("))
            .replace("mix(", &format!("m{index}("))
            .replace("idle", &format!("i{index}"))
    };
    project.files.write("my dsp/k.c", (0..40).map(copy).collect::<String>());
    project.stdout("mkfifo jobs");
    let mut jobs = fs::File::options().read(true).write(true).open(project.files.path("jobs")).unwrap();
    let build = |flags: &str| {
        let mut command = loopwright();
        command.env("MAKEFLAGS", flags).env_remove("CARGO_MAKEFLAGS");
        assert_eq!(
            project.run_with(command, &format!("cc --strict {GCC} {FLAGS} -fno-ipa-icf -c my~dsp/k.c")),
            (0, String::new())
        );
        project.read("k.o")
    };

    // Each token has to come back.
    jobs.write_all(b"+++").unwrap();
    let serial = build("");
    assert!(build("-j4 --jobserver-auth=fifo:jobs") == serial);
    assert!(build("-j4 --jobserver-auth=97,98") == serial);
    jobs.write_all(b".").unwrap();
    let mut tokens = [0; 8];
    let count = jobs.read(&mut tokens).unwrap();
    assert_eq!(&tokens[..count], b"+++.");
}
