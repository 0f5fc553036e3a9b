//! A file as a list of statements, each in its section.

use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::directive::{self, Class};
use super::lexer::{Lexer, Syntax, Token, names};
use crate::error::Error;
use crate::format::arm::aarch32::set::{Assembler, Mode, forget_overwritten};
use crate::format::arm::isa::instruction::Instruction;
use crate::format::arm::isa::set::Set;
use crate::format::arm::unfold::Trace;
use crate::ir::Origin;

/// How many labels and directives are looked past for what they stand before.
const NEARBY: usize = 32;
/// What follows `.handlerdata` is an exception table like any other.
const HANDLER_DATA: &str = ".gcc_except_table.handlerdata";

#[derive(Clone, Debug)]
pub(crate) enum Content {
    Label,
    Directive(Class),
    Instruction(Arc<Instruction>),
    /// An instruction that is not in the tables, a macro call, or a line that the assembler may repeat or skip.
    Unknown,
    /// Inline assembly with nothing in it, which is how a compiler fence is written.
    Fence,
}

#[derive(Clone, Debug)]
pub(crate) struct Statement<'a> {
    /// Empty where the bytes are not UTF-8.
    pub text: &'a str,
    pub span: Range<usize>,
    /// Its line in the input, and in the flat text.
    pub line: u32,
    pub row: u32,
    pub section: u32,
    pub content: Content,
    /// It comes from inline assembly.
    pub inline: bool,
    /// The `.loc` in force.
    pub location: Option<Origin>,
    pub mode: Mode,
}

impl Statement<'_> {
    pub fn instruction(&self) -> Option<&Instruction> {
        if let Content::Instruction(instruction) = &self.content { Some(instruction) } else { None }
    }

    /// Whether control that reaches it runs something that the tables do not describe.
    pub fn is_opaque(&self) -> bool {
        matches!(self.content, Content::Unknown | Content::Directive(Class::Data(_) | Class::Pool | Class::Other))
    }

    /// Whether it emits numbers that are not said to be instructions.
    pub fn is_data(&self) -> bool {
        matches!(self.content, Content::Directive(Class::Data(_) | Class::Pool)) && !self.text.starts_with(".inst")
    }

    /// Whether it takes up room in its section.
    pub fn emits(&self) -> bool {
        self.instruction().is_some() || self.is_opaque()
    }

    /// Whether it may be a macro or a conditional line, and so define a label that cannot be seen.
    pub fn may_hold_label(&self) -> bool {
        match self.content {
            Content::Directive(Class::Other) => directive::most_bytes(Class::Other, self.text).is_none(),
            _ => matches!(self.content, Content::Unknown),
        }
    }
}

pub(crate) struct Source<'a> {
    pub bytes: &'a [u8],
    pub set: Set,
    /// It is for Mach-O.
    pub is_apple: bool,
    /// As it is after the last line.
    pub assembler: Assembler,
    pub statements: PrimaryMap<Origin, Statement<'a>>,
    /// A subsection counts as a section of its own, under the same name.
    pub sections: Vec<&'a str>,
    macros: FxHashSet<String>,
    /// Another file is included, and may define macros.
    pub includes: bool,
    /// A compiler signed it, so outside inline assembly it keeps the rules of its language and of the ABI.
    pub compiled: bool,
    /// A macro, a conditional or an included file may change the section.
    pub hides_sections: bool,
}

/// What the assembler remembers from one line to the next.
#[derive(Default)]
struct Reader<'a> {
    set: Set,
    assembler: Assembler,
    decoded: FxHashMap<(&'a str, Mode), Option<Arc<Instruction>>>,
    macros: FxHashSet<String>,
    includes: bool,
    compiled: bool,
    hides_sections: bool,
    sections: Vec<&'a str>,
    section_numbers: FxHashMap<(&'a str, &'a str), u32>,
    /// The current section and the previous one.
    section: (u32, u32),
    pushed: Vec<(u32, u32)>,
    /// How many macro, repeat and conditional blocks are open.
    depth: usize,
    /// Within inline assembly, the number of statements before it.
    inline: Option<usize>,
    location: Option<Origin>,
}

impl<'a> Source<'a> {
    /// `cpu` stands for a `.cpu` directive before the first line.
    pub fn read(bytes: &'a [u8], syntax: Syntax, cpu: Option<&str>, trace: &Trace) -> Result<Source<'a>, Error> {
        let Syntax { set, is_apple } = syntax;
        if u32::try_from(bytes.len()).is_err() {
            return Err(Error::new("the preprocessed file is larger than 4 GiB"));
        }
        if !bytes.contains(&b'\n') && !bytes.contains(&0) && bytes.trim_ascii_end().contains(&b'\r') {
            return Err(
                Error::new("the lines end in a carriage return alone; save the file with LF or CRLF").at_line(1)
            );
        }
        let mut reader = Reader { set, assembler: Assembler::new(cpu), ..Reader::default() };
        reader.enter(".text", "");
        let mut statements = PrimaryMap::new();
        for (row, token) in Lexer::new(bytes, syntax) {
            let line = trace.place(row).input_line();
            let (Token::Label(span) | Token::Words(span) | Token::Remark(span)) = token.clone();
            // clang prints raw bytes in comments, so only statements tell a binary file.
            if !matches!(token, Token::Remark(_)) && bytes[span.clone()].contains(&0) {
                return Err(
                    Error::new("this is a binary file, not assembly text; compile with -S").at_line(line as usize)
                );
            }
            let text = std::str::from_utf8(&bytes[span.clone()]).unwrap_or_default();
            let mode = reader.assembler.mode;
            let content = match token {
                Token::Label(_) if reader.depth > 0 => Some(Content::Unknown),
                Token::Label(_) => Some(Content::Label),
                Token::Words(_) => Some(reader.words(text)),
                Token::Remark(_) => reader.remark(text.trim(), bytes[span.start - 1] == b'#', &statements),
            };
            let Some(content) = content else { continue };
            if matches!(content, Content::Directive(Class::Location)) {
                reader.location = Some(statements.next_key());
            }
            let (section, inline, location) = (reader.section.0, reader.inline.is_some(), reader.location);
            statements.push(Statement { text, span, line, row: row as u32, section, content, inline, location, mode });
        }
        statements.values_mut().for_each(|statement| reader.assembler.complete(&mut statement.mode.features));
        if set == Set::Aarch32 {
            forget_overwritten(statements.values_mut().into_slice());
        }
        let Reader { assembler, sections, macros, includes, compiled, hides_sections, .. } = reader;
        Ok(Source {
            bytes,
            set,
            is_apple,
            assembler,
            statements,
            sections,
            macros,
            includes,
            compiled,
            hides_sections: hides_sections || includes,
        })
    }

    pub fn syntax(&self) -> Syntax {
        Syntax { set: self.set, is_apple: self.is_apple }
    }

    /// Whether the assembler keeps a label of this name to itself.
    pub fn is_temporary(&self, name: &str) -> bool {
        name.starts_with(if self.is_apple { "L" } else { ".L" })
    }

    /// Whether an unknown statement may stand for more than one instruction.
    pub fn may_expand(&self, statement: &Statement) -> bool {
        let name = directive::split(statement.text).0;
        self.includes || name.starts_with('.') || self.macros.contains(&name.to_ascii_lowercase())
    }

    /// Whether a person wrote the statement, who may keep no rule but the machine's.
    pub fn is_hand_written(&self, statement: &Statement) -> bool {
        !self.compiled || statement.inline
    }

    /// The next statement of the section that takes up room.
    pub fn next_emitting(&self, at: Origin) -> Option<&Statement<'a>> {
        let (after, section) =
            (&self.statements.values().as_slice()[at.as_u32() as usize + 1..], self.statements[at].section);
        after.iter().take(NEARBY).find(|it| it.section == section && it.emits())
    }

    /// The operands of each directive of this name.
    pub fn directives(&self, name: &'a str) -> impl Iterator<Item = (&Statement<'a>, &'a str)> {
        let directives = self.statements.values().filter(|it| matches!(it.content, Content::Directive(_)));
        directives.filter_map(move |it| {
            Some(directive::split(it.text)).filter(|own| own.0.eq_ignore_ascii_case(name)).map(|own| (it, own.1))
        })
    }
}

impl<'a> Reader<'a> {
    fn words(&mut self, text: &'a str) -> Content {
        let (name, operands) = directive::split(text);
        let assigns = operands.starts_with('=') || name.contains('=');
        let assigns = assigns || directive::split(operands).0.eq_ignore_ascii_case(".req");
        let is_spelled_out =
            self.set == Set::Aarch64 && name == ".inst" && self.set.decode(text, Mode::default()).is_some();
        if (!text.starts_with('.') || is_spelled_out) && !assigns {
            let is_macro = !self.macros.is_empty() && self.macros.contains(&name.to_ascii_lowercase());
            let (set, mode) = (self.set, self.assembler.mode);
            let decoded = (self.depth == 0 && !is_macro).then(|| {
                self.decoded.entry((text, mode)).or_insert_with(|| set.decode(text, mode).map(Arc::new)).clone()
            });
            let decoded = decoded.flatten();
            if set == Set::Aarch32 {
                self.assembler.advance(decoded.as_deref());
            }
            return decoded.map_or(Content::Unknown, Content::Instruction);
        }
        let class = if assigns { Class::Setting } else { directive::classify(text) };
        match class {
            Class::Open => {
                self.macros.extend(
                    names(operands).next().filter(|_| name.eq_ignore_ascii_case(".macro")).map(str::to_ascii_lowercase),
                );
                self.depth += 1;
            }
            Class::Close => self.depth = self.depth.saturating_sub(1),
            _ if self.depth > 0 => {
                self.hides_sections |= class == Class::Section;
                self.includes |= name.eq_ignore_ascii_case(".include");
                return Content::Unknown;
            }
            Class::Section => self.switch(name, operands),
            Class::Other => self.includes |= name.eq_ignore_ascii_case(".include"),
            Class::Attribute if name == ".fnend" && self.sections[self.section.0 as usize] == HANDLER_DATA => {
                self.section = (self.section.1, self.section.0);
            }
            Class::Attribute => self.compiled |= name == ".ident",
            // Compilers restate the mode round inline assembly, and that changes nothing.
            Class::Setting if self.set == Set::Aarch32 && !assigns && directive::assignment(text).is_none() => {
                let before = self.assembler.mode;
                if self.assembler.directive(&name.to_ascii_lowercase(), operands)
                    && self.assembler.mode.reads_like(before)
                {
                    return Content::Directive(Class::Attribute);
                }
            }
            // `name = .` is a label by another spelling.
            Class::Setting if directive::assignment(text).is_some_and(|(_, value)| value == ".") => {
                return Content::Unknown;
            }
            _ => {}
        }
        Content::Directive(class)
    }

    /// The marks round inline assembly, and the C preprocessor's conditionals.
    fn remark(&mut self, text: &str, hash: bool, statements: &PrimaryMap<Origin, Statement>) -> Option<Content> {
        // For 32-bit Arm, gcc marks it with the source's line and file: `12 "a.c" 1`, and after it `0 "" 2`.
        let marks_line = self.set == Set::Aarch32 && !hash && text.starts_with(|it: char| it.is_ascii_digit());
        match directive::split(text).0 {
            name if name == "APP" || marks_line && text.ends_with("\" 1") => self.inline = Some(statements.len()),
            name if name == "NO_APP" || marks_line && text == "0 \"\" 2" => {
                let inside = &statements.values().as_slice()[self.inline.take()?..];
                return (!inside.iter().any(Statement::emits)).then_some(Content::Fence);
            }
            "if" | "ifdef" | "ifndef" if hash => self.depth += 1,
            "include" | "define" if hash => self.includes = true,
            "endif" if hash => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        None
    }

    fn switch(&mut self, name: &'a str, operands: &'a str) {
        let first = operands.split(',').next().unwrap_or_default().trim().trim_matches('"');
        // Sections of one name are apart when their groups or `unique` numbers differ.
        let group = operands.splitn(4, ',').nth(3).filter(|_| first.starts_with(".text")).unwrap_or_default();
        match name.to_ascii_lowercase().as_str() {
            ".section" if first.starts_with("__") && operands.contains(',') => self.enter_apple(first, operands),
            ".const" => self.enter(".rodata", "__const"),
            ".const_data" => self.enter(".data.rel.ro", "__const"),
            ".section" => self.enter(first, group),
            ".pushsection" => {
                self.pushed.push(self.section);
                let subsection = operands.split(',').nth(1).filter(|it| directive::number(it).is_some());
                self.enter(first, subsection.map_or(group, |it| it.trim().trim_start_matches('0')));
            }
            ".handlerdata" => self.enter(HANDLER_DATA, ""),
            ".popsection" => self.section = self.pushed.pop().unwrap_or(self.section),
            ".previous" => self.section = (self.section.1, self.section.0),
            ".subsection" => self.enter(self.sections[self.section.0 as usize], first.trim_start_matches('0')),
            _ => self.enter(name, first.trim_start_matches('0')),
        }
    }

    /// A section of Mach-O goes by the name of its like in ELF.
    fn enter_apple(&mut self, segment: &'a str, operands: &'a str) {
        match (segment, operands.split(',').nth(1).unwrap_or_default().trim()) {
            ("__TEXT", "__text") => self.enter(".text", ""),
            ("__TEXT", "__gcc_except_tab") => self.enter(".gcc_except_table", ""),
            ("__TEXT", part) if ["__const", "__cstring", "__literal"].iter().any(|it| part.starts_with(it)) => {
                self.enter(".rodata", part)
            }
            ("__DATA", "__const") => self.enter(".data.rel.ro", "__const"),
            ("__DWARF", part) => self.enter(".debug", part),
            (_, part) => self.enter(segment, part),
        }
    }

    fn enter(&mut self, name: &'a str, part: &'a str) {
        let number = *self.section_numbers.entry((name, part)).or_insert_with(|| {
            self.sections.push(name);
            self.sections.len() as u32 - 1
        });
        self.section = (number, self.section.0);
    }
}
