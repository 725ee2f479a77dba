//! Reads the links of any format, decoding and checksumming each piece while it is in cache.

use super::{
    checksum::Sums,
    description::{ChecksumClaim, Description},
    error::{FileErrorKind, Result},
    source::Source,
};
use crate::{
    host::{HostGauge, Link},
    ranks::{Region, Share},
};
use rayon::prelude::*;

/// Groups of four links per read or write: at most 288 KiB, which fits a core's own cache.
pub const GROUPS_PER_PIECE: usize = 512;

/// This rank's links, and the checksum of all, of the kind that the file states (zero if it states none). Collective.
pub fn read(source: &Source, description: &Description, share: Share) -> Result<(HostGauge, Sums)> {
    share.ranks.require_memory::<FileErrorKind>(share.region.local.volume() * size_of::<[Link; 4]>())?;

    let (gauge, sums) = share.ranks.agree(read_region(source, description, share.region))?;
    match description.claims.checksum {
        ChecksumClaim::Stated(kind, _) => Ok((gauge, kind.over_ranks(sums, share.ranks)?)),
        ChecksumClaim::Absent | ChecksumClaim::Lost => Ok((gauge, sums)),
    }
}

fn read_region(source: &Source, description: &Description, region: Region) -> Result<(HostGauge, Sums)> {
    let mut gauge = HostGauge::zeroed(region.local)?;
    let block_len = description.order.block_len(region.local);
    let sums = (gauge.links_mut().par_chunks_mut(block_len).enumerate())
        .map(|(index, block)| read_block(source, description, region, index * block_len, block))
        .try_reduce(Sums::default, |a, b| Ok(combine(description, a, b)))?;
    Ok((gauge, sums))
}

/// Keeps a wrong header from causing a huge allocation.
pub fn check_length(source: &Source, description: &Description) -> Result<()> {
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

/// Fills the sites of a region from its index `first` on, and returns their share of the checksum.
fn read_block(
    source: &Source,
    description: &Description,
    region: Region,
    first: usize,
    block: &mut [[Link; 4]],
) -> Result<Sums> {
    let &Description { encoding, order, claims, .. } = description;
    let mut buffer = Vec::new();
    let mut sums = Sums::default();
    for (groups, indices) in order.groups_holding(region, first..first + block.len()) {
        for run in groups.runs(indices, GROUPS_PER_PIECE) {
            let offset = description.data.start + encoding.bytes(run.in_whole);
            let stored = source.read_piece(offset, run.len * encoding.site_bytes(), &mut buffer)?;
            if let ChecksumClaim::Stated(kind, _) = claims.checksum {
                sums = kind.combine(sums, kind.of_sites(stored, run.in_whole, encoding));
            }
            for (step, links) in stored.chunks_exact(encoding.site_bytes()).enumerate() {
                let places = order.places(region, run.in_whole + step, run.in_box + step);
                for (link, (site, axis)) in links.chunks_exact(encoding.link_bytes()).zip(places) {
                    if let Some(site) = site.and_then(|site| block.get_mut(site.checked_sub(first)?)) {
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
