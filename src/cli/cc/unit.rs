//! Optimizes the assembly of one source file, or of one part of a program, and says what came of it.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;

use loopwright::{CallingConvention, Optimized, Options, is_named};

use super::account::{self, Entry, Part};
use super::arguments::Goal;
use super::compile::UNREADABLE;
use super::effects::OptLevel;
use super::facts::{Compiled, without_fences};
use super::flags::CodegenFlags;
use super::jobs::{self, CompilerJob, has_succeeded};
use super::linked::LinkedSources;
use super::record::Record;
use super::{arguments, lines, stack_usage};
use crate::cli::arguments::Launching;
use crate::cli::files::tell;
use crate::cli::{excerpt, files};

pub const REFUSED: &str = "the assembler refuses the result; this is a bug in Loopwright, please report it";

/// Why a file is left to the compiler, or `None` where nobody would expect otherwise.
type WhyLeft = Option<String>;

/// One source file, or some of the code that is generated for a program.
pub struct TranslationUnit<'a> {
    pub source: &'a Path,
    pub settings: &'a Launching,
    /// `None` if it is left as it is.
    pub options: Option<Options>,
    pub flags: &'a CodegenFlags,
    /// Where it only goes into the output with others, all that is to be said of it waits here.
    pub part: Option<Part>,
    /// For an object of IR: what the link is to know of it.
    pub record: Option<Record>,
    /// For code that is generated at link time: where its functions come from.
    pub linked: Option<&'a LinkedSources>,
}

/// Its assembly, with the options that hold for that text.
pub struct UnitAssembly {
    pub text: Vec<u8>,
    options: Option<Options>,
}

/// What came of the assembler's job.
pub struct Assembled {
    /// `None` if the assembler could not be started.
    pub status: Option<ExitStatus>,
    /// Whether a lost speed-up fails the build.
    pub is_rejected: bool,
}

impl<'a> TranslationUnit<'a> {
    pub fn new(source: &'a Path, settings: &'a Launching, flags: &'a CodegenFlags) -> Self {
        TranslationUnit { source, settings, options: None, flags, part: None, record: None, linked: None }
    }

    pub fn is_assembly(&self) -> bool {
        self.flags.names_assembly || arguments::is_assembly(self.source)
    }

    pub fn is_expected_to_gain(&self) -> bool {
        !self.settings.skip && (self.flags.level != OptLevel::None || self.is_assembly())
    }

    /// Whether the compiler may as well be left to itself.
    pub fn has_no_work(&self) -> bool {
        self.options.is_none() && self.record.is_none() && self.settings.require.is_empty()
    }

    /// Adds what the compiler's flags say to what the settings ask for, or else tells why the unit is left as it is.
    /// Says whether that fails the build.
    pub fn complete(&mut self, mut options: Options) -> bool {
        // The code of a fat object is of no use to the command that links it at once.
        let has_code = self.flags.has_fat_objects && self.part.is_none();
        let has_only_ir = self.flags.has_lto && !has_code && !self.is_assembly();
        if !self.is_expected_to_gain() || has_only_ir {
            return false;
        }

        if options.cpu.is_none() {
            let Some(model) = self.flags.model() else {
                let why = match self.flags.cores().last() {
                    Some(core) => format!("there is no model of `{core}`; see `loopwright cpus`"),
                    None => format!("no {} names its core, nor `cpu` in loopwright.toml", self.flags.cpu_flag()),
                };
                return self.lose(&why, false);
            };
            options.cpu = Some(model);
        }
        let has_own_limit = options.max_bytes.is_some() || options.max_growth.is_some();
        options.grows_only_hot |= self.flags.level == OptLevel::Size && !has_own_limit;
        self.options = Some(options);
        false
    }

    /// Tells these of the output, or leaves them for the command that links. Says whether they fail the build now.
    fn enter(&self, entries: Vec<Entry>, output: &Path) -> Result<bool, String> {
        let Some(part) = &self.part else { return account::publish(entries, output) };
        for entry in &entries {
            part.add(entry).map_err(|cause| format!("cannot write to the temporary folder: {cause}"))?;
        }
        Ok(false)
    }

    /// The same for entries with no report among them. What cannot be told fails the build.
    fn tell_of(&self, entries: Vec<Entry>) -> bool {
        self.enter(entries, self.source)
            .inspect_err(|why| account::complain(&self.subject(), why, true))
            .unwrap_or(true)
    }

    fn subject(&self) -> String {
        self.source.display().to_string()
    }

    fn complaint(&self, message: String, is_fatal: bool) -> Entry {
        Entry::Complaint { subject: self.subject(), message, fails: is_fatal || self.settings.strict }
    }

    /// Tells the user that the file is not optimized, and says whether that fails the build.
    pub fn lose(&self, why: &str, is_fatal: bool) -> bool {
        self.tell_of(vec![self.complaint(format!("not optimized: {why}"), is_fatal)])
    }

    /// Joins what the compiler has said of its assembly with what its flags say.
    pub fn compiled(&self, mut compiled: Compiled) -> UnitAssembly {
        let mut options = self.options.clone();
        if let (Some(linked), Some(options)) = (self.linked, &mut options) {
            linked.apply(&mut compiled, options);
        }
        let Compiled { text, mut facts, mut effects } = compiled;
        effects.add(&self.flags.effects);
        facts.all_functions = self.flags.effects.on_function(CallingConvention::Unknown);
        facts.errata = effects.errata;
        if let Some(options) = &mut options {
            options.reserve.extend(effects.reserved);
            options.facts = Some(Arc::new(facts));
        }
        UnitAssembly { text, options }
    }

    /// What the assembler is to get of an assembly source. Only the flags say more of that than it shows.
    fn written(&self, assembler: &CompilerJob, input: &Path) -> Result<UnitAssembly, String> {
        let mut assembly = self.compiled(Compiled { text: files::read(input)?, ..Compiled::default() });
        if let Some(options) = &mut assembly.options {
            options.include_folders.extend(assembler.include_folders());
        }
        Ok(assembly)
    }

    /// For `-S`. Says whether a lost speed-up fails the build.
    pub fn write_assembly(&self, compiled: Compiled, output: &Path) -> Result<bool, String> {
        let assembly = self.compiled(compiled);
        match assembly.optimize() {
            Ok(optimized) => {
                files::write(output, without_fences(&optimized.output))?;
                self.account_for(&assembly, optimized, output)
            }
            Err(why) => {
                files::write(output, without_fences(&assembly.text))?;
                Ok(self.leaves_text(&assembly.text, why.as_deref()))
            }
        }
    }

    /// Optimizes the assembler's input, and assembles the result. If either fails, it assembles the original.
    /// `compiled` is `None` for a source in assembly.
    pub fn assemble(
        &self,
        job: &CompilerJob,
        compiled: Option<Compiled>,
        input: &Path,
        object: &Path,
        folder: &Path,
    ) -> Result<Assembled, String> {
        let give_up = |why: Option<&str>| {
            let status = job.run();
            Ok(Assembled { status, is_rejected: has_succeeded(status) && self.leaves(input, why) })
        };
        let is_compiled = compiled.is_some();
        let assembly = match compiled {
            Some(compiled) => self.compiled(compiled),
            None => match self.written(job, input) {
                Ok(assembly) => assembly,
                Err(why) => return give_up(Some(&why)),
            },
        };
        let mut optimized = match assembly.optimize() {
            Ok(optimized) => optimized,
            Err(why) => return give_up(why.as_deref()),
        };

        let mut status = None;
        if optimized.output != assembly.text {
            let text = if is_compiled {
                without_fences(&optimized.output)
            } else {
                lines::with_markers(&assembly.text, &optimized.output, input)
            };
            match assemble_instead(job, &text, folder) {
                Ok(new_status) => status = new_status,
                Err(why) => return give_up(Some(&why)),
            }
        }
        let status = status.or_else(|| job.run());
        if !has_succeeded(status) {
            return Ok(Assembled { status, is_rejected: false });
        }

        // The report is to name the lines of the source, not those of the preprocessor's output.
        if input != self.source && !is_compiled {
            let numbers = lines::in_source(&assembly.text);
            optimized.report.renumber_lines(|line| numbers.get(line.wrapping_sub(1)).copied().unwrap_or(line));
        }
        Ok(Assembled { status, is_rejected: self.account_for(&assembly, optimized, object)? })
    }

    /// Writes the files that go beside the output. Says whether a lost speed-up fails the build.
    pub fn account_for(&self, assembly: &UnitAssembly, optimized: Optimized, output: &Path) -> Result<bool, String> {
        let report = &optimized.report;
        if self.flags.writes_stack_usage {
            stack_usage::update(&self.flags.side_file(output, "su"), &assembly.text, report)?;
        }
        if self.flags.writes_call_graph {
            stack_usage::update_call_graph(&self.flags.side_file(output, "ci"), report)?;
        }
        if self.settings.summary {
            tell(&format!("loopwright: {}\n{report}", self.source.display()));
        }

        let mut entries: Vec<Entry> = report.warnings().map(|warning| self.complaint(warning, false)).collect();
        entries.extend(self.required(&assembly.text, Some(&optimized)));
        if self.settings.reports {
            entries.push(Entry::Reports { json: report.to_json(), remarks: report.to_remarks(self.source) });
        }
        self.enter(entries, output)
    }

    /// Whether it fails the build that the compiler has made the object by itself, since these jobs could not.
    pub fn leaves_unreadable(&self, jobs: &[CompilerJob]) -> bool {
        let why = self.options.is_some().then_some(UNREADABLE);
        jobs::assembly(jobs, Goal::Object).is_some_and(|assembly| self.leaves(assembly, why))
    }

    /// Whether it fails the build that this assembly is not optimized. Without a reason, nobody expects it to be.
    fn leaves(&self, assembly: &Path, why: Option<&str>) -> bool {
        let text = if self.settings.require.is_empty() { Vec::new() } else { fs::read(assembly).unwrap_or_default() };
        self.leaves_text(&text, why)
    }

    pub fn leaves_text(&self, text: &[u8], why: Option<&str>) -> bool {
        let lost = why.map(|why| self.complaint(format!("not optimized: {why}"), false));
        self.tell_of(lost.into_iter().chain(self.required(text, None)).collect())
    }

    /// An entry for each function of the text that is required to gain.
    fn required(&self, text: &[u8], optimized: Option<&Optimized>) -> Vec<Entry> {
        let mut entries = Vec::new();
        // The code of an object of IR is yet to come.
        let symbols =
            if self.settings.require.is_empty() || self.record.is_some() { Vec::new() } else { symbols(text) };
        for name in BTreeSet::from_iter(&self.settings.require) {
            for symbol in &symbols {
                // A function that the linker has inlined counts as the one that it went into.
                let is_host = self.linked.is_some_and(|linked| linked.inlined_in(symbol).any(|it| is_named(it, name)));
                if is_host || is_named(symbol, name) {
                    let why_not = why_not_rewritten(symbol, optimized);
                    entries.push(Entry::Required { subject: self.subject(), name: name.clone(), why_not });
                }
            }
        }
        entries
    }
}

impl UnitAssembly {
    /// Nothing that goes wrong here may stop the build.
    pub fn optimize(&self) -> Result<Optimized, WhyLeft> {
        let options = self.options.as_ref().ok_or(None)?;
        let run = std::panic::AssertUnwindSafe(|| loopwright::optimize(&self.text, options));
        match std::panic::catch_unwind(run) {
            Ok(outcome) => outcome.map_err(|error| Some(excerpt::describe(&error, &self.text))),
            Err(_) => Err(Some("this is a bug in Loopwright, please report it".into())),
        }
    }
}

/// Runs the assembler on `text` in place of its own input.
fn assemble_instead(job: &CompilerJob, text: &[u8], folder: &Path) -> Result<Option<ExitStatus>, String> {
    let path = folder.join("optimized.s");
    fs::write(&path, text).map_err(|cause| format!("cannot write {}: {cause}", path.display()))?;
    let run_quietly = || job.run_on(&path).filter(|output| output.status.success());
    let output = run_quietly().ok_or(REFUSED)?;

    // Warnings are to name the lines that the user has, so they come from a run on the original. That run replaces the
    // object, which then has to be made again.
    if !output.stderr.is_empty() && job.run().is_some() {
        return Ok(run_quietly().map(|output| output.status));
    }
    Ok(Some(output.status))
}

/// The labels of the text that are not local.
fn symbols(text: &[u8]) -> Vec<&str> {
    let lines = text.split(|&byte| byte == b'\n').filter_map(|line| std::str::from_utf8(line).ok());
    let labels = lines.filter_map(|line| Some(line.trim_start().split_once(':')?.0.trim_matches('"')));
    labels.filter(|label| !label.starts_with(".L") && !label.contains(char::is_whitespace)).collect()
}

/// `None` if the function is rewritten.
fn why_not_rewritten(symbol: &str, optimized: Option<&Optimized>) -> Option<String> {
    let Some(optimized) = optimized else { return Some("its file is not optimized".into()) };
    let mut reasons = optimized.report.why_unchanged(symbol)?;
    reasons.dedup();
    Some(if reasons.is_empty() { "it has no loop".into() } else { reasons.join("; ") })
}
