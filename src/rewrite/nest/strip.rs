//! Unrolls loops, and jams the copies of an outer loop's body into one.
//!
//! ```text
//! for i:                      for i in steps of 2:
//!     before(i)                   before(i); before(i + 1)
//!     for k: body(i, k)    =>     for k: body(i, k); body(i + 1, k)
//!     after(i)                    after(i); after(i + 1)
//! ```
//!
//! Each copy is a *lane*. Where the inner counts differ by constants, as in a triangle, the jammed loop takes the
//! least and the longer lanes finish in straight code.

use super::bases::Streams;
use super::invariants::Invariants;
use super::tree::{
    Assumption, Carried, Decision, Index, IndexTest, NestChoice, NestLoop, Node, Renaming, accesses, for_each_mut,
    has_loop, size, substitute,
};
use super::{NestShape, NestTree};
use crate::analysis::Polynomial;
use crate::ir::{Function, Inst, Operation, Predicate, Type, Value};
use crate::options::tuning::MOST_UNROLLED_TRIPS;

/// A loop with a constant count is unrolled fully up to so many instructions in a lane.
const MOST_UNROLLED_SIZE: usize = 80;

/// What each of a loop's carried values is at some point. That is `None` before any trip has made it.
type Current = Vec<Option<Value>>;

struct Stripper<'a> {
    function: &'a mut Function,
    invariants: &'a mut Invariants,
    streams: &'a Streams,
    word: u8,
}

/// Whether its unrolled form cannot be passed by, for want of an invariant test.
fn must_run(the_loop: &NestLoop) -> bool {
    !the_loop.count.is_invariant()
}

/// Has the guards see that each loop which must run has the trips for that.
pub(super) fn assume_whole_trips(nest: &mut NestTree, shape: &NestShape) {
    for_each_mut(&mut nest.nodes, &mut |node| {
        let Node::Loop(the_loop) = node else { return };
        if must_run(the_loop) && !has_loop(&the_loop.body) {
            the_loop.body.push(Node::Assume(Assumption::NotNegative(the_loop.count.offset(-shape.unroll))));
        }
    });
}

/// Returns how many trips of the outermost loop the new nest makes. `None` if its lanes do not fit together.
pub(super) fn strip_nest(nest: &mut NestTree, streams: &Streams, shape: &NestShape, word: u8) -> Option<Polynomial> {
    let fewest_trips = shape.fewest_outer_trips(nest);
    let mut stripper = Stripper { function: &mut nest.function, invariants: &mut nest.invariants, streams, word };
    let at = nest.nodes.iter().position(|node| matches!(node, Node::Loop(_)))?;
    let Node::Loop(mut root) = nest.nodes.remove(at) else { return None };
    let is_jammed = has_loop(&root.body) && shape.factors[0] > 1;
    if is_jammed && root.carried.iter().any(|carried| carried.start.is_some()) {
        return None;
    }
    root.body = stripper.without_short_loops(std::mem::take(&mut root.body));

    let mut nodes = Vec::new();
    let mut current = firsts(&root);
    let mut done = Polynomial::default();
    for (level, &factor) in shape.factors.iter().enumerate() {
        let groups = stripper.invariants.quotient(&(&root.count - &done), factor)?;
        let before = current.clone();
        let mut group = stripper.grouped(&root, &done, &groups, factor, is_jammed, &mut current)?;
        // The later factors make a trip or two, which is not worth more code.
        group.body =
            stripper.with_unrolled_loops(group.body, if level == 0 { shape.unroll } else { shape.unroll.min(2) })?;
        let is_sure = level == 0 && fewest_trips >= factor;
        stripper.append(&mut nodes, vec![Node::Loop(group)], &groups, is_sure, &before, &mut current)?;
        done = &done + &groups.times(factor);
    }
    nodes.extend(aliases(&root, &current));
    nest.nodes.splice(at..at, nodes);
    let last = *shape.factors.last()?;
    Some(nest.invariants.quotient(&root.count, last)?.times(last))
}

fn firsts(the_loop: &NestLoop) -> Current {
    the_loop.carried.iter().map(|carried| carried.start.map(|(_, first)| first)).collect()
}

/// Gives the values the names that they have after the loop.
fn aliases(the_loop: &NestLoop, current: &Current) -> Vec<Node> {
    the_loop.carried.iter().zip(current).filter_map(|(it, value)| Some(Node::Alias(it.result, (*value)?))).collect()
}

impl Stripper<'_> {
    /// A copy of the body for one value of the counter.
    fn trip(&mut self, the_loop: &NestLoop, at: &Polynomial, current: &mut Current) -> Vec<Node> {
        let mut renaming = Renaming::default();
        for (carried, value) in the_loop.carried.iter().zip(&*current) {
            renaming.0.extend(carried.start.map(|(param, _)| param).zip(*value));
        }
        let mut nodes = renaming.copy(self.function, &the_loop.body);
        substitute(&mut nodes, the_loop.counter, at);
        *current = the_loop.carried.iter().map(|carried| Some(renaming.of(carried.next))).collect();
        nodes
    }

    /// A loop of `groups` trips, each of which makes `factor` of the given loop's, from the trip `first` on.
    fn grouped(
        &mut self,
        the_loop: &NestLoop,
        first: &Polynomial,
        groups: &Polynomial,
        factor: i64,
        is_jammed: bool,
        current: &mut Current,
    ) -> Option<NestLoop> {
        let mut carried = Vec::new();
        for (own, value) in the_loop.carried.iter().zip(&mut *current) {
            let start = own.start.and(*value).map(|first| (self.function.add_value_like(first), first));
            *value = start.map(|(param, _)| param);
            carried.push(Carried { start, next: own.next, result: self.function.add_value_like(own.result) });
        }
        let start = first + &Polynomial::from(the_loop.counter).times(factor);
        let lanes: Vec<Vec<Node>> = (0..factor).map(|lane| self.trip(the_loop, &start.offset(lane), current)).collect();
        let body = if is_jammed { self.jammed(lanes)? } else { lanes.concat() };
        for (own, value) in carried.iter_mut().zip(current) {
            own.next = value.replace(own.result)?;
        }
        Some(NestLoop { counter: the_loop.counter, count: groups.clone(), carried, body })
    }

    /// Appends nodes that run unless `count` is zero.
    fn append(
        &mut self,
        nodes: &mut Vec<Node>,
        optional: Vec<Node>,
        count: &Polynomial,
        is_sure: bool,
        before: &Current,
        current: &mut Current,
    ) -> Option<()> {
        if count.is_zero() {
            current.clone_from(before);
            return Some(());
        }
        if is_sure || count.as_constant().is_some() {
            nodes.extend(optional);
            return Some(());
        }
        let mut merged = Vec::new();
        for (value, before) in current.iter_mut().zip(before) {
            let result = self.function.add_value_like((*value)?);
            // What no trip has made yet, a later one will.
            let before = before.unwrap_or_else(|| self.stand_in(result, nodes));
            merged.push((result, [value.replace(result)?, before]));
        }
        let decision = Decision::Invariant(IndexTest::against(Predicate::Ne, self.word, count.clone(), 0));
        nodes.push(Node::Choice(NestChoice { decision, arms: [optional, Vec::new()], merged }));
        Some(())
    }

    /// Appends the making of a value like the model, which nothing will use.
    fn stand_in(&mut self, model: Value, nodes: &mut Vec<Node>) -> Value {
        let value = self.function.add_value_like(model);
        nodes.push(match self.function.ty(value) {
            // An integer register that is passed on unset looks live in all the code before, which hides its cut points.
            Type::Int(width) if width <= self.word => Node::Index(value, Index { value: 0.into(), width }),
            _ => Node::Compute(Inst::new(Operation::undefined().into(), &[], &[value])),
        });
        value
    }

    /// Appends the trips from `first` on as straight code.
    fn straight(&mut self, the_loop: &NestLoop, first: &Polynomial, trips: i64, current: &mut Current) -> Vec<Node> {
        (0..trips).flat_map(|trip| self.trip(the_loop, &first.offset(trip), current)).collect()
    }

    fn without_short_loops(&mut self, nodes: Vec<Node>) -> Vec<Node> {
        let mut unrolled = Vec::new();
        for mut node in nodes {
            let was_innermost = !node.children().iter().any(|child| has_loop(child));
            for child in node.children_mut() {
                *child = self.without_short_loops(std::mem::take(child));
            }
            if let Node::Loop(the_loop) = &node
                && let Some(trips @ ..=MOST_UNROLLED_TRIPS) = the_loop.count.as_constant()
                && trips as usize * size(&the_loop.body) <= MOST_UNROLLED_SIZE
                && !has_loop(&the_loop.body)
                // The dependences are known between the trips of an innermost loop only.
                && (was_innermost || accesses(&the_loop.body).all(|access| !access.is_store()))
            {
                let mut current = firsts(the_loop);
                unrolled.extend(self.straight(the_loop, &0.into(), trips, &mut current));
                unrolled.extend(aliases(the_loop, &current));
            } else {
                unrolled.push(node);
            }
        }
        unrolled
    }

    fn with_unrolled_loops(&mut self, nodes: Vec<Node>, factor: i64) -> Option<Vec<Node>> {
        let mut unrolled = Vec::new();
        for mut node in nodes {
            match &mut node {
                // The checker finds the count of a loop with a run-time step only at its start.
                Node::Loop(the_loop) if self.invariants.has_ratio(&the_loop.count) => {}
                Node::Loop(the_loop) if factor > 1 && !has_loop(&the_loop.body) => {
                    self.unroll(the_loop, factor, &mut unrolled)?;
                    continue;
                }
                // A loop that may be passed by is for a remainder.
                Node::Loop(the_loop) => {
                    the_loop.body = self.with_unrolled_loops(std::mem::take(&mut the_loop.body), factor)?
                }
                _ => {}
            }
            unrolled.push(node);
        }
        Some(unrolled)
    }

    fn unroll(&mut self, the_loop: &NestLoop, factor: i64, nodes: &mut Vec<Node>) -> Option<()> {
        let groups = self.invariants.quotient(&the_loop.count, factor)?;
        let mut current = firsts(the_loop);
        let before = current.clone();
        let main = self.grouped(the_loop, &0.into(), &groups, factor, false, &mut current)?;
        self.append(nodes, vec![Node::Loop(main)], &groups, must_run(the_loop), &before, &mut current)?;

        let done = groups.times(factor);
        let left = &the_loop.count - &done;
        let before = current.clone();
        let rest = match left.as_constant().or((factor == 2).then_some(1)) {
            Some(trips) => self.straight(the_loop, &done, trips, &mut current),
            None => vec![Node::Loop(self.grouped(the_loop, &done, &left, 1, false, &mut current)?)],
        };
        self.append(nodes, rest, &left, false, &before, &mut current)?;
        nodes.extend(aliases(the_loop, &current));
        Some(())
    }

    /// The lanes are copies of one sequence. They go through each loop and each invariant choice together, and all append
    /// to a delay line before any reads it.
    fn jammed(&mut self, lanes: Vec<Vec<Node>>) -> Option<Vec<Node>> {
        let streams = self.streams;
        let is_shared = |node: &Node| match node {
            Node::Loop(_) | Node::Choice(NestChoice { decision: Decision::Invariant(_), .. }) => true,
            _ => streams.appends(node),
        };
        let mut lanes: Vec<_> = lanes.into_iter().map(|lane| lane.into_iter().peekable()).collect();
        let mut nodes = Vec::new();
        loop {
            let mut loops = Vec::new();
            let mut choices = Vec::new();
            let mut stores = Vec::new();
            for lane in &mut lanes {
                nodes.extend(std::iter::from_fn(|| lane.next_if(|node| !is_shared(node))));
                match lane.next() {
                    Some(Node::Loop(the_loop)) => loops.push(the_loop),
                    Some(Node::Choice(choice)) => choices.push(choice),
                    store => stores.extend(store),
                }
            }
            if !loops.is_empty() {
                self.jam_loops(&loops, &mut nodes)?;
            } else if let Some(first) = choices.first() {
                let [one, other] =
                    [0, 1].map(|arm| self.jammed(choices.iter().map(|it| it.arms[arm].clone()).collect()));
                let merged = choices.iter().flat_map(|choice| choice.merged.clone()).collect();
                nodes.push(Node::Choice(NestChoice { decision: first.decision.clone(), arms: [one?, other?], merged }));
            } else if stores.is_empty() {
                return Some(nodes);
            }
            nodes.append(&mut stores);
        }
    }

    fn jam_loops(&mut self, lanes: &[NestLoop], nodes: &mut Vec<Node>) -> Option<()> {
        let leads: Vec<i64> = lanes.iter().map(|it| it.count.past(&lanes[0].count)).collect::<Option<_>>()?;
        let least = *leads.iter().min()?;
        let longest_tail = *leads.iter().max()? - least;
        if longest_tail > 0 && (longest_tail >= MOST_UNROLLED_TRIPS || has_loop(&lanes[0].body)) {
            return None;
        }

        let count = lanes[0].count.offset(least);
        let mut carried = Vec::new();
        let mut currents = Vec::new();
        for lane in lanes {
            let own = lane.carried.iter().map(|it| Carried { result: self.function.add_value_like(it.result), ..*it });
            let own: Vec<Carried> = own.collect();
            currents.push(own.iter().map(|it| Some(it.result)).collect::<Current>());
            carried.extend(own);
        }
        let body = self.jammed(lanes.iter().map(|lane| lane.body.clone()).collect())?;
        nodes.push(Node::Loop(NestLoop { counter: lanes[0].counter, count: count.clone(), carried, body }));

        for trip in 0..longest_tail {
            for ((lane, current), lead) in lanes.iter().zip(&mut currents).zip(&leads) {
                if trip < lead - least {
                    nodes.extend(self.trip(lane, &count.offset(trip), current));
                }
            }
        }
        nodes.extend(lanes.iter().zip(&currents).flat_map(|(lane, current)| aliases(lane, current)));
        Some(())
    }
}
