//! The site order on a CPU.

use super::{Place, SiteOrder};
use crate::geometry::{Coordinates, Lattice, Parity, Shift, Step};
use std::{array::from_fn, ops::Range};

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
    /// For each axis, a bit for each lane that is translated along it.
    moved: [u8; 4],
    /// The blocks from one row of lane 0's sites to the next along each halved axis, and zero for the whole one.
    strides: [usize; 4],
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
        let shifts: [Coordinates; Self::LANES] = from_fn(|lane| {
            let mut shift = [0; 4];
            for (bit, axis) in halved.into_iter().enumerate() {
                shift[axis] = (lane >> bit & 1) * half[axis];
            }
            shift[whole] = Parity::of(shift) as usize * half[whole];
            shift
        });
        let moved = from_fn(|axis| (0..Self::LANES).map(|lane| u8::from(shifts[lane][axis] > 0) << lane).sum());
        let (mut strides, mut stride) = ([0; 4], half[whole]);
        for axis in halved {
            (strides[axis], stride) = (stride, stride * half[axis]);
        }
        Self { extents, whole, halved, shifts, moved, strides }
    }

    /// The axes in the order that blocks run through them, fastest first. Each spans half its extent in blocks.
    pub fn axes(&self) -> [usize; 4] {
        [self.whole, self.halved[0], self.halved[1], self.halved[2]]
    }

    /// The site in lane 0 of a block.
    #[inline]
    pub fn first_site(&self, parity: Parity, block: usize) -> Coordinates {
        let (mut site, mut rest) = ([0; 4], block);
        for axis in self.axes() {
            site[axis] = rest % (self.extents[axis] / 2);
            rest /= self.extents[axis] / 2;
        }
        site[self.whole] *= 2;
        site[self.whole] += usize::from(Parity::of(site) != parity);
        site
    }

    /// [`Self::first_site`] of consecutive blocks, with divisions only at the start of each row.
    #[inline]
    pub fn first_sites(&self, parity: Parity, blocks: Range<usize>) -> impl Iterator<Item = Coordinates> {
        let step: Coordinates = from_fn(|axis| 2 * usize::from(axis == self.whole));
        let (mut site, mut left_in_row) = ([0; 4], 0);
        blocks.map(move |block| {
            if left_in_row == 0 {
                site = self.first_site(parity, block);
                left_in_row = self.extents[self.whole] / 2 - block % (self.extents[self.whole] / 2);
            } else {
                site = from_fn(|axis| site[axis] + step[axis]);
            }
            left_in_row -= 1;
            site
        })
    }

    /// A bit for each lane whose site is half a lattice from lane 0's along an axis. The others share its coordinate.
    #[inline]
    pub fn moved_lanes(&self, axis: usize) -> u8 {
        self.moved[axis]
    }

    /// The place one step from `first`, the site in lane 0 of `block`. Away from the cuts that is an addition.
    #[inline(always)]
    pub fn neighbour(&self, first: Coordinates, block: usize, step: Step) -> Place {
        let (at, extent) = (first[step.axis], self.extents[step.axis]);
        let (to, stride) = (if step.forward { at + 1 } else { at.wrapping_sub(1) }, self.strides[step.axis]);
        if step.axis != self.whole && to < extent / 2 {
            Place { block: if step.forward { block + stride } else { block - stride }, lane: 0 }
        } else if step.axis == self.whole && to < extent {
            Place { block: block - at / 2 + to / 2, lane: 0 }
        } else {
            self.shifted(first, step.into())
        }
    }

    /// The place at the end of a shift from a site.
    #[inline(never)]
    pub fn shifted(&self, site: Coordinates, shift: Shift) -> Place {
        self.place(from_fn(|axis| {
            let (to, extent) = (site[axis] as isize + isize::from(shift.0[axis]), self.extents[axis] as isize);
            let to = if to < 0 { to + extent } else { to };
            (if (0..extent).contains(&to) { to } else { to.rem_euclid(extent) }) as usize
        }))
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
        let beyond = |axis: usize| usize::from(site[axis] >= self.extents[axis] / 2);
        let lane = (0..3).map(|bit| beyond(self.halved[bit]) << bit).sum();
        // Each translation is its own inverse.
        let row: usize = (0..4).map(|axis| self.strides[axis] * self.translate(site, lane, axis)).sum();
        Place { block: row + self.translate(site, lane, self.whole) / 2, lane }
    }

    fn site(&self, parity: Parity, Place { block, lane }: Place) -> Option<Coordinates> {
        let first = self.first_site(parity, block);
        Some(from_fn(|axis| self.translate(first, lane, axis)))
    }
}
