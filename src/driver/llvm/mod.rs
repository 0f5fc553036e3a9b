//! The job for a module of LLVM IR.

mod host;

use rustc_hash::FxHashMap;

use crate::analysis::{Loop, find_loops};
use crate::driver::bisect::Admitted;
use crate::driver::outcome::{Optimized, remark};
use crate::driver::request;
use crate::error::Error;
use crate::format::llvm::{Body, Changes, Editor, Lifted, Module};
use crate::format::states_schedule;
use crate::ir::Function;
use crate::machine::Cpu;
use crate::options::{Options, Pass};
use crate::pass::{UnrollBudget, WholeFunction, run_on_function};
use crate::remark::{Failure, Reason};
use crate::report::{CodeBytes, LoopReport, Report};
use host::LlvmHost;

struct LlvmJob<'a> {
    module: &'a Module<'a>,
    options: &'a Options,
    admitted: &'a Admitted,
    editor: Editor<'a>,
    budget: UnrollBudget,
    /// The model for each `target-cpu`, where there is one.
    models: FxHashMap<&'a str, Option<Cpu>>,
}

pub(super) fn optimize(input: &[u8], options: &Options, admitted: &Admitted) -> Result<Optimized, Error> {
    let module = &options.timed("read", || Module::read(input))?;
    request::check_functions(options, |name| module.bodies.iter().any(|body| body.name == name))?;
    let budget = request::budget(options, module.len(), u64::MAX);
    let mut job =
        LlvmJob { module, options, admitted, editor: Editor::new(module), budget, models: FxHashMap::default() };

    let mut loops = Vec::new();
    for body in &module.bodies {
        loops.extend(job.function(body)?);
    }
    loops.sort_by_key(|report| report.line);

    let output = options.timed("write", || job.editor.finish());
    let code_bytes = CodeBytes { before: input.len() as u64, after: output.len() as u64 };
    let cpu = options.cpu.iter().chain(job.models.values().flatten()).map(Cpu::name).min();
    Ok(Optimized { output, report: Report::new("llvm", cpu, code_bytes, loops) })
}

impl<'a> LlvmJob<'a> {
    /// Rewrites one function, and returns a report for each of its loops.
    fn function(&mut self, body: &'a Body) -> Result<Vec<LoopReport>, Error> {
        let LlvmJob { module, options, .. } = *self;
        let graph = module.flow(body)?;
        let loops = find_loops(&graph);
        let mut reports: Vec<LoopReport> = loops.iter().map(|the_loop| self.described(body, the_loop)).collect();
        if loops.is_empty() {
            return Ok(reports);
        }

        let lifted = if !request::is_wanted(options, |name| name == body.name) {
            Err(Reason::NotAsked.into())
        } else if let Some(blocker) = &body.blocker {
            Err(blocker.clone())
        } else {
            options.timed("lift", || module.lift(body, graph, loops))?
        };
        match lifted {
            Ok(lifted) => self.run_passes(body, &lifted, &mut reports)?,
            Err(declined) => {
                for report in &mut reports {
                    leave_alone(module, report, &declined.clone().into());
                }
            }
        }
        Ok(reports)
    }

    fn run_passes(&mut self, body: &'a Body, lifted: &Lifted, reports: &mut [LoopReport]) -> Result<(), Error> {
        let LlvmJob { module, options, .. } = *self;
        let mut function = lifted.function.clone();
        for (the_loop, report) in lifted.loops.iter().zip(reports.iter_mut()) {
            self.admitted.mark(&mut function, the_loop.header, report.line);
            report.understood = true;
        }
        let cpu = match (&options.cpu, module.attribute(body, "target-cpu")) {
            (None, Some(name)) => self.models.entry(name).or_insert_with(|| Cpu::named(name).ok()).as_ref(),
            (chosen, _) => chosen.as_ref(),
        };

        // Only a function that is written anew takes from the file's budget.
        let mut budget = self.budget;
        let mut host = LlvmHost::new(module, body, options, cpu, &lifted.loops, reports);
        let mut whole = WholeFunction { function, name: &body.name, target: module, cpu, options, budget: &mut budget };
        let changed_by = run_on_function(&mut whole, &mut host)?;
        host.report_jams();
        for (span, text) in host.comments {
            self.editor.replace(span, text.into());
        }
        let function = whole.function;
        if !changed_by.is_empty() && options.timed("write", || self.write(body, lifted, function, &changed_by, reports))
        {
            self.budget = budget;
        }
        Ok(())
    }

    /// Returns whether the function could be written. If not, its rewrites are taken out of the reports.
    fn write(
        &mut self,
        body: &Body,
        lifted: &Lifted,
        function: Function,
        changed_by: &[Pass],
        reports: &mut [LoopReport],
    ) -> bool {
        let repeats = changed_by.contains(&Pass::Unroll) || changed_by.contains(&Pass::UnrollAndJam);
        let mut changes = Changes { repeats, ..Changes::default() };
        if changed_by.contains(&Pass::Pipeline) {
            changes.interleaves = true;
            changes.is_stale = Some(states_schedule);
        }
        let allowance = request::allowance(self.options, self.module.text().len());
        let written = self.editor.rewrite(body, lifted, function, changes, allowance);

        for (report, the_loop) in reports.iter_mut().zip(&lifted.loops) {
            let Some(rewrite) = &mut report.rewrite else { continue };
            match &written {
                Ok(gains) => rewrite.added_bytes = the_loop.blocks.iter().map(|&block| gains[block]).sum(),
                Err(failure) => leave_alone(self.module, report, failure),
            }
        }
        written.is_ok()
    }

    fn described(&self, body: &Body, the_loop: &Loop) -> LoopReport {
        let instructions = || the_loop.blocks.iter().flat_map(|&block| self.module.instructions(body, block));
        LoopReport {
            function: body.name.clone(),
            line: self.module.line(body.label(the_loop.header)),
            depth: the_loop.depth,
            innermost: the_loop.innermost,
            has_call: instructions().any(|at| self.module.is_call(at)),
            blocks: the_loop.blocks.len(),
            instructions: instructions().count(),
            ..LoopReport::default()
        }
    }
}

fn leave_alone(module: &Module, report: &mut LoopReport, failure: &Failure) {
    report.rewrite = None;
    report.cycles_after = None;
    report.remark = Some(remark(failure, report.line, |at| module.line(at)));
}
