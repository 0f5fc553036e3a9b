//! Pipelines a loop of one block as a while loop: under its own test, with no counter of ours.
//!
//! An iteration begins only when the test of the iteration before has passed, so any loop will do, counted or not.
//! Peeling needs no guard but the overlap tests, and without one the original loop goes.

use super::builder::SumBuilder;
use super::clone::ValueMap;
use super::dead_code::remove_dead_code;
use super::expand::{ExpandedLoop, Pipeline};
use super::fast_path::{LoopStart, VersionedLoop, VersioningParams};
use super::one_block::{escaping, join_at_exit};
use super::overlap::{OverlapTest, most_unrolled_trips};
use super::unrolled_body::UnrolledBody;
use crate::analysis::{Addresses, Comparison, DependenceGraph, MinTripCount, NoWrap, Sum, ValueSource};
use crate::ir::{Block, Condition, Edge, Function, Predicate, Terminator, Test, Value, mask};
use crate::machine::{Machine, Target};
use crate::options::Expander;
use crate::remark::{Bug, Failure, Reason};
use crate::schedule::{Schedule, Stage};

/// A schedule with all that its expansion depends on.
pub(crate) struct WhileLoop<'a> {
    pub header: Block,
    pub unrolled: UnrolledBody,
    pub schedule: Schedule,
    pub tests: Vec<OverlapTest>,
    pub count: Option<&'a MinTripCount>,
    /// What the addresses rely on. If there is anything, the count is exact.
    pub assumes: &'a [NoWrap],
    pub expander: Expander,
    /// The user's promise of the fewest iterations.
    pub promised: u64,
}

/// The condition to go on, the back edge, and the edge that leaves.
fn edges(function: &Function, header: Block) -> Option<(Condition, &Edge, &Edge)> {
    let Terminator::Branch(condition, [one, other]) = &function.blocks[header].terminator else { return None };
    match (one.to == header, other.to == header) {
        (true, false) => Some((*condition, one, other)),
        (false, true) => Some((Condition { test: condition.test.inverse(), ..*condition }, other, one)),
        _ => None,
    }
}

impl UnrolledBody {
    /// The block as it stands, if it is a loop with an exit.
    pub fn of_while_loop(function: &Function, header: Block, addresses: &Addresses) -> Option<UnrolledBody> {
        let (more, again, exit) = edges(function, header)?;
        let data = &function.blocks[header];
        let nodes = data.insts.len();
        Some(UnrolledBody {
            function: function.clone(),
            unroll: 1,
            insts: data.insts.clone(),
            body_len: nodes,
            addresses: (0..nodes).map(|index| addresses.of(header, index)).collect(),
            first_update: nodes,
            cursors: Vec::new(),
            uses: vec![None; nodes],
            updates: Vec::new(),
            indexed: Default::default(),
            carried: data.params.iter().copied().zip(again.args.iter().copied()).collect(),
            body_params: data.params.len(),
            more,
            outputs: escaping(function, header).iter().chain(&exit.args).map(|&value| (value, value)).collect(),
        })
    }
}

impl WhileLoop<'_> {
    /// The nodes that the test needs sooner than their stages make them.
    pub fn late_nodes(unrolled: &UnrolledBody, graph: &DependenceGraph, schedule: &Schedule) -> Vec<usize> {
        let mut late = vec![false; unrolled.body_len];
        let mut pending = vec![graph.source(unrolled.more.value)];
        while let Some(source) = pending.pop() {
            if let ValueSource::Result { node, distance, .. } = source
                && schedule.stage[node].0 > distance
                && !std::mem::replace(&mut late[node], true)
            {
                pending.extend(&graph.sources[node]);
            }
        }
        (0..late.len()).filter(|&node| late[node]).collect()
    }

    /// Repeats the late nodes, which must have no effects, at the end of the first stage. Returns the parameter that
    /// each of the unrolled body's starts as, since the copies get their own.
    fn bring_test_forward(&mut self, late: &[usize]) -> Vec<usize> {
        let unrolled = &mut self.unrolled;
        let schedule = &mut self.schedule;
        let mut map = ValueMap::default();
        let carried = if late.is_empty() { Vec::new() } else { unrolled.carried.clone() };
        let twins: Vec<Value> = carried.iter().map(|&(param, _)| map.fresh(&mut unrolled.function, param)).collect();
        for &node in late {
            schedule.order.push(unrolled.insts.len());
            schedule.stage.push(Stage(0));
            unrolled.insts.push(map.copy(&mut unrolled.function, &unrolled.insts[node]));
            unrolled.uses.push(None);
        }

        unrolled.more.value = map.get(unrolled.more.value);
        let models = (0..unrolled.carried.len()).chain(0..twins.len()).collect();
        unrolled.carried.extend(twins.into_iter().zip(carried.iter().map(|&(_, next)| map.get(next))));
        unrolled.body_len = unrolled.insts.len();
        unrolled.body_params = unrolled.carried.len();
        unrolled.first_update = unrolled.body_len;
        models
    }

    /// Whether the overlap tests can be made.
    pub fn can_test(tests: &[OverlapTest], count: Option<&MinTripCount>) -> bool {
        count.is_some_and(|count| count.exact) || tests.iter().all(|test| test.growth() == 0)
    }

    /// How many iterations the pipelined loop cannot do without.
    fn fewest_unrolled_trips(&self) -> u64 {
        if self.expander == Expander::Direct { self.schedule.stages().into() } else { 1 }
    }

    pub fn trusts_promise(&self) -> bool {
        (2..=self.promised).contains(&self.fewest_unrolled_trips())
    }

    /// What must hold for the pipelined loop to be entered.
    fn guards(&self, builder: &mut SumBuilder, function: &mut Function, word: u8) -> Result<Vec<Comparison>, Reason> {
        let fewest = if self.trusts_promise() { 1 } else { self.fewest_unrolled_trips() };
        let growth = self.tests.iter().map(OverlapTest::growth).max().unwrap_or(0);
        let needs_trips = growth > 0 || !self.assumes.is_empty();
        let mut guards = Vec::new();
        let mut trips = Sum::default();
        if fewest > 1 || needs_trips {
            let count = self.count.ok_or(Reason::NeedsCount)?;
            let (span, width) = count.span(false);
            let width = width.min(word);
            let least =
                fewest.checked_mul(count.stride).filter(|&least| least <= mask(width)).ok_or(Reason::NeedsCount)?;
            guards.extend(count.precondition.clone());
            guards.push(Comparison {
                predicate: Predicate::Uge,
                width,
                lhs: span.clone(),
                rhs: Sum::constant(least as i64),
            });
            if needs_trips {
                trips = builder.quotient(function, &span, width, count.stride);
            }

            // Neither a widened index nor a side of an overlap test may wrap.
            let at_most = |rhs: Sum| Comparison { predicate: Predicate::Ule, width: word, lhs: trips.clone(), rhs };
            for NoWrap { room, stride } in self.assumes {
                guards.push(at_most(builder.quotient(function, &room.clone().offset(*stride as i64), word, *stride)));
            }
            if growth > 0 && most_unrolled_trips(growth, word) < mask(width) / count.stride {
                guards.push(at_most(Sum::constant(most_unrolled_trips(growth, word) as i64)));
            }
        }
        guards.extend(self.tests.iter().map(|test| test.condition(&trips, word)));
        Ok(guards)
    }

    /// Appends the guards to `first`, and returns the block after them. One that fails takes `original`.
    fn append_guards(
        &self,
        function: &mut Function,
        target: &dyn Target,
        first: Block,
        original: &Edge,
    ) -> Result<Block, Reason> {
        let mut builder = SumBuilder::new(target, first);
        for guard in self.guards(&mut builder, function, target.word())? {
            if let (Some(lhs), Some(rhs)) = (guard.lhs.as_constant(), guard.rhs.as_constant()) {
                if guard.predicate.holds(guard.width, lhs, rhs) {
                    continue;
                }
                return Err(self.count.and_then(MinTripCount::known).map_or(Reason::NoGain, Reason::FewTrips));
            }
            if function.blocks[self.header].marks.stated_hints().convergent {
                return Err(Reason::Convergent);
            }

            let holds = builder.condition(function, &guard);
            let next = function.add_block();
            let label = function.blocks[self.header].marks.label;
            let data = &mut function.blocks[builder.block];
            data.terminator = Terminator::Branch(holds, [Edge::bare(next), original.clone()]);
            data.marks.label = label;
            builder.block = next;
        }
        Ok(builder.block)
    }

    /// The kernel, and the original loop if it stays, are marked as not to be pipelined again.
    pub fn expand(self, late: &[usize], target: &dyn Target) -> Result<Function, Failure> {
        let header = self.header;
        let VersionedLoop { mut function, versioning, kernel, layout, .. } = self.versioned(late, target, None)?;
        function.blocks[header].marks.hints.get_or_insert_default().dont_pipeline = true;
        if let Some((kernel, _)) = kernel {
            function.blocks[kernel].marks = function.blocks[header].marks.clone();
        }
        if versioning.replaces {
            function.blocks[header] = Default::default();
        }
        for &block in &layout {
            test_for_truth(&mut function.blocks[block].terminator);
        }
        remove_dead_code(&mut function, &layout);
        Ok(function)
    }

    /// The same for assembly, where the test is never late.
    pub fn fast_path(self, machine: &dyn Machine) -> Result<VersionedLoop, Failure> {
        let mut versioned = self.versioned(&[], machine, Some(machine))?;
        remove_dead_code(&mut versioned.function, &versioned.layout);
        Ok(versioned)
    }

    fn versioned(
        mut self,
        late: &[usize],
        target: &dyn Target,
        machine: Option<&dyn Machine>,
    ) -> Result<VersionedLoop, Failure> {
        let models = self.bring_test_forward(late);
        let header = self.header;
        let mut function = std::mem::take(&mut self.unrolled.function);
        let escaping = escaping(&function, header);
        let first = function.add_block();
        let original = Edge { to: header, args: divert(&mut function, header, first) };
        let block = self.append_guards(&mut function, target, first, &original)?;

        let carried = models.into_iter().map(|index| original.args[index]).collect();
        let start = LoopStart { block, pointers: Vec::new(), carried, counter: None };
        let known = self.count.filter(|count| count.precondition.is_none()).and_then(MinTripCount::known).unwrap_or(0);
        let pipeline = Pipeline {
            unrolled: &self.unrolled,
            schedule: &self.schedule,
            target,
            machine,
            start: &start,
            biases: &[],
            leaves_early: self.expander != Expander::Direct && known < self.schedule.stages().into(),
        };
        let ExpandedLoop { prolog, entering, leaving } = pipeline.expand(&mut function, self.expander)?;
        let (&last, entering) = prolog.last().zip(entering).ok_or(Bug("a kernel does not loop".into()))?;
        let kernel = entering.to;
        function.blocks[last].terminator = Terminator::Jump(entering);

        let mut map = ValueMap::default();
        for &(value, copy) in &leaving.outputs {
            map.set(value, copy);
        }
        let keeps_original = start.block != first;
        lead_on(&mut function, header, first, leaving.block, &map, if keeps_original { &escaping } else { &[] });

        let stages = self.schedule.stages();
        let leaves_early = pipeline.leaves_early;
        Ok(VersionedLoop {
            copied: Default::default(),
            versioning: VersioningParams {
                unroll: 1,
                stages,
                replaces: !keeps_original,
                leaves_early,
                ..VersioningParams::default()
            },
            layout: function.blocks.keys().filter(|&block| block >= first).collect(),
            function,
            kernel: Some((kernel, kernel)),
            last: leaving.block,
            count_guard: None,
            trusts_promise: false,
            sheltered: Vec::new(),
            is_scheduled: true,
        })
    }
}

/// Leads the one edge into the loop to `first`, and returns what the header's parameters start as there.
fn divert(function: &mut Function, header: Block, first: Block) -> Vec<Value> {
    let others = function.blocks.iter_mut().filter(|(block, _)| *block != header);
    let edge = others.flat_map(|(_, data)| data.terminator.edges_mut()).find(|edge| edge.to == header);
    edge.map(|edge| std::mem::replace(edge, Edge::bare(first)).args).unwrap_or_default()
}

/// Ends the epilog with the loop's exit, and gives the blocks before `first` the copies of the loop's values. Those
/// that are `joined` may come from the original loop too.
fn lead_on(function: &mut Function, header: Block, first: Block, end: Block, copies: &ValueMap, joined: &[Value]) {
    let Some(at) = function.successors(header).position(|to| to != header) else { return };
    let is_outside = |block: Block| block < first && block != header;
    join_at_exit(function, header, at, joined, is_outside);
    function.blocks[end].terminator = Terminator::Jump(function.blocks[header].terminator.edges()[at].clone());
    function.blocks[end].terminator.map_uses(|value| copies.get(value));
    for (_, data) in function.blocks.iter_mut().filter(|block| is_outside(block.0)) {
        data.map_uses(|it| copies.get(it));
    }
}

/// A branch on a Boolean being false becomes one on its being true, as the source had it.
fn test_for_truth(terminator: &mut Terminator) {
    if let Terminator::Branch(condition @ Condition { test: Test::Zero { width: 1, zero: true }, .. }, edges) =
        terminator
    {
        *condition = Condition::holds(condition.value);
        edges.reverse();
    }
}
