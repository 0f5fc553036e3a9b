//! Makes variables of the private stack slots that a nest stores to. They go along every edge, after its own arguments.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::NestLifter;
use crate::analysis::{slot, stack_offset, stored_slots};
use crate::facts::Volatility;
use crate::ir::{AccessKind, Inst, Role, Type, Value};
use crate::remark::Obstacle;
use crate::rewrite::nest::invariants::{InvariantSource, Recipe};
use crate::rewrite::nest::whole::StackVariable;

impl NestLifter<'_> {
    pub(super) fn find_stack_variables(&mut self) -> Result<Vec<StackVariable>, Obstacle> {
        let source = self.source;
        let bytes = i64::from(self.word / 8);
        let mut offsets = BTreeSet::new();
        for stored in stored_slots(source).into_iter().filter(|_| source.private_stack) {
            if stored.start % bytes != 0 || stored.end % bytes != 0 {
                return Err(Obstacle::Address);
            }
            offsets.extend(stored.step_by(bytes as usize));
        }
        let mut pointers = source.blocks[source.entry()].params.iter();
        let pointer = pointers.find_map(|&param| Some((param, stack_offset(source, param)?)));
        offsets
            .into_iter()
            .map(|offset| self.stack_variable(offset, pointer?))
            .collect::<Option<_>>()
            .ok_or(Obstacle::Address)
    }

    fn stack_variable(&mut self, offset: i64, (pointer, own): (Value, i64)) -> Option<StackVariable> {
        let [load, store] = self.machine.word_accesses()?.map(|op| self.machine.readdress(&op, offset - own));
        let mut load = load?;
        Arc::make_mut(&mut load).access.as_mut()?.kind = AccessKind::Reload;
        let inst = Inst::new(load, &[pointer], &[self.new_like(None)]);
        let reload = InvariantSource::Made(Recipe { inst, args: vec![self.held[&pointer].clone()] }, 0);
        let first = self.invariants.variable(reload);
        Some(StackVariable { offset, first: self.whole(first.into()), store: Inst::new(store?, &[pointer], &[]) })
    }

    /// For an access to a private slot: the variables that it touches.
    pub(super) fn touched_variables(&self, inst: &Inst) -> Option<Vec<usize>> {
        let range = slot(self.source, inst).filter(|_| self.source.private_stack)?;
        let bytes = i64::from(self.word / 8);
        let is_touched = |&at: &usize| (range.start - bytes + 1..range.end).contains(&self.stack_variables[at].offset);
        Some((0..self.stack_variables.len()).filter(is_touched).collect())
    }

    /// The access has to move a whole integer register to or from each.
    pub(super) fn move_variables(&mut self, inst: &Inst, variables: &[usize]) -> Result<(), Obstacle> {
        let op = &inst.op;
        let data = inst.args.iter().zip(&op.operands).filter(|(_, operand)| operand.role != Role::Address);
        let moved: Vec<Value> = data.map(|(&value, _)| value).chain(inst.results.iter().copied()).collect();
        let start = self.stack_variables[variables[0]].offset;
        let is_whole = slot(self.source, inst) == Some(start..start + moved.len() as i64 * i64::from(self.word / 8))
            && moved.len() == variables.len()
            && moved.iter().all(|&value| matches!(self.source.ty(value), Type::Int(_)));
        if self.source.volatility_of(inst) == Some(Volatility::Volatile) {
            return Err(Obstacle::Volatile);
        }
        if !is_whole || op.predication.is_some() {
            return Err(Obstacle::Instruction);
        }
        for (&at, value) in variables.iter().zip(moved) {
            if inst.results.is_empty() {
                self.on_stack[at] = self.held[&value].clone();
            } else {
                self.held.insert(value, self.on_stack[at].clone());
            }
        }
        Ok(())
    }
}
