//! Gauge and fermion files: NERSC, ILDG, SciDAC, MILC, openQCD, DDalphaAMG, ETMC and NumPy, known by their content.
//! [`read_gauge`] reads links, [`read_gauge_part`] does so across ranks, and [`GaugeWriter`] writes them.
//! [`FermionFile`] and [`FermionWriter`] do the same for sources and propagators.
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
mod contents;
mod description;
mod detect;
mod encoding;
mod error;
mod fermion;
mod fortran;
mod header;
mod lime;
mod links;
mod milc;
mod nersc;
mod npy;
mod openqcd;
mod piece;
mod scidac;
mod site_order;
mod source;
mod text;
mod verify;
mod write;

pub use contents::Contents;
pub use encoding::{ByteOrder, Precision, Rows};
pub use error::{FileError, FileErrorKind};
pub use fermion::{FermionFile, FermionShape, Quark, Role};
pub use write::{
    Existing, FermionWriter, GaugeWriter, OutputFormat, UnknownOutputFormat, WriteOptions, Written, check_writable,
    write_atomically, write_atomically_with,
};

use crate::{
    geometry::Dims,
    host::{HostGauge, HostPart, SharedGauge},
    ranks::{Ranks, Share},
};
use description::Description;
use error::Result;
use header::Header;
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

impl ReadOptions {
    fn require_dims(&self, stored: Dims) -> Result<()> {
        match self.dims {
            Some(given) if given != stored => Err(FileErrorKind::DimsConflict { given, stored }),
            _ => Ok(()),
        }
    }
}

/// A gauge field or one rank's part of it, and what was learnt about the whole field while reading it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GaugeFile<Gauge = HostGauge> {
    /// The links as stored, never reunitarised. A third row that the file leaves out is rebuilt.
    pub gauge: Gauge,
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

impl<Gauge> GaugeFile<Gauge> {
    /// The same findings about the field in another form.
    pub fn map<Other>(self, convert: impl FnOnce(Gauge) -> Other) -> GaugeFile<Other> {
        let Self { gauge, format, bits, checksum, plaquette, link_trace, header_plaquette } = self;
        GaugeFile { gauge: convert(gauge), format, bits, checksum, plaquette, link_trace, header_plaquette }
    }
}

/// The extents that a gauge file's header states, without reading its links. Collective.
pub fn gauge_dims(path: impl AsRef<Path>, options: &ReadOptions, ranks: &Ranks) -> Result<Dims, FileError> {
    let header = Header::read(path.as_ref(), options, ranks);
    header.map(|header| header.likeliest.dims).map_err(|kind| FileError::reading(path.as_ref(), kind))
}

/// A format of files. Displays as its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FileFormat {
    /// The NERSC archive format, with a text header.
    Nersc,
    /// LIME with the links in an `ildg-binary-data` record.
    Ildg,
    /// LIME with each field in a `scidac-binary-data` record.
    Scidac,
    /// MILC's binary format.
    Milc,
    /// A configuration exported by openQCD.
    OpenQcd,
    /// DDalphaAMG's format, which has openQCD's header but another order of links.
    DdAlphaAmg,
    /// A NumPy array.
    Npy,
    /// LIME with the solutions of tmLQCD.
    Etmc,
}

impl fmt::Display for FileFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(["nersc", "ildg", "scidac", "milc", "openqcd", "ddalphaamg", "npy", "etmc"][*self as usize])
    }
}

/// How a file's checksum fared. Displays as `ok`, `absent` or `mismatch`, and is ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Checksum {
    /// It matches the numbers.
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
    read_whole(path, options).map_err(|kind| FileError::reading(path, kind))
}

/// Like [`read_gauge`], but each rank reads and holds only the box that [`Ranks::part`] gives it. The checks cover the
/// whole field, and all but the links come out as from [`read_gauge`], bit for bit. Extents must be even.
///
/// Collective: every rank must call it, with the same options and a path to the same file or a copy of it. It fails on
/// all ranks or on none.
pub fn read_gauge_part(
    path: impl AsRef<Path>,
    options: &ReadOptions,
    ranks: &Ranks,
) -> Result<GaugeFile<HostPart>, FileError> {
    let path = path.as_ref();
    read_part(path, options, ranks).map_err(|kind| FileError::reading(path, kind))
}

fn read_whole(path: &Path, options: &ReadOptions) -> Result<GaugeFile> {
    let alone = Ranks::default();
    let header = Header::read(path, options, &alone)?;
    Ok(read_any_reading(&header, options, |dims| Ok(Share::whole(dims, &alone)?))?.1)
}

fn read_part(path: &Path, options: &ReadOptions, ranks: &Ranks) -> Result<GaugeFile<HostPart>> {
    let header = Header::read(path, options, ranks)?;
    let part = |dims: Dims| -> Result<_> { Ok(ranks.part(dims.try_into()?)?) };
    let (dims, file) = read_any_reading(&header, options, |dims| {
        // While only the links can tell the extents, a grid that misfits one reading must not decide between them.
        let part = part(dims).or_else(|misfit| {
            if header.leaves_extents_open() { Ok(ranks.best_part(dims.try_into()?)?) } else { Err(misfit) }
        });
        Ok(Share::part(ranks.agree(part)?, ranks)?)
    })?;
    let part = ranks.agree(part(dims))?;
    Ok(file.map(|links| HostPart { part, links }))
}

/// The extents of the lattice, and this rank's share of the links. Some headers allow two readings; the first that
/// passes its checks is the right one.
fn read_any_reading<'a>(
    header: &Header,
    options: &ReadOptions,
    share: impl Fn(Dims) -> Result<Share<'a>>,
) -> Result<(Dims, GaugeFile)> {
    let read = |description: &Description| -> Result<_> {
        links::check_length(&header.source, description)?;
        Ok((description.dims, read_as(&header.source, description, options, share(description.dims)?)?))
    };
    let (stored, file) = read(&header.likeliest).or_else(|failure| match &header.alternative {
        Some(alternative) if !failure.is_transport() => {
            read(alternative).map_err(|other| failure.or_more_telling(other))
        }
        _ => Err(failure),
    })?;
    // Checked last, because the two readings may differ in their extents.
    options.require_dims(stored).map(|()| (stored, file))
}

/// Each verdict rests on values that all ranks have in common, so they take the same path through here.
fn read_as(source: &Source, description: &Description, options: &ReadOptions, share: Share) -> Result<GaugeFile> {
    let (gauge, sums) = links::read(source, description, share)?;
    let checksum = verify::checksum(description.claims.checksum, sums, options)?;
    let shared = SharedGauge::new(&gauge, share)?;
    let (plaquette, link_trace) = (shared.plaquette()?, shared.link_trace()?);
    verify::links(shared, plaquette, checksum)?;
    verify::average("plaquette", description.claims.plaquette, plaquette, checksum)?;
    verify::average("link trace", description.claims.link_trace, link_trace, checksum)?;
    Ok(GaugeFile {
        gauge,
        format: description.format,
        bits: description.encoding.numbers.precision.bits(),
        checksum,
        plaquette,
        link_trace,
        header_plaquette: description.claims.plaquette.map(|claim| claim.value),
    })
}
