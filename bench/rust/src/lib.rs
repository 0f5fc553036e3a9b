//! Ordinary DSP, ML and systems loops in safe Rust, each in the two ways that people write them.
#![no_std]

mod indexed;
mod zipped;

use core::hint::black_box;

/// Room for the kernels that take four items for each element.
const ROOM: usize = 4 * 256 + 8;

fn clamp16(value: i32) -> i16 {
    value.clamp(-32768, 32767) as i16
}

fn reduce(product: i32) -> i16 {
    let quotient = product.wrapping_mul(62209) as i16;
    (product.wrapping_sub(i32::from(quotient) * 3329) >> 16) as i16
}

fn hash(key: u32) -> u32 {
    let mixed = key.wrapping_mul(0x85eb_ca6b);
    let mixed = (mixed ^ mixed >> 13).wrapping_mul(0xc2b2_ae35);
    mixed ^ mixed >> 16
}

trait Item: Copy {
    fn of(random: u32) -> Self;
    fn bits(self) -> u32;
}

macro_rules! integer_items {
    ($($kind:ty)*) => {$(
        impl Item for $kind {
            fn of(random: u32) -> Self {
                random as $kind
            }
            fn bits(self) -> u32 {
                self as u32
            }
        }
    )*};
}
integer_items!(u8 i16 i32 u32);

impl Item for f32 {
    fn of(random: u32) -> Self {
        f32::from(random as i16) / 1024.0
    }
    fn bits(self) -> u32 {
        self.to_bits()
    }
}

fn items<T: Item>(seed: u32) -> [T; ROOM] {
    core::array::from_fn(|index| T::of(hash(seed + index as u32)))
}

/// Calls the kernel once, with nothing that the compiler could see through, and gives a checksum of its output.
#[inline(never)]
fn call<O: Item, I: Item>(kernel: fn(&mut [O], &[I], &[I], usize), n: usize) -> u32 {
    let mut out = items(1 << 16);
    black_box(kernel)(&mut out, &items(2 << 16), &items(3 << 16), n);
    out.iter().fold(0, |sum, item| hash(sum) ^ item.bits())
}

macro_rules! call_each {
    ($n:ident: $($kernel:ident)*) => {
        [$(call(indexed::$kernel, $n), call(zipped::$kernel, $n)),*]
    };
}

/// Runs each kernel on `n` elements, at most 256, and gives a checksum of all that they have written.
#[unsafe(no_mangle)]
pub extern "C" fn run_kernels(n: usize) -> u32 {
    let sums = call_each!(n: saxpy vmul horner cmul cmag2 dot distance fir4 biquad butterfly dequantize mul_q15 dot_q15
        mul_q31 montgomery gray sad lookup hash_mix prefix_sum reverse_scale leaky_relu);
    sums.iter().fold(0, |all, sum| hash(all) ^ sum)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
