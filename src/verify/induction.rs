//! Takes a path through a loop of the second program that is in no pair, for any number of passes.
//!
//! ```text
//! peel passes until the loop runs steadily  ->  guess a pattern and invariants from two states at the header
//!                                           ->  the first state fits with k = 0
//!                                           ->  every way round from the pattern fits with k + 1
//!                                           ->  every way out of the pattern goes on as a path
//! ```

use rustc_hash::FxHashSet;

use super::code::Code;
use super::explore::Paths;
use super::follow::{MOST_IDLE_BLOCKS, Stuck};
use super::logic::{Condition, Form, Logic};
use super::pairs::Prover;
use super::pattern::{Instance, Pattern, Sample, have_same_layout};
use super::state::State;
use super::survey::Survey;
use super::verdict::Finding;

const MOST_PEELED: usize = 24;
/// How many patterns are tried, each a pass later.
const MOST_PATTERNS: usize = 8;
/// The most iterations without an event that one pass may stand for.
const MOST_UNROLLED: usize = 32;

/// What may hold at the header, besides the pattern.
#[derive(Clone)]
enum Invariant {
    /// `slack - step * k` is not negative: a counter has not gone past its bound.
    Slack(Form, i128),
    /// A test that the second program has made, and that the first may have yet to.
    Passed(Condition),
}

impl Invariant {
    fn claim(&self, logic: &mut Logic, pattern: &Pattern, instance: Option<&mut Instance>) -> Form {
        match (self, instance) {
            (Invariant::Slack(slack, step), instance) => {
                let passes = logic.form(pattern.passes).clone();
                let (times, more) =
                    instance.map_or((1, 0), |it| if it.is_first(logic, pattern) { (0, 0) } else { (1, 1) });
                slack.clone().plus(&passes.times(times).offset(more), -step)
            }
            (Invariant::Passed(condition), None) => logic.claim(*condition),
            (Invariant::Passed(condition), Some(instance)) => {
                let condition = instance.condition(logic, *condition);
                logic.claim(condition)
            }
        }
    }
}

impl Instance {
    fn is_first(&mut self, logic: &mut Logic, pattern: &Pattern) -> bool {
        let passes = self.of(logic, pattern.passes);
        logic.form(passes).terms.is_empty()
    }
}

enum Outcome {
    /// The ways out.
    Holds(Paths),
    /// The guess is better now.
    Retry,
    Fails,
}

struct Guess<'a> {
    header: usize,
    samples: [&'a State; 2],
    /// How many of the first sample's tests were made in the loop.
    tests: usize,
    idle: usize,
    is_deep: bool,
    refuted: FxHashSet<Sample>,
    dropped: FxHashSet<usize>,
}

impl Prover<'_> {
    /// Runs the first program for as many whole iterations as the waiting events allow, and `idle` more if those have none.
    fn catch_up(&mut self, state: &mut State, mut idle: usize) {
        // Merged paths leave it within an iteration, whose rest counts as busy.
        let is_midway = self.before.graph.innermost[state.block].is_some_and(|header| header != state.block);
        let (mut trial, mut is_branchy) = (state.clone(), is_midway);
        for _ in 0..MOST_IDLE_BLOCKS * (1 + state.pending.len()) {
            let from = trial.block;
            let found = match self.follow_block(&mut trial).map_err(|stuck| *stuck) {
                Ok(found) => found,
                Err(Stuck::Halt) => return,
                Err(stuck) => return self.hitch = Some((stuck, trial.facts)),
            };
            let stays = |&to: &usize| {
                self.before.graph.innermost[from].is_some_and(|header| self.before.graph.contains(header, to))
            };
            is_branchy |= found.is_some() && self.before.blocks[from].successors().iter().all(stays);
            if self.before.graph.is_header(trial.block) {
                let is_busy =
                    trial.is_entering || std::mem::take(&mut is_branchy) || trial.pending.len() < state.pending.len();
                let Some(left) = idle.checked_sub(usize::from(!is_busy)) else { return };
                (*state, idle) = (trial.clone(), left);
            }
        }
    }

    /// One pass: the states that come round, and the ways out.
    fn pass(&mut self, header: usize, state: State) -> Result<(Vec<State>, Paths), Finding> {
        let paths = self.advance(header, state)?;
        let (back, out): (Paths, Paths) = self.explore(paths, Some(header))?.into_iter().partition(|it| it.0 == header);
        Ok((back.into_iter().map(|it| it.1).collect(), out))
    }

    /// How many iterations a pass may stand for if it has no events: none, and then the likeliest first, by the work in each.
    fn idle_counts(&self, header: usize, state: &State) -> Vec<usize> {
        let work = |code: &Code, header: usize| {
            code.steps_in(header).map(|step| if step.action.is_linear() { 1 } else { 64 }).sum::<usize>()
        };
        let (own, its) = (work(self.after, header), work(self.before, state.block));
        let mut counts: Vec<usize> = (0..=MOST_UNROLLED).collect();
        counts[1..].sort_by_key(|count| own.abs_diff(count * its));
        counts
    }

    /// The ways out of the loop, from a state at its header.
    pub fn induct(&mut self, header: usize, mut state: State) -> Result<Paths, Finding> {
        let line = self.after.line(self.after.blocks[header].first);
        let mut finding = Finding::no_proof(format!("nothing ties the loop at line {line} after to one before"));
        if self.after.graph.innermost[header] == Some(header) {
            self.catch_up(&mut state, 0);
            self.take_premises(&mut state);
            let mut moves = false;
            for idle in self.idle_counts(header, &state) {
                match self.peel((header, idle), state.clone(), &mut moves) {
                    Ok(Ok(paths)) if moves => return Ok(paths),
                    // Without events, only the ways out show whether a pass stands for the right number of iterations.
                    Ok(Ok(paths)) => match self.explore(paths, None) {
                        Ok(none) => return Ok(none),
                        Err(own) => finding = own,
                    },
                    // The passes that were peeled may show what is wrong.
                    Ok(Err(paths)) if idle == 0 => {
                        if let Some((stuck @ (Stuck::Order(..) | Stuck::Device(_) | Stuck::Branch(_)), facts)) =
                            self.hitch.take()
                        {
                            finding = self.explain(&State { facts, ..state.clone() }, stuck);
                        }
                        finding = self.explore(paths, None).err().unwrap_or(finding);
                    }
                    Ok(Err(_)) => {}
                    Err(own) => finding = own,
                }
                if moves || !state.pending.is_empty() {
                    break;
                }
            }
        }
        self.excused(&mut state, finding)
    }

    /// The ways out; or if no pattern holds, those of the passes that were tried. `moves` is set if the loop has events.
    fn peel(
        &mut self,
        (header, idle): (usize, usize),
        mut state: State,
        moves: &mut bool,
    ) -> Result<Result<Paths, Paths>, Finding> {
        let (mut ways_out, mut patterns) = (Paths::new(), 0);
        let (events, tests) = (state.events, state.tests.len());
        for _ in 0..MOST_PEELED {
            let (mut back, out) = self.pass(header, state.clone())?;
            back = if back.len() > 1 { self.merged(back) } else { back };
            back.iter_mut().for_each(|state| self.catch_up(state, idle));
            *moves |= back.iter().any(|it| it.events > events);
            let is_steady = state.pending.iter().all(|it| it.serial >= events);
            if let Some(next) = back
                .first()
                .filter(|next| is_steady && next.progress > state.progress && have_same_layout(&state, next))
            {
                let (refuted, dropped) = Default::default();
                let mut guess = Guess {
                    header,
                    samples: [&state, next],
                    tests: state.tests.len().saturating_sub(tests),
                    idle,
                    is_deep: patterns % 2 == 1,
                    refuted,
                    dropped,
                };
                let mut outcomes = std::iter::repeat_with(|| self.try_guess(&mut guess)).take(8);
                if let Some(Outcome::Holds(out)) = outcomes.find(|it| !matches!(it, Ok(Outcome::Retry))).transpose()? {
                    ways_out.extend(out);
                    return Ok(Ok(ways_out));
                }
                patterns += 1;
            }
            ways_out.extend(out);
            patterns += 2 * usize::from(back.iter().any(|next| next.pending.len() > state.pending.len()));
            match back.pop() {
                None => return Ok(Ok(ways_out)),
                Some(next)
                    if back.is_empty()
                        && patterns < MOST_PATTERNS
                        && (*moves || idle > 0 || next.progress > state.progress) =>
                {
                    state = next
                }
                Some(_) => break,
            }
        }
        Ok(Err(ways_out))
    }

    fn invariants(&mut self, pattern: &mut Pattern, guess: &Guess) -> Vec<Invariant> {
        let ([first, second], mut all) = (guess.samples, Vec::new());
        let survey = Survey::new(self.logic, self.setting, self.after, guess.header, &first.after, Default::default());
        for countdown in survey.exits.into_iter().flatten() {
            all.extend(countdown.slack(self.logic).map(|(slack, step)| Invariant::Slack(slack.offset(step), step)));
        }
        // With no counter to go by, the tests may be ahead of the events.
        let is_behind = !first.pending.is_empty() || guess.idle > 0 || all.is_empty();
        let recent = first.tests.iter().rev().take(if is_behind { guess.tests } else { 0 }).filter(|it| it.1);
        for (&(one, _), &(other, _)) in recent.zip(second.tests.iter().rev().filter(|it| it.1)) {
            let sides =
                [0, 1].map(|side| pattern.guess(self.logic, [one.sides[side], other.sides[side]], &guess.refuted, 0));
            all.push(Invariant::Passed(Condition { sides, ..one }));
        }
        all
    }

    fn try_guess(&mut self, guess: &mut Guess) -> Result<Outcome, Finding> {
        let first = guess.samples[0];
        let live =
            [self.before.blocks[first.block].live_in, self.after.blocks[guess.header].live_in].map(|it| it | self.kept);
        let live = [live[0], live[1] | (live[0] - self.after.written_in(guess.header))];
        let mut pattern = Pattern::new(self.logic, guess.samples, live, &guess.refuted, guess.is_deep);
        let mut invariants: Vec<(usize, Invariant)> =
            self.invariants(&mut pattern, guess).into_iter().enumerate().collect();
        let (zero, next) = (self.logic.constant(0), self.logic.combine(&[(pattern.passes, 1)], 1));
        let Ok(mut instance) = pattern.fit(self.logic, first, zero) else { return Ok(Outcome::Fails) };
        invariants.retain(|(index, invariant)| {
            let claim = invariant.claim(self.logic, &pattern, Some(&mut instance));
            !guess.dropped.contains(index) && self.logic.decide(&first.facts, &claim) == Some(true)
        });
        let mut state = pattern.state.clone();
        for (_, invariant) in &invariants {
            let claim = invariant.claim(self.logic, &pattern, None);
            self.logic.assume(&mut state.facts, claim);
        }
        let (back, out) = self.pass(guess.header, state)?;
        let known = guess.refuted.len() + guess.dropped.len();
        let mut holds = true;
        for mut state in back {
            self.catch_up(&mut state, guess.idle);
            let is_comparable = state.progress > first.progress && have_same_layout(&pattern.state, &state);
            let fitted = if is_comparable { pattern.fit(self.logic, &state, next) } else { Err(Vec::new()) };
            match fitted {
                Ok(mut instance) => {
                    for (index, invariant) in &invariants {
                        let claim = invariant.claim(self.logic, &pattern, Some(&mut instance));
                        if self.logic.decide(&state.facts, &claim) != Some(true) {
                            guess.dropped.insert(*index);
                            holds = false;
                        }
                    }
                }
                Err(_) if self.logic.is_contradictory(&state.facts) => {}
                Err(refuted) => {
                    guess.refuted.extend(refuted);
                    holds = false;
                }
            }
        }
        let has_learnt = guess.refuted.len() + guess.dropped.len() > known;
        Ok(if holds {
            Outcome::Holds(out)
        } else if has_learnt {
            Outcome::Retry
        } else {
            Outcome::Fails
        })
    }
}
