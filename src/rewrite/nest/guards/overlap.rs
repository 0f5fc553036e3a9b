//! Keeps each store from the accesses that it may meet: by its offsets within one base, and by a test between two.

use std::collections::BTreeMap;

use super::{Planner, Scope};
use crate::analysis::Polynomial;
use crate::ir::Predicate;
use crate::options::tuning::MOST_UNROLLED_TRIPS;
use crate::remark::Obstacle;
use crate::rewrite::nest::footprint::{OffsetRange, Touch};
use crate::rewrite::nest::tree::IndexTest;
use crate::rewrite::nest::{NestShape, dependence};

impl Planner<'_> {
    /// For each base that is stored through: all that the nest touches there, if the accesses allow the shape. What it
    /// reads of a delay line is left to the tests of loads.
    pub(super) fn stored_extents(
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
    pub(super) fn overlap_test(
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
    pub(super) fn test_loads(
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
}
