//! The words of the private stack frame that a nest stores to. No pointer reaches them, so they are as registers.

use std::collections::BTreeMap;

use crate::ir::AccessKind;
use crate::verify::code::transfer::Transfer;
use crate::verify::execution::context::ProofContext;
use crate::verify::execution::register_state::RegisterState;
use crate::verify::logic::{Logic, TermId};

/// What each word holds, by its offset. Every other private slot keeps what it has.
#[derive(Clone, Default)]
pub struct FrameWords(pub BTreeMap<i128, TermId>);

impl FrameWords {
    /// Makes the access if it goes to some of these words, and says whether it does.
    pub fn access(
        &mut self,
        (logic, context): (&Logic, &ProofContext),
        side: &mut RegisterState,
        transfer: &Transfer,
        address: TermId,
    ) -> Result<bool, &'static str> {
        const UNFIT: &str = "does not move whole integer registers to or from the slots of variables";
        let Some(slot) = context.private_slot(logic, address, transfer.size) else { return Ok(false) };
        let bytes = i128::from(logic.word / 8);
        let is_store = transfer.kind == AccessKind::Store;
        if !is_store && self.0.range(slot.start - bytes + 1..slot.end).next().is_none() {
            return Ok(false);
        }
        let registers = transfer.moved();
        let is_whole = transfer.is_move
            && registers.len() as i128 * bytes == slot.end - slot.start
            && registers.iter().all(|&register| context.isa.integers.touches(register));
        if !is_whole || context.steady_slot(logic, address, transfer.size).is_none() {
            return Err(UNFIT);
        }
        for (offset, register) in slot.step_by(bytes as usize).zip(registers) {
            let word = self.0.get_mut(&offset).ok_or(UNFIT)?;
            if is_store {
                *word = side[register];
            } else {
                side[register] = *word;
            }
        }
        Ok(true)
    }
}
