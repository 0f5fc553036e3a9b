//! Guesses how many trips a loop has left, and what its integers gain in each. Nothing here has to be right.

use rustc_hash::FxHashMap;

use super::arithmetic::Variability;
use super::number::Number;
use super::walk::{Runner, StateVariable};
use super::{Halt, NestProver};
use crate::ir::Predicate;
use crate::verify::code::blocks::{Code, End};
use crate::verify::execution::register_state::EVERY_UNIT;
use crate::verify::logic::TermComparison;

pub struct Forecast {
    pub trips: Number,
    /// Each with its width.
    steps: Vec<(StateVariable, (Number, u8))>,
    /// What else the loop writes.
    pub unknown: Vec<StateVariable>,
}

impl Forecast {
    /// The same, with nothing known of these variables.
    pub fn without(&self, variables: &[StateVariable]) -> Forecast {
        let mut steps = self.steps.clone();
        steps.retain(|step| !variables.contains(&step.0));
        Forecast { trips: self.trips.clone(), steps, unknown: [&self.unknown, variables].concat() }
    }
}

/// Which way each branch has gone.
#[derive(Default)]
struct Route {
    ways: FxHashMap<usize, bool>,
    /// A second trip need not exist, so the knowledge may not decide its branches.
    is_repeated: bool,
}

/// `None` where there is no guess, and a halt where one needs two cases.
type Guessed<T> = Result<Option<T>, Halt>;

impl NestProver<'_, '_> {
    /// For a runner at the header of a loop.
    pub(super) fn forecast(&mut self, code: &Code, start: &Runner) -> Guessed<Forecast> {
        self.forecast_on(code, start, &mut Route::default())
    }

    /// The registers so many trips later. Of those that the loop writes, all are unknown but the integers with a step.
    pub(super) fn foreseen(&mut self, start: &Runner, forecast: &Forecast, trips: &Number) -> Runner {
        let mut later = start.clone();
        for &variable in &forecast.unknown {
            match variable {
                StateVariable::Unit(unit) => later.side.forget(self.prover.logic, unit.units()),
                _ => later.set(variable, self.prover.logic.symbol()),
            }
        }
        for (variable, step) in &forecast.steps {
            if let Some(first) = start.get(*variable) {
                later.set(*variable, self.arithmetic.stepped(self.prover.logic, first, step, trips));
            }
        }
        later
    }

    fn forecast_on(&mut self, code: &Code, start: &Runner, route: &mut Route) -> Guessed<Forecast> {
        let header = start.block;
        let mut runner = start.clone();
        let Some(first) = self.skim_to_exit(code, &mut runner, header, route)? else { return Ok(None) };
        let Some(()) = self.skim_round(code, &mut runner, header) else { return Ok(None) };
        let varying = code.written_in(header) & code.blocks[header].live_in & self.prover.context.isa.integers;
        let slots: Vec<StateVariable> = start.slots().filter(|&slot| start.get(slot) != runner.get(slot)).collect();
        let mut step_of = |variable: StateVariable| {
            Some((
                variable,
                self.arithmetic.step_between(self.prover.logic, start.get(variable)?, runner.get(variable)?)?,
            ))
        };
        let steps: Vec<_> =
            varying.iter().map(StateVariable::Unit).chain(slots.iter().copied()).filter_map(&mut step_of).collect();
        let written = (code.written_in(header) & EVERY_UNIT).iter().map(StateVariable::Unit).chain(slots);
        let unknown = written.filter(|&variable| steps.iter().all(|step| step.0 != variable)).collect();

        let was_repeated = std::mem::replace(&mut route.is_repeated, true);
        let second = self.skim_to_exit(code, &mut runner, header, route);
        route.is_repeated = was_repeated;
        Ok(second?.and_then(|second| self.trips(first, second)).map(|trips| Forecast { trips, steps, unknown }))
    }

    /// Of a loop that goes on while these hold, in its first trip and in its second.
    fn trips(&mut self, first: TermComparison, second: TermComparison) -> Option<Number> {
        use Predicate::*;
        let TermComparison { predicate, width, sides } = first;
        let values = self.arithmetic.values(self.prover.logic, [sides[0], sides[1], second.sides[0], second.sides[1]]);
        let [gap, next] = [0, 2].map(|at| self.arithmetic.modular(&values[at].minus(&values[at + 1]), width));
        let slope = self.arithmetic.modular(&next.minus(&gap), width);
        let slope = match slope.as_constant() {
            None => return Some(self.arithmetic.quotient_by(&slope, &gap)?.offset(1)),
            Some(0) => return None,
            Some(slope) => slope,
        };
        let distance = gap.times(-slope.signum());
        let span = match predicate {
            Eq => return None,
            Ne => distance,
            Ult | Ugt | Slt | Sgt => distance.offset(slope.abs() - 1),
            Ule | Uge | Sle | Sge => distance.offset(slope.abs()),
        };
        let is_index = self.arithmetic.variability(&span) < Variability::Data;
        Some(self.arithmetic.floor(&span, slope.abs()).filter(|_| is_index)?.offset(1))
    }

    /// Returns the test on which the loop goes on.
    fn skim_to_exit(
        &mut self,
        code: &Code,
        runner: &mut Runner,
        header: usize,
        route: &mut Route,
    ) -> Guessed<TermComparison> {
        loop {
            let block = runner.block;
            if block != header && code.graph.is_header(block) {
                let Some(()) = self.skim_loop(code, runner, route)? else { return Ok(None) };
            } else {
                let Some(()) = self.skim(code, runner) else { return Ok(None) };
                let is_taken = match (self.taken(code, runner), code.stays_if_taken(header, block)) {
                    (taken, Some(stays)) => return Ok(taken.map(|taken| taken.when(stays))),
                    (None, _) if matches!(code.blocks[block].end, End::Jump(_)) => true,
                    (None, _) => return Ok(None),
                    (Some(_), _) if route.is_repeated && route.ways.contains_key(&block) => route.ways[&block],
                    (Some(taken), _) => match self.arithmetic.decide(self.prover.logic, taken) {
                        Ok(is_taken) => is_taken,
                        Err(undecided) if self.arithmetic.is_invariant(&undecided.0) => {
                            return Err(Halt::Cases(undecided.0));
                        }
                        Err(_) => true,
                    },
                };
                route.ways.insert(block, is_taken);
                self.go(code, runner, is_taken);
            }
            if runner.block == header || !code.graph.contains(header, runner.block) {
                return Ok(None);
            }
        }
    }

    fn skim_round(&mut self, code: &Code, runner: &mut Runner, header: usize) -> Option<()> {
        self.go(code, runner, code.stays_if_taken(header, runner.block)?);
        while runner.block != header {
            let is_jump = matches!(code.blocks[runner.block].end, End::Jump(_));
            let is_taken = if is_jump { true } else { code.stays_if_taken(header, runner.block)? };
            self.skim(code, runner)?;
            self.go(code, runner, is_taken);
        }
        Some(())
    }

    /// From the header of an inner loop, by way of its last trip, to what follows it.
    fn skim_loop(&mut self, code: &Code, runner: &mut Runner, route: &mut Route) -> Guessed<()> {
        let header = runner.block;
        match self.forecast_on(code, runner, route)? {
            Some(forecast) => *runner = self.foreseen(runner, &forecast, &forecast.trips.clone().offset(-1)),
            None => runner.side.forget(self.prover.logic, code.written_in(header)),
        }

        let was_repeated = std::mem::replace(&mut route.is_repeated, true);
        let test = self.skim_to_exit(code, runner, header, route);
        route.is_repeated = was_repeated;
        let stays = test?.and(code.stays_if_taken(header, runner.block));
        Ok(stays.map(|stays| self.go(code, runner, !stays)))
    }
}
