//! Source as people write it: macros, the C preprocessor, annotations and symbolic registers.

mod annotations;
mod files;
mod macros;
mod spelling;
mod symbolic;

use crate::harness::{Scratch, loopwright};

/// What `opt` says when it refuses an input with status 2.
#[track_caller]
fn refusal(input: &str, arguments: &str) -> String {
    let scratch = Scratch::new();
    let mut command = loopwright();
    command.arg("opt").arg(scratch.write("input.s", input)).args(arguments.split_whitespace());
    let output = command.output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(2), &b""[..]), "{input}");
    String::from_utf8(output.stderr).unwrap().split_once("input.s:").expect("a place in the input").1.trim().to_owned()
}
