//! Which grids fit a lattice, and the parts that they give.

use crate::{jobs::job, seeded};
use proptest::{prelude::*, sample::Index};
use quarkstream_field_formats::{
    geometry::{Dims, Lattice, Parity, Shift},
    ranks::{Grid, GridError, Part, Ranks},
};
use std::{
    array::from_fn,
    collections::HashSet,
    time::{Duration, Instant},
};

fn lattices() -> impl Strategy<Value = Lattice> {
    prop::array::uniform4(1..7_usize).prop_map(|cells| Lattice::new(cells.map(|n| 2 * n)).unwrap())
}

/// By trying every grid.
fn fitting(lattice: Lattice) -> Vec<Grid> {
    let grids = (0..lattice.volume()).map(|index| lattice.coordinates(index).map(|n| n + 1));
    let fits = |grid: &[usize; 4]| (0..4).all(|axis| lattice.extents()[axis].is_multiple_of(2 * grid[axis]));
    grids.filter(fits).map(|grid| Grid(Dims::new(grid).unwrap())).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn all_lists_just_the_grids_that_fit(lattice in lattices(), ranks in 0..25_usize, tried in lattices()) {
        let expected: HashSet<_> = fitting(lattice).into_iter().filter(|grid| grid.0.volume() == ranks).collect();
        let all = Grid::all(lattice, ranks);
        prop_assert_eq!((all.len(), &HashSet::from_iter(all.clone())), (expected.len(), &expected));
        prop_assert_eq!(Grid::best(lattice, ranks).ok(), all.first().copied());
        for grid in fitting(tried).into_iter().chain(all) {
            prop_assert_eq!(grid.require(lattice, ranks).is_ok(), expected.contains(&grid));
            prop_assert_eq!(grid.to_string().parse(), Ok(grid));
        }
    }

    #[test]
    fn an_error_lists_grids_for_these_or_the_nearest_ranks(lattice in lattices(), ranks in 0..50_usize) {
        let message = GridError { lattice, ranks, asked: None }.to_string();
        let listed = message.split_once("; grids that fit: ").unwrap().1.split(", ");
        let listed: Vec<Grid> = listed.map(|entry| entry.split(' ').next().unwrap().parse().unwrap()).collect();
        let fitting = fitting(lattice);
        prop_assert!(listed.iter().all(|grid| fitting.contains(grid)));
        let counts = || fitting.iter().map(|grid| grid.0.volume());
        let nearest = [counts().filter(|&n| n <= ranks).max(), counts().filter(|&n| n >= ranks).min()];
        let listed: HashSet<_> = listed.iter().map(|grid| grid.0.volume()).collect();
        prop_assert_eq!(listed, nearest.into_iter().flatten().collect());
    }

    #[test]
    fn parts_tile_the_lattice(lattice in lattices(), choice: Index, steps in prop::array::uniform4(-7..7_i8)) {
        let grids: Vec<_> = fitting(lattice).into_iter().filter(|grid| grid.0.volume() <= 24).collect();
        let grid = *choice.get(&grids);
        let parts = job(grid.0.volume(), |ranks| ranks.with_grid(grid).part(lattice).unwrap());
        prop_assert_eq!(parts.len() * parts[0].local.volume(), lattice.volume());
        for site in (0..lattice.volume()).map(|index| lattice.coordinates(index)) {
            let (rank, local) = parts[0].locate(site);
            prop_assert_eq!((parts[rank].global(local), Parity::of(local)), (site, Parity::of(site)));
        }
        for (rank, part) in parts.iter().enumerate() {
            prop_assert_eq!(parts[parts.len() - 1].of_rank(rank), *part);
            prop_assert_eq!(part.split, grid.0.extents().map(|cuts| cuts > 1));
            let shift = Shift(from_fn(|axis| steps.get(axis).map_or(0, |n| n * part.local.extents()[axis] as i8)));
            prop_assert_eq!(part.rank_at(steps.map(isize::from)), part.locate(lattice.shifted(part.origin, shift)).0);
        }
    }
}

#[test]
fn the_best_grid_cuts_long_and_late_axes() {
    let best = |lattice: &str, ranks| Grid::best(lattice.parse().unwrap(), ranks).unwrap().to_string();
    assert_eq!([best("8x8x8x8", 2), best("8x8x8x8", 4), best("64x8x8x8", 2)], ["1x1x1x2", "1x1x1x4", "2x1x1x1"]);
}

#[test]
fn messages_name_the_fault() {
    let lattice: Lattice = "4x2x2x8".parse().unwrap();
    let refusal = |grid: &str, ranks| grid.parse::<Grid>().unwrap().require(lattice, ranks).unwrap_err().to_string();
    assert_eq!(
        refusal("1x2x1x1", 2),
        "the grid 1x2x1x1 does not divide the 4x2x2x8 lattice into even extents; grids that fit: 1x1x1x2, 2x1x1x1"
    );
    assert_eq!(refusal("1x1x1x4", 8), "the grid 1x1x1x4 is for 4 ranks, and the job has 8; grids that fit: 2x1x1x4");
    assert_eq!(
        Grid::best(lattice, 3).unwrap_err().to_string(),
        "no grid of 3 ranks divides the 4x2x2x8 lattice into even extents; grids that fit: 1x1x1x2 on 2, 1x1x1x4 on 4"
    );
}

#[test]
fn a_million_ranks_take_no_time() {
    let start = Instant::now();
    for lattice in ["4x4x4x4", "192x192x192x288", "240x240x120x240", "2x2x2x268435456", "5040x5040x12x6"] {
        for ranks in [518_400, 720_720, 999_983, 1_000_000, 1 << 20, usize::MAX] {
            let message = GridError { lattice: lattice.parse().unwrap(), ranks, asked: None }.to_string();
            assert!(!message.ends_with("fit: "), "{message}");
        }
    }
    assert!(start.elapsed() < Duration::from_secs(2));
}

#[test]
fn a_lone_rank_holds_everything_and_may_loop_back() {
    let (lattice, looped) = ("2x4x6x8".parse().unwrap(), [true, false, false, true]);
    assert_eq!(Ranks::default().part(lattice), Ok(Part::whole(lattice)));
    let part = Ranks::default().with_loopback(looped).part(lattice).unwrap();
    assert_eq!((part.local, part.split, part.rank_at([1, 0, 0, -1])), (lattice, looped, 0));
}
