//! Reads the links of any format, decoding and checksumming each piece while it is in cache.

use super::{
    FileFormat,
    checksum::Sums,
    description::{Arrangement, Description},
    error::{FileErrorKind, Result},
    fortran::FortranArray,
    npy,
    piece::sites_per_piece,
    site_order::SiteOrder,
    source::Source,
};
use crate::{
    host::{HostGauge, Link},
    ranks::{Region, Share},
};
use rayon::prelude::*;

/// This rank's links, and the checksum of all, of the kind that the file states (zero if it states none). Collective.
pub fn read(source: &Source, description: &Description, share: Share) -> Result<(HostGauge, Sums)> {
    share.ranks.require_memory::<FileErrorKind>(share.region.local.volume() * size_of::<[Link; 4]>())?;

    let (gauge, sums) = share.ranks.agree(read_region(source, description, share.region))?;
    Ok((gauge, description.claims.checksum.kind().over_ranks(sums, share.ranks)?))
}

fn read_region(source: &Source, description: &Description, region: Region) -> Result<(HostGauge, Sums)> {
    let mut gauge = HostGauge::zeroed(region.local)?;
    let Arrangement::Links(order) = description.arrangement else {
        let (start, numbers) = (description.data.start, description.encoding.numbers);
        let array = FortranArray { start, numbers, columns: 1, site_shape: &npy::LINKS };
        array.read(source, 0, region, bytemuck::cast_slice_mut(gauge.links_mut()))?;
        return Ok((gauge, Sums::default()));
    };
    let block_len = order.block_len(region.local);
    let sums = (gauge.links_mut().par_chunks_mut(block_len).enumerate())
        .map(|(index, block)| read_block(source, description, order, region, index * block_len, block))
        .try_reduce(Sums::default, |a, b| Ok(description.claims.checksum.kind().combine(a, b)))?;
    Ok((gauge, sums))
}

/// Keeps a wrong header from causing a huge allocation.
pub fn check_length(source: &Source, description: &Description) -> Result<()> {
    let Description { format, dims, data, encoding, .. } = description;
    let bits = encoding.numbers.precision.bits();
    let what = format!("the {bits}-bit links of a {dims} lattice in the {format} format");
    source.require_exactly(&what, data, encoding.bytes(dims.volume())).map_err(|fault| match fault {
        FileErrorKind::Malformed(fault) if *format == FileFormat::Nersc => {
            FileErrorKind::Malformed(format!("{fault}; an editor or a transfer as text may have added line ends"))
        }
        fault => fault,
    })
}

/// Fills the sites of a region from its index `first` on, and returns their share of the checksum.
fn read_block(
    source: &Source,
    description: &Description,
    order: SiteOrder,
    region: Region,
    first: usize,
    block: &mut [[Link; 4]],
) -> Result<Sums> {
    let (encoding, kind) = (description.encoding, description.claims.checksum.kind());
    let mut buffer = Vec::new();
    let mut sums = Sums::default();
    for (groups, indices) in order.groups_holding(region, first..first + block.len()) {
        for run in groups.runs(indices, sites_per_piece(encoding.site_bytes())) {
            let offset = description.data.start + encoding.bytes(run.in_whole);
            let stored = source.read_piece(offset, run.len * encoding.site_bytes(), &mut buffer)?;
            let share = kind.of_sites(stored, run.in_whole, encoding.site_bytes(), encoding.numbers.byte_order);
            sums = kind.combine(sums, share);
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
