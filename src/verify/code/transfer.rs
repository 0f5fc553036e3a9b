//! What a load or a store moves, and where to.

use smallvec::SmallVec;

use super::action::RegisterList;
use super::expression::{Expression, ExpressionBuilder};
use crate::ir::{AccessKind, Effect, Meaning, Operand, Role};
use crate::isa::interface::text::unnumbered;
use crate::isa::interface::{AccessName, Instruction, InstructionKind, Isa, LoadStage};
use crate::machine::Register;
use crate::verify::logic::{NameId, TermTable};

pub struct Transfer {
    /// The same for every way to address it.
    pub name: NameId,
    pub kind: AccessKind,
    pub is_barrier: bool,
    pub reads: RegisterList,
    /// `None` where each lane has its own.
    pub address: Option<Expression>,
    pub size: u32,
    /// The registers that it reads other than for that address.
    pub data: RegisterList,
    /// Each with the bits above which it is zero.
    pub loaded: SmallVec<[(Register, u8); 2]>,
    pub updated: Option<(Register, Expression)>,
    /// Memory holds the units of its registers, whole and in order.
    pub is_move: bool,
    /// The same, or it holds only their low bytes. A load then clears the others.
    pub moves_low_bytes: bool,
    pub stage: Option<FillingStep>,
}

impl Transfer {
    /// The registers that it stores or loads.
    pub fn moved(&self) -> RegisterList {
        if self.kind == AccessKind::Store { self.data.clone() } else { self.loaded.iter().map(|it| it.0).collect() }
    }
}

/// Of a load that fills a part of each register.
#[derive(Clone, Copy)]
pub struct FillingStep {
    /// What it shares with the loads of the other parts.
    pub kin: NameId,
    pub part: u8,
    pub parts: u8,
}

/// `None` if it is no access, or moves its base in a way that is no sum.
pub fn transfer(terms: &mut TermTable, isa: Isa, instruction: &Instruction) -> Option<Transfer> {
    let op = &instruction.op;
    let reads = &instruction.reads;
    let access = op.access.as_ref()?;
    // A gather or a scatter has an address for each lane, so its address registers count as data.
    let is_scattered = access.address.terms.iter().any(|term| !isa.integers.touches(reads[usize::from(term.arg)]));
    let stage =
        isa.load_stage(op).map(|LoadStage { kin, part, parts }| FillingStep { kin: terms.name(&kin), part, parts });
    let is_data = |operand: &Operand| is_scattered || operand.role != Role::Address && stage.is_none();
    let data: RegisterList =
        reads.iter().zip(&op.operands).filter(|(_, operand)| is_data(operand)).map(|(&read, _)| read).collect();

    let mut builder = ExpressionBuilder { terms, instruction, isa };
    let bits = |meaning: &Meaning| if let Meaning::Narrow(bits) = meaning { *bits } else { isa.word };
    let mut loaded: SmallVec<[(Register, u8); 2]> =
        instruction.writes.iter().copied().zip(op.meanings.iter().map(bits)).collect();
    let mut updated = None;
    if access.write_back && !is_scattered {
        // The new base is the last result.
        let meaning @ Meaning::Linear(_) = op.meanings.last()? else { return None };
        updated = loaded.pop().map(|(base, _)| (base, builder.meaning(meaning, 0)));
    }
    let address = (!is_scattered).then(|| builder.linear(&access.address));

    let AccessName { name, moves_registers } = isa.access_name(op);
    let moved: RegisterList = if access.kind == AccessKind::Store {
        data.clone()
    } else {
        loaded.iter().map(|&(register, _)| register).collect()
    };
    let bytes: u32 = moved.iter().map(|&register| u32::from(register.width) * isa.unit_bytes(register)).sum();
    let is_plain = moves_registers && moved.iter().all(|&register| !isa.statuses().touches(register));
    let is_move = is_plain && bytes == access.size;
    // A load that reads its own register keeps a part of it.
    let moves_low_bytes = is_plain && !moved.is_empty() && (access.kind == AccessKind::Store || data.is_empty());
    // A plain move is named by its shape alone, so that `ldrd` and `ldm` of two registers are one and the same.
    let name = match moved.first() {
        _ if is_scattered => unnumbered(&op.spelling),
        Some(first) if is_move => {
            format!("{bytes} bytes in {} of {}", moved.len(), u8::from(isa.vectors.touches(*first)) + first.width)
        }
        _ => name,
    };
    Some(Transfer {
        name: terms.name(&name),
        kind: access.kind,
        is_barrier: op.effect == Effect::Barrier || instruction.kind == InstructionKind::Synchronizing,
        reads: reads.clone(),
        address,
        size: access.size,
        data,
        loaded,
        updated,
        is_move,
        moves_low_bytes,
        stage,
    })
}
