//! The tests that are made once, before a nest, for all that its new form takes for granted.
//!
//! They have the shape of the nest without its loops: what only an arm of a choice needs is tested only where that arm
//! will run. So the overlap tests cover no remainder that is not there.

mod comparisons;
mod overlap;

use std::collections::{BTreeMap, BTreeSet};

use super::bases::Streams;
use super::footprint::{Bounder, Enclosing, Touch};
use super::invariants::InvariantSource;
use super::sample::LikelyValues;
use super::tree::{Assumption, Decision, IndexTest, NestChoice, Node, SMALL_BITS};
use super::{NestShape, NestTree};
use crate::analysis::{Polynomial, Quantity};
use crate::ir::Predicate;
use crate::remark::Obstacle;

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
}
