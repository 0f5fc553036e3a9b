//! Runs the first program behind the second. The facts must decide its branches, and each of its events must be one that
//! waits, and free to come before those that wait longer.

use std::cell::OnceCell;
use std::rc::Rc;

use super::prover::Prover;
use super::roles::Roles;
use super::state::{Arrival, Overtaken, PendingEvent, State};
use super::stuck::Stuck;
use crate::ir::Predicate;
use crate::verify::code::blocks::End;
use crate::verify::execution::context::ProofContext;
use crate::verify::execution::event::{Event, EventKind, World};
use crate::verify::execution::order::Freedom;
use crate::verify::execution::survey::ExitSurvey;
use crate::verify::logic::{Logic, TermComparison, TermId, ValueNumber};
use crate::verify::verdict::{Finding, Promise};

/// How many blocks in a row it may run without an event.
pub const MOST_IDLE_BLOCKS: usize = 256;

struct Follower<'a> {
    context: &'a ProofContext<'a>,
    roles: Option<&'a Roles>,
    /// It would rather be stuck than take a load that is used otherwise, since the right one may be yet to come.
    is_choosy: bool,
    matches_oldest: bool,
    facts: &'a [ValueNumber],
    pending: &'a [PendingEvent],
    /// For each of them; `None` once it is matched.
    marks: Vec<Option<Overtaken>>,
}

impl Follower<'_> {
    fn waiting(&self) -> impl Iterator<Item = (usize, &PendingEvent)> {
        self.pending.iter().enumerate().filter(|(index, _)| self.marks[*index].is_some())
    }

    /// The waiting event that does the same, among those that are likely to have been made from this one or are not.
    fn find(&self, logic: &mut Logic, event: &Event, is_likely: bool) -> Option<usize> {
        let fits = |pending: &PendingEvent| self.roles.is_none_or(|roles| roles.is_likely(event.at, pending.event.at));
        let candidates = || self.waiting().filter(|it| fits(it.1) == is_likely);
        let is_same = |waiting: &Event| waiting.is_like(event, |one, other| logic.value(one) == logic.value(other));
        // Equal normal forms cost no reasoning, so those are looked for first.
        if !self.matches_oldest
            && let Some((index, _)) = candidates().find(|(_, waiting)| is_same(&waiting.event))
        {
            return Some(index);
        }
        // Each program knows which slots it has stored to by their addresses alone.
        let is_slot =
            event.address.is_some_and(|address| self.context.private_slot(logic, address, event.size).is_some());
        let mut is_equal = |it: &Event| {
            (!is_slot || place(logic, it) == place(logic, event))
                && it.is_like(event, |one, other| logic.are_equal(self.facts, one, other))
        };
        candidates().find(|(_, pending)| is_equal(&pending.event)).map(|(index, _)| index)
    }

    /// Checks that the waiting event at `index` may come before those that have waited longer, and after those that
    /// have overtaken it. `own` is that event, and `original` what it is in the first program.
    fn move_to_front(
        &mut self,
        logic: &mut Logic,
        index: usize,
        own: &Event,
        original: &Event,
    ) -> Result<(), Box<Stuck>> {
        let context = self.context;
        let freedom = context.freedom(logic, original);
        let is_repeated = self.pending[index].is_repeated;
        if freedom == Freedom::None && is_repeated {
            context.takes_loads_for_steady.set(false);
            return Err(Box::new(Stuck::Device(original.at)));
        }
        let is_device = freedom == Freedom::NoAlias && context.is_device(logic, own);
        let keeps_its_place = freedom == Freedom::None || is_device && own.kind == EventKind::Store;
        let overtaken = self.marks[index].unwrap_or(Overtaken::Never);
        if keeps_its_place && overtaken != Overtaken::Never || is_device && overtaken == Overtaken::ByDevice {
            return Err(Box::new(Stuck::Device(original.at)));
        }

        let mut has_moved = is_repeated || overtaken != Overtaken::Never;
        for (other, mark) in self.pending.iter().zip(&mut self.marks).take(index) {
            let Some(mark) = mark else { continue };
            let is_observed = context.is_observed(logic, &other.event);
            if keeps_its_place && is_observed {
                return Err(Box::new(Stuck::Device(original.at)));
            }
            let swaps_stores = freedom == Freedom::NoAlias && context.are_both_stores(logic, [own, &other.event]);
            if swaps_stores || !context.may_swap(logic, self.facts, own, Some(original.at), &other.event) {
                return Err(Box::new(Stuck::Order(original.clone(), other.event.at)));
            }
            // Whether the other may be passed shows only once it is matched too.
            if freedom != Freedom::Unobserved {
                *mark = (*mark).max(if is_device { Overtaken::ByDevice } else { Overtaken::ByAccess });
            }
            has_moved |= is_observed;
        }
        match freedom {
            Freedom::Ordinary(premise) if has_moved => context.rely_on(original.at, premise),
            Freedom::NoAlias if has_moved => context.rely_on(original.at, Promise::NoAlias.into()),
            _ => {}
        }
        Ok(())
    }
}

fn place(logic: &Logic, event: &Event) -> Option<ValueNumber> {
    event.address.map(|it| logic.value(it))
}

impl World for Follower<'_> {
    type Stop = Box<Stuck>;

    fn happen(&mut self, logic: &mut Logic, event: Event, _: u8) -> Result<TermId, Box<Stuck>> {
        let mut index = self.find(logic, &event, true);
        if index.is_none() && !self.is_choosy {
            index = self.find(logic, &event, false);
        }
        let Some(index) = index else {
            let akin = self.waiting().map(|(_, pending)| &pending.event).filter(|waiting| waiting.kind == event.kind);
            let nearest = akin
                .min_by_key(|waiting| (place(logic, waiting) != place(logic, &event), waiting.name != event.name))
                .cloned();
            return Err(Box::new(Stuck::Missing(event, nearest)));
        };
        let found = &self.pending[index];
        // Either program may show that an address is fixed.
        let own = Event { is_fixed: event.is_fixed || found.event.is_fixed, ..found.event.clone() };
        let result = found.result;
        self.move_to_front(logic, index, &own, &event)?;
        self.marks[index] = None;
        Ok(result)
    }

    fn knows(&mut self, logic: &mut Logic, condition: TermComparison) -> bool {
        logic.settle(self.facts, condition) == Some(true)
    }
}

/// Whether the condition holds on this path. The facts do not carry over from one unknown function to another with equal
/// arguments, so it is also compared with the last test that the second program has made, which holds like them.
fn outcome(logic: &mut Logic, state: &State, condition: TermComparison) -> Option<bool> {
    let settled = logic.settle(&state.facts, condition).or_else(|| {
        // A guard may speak of the same difference in its full width.
        let is_equality = matches!(condition.predicate, Predicate::Eq | Predicate::Ne);
        let claim = is_equality.then(|| logic.claim_of_equality(condition))?;
        (claim != logic.claim(condition)).then(|| logic.decide(&state.facts, &claim))?
    });
    settled.or_else(|| by_low_bits(logic, state, condition)).or_else(|| {
        let (last, _) = *state.tests.last()?;
        let holds = [true, false].into_iter().find(|&holds| condition.when(holds).predicate == last.predicate)?;
        let is_same = |side: usize| logic.are_equal(&state.facts, condition.sides[side], last.sides[side]);
        (condition.width == last.width && [1, 0].into_iter().all(is_same)).then_some(holds)
    })
}

/// Two values differ if their low bits do. The guard of a narrow counter speaks of those alone, while the extension in its
/// loop's test may have been found needless and dropped.
fn by_low_bits(logic: &mut Logic, state: &State, condition: TermComparison) -> Option<bool> {
    if !matches!(condition.predicate, Predicate::Eq | Predicate::Ne) {
        return None;
    }
    let differs = [8, 16].into_iter().filter(|&width| width < condition.width).any(|width| {
        let claim = logic.claim_of_equality(TermComparison { predicate: Predicate::Ne, width, ..condition });
        logic.decide(&state.facts, &claim) == Some(true)
    });
    differs.then_some(condition.predicate == Predicate::Ne)
}

/// How a block of the first program is run.
#[derive(Clone, Copy, PartialEq)]
enum Manner {
    /// With its branch, and with any events that fit.
    Whole,
    /// With its branch, and with no load that looks like another's.
    Choosy,
    /// Up to the opaque exit that ends it.
    ToOpaqueExit,
}

impl Prover<'_> {
    /// Adds what may be assumed of the loop that the first program came to last. Says whether there was anything.
    pub fn take_premises(&mut self, state: &mut State) -> bool {
        let Some(arrival) = state.arrival.take() else { return false };
        let survey = arrival.survey.get_or_init(|| {
            ExitSurvey::new(
                self.logic,
                self.context,
                self.before,
                arrival.header,
                &arrival.side,
                self.context.isa.vectors,
            )
        });
        let mut claims = survey.if_it_ends(self.logic);
        let known = state.facts.len();
        let said = self.context.program.scopes.annotations[self.before.blocks[arrival.header].last];
        if arrival.is_first
            && self.tactic.trusts_trips
            && let Some(trips) = self.context.options.min_trips.max(said.min_trips)
        {
            claims.extend(survey.if_it_makes(self.logic, trips));
            self.context.rely_on(self.before.blocks[arrival.header].last, Promise::MinTrips.into());
        }
        for claim in claims {
            self.logic.assume(&mut state.facts, claim);
        }
        state.facts.len() > known
    }

    pub fn note_arrival(&self, state: &mut State) {
        if self.before.graph.innermost[state.block] == Some(state.block) {
            state.arrival = Some(Rc::new(Arrival {
                header: state.block,
                side: state.before.clone(),
                is_first: state.is_entering,
                survey: OnceCell::new(),
            }));
        }
    }

    /// Runs its block. If it is stuck, the state is as it was. Returns what its branch found.
    fn try_block(&mut self, state: &mut State, manner: Manner) -> Result<Option<TermComparison>, Box<Stuck>> {
        let block = &self.before.blocks[state.block];
        let mut side = state.before.clone();
        let mut follower = Follower {
            context: self.context,
            roles: self.tactic.tells_roles.then(|| self.roles.get_or_init(|| Roles::new(self.before, self.after))),
            is_choosy: manner == Manner::Choosy,
            matches_oldest: self.tactic.matches_oldest,
            facts: &state.facts,
            pending: &state.pending,
            marks: state.pending.iter().map(|it| Some(it.overtaken)).collect(),
        };
        if manner != Manner::ToOpaqueExit && matches!(block.end, End::Opaque(_)) {
            return Err(Box::new(Stuck::AtOpaqueExit));
        }
        for step in &block.steps {
            side.run(self.logic, self.context, &mut follower, step)?;
        }
        let (to, found) = match &block.end {
            End::Opaque(_) => (state.block, None),
            End::Jump(to) => (*to, None),
            End::Branch { test, tested, ways, .. } => {
                let taken = side.taken(self.logic, self.context, *test, *tested);
                let decided = taken.and_then(|taken| Some((taken, outcome(self.logic, state, taken)?)));
                let (taken, is_taken) = decided.ok_or(Stuck::Branch(block.last))?;
                side.branch(self.logic, self.context, &block.end, is_taken);
                (ways[usize::from(!is_taken)], Some(taken.when(is_taken)))
            }
        };

        // The events that have been matched stop waiting.
        let mut marks = follower.marks.into_iter();
        state.pending.retain_mut(|waiting| {
            let Some(mark) = marks.next().flatten() else { return false };
            waiting.overtaken = mark;
            true
        });
        if self.before.forks_within_loop(state.block) {
            state.forks_ahead = state.forks_ahead.map(|forks| forks.saturating_sub(1));
        }
        state.is_entering = !self.before.graph.contains(to, state.block);
        state.before = side;
        state.block = to;
        state.progress += 1;
        if state.is_entering {
            self.note_arrival(state);
        }
        Ok(found)
    }

    pub fn follow_block(&mut self, state: &mut State) -> Result<Option<TermComparison>, Box<Stuck>> {
        self.follow_in(Manner::Whole, state)
    }

    fn follow_in(&mut self, manner: Manner, state: &mut State) -> Result<Option<TermComparison>, Box<Stuck>> {
        self.burn(self.before.blocks[state.block].steps.len() + 1);
        match self.try_block(state, manner) {
            Err(stuck) if !matches!(*stuck, Stuck::AtOpaqueExit) && self.take_premises(state) => {
                self.try_block(state, manner)
            }
            outcome => outcome,
        }
    }

    /// Runs up to the opaque exit that ends its path.
    pub fn follow_to_opaque_exit(&mut self, state: &mut State) -> Result<(), Finding> {
        for _ in 0..MOST_IDLE_BLOCKS * (1 + state.pending.len()) {
            match self.follow_block(state).map_err(|stuck| *stuck) {
                Ok(_) if self.fuel > 0 => {}
                Ok(_) => break,
                Err(Stuck::AtOpaqueExit) => {
                    return self
                        .try_block(state, Manner::ToOpaqueExit)
                        .map(drop)
                        .map_err(|stuck| self.explain(state, *stuck));
                }
                Err(stuck) => return Err(self.explain(state, stuck)),
            }
        }
        Err(Finding::no_proof(format!(
            "the code before goes on looping at line {}",
            self.before.line(self.before.blocks[state.block].first)
        )))
    }

    /// Runs as many whole iterations as the waiting events allow, and `idle` more if those have none.
    pub fn catch_up(&mut self, state: &mut State, mut idle: usize) {
        // An iteration counts as busy if it branches within the loop, or if merged paths have left it half done.
        let is_midway = self.before.graph.innermost[state.block].is_some_and(|header| header != state.block);
        let mut trial = state.clone();
        let mut counts = is_midway;
        let manner = if self.tactic.is_patient { Manner::Choosy } else { Manner::Whole };
        for _ in 0..MOST_IDLE_BLOCKS * (1 + state.pending.len()) {
            if self.must_wait(&trial) || self.fuel == 0 {
                return;
            }
            let from = trial.block;
            match self.follow_in(manner, &mut trial).map_err(|stuck| *stuck) {
                Ok(_) => {}
                Err(Stuck::AtOpaqueExit) => return,
                Err(stuck) => {
                    self.last_failure = Some((stuck, trial.facts));
                    return;
                }
            }
            counts |= self.before.forks_within_loop(from);
            if self.before.graph.is_header(trial.block) {
                let is_busy =
                    trial.is_entering || std::mem::take(&mut counts) || trial.pending.len() < state.pending.len();
                let Some(left) = idle.checked_sub(usize::from(!is_busy)) else { return };
                *state = trial.clone();
                idle = left;
            }
        }
    }
}
