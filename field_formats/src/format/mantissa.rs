//! What fixed point and rounding need to know about the bits of f32 and f64.

use crate::lane::{Lane, Real, Word};

/// A [`Real`] whose mantissa carries integers to and from words, in place of a conversion instruction.
pub trait Mantissa: Real {
    /// The number of bits after the binary point. From 2 to this power up, the last of them counts ones.
    const FRACTION_BITS: u32;

    /// The low word of 2^[`FRACTION_BITS`](Self::FRACTION_BITS).
    const INTEGER_BACKGROUND: u32;

    /// The largest reals of a record for which a norm and its reciprocal are both normal numbers.
    const NORM_RANGE: (f64, f64);

    /// The word that holds the end of the mantissa.
    fn low_word<W: Word>(real: Self::Lane<W>) -> W;

    /// 2^[`FRACTION_BITS`](Self::FRACTION_BITS), with its low word replaced.
    fn from_low_word<W: Word>(word: W) -> Self::Lane<W>;

    /// 1 + `word` / 2³², rounded down.
    fn one_plus_fraction<W: Word>(word: W) -> Self::Lane<W>;

    /// A one-word norm that divides `largest` into about `steps` steps and no more, and its reciprocal.
    fn norm<W: Word>(largest: Self::Lane<W>, steps: f64) -> (W, Self::Lane<W>);

    /// The value of such a norm.
    fn from_norm<W: Word>(word: W) -> Self::Lane<W>;
}

impl Mantissa for f32 {
    const FRACTION_BITS: u32 = 23;
    const INTEGER_BACKGROUND: u32 = 0x4b00_0000;
    const NORM_RANGE: (f64, f64) = (1e-30, f32::MAX as f64);

    #[inline(always)]
    fn low_word<W: Word>(real: W::F32) -> W {
        W::from_f32(real)
    }

    #[inline(always)]
    fn from_low_word<W: Word>(word: W) -> W::F32 {
        word.to_f32()
    }

    #[inline(always)]
    fn one_plus_fraction<W: Word>(word: W) -> W::F32 {
        word.funnel_right(word.bits(0x7f), 9).to_f32()
    }

    #[inline(always)]
    fn norm<W: Word>(largest: W::F32, steps: f64) -> (W, W::F32) {
        (W::from_f32(largest * largest.literal(1.0 / steps)), largest.literal(steps) / largest)
    }

    #[inline(always)]
    fn from_norm<W: Word>(word: W) -> W::F32 {
        word.to_f32()
    }
}

impl Mantissa for f64 {
    const FRACTION_BITS: u32 = 52;
    const INTEGER_BACKGROUND: u32 = 0;
    const NORM_RANGE: (f64, f64) = (1e-290, 1e308);

    #[inline(always)]
    fn low_word<W: Word>(real: W::F64) -> W {
        W::from_f64(real)[0]
    }

    #[inline(always)]
    fn from_low_word<W: Word>(word: W) -> W::F64 {
        W::to_f64([word, word.bits(0x4330_0000)])
    }

    #[inline(always)]
    fn one_plus_fraction<W: Word>(word: W) -> W::F64 {
        W::to_f64([word << 20, word.funnel_right(word.bits(0x3ff), 12)])
    }

    #[inline(always)]
    fn norm<W: Word>(largest: W::F64, steps: f64) -> (W, W::F64) {
        // The norm is the high word of an f64, and the margin makes up for the lost low word. It is a factor of its
        // own so that a record which rounding could take past `f64::MAX` always gets an infinite norm.
        let with_margin = largest * largest.literal(1.0 + 1.0 / f64::from(1 << 20));
        let [_, word] = W::from_f64(with_margin * largest.literal(1.0 / steps));
        (word, largest.literal(1.0) / Self::from_norm(word))
    }

    #[inline(always)]
    fn from_norm<W: Word>(word: W) -> W::F64 {
        W::to_f64([word.bits(0), word])
    }
}
