//! The tests that are made once, before a nest, for all that its new form takes for granted.
//!
//! They have the shape of the nest without its loops: what only an arm of a choice needs is tested only where that arm
//! will run. So the overlap tests cover no remainder that is not there.

use std::collections::{BTreeMap, BTreeSet};

use super::bases::Streams;
use super::footprint::{Bounder, Enclosing, OffsetRange, Touch};
use super::invariants::InvariantSource;
use super::sample::LikelyValues;
use super::tree::{Assumption, Decision, IndexTest, NestChoice, Node};
use super::{NestShape, NestTree, dependence};
use crate::analysis::{Polynomial, Quantity};
use crate::ir::Predicate;
use crate::options::tuning::MOST_UNROLLED_TRIPS;
use crate::remark::Obstacle;

/// A small invariant has at most so many bits, and fewer where products have to fit. One instruction compares with that.
const SMALL_BITS: u32 = 23;
/// A lower limit would turn most calls away.
const FEWEST_SMALL_BITS: u32 = 7;
/// Of a word or an index, so many bits stay clear: its sign, and room for sums of bounds.
const SPARE_BITS: u32 = 3;
const MOST_OVERLAP_TESTS: usize = 24;

pub(super) enum Guard {
    Test(IndexTest),
    When(IndexTest, [Vec<Guard>; 2]),
}

pub(super) struct NestGuards {
    /// They turn a short nest away, before anything is saved.
    pub first: Vec<IndexTest>,
    pub others: Vec<Guard>,
    pub streams: Streams,
    /// The small invariants that every way through the guards has computed.
    pub small: BTreeSet<Quantity>,
    pub overlap_tests: usize,
}

/// What is needed where some invariant tests have gone a certain way.
#[derive(Default)]
struct Scope {
    /// The way to it, as a touch has it.
    arms: Vec<(usize, usize)>,
    small: BTreeSet<Quantity>,
    holding: Vec<IndexTest>,
    not_negative: Vec<Polynomial>,
    touches: Vec<Touch>,
    apart: Vec<IndexTest>,
    choices: Vec<(IndexTest, [Scope; 2])>,
}

impl Scope {
    fn within(&mut self, arms: &[(usize, usize)]) -> &mut Scope {
        arms.iter().fold(self, |scope, &(choice, arm)| &mut scope.choices[choice].1[arm])
    }

    fn all_touches(&self) -> Vec<Touch> {
        let inner = self.choices.iter().flat_map(|(_, arms)| arms).flat_map(Scope::all_touches);
        self.touches.iter().cloned().chain(inner).collect()
    }
}

struct Planner<'a> {
    nest: &'a NestTree,
    word: u8,
    bounder: Bounder<'a>,
    streams: Streams,
    /// The invariants that are small in every scope.
    small: BTreeSet<Quantity>,
    /// The most bits that each small invariant may have.
    limits: BTreeMap<Quantity, u32>,
    /// Constants alone take some value too near to wrapping, so no limit helps.
    may_wrap: bool,
    overlap_tests: usize,
}

pub(super) fn plan(
    nest: &NestTree,
    streams: Streams,
    shape: &NestShape,
    sample: &LikelyValues,
    word: u8,
) -> Result<NestGuards, Obstacle> {
    let mut planner = Planner {
        nest,
        word,
        bounder: Bounder { sample, conditions: Vec::new() },
        streams,
        small: BTreeSet::new(),
        limits: BTreeMap::new(),
        may_wrap: false,
        overlap_tests: 0,
    };
    let mut top = Scope::default();
    planner.gather(&nest.nodes, &mut Vec::new(), &mut top)?;
    top.small.extend(&planner.small);

    let stored = planner.stored_extents(&mut top, shape)?;

    let of_stores = stored.values().flat_map(|extent| [&extent.start, &extent.end]);
    if !of_stores.chain(&top.not_negative).flat_map(Polynomial::variables).all(|it| top.small.contains(&it)) {
        return Err(Obstacle::Dependence);
    }
    for (index, one) in stored.iter().enumerate() {
        // Offsets that differ are different addresses only if they do not wrap.
        planner.fit(&one.1.length(), &Vec::new(), word);
        for other in stored.iter().take(index) {
            top.apart.extend(planner.overlap_test(one, other)?);
        }
    }
    planner.test_loads(&mut top, &stored, &BTreeMap::new())?;
    if planner.may_wrap || planner.limits.values().any(|&bits| bits < FEWEST_SMALL_BITS) {
        return Err(Obstacle::Wraps);
    }
    if planner.overlap_tests > MOST_OVERLAP_TESTS {
        return Err(Obstacle::Size);
    }

    let count = &nest.root().count;
    let enough = count.offset(-shape.fewest_outer_trips(nest));
    let mut known = Vec::new();
    if nest.has_run_time_step() { &mut top.not_negative } else { &mut known }.push(enough);
    let first = planner.first_tests(shape);
    // A core may be set to trap on a division by zero.
    let divisors = nest.invariants.ratios().filter(|(ratio, _)| top.small.contains(ratio)).map(|(_, sides)| sides[1]);
    let mut others: Vec<Guard> =
        divisors.map(|divisor| Guard::Test(IndexTest::against(Predicate::Ne, word, divisor.clone(), 0))).collect();
    others.extend(planner.guards(&top, &known, &BTreeSet::new()));
    Ok(NestGuards { first, others, streams: planner.streams, small: top.small, overlap_tests: planner.overlap_tests })
}

impl Planner<'_> {
    fn gather(&mut self, nodes: &[Node], loops: &mut Enclosing, scope: &mut Scope) -> Result<(), Obstacle> {
        for node in nodes {
            match node {
                Node::Assume(assumption) => self.assume(assumption, loops, scope)?,
                Node::Access(access) => {
                    let base = self.streams.base(&access.address);
                    let offset = &access.address - &base;
                    let touch = Touch {
                        base,
                        offset,
                        size: access.size(),
                        is_store: access.is_store(),
                        loops: loops.clone(),
                        arms: scope.arms.clone(),
                    };
                    scope.touches.push(touch);
                }
                Node::Loop(the_loop) => {
                    loops.push((the_loop.counter, the_loop.count.clone()));
                    self.gather(&the_loop.body, loops, scope)?;
                    loops.pop();
                }
                Node::Choice(NestChoice { decision: Decision::Invariant(test), arms, .. }) => {
                    // A loop that the compiler has unrolled makes the same choices in each copy.
                    let known = scope.choices.iter().position(|(own, _)| own == test).unwrap_or(scope.choices.len());
                    if known == scope.choices.len() {
                        let arm = |arm: usize| Scope {
                            arms: [&scope.arms[..], &[(known, arm)]].concat(),
                            ..Scope::default()
                        };
                        scope.choices.push((test.clone(), [0, 1].map(arm)));
                    }
                    for (arm, own) in arms.iter().zip(&mut scope.choices[known].1) {
                        self.gather(arm, loops, own)?;
                    }
                }
                _ => {
                    for arm in node.children() {
                        self.gather(arm, loops, scope)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn assume(&mut self, assumption: &Assumption, loops: &Enclosing, scope: &mut Scope) -> Result<(), Obstacle> {
        match assumption {
            // The count of a loop that is passed by may be anything.
            Assumption::Small(variable) => match self.nest.invariants.source(*variable) {
                Some(InvariantSource::Quotient(..)) => _ = scope.small.insert(*variable),
                _ => _ = self.small.insert(*variable),
            },
            Assumption::NotNegative(value) => {
                self.fit(value, loops, self.word);
                // Where a count is a ratio, the likely values know nothing of the bounds that it is made of.
                let is_possible = if self.nest.invariants.ratios().next().is_some() {
                    self.bounder.insists(value, loops)
                } else {
                    self.bounder.demands(value, loops)
                };
                if !is_possible {
                    return Err(Obstacle::Count);
                }
                scope.not_negative.append(&mut self.bounder.conditions);
            }
            Assumption::Fits(value, bits) => self.fit(value, loops, *bits),
            Assumption::Holds(test) if !scope.holding.contains(test) => scope.holding.push(test.clone()),
            Assumption::Holds(_) => {}
        }
        Ok(())
    }

    /// Lowers the limits of its invariants until the value lies well within so many bits.
    fn fit(&mut self, value: &Polynomial, loops: &Enclosing, bits: u8) {
        let magnitude = |value: &Polynomial| value.merged(&value.times(-1), i64::max);
        let mut bound = magnitude(value);
        for (counter, count) in loops.iter().rev() {
            bound = bound.substituted(*counter, &magnitude(count));
        }
        let terms = bound.terms().count() as u64;
        for (factors, coefficient) in bound.terms() {
            let taken = coefficient.unsigned_abs().saturating_mul(terms).max(1).ilog2() + SPARE_BITS;
            self.may_wrap |= factors.is_empty() && taken > u32::from(bits);
            for &factor in factors {
                let limit = self.limits.entry(factor).or_insert(SMALL_BITS);
                *limit = (*limit).min(u32::from(bits).saturating_sub(taken) / factors.len() as u32);
            }
        }
    }

    /// For each base that is stored through: all that the nest touches there, if the accesses allow the shape. What it
    /// reads of a delay line is left to the tests of loads.
    fn stored_extents(
        &mut self,
        top: &mut Scope,
        shape: &NestShape,
    ) -> Result<BTreeMap<Polynomial, OffsetRange>, Obstacle> {
        let touches = &top.all_touches();
        let jam = if self.nest.has_inner_loop() { shape.factors[0] } else { 1 };
        let unroll = shape.factors[0].max(MOST_UNROLLED_TRIPS);
        let mut extents = BTreeMap::new();
        for touch in touches {
            for other in touches.iter().filter(|_| touch.is_store) {
                let is_allowed = if other.base != touch.base {
                    !self.may_interleave(touch, other)
                } else if self.reads_delay_line(other) {
                    dependence::allows_appending(&mut self.bounder, touch, other, jam)
                } else {
                    dependence::allows(&mut self.bounder, touch, other, jam, unroll)
                };
                // An append lies in no arm, so the arm of the load has tested all that its condition is made of.
                let is_tested = self.reads_delay_line(other)
                    || self.bounder.conditions.iter().flat_map(Polynomial::variables).all(|it| top.small.contains(&it));
                if !is_allowed || !is_tested {
                    return Err(Obstacle::Dependence);
                }
                // The two can meet only where both are made.
                let arms = if touch.arms.len() > other.arms.len() { &touch.arms } else { &other.arms };
                top.within(arms).not_negative.append(&mut self.bounder.conditions);
            }
            if self.streams.written.contains(&touch.base) && !self.reads_delay_line(touch) {
                self.widen(&mut extents, touch)?;
                top.not_negative.append(&mut self.bounder.conditions);
            }
        }
        Ok(extents)
    }

    fn reads_delay_line(&self, touch: &Touch) -> bool {
        !touch.is_store && self.streams.is_in_delay_line(&touch.base)
    }

    /// Whether two bases seem to walk one array side by side, so that a test of their whole ranges would always fail.
    fn may_interleave(&self, one: &Touch, other: &Touch) -> bool {
        let sources = |touch: &Touch| self.nest.sources(&touch.base);
        let is_part =
            |one: &Touch, other: &Touch| one.base.terms().all(|term| other.base.terms().any(|its| its == term));
        let step = |touch: &Touch| touch.loops.last().map(|(counter, _)| touch.offset.step(*counter));
        let is_one_array = is_part(one, other)
            || is_part(other, one)
            || sources(one).is_some_and(|set| set.count_ones() == 1 && Some(set) == sources(other));
        is_one_array && step(one) == step(other) && step(one).is_some_and(|step| step.as_constant().is_none())
    }

    fn widen(&mut self, extents: &mut BTreeMap<Polynomial, OffsetRange>, touch: &Touch) -> Result<(), Obstacle> {
        let own = self.bounder.extent(touch).ok_or(Obstacle::Address)?;
        extents.entry(touch.base.clone()).and_modify(|known| *known = known.hull(&own)).or_insert(own);
        Ok(())
    }

    /// One comparison tells that two runs of bytes share none, wherever they lie and even if they wrap. Runs in
    /// objects that are apart need none.
    fn overlap_test(
        &mut self,
        one: (&Polynomial, &OffsetRange),
        other: (&Polynomial, &OffsetRange),
    ) -> Result<Option<IndexTest>, Obstacle> {
        let distance = &(other.0 + &other.1.end) - &(one.0 + &one.1.start);
        let lengths = &one.1.length() + &other.1.length();
        let placed = distance.replaced(|variable| self.nest.placed(variable, &self.streams.pointers));
        if self.streams.base(&placed).is_zero()
            && (1..self.bounder.sample.of(&lengths)).contains(&self.bounder.sample.of(&placed))
        {
            return Err(Obstacle::Dependence);
        }
        self.fit(&lengths, &Vec::new(), self.word);
        if self.nest.are_apart(&self.streams, [one.0, other.0]) {
            return Ok(None);
        }
        self.overlap_tests += 1;
        Ok(Some(IndexTest {
            predicate: Predicate::Uge,
            width: self.word,
            sides: [distance.offset(-1), lengths.offset(-1)],
        }))
    }

    /// `covered` has what the outer scopes have tested.
    fn test_loads(
        &mut self,
        scope: &mut Scope,
        stored: &BTreeMap<Polynomial, OffsetRange>,
        covered: &BTreeMap<Polynomial, OffsetRange>,
    ) -> Result<(), Obstacle> {
        let mut own = BTreeMap::new();
        for touch in scope.touches.iter().filter(|_| !stored.is_empty()) {
            if !stored.contains_key(&touch.base) || self.reads_delay_line(touch) {
                self.widen(&mut own, touch)?;
            }
        }
        scope.not_negative.append(&mut self.bounder.conditions);
        let lies_within = |inner: &OffsetRange, outer: &OffsetRange| {
            (&inner.start - &outer.start).has_no_negative_term() && (&outer.end - &inner.end).has_no_negative_term()
        };
        own.retain(|base, extent| !covered.get(base).is_some_and(|outer| lies_within(extent, outer)));
        for loaded in &own {
            for written in stored.iter().filter(|(base, _)| *base != loaded.0) {
                scope.apart.extend(self.overlap_test(loaded, written)?);
            }
        }

        let mut covered = covered.clone();
        covered.extend(own);
        for arm in scope.choices.iter_mut().flat_map(|(_, arms)| arms) {
            self.test_loads(arm, stored, &covered)?;
        }
        Ok(())
    }

    /// Those that turn a short call away.
    fn first_tests(&self, shape: &NestShape) -> Vec<IndexTest> {
        let nest = self.nest;
        let count = &nest.root().count;
        let fewest = shape.fewest_outer_trips(nest);
        // A product tells as much as a division, and sooner.
        if let Some((_, [span, step])) = nest.invariants.ratios().find(|(ratio, _)| count.mentions(*ratio)) {
            let sides = [span.clone(), step.times(fewest - count.constant())];
            return vec![IndexTest { predicate: Predicate::Uge, width: self.word, sides }];
        }

        let together = nest.first_inner_count().map(|inner| self.at_least(&(count + &inner), shape.fewest_trips));
        let mut tests: Vec<IndexTest> = together.into_iter().chain([self.at_least(count, fewest)]).collect();
        // The shortest row of a triangle turns most of the short calls away that its count lets through.
        let shortest = nest.shortest_row().filter(|_| !nest.counts_inner_trips() && nest.dead_registers > 0);
        tests.extend(shortest.map(|trips| self.at_least(&trips, shape.unroll)));
        tests.retain(|test| test.outcome() != Some(true));
        tests
    }

    /// What to test for a variable, and the shift that makes the variable of it.
    fn unshifted(&self, variable: Quantity) -> (Polynomial, u8) {
        match self.nest.invariants.source(variable) {
            Some(InvariantSource::Quotient(inner, shift)) => (inner.clone(), *shift),
            _ => (variable.into(), 0),
        }
    }

    /// The invariants are not small yet. Once they are, a sum of several may still be negative.
    fn at_least(&self, value: &Polynomial, least: i64) -> IndexTest {
        let (tested, shift) = match value.only_variable() {
            Some(variable) => self.unshifted(variable),
            None => (value.without_constant(), 0),
        };
        let least = least - value.constant();
        let has_no_sign = tested.has_no_negative_term() || value.only_variable().is_some();
        if tested.is_zero() || has_no_sign && least <= 0 {
            return IndexTest::against(Predicate::Sge, self.word, 0.into(), least);
        }
        let predicate = if has_no_sign { Predicate::Uge } else { Predicate::Sge };
        IndexTest::against(predicate, self.word, tested, least << shift)
    }

    /// `known` is not negative, and `small` is tested already.
    fn guards(&self, scope: &Scope, known: &[Polynomial], small: &BTreeSet<Quantity>) -> Vec<Guard> {
        let mut known = known.to_vec();
        let mut tests = Vec::new();
        for &variable in scope.small.difference(small) {
            let is_its_bound = |value: &&Polynomial| value.only_variable() == Some(variable) && !follows(value, &known);
            let least =
                scope.not_negative.iter().filter(is_its_bound).map(|value| -value.constant()).max().unwrap_or(0);
            let (tested, shift) = self.unshifted(variable);
            let bits = (self.limits.get(&variable).copied().unwrap_or(SMALL_BITS) + u32::from(shift)).min(SMALL_BITS);
            tests.push(IndexTest::against(Predicate::Ult, self.word, tested.offset(-least << shift), 1 << bits));
            known.push(Polynomial::from(variable).offset(-least));
        }
        tests.extend(scope.holding.iter().filter(|test| test.outcome() != Some(true)).cloned());

        // The strongest come first, so that the others follow from them.
        let mut wanted: Vec<&Polynomial> = scope.not_negative.iter().collect();
        wanted.sort_by_key(|value| value.terms().map(|(_, coefficient)| coefficient.min(0)).sum::<i64>());
        for value in wanted {
            if !follows(value, &known) {
                let positive = value.merged(&0.into(), i64::max);
                let sides = [positive.clone(), &positive - value];
                tests.push(IndexTest { predicate: Predicate::Uge, width: self.word, sides });
                known.push(value.clone());
            }
        }
        tests.extend(scope.apart.iter().cloned());

        let small = small | &scope.small;
        let mut guards: Vec<Guard> = tests.into_iter().map(Guard::Test).collect();
        for (test, arms) in &scope.choices {
            let arms = arms.each_ref().map(|arm| self.guards(arm, &known, &small));
            if arms.iter().any(|arm| !arm.is_empty()) {
                guards.push(Guard::When(test.clone(), arms));
            }
        }
        guards
    }
}

/// Whether a value of small invariants is not negative where the `known` ones are not.
fn follows(value: &Polynomial, known: &[Polynomial]) -> bool {
    let least = |variable: Quantity| {
        let bounds = known.iter().filter(|it| it.only_variable() == Some(variable));
        bounds.map(|bound| -bound.constant()).max().unwrap_or(0)
    };
    let is_plain = |value: &Polynomial| {
        value.replaced(|variable| Some(Polynomial::from(variable).offset(least(variable)))).has_no_negative_term()
    };
    is_plain(value) || known.iter().any(|fact| is_plain(&(value - fact)))
}
