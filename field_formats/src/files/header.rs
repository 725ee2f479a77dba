//! Opens a file on every rank, and makes sure that all see the same one.

use super::{ReadOptions, description::Description, detect, error::Result, source::Source};
use crate::ranks::Ranks;
use std::{fmt::Debug, path::Path};

/// So much of what precedes the numbers is compared byte for byte. What it means is compared in any case.
const COMPARED_BYTES: u64 = 1 << 16;

/// An open file, and the ways to read it.
pub struct Header {
    pub source: Source,
    pub likeliest: Description,
    pub alternative: Option<Description>,
}

impl Header {
    /// Collective. Afterwards, whatever follows from the header and the options is the same on all ranks.
    pub fn read(path: &Path, options: &ReadOptions, ranks: &Ranks) -> Result<Self> {
        let describe = |source: &Source| detect::describe(source, options.dims);
        let (source, (likeliest, alternative)) =
            open(path, options, ranks, describe, |readings| readings.0.data.start)?;
        Ok(Self { source, likeliest, alternative })
    }

    /// Whether the two readings differ in their extents.
    pub fn leaves_extents_open(&self) -> bool {
        self.alternative.as_ref().is_some_and(|alternative| alternative.dims != self.likeliest.dims)
    }
}

/// Opens a file and describes it, with the same outcome on all ranks. Collective.
pub fn open<D: Debug>(
    path: &Path,
    options: &ReadOptions,
    ranks: &Ranks,
    describe: impl FnOnce(&Source) -> Result<D>,
    header_len: impl FnOnce(&D) -> u64,
) -> Result<(Source, D)> {
    ranks.require_same("their options for reading", format_args!("{options:?}"))?;
    let opened = Source::open(path).and_then(|source| {
        let description = describe(&source)?;
        let mut compared = source.read_up_to(0, header_len(&description).min(COMPARED_BYTES))?;
        compared.extend(format!("{description:?}").bytes());
        Ok((source, description, crc32fast::hash(&compared)))
    });
    let seen = match &opened {
        Ok((source, _, hash)) => format!("{} bytes with the header hash {hash:08x}", source.len()),
        Err(failure) => failure.to_string(),
    };
    ranks.require_same("the file that they see under this path", &seen)?;
    opened.map(|(source, description, _)| (source, description))
}
