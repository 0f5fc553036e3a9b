//! A state for any trip of a loop, guessed from two in a row, and the check that a state fits it.
//!
//! The two are laid side by side. What is the same stays; what a constant was added to becomes `start + step * k`; what
//! one operation made on both is that operation of a pattern; the rest becomes a variable. Only the check has to be right.

use rustc_hash::{FxHashMap, FxHashSet};

use super::merge::width_of;
use super::state::State;
use crate::machine::RegisterSet;
use crate::verify::execution::register_state::{EVERY_UNIT, RegisterState, UNITS};
use crate::verify::logic::{Args, Logic, SumShape, TermComparison, TermId, ValueNumber};

/// How deep the terms of one trip may be.
const MOST_DEPTH: usize = 2000;

/// What two trips hold in one place, and the width in which the second was made.
pub type Sample = (ValueNumber, ValueNumber, u8);

/// What the failed tries of one guess have shown.
#[derive(Default)]
pub struct Lessons {
    /// The samples that are no progressions after all, or do not stay as they are.
    refuted: FxHashSet<Sample>,
    /// How large the variable for two values may be, where that is more than they show.
    widened: FxHashMap<[ValueNumber; 2], i128>,
    /// How many things have been learnt.
    pub count: usize,
}

pub struct Pattern {
    pub state: State,
    /// `k`. All the variables are younger.
    pub trips: TermId,
    /// The live units of each program.
    live: [RegisterSet; 2],
    /// With what each stands for in the two samples.
    variables: FxHashMap<TermId, [ValueNumber; 2]>,
    /// The other way round. One value is one variable, in whatever width it is read.
    named: FxHashMap<[ValueNumber; 2], TermId>,
    progressions: FxHashMap<TermId, Sample>,
    guesses: FxHashMap<Sample, TermId>,
    /// The guesses for terms whose values do not tell them from others. Only a deep pattern keeps these apart.
    narrowings: Option<FxHashMap<[TermId; 2], TermId>>,
    /// The values that become variables, whatever they are made of.
    shared: FxHashSet<ValueNumber>,
}

/// A state with its pattern's variables filled in.
pub struct Instance {
    values: FxHashMap<TermId, TermId>,
    oldest: TermId,
}

impl Instance {
    pub fn of(&mut self, logic: &mut Logic, term: TermId) -> TermId {
        logic.substitute(term, &mut self.values, self.oldest)
    }

    pub fn condition(&mut self, logic: &mut Logic, condition: TermComparison) -> TermComparison {
        TermComparison { sides: condition.sides.map(|side| self.of(logic, side)), ..condition }
    }
}

/// Every term of the state that matters, in an order that depends only on its layout.
fn terms(state: &mut State, live: [RegisterSet; 2]) -> impl Iterator<Item = &mut TermId> {
    let State { before, after, pending, borrowed, .. } = state;
    let registers = [before, after].into_iter().zip(live).flat_map(|(side, live)| {
        let units = side.units.iter_mut().zip(0..UNITS as u8);
        units.filter(move |(_, unit)| live.bits() >> unit & 1 == 1).map(|(term, _)| term)
    });
    let events = pending.iter_mut().flat_map(|pending| {
        [&mut pending.result].into_iter().chain(&mut pending.event.address).chain(&mut pending.event.args)
    });
    let saved = borrowed.iter_mut().flat_map(|borrowed| {
        [&mut borrowed.base].into_iter().chain(borrowed.slots.values_mut().map(|slot| &mut slot.1))
    });
    registers.chain(events).chain(saved)
}

/// The values of these terms, and of all that they are made of.
fn parts(logic: &Logic, terms: impl Iterator<Item = TermId>) -> FxHashSet<ValueNumber> {
    let mut pending = Vec::from_iter(terms);
    let mut seen = FxHashSet::default();
    while let Some(term) = pending.pop() {
        if seen.insert(term) {
            pending.extend(logic.args(term));
        }
    }
    seen.into_iter().map(|term| logic.value(term)).collect()
}

/// Whether the two differ in their terms alone, and the second has stored to no other slots.
pub fn have_same_layout(one: &State, other: &State) -> bool {
    let events = |state: &'_ State| {
        state
            .pending
            .iter()
            .map(|pending| {
                (pending.event.at, pending.event.name, pending.event.kind, pending.event.args.len(), pending.overtaken)
            })
            .collect::<Vec<_>>()
    };
    let slots = |state: &State| {
        state
            .borrowed
            .as_ref()
            .map(|borrowed| borrowed.slots.iter().map(|(start, slot)| (*start, slot.0)).collect::<Vec<_>>())
    };
    let covers = |own: &RegisterState, its: &RegisterState| its.stored.iter().all(|slot| own.stored.contains(slot));
    one.block == other.block
        && events(one) == events(other)
        && slots(one) == slots(other)
        && covers(&one.before, &other.before)
        && covers(&one.after, &other.after)
}

/// What the term was made from, if that is the same number.
fn copied(logic: &Logic, term: TermId) -> Option<TermId> {
    let &[source] = logic.args(term) else { return None };
    (logic.value(source) == logic.value(term)).then_some(source)
}

/// The width of the operation that made the term.
fn made_in(logic: &Logic, term: TermId) -> u8 {
    logic.shape(term).map_or(logic.word, |shape| shape.width)
}

fn have_same_operation(logic: &Logic, one: TermId, other: TermId) -> bool {
    logic.op(one) == logic.op(other) && logic.args(one).len() == logic.args(other).len() && !logic.args(one).is_empty()
}

/// Whether something other than a whole sum made the two, within so many steps. If they are a constant apart, that is chance.
fn is_folded(logic: &Logic, [one, other]: [TermId; 2], depth: usize) -> bool {
    let args = logic.args(one).iter().zip(logic.args(other)).map(|(&one, &other)| [one, other]);
    let is_within = |shape: &SumShape| {
        let mut changing = args.zip(&shape.addends).filter(|([one, other], _)| one != other);
        changing.any(|(pair, addend)| addend.bits < shape.width || depth > 0 && is_folded(logic, pair, depth - 1))
    };
    one != other && logic.op(one) == logic.op(other) && logic.shape(one).is_none_or(is_within)
}

impl Pattern {
    /// The two have the same layout. Unless it `is_deep`, the pattern does not say how the first program made what the
    /// second has made too.
    pub fn new(
        logic: &mut Logic,
        [first, second]: [&State; 2],
        live: [RegisterSet; 2],
        lessons: &Lessons,
        is_deep: bool,
    ) -> Pattern {
        let mut state = first.clone();
        let mut second = second.clone();
        let shared = if is_deep {
            Default::default()
        } else {
            parts(logic, terms(&mut second, [RegisterSet::EMPTY, live[1]]).map(|it| *it))
        };
        let mut pattern = Pattern {
            state: first.clone(),
            trips: logic.trips(),
            live,
            variables: FxHashMap::default(),
            named: FxHashMap::default(),
            progressions: FxHashMap::default(),
            guesses: FxHashMap::default(),
            narrowings: is_deep.then(FxHashMap::default),
            shared,
        };

        // The first program's registers come first, and only they are cut short at what the second has made too.
        let firsts = (live[0] & EVERY_UNIT).len() as usize;
        for (index, (own, its)) in terms(&mut state, live).zip(terms(&mut second, live)).enumerate() {
            if index == firsts {
                pattern.shared.clear();
            }
            *own = pattern.guess(logic, [*own, *its], lessons, 0);
        }
        state.before.forget(logic, EVERY_UNIT - live[0]);
        state.after.forget(logic, EVERY_UNIT - live[1]);
        state.before.writers = second.before.writers;
        state.after.writers = second.after.writers;
        state.is_entering = false;
        Pattern { state, ..pattern }
    }

    fn is_deep(&self) -> bool {
        self.narrowings.is_some()
    }

    /// The pattern of what two trips hold in one place.
    pub fn guess(&mut self, logic: &mut Logic, [one, other]: [TermId; 2], lessons: &Lessons, depth: usize) -> TermId {
        let width = made_in(logic, other);
        let values = [logic.value(one), logic.value(other)];
        let sample = (values[0], values[1], width);
        let are_same = values[0] == values[1];
        let is_refuted = lessons.refuted.contains(&sample);
        let step = logic.distance(one, other, width);

        // Two constants, or two values a constant apart, may be so by chance. Then they are followed by their shapes.
        // A deep pattern also allows for a value that goes up in stairs, as `a + i / 2` does.
        let may_stay_by_chance = logic.form(one).terms.is_empty() || self.is_deep();
        let may_be_chance = if are_same { may_stay_by_chance } else { step.is_some() };
        if may_be_chance && is_folded(logic, [one, other], 4) {
            return if (!are_same || !is_refuted) && have_same_operation(logic, one, other) && depth < MOST_DEPTH {
                self.guess_by_parts(logic, [one, other], lessons, depth)
            } else {
                self.variable(logic, [one, other], lessons)
            };
        }
        if step.is_none()
            && !are_same
            && let Some(term) = self.guess_narrowing(logic, [one, other], lessons, depth)
        {
            return term;
        }
        if let Some(&known) = self.guesses.get(&sample) {
            return known;
        }
        if are_same && !is_refuted {
            return one;
        }

        let term = if let Some(step) = step
            && logic.most(one) >> width == 0
            && !is_refuted
        {
            self.progression(logic, [one, other], step, width)
        } else if let Some(&variable) = self.named.get(&values) {
            variable
        } else if !are_same
            && have_same_operation(logic, one, other)
            && depth < MOST_DEPTH
            && !self.shared.contains(&values[1])
        {
            self.guess_by_parts(logic, [one, other], lessons, depth)
        } else {
            self.variable(logic, [one, other], lessons)
        };
        self.guesses.insert(sample, term);
        term
    }

    /// A sum that grows by a small unknown step fits its mask in the first trips, so the masked and the whole sum have
    /// one value there. The pattern has to keep the mask.
    fn guess_narrowing(
        &mut self,
        logic: &mut Logic,
        terms: [TermId; 2],
        lessons: &Lessons,
        depth: usize,
    ) -> Option<TermId> {
        if let Some(&known) = self.narrowings.as_ref()?.get(&terms) {
            return Some(known);
        }
        let [one, other] = terms;
        if depth >= MOST_DEPTH || !have_same_operation(logic, one, other) {
            return None;
        }
        let shape = logic.shape(one)?;
        let mut addends = shape.addends.iter().zip(logic.args(one)).zip(logic.args(other));
        let drops_nothing = addends.any(|((addend, &own), &its)| {
            own != its && addend.bits < shape.width && logic.most(own) >> addend.bits == 0
        });
        if !drops_nothing {
            return None;
        }
        let term = self.guess_by_parts(logic, terms, lessons, depth);
        self.narrowings.as_mut()?.insert(terms, term);
        Some(term)
    }

    /// The operation that made both, of the patterns of its arguments.
    fn guess_by_parts(
        &mut self,
        logic: &mut Logic,
        [one, other]: [TermId; 2],
        lessons: &Lessons,
        depth: usize,
    ) -> TermId {
        let width = made_in(logic, other);
        let pairs: Vec<[TermId; 2]> =
            logic.args(one).iter().zip(logic.args(other)).map(|(&one, &other)| [one, other]).collect();
        let widths: Vec<u8> =
            logic.shape(one).iter().flat_map(|shape| &shape.addends).map(|addend| addend.bits).collect();
        let mut args = Args::new();
        for (index, [one, other]) in pairs.into_iter().enumerate() {
            // Only the low bits of a narrow counter go up by a constant. Half of a small one may do so by chance.
            if let Some(&bits) = widths.get(index)
                && bits < width
                && !(self.is_deep() && is_folded(logic, [one, other], 4))
                && !lessons.refuted.contains(&(logic.value(one), logic.value(other), bits))
                && let Some(step) = logic.distance(one, other, bits)
                && step != 0
            {
                args.push(self.progression(logic, [one, other], step, bits));
            } else {
                args.push(self.guess(logic, [one, other], lessons, depth + 1));
            }
        }
        logic.terms.apply(logic.op(one), args)
    }

    /// A variable for the two. It may be as large as they could be, or as some other trip has shown.
    fn variable(&mut self, logic: &mut Logic, [one, other]: [TermId; 2], lessons: &Lessons) -> TermId {
        let values = [one, other].map(|term| logic.value(term));
        let seen = lessons.widened.get(&values).copied().unwrap_or(0);
        let most = width_of(logic, one).max(width_of(logic, other)).max(seen);
        let variable = logic.symbol_up_to(most);
        self.variables.insert(variable, values);
        // Constants are equal by chance too often.
        if logic.form(other).as_constant().is_none() {
            self.named.insert(values, variable);
        }
        variable
    }

    fn progression(&mut self, logic: &mut Logic, [one, other]: [TermId; 2], step: i128, width: u8) -> TermId {
        let term = logic.progression(one, self.trips, step as i64, width);
        self.progressions.insert(term, (logic.value(one), logic.value(other), width));
        term
    }

    /// The values that make the pattern, with `trips` for `k`, equal to a state of its layout. If there are none,
    /// the lessons get what is to blame.
    pub fn fit(&self, logic: &mut Logic, state: &State, trips: TermId, lessons: &mut Lessons) -> Option<Instance> {
        let mut own = self.state.clone();
        let slots: Vec<(TermId, TermId)> = terms(&mut own, self.live)
            .zip(terms(&mut state.clone(), self.live))
            .map(|(own, its)| (*own, *its))
            .collect();
        let mut instance = Instance { values: FxHashMap::from_iter([(self.trips, trips)]), oldest: self.trips };

        // The pattern and the state are walked side by side, and each variable takes the term in its place.
        let mut pending: Vec<(TermId, TermId)> = slots.iter().rev().copied().collect();
        let mut seen = FxHashSet::default();
        let mut progressions = Vec::new();
        while let Some((own, its)) = pending.pop() {
            let is_alike = logic.op(own) == logic.op(its) && logic.args(own).len() == logic.args(its).len();
            if own < self.trips || seen.contains(&own) {
                continue;
            } else if self.variables.contains_key(&own) {
                instance.values.insert(own, its);
            } else if let Some(&sample) = self.progressions.get(&own) {
                progressions.push((own, its, sample));
                continue;
            } else if is_alike {
                pending.extend(logic.args(own).iter().copied().zip(logic.args(its).iter().copied()).rev());
            } else {
                // A prolog and a kernel may differ in their copies.
                if let Some(source) = copied(logic, own) {
                    pending.push((source, its));
                } else if let Some(source) = copied(logic, its) {
                    pending.push((own, source));
                }
                continue;
            }
            seen.insert(own);
        }
        // What stays the same in the first trips may change later: a load's result when a walk comes to its address, or
        // a register when a branch first goes the other way.
        for &(own, its) in slots.iter().filter(|slot| slot.0 < self.trips) {
            let value = logic.value(own);
            progressions.push((own, its, (value, value, made_in(logic, own))));
        }

        // The walk has only made a guess. This is the check.
        let are_in_range = self.are_in_range(logic, state, &instance, lessons);
        let mut is_equal = |own: TermId, its: TermId| {
            let own = instance.of(logic, own);
            logic.are_equal(&state.facts, own, its)
        };
        if are_in_range && slots.iter().all(|&(own, its)| is_equal(own, its)) {
            return Some(instance);
        }
        for (own, its, sample) in progressions {
            if !is_equal(own, its) && lessons.refuted.insert(sample) {
                lessons.count += 1;
            }
        }
        None
    }

    /// Whether each variable can be as large as its value.
    fn are_in_range(&self, logic: &mut Logic, state: &State, instance: &Instance, lessons: &mut Lessons) -> bool {
        let mut are_in_range = true;
        for (variable, &value) in &instance.values {
            let Some(&values) = self.variables.get(variable) else { continue };
            let most = logic.most(*variable);
            if logic.most(value) > most && logic.bounds(&state.facts, &logic.form(value).clone()).1 > most {
                let widened = lessons.widened.entry(values).or_default();
                *widened = width_of(logic, value).max(*widened);
                lessons.count += 1;
                are_in_range = false;
            }
        }
        are_in_range
    }

    /// Puts its number in the place of `k` where the facts allow only one, as they do after a loop with a constant count.
    /// The second program has such final values as constants, and what is made of a constant is folded.
    pub fn settle_trips(&self, logic: &mut Logic, state: &mut State) {
        let (least, most) = logic.bounds(&state.facts, &logic.form(self.trips).clone());
        if least != most || !(0..=i32::MAX.into()).contains(&least) {
            return;
        }
        let count = logic.constant(least as i64);
        let mut instance = Instance { values: FxHashMap::from_iter([(self.trips, count)]), oldest: self.trips };
        for term in terms(state, [EVERY_UNIT; 2]) {
            *term = instance.of(logic, *term);
        }
    }
}
