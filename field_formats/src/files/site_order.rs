//! Which link of the lattice each stored link is. In every order a file is one *group* of four links per site.

use crate::{
    geometry::{Coordinates, Dims, Parity, Step, TIME},
    ranks::Region,
};
use std::{array::from_fn, ops::Range};

/// The axes of [`SiteOrder::OddSites`], from the fastest.
pub const Z_FASTEST: [usize; 4] = [2, 1, 0, TIME];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteOrder {
    /// x fastest; a group is a site's links along x, y, z and t.
    Lexicographic,
    /// x fastest; a group is a site's links along t, z, y and x.
    ReversedAxes,
    /// z fastest, odd sites only. Two groups hold the links that leave and reach a site along t, x, y and z.
    /// All extents are even. Each group is read twice, so this order cannot carry a checksum.
    OddSites,
}

impl SiteOrder {
    /// The number of consecutive sites that are best filled together.
    pub fn block_len(self, dims: Dims) -> usize {
        match self {
            Self::Lexicographic | Self::ReversedAxes => 4096,
            Self::OddSites => dims.volume() / dims.extents()[TIME],
        }
    }

    /// The groups that hold all links of a block of a region's sites, and perhaps others: boxes in the file, each with
    /// a range of its indices.
    pub fn groups_holding(self, region: Region, block: Range<usize>) -> Vec<(Region, Range<usize>)> {
        match self {
            Self::Lexicographic | Self::ReversedAxes => vec![(region, block)],
            Self::OddSites => around_time_slice(region, block.start / block.len())
                .map(|groups| (groups, 0..groups.local.volume()))
                .collect(),
        }
    }

    /// For each link of a group, the index of its site in the region, if it lies there, and its axis. The group is
    /// known by its index in the file and in its box from [`Self::groups_holding`].
    #[inline]
    pub fn places(self, region: Region, in_file: usize, in_box: usize) -> [(Option<usize>, usize); 4] {
        match self {
            Self::Lexicographic => from_fn(|slot| (Some(in_box), slot)),
            Self::ReversedAxes => from_fn(|slot| (Some(in_box), 3 - slot)),
            Self::OddSites => {
                places_around_odd_site(region.whole, in_file).map(|(site, axis)| (region.index(site), axis))
            }
        }
    }
}

/// A time slice of a region and the layers just ahead of it, with z fastest. The link of an even site is stored with
/// the odd site at its far end.
fn around_time_slice(region: Region, time: usize) -> impl Iterator<Item = Region> {
    let slice = region.layers(TIME, time, 1);
    // Along z the two groups of an odd site take up the places of two sites.
    let ahead = move |axis| slice.layers(axis, slice.local.extents()[axis], if axis == 2 { 2 } else { 1 });
    let faces = (0..4).filter(move |&axis| slice.is_cut(axis)).map(ahead);
    [slice].into_iter().chain(faces).map(|sites| sites.with_axes(Z_FASTEST))
}

/// The site and axis of each link of a group in [`SiteOrder::OddSites`].
#[inline]
pub fn places_around_odd_site(dims: Dims, group: usize) -> [(Coordinates, usize); 4] {
    // Of two sites that follow each other along z, exactly one is odd.
    let ([lx, ly, lz, _], pair) = (dims.extents(), group & !1);
    let mut site = [pair / (lz * ly) % lx, pair / lz % ly, pair % lz, pair / (lz * ly * lx)];
    site[2] += usize::from(Parity::of(site) == Parity::Even);

    let axes = [[TIME, 0], [1, 2]][group % 2];
    from_fn(|slot| {
        let axis = axes[slot / 2];
        let start = if slot % 2 == 0 { site } else { dims.neighbour(site, Step::backward(axis)) };
        (start, axis)
    })
}
