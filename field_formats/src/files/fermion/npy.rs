//! Fermion fields as a NumPy array.

use super::{
    Contents, Quark,
    column::{Column, Layout},
    require_column_count,
};
use crate::{
    files::{
        FileFormat,
        description::ChecksumClaim,
        error::{FileErrorKind::NotFermion, Result},
        npy::Array,
        source::Source,
    },
    geometry::Dims,
    ranks::Region,
};

pub fn describe(source: &Source) -> Result<Contents> {
    let array = Array::read(source)?;
    // Without a spin axis, a batch of staggered fields with X = 4 would look like one Wilson field.
    let (count, extents, spins) = match array.shape[..] {
        [count, t, z, y, x, spins @ (1 | 4), 3] => (count, [x, y, z, t], spins),
        [t, z, y, x, spins @ (1 | 4), 3] => (1, [x, y, z, t], spins),
        [t, z, y, x, 3] => (1, [x, y, z, t], 1),
        _ => return Err(NotFermion(array.unlike("quarks have [columns, T, Z, Y, X, 4 or 1, 3]"))),
    };
    require_column_count(count)?;
    let (dims, quark) = (Dims::new(extents)?, if spins == 4 { Quark::Wilson } else { Quark::Staggered });
    let Array { numbers, is_fortran, data, .. } = array;
    let column_bytes = (dims.volume() * quark.entries() * numbers.complex_bytes()) as u64;
    source.require_exactly(&format!("the columns of a {dims} lattice"), &data, count as u64 * column_bytes)?;

    let column = |index| {
        let (start, item, items, layout) = match is_fortran {
            true => (data.start, index, count, Layout::Fortran),
            false => (data.start + index as u64 * column_bytes, 0, 1, Layout::Sites),
        };
        Column { start, numbers, covers: Region::whole(dims), item, items, layout, checksum: ChecksumClaim::Absent }
    };
    Ok(Contents { format: FileFormat::Npy, dims, quark, fields: (0..count).map(column).collect(), sources: Vec::new() })
}
