//! The programs that a compiler's driver would run, as `-###` lists them.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use super::arguments::{is_assembly, split_words};
use crate::cli::tell;

pub struct Job(Vec<String>);

/// `None` unless the driver takes the arguments, and runs an assembler. Its temporary files go into `folder`.
pub fn ask(compiler: &OsStr, arguments: &[OsString], folder: &Path) -> Option<Vec<Job>> {
    let list = |is_clang: bool| {
        let mut command = Command::new(compiler);
        command.args(arguments.iter().filter(|it| *it != "-pipe")).arg("-###");
        // clang goes from C to an object in one step unless it is told otherwise, and colours by what its driver sees.
        let is_colour_settled = arguments.iter().any(|it| it.to_string_lossy().contains("color"));
        let has_colour = io::stderr().is_terminal() && !is_colour_settled && std::env::var_os("NO_COLOR").is_none();
        command
            .args(is_clang.then_some("-via-file-asm"))
            .args((is_clang && has_colour).then_some("-fcolor-diagnostics"));
        let output = command.env("TMPDIR", folder).stdin(Stdio::null()).output().ok()?;
        String::from_utf8(output.stderr).ok().filter(|_| output.status.success())
    };
    let is_named_clang = Path::new(compiler).file_name().is_some_and(|it| it.to_string_lossy().contains("clang"));
    let mut listing = list(is_named_clang && !arguments.iter().any(|it| is_assembly(it.as_ref())))?;
    if listing.contains("\"-cc1\"") && listing.contains("\"-emit-obj\"") {
        listing = list(true)?;
    }
    let commands = listing.lines().filter(|it| it.starts_with(' ') && !it.starts_with(" ("));
    let jobs: Vec<Job> = commands.map(|it| Job(split_words(it))).filter(|it| !it.0.is_empty()).collect();
    // An argument with a line break in it leaves a line that is no command.
    let are_whole = !arguments.iter().any(|it| it.as_encoded_bytes().contains(&b'\n'));
    let is_error = |line: &str| !line.starts_with(' ') && line.contains(": error: ");
    if !are_whole || listing.lines().any(is_error) || jobs.iter().all(|it| it.assembles().is_none()) {
        return None;
    }
    let warnings = listing.lines().filter(|it| !it.starts_with(' ') && it.contains(": warning: "));
    warnings.filter(|it| !it.contains("-via-file-asm")).for_each(|line| tell(&format!("{line}\n")));
    Some(jobs)
}

impl Job {
    /// The input and the object, if this is an assembler.
    pub fn assembles(&self) -> Option<(&Path, &Path)> {
        let name = Path::new(&self.0[0]).file_stem()?.to_str()?;
        let is_assembler = name == "as" || name.ends_with("-as") || self.0.get(1).is_some_and(|it| it == "-cc1as");
        let object = self.0.iter().skip_while(|it| *it != "-o").nth(1)?;
        Some((Path::new(&self.0[self.input()]), Path::new(object)))
            .filter(|(input, object)| is_assembler && input != object)
    }

    /// Where an assembler's input is among its arguments.
    fn input(&self) -> usize {
        let is_input =
            |&at: &usize| is_assembly(self.0[at].as_ref()) && !self.0[at].starts_with('-') && self.0[at - 1] != "-o";
        (1..self.0.len()).rev().find(is_input).unwrap_or(self.0.len() - 1)
    }

    pub fn include_folders(&self) -> impl Iterator<Item = PathBuf> {
        let folder = |pair: &[String]| match pair[0].strip_prefix("-I")? {
            "" => Some(pair[1].clone().into()),
            joined => Some(joined.into()),
        };
        self.0.windows(2).filter_map(folder)
    }

    /// With `input` in place of its own.
    pub fn run(&self, input: Option<&Path>, diagnostics: fn() -> Stdio) -> io::Result<Output> {
        let (mut command, replaced) = (Command::new(&self.0[0]), input.map(|_| self.input()));
        let argument = |at: usize| input.filter(|_| Some(at) == replaced).unwrap_or(Path::new(&self.0[at]));
        command.args((1..self.0.len()).map(argument));
        command.stdin(Stdio::inherit()).stdout(Stdio::inherit()).stderr(diagnostics()).output()
    }
}
