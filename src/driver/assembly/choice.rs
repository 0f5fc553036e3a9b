//! Chooses the rewrites that an assembly file is to get.

use std::path::PathBuf;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::allowance::{Bid, Shortage, spend};
use super::detail::slots;
use super::offers::Offer;
use super::planner::{FilePlanner, PlannedRegion};
use crate::driver::outcome::{described, remark};
use crate::driver::request;
use crate::error::Error;
use crate::format::asm::{AsmWriter, Patch, Program, Relaxer};
use crate::ir::Origin;
use crate::machine::Cpu;
use crate::options::Options;
use crate::options::tuning::{LEAST_ALLOWANCE, NEST_ALLOWANCE};
use crate::pass::Demands;
use crate::remark::{Failure, Reason};
use crate::report::{CodeBytes, FunctionReport, LoopReport, Report, RewriteReport};

/// What is settled on for each region, and what keeps the references around them in range.
pub(super) struct Choice {
    pub regions: Vec<ChosenRegion>,
    pub repairs: Vec<Patch>,
}

pub(super) struct ChosenRegion {
    pub report: LoopReport,
    pub patch: Option<Patch>,
}

/// What a report says of the file as a whole.
pub(super) struct FileTotals {
    architecture: &'static str,
    code_bytes: CodeBytes,
    functions: Vec<FunctionReport>,
    included: Vec<PathBuf>,
}

/// Takes at most one offer for each region, within the file's allowance and the reach of its branches.
pub(super) fn choose(file: &Program, planned: Vec<PlannedRegion>, options: &Options) -> Choice {
    let bids: Vec<Vec<Bid>> = planned.iter().map(bids).collect();
    let mut relaxer = Relaxer::new(AsmWriter::new(file));
    let mut allowance = allowance(file, options, planned.iter().filter(|region| region.is_jammed()).count());
    if options.max_total_bytes.is_some() {
        // No offer is larger than its grant, but the repairs that it calls for take bytes too.
        let granted = planned.iter().fold(0u64, |sum, region| sum.saturating_add(region.grant));
        allowance = allowance.min(granted.try_into().unwrap_or(i64::MAX));
    }
    let mut depths = SecondaryMap::<Origin, u32>::new();
    for region in &planned {
        for &at in &region.statements {
            depths[at] = depths[at].max(region.report.depth);
        }
    }
    let chosen = spend(&bids, allowance, |region, earlier, offer, allowance| {
        let offers = planned[region].offers.as_ref().ok()?;
        // A repaired branch is slower, which a loop that runs as often as this one is not to pay for. A profile has
        // chosen this one for being hot.
        let PlannedRegion { report, statements, .. } = &planned[region];
        let is_spared =
            |at: Origin| options.profile.is_none() && depths[at] >= report.depth.max(1) && !statements.contains(&at);
        relaxer.grow(earlier.map(|earlier| &offers[earlier].patch), &offers[offer].patch, allowance, is_spared)
    });
    let regions = planned.into_iter().zip(chosen).map(|(region, chosen)| settle(file, region, chosen, options));
    Choice { regions: regions.collect(), repairs: relaxer.repairs }
}

/// How many instructions each region may replace, where the passes have a quota for the file. It goes to the first
/// regions that a trial run rewrites.
pub(super) fn quotas(planner: &FilePlanner) -> Result<Vec<usize>, Error> {
    let Some(mut left) = Demands::of(planner.options).quota else { return Ok(Vec::new()) };
    let options = &planner.options.uninspected();
    let planned = planner.options.timed("trial run", || FilePlanner { options, ..*planner }.plan(&[]))?;

    let mut quotas = Vec::new();
    for region in choose(planner.file, planned, options).regions {
        let own = region.report.rewrite.map_or(0, |rewrite| rewrite.expanded).min(left);
        left -= own;
        quotas.push(own);
    }
    Ok(quotas)
}

fn bids(region: &PlannedRegion) -> Vec<Bid> {
    let waits = region.report.depth == 0 && !region.report.is_marked;
    let bid = |offer: &Offer| Bid { bytes: offer.patch.added_bytes, gain: offer.summary.gain * region.weight, waits };
    region.offers.iter().flatten().map(bid).collect()
}

/// The bytes that the file may gain.
fn allowance(file: &Program, options: &Options, nests: usize) -> i64 {
    let size = file.code_bytes() as usize;
    let most_bytes = options.max_bytes.map(|bytes| bytes.min(1 << 40) as i64);
    match request::allowance(options, size).into_iter().chain(most_bytes).min() {
        Some(limit) => limit,
        // A schedule that the user has written is expanded whatever its size.
        None if options.expand_schedule => i64::MAX / 2,
        None => request::growth(file.default_growth(), size).max(LEAST_ALLOWANCE + NEST_ALLOWANCE * nests as i64),
    }
}

/// Completes the region's report with the offer that it gets, or with the reason why it gets none.
fn settle(file: &Program, planned: PlannedRegion, chosen: Result<usize, Shortage>, options: &Options) -> ChosenRegion {
    let PlannedRegion { mut report, statements, offers, .. } = planned;
    let outcome = offers.and_then(|mut offers| match chosen {
        Ok(index) => Ok(offers.swap_remove(index)),
        Err(Shortage::Allowance) => Err(Reason::GrowthLimit.into()),
        Err(Shortage::Reach) => Err(Reason::Reach.into()),
    });
    let Offer { summary, patch } = match outcome {
        Ok(offer) => offer,
        Err(failure) => {
            report.remark = Some(remark(&failure, report.line, |at| file.line(at)));
            return ChosenRegion { report, patch: None };
        }
    };

    if let Some(nest) = summary.nest {
        report.note_nest(nest.cycles, nest.inner_trips);
    }
    // To schedule an outer loop's own code leaves the cycles of the loops within it unknown.
    if report.cycles_before.is_some() && (report.inner_trips.is_none() || summary.nest.is_some()) {
        report.cycles_after = Some(summary.cycles);
    }
    if let Some(detail) = &mut report.detail {
        detail.after = Some(AsmWriter::new(file).excerpt(&statements, Some(&patch)));
        detail.timelines[1] = slots(&summary.timeline, &detail.origins);
    }
    report.rewrite = Some(RewriteReport {
        added_stack: patch.added_stack,
        saved_registers: patch.saved_registers.clone(),
        ..described(&summary, patch.added_bytes, options)
    });
    ChosenRegion { report, patch: Some(patch) }
}

impl Choice {
    /// The regions that are rewritten, each with its index.
    pub fn rewritten(&self) -> impl Iterator<Item = (usize, &LoopReport, &Patch)> {
        self.regions
            .iter()
            .enumerate()
            .filter_map(|(index, region)| Some((index, &region.report, region.patch.as_ref()?)))
    }

    pub fn patches(&self) -> impl Iterator<Item = &Patch> {
        self.rewritten().map(|(_, _, patch)| patch).chain(&self.repairs)
    }

    /// Drops all rewrites but the first `count`.
    pub fn keep_first(&mut self, file: &Program, count: usize) {
        let later = self.rewritten().skip(count).map(|(index, ..)| (index, Reason::Bisected.into())).collect();
        self.give_up(file, later);
    }

    /// Drops the rewrites of these regions, each for its reason.
    pub fn give_up(&mut self, file: &Program, regions: Vec<(usize, Failure)>) {
        for (index, failure) in regions {
            let ChosenRegion { report, patch } = &mut self.regions[index];
            report.rewrite = None;
            report.cycles_after = None;
            report.remark = Some(remark(&failure, report.line, |at| file.line(at)));
            *patch = None;
        }

        // With fewer rewrites, fewer references are out of range.
        let mut relaxer = Relaxer::new(AsmWriter::new(file));
        if self.rewritten().all(|(_, _, patch)| relaxer.grow(None, patch, i64::MAX, |_| false).is_some()) {
            self.repairs = relaxer.repairs;
        }
    }

    pub fn totals(&self, file: &Program) -> FileTotals {
        let before = file.code_bytes();
        let added = self.patches().map(|patch| patch.added_bytes).sum();
        FileTotals {
            architecture: file.architecture(),
            code_bytes: CodeBytes { before, after: before.saturating_add_signed(added) },
            functions: self.growth(file),
            included: file.source_map.files.iter().filter(|path| path.is_file()).cloned().collect(),
        }
    }

    /// Of each function that changes. No rewrite holds another or a call, so their stack areas do not add up.
    fn growth(&self, file: &Program) -> Vec<FunctionReport> {
        let rewrites = self.rewritten().map(|(_, report, patch)| (&report.function[..], patch));
        let repairs = self.repairs.iter().filter_map(|patch| Some((AsmWriter::new(file).function_of(patch)?, patch)));
        let mut all: Vec<FunctionReport> = Vec::new();
        let mut numbers = FxHashMap::default();
        for (name, patch) in rewrites.chain(repairs) {
            let number = *numbers.entry(name).or_insert(all.len());
            if number == all.len() {
                all.push(FunctionReport { name: name.into(), ..FunctionReport::default() });
            }
            all[number].added_bytes += patch.added_bytes;
            all[number].added_stack = all[number].added_stack.max(patch.added_stack);
        }
        all
    }

    /// Every loop is listed. Other code is only where it is marked or something has come of it.
    pub fn into_report(self, totals: FileTotals, cpu: &Cpu, notes: Vec<String>) -> Report {
        let mut loops: Vec<LoopReport> = self.regions.into_iter().map(|region| region.report).collect();
        loops.retain(|report| report.depth > 0 || report.is_marked || report.rewrite.is_some() || report.has_bug());
        let report = Report::new(totals.architecture, Some(cpu.name()), totals.code_bytes, loops);
        report.with(notes, totals.functions, totals.included)
    }
}
