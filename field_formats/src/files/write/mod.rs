//! Writes files. A format only supplies the frame around the sites, which are stored alike in all of them.

mod binary;
mod fermion;
mod gauge;
mod nersc;
mod odd_sites;
mod options;
mod scidac;
mod shared;
mod sites;
mod staged;
mod summary;

pub use fermion::FermionWriter;
pub use gauge::GaugeWriter;
pub use options::{OutputFormat, UnknownOutputFormat, WriteOptions};
pub use staged::{Existing, check_writable, write_atomically, write_atomically_with};

use super::{
    encoding::{ByteOrder, Encoding, Precision, Rows},
    error::{FileError, FileErrorKind, Result},
};
use crate::ranks::Ranks;
use shared::SharedFile;
use sites::Stored;
use std::path::{Path, PathBuf};

/// How a file came out. It is the same on all ranks.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Written {
    pub format: OutputFormat,
    pub precision: Precision,
    pub byte_order: ByteOrder,
    pub rows: Rows,
    /// The length of the file.
    pub bytes: u64,
    /// In hexadecimal, one for each field; none if the format has none.
    pub checksums: Vec<String>,
    /// The most that a real number in the file, or in a row rebuilt from it, differs from the one given. Zero means
    /// that nothing was lost.
    pub largest_change: f64,
}

/// A file to come, with every option settled.
#[derive(Debug)]
struct Target {
    path: PathBuf,
    format: OutputFormat,
    encoding: Encoding,
    ranks: Ranks,
    file: SharedFile,
}

impl Target {
    /// Collective.
    fn create(path: &Path, format: OutputFormat, options: WriteOptions, ranks: &Ranks) -> Result<Self> {
        let name = path.file_name().unwrap_or_default();
        ranks.require_same("the file to write", format_args!("{} as {format}", name.display()))?;
        ranks.require_same("their options for writing", format_args!("{options:?}"))?;
        let encoding = options.encoding(format)?;
        let file = SharedFile::create(path, options.existing, ranks)?;
        Ok(Self { path: path.into(), format, encoding, ranks: ranks.clone(), file })
    }

    /// Moves the file into place if its fields were stored, and otherwise removes it. Collective.
    fn commit(
        self,
        fields: Result<Vec<Stored>>,
        read_back: impl FnOnce(&Path, &Ranks) -> Result<(), FileError>,
    ) -> Result<Written, FileError> {
        let Self { path, format, encoding: Encoding { numbers, rows }, ranks, file } = self;
        let read_back = |temporary: &Path| read_back(temporary, &ranks).map_err(|error| error.kind);
        let fields = file.commit(&ranks, fields, read_back).map_err(|kind| FileError::writing(&path, kind))?;
        Ok(Written {
            format,
            precision: numbers.precision,
            byte_order: numbers.byte_order,
            rows,
            bytes: fields.last().map_or(0, |field| field.end),
            largest_change: fields.iter().map(|field| field.largest_change).fold(0.0, f64::max),
            checksums: fields.into_iter().filter_map(|field| field.checksum).collect(),
        })
    }
}

fn too_large_for_32_bits(change: f64) -> FileErrorKind {
    FileErrorKind::DoesNotFit { stored: "32 bits", change, remedy: "numbers so large need 64" }
}
