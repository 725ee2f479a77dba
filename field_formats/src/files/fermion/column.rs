//! Where the numbers of one column lie in a file, and how they are read.

use super::Quark;
use crate::{
    files::{
        checksum::Sums, description::ChecksumClaim, encoding::Numbers, error::Result, fortran::FortranArray,
        piece::sites_per_piece, source::Source,
    },
    geometry::Dims,
    memory,
    ranks::Region,
};
use bytemuck::cast_slice_mut;
use num_complex::Complex64;
use rayon::prelude::*;
use std::array::from_fn;

#[derive(Clone, Copy, Debug)]
pub struct Column {
    /// The first byte of the array that holds it.
    pub start: u64,
    pub numbers: Numbers,
    /// The sites that are stored. The others are zero.
    pub covers: Region,
    /// The array interleaves `items` columns, of which this is number `item`.
    pub item: usize,
    pub items: usize,
    pub layout: Layout,
    /// Of the whole array.
    pub checksum: ChecksumClaim,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// Site after site, with x fastest.
    Sites,
    /// Likewise, but with one complex number for a site: its entry with this index. The others are zero.
    Scalar(usize),
    /// A NumPy array in Fortran order.
    Fortran,
}

impl Column {
    /// The values in a region, and their share of the checksum.
    pub fn read(&self, source: &Source, region: Region, quark: Quark) -> Result<(Vec<Complex64>, Sums)> {
        let entries = quark.entries();
        let mut values = memory::zeroed(region.local.volume() * entries)?;
        let sums = match (self.layout, overlap(region, self.covers)) {
            (_, None) => Sums::default(),
            (Layout::Fortran, _) => {
                let site_shape = &[quark.spins(), 3];
                let array = FortranArray { start: self.start, numbers: self.numbers, columns: self.items, site_shape };
                array.read(source, self.item, region, &mut values).map(|()| Sums::default())?
            }
            (Layout::Sites, Some(stored)) if stored.local == region.local => {
                self.read_sites(source, region, entries, &mut values)?
            }
            (layout, Some(stored)) => {
                let (first, len) = if let Layout::Scalar(entry) = layout { (entry, 1) } else { (0, entries) };
                let mut found = memory::zeroed(stored.local.volume() * len)?;
                let sums = self.read_sites(source, stored, len, &mut found)?;
                values.par_chunks_mut(entries).enumerate().for_each(|(index, site)| {
                    if let Some(index) = stored.index(region.site(index)) {
                        site[first..][..len].copy_from_slice(&found[index * len..][..len]);
                    }
                });
                sums
            }
        };
        Ok((values, sums))
    }

    /// Reads a region that lies within the stored sites.
    fn read_sites(&self, source: &Source, region: Region, entries: usize, values: &mut [Complex64]) -> Result<Sums> {
        let (kind, item_bytes) = (self.checksum.kind(), entries * self.numbers.complex_bytes());
        let site_bytes = self.items * item_bytes;
        let piece = sites_per_piece(site_bytes);
        let read_block = |buffer: &mut Vec<u8>, (index, block): (usize, &mut [Complex64])| {
            let (first, mut sums) = (index * piece, Sums::default());
            for run in region.runs(first..first + block.len() / entries, piece) {
                let in_array = self.covers.index(region.site(run.in_box)).expect("the region is stored");
                let stored =
                    source.read_piece(self.start + (in_array * site_bytes) as u64, run.len * site_bytes, buffer)?;
                sums = kind.combine(sums, kind.of_sites(stored, run.in_whole, site_bytes, self.numbers.byte_order));
                let sites = block.chunks_exact_mut(entries).skip(run.in_box - first);
                for (site, stored) in sites.zip(stored.chunks_exact(site_bytes)) {
                    self.numbers.decode(&stored[self.item * item_bytes..], cast_slice_mut(site));
                }
            }
            Ok(sums)
        };
        (values.par_chunks_mut(piece * entries).enumerate().map_init(Vec::new, read_block))
            .try_reduce(Sums::default, |a, b| Ok(kind.combine(a, b)))
    }
}

fn overlap(a: Region, b: Region) -> Option<Region> {
    let end = |region: Region, axis: usize| region.origin[axis] + region.local.extents()[axis];
    let origin = from_fn(|axis| a.origin[axis].max(b.origin[axis]));
    let local = Dims::new(from_fn(|axis| end(a, axis).min(end(b, axis)).saturating_sub(origin[axis]))).ok()?;
    Some(Region { whole: a.whole, local, origin })
}
