//! 16-bit fixed point.
//!
//! An integer q in [−32767, 32767] is stored as q + 2¹⁵. Adding 2²³ + 2¹⁵ to a float rounds it to an integer and
//! leaves exactly those bits at the bottom of its mantissa, and putting them back there undoes it. So neither direction
//! needs a conversion instruction, which a GPU runs at an eighth of the rate of an addition.

use super::Format;
use crate::lane::{Lane, Word};

const LARGEST: f64 = 32767.0;
const BIAS: f64 = (1 << 23 | 1 << 15) as f64;
const TWO_TO_THE_23: u32 = 0x4b00_0000;

/// Rounds `pair * factor` to integers and stores both in one word.
#[inline(always)]
fn pack<W: Word>(pair: [W::F32; 2], factor: W::F32) -> W {
    let bias = factor.literal(BIAS);
    W::from_f32(pair[0].mul_add(factor, bias)).pick_bytes(W::from_f32(pair[1].mul_add(factor, bias)), 0x5410)
}

/// The two integers in a word, each plus [`BIAS`].
#[inline(always)]
fn unpack<W: Word>(word: W) -> [W::F32; 2] {
    let exponent = word.bits(TWO_TO_THE_23);
    [word.pick_bytes(exponent, 0x7610).to_f32(), word.pick_bytes(exponent, 0x7632).to_f32()]
}

/// 16-bit fixed point with one f32 norm a site: 52 bytes a spinor.
///
/// Sites whose reals are all below 10⁻³⁰ keep an absolute error of 10⁻³⁰ [`EPSILON`](Format::EPSILON). A site that
/// holds a NaN or an infinity has no finite real afterwards.
#[derive(Clone, Copy, Debug)]
pub struct Short4;

impl Format for Short4 {
    const NAME: &'static str = "short4";
    const EPSILON: f64 = 0.51 / LARGEST;
    type Real = f32;
    type Links = UnitShort4;

    fn words(reals: usize) -> usize {
        reals / 2 + 1
    }

    #[inline(always)]
    fn encode<W: Word>(reals: &[W::F32], words: &mut [W]) {
        // Starting above zero keeps the division finite.
        let mut largest = reals[0].literal(1e-30);
        for real in reals {
            largest = largest.max(real.abs());
        }
        let factor = largest.literal(LARGEST) / largest;
        for (word, &pair) in words.iter_mut().zip(reals.as_chunks().0) {
            *word = pack(pair, factor);
        }
        words[reals.len() / 2] = W::from_f32(largest * largest.literal(1.0 / LARGEST));
    }

    #[inline(always)]
    fn decode<W: Word>(words: &[W], reals: &mut [W::F32]) -> Option<W::F32> {
        let norm = words[reals.len() / 2].to_f32();
        for (pair, &word) in reals.as_chunks_mut().0.iter_mut().zip(words) {
            let [re, im] = unpack(word);
            *pair = [re - re.literal(BIAS), im - im.literal(BIAS)];
        }
        Some(norm)
    }
}

/// 16-bit fixed point on [−1, 1], with no norm: how [`Short4`] stores links. Other values come back wrong.
#[derive(Clone, Copy, Debug)]
pub struct UnitShort4;

impl Format for UnitShort4 {
    const NAME: &'static str = Short4::NAME;
    const EPSILON: f64 = Short4::EPSILON;
    type Real = f32;
    type Links = Self;

    fn words(reals: usize) -> usize {
        reals / 2
    }

    #[inline(always)]
    fn encode<W: Word>(reals: &[W::F32], words: &mut [W]) {
        for (word, &pair) in words.iter_mut().zip(reals.as_chunks().0) {
            *word = pack(pair, reals[0].literal(LARGEST));
        }
    }

    #[inline(always)]
    fn decode<W: Word>(words: &[W], reals: &mut [W::F32]) -> Option<W::F32> {
        // 1/32767 as an f32. Its product with the bias is exact too, so one multiply-add removes the bias and scales.
        const STEP: f64 = 32769.0 / (1 << 30) as f64;
        for (pair, &word) in reals.as_chunks_mut().0.iter_mut().zip(words) {
            let [re, im] = unpack(word);
            let (step, offset) = (re.literal(STEP), re.literal(-BIAS * STEP));
            *pair = [re.mul_add(step, offset), im.mul_add(step, offset)];
        }
        None
    }
}
