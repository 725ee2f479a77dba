//! Why a file could not be read or written.

use crate::{
    geometry::{Coordinates, Dims, GeometryError},
    memory::OutOfMemory,
    ranks::{GridError, RankError},
};
use std::{
    io,
    path::{Path, PathBuf},
};

pub(super) type Result<T, E = FileErrorKind> = std::result::Result<T, E>;

/// A file that could not be read or written. The message holds the path and the whole cause.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}: {kind}", path.display())]
pub struct FileError {
    /// The path as it was given.
    pub path: PathBuf,
    /// The cause.
    pub kind: FileErrorKind,
    action: &'static str,
}

impl FileError {
    pub(super) fn reading(path: &Path, kind: FileErrorKind) -> Self {
        Self { path: path.into(), kind, action: "read" }
    }

    pub(super) fn writing(path: &Path, kind: FileErrorKind) -> Self {
        Self { path: path.into(), kind, action: "write" }
    }
}

/// The cause of a [`FileError`]. [`ReadOptions`](super::ReadOptions) can get past the first two.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum FileErrorKind {
    #[error("the file does not state its extents; give them with the `dims` option (--dims on the command line)")]
    MissingDims,
    #[error(
        "{0}; if you trust the numbers, read them with the `ignore_checksum` option \
         (--ignore-checksum on the command line)"
    )]
    BadChecksum(String),
    #[error("the extents {given} were given, but the file states {stored}")]
    DimsConflict { given: Dims, stored: Dims },
    #[error("it is {0}, not a gauge file")]
    NotGauge(String),
    #[error("it is {0}, not a fermion file")]
    NotFermion(String),
    #[error("its first bytes fit none of the formats NERSC, ILDG, SciDAC, MILC, openQCD, DDalphaAMG and NumPy")]
    UnknownFormat,
    #[error("{0}")]
    Unsupported(String),
    #[error("{0}")]
    Malformed(String),
    #[error("the file is truncated or its header is wrong: {what} would end at byte {needed}, but it has {len} bytes")]
    Truncated { what: String, needed: u64, len: u64 },
    #[error("the file states a {quantity} of {stated}, but its links give {computed}; it is probably damaged")]
    HeaderMismatch { quantity: &'static str, stated: f64, computed: f64 },
    #[error("a link at the site {site:?} {fault}; the file is probably damaged, or was given the wrong extents")]
    BadLink { site: Coordinates, fault: &'static str },
    #[error("{0} is not finite")]
    NotFinite(String),
    #[error("it exists; to replace it, set the option `existing` (--force on the command line)")]
    Exists,
    /// Options that the format does not have, or arguments that do not fit the file.
    #[error("{0}")]
    BadRequest(String),
    #[error("{stored} would change a number by {change:.1e}, which is more than rounding; {remedy}")]
    DoesNotFit { stored: &'static str, change: f64, remedy: &'static str },
    #[error("all ranks must share the folder, but rank 0's {} cannot be opened: {cause}", .temporary.display())]
    NotShared { temporary: PathBuf, cause: io::Error },
    #[error(transparent)]
    Geometry(#[from] GeometryError),
    #[error(transparent)]
    Grid(#[from] GridError),
    #[error(transparent)]
    Ranks(#[from] RankError),
    #[error(transparent)]
    OutOfMemory(#[from] OutOfMemory),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl FileErrorKind {
    /// Whether the ranks have lost touch, so that a further collective call might never return.
    pub(super) fn is_transport(&self) -> bool {
        matches!(self, Self::Ranks(RankError::Transport(_)))
    }

    /// Of the failures of two readings of one file, the one whose checks got further; on a tie, this one.
    pub(super) fn or_more_telling(self, other: Self) -> Self {
        let progress = |failure: &Self| match failure {
            Self::BadChecksum(_) => 0,
            Self::BadLink { .. } => 1,
            _ => 2,
        };
        if progress(&other) > progress(&self) { other } else { self }
    }
}
