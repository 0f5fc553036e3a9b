//! gcc's link-time optimization. The linker's plugin runs `lto-wrapper`, which calls the compiler that `COLLECT_GCC`
//! names: once to plan the whole program, and then once for each partition, under make's jobserver if there is one.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSection};
use serde::{Deserialize, Serialize};

use super::LinkJob;
use crate::cli::cc::account::Parts;
use crate::cli::cc::arguments::split_words;
use crate::cli::cc::facts::LINKED;
use crate::cli::cc::launcher::Launcher;
use crate::cli::cc::linked::{LinkedSources, SourceOrigin};
use crate::cli::cc::record::{Record, SECTION};
use crate::cli::cc::status::status_of_running;
use crate::cli::cc::{jobs, stand_in};
use crate::cli::files;

const DRIVER: &str = "COLLECT_GCC";
/// The files of the shared folder.
const PROGRAM: &str = "program.json";
const CLONES: &str = "clones";

/// What the calls for the partitions have to know.
#[derive(Serialize, Deserialize)]
struct LinkedProgram {
    output: String,
    origins: Vec<SourceOrigin>,
}

impl LinkedProgram {
    fn save(&self, shared: &Path) -> Result<(), String> {
        files::write(&shared.join(PROGRAM), serde_json::to_vec(self).map_err(|cause| cause.to_string())?)
    }

    fn load(shared: &Path) -> Result<LinkedProgram, String> {
        serde_json::from_slice(&files::read(&shared.join(PROGRAM))?).map_err(|cause| cause.to_string())
    }
}

pub fn link(link: &LinkJob) -> Result<u8, String> {
    let mut command = link.job.command();
    // Another driver's linker has no use for gcc's IR.
    if let Some(driver) = link.job.variable(DRIVER) {
        LinkedProgram { output: link.output.display().to_string(), origins: Vec::new() }.save(link.folder)?;
        let stand_in = stand_in::in_place_of(driver.as_ref(), &mut command, link.given, link.folder)?;
        command.env(DRIVER, stand_in);
    }
    status_of_running(&mut command)
}

impl Launcher {
    /// Answers a call of `lto-wrapper`.
    pub(in crate::cli::cc) fn generate_for_link(
        &self,
        given: &[OsString],
        shared: &Path,
        folder: &Path,
    ) -> Result<u8, String> {
        let has = |flag: &str| self.invocation.expanded.iter().any(|word| word == flag);
        let mut program = LinkedProgram::load(shared)?;
        let clones = shared.join(CLONES);
        let mut dump_clones = None;
        // With `-flto-partition=none`, one call does both jobs.
        if !has("-fltrans") {
            program.origins = self.invocation.inputs().filter_map(origin).collect();
            program.save(shared)?;
            dump_clones = Some(OsString::from_iter(["-fdump-ipa-clones=".as_ref(), clones.as_os_str()]));
        }
        let is_planning = self.invocation.expanded.iter().any(|word| word.as_encoded_bytes().starts_with(b"-fwpa"));
        if is_planning || has("-flinker-output=rel") {
            return status_of_running(self.as_given().args(dump_clones));
        }

        let marked = Launcher::new([&self.command[..], &[format!("-Wa,--defsym,{LINKED}=1").into()]].concat());
        let mut listing = jobs::ask(&marked.command[0], &marked.invocation, folder);
        let flags = marked.flags(listing.as_ref().map_or(&[], |listing| &listing.jobs));
        let output = PathBuf::from(&program.output);
        let mut linked = LinkedSources::new(&program.origins, flags, given, &output)?;
        if let Some(dump_clones) = dump_clones
            && let Some(planner) = listing.as_mut().and_then(|listing| listing.jobs.first_mut())
        {
            // What is inlined has to be known before the assembly is read, so the planner runs once for that alone.
            let mut command = planner.command_writing(&folder.join("planned.s"), |_| true);
            _ = command.arg(dump_clones).output();
        }
        note_inlining(&mut linked, &fs::read(clones).unwrap_or_default());

        let object = self.output(&output);
        let unit = linked.unit(&output, Parts::new(shared)?.part(object.file_name().unwrap_or_default().display()));
        if unit.has_no_work() {
            return marked.pass_through();
        }
        marked.run_listing(listing, &unit, folder)
    }
}

/// Reads `Callgraph clone;f;23;f.c;3;6;main;13;main.c;5;5;inlining to`.
fn note_inlining(linked: &mut LinkedSources, clones: &[u8]) {
    for line in String::from_utf8_lossy(clones).lines() {
        if let ["Callgraph clone", callee, .., caller, _, _, _, _, "inlining to"] =
            line.split(';').collect::<Vec<_>>()[..]
        {
            linked.note_inlining(callee.trim_start_matches('*'), caller.trim_start_matches('*'));
        }
    }
}

/// Reads an input of the planner: `f.o`, or `libf.a@0x96` for the member that starts there.
fn origin(input: &Path) -> Option<SourceOrigin> {
    let name = input.to_str()?;
    let in_archive = name.rsplit_once("@0x").and_then(|(path, at)| Some((path, u64::from_str_radix(at, 16).ok()?)));
    let (path, start) = in_archive.unwrap_or((name, 0));
    // Only the headers and two sections are wanted, of an archive that may have thousands of members.
    let file = fs::File::open(path).ok()?;
    let length = file.metadata().ok()?.len().checked_sub(start)?;
    let cache = object::ReadCache::new(file);
    let object = object::File::parse(cache.range(start, length)).ok()?;

    let contents = |name: &str| object.section_by_name(name)?.data().ok();
    let flags = split_words(&String::from_utf8_lossy(contents(".gnu.lto_.opts")?).replace('\0', " "));
    // The body of `f` is in `.gnu.lto_f.3.c0ffee`. So are the initial values of variables.
    let bodies = object.sections().filter_map(|section| section.name().ok()?.strip_prefix(".gnu.lto_"));
    let functions: BTreeSet<&str> =
        bodies.filter_map(|name| name.split('.').next()).filter(|it| !it.is_empty()).collect();
    let functions = functions.into_iter().map(String::from).collect();
    Some(SourceOrigin { record: contents(SECTION).and_then(Record::decode), flags, functions })
}
