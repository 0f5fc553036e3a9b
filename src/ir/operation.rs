//! What an instruction does, as far as the analyses may know.
//!
//! An integer operation of width `w` computes modulo `2^w` and leaves zeros above bit `w`. That describes an `i32`
//! addition and a machine's `add w0, w1, w2` alike.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{FlagTest, Predicate, Scalar};

/// The name of a global.
pub(crate) type Symbol = Arc<str>;

/// The class of an operation that takes no time and no space.
pub(crate) const IMPLICIT: &str = "implicit";

/// The low `bits` bits set.
pub(crate) fn mask(bits: u8) -> u64 {
    if bits >= 64 { u64::MAX } else { (1 << bits) - 1 }
}

/// The low `bits` bits of `value`, read as signed.
pub(crate) fn sign_extend(value: i64, bits: u8) -> i64 {
    let unused = 64 - u32::from(bits.clamp(1, 64));
    value << unused >> unused
}

/// Everything about an instruction but the values that it reads and writes. Copies of an instruction share one.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Operation {
    /// How the format writes it, with holes for the values. Passes never look inside.
    pub spelling: Box<str>,
    /// The timing class: a dotted name such as `vec.q.mul`, which a CPU model matches by its longest known prefix.
    pub class: Cow<'static, str>,
    /// One for each argument.
    pub operands: SmallVec<[Operand; 4]>,
    /// One for each result.
    pub meanings: Vec<Meaning>,
    /// The runs of arguments or results that need consecutive registers.
    pub lists: Vec<List>,
    pub restrictions: Vec<Restriction>,
    /// What decides whether it takes effect. That is among its arguments, and so are the old values that it may keep.
    pub predication: Option<Predication>,

    pub access: Option<Access>,
    /// What the format says of that access. Where it says nothing, any access may be a device's.
    pub memory: Option<MemoryInfo>,
    pub no_overflow: NoOverflow,
    pub effect: Effect,
    /// How many elements it works on at once; 0 for scalar and untyped (bitwise, byte-shuffling) operations.
    pub lanes: u8,
    /// Its results are partly unspecified until so many further instructions have each overwritten the first in place.
    /// No branch may come between them.
    pub unfinished: u8,
    /// It reads an integer back from a vector register that keeps its value, so it is as good as a reload.
    pub fetches: bool,
}

impl Operation {
    /// Whether it may be dropped when its results are unused.
    pub fn is_removable(&self) -> bool {
        (self.access.is_none() || self.is_reload()) && self.effect == Effect::None
    }

    /// Whether it only gets back a value that was put aside, on the stack or in a vector register.
    pub fn is_reload(&self) -> bool {
        self.fetches || self.access.as_ref().is_some_and(|access| access.kind == AccessKind::Reload)
    }

    /// Its result is whatever the register happens to hold.
    pub fn undefined() -> Operation {
        Operation { class: IMPLICIT.into(), meanings: vec![Meaning::Unknown], ..Operation::default() }
    }

    /// Whether it is no instruction of its own.
    pub fn is_implicit(&self) -> bool {
        self.class == IMPLICIT
    }

    /// Whether it is a part of the branch that ends its block.
    pub fn is_part_of_branch(&self) -> bool {
        self.is_implicit() && !self.operands.is_empty()
    }

    /// The constant that an access adds to its pointer.
    pub fn write_back_step(&self) -> Option<i64> {
        if !self.access.as_ref()?.write_back {
            return None;
        }
        match self.meanings.last()? {
            Meaning::Linear(linear) if linear.terms.len() == 1 => Some(linear.constant),
            _ => None,
        }
    }

    pub fn is_copy(&self) -> bool {
        matches!(self.meanings[..], [Meaning::Copy])
    }

    /// Whether the argument at `index` must sit in a particular register relative to another value.
    pub fn constrains_argument(&self, index: usize) -> bool {
        self.operands[index].tied_to.is_some() || self.lists.iter().any(|list| !list.results && list.contains(index))
    }
}

/// How an argument is read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Operand {
    pub role: Role,
    /// The result that overwrites this argument's register: an accumulator, a partial write, an updated pointer.
    pub tied_to: Option<u8>,
}

/// What the encoding asks of the registers, beyond ties and lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Restriction {
    /// The register of an argument or a result lies within these units, one bit for each.
    Among { result: bool, index: u8, units: u128 },
    /// The result must not take the argument's register, even where that falls free.
    Apart { arg: u8, result: u8 },
}

/// What decides whether an instruction takes effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Predication {
    /// It runs only if the flags pass the test.
    Flags(FlagTest),
    /// It works only on the lanes that a predicate register enables.
    Lanes,
}

/// When in the pipeline an argument is needed. Forwarding rules are stated by role.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Role {
    #[default]
    Data,
    /// Passes through the shifter or extender first.
    Shifted,
    Accumulator,
    /// The base, the index or the post-increment of an access.
    Address,
    Stored,
    Flags,
}

/// A run of arguments or results that must sit in consecutive registers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct List {
    /// Whether it is a run of results rather than of arguments.
    pub results: bool,
    pub first: u8,
    pub len: u8,
}

impl List {
    pub fn range(&self) -> std::ops::Range<usize> {
        usize::from(self.first)..usize::from(self.first + self.len)
    }

    pub fn contains(&self, index: usize) -> bool {
        self.range().contains(&index)
    }
}

/// What an operation does besides making its results and touching its memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Effect {
    #[default]
    None,
    /// May raise a sticky flag, or in a format that is never reordered, has some effect that is not stated. The
    /// scheduler lets such operations commute, but none is added or dropped.
    Sticky,
    /// Nothing crosses it: a fence, an acquire or release, a read of sticky flags, a change of mode. Where
    /// invocations run in lockstep, also whatever depends on which of them run it together.
    Barrier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AccessKind {
    Load,
    /// A load from memory that cannot change, or a prefetch.
    Constant,
    /// A load from a stack slot that no one else can see and that keeps its value, with the stack pointer for its only
    /// argument. It may be dropped or repeated.
    Reload,
    Store,
}

/// The memory that an instruction touches: `size` bytes from `address`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Access {
    pub kind: AccessKind,
    pub address: Linear,
    pub size: u32,
    /// Two where a pair of independent registers is moved, else one.
    pub parts: u8,
    /// The last result is the updated pointer.
    pub write_back: bool,
}

/// What a format that knows its objects says of an access.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct MemoryInfo {
    /// It keeps its order with every other such access.
    pub volatile: bool,
    pub object: UnderlyingObject,
}

/// What a pointer is made from. The numbers tell the objects of one function apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum UnderlyingObject {
    #[default]
    Unknown,
    /// An argument, which may point anywhere but into an exclusive object.
    Argument(u32),
    /// A global that shares no byte with another.
    Global(u32),
    /// A stack slot, or an argument whose object nothing reaches but through it.
    Exclusive(u32),
}

impl UnderlyingObject {
    /// Whether pointers into the two cannot alias.
    pub fn is_apart_from(self, other: UnderlyingObject) -> bool {
        use UnderlyingObject::*;
        match (self, other) {
            (Unknown, _) | (_, Unknown) => false,
            (Exclusive(_), _) | (_, Exclusive(_)) | (Global(_), Global(_)) => self != other,
            _ => false,
        }
    }
}

/// The format's promise that a sum, difference, product or shift comes out as it would with unlimited bits, when its
/// arguments are read as signed or as unsigned. It binds only where the result decides a branch or makes an address.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct NoOverflow {
    pub signed: bool,
    pub unsigned: bool,
    /// The result points into the same object as the first argument. No object spans half the address space.
    pub in_bounds: bool,
}

impl NoOverflow {
    pub fn holds(self, signed: bool) -> bool {
        if signed { self.signed } else { self.unsigned }
    }
}

/// The value of one result, in terms of the arguments.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Meaning {
    Unknown,
    /// Unknown, but zero above this many bits.
    Narrow(u8),
    /// The whole of the only argument.
    Copy,
    Linear(Linear),
    /// Both sides have the same width.
    Binary(BinaryOp, Linear, Linear),
    /// The flags of subtracting the right side from the left. Both have the same width.
    Flags(Linear, Linear),
    /// Flags of which only "is zero" is known.
    ZeroFlag(Linear),
    /// One if the predicate holds, else zero. Both sides have the same width.
    Compare(Predicate, Linear, Linear),
    /// An operation on the arguments themselves, from operands of one width to a result of another.
    Scalar {
        op: Scalar,
        from: u8,
        to: u8,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BinaryOp {
    And,
    ShiftRight,
    /// Unsigned.
    Divide,
}

/// `symbol + constant + Σ terms`, modulo `2^width`: moves, sums, left shifts, extensions, and addresses.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Linear {
    pub width: u8,
    pub terms: SmallVec<[Term; 2]>,
    pub constant: i64,
    pub symbol: Option<Symbol>,
}

/// The low `bits` bits of an argument, extended and multiplied by `scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Term {
    pub arg: u8,
    pub bits: u8,
    pub signed: bool,
    pub scale: i64,
}

impl Linear {
    pub fn constant(width: u8, constant: i64) -> Self {
        Linear { width, terms: SmallVec::new(), constant, symbol: None }
    }

    /// The argument at `arg`, plus `constant`.
    pub fn offset(width: u8, arg: u8, constant: i64) -> Self {
        let mut linear = Linear::constant(width, constant);
        linear.terms.push(Term { arg, bits: width, signed: false, scale: 1 });
        linear
    }

    pub fn as_constant(&self) -> Option<u64> {
        (self.terms.is_empty() && self.symbol.is_none()).then(|| self.constant as u64 & mask(self.width))
    }
}
