//! What new numbers need where values have types, and may be poison.
//!
//! The guards and the cursors read invariants earlier than the original does, and some that it may never read. So each
//! is computed once and frozen, before the first guard. All that is made of those is free of poison too.

use super::NestEmitter;
use crate::analysis::{Polynomial, Quantity};
use crate::ir::{Type, Value};
use crate::rewrite::nest::tree::Index;

impl NestEmitter<'_> {
    /// Computes each invariant that stands for a value of the source. Those that nothing reads are dead code.
    pub(super) fn settle_invariants(&mut self) {
        let Some(target) = self.env.typed() else { return };
        for (variable, _) in self.invariants.iter() {
            let is_of_trial = self.invariants.newest_placeholder(std::iter::once(variable)) > 0;
            if is_of_trial || self.invariants.value(variable).is_none() {
                continue;
            }
            let value = self.invariant(variable);
            let frozen = target.frozen(&mut self.function, self.block, value);
            let whole = if target.is_pointer(self.function.ty(frozen)) { frozen } else { self.as_word(frozen) };
            self.settled.push((variable, frozen, whole));
            self.note(variable.into(), whole, true);
        }
    }

    pub(super) fn as_word(&mut self, value: Value) -> Value {
        let Some(target) = self.env.typed() else { return value };
        let word = target.converted(&mut self.function, self.block, value, Type::Int(self.word));
        self.has_failed |= word.is_none();
        word.unwrap_or(value)
    }

    /// The value in its own type, if the index is no more than an invariant of the source.
    pub(super) fn settled_index(&self, index: &Index) -> Option<Value> {
        let &(_, value, _) = self.settled.iter().find(|(variable, ..)| index.value == Polynomial::from(*variable))?;
        Some(value).filter(|&value| self.function.ty(value) == Type::Int(index.width))
    }

    /// The pointer that an address has to be made from.
    pub(super) fn pointer_in(&self, polynomial: &Polynomial) -> Option<Quantity> {
        self.env.pointer_in(polynomial, self.invariants, &self.function)
    }
}
