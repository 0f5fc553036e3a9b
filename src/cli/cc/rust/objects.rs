//! Makes new objects of the assembly of a crate's codegen units, and puts them in the place of rustc's.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSymbol, SymbolKind};

use super::arguments::RustcCommand;
use crate::cli::cc::account::Parts;
use crate::cli::cc::arguments::expand;
use crate::cli::cc::compile::UNREADABLE;
use crate::cli::cc::facts::{Dump, DumpedModule, without_fences};
use crate::cli::cc::status::{remove, status_of_running};
use crate::cli::cc::unit::{REFUSED, TranslationUnit};
use crate::cli::cc::{archive, config, stand_in, supervisor};
use crate::cli::files;

/// The files of the folder that rustc's wrapper shares with its linker.
pub const DUMP: &str = "dump";
pub const ONLY_ASSEMBLY: &str = "only.s";
const COMMAND: &str = "rustc.json";
/// Has the new objects, each by the name of its unit, once they are all made.
const MADE: &str = "made";
/// Has the path of what the linker has written.
const LINKED: &str = "linked";

/// Each new object, by the name of its codegen unit.
type Made = BTreeMap<String, Vec<u8>>;

pub struct Objects<'a> {
    rustc: &'a RustcCommand,
    shared: &'a Path,
}

pub fn is_of_rustc(shared: &Path) -> bool {
    shared.join(COMMAND).is_file()
}

/// Answers rustc's call of its linker.
pub fn link(command: &[OsString], given: &[OsString], shared: &Path) -> Result<u8, String> {
    let rustc = serde_json::from_slice(&files::read(&shared.join(COMMAND))?).map_err(|cause| cause.to_string())?;
    let objects = Objects { rustc: &rustc, shared };
    let arguments = expand(&command[1..]);
    let output = arguments.iter().skip_while(|word| *word != "-o").nth(1).cloned().unwrap_or_default();
    files::write(&shared.join(LINKED), output.display().to_string().into())?;

    let run_linker = || status_of_running(&mut stand_in::replaced_command(command));
    let work = |_: &Path| {
        let made = objects.made(given)?;
        for path in objects.units_files(".rcgu.o")? {
            if let Some(object) = made_for(&made, &files::read(&path)?) {
                files::write(&path, object.clone())?;
            }
        }
        run_linker()
    };
    supervisor::supervise(work, |why, _| {
        Parts::new(shared)?.discard()?;
        objects.with_unit(given, "whole", |unit| Ok(unit.lose(why, !unit.settings.require.is_empty())))?;
        files::make_folder(&shared.join(MADE))?;
        run_linker()
    })
}

/// An object's first symbol names its codegen unit, as the `.file` of its assembly does.
fn made_for<'m>(made: &'m Made, object: &[u8]) -> Option<&'m Vec<u8>> {
    let object = object::File::parse(object).ok()?;
    object.symbols().filter(|symbol| symbol.kind() == SymbolKind::File).find_map(|symbol| made.get(symbol.name().ok()?))
}

fn unit_of(assembly: &[u8]) -> Option<&str> {
    let lines = assembly.split(|&byte| byte == b'\n').filter_map(|line| std::str::from_utf8(line).ok());
    lines.filter_map(|line| line.trim().strip_prefix(".file")?.trim().strip_prefix('"')?.strip_suffix('"')).next()
}

impl<'a> Objects<'a> {
    pub fn new(rustc: &'a RustcCommand, shared: &'a Path) -> Result<Objects<'a>, String> {
        files::write(&shared.join(COMMAND), serde_json::to_vec(rustc).map_err(|cause| cause.to_string())?)?;
        let objects = Objects { rustc, shared };
        // A build that was stopped may have left some.
        objects.remove_assembly();
        Ok(objects)
    }

    /// The files of this crate's units that have this ending.
    fn units_files(&self, ending: &str) -> Result<Vec<PathBuf>, String> {
        let start = self.rustc.output_named("", ".");
        let prefix = start.file_name().unwrap_or_default().to_string_lossy();
        let mut paths = files::list(start.parent().unwrap_or(Path::new(".")))?;
        paths.retain(|path| {
            path.file_name()
                .and_then(|it| it.to_str())
                .is_some_and(|it| it.starts_with(&*prefix) && it.ends_with(ending))
        });
        paths.sort();
        Ok(paths)
    }

    pub fn remove_assembly(&self) {
        self.units_files(".rcgu.s").unwrap_or_default().iter().for_each(|path| remove(path));
    }

    /// Puts the new objects into the libraries that rustc has written. Gives the paths of all its outputs.
    pub fn finish(&self, given: &[OsString]) -> Result<Vec<PathBuf>, String> {
        let mut outputs = Vec::from_iter(fs::read_to_string(self.shared.join(LINKED)).ok().map(PathBuf::from));
        for path in self.rustc.archives() {
            let bytes = fs::read(&path).unwrap_or_default();
            let Some(mut members) = archive::members(&bytes, &path) else { continue };
            let made = self.made(given)?;
            for member in &mut members {
                if let Some(object) = made_for(&made, &member.bytes) {
                    member.bytes = object.clone().into();
                }
            }
            if !made.is_empty() {
                archive::write(&path, &members)?;
            }
            outputs.push(path);
        }
        Ok(outputs)
    }

    fn with_unit<T>(
        &self,
        given: &[OsString],
        key: &str,
        work: impl FnOnce(&TranslationUnit) -> Result<T, String>,
    ) -> Result<T, String> {
        let source = self.rustc.source();
        let settings = config::settings(source, given)?;
        let flags = self.rustc.flags();
        let mut unit = TranslationUnit::new(source, &settings.launching, &flags);
        unit.part = Some(Parts::new(self.shared)?.part(key));
        unit.complete(config::options(&settings, source)?);
        work(&unit)
    }

    /// A crate may be both linked and archived, and is optimized only for the first of those.
    fn made(&self, given: &[OsString]) -> Result<Made, String> {
        let folder = self.shared.join(MADE);
        if !folder.is_dir() {
            files::make_folder(&folder)?;
            self.with_unit(given, "crate", |unit| self.make_all(unit, &folder))?;
        }
        let named =
            |path: PathBuf| Ok((path.file_name().unwrap_or_default().display().to_string(), files::read(&path)?));
        files::list(&folder)?.into_iter().map(named).collect()
    }

    fn make_all(&self, unit: &TranslationUnit, folder: &Path) -> Result<(), String> {
        let Some(target) = self.rustc.target() else { return Ok(()) };
        // Each unit is dumped twice: for its assembly first, and then for its object.
        let mut modules = BTreeMap::new();
        for module in Dump::read(&self.shared.join(DUMP), target).map_err(|cause| cause.to_string())?.modules {
            modules.entry(module.ir().source.clone()).or_insert(module);
        }

        let only = Some(self.shared.join(ONLY_ASSEMBLY)).filter(|path| path.is_file());
        for path in self.units_files(".rcgu.s")?.into_iter().chain(only) {
            let text = files::read(&path)?;
            match unit_of(&text).and_then(|name| modules.remove_entry(name)) {
                Some((name, module)) => self.make(unit, module, &text, &folder.join(name))?,
                None => _ = unit.leaves_text(&text, Some("rustc does not dump the code that it generates")),
            }
        }
        Ok(())
    }

    /// Writes the object only if it differs from rustc's own.
    fn make(&self, unit: &TranslationUnit, module: DumpedModule, text: &[u8], object: &Path) -> Result<(), String> {
        let features = Vec::from_iter(module.ir().features()).join(",");
        let assembly = unit.compiled(module.compiled(text));
        let optimized = match assembly.optimize() {
            Ok(optimized) => optimized,
            Err(why) => {
                unit.leaves_text(text, why.as_deref());
                return Ok(());
            }
        };
        if optimized.output != assembly.text && !self.assemble(without_fences(&optimized.output), &features, object)? {
            let is_our_fault = self.assemble(text.into(), &features, object)?;
            remove(object);
            unit.leaves_text(text, Some(if is_our_fault { REFUSED } else { UNREADABLE }));
            return Ok(());
        }
        unit.account_for(&assembly, optimized, object).map(drop)
    }

    /// rustc is the one assembler that every user has, and the one that knows all that it prints.
    fn assemble(&self, text: Vec<u8>, features: &str, object: &Path) -> Result<bool, String> {
        let source = self.shared.join("assembled.rs");
        let wrapper = "#![no_std]\ncore::arch::global_asm!(include_str!(\"assembled.s\"), options(raw));\n";
        files::write_all(vec![(&source, wrapper.into()), (&source.with_extension("s"), text)])?;
        let mut command = self.rustc.for_same_target();
        command.args(["--edition=2021", "--crate-type=rlib", "--emit=obj", "-Cembed-bitcode=no", "-Cpanic=abort"]);
        command.arg(format!("-Ctarget-feature={features}")).arg(source).arg("-o").arg(self.shared.join("assembled.o"));
        if !command.output().is_ok_and(|output| output.status.success()) {
            return Ok(false);
        }
        fs::rename(self.shared.join("assembled.o"), object).map_err(|cause| cause.to_string())?;
        Ok(true)
    }
}
