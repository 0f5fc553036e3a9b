//! What a compiler's command line asks for.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// A response file may name itself, so only this many are read.
const MOST_RESPONSE_FILES: usize = 100;
/// With one of these, neither an object nor assembly is made.
const STOPS_EARLY: &str = "-E -M -MM -fsyntax-only -emit-llvm -emit-ast -### --analyze --precompile --help --version";
/// These take the next argument as their value.
const HAS_VALUE: &str = "-o -x -I -D -U -MF -MT -MQ -MJ -include -imacros -isystem -iquote -idirafter -isysroot -B -L \
    -Xclang -Xassembler -Xpreprocessor -Xlinker -mllvm -target -arch --param --sysroot -specs -include-pch -dumpdir \
    -dumpbase -dumpbase-ext -aux-info --serialize-diagnostics -gen-cdb-fragment-path";
/// These start the flags whose output the driver writes itself, or names after the file that it compiles to, and
/// those whose dumps would be mixed up with ours.
const NEEDS_DRIVER: &str = "-MJ -gen-cdb-fragment-path -ftime-trace -save-stats -fproc-stat-report -time -fdump-";
/// The extensions of the files that a compiler takes for sources.
const SOURCES: &str = "c i cc cp cpp cxx c++ C CPP ii m mm s S sx";

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|it| it == word)
}

pub fn is_assembly(source: &Path) -> bool {
    source.extension().is_some_and(|it| it == "s" || it == "S" || it == "sx")
}

/// Where the command stops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    Assembly,
    Object,
    #[default]
    Program,
}

#[derive(Debug, Default)]
pub struct Invocation {
    /// With the contents of each `@file` in its place.
    pub expanded: Vec<OsString>,
    /// The indexes of the sources in `expanded`. It is empty if the command makes nothing that could be optimized, as
    /// when it only preprocesses.
    pub sources: Vec<usize>,
    /// The indexes of all the files that are given, sources included.
    files: Vec<usize>,
    /// Whether it has a file or a library to work on, and does not stop early.
    pub has_inputs: bool,
    /// The indexes of `-o` and its value.
    naming_output: Vec<usize>,
    pub output: Option<PathBuf>,
    pub goal: Goal,
    /// Whether only the driver itself gives all that is asked for.
    pub needs_driver: bool,
}

/// Quotes of either kind join words, and a backslash takes the next character as it is, within quotes too.
pub fn split_words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = None::<String>;
    let mut quote = None;
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.get_or_insert_default().extend(characters.next()),
            _ if quote == Some(character) => quote = None,
            '"' | '\'' if quote.is_none() => {
                quote = Some(character);
                // Empty quotes make a word too.
                word.get_or_insert_default();
            }
            _ if quote.is_none() && character.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    words
}

/// The text of an argument `@file`. A file that cannot be read as text stays an argument, for the compiler to refuse.
fn response_file(argument: &OsStr) -> Option<String> {
    let path = Path::new(argument.to_str()?.strip_prefix('@')?);
    if path.is_file() { std::fs::read_to_string(path).ok() } else { None }
}

/// Puts the words of each response file in its place.
pub fn expand(arguments: &[OsString]) -> Vec<OsString> {
    // This is a stack, with the next argument on top.
    let mut pending = Vec::from_iter(arguments.iter().rev().cloned());
    let mut expanded = Vec::new();
    let mut files_read = 0;
    while let Some(argument) = pending.pop() {
        if files_read < MOST_RESPONSE_FILES
            && let Some(text) = response_file(&argument)
        {
            let words = split_words(text.trim_start_matches('\u{feff}'));
            pending.extend(words.into_iter().rev().map(OsString::from));
            files_read += 1;
        } else {
            expanded.push(argument);
        }
    }
    expanded
}

/// Whether only the compiler's driver gives all that this flag asks for.
fn needs_driver(flag: &str, value: Option<&str>) -> bool {
    let is_dump = flag == "-da" || (flag == "-mllvm" && value.is_some_and(|value| value.contains("print-")));
    is_dump || flag == "-v" || NEEDS_DRIVER.split(' ').any(|start| flag.starts_with(start))
}

/// Whether a file is compiled. `language` is what the last `-x` has named.
fn is_source(file: &str, language: Option<&str>) -> bool {
    match language {
        Some(language) => !language.ends_with("header"),
        None => Path::new(file).extension().is_some_and(|extension| is_among(SOURCES, &extension.to_string_lossy())),
    }
}

impl Invocation {
    pub fn new(arguments: &[OsString]) -> Invocation {
        let expanded = expand(arguments);
        let mut invocation = Invocation::default();
        let mut is_left_to_compiler = false;
        let mut language = None;

        let mut rest = expanded.iter().enumerate();
        while let Some((index, argument)) = rest.next() {
            let word = &*argument.to_string_lossy();
            let value = if is_among(HAS_VALUE, word) { rest.next().map(|(_, it)| it.to_string_lossy()) } else { None };
            invocation.needs_driver |= needs_driver(word, value.as_deref());
            if let Some(joined) = word.strip_prefix("-o")
                && !word.starts_with("-obj")
            {
                invocation.naming_output.extend(index..=index + usize::from(value.is_some()));
                invocation.output =
                    if joined.is_empty() { expanded.get(index + 1).map(PathBuf::from) } else { Some(joined.into()) };
            }
            match word {
                "-c" | "--compile" => invocation.goal = invocation.goal.min(Goal::Object),
                "-S" | "--assemble" => invocation.goal = Goal::Assembly,
                // The source is standard input.
                "-" => is_left_to_compiler = true,
                "-x" => language = value.filter(|name| name != "none"),
                _ if word.starts_with("-l") || word.starts_with("-Wl,") => invocation.has_inputs = true,
                _ if word.starts_with('-') => is_left_to_compiler |= is_among(STOPS_EARLY, word),
                _ => {
                    invocation.files.push(index);
                    if is_source(word, language.as_deref()) {
                        invocation.sources.push(index);
                    }
                }
            }
        }

        if invocation.goal == Goal::Assembly {
            // Of assembly sources, `-S` makes nothing.
            is_left_to_compiler |= invocation.sources.iter().any(|&index| is_assembly(expanded[index].as_ref()));
        } else {
            is_left_to_compiler |= invocation.output.as_deref() == Some(Path::new("-"));
        }
        invocation.has_inputs = !is_left_to_compiler && (invocation.has_inputs || !invocation.files.is_empty());
        if is_left_to_compiler {
            invocation.sources.clear();
        }
        Invocation { expanded, ..invocation }
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|&index| self.expanded[index].as_ref())
    }

    /// The arguments without the other sources, and without the output.
    pub fn alone(&self, source: usize) -> impl Iterator<Item = &OsString> {
        let is_kept =
            move |at: &usize| *at == source || !(self.sources.contains(at) || self.naming_output.contains(at));
        (0..self.expanded.len()).filter(is_kept).map(|at| &self.expanded[at])
    }
}
