//! Stochastic rounding keeps the mean, and moves nothing that need not move.

use crate::{for_each_format, in_precision_of, round_trip, seeded, unit_records};
use proptest::prelude::*;
use quarkstream_field_formats::{
    format::{Bfloat8, Format, Half8, Rounding, Stochastic},
    lane::Lanes,
};

const DRAWS: u32 = 4096;

/// The spread of one draw is at most half a step, or `EPSILON`. Rounding to nearest misses this bound tenfold.
pub fn assert_unbiased<F: Format>(reals: &[f64], key_and_site: impl Fn(u32) -> [u32; 2]) {
    let reals = in_precision_of::<F>(reals.iter().copied());
    let mut error_sums = vec![0.0; reals.len()];
    for draw in 0..DRAWS {
        let back = round_trip::<Stochastic<F>>(&reals, key_and_site(draw));
        for ((sum, back), real) in error_sums.iter_mut().zip(back).zip(&reals) {
            *sum += back - real;
        }
    }
    let size = reals.iter().map(|real| real.abs()).fold(F::RANGE.0, f64::max);
    for sum in error_sums {
        assert!(sum.abs() <= 5.0 * F::EPSILON * size * f64::from(DRAWS).sqrt(), "{}: {sum:e}", F::NAME);
    }
}

fn assert_unbiased_over_keys_and_sites<F: Format>(unit: &[f64], fixed: u32) {
    // The second size is subnormal in fp16.
    for scale in [3.0, 1e-6] {
        let reals: Vec<_> = unit.iter().map(|real| real * scale).collect();
        assert_unbiased::<F>(&reals, |key| [key, fixed]);
        assert_unbiased::<F>(&reals, |site| [fixed, site]);
    }
}

fn assert_representable_records_stay<F: Format>(reals: &[f64], noise: [u32; 2]) {
    let stored = round_trip::<F>(reals, noise);
    // With a norm, a second trip can choose a slightly different one.
    if round_trip::<F>(&stored, noise) == stored {
        assert_eq!(round_trip::<Stochastic<F>>(&stored, noise), stored, "{}", F::NAME);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, max_shrink_iters: 0, ..seeded() })]

    #[test]
    fn the_mean_is_the_input(unit in unit_records(), fixed: u32) {
        for_each_format!(assert_unbiased_over_keys_and_sites(&unit, fixed));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, ..seeded() })]

    #[test]
    fn representable_records_stay(unit in unit_records(), scale in 1e-3..1e3, noise: [u32; 2]) {
        let reals: Vec<_> = unit.iter().map(|real| real * scale).collect();
        for_each_format!(assert_representable_records_stay(&reals, noise));
    }

    #[test]
    fn floats_overflow_only_where_nearest_does(excess in -0.01..0.01f64, noise: [u32; 2]) {
        fn check<F: Format>(excess: f64, noise: [u32; 2]) {
            let reals = [1.0, -1.0].map(|sign| sign * F::RANGE.1 * (1.0 + excess));
            let finite = |back: Vec<f64>| [back[0].is_finite(), back[1].is_finite()];
            assert_eq!(finite(round_trip::<Stochastic<F>>(&reals, noise)), finite(round_trip::<F>(&reals, noise)));
        }
        check::<Half8>(excess / 8.0, noise);
        check::<Bfloat8>(excess, noise);
    }
}

#[test]
fn the_largest_real_never_overflows_its_field() {
    fn check<F: Format>() {
        for site in 0..20_000 {
            let largest = 1.0 + f64::from(site) / 20_000.0;
            crate::assert_within_epsilon::<Stochastic<F>>(&[largest, -largest, largest, -largest], [0, site]);
        }
    }
    for_each_format!(check());
}

#[test]
fn noise_is_uncorrelated_between_keys_sites_and_reals() {
    let noise = |key: u32, site: u32, real: usize| {
        let mut rounding = Rounding::stochastic(Lanes([key]), Lanes([site]));
        f64::from(std::iter::from_fn(|| rounding.noise::<f32>()).nth(real).unwrap().0[0])
    };
    let pairs = || (0..256).flat_map(|key| (0..256).map(move |site| (key, site)));
    for (key_step, site_step, real) in [(1, 0, 0), (0, 1, 0), (1, 1, 0), (0, 0, 1), (0, 0, 2), (0, 1, 1)] {
        let product = |(key, site)| noise(key, site, 0) * noise(key + key_step, site + site_step, real);
        let sigmas = 12.0 * pairs().map(product).sum::<f64>() / 256.0;
        assert!(sigmas.abs() < 4.0, "{sigmas}");
    }
}
