//! Copies the iterations of a reduced loop: without what it has no need of, and with accesses through its cursors.

use std::collections::BTreeMap;

use super::builder::SumBuilder;
use super::clone::{Iteration, Policy, ValueMap, copy_iteration};
use super::cursors::{CursorUse, aim};
use super::reduced_loop::ReducedLoop;
use crate::analysis::{AccessAddress, Comparison, Sum};
use crate::ir::{Block, Condition, Edge, FlagTest, Function, Inst, Predicate, Role, Terminator, Test, Type, Value};
use crate::machine::{LoopUnit, NestTarget};

/// What is known of an instruction of the copies.
#[derive(Clone, Copy, Default)]
pub(super) struct CopyNote {
    pub address: Option<AccessAddress>,
    pub cursor: Option<CursorUse>,
}

/// The policy for copies of a reduced loop's body.
pub(super) struct BodyCopier<'a> {
    pub reduced: &'a ReducedLoop<'a>,
    pub pointers: &'a [Value],
    /// Without them, users of cursors are left at offset 0, to be aimed later.
    pub biases: Option<&'a [i64]>,
    /// The number of the copy that is being made.
    pub copy: u32,
    /// One for each instruction, while the copies are one block.
    pub notes: Vec<CopyNote>,
    /// The blocks made for early exits.
    pub stubs: Vec<Block>,
    /// For each block of the copies, the original whose branch it ends in.
    pub copied: BTreeMap<Block, Block>,
    /// The copies of the blocks that the source has out of line.
    pub rare: Vec<Block>,
}

impl<'a> BodyCopier<'a> {
    pub fn new(reduced: &'a ReducedLoop<'a>, pointers: &'a [Value], biases: Option<&'a [i64]>) -> Self {
        BodyCopier {
            reduced,
            pointers,
            biases,
            copy: 0,
            notes: Vec::new(),
            stubs: Vec::new(),
            copied: BTreeMap::new(),
            rare: Vec::new(),
        }
    }

    /// Returns where the last copy ends, and its values.
    pub fn append_copies(
        &mut self,
        function: &mut Function,
        at: Block,
        carried: &[Value],
        times: u32,
    ) -> Option<(Iteration, ValueMap)> {
        let source = self.reduced.counted.function;
        let the_loop = self.reduced.counted.the_loop();
        let mut last = Iteration { end: at, carried: carried.to_vec() };
        let mut map = ValueMap::default();
        for copy in 0..times {
            self.copy = copy;
            map = ValueMap::default();
            last = copy_iteration(source, the_loop, function, last.end, &last.carried, &mut map, self)?;
        }
        Some((last, map))
    }

    fn append(&mut self, function: &mut Function, block: Block, inst: Inst, note: CopyNote) {
        match (note.cursor, self.biases) {
            (Some(CursorUse { cursor, offset }), Some(biases)) => {
                let machine = self.reduced.machine;
                aim(machine, Some(machine), function, block, inst, self.pointers[cursor], offset - biases[cursor]);
            }
            _ => function.blocks[block].insts.push(inst),
        }
        self.note(function, block, note);
    }

    /// The note is of the block's last instruction. Those that the machine has put in before it get empty ones.
    fn note(&mut self, function: &Function, block: Block, note: CopyNote) {
        self.notes.resize(function.blocks[block].insts.len().saturating_sub(1), CopyNote::default());
        self.notes.push(note);
    }

    /// A write-back becomes an access and, where the pointer is still wanted, an addition.
    fn folded(
        &mut self,
        function: &mut Function,
        to: Block,
        map: &mut ValueMap,
        inst: &Inst,
        mut note: CopyNote,
        direct: bool,
    ) {
        let machine = self.reduced.machine;
        let (Some(cursor), Some(op), Some(add)) = (note.cursor, machine.readdress(&inst.op, 0), machine.add_offset(0))
        else {
            unreachable!("a reduced loop folds only accesses that can be readdressed")
        };

        let mut pointer = self.pointers[cursor.cursor];
        if !direct {
            let sum = function.add_value(self.reduced.env.word());
            let addition = Inst { origin: inst.origin, ..Inst::new(add, &[pointer], &[sum]) };
            self.append(function, to, addition, CopyNote { address: None, cursor: note.cursor.take() });
            pointer = sum;
        }

        let data = inst.args.iter().zip(&inst.op.operands).filter(|(_, operand)| operand.role != Role::Address);
        let args = data.map(|(&arg, _)| map.get(arg)).chain([pointer]).collect();
        let results = inst.results[..op.meanings.len()].iter().map(|&result| map.fresh(function, result)).collect();
        let updated = inst.results.get(op.meanings.len()).filter(|&&updated| self.reduced.is_needed(updated));
        let meaning = &inst.op.meanings[op.meanings.len()..];
        self.append(function, to, Inst { op, args, results, origin: inst.origin, iteration: None }, note);
        if let (Some(&updated), [meaning]) = (updated, meaning) {
            let args: Vec<Value> = inst.args.iter().map(|&arg| map.get(arg)).collect();
            map.set(updated, machine.compute(function, to, meaning, &args));
        }
    }
}

impl Policy for BodyCopier<'_> {
    fn inst(&mut self, function: &mut Function, to: Block, map: &mut ValueMap, from: (Block, usize), inst: &Inst) {
        let reduced = self.reduced;
        if !reduced.emits(inst) {
            return;
        }
        if inst.op.is_copy() && reduced.aliases.contains(&inst.results[0]) {
            return map.set(inst.results[0], map.get(inst.args[0]));
        }

        // The step of a hardware counter is part of a branch that the copy lacks, so it becomes an instruction.
        if inst.op.is_implicit() {
            let counter = reduced.machine.compute(function, to, &inst.op.meanings[0], &[map.get(inst.args[0])]);
            return map.set(inst.results[0], counter);
        }

        let addresses = reduced.counted.addresses;
        let moved = |step: i64| step * i64::from(self.copy);
        let mut note = CopyNote { address: addresses.of(from.0, from.1), cursor: None };
        if let Some(address) = &mut note.address {
            address.copy = self.copy;
            if let Some(place) = &mut address.place {
                place.offset += moved(addresses.streams[place.stream].step);
            }
        }

        if let Some(fold) = reduced.folds.get(&from) {
            let offset = fold.offset + moved(reduced.cursors[fold.cursor].step);
            note.cursor = Some(CursorUse { cursor: fold.cursor, offset });
            self.folded(function, to, map, inst, note, fold.direct);
        } else {
            let copy = map.copy(function, inst);
            self.append(function, to, copy, note);
        }
    }

    fn keeps(&self, param: Value) -> bool {
        self.reduced.is_needed(param)
    }

    fn decided(&self, block: Block) -> Option<usize> {
        self.reduced.counted.stay(block)
    }

    fn ended(&mut self, to: Block, block: Block) {
        // A compiler puts what it takes to be rare after the branch that closes the loop.
        let the_loop = self.reduced.counted.the_loop();
        let is_rare = the_loop.latches.iter().any(|latch| (the_loop.header..block).contains(latch));
        if self.copied.insert(to, block).is_none() && is_rare {
            self.rare.push(to);
        }
    }

    /// Pointers that only the exit wants are worked out on the way to it.
    fn leave(&mut self, function: &mut Function, map: &ValueMap, edge: &Edge) -> Edge {
        let reduced = self.reduced;
        let stub = function.add_block();
        let mut builder = SumBuilder::new(reduced.machine, stub);
        let now = |value: Value| {
            let Some((cursor, ahead)) = reduced.cursor_of(value) else { return Some(value.into()) };
            let offset = reduced.cursors[cursor].step * i64::from(self.copy) - self.biases?[cursor];
            Some(ahead.plus(&self.pointers[cursor].into(), 1).offset(offset))
        };
        let args = edge.args.iter().map(|&value| match reduced.counted.affine_values().of(value).substitute(&now) {
            Some(sum) if reduced.follows_cursors(value) => builder.value(function, &sum),
            _ => map.get(value),
        });
        let args = args.collect();
        function.blocks[stub].terminator = Terminator::Jump(Edge { to: edge.to, args });
        self.stubs.push(stub);
        Edge::bare(stub)
    }
}

/// Appends the decrement of the unrolled loop's counter, and returns what is left and the test for more.
pub(super) fn count_down(
    machine: &dyn NestTarget,
    unit: Option<&LoopUnit>,
    function: &mut Function,
    block: Block,
    counter: Value,
) -> (Value, Condition) {
    let word = Type::Int(machine.word());
    if let Some(unit) = unit {
        let left = function.append(block, unit.step.clone(), &[counter], word);
        return (left, Condition { value: left, test: Test::Counter { more: true, step: 1, masks: false } });
    }
    if let Some(op) = machine.decrement() {
        let results = [word, Type::Flags].map(|ty| function.add_value(ty));
        function.blocks[block].insts.push(Inst::new(op, &[counter], &results));
        return (results[0], Condition { value: results[1], test: Test::Flags(FlagTest::Compare(Predicate::Ne)) });
    }
    let mut builder = SumBuilder::new(machine, block);
    let left = builder.value(function, &Sum::from(counter).offset(-1));
    let more = Comparison { predicate: Predicate::Ne, width: machine.word(), lhs: left.into(), rhs: Sum::default() };
    (left, builder.condition(function, &more))
}
