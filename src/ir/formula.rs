//! Integer results that are no sums.

/// An integer result in terms of the instruction's arguments, where no [`Meaning`](super::Meaning) can say it.
/// The tests of the tables compare each with what QEMU computes.
#[derive(Clone, Debug)]
pub(crate) enum Formula {
    Argument(u8),
    /// The upper bits of this symbol's address.
    Page(String),
    /// Of the first two arguments, modulo `2^width`.
    Product {
        width: u8,
    },
    /// The upper word of the unsigned product of the first two arguments, which have 32 bits.
    HighProduct,
    /// Modulo `2^width`. Of each addend only so many low bits count.
    Sum {
        width: u8,
        addends: Vec<(Formula, u8)>,
    },
    /// The first argument with these bits set, in `width` bits.
    Or {
        width: u8,
        bits: u64,
    },
    ShiftRight(Box<Formula>, i64),
    /// The first argument in `width` bits, with a halfword put in.
    Insert {
        width: u8,
        shift: u8,
        halfword: u16,
    },
}
