//! Link-time optimization with lld, full and thin.
//!
//! The first run stops at assembly. The second links the objects that were made of that, with all the IR taken out of
//! its inputs. Both find their inputs as the user's command does, and `--remap-inputs` then gives them others.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use loopwright::CompilerTarget;

use super::LinkJob;
use super::inputs::{Ir, IrInput, IrReader};
use crate::cli::cc::archive::{self, Member};
use crate::cli::cc::arguments::expand;
use crate::cli::cc::compile::UNREADABLE;
use crate::cli::cc::facts::{Dump, DumpedModule, print_option, without_fences};
use crate::cli::cc::flags::CodegenFlags;
use crate::cli::cc::jobs::{CompilerJob, has_succeeded};
use crate::cli::cc::linked::{LinkedSources, SourceOrigin};
use crate::cli::cc::record::{ATTRIBUTE, MARKS, Record};
use crate::cli::cc::status::{status_of, status_of_running};
use crate::cli::files::{self, tell};

/// With these, the linker makes no program, or makes files beside it that only its own code generator can.
const UNSUPPORTED: [&str; 8] =
    ["save-temps", "obj-path", "dwo_dir", "index-only", "lto-emit", "=emit-", "thinlto-distributor", "exclude-libs"];
/// The name of the first run's output, which it never makes.
const STEM: &str = "program";
/// What lld calls the module of full link-time optimization.
const MERGED: &str = "ld-temp.o";

/// An input with IR, and the files that stand for it in each run.
struct Remapped<'a> {
    original: &'a Path,
    /// lld writes the assembly of a thin module beside its input, so it is given a copy in our folder. A library would
    /// keep its name if it were remapped to that, so a linker script names it.
    script: PathBuf,
    /// Its members that are no IR. For an object it is an empty file, which is a linker script that asks for nothing.
    rest: PathBuf,
    /// What the first run calls its IR.
    names: Vec<String>,
}

/// What the first run has left.
struct Generated {
    dump: Dump,
    /// The symbols for which IR has had members of libraries loaded. The code that asked for one may be gone, but
    /// the member may have a constructor.
    extracting: Vec<String>,
    /// Each function that it has inlined, and the caller.
    inlined: Vec<(String, String)>,
}

struct Relink<'a> {
    link: &'a LinkJob<'a>,
    inputs: Vec<Remapped<'a>>,
}

pub fn link(link: &LinkJob, inputs: &[IrInput]) -> Result<u8, String> {
    let mut relink = Relink { link, inputs: Vec::new() };
    for (index, input) in inputs.iter().enumerate().filter(|(_, input)| input.ir == Ir::Llvm) {
        relink.inputs.push(Remapped::new(&input.path, &link.folder.join(index.to_string()), IrReader::of(link.job))?);
    }

    let generated = match relink.generate() {
        Ok(generated) => generated,
        Err(why) => {
            let unknown = SourceOrigin { record: None, flags: vec!["-O2".into()], functions: Vec::new() };
            return relink.leave(&relink.sources(&[unknown])?, Some(&why));
        }
    };
    let mut linked = relink.sources(&origins(&generated.dump))?;
    for (callee, caller) in &generated.inlined {
        linked.note_inlining(callee, caller);
    }
    if linked.unit(link.output, link.parts.part("whole")).has_no_work() {
        return relink.leave(&linked, None);
    }

    let Generated { dump, extracting, .. } = generated;
    let mut objects = Vec::new();
    for (index, module) in dump.modules.into_iter().enumerate() {
        if index == 0 {
            objects.push(relink.references(&module, &extracting)?);
        }
        objects.push(relink.assemble(module, index, &linked)?);
    }
    match objects.into_iter().collect::<Option<Vec<PathBuf>>>() {
        Some(objects) => relink.finish(&objects, &dump.diagnostics),
        None => relink.leave(&linked, Some(UNREADABLE)),
    }
}

/// One for each set of attributes that tells where a function is from.
fn origins(dump: &Dump) -> Vec<SourceOrigin> {
    let mut origins = std::collections::BTreeMap::<_, BTreeSet<String>>::new();
    for module in dump.inputs.iter().chain(dump.modules.iter().map(DumpedModule::ir)) {
        for function in module.functions() {
            let key = (function.value_of(ATTRIBUTE), function.value_of("target-cpu"), function.value_of("tune-cpu"));
            origins.entry((key, function.has("optnone"))).or_default().insert(function.name.to_owned());
        }
    }

    let mut all = Vec::new();
    for (((record, cpu, tuned), is_plain), functions) in origins {
        let mut flags = vec![if is_plain { "-O0" } else { "-O2" }];
        flags.extend(cpu.into_iter().flat_map(|cpu| ["-target-cpu", cpu]));
        flags.extend(tuned.into_iter().flat_map(|cpu| ["-tune-cpu", cpu]));
        all.push(SourceOrigin {
            record: record.and_then(|text| Record::decode(text.as_bytes())),
            flags: flags.into_iter().map(String::from).collect(),
            functions: functions.into_iter().collect(),
        });
    }
    all
}

impl<'a> Remapped<'a> {
    fn new(original: &'a Path, folder: &Path, reader: IrReader) -> Result<Remapped<'a>, String> {
        let name = original.file_name().unwrap_or_default();
        files::make_folder(folder)?;
        let (copy, script, rest) = (folder.join(name), folder.with_extension("ld"), folder.with_extension("rest"));
        files::write(&script, format!("INPUT(\"{}\")\n", copy.display()).into())?;
        let bytes = fs::read(original).map_err(|cause| format!("{}: cannot read it: {cause}", original.display()))?;
        let Some(members) = archive::members(&bytes, original) else {
            files::write_all(vec![(&copy, bytes), (&rest, Vec::new())])?;
            return Ok(Remapped { original, names: vec![copy.display().to_string()], script, rest });
        };

        archive::write(&copy, &members)?;
        let (ir, native): (Vec<Member>, Vec<Member>) =
            members.into_iter().partition(|member| reader.in_object(&member.bytes) == Some(Ir::Llvm));
        archive::write(&rest, &native)?;
        let short = |member: &Member| Path::new(&member.name).file_name().unwrap_or_default().display().to_string();
        let names = ir.iter().map(|member| format!("{}({})", copy.display(), short(member))).collect();
        Ok(Remapped { original, script, rest, names })
    }
}

/// Reads `k.c:4:1: 'scale' inlined into 'main' with (cost=0, threshold=225)`.
fn inlining(line: &str) -> Option<(String, String)> {
    let (before, after) = line.split_once("' inlined into '")?;
    Some((before.rsplit_once('\'')?.1.into(), after.split_once('\'')?.0.into()))
}

/// `--remap-inputs` takes a pattern, which must not hold the `=` that ends it. That lies between `<` and `>`.
fn remap(from: &Path, to: &Path) -> String {
    format!("--remap-inputs={}={}", glob::Pattern::escape(&from.to_string_lossy()).replace('=', "[<->]"), to.display())
}

impl Relink<'_> {
    fn sources(&self, origins: &[SourceOrigin]) -> Result<LinkedSources, String> {
        let LinkJob { job, given, output, .. } = *self.link;
        let words = job.words().map(|word| word.strip_prefix("-plugin-opt=").unwrap_or(word));
        let cores: Vec<String> =
            words.filter(|word| word.starts_with("mcpu=")).map(|word| format!("-{word}")).collect();
        LinkedSources::new(origins, CodegenFlags::read(cores.iter().map(String::as_str)), given, output)
    }

    /// The linker's command, with these words before its first IR and those at its end.
    fn command(&self, before: &[PathBuf], after: impl Iterator<Item = String>) -> Result<Command, String> {
        let LinkJob { job, folder, .. } = *self.link;
        let mut words = expand(&job.words().skip(1).map(Into::into).collect::<Vec<_>>());
        // The new objects have just the definitions that won among the IR's, which win from here too.
        let may_be_ir = |word: &OsString| {
            let is_library = word.as_encoded_bytes().starts_with(b"-l") || word == "--start-lib";
            is_library || self.inputs.iter().any(|input| input.original == word)
        };
        let place = words.iter().position(may_be_ir).unwrap_or(0);
        words.splice(place..place, before.iter().map(Into::into));
        // An option applies to the inputs that come after it.
        words.splice(0..0, after.map(Into::into));

        // The command may be too long for the system.
        let quoted =
            |word: &OsString| format!("\"{}\"\n", word.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""));
        let path = folder.join("arguments");
        files::write(&path, words.iter().map(quoted).collect::<String>().into())?;
        let mut command = job.program();
        command.arg("--rsp-quoting=posix").arg(OsString::from_iter(["@".as_ref(), path.as_os_str()]));
        Ok(command)
    }

    fn is_lld(&self) -> bool {
        let version = self.link.job.program().arg("--version").output();
        version.is_ok_and(|output| String::from_utf8_lossy(&output.stdout).contains("LLD"))
    }

    /// The first run. The error is why the link is left to the linker.
    fn generate(&self) -> Result<Generated, String> {
        let LinkJob { job, listing, folder, .. } = *self.link;
        if !job.words().next().is_some_and(|program| program.contains("lld")) && !self.is_lld() {
            return Err("clang's -flto needs lld; add -fuse-ld=lld".into());
        }
        let options = || job.words().filter(|word| word.starts_with('-') && !word.starts_with("-L"));
        if let Some(option) = options().find(|word| UNSUPPORTED.iter().any(|part| word.contains(part))) {
            return Err(format!("the linker is given `{option}`"));
        }
        let triple = listing.heading("Target").unwrap_or_default();
        let target = CompilerTarget::of_triple(triple).ok_or_else(|| format!("it is for `{triple}`"))?;

        let (dump, reasons) = (folder.join("dump"), folder.join("extracted"));
        let mut command = self.command(&[], self.inputs.iter().map(|input| remap(input.original, &input.script)))?;
        command.arg("-o").arg(folder.join(STEM)).args(["--lto-emit-asm", "--trace"]).args(without_marks());
        command.arg("--no-demangle").arg(format!("--why-extract={}", reasons.display()));
        // Threads would mix up their dumps, and a cache would leave some out.
        command.args(["--thinlto-jobs=1", "--lto-partitions=1", "--thinlto-cache-dir="]);
        for option in [&print_option(target), "-print-before-pass-number=1", "-pass-remarks=^(always-)?inline$"] {
            command.args(["-mllvm", option]);
        }
        let errors = fs::File::create(&dump).map_err(|cause| cause.to_string())?;
        let run = command.stdout(Stdio::piped()).stderr(errors).output().map_err(|cause| cause.to_string())?;
        if !run.status.success() {
            let diagnostics = Dump::read(&dump, target).map(|dump| dump.diagnostics).unwrap_or_default();
            let error = diagnostics.lines().find(|line| line.contains("error")).unwrap_or("it has stopped");
            return Err(format!("the linker does not print its assembly as lld 22 does: {error}"));
        }

        // Standard output has the files that were loaded, and the remarks.
        let loaded = String::from_utf8_lossy(&run.stdout);
        let files = loaded
            .lines()
            .map(|line| line.strip_suffix(')').and_then(|it| it.rsplit_once('(')).map_or(line, |it| it.0));
        for file in files.map(Path::new).filter(|file| !file.starts_with(folder)).collect::<BTreeSet<_>>() {
            if IrReader::of(job).in_file(file) == Some(Ir::Llvm) {
                return Err(format!(
                    "{} holds IR, and the command names it neither by its path nor by -L and -l",
                    file.display()
                ));
            }
        }

        let dump = Dump::read(&dump, target).map_err(|cause| cause.to_string())?;
        if dump.modules.iter().any(|module| !self.assembly_of(module).is_file()) {
            return Err("the linker does not put its assembly where lld 22 does".into());
        }
        let extracting = self.extracting(&String::from_utf8_lossy(&files::read(&reasons)?));
        Ok(Generated { dump, extracting, inlined: loaded.lines().filter_map(inlining).collect() })
    }

    /// Reads the table of `--why-extract`: who refers to a symbol, the file that is loaded for it, and the symbol.
    fn extracting(&self, table: &str) -> Vec<String> {
        let ir: BTreeSet<&str> = self.inputs.iter().flat_map(|input| &input.names).map(String::as_str).collect();
        let mut symbols = Vec::new();
        for line in table.lines() {
            if let [referring, loaded, symbol] = line.split('\t').collect::<Vec<_>>()[..]
                && ir.contains(referring)
                && !ir.contains(loaded)
            {
                symbols.push(symbol.to_owned());
            }
        }
        symbols
    }

    fn assembly_of(&self, module: &DumpedModule) -> PathBuf {
        let name = Path::new(&module.ir().identifier);
        if name == Path::new(MERGED) {
            return self.link.folder.join(format!("{STEM}.lto.s"));
        }
        // A member is called `libf.a(f.o at 90)`.
        let stem = if module.ir().identifier.ends_with(')') { name.file_name() } else { name.file_stem() };
        name.with_file_name(format!("{STEM}.lto.{}.s", stem.unwrap_or_default().display()))
    }

    /// The job that assembles `source`, with all that the functions of this module may use.
    fn assembler(&self, module: &DumpedModule, source: &Path, object: &Path) -> CompilerJob {
        let clang = Path::new(self.link.listing.heading("InstalledDir").unwrap_or_default()).join("clang");
        let mut words = vec![clang.display().to_string()];
        words.extend(
            ["-cc1as", "-filetype", "obj", "-dwarf-version=4", "-triple", &module.ir().triple].map(String::from),
        );
        if let Some(cpu) = module.ir().functions().filter_map(|function| function.value_of("target-cpu")).max() {
            words.extend(["-target-cpu", cpu].map(String::from));
        }
        words.extend(
            module.ir().features().into_iter().flat_map(|feature| ["-target-feature", feature]).map(String::from),
        );
        words.extend(["-o".into(), object.display().to_string(), source.display().to_string()]);
        CompilerJob::detour(words)
    }

    /// An object that names these symbols and uses none, which keeps no section alive. `None` if it cannot be made.
    fn references(&self, module: &DumpedModule, symbols: &[String]) -> Result<Option<PathBuf>, String> {
        let (source, object) = (self.link.folder.join("references.s"), self.link.folder.join("references.o"));
        let mut text: String = symbols.iter().map(|symbol| format!("\t.globl \"{symbol}\"\n")).collect();
        // The program has a feature such as BTI only if each of its objects says so.
        let assembly = files::read(&self.assembly_of(module))?;
        text += &notes(&String::from_utf8_lossy(&assembly));
        files::write(&source, text.into())?;
        Ok(has_succeeded(self.assembler(module, &source, &object).run()).then_some(object))
    }

    /// Optimizes one module. `None` if not even its own assembly makes an object.
    fn assemble(&self, module: DumpedModule, index: usize, linked: &LinkedSources) -> Result<Option<PathBuf>, String> {
        let LinkJob { output, parts, folder, .. } = *self.link;
        let (source, object) = (self.assembly_of(&module), folder.join(format!("lto.{index}.o")));
        let assembler = self.assembler(&module, &source, &object);
        let compiled = module.compiled(&files::read(&source)?);
        files::write(&source, without_fences(&compiled.text))?;

        let unit = linked.unit(output, parts.part(format!("module{index}")));
        let assembled = unit.assemble(&assembler, Some(compiled), &source, &object, folder)?;
        Ok(has_succeeded(assembled.status).then_some(object))
    }

    /// The second run. `diagnostics` are those of the first, which alone has those of the code generator.
    fn finish(&self, objects: &[PathBuf], diagnostics: &str) -> Result<u8, String> {
        let mut command = self.command(objects, self.inputs.iter().map(|input| remap(input.original, &input.rest)))?;
        let run =
            command.stdout(Stdio::inherit()).output().map_err(|cause| format!("cannot run the linker: {cause}"))?;
        let said = String::from_utf8_lossy(&run.stderr);
        if !self.link.job.is_muted || !run.status.success() {
            tell(&diagnostics.split_inclusive('\n').filter(|line| !said.contains(line)).collect::<String>());
            tell(&said);
        }
        if run.status.success() {
            self.mend_dependencies()?;
        }
        Ok(status_of(run.status))
    }

    fn is_own_doing(&self, line: &str) -> bool {
        line.contains(&*self.link.folder.to_string_lossy())
    }

    /// Has the linker generate the code itself. With no reason, the user has been told, or expects nothing else.
    fn leave(&self, linked: &LinkedSources, why: Option<&str>) -> Result<u8, String> {
        let LinkJob { job, output, parts, .. } = *self.link;
        parts.discard()?;
        let status = status_of_running(job.command().args(without_marks()))?;
        let unit = linked.unit(output, parts.part("whole"));
        if let Some(why) = why.filter(|_| unit.options.is_some() || !unit.settings.require.is_empty()) {
            unit.lose(why, !unit.settings.require.is_empty());
        }
        Ok(status)
    }

    /// `--dependency-file` has to name the user's inputs, and none of ours.
    fn mend_dependencies(&self) -> Result<(), String> {
        let job = self.link.job;
        let joined = job.words().find_map(|word| word.strip_prefix("--dependency-file="));
        let Some(path) = joined.or(job.value_of("--dependency-file")).map(Path::new).filter(|it| it.is_file()) else {
            return Ok(());
        };
        let text = String::from_utf8_lossy(&files::read(path)?).into_owned();
        let Some((target, rest)) = text.split_once(": \\\n") else { return Ok(()) };

        // The rule has an input on each line, and a blank line after it.
        let listed = rest.lines().take_while(|line| !line.is_empty());
        let kept =
            listed.map(|line| line.trim_end_matches(" \\").trim_start().to_owned()).filter(|it| !self.is_own_doing(it));
        let escaped = |path: &Path| path.to_string_lossy().replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$");
        let originals = self.inputs.iter().map(|input| escaped(input.original)).filter(|it| !self.is_own_doing(it));
        let inputs: BTreeSet<String> = kept.chain(originals).collect();
        let mut mended = format!("{target}:");
        mended.extend(inputs.iter().map(|input| format!(" \\\n {input}")));
        mended.push('\n');
        mended.extend(inputs.iter().map(|input| format!("\n{input}:\n")));
        files::write(path, mended.into())
    }
}

/// The parts of a module's assembly that state what its object supports.
fn notes(assembly: &str) -> String {
    let mut notes = String::new();
    let mut is_note = false;
    for line in assembly.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [".section", name, ..] => is_note = name.contains(".note.gnu.property") || name.contains(".note.GNU-stack"),
            [".word" | ".long" | ".asciz" | ".p2align" | ".xword", ..] => {}
            _ => is_note = false,
        }
        if is_note || line.trim_start().starts_with(".aeabi_") {
            notes.extend([line, "\n"]);
        }
    }
    notes
}

/// The options that take the marks out of the IR.
fn without_marks() -> [String; 2] {
    MARKS.map(|symbol| format!("--defsym={symbol}=0"))
}
