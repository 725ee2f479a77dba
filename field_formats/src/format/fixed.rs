//! Fixed point of any width.
//!
//! In 16 bits, an integer q in [−32767, 32767] is stored as q + 2¹⁵. Adding 2²³ + 2¹⁵ to an f32 rounds it to an integer
//! and leaves exactly those bits at the bottom of its mantissa, and putting them back there undoes it. So neither
//! direction needs a conversion instruction, which a GPU runs at an eighth of the rate of an addition.

use super::{Format, Mantissa, Reals, Rounding, bit_fields};
use crate::{
    lane::{Lane, Word},
    unroll,
};

/// Makes a type a [`Format`]: integers packed end to end, then one word for the norm that multiplies them.
///
/// A record that holds a NaN or an infinity has no finite real afterwards.
pub trait FixedPoint: Copy + 'static {
    /// See [`Format::NAME`].
    const NAME: &'static str;

    /// The width of an integer: from 2 bits to 21 in f32, and to 31 in f64.
    const BITS: u32;

    /// See [`Format::VECTOR_WORDS`].
    const VECTOR_WORDS: usize = 4;

    /// See [`Format::Real`].
    type Float: Mantissa;
}

/// 16-bit fixed point with one f32 norm a site: 52 bytes a spinor.
#[derive(Clone, Copy, Debug)]
pub struct Short4;

impl FixedPoint for Short4 {
    const NAME: &'static str = "short4";
    const BITS: u32 = 16;
    type Float = f32;
}

/// The words of [`Short4`], moved 4 bytes at a time.
#[derive(Clone, Copy, Debug)]
pub struct Short2;

impl FixedPoint for Short2 {
    const NAME: &'static str = "short2";
    const BITS: u32 = 16;
    const VECTOR_WORDS: usize = 1;
    type Float = f32;
}

/// 8-bit fixed point with one f32 norm a site: 28 bytes a spinor.
#[derive(Clone, Copy, Debug)]
pub struct Char4;

impl FixedPoint for Char4 {
    const NAME: &'static str = "char4";
    const BITS: u32 = 8;
    type Float = f32;
}

/// 20-bit fixed point with one f32 norm a site: 64 bytes a spinor.
#[derive(Clone, Copy, Debug)]
pub struct Fixed20;

impl FixedPoint for Fixed20 {
    const NAME: &'static str = "fixed20";
    const BITS: u32 = 20;
    type Float = f32;
}

/// 30-bit fixed point with one norm a site, computed with in f64: 96 bytes a spinor.
#[derive(Clone, Copy, Debug)]
pub struct Fixed30;

impl FixedPoint for Fixed30 {
    const NAME: &'static str = "fixed30";
    const BITS: u32 = 30;
    type Float = f64;
}

impl<F: FixedPoint> Format for F {
    const NAME: &'static str = <F as FixedPoint>::NAME;
    const EPSILON: f64 = Unit::<F>::EPSILON;
    const RANGE: (f64, f64) = F::Float::NORM_RANGE;
    const VECTOR_WORDS: usize = <F as FixedPoint>::VECTOR_WORDS;
    type Real = F::Float;
    type Links = Unit<F>;

    fn words(reals: usize) -> usize {
        Unit::<F>::words(reals) + 1
    }

    #[inline(always)]
    fn encode<W: Word>(reals: &[Reals<F, W>], words: &mut [W], rounding: &mut Rounding<W>) {
        // Starting above zero keeps the division finite.
        let mut largest = reals[0].literal(Self::RANGE.0);
        for real in reals {
            largest = largest.max(real.abs());
        }
        let (norm, factor) = F::Float::norm::<W>(largest, Unit::<F>::LARGEST);
        Unit::<F>::pack(reals, F::Float::from_norm(norm), factor, words, rounding);
        words[Unit::<F>::words(reals.len())] = norm;
    }

    #[inline(always)]
    fn decode<W: Word>(words: &[W], reals: &mut [Reals<F, W>]) -> Option<Reals<F, W>> {
        let norm = F::Float::from_norm(words[Unit::<F>::words(reals.len())]);
        let bias = norm.literal(Unit::<F>::BIAS);
        for (index, pair) in reals.as_chunks_mut().0.iter_mut().enumerate() {
            *pair = unroll!(part in [0, 1] => Unit::<F>::biased_integer(words, 2 * index + part) - bias);
        }
        Some(norm)
    }
}

/// The integers of `F` on [−1, 1], with no norm: how `F` stores links. Other values come back wrong.
///
/// Its error is absolute, so its [`RANGE`](Format::RANGE) is from 1 to 1.
#[derive(Clone, Copy, Debug)]
pub struct Unit<F>(pub F);

impl<F: FixedPoint> Unit<F> {
    /// What is stored for zero.
    const OFFSET: f64 = {
        assert!(2 <= F::BITS && F::BITS < 32 && F::BITS + 2 <= F::Float::FRACTION_BITS, "unsupported integer width");
        (1u32 << (F::BITS - 1)) as f64
    };
    const LARGEST: f64 = Self::OFFSET - 1.0;
    const FIRST_INTEGER: f64 = (1u64 << F::Float::FRACTION_BITS) as f64;
    const BIAS: f64 = Self::FIRST_INTEGER + Self::OFFSET;

    /// Nearly 1 / `LARGEST`, in so few digits that its product with the bias is exact.
    const STEP: f64 = (Self::OFFSET + 1.0) / (Self::OFFSET * Self::OFFSET);

    /// Stores each real as a multiple of `step`, whose reciprocal is `factor`.
    #[inline(always)]
    fn pack<W: Word>(
        reals: &[Reals<F, W>],
        step: Reals<F, W>,
        factor: Reals<F, W>,
        words: &mut [W],
        rounding: &mut Rounding<W>,
    ) {
        // Going by pairs makes the places of 16-bit fields constants, even if the loop is not unrolled.
        for (index, pair) in reals.as_chunks::<2>().0.iter().enumerate() {
            let [re, im] = unroll!(part in [0, 1] => Self::round(pair[part], step, factor, rounding));
            bit_fields::write(words, 2 * index, F::BITS, F::Float::low_word(re));
            bit_fields::write(words, 2 * index + 1, F::BITS, F::Float::low_word(im));
        }
    }

    /// The number of steps in `real`, plus the bias.
    #[inline(always)]
    fn round<W: Word>(
        real: Reals<F, W>,
        step: Reals<F, W>,
        factor: Reals<F, W>,
        rounding: &mut Rounding<W>,
    ) -> Reals<F, W> {
        let bias = real.literal(Self::BIAS);
        let nearest = real.mul_add(factor, bias);
        let Some(noise) = rounding.noise::<F::Float>() else { return nearest };

        // Measured from what a decode gives, the remainder of a representable real is exactly zero.
        let remainder = real - (nearest - bias) * step;
        let random = nearest + remainder.mul_add(factor, noise);
        // The norm is rounded, so the largest real can lie a hair beyond the last integer.
        (random - bias).abs().if_less(real.literal(Self::OFFSET), random, nearest)
    }

    /// Integer number `index` of a record, plus the bias.
    #[inline(always)]
    fn biased_integer<W: Word>(words: &[W], index: usize) -> Reals<F, W> {
        F::Float::from_low_word(bit_fields::read(words, index, F::BITS, F::Float::INTEGER_BACKGROUND))
    }
}

impl<F: FixedPoint> Format for Unit<F> {
    const NAME: &'static str = <F as FixedPoint>::NAME;
    // Half a step, and room for the roundings of the norm, of its reciprocal and of the product with it.
    const EPSILON: f64 = (0.51 / Self::LARGEST).max(0.5 / Self::LARGEST + 1.6 / Self::FIRST_INTEGER);
    const RANGE: (f64, f64) = (1.0, 1.0);
    const VECTOR_WORDS: usize = <F as FixedPoint>::VECTOR_WORDS;
    type Real = F::Float;
    type Links = Self;

    fn words(reals: usize) -> usize {
        (reals * F::BITS as usize).div_ceil(32)
    }

    #[inline(always)]
    fn encode<W: Word>(reals: &[Reals<F, W>], words: &mut [W], rounding: &mut Rounding<W>) {
        Self::pack(reals, reals[0].literal(Self::STEP), reals[0].literal(1.0 / Self::STEP), words, rounding);
    }

    #[inline(always)]
    fn decode<W: Word>(words: &[W], reals: &mut [Reals<F, W>]) -> Option<Reals<F, W>> {
        for (index, pair) in reals.as_chunks_mut().0.iter_mut().enumerate() {
            *pair = unroll!(part in [0, 1] => {
                // One multiply-add both removes the bias and scales.
                let biased = Self::biased_integer(words, 2 * index + part);
                biased.mul_add(biased.literal(Self::STEP), biased.literal(-Self::BIAS * Self::STEP))
            });
        }
        None
    }
}
