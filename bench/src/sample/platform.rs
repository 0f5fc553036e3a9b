//! Where a program runs: as a Linux process under QEMU, or on QEMU's model of a board.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::compiler::Compiler;
use crate::cpu::Profile;

const BOARD_SOURCE: &str = include_str!("../../c/board.c");
/// A wrong rewrite may never end.
const WATCHDOG_SECONDS: &str = "300";

/// A command that links the objects added to it. It may keep files in `scratch`.
pub fn linker(profile: Profile, scratch: &Path) -> Result<Command> {
    let mut command = Compiler::Gcc.driver(profile);
    command.arg("-static");
    if profile == Profile::M {
        let board = scratch.join("board.c");
        fs::write(&board, BOARD_SOURCE)?;
        // The oldest architecture's C library serves all. The tables need the board's 4 MB of SRAM.
        command.args(["-march=armv7e-m+fp", "--specs=rdimon.specs"]);
        // No code refers to the vectors, so `--gc-sections` has to be told of them.
        command.arg("-Wl,--undefined=vectors,--section-start=.vectors=0,-Ttext-segment=0x21000000").arg(board);
    }
    Ok(command)
}

/// The options for a run that is priced. With QEMU's default core, the C library would choose routines for SVE.
pub fn plain_core(profile: Profile) -> &'static [&'static str] {
    if profile == Profile::A64 { &["-cpu", "cortex-a76"] } else { &[] }
}

/// `options` go to QEMU, and `arguments` to the program.
pub fn emulator(profile: Profile, options: &[&str], program: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--foreground", WATCHDOG_SECONDS]);
    match profile {
        Profile::A64 => command.arg("qemu-aarch64").args(options).arg(program).args(arguments),
        Profile::A32 => command.arg("qemu-arm").args(options).arg(program).args(arguments),
        // QEMU 7.2 runs no M-profile core in user mode. The board's Cortex-M55 runs the older cores' code too.
        Profile::M => {
            let arguments: String = arguments.iter().map(|it| format!(",arg={}", it.replace(',', ",,"))).collect();
            command.args(["qemu-system-arm", "-machine", "mps3-an547", "-nodefaults", "-display", "none"]);
            command.arg("-semihosting-config").arg(format!("enable=on,target=native,arg=sample{arguments}"));
            command.args(options).arg("-kernel").arg(program)
        }
    };
    command
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process;

    #[test]
    fn a_program_on_the_board_has_a_heap_that_ends() -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let [source, program] = ["heap.c", "heap"].map(|name| scratch.path().join(name));
        fs::write(&source, "#include <stdlib.h>\nint main(void) { return !calloc(3 << 20, 1) || malloc(1 << 20); }")?;
        process::run(linker(Profile::M, scratch.path())?.arg(source).args(["-Wl,--gc-sections", "-o"]).arg(&program))?;
        process::run(&mut emulator(Profile::M, &[], &program, &[])).map(drop)
    }
}
