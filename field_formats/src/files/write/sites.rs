//! Writes the sites of a field within their frame, encoding and checksumming each piece while it is in cache.

use crate::{
    files::{
        checksum::{ChecksumKind, Sums},
        encoding::ByteOrder,
        error::{FileErrorKind, Result},
        piece,
    },
    ranks::{Ranks, Region},
};
use rayon::prelude::*;
use std::{fs::File, os::unix::fs::FileExt};

/// The bytes before and after the sites. Their lengths do not depend on the checksum.
#[derive(Default)]
pub struct Frame {
    pub head: Vec<u8>,
    pub tail: Vec<u8>,
}

impl From<Vec<u8>> for Frame {
    fn from(head: Vec<u8>) -> Self {
        Self { head, tail: Vec::new() }
    }
}

/// This rank's sites of a field.
pub struct Sites<'a> {
    pub ranks: &'a Ranks,
    /// With its axes in the order of the file.
    pub region: Region,
    pub site_bytes: usize,
    pub byte_order: ByteOrder,
    pub checksum: ChecksumKind,
}

/// What all ranks together have written of a field.
#[derive(Debug)]
pub struct Stored {
    /// The byte after its frame.
    pub end: u64,
    pub checksum: Option<String>,
    pub largest_change: f64,
}

impl Sites<'_> {
    /// Writes the field from the byte `offset` on. Collective.
    ///
    /// `encode` gets the indices, in the region and in the file, of the first of some consecutive sites, and the room
    /// for them. It returns the most that it has changed a number.
    pub fn write(
        &self,
        file: &File,
        offset: u64,
        frame: impl Fn(Sums) -> Frame,
        encode: impl Fn(usize, usize, &mut [u8]) -> f64 + Sync,
    ) -> Result<Stored> {
        let &Self { ranks, region, site_bytes, byte_order, checksum } = self;
        // The sites go first, so that one pass both encodes and checksums them.
        let start = offset + frame(Sums::default()).head.len() as u64;
        let byte_of = |site: usize| start + (site * site_bytes) as u64;
        let (volume, piece) = (region.local.volume(), piece::sites_per_piece(site_bytes));
        let mine = ((0..volume).into_par_iter().step_by(piece))
            .flat_map_iter(|first| region.runs(first..volume.min(first + piece), piece))
            .map_init(Vec::new, |buffer, run| -> Result<_> {
                let stored = piece::room(buffer, byte_of(run.in_whole), run.len * site_bytes);
                let change = encode(run.in_box, run.in_whole, stored);
                file.write_all_at(stored, byte_of(run.in_whole))?;
                Ok((checksum.of_sites(stored, run.in_whole, site_bytes, byte_order), change))
            })
            .try_reduce(Default::default, |a, b| Ok((checksum.combine(a.0, b.0), a.1.max(b.1))));
        let (sums, change) = ranks.agree(mine)?;
        let sums = checksum.over_ranks(sums, ranks)?;

        let (Frame { head, tail }, end) = (frame(sums), byte_of(region.whole.volume()));
        let write_frame = || file.write_all_at(&head, offset).and_then(|()| file.write_all_at(&tail, end));
        ranks.agree((ranks.rank() == 0).then(write_frame).transpose().map_err(FileErrorKind::from))?;
        Ok(Stored {
            end: end + tail.len() as u64,
            checksum: (checksum != ChecksumKind::None).then(|| checksum.text(sums)),
            largest_change: ranks.gather(&[change])?.into_iter().fold(0.0, f64::max),
        })
    }
}
