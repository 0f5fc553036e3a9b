//! Hooks for what the words of a line tell where the tables do not: of directives, unknown instructions and operands
//! that are not resolved yet.
//!
//! Every mnemonic and directive that they are given is in lower case.

/// What a directive means for the code round it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DirectiveClass {
    /// `.loc`.
    Location,
    /// Pads with no-ops.
    Align,
    /// `.cfi_*`.
    Frame,
    /// Changes the section.
    Section,
    /// Says something of a symbol or the file, wherever it stands.
    Attribute,
    /// Gives a symbol a value, or changes how later lines are read.
    Setting,
    /// Attaches a relocation to an instruction.
    Relocation,
    /// Emits items of this many bytes.
    Data(u8),
    /// Stands for a run of the labels and data of a debug section. Its text is that of the first, and its span has all.
    Debug,
    /// Emits the constants that the loads before it have asked for.
    Pool,
    /// Starts lines that the assembler may repeat or skip.
    Open,
    /// Ends those.
    Close,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TableRole {
    Start,
    /// States one step of the prologue.
    Step,
    /// Gives the entry handlers, or says that there is no unwinding.
    Special,
    End,
}

pub(crate) trait MnemonicHooks {
    /// Of a directive that GNU as has only for this target. The name has no dot.
    fn directive_class(&self, name: &str) -> Option<DirectiveClass>;

    /// Whether the directive shows that a file is for some other machine.
    fn is_foreign_directive(&self, name: &str) -> bool;

    /// Whether a directive, or an instruction that is not in the tables, shows that a file is for this family.
    fn is_sign_of_family(&self, name: &str, operands: &str, is_directive: bool) -> bool;

    /// Whether the instruction is spelled as only the assemblers for Mach-O spell it.
    fn is_sign_of_apple(&self, mnemonic: &str, operands: &str) -> bool;

    /// Whether the directive gives a symbol a value, as `.set` does.
    fn is_assignment(&self, directive: &str) -> bool;

    /// Whether the directive says that the next label starts a function.
    fn announces_function(&self, directive: &str) -> bool;

    /// What a directive of the class `Attribute` says of an unwind table with one entry for a whole run of code.
    fn table_role(&self, directive: &str) -> Option<TableRole>;

    fn is_call(&self, mnemonic: &str) -> bool;

    /// Whether it may take a label without going there.
    fn reads_label(&self, mnemonic: &str) -> bool;

    /// Whether it puts the address of its second operand in a register.
    fn takes_address(&self, mnemonic: &str) -> bool;

    /// Whether it makes the upper bits of a symbol's address, which a later instruction completes.
    fn makes_page(&self, mnemonic: &str) -> bool;

    /// Whether the statement completes an address that an earlier one has made the page of.
    fn completes_page(&self, text: &str) -> bool;

    /// Whether code can refer to this symbol, as opposed to its standing for a table entry or a thread-local.
    fn is_real_symbol(&self, symbol: &str) -> bool;

    /// Whether the spelling puts the last part of a symbol's address into a register that has the rest.
    fn inserts_address(&self, spelling: &str) -> bool;

    /// Whether it copies a register, as code does that makes its own return address.
    fn is_move(&self, mnemonic: &str) -> bool;

    /// Whether it may round a value down.
    fn clears_bits(&self, mnemonic: &str) -> bool;

    /// Whether it is a trap that a debugger returns from, by a convention of its own.
    fn calls_debugger(&self, mnemonic: &str) -> bool;

    /// Whether it reads a stack pointer as a system register.
    fn reads_system_stack(&self, mnemonic: &str, text: &str) -> bool;

    /// Whether an operand that starts with this word, in any case, goes on with a number.
    fn is_operand_modifier(&self, word: &str) -> bool;

    /// Whether the word, in any case, names a register that holds no value.
    fn is_zero_register(&self, word: &str) -> bool;

    /// Whether the `last` operand is a label or a condition, so that no constant of the same name stands in for it.
    fn keeps_last_operand(&self, mnemonic: &str, operands: &str, last: &str) -> bool;

    /// Each prefix that takes 16 bits of a constant, with the position of those bits.
    fn halfword_prefixes(&self) -> &'static [(&'static str, u32)];
}
