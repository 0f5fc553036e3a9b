//! The programs that a compiler's driver would run, as `-###` lists them.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output, Stdio};

use super::arguments::{Goal, Invocation, is_assembly, split_words};

/// The jobs, and what the driver has to say of their arguments.
pub struct JobList {
    pub jobs: Vec<CompilerJob>,
    pub warnings: String,
    /// All that it has printed.
    pub text: String,
}

/// One program that the driver runs, with its arguments.
pub struct CompilerJob {
    words: Vec<String>,
    /// Arguments of our own, which go after those.
    pub added: Vec<OsString>,
    /// What gcc puts into the environment of its linker.
    variables: Vec<(String, String)>,
    /// Where the compiler has already given its diagnostics.
    pub is_muted: bool,
    /// It assembles what clang alone would have made into an object directly.
    pub is_detour: bool,
}

/// Whether a job could be started, and has ended well.
pub fn has_succeeded(status: Option<ExitStatus>) -> bool {
    status.is_some_and(|status| status.success())
}

/// Asks the driver for its jobs. `None` unless it takes the arguments. Its temporary files go into `folder`.
pub fn ask(compiler: &OsStr, invocation: &Invocation, folder: &Path) -> Option<JobList> {
    let arguments = &invocation.expanded;
    let has_assembly = arguments.iter().any(|argument| is_assembly(argument.as_ref()));
    let mut listing = dry_run(compiler, invocation, folder, is_named_clang(compiler) && !has_assembly)?;
    // It has turned out to be a clang that makes an object directly.
    if listing.contains("\"-cc1\"") && listing.contains("\"-emit-obj\"") {
        listing = dry_run(compiler, invocation, folder, true)?;
    }

    let is_compiled = listing.contains("\"-cc1\"") && listing.contains("\"-S\"");
    let mut jobs = Vec::new();
    let mut warnings = String::new();
    let mut variables = Vec::new();
    for line in listing.lines() {
        // Only commands start with a blank, and clang's note ` (in-process)`.
        if line.starts_with(' ') {
            let words = split_words(line);
            if !line.starts_with(" (") && !words.is_empty() {
                let is_detour = is_compiled && words.get(1).is_some_and(|word| word == "-cc1as");
                jobs.push(CompilerJob {
                    words,
                    added: Vec::new(),
                    variables: variables.clone(),
                    is_muted: is_detour,
                    is_detour,
                });
            }
        } else if let Some((name, value)) = line.split_once('=')
            && name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
        {
            variables.retain(|(other, _)| other != name);
            variables.push((name.to_owned(), value.to_owned()));
        } else if line.contains(": error: ") {
            return None;
        } else if line.contains(": warning: ") && !line.contains("-via-file-asm") {
            warnings.push_str(line);
            warnings.push('\n');
        }
    }

    // An argument with a line break in it leaves a line that is no command.
    let has_line_break = arguments.iter().any(|argument| argument.as_encoded_bytes().contains(&b'\n'));
    if has_line_break || jobs.is_empty() {
        return None;
    }
    Some(JobList { jobs, warnings, text: listing })
}

pub fn is_named_clang(compiler: &OsStr) -> bool {
    Path::new(compiler).file_name().is_some_and(|name| name.to_string_lossy().contains("clang"))
}

/// clang colours by what its driver sees, which is no terminal where we read what it says.
pub fn colour_flag(invocation: &Invocation) -> Option<&'static str> {
    let is_settled = invocation.expanded.iter().any(|argument| argument.to_string_lossy().contains("color"));
    let is_wanted = io::stderr().is_terminal() && !is_settled && std::env::var_os("NO_COLOR").is_none();
    is_wanted.then_some("-fcolor-diagnostics")
}

/// What the driver prints for `-###`.
fn dry_run(compiler: &OsStr, invocation: &Invocation, folder: &Path, is_clang: bool) -> Option<String> {
    let arguments = &invocation.expanded;
    let mut added = vec!["-###"];
    if is_clang {
        // clang goes from C to an object in one step unless it is told otherwise.
        if invocation.goal != Goal::Assembly && !invocation.sources.is_empty() {
            added.push("-via-file-asm");
        }
        added.extend(colour_flag(invocation));
    }

    let mut command = Command::new(compiler);
    // With `-pipe`, gcc has no file of assembly.
    command.args(arguments.iter().filter(|argument| is_clang || *argument != "-pipe")).args(&added);
    // A cache would answer with the temporary files of an earlier run.
    command.env("CCACHE_DISABLE", "1");
    let output = command.env("TMPDIR", folder).stdin(Stdio::null()).output().ok()?;
    if !output.status.success() {
        return None;
    }

    let listing = String::from_utf8(output.stderr).ok()?;
    // `-frecord-gcc-switches` has clang pass its command line on as one argument.
    Some(listing.replace(&format!(" {}\"", added.join(" ")), "\""))
}

impl JobList {
    pub fn mute(&mut self) {
        for job in &mut self.jobs {
            job.is_muted = true;
        }
    }

    /// What follows a heading such as `Target: `.
    pub fn heading(&self, name: &str) -> Option<&str> {
        self.text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// Takes out the job that reads this source, and those that go on with its output, short of the linker.
    pub fn take_jobs_of(&mut self, source: &Path) -> Vec<CompilerJob> {
        let mut taken: Vec<CompilerJob> = Vec::new();
        let mut file = source.to_owned();
        loop {
            let reads = |job: &CompilerJob| !job.is_linker() && job.reads(&file);
            let Some(index) = self.jobs.iter().position(reads) else { return taken };
            let job = self.jobs.remove(index);
            // `objcopy` splits the debug information off an object in place.
            file = job.output().map_or(file, Path::to_owned);
            taken.push(job);
        }
    }
}

/// The file of assembly that the jobs assemble, or end with.
pub fn assembly(jobs: &[CompilerJob], goal: Goal) -> Option<&Path> {
    match goal {
        Goal::Assembly => jobs.last().filter(|job| job.is_gcc() || job.is_clang())?.output(),
        _ => jobs.iter().find_map(CompilerJob::assembles).map(|(input, _)| input),
    }
}

/// Which job compiles to that file, if one does. The preprocessor only passes on what a person wrote.
pub fn printer(jobs: &[CompilerJob], goal: Goal) -> Option<usize> {
    let assembly = assembly(jobs, goal)?;
    jobs.iter().position(|job| job.output() == Some(assembly) && job.words().all(|word| word != "-E"))
}

impl CompilerJob {
    /// A job of our own, which assembles what clang alone would have made into an object directly.
    pub fn detour(words: Vec<String>) -> CompilerJob {
        CompilerJob { words, added: Vec::new(), variables: Vec::new(), is_muted: true, is_detour: true }
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    fn reads(&self, file: &Path) -> bool {
        let is_only_name = |option: &str| ["-o", "-dumpbase", "-main-file-name"].contains(&option);
        self.words.windows(2).any(|pair| Path::new(&pair[1]) == file && !is_only_name(&pair[0]))
    }

    fn name(&self) -> &str {
        Path::new(&self.words[0]).file_stem().and_then(OsStr::to_str).unwrap_or_default()
    }

    /// A linker may have any name, so it is whatever is none of the other tools.
    fn is_linker(&self) -> bool {
        !self.is_gcc() && !self.is_clang() && self.assembles().is_none() && !self.name().ends_with("objcopy")
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.words.iter().map(String::as_str)
    }

    /// The word after this one.
    pub fn value_of(&self, option: &str) -> Option<&str> {
        self.words().skip_while(|word| *word != option).nth(1)
    }

    pub fn output(&self) -> Option<&Path> {
        self.value_of("-o").map(Path::new)
    }

    /// Whether it is gcc's compiler proper: `cc1`, `cc1plus`, `lto1` or their kin.
    pub fn is_gcc(&self) -> bool {
        self.name().starts_with("cc1") || self.name() == "lto1"
    }

    pub fn is_clang(&self) -> bool {
        self.words.get(1).is_some_and(|word| word == "-cc1")
    }

    /// The input and the object, if this is an assembler.
    pub fn assembles(&self) -> Option<(&Path, &Path)> {
        let name = self.name();
        let is_assembler = name == "as" || name.ends_with("-as") || self.words.get(1).is_some_and(|it| it == "-cc1as");
        let input = Path::new(&self.words[self.input()]);
        let object = self.output()?;
        if is_assembler && input != object { Some((input, object)) } else { None }
    }

    /// Where an assembler's input is among its arguments.
    fn input(&self) -> usize {
        let is_input = |&at: &usize| {
            is_assembly(self.words[at].as_ref()) && !self.words[at].starts_with('-') && self.words[at - 1] != "-o"
        };
        (1..self.words.len()).rev().find(is_input).unwrap_or(self.words.len() - 1)
    }

    /// The folders that its `-I` options name.
    pub fn include_folders(&self) -> impl Iterator<Item = PathBuf> {
        let folder = |pair: &[String]| match pair[0].strip_prefix("-I")? {
            "" => Some(pair[1].clone().into()),
            joined => Some(joined.into()),
        };
        self.words.windows(2).filter_map(folder)
    }

    /// Its program, in its environment, with no arguments yet.
    pub fn program(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.envs(self.variables.iter().cloned());
        command
    }

    pub fn command(&self) -> Command {
        let mut command = self.program();
        command.args(&self.words[1..]).args(&self.added);
        command
    }

    /// `None` if it cannot be started.
    pub fn run(&self) -> Option<ExitStatus> {
        self.run_command(self.command())
    }

    /// Runs a variant of it.
    pub fn run_command(&self, mut command: Command) -> Option<ExitStatus> {
        if self.is_muted {
            command.stdout(Stdio::null()).stderr(Stdio::null());
        }
        command.status().ok()
    }

    /// Its command with another output, and only the arguments that it `keeps`.
    pub fn command_writing(&self, output: &Path, keeps: impl Fn(&str) -> bool) -> Command {
        let mut command = self.program();
        for pair in self.words.windows(2) {
            if pair[0] == "-o" {
                command.arg(output);
            } else if keeps(&pair[1]) {
                command.arg(&pair[1]);
            }
        }
        command.args(&self.added);
        command
    }

    /// Runs an assembler with `input` in place of its own, and keeps its diagnostics.
    pub fn run_on(&self, input: &Path) -> Option<Output> {
        let mut command = self.program();
        let replaced = self.input();
        for (at, word) in self.words.iter().enumerate().skip(1) {
            command.arg(if at == replaced { input } else { Path::new(word) });
        }
        let listing = if self.is_muted { Stdio::null() } else { Stdio::inherit() };
        command.stdin(Stdio::inherit()).stdout(listing).stderr(Stdio::piped()).output().ok()
    }
}
