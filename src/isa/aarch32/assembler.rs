//! Follows the directives and instructions that change how later lines are read, and what new ones may use.
//!
//! Features come from the file. A core's name gives only its architecture, and only until a directive does.

use super::errata;
use super::register::{FIRST_VECTOR, core};
use super::state::{Features, ReadingState};
use crate::isa::interface::text::numeric_operand;
use crate::isa::interface::{Assembler, Errata, FileTraits, FileView, Instruction, InstructionKind, Mode, Within};
use crate::machine::{Register, RegisterSet};

/// Interrupt handlers read it where data is position-independent.
const STATIC_BASE: Register = core(9);
/// With floating-point arguments in their own registers, only unusual functions have a result in these.
const UPPER_RESULTS: RegisterSet = RegisterSet::range(2, 3);

const DEFAULT_GROWTH: f64 = 3.0;
/// Compilers pack Thumb tightly, and new code has few short encodings.
const DEFAULT_THUMB_GROWTH: f64 = 3.8;

#[derive(Default)]
pub(super) struct Aarch32Assembler {
    state: ReadingState,
    /// How many more instructions the open block governs.
    governed: u8,
    microcontroller: bool,
    /// The core or the architecture has A32, which is then the assemblers' default.
    has_a32: bool,
    states_mode: bool,
    states_fpu: bool,
    /// What the instructions so far could not do without.
    seen: Features,
    seen_quads: bool,
    /// Floating-point arguments and results are in floating-point registers.
    hard_float: bool,
    /// A directive says that `r9` is an ordinary register.
    plain_r9: bool,
}

impl Aarch32Assembler {
    pub fn new(cpu: Option<&str>) -> Self {
        let mut assembler = Aarch32Assembler::default();
        assembler.state.divided = true;
        if let Some(name) = cpu {
            assembler.core(name);
        }
        assembler
    }

    fn architecture(&mut self, microcontroller: bool, early: bool, loops: bool) {
        self.microcontroller = microcontroller;
        self.state.early = early;
        self.state.features.loops = loops;
        self.state.features.divides = microcontroller && !early;
        self.state.features.thumb = microcontroller || self.states_mode && self.state.features.thumb;
    }

    fn core(&mut self, name: &str) {
        let number = name.strip_prefix("cortex-m").map(|rest| rest.trim_end_matches(|it: char| !it.is_ascii_digit()));
        let early = matches!(number, Some("0" | "1" | "23")) || name.starts_with("arm") && !name.starts_with("arm1156");
        self.architecture(number.is_some(), early, matches!(number, Some("52" | "55" | "85")));
        self.has_a32 = name.starts_with("cortex-a") || name.starts_with("cortex-r") || name == "swift";
    }

    /// Takes note of a directive, and says whether it is one of those that it follows.
    fn directive(&mut self, name: &str, operands: &str) -> bool {
        let operands = operands.trim().to_ascii_lowercase();
        let mut parts = operands.split('+');
        match (name, parts.next().unwrap_or_default()) {
            (".syntax", syntax) => self.state.divided = syntax != "unified",
            (".thumb" | ".thumb_func" | ".force_thumb", _) | (".code", "16") => self.select(true),
            (".arm" | ".code", _) => self.select(false),
            (".cpu", core) => self.core(core),
            (".arch", name) => {
                let early = ["armv4", "armv5", "armv6"].iter().any(|it| name.starts_with(it)) && name != "armv6t2";
                self.architecture(name.contains("-m"), early || name.ends_with(".base"), name == "armv8.1-m.main");
                self.has_a32 = !self.microcontroller;
            }
            (".arch_extension", extension) => self.extension(extension),
            (".fpu", fpu) => self.fpu(fpu),
            (".eabi_attribute", attribute) => self.attribute(attribute),
            _ => return false,
        }
        for extension in parts {
            self.extension(extension);
        }
        true
    }

    fn select(&mut self, thumb: bool) {
        self.states_mode = true;
        self.state.features.thumb = thumb;
    }

    fn fpu(&mut self, name: &str) {
        let features = &mut self.state.features;
        let few = name.contains("d16") || name.contains("xd") || ["vfp", "vfpv2"].contains(&name);
        let absent = ["softvfp", "none"].contains(&name);
        features.d_registers = if absent {
            0
        } else if few || self.microcontroller {
            16
        } else {
            32
        };
        features.double = !absent && !name.contains("-sp") && !name.contains("xd");
        features.neon = name.contains("neon");
        self.states_fpu = true;
    }

    fn extension(&mut self, name: &str) {
        let features = &mut self.state.features;
        match name {
            "mve" | "mve.fp" => features.helium = true,
            "nomve" | "nodsp" => features.helium = false,
            "fp.dp" => features.double = true,
            "nofp.dp" | "nofp" => features.double = false,
            "nosimd" => features.neon = false,
            "nolob" => features.loops = false,
            _ => {}
        }
    }

    /// The build attributes of the ABI, which are all that clang says of the architecture.
    fn attribute(&mut self, attribute: &str) {
        let Some((tag, value)) = attribute.split_once(',') else { return };
        match (tag.trim(), numeric_operand(value)) {
            ("6" | "tag_cpu_arch", Some(version)) => {
                let microcontroller = self.microcontroller || [11, 12, 13, 16, 17, 21].contains(&version);
                self.architecture(microcontroller, version < 8 || [9, 11, 12, 16].contains(&version), version == 21);
            }
            ("14" | "tag_abi_pcs_r9_use", use_of_r9) => self.plain_r9 = use_of_r9 == Some(0),
            ("28" | "tag_abi_vfp_args", variant) => self.hard_float = variant == Some(1),
            _ => {}
        }
    }
}

impl Assembler for Aarch32Assembler {
    fn mode(&self) -> Mode {
        self.state.into()
    }

    fn follow_directive(&mut self, name: &str, operands: &str) -> bool {
        let before = self.state;
        self.directive(name, operands) && self.state.reads_like(before)
    }

    fn advance(&mut self, instruction: Option<&Instruction>) {
        self.governed = self.governed.saturating_sub(1);
        match instruction.map(|it| it.kind) {
            Some(InstructionKind::IfThen(count)) => {
                self.state.within = Within::IfThen;
                self.governed = count;
                // Code for both instruction sets has `it` in A32 too.
                self.state.features.thumb |= !self.states_mode && !self.has_a32;
            }
            Some(InstructionKind::VectorIf { governs, .. }) => {
                (self.state.within, self.governed) = (Within::VectorIf, governs)
            }
            _ if self.governed == 0 => self.state.within = Within::Nothing,
            _ => {}
        }
        let registers =
            instruction.into_iter().flat_map(|instruction| instruction.reads.iter().chain(&instruction.writes));
        for register in registers.filter(|register| register.first >= FIRST_VECTOR) {
            self.seen.d_registers = self.seen.d_registers.max(if register.first < FIRST_VECTOR + 32 { 16 } else { 32 });
            self.seen_quads |= register.width == 4;
        }
        self.seen.double |= instruction.is_some_and(|instruction| {
            instruction.op.class.starts_with("fp.") && instruction.op.spelling.contains(".f64")
        });
    }

    /// Where the file's directives are silent, its instructions tell.
    fn completed(&self, mode: Mode) -> Mode {
        let mut state = ReadingState::from(mode);
        let features = &mut state.features;
        if !self.states_fpu {
            features.d_registers = self.seen.d_registers;
            features.double = features.double || self.seen.double;
            features.neon = self.seen_quads && !self.microcontroller;
        }
        features.helium |= self.seen_quads && self.microcontroller;
        features.d_registers =
            features.d_registers.max(if features.neon { 32 } else { 16 * u8::from(features.helium) });
        state.into()
    }

    fn file_traits(&self, file: &dyn FileView) -> FileTraits {
        // A compiler that computes in `r9` has not reserved it.
        let computes_in_r9 =
            |instruction: &Instruction| instruction.op.access.is_none() && instruction.writes.contains(&STATIC_BASE);
        let is_r9_plain =
            self.plain_r9 || file.is_compiled() && file.code().filter_map(|line| line.instruction).any(computes_in_r9);
        FileTraits {
            // The features of each line's mode say more.
            has_simd: true,
            unsavable: RegisterSet::EMPTY,
            dedicated: if is_r9_plain { RegisterSet::EMPTY } else { STATIC_BASE.units() },
            rare_results: if self.hard_float { UPPER_RESULTS } else { RegisterSet::EMPTY },
            default_growth: if self.state.features.thumb { DEFAULT_THUMB_GROWTH } else { DEFAULT_GROWTH },
        }
    }

    fn errata(&self, file: &dyn FileView, asked: &[u32]) -> Errata {
        errata::of_file(file, self.microcontroller, asked)
    }
}
