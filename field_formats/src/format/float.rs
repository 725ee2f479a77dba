//! IEEE floating point, stored as it is.

use super::{Format, Rounding};
use crate::lane::Word;

/// f64, two to a 16-byte vector.
#[derive(Clone, Copy, Debug)]
pub struct Double2;

impl Format for Double2 {
    const NAME: &'static str = "double2";
    const EPSILON: f64 = f64::EPSILON / 2.0;
    type Real = f64;
    type Links = Self;

    fn words(reals: usize) -> usize {
        2 * reals
    }

    #[inline(always)]
    fn encode<W: Word>(reals: &[W::F64], words: &mut [W], _: &mut Rounding<W>) {
        for (halves, &real) in words.as_chunks_mut().0.iter_mut().zip(reals) {
            *halves = W::from_f64(real);
        }
    }

    #[inline(always)]
    fn decode<W: Word>(words: &[W], reals: &mut [W::F64]) -> Option<W::F64> {
        for (real, &halves) in reals.iter_mut().zip(words.as_chunks().0) {
            *real = W::to_f64(halves);
        }
        None
    }
}

/// f32, four to a 16-byte vector.
#[derive(Clone, Copy, Debug)]
pub struct Float4;

impl Format for Float4 {
    const NAME: &'static str = "float4";
    const EPSILON: f64 = f32::EPSILON as f64 / 2.0;
    type Real = f32;
    type Links = Self;

    fn words(reals: usize) -> usize {
        reals
    }

    #[inline(always)]
    fn encode<W: Word>(reals: &[W::F32], words: &mut [W], _: &mut Rounding<W>) {
        for (word, &real) in words.iter_mut().zip(reals) {
            *word = W::from_f32(real);
        }
    }

    #[inline(always)]
    fn decode<W: Word>(words: &[W], reals: &mut [W::F32]) -> Option<W::F32> {
        for (real, word) in reals.iter_mut().zip(words) {
            *real = word.to_f32();
        }
        None
    }
}

/// f32, two to an 8-byte vector.
#[derive(Clone, Copy, Debug)]
pub struct Float2;

impl Format for Float2 {
    const NAME: &'static str = "float2";
    const EPSILON: f64 = Float4::EPSILON;
    const VECTOR_WORDS: usize = 2;
    type Real = f32;
    type Links = Self;

    fn words(reals: usize) -> usize {
        Float4::words(reals)
    }

    #[inline(always)]
    fn encode<W: Word>(reals: &[W::F32], words: &mut [W], rounding: &mut Rounding<W>) {
        Float4::encode(reals, words, rounding);
    }

    #[inline(always)]
    fn decode<W: Word>(words: &[W], reals: &mut [W::F32]) -> Option<W::F32> {
        Float4::decode(words, reals)
    }
}
