//! The body of a straight loop, unrolled, as a list of instructions: what a modulo schedule arranges and the expander
//! copies. To those two, an iteration is one run of all of it.

use rustc_hash::FxHashMap;

use super::body_copier::{BodyCopier, CopyNote, count_down};
use super::cursors::CursorUse;
use super::reduced_loop::ReducedLoop;
use crate::analysis::{AccessAddress, StraightCode};
use crate::ir::{Condition, Function, Inst, Value};

/// A pointer that accesses read at whatever value it has, with an offset to make up the difference.
#[derive(Clone, Copy)]
pub(super) struct StreamCursor {
    /// In bytes for an iteration.
    pub step: i64,
    /// The index of the body's parameter that it is. Without one, loop control advances it.
    pub param: Option<usize>,
}

/// A result of the body that is a cursor's pointer, `offset` bytes on from the start of the iteration.
#[derive(Clone, Copy)]
pub(super) struct CursorUpdate {
    pub node: usize,
    pub result: usize,
    pub cursor: usize,
    pub offset: i64,
}

/// An access at an invariant base plus a cursor, which takes no offset. Its base makes up the difference instead.
#[derive(Clone, Copy)]
pub(super) struct Indexed {
    /// The positions of the two among its arguments.
    pub base: usize,
    pub index: usize,
    pub scale: i64,
}

#[derive(Clone)]
pub(crate) struct UnrolledBody {
    /// The original function, with the unrolled body's values added.
    pub function: Function,
    pub unroll: u32,
    /// The copies of the body, all of one length, and then the control: the counter's and the cursors' updates.
    /// There is no control where the body has its own test.
    pub insts: Vec<Inst>,
    pub body_len: usize,
    pub addresses: Vec<Option<AccessAddress>>,
    /// The first node of the control that advances a cursor.
    pub first_update: usize,
    pub(super) cursors: Vec<StreamCursor>,
    pub(super) uses: Vec<Option<CursorUse>>,
    pub(super) updates: Vec<CursorUpdate>,
    /// By node, among the uses.
    pub(super) indexed: FxHashMap<usize, Indexed>,
    /// Parameters and their next values: those of the body, then the counter, then the cursors.
    pub carried: Vec<(Value, Value)>,
    pub(super) body_params: usize,
    /// Holds when another iteration is to run.
    pub more: Condition,
    /// Original values that are wanted after the loop, and what they are in the last copy.
    pub outputs: Vec<(Value, Value)>,
}

impl UnrolledBody {
    /// `None` when a cursor's step is too long for one instruction.
    pub fn new(reduced: &ReducedLoop, unroll: u32) -> Option<UnrolledBody> {
        let source = reduced.counted.function;
        let mut function = source.clone();
        let block = function.add_block();
        let header = source.blocks[reduced.counted.the_loop().header].params.iter();
        let params: Vec<Value> =
            header.filter(|&&param| reduced.is_needed(param)).map(|&param| function.add_value_like(param)).collect();
        let pointers: Vec<Value> = reduced.cursors.iter().map(|_| function.add_value(reduced.env.word())).collect();
        let mut copier = BodyCopier::new(reduced, &pointers, None);
        let (last, map) = copier.append_copies(&mut function, block, &params, unroll)?;
        let body_len = function.blocks[block].insts.len();

        let mut carried: Vec<(Value, Value)> = params.iter().copied().zip(last.carried).collect();
        let counter = function.add_value(reduced.env.word());
        let (left, more) = count_down(reduced.machine, reduced.unit.as_ref(), &mut function, block, counter);
        carried.push((counter, left));
        let first_update = function.blocks[block].insts.len();
        for (&pointer, stream) in pointers.iter().zip(&reduced.cursors) {
            let update = reduced.machine.add_offset(stream.step * i64::from(unroll))?;
            carried.push((pointer, function.append(block, update, &[pointer], reduced.env.word())));
        }

        // The block only served to collect the instructions.
        let insts = std::mem::take(&mut function.blocks[block].insts);
        copier.notes.resize(insts.len(), CopyNote::default());
        Some(UnrolledBody {
            function,
            unroll,
            insts,
            body_len,
            addresses: copier.notes.iter().map(|note| note.address).collect(),
            first_update,
            cursors: reduced
                .cursors
                .iter()
                .map(|cursor| StreamCursor { step: cursor.step * i64::from(unroll), param: None })
                .collect(),
            uses: copier.notes.iter().map(|note| note.cursor).collect(),
            updates: Vec::new(),
            indexed: FxHashMap::default(),
            carried,
            body_params: params.len(),
            more,
            outputs: reduced.outputs().map(|value| (value, map.get(value))).collect(),
        })
    }

    pub fn body(&self) -> StraightCode<'_> {
        StraightCode { insts: &self.insts, addresses: &self.addresses, carried: Some(&self.carried) }
    }

    /// The body with no control, which is what the bounds are about.
    pub fn bare_body(&self) -> StraightCode<'_> {
        StraightCode {
            insts: &self.insts[..self.body_len],
            addresses: &self.addresses[..self.body_len],
            carried: Some(&self.carried[..self.body_params]),
        }
    }

    /// Whether it has loop control. If not, the source's own test decides whether another iteration runs.
    pub fn has_control(&self) -> bool {
        self.counter().is_some()
    }

    /// The counter of iterations and its next value, where the control has one.
    pub(super) fn counter(&self) -> Option<(Value, Value)> {
        self.carried.get(self.body_params).copied()
    }

    /// The values that the code after the loop reads.
    pub fn live_out(&self) -> impl Iterator<Item = Value> + '_ {
        self.outputs.iter().chain(&self.carried[..self.body_params]).map(|(_, value)| *value)
    }
}
