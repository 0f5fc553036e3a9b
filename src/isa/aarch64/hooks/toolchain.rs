//! How gcc and LLVM speak of AArch64.

use super::Aarch64;
use crate::isa::arm::core_flags;
use crate::isa::interface::{CompilerNames, PreprocessorTarget, ToolchainHooks};

const NAMES: CompilerNames = CompilerNames {
    elf_machine: 183,
    // With its default core, the C library would choose routines for SVE, which no model has.
    user_qemu: "qemu-aarch64 -cpu cortex-a76",
    last_llvm_pass: "unpack-mi-bundles",
    static_chain: None,
    standard_conventions: &[],
    convention_prefix: Some("aarch64_"),
    errata: &[("fix-cortex-a53-835769", 835_769), ("aarch64-fix-cortex-a53-835769", 835_769)],
    reserving: &[],
};

impl ToolchainHooks for Aarch64 {
    fn preprocessor_target(&self, core: Option<&str>) -> PreprocessorTarget {
        PreprocessorTarget {
            triples: ["aarch64-linux-gnu", "aarch64-none-elf"],
            flags: core_flags(core, ""),
            predefined: "-D__aarch64__ -D__ARM_ARCH=8 -D__ARM_NEON",
        }
    }

    fn compiler_names(&self) -> &'static CompilerNames {
        &NAMES
    }

    fn is_architecture_of_triple(&self, architecture: &str) -> bool {
        architecture.starts_with("aarch64") || architecture.starts_with("arm64")
    }

    /// gcc always names one.
    fn is_gcc_abi(&self, abi: Option<&str>) -> bool {
        matches!(abi, Some("lp64" | "ilp32"))
    }

    fn gcc_register(&self, letters: &str, number: u8) -> Option<String> {
        match (letters, number) {
            ("" | "r", ..=30) => Some(format!("x{number}")),
            ("z", _) => Some(format!("v{number}")),
            ("", 32..64) => Some(format!("v{}", number - 32)),
            _ => None,
        }
    }

    fn result_registers(&self, llvm_type: &str) -> Option<&'static [&'static str]> {
        match llvm_type {
            "ptr" | "i1" | "i8" | "i16" | "i32" | "i64" => Some(&["x0"]),
            "half" | "float" | "double" => Some(&["v0"]),
            _ => None,
        }
    }
}
