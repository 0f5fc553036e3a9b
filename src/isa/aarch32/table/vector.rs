//! What NEON and Helium spell alike. Only NEON has the forms on D registers and most of those on 64-bit elements.

use super::{Overlap, Row, row};

pub(super) const SIZES: &str = "32 16 8";
pub(super) const INTEGERS: &str = "i32 i16 i8";
pub(super) const ALL_INTEGERS: &str = "i32 i16 i8 i64";
pub(super) const SIGNED: &str = "s32 s16 s8";
pub(super) const EITHER_SIGN: &str = "s32 s16 s8 u32 u16 u8";
pub(super) const ALL_EITHER_SIGN: &str = "s32 s16 s8 s64 u32 u16 u8 u64";
pub(super) const FLOATS: &str = "f32 f16";
const TO_INTEGER: &str = "s32.f32 u32.f32 s16.f16 u16.f16";
const CONVERTED: &str = "s32.f32 u32.f32 s16.f16 u16.f16 f32.s32 f32.u32 f16.s16 f16.u16";

pub(super) const ROWS: &[Row] = &[
    // Sums.
    row("vadd vsub", ALL_INTEGERS, "=v v v", "vec.add"),
    row("vneg", SIGNED, "=v v", "vec.add"),
    row("vhadd vhsub vrhadd", EITHER_SIGN, "=v v v", "vec.add"),
    row("vabs", SIGNED, "=v v", "vec.sum"),
    row("vabd", EITHER_SIGN, "=v v v", "vec.sum"),
    row("vqadd vqsub", ALL_EITHER_SIGN, "=v v v", "vec.sum").sticky(),
    row("vqabs vqneg", SIGNED, "=v v", "vec.sum").sticky(),
    row("vmax vmin", EITHER_SIGN, "=v v v", "vec.minmax"),
    // Products.
    row("vmul", INTEGERS, "=v v v", "vec.mul.element"),
    row("vqdmulh vqrdmulh", "s32 s16", "=v v v", "vec.mul.element").sticky(),
    // Shifts.
    row("vshl", ALL_INTEGERS, "=v v #left", "vec.shift"),
    row("vshr", ALL_EITHER_SIGN, "=v v #right", "vec.shift"),
    row("vshl", ALL_EITHER_SIGN, "=v v v", "vec.shift.register"),
    row("vsli", "32 16 8 64", "~v v #left", "vec.shift.insert"),
    row("vsri", "32 16 8 64", "~v v #right", "vec.shift.insert"),
    row("vrshr", ALL_EITHER_SIGN, "=v v #right", "vec.shift.round"),
    row("vrshl", ALL_EITHER_SIGN, "=v v v", "vec.shift.round.register"),
    row("vqshl", ALL_EITHER_SIGN, "=v v #left", "vec.shift.saturate").sticky(),
    row("vqshlu", "s32 s16 s8 s64", "=v v #left", "vec.shift.saturate").sticky(),
    row("vqshl vqrshl", ALL_EITHER_SIGN, "=v v v", "vec.shift.saturate").sticky(),
    // Bits.
    row("vand vbic veor vorn vorr", "*", "=v v v", "vec.logic").bitwise(),
    row("vmov vmvn", "*", "=v v", "vec.logic").bitwise(),
    row("vbic vorr", "i32 i16", "~v #any", "vec.logic").bitwise(),
    row("vand", "i32 i16", "~v #any", "vec.logic").bitwise(),
    row("vcls", SIGNED, "=v v", "vec.count"),
    row("vclz", INTEGERS, "=v v", "vec.count"),
    // Constants.
    row("vmov", "i32 i16 i8 i64 f32", "=v #any", "vec.constant").bitwise(),
    row("vmvn", "i32 i16", "=v #any", "vec.constant").bitwise(),
    // Moving elements.
    row("vrev16", "8", "=v v", "vec.permute").untyped().mixes(16),
    row("vrev32", "16 8", "=v v", "vec.permute").untyped().mixes(32),
    row("vrev64", SIZES, "=q q!", "vec.permute").untyped().mixes(64).overlap(Overlap::OnlyInNeon),
    row("vdup", SIZES, "=v r", "vec.dup").untyped(),
    row("vmov", "- 32 16 8", "~d[] r", "vec.insert").untyped(),
    row("vmov", "- 32 s16 s8", "=r d[]", "vec.transfer").untyped(),
    row("vmov", "u16", "=r d[]", "vec.transfer").untyped().narrow(16),
    row("vmov", "u8", "=r d[]", "vec.transfer").untyped().narrow(8),
    // Floating point.
    row("vadd vsub vabd", FLOATS, "=v v v", "vec.fp.add").sticky(),
    row("vmul", FLOATS, "=v v v", "vec.fp.mul").sticky(),
    row("vfma vfms", FLOATS, "+v v v", "vec.fp.fma").sticky(),
    row("vabs vneg", FLOATS, "=v v", "vec.fp.sign"),
    row("vmaxnm vminnm", FLOATS, "=v v v", "vec.fp.minmax").sticky(),
    row("vrinta vrintm vrintn vrintp vrintx vrintz", "f32 f16 f32.f32 f16.f16", "=v v", "vec.fp.round").sticky(),
    row("vcvt", CONVERTED, "=v v", "vec.fp.convert").sticky(),
    row("vcvt", CONVERTED, "=v v #right", "vec.fp.convert").sticky(),
    row("vcvta vcvtm vcvtn vcvtp", TO_INTEGER, "=v v", "vec.fp.convert").sticky(),
    row("vcadd", "f32", "=q q q! #90..270/180", "vec.fp.add").sticky().pairs().overlap(Overlap::OnlyInNeon),
    row("vcadd", "f16", "=q q q #90..270/180", "vec.fp.add").sticky().pairs(),
    row("vcmla", "f32", "+q q! q! #0..270/90", "vec.fp.complex").sticky().pairs().overlap(Overlap::OnlyInNeon),
    row("vcmla", "f16", "+q q q #0..270/90", "vec.fp.complex").sticky().pairs(),
];
