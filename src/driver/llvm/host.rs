//! What the passes are told of a function of LLVM IR, and how their outcomes add up to one report for each loop.

use crate::analysis::Loop;
use crate::driver::outcome::{assessed, described, remark};
use crate::error::Error;
use crate::format::Change;
use crate::format::llvm::{Body, Intrinsics, Module};
use crate::ir::{Block, Function};
use crate::isa;
use crate::machine::{Cpu, LoopIntrinsics, TypedTarget};
use crate::options::{HardwareLoops, Options, Pass};
use crate::pass::{Assessment, Host, JamOutcome, PassOutcome, UnrollOutcome, why_not_unrolled};
use crate::remark::{Declined, Failure, Obstacle, Reason, UnsupportedConstruct};
use crate::report::{LoopReport, Remark, RewriteReport};
use crate::rewrite::Summary;
use crate::schedule::ScheduleAnnotation;

const CROWDED: UnsupportedConstruct =
    UnsupportedConstruct { name: "a loop with several statements on a line", remedy: "print the module with `opt -S`" };

pub(super) struct LlvmHost<'a> {
    module: &'a Module<'a>,
    body: &'a Body,
    options: &'a Options,
    cpu: Option<&'a Cpu>,
    /// Where the function can have hardware loops.
    intrinsics: Option<Intrinsics<'a>>,
    /// The loops of the source, and a report for each.
    loops: &'a [Loop],
    reports: &'a mut [LoopReport],
    /// By report. They are entered last, since the later passes speak of the same loops.
    jams: Vec<(usize, JamOutcome)>,
    /// Changes to the text of a function that is not written anew.
    pub comments: Vec<Change>,
}

impl<'a> LlvmHost<'a> {
    pub fn new(
        module: &'a Module<'a>,
        body: &'a Body,
        options: &'a Options,
        cpu: Option<&'a Cpu>,
        loops: &'a [Loop],
        reports: &'a mut [LoopReport],
    ) -> Self {
        let form = hardware_loop_form(module, body, options, cpu);
        let intrinsics = form.map(|form| Intrinsics { module, form, hardware: module.hardware(body) });
        LlvmHost { module, body, options, cpu, intrinsics, loops, reports, jams: Vec::new(), comments: Vec::new() }
    }

    /// Enters what became of the loops that are marked to be jammed, once all passes have run.
    pub fn report_jams(&mut self) {
        for (index, outcome) in std::mem::take(&mut self.jams) {
            let report = &mut self.reports[index];
            match outcome {
                JamOutcome::Jammed { factor, overlap_tests } => {
                    let rewrite =
                        RewriteReport { unroll: factor, overlap_tests, ..RewriteReport::of(Pass::UnrollAndJam) };
                    report.rewrite = Some(rewrite);
                    report.remark = None;
                }
                JamOutcome::Enclosed { is_marked } => {
                    if is_marked || report.rewrite.is_none() {
                        self.decline(index, &Reason::Nest(Obstacle::Enclosed).into());
                    }
                }
                JamOutcome::Left(failure) => self.decline(index, &failure),
            }
        }
    }

    /// The report of the source's loop which the one with this header is, or was made from.
    fn report_index(&self, function: &Function, header: Block) -> Option<usize> {
        let line = self.module.line(function.blocks[header].marks.label?);
        self.reports.iter().position(|report| report.line == line)
    }

    /// Gives the reason why a loop is left alone, in place of any earlier one.
    fn decline(&mut self, index: usize, failure: &Failure) {
        self.reports[index].remark = Some(remark(failure, self.reports[index].line, |at| self.module.line(at)));
    }

    /// Most functions have no loop that is to be unrolled. Those get their reasons here, and need no analysis.
    fn has_loop_to_unroll(&mut self, function: &Function) -> bool {
        let refusals = self.loops.iter().map(|the_loop| why_not_unrolled(function, the_loop.header, self.options));
        let Some(reasons) = refusals.collect::<Option<Vec<Reason>>>() else { return true };
        for (index, reason) in reasons.into_iter().enumerate() {
            self.decline(index, &reason.into());
        }
        false
    }

    fn pipelines(&self) -> Result<bool, Error> {
        let options = self.options;
        let is_named = options.annotate_schedule || options.runs(Pass::Pipeline) && options.passes.is_some();
        if is_named && self.cpu.is_none() {
            let message =
                format!("no `target-cpu` names a CPU model to schedule `{}` for; {}", self.body.name, Cpu::choices());
            return Err(Error::new(message));
        }
        // A back end schedules again, so unasked this runs only for a model that is made for IR.
        let suits_model = options.runs(Pass::Pipeline) && self.cpu.is_some_and(|cpu| cpu.runs("llvm"));
        Ok(is_named || options.expand_schedule || suits_model)
    }

    fn record_unrolled(&mut self, function: &Function, outcome: UnrollOutcome) {
        let Some(index) = self.report_index(function, outcome.blocks[0]) else { return };
        let report = &mut self.reports[index];
        report.trip_count = outcome.trip_count;
        report.rewrite = outcome.reported().map(|(scheme, by)| RewriteReport::unrolled(scheme, by, 0));
        report.remark = outcome.declined.map(|reason| Remark::new(&reason.into(), report.line));
    }

    /// A loop that has been unrolled keeps that rewrite, and its cycles count for an iteration of the source.
    fn record_pipelined(
        &mut self,
        index: usize,
        the_loop: &Loop,
        assessment: Option<Assessment>,
        result: Result<Summary, Failure>,
    ) -> Result<(), Error> {
        let module = self.module;
        let report = &mut self.reports[index];
        if report.rewrite.is_none() {
            let LoopReport { cycles_before, bound, .. } = assessed(assessment);
            report.cycles_before = cycles_before;
            report.bound = bound;
        }

        match result {
            Ok(summary) => {
                let unroll = report.rewrite.as_ref().map_or(1, |rewrite| rewrite.unroll);
                report.cycles_after = Some(summary.cycles / unroll as f64);
                report.rewrite = Some(RewriteReport { unroll, ..described(&summary, 0, self.options) });
                report.remark = None;
                if let Some(annotation) = &summary.annotation {
                    self.comments.extend(module.annotations(self.body, &the_loop.blocks, annotation));
                }
            }
            Err(Failure::Declined(Declined { reason: Reason::Flawed(flaw), .. })) => {
                return Err(flaw.error(&|at| module.line(at), report.line));
            }
            Err(Failure::Declined(_)) if report.rewrite.is_some() => {}
            Err(failure) => self.decline(index, &failure),
        }
        Ok(())
    }

    fn record_hardware_loop(&mut self, index: usize, result: Result<(), Declined>) {
        let report = &mut self.reports[index];
        let Err(declined) = result else {
            if report.rewrite.is_none() {
                report.remark = None;
            }
            report.rewrite.get_or_insert_with(|| RewriteReport::of(Pass::HardwareLoops)).hardware_loop = true;
            return;
        };

        // An earlier pass's rewrite or reason stands, unless that pass had nothing to do with the loop.
        let says = |reason: Reason| report.remark.as_ref().is_none_or(|remark| remark.gives(&reason));
        let was_passed_over = says(Reason::NotAsked)
            || !self.options.asks_to_unroll() && (says(Reason::Unmarked) || says(Reason::DontUnroll));
        if report.rewrite.is_none() && (was_passed_over || self.options.hardware_loops.is_some()) {
            self.decline(index, &declined.into());
        }
    }
}

impl Host for LlvmHost<'_> {
    fn admits(&mut self, pass: Pass, function: &Function) -> Result<bool, Error> {
        match pass {
            Pass::UnrollAndJam => {
                Ok(self.loops.iter().any(|it| function.blocks[it.header].marks.stated_hints().asks_to_jam()))
            }
            Pass::Unroll => Ok(self.has_loop_to_unroll(function)),
            Pass::Pipeline => self.pipelines(),
            _ => Ok(self.options.runs(pass)),
        }
    }

    fn record(&mut self, function: &Function, outcome: PassOutcome) -> Result<(), Error> {
        match outcome {
            PassOutcome::Jammed { header, outcome } => {
                self.jams.extend(self.report_index(function, header).map(|index| (index, outcome)));
            }
            PassOutcome::Unrolled(Ok(outcomes)) => {
                for outcome in outcomes {
                    self.record_unrolled(function, outcome);
                }
            }
            PassOutcome::Unrolled(Err(failure)) => {
                for index in 0..self.reports.len() {
                    self.decline(index, &failure);
                }
            }
            PassOutcome::Pipelined { the_loop, assessment, result } => {
                if let Some(index) = self.report_index(function, the_loop.header) {
                    self.record_pipelined(index, the_loop, assessment, result)?;
                }
            }
            PassOutcome::HardwareLoop { header, result } => {
                if let Some(index) = self.report_index(function, header) {
                    self.record_hardware_loop(index, result);
                }
            }
        }
        Ok(())
    }

    fn lists(&self, function: &Function, header: Block) -> bool {
        self.report_index(function, header).is_some()
    }

    fn annotation(&self, the_loop: &Loop) -> Result<Result<Option<ScheduleAnnotation>, Reason>, Error> {
        if self.options.expand_schedule {
            return Ok(self
                .module
                .schedule_annotation(self.body, &the_loop.blocks)?
                .map(Some)
                .ok_or(Reason::Unscheduled));
        }
        if self.options.annotate_schedule && !self.module.has_room_for_comments(self.body, &the_loop.blocks) {
            return Ok(Err(Reason::Unsupported(CROWDED)));
        }
        Ok(Ok(None))
    }

    fn typed_target(&self) -> Option<&dyn TypedTarget> {
        Some(self.module)
    }

    fn hardware_loops(&self) -> Option<(HardwareLoops, &dyn LoopIntrinsics)> {
        let intrinsics = self.intrinsics.as_ref()?;
        Some((intrinsics.form, intrinsics))
    }
}

/// What the user forces, or else asks for on top of what the core has. A 32-bit core needs a function that is built for
/// its loops.
fn hardware_loop_form(module: &Module, body: &Body, options: &Options, cpu: Option<&Cpu>) -> Option<HardwareLoops> {
    let asked = options.hardware_loops.unwrap_or_default();
    if asked.force {
        return Some(asked);
    }
    let cpu = cpu.filter(|cpu| cpu.timings()[0].has_hardware_loops())?;
    let is_64_bit = isa::ALL.iter().any(|isa| isa.word == 64 && cpu.runs(isa.name));
    let suits = is_64_bit || module.allows_low_overhead_loops(body);
    suits.then(|| Intrinsics::native_form(asked))
}
