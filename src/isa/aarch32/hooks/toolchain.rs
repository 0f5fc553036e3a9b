//! How gcc and LLVM speak of 32-bit Arm.

use super::Aarch32;
use crate::isa::arm::core_flags;
use crate::isa::interface::{CompilerNames, PreprocessorTarget, ToolchainHooks};

const NAMES: CompilerNames = CompilerNames {
    elf_machine: 40,
    user_qemu: "qemu-arm",
    last_llvm_pass: "arm-low-overhead-loops",
    static_chain: Some("r12"),
    // They differ only in where floating-point values go, and rewrites keep both kinds of register at a call.
    standard_conventions: &["arm_aapcscc", "arm_aapcs_vfpcc"],
    convention_prefix: None,
    errata: &[
        ("fix-cortex-a57-aes-1742098", 1_742_098),
        ("fix-cortex-a72-aes-1655431", 1_742_098),
        ("fix-cortex-m3-ldrd", 602_117),
    ],
    // The frame pointer, or the static base.
    reserving: &[
        ("apcs", "r11"),
        ("apcs-frame", "r11"),
        ("aapcs-frame-chain", "r11"),
        ("aapcs-frame-chain-leaf", "r11"),
        ("single-pic-base", "r9"),
        ("fdpic", "r9"),
        ("rwpi", "r9"),
        ("ropi-rwpi", "r9"),
    ],
};

impl ToolchainHooks for Aarch32 {
    fn preprocessor_target(&self, core: Option<&str>) -> PreprocessorTarget {
        if core.is_some_and(|core| core.starts_with("cortex-m")) {
            return PreprocessorTarget {
                triples: ["arm-none-eabi", "arm-linux-gnueabihf"],
                flags: core_flags(core, "-mfloat-abi=hard"),
                predefined: "-D__arm__ -D__thumb__ -D__thumb2__",
            };
        }
        PreprocessorTarget {
            triples: ["arm-linux-gnueabihf", "arm-none-eabi"],
            flags: core_flags(core, ""),
            predefined: "-D__arm__ -D__ARM_ARCH=7",
        }
    }

    fn compiler_names(&self) -> &'static CompilerNames {
        &NAMES
    }

    fn is_architecture_of_triple(&self, architecture: &str) -> bool {
        architecture.starts_with("arm") && !architecture.starts_with("arm64") || architecture.starts_with("thumb")
    }

    fn has_loop_intrinsics(&self, triple: &str) -> bool {
        triple.starts_with("thumbv8.1m")
    }

    /// A linker may keep the attributes of only its first input, and those decide what is disassembled.
    fn objdump_flags(&self, core: &str, is_llvm: bool) -> &'static [&'static str] {
        match (core.starts_with("cortex-m"), is_llvm) {
            (true, true) => &["--triple=thumbv8.1m.main", "--mattr=+dsp,+mve.fp,+fp64,+lob,+pacbti"],
            (true, false) => &["--architecture=armv8.1-m.main"],
            (false, true) => &["--mattr=+neon,+vfp4,+hwdiv,+hwdiv-arm"],
            (false, false) => &[],
        }
    }

    fn directives_for_listing(&self, group_bytes: u8) -> &'static [(&'static str, &'static str)] {
        if group_bytes == 2 {
            &[(".syntax", "unified"), (".thumb", "")]
        } else {
            &[(".syntax", "unified"), (".arm", "")]
        }
    }
    fn is_gcc_abi(&self, abi: Option<&str>) -> bool {
        abi.is_none_or(|abi| ["aapcs", "apcs", "atpcs", "iwmmxt"].iter().any(|own| abi.starts_with(own)))
    }

    fn gcc_register(&self, letters: &str, number: u8) -> Option<String> {
        match (letters, number) {
            ("", ..16) => Some(format!("r{number}")),
            ("", 16..48) => Some(format!("s{}", number - 16)),
            ("", 48..80) => Some(format!("d{}", (number - 16) / 2)),
            _ => None,
        }
    }

    fn result_registers(&self, llvm_type: &str) -> Option<&'static [&'static str]> {
        match llvm_type {
            "ptr" | "i1" | "i8" | "i16" | "i32" => Some(&["r0"]),
            "i64" => Some(&["r0", "r1"]),
            // The IR does not say which of the two kinds of register has it.
            "half" | "float" => Some(&["r0", "s0"]),
            "double" => Some(&["r0", "r1", "d0"]),
            _ => None,
        }
    }
}
