//! Finds the loads of private stack slots that nothing in the function stores to: bounds and pointers that the compiler
//! had no register for. People park theirs in floating-point registers instead. Both are as good as invariant, and may
//! be made again anywhere.

use std::ops::Range;
use std::sync::Arc;

use crate::facts::Volatility;
use crate::ir::{AccessKind, Function, Inst, Root, Type, Value};

/// Marks the moves that fetch an integer from a vector register which the function is entered with.
fn mark_fetches(function: &mut Function) {
    let entering = function.blocks[function.entry()].params.clone();
    for inst in function.blocks.values_mut().flat_map(|data| &mut data.insts) {
        if let ([parked], [fetched]) = (&inst.args[..], &inst.results[..])
            && let (Type::Vector(_), Type::Int(_)) = (function.values[*parked].ty, function.values[*fetched].ty)
            && entering.contains(parked)
            && inst.op.is_removable()
        {
            Arc::make_mut(&mut inst.op).fetches = true;
            function.has_fetches = true;
        }
    }
}

/// The bytes of the stack that each store goes to.
pub(crate) fn stored_slots(function: &Function) -> Vec<Range<i64>> {
    let on_stack = |inst: &&Inst| inst.args.iter().any(|&arg| stack_offset(function, arg).is_some());
    let insts = function.blocks.values().flat_map(|data| &data.insts);
    let stores = insts.filter(|inst| is_access(inst, AccessKind::Store)).filter(on_stack);
    // A store with an index may hit any slot.
    stores.map(|inst| slot(function, inst).unwrap_or(i64::MIN..i64::MAX)).collect()
}

pub(crate) fn mark_reloads(function: &mut Function) {
    mark_fetches(function);
    if !function.private_stack {
        return;
    }

    let stored = stored_slots(function);

    for block in function.blocks.keys() {
        for index in 0..function.blocks[block].insts.len() {
            if is_reload(function, &function.blocks[block].insts[index], &stored)
                && let Some(access) = &mut Arc::make_mut(&mut function.blocks[block].insts[index].op).access
            {
                access.kind = AccessKind::Reload;
            }
        }
    }
}

/// Whether it loads one integer from a slot that none of the `stored` ranges touches.
fn is_reload(function: &Function, inst: &Inst, stored: &[Range<i64>]) -> bool {
    let ([_], &[result]) = (&inst.args[..], &inst.results[..]) else { return false };
    let is_unchanged = |own: Range<i64>| stored.iter().all(|other| own.end <= other.start || other.end <= own.start);
    is_access(inst, AccessKind::Load)
        && function.volatility_of(inst) != Some(Volatility::Volatile)
        && matches!(function.ty(result), Type::Int(_))
        && slot(function, inst).is_some_and(is_unchanged)
}

fn is_access(inst: &Inst, kind: AccessKind) -> bool {
    inst.op.access.as_ref().is_some_and(|access| access.kind == kind)
}

pub(crate) fn stack_offset(function: &Function, value: Value) -> Option<i64> {
    let fact = function.values[value].fact.as_ref()?;
    (fact.root == Root::Stack).then_some(fact.offset)
}

/// The bytes of the stack that it accesses, where those are known.
pub(crate) fn slot(function: &Function, inst: &Inst) -> Option<Range<i64>> {
    let access = inst.op.access.as_ref()?;
    let [term] = access.address.terms[..] else { return None };
    let start = stack_offset(function, inst.args[usize::from(term.arg)])?.checked_add(access.address.constant)?;
    Some(start..start.checked_add(access.size.into())?)
}
