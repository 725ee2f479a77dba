//! What a round trip through each format may change.

use crate::{assert_within_epsilon, decode, encode, for_each_format, round_trip, seeded, unit_records};
use half::{bf16, f16};
use proptest::prelude::*;
use quarkstream_field_formats::{
    format::{Bfloat8, Char4, Fixed20, Fixed30, Format, Half8, Rounding, Short4, Stochastic, Unit},
    lane::{Lanes, Precision, Real},
};

fn assert_bounds<F: Format>(unit: &[f64], scale: f64, noise: [u32; 2]) {
    let reals: Vec<_> = unit.iter().map(|real| real * scale).collect();
    assert_within_epsilon::<F>(&reals, noise);
    assert_within_epsilon::<Stochastic<F>>(&reals, noise);
}

/// Scales a record to the `place` between the smallest denormal and the largest number, and to the ends of the range.
fn assert_bounds_at_every_size<F: Format>(unit: &[f64], place: f64, noise: [u32; 2]) {
    let (low, high, largest) = match F::Real::PRECISION {
        Precision::F32 => (-149.0, 128.0, f64::from(f32::MAX)),
        Precision::F64 => (-1074.0, 1024.0, f64::MAX),
    };
    for scale in [(low + place * (high - low)).exp2(), 0.0, 1.0, F::RANGE.0, F::RANGE.1, largest] {
        assert_bounds::<F>(unit, scale, noise);
    }
    assert_bounds::<F::Links>(unit, 1.0, noise);
}

fn assert_not_hidden<F: Format>(reals: &[f64], at: usize, noise: [u32; 2]) {
    for back in [round_trip::<F>(reals, noise), round_trip::<Stochastic<F>>(reals, noise)] {
        assert!(!back[at].is_finite(), "{}", F::NAME);
        for (back, real) in back.iter().zip(reals) {
            assert!(!back.is_finite() || (back - real).abs() <= 2.0 * F::EPSILON, "{}", F::NAME);
        }
    }
}

fn assert_agrees_with_half(pair: [f32; 2]) {
    fn word<F: Format<Real = f32>>(pair: [f32; 2]) -> u32 {
        let mut words = [Lanes([0])];
        F::encode(&pair.map(|real| Lanes([real])), &mut words, &mut Rounding::nearest());
        words[0].0[0]
    }
    let join = |[low, high]: [u16; 2]| u32::from(low) | u32::from(high) << 16;
    assert_eq!(word::<Half8>(pair), join(pair.map(|real| f16::from_f32(real).to_bits())));
    assert_eq!(word::<Bfloat8>(pair), join(pair.map(|real| bf16::from_f32(real).to_bits())));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..seeded() })]

    #[test]
    fn errors_are_within_epsilon(unit in unit_records(), place in 0f64..1.0, noise: [u32; 2]) {
        for_each_format!(assert_bounds_at_every_size(&unit, place, noise));
    }

    #[test]
    fn no_format_hides_a_nan_or_an_infinity(
        mut reals in unit_records(),
        at: prop::sample::Index,
        bad in prop::sample::select(vec![f64::NAN, f64::from_bits(u64::MAX), f64::INFINITY, f64::NEG_INFINITY]),
        noise: [u32; 2],
    ) {
        let at = at.index(reals.len());
        reals[at] = bad;
        for_each_format!(assert_not_hidden(&reals, at, noise));
    }

    #[test]
    fn short_floats_encode_as_the_half_crate_does(bits: [u32; 2]) {
        assert_agrees_with_half(bits.map(f32::from_bits));
    }
}

#[test]
fn short_floats_break_ties_as_the_half_crate_does() {
    for high in 0..=0xffff_u32 {
        for low in [0, 1, 0x1000, 0x3000, 0x7fff, 0x8000, 0x8001, 0xffff] {
            assert_agrees_with_half([f32::from_bits(high << 16 | low), 1.0]);
        }
    }
}

#[test]
fn short_floats_decode_as_the_half_crate_does() {
    let same = |ours: Vec<f64>, theirs: [f64; 2]| {
        ours.iter().zip(theirs).all(|(a, b)| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan())
    };
    for low in 0..=u16::MAX {
        let (halves, word) = ([low, !low], [Lanes([u32::from(low) | u32::from(!low) << 16])]);
        assert!(same(decode::<Half8>(&word, 2), halves.map(|bits| f16::from_bits(bits).to_f64())));
        assert!(same(decode::<Bfloat8>(&word, 2), halves.map(|bits| bf16::from_bits(bits).to_f64())));
    }
}

#[test]
fn zeros_and_zero_words_decode_to_zeros() {
    fn check<F: Format>() {
        assert_eq!(round_trip::<F>(&[0.0; 24], [0, 0]), [0.0; 24], "{}", F::NAME);
        assert_eq!(decode::<F>(&vec![Lanes([0]); F::words(24)], 24), [0.0; 24], "{}", F::NAME);
    }
    for_each_format!(check());
}

#[test]
fn links_of_16_bits_and_more_keep_zero_and_one_exact() {
    let reals = [1.0, 0.0, -1.0, 0.0];
    assert_eq!(round_trip::<Unit<Short4>>(&reals, [0, 0]), reals);
    assert_eq!(round_trip::<Unit<Fixed20>>(&reals, [0, 0]), reals);
    assert_eq!(round_trip::<Unit<Fixed30>>(&reals, [0, 0]), reals);
}

#[test]
fn fixed_point_words_are_offset_integers_and_then_the_norm() {
    let words = |words: Vec<Lanes<u32, 1>>| words.iter().map(|word| word.0[0]).collect::<Vec<_>>();
    let record = |largest: f64| [largest, -largest, 0.0, 3.0];
    let one = 1f32.to_bits();
    assert_eq!(words(encode::<Char4>(&record(127.0), [0, 0])), [0x8380_01ff, one]);
    assert_eq!(words(encode::<Short4>(&record(32767.0), [0, 0])), [0x0001_ffff, 0x8003_8000, one]);
    assert_eq!(words(encode::<Fixed20>(&record(524287.0), [0, 0])), [0x001f_ffff, 0x3800_0000, 0x8000, one]);
}

#[test]
fn records_have_their_documented_sizes() {
    fn bytes<F: Format>() -> [usize; 4] {
        [F::words(24), F::Links::words(18), F::Links::words(12), F::Links::words(8)].map(|words| 4 * words)
    }
    let (single, short, half) = ([96, 72, 48, 32], [52, 36, 24, 16], [48, 36, 24, 16]);
    let (double, fixed30, fixed20, char) = ([192, 144, 96, 64], [96, 68, 48, 32], [64, 48, 32, 20], [28, 20, 12, 8]);
    assert_eq!(for_each_format!(bytes()), [double, single, single, fixed30, fixed20, short, short, half, half, char]);
}

#[test]
fn a_norm_spreads_a_nan_or_an_infinity_over_its_site() {
    for bad in [f64::NAN, f64::INFINITY] {
        for round_trip in [round_trip::<Short4>, round_trip::<Fixed30>] {
            assert!(round_trip(&[1.0, bad, 0.0, 2.0], [0, 0]).iter().all(|real| !real.is_finite()));
        }
    }
}
