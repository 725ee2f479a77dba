//! MILC's binary format: a 96-byte header, then single-precision links, all in the writer's byte order.

use super::{
    FileFormat,
    checksum::ChecksumKind,
    description::{Arrangement, ChecksumClaim, Claims, Description},
    encoding::{ByteOrder, Encoding, Precision},
    error::{FileErrorKind, Result},
    site_order::SiteOrder,
    source::Source,
};
use crate::geometry::Dims;

pub const MAGIC: u32 = 20103;
const OBSOLETE_MAGICS: [u32; 2] = [59354, 53546];
const HEADER_BYTES: usize = 96;

pub fn recognises(start: &[u8]) -> bool {
    [MAGIC].iter().chain(&OBSOLETE_MAGICS).any(|&magic| byte_order_showing(magic, start).is_some())
}

pub fn describe(source: &Source) -> Result<Description> {
    let header: [u8; HEADER_BYTES] = source.read_array("the MILC header", 0)?;
    let byte_order = byte_order_showing(MAGIC, &header).ok_or_else(|| unsupported("a MILC file of the 1990s"))?;
    let [.., site_list, sum29, sum31]: [[u8; 4]; HEADER_BYTES / 4] = bytemuck::cast(header);
    if byte_order.word(site_list) != 0 {
        return Err(unsupported("a MILC checkpoint dump, with the sites in an order of its own"));
    }
    let sums = [sum29, sum31].map(|sum| byte_order.word(sum));
    Ok(Description {
        format: FileFormat::Milc,
        dims: Dims::new(byte_order.extents(&header[4..]))?,
        data: HEADER_BYTES as u64..source.len(),
        encoding: Encoding::full(Precision::Single, byte_order),
        arrangement: Arrangement::Links(SiteOrder::Lexicographic),
        claims: Claims { checksum: ChecksumClaim::Stated(ChecksumKind::Milc, sums), ..Claims::default() },
    })
}

fn byte_order_showing(magic: u32, start: &[u8]) -> Option<ByteOrder> {
    [ByteOrder::Big, ByteOrder::Little].into_iter().find(|order| order.words(start).next() == Some(magic))
}

fn unsupported(what: &str) -> FileErrorKind {
    FileErrorKind::Unsupported(format!("it is {what}; have MILC save it again with `save_serial`"))
}
