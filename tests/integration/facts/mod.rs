//! What assembly does not show: the launcher asks the compiler, and without an answer nothing is assumed.

mod inline_assembly;
mod memory;
mod on_purpose;
mod registers;
mod waiting;

use crate::harness::target::{AARCH64, M7, NO_PROMISE};
use crate::harness::{Optimized, Toolchain, instructions};

/// Plain loops, so that each function has one.
const FLAGS: &str = "-O2 -fno-unroll-loops -fno-tree-vectorize -fno-builtin -w";
const ROOM: &str = "--max-growth 100";

/// A loop that gains much from more registers and another order.
const SHAPE: &str = "for (int i = 0; i < n; i++) out[i] = (in[i] * by + 1) * in[i] * by;";

fn shape(prefix: &str, name: &str) -> String {
    format!("{prefix} void {name}(int *out, const int *in, int by, int n) {{ {SHAPE} }}\n")
}

fn toolchains() -> [Toolchain; 4] {
    [AARCH64.gcc(), AARCH64.clang(), M7.gcc(), M7.clang()]
}

#[track_caller]
fn launch(toolchain: Toolchain, source: &str, flags: &str, arguments: &str) -> Optimized {
    toolchain.launch(source, &format!("{FLAGS} {flags}"), &format!("--strict {ROOM} {arguments}"))
}

/// Through the launcher, through the launcher with a promise that must not count, and through `opt` with none.
#[track_caller]
fn each_way(toolchain: Toolchain, source: &str, flags: &str) -> [Optimized; 3] {
    let launched = launch(toolchain, source, flags, "");
    let unpromised = toolchain.target.optimize(&launched.input, &format!("{NO_PROMISE} {ROOM}"));
    [launched, launch(toolchain, source, flags, "--assume-ordinary --assume-no-alias"), unpromised]
}

/// A letter for each load and store that is not the stack's or a literal's.
fn accesses(function: &str) -> String {
    let own =
        instructions(function).into_iter().filter(|it| (it.contains('[') || it.contains('{')) && !it.contains("[sp"));
    own.filter_map(|it| it.trim_start_matches('v').chars().next()).filter(|letter| "ls".contains(*letter)).collect()
}
