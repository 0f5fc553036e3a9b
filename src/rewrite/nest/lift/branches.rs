//! Makes a choice of a branch within a nest, or leaves one of its ways to the original.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::values::INDEX_BITS;
use super::{NestLifter, Sequence, Trip, Way};
use crate::analysis::Loop;
use crate::ir::{Block, Condition, Predicate};
use crate::remark::Obstacle;
use crate::rewrite::nest::course::Course;
use crate::rewrite::nest::invariants::{Held, InvariantSource};
use crate::rewrite::nest::tree::{Assumption, Decision, IndexTest, NestChoice, Node};

impl NestLifter<'_> {
    /// The blocks of a trip that may run from those on until all ways meet, and the block where they do.
    fn until_meeting(&self, starts: &[Block], known: Option<Block>, the_loop: &Loop) -> (Vec<Block>, Block) {
        // The header stands for the end of the trip.
        let rank = |block: Block| self.graph.position(block).filter(|_| block != the_loop.header).unwrap_or(u32::MAX);
        let mut between = Vec::new();
        let mut pending: BTreeSet<(u32, Block)> = starts.iter().map(|&block| (rank(block), block)).collect();
        while let Some((own, block)) = pending.pop_first() {
            if known.map_or(pending.is_empty(), |known| known == block) || block == the_loop.header {
                return (between, block);
            }
            between.push(block);
            let onward = self.source.successors(block).filter(|&to| the_loop.contains(to) && rank(to) > own);
            pending.extend(onward.map(|to| (rank(to), to)));
        }
        (between, the_loop.header)
    }

    /// How much the innermost loops on a way do in a trip: the largest, and all together. Of two ways to the same loops,
    /// the shorter serves counts that leave no remainder, and those are the likeliest.
    fn weight(&self, start: Block, meeting: Block, the_loop: &Loop) -> (usize, usize, Reverse<usize>) {
        let (blocks, _) = self.until_meeting(&[start], Some(meeting), the_loop);
        let weight = |inner: &Loop| {
            let insts = inner.blocks.iter().flat_map(|&block| &self.source.blocks[block].insts);
            1 + insts.map(|inst| usize::from(inst.op.lanes.max(1))).sum::<usize>()
        };
        let weights = self.loops.iter().filter(|inner| inner.innermost && blocks.contains(&inner.header)).map(weight);
        let (most, all) = weights.fold((0, 0), |(most, all), own| (most.max(own), all + own));
        (most, all, Reverse(blocks.len()))
    }

    /// Which way a test of a count against a constant goes for a window.
    fn for_window(&self, test: &IndexTest) -> Option<bool> {
        let window = self.window.filter(|_| test.is_invariant())?;
        let constant = test.sides[1].as_constant()?;
        // A compiler asks for order of the count less one as often as of the count.
        let is_exact = matches!(test.predicate, Predicate::Eq | Predicate::Ne) || test.width < INDEX_BITS;
        Some(test.predicate.holds(test.width, if is_exact { window } else { window - 1 }, constant))
    }

    /// Has the guards make sure that the test holds.
    pub(super) fn require(&mut self, test: IndexTest, sequence: &mut Sequence) -> Result<(), Obstacle> {
        if test.is_invariant() {
            sequence.assume(Assumption::Holds(test.clone()));
        } else {
            let ordered = match test.predicate {
                Predicate::Eq => return Err(Obstacle::Branch),
                // It tests a count for zero.
                Predicate::Ne if test.sides[1].is_zero() => IndexTest { predicate: Predicate::Sgt, ..test.clone() },
                // A counter stays short of its bound.
                Predicate::Ne => {
                    let gap = &test.sides[0] - &test.sides[1];
                    let counter = gap.variables().find(|it| it.is_counter()).ok_or(Obstacle::Branch)?;
                    let rises = gap.step(counter).as_constant().ok_or(Obstacle::Branch)? > 0;
                    IndexTest { predicate: if rises { Predicate::Slt } else { Predicate::Sgt }, ..test.clone() }
                }
                _ => test.clone(),
            };
            let slack = self.slack(&ordered, sequence);
            sequence.assume(Assumption::NotNegative(slack));
        }
        sequence.decided.push(test);
        Ok(())
    }

    /// Takes a branch both of whose ways stay in the loop, and returns the way on.
    pub(super) fn branch(
        &mut self,
        condition: Condition,
        ways: [Way; 2],
        trip: &mut Trip,
        sequence: &mut Sequence,
    ) -> Result<Way, Obstacle> {
        let test = self.test(condition, sequence);
        let way = |holds: bool| ways[usize::from(!holds)].clone();
        if let Some(holds) = test.as_ref().and_then(|test| sequence.outcome(test)) {
            return Ok(way(holds));
        }

        if let Some((test, holds)) = test.as_ref().and_then(|test| Some((test, self.for_window(test)?))) {
            self.require(test.when(holds), sequence)?;
            return Ok(way(holds));
        }

        let (_, meeting) = self.until_meeting(&[ways[0].to, ways[1].to], None, trip.the_loop);
        let [taken, otherwise] = ways.each_ref().map(|way| self.weight(way.to, meeting, trip.the_loop));
        let has_loop = taken.0 + otherwise.0 > 0;
        let Some(test) = test.filter(|test| test.is_invariant() || has_loop) else {
            if has_loop {
                return Err(Obstacle::Branch);
            }
            let value = self.data(&self.held[&condition.value].clone(), sequence);
            let [one, other] = ways.map(|way| self.arm(way, meeting, None, trip, sequence));
            return Ok(self.choice(Decision::Data(Condition { value, ..condition }), [one?, other?], sequence));
        };

        // The first loop of a trip is where the time goes. What passes it by serves short counts or overlapping buffers.
        let is_version = taken.0 > 0 && otherwise.0 > 0;
        if has_loop && (!trip.has_met_loop || is_version || !test.is_invariant()) {
            let holds = taken > otherwise;
            self.require(test.when(holds), sequence)?;
            return Ok(way(holds));
        }
        let holds = match [true, false].map(|it| self.arm(way(it), meeting, Some(test.when(it)), trip, sequence)) {
            [Ok(one), Ok(other)] => return Ok(self.choice(Decision::Invariant(test), [one, other], sequence)),
            [Err(obstacle), Err(_)] => return Err(obstacle),
            [one, _] => one.is_ok(),
        };
        self.require(test.when(holds), sequence)?;
        Ok(way(holds))
    }

    fn arm(
        &mut self,
        way: Way,
        meeting: Block,
        known: Option<IndexTest>,
        trip: &Trip,
        outer: &Sequence,
    ) -> Result<(Sequence, Way), Obstacle> {
        let mut arm = outer.within();
        arm.decided.extend(known);
        let mut own = Trip { exit: None, ..*trip };
        let onward = self.walk(way, meeting, &mut own, &mut arm)?;
        if own.exit.is_some() || onward.to != meeting {
            return Err(Obstacle::Count);
        }
        Ok((arm, onward))
    }

    /// One of the two, if it is reloaded and the other is a placeholder.
    fn restored(&self, both: [&Held; 2]) -> Option<Held> {
        let source = |held: &Held| {
            let variable = *held.variables().first()?;
            self.invariants.source(variable).filter(|_| *held == self.whole(variable.into()))
        };
        let is_reloaded =
            |held: &&Held| matches!(source(held), Some(InvariantSource::Made(recipe, _)) if recipe.inst.op.is_reload());
        let has_placeholder = both.iter().any(|held| matches!(source(held), Some(InvariantSource::Placeholder(_))));
        both.into_iter().find(is_reloaded).filter(|_| has_placeholder).cloned()
    }

    /// What differs between the arms becomes data.
    fn choice(&mut self, decision: Decision, arms: [(Sequence, Way); 2], sequence: &mut Sequence) -> Way {
        let [(mut one, mut onward), (mut other, its)] = arms;
        let mut merged = Vec::new();
        for (own, its) in onward.args.iter_mut().zip(&its.args).filter(|(own, its)| *own != *its) {
            // A guess that an arm gets back what a register had all along. It is made in the trial walk only.
            if let Some(reloaded) = self.restored([own, its]).filter(|_| matches!(decision, Decision::Invariant(_))) {
                *own = reloaded;
                continue;
            }
            let values = [self.data(own, &mut one), self.data(its, &mut other)];
            let result = self.new_like(Some(values[0]));
            merged.push((result, values));
            *own = Held::Data(result);
        }
        sequence.course.push(Course::choice(&decision, [one.course, other.course]));
        sequence.nodes.push(Node::Choice(NestChoice { decision, arms: [one.nodes, other.nodes], merged }));
        onward
    }
}
