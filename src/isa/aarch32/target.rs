//! What the passes may ask of 32-bit Arm. New integer code needs Armv7 and no extension.

use std::sync::{Arc, LazyLock};

use super::emit::{Emitter, add_text, operation};
use super::errata::sparing_base;
use super::immediate::is_modified;
use super::readdress::readdress;
use super::register::{FLAGS, FLOAT_FLAGS, GE, LR, P0, VECTORS, core, vector};
use super::state::Features;
use super::{encoding, split};
use crate::ir::{
    Block, Condition, FlagTest, Formula, Function, Meaning, Operation, Predicate, Test, Type, Value, mask, sign_extend,
};
use crate::isa::arm;
use crate::isa::table::terms::as_steps;
use crate::machine::{Encoding, LoopUnit, Machine, NestTarget, Register, RegisterSet, Side, Step, Target};

pub(super) struct Aarch32Machine {
    pub features: Features,
    /// The value that is in `sp`, which few operands can name.
    pub stack_pointer: Option<Value>,
}

impl Target for Aarch32Machine {
    fn word(&self) -> u8 {
        32
    }

    fn compute(&self, function: &mut Function, block: Block, meaning: &Meaning, args: &[Value]) -> Value {
        let mut emitter = Emitter::new(function, block, self.features.thumb, self.stack_pointer);
        match as_steps(meaning) {
            (linear, None) => emitter.linear(linear, args),
            (linear, Some((op, rhs))) => emitter.binary(op, linear, rhs as u32, args),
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
        let thumb = self.features.thumb;
        let mut emitter = Emitter::new(function, block, thumb, self.stack_pointer);
        let signed = matches!(predicate, Predicate::Slt | Predicate::Sle | Predicate::Sgt | Predicate::Sge);
        let flags = |value| Condition { value, test: Test::Flags(FlagTest::Compare(predicate)) };
        let lhs = emitter.extend(lhs, width, signed);
        let rhs = match rhs {
            Side::Value(rhs) => emitter.extend(rhs, width, signed),
            Side::Constant(constant) => {
                let constant = if signed { sign_extend(constant, width) } else { constant & mask(width) as i64 } as u32;
                let choices = [("cmp", constant), ("cmn", constant.wrapping_neg())];
                if let Some((name, constant)) = choices.into_iter().find(|&(_, constant)| is_modified(constant, thumb))
                {
                    return flags(emitter.emit_flags(&format!("{name} r0, #{constant}"), &[lhs]));
                }
                emitter.constant(constant)
            }
        };
        flags(emitter.emit_flags("cmp r0, r1", &[lhs, rhs]))
    }
}

/// The first `N` registers of a width.
const fn bank<const N: usize>(width: u8) -> [Register; N] {
    let mut registers = [LR; N];
    let mut number = 0;
    while number < N {
        registers[number] = vector(width, number as u8);
        number += 1;
    }
    registers
}

static CORE: [Register; 14] = {
    let mut registers = [LR; 14];
    let mut number = 0;
    while number < 13 {
        registers[number] = core(number as u8);
        number += 1;
    }
    registers
};
static SINGLES: [Register; 32] = bank(1);
static DOUBLES: [Register; 32] = bank(2);
static QUADS: [Register; 16] = bank(4);
static SPECIALS: [Register; 3] = [FLOAT_FLAGS, GE, P0];

impl NestTarget for Aarch32Machine {
    fn word_accesses(&self) -> Option<[Arc<Operation>; 2]> {
        Some(word_accesses(self.features.thumb))
    }

    fn division(&self) -> Option<Arc<Operation>> {
        self.features.divides.then(|| operation("udiv r0, r1, r2", self.features.thumb))
    }

    fn decrement(&self) -> Option<Arc<Operation>> {
        Some(encoding::decrement())
    }

    fn readdress(&self, op: &Operation, offset: i64) -> Option<Arc<Operation>> {
        let moved = Arc::new(readdress(op, offset, self.features.thumb)?);
        Some(if self.features.spares_ldrd_base { sparing_base(moved) } else { moved })
    }

    fn multiply(&self, function: &mut Function, block: Block, sides: [Value; 2]) -> Value {
        function.append(block, operation("mul r0, r1, r2", self.features.thumb), &sides, Type::Int(32))
    }

    fn formulas(&self, op: &Operation) -> Vec<Formula> {
        arm::meanings::formulas(op)
    }

    fn moves_register(&self, op: &Operation) -> bool {
        // A value that is wider than the access has parts that it keeps.
        let is_whole = op.operands.len() + op.meanings.len() == 2;
        // A store may take an upper part of its value, whose number follows that of the argument.
        let is_low = op.spelling.split_once("%a0").is_none_or(|(_, part)| part.starts_with('0'));
        arm::meanings::access_name(op, true).moves_registers && is_whole && is_low
    }

    fn half_of_pair(&self, op: &Operation) -> Option<Arc<Operation>> {
        let (mnemonic @ ("ldrd" | "strd"), _) = op.spelling.split_once('\t')? else { return None };
        self.readdress(&operation(&format!("{} r0, [r1]", &mnemonic[..3]), self.features.thumb), 0)
    }
}

impl Machine for Aarch32Machine {
    fn lists_wrap(&self) -> bool {
        false
    }

    fn transfers(&self, saved: RegisterSet) -> (usize, usize) {
        let beats = ((saved - VECTORS).len() + (saved & VECTORS).len().div_ceil(2)) as usize;
        (beats, beats)
    }

    fn slot_accesses(&self, offset: i64) -> [Arc<Operation>; 2] {
        word_accesses(self.features.thumb).map(|op| arm::meanings::on_stack(&op, offset))
    }

    fn loop_unit(&self) -> Option<LoopUnit> {
        self.features.loops.then(encoding::loop_unit)
    }

    fn has_short_forms(&self) -> bool {
        self.features.thumb
    }

    fn encoded(
        &self,
        op: &Operation,
        args: &[Register],
        results: &[Register],
        wish: Encoding,
    ) -> Option<Arc<Operation>> {
        encoding::encoded(op, args, results, wish)
    }

    fn split(&self, op: &Operation, args: &[Type]) -> Option<Vec<Step>> {
        split::split(op, args)
    }

    fn registers(&self, ty: Type) -> &'static [Register] {
        let doubles = usize::from(self.features.d_registers).min(DOUBLES.len());
        match ty {
            Type::Int(_) => &CORE,
            Type::Vector(32) => &SINGLES[..(2 * doubles).min(SINGLES.len())],
            Type::Vector(64) => &DOUBLES[..doubles],
            // Helium has eight, whatever the floating-point unit is said to have.
            Type::Vector(128) => &QUADS[..if self.features.helium { 8 } else { doubles / 2 }],
            Type::Flags => &[FLAGS],
            Type::Special(unit) => {
                SPECIALS.iter().find(|special| special.first == unit).map_or(&[], std::slice::from_ref)
            }
            Type::Vector(_) | Type::Named { .. } => &[],
        }
    }

    fn copy(&self, ty: Type) -> Option<Arc<Operation>> {
        static COPIES: LazyLock<[Arc<Operation>; 5]> = LazyLock::new(|| {
            ["mov r0, r1", "vmov.f32 s0, s1", "vmov.f64 d0, d1", "vmov d0, d1", "vmov q0, q1"]
                .map(|text| operation(text, true))
        });
        let [core, single, double, short, quad] = &*COPIES;
        let Features { d_registers, double: has_double, neon, helium, .. } = self.features;
        match ty {
            Type::Int(_) => Some(core),
            Type::Vector(32) if d_registers > 0 => Some(single),
            Type::Vector(64) if has_double => Some(double),
            Type::Vector(64) if neon => Some(short),
            Type::Vector(128) if neon || helium => Some(quad),
            _ => None,
        }
        .cloned()
    }

    fn add_offset(&self, offset: i64) -> Option<Arc<Operation>> {
        let thumb = self.features.thumb;
        add_text(offset as u32, thumb).map(|text| operation(&text, thumb))
    }
}

fn word_accesses(thumb: bool) -> [Arc<Operation>; 2] {
    ["ldr r0, [r1]", "str r0, [r1]"].map(|text| operation(text, thumb))
}
