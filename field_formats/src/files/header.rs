//! Opens a file on every rank, and makes sure that all see the same one.

use super::{ReadOptions, description::Description, detect, error::Result, source::Source};
use crate::ranks::Ranks;
use std::path::Path;

/// So much of what precedes the links is compared byte for byte. What it means is compared in any case.
const COMPARED_BYTES: u64 = 1 << 16;

/// An open file, and the ways to read it.
pub struct Header {
    pub source: Source,
    pub likeliest: Description,
    pub alternative: Option<Description>,
    hash: u32,
}

impl Header {
    /// Collective. Afterwards, whatever follows from the header and the options is the same on all ranks.
    pub fn read(path: &Path, options: &ReadOptions, ranks: &Ranks) -> Result<Self> {
        ranks.require_same("their options for reading", &format!("{options:?}"))?;
        let header = Self::read_alone(path, options);
        let seen = match &header {
            Ok(Self { source, hash, .. }) => format!("{} bytes with the header hash {hash:08x}", source.len()),
            Err(failure) => failure.to_string(),
        };
        ranks.require_same("the file that they see under this path", &seen)?;
        header
    }

    fn read_alone(path: &Path, options: &ReadOptions) -> Result<Self> {
        let source = Source::open(path)?;
        let (likeliest, alternative) = detect::describe(&source, options.dims)?;
        let mut compared = source.read_up_to(0, likeliest.data.start.min(COMPARED_BYTES))?;
        compared.extend(format!("{likeliest:?} {alternative:?}").bytes());
        Ok(Self { source, likeliest, alternative, hash: crc32fast::hash(&compared) })
    }

    /// Whether the two readings differ in their extents.
    pub fn leaves_extents_open(&self) -> bool {
        self.alternative.as_ref().is_some_and(|alternative| alternative.dims != self.likeliest.dims)
    }
}
