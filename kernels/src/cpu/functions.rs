//! Elementary functions and random numbers on SIMD lanes. The C library's take one number at a time.
//!
//! The series are Taylor's, and long enough for an error of a few units in the last place.

use super::{Doubles, LANES};
use crate::Function;
use fearless_simd::prelude::*;
use field_formats::{lane::Lanes, unroll};
use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LOG2_E};

/// Constants in parts, each but the last with so few digits that its small multiples are exact.
const LN_2: [f64; 2] = [0.6931471803691238, 1.9082149292705877e-10];
const PI: [f64; 3] = [3.1415926534682512, 1.2154201012607932e-10, 4.044532497591901e-21];

/// Adding this rounds to an integer, and leaves it in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;
const FRACTION_BITS: u32 = 52;
const BIAS: u64 = 1023;

const INVERSE_FACTORIALS: [f64; 22] = {
    let (mut terms, mut factorial, mut n) = ([1.0; 22], 1.0, 1);
    while n < terms.len() {
        factorial *= n as f64;
        terms[n] = 1.0 / factorial;
        n += 1;
    }
    terms
};

/// Applies a function in place, to a whole number of registers.
#[inline(never)]
pub fn apply<S: Simd>(simd: S, function: Function, values: &mut [f64]) {
    let (exact, low, high): (fn(f64) -> f64, _, _) = match function {
        Function::Log => (f64::ln, f64::MIN_POSITIVE, f64::MAX),
        Function::Exp => (f64::exp, -700.0, 700.0),
        Function::Cos => (f64::cos, -1e5, 1e5),
        Function::Sin => (f64::sin, -1e5, 1e5),
    };
    simd.vectorize(
        #[inline(always)]
        || {
            for values in values.chunks_exact_mut(S::f64s::LEN) {
                let x = S::f64s::from_slice(simd, values);
                match function {
                    Function::Log => log::<S>(x),
                    Function::Exp => exp::<S>(x),
                    Function::Cos => sin::<S>(x, 0.5),
                    Function::Sin => sin::<S>(x, 0.0),
                }
                .store_slice(values);
                // Lane by lane, so that no result depends on the width of a register.
                if !(x.simd_ge(low) & x.simd_le(high)).all_true() {
                    let outside = values.iter_mut().zip(x.as_slice()).filter(|(_, x)| !(low..=high).contains(x));
                    outside.for_each(|(value, &x)| *value = exact(x));
                }
            }
        },
    );
}

/// `ln (2ⁿ m) = n ln 2 + 2 artanh ((m − 1) / (m + 1))`, with m between √½ and √2.
#[inline(always)]
fn log<S: Simd>(x: S::f64s) -> S::f64s {
    let biased = (x.to_bits() + (1f64.to_bits() - FRAC_1_SQRT_2.to_bits())) >> FRACTION_BITS;
    let m = S::f64s::from_bits(x.to_bits() - ((biased - BIAS) << FRACTION_BITS));
    let n = S::f64s::from_bits(biased + ROUNDER.to_bits()) - (ROUNDER + BIAS as f64);
    let ratio = (m - 1.0) / (m + 1.0);
    let mut series = S::f64s::splat(x.token(), 0.0);
    for power in (0..11).rev() {
        series = series.mul_add(ratio * ratio, 2.0 / f64::from(2 * power + 1));
    }
    n.mul_add(LN_2[0], series.mul_add(ratio, n * LN_2[1]))
}

/// `exp (n ln 2 + r) = 2ⁿ exp r`.
#[inline(always)]
fn exp<S: Simd>(x: S::f64s) -> S::f64s {
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let n = rounded - ROUNDER;
    let r = n.mul_add(-LN_2[1], n.mul_add(-LN_2[0], x));
    let mut series = S::f64s::splat(x.token(), 0.0);
    for power in (0..14).rev() {
        series = series.mul_add(r, INVERSE_FACTORIALS[power]);
    }
    series * S::f64s::from_bits((rounded.to_bits() + BIAS) << FRACTION_BITS)
}

/// `sin (x + phase π) = sin (n π + r) = (−1)ⁿ sin r`.
#[inline(always)]
fn sin<S: Simd>(x: S::f64s, phase: f64) -> S::f64s {
    let rounded = x.mul_add(FRAC_1_PI, phase) + ROUNDER;
    let turns = rounded - ROUNDER - phase;
    let r = turns.mul_add(-PI[2], turns.mul_add(-PI[1], turns.mul_add(-PI[0], x)));
    let mut series = S::f64s::splat(x.token(), 0.0);
    for power in (0..11).rev() {
        series = series.mul_add(-(r * r), INVERSE_FACTORIALS[2 * power + 1]);
    }
    S::f64s::from_bits((series * r).to_bits() ^ (rounded.to_bits() << 63))
}

/// See [`Site::uniform`](crate::Site::uniform). It fills a lane for each of the sites, which are whole registers.
#[inline(never)]
pub fn uniform<S: Simd>(simd: S, sites: &[u32], [layer, draw, sequence]: [u32; 3], key: [u32; 2]) -> [Doubles; 4] {
    simd.vectorize(
        #[inline(always)]
        || {
            let mut reals = [Lanes([0.0; LANES]); 4];
            for first in (0..sites.len()).step_by(S::u64s::LEN) {
                let site = S::u64s::from_fn(simd, |lane| sites[first + lane].into());
                let [layer, draw, sequence] =
                    unroll!(word in [layer, draw, sequence] => S::u64s::splat(simd, word.into()));
                for (reals, word) in reals.iter_mut().zip(philox::<S>([site, layer, draw, sequence], key)) {
                    let word = S::f64s::from_bits(word + ROUNDER.to_bits()) - ROUNDER;
                    ((word + 0.5) * (1.0 / (1u64 << 32) as f64)).store_slice(&mut reals.0[first..][..S::f64s::LEN]);
                }
            }
            reals
        },
    )
}

/// Philox 4×32 with ten rounds. Each word has a lane of 64 bits, which holds a whole product.
#[inline(always)]
fn philox<S: Simd>(mut counter: [S::u64s; 4], mut key: [u32; 2]) -> [S::u64s; 4] {
    const LOW: u64 = u32::MAX as u64;
    for _ in 0..10 {
        let (a, b) = ((counter[0] & LOW) * 0xd251_1f53, (counter[2] & LOW) * 0xcd9e_8d57);
        let [key0, key1] = [u64::from(key[0]), u64::from(key[1])];
        counter = [(b >> 32) ^ counter[1] ^ key0, b & LOW, (a >> 32) ^ counter[3] ^ key1, a & LOW];
        key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
    }
    counter
}
