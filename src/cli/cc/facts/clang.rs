//! Reads the dumps of LLVM's code generator, in clang, lld and rustc.
//!
//! `-print-after` prints the module's IR, which has the calling conventions and attributes, and then each function's
//! machine code as it goes to the printer. Both go to standard error, among the diagnostics. The machine code has the
//! assembly's block numbers, and within a block one instruction for each line.

mod machine;
mod module;

use std::fs;
use std::io;
use std::path::Path;

use super::matched::{Compiled, Matched, read_lines};
use crate::cli::cc::jobs::CompilerJob;
use crate::cli::files::tell;
use loopwright::CompilerTarget;
use machine::MachineCode;
use module::IrModule;

/// The only pass of the code generator that prints the whole module.
const IR_PASS: &str = "pre-isel-intrinsic-lowering";
/// How each of rustc's messages to cargo starts. Another thread writes them, so one may lie within a line of a dump.
const MESSAGE: &str = "{\"$message_type\":";

/// All that went to standard error.
pub struct Dump {
    target: CompilerTarget,
    pub modules: Vec<DumpedModule>,
    /// The modules as the linker got them, where it is asked for those too.
    pub inputs: Vec<IrModule>,
    pub diagnostics: String,
}

pub struct DumpedModule {
    ir: IrModule,
    code: MachineCode,
}

/// What the lines of standard error belong to.
#[derive(Clone, Copy, PartialEq)]
enum Section {
    Diagnostics,
    Input,
    IrModule,
    MachineCode,
    /// The blank line after a function's machine code.
    Gap,
}

/// The option of LLVM that asks for the dumps.
pub fn print_option(target: CompilerTarget) -> String {
    format!("-print-after={IR_PASS},{}", target.last_llvm_pass())
}

/// Runs clang's job and passes on its diagnostics. `None` if it fails, and then nothing has been said.
pub fn run(job: &CompilerJob, output: &Path, folder: &Path) -> Option<DumpedModule> {
    let target = CompilerTarget::of_triple(job.value_of("-triple")?)?;
    let path = folder.join("dump");
    let mut command = job.command_writing(output, |_| true);
    command.args(["-mllvm", &print_option(target)]);
    // The dump is written a word at a time, which a file takes faster than a pipe.
    if !command.stderr(fs::File::create(&path).ok()?).status().ok()?.success() {
        return None;
    }

    let mut dump = Dump::read(&path, target).ok()?;
    if !job.is_muted {
        tell(&dump.diagnostics);
    }
    Some(dump.modules.pop().unwrap_or_else(|| DumpedModule::new(target)))
}

impl Dump {
    pub fn read(path: &Path, target: CompilerTarget) -> io::Result<Dump> {
        let mut dump = Dump { target, modules: Vec::new(), inputs: Vec::new(), diagnostics: String::new() };
        let mut part = Section::Diagnostics;
        let mut interrupted = String::new();
        read_lines(path, |line| {
            if let Some(start) = line.find(MESSAGE) {
                interrupted += &line[..start];
                dump.diagnostics += &line[start..];
            } else if interrupted.is_empty() {
                part = dump.read_line(part, line);
            } else {
                part = dump.read_line(part, &(std::mem::take(&mut interrupted) + line));
            }
        })?;
        Ok(dump)
    }

    /// Returns the part that the next line is in.
    fn read_line(&mut self, part: Section, text: &str) -> Section {
        let line = text.trim_end_matches(['\n', '\r']);
        if let Some(heading) = line.trim_start_matches(['#', ';', ' ']).strip_prefix("*** IR Dump ") {
            if heading.starts_with("Before") {
                self.inputs.push(IrModule::new(self.target));
                return Section::Input;
            }
            if !heading.contains(IR_PASS) {
                return Section::MachineCode;
            }
            self.modules.push(DumpedModule::new(self.target));
            return Section::IrModule;
        }
        match part {
            Section::Input if self.inputs.last_mut().is_some_and(|input| input.read(line)) => return part,
            Section::IrModule if self.modules.last_mut().is_some_and(|module| module.ir.read(line)) => return part,
            Section::MachineCode if line.starts_with("# End machine code") => return Section::Gap,
            Section::MachineCode => {
                if let Some(module) = self.modules.last_mut() {
                    module.code.read(line);
                }
                return part;
            }
            Section::Gap if line.is_empty() => {}
            _ => self.diagnostics.push_str(text),
        }
        Section::Diagnostics
    }
}

impl DumpedModule {
    fn new(target: CompilerTarget) -> DumpedModule {
        DumpedModule { ir: IrModule::new(target), code: MachineCode::default() }
    }

    pub fn ir(&self) -> &IrModule {
        &self.ir
    }

    /// Applies what the dump says to the lines and functions of the assembly.
    pub fn compiled(mut self, assembly: &[u8]) -> Compiled {
        self.code.settle_unknown(|name| self.ir.is_all_ordinary(name));
        let mut matched = Matched::new(assembly);
        for (name, symbol) in self.code.match_lines(&mut matched.lines) {
            if let Some((effects, convention)) = self.ir.function(name) {
                matched.effects.add(&effects);
                matched.functions.insert(symbol.to_owned(), effects.on_function(convention));
            }
        }
        matched.finish()
    }
}
