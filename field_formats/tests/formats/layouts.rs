//! Layouts, on seeded random input.

use crate::seeded;
use proptest::prelude::*;
use quarkstream_field_formats::{
    geometry::{Lattice, Parity, Shift, Step},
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
    fn the_short_cuts_of_orbits_find_the_same_places(lattice in lattices(), start in any::<prop::sample::Index>()) {
        let order = Orbits::new(lattice);
        let blocks = start.index(order.blocks())..order.blocks();
        for parity in Parity::BOTH {
            for (block, first) in blocks.clone().zip(order.first_sites(parity, blocks.clone())) {
                prop_assert_eq!(first, order.first_site(parity, block));
                for step in Step::all() {
                    prop_assert_eq!(order.neighbour(first, block, step), order.place(lattice.neighbour(first, step)));
                }
                for (axis, lane) in (0..4).flat_map(|axis| (0..Orbits::LANES).map(move |lane| (axis, lane))) {
                    let (moved, extent) = (usize::from(order.moved_lanes(axis) >> lane & 1), lattice.extents()[axis]);
                    prop_assert_eq!(order.translate(first, lane, axis), (first[axis] + moved * extent / 2) % extent);
                }
            }
        }
    }

    #[test]
    fn a_shift_may_wrap_many_times(lattice in lattices(), site in any::<prop::sample::Index>(), shift: [i8; 5]) {
        let (order, site) = (Orbits::new(lattice), lattice.coordinates(site.index(lattice.volume())));
        prop_assert_eq!(order.shifted(site, Shift(shift)), order.place(lattice.shifted(site, Shift(shift))));
    }

    #[test]
    fn a_shift_knows_its_steps(steps in prop::collection::vec(0..8usize, 0..6), layers in -1..2i8) {
        let (mut shift, mut sums) = (Shift([0, 0, 0, 0, layers]), [0, 0, 0, 0, layers]);
        for step in steps.iter().map(|&index| Step::all()[index]) {
            shift = shift.then(step);
            sums[step.axis] += if step.forward { 1 } else { -1 };
        }
        prop_assert_eq!((shift.0, shift.is_odd(), shift.stays()), (sums, steps.len() % 2 == 1, sums[..4] == [0; 4]));
        prop_assert_eq!(shift.as_step(), Step::all().into_iter().find(|&step| Shift::from(step).0[..4] == sums[..4]));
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
