//! Writes the links, encoding and checksumming each piece while it is in cache.

use super::staged::StagedFile;
use crate::{
    files::{
        checksum::{ChecksumKind, Sums},
        encoding::{self, Encoding},
        links::GROUPS_PER_PIECE,
    },
    host::HostGauge,
};
use rayon::prelude::*;
use std::io;

/// Writes the links from the byte `start` on, in the lexicographic order that they have in memory.
pub fn write(file: &StagedFile, start: u64, gauge: &HostGauge, checksum: ChecksumKind) -> io::Result<Sums> {
    (gauge.links().par_chunks(GROUPS_PER_PIECE).enumerate())
        .map_init(Vec::new, |buffer, (index, sites)| {
            let (first, stored) = (index * GROUPS_PER_PIECE, encoding::encode(sites, buffer));
            file.write_at(start + Encoding::WRITTEN.bytes(first), stored)?;
            Ok(checksum.of_sites(stored, first, Encoding::WRITTEN))
        })
        .try_reduce(Sums::default, |a, b| Ok(checksum.combine(a, b)))
}
