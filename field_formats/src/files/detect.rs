//! Tells formats apart by their first bytes.

use super::{
    description::Readings,
    error::{FileErrorKind, Result},
    lime, milc, nersc, npy, openqcd, scidac,
    source::Source,
};
use crate::geometry::Dims;

/// The first bytes of things that are often taken for a gauge file.
const MISTAKES: [(&[u8], &str); 8] = [
    (b"version https://git-lfs", "a git-LFS pointer (fetch the data with `git lfs pull`)"),
    (b"\x1f\x8b", "a gzip archive (unpack it first)"),
    (b"BZh", "a bzip2 archive (unpack it first)"),
    (b"\xfd7zXZ", "an xz archive (unpack it first)"),
    (b"\x28\xb5\x2f\xfd", "a zstd archive (unpack it first)"),
    (b"PK\x03\x04", "a zip archive (unpack it first)"),
    (b"\xff\xfeB\0E\0", UTF_16),
    (b"\xfe\xff\0B\0E", UTF_16),
];

const UTF_16: &str = "a NERSC header that an editor has saved as UTF-16 (fetch the original again)";

/// Reads the header. `given_dims` stand in for extents that the file lacks.
pub fn describe(source: &Source, given_dims: Option<Dims>) -> Result<Readings> {
    let start = source.read_up_to(0, 256)?;
    if nersc::recognises(&start) {
        nersc::describe(source)
    } else if lime::recognises(&start) {
        Ok((scidac::describe(source, given_dims)?, None))
    } else if npy::recognises(&start) {
        Ok((npy::describe(source)?, None))
    } else if milc::recognises(&start) {
        Ok((milc::describe(source)?, None))
    } else if openqcd::recognises(&start) {
        openqcd::describe(source)
    } else {
        let mistake = MISTAKES.iter().find(|(magic, _)| start.starts_with(magic));
        Err(mistake.map_or(FileErrorKind::UnknownFormat, |&(_, what)| FileErrorKind::NotGauge(what.into())))
    }
}
