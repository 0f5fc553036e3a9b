//! All that the reader, the lifter, the writer and the checker know of an instruction set.
//!
//! An [`Isa`] points to a [`Description`], whose fields state what is plain data. It dereferences to the
//! [`InstructionSet`] trait, whose hooks come in groups, a file each. A hook has a default only where it is about a
//! feature that an instruction set may lack, and the default says that it does.

mod assembler;
mod decoding;
mod description;
mod instruction;
mod meanings;
mod mnemonics;
pub(crate) mod pair;
mod reach;
mod registers;
mod spelling;
mod syntax;
pub(crate) mod text;
mod toolchain;

pub(crate) use assembler::{Assembler, CodeLine, Errata, FileTraits, FileView, Mode, Within};
pub(crate) use decoding::DecodingHooks;
pub(crate) use description::{Description, InstructionSet, Isa};
pub(crate) use instruction::{Flow, Instruction, InstructionKind};
pub(crate) use meanings::{AccessName, LoadStage, MeaningHooks, RoundedTwice};
pub(crate) use mnemonics::{DirectiveClass, MnemonicHooks, TableRole};
pub(crate) use reach::{ReachHooks, Relaxation, RelaxationSite};
pub(crate) use registers::{EVERYTHING, FLOAT_MODE, RegisterHooks, Save, TAIL_LANES};
pub(crate) use spelling::{Branch, BranchSite, Opener, SpellingHooks};
pub(crate) use syntax::SyntaxHooks;
pub(crate) use toolchain::{CompilerNames, PreprocessorTarget, ToolchainHooks};
