//! 16-bit floating point, one complex number to a word. There is no norm.

use super::{Format, Rounding};
use crate::{
    lane::{Lane, Word},
    unroll,
};
use half::{bf16, f16};

/// IEEE fp16, eight to a 16-byte vector: 48 bytes a spinor. Reals from 65520 up become infinite.
#[derive(Clone, Copy, Debug)]
pub struct Half8;

impl Format for Half8 {
    const NAME: &'static str = "half8";
    const EPSILON: f64 = f16::EPSILON.to_f64_const() / 2.0;
    const RANGE: (f64, f64) = (f16::MIN_POSITIVE.to_f64_const(), f16::MAX.to_f64_const());
    type Real = f32;
    type Links = Self;

    fn words(reals: usize) -> usize {
        reals / 2
    }

    // Bare conversions, here and in `decode`, let a back end that computes in fp16 cancel them.
    #[inline(always)]
    fn encode<W: Word>(reals: &[W::F32], words: &mut [W], rounding: &mut Rounding<W>) {
        for (word, &[re, im]) in words.iter_mut().zip(reals.as_chunks().0) {
            *word = W::from_halves(unroll!(real in [re, im] => rounding.snap_to_float(real, 5, 10)));
        }
    }

    #[inline(always)]
    fn decode<W: Word>(words: &[W], reals: &mut [W::F32]) -> Option<W::F32> {
        for (pair, word) in reals.as_chunks_mut().0.iter_mut().zip(words) {
            *pair = word.to_halves();
        }
        None
    }
}

/// bfloat16, the high half of an f32, eight to a 16-byte vector: 48 bytes a spinor.
#[derive(Clone, Copy, Debug)]
pub struct Bfloat8;

impl Format for Bfloat8 {
    const NAME: &'static str = "bfloat8";
    const EPSILON: f64 = bf16::EPSILON.to_f64_const() / 2.0;
    const RANGE: (f64, f64) = (bf16::MIN_POSITIVE.to_f64_const(), bf16::MAX.to_f64_const());
    type Real = f32;
    type Links = Self;

    fn words(reals: usize) -> usize {
        reals / 2
    }

    #[inline(always)]
    fn encode<W: Word>(reals: &[W::F32], words: &mut [W], rounding: &mut Rounding<W>) {
        for (word, &[re, im]) in words.iter_mut().zip(reals.as_chunks().0) {
            let [re, im] = unroll!(real in [re, im] => round_high_half::<W>(rounding.snap_to_float(real, 8, 7)));
            *word = re.pick_bytes(im, 0x7632);
        }
    }

    #[inline(always)]
    fn decode<W: Word>(words: &[W], reals: &mut [W::F32]) -> Option<W::F32> {
        for (pair, &word) in reals.as_chunks_mut().0.iter_mut().zip(words) {
            *pair = [(word << 16).to_f32(), (word & word.bits(0xffff_0000)).to_f32()];
        }
        None
    }
}

/// A word whose high half is the bfloat16 nearest to `real`, with ties to even.
#[inline(always)]
fn round_high_half<W: Word>(real: W::F32) -> W {
    let word = W::from_f32(real);
    let rounded = word.wrapping_add(word >> 16 & word.bits(1)).wrapping_add(word.bits(0x7fff));
    // Only a NaN fails the comparison. Rounding could carry its payload away, and leave an infinity or a zero.
    let quiet_nan = word | word.bits(0x0040_0000);
    W::from_f32(real.literal(-1.0).if_less(real.abs(), rounded.to_f32(), quiet_nan.to_f32()))
}
