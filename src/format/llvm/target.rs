//! New code. Its spelling is its text after the `=`, with holes.

use std::sync::Arc;

use super::module::Module;
use super::statement::PREDICATES;
use super::types::TypeShape;
use crate::format::integer::Integer;
use crate::ir::{
    BinaryOp, Block, Effect, Function, Linear, Meaning, Operand, Operation, Predicate, Scalar, Type, Value, mask,
    sign_extend,
};
use crate::machine::Target;

/// A new instruction, such as `call i32 @llvm.abs.i32({t0} {0}, i1 false)`. `{0}` is its first argument, `{t0}` the
/// type of that, and `{t}` the type of its result. It has one result if it has a meaning.
pub(crate) fn spelled(text: &str, arguments: usize, meaning: Option<Meaning>, effect: Effect) -> Arc<Operation> {
    let intrinsic = text.split_once("@llvm.").and_then(|(_, rest)| rest.split('(').next());
    let opcode = || text.split(' ').next().unwrap_or_default().into();
    Arc::new(Operation {
        spelling: text.into(),
        class: intrinsic.map_or_else(opcode, |name| format!("call.llvm.{name}")).into(),
        operands: (0..arguments).map(|_| Operand::default()).collect(),
        meanings: meaning.into_iter().collect(),
        effect,
        ..Operation::default()
    })
}

pub(super) struct LlvmEmitter<'a> {
    pub module: &'a Module<'a>,
    pub function: &'a mut Function,
    pub block: Block,
}

impl LlvmEmitter<'_> {
    pub fn append(&mut self, text: &str, meaning: Option<Meaning>, args: &[Value], ty: Type) -> Value {
        let op = spelled(text, args.len(), meaning.or(Some(Meaning::Unknown)), Effect::None);
        self.function.append(self.block, op, args, ty)
    }

    fn constant(&mut self, width: u8, bits: i64) -> Value {
        self.function.add_constant(Type::Int(width), Some(bits as u64 & mask(width)))
    }

    fn width(&self, value: Value) -> u8 {
        if let Type::Int(width) = self.function.ty(value) { width } else { self.module.word() }
    }

    /// The value as an integer of this width.
    pub fn resized(&mut self, value: Value, width: u8, signed: bool) -> Value {
        let own = self.width(value);
        let opcode = match self.function.ty(value) {
            Type::Int(_) if own == width => return value,
            _ if let Some(bits) = self.function.as_constant(value) => {
                return self.constant(width, if signed { sign_extend(bits as i64, own) } else { bits as i64 });
            }
            Type::Int(_) if own > width => "trunc",
            Type::Int(_) if signed => "sext",
            Type::Int(_) => "zext",
            _ => "ptrtoint",
        };
        let meaning = Integer::Resize { signed }.meaning(own, width, &[None]);
        self.append(&format!("{opcode} {{t0}} {{0}} to {{t}}"), meaning, &[value], Type::Int(width))
    }

    /// Both sides have the same type.
    pub fn binary(&mut self, opcode: &str, integer: Integer, sides: [Value; 2]) -> Value {
        let from = self.width(sides[0]);
        let constants = sides.map(|side| self.function.as_constant(side));
        let to = if matches!(integer, Integer::Compare(_)) { 1 } else { from };
        let may_trap = matches!(integer, Integer::Divide { .. }) && matches!(constants[1], None | Some(0));
        let effect = if may_trap { Effect::Sticky } else { Effect::None };
        let op = spelled(&format!("{opcode} {{t0}} {{0}}, {{1}}"), 2, integer.meaning(from, to, &constants), effect);
        self.function.append(self.block, op, &sides, Type::Int(to))
    }

    fn compare(&mut self, predicate: Predicate, sides: [Value; 2]) -> Value {
        let word = PREDICATES.iter().find(|(_, own)| *own == predicate).map_or("", |(word, _)| word);
        self.binary(&format!("icmp {word}"), Integer::Compare(predicate), sides)
    }

    fn select(&mut self, args: [Value; 3], width: u8) -> Value {
        let meaning = Meaning::Scalar { op: Scalar::Select, from: width, to: width };
        self.append("select i1 {0}, {t} {1}, {t} {2}", Some(meaning), &args, Type::Int(width))
    }

    fn linear(&mut self, linear: &Linear, args: &[Value]) -> Value {
        let width = linear.width;
        let mut terms = linear.terms.clone();
        // Negative terms go last, so that they can be subtracted. If there are no others, the constant starts the sum.
        terms.sort_by_key(|term| term.scale < 0);
        let has_constant = linear.constant as u64 & mask(width) != 0;
        let mut constant = has_constant.then(|| self.constant(width, linear.constant));
        let mut total = None;
        if terms.first().is_some_and(|term| term.scale < 0) {
            total = constant.take();
        }

        for term in terms {
            let low = self.resized(args[usize::from(term.arg)], term.bits.min(width), false);
            let mut value = self.resized(low, width, term.signed);
            let subtracts = term.scale < 0 && total.is_some();
            let scale = if subtracts { term.scale.wrapping_neg() } else { term.scale };
            if scale != 1 {
                let scale = self.constant(width, scale);
                value = self.binary("mul", Integer::Multiply, [value, scale]);
            }
            let (opcode, integer) = if subtracts { ("sub", Integer::Subtract) } else { ("add", Integer::Add) };
            total = Some(total.map_or(value, |total| self.binary(opcode, integer, [total, value])));
        }

        match (total, constant) {
            (Some(total), Some(constant)) => self.binary("add", Integer::Add, [total, constant]),
            _ => total.or(constant).unwrap_or_else(|| self.constant(width, 0)),
        }
    }

    /// The pointer as one of another type.
    pub fn cast(&mut self, pointer: Value, ty: Type) -> Value {
        if self.function.ty(pointer) == ty {
            return pointer;
        }
        let same = Meaning::Linear(Linear::offset(self.module.word(), 0, 0));
        self.append("bitcast {t0} {0} to {t}", Some(same), &[pointer], ty)
    }

    /// A typed pointer is cast to `i8*`.
    fn byte_pointer(&mut self, pointer: Value) -> Value {
        let types = &self.module.types;
        let Some(&TypeShape::Pointer { to: Some(_), space }) =
            types.id(self.function.ty(pointer)).map(|id| types.shape(id))
        else {
            return pointer;
        };
        let bytes = types.find(&TypeShape::Pointer { to: types.find(&TypeShape::Integer(8)), space });
        self.cast(pointer, types.lifted(bytes))
    }

    /// The pointer plus so many bytes, in its own type.
    fn moved(&mut self, pointer: Value, by: i64) -> Value {
        if by == 0 {
            return pointer;
        }
        let word = self.module.word();
        let base = self.byte_pointer(pointer);
        let by = sign_extend(by, word);
        let text = format!("getelementptr i8, {{t0}} {{0}}, i{word} {by}");
        let moved =
            self.append(&text, Some(Meaning::Linear(Linear::offset(word, 0, by))), &[base], self.function.ty(base));
        self.cast(moved, self.function.ty(pointer))
    }

    /// The pointer plus a word of bytes, as a pointer to bytes.
    pub fn moved_by(&mut self, pointer: Value, bytes: Value) -> Value {
        let word = self.module.word();
        let base = self.byte_pointer(pointer);
        let sum = Integer::Add.meaning(word, word, &[None, None]);
        self.append("getelementptr i8, {t0} {0}, {t1} {1}", sum, &[base, bytes], self.function.ty(base))
    }

    fn scalar(&mut self, op: Scalar, width: u8, args: &[Value]) -> Value {
        let sides = [args[args.len() - 2], args[args.len() - 1]].map(|side| self.resized(side, width, false));
        let first_is_chosen = match op {
            Scalar::Multiply => return self.binary("mul", Integer::Multiply, sides),
            Scalar::Or => return self.binary("or", Integer::Or, sides),
            Scalar::Xor => return self.binary("xor", Integer::Xor, sides),
            Scalar::Select => args[0],
            Scalar::Least { signed } => self.compare(if signed { Predicate::Slt } else { Predicate::Ult }, sides),
            Scalar::Greatest { signed } => self.compare(if signed { Predicate::Sgt } else { Predicate::Ugt }, sides),
            _ => unreachable!("`Target::compute` is not asked for {op:?}"),
        };
        self.select([first_is_chosen, sides[0], sides[1]], width)
    }
}

impl Target for Module<'_> {
    fn word(&self) -> u8 {
        self.layout.word()
    }

    /// The result is an integer of the meaning's width, but a pointer plus a constant is a pointer of the same type.
    fn compute(&self, function: &mut Function, block: Block, meaning: &Meaning, args: &[Value]) -> Value {
        let mut emitter = LlvmEmitter { module: self, function, block };
        match meaning {
            Meaning::Linear(linear)
                if *linear == Linear::offset(self.word(), 0, linear.constant)
                    && self.is_pointer(emitter.function.ty(args[0])) =>
            {
                emitter.moved(args[0], linear.constant)
            }
            Meaning::Linear(linear) => emitter.linear(linear, args),
            Meaning::Binary(op, lhs, rhs) => {
                let sides = [lhs, rhs].map(|side| emitter.linear(side, args));
                match op {
                    BinaryOp::And => emitter.binary("and", Integer::And, sides),
                    BinaryOp::ShiftRight => emitter.binary("lshr", Integer::ShiftRight { signed: false }, sides),
                    BinaryOp::Divide => emitter.binary("udiv", Integer::Divide { signed: false }, sides),
                }
            }
            Meaning::Compare(predicate, lhs, rhs) => {
                let sides = [lhs, rhs].map(|side| emitter.linear(side, args));
                emitter.compare(*predicate, sides)
            }
            Meaning::Scalar { op, to, .. } => emitter.scalar(*op, *to, args),
            _ => unreachable!("`Target::compute` is not asked for {meaning}"),
        }
    }
}
