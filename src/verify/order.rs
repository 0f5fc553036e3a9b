//! When two events may change places.

use super::event::{Event, EventKind};
use super::logic::{Logic, Value};
use super::setting::Setting;
use super::verdict::Promise;
use crate::ir::Origin;

impl Setting<'_> {
    fn goes_to_stack(&self, logic: &Logic, event: &Event) -> bool {
        event.address.is_some_and(|address| self.is_on_stack(logic, address))
    }

    /// Whether the access may be to a device's register.
    pub fn is_device(&self, logic: &Logic, event: &Event) -> bool {
        event.is_fixed && event.address.is_some_and(|address| !self.is_on_stack(logic, address))
    }

    /// Whether the program does the same with the two in either order. One comes with its place in the first file, to note a promise at.
    pub fn may_swap(
        &self,
        logic: &mut Logic,
        facts: &[Value],
        (original, at): (&Event, Option<Origin>),
        other: &Event,
    ) -> bool {
        use EventKind::*;
        let is_stack = |event: &Event| self.goes_to_stack(logic, event);
        match (original.kind, other.kind) {
            (Barrier, _) | (_, Barrier) | (StackMove, StackMove) => false,
            (Sticky | Constant, _) | (_, Sticky | Constant) => true,
            (StackMove, _) | (_, StackMove) => self.private_until.is_some() && !is_stack(original) && !is_stack(other),
            _ if self.options.keep_memory_order => false,
            (Load, Load) => !(self.is_device(logic, original) && self.is_device(logic, other)),
            (Store, Store) if !is_stack(original) && !is_stack(other) => false,
            _ if [original, other].iter().any(|it| it.kind == Store && self.is_device(logic, it)) => false,
            _ => self.are_independent(logic, facts, (original, at), other),
        }
    }

    /// Whether two accesses share no byte.
    fn are_independent(
        &self,
        logic: &mut Logic,
        facts: &[Value],
        (original, at): (&Event, Option<Origin>),
        other: &Event,
    ) -> bool {
        let is_private =
            |event: &Event| event.address.is_some_and(|it| self.private_slot(logic, it, event.size).is_some());
        let is_stack = |event: &Event| self.goes_to_stack(logic, event);
        if is_private(original) && !is_stack(other) || is_private(other) && !is_stack(original) {
            return true;
        }
        let (Some(one), Some(its)) = (original.address, other.address) else { return false };
        if self.are_in_other_objects(logic, [one, its])
            || logic.are_apart(facts, (one, original.size), (its, other.size))
        {
            return true;
        }
        let is_said = at.is_some_and(|at| self.file.scopes.said[at].no_alias);
        let is_promised = (self.options.assume_no_alias || is_said) && self.are_unrelated(logic, [one, its]);
        let mut relied_on = self.relied_on.borrow_mut();
        let entry = at.map(|at| (at, Promise::NoAlias)).filter(|entry| is_promised && relied_on.last() != Some(entry));
        relied_on.extend(entry);
        is_promised
    }
}
