//! Layouts, on seeded random input.

use crate::seeded;
use proptest::prelude::*;
use quarkstream_field_formats::{
    geometry::{Lattice, Parity, Step},
    layout::{Interleave, Orbits, Place, SiteOrder, Warps},
};
use std::collections::HashSet;

fn lattices() -> impl Strategy<Value = Lattice> {
    [1..6usize, 1..6, 1..6, 1..6].prop_map(|halves| Lattice::new(halves.map(|half| 2 * half)).unwrap())
}

proptest! {
    #![proptest_config(seeded())]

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
