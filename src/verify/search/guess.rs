//! The step of the induction: a pattern and invariants hold on the way into a loop, and again after any trip.

use rustc_hash::FxHashSet;

use super::explore::Paths;
use super::pattern::{Instance, Lessons, Pattern, have_same_layout};
use super::prover::Prover;
use super::state::State;
use crate::verify::execution::survey::{Countdown, ExitSurvey};
use crate::verify::logic::{LinearForm, Logic, TermComparison};
use crate::verify::verdict::Finding;

/// How often a guess is weakened and tried again.
const MOST_TRIES: usize = 8;

/// What may hold at the header, besides the pattern.
#[derive(Clone)]
enum Invariant {
    /// `slack - step * k` is not negative: a counter has not gone past its bound.
    Slack(LinearForm, i128),
    /// A test that the second program has made, and that the first may have yet to.
    Passed(TermComparison),
}

impl Invariant {
    /// What it says of the pattern, or of an instance with `0` or `k + 1` for `k`.
    fn claim(&self, logic: &mut Logic, pattern: &Pattern, instance: Option<&mut Instance>) -> LinearForm {
        match (self, instance) {
            (Invariant::Slack(slack, step), instance) => {
                let trips = logic.form(pattern.trips).clone();
                // A term for `k + 1` wraps at the word, and the count does not.
                let count = match instance.map(|it| it.of(logic, pattern.trips)) {
                    None => trips,
                    Some(count) if logic.form(count).terms.is_empty() => LinearForm::constant(0),
                    Some(_) => trips.offset(1),
                };
                slack.clone().plus(&count, -step)
            }
            (Invariant::Passed(condition), None) => logic.claim(*condition),
            (Invariant::Passed(condition), Some(instance)) => {
                let condition = instance.condition(logic, *condition);
                logic.claim(condition)
            }
        }
    }
}

enum Outcome {
    /// The ways out.
    Holds(Paths),
    /// The guess is better now.
    Retry,
    Fails,
}

pub struct Guess<'a> {
    pub header: usize,
    /// The states at the header, a trip apart.
    pub samples: [&'a State; 2],
    /// How many of the first sample's tests were made in the loop.
    pub tests: usize,
    /// How many iterations without an event a trip stands for.
    pub idle: usize,
    /// See [`Pattern::new`].
    pub is_deep: bool,
}

impl Prover<'_> {
    /// The ways out of the loop from any trip, if the guess holds or can be weakened until it does.
    pub fn check_guess(&mut self, guess: &Guess) -> Result<Option<Paths>, Finding> {
        let mut lessons = Lessons::default();
        // The numbers of the invariants that do not hold.
        let mut dropped = FxHashSet::default();
        for _ in 0..MOST_TRIES {
            match self.try_guess(guess, &mut lessons, &mut dropped)? {
                Outcome::Holds(out) => return Ok(Some(out)),
                Outcome::Retry => {}
                Outcome::Fails => break,
            }
        }
        Ok(None)
    }

    fn invariants(&mut self, pattern: &mut Pattern, guess: &Guess, lessons: &Lessons) -> Vec<Invariant> {
        let [first, second] = guess.samples;
        let mut all = Vec::new();
        let survey =
            ExitSurvey::new(self.logic, self.context, self.after, guess.header, &first.after, Default::default());
        let exits: Vec<Countdown> = survey.exits.into_iter().flatten().collect();
        for (index, &countdown) in exits.iter().enumerate() {
            // Of the copies of one exit in an unrolled loop, those in the middle add nothing but crowd out other facts.
            let is_copy = |other: &Countdown| other.is_like(self.logic, countdown);
            if exits[..index].iter().any(is_copy) && exits[index + 1..].iter().any(is_copy) {
                continue;
            }
            all.extend(countdown.slack(self.logic).map(|(slack, step)| Invariant::Slack(slack.offset(step), step)));
        }
        // With no counter to go by, the tests may be ahead of the events.
        let is_behind = !first.pending.is_empty() || guess.idle > 0 || all.is_empty();
        let recent = first.tests.iter().rev().take(if is_behind { guess.tests } else { 0 }).filter(|test| test.1);
        for (&(one, _), &(other, _)) in recent.zip(second.tests.iter().rev().filter(|test| test.1)) {
            let sides = [0, 1].map(|side| pattern.guess(self.logic, [one.sides[side], other.sides[side]], lessons, 0));
            all.push(Invariant::Passed(TermComparison { sides, ..one }));
        }
        all
    }

    fn try_guess(
        &mut self,
        guess: &Guess,
        lessons: &mut Lessons,
        dropped: &mut FxHashSet<usize>,
    ) -> Result<Outcome, Finding> {
        let first = guess.samples[0];
        let live = [self.before.blocks[first.block].live_in, self.after.blocks[guess.header].live_in]
            .map(|units| units | self.kept);
        let live = [live[0], live[1] | (live[0] - self.after.written_in(guess.header))];
        let mut pattern = Pattern::new(self.logic, guess.samples, live, lessons, guess.is_deep);
        let mut invariants: Vec<(usize, Invariant)> =
            self.invariants(&mut pattern, guess, lessons).into_iter().enumerate().collect();

        // The base case: the first sample fits with 0 for `k`. Invariants that do not hold there are left out.
        let zero = self.logic.constant(0);
        let next = self.logic.combine(&[(pattern.trips, 1)], 1);
        let Some(mut instance) = pattern.fit(self.logic, first, zero, lessons) else { return Ok(Outcome::Fails) };
        invariants.retain(|(index, invariant)| {
            let claim = invariant.claim(self.logic, &pattern, Some(&mut instance));
            !dropped.contains(index) && self.logic.decide(&first.facts, &claim) == Some(true)
        });

        // The step: one trip from the pattern, and each way round must fit with `k + 1`.
        let mut state = pattern.state.clone();
        for (_, invariant) in &invariants {
            let claim = invariant.claim(self.logic, &pattern, None);
            self.logic.assume(&mut state.facts, claim);
        }
        let (back, mut out) = match self.trip(guess.header, state) {
            Ok(both) => both,
            // Under a wrong pattern the first program is stuck, and the paths do not merge. The next may be right.
            Err(_) if self.fuel > 0 && !self.is_in_vain() => return Ok(Outcome::Fails),
            Err(finding) => return Err(finding),
        };
        let known = lessons.count + dropped.len();
        let mut holds = true;
        for mut state in back {
            self.catch_up(&mut state, guess.idle);
            let is_comparable = state.progress > first.progress && have_same_layout(&pattern.state, &state);
            let fitted = if is_comparable { pattern.fit(self.logic, &state, next, lessons) } else { None };
            match fitted {
                Some(mut instance) => {
                    for (index, invariant) in &invariants {
                        let claim = invariant.claim(self.logic, &pattern, Some(&mut instance));
                        if self.logic.decide(&state.facts, &claim) != Some(true) {
                            dropped.insert(*index);
                            holds = false;
                        }
                    }
                }
                None => holds &= self.logic.is_contradictory(&state.facts),
            }
        }

        let has_learnt = lessons.count + dropped.len() > known;
        if !holds {
            return Ok(if has_learnt { Outcome::Retry } else { Outcome::Fails });
        }
        if self.tactic.settles_counts {
            for (_, state) in &mut out {
                pattern.settle_trips(self.logic, state);
            }
        }
        Ok(Outcome::Holds(out))
    }
}
