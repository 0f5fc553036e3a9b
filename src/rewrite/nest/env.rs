//! What a nest is written for.

use super::invariants::Invariants;
use crate::analysis::{Polynomial, Quantity};
use crate::ir::Function;
use crate::machine::{NestTarget, RegisterEnv, TypedTarget};

#[derive(Clone, Copy)]
pub(super) enum NestEnv<'a> {
    /// Every integer and pointer is a word, and there are few places to keep them.
    Registers(&'a RegisterEnv<'a>),
    /// An index has the type of its width, a pointer is no integer, and any number of values may be kept.
    Typed(&'a dyn TypedTarget),
}

impl<'a> NestEnv<'a> {
    pub fn target(self) -> &'a dyn NestTarget {
        match self {
            NestEnv::Registers(env) => env.machine,
            NestEnv::Typed(target) => target,
        }
    }

    pub fn registers(self) -> Option<&'a RegisterEnv<'a>> {
        if let NestEnv::Registers(env) = self { Some(env) } else { None }
    }

    pub fn typed(self) -> Option<&'a dyn TypedTarget> {
        if let NestEnv::Typed(target) = self { Some(target) } else { None }
    }

    /// Whether the variable stands for a value with the type of a pointer.
    pub fn is_pointer(self, variable: Quantity, invariants: &Invariants, function: &Function) -> bool {
        let (Some(target), Some(value)) = (self.typed(), invariants.value(variable)) else { return false };
        target.is_pointer(function.ty(value))
    }

    /// The pointer, if the polynomial is that and an offset. A difference of pointers is an integer.
    pub fn pointer_in(self, polynomial: &Polynomial, invariants: &Invariants, function: &Function) -> Option<Quantity> {
        let pointer = polynomial.variables().find(|&variable| self.is_pointer(variable, invariants, function))?;
        let offset = polynomial - &pointer.into();
        let has_another = offset.variables().any(|variable| self.is_pointer(variable, invariants, function));
        (!has_another).then_some(pointer)
    }
}
