//! The order of the sites in another program's array.

use super::OrderError;
use crate::geometry::{Coordinates, Lattice, Parity, Sites};
use std::sync::Arc;

/// The order of the sites of a box. An array of one parity keeps the order that its sites have among all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Numbering {
    /// `x + Lx (y + Ly (z + Lz t))`.
    Lexicographic,
    /// The even sites, then the odd ones, each in lexicographic order.
    EvenOdd,
    /// The odd sites, then the even ones.
    OddEven,
    /// `z + Lz (y + Ly (x + Lx t))`.
    ZFastest,
    /// The place of each site, listed by [`Self::ZFastest`]. Even sites take the first half of the places.
    Table(Arc<[u32]>),
}

impl Numbering {
    /// The place of a site in an array of `sites`.
    pub(super) fn index(&self, local: Lattice, sites: Sites, site: Coordinates) -> usize {
        let (half, parity) = (local.volume() / 2, Parity::of(site) as usize);
        let among_all = match self {
            Self::Lexicographic => local.index(site),
            Self::EvenOdd => parity * half + local.index(site) / 2,
            Self::OddEven => (1 - parity) * half + local.index(site) / 2,
            Self::ZFastest => z_fastest(local, site),
            Self::Table(table) => table[z_fastest(local, site)] as usize,
        };
        match self {
            _ if sites == Sites::All => among_all,
            Self::Lexicographic | Self::ZFastest => among_all / 2,
            Self::EvenOdd | Self::OddEven | Self::Table(_) => among_all % half,
        }
    }

    pub(super) fn validate(&self, local: Lattice) -> Result<(), OrderError> {
        let (Self::Table(table), sites) = (self, local.volume()) else { return Ok(()) };
        if table.len() != sites {
            return Err(OrderError::TableLength { entries: table.len(), sites });
        }
        let in_its_half = |site| self.index(local, Sites::All, site) / (sites / 2) == Parity::of(site) as usize;
        let valid = (0..sites).map(|index| local.coordinates(index)).all(in_its_half);
        if valid && are_distinct(table.iter().copied(), sites) { Ok(()) } else { Err(OrderError::NotAPermutation) }
    }
}

fn z_fastest(local: Lattice, [x, y, z, t]: Coordinates) -> usize {
    let [lx, ly, lz, _] = local.extents();
    z + lz * (y + ly * (x + lx * t))
}

/// Whether all places are below `count`, and none comes twice.
pub(super) fn are_distinct(mut places: impl Iterator<Item = u32>, count: usize) -> bool {
    let mut taken = vec![false; count];
    places.all(|place| taken.get_mut(place as usize).is_some_and(|taken| !std::mem::replace(taken, true)))
}
