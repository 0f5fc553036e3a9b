//! A short cut for a C file that has no loop. clang takes longer to start than to compile such a file, and the usual way
//! starts it three times.

use std::fs;
use std::io::{Read, Seek};
use std::path::Path;

use super::arguments::Goal;
use super::jobs;
use super::launcher::Launcher;
use super::unit::TranslationUnit;
use crate::cli::files::tell;

/// LLVM runs this pass on each loop of its IR, and on nothing else.
const OPTION: &str = "-print-after=loop-reduce";
const HEADING: &str = "*** IR Dump After ";

/// Whether the text has one of the words that a loop is usually written with. A wrong guess only costs time.
fn may_have_loop(text: &str) -> bool {
    let opens = |word| text.match_indices(word).any(|(at, word)| text[at + word.len()..].trim_start().starts_with('('));
    opens("for") || opens("while") || text.contains("goto ") || text.contains("asm")
}

impl Launcher {
    /// Runs the command as it is, and says whether that has made all there is to make. If not, nothing has been said.
    pub(super) fn compiles_without_loop(&self, unit: &TranslationUnit, asked: &loopwright::Options) -> bool {
        let Launcher { command, invocation } = self;
        let settings = unit.settings;
        let is_watched = settings.reports || settings.summary || !settings.require.is_empty() || asked.all_blocks;
        // The object may hold the command line, and would then have our option too.
        let records = invocation.expanded.iter().any(|word| word.to_string_lossy().contains("record-"));
        let is_plain = invocation.goal == Goal::Object && !invocation.needs_driver && !unit.flags.has_lto && !records;
        let has_model = asked.cpu.is_some() || unit.flags.model().is_some();
        let is_c = unit.source.extension().is_some_and(|it| it == "c") && !unit.is_assembly();
        let is_wanted = is_plain && is_c && has_model && !is_watched && asked.expand_mlx == loopwright::ExpandMlx::Auto;
        if !is_wanted || !jobs::is_named_clang(&command[0]) || !unit.is_expected_to_gain() {
            return false;
        }
        self.compile_unless_loop(unit.source).inspect(|diagnostics| tell(diagnostics)).is_some()
    }

    /// The compiler's diagnostics, if it has succeeded and met no loop.
    fn compile_unless_loop(&self, source: &Path) -> Option<String> {
        // What is no plain file may be read only once.
        if !source.is_file() || may_have_loop(&String::from_utf8_lossy(&fs::read(source).ok()?)) {
            return None;
        }
        let mut errors = tempfile::tempfile().ok()?;
        let mut command = self.as_given();
        command.args(["-mllvm", OPTION]).args(jobs::colour_flag(&self.invocation)).stderr(errors.try_clone().ok()?);
        let has_succeeded = command.status().ok()?.success();

        let mut said = Vec::new();
        errors.rewind().and_then(|()| errors.read_to_end(&mut said)).ok()?;
        let said = String::from_utf8_lossy(&said).into_owned();
        (has_succeeded && !said.contains(HEADING)).then_some(said)
    }
}
