//! Where the functions of a linked program come from, and so which flags and settings hold for each.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::Path;

use loopwright::{CallingConvention, Cpu, FunctionOptions, Options, uncloned};
use serde::{Deserialize, Serialize};

use super::account::Part;
use super::config::{self, Settings};
use super::effects::OptLevel;
use super::facts::Compiled;
use super::flags::CodegenFlags;
use super::record::Record;
use super::unit::TranslationUnit;
use crate::cli::arguments::Launching;

const UNMATCHED: &str =
    "an object of it was compiled without `loopwright cc`, so no `[[file]]` can be matched with that";

/// What the inputs of a link say of one source.
#[derive(Serialize, Deserialize)]
pub struct SourceOrigin {
    /// `None` unless it was compiled through the launcher.
    pub record: Option<Record>,
    /// The compiler's flags, in gcc's words.
    pub flags: Vec<String>,
    pub functions: Vec<String>,
}

struct LinkedSource {
    options: Options,
    flags: CodegenFlags,
    is_skipped: bool,
}

pub struct LinkedSources {
    sources: Vec<LinkedSource>,
    /// Static functions of several sources may have one name.
    defining: BTreeMap<String, BTreeSet<usize>>,
    /// For each function, those that the linker has inlined straight into it.
    callees: BTreeMap<String, BTreeSet<String>>,
    /// What holds for the program as a whole.
    settings: Launching,
    options: Options,
    flags: CodegenFlags,
    has_unmatched: bool,
}

/// The flags of the link come last, and so win. A file that the flags of the compile name may be gone by now.
fn settings_of(record: &Record, subject: &Path, given: &[OsString]) -> Result<(Settings, Options), String> {
    let with = |recorded: &[String]| {
        let mut flags: Vec<OsString> = config::flag_for_nearest(&record.source).into_iter().collect();
        flags.extend(recorded.iter().map(Into::into).chain(given.iter().cloned()));
        let settings = config::settings(subject, &flags)?;
        config::options(&settings, subject).map(|options| (settings, options))
    };
    with(&record.flags)
        .map_err(|why| format!("{why}, in the settings that {} was compiled with", record.source.display()))
}

impl LinkedSources {
    /// `flags` are those of the job that generates the code, and `given` those of `cc`.
    pub fn new(
        origins: &[SourceOrigin],
        mut flags: CodegenFlags,
        given: &[OsString],
        output: &Path,
    ) -> Result<LinkedSources, String> {
        let (whole, mut options) = whole_settings(origins, given, output)?;
        let mut settings = whole.launching;
        let mut sources = Vec::new();
        let mut defining: BTreeMap<String, BTreeSet<usize>> = BTreeMap::new();
        let mut has_unmatched = false;
        for origin in origins {
            for function in &origin.functions {
                defining.entry(uncloned(function).into()).or_default().insert(sources.len());
            }
            let flags = CodegenFlags::read(origin.flags.iter().map(String::as_str));
            let is_plain = flags.level == OptLevel::None;
            let Some(record) = &origin.record else {
                has_unmatched |= whole.has_file_tables && !is_plain && !origin.functions.is_empty();
                let is_skipped = is_plain || settings.skip || whole.has_file_tables;
                sources.push(LinkedSource { options: options.clone(), flags, is_skipped });
                continue;
            };
            let (own, options) = settings_of(record, &record.source, given)?;
            settings.require.extend(own.launching.require);
            settings.strict |= own.launching.strict;
            settings.reports |= own.launching.reports;
            sources.push(LinkedSource { options, flags, is_skipped: is_plain || own.launching.skip });
        }

        // The flags of a link say little: it may have no `-O` and no `-mcpu`.
        let wanted = || sources.iter().zip(origins).filter(|(source, _)| !source.is_skipped);
        flags.level = if wanted().next().is_some() { OptLevel::Speed } else { OptLevel::None };
        flags.has_lto = false;
        settings.skip = false;
        let mut functions_by_core: BTreeMap<(bool, &str), usize> = BTreeMap::new();
        for (source, origin) in wanted() {
            if let Some(core) = source.flags.likeliest_core() {
                *functions_by_core.entry((Cpu::named(core).is_ok(), core)).or_default() += origin.functions.len();
            }
        }
        if let Some(((_, core), _)) =
            functions_by_core.iter().max_by_key(|&(&(has_model, _), &count)| (has_model, count))
        {
            flags.name_core(core);
        }
        options.omits_advice &= !settings.reports && settings.require.is_empty();
        Ok(LinkedSources { sources, defining, callees: BTreeMap::new(), settings, options, flags, has_unmatched })
    }

    pub fn note_inlining(&mut self, callee: &str, caller: &str) {
        self.callees.entry(uncloned(caller).into()).or_default().insert(uncloned(callee).into());
    }

    /// The unit for one part of the program's code. What it loses waits in the `part`.
    pub fn unit<'a>(&'a self, output: &'a Path, part: Part) -> TranslationUnit<'a> {
        let mut unit = TranslationUnit::new(output, &self.settings, &self.flags);
        unit.part = Some(part);
        unit.linked = Some(self);
        unit.complete(self.options.clone());
        if self.has_unmatched {
            unit.lose(UNMATCHED, false);
        }
        unit
    }

    /// The functions whose code the linker has put into this one, however deep.
    pub fn inlined_in(&self, symbol: &str) -> impl Iterator<Item = &str> {
        let mut found = BTreeSet::new();
        let mut pending: Vec<_> = self.callees.get(uncloned(symbol)).into_iter().flatten().collect();
        while let Some(callee) = pending.pop() {
            if found.insert(callee.as_str()) {
                pending.extend(self.callees.get(callee).into_iter().flatten());
            }
        }
        found.into_iter()
    }

    fn sources_of(&self, symbol: &str) -> BTreeSet<usize> {
        self.defining.get(uncloned(symbol)).cloned().unwrap_or_default()
    }

    /// Gives each function of this part the flags and the settings of its source.
    pub fn apply(&self, compiled: &mut Compiled, options: &mut Options) {
        let core = options.cpu.as_ref().filter(|_| self.options.cpu.is_none()).map(|cpu| cpu.name().to_owned());
        let mut present = BTreeSet::new();
        for (symbol, facts) in &mut compiled.facts.functions {
            let own_sources = self.sources_of(symbol);
            for source in own_sources.iter().map(|&index| &self.sources[index]) {
                let asked = source.flags.effects.on_function(CallingConvention::Unknown);
                if asked.convention == CallingConvention::Special {
                    facts.convention = asked.convention;
                }
                let other_core = source.flags.likeliest_core().filter(|own| core.as_ref().is_some_and(|it| it != own));
                let for_other_core = other_core.map(|own| format!("`-mcpu={own}`, unlike most of the program"));
                facts.left_alone_for = facts.left_alone_for.take().or(asked.left_alone_for).or(for_other_core);
                facts.is_for_size |= source.flags.level == OptLevel::Size;
            }

            facts.has_linked_code = self.inlined_in(symbol).next().is_some();
            let settled = self.options_of(symbol, &own_sources);
            if settled != options.for_function(symbol) {
                options.per_function.insert(symbol.clone(), settled);
            }
            present.extend(own_sources);
            present.extend(self.inlined_in(symbol).flat_map(|callee| self.sources_of(callee)));
        }

        // A register is reserved for the whole program, also where only some sources are told so.
        for source in &self.sources {
            compiled.effects.add(&source.flags.effects);
            compiled.effects.reserved.extend(source.options.reserve.iter().cloned());
        }
        let limits = present.iter().map(|&index| self.sources[index].options.max_bytes);
        let sum = limits.reduce(|one, other| Some(one?.saturating_add(other?)));
        options.max_bytes =
            sum.flatten().or(options.max_bytes.map(|each| each.saturating_mul(present.len().max(1) as u64)));
    }

    /// What is asked of any code in the function holds for all of it, and a promise only if it is made for all of it.
    fn options_of(&self, symbol: &str, own_sources: &BTreeSet<usize>) -> FunctionOptions {
        let in_source = |function: &str, index: usize| {
            let mut options = self.sources[index].options.for_function(function);
            options.skip |= self.sources[index].is_skipped;
            options
        };
        let own = own_sources.iter().map(|&index| in_source(symbol, index));
        let mut settled =
            own.reduce(|one, other| joined(one, &other, true)).unwrap_or_else(|| self.options.for_function(symbol));
        for callee in self.inlined_in(symbol) {
            let sources = self.sources_of(callee);
            if sources.is_empty() {
                settled = joined(settled, &self.options.for_function(callee), true);
            }
            for index in sources {
                // A promise covers what the compiler inlines from the same source, as it does with no `-flto`.
                settled = joined(settled, &in_source(callee, index), !own_sources.contains(&index));
            }
        }
        settled
    }
}

fn joined(mut one: FunctionOptions, other: &FunctionOptions, limits_promises: bool) -> FunctionOptions {
    one.hot |= other.hot;
    one.skip |= other.skip;
    one.keep_memory_order = one.keep_memory_order.max(other.keep_memory_order);
    one.expected_trips = one.expected_trips.or(other.expected_trips);
    match (&mut one.passes, &other.passes) {
        (Some(own), Some(allowed)) => own.retain(|pass| allowed.contains(pass)),
        (own @ None, allowed) => own.clone_from(allowed),
        (Some(_), None) => {}
    }
    if limits_promises {
        one.assume_ordinary = one.assume_ordinary.min(other.assume_ordinary);
        one.inherits_ordinary |= other.inherits_ordinary && other.assume_ordinary != Some(false);
        one.assume_no_alias = one.assume_no_alias.min(other.assume_no_alias);
        // `None` would leave it to the program's own setting.
        one.min_trips = one.min_trips.min(other.min_trips).or(one.min_trips.and(Some(0)));
    }
    one
}

/// Those of the link. A build folder need not lie under `loopwright.toml`, and the link need not repeat the flags that
/// all the sources were compiled with.
fn whole_settings(origins: &[SourceOrigin], given: &[OsString], output: &Path) -> Result<(Settings, Options), String> {
    let records = || origins.iter().filter_map(|origin| origin.record.as_ref());
    let wanted = || records().filter(|record| !record.flags.iter().any(|flag| flag == "--skip"));
    let Some(first) = wanted().next() else {
        let settings = config::settings(output, given)?;
        return config::options(&settings, output).map(|options| (settings, options));
    };
    let is_shared = wanted().all(|record| record.flags == first.flags);
    let flags = if is_shared { first.flags.clone() } else { Vec::new() };
    settings_of(&Record { source: first.source.clone(), flags }, output, given)
}
