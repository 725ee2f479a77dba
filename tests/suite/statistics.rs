//! Errors and effective masses.

use proptest::{prelude::*, test_runner::RngSeed};
use quarkstream::statistics::*;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_jackknife_of_a_mean_is_its_standard_error(values in prop::collection::vec(-1.0..1.0, 2..30), bin in 1usize..4) {
        let (count, mean) = (values.len() as f64, values.iter().sum::<f64>() / values.len() as f64);
        let error = (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count * (count - 1.0))).sqrt();
        // Repeated rows add nothing, once they share a bin.
        let rows: Vec<_> = values.iter().flat_map(|&value| vec![[value]; bin]).collect();
        let got = Jackknife::new(&rows, bin).unwrap().estimate(|row| row[0]);
        prop_assert!((got.value - mean).abs() < 1e-14 && (got.error - error).abs() < 1e-14);
    }

    #[test]
    fn one_state_gives_its_mass_at_every_time(mass in 0.01..5.0f64, half in 2usize..40) {
        let periodic: Vec<_> = (0..2 * half).map(|t| (mass * (t as f64 - half as f64)).cosh()).collect();
        let plain: Vec<_> = (0..2 * half).map(|t| (-mass * t as f64).exp()).collect();
        for t in 0..2 * half - 1 {
            prop_assert!((Decay::Periodic(2 * half).effective_mass(&periodic, t) - mass).abs() < 1e-11);
            prop_assert!((Decay::Exponential.effective_mass(&plain, t) - mass).abs() < 1e-12);
        }
    }
}

#[test]
fn what_has_no_value_is_not_given_one() {
    for correlator in [[1.0, 2.0], [1.0, -0.5], [-2.0, -1.0], [0.0, 0.0]] {
        assert!(Decay::Periodic(8).effective_mass(&correlator, 0).is_nan());
    }
    assert!(Decay::Exponential.effective_mass(&[2.0, 1.0], 1).is_nan());
    assert!(Jackknife::new(&[[1.0], [2.0], [4.0]], 2).unwrap().estimate(|row| row[0]).error.is_nan());
    assert!(Jackknife::new(&[vec![1.0], vec![]], 1).is_err() && Jackknife::new(&[[1.0]; 0], 1).is_err());
}

#[test]
fn a_plateau_weighs_by_the_errors() {
    let jackknife = Jackknife::new(&[[0.9, 1.8, f64::NAN], [1.1, 2.2, 1.0]], 1).unwrap();
    let (Estimate { value, error }, fitted) = jackknife.plateau(|row, t| row[t], 0..3);
    assert!((value - 1.2).abs() < 1e-14 && (error - 0.12).abs() < 1e-14 && fitted == [0, 1]);
}

#[test]
fn an_estimate_shows_two_digits_of_its_error() {
    for (value, error, text) in [
        (0.42134, 0.00571, "0.4213(57)"),
        (1.0, 0.0998, "1.00(10)"),
        (1.0, 0.25, "1.00(25)"),
        (12.34, 3.21, "12.3(3.2)"),
        (0.5, f64::NAN, "0.500000"),
        (f64::NAN, 1.0, "-"),
    ] {
        assert_eq!(Estimate { value, error }.to_string(), text);
    }
}
