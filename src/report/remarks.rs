//! The report in the YAML that LLVM's tools read optimization remarks from.

use std::fmt::Write;
use std::path::Path;

use super::terminal::described;
use super::{Report, plain};

/// LLVM's reader undoes no escapes, so control characters become blanks.
fn quoted(text: &str) -> String {
    format!("'{}'", plain(text).replace('\'', "''"))
}

impl Report {
    /// One remark for each loop, in LLVM's YAML format. A loop with no debug information is placed in `input`.
    pub fn to_remarks(&self, input: impl AsRef<Path>) -> String {
        let mut yaml = String::new();
        let input = input.as_ref().to_string_lossy();
        for the_loop in &self.0.loops {
            let (kind, pass, name, message) = match (&the_loop.rewrite, &the_loop.remark) {
                (Some(rewrite), _) => {
                    ("Passed", format!("loopwright-{}", rewrite.pass.name()), "rewritten", described(rewrite))
                }
                (None, Some(remark)) => {
                    let message = format!("{}; remedy: {}", remark.message, remark.remedy);
                    ("Missed", "loopwright".into(), &*remark.reason, message)
                }
                (None, None) => continue,
            };
            let (file, line, column) = match &the_loop.source {
                Some(source) => (source.file.as_str(), source.line, source.column),
                None => (&*input, the_loop.line, 0),
            };

            _ = writeln!(yaml, "--- !{kind}\nPass:            {pass}\nName:            {name}");
            _ = writeln!(yaml, "DebugLoc:        {{ File: {}, Line: {line}, Column: {column} }}", quoted(file));
            _ = writeln!(yaml, "Function:        {}", quoted(&the_loop.function));
            _ = writeln!(yaml, "Args:\n  - String:          {}", quoted(&message));
            if let Some(cycles) = the_loop.cycles_before {
                _ = writeln!(yaml, "  - String:          '; cycles: '\n  - CyclesBefore: '{cycles:.1}'");
            }
            if let Some(cycles) = the_loop.cycles_after {
                _ = writeln!(yaml, "  - String:          ' -> '\n  - CyclesAfter: '{cycles:.1}'");
            }
            yaml += "...\n";
        }
        yaml
    }
}
