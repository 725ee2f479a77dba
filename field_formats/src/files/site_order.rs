//! Which link of the lattice each stored link is. In every order a file is one *group* of four links per site.

use crate::geometry::{Dims, Parity, Step, TIME};
use std::{array::from_fn, ops::Range};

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

    /// The runs of groups that hold all links of a block of sites, and perhaps others.
    pub fn groups_holding(self, dims: Dims, block: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        // The time links of a slice's even sites are stored with the next slice.
        let next = block.end % dims.volume();
        let next_slice = (self == Self::OddSites).then_some(next..next + block.len());
        [block].into_iter().chain(next_slice)
    }

    /// The site index and the axis of each link in a group.
    #[inline]
    pub fn places(self, dims: Dims, group: usize) -> [(usize, usize); 4] {
        match self {
            Self::Lexicographic => from_fn(|slot| (group, slot)),
            Self::ReversedAxes => from_fn(|slot| (group, 3 - slot)),
            Self::OddSites => places_around_odd_site(dims, group),
        }
    }
}

fn places_around_odd_site(dims: Dims, group: usize) -> [(usize, usize); 4] {
    // Of two sites that follow each other along z, exactly one is odd.
    let ([lx, ly, lz, _], pair) = (dims.extents(), group & !1);
    let mut site = [pair / (lz * ly) % lx, pair / lz % ly, pair % lz, pair / (lz * ly * lx)];
    site[2] += usize::from(Parity::of(site) == Parity::Even);

    let axes = [[TIME, 0], [1, 2]][group % 2];
    from_fn(|slot| {
        let axis = axes[slot / 2];
        let start = if slot % 2 == 0 { site } else { dims.neighbour(site, Step::backward(axis)) };
        (dims.index(start), axis)
    })
}
