//! The site order on a GPU.

use super::{Place, SiteOrder};
use crate::geometry::{Coordinates, Lattice, Parity, TIME};

/// Lexicographic order, in blocks of one warp. Each time slice is padded to whole blocks, so that a sum over a block
/// belongs to one slice.
#[derive(Clone, Copy, Debug)]
pub struct Warps(pub Lattice);

impl Warps {
    /// The lanes in a block.
    pub const LANES: usize = 32;

    /// The sites of one parity in a time slice.
    pub fn slice_sites(self) -> usize {
        self.0.volume() / self.0.extents()[TIME] / 2
    }

    /// The blocks of one parity in a time slice.
    pub fn slice_blocks(self) -> usize {
        self.slice_sites().div_ceil(Self::LANES)
    }
}

impl SiteOrder for Warps {
    fn lanes(&self) -> usize {
        Self::LANES
    }

    fn blocks(&self) -> usize {
        self.slice_blocks() * self.0.extents()[TIME]
    }

    fn place(&self, [x, y, z, t]: Coordinates) -> Place {
        let in_slice = self.0.index([x, y, z, 0]) / 2;
        Place { block: t * self.slice_blocks() + in_slice / Self::LANES, lane: in_slice % Self::LANES }
    }

    fn site(&self, parity: Parity, Place { block, lane }: Place) -> Option<Coordinates> {
        let in_slice = block % self.slice_blocks() * Self::LANES + lane;
        (in_slice < self.slice_sites()).then(|| {
            let mut site = self.0.coordinates(2 * in_slice);
            site[TIME] = block / self.slice_blocks();
            site[0] += usize::from(Parity::of(site) != parity);
            site
        })
    }
}
