//! Reads the links of any format, decoding and checksumming each piece while it is in cache.

use super::{
    checksum::Sums,
    description::{ChecksumClaim, Description},
    error::{FileErrorKind, Result},
    source::Source,
};
use crate::host::{HostGauge, Link};
use rayon::prelude::*;

/// Groups of four links per read or write: at most 288 KiB, which fits a core's own cache.
pub const GROUPS_PER_PIECE: usize = 512;

/// The links, and their checksum of the kind that the file states (zero if it states none).
pub fn read(source: &Source, description: &Description) -> Result<(HostGauge, Sums)> {
    check_length(source, description)?;
    let mut gauge = HostGauge::zeroed(description.dims)?;
    let block_len = description.order.block_len(description.dims);
    let sums = (gauge.links_mut().par_chunks_mut(block_len).enumerate())
        .map(|(index, block)| read_block(source, description, index * block_len, block))
        .try_reduce(Sums::default, |a, b| Ok(combine(description, a, b)))?;
    Ok((gauge, sums))
}

/// Keeps a wrong header from causing a huge allocation.
fn check_length(source: &Source, description: &Description) -> Result<()> {
    let Description { format, dims, data, encoding, .. } = description;
    let what = format!("the {}-bit links of a {dims} lattice in the {format} format", encoding.precision.bits());
    let (needed, stored) = (encoding.bytes(dims.volume()), data.end - data.start);
    source.require(&what, data.start, needed)?;
    if stored != needed {
        return Err(FileErrorKind::Malformed(format!(
            "{what} take {needed} bytes, but the file has {stored} for them"
        )));
    }
    Ok(())
}

/// Fills the sites from the index `first` on, and returns their share of the checksum.
fn read_block(source: &Source, description: &Description, first: usize, block: &mut [[Link; 4]]) -> Result<Sums> {
    let &Description { dims, encoding, order, claims, .. } = description;
    let mut buffer = vec![0; GROUPS_PER_PIECE * encoding.site_bytes()];
    let mut sums = Sums::default();
    for run in order.groups_holding(dims, first..first + block.len()) {
        for start in run.clone().step_by(GROUPS_PER_PIECE) {
            let stored = &mut buffer[..GROUPS_PER_PIECE.min(run.end - start) * encoding.site_bytes()];
            source.read_into(description.data.start + encoding.bytes(start), stored)?;
            if let ChecksumClaim::Stated(kind, _) = claims.checksum {
                sums = kind.combine(sums, kind.of_sites(stored, start, encoding));
            }
            for (group, links) in (start..).zip(stored.chunks_exact(encoding.site_bytes())) {
                for (link, (site, axis)) in links.chunks_exact(encoding.link_bytes()).zip(order.places(dims, group)) {
                    if let Some(site) = site.checked_sub(first).and_then(|index| block.get_mut(index)) {
                        encoding.decode(link, &mut site[axis]);
                    }
                }
            }
        }
    }
    Ok(sums)
}

fn combine(description: &Description, a: Sums, b: Sums) -> Sums {
    match description.claims.checksum {
        ChecksumClaim::Stated(kind, _) => kind.combine(a, b),
        ChecksumClaim::Absent | ChecksumClaim::Lost => Sums::default(),
    }
}
