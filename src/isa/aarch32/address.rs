//! Memory operands: the address that each gives, and its spelling.

use std::borrow::Cow;
use std::fmt::Write;

use super::builder::InstBuilder;
use super::hole::Hole;
use super::register::{PC, SP, letter_of, type_of};
use super::syntax::{Memory, Offset, OperandToken, Shift, Update, WrittenOperand};
use super::table::addressing::AddressingMode;
use super::table::pattern::LOW;
use crate::ir::{Access, AccessKind, Linear, Meaning, Restriction, Role, Term};
use crate::isa::arm::reference::Reference;
use crate::machine::Register;

/// The bits that NEON moves in a cycle, so that a stronger alignment gains nothing.
const WIDEST_ALIGNMENT: u32 = 128;

/// Where an instruction that moves a list starts and how far it moves its base, for a list of `size` bytes.
pub(super) fn sweep(name: &str, size: i64) -> (i64, i64) {
    let loads = !name.contains("st");
    match (name.get(name.len() - 2..).unwrap_or_default(), loads) {
        ("db" | "sh", _) | ("ea", true) | ("fd", false) => (-size, -size),
        ("da", _) => (4 - size, -size),
        ("ib", _) => (4, size),
        _ => (0, size),
    }
}

/// The memory operand of a statement. Its registers become arguments only after every other.
#[derive(Clone, Copy)]
pub(super) enum Address<'t> {
    Single(WrittenOperand<'t>, AddressingMode, u32),
    /// The base of a list, and whether it is written back.
    Base(Register, bool),
    Stack,
}

impl InstBuilder {
    /// Adds the access, and returns the operand's spelling.
    pub fn add_access(&mut self, address: Address) -> Option<String> {
        let kind = match &self.form.class[..] {
            "load.prefetch" => AccessKind::Constant,
            _ if self.stores => AccessKind::Store,
            _ => AccessKind::Load,
        };
        let mut access = Access { kind, address: Linear::constant(32, 0), size: 0, parts: 1, write_back: false };
        let mut text = String::with_capacity(32);
        match address {
            Address::Single(written, mode, size) => {
                access.size = size;
                access.parts = if mode == AddressingMode::Pair { 2 } else { 1 };
                match written.token {
                    OperandToken::Memory(memory) => self.add_brackets(memory, mode, &mut access, &mut text)?,
                    _ => self.add_literal(written.text, mode, &mut access, &mut text)?,
                }
            }
            Address::Base(base, write_back) => {
                self.add_sweep(base, write_back, &mut access)?.write(&mut text);
                if write_back {
                    text.push('!');
                }
            }
            Address::Stack => {
                self.add_sweep(SP, true, &mut access)?;
            }
        }
        if access.write_back {
            self.op.class = Cow::Borrowed(&self.form.updating_class);
        }
        if let Address::Single(written, AddressingMode::Structure, size) = address
            && let OperandToken::Memory(memory) = written.token
            && memory.alignment.map_or(8, u32::from) >= (8 * size).min(WIDEST_ALIGNMENT)
        {
            let (own, ending) = self.op.class.split_at(self.form.class.len());
            self.op.class = Cow::Owned(format!("{own}.aligned{ending}"));
        }
        self.op.access = Some(access);
        Some(text)
    }

    fn add_sweep(&mut self, base: Register, write_back: bool, access: &mut Access) -> Option<Hole> {
        // Only `rfe` has no list: it loads the return address and the status.
        access.size = if self.list_words == 0 { 8 } else { 4 * u32::from(self.list_words) };
        let (start, step) = sweep(self.mnemonic.name, access.size.into());
        let arg = self.read(base, Role::Address);
        access.address = Linear::offset(32, arg, start);
        if write_back {
            self.write_back(arg, Meaning::Linear(Linear::offset(32, arg, step)), access)?;
        }
        Some(Hole::whole(base, false, arg))
    }

    fn add_literal(&mut self, label: &str, mode: AddressingMode, access: &mut Access, text: &mut String) -> Option<()> {
        text.push_str(label);
        self.reach = Some(if self.is_narrow { 1020 } else { mode.offsets(access.size, self.thumb).high as u32 });
        let (symbol, addend) = match Reference::parse(label)? {
            Reference::Whole(symbol, addend) => (symbol, addend),
            Reference::Anchored => {
                self.anchor();
                (label, 0)
            }
            _ => return None,
        };
        access.address = Linear { symbol: Some(symbol.into()), ..Linear::constant(32, addend) };
        Some(())
    }

    fn add_brackets(
        &mut self,
        memory: Memory,
        mode: AddressingMode,
        access: &mut Access,
        text: &mut String,
    ) -> Option<()> {
        text.push('[');
        let base = self.add_base(memory.base, mode, access, text);
        if let Some(bits) = memory.alignment {
            write!(text, ":{bits}").ok()?;
        }
        if memory.update == Update::After {
            text.push(']');
        }

        // The base with its offset: the address unless that is a post-increment, and what is written back.
        let mut sum = access.address.clone();
        match memory.offset {
            _ if memory.update == Update::BySize => sum.constant = access.size.into(),
            Offset::Number(0) if memory.update == Update::Never => {}
            Offset::Number(bytes) => {
                write!(text, ", #{bytes}").ok()?;
                sum.constant += bytes;
            }
            Offset::Index { register, negative, shift } => {
                text.push_str(if negative { ", -" } else { ", " });
                let term = self.add_index(register, shift, mode, text)?;
                sum.terms.push(Term { scale: if negative { -term.scale } else { term.scale }, ..term });
            }
        }
        text.push_str(match memory.update {
            Update::Never => "]",
            Update::Before | Update::BySize => "]!",
            Update::After => "",
        });

        if matches!(memory.update, Update::Never | Update::Before) {
            access.address = sum.clone();
        }
        if memory.update == Update::Never {
            return Some(());
        }
        let updated = if letter_of(memory.base) == 'q' { Meaning::Unknown } else { Meaning::Linear(sum) };
        self.write_back(base?, updated, access)
    }

    /// Returns the base's argument, unless it is `pc`.
    fn add_base(&mut self, base: Register, mode: AddressingMode, access: &mut Access, text: &mut String) -> Option<u8> {
        if base == PC {
            text.push_str("pc");
            self.anchor();
            access.address =
                Linear { symbol: Some(".".into()), ..Linear::constant(32, if self.thumb { 4 } else { 8 }) };
            return None;
        }
        let arg = self.read(base, Role::Address);
        Hole::whole(base, false, arg).write(text);
        access.address = Linear::offset(32, arg, 0);
        if mode.needs_low_base(access.size) {
            self.op.restrictions.push(Restriction::Among { result: false, index: arg, units: LOW.bits() });
        }
        if letter_of(base) == 'q' {
            self.apart.push(arg);
        }
        Some(arg)
    }

    fn add_index(
        &mut self,
        index: Register,
        shift: Option<Shift>,
        mode: AddressingMode,
        text: &mut String,
    ) -> Option<Term> {
        let arg = self.read(index, Role::Address);
        Hole::whole(index, false, arg).write(text);
        let mut term = Term { arg, bits: 32, signed: false, scale: 1 };
        if let Some(Shift::By(name, amount)) = shift {
            write!(text, ", {name} #{amount}").ok()?;
            term.scale <<= if name == "lsl" { amount } else { 0 };
        }
        // These load in steps, and read the index again for each.
        if matches!(mode, AddressingMode::Gather(_) | AddressingMode::Pair) && !self.stores {
            if self.writes.contains(&index) {
                return None;
            }
            self.apart.push(arg);
        }
        if !matches!(mode, AddressingMode::Gather(_)) {
            self.op.class = Cow::Borrowed(&self.form.indexed_class);
        }
        Some(term)
    }

    /// The architecture does not say what happens when the base is both written back and transferred.
    fn write_back(&mut self, base: u8, meaning: Meaning, access: &mut Access) -> Option<()> {
        let register = self.reads[usize::from(base)];
        let result = self.write(register, meaning);
        self.op.operands[usize::from(base)].tied_to = Some(result);
        access.write_back = true;
        for (arg, (&read, operand)) in (0..).zip(self.reads.iter().zip(&self.op.operands)) {
            if operand.role == Role::Stored && type_of(read) == type_of(register) {
                if read == register {
                    return None;
                }
                self.op.restrictions.push(Restriction::Apart { arg, result });
            }
        }
        Some(())
    }
}
