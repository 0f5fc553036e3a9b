//! Makes blocks of a nest's tree and its guards, to go before the original.
//!
//! ```text
//! too few trips? -----------------------------------+
//! save registers                                    |
//! guards ---------------------> restore registers --+
//! the new nest                                      v
//! restore registers; any trips left? ---------> the original
//! the way out
//! ```
//!
//! The original's own variables are not kept up to date meanwhile. They are worked out afterwards from what they were,
//! so the new nest may borrow their registers.

mod leave;
mod loops;
mod numbers;
mod typed;

use rustc_hash::FxHashMap;

use super::bases::Streams;
use super::course::{Course, WeightedPath};
use super::env::NestEnv;
use super::guards::{Guard, NestGuards};
use super::invariants::{InvariantSource, Invariants};
use super::sample::LikelyValues;
use super::tree::{Decision, IndexTest, NestAccess, NestChoice, Node, Renaming, has_loop};
use super::whole::{NestTree, StackVariable};
use crate::analysis::{Polynomial, Quantity};
use crate::ir::{Block, Condition, Edge, Function, Inst, Predicate, Terminator, Type, Value};
use crate::machine::{LoopUnit, NestTarget};
use crate::remark::Obstacle;
use crate::rewrite::dead_code::remove_dead_code;
use numbers::Known;

/// With fewer free registers, the original's variables are worked out before the saved ones come back.
const REGISTERS_FOR_LEAVING: i32 = 10;

pub(crate) struct EmittedNest {
    pub function: Function,
    pub layout: Vec<Block>,
    /// The blocks round which registers may be saved.
    pub sheltered: Vec<Block>,
    /// The header and the latch of each innermost loop.
    pub kernels: Vec<(Block, Block)>,
    /// What each pointer holds. Accesses of one block that are not a constant apart meet in a delay line only.
    pub pointers: FxHashMap<Value, Polynomial>,
    pub streams: Streams,
    pub overlap_tests: usize,
    /// The block that turns the shortest calls away.
    pub first_guard: Option<Block>,
    course: Vec<Course>,
    invariants: Invariants,
    done: Polynomial,
}

impl EmittedNest {
    pub(super) fn course(&self) -> &[Course] {
        &self.course
    }

    /// The way through the new blocks, and how many trips of the outermost loop they make.
    pub fn path(&self, sample: &LikelyValues) -> (WeightedPath, i64) {
        let mut sample = sample.extended_to(&self.invariants);
        let mut path = WeightedPath::default();
        path.follow(&self.course, &mut sample, 1.0);
        (path, sample.of(&self.done))
    }
}

struct NestEmitter<'a> {
    function: Function,
    invariants: &'a Invariants,
    streams: &'a Streams,
    stack_variables: &'a [StackVariable],
    env: NestEnv<'a>,
    machine: &'a dyn NestTarget,
    unit: Option<&'a LoopUnit>,
    word: u8,
    /// The one that is being filled.
    block: Block,
    layout: Vec<Block>,
    course: Vec<Course>,
    kernels: Vec<(Block, Block)>,
    pointers: FxHashMap<Value, Polynomial>,
    /// What is at hand in this block.
    known: Vec<Known>,
    /// Where values have types: each invariant of the source once it is frozen, in its own type and as a word or pointer.
    settled: Vec<(Quantity, Value, Value)>,
    /// The value of the function for each of the tree.
    names: Renaming,
    /// The blocks after the nest in which the saved registers are back.
    unsheltered: Vec<Block>,
    /// Something could not be written, and the blocks are of no use.
    has_failed: bool,
}

/// The outermost loop has a `count` of trips, of which the tree gets so many `done`.
pub(super) fn emit(
    nest: NestTree,
    guards: &NestGuards,
    [count, done]: [Polynomial; 2],
    env: NestEnv,
    unit: Option<&LoopUnit>,
) -> Result<EmittedNest, Obstacle> {
    let machine = env.target();
    let NestTree {
        function,
        preheader,
        invariants,
        nodes,
        counter,
        resumption,
        exit,
        stack_variables,
        dead_registers,
        ..
    } = nest;
    let mut emitter = NestEmitter {
        block: preheader,
        function,
        invariants: &invariants,
        streams: &guards.streams,
        stack_variables: &stack_variables,
        env,
        machine,
        unit,
        word: machine.word(),
        layout: Vec::new(),
        course: Vec::new(),
        kernels: Vec::new(),
        pointers: FxHashMap::default(),
        known: Vec::new(),
        settled: Vec::new(),
        names: Renaming::default(),
        unsheltered: Vec::new(),
        has_failed: false,
    };
    let mut unchanged = emitter.function.blocks[emitter.block].terminator.clone();
    let [refused, turned_away] = [(); 2].map(|()| emitter.function.add_block());
    emitter.forget_all();
    emitter.go_on();
    emitter.settle_invariants();
    let first_guard = guards.first.first().map(|_| emitter.block);
    for test in &guards.first {
        let condition = emitter.condition(&test.when(false));
        if let Some(env) = env.registers().filter(|_| dead_registers <= 0) {
            emitter.lend_register(&test.sides[0], env);
        }
        emitter.branch(condition, turned_away);
        emitter.forget_all();
    }
    for arg in unchanged.edges_mut().iter_mut().flat_map(|edge| &mut edge.args) {
        *arg = emitter.names.of(*arg);
    }

    let first_sheltered = emitter.layout.len() - 1;
    emitter.guards(&guards.others, refused);
    emitter.keep_counts(guards.small.iter().copied());
    emitter.sequence(&nodes);
    let has_few_registers = env.registers().is_some_and(|env| env.capacity()[0] < REGISTERS_FOR_LEAVING);
    let leaves_inside = has_few_registers || !stack_variables.is_empty();
    if !leaves_inside {
        emitter.go_on();
        emitter.leave_shelter();
        emitter.forget_all();
    }
    let is_done = IndexTest { predicate: Predicate::Eq, width: emitter.word, sides: [done.clone(), count] };
    let resuming = emitter.leave(&is_done, &exit, &resumption, counter, &done);
    let mut sheltered = emitter.layout[first_sheltered..].to_vec();
    sheltered.retain(|block| !emitter.unsheltered.contains(block));

    let NestEmitter { mut function, mut layout, course, kernels, pointers, has_failed, .. } = emitter;
    function.blocks[refused].terminator = Terminator::Jump(Edge::bare(turned_away));
    function.blocks[turned_away].terminator = unchanged;
    layout.extend([refused, turned_away]);
    sheltered.push(refused);
    // The last block falls into the original.
    layout.retain(|block| !resuming.contains(block));
    layout.extend(resuming);
    let graph = crate::analysis::FlowGraph::of(&function);
    layout.retain(|&block| graph.position(block).is_some());
    sheltered.retain(|block| layout.contains(block));
    remove_dead_code(&mut function, &layout);
    let overlap_tests = guards.overlap_tests;
    let emitted = EmittedNest {
        function,
        layout,
        sheltered,
        kernels,
        pointers,
        streams: guards.streams.clone(),
        overlap_tests,
        first_guard,
        course,
        invariants,
        done,
    };
    if has_failed { Err(Obstacle::Instruction) } else { Ok(emitted) }
}

impl NestEmitter<'_> {
    fn new_like(&mut self, model: Option<Value>) -> Value {
        self.function.add_value(model.map_or(Type::Int(self.word), |model| self.function.ty(model)))
    }

    fn open_block(&mut self, block: Block) {
        if self.unsheltered.contains(&self.block) {
            self.unsheltered.push(block);
        }
        self.block = block;
        self.layout.push(block);
        self.course.push(Course::Block(block));
    }

    fn end_block(&mut self, terminator: Terminator) {
        self.function.blocks[self.block].terminator = terminator;
    }

    fn go_on(&mut self) {
        let next = self.function.add_block();
        self.end_block(Terminator::Jump(Edge::bare(next)));
        self.open_block(next);
    }

    /// Goes on in a block before which the saved registers come back.
    fn leave_shelter(&mut self) {
        if !self.unsheltered.contains(&self.block) {
            self.go_on();
            self.unsheltered.push(self.block);
        }
    }

    /// Leaves nothing at hand but what the nest is entered with.
    fn forget_all(&mut self) {
        self.known.clear();
        if self.env.typed().is_some() {
            for (variable, _, whole) in self.settled.clone() {
                self.note(variable.into(), whole, true);
            }
            return;
        }
        for (variable, source) in self.invariants.iter() {
            if let InvariantSource::Entering(value) = source {
                self.note(variable.into(), self.names.of(*value), true);
            }
        }
    }

    /// A count takes one register where the pointers that it is made of take two.
    fn keep_counts(&mut self, small: impl Iterator<Item = Quantity>) {
        for variable in small {
            if matches!(self.invariants.source(variable), Some(InvariantSource::Made(recipe, _)) if recipe.inst.op.is_reload())
            {
                continue;
            }
            self.keep(&variable.into());
        }
        self.known.retain(|known| known.is_kept);
    }

    fn guard(&mut self, test: &IndexTest, otherwise: Block) {
        let condition = self.condition(&test.when(false));
        self.branch(condition, otherwise);
    }

    /// Goes on in a new block unless the condition holds.
    fn branch(&mut self, condition: Condition, otherwise: Block) {
        let next = self.function.add_block();
        self.end_block(Terminator::Branch(condition, [Edge::bare(otherwise), Edge::bare(next)]));
        self.open_block(next);
    }

    fn guards(&mut self, guards: &[Guard], otherwise: Block) {
        for guard in guards {
            // Few registers may be free, so little is kept from one test to the next.
            let products = |known: &Known| known.polynomial.terms().count() == 1 && known.polynomial.constant() == 0;
            self.known.retain(|known| known.is_kept || products(known));
            match guard {
                Guard::Test(test) => self.guard(test, otherwise),
                Guard::When(test, arms) => {
                    let condition = self.condition(test);
                    self.fork(condition, Some(test), [false; 2], &mut |emitter, arm| {
                        emitter.guards(&arms[arm], otherwise);
                        Vec::new()
                    });
                }
            }
        }
    }

    /// Has `fill` write each arm and say what it passes on. Returns the names of those values where the arms meet.
    /// An arm that `is_empty` gets no block.
    fn fork(
        &mut self,
        condition: Condition,
        test: Option<&IndexTest>,
        is_empty: [bool; 2],
        fill: &mut dyn FnMut(&mut Self, usize) -> Vec<Value>,
    ) -> Vec<Value> {
        let from = self.block;
        let meeting = self.function.add_block();
        let outer_course = std::mem::take(&mut self.course);
        let known = self.known.clone();
        let kernels = self.kernels.len();
        let mut passed = Vec::new();
        let [(taken, one), (otherwise, other)] = [0, 1].map(|arm| {
            let has_block = !is_empty[arm] || arm == 0 && is_empty[1];
            let start = if has_block { self.function.add_block() } else { meeting };
            if has_block {
                self.open_block(start);
            }
            passed = fill(self, arm);
            let onward = Edge { to: meeting, args: passed.clone() };
            let edge = if has_block {
                self.end_block(Terminator::Jump(onward));
                Edge::bare(start)
            } else {
                onward
            };
            self.known.clone_from(&known);
            (edge, std::mem::take(&mut self.course))
        });
        if self.kernels.len() > kernels {
            self.known.retain(|known| known.is_kept);
        }
        self.function.blocks[from].terminator = Terminator::Branch(condition, [taken, otherwise]);
        self.course = outer_course;
        self.course.push(Course::Choice(test.cloned(), [one, other]));
        self.open_block(meeting);
        passed.into_iter().map(|value| self.function.add_param_like(meeting, value)).collect()
    }

    fn sequence(&mut self, nodes: &[Node]) {
        for node in nodes {
            match node {
                Node::Compute(inst) => {
                    let inst = self.renamed(inst);
                    self.function.blocks[self.block].insts.push(inst);
                }
                Node::Access(access) => self.access(access),
                Node::Index(result, index) => {
                    let value = self.index(index);
                    self.names.0.insert(*result, value);
                }
                Node::Alias(alias, value) => _ = self.names.0.insert(*alias, self.names.of(*value)),
                Node::Assume(_) => {}
                Node::Loop(the_loop) => _ = self.emit_loop(the_loop, &self.cursors(the_loop)),
                Node::Choice(choice) => self.choice(choice),
            }
        }
    }

    fn renamed(&mut self, inst: &Inst) -> Inst {
        let mut inst = inst.clone();
        for arg in &mut inst.args {
            *arg = self.names.of(*arg);
        }
        for result in &mut inst.results {
            let new = self.new_like(Some(*result));
            self.names.0.insert(std::mem::replace(result, new), new);
        }
        inst
    }

    fn choice(&mut self, NestChoice { decision, arms, merged }: &NestChoice) {
        // An unrolled loop hands its cursors to the loop for its remainder, even where it is passed by.
        let unrolled = match (arms[0].last(), decision) {
            (Some(Node::Loop(the_loop)), Decision::Invariant(test)) if arms[1].is_empty() => {
                let is_own_test = *test == IndexTest::against(Predicate::Ne, self.word, the_loop.count.clone(), 0);
                Some(the_loop).filter(|it| is_own_test && (it.count.terms().count() == 1 || has_loop(&it.body)))
            }
            _ => None,
        };
        let cursors = unrolled.map(|the_loop| self.cursors(the_loop)).unwrap_or_default();
        let starts = unrolled.map(|the_loop| self.starts(the_loop, &cursors)).unwrap_or_default();

        let (condition, test) = match decision {
            Decision::Invariant(test) => (self.condition(test), Some(test)),
            Decision::Data(condition) => (Condition { value: self.names.of(condition.value), ..*condition }, None),
        };
        let met = self.fork(condition, test, arms.each_ref().map(Vec::is_empty), &mut |emitter, arm| {
            let mut passed = starts.clone();
            match unrolled.filter(|_| arm == 0) {
                Some(the_loop) => {
                    emitter.sequence(&arms[0][..arms[0].len() - 1]);
                    passed = emitter.emit_loop(the_loop, &cursors);
                }
                None => emitter.sequence(&arms[arm]),
            }
            passed.extend(merged.iter().map(|(_, values)| emitter.names.of(values[arm])));
            passed
        });
        if let Some(the_loop) = unrolled {
            self.note_ends(the_loop, &cursors, &met);
        }
        self.names.0.extend(merged.iter().map(|(result, _)| *result).zip(met[cursors.len()..].iter().copied()));
    }

    fn access(&mut self, access: &NestAccess) {
        let machine = self.machine;
        let op = &access.inst.op;
        let at_offset = |offset: i64| match access.neighbour {
            Some(_) => machine.pair_of(op, offset),
            None => machine.readdress(op, offset),
        };
        let near = self.known.iter().rev().find_map(|known| {
            let offset = access.address.past_in(&known.polynomial, self.word)?;
            Some((known.value, at_offset(offset)?))
        });
        let Some((pointer, op)) = near.or_else(|| Some((self.value(&access.address), at_offset(0)?))) else {
            self.has_failed = true;
            return;
        };

        let mut inst = Inst { op, ..self.renamed(&access.inst) };
        if let Some(neighbour) = &access.neighbour {
            let neighbour = self.renamed(neighbour);
            inst.args.extend(neighbour.args);
            inst.results.extend(neighbour.results);
        }
        inst.args.push(pointer);
        let offset = inst.op.access.as_ref().map_or(0, |own| own.address.constant);
        self.pointers.insert(pointer, access.address.offset(-offset));
        self.function.blocks[self.block].insts.push(inst);
    }
}
