//! Hooks for how compilers name an instruction set.

/// How to get a C preprocessor that predefines what the target's compiler does.
pub(crate) struct PreprocessorTarget {
    /// The prefixes of the cross compilers, the likelier first.
    pub triples: [&'static str; 2],
    pub flags: String,
    /// For a plain `cpp`, where no such compiler is installed.
    pub predefined: &'static str,
}

/// The words of gcc and LLVM that are plain data. [`CompilerTarget`](crate::isa::CompilerTarget) explains each.
pub(crate) struct CompilerNames {
    /// Its `e_machine` in an ELF header.
    pub elf_machine: u16,
    /// The command that runs a Linux program.
    pub user_qemu: &'static str,
    pub last_llvm_pass: &'static str,
    pub static_chain: Option<&'static str>,
    /// LLVM's names for the standard calling convention, beside `ccc` and `fastcc`.
    pub standard_conventions: &'static [&'static str],
    /// What LLVM's names for other conventions start with, where they do not end in `cc`.
    pub convention_prefix: Option<&'static str>,
    /// Each option that works round an erratum, with the erratum's number.
    pub errata: &'static [(&'static str, u32)],
    /// Each option that reserves a register without naming it, with that register.
    pub reserving: &'static [(&'static str, &'static str)],
}

pub(crate) trait ToolchainHooks {
    /// `core` is the name of a built-in CPU.
    fn preprocessor_target(&self, core: Option<&str>) -> PreprocessorTarget;

    fn compiler_names(&self) -> &'static CompilerNames;

    /// Whether this first part of an LLVM triple stands for it.
    fn is_architecture_of_triple(&self, architecture: &str) -> bool;

    /// Whether gcc is for it if the compiler gets this value of `-mabi`, or none.
    fn is_gcc_abi(&self, abi: Option<&str>) -> bool;

    fn gcc_register(&self, letters: &str, number: u8) -> Option<String>;

    fn result_registers(&self, llvm_type: &str) -> Option<&'static [&'static str]>;

    /// What the `objdump` of LLVM or of GNU needs in order to know every instruction that this core may have.
    fn objdump_flags(&self, _core: &str, _is_llvm: bool) -> &'static [&'static str] {
        &[]
    }

    /// The directives under which a disassembler's line is read, if it prints the encoding in groups of so many bytes.
    fn directives_for_listing(&self, _group_bytes: u8) -> &'static [(&'static str, &'static str)] {
        &[]
    }
    /// Whether LLVM makes hardware loops of its loop intrinsics for this triple.
    fn has_loop_intrinsics(&self, _triple: &str) -> bool {
        false
    }
}
