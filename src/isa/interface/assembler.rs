//! What the assembler remembers from one line to the next, and what a whole file shows of its machine.

use super::Instruction;
use crate::machine::RegisterSet;

/// The block of predicated instructions that an earlier instruction has opened over this one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Within {
    #[default]
    Nothing,
    /// One that the flags decide.
    IfThen,
    /// One that a predicate decides for each lane.
    VectorIf,
}

/// The state in which one line is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Mode {
    pub within: Within,
    /// The encodings and extensions in force. Only the instruction set knows what the bits mean.
    pub(in crate::isa) bits: u16,
}

impl Mode {
    pub fn in_block(self, within: Within) -> Mode {
        Mode { within, ..self }
    }

    pub fn outside_blocks(self) -> Mode {
        self.in_block(Within::Nothing)
    }
}

/// Follows a file from its first line to its last.
pub(crate) trait Assembler: Sync {
    /// That of the next line.
    fn mode(&self) -> Mode;

    /// Takes note of a directive. Returns whether it only restates the mode, as compilers do round inline assembly.
    fn follow_directive(&mut self, name: &str, operands: &str) -> bool;

    /// Moves past an instruction, which may be unknown.
    fn advance(&mut self, instruction: Option<&Instruction>);

    /// After the last line: a line's mode, with the extensions that the file's instructions have shown to be there.
    fn completed(&self, mode: Mode) -> Mode;

    /// After the last line.
    fn file_traits(&self, file: &dyn FileView) -> FileTraits;

    /// After the last line. `asked` has the numbers of the errata that the compiler's flags name.
    fn errata(&self, file: &dyn FileView, asked: &[u32]) -> Errata;
}

/// A file, as far as an instruction set needs to see it.
pub(crate) trait FileView {
    /// The operands of each directive of this name.
    fn operands_of(&self, directive: &'static str) -> Vec<&str>;

    /// The statements that take up room, in order.
    fn code(&self) -> Box<dyn Iterator<Item = CodeLine<'_>> + '_>;

    fn is_apple(&self) -> bool;

    fn is_compiled(&self) -> bool;
}

pub(crate) struct CodeLine<'a> {
    pub text: &'a str,
    pub instruction: Option<&'a Instruction>,
    /// It is no data, and not in the tables.
    pub is_unknown: bool,
}

/// What holds for all the code of one file.
#[derive(Clone, Copy)]
pub(crate) struct FileTraits {
    /// No directive rules out the vector extension that the instruction set has by default.
    pub has_simd: bool,
    /// They may be wider than the tables know, so saving them could lose a part.
    pub unsavable: RegisterSet,
    /// The system may rely on them, so only code that writes them already may do so.
    pub dedicated: RegisterSet,
    /// Result registers that only unusual functions use, under this file's variant of the convention.
    pub rare_results: RegisterSet,
    /// How many times larger the code may get where the user sets no limit.
    pub default_growth: f64,
}

/// The faults of particular cores that compilers work round, and that a rewrite must not bring back.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Errata {
    /// A wide multiply-accumulate must not come straight after a memory access. The writer puts a `nop` between.
    pub accumulate_after_access: bool,
    /// Any move of a vector may be a work-around, so none is dropped.
    pub keeps_vector_moves: bool,
    /// A load of two registers must not put the first into its own base.
    pub spares_base_of_pair: bool,
}
