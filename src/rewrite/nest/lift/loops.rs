//! Finds a loop's induction variables and its count.
//!
//! A trial walk of the body, with a placeholder for each variable, shows which of them gain an invariant in a trip. The
//! real walk then has those as polynomials of the loop's counter.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{NestLifter, Sequence, Trip, Way};
use crate::analysis::{Loop, Polynomial, Quantity};
use crate::ir::{Inst, Predicate};
use crate::remark::Obstacle;
use crate::rewrite::nest::course::Course;
use crate::rewrite::nest::invariants::{Held, InvariantSource, Recipe};
use crate::rewrite::nest::tree::{Assumption, Carried, Index, IndexTest, NestLoop, Node};

/// How a parameter of a loop's header changes from trip to trip.
enum Change {
    None,
    /// By so much, in its width.
    Step(Index),
    /// Each trip reads it and then sets it to this invariant, as a compiler does that needs its register meanwhile.
    Restored(Index),
    Data,
}

pub(super) struct LiftedLoop {
    pub counter: Quantity,
    /// What the header gets after as many trips as the counter says. Its data are those after the last trip.
    pub resumed: Vec<Held>,
    pub exit: Way,
}

impl NestLifter<'_> {
    /// The way out, the test on which the loop goes on, and what the header then gets.
    fn trip(
        &mut self,
        the_loop: &Loop,
        args: Vec<Held>,
        body: &mut Sequence,
    ) -> Result<(Way, IndexTest, Vec<Held>), Obstacle> {
        let mut trip = Trip { the_loop, exit: None, has_met_loop: false };
        let way = self.run_block(Way { to: the_loop.header, args }, &mut trip, body)?;
        let back = self.walk(way, the_loop.header, &mut trip, body)?;
        match trip.exit {
            // What follows the test runs once less than the rest.
            Some((exit, goes_on, nodes)) if nodes == body.nodes.len() => Ok((exit, goes_on, back.args)),
            _ => Err(Obstacle::Count),
        }
    }

    fn changes(&mut self, the_loop: &Loop, entering: &[Held], outer: &Sequence) -> Result<Vec<Change>, Obstacle> {
        let first = self.invariants.next_placeholder();
        let mut starts = Vec::new();
        for held in entering {
            starts.push(match held {
                Held::Index(_) => {
                    let placeholder = InvariantSource::Placeholder(self.invariants.next_placeholder());
                    let placeholder = self.invariants.variable(placeholder);
                    self.whole(placeholder.into())
                }
                Held::Data(value) => Held::Data(self.new_like(Some(*value))),
                Held::Flags(..) => return Err(Obstacle::Instruction),
            });
        }

        let (.., nexts) = self.trip(the_loop, starts.clone(), &mut outer.within())?;
        let change = |((start, next), entering): ((&Held, &Held), &Held)| match (start, next) {
            _ if start == next => Change::None,
            (Held::Index(start), Held::Index(Index { value, width })) => {
                let step = (value - &start.value).reduced(*width);
                let is_invariant = self.invariants.newest_placeholder(step.variables()) < first;
                let is_restored = self.invariants.newest_placeholder(value.variables()) < first
                    && value.as_constant().is_none()
                    && value.is_invariant()
                    && entering.is_invariant()
                    && *width == self.word
                    && start.value.variables().all(|own| self.read.contains(&own));
                match (is_invariant, is_restored) {
                    (true, _) => Change::Step(Index { value: step, width: *width }),
                    (_, true) => Change::Restored(Index { value: value.clone(), width: *width }),
                    _ => Change::Data,
                }
            }
            _ => Change::Data,
        };
        let mut changes: Vec<Change> = starts.iter().zip(&nexts).zip(entering).map(change).collect();

        // In an innermost loop such a variable is mostly a second pointer into one array, which other passes follow.
        if the_loop.innermost {
            return Ok(changes);
        }
        let step_of = |(start, change): (&Held, &Change)| match change {
            Change::Step(step) => Some((start.variables()[0], step.value.clone())),
            Change::None => Some((*start.variables().first()?, Polynomial::default())),
            _ => None,
        };
        let steps: FxHashMap<Quantity, Polynomial> = starts.iter().zip(&changes).filter_map(step_of).collect();
        for ((change, start), next) in changes.iter_mut().zip(&starts).zip(&nexts) {
            if let (Change::Data, Held::Index(start), Held::Index(next)) = (&*change, start, next)
                && start.value.variables().all(|own| self.read.contains(&own))
                && let Some(step) = self.gain(&next.value, &steps, first).filter(|step| !step.is_zero())
            {
                *change = Change::Step(Index { value: step, width: next.width });
            }
        }
        Ok(changes)
    }

    /// What a value gains in a trip if it is made of the variables that have these steps, and no index wraps.
    fn gain(&self, value: &Polynomial, steps: &FxHashMap<Quantity, Polynomial>, first: u32) -> Option<Polynomial> {
        let mut later = value.clone();
        for variable in value.variables().collect::<BTreeSet<_>>() {
            let step = match self.invariants.source(variable) {
                _ if self.invariants.newest_placeholder(std::iter::once(variable)) < first => continue,
                Some(InvariantSource::Extended { inner, .. }) => self.gain(inner, steps, first)?,
                _ => steps.get(&variable)?.clone(),
            };
            later = later.substituted(variable, &(&step + &variable.into()));
        }
        Some(&later - value).filter(|gain| self.invariants.newest_placeholder(gain.variables()) < first)
    }

    /// An induction variable as a polynomial of the counter.
    fn progression(&mut self, start: &Held, step: &Index, counter: Quantity, sequence: &mut Sequence) -> Option<Held> {
        let mut first = self.low_bits(start, step.width, sequence)?;
        if matches!(start, Held::Index(start) if start.width > step.width) {
            // In the first trip too, nothing may lie above the width.
            first = self.small(&first, self.word, sequence);
            sequence.assume(Assumption::NotNegative(first.clone()));
            sequence.assume(Assumption::Fits(first.clone(), step.width));
        }
        Some(Held::Index(Index { value: &first + &(&step.value * &counter.into()), width: step.width }))
    }

    pub(super) fn lift_loop(
        &mut self,
        the_loop: &Loop,
        entering: Vec<Held>,
        sequence: &mut Sequence,
    ) -> Result<LiftedLoop, Obstacle> {
        let changes = self.changes(the_loop, &entering, sequence)?;
        self.counters += 1;
        let counter = Quantity::Counter(self.counters);
        let mut starts = Vec::new();
        let mut firsts = Vec::new();
        for (held, change) in entering.iter().zip(&changes) {
            let first = matches!(change, Change::Data).then(|| self.data(held, sequence));
            starts.push(match change {
                Change::None => held.clone(),
                Change::Step(step) => self.progression(held, step, counter, sequence).ok_or(Obstacle::Count)?,
                Change::Restored(always) => {
                    let sides =
                        [self.low_bits(held, self.word, sequence).ok_or(Obstacle::Count)?, always.value.clone()];
                    sequence.assume(Assumption::Holds(IndexTest { predicate: Predicate::Eq, width: self.word, sides }));
                    Held::Index(always.clone())
                }
                Change::Data => Held::Data(self.new_like(first)),
            });
            firsts.push(first);
        }

        let first_own = self.function.values.next_key();
        let mut body = sequence.within();
        let (mut exit, goes_on, nexts) = self.trip(the_loop, starts.clone(), &mut body)?;
        let count = self.count(&goes_on, counter, sequence, &mut body).ok_or(Obstacle::Count)?;

        let mut carried = Vec::new();
        let mut resumed = Vec::new();
        for ((start, next), first) in starts.into_iter().zip(&nexts).zip(firsts) {
            let (Held::Data(param), Some(first)) = (&start, first) else {
                let mut stepped = start.clone();
                stepped.substitute(counter, &Polynomial::from(counter).offset(1));
                match (&stepped, next) {
                    (Held::Index(own), Held::Index(its)) if own.width == its.width => {
                        // A variable that is worked out from a counter has to start in step with that.
                        let lead = (&own.value - &its.value).reduced(own.width);
                        if !lead.is_invariant() || lead.as_constant().is_some_and(|lead| lead != 0) {
                            return Err(Obstacle::Count);
                        }
                        if !lead.is_zero() {
                            sequence.assume(Assumption::Holds(IndexTest::against(Predicate::Eq, own.width, lead, 0)));
                        }
                    }
                    _ if stepped == *next => {}
                    _ => return Err(Obstacle::Count),
                }
                resumed.push(start);
                continue;
            };
            let next = self.data(next, &mut body);
            let result = self.new_like(Some(next));
            carried.push(Carried { start: Some((*param, first)), next, result });
            resumed.push(Held::Data(result));
        }
        for held in &mut exit.args {
            held.substitute(counter, &count.offset(-1));
            let Held::Data(value) = held else { continue };
            if let Some(own) = carried.iter().find(|it| it.next == *value) {
                *value = own.result;
            } else if *value >= first_own || carried.iter().any(|it| it.start.is_some_and(|it| it.0 == *value)) {
                let result = self.new_like(Some(*value));
                carried.push(Carried { start: None, next: std::mem::replace(value, result), result });
            }
        }

        sequence.course.push(Course::Loop { counter, count: count.clone(), body: body.course });
        sequence.nodes.push(Node::Loop(NestLoop { counter, count, carried, body: body.nodes }));
        Ok(LiftedLoop { counter, resumed, exit })
    }

    /// Of an ordered test: what is not negative exactly where it holds.
    pub(super) fn slack(&mut self, test: &IndexTest, sequence: &mut Sequence) -> Polynomial {
        use Predicate::*;
        let sides = test.sides.each_ref().map(|side| self.small(side, test.width, sequence));
        if !test.predicate.is_signed() {
            for side in &sides {
                sequence.assume(Assumption::NotNegative(side.clone()));
            }
        }
        let [lhs, rhs] = &sides;
        let gap = if matches!(test.predicate, Ult | Ule | Slt | Sle) { rhs - lhs } else { lhs - rhs };
        gap.offset(-i64::from(matches!(test.predicate, Ult | Ugt | Slt | Sgt)))
    }

    /// How many trips a loop makes that goes on while the test holds.
    fn count(
        &mut self,
        test: &IndexTest,
        counter: Quantity,
        sequence: &mut Sequence,
        body: &mut Sequence,
    ) -> Option<Polynomial> {
        let count = match test.predicate {
            Predicate::Eq => return None,
            Predicate::Ne => self.count_to_meeting(test, counter, sequence)?,
            _ => {
                let mut own = body.within();
                let slack = self.slack(test, &mut own);
                let step = slack.step(counter).times(-1);
                let span = &slack.substituted(counter, &0.into()) + &step;
                // The count is made of the invariants, so their guards come before the loop.
                for node in own.nodes {
                    let is_early = matches!(node, Node::Assume(Assumption::Small(_)));
                    if is_early { &mut sequence.nodes } else { &mut body.nodes }.push(node);
                }
                if step.as_constant().is_none() {
                    self.ratio(&span, &step, sequence)?.offset(1)
                } else {
                    sequence.assume(Assumption::NotNegative(span.at_start()));
                    self.invariants.quotient(&span, power_of_two(step)?)?.offset(1)
                }
            }
        };
        for variable in count.variables().filter(|variable| !variable.is_counter()) {
            sequence.assume(Assumption::Small(variable));
        }
        sequence.assume(Assumption::NotNegative(count.offset(-1)));
        Some(count)
    }

    /// How often a step that is known only at run time fits into a span. The guards see that this is the same in all
    /// trips of the outer loops, as it is in a stage of a transform.
    fn ratio(&mut self, span: &Polynomial, step: &Polynomial, sequence: &mut Sequence) -> Option<Polynomial> {
        let unit = step.variables().next().filter(|_| step.terms().count() == 1 && step.has_no_negative_term())?;
        (step.is_invariant() && step.variables().count() == 1).then_some(())?;
        sequence.assume(Assumption::NotNegative(Polynomial::from(unit).offset(-1)));

        // The copies that a compiler has made of the loop start a few elements apart.
        let dividend = span.at_start();
        let is_near = |[its, divisor]: [&Polynomial; 2]| divisor == step && its.past(&dividend).is_some();
        let known = self.invariants.ratios().find(|&(_, sides)| is_near(sides)).map(|(ratio, _)| ratio);
        let values = [(); 3].map(|()| self.new_like(None));
        let inst = Inst::new(self.machine.division()?, &values[1..], &values[..1]);
        let recipe = Recipe { inst, args: vec![self.whole(dividend), self.whole(step.clone())] };
        let ratio =
            Polynomial::from(known.unwrap_or_else(|| self.invariants.variable(InvariantSource::Made(recipe, 0))));

        let left = span - &(&ratio * step);
        sequence.assume(Assumption::NotNegative((step - &left).offset(-1)));
        sequence.assume(Assumption::NotNegative(left));
        Some(ratio)
    }

    /// The count of a loop that ends when the two sides of the test are equal.
    fn count_to_meeting(&mut self, test: &IndexTest, counter: Quantity, sequence: &mut Sequence) -> Option<Polynomial> {
        let gap = (&test.sides[0] - &test.sides[1]).reduced(test.width);
        let gap = gap.times(-gap.step(counter).as_constant()?.signum());
        let step = gap.step(counter).as_constant().filter(|step| (-(1 << 16)..0).contains(step))?.abs();
        let mut span = gap.substituted(counter, &0.into()).offset(step);
        if test.width < self.word {
            span = self.small(&span, Some(test.width).filter(|&width| width >= super::values::INDEX_BITS)?, sequence);
        }

        // A pointer and its end may go from row to row by strides that are the same, but in different registers.
        for outer in span.variables().filter(|variable| variable.is_counter()).collect::<Vec<_>>() {
            let drift = span.step(outer);
            if drift.is_invariant() && !drift.has_no_negative_term() && !drift.times(-1).has_no_negative_term() {
                sequence.assume(Assumption::Holds(IndexTest::against(Predicate::Eq, self.word, drift, 0)));
                span = span.substituted(outer, &0.into());
            }
        }

        let start = span.at_start();
        let moving = (&span - &start).divided(step)?;
        // A difference of two pointers is small where neither of them is.
        let is_direct = start.without_constant().has_no_negative_term() || test.width < self.word;
        if let Some(whole) = start.divided(step).filter(|_| is_direct) {
            return Some(&whole + &moving);
        }
        let shift = power_of_two(step.into())?.ilog2() as u8;
        if shift > 0 {
            sequence.assume(Assumption::Holds(IndexTest::against(Predicate::Eq, shift, start.clone(), 0)));
        }
        Some(&Polynomial::from(self.invariants.variable(InvariantSource::Quotient(start, shift))) + &moving)
    }
}

fn power_of_two(step: Polynomial) -> Option<i64> {
    step.as_constant().filter(|&step| step > 0 && step.count_ones() == 1)
}
