//! Reading across ranks gives what one rank gives, and fails on all or none.

use crate::{jobs::*, samples::*, *};
use quarkstream_field_formats::{
    host::HostPart,
    ranks::{Communicator, Grid, Part, RankError, Ranks, Threads},
};

/// One, two, four and sixteen ranks, with each axis cut alone and with others.
const GRIDS: [&str; 9] =
    ["1x1x1x1", "2x1x1x1", "1x2x1x1", "1x1x2x1", "1x1x1x2", "1x1x4x1", "2x1x2x1", "1x2x1x2", "2x2x2x2"];

pub fn grids() -> [Grid; 9] {
    GRIDS.map(|grid| grid.parse().unwrap())
}

/// A field that fits all [`GRIDS`].
pub fn divisible_field() -> HostGauge {
    field([4, 4, 8, 12])
}

pub fn on_grid<T: Send>(grid: Grid, work: impl Fn(Ranks) -> T + Sync) -> Vec<T> {
    job(grid.0.volume(), |ranks| work(ranks.with_grid(grid)))
}

pub fn part_of(gauge: &HostGauge, ranks: &Ranks) -> HostPart {
    let part = ranks.part(gauge.dims().try_into().unwrap()).unwrap();
    let links = HostGauge::from_fn(part.local.dims(), |site, axis| *gauge.link(part.global(site), axis)).unwrap();
    HostPart { part, links }
}

#[track_caller]
pub fn assert_all_fail<T, E: ToString>(outcomes: Vec<Result<T, E>>, cause: &str) {
    for outcome in outcomes {
        let message = outcome.err().expect(cause).to_string();
        assert!(message.contains(cause), "{cause:?} is not in: {message}");
    }
}

/// Each rank must get its box of what `read_gauge` gives and the same findings to the bit, or the same message.
pub fn assert_parts_match_whole(bytes: &[u8], options: &ReadOptions, grid: Grid) {
    let file = saved(bytes);
    let whole = read_gauge(&file, options);
    on_grid(grid, |ranks| match (read_gauge_part(&file, options, &ranks), &whole) {
        (Ok(part), Ok(whole)) => {
            assert!(part.gauge == part_of(&whole.gauge, &ranks), "{} on {grid}", whole.format);
            assert_eq!(format!("{:?}", part.map(drop)), format!("{:?}", whole.clone().map(drop)));
        }
        (part, whole) => {
            assert_eq!(part.err().map(|it| it.to_string()), whole.as_ref().err().map(|it| it.to_string()), "{grid}")
        }
    });
}

#[test]
fn every_variant_on_every_grid() {
    for (.., bytes) in all_files(&divisible_field()) {
        assert!(read(&bytes, &STRICT).is_ok());
        grids().into_iter().for_each(|grid| assert_parts_match_whole(&bytes, &STRICT, grid));
    }
}

#[test]
fn boxes_of_several_blocks_and_three_ranks_along_an_axis() {
    let gauge = field([12, 6, 18, 12]);
    for bytes in [openqcd(&gauge), milc(&gauge, BIG_32), ildg(&gauge, BIG_64)] {
        for grid in ["3x1x1x1", "1x3x1x1", "1x1x3x1", "1x1x1x3"] {
            assert_parts_match_whole(&bytes, &STRICT, grid.parse().unwrap());
        }
    }
}

#[test]
fn damage_in_one_part_gives_every_rank_the_verdict_of_one() {
    let gauge = divisible_field();
    let damaged = |damage: fn(&mut [f64])| {
        let mut gauge = gauge.clone();
        // The later site lies on the earlier rank of some grids.
        for site in [[3, 3, 6, 7], [0, 0, 7, 7]] {
            let site = gauge.dims().index(site);
            damage(bytemuck::cast_slice_mut(&mut gauge.links_mut()[site]));
        }
        gauge
    };
    let mut files = vec![
        ildg(&damaged(|reals| reals[70] = f64::NAN), BIG_64),
        unguarded_ildg(&damaged(|reals| reals.fill(0.0))),
        unguarded_ildg(&damaged(|reals| reals[5] += 0.01)),
        replaced(&nersc(&gauge, BIG_64, 3), "PLAQUETTE = ", "PLAQUETTE = 0.5\nOLD = "),
        replaced(&nersc(&gauge, BIG_64, 3), "LINK_TRACE = ", "LINK_TRACE = 0.9\nOLD = "),
        flipped(&milc(&gauge, LITTLE_32), 84, 0),
    ];
    for (.., bytes) in all_files(&gauge) {
        files.extend([flipped(&bytes, bytes.len() / 16 * 8 + 6, 4), bytes[..bytes.len() / 2].into()]);
    }
    for bytes in files {
        assert!(read(&bytes, &STRICT).is_err());
        for grid in grids() {
            assert_parts_match_whole(&bytes, &STRICT, grid);
        }
        assert_parts_match_whole(&bytes, &LENIENT, grids()[8]);
    }
}

#[test]
fn options_and_second_readings_work_as_on_one_rank() {
    let gauge = divisible_field();
    let lone = record("ildg-binary-data", BIG_32.links(&gauge));
    for (bytes, options) in [
        (lone.clone(), STRICT),
        (lone, with_dims(gauge.dims())),
        (ddalphaamg(&gauge), with_dims("8x4x4x12".parse().unwrap())),
        (replaced(&nersc(&gauge, LITTLE_64, 2), "IEEE64LITTLE", "IEEE64"), STRICT),
    ] {
        assert_parts_match_whole(&bytes, &options, grids()[8]);
    }
}

#[test]
fn a_rank_needs_only_its_own_bytes() {
    let gauge = divisible_field();
    for grid in grids() {
        on_grid(grid, |ranks| {
            let mine = part_of(&gauge, &ranks);
            let mut bytes = milc(&gauge, BIG_32);
            for (index, site) in bytes[96..].chunks_mut(288).enumerate() {
                if mine.part.locate(gauge.dims().coordinates(index)).0 != ranks.rank() {
                    site.fill(0xff);
                }
            }
            assert_eq!(read_gauge_part(saved(&bytes), &STRICT, &ranks).unwrap().checksum.to_string(), "ok");
        });
    }
}

#[test]
fn ranks_must_see_the_same_file() {
    let gauge = divisible_field();
    let bytes = milc(&gauge, BIG_32);
    let (usual, folder) = (saved(&bytes), tempfile::tempdir().unwrap());
    let (shorter, other_date) = (saved(&bytes[..1000]), saved(&flipped(&bytes, 30, 0)));
    let (other_format, absent) = (saved(&ildg(&gauge, BIG_32)), folder.path().join("absent"));
    for (odd_path, cause) in [
        (shorter.path(), "1000 bytes"),
        (other_date.path(), "header hash"),
        (other_format.path(), "header hash"),
        (&absent, "No such file"),
    ] {
        for (odd_rank, cause) in [(0, cause), (2, cause), (3, "differ in the file that they see under this path")] {
            let path = |ranks: &Ranks| if ranks.rank() == odd_rank { odd_path } else { usual.path() };
            assert_all_fail(job(4, |ranks| read_gauge_part(path(&ranks), &STRICT, &ranks)), cause);
        }
    }
    for outcome in job(4, |ranks| read_gauge_part(&absent, &STRICT, &ranks)) {
        assert!(matches!(outcome.unwrap_err().kind, FileErrorKind::Io(_)));
    }
}

#[test]
fn ranks_must_have_the_same_options_and_grid() {
    let file = saved(&ildg(&divisible_field(), BIG_32));
    assert_all_fail(job(2, |ranks| read_gauge_part(&file, &[STRICT, LENIENT][ranks.rank()], &ranks)), "options");
    for (choices, cause) in [([1, 2], "how they share the lattice"), ([1, 8], "is for 16 ranks")] {
        let with_grid = |ranks: Ranks| ranks.clone().with_grid(grids()[choices[ranks.rank()]]);
        assert_all_fail(job(2, |ranks| read_gauge_part(&file, &STRICT, &with_grid(ranks))), cause);
    }
}

#[test]
fn a_grid_that_misfits_is_refused_with_those_that_fit() {
    // openQCD and DDalphaAMG swap x and z, so each grid here fits just one reading of their header.
    let gauge = field([2, 2, 4, 2]);
    for (.., bytes) in all_files(&gauge) {
        let file = saved(&bytes);
        let outcomes = on_grid(grids()[1], |ranks| read_gauge_part(&file, &STRICT, &ranks));
        assert_all_fail(outcomes, "does not divide the 2x2x4x2 lattice into even extents; grids that fit: 1x1x2x1");
        assert_all_fail(job(3, |ranks| read_gauge_part(&file, &STRICT, &ranks)), " on 2");
        assert_parts_match_whole(&bytes, &STRICT, grids()[3]);
        assert_parts_match_whole(&flipped(&bytes, bytes.len() / 16 * 8 + 6, 4), &STRICT, grids()[3]);
    }
    let odd = saved(&ildg(&field([4, 3, 4, 4]), BIG_32));
    assert_all_fail(job(2, |ranks| read_gauge_part(&odd, &STRICT, &ranks)), "the y extent is 3");
}

/// A rank that claims to be one of so many on its machine.
pub struct OnNode(pub Threads, pub usize);

impl Communicator for OnNode {
    fn rank(&self) -> usize {
        self.0.rank()
    }

    fn size(&self) -> usize {
        self.0.size()
    }

    fn on_node(&self) -> (usize, usize) {
        (0, self.1)
    }

    fn all_gather(&self, mine: &[u8]) -> Result<Vec<u8>, RankError> {
        self.0.all_gather(mine)
    }

    fn exchange(
        &self,
        sends: &[(usize, &[u8])],
        receives: &mut [(usize, &mut [u8])],
        meanwhile: &mut dyn FnMut(),
    ) -> Result<(), RankError> {
        self.0.exchange(sends, receives, meanwhile)
    }
}

#[test]
fn a_lack_of_memory_on_one_rank_reaches_all() {
    let file = saved(&openqcd(&divisible_field()));
    let group =
        Threads::group(4).into_iter().zip([1, 1 << 40, 1, 1]).map(|(rank, sharers)| OnNode(rank, sharers)).collect();
    assert_all_fail(job_on(group, |ranks| read_gauge_part(&file, &STRICT, &ranks)), "out of host memory");
}

#[test]
fn averages_of_parts_have_the_bits_of_the_whole() {
    let gauge = divisible_field();
    for grid in grids() {
        on_grid(grid, |ranks| {
            let ranks = ranks.with_loopback([true, false, false, true]);
            let mine = part_of(&gauge, &ranks);
            assert_eq!(
                [mine.plaquette(&ranks), mine.link_trace(&ranks)],
                [gauge.plaquette(), gauge.link_trace()].map(Ok)
            );
        });
    }
}

#[test]
fn averages_refuse_a_wrong_part_on_any_rank() {
    let gauge = divisible_field();
    let spoilt = |spoil: fn(&mut HostPart)| {
        job(2, |ranks| {
            let mut mine = part_of(&gauge, &ranks);
            if ranks.rank() == 1 {
                spoil(&mut mine);
            }
            mine.plaquette(&ranks)
        })
    };
    assert_all_fail(spoilt(|mine| mine.links = field([2; 4])), "2x2x2x2 links were given for a 4x4x8x6 part");
    assert_all_fail(spoilt(|mine| mine.part = mine.part.of_rank(0)), "is not the part of rank 1 of 2");
    assert_all_fail(spoilt(|mine| mine.part = Part::whole(mine.part.whole)), "is not the part of rank 1 of 2");
}
