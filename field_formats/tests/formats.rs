//! Number formats and layouts, on seeded random input.

use proptest::{prelude::*, test_runner::RngSeed};
use quarkstream_field_formats::{
    format::{Float4, Format, Short4, UnitShort4},
    geometry::{Lattice, Parity, Step},
    lane::Lanes,
    layout::{Interleave, Orbits, Place, SiteOrder, Warps},
};
use std::collections::HashSet;

fn round_trip<F: Format<Real = f32>>(reals: &[f32]) -> Vec<f32> {
    let mut lanes: Vec<_> = reals.iter().map(|&real| Lanes([real])).collect();
    let mut words = vec![Lanes([0u32]); F::words(reals.len())];
    F::encode(&lanes, &mut words);
    let factor = F::decode(&words, &mut lanes).unwrap_or(Lanes([1.0]));
    lanes.into_iter().map(|lane| (lane * factor).0[0]).collect()
}

fn worst_error<F: Format<Real = f32>>(reals: &[f32]) -> f64 {
    let errors =
        round_trip::<F>(reals).into_iter().zip(reals).map(|(back, &real)| (f64::from(back) - f64::from(real)).abs());
    errors.max_by(f64::total_cmp).unwrap()
}

fn lattices() -> impl Strategy<Value = Lattice> {
    [1..6usize, 1..6, 1..6, 1..6].prop_map(|halves| Lattice::new(halves.map(|half| 2 * half)).unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn errors_are_within_epsilon(unit in prop::collection::vec(-1f32..=1.0, 24), exponent in -149..127) {
        let reals: Vec<f32> = unit.iter().map(|&real| (f64::from(real) * 2f64.powi(exponent)) as f32).collect();
        let largest = reals.iter().map(|real| f64::from(real.abs())).fold(1e-30, f64::max);
        prop_assert_eq!(worst_error::<Float4>(&reals), 0.0);
        prop_assert!(worst_error::<Short4>(&reals) <= Short4::EPSILON * largest);
        prop_assert!(worst_error::<UnitShort4>(&unit) <= UnitShort4::EPSILON);
    }

    #[test]
    fn every_site_has_its_own_place(lattice in lattices()) {
        for order in [&Warps(lattice) as &dyn SiteOrder, &Orbits::new(lattice)] {
            for site in (0..lattice.volume()).map(|index| lattice.coordinates(index)) {
                let place = order.place(site);
                prop_assert!(place.block < order.blocks() && place.lane < order.lanes());
                prop_assert_eq!(order.site(Parity::of(site), place), Some(site));
            }
        }
        prop_assert_eq!(Orbits::new(lattice).blocks() * Orbits::LANES * 2, lattice.volume());
    }

    #[test]
    fn the_neighbours_of_an_orbit_are_an_orbit(lattice in lattices(), block in any::<prop::sample::Index>()) {
        let order = Orbits::new(lattice);
        let block = block.index(order.blocks());
        for (parity, step) in Parity::BOTH.into_iter().flat_map(|parity| Step::all().map(|step| (parity, step))) {
            let neighbour = |lane| order.place(lattice.neighbour(order.site(parity, Place { block, lane }).unwrap(), step));
            for lane in 0..Orbits::LANES {
                prop_assert_eq!(neighbour(lane), Place { lane: neighbour(0).lane ^ lane, ..neighbour(0) });
            }
        }
    }

    #[test]
    fn vectors_are_aligned_and_fill_their_block(words in 1..50usize, log_width in 0..3u32) {
        let interleave = Interleave { lanes: 32, words, vector_words: 1usize << log_width };
        let mut seen = HashSet::new();
        for (vector, lane) in interleave.vectors().flat_map(|vector| (0..32).map(move |lane| (vector, lane))) {
            let offset = interleave.offset(vector, lane);
            prop_assert_eq!(offset % vector.words, 0);
            seen.extend(offset..offset + vector.words);
        }
        prop_assert_eq!(seen, (0..interleave.block_words()).collect::<HashSet<_>>());
    }
}

#[test]
fn zero_and_one_are_exact() {
    assert_eq!(round_trip::<Short4>(&[0.0; 24]), [0.0; 24]);
    assert_eq!(round_trip::<UnitShort4>(&[1.0, 0.0, -1.0, 0.0]), [1.0, 0.0, -1.0, 0.0]);
}

#[test]
fn fixed_point_does_not_hide_a_nan_or_an_infinity() {
    for bad in [f32::NAN, f32::INFINITY] {
        assert!(round_trip::<Short4>(&[1.0, bad, 0.0, 2.0]).iter().all(|real| !real.is_finite()));
    }
}
