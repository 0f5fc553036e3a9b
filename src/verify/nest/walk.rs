//! Runs the blocks of either program, along the one way that the knowledge allows.

use super::access::{NestWorld, SlotsOnly};
use super::frame::FrameWords;
use super::ledger::Ledger;
use super::memory::SharedMemory;
use super::values::Undecided;
use super::{Halt, NestProver, out_of_fuel};
use crate::machine::Register;
use crate::verify::code::blocks::{CheckedStep, Code, End};
use crate::verify::execution::borrow::Borrowed;
use crate::verify::execution::register_state::RegisterState;
use crate::verify::logic::{TermComparison, TermId};
use crate::verify::verdict::Finding;

/// The second program, or one lane of the first.
#[derive(Clone)]
pub struct Runner {
    pub side: RegisterState,
    /// Only the second program borrows any.
    pub borrowed: Option<Borrowed>,
    pub frame: FrameWords,
    pub block: usize,
    /// How many steps of the block it has run.
    pub steps: usize,
    /// It stands before the branch at the end of the block.
    pub has_run: bool,
    /// The block that it has come from.
    pub previous: Option<usize>,
    /// Within an arm of a branch on data: what holds there.
    pub guard: Option<TermId>,
}

/// A lane of the first program by its number, or with `None` the second program.
pub type Who = Option<usize>;

#[derive(Clone)]
pub struct NestState {
    pub leader: Runner,
    /// Trips of the first program that run side by side, the earliest first.
    pub lanes: Vec<Runner>,
    pub memory: SharedMemory,
    pub ledger: Ledger,
    /// How many branches on data are waiting for their ways to meet.
    pub forks: u8,
    /// The header of the first program's innermost loop whose trip is under way in an induction.
    pub scope: Option<usize>,
}

/// Where a program keeps a variable.
#[derive(Clone, Copy, PartialEq)]
pub enum StateVariable {
    Unit(Register),
    /// Of the room that is borrowed, by its offset and its size.
    Borrowed(i128, u32),
    /// Of the private frame, by its offset.
    Frame(i128),
}

impl Runner {
    pub fn at(block: usize, side: RegisterState, frame: FrameWords) -> Runner {
        Runner { side, frame, borrowed: None, block, steps: 0, has_run: false, previous: None, guard: None }
    }

    /// The variables that lie on the stack.
    pub fn slots(&self) -> impl Iterator<Item = StateVariable> {
        let borrowed = self
            .borrowed
            .iter()
            .flat_map(|room| &room.slots)
            .map(|(&offset, slot)| StateVariable::Borrowed(offset, slot.0));
        borrowed.chain(self.frame.0.keys().copied().map(StateVariable::Frame))
    }

    pub fn get(&self, variable: StateVariable) -> Option<TermId> {
        match variable {
            StateVariable::Unit(unit) => Some(self.side[unit]),
            StateVariable::Frame(offset) => self.frame.0.get(&offset).copied(),
            StateVariable::Borrowed(offset, size) => {
                self.borrowed.as_ref()?.slots.get(&offset).filter(|slot| slot.0 == size).map(|slot| slot.1)
            }
        }
    }

    pub fn set(&mut self, variable: StateVariable, term: TermId) {
        match (variable, &mut self.borrowed) {
            (StateVariable::Unit(unit), _) => self.side[unit] = term,
            (StateVariable::Frame(offset), _) => _ = self.frame.0.insert(offset, term),
            (StateVariable::Borrowed(offset, size), Some(room)) => _ = room.slots.insert(offset, (size, term)),
            (StateVariable::Borrowed(..), None) => {}
        }
    }
}

impl NestState {
    pub fn runner(&self, who: Who) -> &Runner {
        who.map_or(&self.leader, |lane| &self.lanes[lane])
    }

    pub fn runner_mut(&mut self, who: Who) -> &mut Runner {
        who.map_or(&mut self.leader, |lane| &mut self.lanes[lane])
    }
}

impl Code<'_> {
    /// If the block's branch may leave the loop: whether it is taken to stay there.
    pub fn stays_if_taken(&self, header: usize, block: usize) -> Option<bool> {
        let End::Branch { ways, .. } = &self.blocks[block].end else { return None };
        let [taken, otherwise] = ways.map(|to| self.graph.contains(header, to));
        (taken != otherwise).then_some(taken)
    }
}

impl<'a> NestProver<'_, 'a> {
    pub(super) fn code(&self, who: Who) -> &'a Code<'a> {
        if who.is_some() { self.prover.before } else { self.prover.after }
    }

    /// Says what keeps the end of a runner's block from being proved.
    pub(super) fn stuck(&self, state: &NestState, who: Who, what: &str) -> Halt {
        let code = self.code(who);
        Finding::no_proof(format!("{} {what}", code.text.quote(code.blocks[state.runner(who).block].last))).into()
    }

    pub(super) fn burn(&mut self, steps: usize) -> Result<(), Halt> {
        if self.arithmetic.burn(steps) { Ok(()) } else { Err(out_of_fuel().into()) }
    }

    pub(super) fn run_block(&mut self, state: &mut NestState, who: Who) -> Result<(), Halt> {
        self.burn(1)?;
        while !state.runner(who).has_run {
            self.run_next_step(state, who)?;
        }
        Ok(())
    }

    /// The runner is not yet at the end of its block.
    fn run_next_step(&mut self, state: &mut NestState, who: Who) -> Result<(), Halt> {
        let code = self.code(who);
        let Runner { block, steps, .. } = *state.runner(who);
        let all = &code.blocks[block].steps;
        if let Some(step) = all.get(steps) {
            self.burn(1)?;
            let fault = |what: &str| Finding::no_proof(format!("{} {what}", code.text.quote(step.at)));
            self.run_step(state, who, step).map_err(fault)?;
        }
        let runner = state.runner_mut(who);
        runner.steps += 1;
        runner.has_run = runner.steps >= all.len();
        Ok(())
    }

    /// Takes a lane from a header past its first store, if no loop comes before that. Says whether it has.
    ///
    /// A load has no value while it may meet a store that only one program has made. So where a trip loads what it may
    /// have stored, the lanes store first, and the second program catches up with them.
    pub(super) fn run_ahead(&mut self, state: &mut NestState, lane: usize) -> bool {
        let code = self.prover.before;
        let header = state.lanes[lane].block;
        let mut ahead = state.clone();
        while ahead.ledger.stored_classes(state.ledger.mark()).is_empty() {
            let Runner { block, has_run, previous, .. } = ahead.lanes[lane];
            let has_moved = previous != state.lanes[lane].previous;
            if has_moved && code.graph.is_header(block) || code.stays_if_taken(header, block).is_some() {
                return false;
            }
            let outcome =
                if has_run { self.advance(&mut ahead, Some(lane)) } else { self.run_next_step(&mut ahead, Some(lane)) };
            if outcome.is_err() {
                return false;
            }
        }
        *state = ahead;
        true
    }

    fn run_step(&mut self, state: &mut NestState, who: Who, step: &CheckedStep) -> Result<(), &'static str> {
        let (logic, context) = (&mut *self.prover.logic, self.prover.context);
        let isa = context.isa;
        let NestState { leader, lanes, memory, ledger, .. } = state;
        let Runner { side, borrowed, frame, guard, block, .. } = who.map_or(leader, |lane| &mut lanes[lane]);

        if step.action.sets_tail.is_some() {
            return Err("changes tail predication within a nest");
        }

        let moves_stack = step.action.writes.touches(isa.stack);
        if who.is_none() && (moves_stack || borrowed.is_some()) && context.may_borrow {
            let frame = self.prover.after.program.frames.at(step.at);
            let room = borrowed.get_or_insert(Borrowed { base: side[isa.stack], frame, slots: Default::default() });
            room.check_frame(logic, self.prover.after.program, side[isa.stack], step)?;
        }
        let arithmetic = &mut self.arithmetic;
        let mut world = NestWorld {
            context,
            arithmetic,
            memory,
            ledger,
            borrowed: borrowed.as_mut(),
            frame,
            lane: who,
            block: *block,
            step,
            guard: *guard,
        };
        side.run(logic, context, &mut world, step)?;
        if moves_stack
            && let Some(room) = borrowed
            && !room.resize((logic, isa), side[isa.stack])?
        {
            *borrowed = None;
        }
        Ok(())
    }

    /// When the branch at the end of a runner's block is taken.
    pub(super) fn taken(&mut self, code: &Code, runner: &Runner) -> Option<TermComparison> {
        let End::Branch { test, tested, starts: None, .. } = code.blocks[runner.block].end else { return None };
        runner.side.taken(self.prover.logic, self.prover.context, test, tested)
    }

    /// Two cases if the question is one of invariants, and else the failure.
    pub(super) fn undecided(&self, Undecided(claim): Undecided, failure: Halt) -> Halt {
        if self.arithmetic.is_invariant(&claim) { Halt::Cases(claim) } else { failure }
    }

    /// Goes one way from a block that ends in a jump or a branch.
    pub(super) fn go(&mut self, code: &Code, runner: &mut Runner, is_taken: bool) {
        let block = &code.blocks[runner.block];
        runner.side.branch(self.prover.logic, self.prover.context, &block.end, is_taken);
        runner.previous = Some(runner.block);
        runner.block = block.successors()[usize::from(!is_taken)];
        runner.steps = 0;
        runner.has_run = false;
    }

    /// On to the start of the next block, or of that in which the two ways of a branch on data meet.
    pub(super) fn advance(&mut self, state: &mut NestState, who: Who) -> Result<(), Halt> {
        self.run_block(state, who)?;
        let (code, runner) = (self.code(who), state.runner(who));
        let is_taken = match self.taken(code, runner) {
            None if matches!(code.blocks[runner.block].end, End::Jump(_)) => true,
            None => return Err(self.stuck(state, who, "cannot be followed within a nest")),
            Some(taken) => match self.arithmetic.decide(self.prover.logic, taken) {
                Ok(is_taken) => is_taken,
                Err(Undecided(claim)) if self.arithmetic.is_invariant(&claim) => return Err(Halt::Cases(claim)),
                Err(_) => return self.go_both_ways(state, who, taken),
            },
        };
        self.go(code, state.runner_mut(who), is_taken);
        Ok(())
    }

    /// From the header of a loop to the first branch that may leave it. The second program takes each loop on the way
    /// by induction, and the first one trip by trip.
    pub(super) fn run_to_exit(&mut self, state: &mut NestState, who: Who, header: usize) -> Result<(), Halt> {
        let code = self.code(who);
        loop {
            let Runner { block, has_run, .. } = *state.runner(who);
            if who.is_none() && block != header && code.graph.is_header(block) && !has_run {
                self.induct(state)?;
            } else if code.stays_if_taken(header, block).is_some() {
                return self.run_block(state, who);
            } else {
                self.advance(state, who)?;
            }
            let Runner { block, has_run, .. } = *state.runner(who);
            if block == header && !has_run || !code.graph.contains(header, block) {
                return Err(self.stuck(state, who, "is in a loop whose trips do not all test their count"));
            }
        }
    }

    /// From that branch on to the header. Unless `is_forced`, the knowledge has to show that the loop goes on.
    pub(super) fn go_round(
        &mut self,
        state: &mut NestState,
        who: Who,
        header: usize,
        is_forced: bool,
    ) -> Result<(), Halt> {
        let code = self.code(who);
        if let Some(is_taken) = code.stays_if_taken(header, state.runner(who).block).filter(|_| is_forced) {
            self.go(code, state.runner_mut(who), is_taken);
        }
        while state.runner(who).block != header || state.runner(who).has_run {
            self.advance(state, who)?;
            if !code.graph.contains(header, state.runner(who).block) {
                return Err(self.stuck(state, who, "is reached too early"));
            }
        }
        Ok(())
    }

    /// Runs a block for its integers alone, in a world of which nothing is known.
    pub(super) fn skim(&mut self, code: &Code, runner: &mut Runner) -> Option<()> {
        let isa = self.prover.context.isa;
        self.burn(1).ok()?;
        let has_slots = runner.borrowed.is_some() || !runner.frame.0.is_empty() || runner.previous.is_none();
        let matters = |step: &&CheckedStep| {
            !(step.action.writes - isa.vectors).is_empty() || has_slots && step.action.writes.is_empty()
        };
        for step in code.blocks[runner.block].steps.iter().filter(matters) {
            self.burn(1).ok()?;
            let mut world = SlotsOnly {
                context: self.prover.context,
                frame: &mut runner.frame,
                borrowed: runner.borrowed.as_mut(),
            };
            _ = runner.side.run(self.prover.logic, self.prover.context, &mut world, step);
        }
        runner.has_run = true;
        Some(())
    }
}
