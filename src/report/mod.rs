//! What a run did. The JSON form is this data, field for field.

mod build;
mod detail;
mod explanation;
mod loops;
mod page;
mod profile;
mod remarks;
mod terminal;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::names::{demangled, is_named};
pub use build::BuildReport;
pub(crate) use detail::{Detail, Line, TimelineSlot};
pub use explanation::Explanation;
pub(crate) use loops::{BoundReport, LoopReport, Remark, RewriteReport, SourcePlace};

/// The version of the JSON form.
const VERSION: u32 = 1;

/// What was done to each loop, or why nothing was.
///
/// It displays as the table that the command line prints.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report(ReportData);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct ReportData {
    version: u32,
    format: String,
    cpu: Option<String>,
    code_bytes: CodeBytes,
    expanded: usize,
    loops: Vec<LoopReport>,
    /// The functions that change.
    functions: Vec<FunctionReport>,
    /// What the user should know of the file as a whole.
    notes: Vec<String>,
    #[serde(skip)]
    included: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct CodeBytes {
    pub before: u64,
    pub after: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FunctionReport {
    pub name: String,
    /// The report fills this in.
    #[serde(default)]
    pub demangled: String,
    pub added_bytes: i64,
    pub added_stack: u64,
}

impl Report {
    pub(crate) fn with(self, notes: Vec<String>, functions: Vec<FunctionReport>, included: Vec<PathBuf>) -> Report {
        Report(ReportData { notes, functions, included, ..self.0 }).with_demangled_names()
    }

    fn with_demangled_names(mut self) -> Report {
        for the_loop in self.0.loops.iter_mut().filter(|the_loop| the_loop.demangled.is_empty()) {
            the_loop.demangled = demangled(&the_loop.function);
        }
        for function in &mut self.0.functions {
            function.demangled = demangled(&function.name);
        }
        self
    }

    /// Adds the report of another part of the same program.
    pub fn append(&mut self, Report(other): Report) {
        let own = &mut self.0;
        own.code_bytes.before += other.code_bytes.before;
        own.code_bytes.after += other.code_bytes.after;
        own.expanded += other.expanded;
        own.loops.extend(other.loops);
        own.functions.extend(other.functions);
        own.notes.extend(other.notes);
        own.included.extend(other.included);
    }

    /// The files that the input's `#include` and `.include` lines brought in.
    pub fn included(&self) -> &[PathBuf] {
        &self.0.included
    }

    pub(crate) fn loops_mut(&mut self) -> impl Iterator<Item = &mut LoopReport> {
        self.0.loops.iter_mut()
    }

    pub(crate) fn into_loops(self) -> impl Iterator<Item = LoopReport> {
        self.0.loops.into_iter()
    }

    pub(crate) fn new(
        format: &'static str,
        cpu: Option<&str>,
        code_bytes: CodeBytes,
        loops: Vec<LoopReport>,
    ) -> Report {
        let expanded = loops.iter().filter_map(|it| it.rewrite.as_ref()).map(|rewrite| rewrite.expanded).sum();
        Report(ReportData {
            version: VERSION,
            format: format.into(),
            cpu: cpu.map(str::to_owned),
            code_bytes,
            expanded,
            loops,
            notes: Vec::new(),
            included: Vec::new(),
            functions: Vec::new(),
        })
        .with_demangled_names()
    }

    /// How many loops were found.
    pub fn loops(&self) -> usize {
        self.0.loops.iter().filter(|it| it.depth > 0).count()
    }

    /// How many loops were rewritten.
    pub fn changed(&self) -> usize {
        self.0.loops.iter().filter(|it| it.depth > 0 && it.rewrite.is_some()).count()
    }

    /// Each function of an assembly file that changes, with the most bytes of stack that it now takes besides.
    pub fn added_stack(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.functions.iter().map(|function| (&function.name[..], function.added_stack))
    }

    /// A line for each rewrite that failed one of Loopwright's own checks and was dropped, and for each function whose
    /// loops are no longer those of the profile.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let bugs = self.0.loops.iter().filter(|the_loop| the_loop.has_bug()).filter_map(|the_loop| {
            let remark = the_loop.remark.as_ref()?;
            Some(plain(&format!("`{}`: {}; {}", the_loop.demangled, remark.message, remark.remedy)))
        });
        bugs.chain(self.profile_warnings())
    }

    fn profile_warnings(&self) -> impl Iterator<Item = String> {
        let changed = self.0.loops.iter().filter(|the_loop| the_loop.is_missing_from_profile);
        let mut functions: Vec<&str> = changed.map(|the_loop| &the_loop.demangled[..]).collect();
        functions.dedup();
        let warning = |name| format!("`{name}`: a loop has changed since the profile, and is treated as unprofiled");
        functions.into_iter().map(move |name| plain(&warning(name)))
    }

    /// `None` if the function has a rewrite. Otherwise why each of its innermost loops has none. It goes by any
    /// of [its names](crate::names_of).
    pub fn why_unchanged(&self, function: &str) -> Option<Vec<String>> {
        let mut reasons = Vec::new();
        for the_loop in &self.0.loops {
            if !is_named(&the_loop.function, function) {
                continue;
            }
            if the_loop.rewrite.is_some() {
                return None;
            }
            if the_loop.innermost
                && let Some(remark) = &the_loop.remark
            {
                reasons.push(plain(&format!("{} ({})", remark.message, remark.remedy)));
            }
        }
        Some(reasons)
    }

    /// The first loop on which one of our own checks failed: its line, and what is said of it.
    pub(crate) fn first_bug(&self) -> Option<(usize, &str)> {
        let remark = self.0.loops.iter().find(|it| it.has_bug())?.remark.as_ref()?;
        Some((remark.line, &remark.message))
    }

    /// Gives each line of the input the number that `renumber` has for it, as for a text that a preprocessor has made.
    pub fn renumber_lines(&mut self, renumber: impl Fn(usize) -> usize) {
        for the_loop in &mut self.0.loops {
            the_loop.line = renumber(the_loop.line);
            if let Some(remark) = &mut the_loop.remark {
                remark.line = renumber(remark.line);
            }
        }
    }

    /// The report in its versioned JSON form.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(&self.0).expect("the report has only strings for keys") + "\n"
    }

    /// Reads what [`Report::to_json`] has written.
    ///
    /// # Errors
    /// When it is no report, or one of a later version.
    pub fn from_json(text: &str) -> Result<Report, Error> {
        Ok(Report(crate::json::read(text, "report", "of Loopwright", VERSION)?).with_demangled_names())
    }
}

/// Text from the input must not drive a terminal, or break a line that another tool reads.
fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}
