//! Number formats, link compression and layouts, on seeded random input.

mod costs;
mod custom;
mod errors;
mod layouts;
mod rows8;
mod stochastic;

use proptest::{prelude::*, test_runner::RngSeed};
use quarkstream_field_formats::{
    format::{Format, Reals, Rounding},
    lane::{Lanes, Real},
};

type OneWord = Lanes<u32, 1>;

/// An array of the results of a generic function for every built-in format.
macro_rules! for_each_format {
    ($check:ident $arguments:tt) => {{
        use quarkstream_field_formats::format::*;
        [
            $check::<Double2> $arguments,
            $check::<Float4> $arguments,
            $check::<Float2> $arguments,
            $check::<Fixed30> $arguments,
            $check::<Fixed20> $arguments,
            $check::<Short4> $arguments,
            $check::<Short2> $arguments,
            $check::<Half8> $arguments,
            $check::<Bfloat8> $arguments,
            $check::<Char4> $arguments,
        ]
    }};
}
pub(crate) use for_each_format;

fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// Records of every length in use, with reals in [−1, 1]: zeros, both ends, and reals of all sizes.
fn unit_records() -> impl Strategy<Value = Vec<f64>> {
    let real = prop_oneof![
        12 => -1f64..=1.0,
        4 => (-1f64..=1.0, -60..0).prop_map(|(real, exponent)| real * 2f64.powi(exponent)),
        1 => prop::sample::select(vec![0.0, -0.0, 1.0, -1.0]),
    ];
    prop::sample::select(vec![8usize, 12, 18, 24, 56, 72])
        .prop_flat_map(move |length| prop::collection::vec(real.clone(), length))
}

#[inline(always)]
fn narrow<R: Real, const N: usize>(reals: Lanes<f64, N>) -> R::Lane<Lanes<u32, N>> {
    R::lane_from::<Lanes<u32, N>, _>(reals, |reals| reals.map(|real| real as f32), |reals| reals)
}

#[inline(always)]
fn widen<R: Real, const N: usize>(reals: R::Lane<Lanes<u32, N>>) -> Lanes<f64, N> {
    R::lane_into::<Lanes<u32, N>, _>(reals, |reals| reals.map(f64::from), |reals| reals)
}

/// The nearest reals that `F` computes with.
fn in_precision_of<F: Format>(reals: impl IntoIterator<Item = f64>) -> Vec<f64> {
    reals.into_iter().map(|real| F::Real::round_from(real).into()).collect()
}

/// Encodes as a back end does. Only a stochastic format looks at the key and the site.
fn encode<F: Format>(reals: &[f64], [key, site]: [u32; 2]) -> Vec<OneWord> {
    let lanes: Vec<_> = reals.iter().map(|&real| narrow::<F::Real, 1>(Lanes([real]))).collect();
    let mut rounding =
        if F::STOCHASTIC { Rounding::stochastic(Lanes([key]), Lanes([site])) } else { Rounding::nearest() };
    // Stale bits, none of which may survive.
    let mut words = vec![Lanes([u32::MAX]); F::words(reals.len())];
    F::encode(&lanes, &mut words, &mut rounding);
    words
}

fn decode<F: Format>(words: &[OneWord], length: usize) -> Vec<f64> {
    let one: Reals<F, OneWord> = narrow::<F::Real, 1>(Lanes([1.0]));
    let mut lanes = vec![one; length];
    let factor = F::decode(words, &mut lanes).unwrap_or(one);
    lanes.into_iter().map(|lane| widen::<F::Real, 1>(lane * factor).0[0]).collect()
}

fn round_trip<F: Format>(reals: &[f64], key_and_site: [u32; 2]) -> Vec<f64> {
    decode::<F>(&encode::<F>(reals, key_and_site), reals.len())
}

/// Asserts that each real comes back within `EPSILON` of the record's size, or not finite if that exceeds the range.
fn assert_within_epsilon<F: Format>(reals: &[f64], key_and_site: [u32; 2]) {
    let reals = in_precision_of::<F>(reals.iter().copied());
    let size = reals.iter().map(|real| real.abs()).fold(F::RANGE.0, f64::max);
    for (back, real) in round_trip::<F>(&reals, key_and_site).into_iter().zip(reals) {
        let accurate = (back - real).abs() <= F::EPSILON * size;
        let overflowed = size > F::RANGE.1 && !back.is_finite();
        assert!(accurate || overflowed, "{}: {real:e} came back as {back:e} in a record of size {size:e}", F::NAME);
    }
}
