//! Plans a loop with the annealer and the solver.
//!
//! Each way of writing the body gets a short trial for each number of stages, unless even its bound could not win.
//! The best few get a long run, and at the highest effort the solver. Only those become code.

use std::rc::Rc;

use super::candidate::{Candidate, LoopSource, PipelinedLoop};
use super::problem::{PipelineProblem, PointerFreedom, RegisterModel};
use super::strategy;
use crate::analysis::{Aliasing, Dependence};
use crate::machine::{BANKS, Pressure};
use crate::options::tuning::{MANY_TESTS, MAX_PIPELINED_BODY, REGISTER_MARGINS, THREE_STAGE_BODY, TRIAL_FRACTION};
use crate::pass::context::Context;
use crate::pass::cost_model::{Cost, CostModel};
use crate::pass::finish::first_with_registers;
use crate::pass::solve::solve;
use crate::pass::subject::LoopSubject;
use crate::pass::unroll::factors;
use crate::remark::{Bug, Declined, Failure, Reason, UnlessBug};
use crate::rewrite::{ReducedLoop, Rewrite, UnrolledBody};
use crate::schedule::{Annealing, PricedSchedule, Schedule};

/// `known` are the greedy planner's offers.
pub(super) fn plan(
    context: Context,
    reduced: &ReducedLoop,
    cost_model: &CostModel,
    known: &[Rewrite],
) -> Result<Vec<Rewrite>, Failure> {
    // The loop's own write-backs advance a pointer for nothing on some cores, and take no register for a cursor.
    let as_written = reduced.as_written();
    let mut sources = vec![LoopSource::Counted(&as_written)];
    if !reduced.cursors.is_empty() {
        sources.push(LoopSource::Counted(reduced));
    }

    let mut planner = AnnealingPlanner::new(context, cost_model);
    // The highest effort goes on, since it may prove what is only matched.
    if !context.budget.solves() {
        planner.to_beat = planner.best_merit(known);
    }
    let plain = BodyForm { unroll: 1, tested: true, saves: reduced.must_save() };
    for unroll in factors(context, reduced, cost_model, context.budget.limits().max_body)? {
        for &source in &sources {
            planner.try_form(source, BodyForm { unroll, ..plain })?;
        }
    }
    planner.try_variations(sources[0], plain)?;
    planner.offers()
}

/// A loop of one block needs no count: each iteration begins when the test of the one before has passed.
pub(super) fn plan_while_loop(subject: &LoopSubject) -> Result<Vec<Rewrite>, Failure> {
    let context = subject.context;
    let header = subject.analysis.the_loop.header;
    if subject.analysis.the_loop.blocks.len() > 1 || context.function.blocks[header].terminator.counts_down() {
        return Err(Reason::NotCounted.into());
    }
    let mut planner = AnnealingPlanner::new(context, &subject.cost_model);
    let source = LoopSource::While(header, subject.analysis.addresses());
    let plain = BodyForm { unroll: 1, tested: true, saves: false };
    planner.try_form(source, plain)?;
    planner.try_variations(source, plain)?;
    planner.offers()
}

#[derive(Clone, Copy, PartialEq)]
struct BodyForm {
    unroll: u32,
    /// Loads may pass stores on the strength of an overlap test.
    tested: bool,
    saves: bool,
}

/// The loop in one form.
struct PosedLoop<'a> {
    the_loop: PipelinedLoop<'a>,
    form: BodyForm,
    problem: PipelineProblem<'a>,
    speculated: Vec<Dependence>,
}

impl<'a> PosedLoop<'a> {
    fn new(the_loop: PipelinedLoop<'a>, form: BodyForm) -> Option<Self> {
        let context = the_loop.context;
        let env = if form.saves { &context.env.saving() } else { context.env };
        let mut capacity = env.capacity();
        let (unrolled, addresses) = match the_loop.source {
            LoopSource::Counted(reduced) => {
                // Induction variables only wait in registers for a remainder loop, and only if nothing is saved.
                if !form.saves && (form.unroll > 1 || !reduced.counted.count.exact) {
                    capacity[0] -= reduced.waiting() as i32;
                }
                (UnrolledBody::new(reduced, form.unroll)?, reduced.counted.addresses)
            }
            LoopSource::While(header, addresses) => {
                (UnrolledBody::of_while_loop(context.function, header, addresses)?, addresses)
            }
        };

        let aliasing = Aliasing { addresses, options: context.options, unroll: form.unroll, tested: form.tested };
        let registers = RegisterModel::Assigned { env, capacity, pointers: PointerFreedom::Followed };
        let problem = PipelineProblem::new(Rc::new(unrolled), aliasing, context.timings, registers)?;
        let speculated = problem.speculated_edges(Some(env));
        Some(PosedLoop { the_loop, form, problem, speculated })
    }

    fn annealing(&self, stages: u32) -> Annealing<'_> {
        let PipelinedLoop { context, cost_model, .. } = self.the_loop;
        strategy::annealing(&self.problem, &self.speculated, context.budget, cost_model.shortest(), stages)
    }

    fn most_stages(&self) -> u32 {
        strategy::most_stages(&self.problem, self.the_loop.cost_model.shortest())
    }

    /// `None` if it does not gain.
    fn candidate(&self, priced: &PricedSchedule, saves: bool) -> Result<Option<Candidate>, Bug> {
        self.problem.check(&priced.schedule)?;
        Ok(self.the_loop.candidate(&self.problem, priced, self.problem.overlap_tests(&priced.schedule), saves))
    }

    /// Builds the first of the kernels that finds registers, saving some for each if the free ones are too few.
    fn build(&self, kernels: impl Iterator<Item = PricedSchedule>) -> Result<Rewrite, Failure> {
        let may_start_saving = !self.form.saves && may_save(self.the_loop.context, self.the_loop.source);
        let saving_choices = if may_start_saving { &[false, true][..] } else { &[self.form.saves] };
        let attempts = kernels.flat_map(|kernel| saving_choices.iter().map(move |&saves| (kernel.clone(), saves)));
        first_with_registers(attempts, |(kernel, saves)| {
            let candidate = self.candidate(&kernel, saves)?.ok_or(Reason::NoGain)?;
            self.the_loop.build(&candidate)
        })
    }

    /// Whether the rewrite's kernel takes the `least` cycles that any could.
    fn is_optimal(&self, rewrite: &Rewrite, least: f64) -> bool {
        // The search knows nothing of short encodings, so where they matter it proves nothing.
        let context = self.the_loop.context;
        let mut insts = self.problem.unrolled.insts.iter();
        let is_blind =
            context.env.machine.has_short_forms() && insts.any(|inst| context.timings[0].minds_encoding(&inst.op));
        let cycles = rewrite.summary.cycles * f64::from(self.form.unroll);
        rewrite.summary.ii.is_some() && cycles == least && !is_blind
    }
}

/// A while loop is built with no region in which registers are saved.
fn may_save(context: Context, source: LoopSource) -> bool {
    context.env.may_save && matches!(source, LoopSource::Counted(_))
}

/// What a short run has found.
struct AnnealingTrial<'a> {
    posed: Rc<PosedLoop<'a>>,
    /// The most that it was allowed.
    stages: u32,
    priced: PricedSchedule,
    merit: f64,
    tests: usize,
}

struct AnnealingPlanner<'a> {
    context: Context<'a>,
    cost_model: &'a CostModel,
    trials: Vec<AnnealingTrial<'a>>,
    /// Whether any order fitted the registers.
    fitted: bool,
    /// The merit of the best rewrite that is known already.
    to_beat: f64,
}

impl<'a> AnnealingPlanner<'a> {
    fn new(context: Context<'a>, cost_model: &'a CostModel) -> Self {
        AnnealingPlanner { context, cost_model, trials: Vec::new(), fitted: false, to_beat: 0.0 }
    }

    /// The first of equals.
    fn best_trial(&self) -> Option<&AnnealingTrial<'a>> {
        self.trials.iter().rev().max_by(|one, other| one.merit.total_cmp(&other.merit))
    }

    fn best_merit(&self, rewrites: &[Rewrite]) -> f64 {
        rewrites.iter().map(|rewrite| self.merit(rewrite.summary.gain, rewrite.size())).fold(0.0, f64::max)
    }

    /// A gain, less what its size costs, and plus one to keep it above zero.
    fn merit(&self, gain: f64, size: usize) -> f64 {
        // A logarithm that is straight between powers of two, and so the same on every machine.
        let size = size.max(1);
        let doublings = f64::from(size.ilog2()) + size as f64 / (1usize << size.ilog2()) as f64;
        1.0 + gain - self.context.budget.limits().worth_doubling * doublings
    }

    /// The merit that the loop would have if it met its bounds from the first cycle to the last.
    fn hope(&self, posed: &PosedLoop, stages: u32) -> f64 {
        let floors = posed.problem.search().floors();
        let cost = Cost {
            bytes: 0,
            unroll: posed.form.unroll.into(),
            stages: stages.into(),
            guard: floors.iter().map(|_| 0.0).collect(),
            shortest: floors.iter().map(|floor| floor * f64::from(stages)).collect(),
            kernel_iteration: floors,
        };
        let size = posed.problem.unrolled.insts.len() * stages as usize;
        self.cost_model.gain(&cost).map_or(0.0, |gain| self.merit(gain, size))
    }

    /// Makes a trial for each number of stages. Each starts from the schedule that the one before has found.
    fn try_form(&mut self, source: LoopSource<'a>, form: BodyForm) -> Result<(), Failure> {
        let the_loop = PipelinedLoop { context: self.context, source, cost_model: self.cost_model };
        let Some(posed) = PosedLoop::new(the_loop, form).map(Rc::new) else { return Ok(()) };
        let nodes = posed.problem.unrolled.insts.len();
        if nodes > MAX_PIPELINED_BODY {
            return Err(Reason::TooLarge { limit: MAX_PIPELINED_BODY }.into());
        }

        let search = posed.problem.search();
        let most_stages = posed.most_stages().min(if nodes <= THREE_STAGE_BODY { 3 } else { 2 });
        let mut start: Option<Schedule> = None;
        for stages in 1..=most_stages {
            if self.hope(&posed, stages) <= self.best_trial().map_or(0.0, |best| best.merit).max(self.to_beat) {
                // A form that is given up unseen has not lacked registers.
                self.fitted |= stages == 1;
                break;
            }
            self.context.tell(format_args!("annealing x{} in {stages} stages", form.unroll));
            let from =
                start.get_or_insert_with(|| search.single_stage().unwrap_or_else(|| search.unchanged()).schedule);
            let how = posed.annealing(stages);
            let Some(priced) = search.annealed(from, Annealing { moves: how.moves / TRIAL_FRACTION, ..how }) else {
                break;
            };
            self.fitted = true;
            *from = priced.schedule.clone();

            if let Some(candidate) = posed.candidate(&priced, form.saves)? {
                let merit = self.merit(candidate.gain, candidate.size);
                self.trials.push(AnnealingTrial {
                    posed: posed.clone(),
                    stages,
                    priced,
                    merit,
                    tests: candidate.tests.len(),
                });
            }
        }
        Ok(())
    }

    /// Tries the best form without its overlap tests, and with more registers, where either may help. While no trial
    /// has gained, the given form counts as the best.
    fn try_variations(&mut self, source: LoopSource<'a>, form: BodyForm) -> Result<(), Failure> {
        let best_form = |planner: &Self| match planner.best_trial() {
            Some(best) => (best.posed.the_loop.source, best.posed.form),
            None => (source, form),
        };
        let tests_may_hinder = match self.best_trial() {
            Some(best) => best.tests > MANY_TESTS,
            None => self.to_beat == 0.0,
        };
        if tests_may_hinder {
            let (source, form) = best_form(self);
            self.try_form(source, BodyForm { tested: false, ..form })?;
        }

        let (source, form) = best_form(self);
        if !form.saves && may_save(self.context, source) && (0..BANKS).any(|bank| self.saving_may_help(bank)) {
            self.try_form(source, BodyForm { saves: true, ..form })?;
        }
        Ok(())
    }

    /// Whether saving frees more registers of the bank, and the best trial uses all that are free.
    fn saving_may_help(&self, bank: usize) -> bool {
        let env = self.context.env;
        let mut margin = Pressure::default();
        margin[bank] = 1;
        env.saving().capacity()[bank] > env.capacity()[bank]
            && self
                .best_trial()
                .is_none_or(|best| !best.posed.problem.search_leaving(margin).fits(&best.priced.schedule))
    }

    /// Completes the best trials.
    fn offers(mut self) -> Result<Vec<Rewrite>, Failure> {
        self.trials.sort_by(|one, other| other.merit.total_cmp(&one.merit));
        let finalists = self.context.budget.limits().finalists;
        let mut rewrites = Vec::new();
        let mut last = Declined::from(if self.fitted { Reason::NoGain } else { Reason::Registers });
        let mut tried = Vec::new();
        for trial in &self.trials {
            // One more than the finalists may be tried, to make up for a failure.
            if rewrites.len() == finalists || tried.len() > finalists {
                break;
            }
            // Two forms that came to the same will do so again.
            let outcome = (trial.posed.form, trial.priced.schedule.stages(), &trial.priced.cycles);
            let is_hopeless = self.hope(&trial.posed, trial.stages) <= self.best_merit(&rewrites).max(self.to_beat);
            if is_hopeless || tried.contains(&outcome) {
                continue;
            }
            tried.push(outcome);
            match self.complete(trial).unless_bug()? {
                Ok(rewrite) => rewrites.push(rewrite),
                Err(declined) => last = declined,
            }
        }
        if rewrites.is_empty() { Err(last.into()) } else { Ok(rewrites) }
    }

    /// Searches on from a trial, and builds what that finds. Each run of the annealer has a seed of its own.
    fn complete(&self, trial: &AnnealingTrial) -> Result<Rewrite, Failure> {
        let posed = &trial.posed;
        let search = posed.problem.search();
        let how = Annealing { seed: 1, ..posed.annealing(trial.stages) };
        let floors = search.floors();
        let mut kernel = trial.priced.clone();
        if kernel.cycles != floors {
            self.context.tell(format_args!("{} cycles, annealing x{} further", kernel.cycles[0], posed.form.unroll));
            if let Some(annealed) = search.annealed(&kernel.schedule, how)
                && annealed.score() <= kernel.score()
            {
                kernel = annealed;
            }
        }

        let mut least = floors[0];
        if self.context.budget.solves() {
            let solved = solve(self.context, &search, kernel, how, posed.most_stages());
            kernel = solved.best;
            if solved.is_unbeaten {
                least = kernel.cycles[0];
            }
        }

        // A kernel that fits by count may still have no colouring. Then others like it are tried, with more room.
        let reshuffled = |seed: u64, margin: Pressure| {
            let how = Annealing { moves: how.moves / TRIAL_FRACTION, seed, gentle: true, ..how };
            posed.problem.search_leaving(margin).reshuffled(&kernel.schedule, how)
        };
        let roomier = (2..).zip(REGISTER_MARGINS).filter_map(|(seed, margin)| reshuffled(seed, margin));
        let mut best = posed.build(std::iter::once(kernel.clone()).chain(roomier))?;

        // Kernels of one speed differ in their prologs, their overlap tests and the moves around them.
        for seed in (10..).take(self.context.budget.limits().equals) {
            if let Some(equal) = reshuffled(seed, Pressure::default())
                && equal.score() <= kernel.score()
                && let Ok(other) = posed.build(std::iter::once(equal)).unless_bug()?
                && other.summary.gain > best.summary.gain
            {
                best = other;
            }
        }
        best.summary.optimal = posed.is_optimal(&best, least);
        Ok(best)
    }
}
