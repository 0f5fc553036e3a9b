//! What an instruction does besides making its result.

use crate::format::llvm::module::Module;
use crate::format::llvm::statement::Statement;
use crate::format::llvm::types::Shape;
use crate::ir::{Access, AccessKind, Effect, Linear, mask};

/// Intrinsics that only compute. LLVM knows that without being told, so their declarations need not say it.
const PURE: [&str; 44] = [
    "abs",
    "smin",
    "smax",
    "umin",
    "umax",
    "scmp",
    "ucmp",
    "fshl",
    "fshr",
    "ctlz",
    "cttz",
    "ctpop",
    "bswap",
    "bitreverse",
    "sadd",
    "uadd",
    "ssub",
    "usub",
    "smul",
    "umul",
    "sshl",
    "ushl",
    "fmuladd",
    "fma",
    "fabs",
    "sqrt",
    "copysign",
    "minnum",
    "maxnum",
    "minimum",
    "maximum",
    "floor",
    "ceil",
    "trunc",
    "rint",
    "round",
    "roundeven",
    "sin",
    "cos",
    "exp",
    "log",
    "pow",
    "fptosi",
    "fptoui",
];

/// Intrinsics that are tied to one loop, or to one place in it.
const UNIQUE: [&str; 4] = [".loop.iterations", "llvm.loop.decrement", "llvm.experimental.convergence.", "llvm.coro."];

impl Module<'_> {
    /// That of a load or a store which is not atomic, and whose bytes can be told.
    pub(super) fn access(&self, statement: &Statement) -> Option<Access> {
        let (kind, ty) = match statement.opcode {
            _ if self.has_flag(statement, "atomic") => return None,
            "load" => (AccessKind::Load, statement.ty?),
            "store" => (AccessKind::Store, statement.operands[0].ty?),
            _ => return None,
        };
        // Addresses in different spaces cannot be compared.
        let pointer = statement.operands.last()?.ty?;
        let Shape::Pointer { space: 0, .. } = self.types.shape(pointer) else { return None };
        let address = Linear::offset(self.width(pointer)?, statement.operands.len() as u8 - 1, 0);
        let size = self.layout.extent(&self.types, ty)?.stored.try_into().ok().filter(|&size| size > 0)?;
        Some(Access { kind, address, size, parts: 1, write_back: false })
    }

    /// Of an instruction with no access.
    pub(super) fn effect(&self, statement: &Statement) -> Effect {
        match statement.opcode {
            "call" => self.call_effect(statement),
            "load" | "store" | "atomicrmw" | "cmpxchg" | "fence" | "alloca" | "va_arg" | "invoke" => Effect::Barrier,
            "udiv" | "urem" | "sdiv" | "srem" => {
                let divisor = &statement.operands[1];
                let minus_one = divisor.ty.and_then(|ty| self.width(ty)).map(mask);
                match self.constant(divisor) {
                    None | Some(0) => Effect::Sticky,
                    bits if bits == minus_one && statement.opcode.starts_with('s') => Effect::Sticky,
                    _ => Effect::None,
                }
            }
            _ => Effect::None,
        }
    }

    fn call_effect(&self, call: &Statement) -> Effect {
        let has = |name| self.call_attribute(call, name).is_some();
        let family = self.intrinsic(call).and_then(|name| name.split('.').nth(1));
        let has_bundles = call.attributes.clone().any(|at| self.tokens.is(at, "["));
        let is_assembly = call.callee.is_none() && call.operands.first().is_none_or(|first| first.ty.is_some());
        let is_bound =
            has("convergent") || has("strictfp") || self.is_unique(call) || self.tokens.is(call.head, "musttail");
        let touches_nothing = has("readnone") || self.call_attribute(call, "memory") == Some("none");
        match family {
            Some("assume") => Effect::Sticky,
            _ if is_bound || has_bundles || is_assembly => Effect::Barrier,
            Some(family) if PURE.contains(&family) => Effect::None,
            _ if touches_nothing && has("nounwind") && (has("willreturn") || family.is_some()) && !has("noreturn") => {
                // It may still divide by zero.
                let divides = self.intrinsic(call).is_none_or(|name| name.contains("div") || name.contains("rem"));
                if divides && !has("speculatable") { Effect::Sticky } else { Effect::None }
            }
            _ => Effect::Barrier,
        }
    }

    /// Whether it must not be copied.
    pub(super) fn is_unique(&self, statement: &Statement) -> bool {
        statement.is_call()
            && (self.call_attribute(statement, "noduplicate").is_some()
                || self.intrinsic(statement).is_some_and(|name| UNIQUE.iter().any(|part| name.contains(part))))
    }

    /// The most elements among its result and its operands.
    pub(super) fn lanes(&self, statement: &Statement) -> u8 {
        let types = statement.operands.iter().map(|operand| operand.ty).chain([statement.ty]).flatten();
        let lengths = types.map(|ty| if let Shape::Vector { length, .. } = *self.types.shape(ty) { length } else { 0 });
        lengths.max().unwrap_or(0).min(u8::MAX.into()) as u8
    }
}
