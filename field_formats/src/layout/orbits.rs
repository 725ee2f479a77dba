//! The site order on a CPU.

use super::{Place, SiteOrder};
use crate::geometry::{Coordinates, Lattice, Parity};
use std::array::from_fn;

/// Blocks of eight sites that lie half a lattice apart, so that every lane is full on every even lattice.
///
/// Three axes are halved, one for each bit of the lane. Where half an extent is odd, that translation would change
/// parity, so it also moves half-way along the fourth, `whole` axis, which is chosen to have an odd half too.
/// Translations commute with steps: the neighbours of a block are one block, in which lane `l` finds its neighbour at
/// lane `l ^ k`, with `k` the lane of lane 0's neighbour. Away from the cuts `k` is zero.
#[derive(Clone, Copy, Debug)]
pub struct Orbits {
    extents: [usize; 4],
    whole: usize,
    halved: [usize; 3],
    /// Each lane's translation.
    shifts: [Coordinates; Self::LANES],
}

impl Orbits {
    /// The lanes in a block.
    pub const LANES: usize = 8;

    /// The order for a lattice.
    pub fn new(lattice: Lattice) -> Self {
        let extents = lattice.extents();
        let half = extents.map(|extent| extent / 2);
        let whole = half.iter().position(|half| half % 2 == 1).unwrap_or(0);
        let halved: [usize; 3] = from_fn(|bit| bit + usize::from(bit >= whole));
        let shifts = from_fn(|lane| {
            let mut shift = [0; 4];
            for (bit, axis) in halved.into_iter().enumerate() {
                shift[axis] = (lane >> bit & 1) * half[axis];
            }
            shift[whole] = Parity::of(shift) as usize * half[whole];
            shift
        });
        Self { extents, whole, halved, shifts }
    }

    /// The site in lane 0 of a block.
    #[inline]
    pub fn first_site(&self, parity: Parity, block: usize) -> Coordinates {
        let (mut site, mut rest) = ([0; 4], block);
        for axis in [self.whole, self.halved[0], self.halved[1], self.halved[2]] {
            site[axis] = rest % (self.extents[axis] / 2);
            rest /= self.extents[axis] / 2;
        }
        site[self.whole] *= 2;
        site[self.whole] += usize::from(Parity::of(site) != parity);
        site
    }

    /// One coordinate of the site that a lane's translation makes of `site`.
    #[inline]
    pub fn translate(&self, site: Coordinates, lane: usize, axis: usize) -> usize {
        let moved = site[axis] + self.shifts[lane][axis];
        if moved < self.extents[axis] { moved } else { moved - self.extents[axis] }
    }
}

impl SiteOrder for Orbits {
    fn lanes(&self) -> usize {
        Self::LANES
    }

    fn blocks(&self) -> usize {
        self.extents.iter().product::<usize>() / 2 / Self::LANES
    }

    #[inline]
    fn place(&self, site: Coordinates) -> Place {
        let half = |axis: usize| self.extents[axis] / 2;
        let lane = (0..3).map(|bit| usize::from(site[self.halved[bit]] >= half(self.halved[bit])) << bit).sum();
        // Each translation is its own inverse.
        let row = self.halved.iter().rev().fold(0, |row, &axis| row * half(axis) + self.translate(site, lane, axis));
        Place { block: row * half(self.whole) + self.translate(site, lane, self.whole) / 2, lane }
    }

    fn site(&self, parity: Parity, Place { block, lane }: Place) -> Option<Coordinates> {
        let first = self.first_site(parity, block);
        Some(from_fn(|axis| self.translate(first, lane, axis)))
    }
}
