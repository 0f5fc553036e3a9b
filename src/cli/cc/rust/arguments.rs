//! What a command of rustc asks for.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use loopwright::CompilerTarget;
use serde::{Deserialize, Serialize};

use crate::cli::cc::flags::CodegenFlags;
use crate::cli::cc::stand_in;

/// These take the next argument as their value, unless it is joined to them.
const HAS_VALUE: &str = "-A -C -D -F -L -W -Z -l -o --allow --cap-lints --cfg --check-cfg --codegen --color --crate-name \
    --crate-type --deny --diagnostic-width --edition --emit --error-format --explain --extern --forbid --force-warn --json \
    --out-dir --print --remap-path-prefix --sysroot --target --warn";

#[derive(Serialize, Deserialize)]
pub struct RustcCommand {
    /// Other wrappers, and then rustc.
    programs: Vec<String>,
    arguments: Vec<String>,
    /// Each option with its value, which for a switch is empty.
    options: Vec<(String, String)>,
    /// The crate's root.
    source: Option<PathBuf>,
}

/// An argument `@file` stands for the lines of that file.
fn expand(arguments: &[String]) -> Vec<String> {
    let mut words = Vec::new();
    for argument in arguments {
        match argument.strip_prefix('@').and_then(|path| std::fs::read_to_string(path).ok()) {
            Some(text) => words.extend(text.lines().map(String::from)),
            None => words.push(argument.clone()),
        }
    }
    words
}

impl RustcCommand {
    /// `None` unless the command runs rustc, which takes only arguments that are UTF-8.
    pub fn new(command: &[OsString]) -> Option<RustcCommand> {
        let words: Vec<String> = command.iter().map(|word| word.to_str().map(String::from)).collect::<Option<_>>()?;
        let is_rustc = |word: &String| Path::new(word).file_name().is_some_and(|it| it == "rustc" || it == "rustc.exe");
        let (programs, arguments) =
            words.split_at(1 + words.iter().take_while(|it| !it.starts_with('-')).position(is_rustc)?);

        let takes_value = |name: &str| HAS_VALUE.split_whitespace().any(|known| known == name);
        let mut options = Vec::new();
        let mut source = None;
        let mut rest = expand(arguments).into_iter();
        while let Some(word) = rest.next() {
            let short = word.split_at_checked(2).filter(|(name, _)| takes_value(name));
            if takes_value(&word) {
                options.push((word, rest.next().unwrap_or_default()));
            } else if let Some((name, value)) = short.or(word.split_once('=').filter(|_| word.starts_with("--"))) {
                options.push((name.into(), value.into()));
            } else if word.starts_with('-') {
                options.push((word, String::new()));
            } else {
                source = Some(word.into());
            }
        }
        Some(RustcCommand { programs: programs.into(), arguments: arguments.into(), options, source })
    }

    pub fn as_given(&self) -> Command {
        stand_in::replaced_command(&[&self.programs[..], &self.arguments].concat())
    }

    /// The same, with no cache from which a codegen unit could come unseen.
    pub fn without_cache(&self) -> Command {
        let mut command = stand_in::replaced_command(&self.programs);
        let mut rest = self.arguments.iter().peekable();
        while let Some(word) = rest.next() {
            let is_apart = word == "-C" && rest.next_if(|value| value.starts_with("incremental=")).is_some();
            if !is_apart && !word.starts_with("-Cincremental=") {
                command.arg(word);
            }
        }
        command
    }

    /// rustc alone, set up for the same target and the same `core`.
    pub fn for_same_target(&self) -> Command {
        let mut command = stand_in::replaced_command(&self.programs[self.programs.len() - 1..]);
        for (name, value) in &self.options {
            let is_kept = match name.as_str() {
                "--target" | "--sysroot" | "-L" => true,
                "-Z" => value == "unstable-options",
                "--extern" => [":core=", ":compiler_builtins="].iter().any(|name| value.contains(name)),
                "-C" => value.starts_with("target-") || value.starts_with("relocation-model"),
                _ => false,
            };
            if is_kept {
                command.args([name, value]);
            }
        }
        command
    }

    fn values(&self, option: &str) -> impl Iterator<Item = &str> {
        self.options.iter().filter(move |(name, _)| name == option).map(|(_, value)| value.as_str())
    }

    pub fn value(&self, option: &str) -> Option<&str> {
        self.values(option).last()
    }

    /// The values of `-C name`, in their order.
    fn codegen_values(&self, name: &str) -> impl Iterator<Item = &str> {
        let all = self.values("-C").chain(self.values("--codegen")).map(|it| it.split_once('=').unwrap_or((it, "")));
        all.filter(move |(own, _)| own.replace('_', "-") == name).map(|(_, value)| value)
    }

    pub fn codegen(&self, name: &str) -> Option<&str> {
        self.codegen_values(name).last()
    }

    pub fn asks_for_version(&self) -> bool {
        self.arguments == ["-vV"]
    }

    /// The kinds of output, each with its path if that is given.
    pub fn emitted(&self) -> impl Iterator<Item = &str> {
        self.values("--emit").flat_map(|list| list.split(','))
    }

    fn crate_types(&self) -> impl Iterator<Item = &str> {
        self.values("--crate-type").flat_map(|list| list.split(','))
    }

    /// Whether it makes machine code, and that for the target: build scripts and macros run in the build.
    pub fn generates_code(&self) -> bool {
        let has_only_metadata = self.emitted().all(|kind| kind.starts_with("metadata") || kind.starts_with("dep-info"));
        let is_for_build =
            self.crate_name().starts_with("build_script_") || self.crate_types().any(|it| it == "proc-macro");
        let is_query = self.value("--print").is_some() || self.value("--emit").is_some() && has_only_metadata;
        // With `-Z build-std`, the standard library is left as it is when it comes built.
        let is_standard = self.values("-Z").any(|option| option == "force-unstable-if-unmarked");
        self.source.is_some() && !is_query && !is_for_build && !is_standard
    }

    /// Whether rustc runs a linker. Without a type, the crate's own attributes may make it a library.
    pub fn may_link(&self) -> bool {
        self.value("--test").is_some()
            || self.crate_types().next().is_none()
            || self.crate_types().any(|kind| !["lib", "rlib", "staticlib"].contains(&kind))
    }

    pub fn source(&self) -> &Path {
        self.source.as_deref().unwrap_or(Path::new(""))
    }

    fn crate_name(&self) -> String {
        let of_file = || self.source().file_stem().unwrap_or_default().to_string_lossy().replace('-', "_");
        self.value("--crate-name").map_or_else(of_file, String::from)
    }

    /// The file in the folder of outputs whose name is the crate's, with these before and after it.
    pub fn output_named(&self, prefix: &str, ending: &str) -> PathBuf {
        let given = self.value("-o").map(Path::new);
        let folder = given.and_then(Path::parent).or(self.value("--out-dir").map(Path::new));
        let folder = folder.filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let stem = given.and_then(Path::file_stem).map_or_else(|| self.crate_name(), |it| it.display().to_string());
        folder.join(format!("{prefix}{stem}{}{ending}", self.codegen("extra-filename").unwrap_or_default()))
    }

    /// The static libraries that it makes.
    pub fn archives(&self) -> Vec<PathBuf> {
        if let Some(given) = self.value("-o") {
            return vec![given.into()];
        }
        let ending = |kind| match kind {
            "lib" | "rlib" => Some(".rlib"),
            "staticlib" => Some(".a"),
            _ => None,
        };
        let mut endings: Vec<&str> = self.crate_types().filter_map(ending).collect();
        if self.crate_types().next().is_none() && self.value("--test").is_none() {
            endings = vec![".rlib", ".a"];
        }
        endings.into_iter().map(|ending| self.output_named("lib", ending)).collect()
    }

    /// The name of a file that describes a target starts like a triple too, as a rule.
    pub fn triple(&self) -> &str {
        let given = self.value("--target").and_then(|target| Path::new(target).file_name()?.to_str());
        given.unwrap_or(std::env::consts::ARCH)
    }

    pub fn target(&self) -> Option<CompilerTarget> {
        CompilerTarget::of_triple(self.triple())
    }

    /// The one that rustc would run.
    pub fn linker(&self) -> &Path {
        let default = if self.triple().contains("-none") { "rust-lld" } else { "cc" };
        Path::new(self.codegen("linker").unwrap_or(default))
    }

    /// Its flags, as those of a C compiler that would mean the same.
    pub fn flags(&self) -> CodegenFlags {
        let default_level = if self.value("-O").is_some() { "3" } else { "0" };
        let mut words = vec![format!("-O{}", self.codegen("opt-level").unwrap_or(default_level))];
        words.extend(self.codegen("target-cpu").into_iter().flat_map(|cpu| ["-target-cpu".into(), cpu.into()]));
        for feature in self.codegen_values("target-feature").flat_map(|list| list.split(',')) {
            words.extend(["-target-feature".into(), feature.into()]);
        }
        for option in self.codegen_values("llvm-args").flat_map(str::split_whitespace) {
            words.extend(["-mllvm".into(), option.into()]);
        }
        words.extend(
            self.codegen("relocation-model").into_iter().flat_map(|it| ["-mrelocation-model".into(), it.into()]),
        );
        // cargo has a library compiled to IR alone where the program's own compile is to generate all the code.
        if self.codegen("linker-plugin-lto").is_some_and(|value| !["n", "no", "off", "false"].contains(&value)) {
            words.push("-flto".into());
        }
        let mut flags = CodegenFlags::read(words.iter().map(String::as_str));
        flags.is_of_rust = true;
        flags
    }
}
