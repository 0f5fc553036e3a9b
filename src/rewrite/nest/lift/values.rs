//! What each instruction of a nest becomes: an index, an invariant, or a node that works on data.

use super::{NestLifter, Sequence};
use crate::analysis::{Polynomial, Quantity};
use crate::facts::Volatility;
use crate::ir::{
    AccessKind, BinaryOp, Condition, Effect, FlagTest, Formula, Inst, Linear, Meaning, Predicate, Role, Scalar, Test,
    Type, Value, mask, sign_extend,
};
use crate::remark::Obstacle;
use crate::rewrite::nest::invariants::{Held, InvariantSource, Recipe};
use crate::rewrite::nest::tree::{Assumption, Index, IndexTest, NestAccess, Node};

/// A larger product is left to its instruction.
const MOST_FACTORS: usize = 3;
const MOST_TERMS: usize = 12;
/// Indices are taken not to wrap in this width. In a narrower one, wrapping is likely to be meant.
pub(super) const INDEX_BITS: u8 = 32;

fn is_tractable(product: &Polynomial) -> bool {
    let has_square = |factors: &[Quantity]| factors.windows(2).any(|pair| pair[0] == pair[1] && pair[0].is_counter());
    product.terms().count() <= MOST_TERMS
        && product.terms().all(|(factors, _)| factors.len() <= MOST_FACTORS && !has_square(factors))
}

impl NestLifter<'_> {
    pub(super) fn whole(&self, value: Polynomial) -> Held {
        Held::Index(Index { value, width: self.word })
    }

    /// The bits of an index of this type, if it can be one.
    fn index_width(&self, ty: Type) -> Option<u8> {
        match (ty, self.env.typed()) {
            (Type::Int(_), None) => Some(self.word),
            (Type::Int(width), Some(_)) => Some(width).filter(|&width| width <= self.word),
            (_, Some(target)) if target.is_pointer(ty) => Some(self.word),
            _ => None,
        }
    }

    /// What a value from outside the nest stands for.
    pub(super) fn entering(&mut self, value: Value) -> Held {
        let ty = self.source.ty(value);
        let Some(width) = self.index_width(ty) else { return Held::Data(value) };
        // A constant in a register stays there, since it may take several instructions to make.
        let is_literal = self.env.typed().is_some() && matches!(ty, Type::Int(_));
        let value = match self.source.as_constant(value).filter(|_| is_literal) {
            Some(bits) => sign_extend(bits as i64, width).into(),
            None => self.invariants.variable(InvariantSource::Entering(value)).into(),
        };
        Held::Index(Index { value, width })
    }

    pub(super) fn data(&mut self, held: &Held, sequence: &mut Sequence) -> Value {
        if let (Held::Index(index), Some(_)) = (held, self.env.typed()) {
            let pointer = self.env.pointer_in(&index.value, &self.invariants, self.source);
            let pointer = pointer.and_then(|variable| self.invariants.value(variable));
            let result = self.function.add_value(pointer.map_or(Type::Int(index.width), |it| self.source.ty(it)));
            sequence.nodes.push(Node::Index(result, index.clone()));
            return result;
        }
        held.as_data(&mut sequence.nodes, &mut |model| self.new_like(model))
    }

    pub(super) fn new_like(&mut self, model: Option<Value>) -> Value {
        self.function.add_value(model.map_or(Type::Int(self.word), |model| self.function.ty(model)))
    }

    /// A polynomial of small invariants that has the same low `bits` bits, and lies well within them.
    pub(super) fn small(&mut self, value: &Polynomial, bits: u8, sequence: &mut Sequence) -> Polynomial {
        let small = value.reduced(bits).replaced(|variable| {
            let is_narrow = match self.invariants.source(variable)? {
                InvariantSource::Entering(_) => {
                    self.invariants.fact(variable, self.source).is_some_and(|fact| fact.at_most <= mask(bits))
                }
                _ => true,
            };
            // A caller may leave anything in the upper half of a register.
            let low = InvariantSource::Extended { inner: variable.into(), bits, signed: false };
            let small = if is_narrow || bits == self.word { variable } else { self.invariants.variable(low) };
            sequence.assume(Assumption::Small(small));
            Some(small.into())
        });
        sequence.assume(Assumption::Fits(small.clone(), bits));
        small
    }

    /// The low `bits` bits of a polynomial, extended to a word.
    pub(super) fn extended(
        &mut self,
        value: &Polynomial,
        bits: u8,
        signed: bool,
        sequence: &mut Sequence,
    ) -> Option<Polynomial> {
        if let Some(constant) = value.as_constant() {
            return Some(if signed { sign_extend(constant, bits) } else { constant & mask(bits) as i64 }.into());
        }
        if value.is_invariant() {
            let source = InvariantSource::Extended { inner: value.clone(), bits, signed };
            return Some(self.invariants.variable(source).into());
        }
        if bits < INDEX_BITS {
            return None;
        }
        let small = self.small(value, bits, sequence);
        if !signed {
            sequence.assume(Assumption::NotNegative(small.clone()));
        }
        Some(small)
    }

    /// A polynomial that has the low `bits` bits of an index.
    pub(super) fn low_bits(&mut self, held: &Held, bits: u8, sequence: &mut Sequence) -> Option<Polynomial> {
        let Held::Index(Index { value, width }) = held else { return None };
        if *width >= bits { Some(value.clone()) } else { self.extended(value, *width, false, sequence) }
    }

    pub(super) fn linear(&mut self, linear: &Linear, args: &[Held], sequence: &mut Sequence) -> Option<Polynomial> {
        let is_index = |arg: u8| matches!(args[usize::from(arg)], Held::Index(_));
        if linear.symbol.is_some() || !linear.terms.iter().all(|term| is_index(term.arg)) {
            return None;
        }
        let mut sum = Polynomial::from(linear.constant);
        for term in &linear.terms {
            let mut addend = self.low_bits(&args[usize::from(term.arg)], term.bits.min(linear.width), sequence)?;
            if term.bits < linear.width {
                addend = self.extended(&addend, term.bits, term.signed, sequence)?;
            }
            sum = &sum + &addend.times(term.scale);
        }
        Some(sum.reduced(linear.width))
    }

    fn formula(&mut self, formula: &Formula, args: &[Held], sequence: &mut Sequence) -> Option<Index> {
        let (value, width) = match *formula {
            Formula::Product { width } => {
                let [one, other] = [0, 1].map(|arg| self.low_bits(&args[arg], width, sequence));
                (Some(&one? * &other?).filter(is_tractable)?, width)
            }
            Formula::Sum { width, ref addends } => {
                let [(product @ Formula::Product { .. }, _), (Formula::Argument(addend), _)] = &addends[..] else {
                    return None;
                };
                let product = self.formula(product, args, sequence)?.value;
                (&product + &self.low_bits(&args[usize::from(*addend)], width, sequence)?, width)
            }
            // A compiler that has unrolled a loop sets the low bits of its counter in place of adding to it.
            Formula::Or { width, bits: bits @ 1..16 } => {
                let value = self.low_bits(&args[0], width, sequence)?;
                let clear = bits.ilog2() as u8 + 1;
                let start = value.at_start();
                let is_trial = self.invariants.newest_placeholder(value.variables()) > 0;
                if value.is_invariant() && !is_trial {
                    return None;
                }
                (&value - &start).divided(1 << clear)?;
                sequence.assume(Assumption::Holds(IndexTest::against(Predicate::Eq, clear, start, 0)));
                (value.offset(bits as i64), width)
            }
            _ => return None,
        };
        Some(Index { value: value.reduced(width), width })
    }

    /// A compiler that has widened an index extends its low half with a mask, or with a shift up and one back. The shift
    /// back is shorter where it also scales.
    fn extension_in_place(&mut self, recipe: &Recipe, sequence: &mut Sequence) -> Option<Index> {
        let [Held::Index(Index { value, width }), Held::Index(right)] = &recipe.args[..] else { return None };
        let right = right.value.as_constant().filter(|_| *width == 2 * INDEX_BITS)?;
        let value = if matches!(recipe.inst.op.meanings[0], Meaning::Binary(BinaryOp::And, ..)) {
            let value = Some(value).filter(|_| right as u64 == mask(INDEX_BITS))?;
            self.extended(value, INDEX_BITS, false, sequence)?
        } else {
            let shift = u8::try_from(right).ok().filter(|&shift| shift <= INDEX_BITS)?;
            let low = value.divided(1 << INDEX_BITS)?;
            self.extended(&low, INDEX_BITS, true, sequence)?.times(1 << (INDEX_BITS - shift))
        };
        Some(Index { value, width: *width })
    }

    /// A result of an instruction whose arguments are no data, unless the result has to be.
    fn result(&mut self, recipe: &Recipe, result: usize, sequence: &mut Sequence) -> Option<Held> {
        let op = &recipe.inst.op;
        let ty = self.source.ty(recipe.inst.results[result]);
        if ty == Type::Flags || matches!(op.meanings[result], Meaning::Compare(..)) {
            return Some(Held::Flags(Box::new(recipe.clone()), result));
        }
        let width = self.index_width(ty)?;
        let is_integer = |ty: Type| matches!(ty, Type::Int(_));
        let changes_kind = self.env.typed().is_some()
            && recipe.inst.args.first().is_some_and(|&first| is_integer(self.source.ty(first)) != is_integer(ty));
        let index = match &op.meanings[result] {
            // An integer that is made of a pointer has no object, so no polynomial may pass from one to the other.
            _ if changes_kind => None,
            Meaning::Scalar { op: Scalar::SignedShiftRight, .. } | Meaning::Binary(BinaryOp::And, ..)
                if self.env.typed().is_some() =>
            {
                self.extension_in_place(recipe, sequence)
            }
            &Meaning::Scalar { op: Scalar::Or, to: width, .. } => {
                let bits = self.source.as_constant(recipe.inst.args[1]);
                bits.and_then(|bits| self.formula(&Formula::Or { width, bits }, &recipe.args, sequence))
            }
            Meaning::Linear(linear) => {
                self.linear(linear, &recipe.args, sequence).map(|value| Index { value, width: linear.width })
            }
            _ => self.machine.formulas(op).get(result).and_then(|it| self.formula(it, &recipe.args, sequence)),
        };
        if let Some(index) = index {
            return Some(Held::Index(index));
        }
        let is_invariant = recipe.args.iter().all(Held::is_invariant);
        let made = is_invariant.then(|| self.invariants.variable(InvariantSource::Made(recipe.clone(), result)))?;
        Some(Held::Index(Index { value: made.into(), width }))
    }

    pub(super) fn instruction(&mut self, inst: &Inst, sequence: &mut Sequence) -> Result<(), Obstacle> {
        let op = &inst.op;
        let recipe = Recipe { inst: inst.clone(), args: inst.args.iter().map(|arg| self.held[arg].clone()).collect() };
        if op.effect == Effect::Barrier || op.unfinished > 0 {
            return Err(Obstacle::Instruction);
        }
        if op.is_copy() {
            self.held.insert(inst.results[0], recipe.args[0].clone());
            return Ok(());
        }
        let pool = op.access.as_ref().and_then(|access| self.source.objects.get(access.address.symbol.as_ref()?));
        let is_literal = inst.args.is_empty() && pool.is_some_and(|object| object.constant);
        match self.touched_variables(inst) {
            Some(variables) if !variables.is_empty() => return self.move_variables(inst, &variables),
            Some(_) if self.source.volatility_of(inst) == Some(Volatility::Volatile) => return Err(Obstacle::Volatile),
            None if op.access.is_some() && !is_literal => return self.access(&recipe, sequence),
            _ => {}
        }

        let mut results = None;
        if op.effect == Effect::None && !recipe.args.iter().any(|arg| matches!(arg, Held::Data(_))) {
            results = (0..inst.results.len()).map(|result| self.result(&recipe, result, sequence)).collect();
        }
        let results: Vec<Held> = results.unwrap_or_else(|| {
            let made = recipe.append(&mut sequence.nodes, &mut |model| self.new_like(model));
            made.into_iter().map(Held::Data).collect()
        });
        self.held.extend(inst.results.iter().copied().zip(results));
        Ok(())
    }

    /// A pair becomes two accesses, so that each may be shared or kept in a register by itself.
    fn access(&mut self, Recipe { inst, args }: &Recipe, sequence: &mut Sequence) -> Result<(), Obstacle> {
        let op = &inst.op;
        let access = op.access.as_ref().ok_or(Obstacle::Instruction)?;
        let is_prefetch = access.kind != AccessKind::Store && inst.results.len() == usize::from(access.write_back);
        if op.predication.is_some() || is_prefetch {
            return Err(Obstacle::Instruction);
        }
        if !(self.is_ordinary)(inst) {
            return Err(Obstacle::Volatile);
        }
        let address = self.linear(&access.address, args, sequence).ok_or(Obstacle::Address)?;
        for (factors, _) in address.terms().filter(|(factors, _)| factors.len() > 1) {
            for &factor in factors.iter().filter(|factor| !factor.is_counter()) {
                sequence.assume(Assumption::Small(factor));
            }
        }

        let mut loaded = &inst.results[..];
        if access.write_back {
            let (Some((&base, others)), Some(Meaning::Linear(moved))) = (loaded.split_last(), op.meanings.last())
            else {
                return Err(Obstacle::Instruction);
            };
            let moved = self.linear(moved, args, sequence).ok_or(Obstacle::Address)?;
            self.held.insert(base, self.whole(moved));
            loaded = others;
        }
        let data = args.iter().zip(&op.operands).filter(|(_, operand)| operand.role != Role::Address);
        let data: Vec<Value> = data.map(|(held, _)| self.data(held, sequence)).collect();
        let results: Vec<Value> = loaded.iter().map(|&result| self.new_like(Some(result))).collect();
        self.held.extend(loaded.iter().copied().zip(results.iter().copied().map(Held::Data)));

        let whole = self.machine.readdress(op, 0).ok_or(Obstacle::Instruction)?;
        let (op, parts) = self.machine.half_of_pair(&whole).map_or((whole, 1), |half| (half, 2));
        for part in 0..parts {
            let share = |values: &[Value]| values[part * values.len() / parts..][..values.len() / parts].into();
            let inst = Inst { op: op.clone(), args: share(&data), results: share(&results), ..inst.clone() };
            let address = address.offset(i64::from(access.size) * part as i64 / 2);
            sequence.nodes.push(Node::Access(NestAccess { inst, address, neighbour: None }));
        }
        Ok(())
    }

    /// What a branch tests, unless that depends on data.
    pub(super) fn test(&mut self, Condition { value, test }: Condition, sequence: &mut Sequence) -> Option<IndexTest> {
        let held = self.held[&value].clone();
        if let (Held::Flags(recipe, result), Test::Zero { zero, .. }) = (&held, test)
            && let Meaning::Compare(predicate, lhs, rhs) = &recipe.inst.op.meanings[*result]
        {
            let sides = [self.linear(lhs, &recipe.args, sequence)?, self.linear(rhs, &recipe.args, sequence)?];
            return Some(IndexTest { predicate: *predicate, width: lhs.width, sides }.when(!zero));
        }
        let mut against = |predicate: Predicate, width: u8, constant: i64| {
            Some(IndexTest::against(predicate, width, self.low_bits(&held, width, sequence)?, constant))
        };
        let test = match test {
            Test::Zero { width, zero } => return Some(against(Predicate::Eq, width, 0)?.when(zero)),
            Test::Bit { bit, set } => return Some(against(Predicate::Slt, bit + 1, 0)?.when(set)),
            Test::Counter { more, step: 1, masks: false } => {
                return Some(against(Predicate::Ne, INDEX_BITS, 0)?.when(more));
            }
            Test::Counter { .. } => return None,
            Test::Flags(test) => test,
        };

        let Held::Flags(recipe, result) = &held else { return None };
        match (&recipe.inst.op.meanings[*result], test) {
            (Meaning::Flags(lhs, rhs), _) => {
                let sides = [self.linear(lhs, &recipe.args, sequence)?, self.linear(rhs, &recipe.args, sequence)?];
                match test {
                    FlagTest::Compare(predicate) => Some(IndexTest { predicate, width: lhs.width, sides }),
                    FlagTest::Negative(is_set) => {
                        Some(IndexTest::against(Predicate::Slt, lhs.width, &sides[0] - &sides[1], 0).when(is_set))
                    }
                    FlagTest::Overflow(_) => None,
                }
            }
            (Meaning::ZeroFlag(value), FlagTest::Compare(predicate @ (Predicate::Eq | Predicate::Ne))) => {
                Some(IndexTest::against(predicate, value.width, self.linear(value, &recipe.args, sequence)?, 0))
            }
            _ => None,
        }
    }
}
