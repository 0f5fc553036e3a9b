//! `loopwright cc`, with the real compilers and build systems.

mod build_systems;
mod cargo;
mod config;
mod cost;
mod facts;
mod fallback;
mod fidelity;
mod linking;
mod lto;
mod lto_facts;
mod report;
mod stopping;

use std::fs;
use std::process::Command;

use crate::harness::{Scratch, loopwright};

const GCC: &str = "aarch64-linux-gnu-gcc";
const CLANG: &str = "clang-22 --target=aarch64-linux-gnu";
const FLAGS: &str = "-O2 -fno-tree-vectorize -fno-unroll-loops -mcpu=cortex-a55";

const KERNELS: &str = "#include \"scale.h\"
void scale(float *out, const float *in, int n) {
    for (int i = 0; i < n; i++)
        out[i] = in[i] * in[i] * FACTOR + 1;
}
void mix(unsigned *out, const unsigned *in, int n) {
    for (int i = 0; i < n; i++)
        out[i] = (in[i] * in[i] ^ in[i] >> 3) * in[i];
}
int idle(int x) { return x; }
";

/// A folder with one C file, whose path has a blank in it.
struct Project {
    files: Scratch,
}

/// The exit status, and what went to standard error.
type Outcome = (i32, String);

impl Project {
    fn new() -> Self {
        let files = Scratch::new();
        fs::create_dir(files.path("my dsp")).unwrap();
        files.write("my dsp/scale.h", "#define FACTOR 3\n");
        files.write("my dsp/k.c", KERNELS);
        Self { files }
    }

    /// `~` in a word stands for a blank.
    fn run_with(&self, mut command: Command, line: &str) -> Outcome {
        command.args(line.split_whitespace().map(|word| word.replace('~', " "))).current_dir(self.files.path(""));
        let output = command.output().unwrap();
        (output.status.code().unwrap(), String::from_utf8_lossy(&output.stderr).into())
    }

    fn run(&self, line: &str) -> Outcome {
        let (program, rest) = line.split_once(' ').unwrap();
        self.run_with(Command::new(program), rest)
    }

    fn launch(&self, line: &str) -> Outcome {
        self.run_with(loopwright(), &format!("cc {line}"))
    }

    #[track_caller]
    fn stdout(&self, line: &str) -> String {
        let mut words = line.split_whitespace().map(|word| word.replace('~', " "));
        crate::harness::stdout_of(Command::new(words.next().unwrap()).args(words).current_dir(self.files.path("")))
    }

    #[track_caller]
    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.files.path(name)).unwrap_or_else(|cause| panic!("{name}: {cause}"))
    }

    #[track_caller]
    fn report(&self, object: &str) -> serde_json::Value {
        serde_json::from_slice(&self.read(&format!("{object}.loopwright.json"))).unwrap()
    }
}

/// The functions that a report has changed.
fn changed(report: &serde_json::Value) -> Vec<&str> {
    report["functions"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect()
}
