//! The formats that can be written, and their names.

use crate::files::FileFormat;
use std::{fmt, path::Path, str::FromStr};

/// A format that can be written, always with full links in 64 bits. Displays as, and parses from, `nersc` or `ildg`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OutputFormat {
    /// The NERSC archive format.
    Nersc,
    /// ILDG, with the SciDAC records that QIO needs.
    Ildg,
}

impl OutputFormat {
    /// The format of a path that ends in `.nersc`, `.ildg` or `.lime`, in either case.
    pub fn from_extension(path: &Path) -> Option<Self> {
        let extension = path.extension()?.to_str()?;
        if extension.eq_ignore_ascii_case("lime") { Some(Self::Ildg) } else { extension.parse().ok() }
    }
}

impl From<OutputFormat> for FileFormat {
    fn from(format: OutputFormat) -> Self {
        match format {
            OutputFormat::Nersc => Self::Nersc,
            OutputFormat::Ildg => Self::Ildg,
        }
    }
}

impl fmt::Display for OutputFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        FileFormat::from(*self).fmt(f)
    }
}

impl FromStr for OutputFormat {
    type Err = UnknownOutputFormat;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        ([Self::Nersc, Self::Ildg].into_iter().find(|format| name.eq_ignore_ascii_case(&format.to_string())))
            .ok_or_else(|| UnknownOutputFormat(name.into()))
    }
}

/// A name that no [`OutputFormat`] has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a format that can be written; choose nersc or ildg")]
pub struct UnknownOutputFormat(String);
