//! What an instruction does to registers and memory, worked out once from its row in the tables.

use smallvec::SmallVec;

use super::expression::{Expression, ExpressionBuilder};
use super::transfer::{Transfer, transfer};
use crate::format::asm::reader::Statement;
use crate::ir::{Access, Effect, FlagTest, Meaning, Predicate, Predication};
use crate::isa::interface::text::unnumbered;
use crate::isa::interface::{Instruction, InstructionKind, Isa, RoundedTwice};
use crate::machine::{Register, RegisterSet};
use crate::verify::logic::{NameId, Op, TermTable};

pub type RegisterList = SmallVec<[Register; 4]>;

pub struct Action {
    /// It takes effect only if these flags pass the test.
    pub condition: Option<(FlagTest, Register)>,
    pub work: Work,
    /// Flags that the work sets as well, as if by an instruction of their own.
    pub flags: Option<Computation>,
    pub reads: RegisterSet,
    pub writes: RegisterSet,
    /// Of an access, the registers that its address is made of.
    pub addressing: Option<RegisterSet>,
    /// Of an instruction that tail predication masks, the widest field in which its lanes mix.
    pub mixes: Option<u8>,
    /// It turns tail predication on for so many lanes, or with 0 off.
    pub sets_tail: Option<u8>,
}

pub enum Work {
    Compute(Computation),
    Access(Transfer),
    /// The accumulator, the two factors, and the names of the steps.
    TwiceRounded {
        reads: RegisterList,
        product: NameId,
        negation: Option<NameId>,
        sum: NameId,
    },
}

pub struct Computation {
    pub name: NameId,
    pub reads: RegisterList,
    pub results: SmallVec<[(Register, Expression); 2]>,
    pub effect: Effect,
}

impl Action {
    /// `None` for a conditional instruction that has no plain form.
    pub fn new(terms: &mut TermTable, isa: Isa, statement: &Statement, instruction: &Instruction) -> Option<Action> {
        // A conditional instruction is its plain form, under a condition.
        let mut mode = statement.mode;
        let mut condition = None;
        let mut own = instruction;
        let plain;
        if let Some(Predication::Flags(test)) = instruction.op.predication {
            plain = isa.without_condition(instruction, mode)?;
            mode = mode.outside_blocks();
            condition = Some((test, isa.flags_tested_by(test)));
            own = &plain;
        }

        // The flags are worked out apart, so that `adds` and `add` give the same term for the sum.
        let quiet = isa.without_flags(own, mode);
        let mut flags = None;
        if quiet.is_some() {
            let mut loud = computation(terms, isa, own);
            loud.results.retain(|(register, _)| !isa.integers.touches(*register));
            flags = Some(loud);
        }
        let work = work(terms, isa, quiet.as_ref().unwrap_or(own))?;

        let sets_tail = match own.kind {
            InstructionKind::LoopStart { lanes } => lanes,
            InstructionKind::TailEnd => Some(0),
            _ => None,
        };
        // The lanes have to be a constant on every path.
        if sets_tail.is_some() && condition.is_some() {
            return None;
        }
        let reads = own.read_units();
        let mut writes = own.written_units();
        let is_masked = !((reads | writes) & isa.tail_predicated).is_empty();
        let mixes = is_masked.then_some(if own.mixes == 0 { 128 } else { own.mixes });
        for (register, _) in flags.iter().flat_map(|flags| &flags.results) {
            writes |= register.units();
        }
        let registers_of =
            |access: &Access| access.address.terms.iter().map(|term| own.reads[usize::from(term.arg)]).collect();
        let addressing = own.op.access.as_ref().map(registers_of);
        Some(Action { condition, work, flags, reads, writes, addressing, mixes, sets_tail })
    }

    /// Whether it only adds, copies or compares.
    pub fn is_linear(&self) -> bool {
        let is_linear = |expression: &Expression| {
            !matches!(
                expression,
                Expression::Opaque(..) | Expression::Apply(Op::And | Op::Or(_) | Op::ShiftRight | Op::Product(_), _)
            )
        };
        matches!(&self.work, Work::Compute(it) if it.results.iter().all(|result| is_linear(&result.1)))
    }
}

/// How many bits of its term stand for the low bits of a vector unit. The term for a whole unit has those of a word, so
/// a part that is as wide as a word gets one less. No integer is ever made of such a term.
pub fn vector_bits(isa: Isa, bits: u32) -> u8 {
    if bits >= 8 * isa.vector_unit_bytes { isa.word } else { bits.min(u32::from(isa.word) - 1) as u8 }
}

/// `None` for an access that moves its base in a way that is no sum.
fn work(terms: &mut TermTable, isa: Isa, instruction: &Instruction) -> Option<Work> {
    if instruction.op.access.is_some() {
        return transfer(terms, isa, instruction).map(Work::Access);
    }
    // It is named by its steps, so that it gives the same terms as they do after a split.
    if let Some(RoundedTwice { product, negation, sum }) = isa.rounded_twice(instruction) {
        return Some(Work::TwiceRounded {
            reads: instruction.reads.clone(),
            product: terms.name(&product),
            negation: negation.map(|negation| terms.name(&negation)),
            sum: terms.name(&sum),
        });
    }
    Some(Work::Compute(computation(terms, isa, instruction)))
}

fn computation(terms: &mut TermTable, isa: Isa, instruction: &Instruction) -> Computation {
    let op = &instruction.op;
    let mut reads = instruction.reads.clone();
    let mut writes = instruction.writes.clone();
    let zero = isa.flags_tested_by(FlagTest::Compare(Predicate::Eq));
    let carry = isa.flags_tested_by(FlagTest::Compare(Predicate::Uge));
    // The tables leave out a carry that may be kept or not.
    let may_keep_carry = isa.may_keep_carry(instruction);
    if may_keep_carry {
        reads.push(carry);
        writes.pop();
        writes.push(isa.flags_tested_by(FlagTest::Compare(Predicate::Ugt)));
    }

    let mut builder = ExpressionBuilder { terms, instruction, isa };
    let known: Vec<Expression> = isa.formulas(&instruction.op).iter().map(|formula| builder.formula(formula)).collect();
    let mut results: SmallVec<[(Register, Expression); 2]> = SmallVec::new();
    for (index, (&register, meaning)) in writes.iter().zip(&op.meanings).enumerate() {
        let tells_zero = isa.flags_tell_zero_result && isa.flags.units().touches(register);
        let expression = match (known.get(index), meaning, &results[..]) {
            (Some(known), ..) => known.clone(),
            (_, Meaning::Unknown, []) if let Some(bits) = isa.scalar_bits(op) => {
                Expression::Opaque(0, vector_bits(isa, bits.into()))
            }
            (_, Meaning::Unknown, [(first, value)]) if tells_zero && isa.integers.touches(*first) => {
                let value = if let Expression::Opaque(..) = value { Expression::Quiet } else { value.clone() };
                Expression::Apply(Op::Zero(isa.word), vec![value, Expression::Opaque(index as u8, isa.word)])
            }
            _ => builder.meaning(meaning, index as u8),
        };
        results.push((register, expression));
    }
    if may_keep_carry && let [_, (flags, Expression::Apply(Op::Zero(_), sides))] = &mut results[..] {
        // The other flags are those of the result, whatever the carry was.
        *flags = zero;
        sides[1] = sides[0].clone();
        results.push((carry, Expression::Opaque(1, isa.word)));
    }

    let effect = match instruction.kind {
        InstructionKind::Synchronizing => Effect::Barrier,
        // What these do to tail predication is followed exactly, so they need not be barriers.
        InstructionKind::LoopStart { .. } | InstructionKind::TailEnd => Effect::None,
        _ => op.effect,
    };
    Computation { name: terms.name(&unnumbered(&op.spelling)), reads, results, effect }
}
