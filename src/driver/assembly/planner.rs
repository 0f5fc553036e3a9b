//! Lifts each region of an assembly file, and settles what the passes are asked of it.

use std::borrow::Cow;

use super::detail::detail;
use super::importance::{Importance, importances};
use super::nests::{Inner, demote, weigh_nest};
use super::offers::{Offers, RegionPlanner};
use super::thrift::Thrift;
use super::usage::{ProfileIndex, RegionUsage};
use crate::analysis::{FunctionAnalysis, LoopAnalysis};
use crate::driver::outcome::assessed;
use crate::driver::{parallel, request};
use crate::error::Error;
use crate::format::asm::{Annotations, AsmLifter, AsmRegion, Program, RegionCode, Wanted};
use crate::ir::Origin;
use crate::machine::{Cpu, RegisterSet};
use crate::names::is_named;
use crate::options::{Effort, Options, Pass};
use crate::pass::{Demands, LoopProfile, SearchBudget};
use crate::remark::Reason;
use crate::report::{LoopReport, SourcePlace};

const BAR_WIDTH: usize = 20;

/// A region with what the passes offer for it.
pub(super) struct PlannedRegion {
    pub report: LoopReport,
    pub statements: Vec<Origin>,
    /// How much its gains count beside those of other regions.
    pub weight: f64,
    /// Its share of `--max-total-bytes`.
    pub grant: u64,
    pub offers: Offers,
    /// That of its best offer, whether or not that is worth its bytes.
    pub best_gain: f64,
    pub is_skipped: bool,
}

impl PlannedRegion {
    pub fn is_jammed(&self) -> bool {
        self.offers.iter().flatten().any(|offer| offer.summary.pass == Pass::UnrollAndJam)
    }
}

pub(super) struct FilePlanner<'a> {
    pub file: &'a Program<'a>,
    pub cpu: &'a Cpu,
    pub options: &'a Options,
    pub reserved: RegisterSet,
    pub explains: bool,
}

impl<'a> FilePlanner<'a> {
    /// Fails if the file is not fit to be rewritten, or lacks something that the options name.
    pub fn new(file: &'a Program<'a>, cpu: &'a Cpu, options: &'a Options, explains: bool) -> Result<Self, Error> {
        if let Some(fault) = &file.fault {
            return Err(fault.clone());
        }
        request::check_functions(options, |wanted| file.functions().any(|symbol| is_named(symbol, wanted)))?;
        Ok(FilePlanner { file, cpu, options, reserved: file.registers(&options.reserve)?, explains })
    }

    /// `quotas` has, for each region in turn, the most instructions that it may replace. It is empty for no limit.
    pub fn plan(&self, quotas: &[usize]) -> Result<Vec<PlannedRegion>, Error> {
        let FilePlanner { file, options, .. } = *self;
        let demands = Demands::of(options);
        let wanted = Wanted {
            reserved: self.reserved,
            is_no_alias: false,
            all_blocks: options.all_blocks && !options.has_schedule_comments(),
            nests: options.runs(Pass::UnrollAndJam) && !options.has_schedule_comments() && !options.splits_all(),
            fusions: self.cpu.fusions(),
            marked: !options.has_schedule_comments(),
            replaceable_blocks: demands.replaceable_blocks,
            single_instructions: demands.single_instructions,
        };

        let index_of_profile = ProfileIndex::new(options);
        let names: Vec<&str> = file.functions().collect();
        let plan_one = |index: usize, quotas: &[usize]| {
            if let Some(progress) = options.progress {
                progress(&bar(index, names.len(), names[index]));
            }
            let wanted = Wanted { is_no_alias: options.within(names[index]).assume_no_alias, ..wanted };
            let regions = options.timed("lift", || AsmLifter::new(file).regions(index, wanted));
            let usages = match &index_of_profile {
                Some(profile) => profile.usages(file, &regions),
                None => vec![RegionUsage::Unknown; regions.len()],
            };
            self.plan_function(&regions, &usages, quotas)
        };

        let mut planned = Vec::new();
        if quotas.is_empty() {
            for of_function in parallel::map(names.len(), options, |index| plan_one(index, &[])) {
                planned.extend(of_function?);
            }
        } else {
            // Where a function's quotas start is known only once those before it are lifted.
            for index in 0..names.len() {
                planned.extend(plan_one(index, quotas.get(planned.len()..).unwrap_or_default())?);
            }
        }
        Ok(planned)
    }

    fn plan_function(
        &self,
        regions: &[AsmRegion],
        usages: &[RegionUsage],
        quotas: &[usize],
    ) -> Result<Vec<PlannedRegion>, Error> {
        let analyse = |region| self.options.timed("analyses", || analysis_of(region));
        let functions: Vec<Option<FunctionAnalysis>> = regions.iter().map(analyse).collect();
        let loops: Vec<Option<LoopAnalysis>> = functions.iter().map(|whole| whole.as_ref()?.first_loop()).collect();

        let importances = importances(self.file, regions, &loops);
        // A nest has to do better than the loops within it do by themselves, so those come first.
        let mut order: Vec<usize> = (0..regions.len()).collect();
        order.sort_by_key(|&index| regions[index].nest.as_ref().map(|_| regions[index].blocks));
        let mut planned: Vec<Option<PlannedRegion>> = regions.iter().map(|_| None).collect();
        for index in order {
            let region = &regions[index];
            let usage = &usages[index];
            let (minor, histogram) = match usage {
                RegionUsage::Ran(usage) => (false, &usage.histogram[..]),
                _ => (importances[index].is_minor, &[][..]),
            };
            let profile = LoopProfile {
                function: region.function,
                line: self.file.line(region.start),
                depth: region.depth,
                minor,
                histogram,
                quota: quotas.get(index).copied(),
                transformed_by: None,
                has_inner_guards: false,
            };
            let is_within = |other: &AsmRegion| other.depth > region.depth && region.statements.contains(&other.start);
            let within: Vec<usize> =
                region.nest.iter().flat_map(|_| 0..regions.len()).filter(|&it| is_within(&regions[it])).collect();
            let inner: Vec<Inner> = within
                .iter()
                .filter_map(|&it| {
                    Some(Inner { planned: planned[it].as_ref()?, usage: &usages[it], importance: importances[it] })
                })
                .collect();
            let own = self.plan_region(region, loops[index].as_ref(), profile, usage, importances[index], &inner)?;
            if own.is_jammed() {
                for &it in &within {
                    planned[it].iter_mut().for_each(|inner| demote(inner, self.cpu));
                }
            }
            planned[index] = Some(own);
        }
        Ok(planned.into_iter().flatten().collect())
    }

    fn budget(&self) -> SearchBudget {
        SearchBudget(match self.options.effort {
            Effort::Default if self.file.is_compiled() => Effort::Fast,
            effort => effort,
        })
    }

    fn plan_region(
        &self,
        region: &AsmRegion,
        analysis: Option<&LoopAnalysis>,
        profile: LoopProfile,
        usage: &RegionUsage,
        importance: Importance,
        inner: &[Inner],
    ) -> Result<PlannedRegion, Error> {
        let FilePlanner { file, cpu, explains, .. } = *self;
        let of_function = self.options.within(region.function);
        let options = &*with_annotations(&of_function, region.annotations);
        let own = options.of_function(region.function);

        let is_skipped = region.annotations.skip || own.is_some_and(|own| own.skip);
        let is_wanted = !is_skipped && request::is_wanted(options, |name| is_named(region.function, name));

        let planner = RegionPlanner { file, cpu, options, region, analysis, profile, budget: self.budget(), explains };
        let is_explained = explains && is_wanted && region.depth > 0;
        let detail = is_explained.then(|| detail(file, region, planner.insight()));
        let (assessment, mut offers) = if is_wanted {
            planner.plan()?
        } else {
            (None, Err(if is_skipped { Reason::Skipped } else { Reason::NotAsked }.into()))
        };

        let as_nest = if is_wanted { weigh_nest(&planner, inner, &mut offers) } else { None };
        let (usage, importance) =
            as_nest.as_ref().map_or((usage, importance), |(usage, importance)| (usage, *importance));
        let thrift = Thrift {
            options,
            function: region.function,
            usage,
            importance,
            is_in_cold_section: region.annotations.region.is_none() && file.is_cold(region.start, region.function),
            is_microcontroller: cpu.is_microcontroller(),
            keenness: self.budget().limits().keenness,
            cycles_before: assessment.as_ref().map(|assessment| assessment.cycles),
            all_cycles: options.profile.as_ref().map_or(0, |profile| profile.cycles()),
        };
        // Where nothing would grow, a profile has no say, and so none is missed.
        let could_grow = offers.iter().flatten().any(|offer| offer.patch.added_bytes > 0);
        let best_gain = offers.iter().flatten().map(|offer| offer.summary.gain).fold(0.0, f64::max);
        let weight = thrift.apply(&mut offers);
        let grant = if let RegionUsage::Ran(usage) = usage { usage.grant } else { 0 };
        let source = file.source_place(&region.statements);
        let mut report = LoopReport {
            inner_loops: inner.iter().map(|it| it.planned.report.line).collect(),
            source: source.map(|(file, line, column)| SourcePlace { file, line, column }),
            detail,
            function: region.function.to_owned(),
            line: profile.line,
            depth: region.depth,
            is_marked: region.annotations.region.is_some(),
            innermost: region.innermost,
            has_call: region.has_call,
            blocks: region.blocks,
            instructions: region.instructions,
            lacks_facts: is_wanted && region.lacks_facts && !options.assumes_ordinary(),
            is_missing_from_profile: could_grow && matches!(usage, RegionUsage::Changed),
            ..assessed(assessment)
        };
        if let Some(nest) = is_wanted.then(|| planner.price_nest()).flatten() {
            report.note_nest(nest.cycles, nest.inner_trips);
        }
        Ok(PlannedRegion {
            report,
            statements: region.statements.clone(),
            weight,
            grant,
            offers,
            best_gain,
            is_skipped,
        })
    }
}

/// Of a region that is lifted whole.
fn analysis_of<'r>(region: &'r AsmRegion) -> Option<FunctionAnalysis<'r>> {
    let RegionCode::Whole(lifted) = &region.code else { return None };
    Some(FunctionAnalysis::new(&lifted.function))
}

/// The options, with what annotations ask and promise besides.
fn with_annotations(options: &Options, annotations: Annotations) -> Cow<'_, Options> {
    let Annotations { ordinary, no_alias, min_trips, region, .. } = annotations;
    let mut options = Cow::Borrowed(options);
    if ordinary || no_alias || min_trips.is_some() || region.is_some() {
        let own = options.to_mut();
        own.assume_ordinary |= ordinary;
        own.all_blocks |= region.is_some();
        own.assume_no_alias |= no_alias;
        own.min_trips = own.min_trips.max(min_trips);
    }
    options
}

fn bar(done: usize, all: usize, function: &str) -> String {
    let name: String = function.chars().filter(|character| !character.is_control()).take(40).collect();
    format!("[{:<BAR_WIDTH$}] {}/{all} {name}", "#".repeat(done * BAR_WIDTH / all), done + 1)
}
