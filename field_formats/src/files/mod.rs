//! Gauge files: NERSC, ILDG, SciDAC, MILC, openQCD and DDalphaAMG, known by their content.
//! [`read_gauge`] reads them all, and [`GaugeWriter`] writes the first two.
//!
//! ```no_run
//! use quarkstream_field_formats::files::{ReadOptions, read_gauge};
//!
//! let file = read_gauge("cfg_1000.lime", &ReadOptions::default())?;
//! println!("{} {}, checksum {}, plaquette {}", file.format, file.gauge.dims(), file.checksum, file.plaquette);
//! # Ok::<(), quarkstream_field_formats::files::FileError>(())
//! ```

// Each format turns its header into a `Description`. From there on `links` and `verify` serve them all.
mod checksum;
mod description;
mod detect;
mod encoding;
mod error;
mod lime;
mod links;
mod milc;
mod nersc;
mod openqcd;
mod scidac;
mod site_order;
mod source;
mod verify;
mod write;

pub use error::{FileError, FileErrorKind};
pub use write::{GaugeWriter, OutputFormat, StagedFile, UnknownOutputFormat};

use crate::{geometry::Dims, host::HostGauge};
use description::Description;
use error::Result;
use source::Source;
use std::{fmt, path::Path};

/// What a caller may add to a file, or overrule in it.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The extents, for a file that lacks them. A file that states others is refused.
    pub dims: Option<Dims>,
    /// Accepts a wrong or lost checksum. All other checks still apply.
    pub ignore_checksum: bool,
}

/// A gauge field, and what was learnt while reading it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GaugeFile {
    /// The links as stored, never reunitarised. A third row that the file leaves out is rebuilt.
    pub gauge: HostGauge,
    /// The format that the content showed.
    pub format: FileFormat,
    /// The width of the stored numbers: 32 or 64.
    pub bits: u32,
    /// How the checksum fared.
    pub checksum: Checksum,
    /// [`HostGauge::plaquette`] of the links.
    pub plaquette: f64,
    /// [`HostGauge::link_trace`] of the links.
    pub link_trace: f64,
    /// The plaquette that the file states, scaled so that unit links give 1.
    pub header_plaquette: Option<f64>,
}

/// A format of gauge files. Displays as its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FileFormat {
    /// The NERSC archive format, with a text header.
    Nersc,
    /// LIME with the links in an `ildg-binary-data` record.
    Ildg,
    /// LIME with the links in a `scidac-binary-data` record.
    Scidac,
    /// MILC's binary format.
    Milc,
    /// A configuration exported by openQCD.
    OpenQcd,
    /// DDalphaAMG's format, which has openQCD's header but another order of links.
    DdAlphaAmg,
}

impl fmt::Display for FileFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(["nersc", "ildg", "scidac", "milc", "openqcd", "ddalphaamg"][*self as usize])
    }
}

/// How a file's checksum fared. Displays as `ok`, `absent` or `mismatch`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Checksum {
    /// It matches the links.
    Ok,
    /// The file has none.
    Absent,
    /// It does not match, and [`ReadOptions::ignore_checksum`] let that pass.
    Mismatch,
}

impl fmt::Display for Checksum {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(["ok", "absent", "mismatch"][*self as usize])
    }
}

/// Reads a gauge field in any [`FileFormat`], and verifies it against the checksum, plaquette and link trace that
/// the file states. Runs on the current rayon pool, in little more memory than the field takes.
pub fn read_gauge(path: impl AsRef<Path>, options: &ReadOptions) -> Result<GaugeFile, FileError> {
    let path = path.as_ref();
    read_any_format(path, options).map_err(|kind| FileError::reading(path, kind))
}

/// Some headers allow two readings. The first that passes its checks is the right one.
fn read_any_format(path: &Path, options: &ReadOptions) -> Result<GaugeFile> {
    let source = Source::open(path)?;
    let (likeliest, alternative) = detect::describe(&source, options.dims)?;
    let file = read_as(&source, &likeliest, options).or_else(|failure| match alternative {
        Some(alternative) => read_as(&source, &alternative, options).map_err(|other| failure.or_more_telling(other)),
        None => Err(failure),
    })?;
    // Checked last, because the two readings may differ in their extents.
    match (options.dims, file.gauge.dims()) {
        (Some(given), stored) if given != stored => Err(FileErrorKind::DimsConflict { given, stored }),
        _ => Ok(file),
    }
}

fn read_as(source: &Source, description: &Description, options: &ReadOptions) -> Result<GaugeFile> {
    let (gauge, sums) = links::read(source, description)?;
    let checksum = verify::checksum(description.claims.checksum, sums, options)?;
    let (plaquette, link_trace) = (gauge.plaquette(), gauge.link_trace());
    verify::links(&gauge, plaquette, checksum)?;
    verify::average("plaquette", description.claims.plaquette, plaquette, checksum)?;
    verify::average("link trace", description.claims.link_trace, link_trace, checksum)?;
    Ok(GaugeFile {
        gauge,
        format: description.format,
        bits: description.encoding.precision.bits(),
        checksum,
        plaquette,
        link_trace,
        header_plaquette: description.claims.plaquette.map(|claim| claim.value),
    })
}
