//! Reads a NumPy array in Fortran order: the column runs fastest, then t, z, y and x, then the indices within a site.

use super::{encoding::Numbers, error::Result, piece::sites_per_piece, source::Source};
use crate::{memory, ranks::Region};
use bytemuck::cast_slice_mut;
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
        // The row of the region that each site of a layer lies in, in the order of the file.
        let rows =
            memory::collect(ly * lz * lt, |index| index / (lt * lz) + ly * (index / lt % lz + lz * (index % lt)))?;
        // The spare cache line keeps a site's entries from all competing for one set of the cache.
        let stride = rows.len() + 4;
        let mut planes = memory::zeroed(entries * stride)?;
        for x in 0..lx {
            let layer = region.layers(0, x, 1).with_axes([3, 2, 1, 0]);
            planes.par_chunks_mut(stride).enumerate().try_for_each(|(entry, plane)| {
                self.read_entry(source, column, entry, layer, |index, value| plane[rows[index]] = value)
            })?;
            sites.par_chunks_mut(lx * entries).enumerate().for_each(|(index, row)| {
                let values = planes[index..].iter().step_by(stride);
                row[x * entries..][..entries].iter_mut().zip(values).for_each(|(entry, value)| *entry = *value);
            });
        }
        Ok(())
    }

    /// Hands over one entry of each site of a layer, with the site's index. Entries are numbered in C order.
    fn read_entry(
        &self,
        source: &Source,
        column: usize,
        entry: usize,
        layer: Region,
        mut take: impl FnMut(usize, Complex64),
    ) -> Result<()> {
        let reverse = |(rest, reversed), &len| (rest / len, reversed * len + rest % len);
        let first = self.site_shape.iter().rev().fold((entry, 0), reverse).1 * layer.whole.volume();
        let site_bytes = self.columns * self.numbers.complex_bytes();
        let (mut buffer, mut values) = (Vec::new(), Vec::new());
        // A quarter, since the piece shares the cache with its decoded copy and with the plane.
        for run in layer.runs(0..layer.local.volume(), sites_per_piece(4 * site_bytes)) {
            let offset = self.start + ((first + run.in_whole) * site_bytes) as u64;
            values.resize(run.len * self.columns, Complex64::ZERO);
            self.numbers
                .decode(source.read_piece(offset, run.len * site_bytes, &mut buffer)?, cast_slice_mut(&mut values));
            (run.in_box..).zip(values.chunks_exact(self.columns)).for_each(|(index, site)| take(index, site[column]));
        }
        Ok(())
    }
}
