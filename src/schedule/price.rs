//! Runs finished blocks through the simulator along a given path.

use cranelift_entity::SecondaryMap;

use crate::ir::{Block, Function, Inst, Origin, Role, Terminator, Type, Value};
use crate::machine::{Core, Cycle, Cycles, Output, StoreBuffer, Timed, Timing, ValueToken};

/// Iterations that fill the pipeline, and iterations that are then timed.
const WARM_UP: usize = 2;
const TIMED: usize = 4;

/// One instruction as it issues.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Issue {
    pub origin: Option<Origin>,
    pub cycle: u32,
    /// `None` for new loop control.
    pub iteration: Option<u32>,
}

/// Why an instruction did not issue in the first cycle with a slot left.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stall {
    None,
    /// It waited for the argument at this index.
    Argument(usize),
    /// A unit or a hazard held it up.
    Structure,
}

pub(crate) struct PathSimulation<'a> {
    function: &'a Function,
    timing: &'a Timing,
    /// A jump to the next block here costs nothing.
    layout: &'a [Block],
    core: Core<'a>,
    /// When the instruction that makes each value issued.
    values: SecondaryMap<Value, Option<(Cycle, Output)>>,
    /// These are followed only where stores hold up loads. A value with none has that of its number.
    tokens: SecondaryMap<Value, Option<ValueToken>>,
    tokens_made: u64,
    stores: StoreBuffer,
    /// For each instruction of the last block run.
    pub stalls: Vec<Stall>,
    issued: Vec<Cycle>,
}

impl<'a> PathSimulation<'a> {
    pub fn new(function: &'a Function, timing: &'a Timing, layout: &'a [Block]) -> Self {
        PathSimulation {
            function,
            timing,
            layout,
            core: Core::new(timing),
            values: SecondaryMap::with_capacity(function.values.len()),
            tokens: SecondaryMap::new(),
            tokens_made: function.values.len() as u64,
            stores: StoreBuffer::default(),
            stalls: Vec::new(),
            issued: Vec::new(),
        }
    }

    /// The first cycle in which what comes next could issue.
    pub fn cycle(&self) -> Cycle {
        self.core.cycle()
    }

    fn ready(&self, value: Value, delay: impl Fn(Output) -> Cycles) -> Cycle {
        self.values[value].map_or(Cycle::START, |(issued, output)| issued + delay(output))
    }

    fn token(&self, value: Value) -> ValueToken {
        self.tokens[value].unwrap_or(ValueToken::named(value.as_u32()))
    }

    /// Issues an instruction whose operands are `ready`, once the stores that it reads let it.
    fn issue_after_stores(&mut self, inst: &Inst, timed: Timed, ready: Cycle) -> Cycle {
        let arguments: Vec<ValueToken> = inst.args.iter().map(|&arg| self.token(arg)).collect();
        let argument = |index: usize| arguments[index];
        let issued = self.core.issue(timed, ready.max(self.stores.ready(&inst.op, argument)));
        self.stores.record(&inst.op, timed, issued, argument);
        for (index, &result) in inst.results.iter().enumerate() {
            self.tokens_made += 1;
            let fresh = ValueToken::named(self.tokens_made);
            self.tokens[result] = Some(ValueToken::of_result(&inst.op, index, argument).unwrap_or(fresh));
        }
        issued
    }

    /// Issues instructions that no value depends on.
    pub fn issue_class(&mut self, class: &str, count: usize) {
        for _ in 0..count {
            self.core.issue(self.timing.class(class), Cycle::START);
        }
    }

    /// Runs the block, and leaves it for `next`.
    pub fn run(&mut self, block: Block, next: Option<Block>) {
        let data = &self.function.blocks[block];
        self.stalls.clear();
        self.issued.clear();
        for inst in &data.insts {
            self.issue(inst);
        }
        self.issue_terminator(block, next);

        // Parameters take their values all at once.
        if let Some(edge) = data.terminator.edges().iter().find(|edge| Some(edge.to) == next) {
            let passed: Vec<_> = edge.args.iter().map(|&arg| (self.values[arg], self.token(arg))).collect();
            for (&param, (made, token)) in self.function.blocks[edge.to].params.iter().zip(passed) {
                if self.timing.forwards_stores {
                    self.tokens[param] = Some(token);
                }
                self.values[param] = made;
            }
        }
    }

    fn issue(&mut self, inst: &Inst) {
        let timing = self.timing;
        let timed = timing.timed(&inst.op);
        let arrivals = inst.args.iter().enumerate().map(|(index, &arg)| {
            (self.ready(arg, |output| timing.argument_delay(output, &inst.op, timed, index)), index)
        });
        let (ready, latest) = arrivals.max().unwrap_or_default();
        let now = self.core.cycle();
        let issued = if timing.forwards_stores {
            self.issue_after_stores(inst, timed, ready)
        } else {
            self.core.issue(timed, ready)
        };
        self.issued.push(issued);

        // On a core with several slots, to miss the rest of a cycle is no stall.
        let allowed = Cycles::from(timing.issue_width > 1);
        self.stalls.push(if issued == ready && ready > now {
            Stall::Argument(latest)
        } else if issued > now + allowed {
            Stall::Structure
        } else {
            Stall::None
        });
        for (index, &result) in inst.results.iter().enumerate() {
            self.values[result] = Some((issued, timing.output(&inst.op, timed, index)));
        }
    }

    fn issue_terminator(&mut self, block: Block, next: Option<Block>) {
        let terminator = &self.function.blocks[block].terminator;
        let following = self.layout.iter().skip_while(|&&it| it != block).nth(1).copied();
        let is_taken = next.is_none() || next != following;
        let branch = self.timing.branch(terminator.condition().map(|condition| condition.test));
        let ready = match terminator {
            Terminator::Branch(condition, _) => {
                let role = if self.function.ty(condition.value) == Type::Flags { Role::Flags } else { Role::Data };
                self.ready(condition.value, |output| self.timing.delay(output, branch, role))
            }
            _ if is_taken => Cycle::START,
            // A jump to the next block is no instruction.
            _ => return,
        };
        let issued = self.core.issue(branch, ready);
        if is_taken {
            self.core.take_branch(issued);
        }
    }

    /// Runs the blocks in turn, and leaves the last for `then`.
    pub fn run_path(&mut self, path: &[Block], then: Option<Block>) {
        for (index, &block) in path.iter().enumerate() {
            self.run(block, path.get(index + 1).copied().or(then));
        }
    }
}

/// The cycles for one trip around `path`, once the pipeline is full.
pub(crate) fn steady_cycles(function: &Function, timing: &Timing, layout: &[Block], path: &[Block]) -> f64 {
    let mut walk = PathSimulation::new(function, timing, layout);
    let mut trips = |count: usize| {
        for _ in 0..count {
            walk.run_path(path, path.first().copied());
        }
        walk.cycle()
    };
    let start = trips(WARM_UP);
    f64::from(trips(TIMED) - start) / TIMED as f64
}

/// When each instruction on `path` issues once the pipeline is full, counted from the first.
pub(crate) fn issue_cycles(function: &Function, timing: &Timing, layout: &[Block], path: &[Block]) -> Vec<Cycle> {
    let mut walk = PathSimulation::new(function, timing, layout);
    let mut issued = Vec::new();
    for _ in 0..WARM_UP {
        walk.run_path(path, path.first().copied());
    }
    for (index, &block) in path.iter().enumerate() {
        walk.run(block, path.get(index + 1).copied());
        issued.extend(&walk.issued);
    }
    issued.iter().map(|&cycle: &Cycle| Cycle(cycle - issued[0])).collect()
}
