//! Lifts a loop, or a stretch of one block, into SSA form with its live registers pinned.

use std::borrow::Cow;
use std::sync::Arc;

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;

use super::AsmLifter;
use super::available::AvailableRegisters;
use super::entry_values::EntryValues;
use super::lifted::{LiftedRegion, LoopExit, LoopPlacement};
use super::points_to::PointsTo;
use super::super_registers::SuperRegisters;
use crate::analysis::{Loop, mark_reloads};
use crate::format::asm::program::Program;
use crate::format::asm::program::frame::UnwindState;
use crate::format::asm::program::liveness::{effects, live_before, may_write};
use crate::ir::{
    Block, Condition, Edge, Effect, Fact, Function, Inst, Linear, Meaning, Operation, Origin, Predication, Root,
    Symbol, Terminator, Test, Value, Values,
};
use crate::isa::interface::{EVERYTHING, Flow, Instruction, InstructionKind, Isa};
use crate::machine::{Register, RegisterSet};

/// The value in each register, by its first unit.
type Contents = [Option<Value>; RegisterSet::CAPACITY];

struct SsaBuilder<'a> {
    program: &'a Program<'a>,
    isa: Isa,
    super_registers: SuperRegisters,
    /// All the units of the values that the code reads, and of those that it writes.
    read: RegisterSet,
    written: RegisterSet,
    /// Neither read by the code nor live after it.
    unread: RegisterSet,
    function: Function,
    homes: SecondaryMap<Value, Option<Register>>,
    slots: SecondaryMap<Block, Vec<Origin>>,
    /// What the entry block receives.
    entering: Contents,
    /// What a hardware loop takes off its counter.
    step: u8,
}

impl AsmLifter<'_> {
    /// The loop holds no blocker. `lanes` is set where it is tail-predicated.
    pub(super) fn lift_loop(
        &self,
        index: usize,
        the_loop: &Loop,
        facts: &EntryValues,
        available: AvailableRegisters,
        lanes: Option<u8>,
    ) -> LiftedRegion {
        let routine = &self.program.routines[index];
        let isa = self.program.source.isa;
        let live = |block: Block| self.program.liveness.live_in(index, block);
        let statements = routine.statements_in(&the_loop.blocks);
        let ever_live =
            the_loop.blocks.iter().fold(RegisterSet::EMPTY, |all, &it| all | self.program.liveness.live_out(index, it));
        let mut builder = SsaBuilder::new(self.program, statements, ever_live);
        let known = facts.entering(the_loop.header);
        let written = builder.written;
        let fact = |register: Register| {
            if isa.integers.touches(register) { Some(known?[usize::from(register.first)].clone()) } else { None }
        };
        builder.receive(live(the_loop.header) & (builder.read | written), fact, &facts.points_to[the_loop.header]);
        builder.note_multiples(facts);
        builder.function.private_stack = facts.private_stack;
        builder.step = lanes.unwrap_or(1);

        // Each block receives the live registers that the loop writes anywhere, so no search for phis is needed.
        let mut in_order = the_loop.blocks.clone();
        in_order.sort();
        let mut lifted_blocks = SecondaryMap::<Block, Option<Block>>::new();
        let mut exits = Vec::new();
        for &block in &in_order {
            lifted_blocks[block] = Some(builder.add_block(live(block) & written));
        }
        for &from in &in_order {
            for &to in &routine.blocks[from].successors {
                if lifted_blocks[to].is_none() {
                    let exit = builder.add_exit(live(to) & written);
                    lifted_blocks[to] = Some(exit);
                    builder.function.aborts.extend(routine.seems_to_abort(&self.program.source, to).then_some(exit));
                    exits.push(LoopExit { lifted: exit, from, to });
                }
            }
        }
        let own = |block: Block| lifted_blocks[block].unwrap_or(block);
        builder.enter(own(the_loop.header));
        for &block in &in_order {
            let targets: Vec<Block> = routine.blocks[block].successors.iter().map(|&to| own(to)).collect();
            builder.fill(
                own(block),
                routine.statements_of(block),
                self.program.liveness.live_out(index, block),
                &targets,
            );
        }
        mark_reloads(&mut builder.function);

        let last = routine.statements_of(the_loop.header).last().copied();
        let frame = last.map_or(UnwindState::Absent, |at| self.program.frames.at(at));
        let mut lifted = builder.finish(index, last, available.free(isa, frame, written, live(the_loop.header)));
        let unsavable = self.program.traits.unsavable;
        (lifted.spare, lifted.stack_offset) =
            available.spare(isa, frame, known, live(the_loop.header) - written - unsavable);
        lifted.placement = Some(LoopPlacement {
            header: the_loop.header,
            lifted_header: own(the_loop.header),
            blocks: in_order,
            exits,
            lanes,
            alone: false,
            guard: None,
            outer: None,
        });
        lifted
    }

    /// Lifts these statements of a block, before which `points_to` holds and after which `live_after` is live.
    pub(super) fn lift_stretch(
        &self,
        index: usize,
        statements: &[Origin],
        points_to: &PointsTo,
        live_after: RegisterSet,
        available: AvailableRegisters,
    ) -> LiftedRegion {
        let isa = self.program.source.isa;
        let live_in =
            statements.iter().rfold(live_after, |live, &at| live_before(&self.program.source.statements[at], live));
        let mut builder = SsaBuilder::new(self.program, statements.iter().copied(), live_after);
        let stack = |register| (register == isa.stack).then_some(Fact::rooted(Root::Stack, u64::MAX));
        let written = builder.written;
        builder.receive(live_in & (builder.read | written), stack, points_to);
        let body = builder.add_block(RegisterSet::EMPTY);
        let exit = builder.add_exit(live_after & written);
        builder.enter(body);
        builder.fill(body, statements, live_after, &[exit, exit]);
        let frame = statements.last().map_or(UnwindState::Absent, |&at| self.program.frames.at(at));
        let mut lifted =
            builder.finish(index, statements.last().copied(), available.free(isa, frame, written, live_in));
        (lifted.spare, lifted.stack_offset) = available.spare(isa, frame, None, live_in - written);
        lifted
    }
}

impl<'a> SsaBuilder<'a> {
    fn new(
        program: &'a Program<'a>,
        statements: impl Iterator<Item = Origin> + Clone,
        live_after: RegisterSet,
    ) -> Self {
        let isa = program.source.isa;
        let statements = statements.map(|at| &program.source.statements[at]);
        let instructions = statements.clone().filter_map(|it| it.instruction());
        let super_registers = SuperRegisters::new(isa, instructions.filter(|it| it.flow != Flow::Return));
        let mut read = RegisterSet::EMPTY;
        let mut written = RegisterSet::EMPTY;
        for statement in statements {
            read |= effects(statement).0;
            written |= may_write(isa, statement);
        }
        SsaBuilder {
            program,
            isa,
            read: super_registers.closure(read),
            written: super_registers.closure(written),
            unread: EVERYTHING - read - live_after,
            super_registers,
            function: Function::default(),
            homes: SecondaryMap::new(),
            slots: SecondaryMap::new(),
            entering: [None; _],
            step: 1,
        }
    }

    /// Makes the entry block.
    fn receive(&mut self, inputs: RegisterSet, fact: impl Fn(Register) -> Option<Fact>, points_to: &PointsTo) {
        let entry = self.add_block(inputs);
        for (register, param) in
            self.super_registers.values(inputs).into_iter().zip(self.function.blocks[entry].params.clone())
        {
            self.entering[usize::from(register.first)] = Some(param);
            let fact = fact(register);
            if let Some(Fact { root: Root::Global(symbol), .. }) = &fact {
                self.note_symbol(symbol);
            }
            self.function.values[param].fact = fact;
            if self.isa.integers.touches(register) {
                self.function.points_to.extend([(param, points_to[usize::from(register.first)])]);
            }
        }
    }

    fn note_multiples(&mut self, facts: &EntryValues) {
        let Function { blocks, values, multiples, .. } = &mut self.function;
        let unknown = |&param: &Value| match values[param].fact {
            Some(Fact { root: Root::Unknown(number), offset: 0, .. }) => Some((number, param)),
            _ => None,
        };
        let params: BTreeMap<u32, Value> =
            blocks.values().flat_map(|entry| &entry.params).filter_map(unknown).collect();
        for (number, &param) in &params {
            let known = facts.multiples.get(number).and_then(|(factor, scale)| Some((*params.get(factor)?, *scale)));
            multiples.extend(known.map(|known| (param, known)));
        }
    }

    fn note_symbol(&mut self, symbol: &Symbol) {
        self.function.objects.extend(self.program.symbols.object(symbol).map(|object| (symbol.clone(), object)));
    }

    fn add_block(&mut self, params: RegisterSet) -> Block {
        let block = self.function.add_block();
        for register in self.super_registers.values(params) {
            let param = self.function.add_param(block, self.isa.type_of(register));
            self.homes[param] = Some(register);
        }
        block
    }

    fn add_exit(&mut self, params: RegisterSet) -> Block {
        let exit = self.add_block(params);
        self.function.blocks[exit].terminator = Terminator::Return(self.function.blocks[exit].params.clone());
        exit
    }

    /// Liveness gives a value to every register that is read or passed on.
    fn value_in(&self, contents: &Contents, register: Register) -> Value {
        contents[usize::from(self.super_registers.of(register).first)].expect("a live register has a value")
    }

    fn edge(&self, to: Block, contents: &Contents) -> Edge {
        let homes = self.function.blocks[to].params.iter().filter_map(|&param| self.homes[param]);
        Edge { to, args: homes.map(|register| self.value_in(contents, register)).collect() }
    }

    fn enter(&mut self, first: Block) {
        let entry = self.function.entry();
        self.function.blocks[entry].terminator = Terminator::Jump(self.edge(first, &self.entering));
    }

    /// The instructions in terms of whole values, placement no flags that are dead, and marked where they must stay.
    fn restated(&self, statements: &[Origin], mut live: RegisterSet) -> Vec<(Origin, Cow<'a, Instruction>)> {
        let mut restated = Vec::new();
        for (at, statement) in statements.iter().rev().map(|&at| (at, &self.program.source.statements[at])) {
            let Some(mut instruction) = statement.instruction().map(Cow::Borrowed) else { continue };
            if instruction.flow == Flow::Next {
                if !live.touches(self.isa.flags)
                    && let Some(quiet) = self.isa.without_flags(&instruction, statement.mode)
                {
                    instruction = Cow::Owned(quiet);
                }
                let whole = |register: Register| self.super_registers.of(register);
                if let Some(widened) = self.isa.in_whole_values(&instruction, &whole, live, self.unread) {
                    instruction = Cow::Owned(widened);
                }
            }
            // A compiler leaves a result unused only for an `asm volatile`, which is to run each time.
            let is_unused = !instruction.writes.iter().any(|&register| live.touches(register));
            if self.program.source.compiled
                && is_unused
                && instruction.op.is_removable()
                && !instruction.writes.is_empty()
                && instruction.flow == Flow::Next
            {
                Arc::make_mut(&mut instruction.to_mut().op).effect = Effect::Sticky;
            }
            live = live_before(statement, live);
            restated.push((at, instruction));
        }
        restated.reverse();
        restated
    }

    fn fill(&mut self, block: Block, statements: &[Origin], live_after: RegisterSet, targets: &[Block]) {
        let mut contents = self.entering;
        for &param in &self.function.blocks[block].params {
            if let Some(home) = self.homes[param] {
                contents[usize::from(home.first)] = Some(param);
            }
        }
        let mut condition = None;
        for (at, instruction) in self.restated(statements, live_after) {
            let tested = match (&instruction.flow, instruction.op.predication) {
                (Flow::Next, _) => {
                    self.slots[block].push(at);
                    if instruction.kind != InstructionKind::Nop && !instruction.only_opens() {
                        self.append(
                            block,
                            &mut contents,
                            instruction.op.clone(),
                            Some(at),
                            &instruction.reads,
                            &instruction.writes,
                        );
                    }
                    continue;
                }
                (&Flow::Branch(Test::Counter { more, masks, .. }, _), _) => {
                    // The IR has the step and the test apart, so that the counter is counted like any other.
                    let step = self.isa.loop_step(self.step).expect("only hardware loops have such a branch");
                    self.append(block, &mut contents, step, None, &instruction.reads, &instruction.reads);
                    Some((Test::Counter { more, step: self.step, masks }, instruction.reads[0]))
                }
                (Flow::Branch(test, _), _) => instruction.reads.first().map(|&register| (*test, register)),
                (_, Some(Predication::Flags(test))) => Some((Test::Flags(test), self.isa.flags)),
                _ => None,
            };
            condition = tested.map(|(test, register)| Condition { value: self.value_in(&contents, register), test });
        }
        self.function.blocks[block].terminator = match condition {
            Some(condition) => {
                Terminator::Branch(condition, [self.edge(targets[0], &contents), self.edge(targets[1], &contents)])
            }
            None => Terminator::Jump(self.edge(targets[0], &contents)),
        };
    }

    fn append(
        &mut self,
        block: Block,
        contents: &mut Contents,
        op: Arc<Operation>,
        origin: Option<Origin>,
        reads: &[Register],
        writes: &[Register],
    ) {
        let args = reads.iter().map(|&register| self.value_in(contents, register)).collect();
        let mut results = Values::new();
        for &register in writes {
            let result = self.function.add_value(self.isa.type_of(register));
            self.homes[result] = Some(register);
            contents[usize::from(register.first)] = Some(result);
            results.push(result);
        }

        for meaning in &op.meanings {
            if let Meaning::Linear(Linear { symbol: Some(symbol), .. }) = meaning {
                self.note_symbol(symbol);
            }
        }
        if let Some(access) = &op.access {
            if let Some(symbol) = &access.address.symbol {
                self.note_symbol(symbol);
            }
            if let Some(at) = origin {
                self.function.volatility.insert(at, self.program.volatility(at));
            }
        }
        self.function.blocks[block].insts.push(Inst { op, args, results, origin, iteration: None });
    }

    /// `at` is any of the statements.
    fn finish(self, routine: usize, at: Option<Origin>, free: RegisterSet) -> LiftedRegion {
        let mode = at.map(|at| self.program.source.statements[at].mode).unwrap_or_default().outside_blocks();
        let is_short = |at: &Origin| self.program.source.statements[*at].instruction().is_some_and(|it| it.bytes < 4);
        let short = self.slots.values().flatten().copied().filter(is_short).collect();
        let stack_pointer = self.entering[usize::from(self.isa.stack.first)];
        LiftedRegion {
            machine: self.isa.machine(mode, &self.program.traits, stack_pointer),
            mode,
            stack_pointer,
            function: self.function,
            homes: self.homes,
            free,
            spare: RegisterSet::EMPTY,
            stack_offset: None,
            short,
            routine,
            slots: self.slots,
            placement: None,
        }
    }
}
