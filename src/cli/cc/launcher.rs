//! The user's command, and running it as it was given.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use super::arguments::{Goal, Invocation};
use super::flags::CodegenFlags;
use super::jobs::CompilerJob;
use super::status::status_of_running;
use crate::cli::files::tell;

/// One run of the compiler.
pub struct Launcher {
    pub command: Vec<OsString>,
    pub invocation: Invocation,
}

impl Launcher {
    pub fn new(command: Vec<OsString>) -> Launcher {
        Launcher { invocation: Invocation::new(&command[1..]), command }
    }

    pub fn source(&self, index: usize) -> &Path {
        self.invocation.expanded[index].as_ref()
    }

    pub fn as_given(&self) -> Command {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        command
    }

    /// Runs the command as it was given.
    pub fn pass_through(&self) -> Result<u8, String> {
        status_of_running(&mut self.as_given())
    }

    /// The command's warnings have been given, so it is heard only if it fails.
    pub fn run_again(&self) -> Option<ExitStatus> {
        let output = self.as_given().stdout(std::process::Stdio::inherit()).output().ok()?;
        if !output.status.success() {
            tell(&String::from_utf8_lossy(&output.stderr));
        }
        Some(output.status)
    }

    /// How the command and these of its jobs generate code.
    pub fn flags(&self, jobs: &[CompilerJob]) -> CodegenFlags {
        // An assembler is not told all: `-ffixed-x9` holds for an assembly source too. Nor does clang pass `-mtune` on
        // for 32-bit Arm.
        let given = self.invocation.expanded.iter().filter_map(|word| word.to_str());
        CodegenFlags::read(given.chain(jobs.iter().flat_map(CompilerJob::words)))
    }

    /// The file that the command makes of this source.
    pub fn output(&self, source: &Path) -> PathBuf {
        let beside = |extension: &str| Path::new(source.file_name().unwrap_or_default()).with_extension(extension);
        self.invocation.output.clone().unwrap_or_else(|| match self.invocation.goal {
            Goal::Assembly => beside("s"),
            Goal::Object => beside("o"),
            Goal::Program => "a.out".into(),
        })
    }
}
