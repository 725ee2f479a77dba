//! Writes the links, encoding and checksumming each piece while it is in cache.

use crate::{
    files::{
        checksum::{ChecksumKind, Sums},
        encoding::{self, Encoding},
        error::Result,
        links::GROUPS_PER_PIECE,
    },
    host::SharedGauge,
};
use rayon::prelude::*;
use std::{fs::File, os::unix::fs::FileExt};

/// Writes this rank's sites among links that begin at the byte `start`, and returns their share of the checksum.
pub fn write(file: &File, start: u64, gauge: SharedGauge, checksum: ChecksumKind) -> Result<Sums> {
    let (region, sites) = (gauge.share.region, gauge.links.links());
    ((0..sites.len()).into_par_iter().step_by(GROUPS_PER_PIECE))
        .flat_map_iter(|first| region.runs(first..sites.len().min(first + GROUPS_PER_PIECE), GROUPS_PER_PIECE))
        .map_init(Vec::new, |buffer, run| {
            let stored = encoding::encode(&sites[run.in_box..][..run.len], buffer);
            file.write_all_at(stored, start + Encoding::WRITTEN.bytes(run.in_whole))?;
            Ok(checksum.of_sites(stored, run.in_whole, Encoding::WRITTEN))
        })
        .try_reduce(Sums::default, |a, b| Ok(checksum.combine(a, b)))
}
