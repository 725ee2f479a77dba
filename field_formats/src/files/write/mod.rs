//! Writes gauge files. A format only supplies the `Frame` around the links, which are stored alike in all of them.

mod format;
mod ildg;
mod links;
mod nersc;
mod shared;
mod staged;
mod summary;

pub use format::{OutputFormat, UnknownOutputFormat};

use super::{
    checksum::{ChecksumKind, Sums},
    encoding::Encoding,
    error::{FileError, Result},
};
use crate::{
    host::{HostGauge, HostPart, SharedGauge},
    ranks::{RankError, Ranks, Share},
};
use shared::SharedFile;
pub use staged::StagedFile;
use std::{
    fs::File,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};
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
    ranks: Ranks,
    file: SharedFile,
}

impl GaugeWriter {
    /// Makes a temporary file beside the target, so that a bad path is refused before any long work. If `path` is a
    /// symbolic link, the target is the file it points to.
    pub fn create(path: impl AsRef<Path>, format: OutputFormat) -> Result<Self, FileError> {
        Self::create_shared(path, format, &Ranks::default())
    }

    /// Like [`Self::create`], for a file that all ranks fill with [`Self::write_part`]. Rank 0 makes the temporary
    /// file and the others open it, so `path` must lead them all to the same folder.
    ///
    /// Collective: every rank must call it. It fails on all ranks or on none.
    pub fn create_shared(path: impl AsRef<Path>, format: OutputFormat, ranks: &Ranks) -> Result<Self, FileError> {
        let path = path.as_ref();
        let create = || {
            let name = path.file_name().unwrap_or_default();
            ranks.require_same("the file to write", &format!("{} as {format}", name.display()))?;
            SharedFile::create(path, ranks)
        };
        let file = create().map_err(|kind| FileError::writing(path, kind))?;
        Ok(Self { path: path.into(), format, ranks: ranks.clone(), file })
    }

    /// Stores the links bit for bit, syncs the file and moves it into place. Links that are not finite are refused.
    /// Runs on the current rayon pool. The same field and label always give the same bytes.
    ///
    /// `label` is free text, stored as one line. NERSC has room for its first 110 bytes.
    pub fn write(self, gauge: &HostGauge, label: &str) -> Result<(), FileError> {
        self.finish(label, gauge, |ranks| Share::whole(gauge.dims(), ranks))
    }

    /// Like [`Self::write`], with each rank storing its own sites. The bytes are those that one rank would write for
    /// the whole field, with the label of rank 0. The file is moved into place only after every rank has synced.
    ///
    /// Collective: every rank must call it. It fails on all ranks or on none.
    pub fn write_part(self, gauge: &HostPart, label: &str) -> Result<(), FileError> {
        self.finish(label, &gauge.links, |ranks| Share::part(gauge.part, ranks))
    }

    fn finish(
        self,
        label: &str,
        links: &HostGauge,
        share: impl Fn(&Ranks) -> Result<Share, RankError>,
    ) -> Result<(), FileError> {
        let Self { path, format, ranks, file } = self;
        let fill = |file: &File| write(file, format, SharedGauge::new(links, share(&ranks)?)?, label);
        file.commit(&ranks, fill).map_err(|kind| FileError::writing(&path, kind))
    }
}

/// The bytes before and after the links. Their lengths do not depend on the checksum.
struct Frame {
    head: Vec<u8>,
    tail: Vec<u8>,
}

/// Collective, but rank 0 alone may fail in the last step.
fn write(file: &File, format: OutputFormat, gauge: SharedGauge, label: &str) -> Result<()> {
    let (checksum, frame): (_, fn(&Summary, Sums) -> Frame) = match format {
        OutputFormat::Nersc => (ChecksumKind::Nersc, nersc::frame),
        OutputFormat::Ildg => (ChecksumKind::Scidac, ildg::frame),
    };
    let summary = Summary::new(gauge, label)?;
    // The links go first, so that one pass both encodes and checksums them.
    let start = frame(&summary, Sums::default()).head.len() as u64;
    let ranks = gauge.share.ranks;
    let sums = checksum.over_ranks(ranks.agree(links::write(file, start, gauge, checksum))?, ranks)?;
    if ranks.rank() == 0 {
        let Frame { head, tail } = frame(&summary, sums);
        file.write_all_at(&head, 0)?;
        file.write_all_at(&tail, start + Encoding::WRITTEN.bytes(summary.dims.volume()))?;
    }
    Ok(())
}
