//! The kernels as loops over an index, where each access has its bounds check.

use crate::{clamp16, hash, reduce};

#[inline(never)]
pub fn saxpy(out: &mut [f32], a: &[f32], b: &[f32], n: usize) {
    for i in 0..n {
        out[i] = 1.5 * a[i] + b[i];
    }
}

#[inline(never)]
pub fn vmul(out: &mut [f32], a: &[f32], b: &[f32], n: usize) {
    for i in 0..n {
        out[i] = a[i] * b[i];
    }
}

#[inline(never)]
pub fn horner(out: &mut [f32], a: &[f32], _: &[f32], n: usize) {
    for i in 0..n {
        let x = a[i];
        out[i] = (((0.1 * x + 0.2) * x + 0.3) * x + 0.4) * x + 0.5;
    }
}

#[inline(never)]
pub fn cmul(out: &mut [f32], a: &[f32], b: &[f32], n: usize) {
    for i in 0..n {
        let (ar, ai, br, bi) = (a[2 * i], a[2 * i + 1], b[2 * i], b[2 * i + 1]);
        out[2 * i] = ar * br - ai * bi;
        out[2 * i + 1] = ar * bi + ai * br;
    }
}

#[inline(never)]
pub fn cmag2(out: &mut [f32], a: &[f32], _: &[f32], n: usize) {
    for i in 0..n {
        out[i] = a[2 * i] * a[2 * i] + a[2 * i + 1] * a[2 * i + 1];
    }
}

#[inline(never)]
pub fn dot(out: &mut [f32], a: &[f32], b: &[f32], n: usize) {
    let mut sum = 0.0;
    for i in 0..n {
        sum += a[i] * b[i];
    }
    out[0] = sum;
}

#[inline(never)]
pub fn distance(out: &mut [f32], a: &[f32], b: &[f32], n: usize) {
    let mut sum = 0.0;
    for i in 0..n {
        sum += (a[i] - b[i]) * (a[i] - b[i]);
    }
    out[0] = sum;
}

#[inline(never)]
pub fn fir4(out: &mut [f32], a: &[f32], b: &[f32], n: usize) {
    let (h0, h1, h2, h3) = (b[0], b[1], b[2], b[3]);
    for i in 0..n {
        out[i] = h0 * a[i] + h1 * a[i + 1] + h2 * a[i + 2] + h3 * a[i + 3];
    }
}

#[inline(never)]
pub fn biquad(out: &mut [f32], a: &[f32], _: &[f32], n: usize) {
    let (mut z1, mut z2) = (0.0, 0.0);
    for i in 0..n {
        let x = a[i];
        let y = 0.2 * x + z1;
        z1 = 0.4 * x + 0.3 * y + z2;
        z2 = 0.2 * x - 0.1 * y;
        out[i] = y;
    }
}

#[inline(never)]
pub fn butterfly(out: &mut [f32], a: &[f32], b: &[f32], n: usize) {
    for i in (0..4 * n).step_by(4) {
        let tr = a[i + 2] * b[i] - a[i + 3] * b[i + 1];
        let ti = a[i + 2] * b[i + 1] + a[i + 3] * b[i];
        out[i] = a[i] + tr;
        out[i + 1] = a[i + 1] + ti;
        out[i + 2] = a[i] - tr;
        out[i + 3] = a[i + 1] - ti;
    }
}

#[inline(never)]
pub fn dequantize(out: &mut [f32], a: &[i16], _: &[i16], n: usize) {
    for i in 0..n {
        out[i] = (i32::from(a[i]) - 7) as f32 * 0.01;
    }
}

#[inline(never)]
pub fn mul_q15(out: &mut [i16], a: &[i16], b: &[i16], n: usize) {
    for i in 0..n {
        out[i] = clamp16((i32::from(a[i]) * i32::from(b[i])) >> 15);
    }
}

#[inline(never)]
pub fn dot_q15(out: &mut [i32], a: &[i16], b: &[i16], n: usize) {
    let mut sum = 0_i32;
    for i in 0..n {
        sum = sum.wrapping_add(i32::from(a[i]) * i32::from(b[i]));
    }
    out[0] = sum;
}

#[inline(never)]
pub fn mul_q31(out: &mut [i32], a: &[i32], b: &[i32], n: usize) {
    for i in 0..n {
        out[i] = ((i64::from(a[i]) * i64::from(b[i])) >> 31) as i32;
    }
}

#[inline(never)]
pub fn montgomery(out: &mut [i16], a: &[i16], b: &[i16], n: usize) {
    for i in 0..n {
        out[i] = reduce(i32::from(a[i]) * i32::from(b[i]));
    }
}

#[inline(never)]
pub fn gray(out: &mut [u8], a: &[u8], _: &[u8], n: usize) {
    for i in 0..n {
        out[i] = ((77 * u32::from(a[3 * i]) + 150 * u32::from(a[3 * i + 1]) + 29 * u32::from(a[3 * i + 2])) >> 8) as u8;
    }
}

#[inline(never)]
pub fn sad(out: &mut [u32], a: &[u8], b: &[u8], n: usize) {
    let mut sum = 0;
    for i in 0..n {
        sum += u32::from(a[i].abs_diff(b[i]));
    }
    out[0] = sum;
}

#[inline(never)]
pub fn lookup(out: &mut [u8], a: &[u8], b: &[u8], n: usize) {
    let table = &b[..256];
    for i in 0..n {
        out[i] = table[usize::from(a[i])];
    }
}

#[inline(never)]
pub fn hash_mix(out: &mut [u32], a: &[u32], _: &[u32], n: usize) {
    for i in 0..n {
        out[i] = hash(a[i]);
    }
}

#[inline(never)]
pub fn prefix_sum(out: &mut [u32], a: &[u32], b: &[u32], n: usize) {
    for i in 0..n {
        out[i + 1] = out[i].wrapping_add(a[i].wrapping_mul(b[i]));
    }
}

#[inline(never)]
pub fn reverse_scale(out: &mut [f32], a: &[f32], _: &[f32], n: usize) {
    for i in 0..n {
        out[i] = 0.5 * a[n - 1 - i] + 1.0;
    }
}

#[inline(never)]
pub fn leaky_relu(out: &mut [f32], a: &[f32], _: &[f32], n: usize) {
    for i in 0..n {
        out[i] = if a[i] > 0.0 { a[i] } else { 0.1 * a[i] };
    }
}
