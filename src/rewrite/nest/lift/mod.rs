//! Makes a tree of a loop nest, by walking its blocks with polynomials for its integers.
//!
//! Whatever that takes for granted is noted in the tree as an assumption, for the guards to test.

mod branches;
mod loops;
mod slots;
mod values;

use rustc_hash::{FxHashMap, FxHashSet};

use super::course::Course;
use super::env::NestEnv;
use super::invariants::{Held, Invariants};
use super::tree::{Assumption, IndexTest, Node};
use super::whole::{NestTree, StackVariable, Way};
use crate::analysis::{FlowGraph, Loop, Quantity, find_loops};
use crate::ir::{Block, Edge, Function, Inst, Terminator, Type, Value};
use crate::machine::{NestTarget, RegisterEnv};
use crate::remark::Obstacle;

/// How many instructions may be walked. Each level of a nest is walked twice, and an arm may repeat part of another.
const MOST_WALKED: usize = 20_000;

struct NestLifter<'a> {
    source: &'a Function,
    graph: &'a FlowGraph,
    loops: &'a [Loop],
    env: NestEnv<'a>,
    machine: &'a dyn NestTarget,
    word: u8,
    /// Whether an access may be moved, merged and dropped.
    is_ordinary: &'a dyn Fn(&Inst) -> bool,
    /// The source, with the values of the tree added.
    function: Function,
    invariants: Invariants,
    held: FxHashMap<Value, Held>,
    stack_variables: Vec<StackVariable>,
    /// What each of those holds.
    on_stack: Vec<Held>,
    /// The count that all the inner loops are taken to have, where only the code for so short a count is wanted.
    window: Option<i64>,
    /// The variables that some instruction or branch has read.
    read: FxHashSet<Quantity>,
    counters: u32,
    walked: usize,
}

/// The nodes of a loop's body or of an arm, so far.
#[derive(Default)]
struct Sequence {
    nodes: Vec<Node>,
    course: Vec<Course>,
    /// The tests that are known to hold here.
    decided: Vec<IndexTest>,
}

impl Sequence {
    fn within(&self) -> Sequence {
        Sequence { decided: self.decided.clone(), ..Sequence::default() }
    }

    fn assume(&mut self, assumption: Assumption) {
        let node = Node::Assume(assumption);
        if !self.nodes.contains(&node) {
            self.nodes.push(node);
        }
    }

    fn outcome(&self, test: &IndexTest) -> Option<bool> {
        test.outcome().or_else(|| [true, false].into_iter().find(|&holds| self.decided.contains(&test.when(holds))))
    }
}

/// A trip of a loop, while it is walked.
struct Trip<'l> {
    the_loop: &'l Loop,
    /// The way out, the test on which the loop goes on, and how many nodes come before that.
    exit: Option<(Way, IndexTest, usize)>,
    has_met_loop: bool,
}

impl NestLifter<'_> {
    fn way(&self, edge: &Edge) -> Way {
        Way { to: edge.to, args: edge.args.iter().map(|arg| &self.held[arg]).chain(&self.on_stack).cloned().collect() }
    }

    /// Goes on until control comes to that block, or back to the header.
    fn walk(&mut self, mut way: Way, until: Block, trip: &mut Trip, sequence: &mut Sequence) -> Result<Way, Obstacle> {
        while way.to != until && way.to != trip.the_loop.header {
            way = match self.loops.iter().find(|inner| inner.header == way.to) {
                Some(inner) => {
                    trip.has_met_loop = true;
                    self.lift_loop(inner, way.args, sequence)?.exit
                }
                None => self.run_block(way, trip, sequence)?,
            };
            if !trip.the_loop.contains(way.to) {
                return Err(Obstacle::Count);
            }
        }
        Ok(way)
    }

    /// Returns the way on within the loop.
    fn run_block(&mut self, mut way: Way, trip: &mut Trip, sequence: &mut Sequence) -> Result<Way, Obstacle> {
        let data = &self.source.blocks[way.to];
        self.walked += data.insts.len() + 1;
        if self.walked > MOST_WALKED {
            return Err(Obstacle::Size);
        }
        self.on_stack = way.args.split_off(data.params.len());
        self.held.extend(data.params.iter().copied().zip(way.args));
        sequence.course.push(Course::Block(way.to));
        for inst in &data.insts {
            self.read.extend(inst.args.iter().flat_map(|arg| self.held[arg].variables()));
            self.instruction(inst, sequence)?;
        }

        let (condition, edges) = match &data.terminator {
            Terminator::Jump(edge) => return Ok(self.way(edge)),
            Terminator::Branch(condition, edges) => (*condition, edges),
            Terminator::Switch(..) | Terminator::Return(_) => return Err(Obstacle::Branch),
        };
        self.read.extend(self.held[&condition.value].variables());
        let ways = edges.each_ref().map(|edge| self.way(edge));
        let Some(leaving) = ways.iter().position(|way| !trip.the_loop.contains(way.to)) else {
            return self.branch(condition, ways, trip, sequence);
        };
        let goes_on = self.test(condition, sequence).ok_or(Obstacle::Count)?.when(leaving == 1);
        match &mut trip.exit {
            None => trip.exit = Some((ways[leaving].clone(), goes_on, sequence.nodes.len())),
            // Of two bounds, as in `i < m && i < n`, the guards see that the first is the lower.
            Some((.., nodes)) if *nodes == sequence.nodes.len() && !trip.the_loop.innermost => {
                self.require(goes_on, sequence).map_err(|_| Obstacle::Count)?;
                *nodes = sequence.nodes.len();
            }
            Some(_) => return Err(Obstacle::Count),
        }
        Ok(ways[1 - leaving].clone())
    }
}

/// Lifts the loop that the function's entry jumps to, with all that lies within it.
pub(crate) fn lift_nest(
    source: &Function,
    env: &RegisterEnv,
    is_ordinary: &dyn Fn(&Inst) -> bool,
    window: Option<i64>,
) -> Result<NestTree, Obstacle> {
    lift_at(source, source.entry(), NestEnv::Registers(env), is_ordinary, window)
}

/// Lifts the loop that `preheader` jumps to. Each loop of the nest passes along its exit all that outlives it.
pub(super) fn lift_at(
    source: &Function,
    preheader: Block,
    env: NestEnv,
    is_ordinary: &dyn Fn(&Inst) -> bool,
    window: Option<i64>,
) -> Result<NestTree, Obstacle> {
    let machine = env.target();
    let graph = FlowGraph::of(source);
    let loops = find_loops(&graph);
    let Terminator::Jump(way_in) = &source.blocks[preheader].terminator else { return Err(Obstacle::Branch) };
    let root = loops.iter().find(|the_loop| the_loop.header == way_in.to).ok_or(Obstacle::Count)?;
    // A walk would never get out of a cycle with two entries.
    let goes_back = |from: Block, to: Block| graph.position(to) <= graph.position(from);
    let is_latch = |from: Block, to: Block| loops.iter().any(|it| it.header == to && it.contains(from));
    let is_side_entry = |from: Block, to: Block| root.contains(to) && goes_back(from, to) && !is_latch(from, to);
    if root.blocks.iter().any(|&from| source.successors(from).any(|to| is_side_entry(from, to))) {
        return Err(Obstacle::Branch);
    }
    let mut lifter = NestLifter {
        source,
        graph: &graph,
        loops: &loops,
        env,
        machine,
        word: machine.word(),
        is_ordinary,
        function: source.clone(),
        invariants: Invariants::default(),
        held: FxHashMap::default(),
        stack_variables: Vec::new(),
        on_stack: Vec::new(),
        window,
        read: FxHashSet::default(),
        counters: 0,
        walked: 0,
    };
    let entering = entering_values(source, preheader, root);
    for &value in &entering {
        let held = lifter.entering(value);
        lifter.held.insert(value, held);
    }

    lifter.stack_variables = lifter.find_stack_variables()?;
    lifter.on_stack = lifter.stack_variables.iter().map(|variable| variable.first.clone()).collect();
    let dead_registers = env.registers().map_or(0, |env| {
        let in_use = entering.iter().filter(|&&value| matches!(source.ty(value), Type::Int(_)) && env.competes(value));
        env.capacity()[0] - in_use.count() as i32
    });

    let mut sequence = Sequence::default();
    let lifted = lifter.lift_loop(root, lifter.way(way_in).args, &mut sequence)?;
    Ok(NestTree {
        function: lifter.function,
        preheader,
        invariants: lifter.invariants,
        nodes: sequence.nodes,
        course: sequence.course,
        counter: lifted.counter,
        resumption: Way { to: root.header, args: lifted.resumed },
        exit: lifted.exit,
        stack_variables: lifter.stack_variables,
        dead_registers,
    })
}

/// The preheader's parameters, and all else that the nest reads but does not define.
fn entering_values(source: &Function, preheader: Block, root: &Loop) -> Vec<Value> {
    let blocks = || root.blocks.iter().map(|&block| &source.blocks[block]);
    let mut seen: FxHashSet<Value> = blocks().flat_map(|data| data.definitions()).collect();
    let before = &source.blocks[preheader];
    let all = before.definitions().chain(before.uses()).chain(blocks().flat_map(|data| data.uses()));
    all.filter(|&value| seen.insert(value)).collect()
}
