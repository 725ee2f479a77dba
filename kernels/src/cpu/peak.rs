//! The arithmetic that defines a processor's peak.

use fearless_simd::{Level, prelude::*};
use field_formats::lane::Precision;
use std::hint::black_box;

/// Independent sums: enough to hide the latency of a multiply-add, and few enough for the registers.
const CHAINS: usize = if cfg!(target_arch = "aarch64") { 24 } else { 12 };

/// Does `rounds` rounds of multiply-adds in this processor's widest registers, on this thread, and returns their flops.
pub fn multiply_adds(precision: Precision, rounds: usize) -> f64 {
    fearless_simd::dispatch!(Level::new(), simd => of_precision(simd, precision, rounds))
}

#[inline(always)]
fn of_precision<S: Simd>(simd: S, precision: Precision, rounds: usize) -> f64 {
    match precision {
        Precision::F32 => chains(S::f32s::splat(simd, 0.5), rounds),
        Precision::F64 => chains(S::f64s::splat(simd, 0.5), rounds),
    }
}

#[inline(always)]
fn chains<S: Simd, R: SimdFloat<S>>(half: R, rounds: usize) -> f64 {
    let (mut sums, half) = black_box(([half; CHAINS], half));
    for _ in 0..rounds {
        for sum in &mut sums {
            *sum = sum.mul_add(half, half);
        }
    }
    black_box(sums);
    (2 * R::LEN * CHAINS) as f64 * rounds as f64
}
