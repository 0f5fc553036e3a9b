//! New lines of assembly, with their debug locations and the `nop`s that an erratum calls for.

use std::fmt::Write;
use std::ops::RangeInclusive;

use super::spelling::AsmLine;
use crate::format::asm::parse::decoder::decode;
use crate::format::asm::program::Program;
use crate::ir::Origin;
use crate::isa::interface::text::split;
use crate::isa::interface::{InstructionKind, Mode};

pub(super) struct Listing<'a> {
    pub program: &'a Program<'a>,
    pub text: String,
    /// The most that the instructions so far assemble to.
    pub bytes: i64,
    pub mode: Mode,
    avoids_erratum: bool,
    /// The instruction before the next one may be a memory access.
    pub after_access: bool,
    /// Each load of a literal gets a pool of its own.
    pub has_own_pools: bool,
    /// The `.loc` in force.
    pub location: Option<Origin>,
    /// The statement that the next line goes before.
    pub place: Origin,
    /// The statements that the rewrite may edit.
    own: Vec<RangeInclusive<Origin>>,
    /// The `.file` directives that it has brought forward, which are to be deleted where they were.
    pub moved: Vec<Origin>,
}

impl<'a> Listing<'a> {
    /// For lines that will go before `place`, in a rewrite of the `own` statements.
    pub fn new(
        program: &'a Program<'a>,
        place: Origin,
        own: Vec<RangeInclusive<Origin>>,
        mode: Mode,
        avoids_erratum: bool,
    ) -> Self {
        let before = place.as_u32().checked_sub(1).map(Origin::from_u32);
        let location = before.and_then(|at| program.source.statements[at].location.expand());
        let text = String::new();
        let moved = Vec::new();
        Listing {
            program,
            text,
            bytes: 0,
            mode,
            avoids_erratum,
            after_access: false,
            has_own_pools: false,
            location,
            place,
            own,
            moved,
        }
    }

    pub fn line(&mut self, text: impl std::fmt::Display) {
        _ = writeln!(self.text, "\t{text}");
    }

    pub fn label(&mut self, name: &str) {
        _ = writeln!(self.text, "{name}:");
    }

    pub fn instruction(&mut self, text: &str) {
        let line = AsmLine::of(self.program.source.isa, self.mode, text);
        self.add(&line);
    }

    pub fn add(&mut self, line: &AsmLine) {
        self.prepare_for(line);
        let added = || Some(format!("for {}", self.program.provenance(*self.own.first()?.start())?));
        match line.origin.map_or_else(added, |at| self.program.provenance(at)) {
            Some(place) => self.line(format_args!("{}\t{} {place}", line.text, self.program.source.syntax().comment())),
            None => self.line(&line.text),
        }
    }

    /// Locates and counts an instruction that is about to follow, and puts a `nop` before it if it needs one.
    pub fn prepare_for(&mut self, line: &AsmLine) {
        self.locate(line.origin);
        self.bytes += i64::from(line.bytes);
        if !self.avoids_erratum {
            return;
        }
        let Some(instruction) = decode(self.program.isa(), &line.text, self.mode) else { return };
        if self.after_access && instruction.kind == InstructionKind::WideAccumulate {
            self.line("nop");
            self.bytes += 4;
        }
        self.after_access = instruction.touches_memory();
    }

    /// Attributes what follows to the source line of this statement.
    pub fn locate(&mut self, statement: Option<Origin>) {
        let statements = &self.program.source.statements;
        // Only file, line and column: a `view` defines a symbol, and the flags belong to the original's place.
        let place = |location: Origin| {
            let fields = split(statements[location].text).1.split_whitespace();
            fields.take_while(|field| field.bytes().all(|byte| byte.is_ascii_digit())).collect::<Vec<_>>().join(" ")
        };
        let Some(wanted) = statement.and_then(|at| statements[at].location.expand()) else { return };
        if !self.number_file(wanted) {
            return;
        }
        if self.location.replace(wanted).is_none_or(|current| current != wanted && place(current) != place(wanted)) {
            // GNU as goes through all its earlier lines whenever one with a view follows one without.
            let view = if statements[wanted].text.contains(" view ") { " view -0" } else { "" };
            self.line(format_args!(".loc {}{view}", place(wanted)));
        }
    }

    /// Makes sure that the location's file has its number by now. Assemblers take a `.file` only once, so it is moved.
    fn number_file(&mut self, location: Origin) -> bool {
        let statements = &self.program.source.statements;
        let number = split(split(statements[location].text).1).0;
        match self.program.numbered_files.get(number).filter(|&at| *at >= self.place && !self.moved.contains(at)) {
            Some(at) if self.own.iter().any(|own| own.contains(at)) => {
                self.line(statements[*at].text);
                self.moved.push(*at);
                true
            }
            later => later.is_none(),
        }
    }
}
