//! What the integer registers hold when each loop is entered: constants, addresses, and distances between them.
//!
//! One pass in reverse postorder. At a loop's header, whatever the loop writes is forgotten.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::points_to::{PointsTo, points_to};
use super::ranges::{Tested, narrow, shifted, tested_by};
use crate::analysis::{FlowGraph, Loop};
use crate::format::asm::parse::source::AsmSource;
use crate::format::asm::parse::statement::Statement;
use crate::format::asm::program::liveness::may_write;
use crate::format::asm::program::routine::Routine;
use crate::format::asm::program::symbols::Symbols;
use crate::ir::{BinaryOp, Block, Fact, Linear, Meaning, Operand, Origin, Role, Root, mask, sign_extend};
use crate::isa::interface::{EVERYTHING, Flow, Instruction, InstructionKind, Isa};
use crate::machine::{Register, RegisterSet};

/// One for each integer register and the stack pointer.
pub(super) type RegisterFacts = [Fact; 32];

pub(super) struct EntryValues {
    isa: Isa,
    /// The stack pointer, and the frame pointer if the routine makes one.
    frame: RegisterSet,
    /// By header.
    entering: SecondaryMap<Block, Option<Box<RegisterFacts>>>,
    pub points_to: SecondaryMap<Block, PointsTo>,
    /// No pointer to the routine's own stack slots is ever made.
    pub private_stack: bool,
    /// The stack pointer points to a stack, with no data below it.
    pub stack_may_grow: bool,
    /// The instructions that add a symbol's low bits to something that may not be its page.
    pub off_page: FxHashSet<Origin>,
    /// The unknowns that are another one times a constant.
    pub multiples: FxHashMap<u32, (u32, i64)>,
    /// The unknowns that are the page of some symbol.
    pages: FxHashSet<u32>,
    unknowns: u32,
}

/// What holds at the end of a block, and what its branch tests.
#[derive(Clone)]
struct Leaving {
    state: Box<RegisterFacts>,
    tested: Option<Tested>,
}

impl Leaving {
    /// What holds on the way to one of the block's successors.
    fn towards(&self, to: Block, successors: &[Block]) -> RegisterFacts {
        match (&self.tested, successors) {
            (Some(tested), &[taken, onward]) if taken != onward => narrow(&self.state, tested, to == taken),
            _ => (*self.state).clone(),
        }
    }
}

/// The registers that may differ after the statement. A callee may keep no convention, so it is trusted only with the frame.
fn clobbers(source: &AsmSource, statement: &Statement) -> RegisterSet {
    match statement.instruction() {
        Some(Instruction { flow: Flow::Call(_), .. }) if source.is_hand_written(statement) => {
            EVERYTHING - source.isa.stack.units()
        }
        Some(Instruction { flow: Flow::Call(_), .. }) => EVERYTHING - source.isa.frame,
        None if statement.is_opaque() => EVERYTHING,
        _ => may_write(source.isa, statement),
    }
}

impl EntryValues {
    pub fn new(
        source: &AsmSource,
        symbols: &Symbols,
        routine: &Routine,
        graph: &FlowGraph,
        loops: &[Loop],
    ) -> EntryValues {
        let mut values = EntryValues {
            isa: source.isa,
            frame: frame_registers(source, routine, graph),
            entering: SecondaryMap::new(),
            points_to: points_to(source, routine, graph),
            private_stack: true,
            stack_may_grow: true,
            off_page: FxHashSet::default(),
            multiples: FxHashMap::default(),
            pages: FxHashSet::default(),
            unknowns: 0,
        };
        let mut loop_headed_by = SecondaryMap::<Block, Option<&Loop>>::new();
        for the_loop in loops {
            loop_headed_by[the_loop.header] = Some(the_loop);
        }

        let mut leaving = SecondaryMap::<Block, Option<Leaving>>::new();
        for &block in &graph.order {
            let the_loop = loop_headed_by[block];
            let is_outside = |from: &&Block| the_loop.is_none_or(|the_loop| !the_loop.contains(**from));
            let along = |&from: &Block| Some(leaving[from].as_ref()?.towards(block, &routine.blocks[from].successors));
            // A predecessor that has not been run yet closes a cycle that is no natural loop, and so nothing is known.
            let incoming: Option<Vec<RegisterFacts>> =
                graph.predecessors[block].iter().filter(is_outside).map(along).collect();
            let mut state = match incoming {
                Some(incoming) if !incoming.is_empty() && !graph.roots.contains(&block) => values.meet(&incoming),
                _ => std::array::from_fn(|_| values.unknown(u64::MAX)),
            };
            if block == graph.roots[0] {
                state[usize::from(source.isa.stack.first)].root = Root::Stack;
            }

            if let Some(the_loop) = the_loop {
                values.entering[block] = Some(Box::new(state.clone()));
                let written =
                    routine.statements_in(&the_loop.blocks).map(|at| clobbers(source, &source.statements[at]));
                values.forget(&mut state, written.fold(RegisterSet::EMPTY, RegisterSet::union));
            }

            let mut tested = None;
            for &at in routine.statements_of(block) {
                let sides = source.instruction(at).and_then(|instruction| compared(source.isa, &state, instruction));
                values.step(&mut state, source, symbols, at);
                tested = tested_by(source.isa, &source.statements[at], sides, &state, tested);
            }
            let tested = tested.filter(|tested| tested.predicate.is_some());
            leaving[block] = Some(Leaving { state: Box::new(state), tested });
        }
        values
    }

    pub fn entering(&self, header: Block) -> Option<&RegisterFacts> {
        self.entering[header].as_deref()
    }

    fn unknown(&mut self, at_most: u64) -> Fact {
        self.unknowns += 1;
        Fact::rooted(Root::Unknown(self.unknowns), at_most.min(mask(self.isa.word)))
    }

    fn forget(&mut self, state: &mut RegisterFacts, registers: RegisterSet) {
        for register in (registers & self.isa.integers).iter() {
            state[usize::from(register.first)] = self.unknown(u64::MAX);
        }
    }

    fn meet(&mut self, incoming: &[RegisterFacts]) -> RegisterFacts {
        std::array::from_fn(|register| {
            let facts = || incoming.iter().map(|state| &state[register]);
            let first = &incoming[0][register];
            let at_least = facts().map(|fact| fact.at_least).min().unwrap_or(0);
            let at_most = facts().map(|fact| fact.at_most).max().unwrap_or(u64::MAX);
            let agree = facts().all(|fact| fact.root == first.root && fact.offset == first.offset);
            let shared = if agree { first.clone() } else { self.unknown(at_most) };
            Fact { at_least, at_most, ..shared }
        })
    }

    fn step(&mut self, state: &mut RegisterFacts, source: &AsmSource, symbols: &Symbols, at: Origin) {
        let statement = &source.statements[at];
        let hand_written = source.is_hand_written(statement);
        let Some(instruction) =
            statement.instruction().filter(|instruction| !matches!(instruction.flow, Flow::Call(_)))
        else {
            // A hand-written callee may point into the frame of its caller.
            self.private_stack &= !(statement.is_opaque() || hand_written && statement.instruction().is_some());
            return self.forget(state, clobbers(source, statement));
        };
        let isa = self.isa;
        self.private_stack &= keeps_stack_private(source, self.frame, state, instruction);
        // Start-up code sets `sp` only after its first loops, and some ciphers keep data in it.
        let sets_stack =
            instruction.writes.contains(&isa.stack) && !instruction.reads.iter().any(|&read| isa.frame.touches(read));
        self.stack_may_grow &= !(reaches_below_stack(isa.stack, instruction) || hand_written && sets_stack);
        let off_page = hand_written && self.is_off_page(state, statement.text, instruction);
        if off_page {
            self.off_page.insert(at);
        }
        if off_page || instruction.flow != Flow::Next || symbols.depends_on_place(statement.text) {
            return self.forget(state, clobbers(source, statement));
        }

        // Every result is worked out from the registers as they were, before any is written.
        let mut results = SmallVec::<[(Register, Fact); 3]>::new();
        for (&register, meaning) in instruction.writes.iter().zip(&instruction.op.meanings) {
            if isa.integers.touches(register) {
                results.push((register, self.result(state, instruction, meaning)));
            }
        }
        for (register, fact) in results {
            state[usize::from(register.first)] = fact;
        }
        // Its result is the latest unknown.
        if isa.makes_page(&statement.name()) && !instruction.writes.is_empty() {
            self.pages.insert(self.unknowns);
        }
    }

    /// The tables take a symbol's low bits for its whole address, which they are only beside its page.
    fn is_off_page(&self, state: &RegisterFacts, text: &str, instruction: &Instruction) -> bool {
        let base = instruction.reads.last().and_then(|base| state.get(usize::from(base.first)));
        self.isa.completes_page(text)
            && !matches!(base, Some(Fact { root: Root::Unknown(page), offset: 0, .. }) if self.pages.contains(page))
    }

    fn result(&mut self, state: &RegisterFacts, instruction: &Instruction, meaning: &Meaning) -> Fact {
        let isa = self.isa;
        let largest = |linear: &Linear| {
            evaluate(isa, state, instruction, linear).map_or_else(|at_most| at_most, |value| value.at_most)
        };
        match meaning {
            // Equal text need not be an equal address there.
            _ if instruction.kind == InstructionKind::Anchored => self.unknown(u64::MAX),
            Meaning::Linear(Linear { symbol: Some(symbol), .. }) if !isa.is_real_symbol(symbol) => {
                self.unknown(u64::MAX)
            }
            Meaning::Copy if isa.integers.touches(instruction.reads[0]) => {
                state[usize::from(instruction.reads[0].first)].clone()
            }
            Meaning::Linear(linear) => evaluate(isa, state, instruction, linear).unwrap_or_else(|at_most| {
                let fact = self.unknown(at_most);
                self.multiples.extend(multiple(state, instruction, linear).map(|it| (self.unknowns, it)));
                fact
            }),
            Meaning::Narrow(bits) => self.unknown(mask(*bits)),
            Meaning::Binary(BinaryOp::And, lhs, rhs) => self.unknown(largest(lhs).min(largest(rhs))),
            Meaning::Binary(BinaryOp::ShiftRight, lhs, rhs) => {
                self.unknown(largest(lhs) >> rhs.as_constant().filter(|&by| by < lhs.width.into()).unwrap_or(0))
            }
            Meaning::Binary(_, lhs, _) => self.unknown(mask(lhs.width)),
            _ => self.unknown(u64::MAX),
        }
    }
}

/// The fact about a linear result, or where it has no root, its upper bound.
fn evaluate(isa: Isa, state: &RegisterFacts, instruction: &Instruction, linear: &Linear) -> Result<Fact, u64> {
    let mut root = linear.symbol.clone().map_or(Some(Root::Zero), |symbol| Some(Root::Global(symbol)));
    let mut offset = linear.constant;
    let mut at_most = linear.symbol.is_none().then_some(linear.constant as u64);
    for term in &linear.terms {
        let register = Some(instruction.reads[usize::from(term.arg)]).filter(|&read| isa.integers.touches(read));
        let fact = &state[usize::from(register.ok_or(mask(linear.width))?.first)];
        // Extending changes nothing of a value that is known to fit.
        let whole = term.bits == isa.word || fact.at_most <= mask(term.bits - u8::from(term.signed));
        let largest = if whole { Some(fact.at_most) } else { (!term.signed).then(|| mask(term.bits)) };
        at_most = at_most.zip(largest).and_then(|(sum, own)| sum.checked_add(own.checked_mul(term.scale as u64)?));
        let own = match (&fact.root, term.signed) {
            (Root::Zero, true) => sign_extend(fact.offset, term.bits),
            (Root::Zero, false) => fact.offset & mask(term.bits) as i64,
            (own, _) => {
                // A sum has a root only if it adds a single one, as it is.
                root = (root == Some(Root::Zero) && whole && term.scale == 1).then(|| own.clone());
                fact.offset
            }
        };
        offset = offset.wrapping_add(own.wrapping_mul(term.scale));
    }
    let fits = at_most.filter(|&at_most| at_most <= mask(linear.width));
    match root {
        Some(Root::Zero) => Ok(Fact::constant(offset as u64 & mask(linear.width))),
        Some(root) if linear.width == isa.word || fits.is_some() => {
            // A whole register plus a constant keeps its range, moved by that much.
            let moved = match linear.terms[..] {
                [term] if term.bits == isa.word && linear.symbol.is_none() => {
                    let register = instruction.reads[usize::from(term.arg)];
                    shifted(&state[usize::from(register.first)], linear.constant, isa.word)
                }
                _ => None,
            };
            let (at_least, at_most) = moved.unwrap_or((0, fits.unwrap_or(mask(isa.word))));
            Ok(Fact { root, offset: sign_extend(offset, isa.word), at_least, at_most })
        }
        _ => Err(fits.unwrap_or(mask(linear.width))),
    }
}

/// The unknown and the constant of which a linear result is the product, unless that wraps.
fn multiple(state: &RegisterFacts, instruction: &Instruction, linear: &Linear) -> Option<(u32, i64)> {
    let ([term], 0, None) = (&linear.terms[..], linear.constant, &linear.symbol) else { return None };
    match state.get(usize::from(instruction.reads[usize::from(term.arg)].first))? {
        &Fact { root: Root::Unknown(factor), offset: 0, .. } => Some((factor, term.scale)),
        _ => None,
    }
}

/// The value and the constant whose difference the instruction sets the flags by.
fn compared(isa: Isa, state: &RegisterFacts, instruction: &Instruction) -> Option<(Fact, u64)> {
    let Meaning::Flags(lhs, rhs) = instruction.op.meanings.last()? else { return None };
    if lhs.width != isa.word {
        return None;
    }
    Some((evaluate(isa, state, instruction, lhs).ok()?, rhs.as_constant()?))
}

fn reaches_below_stack(stack: Register, instruction: &Instruction) -> bool {
    let below = |linear: &Linear| {
        linear.constant < 0 && linear.terms.iter().any(|term| instruction.reads[usize::from(term.arg)] == stack)
    };
    let computed =
        instruction.op.meanings.iter().any(|meaning| matches!(meaning, Meaning::Linear(meaning) if below(meaning)));
    !instruction.writes.contains(&stack)
        && (computed || instruction.op.access.as_ref().is_some_and(|access| below(&access.address)))
}

/// The frame registers may move by constants and address the routine's own slots, and nothing else. A compiler keeps no
/// pointer to the arguments that it passes on the stack.
fn keeps_stack_private(
    source: &AsmSource,
    frame: RegisterSet,
    state: &RegisterFacts,
    instruction: &Instruction,
) -> bool {
    let isa = source.isa;
    let is_frame = |register: Register| frame.touches(register);
    let on_stack =
        |linear: &Linear| evaluate(isa, state, instruction, linear).ok().filter(|fact| fact.root == Root::Stack);
    let is_private_use =
        |register: Register, operand: &Operand| match (&instruction.op.access, &instruction.op.meanings[..]) {
            (Some(access), _) if operand.role == Role::Address => {
                on_stack(&access.address).is_some_and(|it| it.offset < 0 || source.compiled)
            }
            // A prologue saves its caller's frame pointer.
            (Some(_), _) => {
                state[usize::from(register.first)].root != Root::Stack && instruction.reads.contains(&isa.stack)
            }
            (None, [Meaning::Linear(linear)]) => is_frame(instruction.writes[0]) && on_stack(linear).is_some(),
            _ => false,
        };
    let mut uses = instruction.reads.iter().zip(&instruction.op.operands);
    uses.all(|(&register, operand)| !is_frame(register) || is_private_use(register, operand))
}

/// Where no frame pointer is made, its register is like any other.
fn frame_registers(source: &AsmSource, routine: &Routine, graph: &FlowGraph) -> RegisterSet {
    let isa = source.isa;
    let makes_frame_pointer = |instruction: &Instruction| {
        let writes_it = instruction.writes.iter().any(|&written| written != isa.stack && isa.frame.touches(written));
        writes_it && instruction.reads.contains(&isa.stack) && instruction.op.access.is_none()
    };
    let mut instructions = routine.statements_in(&graph.order).filter_map(|at| source.instruction(at));
    if instructions.any(makes_frame_pointer) { isa.frame } else { isa.stack.units() }
}
