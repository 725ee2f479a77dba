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
            // Each block also reads the time slice ahead of it, so they are few and thick.
            Self::OddSites => slice_len(dims) * dims.extents()[TIME].div_ceil(2 * rayon::current_num_threads()),
        }
    }

    /// The groups that hold all links of a block of a region's sites, and perhaps others: boxes in the file, each with
    /// a range of its indices.
    pub fn groups_holding(self, region: Region, block: Range<usize>) -> Vec<(Region, Range<usize>)> {
        match self {
            Self::Lexicographic | Self::ReversedAxes => vec![(region, block)],
            Self::OddSites => {
                around_time_slices(region, block).map(|groups| (groups, 0..groups.local.volume())).collect()
            }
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
                let [a, b, c, d] = places_around_odd_site(region.whole, in_file);
                let place = |(site, axis)| (region.index(site), axis);
                [place(a), place(b), place(c), place(d)]
            }
        }
    }
}

fn slice_len(dims: Dims) -> usize {
    dims.volume() / dims.extents()[TIME]
}

/// Some time slices of a region and the layers just ahead of them, with z fastest. The link of an even site is
/// stored with the odd site at its far end.
fn around_time_slices(region: Region, block: Range<usize>) -> impl Iterator<Item = Region> {
    let slice = region.layers(TIME, block.start / slice_len(region.local), block.len() / slice_len(region.local));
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

    let behind = |axis| (dims.neighbour(site, Step::backward(axis)), axis);
    // Constant axes keep the coordinates in registers.
    match group % 2 {
        0 => [(site, TIME), behind(TIME), (site, 0), behind(0)],
        _ => [(site, 1), behind(1), (site, 2), behind(2)],
    }
}
