//! The kernels as loops over iterators, which need no bounds checks.

use core::iter::zip;

use crate::{clamp16, hash, reduce};

#[inline(never)]
pub fn saxpy(out: &mut [f32], a: &[f32], b: &[f32], n: usize) {
    for (out, (a, b)) in zip(&mut out[..n], zip(a, b)) {
        *out = 1.5 * a + b;
    }
}

#[inline(never)]
pub fn vmul(out: &mut [f32], a: &[f32], b: &[f32], n: usize) {
    for (out, (a, b)) in zip(&mut out[..n], zip(a, b)) {
        *out = a * b;
    }
}

#[inline(never)]
pub fn horner(out: &mut [f32], a: &[f32], _: &[f32], n: usize) {
    for (out, x) in zip(&mut out[..n], a) {
        *out = (((0.1 * x + 0.2) * x + 0.3) * x + 0.4) * x + 0.5;
    }
}

#[inline(never)]
pub fn cmul(out: &mut [f32], a: &[f32], b: &[f32], n: usize) {
    for (out, (a, b)) in zip(out[..2 * n].chunks_exact_mut(2), zip(a.chunks_exact(2), b.chunks_exact(2))) {
        out[0] = a[0] * b[0] - a[1] * b[1];
        out[1] = a[0] * b[1] + a[1] * b[0];
    }
}

#[inline(never)]
pub fn cmag2(out: &mut [f32], a: &[f32], _: &[f32], n: usize) {
    for (out, a) in zip(&mut out[..n], a.chunks_exact(2)) {
        *out = a[0] * a[0] + a[1] * a[1];
    }
}

#[inline(never)]
pub fn dot(out: &mut [f32], a: &[f32], b: &[f32], n: usize) {
    out[0] = zip(&a[..n], b).map(|(a, b)| a * b).sum();
}

#[inline(never)]
pub fn distance(out: &mut [f32], a: &[f32], b: &[f32], n: usize) {
    out[0] = zip(&a[..n], b).map(|(a, b)| (a - b) * (a - b)).sum();
}

#[inline(never)]
pub fn fir4(out: &mut [f32], a: &[f32], b: &[f32], n: usize) {
    let (h0, h1, h2, h3) = (b[0], b[1], b[2], b[3]);
    for (out, a) in zip(&mut out[..n], a.windows(4)) {
        *out = h0 * a[0] + h1 * a[1] + h2 * a[2] + h3 * a[3];
    }
}

#[inline(never)]
pub fn biquad(out: &mut [f32], a: &[f32], _: &[f32], n: usize) {
    let (mut z1, mut z2) = (0.0, 0.0);
    for (out, x) in zip(&mut out[..n], a) {
        let y = 0.2 * x + z1;
        z1 = 0.4 * x + 0.3 * y + z2;
        z2 = 0.2 * x - 0.1 * y;
        *out = y;
    }
}

#[inline(never)]
pub fn butterfly(out: &mut [f32], a: &[f32], b: &[f32], n: usize) {
    for (out, (a, b)) in zip(out[..4 * n].chunks_exact_mut(4), zip(a.chunks_exact(4), b.chunks_exact(4))) {
        let tr = a[2] * b[0] - a[3] * b[1];
        let ti = a[2] * b[1] + a[3] * b[0];
        out.copy_from_slice(&[a[0] + tr, a[1] + ti, a[0] - tr, a[1] - ti]);
    }
}

#[inline(never)]
pub fn dequantize(out: &mut [f32], a: &[i16], _: &[i16], n: usize) {
    for (out, &a) in zip(&mut out[..n], a) {
        *out = (i32::from(a) - 7) as f32 * 0.01;
    }
}

#[inline(never)]
pub fn mul_q15(out: &mut [i16], a: &[i16], b: &[i16], n: usize) {
    for (out, (&a, &b)) in zip(&mut out[..n], zip(a, b)) {
        *out = clamp16((i32::from(a) * i32::from(b)) >> 15);
    }
}

#[inline(never)]
pub fn dot_q15(out: &mut [i32], a: &[i16], b: &[i16], n: usize) {
    out[0] = zip(&a[..n], b).map(|(&a, &b)| i32::from(a) * i32::from(b)).fold(0, i32::wrapping_add);
}

#[inline(never)]
pub fn mul_q31(out: &mut [i32], a: &[i32], b: &[i32], n: usize) {
    for (out, (&a, &b)) in zip(&mut out[..n], zip(a, b)) {
        *out = ((i64::from(a) * i64::from(b)) >> 31) as i32;
    }
}

#[inline(never)]
pub fn montgomery(out: &mut [i16], a: &[i16], b: &[i16], n: usize) {
    for (out, (&a, &b)) in zip(&mut out[..n], zip(a, b)) {
        *out = reduce(i32::from(a) * i32::from(b));
    }
}

#[inline(never)]
pub fn gray(out: &mut [u8], a: &[u8], _: &[u8], n: usize) {
    for (out, a) in zip(&mut out[..n], a.chunks_exact(3)) {
        *out = ((77 * u32::from(a[0]) + 150 * u32::from(a[1]) + 29 * u32::from(a[2])) >> 8) as u8;
    }
}

#[inline(never)]
pub fn sad(out: &mut [u32], a: &[u8], b: &[u8], n: usize) {
    out[0] = zip(&a[..n], b).map(|(a, &b)| u32::from(a.abs_diff(b))).sum();
}

#[inline(never)]
pub fn lookup(out: &mut [u8], a: &[u8], b: &[u8], n: usize) {
    let table = &b[..256];
    for (out, &a) in zip(&mut out[..n], a) {
        *out = table[usize::from(a)];
    }
}

#[inline(never)]
pub fn hash_mix(out: &mut [u32], a: &[u32], _: &[u32], n: usize) {
    for (out, &a) in zip(&mut out[..n], a) {
        *out = hash(a);
    }
}

#[inline(never)]
pub fn prefix_sum(out: &mut [u32], a: &[u32], b: &[u32], n: usize) {
    let mut sum = out[0];
    for (out, (a, &b)) in zip(&mut out[1..=n], zip(a, b)) {
        sum = sum.wrapping_add(a.wrapping_mul(b));
        *out = sum;
    }
}

#[inline(never)]
pub fn reverse_scale(out: &mut [f32], a: &[f32], _: &[f32], n: usize) {
    for (out, a) in zip(out, a[..n].iter().rev()) {
        *out = 0.5 * a + 1.0;
    }
}

#[inline(never)]
pub fn leaky_relu(out: &mut [f32], a: &[f32], _: &[f32], n: usize) {
    for (out, &a) in zip(&mut out[..n], a) {
        *out = if a > 0.0 { a } else { 0.1 * a };
    }
}
