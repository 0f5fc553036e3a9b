//! What comes of an instruction's events within a nest.

use smallvec::smallvec;

use super::arithmetic::Arithmetic;
use super::frame::FrameWords;
use super::ledger::{Deed, DeedKind, Footprint, Ledger};
use super::memory::{Party, SharedMemory, Site};
use crate::ir::AccessKind;
use crate::machine::Register;
use crate::verify::code::action::vector_bits;
use crate::verify::code::blocks::CheckedStep;
use crate::verify::code::transfer::Transfer;
use crate::verify::execution::borrow::Borrowed;
use crate::verify::execution::context::ProofContext;
use crate::verify::execution::event::{Event, EventKind, Unobserved, World};
use crate::verify::execution::order::Freedom;
use crate::verify::execution::register_state::RegisterState;
use crate::verify::logic::{Args, Logic, NameId, Op, TermComparison, TermId};

const MAY_MEET: &str = "may meet a store that only one of the two has made";

pub struct NestWorld<'a> {
    pub context: &'a ProofContext<'a>,
    pub arithmetic: &'a mut Arithmetic,
    pub memory: &'a mut SharedMemory,
    pub ledger: &'a mut Ledger,
    pub borrowed: Option<&'a mut Borrowed>,
    pub frame: &'a mut FrameWords,
    /// Of the first program. The second has none.
    pub lane: Option<usize>,
    pub block: usize,
    pub step: &'a CheckedStep,
    /// The step runs only where this holds.
    pub guard: Option<TermId>,
}

impl NestWorld<'_> {
    fn party(&self) -> Party {
        if self.lane.is_some() { Party::First } else { Party::Second }
    }

    /// What is done in one arm of a branch has to be done in the same arm by the other program.
    fn note(&mut self, logic: &mut Logic, kind: DeedKind, term: TermId) {
        let term = self.guard.map_or(term, |guard| logic.apply(Op::Select, smallvec![guard, term, self.context.epoch]));
        self.ledger.deeds.push(Deed { party: self.party(), kind, term, at: self.step.at });
    }

    fn store(&mut self, logic: &mut Logic, site: Site, mut value: TermId) -> Option<()> {
        if let Some(guard) = self.guard {
            let old = self.memory.load(logic, self.arithmetic, self.party(), site)?;
            value = logic.apply(Op::Select, smallvec![guard, value, old]);
        }
        self.memory.store(logic, self.arithmetic, self.party(), site, value)
    }

    fn touch(
        &mut self,
        logic: &mut Logic,
        transfer: &Transfer,
        address: TermId,
        size: (u32, u8),
        demand: Option<NameId>,
    ) -> Site {
        let site = self.memory.site(logic, self.arithmetic, address, size);
        let is_store = transfer.kind == AccessKind::Store;
        let at = self.step.at;
        let time = self.ledger.deeds.len()..self.ledger.deeds.len() + 1;
        self.note(logic, DeedKind::Access { is_store, class: site.class, size: site.size, demand }, address);
        if let Some(lane) = self.lane {
            let range = site.range(logic, self.arithmetic);
            self.ledger.footprints.push(Footprint {
                class: site.class,
                lane,
                block: self.block,
                is_store,
                range,
                column: None,
                time,
                at,
            });
        }
        site
    }

    /// The second program goes only where the first does, so it is enough that the first's accesses are ordinary.
    fn require_ordinary(&self, logic: &Logic, transfer: &Transfer, address: TermId) -> Result<(), &'static str> {
        let kind = if transfer.kind == AccessKind::Store { EventKind::Store } else { EventKind::Load };
        let Transfer { name, size, .. } = *transfer;
        let at = self.step.at;
        let event = Event { kind, name, address: Some(address), size, args: Args::new(), is_fixed: false, at };
        match self.lane.map(|_| self.context.freedom(logic, &event)) {
            Some(Freedom::Ordinary(premise)) => self.context.rely_on(at, premise),
            Some(_) => return Err("is not known to go to ordinary memory"),
            None => {}
        }
        Ok(())
    }

    /// Each unit, or the low bytes of each register, has a cell of its own. So a pair is the same as its halves.
    fn move_registers(
        &mut self,
        logic: &mut Logic,
        side: &mut RegisterState,
        transfer: &Transfer,
        mut address: TermId,
    ) -> Option<()> {
        let isa = self.context.isa;
        let registers = transfer.moved();
        // On a 32-bit core, only a single word may lie anywhere.
        let is_aligned = isa.word == 32 && !matches!(registers[..], [only] if isa.integers.touches(only));
        let demand = is_aligned.then(|| logic.name("aligned"));
        for &register in &registers {
            let mut left = transfer.size / registers.len() as u32;
            for unit in register.units().iter() {
                let size = left.min(isa.unit_bytes(unit));
                let bits = if isa.vectors.touches(unit) { vector_bits(isa, 8 * size) } else { 8 * size as u8 };
                let site = (size > 0).then(|| self.touch(logic, transfer, address, (size, bits), demand));
                match (site, transfer.kind) {
                    (Some(site), AccessKind::Store) => {
                        let low = logic.low_bits(side[unit], bits);
                        self.store(logic, site, low)?;
                    }
                    (Some(site), _) => side[unit] = self.memory.load(logic, self.arithmetic, self.party(), site)?,
                    (None, AccessKind::Store) => {}
                    (None, _) => side[unit] = logic.constant(0),
                }
                left -= size;
                address = logic.combine(&[(address, 1)], size.into());
            }
        }
        Some(())
    }

    /// Any other access is an unknown function between its registers and one cell.
    fn convert(
        &mut self,
        logic: &mut Logic,
        side: &mut RegisterState,
        transfer: &Transfer,
        address: TermId,
    ) -> Option<()> {
        let word = logic.word;
        let bits = (8 * transfer.size).min(word.into()) as u8;
        let site = self.touch(logic, transfer, address, (transfer.size, bits), Some(transfer.name));
        let mut args: Args = transfer.data.iter().flat_map(|&register| side.of(register)).copied().collect();
        if transfer.kind == AccessKind::Store {
            let bytes = logic.apply(Op::Named(transfer.name, bits), args);
            return self.store(logic, site, bytes);
        }
        args.push(self.memory.load(logic, self.arithmetic, self.party(), site)?);
        let whole = logic.apply(Op::Named(transfer.name, word), args);
        let units = |&(register, bits): &(Register, u8)| register.units().iter().map(move |unit| (unit, bits));
        for (index, (unit, bits)) in (0..).zip(transfer.loaded.iter().flat_map(units)) {
            side[unit] = logic.apply(Op::Part(index, bits), smallvec![whole]);
        }
        Some(())
    }
}

impl World for NestWorld<'_> {
    type Stop = &'static str;

    fn happen(&mut self, logic: &mut Logic, event: Event, _: u8) -> Result<TermId, Self::Stop> {
        match event.kind {
            EventKind::StackMove if self.borrowed.is_some() => {}
            EventKind::Sticky => {
                let term = logic.apply(Op::Named(event.name, self.context.isa.word), event.args);
                self.note(logic, DeedKind::Sticky, term);
            }
            _ => return Err("cannot be followed within a nest"),
        }
        Ok(self.context.epoch)
    }

    fn knows(&mut self, _: &mut Logic, _: TermComparison) -> bool {
        false
    }

    fn borrows(
        &mut self,
        logic: &mut Logic,
        side: &mut RegisterState,
        transfer: &Transfer,
        address: TermId,
    ) -> Result<bool, Self::Stop> {
        if let Some(borrowed) = &mut self.borrowed
            && borrowed.access(logic, self.context.isa, side, transfer, address)?
        {
            return Ok(true);
        }
        if self.frame.access((logic, self.context), side, transfer, address)? {
            return Ok(true);
        }
        // No store to any other private slot gets through, so a load from one is a function of its address.
        let is_private = self.context.private_slot(logic, address, transfer.size).is_some();
        let is_prefetch = transfer.kind != AccessKind::Store && transfer.loaded.is_empty();
        if is_private || is_prefetch || self.step.literal.is_some() || transfer.stage.is_some() {
            return Ok(false);
        }
        self.require_ordinary(logic, transfer, address)?;
        let outcome = if transfer.moves_low_bytes {
            self.move_registers(logic, side, transfer, address)
        } else {
            self.convert(logic, side, transfer, address)
        };
        outcome.map(|()| true).ok_or(MAY_MEET)
    }
}

/// A world of which nothing is known but the stack. It serves guesses.
pub struct SlotsOnly<'a> {
    pub context: &'a ProofContext<'a>,
    /// It gets a word wherever one is stored.
    pub frame: &'a mut FrameWords,
    pub borrowed: Option<&'a mut Borrowed>,
}

impl World for SlotsOnly<'_> {
    type Stop = std::convert::Infallible;

    fn happen(&mut self, logic: &mut Logic, event: Event, bits: u8) -> Result<TermId, Self::Stop> {
        Unobserved.happen(logic, event, bits)
    }

    fn knows(&mut self, _: &mut Logic, _: TermComparison) -> bool {
        false
    }

    fn borrows(
        &mut self,
        logic: &mut Logic,
        side: &mut RegisterState,
        transfer: &Transfer,
        address: TermId,
    ) -> Result<bool, Self::Stop> {
        let context = self.context;
        if self
            .borrowed
            .as_mut()
            .is_some_and(|room| room.access(logic, context.isa, side, transfer, address) == Ok(true))
        {
            return Ok(true);
        }
        let stored = context.private_slot(logic, address, transfer.size).filter(|_| transfer.kind == AccessKind::Store);
        for offset in stored.into_iter().flat_map(|slot| slot.step_by(usize::from(logic.word / 8))) {
            self.frame.0.entry(offset).or_insert(context.epoch);
        }
        Ok(self.frame.access((logic, context), side, transfer, address) == Ok(true))
    }
}
