//! Reads a NumPy array in Fortran order: the column runs fastest, then t, z, y and x, then the indices within a site.

use super::{encoding::Numbers, error::Result, piece::sites_per_piece, source::Source};
use crate::{memory, ranks::Region};
use bytemuck::cast_mut;
use num_complex::Complex64;
use rayon::prelude::*;

pub struct FortranArray<'a> {
    pub start: u64,
    pub numbers: Numbers,
    pub columns: usize,
    pub site_shape: &'a [usize],
}

impl FortranArray<'_> {
    /// Fills `sites` with a region of one column, in C order. One layer of constant x is transposed at a time.
    pub fn read(&self, source: &Source, column: usize, region: Region, sites: &mut [Complex64]) -> Result<()> {
        let ([lx, ly, lz, lt], entries) = (region.local.extents(), self.site_shape.iter().product::<usize>());
        // The spare cache line keeps a site's entries from all competing for one set of the cache.
        let stride = ly * lz * lt + 4;
        let mut planes = memory::zeroed(entries * stride)?;
        for x in 0..lx {
            let layer = region.layers(0, x, 1).with_axes([3, 2, 1, 0]);
            (planes.par_chunks_mut(stride).enumerate()).try_for_each_init(Vec::new, |buffer, (entry, plane)| {
                self.read_plane(source, column, entry, layer, plane, buffer)
            })?;
            sites.par_chunks_mut(lx * entries).enumerate().for_each(|(index, row)| {
                let (y, z, t) = (index % ly, index / ly % lz, index / (ly * lz));
                let values = planes[t + lt * (z + lz * y)..].iter().step_by(stride);
                row[x * entries..][..entries].iter_mut().zip(values).for_each(|(entry, value)| *entry = *value);
            });
        }
        Ok(())
    }

    /// One entry of each site of a layer. Entries are numbered in C order.
    fn read_plane(
        &self,
        source: &Source,
        column: usize,
        entry: usize,
        layer: Region,
        plane: &mut [Complex64],
        buffer: &mut Vec<u8>,
    ) -> Result<()> {
        let reverse = |(rest, reversed), &len| (rest / len, reversed * len + rest % len);
        let first = self.site_shape.iter().rev().fold((entry, 0), reverse).1 * layer.whole.volume();
        let width = self.numbers.complex_bytes();
        let site_bytes = self.columns * width;
        for run in layer.runs(0..layer.local.volume(), sites_per_piece(site_bytes)) {
            let offset = self.start + ((first + run.in_whole) * site_bytes) as u64;
            let stored = source.read_piece(offset, run.len * site_bytes, buffer)?;
            for (value, site) in plane[run.in_box..].iter_mut().zip(stored.chunks_exact(site_bytes)) {
                self.numbers.decode(&site[column * width..], cast_mut::<_, [f64; 2]>(value));
            }
        }
        Ok(())
    }
}
