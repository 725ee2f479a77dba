//! Formats defined outside the crate.

use crate::{assert_within_epsilon, seeded, stochastic::assert_unbiased, unit_records};
use proptest::prelude::*;
use quarkstream_field_formats::{
    format::{Format, Rounding, Stochastic, fixed},
    lane::{Lane, Word},
};

#[derive(Clone, Copy)]
struct Fixed<const BITS: u32>;

impl<const BITS: u32> fixed::FixedPoint for Fixed<BITS> {
    const NAME: &'static str = "fixed";
    const BITS: u32 = BITS;
    type Float = f32;
}

/// Whole thousandths of a real in [−1, 1], one to a word.
#[derive(Clone, Copy)]
struct Thousandths;

const BIAS: f64 = (3 << 22) as f64;

impl Format for Thousandths {
    const NAME: &'static str = "thousandths";
    const EPSILON: f64 = 0.51e-3;
    const RANGE: (f64, f64) = (1.0, 1.0);
    type Real = f32;
    type Links = Self;

    fn words(reals: usize) -> usize {
        reals
    }

    fn encode<W: Word>(reals: &[W::F32], words: &mut [W], rounding: &mut Rounding<W>) {
        for (word, &real) in words.iter_mut().zip(reals) {
            let biased = rounding.snap_to_integer(real * real.literal(1e3)) + real.literal(BIAS);
            *word = W::from_f32(biased - real.literal(BIAS));
        }
    }

    fn decode<W: Word>(words: &[W], reals: &mut [W::F32]) -> Option<W::F32> {
        for (real, word) in reals.iter_mut().zip(words) {
            *real = word.to_f32();
        }
        Some(reals[0].literal(1e-3))
    }
}

fn check<F: Format>(unit: &[f64], noise: [u32; 2]) {
    assert_within_epsilon::<F>(unit, noise);
    assert_within_epsilon::<F::Links>(unit, noise);
    assert_within_epsilon::<Stochastic<F>>(unit, noise);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn custom_formats_are_within_epsilon(unit in unit_records(), noise: [u32; 2]) {
        check::<Fixed<2>>(&unit, noise);
        check::<Fixed<5>>(&unit, noise);
        check::<Fixed<12>>(&unit, noise);
        check::<Fixed<21>>(&unit, noise);
        check::<Thousandths>(&unit, noise);
    }
}

#[test]
fn one_call_makes_a_custom_format_unbiased() {
    assert_unbiased::<Thousandths>(&[0.0003, -0.7776, 0.25, 0.9999], |site| [1, site]);
}
