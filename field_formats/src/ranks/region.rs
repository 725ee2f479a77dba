//! A box of sites within a lattice, and the runs in which they lie among all sites.

use crate::geometry::{Coordinates, Dims};
use std::{array::from_fn, iter, ops::Range};

/// A box that does not wrap around. Unlike a [`Part`](super::Part), it may have odd extents.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub whole: Dims,
    pub local: Dims,
    pub origin: Coordinates,
}

/// Sites that follow each other both in a box and in the whole lattice, with the index of the first in each.
pub struct Run {
    pub in_box: usize,
    pub in_whole: usize,
    pub len: usize,
}

impl Region {
    /// All of a lattice.
    pub fn whole(dims: Dims) -> Self {
        Self { whole: dims, local: dims, origin: [0; 4] }
    }

    /// Whether the lattice has sites beyond the box along an axis.
    pub fn is_cut(self, axis: usize) -> bool {
        self.local.extents()[axis] < self.whole.extents()[axis]
    }

    /// Where the box's site with an index is in the whole lattice.
    pub fn site(self, index: usize) -> Coordinates {
        let site = self.local.coordinates(index);
        from_fn(|axis| self.origin[axis] + site[axis])
    }

    /// The index in the box of a site of the whole lattice.
    #[inline]
    pub fn index(self, site: Coordinates) -> Option<usize> {
        self.local.checked_index(from_fn(|axis| site[axis].wrapping_sub(self.origin[axis]))).ok()
    }

    /// The box's cross-section, `count` layers thick, from `first` steps beyond its origin along an axis.
    pub fn layers(mut self, axis: usize, first: usize, count: usize) -> Self {
        self.origin[axis] = (self.origin[axis] + first) % self.whole.extents()[axis];
        let extents = from_fn(|other| if other == axis { count } else { self.local.extents()[other] });
        Self { local: Dims::new(extents).expect("the layers lie within a lattice"), ..self }
    }

    /// The same sites, numbered with `axes[0]` fastest.
    pub fn with_axes(self, axes: [usize; 4]) -> Self {
        let reorder = |dims: Dims| Dims::new(axes.map(|axis| dims.extents()[axis])).expect("the volume stays");
        Self { whole: reorder(self.whole), local: reorder(self.local), origin: axes.map(|axis| self.origin[axis]) }
    }

    /// The sites of the box with these indices, in the longest runs of up to `limit` sites.
    pub fn runs(self, mut indices: Range<usize>, limit: usize) -> impl Iterator<Item = Run> {
        let first_cut = (0..4).find(|&axis| self.is_cut(axis)).unwrap_or(3);
        let unbroken: usize = self.local.extents()[..=first_cut].iter().product();
        iter::from_fn(move || {
            let in_box = indices.start;
            let len = indices.len().min(limit).min(unbroken - in_box % unbroken);
            indices.start += len;
            (len > 0).then(|| Run { in_box, in_whole: self.whole.index(self.site(in_box)), len })
        })
    }
}
