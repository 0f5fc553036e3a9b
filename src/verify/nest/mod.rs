//! Proves a cut point at which the first program enters a loop nest, and the second some rearrangement of it.
//!
//! 1. Both run on terms, and integers are exact polynomials of strides, counts and counters (`arithmetic`). A branch on
//!    invariants that the knowledge leaves open makes two *cases* of the proof. The `arms` of a branch on data are
//!    merged, so within a case each program has one path.
//! 2. Each loop of the second program goes with a loop of the first, and is taken by induction (`induction`): a `shape`
//!    fits at trip 0, and at `k + 1` if it does at `k`. The last trip goes on to what follows.
//! 3. Where the second has jammed some trips, those of the first run side by side as *lanes*. That changes nothing if each
//!    lane ends with the registers that the next has started with, and those that meet in memory do so in order.
//! 4. Accesses are not matched one by one. Both read and write one `memory`, and in the end they agree on all of it.
//!    The `ledger` shows that the second touches only what the first does, and that the guards keep the arrays apart.
//!
//! So all the first program's accesses have to be ordinary. Counts, steps and shapes are guesses (`forecast`), and a bad
//! one loses a proof and never makes one.

mod access;
mod arithmetic;
mod arms;
mod division;
mod forecast;
mod frame;
mod induction;
mod learn;
mod ledger;
mod memory;
mod number;
mod shape;
mod signs;
mod values;
mod walk;

use super::execution::register_state::{EVERY_UNIT, RegisterState};
use super::logic::Facts;
use super::search::prover::{CutPoint, Prover};
use super::search::state::State;
use super::verdict::Finding;
use crate::isa::interface::TAIL_LANES;
use arithmetic::Arithmetic;
use frame::FrameWords;
use ledger::{Footprint, LedgerMark};
use number::Number;
use walk::{NestState, Runner};

/// How many instructions may be run, terms worked out and facts consulted for one nest: so many, and so many more for
/// each instruction that the function has gained, up to a limit.
const LEAST_FUEL: usize = 500_000;
const FUEL_PER_STEP: usize = 4_000;
const MOST_FUEL: usize = 12_000_000;
/// What a case costs besides, for the knowledge that it keeps.
const CASE_FUEL: usize = 200;
/// A larger constant may be an address, which has to be told from an offset.
const MOST_KNOWN_CONSTANT: i128 = 1 << 16;

enum Halt {
    Failed(Finding),
    /// The proof has to start again from outside the loops: once where this is negative, and once where it is not.
    Cases(Number),
}

impl From<Finding> for Halt {
    fn from(finding: Finding) -> Halt {
        Halt::Failed(finding)
    }
}

struct NestProver<'p, 'a> {
    prover: &'p mut Prover<'a>,
    arithmetic: Arithmetic,
    /// The header of the first program's outermost loop.
    root: usize,
    has_met_loop: bool,
    /// What the two programs start with.
    start: State,
}

/// Relies on the cut points at which the two programs meet again. `start` is their state at this one.
pub fn prove_nest(prover: &mut Prover, cut: CutPoint, start: State) -> Result<(), Finding> {
    let [before, after] =
        [prover.before, prover.after].map(|code| code.blocks.iter().map(|block| block.steps.len()).sum::<usize>());
    let fuel = MOST_FUEL.min(LEAST_FUEL + FUEL_PER_STEP * after.saturating_sub(before));
    let arithmetic = Arithmetic::new(prover.logic.word, fuel);
    let mut nest = NestProver { prover, arithmetic, root: cut.before, has_met_loop: false, start };
    let mut pending = vec![(nest.first_state(cut)?, nest.arithmetic.knowledge().clone())];
    // The first failure that finer cases may still do away with.
    let mut doubt: Option<Finding> = None;
    while let Some((mut state, knowledge)) = pending.pop() {
        nest.arithmetic.restore(knowledge);
        let outcome = nest.burn(CASE_FUEL).and_then(|()| nest.run_case(&mut state, cut));
        let wanted = nest.arithmetic.wanted_cases.take().filter(|_| nest.arithmetic.burn(0));
        let claim = match outcome.map_err(|halt| wanted.map_or(halt, Halt::Cases)) {
            Ok(()) => continue,
            Err(Halt::Cases(claim)) => claim,
            Err(Halt::Failed(_)) if nest.burn(0).is_err() => return Err(doubt.unwrap_or_else(out_of_fuel)),
            Err(Halt::Failed(_)) if nest.arithmetic.knowledge().is_impossible => continue,
            Err(Halt::Failed(finding)) => {
                let Some(claim) = nest.arithmetic.open_question() else { return Err(finding) };
                doubt.get_or_insert(finding);
                claim
            }
        };
        let known = nest.arithmetic.knowledge().clone();
        for claim in [claim.negated(), claim] {
            nest.arithmetic.restore(known.clone());
            nest.arithmetic.assume(claim);
            if !nest.arithmetic.knowledge().is_impossible {
                pending.push((state.clone(), nest.arithmetic.knowledge().clone()));
            }
        }
    }
    // Up to a loop that both have, the other tactics know better.
    if nest.has_met_loop || nest.prover.before.graph.innermost[cut.before].is_none() {
        Ok(())
    } else {
        Err(Finding::no_proof("the code after has no new loop".into()))
    }
}

fn out_of_fuel() -> Finding {
    Finding::past_limit("a nest has too many cases".into())
}

impl NestProver<'_, '_> {
    /// Of each integer only its range is kept, so that each pointer has a class of its own.
    fn first_state(&mut self, cut: CutPoint) -> Result<NestState, Finding> {
        let (logic, context) = (&mut *self.prover.logic, self.prover.context);
        let State { mut before, mut after, facts, .. } = self.start.clone();
        if logic.form(before[TAIL_LANES]).as_constant() != Some(0) {
            return Err(Finding::no_proof("a nest is entered under tail predication".into()));
        }
        for unit in (self.prover.before.blocks[cut.before].live_in & context.isa.integers).iter() {
            let term = before[unit];
            if unit == context.isa.stack || context.isa.frame.touches(unit) && context.is_on_stack(logic, term) {
                continue;
            }
            let (least, most) = logic.bounds(&facts, &logic.form(term).clone());
            let range = (least.max(0), most.min(logic.most(term)));
            let number =
                self.arithmetic.between(if range.0 > MOST_KNOWN_CONSTANT { (0, logic.all_ones()) } else { range });
            before[unit] = self.arithmetic.term_for(logic, number);
            after[unit] = before[unit];
        }
        let frame = self.stored_words(&before);
        self.arithmetic.first_own = Some(self.prover.logic.symbol());

        Ok(NestState {
            leader: Runner::at(cut.after, after, frame.clone()),
            lanes: vec![Runner::at(cut.before, before, frame)],
            memory: Default::default(),
            ledger: Default::default(),
            forks: 0,
            scope: None,
        })
    }

    /// The words of the frame that the first program's nest seems to store to, each with an unknown invariant.
    fn stored_words(&mut self, side: &RegisterState) -> FrameWords {
        let (before, context) = (self.prover.before, self.prover.context);
        let mut frame = FrameWords::default();
        let root = self.root;
        for block in (0..before.blocks.len()).filter(|&block| before.graph.contains(root, block)) {
            let mut probe = Runner::at(block, side.clone(), frame);
            self.skim(before, &mut probe);
            frame = probe.frame;
        }
        // No two overlap, and none lies where the second program may save registers.
        let logic = &mut *self.prover.logic;
        let top = context.private_slot(logic, side[context.isa.stack], 0).map_or(i128::MAX, |top| top.start);
        frame.0.retain(|&offset, _| offset >= top && offset % i128::from(logic.word / 8) == 0);
        for word in frame.0.values_mut() {
            let number = self.arithmetic.between((0, logic.all_ones()));
            *word = self.arithmetic.term_for(logic, number);
        }
        frame
    }

    /// Runs on to a cut point. After a halt, the state is the last one outside the loops.
    fn run_case(&mut self, state: &mut NestState, cut: CutPoint) -> Result<(), Halt> {
        loop {
            let Runner { block, has_run, previous, .. } = state.leader;
            let mut next = state.clone();
            if !has_run && previous.is_some() && self.joins_cut_point(&mut next, cut)? {
                return Ok(());
            }
            if self.prover.after.graph.is_header(block) && !has_run {
                self.induct(&mut next)?;
            } else {
                self.advance(&mut next, None)?;
            }
            // What has been made of a division that had no result must not last.
            if let Some(claim) = self.arithmetic.wanted_cases.take() {
                return Err(Halt::Cases(claim));
            }
            *state = next;
        }
    }

    /// Ends a case where the second program has a label of the first, or goes back into its loop, or on after that.
    fn joins_cut_point(&mut self, state: &mut NestState, cut: CutPoint) -> Result<bool, Halt> {
        let (before, after) = (self.prover.before, self.prover.after);
        let at = state.leader.block;
        let namesake = self.prover.namesakes[at];
        let is_header = after.graph.is_header(at);
        if namesake.is_none()
            && (state.leader.borrowed.is_some() || !is_header && after.graph.predecessors[at].len() < 2)
        {
            return Ok(false);
        }
        while state.lanes[0].has_run
            || namesake.map_or(
                state.lanes[0].block != self.root && before.graph.contains(self.root, state.lanes[0].block),
                |goal| goal != state.lanes[0].block,
            )
        {
            self.advance(state, Some(0))?;
        }

        let lane = &state.lanes[0];
        let is_entering = lane.previous.is_none_or(|previous| !before.graph.contains(lane.block, previous));
        let next = self.prover.cut_point(lane.block, at, is_entering);
        let has_moved = lane.previous.is_some() || self.prover.climbs(cut.after, at);
        let is_likely =
            namesake.is_some() || is_header == (lane.block == self.root) && self.prover.needs_no_more(lane.block, at);
        if !has_moved || !is_likely {
            return Ok(false);
        }
        match self.agree(state).and_then(|()| self.require_matched_deeds(state, LedgerMark::default())) {
            Err(halt) if namesake.is_some() => return Err(halt),
            Err(_) => return Ok(false),
            Ok(()) => {}
        }
        self.require_apart(state, LedgerMark::default(), |one: &Footprint, other: &Footprint| {
            one.class != other.class
        })?;
        if namesake.is_none() && is_header && self.prover.relies_on_copy(next) {
            return Ok(true);
        }
        // The original nest still has the labels of its inner loops, and a single loop its length.
        let has_label = |block: usize| after.graph.contains(at, block) && self.prover.namesakes[block].is_some();
        let has_length = before.steps_in(self.root).count() == after.steps_in(at).count();
        let is_single = before.graph.innermost[self.root].is_some() && self.prover.is_likely(self.root, at);
        let is_original = (0..after.blocks.len()).any(has_label) || is_single && has_length;
        if is_header && !is_original {
            return Ok(false);
        }
        if namesake.is_some() || is_header {
            self.prover.require(next.before, next.after, is_entering);
            return Ok(true);
        }
        Ok(self.prover.relies_on(next, false))
    }

    fn agree(&mut self, state: &NestState) -> Result<(), Halt> {
        let (lane, leader) = (&state.lanes[0], &state.leader);
        let logic = &*self.prover.logic;
        let mut words = lane.frame.0.values().zip(leader.frame.0.values());
        let is_same_frame = words.all(|(&one, &other)| self.arithmetic.are_equal(logic, one, other));
        if !is_same_frame || !state.memory.is_agreed(logic, &mut self.arithmetic) {
            let line = self.prover.after.line(self.prover.after.blocks[leader.block].first);
            return Err(Finding::differs(format!("memory is not the same at line {line} after")).into());
        }
        let (before, mut after) = (lane.side.clone(), leader.side.clone());
        let live = self.prover.before.blocks[lane.block].live_in;
        for unit in ((live | self.prover.kept) & EVERY_UNIT).iter() {
            if self.arithmetic.are_equal(self.prover.logic, before[unit], after[unit]) {
                after[unit] = before[unit];
            }
        }
        let both =
            State { before, after, borrowed: leader.borrowed.clone(), facts: Facts::new(), ..self.start.clone() };
        Ok(self.prover.agree_at_blocks(&both, lane.block, leader.block)?)
    }
}
