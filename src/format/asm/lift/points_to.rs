//! Which registers may point into the same array, because they were made from the same pointer.
//!
//! A promise that different pointers never overlap is about the source, where `a[i]` and `a[i + k]` use one pointer. By
//! the time of the loop the compiler may have put `a + k` in a register of its own.

use cranelift_entity::SecondaryMap;

use crate::analysis::FlowGraph;
use crate::format::asm::parse::source::AsmSource;
use crate::format::asm::program::routine::Routine;
use crate::ir::{AccessKind, Block, Meaning, Origin, Role};
use crate::isa::interface::{Flow, Instruction, Isa};
use crate::machine::Register;

/// For each register, a bit for each pointer that it may be made from. The last place stands for the stack slots.
pub(super) type PointsTo = [u64; SLOTS + 1];

const SLOTS: usize = 96;
/// The bits: any global, then what each integer register holds on entry, then pointers that come from memory or a call.
const GLOBAL: u64 = 1;
const FIRST_LOADED: u32 = 33;
const RETURNED: u64 = 1 << 63;

/// What holds at the start of each block.
pub(super) fn points_to(source: &AsmSource, routine: &Routine, graph: &FlowGraph) -> SecondaryMap<Block, PointsTo> {
    let mut entering = SecondaryMap::with_default([0; SLOTS + 1]);
    for &root in &graph.roots {
        entering[root] = [u64::MAX; SLOTS + 1];
    }
    entering[graph.roots[0]] = std::array::from_fn(|unit| if unit < 32 { 2 << unit } else { 0 });
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &graph.order {
            let state = after(source, entering[block], routine.statements_of(block));
            for &successor in &graph.successors[block] {
                let joined = std::array::from_fn(|index| entering[successor][index] | state[index]);
                let grew = std::mem::replace(&mut entering[successor], joined) != joined;
                changed |= grew && graph.position(successor) <= graph.position(block);
            }
        }
    }
    entering
}

/// What holds once these statements have run.
pub(super) fn after(source: &AsmSource, mut state: PointsTo, statements: &[Origin]) -> PointsTo {
    for instruction in statements.iter().filter_map(|&at| source.instruction(at)) {
        step(source.isa, &mut state, instruction);
    }
    state
}

fn step(isa: Isa, state: &mut PointsTo, instruction: &Instruction) {
    let before = *state;
    let of =
        |register: &Register| if isa.statuses().touches(*register) { 0 } else { before[usize::from(register.first)] };
    let reads = |role: Role| instruction.reads.iter().zip(&instruction.op.operands).filter(move |it| it.1.role == role);
    let on_stack = reads(Role::Address).any(|(register, _)| of(register) & before[usize::from(isa.stack.first)] != 0);
    if instruction.is_call() {
        // A callee may return a new pointer, or one that it was given, as `memcpy` and `strchr` do.
        let mut first_two = (isa.arguments & isa.integers).iter().map(|register| usize::from(register.first));
        if let (Some(result), Some(second)) = (first_two.next(), first_two.next()) {
            state[result] |= RETURNED | before[second];
        }
        return;
    }
    if instruction.flow == Flow::Return {
        return;
    }
    if on_stack {
        state[SLOTS] |= reads(Role::Stored).fold(0, |all, (register, _)| all | of(register));
    }
    // A conditional load may keep what the register held.
    let kept = |register: &Register| if instruction.op.predication.is_some() { of(register) } else { 0 };
    let results = (0..).zip(&instruction.writes).zip(&instruction.op.meanings);
    for ((index, register), meaning) in results.filter(|((_, register), _)| !isa.statuses().touches(**register)) {
        state[usize::from(register.first)] = match (meaning, &instruction.op.access) {
            // An index is scaled or extended, and a pointer is neither.
            (Meaning::Linear(linear), _) => {
                let pointers = linear.terms.iter().filter(|term| term.bits == isa.word && term.scale == 1);
                let own = if linear.symbol.is_some() { GLOBAL } else { 0 };
                pointers.fold(own, |all, term| all | of(&instruction.reads[usize::from(term.arg)]))
            }
            (Meaning::Narrow(_), _) => 0,
            _ if isa.inserts_address(&instruction.op.spelling) => GLOBAL,
            (_, Some(access)) if access.kind == AccessKind::Constant || access.address.symbol.is_some() => GLOBAL,
            // A field that is loaded twice is one pointer.
            (_, Some(access)) => {
                let field = (access.address.constant / i64::from(isa.word / 8) + index)
                    .rem_euclid((63 - FIRST_LOADED).into()) as u32;
                let spilled = if on_stack { before[SLOTS] } else { 0 };
                1 << (FIRST_LOADED + field) | spilled | kept(register)
            }
            (_, None) => instruction.reads.iter().fold(0, |all, register| all | of(register)),
        };
    }
}
