//! Rounding to nearest, or at random without bias.

use super::{Format, Mantissa, Reals};
use crate::lane::{Lane, Word};

/// How an `encode` rounds.
///
/// A format always rounds to nearest, after passing each real through one of the `snap` methods. Under nearest rounding
/// they do nothing. Under stochastic rounding they move the real to one of the two representable values around it,
/// with the probabilities that keep its mean.
#[derive(Debug)]
pub struct Rounding<W> {
    stream: Option<W>,
}

impl<W: Word> Rounding<W> {
    /// Rounds to nearest, at no cost.
    #[inline(always)]
    pub fn nearest() -> Self {
        Self { stream: None }
    }

    /// Rounds at random. The noise depends only on `key`, which should change with every write, and `site`. Both may
    /// be plain counters.
    #[inline(always)]
    pub fn stochastic(key: W, site: W) -> Self {
        Self { stream: Some(scramble(scramble(key) ^ site)) }
    }

    /// Prepares `real`, of magnitude below 2²², for rounding to an integer.
    #[inline(always)]
    pub fn snap_to_integer(&mut self, real: W::F32) -> W::F32 {
        let Some(noise) = self.noise::<f32>() else { return real };
        // Adding noise to the real itself would round twice, and could move an integer.
        let bias = real.literal(f64::from(3 << 22));
        let nearest = real + bias;
        let remainder = real - (nearest - bias);
        nearest + (remainder + noise) - bias
    }

    /// Prepares `real` for rounding to an IEEE-like float with at most 8 exponent bits and 22 fraction bits.
    #[inline(always)]
    pub fn snap_to_float(&mut self, real: W::F32, exponent_bits: u32, fraction_bits: u32) -> W::F32 {
        let Some(random) = self.draw() else { return real };
        let top_exponent = (1 << (exponent_bits - 1)) - 1;
        let dropped_bits = f32::FRACTION_BITS - fraction_bits;

        // This scale makes the narrow float's subnormals those of f32, so that every value drops the same bits.
        let scale = power_of_two(top_exponent - 127);
        let jittered = W::from_f32(real * real.literal(scale)).wrapping_add(random >> (32 - dropped_bits));
        let snapped = (jittered & random.bits(u32::MAX << dropped_bits)).to_f32() * real.literal(1.0 / scale);

        let largest = (2.0 - power_of_two(-(fraction_bits as i32))) * power_of_two(top_exponent);
        real.abs().if_less(real.literal(largest), snapped, real)
    }

    /// Fresh noise, uniform and strictly between −½ and ½, or `None` when rounding to nearest.
    #[inline(always)]
    pub fn noise<R: Mantissa>(&mut self) -> Option<R::Lane<W>> {
        // Just under one, so that noise alone never makes a tie.
        const WIDTH: f64 = 1.0 - power_of_two(-22);
        let one_to_two = R::one_plus_fraction(self.draw()?);
        Some(one_to_two.mul_add(one_to_two.literal(WIDTH), one_to_two.literal(-1.5 * WIDTH)))
    }

    /// One step of a linear congruential generator, whose high bits are the random ones.
    #[inline(always)]
    fn draw(&mut self) -> Option<W> {
        let state = self.stream?;
        self.stream = Some(state.wrapping_mul(state.bits(747_796_405)).wrapping_add(state.bits(2_891_336_453)));
        self.stream
    }
}

/// The finaliser of MurmurHash3: a bijection in which every input bit affects every output bit.
#[inline(always)]
fn scramble<W: Word>(word: W) -> W {
    let word = (word ^ word >> 16).wrapping_mul(word.bits(0x85eb_ca6b));
    let word = (word ^ word >> 13).wrapping_mul(word.bits(0xc2b2_ae35));
    word ^ word >> 16
}

/// `powi` is not promised to be exact.
#[inline(always)]
const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// The format `F` with stochastic rounding, as in `Stochastic(Short4)`. Its links are rounded to nearest.
#[derive(Clone, Copy, Debug)]
pub struct Stochastic<F>(pub F);

impl<F: Format> Format for Stochastic<F> {
    const NAME: &'static str = F::NAME;
    const EPSILON: f64 = 2.0 * F::EPSILON;
    const RANGE: (f64, f64) = F::RANGE;
    const VECTOR_WORDS: usize = F::VECTOR_WORDS;
    const STOCHASTIC: bool = true;
    type Real = F::Real;
    type Links = F::Links;

    fn words(reals: usize) -> usize {
        F::words(reals)
    }

    #[inline(always)]
    fn encode<W: Word>(reals: &[Reals<F, W>], words: &mut [W], rounding: &mut Rounding<W>) {
        F::encode(reals, words, rounding);
    }

    #[inline(always)]
    fn decode<W: Word>(words: &[W], reals: &mut [Reals<F, W>]) -> Option<Reals<F, W>> {
        F::decode(words, reals)
    }
}
