//! The formats of openQCD and DDalphaAMG. Both have four extents and the plaquette, then the links, all
//! little-endian. Only the plaquette shows which order the links are in.

use super::{
    FileFormat,
    description::{Arrangement, Average, Claims, Description, Readings},
    encoding::{ByteOrder, Encoding, Precision},
    error::Result,
    site_order::SiteOrder,
    source::Source,
};
use crate::geometry::{Dims, Lattice};

const HEADER_BYTES: u64 = 24;

/// With no magic number to go by, four words up to this size count as extents. The file's length is left out of
/// it, so that a truncated file is reported as such.
pub const MAX_EXTENT: usize = 1 << 14;

pub fn recognises(start: &[u8]) -> bool {
    ByteOrder::Little.extents(start).iter().all(|extent| (1..=MAX_EXTENT).contains(extent))
}

pub fn describe(source: &Source) -> Result<Readings> {
    let [t, first, second, third] = ByteOrder::Little.extents(&source.read_array::<16>("the openQCD extents", 0)?);
    let trace = f64::from_le_bytes(source.read_array("the openQCD plaquette", 16)?);
    let reading = |format, dims, order| Description {
        format,
        dims,
        data: HEADER_BYTES..source.len(),
        encoding: Encoding::full(Precision::Double, ByteOrder::Little),
        arrangement: Arrangement::Links(order),
        claims: Claims { plaquette: Some(Average::binary(trace / 3.0)), ..Claims::default() },
    };
    let ddalphaamg = reading(FileFormat::DdAlphaAmg, Dims::new([third, second, first, t])?, SiteOrder::ReversedAxes);
    Ok(match Lattice::new([first, second, third, t]) {
        Ok(lattice) => (reading(FileFormat::OpenQcd, lattice.dims(), SiteOrder::OddSites), Some(ddalphaamg)),
        Err(_odd_extent) => (ddalphaamg, None),
    })
}
