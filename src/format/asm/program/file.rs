//! All that the reader knows of one assembly file.

use std::sync::Arc;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::convention::Convention;
use super::frame::Frames;
use super::liveness::{Calls, RegisterLiveness};
use super::routine::{Routine, find_routines};
use super::scopes::AnnotationScopes;
use super::symbols::Symbols;
use super::unwind_table::UnwindTable;
use crate::analysis::check_nesting;
use crate::error::Error;
use crate::facts::{CompilerFacts, Volatility};
use crate::format::asm::parse::architecture;
use crate::format::asm::parse::source::AsmSource;
use crate::format::asm::parse::source_map::{SourceLine, SourceMap};
use crate::format::asm::parse::statement::{Statement, StatementKind};
use crate::ir::Origin;
use crate::isa::interface::text::{names, number, split};
use crate::isa::interface::{DirectiveClass, Errata, FileTraits, Instruction, Isa};
use crate::machine::{Cpu, Erratum, RegisterSet};
use crate::options::Options;

/// Where compilers and linker scripts put code that runs at the start, at the end, or on a rare path.
const COLD_SECTIONS: [&str; 8] =
    [STARTUP_SECTION, ".text.exit", ".text.unlikely", ".text.split", ".init", ".fini", ".exit", ".startup"];
/// gcc puts `main` there.
const STARTUP_SECTION: &str = ".text.startup";
/// CMSIS's name for the start-up code.
const RESET_HANDLER: &str = "Reset_Handler";

pub(crate) struct Program<'a> {
    pub source: AsmSource<'a>,
    pub symbols: Symbols<'a>,
    pub routines: Vec<Routine<'a>>,
    /// One for each routine.
    pub conventions: Vec<Convention>,
    pub liveness: RegisterLiveness,
    pub(crate) facts: Option<Arc<CompilerFacts>>,
    pub frames: Frames,
    pub unwind_table: UnwindTable<'a>,
    /// The instructions of volatile inline assembly that the user has promised to be ordinary, in order.
    freed: Vec<Origin>,
    pub scopes: AnnotationScopes,
    /// What is wrong with its loops or its annotations. Then no annotation counts.
    pub fault: Option<Error>,
    pub source_map: &'a SourceMap,
    /// New labels and addresses must do for Mach-O.
    pub(crate) may_be_apple: bool,
    /// Only a file that is to be rewritten has any.
    pub errata: Errata,
    pub traits: FileTraits,
    /// The `.file` directive that gives each number.
    pub(crate) numbered_files: FxHashMap<&'a str, Origin>,
}

impl<'a> Program<'a> {
    /// The options' CPU says which instruction set to expect where the file does not.
    pub fn read(bytes: &'a [u8], options: &Options, source_map: &'a SourceMap) -> Result<Program<'a>, Error> {
        let convention = |source: &AsmSource, routines: &[Routine], index: usize, scopes: &AnnotationScopes| {
            Convention::new(source, routines, index, scopes, source_map, options)
        };
        let file =
            Program::of(read_source(bytes, options, source_map, None)?, source_map, Calls::MayUnwind, convention);
        let asked = options.facts.as_ref().map_or(&[][..], |facts| &facts.errata);
        let errata = file.source.assembler.errata(&file.source, asked);
        let freed = file.freed_by(options);
        Ok(Program { facts: options.facts.clone(), errata, freed, ..file })
    }

    /// A promise for a whole file or build is too wide to override what an `asm` statement says of itself.
    fn freed_by(&self, options: &Options) -> Vec<Origin> {
        let mut freed = Vec::new();
        for routine in &self.routines {
            let mut inline = routine.statements.iter().filter(|&&at| self.source.statements[at].inline).peekable();
            let is_promised = inline.peek().is_some() && options.frees_volatile_assembly_in(routine.name);
            freed.extend(inline.filter(|&&at| is_promised || self.scopes.annotations[at].ordinary));
        }
        freed.sort_unstable();
        freed
    }

    /// Reads what has been made of `original`. Its routines have the same callers, and so the same conventions.
    pub fn read_version(
        bytes: &'a [u8],
        original: &Program,
        options: &Options,
        source_map: &'a SourceMap,
    ) -> Result<Program<'a>, Error> {
        let convention = |source: &AsmSource, _: &[Routine], index: usize, _: &AnnotationScopes| {
            original.conventions.get(index).cloned().unwrap_or_else(|| Convention::standard(source.isa))
        };
        let source = read_source(bytes, options, source_map, Some(&original.source))?;
        Ok(Program::of(source, source_map, Calls::MayUnwind, convention))
    }

    /// `convention` is asked for that of each routine, by its index.
    pub(crate) fn of(
        source: AsmSource<'a>,
        source_map: &'a SourceMap,
        calls: Calls,
        convention: impl Fn(&AsmSource, &[Routine], usize, &AnnotationScopes) -> Convention,
    ) -> Program<'a> {
        let symbols = Symbols::new(&source);
        let routines = find_routines(&source, &symbols);
        let (scopes, fault) = match check_loops(&source, &routines)
            .and_then(|()| AnnotationScopes::new(&source, &routines, source_map))
        {
            Ok(scopes) => (scopes, None),
            Err(fault) => (AnnotationScopes::default(), Some(fault)),
        };
        let conventions: Vec<Convention> =
            (0..routines.len()).map(|index| convention(&source, &routines, index, &scopes)).collect();
        let liveness = RegisterLiveness::new(&source, &symbols, &routines, &scopes, &conventions, calls);
        Program {
            errata: Errata::default(),
            may_be_apple: architecture::may_be_apple(&source),
            frames: Frames::new(&source),
            unwind_table: UnwindTable::new(&source),
            freed: Vec::new(),
            traits: source.assembler.file_traits(&source),
            numbered_files: numbered_files(&source),
            facts: None,
            scopes,
            fault,
            source_map,
            source,
            symbols,
            routines,
            conventions,
            liveness,
        }
    }

    pub fn isa(&self) -> Isa {
        self.source.isa
    }

    pub fn architecture(&self) -> &'static str {
        self.source.isa.name
    }

    /// The core that a `.cpu` directive names, or failing that the build attribute for it, and its line.
    pub fn cpu(&self) -> Option<(&'a str, usize)> {
        let attribute = || {
            // The tag of the CPU's name is 5.
            self.source.directives(".eabi_attribute").find_map(|(statement, operands)| {
                Some((statement, operands.strip_prefix("5,")?.trim().trim_matches('"')))
            })
        };
        let (statement, name) = self.source.directives(".cpu").next().or_else(attribute)?;
        Some((name.split('+').next()?.trim(), statement.line as usize))
    }

    /// Whether the statement, of this function, runs once or seldom by what its section or its function is called.
    pub fn is_cold(&self, at: Origin, function: &str) -> bool {
        let section = self.source.sections[self.source.statements[at].section as usize];
        let lies_in =
            |cold: &&str| section.strip_prefix(cold).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        // With `-ffunction-sections`, a function that is called `split` has `.text.split`.
        let is_named_after_function = section.strip_prefix(".text.") == Some(function);
        // At link time, a compiler may put a whole program into the function that starts it.
        let has_program = self.facts.as_ref().is_some_and(|facts| facts.of_function(function).has_linked_code);
        if has_program && (function == RESET_HANDLER || lies_in(&STARTUP_SECTION)) {
            return false;
        }
        function == RESET_HANDLER || !is_named_after_function && COLD_SECTIONS.iter().any(lies_in)
    }

    /// Whether a compiler wrote it.
    pub fn is_compiled(&self) -> bool {
        self.source.compiled
    }

    /// How many times larger its code may get where the user sets no limit.
    pub fn default_growth(&self) -> f64 {
        self.traits.default_growth
    }

    /// The erratum that its code must steer round whatever the core, since it may run on another one.
    pub fn erratum(&self) -> Option<Erratum> {
        self.errata.accumulate_after_access.then_some(Erratum::MultiplyAfterAccess)
    }

    fn stated_volatility(&self, at: Origin) -> Volatility {
        self.facts.as_ref().map_or(Volatility::Unknown, |facts| facts.access(self.line(at)))
    }

    /// What the compiler says of the statement's access. Where a promise overrides that, the promise alone speaks.
    pub fn volatility(&self, at: Origin) -> Volatility {
        if self.freed.binary_search(&at).is_ok() && self.stated_volatility(at) == Volatility::Volatile {
            return Volatility::Unknown;
        }
        self.stated_volatility(at)
    }

    /// Whether a statement of inline assembly counts as code like any other.
    pub fn is_open_assembly(&self, at: Origin) -> bool {
        match self.stated_volatility(at) {
            Volatility::Ordinary => true,
            Volatility::Volatile => self.freed.binary_search(&at).is_ok(),
            Volatility::Unknown => false,
        }
    }

    /// The words that a load finds in a pool, each with its directive, if they would mean the same in any other.
    pub fn literal_words(&self, at: Origin, load: &Instruction) -> Option<Vec<(&'a str, &'a str)>> {
        let access = load.op.access.as_ref()?;
        let symbol = access.address.symbol.as_ref()?;
        let offset = usize::try_from(access.address.constant).ok()?;
        if !self.symbols.object(symbol)?.constant || offset % 4 != 0 {
            return None;
        }

        let label = self.symbols.resolve(symbol, at)?;
        let later = self.source.statements.values().skip(label.index()).filter(|statement| !statement.is_label());
        let pool = later.take_while(|statement| statement.is(DirectiveClass::Data(4)) && statement.is_data());
        let words = pool.flat_map(|statement| {
            let (directive, operands) = split(statement.text);
            operands.split(',').map(move |word| (directive, word.trim()))
        });
        let count = access.size.div_ceil(4) as usize;
        let words: Vec<(&str, &str)> = words.skip(offset / 4).take(count).collect();

        let depends_on_place = |word: &str| {
            // A relocation in brackets may count from the word itself, but a distance from a PIC anchor does not.
            let is_relocated = word.contains('(') && !word.contains("LPIC");
            // `depends_on_place` takes a whole statement, so the word gets a directive before it.
            is_relocated || names(word).any(|name| name == ".") || self.symbols.depends_on_place(&format!(". {word}"))
        };
        let are_placeless = words.iter().all(|(_, word)| number(word).is_some() || !depends_on_place(word));
        (words.len() == count && are_placeless).then_some(words)
    }

    pub fn line(&self, at: Origin) -> usize {
        self.source.statements[at].line as usize
    }

    pub(crate) fn place(&self, at: Origin) -> SourceLine {
        self.source_map.place(self.source.statements[at].row as usize)
    }

    /// Where a person wrote the statement. A compiler's output has `.loc` for that.
    pub(crate) fn provenance(&self, at: Origin) -> Option<String> {
        (!self.source.compiled).then(|| self.source_map.describe(self.place(at)))
    }

    pub fn code_bytes(&self) -> u64 {
        let instructions = self.source.statements.values().filter_map(Statement::instruction);
        instructions.map(|instruction| u64::from(instruction.bytes)).sum()
    }

    pub fn functions(&self) -> impl Iterator<Item = &'a str> {
        self.routines.iter().map(|routine| routine.name)
    }

    pub fn registers(&self, names: &[String]) -> Result<RegisterSet, Error> {
        let isa = self.isa();
        let mut all = RegisterSet::EMPTY;
        for name in names {
            let Some(register) = isa.register_named(&name.trim().to_ascii_lowercase()) else {
                return Err(Error::new(format!("--reserve: `{name}` is not {}", isa.register_example)));
            };
            all |= register.units();
        }
        Ok(all)
    }
}

fn read_source<'a>(
    bytes: &'a [u8],
    options: &Options,
    source_map: &SourceMap,
    earlier: Option<&AsmSource>,
) -> Result<AsmSource<'a>, Error> {
    let mut source = architecture::read(bytes, options.cpu.as_ref().map(Cpu::name), source_map, earlier)?;
    // With `-fno-ident` a compiler does not sign its text.
    source.compiled |= options.is_of_compiled_code();
    Ok(source)
}

fn check_loops(source: &AsmSource, routines: &[Routine]) -> Result<(), Error> {
    for routine in routines {
        let Err((header, message)) = check_nesting(&routine.flow_graph()) else { continue };
        let error = Error::new(message);
        return Err(match routine.statements_of(header).first() {
            Some(&first) => error.at_line(source.statements[first].line as usize),
            None => error,
        });
    }
    Ok(())
}

/// The `.file` directive that gives each number.
fn numbered_files<'a>(source: &AsmSource<'a>) -> FxHashMap<&'a str, Origin> {
    let mut files = FxHashMap::default();
    for (at, statement) in source.statements.iter() {
        if matches!(statement.kind, StatementKind::Directive(_)) && statement.name() == ".file" {
            files.entry(split(statement.operands()).0).or_insert(at);
        }
    }
    files
}
