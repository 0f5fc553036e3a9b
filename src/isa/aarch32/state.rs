//! What the assembler must know to read a line, and how that is packed into a [`Mode`].

use crate::isa::interface::{Mode, Within};

/// What new instructions may use, beyond Armv7's integer instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Features {
    /// Thumb-2, or else A32.
    pub thumb: bool,
    /// 0, 16 or 32.
    pub d_registers: u8,
    /// Arithmetic on and moves of `.f64`.
    pub double: bool,
    pub neon: bool,
    pub helium: bool,
    /// `dls`, `wls` and `le`.
    pub loops: bool,
    /// `udiv`, which every microcontroller with Thumb-2 has. Of the other cores, the text seldom says.
    pub divides: bool,
    /// No `ldrd` may load its first word into its base.
    pub spares_ldrd_base: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct ReadingState {
    pub features: Features,
    pub within: Within,
    /// The syntax from before `.syntax unified`.
    pub divided: bool,
    /// The architecture has no Thumb-2.
    pub early: bool,
}

impl ReadingState {
    /// What keeps code in this state from being rewritten.
    pub fn obstacle(self) -> Option<&'static str> {
        if self.early {
            Some("code for an architecture without Thumb-2")
        } else if self.divided && self.features.thumb {
            Some("Thumb code without `.syntax unified`")
        } else {
            None
        }
    }

    /// Whether a line means the same in both. A32 differs between the syntaxes only in where a condition goes.
    pub fn reads_like(self, other: ReadingState) -> bool {
        self.features == other.features && self.obstacle() == other.obstacle()
    }
}

/// The low byte has a bit for each switch. The high byte has one more, above the number of D registers.
impl From<ReadingState> for Mode {
    fn from(state: ReadingState) -> Mode {
        let Features { thumb, d_registers, double, neon, helium, loops, divides, spares_ldrd_base } = state.features;
        let switches = [thumb, double, neon, helium, loops, spares_ldrd_base, state.divided, state.early];
        let low = (0..).zip(switches).map(|(bit, is_on)| u8::from(is_on) << bit).sum();
        Mode { within: state.within, bits: u16::from_le_bytes([low, d_registers | u8::from(divides) << 7]) }
    }
}

impl From<Mode> for ReadingState {
    fn from(mode: Mode) -> ReadingState {
        let [low, high] = mode.bits.to_le_bytes();
        let (d_registers, divides) = (high & 0x7f, high >> 7 == 1);
        let [thumb, double, neon, helium, loops, spares_ldrd_base, divided, early] =
            std::array::from_fn(|bit| low >> bit & 1 == 1);
        let features = Features { thumb, d_registers, double, neon, helium, loops, divides, spares_ldrd_base };
        ReadingState { features, within: mode.within, divided, early }
    }
}
