//! The way that control takes through the blocks of a nest, to price it by.

use super::sample::LikelyValues;
use super::tree::{Decision, IndexTest};
use crate::analysis::{Polynomial, Quantity};
use crate::ir::Block;

#[derive(Clone)]
pub(crate) enum Course {
    Block(Block),
    Loop {
        counter: Quantity,
        count: Polynomial,
        body: Vec<Course>,
    },
    /// With no test, data decide.
    Choice(Option<IndexTest>, [Vec<Course>; 2]),
}

/// Blocks in the order in which they run. Each stands for so many runs, since few of a loop's trips are listed.
#[derive(Default)]
pub(crate) struct WeightedPath {
    pub blocks: Vec<(Block, f64)>,
    /// How often a loop of several trips is left.
    pub loop_exits: f64,
}

impl Course {
    pub(super) fn choice(decision: &Decision, arms: [Vec<Course>; 2]) -> Course {
        Course::Choice(if let Decision::Invariant(test) = decision { Some(test.clone()) } else { None }, arms)
    }
}

impl WeightedPath {
    /// Appends a course, which runs `weight` times.
    pub(super) fn follow(&mut self, course: &[Course], sample: &mut LikelyValues, weight: f64) {
        for part in course {
            match part {
                Course::Block(block) => self.blocks.push((*block, weight)),
                Course::Loop { counter, count, body } => {
                    let count = sample.of(count).max(1);
                    self.follow_trips(body, *counter, 0..count, sample, weight);
                }
                Course::Choice(Some(test), arms) => {
                    self.follow(&arms[usize::from(!sample.holds(test))], sample, weight)
                }
                Course::Choice(None, [one, other]) => {
                    self.follow(if one.len() > other.len() { one } else { other }, sample, weight);
                }
            }
        }
    }

    /// The first trip and the last are listed, and one in the middle for all the others.
    pub(super) fn follow_trips(
        &mut self,
        body: &[Course],
        counter: Quantity,
        trips: std::ops::Range<i64>,
        sample: &mut LikelyValues,
        weight: f64,
    ) {
        let count = trips.end - trips.start;
        for (trip, times) in [(0, count.min(1)), (count / 2, count - 2), (count - 1, (count - 1).min(1))] {
            if times > 0 {
                sample.set(counter, trips.start + trip);
                self.follow(body, sample, weight * times as f64);
            }
        }
        if count > 1 {
            self.loop_exits += weight;
        }
    }
}
