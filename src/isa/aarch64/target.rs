//! What the passes may ask of AArch64. Every answer is made of Armv8.0 instructions.

use std::fmt::Write;
use std::sync::{Arc, LazyLock};

use super::decode::decode;
use super::emit::{Emitter, add_text, operation};
use super::immediate::is_addend;
use super::register::{FLAGS, INTEGERS, VECTORS};
use super::spell::fill;
use super::table::addressing::scaled_offsets;
use crate::ir::{
    Block, Condition, FlagTest, Formula, Function, Meaning, Operation, Predicate, Test, Type, Value, mask, sign_extend,
};
use crate::isa::arm::{self, reference::is_real_symbol};
use crate::isa::interface::pair::is_pair;
use crate::isa::table::terms::as_steps;
use crate::machine::{Machine, NestTarget, Register, Side, Target};

pub(crate) struct Aarch64Machine {
    /// The value that is in `sp`, which few operands can name.
    pub stack_pointer: Option<Value>,
    /// Without Advanced SIMD, no instruction copies a whole vector register.
    pub has_simd: bool,
}

impl Target for Aarch64Machine {
    fn compute(&self, function: &mut Function, block: Block, meaning: &Meaning, args: &[Value]) -> Value {
        let (linear, then) = as_steps(meaning);
        let mut emitter = Emitter::new(function, block, self.stack_pointer, linear.width);
        match then {
            None => emitter.linear(linear, args),
            Some((op, rhs)) => emitter.binary(op, linear, rhs, args),
        }
    }

    fn compare(
        &self,
        function: &mut Function,
        block: Block,
        predicate: Predicate,
        width: u8,
        lhs: Value,
        rhs: Side,
    ) -> Condition {
        let mut emitter = Emitter::new(function, block, self.stack_pointer, width);
        let signed = matches!(predicate, Predicate::Slt | Predicate::Sle | Predicate::Sgt | Predicate::Sge);
        let extend = |emitter: &mut Emitter, value| {
            if width == emitter.width { value } else { emitter.field(value, width, signed, 0) }
        };
        let lhs = extend(&mut emitter, lhs);
        let r = emitter.letter;
        let source = emitter.first_source(lhs);
        let flags = |value| Condition { value, test: Test::Flags(FlagTest::Compare(predicate)) };
        let rhs = match rhs {
            Side::Value(rhs) => extend(&mut emitter, rhs),
            Side::Constant(constant) => {
                let constant = if signed { sign_extend(constant, width) } else { constant & mask(width) as i64 };
                let constant = sign_extend(constant, emitter.width);
                if let Some(zero) = as_zero_test(predicate, constant) {
                    return Condition { value: emitter.ordinary(lhs), test: Test::Zero { width: emitter.width, zero } };
                }
                if is_addend(constant) {
                    let mnemonic = if constant < 0 { "cmn" } else { "cmp" };
                    return flags(emitter.emit_flags(&format!("{mnemonic} {source}, #{}", constant.abs()), &[lhs]));
                }
                emitter.constant(constant)
            }
        };
        let rhs = emitter.ordinary(rhs);
        flags(emitter.emit_flags(&format!("cmp {source}, {r}2"), &[lhs, rhs]))
    }
}

/// `Some(true)` where the comparison holds for zero alone, `Some(false)` where it holds for all but zero.
fn as_zero_test(predicate: Predicate, constant: i64) -> Option<bool> {
    match (predicate, constant) {
        (Predicate::Eq | Predicate::Ule, 0) | (Predicate::Ult, 1) => Some(true),
        (Predicate::Ne | Predicate::Ugt, 0) | (Predicate::Uge, 1) => Some(false),
        _ => None,
    }
}

impl Aarch64Machine {
    /// Of an access that moves registers unchanged: its mnemonic, and the letter that gives their size.
    fn plain_access<'o>(&self, op: &'o Operation) -> Option<(&'o str, char)> {
        let (mnemonic, operands) = op.spelling.split_once('\t').filter(|_| self.moves_register(op))?;
        Some((mnemonic, operands.chars().next()?))
    }
}

impl NestTarget for Aarch64Machine {
    fn readdress(&self, op: &Operation, offset: i64) -> Option<Arc<Operation>> {
        let access = op.access.as_ref().filter(|access| access.address.symbol.as_deref().is_none_or(is_real_symbol))?;
        let (mnemonic, operands) = op.spelling.split_once('\t')?;
        if is_pair(op) {
            return None;
        }
        // A literal has no brackets, and its label no comma.
        let (transferred, _) = operands.rsplit_once(", [").or_else(|| operands.rsplit_once(", "))?;
        let mnemonic = match SCALED_AND_UNSCALED.iter().find(|pair| pair.contains(&mnemonic)) {
            Some(&[scaled, _]) if scaled_offsets(access.size).contains(offset) => scaled,
            Some(&[_, unscaled]) => unscaled,
            None => mnemonic,
        };
        // A hole is only a number, so any registers will do that keep lists consecutive and the rest apart.
        let mut text = fill(transferred, &INTEGERS[8..], &INTEGERS);
        text.insert(0, ' ');
        text.insert_str(0, mnemonic);
        write!(text, ", [x20, #{offset}]").ok()?;
        let mut moved = decode(&text)?.op;
        Arc::get_mut(&mut moved)?.access.as_mut()?.kind = access.kind;
        Some(moved)
    }

    fn multiply(&self, function: &mut Function, block: Block, sides: [Value; 2]) -> Value {
        let mut emitter = Emitter::new(function, block, self.stack_pointer, 64);
        let sides = sides.map(|side| emitter.ordinary(side));
        emitter.emit("mul x0, x1, x2", &sides)
    }

    fn formulas(&self, op: &Operation) -> Vec<Formula> {
        arm::meanings::formulas(op)
    }

    fn word_accesses(&self) -> Option<[Arc<Operation>; 2]> {
        Some(word_accesses())
    }

    fn division(&self) -> Option<Arc<Operation>> {
        Some(decode("udiv x0, x1, x2")?.op)
    }

    fn moves_register(&self, op: &Operation) -> bool {
        arm::meanings::access_name(op, false).moves_registers
    }

    fn scalar_bits(&self, op: &Operation) -> Option<u8> {
        super::meaning::scalar_bits(op)
    }

    fn half_of_pair(&self, op: &Operation) -> Option<Arc<Operation>> {
        let (mnemonic, letter) =
            self.plain_access(op).filter(|_| op.access.as_ref().is_some_and(|it| it.parts == 2))?;
        Some(decode(&format!("{}r {letter}0, [x20, #0]", mnemonic.strip_suffix('p')?))?.op)
    }

    fn pair_of(&self, op: &Operation, offset: i64) -> Option<Arc<Operation>> {
        let (mnemonic, letter) = self.plain_access(op)?;
        Some(decode(&format!("{}p {letter}0, {letter}1, [x20, #{offset}]", mnemonic.strip_suffix('r')?))?.op)
    }
}

impl Machine for Aarch64Machine {
    fn registers(&self, ty: Type) -> &'static [Register] {
        match ty {
            Type::Int(_) => &INTEGERS,
            Type::Vector(_) => &VECTORS,
            Type::Flags => &[FLAGS],
            Type::Special(_) | Type::Named { .. } => &[],
        }
    }

    fn copy(&self, ty: Type) -> Option<Arc<Operation>> {
        static INTEGER: LazyLock<Arc<Operation>> = LazyLock::new(|| operation("mov x0, x1"));
        static VECTOR: LazyLock<Arc<Operation>> = LazyLock::new(|| operation("mov v0.16b, v1.16b"));
        match ty {
            Type::Int(_) => Some(INTEGER.clone()),
            Type::Vector(_) => self.has_simd.then(|| VECTOR.clone()),
            _ => None,
        }
    }

    fn slot_accesses(&self, offset: i64) -> [Arc<Operation>; 2] {
        word_accesses().map(|op| arm::meanings::on_stack(&op, offset))
    }

    fn add_offset(&self, offset: i64) -> Option<Arc<Operation>> {
        is_addend(offset).then(|| operation(&add_text('x', "x1", offset)))
    }
}

const SCALED_AND_UNSCALED: [[&str; 2]; 10] = [
    ["ldr", "ldur"],
    ["str", "stur"],
    ["ldrb", "ldurb"],
    ["strb", "sturb"],
    ["ldrh", "ldurh"],
    ["strh", "sturh"],
    ["ldrsb", "ldursb"],
    ["ldrsh", "ldursh"],
    ["ldrsw", "ldursw"],
    ["prfm", "prfum"],
];

fn word_accesses() -> [Arc<Operation>; 2] {
    ["ldr x0, [x1]", "str x0, [x1]"].map(|text| decode(text).expect("the tables have `ldr` and `str`").op)
}
