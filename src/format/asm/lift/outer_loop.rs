//! The loop round a lifted one, where it is small enough for a guard on each of its trips to matter.

use rustc_hash::FxHashMap;

use super::AsmLifter;
use super::lifted::LiftedRegion;
use crate::analysis::{Loop, Sum, SumAtom};
use crate::format::asm::program::routine::{BlockEnd, Routine};
use crate::ir::{AccessKind, Block};
use crate::isa::interface::{Flow, Instruction};
use crate::machine::{RegisterSet, ValueToken};
use crate::options::tuning::MAX_COPIED_NEST;

/// One token for each register unit.
type RegisterTokens = [ValueToken; RegisterSet::CAPACITY];

/// It can be copied line by line.
pub(crate) struct OuterLoop {
    /// Of the routine, in the order of the text, and with those of its inner loops.
    pub blocks: Vec<Block>,
    /// The registers at the lifted loop's header, on two trips in a row.
    entering: [Box<RegisterTokens>; 2],
}

impl AsmLifter<'_> {
    /// `loops` are all of the routine's.
    pub(super) fn outer_loop(&self, routine: &Routine, loops: &[Loop], inner: &Loop) -> Option<OuterLoop> {
        // The loops within a nest have guards too, which a short call is spared in a copy of the nest itself.
        let depth = inner.depth - u32::from(inner.innermost);
        let outer = loops.iter().find(|outer| outer.depth == depth && outer.contains(inner.header))?;
        if outer.blocks.len() > MAX_COPIED_NEST || !self.can_copy(routine, &outer.blocks) {
            return None;
        }

        let mut walk = TokenWalk::new();
        let mut entering = Vec::new();
        for _ in 0..3 {
            for &block in &outer.blocks {
                if block == inner.header {
                    entering.push(Box::new(walk.registers));
                }
                let repeats = loops.iter().any(|other| other.depth > outer.depth && other.contains(block));
                for &at in routine.statements_of(block) {
                    if let Some(instruction) = self.program.source.instruction(at) {
                        walk.run(instruction, repeats);
                    }
                }
            }
        }
        let mut blocks = outer.blocks.clone();
        blocks.sort();
        // On the first trip, a register that is copied from another does not show that yet.
        Some(OuterLoop { blocks, entering: [entering.pop()?, entering.pop()?] })
    }

    fn can_copy(&self, routine: &Routine, blocks: &[Block]) -> bool {
        let program = self.program;
        let statements = || routine.statements_in(blocks);
        let instructions = || statements().filter_map(|at| program.source.instruction(at));
        if statements().filter(|&at| program.source.statements[at].emits()).nth(MAX_COPIED_NEST).is_some() {
            return false;
        }

        // A literal stays where it is, and may be out of the copy's reach.
        let may_fall_short = |instruction: &Instruction| instruction.reach.is_some() && instruction.flow == Flow::Next;
        let frame = statements().next_back().map(|at| program.frames.at(at));
        let is_plain = |at| {
            let statement = &program.source.statements[at];
            let has_frame = statement.instruction().is_none() || Some(program.frames.at(at)) == frame;
            has_frame && program.isa().pool_reach(statement.text).is_none()
        };
        blocks.iter().all(|&block| routine.blocks[block].end == BlockEnd::Local)
            && blocks.iter().flat_map(|&block| self.blockers(routine, block)).all(|(_, blocker)| blocker.is_none())
            && statements().all(is_plain)
            && !instructions().any(|instruction| may_fall_short(instruction) || instruction.ends_hardware_loop())
    }
}

/// Runs instructions on tokens, with no regard to branches. Memory is taken to change only at the addresses stored to.
struct TokenWalk {
    registers: RegisterTokens,
    stored: FxHashMap<ValueToken, ValueToken>,
    steps: usize,
}

impl TokenWalk {
    fn new() -> TokenWalk {
        TokenWalk { registers: std::array::from_fn(ValueToken::named), stored: FxHashMap::default(), steps: 0 }
    }

    /// Nothing is known of what an instruction makes that `repeats` in an inner loop.
    fn run(&mut self, instruction: &Instruction, repeats: bool) {
        let Instruction { op, reads, writes, .. } = instruction;
        let arguments: Vec<ValueToken> = reads.iter().map(|read| self.registers[usize::from(read.first)]).collect();
        let argument = |index: usize| arguments[index];
        let mut inputs = ValueToken::named(&arguments);
        if let Some(access) = &op.access {
            let address = ValueToken::of_sum(&access.address, argument);
            if access.kind == AccessKind::Store {
                self.stored.insert(address, inputs);
            }
            inputs = ValueToken::named((address, self.stored.get(&address)));
        }

        for (index, written) in writes.iter().enumerate() {
            self.steps += 1;
            self.registers[usize::from(written.first)] = match ValueToken::of_result(op, index, argument) {
                _ if repeats => ValueToken::named((self.steps, inputs)),
                Some(sum) => sum,
                None => ValueToken::named((&op.spelling, index, inputs)),
            };
        }
    }
}

impl LiftedRegion {
    /// The loop round it, if this sum of its inputs seems to be the same on every trip of that. A nest has no sum.
    pub fn outer_loop_keeping(&self, sum: Option<&Sum>) -> Option<&OuterLoop> {
        let outer = self.placement.as_ref()?.outer.as_ref()?;
        let [one, other] = &outer.entering;
        sum.is_none_or(|sum| self.token_of(sum, one) == self.token_of(sum, other)).then_some(outer)
    }

    fn token_of(&self, sum: &Sum, registers: &RegisterTokens) -> ValueToken {
        let inputs = &self.function.blocks[self.function.entry()].params;
        let mut total = ValueToken::default();
        for (atom, scale) in sum.terms() {
            let own = match atom {
                SumAtom::Value(value) if let Some(home) = self.homes[*value].filter(|_| inputs.contains(value)) => {
                    registers[usize::from(home.first)]
                }
                SumAtom::Extended { inner, .. } => self.token_of(inner, registers),
                SumAtom::Value(_) | SumAtom::Global(_) => continue,
            };
            total = total.plus(own, *scale);
        }
        total
    }
}
