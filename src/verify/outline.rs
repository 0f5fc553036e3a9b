//! Compares all of two files that is not code that can move: labels, directives, data, and anchored instructions.
//!
//! They must be the same and in the same order. Among its code, the second file may have more labels, alignments, unwind
//! directives and pools of constants, and fewer labels that only branches know. Line information is not compared.

use cranelift_entity::EntityRef;

use super::code::text::{Text, squeezed};
use super::verdict::Finding;
use crate::format::asm::reader::{Statement, StatementKind};
use crate::ir::Origin;
use crate::isa::interface::text::{names, split, starts_with_digit};
use crate::isa::interface::{DirectiveClass, Flow, InstructionKind};

/// The most lines of a new pool of constants.
const MOST_POOLED: usize = 256;

/// How much the second file has of each run of debug information.
#[derive(Clone, Copy, PartialEq)]
pub enum DebugRuns {
    Whole,
    /// Only the first directive: it is made from the first file by edits that touch no run.
    Abridged,
}

fn is_numbered_file(statement: &Statement) -> bool {
    let (name, operands) = split(statement.text);
    name == ".file" && starts_with_digit(operands)
}

impl<'a> Text<'a> {
    /// The statements of its section before this one, the nearest first.
    fn earlier(&self, at: Origin) -> impl Iterator<Item = Origin> {
        let section = self.statement(at).section;
        (0..at.index()).rev().map(Origin::new).filter(move |&at| self.statement(at).section == section)
    }

    fn items(&self) -> impl Iterator<Item = Origin> + use<'a> {
        let is_item = |statement: &Statement| match &statement.kind {
            StatementKind::Instruction(instruction) => instruction.kind == InstructionKind::Anchored,
            StatementKind::Directive(DirectiveClass::Attribute) => !is_numbered_file(statement),
            content => !matches!(content, StatementKind::Directive(DirectiveClass::Location)),
        };
        // What a seam does to the unwind table is compared at each cut point.
        let table = &self.program.unwind_table;
        self.program
            .source
            .statements
            .iter()
            .filter(move |(at, it)| is_item(it) && !table.is_in_seam(*at))
            .map(|(at, _)| at)
    }

    /// Whether it is a label in code that the other file need not have.
    fn is_own_label(&self, at: Origin, other: &Text) -> bool {
        let statement = self.statement(at);
        let uses = self.program.symbols.uses[at];
        matches!(statement.kind, StatementKind::Label)
            && self.has_code[statement.section as usize]
            && !(uses.starts_routine || uses.escapes || uses.in_table || uses.landing_pad || uses.bounds_range)
            && !other.knows(statement.text)
    }

    /// Whether a label of this name would clash with one of its own, or take over a reference to some other file.
    fn knows(&self, name: &str) -> bool {
        let all = || {
            self.program.source.statements.values().flat_map(|statement| names(statement.text)).map(Box::from).collect()
        };
        let is_local = self.program.source.is_temporary(name) || starts_with_digit(name);
        self.program.symbols.resolve(name, Origin::new(0)).is_some()
            || !is_local && self.mentioned.get_or_init(all).contains(name)
    }

    /// The lines for the C preprocessor, each with the number of lines before it that are not understood.
    fn preprocessed(&self) -> Vec<(String, usize)> {
        const WORDS: [&str; 9] = ["if", "ifdef", "ifndef", "elif", "else", "endif", "define", "undef", "include"];
        let unknown = self
            .program
            .source
            .statements
            .values()
            .filter(|statement| matches!(statement.kind, StatementKind::Unknown));
        let unknown: Vec<u32> = unknown.map(|statement| statement.line).collect();
        let bytes = self.program.source.bytes;
        let lines = (1..).zip(bytes.split(|&byte| byte == b'\n')).filter_map(|(number, line)| {
            let text = squeezed(line.trim_ascii_start().strip_prefix(b"#")?);
            WORDS.contains(&split(&text).0).then(|| (text, unknown.partition_point(|&line| line < number)))
        });
        lines.collect()
    }

    /// Whether the second file may have this statement to itself.
    fn may_add(&self, at: Origin, first: &Text) -> bool {
        let statement = self.statement(at);
        match statement.kind {
            // Inline assembly that has moved away leaves its marks, which then look like a fence.
            StatementKind::Fence => true,
            StatementKind::Directive(DirectiveClass::Align) => self.has_code[statement.section as usize],
            StatementKind::Directive(DirectiveClass::Frame) => match split(statement.text).0 {
                ".cfi_offset" => self.program.frames.at(at) != self.program.frames.at(Origin::new(at.index() + 1)),
                name => [".cfi_def_cfa_offset", ".cfi_adjust_cfa_offset", ".cfi_restore"].contains(&name),
            },
            // A pool has a label of its own, and comes after an instruction.
            StatementKind::Directive(DirectiveClass::Data(4)) if statement.is_data() => {
                let is_new = |at: Origin| self.counterparts[at].is_none();
                let mut earlier =
                    self.earlier(at).take(MOST_POOLED).skip_while(|&at| is_new(at) && self.statement(at).is_data());
                earlier.next().is_some_and(|at| is_new(at) && matches!(self.statement(at).kind, StatementKind::Label))
                    && earlier
                        .map(|at| self.statement(at))
                        .find(|it| it.emits())
                        .is_some_and(|it| it.instruction().is_some())
            }
            _ => self.is_own_label(at, first),
        }
    }

    /// The alignments and shared labels right before a statement, the nearest first, and what emits before those.
    fn lead(&self, at: Origin) -> (Vec<Origin>, Option<Origin>) {
        let mut lead = Vec::new();
        for earlier in self.earlier(at) {
            let statement = self.statement(earlier);
            if statement.emits() {
                return (lead, Some(earlier));
            }
            if statement.is(DirectiveClass::Align) || statement.is_label() && self.counterparts[earlier].is_some() {
                lead.push(earlier);
            }
        }
        (lead, None)
    }

    fn numbered_files(&self) -> Vec<String> {
        let directives = self.program.source.statements.iter().filter(|(_, statement)| is_numbered_file(statement));
        let mut all: Vec<String> = directives.map(|(at, _)| self.words(at)).collect();
        // A rewrite may bring one forward.
        all.sort_unstable();
        all
    }

    /// A difference at this statement, which names the function that it is in.
    fn differs_at(&self, at: Origin, message: String) -> Finding {
        let function = self.program.routines.iter().find(|routine| routine.statements.binary_search(&at).is_ok());
        Finding::differs(match function {
            Some(routine) => format!("in `{}`, {message}", routine.name),
            None => message,
        })
    }
}

fn are_alike(before: &Text, old: Origin, after: &Text, new: Origin, debug: DebugRuns) -> bool {
    let [one, other] = [(before, old), (after, new)].map(|(text, at)| text.statement(at));
    if debug == DebugRuns::Abridged && one.is(DirectiveClass::Debug) {
        return other.is(DirectiveClass::Debug) && one.text == other.text;
    }
    let is_same_text = before.program.source.bytes[one.span()] == after.program.source.bytes[other.span()];
    let is_entry = matches!(one.kind, StatementKind::Directive(DirectiveClass::Data(..=2)))
        && before.has_code[one.section as usize];
    std::mem::discriminant(&one.kind) == std::mem::discriminant(&other.kind)
        && (is_same_text && !is_entry || before.spelling(old) == after.spelling(new))
}

/// Data and anchored instructions are found by their place, so what stands right before them must not change.
fn keeps_its_place(before: &Text, old: Origin, after: &Text, new: Origin) -> bool {
    let (lead, emitting) = before.lead(old);
    let (new_lead, new_emitting) = after.lead(new);
    let is_same = |(&old, &new): (&Origin, &Origin)| before.words(old) == after.words(new);
    // Data after data, or after a call or a computed jump, may be found by its distance from that.
    let is_tied = emitting.map(|at| before.statement(at)).is_some_and(|statement| match statement.instruction() {
        Some(last) => {
            before.statement(old).instruction().is_none() && matches!(last.flow, Flow::Indirect | Flow::Call(_))
        }
        None => true,
    });
    lead.len() <= new_lead.len()
        && lead.iter().zip(&new_lead).all(is_same)
        && (!is_tied
            || lead.len() == new_lead.len() && emitting.as_ref().zip(new_emitting.as_ref()).is_some_and(is_same))
}

/// Fills in the counterparts.
pub fn compare(before: &mut Text, after: &mut Text, debug: DebugRuns) -> Result<(), Finding> {
    match_items(before, after, debug)?;

    for old in before.items() {
        let Some(new) = before.counterparts[old].expand() else { continue };
        let statement = before.statement(old);
        let is_placed = before.has_code[statement.section as usize]
            && (statement.is_data() || statement.instruction().is_some() || statement.is(DirectiveClass::Other));
        if before.places(old) != after.places(new) || is_placed && !keeps_its_place(before, old, after, new) {
            return Err(before.differs_at(old, format!("what stands round {} is not the same", after.quote(new))));
        }
    }

    if before.numbered_files() != after.numbered_files() {
        return Err(Finding::differs("the `.file` directives are not the same".into()));
    }
    if before.preprocessed() != after.preprocessed() {
        return Err(Finding::differs("the lines for the preprocessor are not the same".into()));
    }
    if !before.program.functions().eq(after.program.functions()) {
        return Err(Finding::differs("the code does not fall into the same functions".into()));
    }
    Ok(())
}

/// Goes through both files in step, past what only one of them may have.
fn match_items(before: &mut Text, after: &mut Text, debug: DebugRuns) -> Result<(), Finding> {
    let mut olds = before.items().peekable();
    let mut news = after.items().peekable();
    loop {
        match (olds.peek().copied(), news.peek().copied()) {
            (Some(old), Some(new)) if are_alike(before, old, after, new, debug) => {
                let leads = before.program.symbols.uses[old].leads() || after.program.symbols.uses[new].leads();
                before.counterparts[old] = new.into();
                before.landmarks[old] = leads;
                after.counterparts[new] = old.into();
                after.landmarks[new] = leads;
                olds.next();
                news.next();
            }
            (_, Some(new)) if after.may_add(new, before) => {
                news.next();
            }
            (Some(old), _) if before.is_own_label(old, after) && !before.program.symbols.uses[old].is_pointed_to() => {
                olds.next();
            }
            (Some(old), Some(new)) if before.statement(old).is(DirectiveClass::Debug) => {
                let old = before.quote(old);
                let new = after.quote(new);
                return Err(Finding::differs(format!("the debug information from {old} on is not that from {new} on")));
            }
            (Some(old), Some(new)) => {
                return Err(before.differs_at(old, format!("{} became {}", before.quote(old), after.quote(new))));
            }
            (Some(old), None) => return Err(before.differs_at(old, format!("{} is gone", before.quote(old)))),
            (None, Some(new)) => return Err(after.differs_at(new, format!("{} is new", after.quote(new)))),
            (None, None) => return Ok(()),
        }
    }
}
