//! A command that compiles and links in one step. It is run as it is, unless that would lose a gain that is demanded.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use super::arguments::is_assembly;
use super::assembler::Unit;
use super::{FAILED, Launcher, config, temporary_folder};

impl Launcher {
    pub(super) fn link(&self, given: &[OsString]) -> Result<u8, String> {
        let (flags, mut is_lost, mut unseen) = (config::with_variable(given)?, false, Vec::new());
        for &index in &self.invocation.sources {
            let source = Path::new(&self.invocation.expanded[index]);
            let all = config::settings(source, &flags)?;
            let is_required = !all.0.require.is_empty();
            if !all.0.strict && !is_required {
                continue;
            }
            let options = self.options(&all, source)?;
            let unit = Unit { source, settings: &all.0, options: options.as_ref().ok(), notes_stack: false };
            if matches!(&options, Err(Some(why)) if unit.lose(why, is_required && self.hides_code(source))) {
                is_lost = true;
                continue;
            }
            match self.with_assembly(index, |assembly| unit.loses_by_linking(assembly)) {
                Some(loses) => is_lost |= loses,
                None => unseen.push((source, all.0)),
            }
        }
        match unseen.first() {
            _ if is_lost => Ok(FAILED),
            Some((source, settings)) => {
                let unit = Unit { source, settings, options: None, notes_stack: false };
                self.leave(&unit, "the compiler does not show its assembly")
            }
            None => self.pass_through(),
        }
    }

    /// Calls `look` with a file of what the assembler would get for this source.
    fn with_assembly(&self, index: usize, look: impl FnOnce(&Path) -> bool) -> Option<bool> {
        let source = Path::new(&self.invocation.expanded[index]);
        if source.extension().is_some_and(|it| it == "s") {
            return Some(look(source));
        }
        let folder = temporary_folder().ok()?;
        let (mut command, assembly) = (Command::new(&self.command[0]), folder.path().join("linked.s"));
        // clang warns of the linker's arguments, which are of no use here.
        command.args(self.invocation.alone(index).filter(|it| !it.as_encoded_bytes().starts_with(b"-Werror")));
        let output =
            command.args([if is_assembly(source) { "-E" } else { "-S" }, "-o"]).arg(&assembly).output().ok()?;
        output.status.success().then(|| look(&assembly))
    }
}
