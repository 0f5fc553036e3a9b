//! The job for a module of LLVM IR.

mod hardware_loops;
mod schedules;
mod subject;
mod unroll;

use rustc_hash::FxHashMap;

use super::{Optimized, request};
use crate::analysis::{Loop, find_loops};
use crate::error::Error;
use crate::format::llvm::{Body, Editor, Manner, Module};
use crate::machine::Cpu;
use crate::options::Options;
use crate::pass::Budget;
use crate::remark::{Declined, Reason};
use crate::report::{CodeBytes, LoopReport, Remark, Report};
use subject::Subject;

struct Job<'a> {
    module: &'a Module<'a>,
    options: &'a Options,
    editor: Editor<'a>,
    budget: Budget,
    /// The model for each `target-cpu`, where there is one.
    models: FxHashMap<&'a str, Option<Cpu>>,
}

pub(super) fn is_its_input(input: &[u8]) -> bool {
    Module::is_recognized(input)
}

pub(super) fn optimize(input: &[u8], options: &Options) -> Result<Optimized, Error> {
    let module = &Module::read(input)?;
    request::check_functions(options, |name| module.bodies.iter().any(|body| body.name == name))?;
    let budget = request::budget(options, module.len(), u64::MAX);
    let mut job = Job { module, options, editor: Editor::new(module), budget, models: FxHashMap::default() };
    let mut loops = Vec::new();
    for body in &module.bodies {
        loops.extend(job.function(body)?);
    }
    loops.sort_by_key(|report| report.line);
    let output = job.editor.finish();
    let code_bytes = CodeBytes { before: input.len() as u64, after: output.len() as u64 };
    let cpu = options.cpu.iter().chain(job.models.values().flatten()).map(Cpu::name).min();
    Ok(Optimized { output, report: Report::new("llvm", cpu, code_bytes, loops) })
}

impl<'a> Job<'a> {
    fn function(&mut self, body: &'a Body) -> Result<Vec<LoopReport>, Error> {
        let (module, options) = (self.module, self.options);
        let loops = find_loops(&module.flow(body));
        let reports: Vec<LoopReport> = loops.iter().map(|the_loop| self.described(body, the_loop)).collect();
        let lifted = match &body.hindrance {
            _ if loops.is_empty() => return Ok(reports),
            _ if !options.functions.is_empty() && !options.functions.contains(&body.name) => {
                Err(Reason::NotAsked.into())
            }
            Some(hindrance) => Err(hindrance.clone()),
            None => module.lift(body)?,
        };
        let lifted = match lifted {
            Ok(lifted) => lifted,
            Err(declined) => return Ok(reports.into_iter().map(|report| self.left_alone(report, &declined)).collect()),
        };
        let named = module.attribute(body, "target-cpu").filter(|_| options.cpu.is_none());
        let model = named.and_then(|name| self.models.entry(name).or_insert_with(|| Cpu::named(name).ok()).as_ref());
        let mut subject = Subject {
            module,
            body,
            options,
            cpu: options.cpu.as_ref().or(model),
            editor: &mut self.editor,
            budget: self.budget,
            function: lifted.function.clone(),
            changed: false,
            manner: Manner::default(),
            loops: reports.into_iter().map(|report| LoopReport { understood: true, ..report }).collect(),
        };

        unroll::run(&mut subject);
        schedules::run(&mut subject)?;
        hardware_loops::run(&mut subject);

        let Subject { function, changed, manner, budget, loops: mut reports, .. } = subject;
        if !changed {
            return Ok(reports);
        }
        let allowance = request::allowance(options, module.text().len());
        match self.editor.rewrite((body, &lifted), function, manner, allowance) {
            Ok(gains) => {
                self.budget = budget;
                for (rewrite, the_loop) in reports.iter_mut().map(|report| &mut report.rewrite).zip(&loops) {
                    let gain = the_loop.blocks.iter().map(|&block| gains[block]).sum();
                    rewrite.iter_mut().for_each(|rewrite| rewrite.added_bytes = gain);
                }
                Ok(reports)
            }
            Err(reason) => {
                let undone = |it: LoopReport| {
                    if it.rewrite.is_some() { self.left_alone(it, &reason.clone().into()) } else { it }
                };
                Ok(reports.into_iter().map(undone).collect())
            }
        }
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

    fn left_alone(&self, report: LoopReport, declined: &Declined) -> LoopReport {
        let remark = Remark::new(&declined.reason, declined.at.map_or(report.line, |at| self.module.line(at)));
        LoopReport { rewrite: None, cycles_after: None, remark: Some(remark), ..report }
    }
}
