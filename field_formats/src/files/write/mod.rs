//! Writes gauge files. A format only supplies the `Frame` around the links, which are stored alike in all of them.

mod format;
mod ildg;
mod links;
mod nersc;
mod staged;
mod summary;

pub use format::{OutputFormat, UnknownOutputFormat};

use super::{
    checksum::{ChecksumKind, Sums},
    encoding::Encoding,
    error::{FileError, Result},
};
use crate::host::HostGauge;
pub use staged::StagedFile;
use std::path::{Path, PathBuf};
use summary::Summary;

/// A gauge file to come. It appears whole or not at all: a failure or a drop leaves an existing file untouched.
///
/// ```no_run
/// use quarkstream_field_formats::files::{GaugeWriter, OutputFormat, ReadOptions, read_gauge};
///
/// let writer = GaugeWriter::create("cfg.lime", OutputFormat::Ildg)?;
/// let gauge = read_gauge("cfg.milc", &ReadOptions::default())?.gauge;
/// writer.write(&gauge, "quenched, beta 6.0")?;
/// # Ok::<(), quarkstream_field_formats::files::FileError>(())
/// ```
#[derive(Debug)]
#[must_use = "no file appears until `write` is called"]
pub struct GaugeWriter {
    path: PathBuf,
    format: OutputFormat,
    file: StagedFile,
}

impl GaugeWriter {
    /// Makes a temporary file beside the target, so that a bad path is refused before any long work. If `path` is a
    /// symbolic link, the target is the file it points to.
    pub fn create(path: impl AsRef<Path>, format: OutputFormat) -> Result<Self, FileError> {
        let path = path.as_ref();
        let file = StagedFile::create(path).map_err(|cause| FileError::writing(path, cause.into()))?;
        Ok(Self { path: path.into(), format, file })
    }

    /// Stores the links bit for bit, syncs the file and moves it into place. Links that are not finite are refused.
    /// Runs on the current rayon pool. The same field and label always give the same bytes.
    ///
    /// `label` is free text, stored as one line. NERSC has room for its first 110 bytes.
    pub fn write(self, gauge: &HostGauge, label: &str) -> Result<(), FileError> {
        write(self.file, self.format, gauge, label).map_err(|kind| FileError::writing(&self.path, kind))
    }
}

/// The bytes before and after the links. Their lengths do not depend on the checksum.
struct Frame {
    head: Vec<u8>,
    tail: Vec<u8>,
}

fn write(file: StagedFile, format: OutputFormat, gauge: &HostGauge, label: &str) -> Result<()> {
    let (checksum, frame): (_, fn(&Summary, Sums) -> Frame) = match format {
        OutputFormat::Nersc => (ChecksumKind::Nersc, nersc::frame),
        OutputFormat::Ildg => (ChecksumKind::Scidac, ildg::frame),
    };
    let summary = Summary::new(gauge, label)?;
    // The links go first, so that one pass both encodes and checksums them.
    let start = frame(&summary, Sums::default()).head.len() as u64;
    let Frame { head, tail } = frame(&summary, links::write(&file, start, gauge, checksum)?);
    file.write_at(0, &head)?;
    file.write_at(start + Encoding::WRITTEN.bytes(gauge.dims().volume()), &tail)?;
    Ok(file.commit()?)
}
