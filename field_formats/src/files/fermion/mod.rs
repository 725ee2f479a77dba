//! Files of sources and propagators, read one column at a time.

mod column;
mod lime;
mod npy;

use super::{
    Checksum, FermionWriter, FileFormat, OutputFormat, ReadOptions, WriteOptions, Written, detect,
    error::{FileError, FileErrorKind, Result},
    header,
    source::Source,
    verify,
};
use crate::{
    geometry::{Coordinates, Dims},
    ranks::{Ranks, Region, Share},
};
use column::Column;
use num_complex::Complex64;
use rayon::prelude::*;
use std::{
    fmt,
    path::{Path, PathBuf},
};

/// What a fermion field holds at a site. Displays as `wilson` or `staggered`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quark {
    /// A [`Spinor`](crate::host::Spinor), in the DeGrand–Rossi basis.
    Wilson,
    /// A [`ColourVector`](crate::host::ColourVector).
    Staggered,
}

impl Quark {
    /// The complex numbers at a site, which are as many as the columns of a propagator.
    pub fn entries(self) -> usize {
        3 * self.spins()
    }

    pub(super) fn spins(self) -> usize {
        if self == Self::Wilson { 4 } else { 1 }
    }
}

impl fmt::Display for Quark {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(["wilson", "staggered"][*self as usize])
    }
}

/// What a fermion file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FermionShape {
    /// The extents of the lattice.
    pub dims: Dims,
    /// What a column holds at a site.
    pub quark: Quark,
    /// The number of fields. In a propagator, column `3 s + c` belongs to source spin `s` and source colour `c`.
    pub columns: usize,
    /// Whether each column comes with its source, as in a USQCD propagator.
    pub has_sources: bool,
}

impl FermionShape {
    /// The most columns in a file.
    pub const MAX_COLUMNS: usize = 1 << 16;

    /// Every field with its column, in the order in which they are stored.
    pub fn fields(self) -> impl Iterator<Item = (Role, usize)> {
        (0..self.columns).flat_map(move |column| self.roles().iter().map(move |&role| (role, column)))
    }

    /// The fields of one column.
    pub fn roles(self) -> &'static [Role] {
        if self.has_sources { &[Role::Source, Role::Field] } else { &[Role::Field] }
    }
}

/// One of the two fields that a file may hold for a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The column itself, which in a propagator is a solution.
    Field,
    /// The source beside a solution.
    Source,
}

/// An open SciDAC, USQCD, ETMC or NumPy file of fermion fields.
///
/// ```no_run
/// use quarkstream_field_formats::{files::*, ranks::Ranks};
///
/// let file = FermionFile::open("light.lime", &ReadOptions::default(), &Ranks::default())?;
/// for column in 0..file.shape().columns {
///     let (values, checksum) = file.read(Role::Field, column)?;
///     println!("checksum {checksum}, first entry {}", values[0]);
/// }
/// # Ok::<(), FileError>(())
/// ```
#[derive(Debug)]
pub struct FermionFile {
    path: PathBuf,
    source: Source,
    contents: Contents,
    options: ReadOptions,
    ranks: Ranks,
    region: Region,
}

/// What a header says. There is at least one field, and either no source or one for each.
#[derive(Debug)]
struct Contents {
    format: FileFormat,
    dims: Dims,
    quark: Quark,
    fields: Vec<Column>,
    sources: Vec<Column>,
}

impl FermionFile {
    /// Reads the header, and checks the length of every field.
    ///
    /// Collective: every rank must call it. It fails on all ranks or on none.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions, ranks: &Ranks) -> Result<Self, FileError> {
        let path = path.as_ref();
        let open = || {
            let (source, contents) = header::open(path, options, ranks, describe, |it| it.fields[0].start)?;
            options.require_dims(contents.dims)?;
            let region = own_region(contents.dims, ranks)?;
            Ok(Self { path: path.into(), source, contents, options: options.clone(), ranks: ranks.clone(), region })
        };
        open().map_err(|kind| match kind {
            FileErrorKind::NotGauge(what) => FileError::reading(path, FileErrorKind::NotFermion(what)),
            kind => FileError::reading(path, kind),
        })
    }

    /// Copies it to another file, without the sources if that is NumPy's. `after_field` is told what has been copied,
    /// and may stop that with an error. Collective.
    pub fn convert<E: From<FileError>>(
        &self,
        path: &Path,
        options: WriteOptions,
        mut after_field: impl FnMut(Role) -> Result<(), E>,
    ) -> Result<Written, E> {
        let has_sources = self.shape().has_sources && FermionWriter::format(path, options)? != OutputFormat::Npy;
        let (shape, label) =
            (FermionShape { has_sources, ..self.shape() }, format!("converted from {}", self.format()));
        let mut writer = FermionWriter::create(path, options, shape, &label, &self.ranks)?;
        for (role, column) in shape.fields() {
            writer.push(&self.read(role, column)?.0)?;
            after_field(role)?;
        }
        Ok(writer.finish()?)
    }

    /// The format that the content showed.
    pub fn format(&self) -> FileFormat {
        self.contents.format
    }

    /// What the file holds.
    pub fn shape(&self) -> FermionShape {
        let Contents { dims, quark, ref fields, ref sources, .. } = self.contents;
        FermionShape { dims, quark, columns: fields.len(), has_sources: !sources.is_empty() }
    }

    /// The first site and the extents of the box that this rank reads.
    pub fn own_box(&self) -> (Coordinates, Dims) {
        (self.region.origin, self.region.local)
    }

    /// The width of the numbers of the first column: 32 or 64.
    pub fn bits(&self) -> u32 {
        self.contents.fields[0].numbers.precision.bits()
    }

    /// This rank's box of one field, as `[site][spin][colour]` with x fastest, and how its checksum fared. Every
    /// number is finite. Spins are in the DeGrand–Rossi basis.
    ///
    /// Collective: every rank must call it. It fails on all ranks or on none.
    pub fn read(&self, role: Role, column: usize) -> Result<(Vec<Complex64>, Checksum), FileError> {
        self.read_verified(role, column).map_err(|kind| FileError::reading(&self.path, kind))
    }

    fn read_verified(&self, role: Role, index: usize) -> Result<(Vec<Complex64>, Checksum)> {
        let Self { source, contents, options, ranks, region, .. } = self;
        let (columns, what) = match role {
            Role::Field => (&contents.fields, format!("column {index}")),
            Role::Source => (&contents.sources, format!("source for column {index}")),
        };
        ranks.require_same("the field to read", &what)?;
        let column = columns.get(index).ok_or_else(|| FileErrorKind::BadRequest(format!("it holds no {what}")))?;
        ranks.require_memory::<FileErrorKind>(
            region.local.volume() * contents.quark.entries() * size_of::<Complex64>(),
        )?;

        let (mut values, sums) = ranks.agree(column.read(source, *region, contents.quark))?;
        let sums = column.checksum.kind().over_ranks(sums, ranks)?;
        let checksum = verify::checksum(column.checksum, sums, options).map_err(|fault| match fault {
            FileErrorKind::BadChecksum(fault) => FileErrorKind::BadChecksum(format!("in the {what}, {fault}")),
            fault => fault,
        })?;
        ranks.agree(require_finite(&values, *region, &what))?;
        if contents.format == FileFormat::Etmc {
            bytemuck::cast_slice_mut(&mut values).par_iter_mut().for_each(lime::from_etmc_basis);
        }
        Ok((values, checksum))
    }
}

fn describe(source: &Source) -> Result<Contents> {
    let start = source.read_up_to(0, 8)?;
    if super::npy::recognises(&start) {
        npy::describe(source)
    } else if super::lime::recognises(&start) {
        lime::describe(source)
    } else {
        let format = detect::describe(source, None)?.0.format;
        Err(FileErrorKind::NotFermion(format!("a gauge field in the {format} format")))
    }
}

fn require_column_count(count: usize) -> Result<()> {
    match count {
        1..=FermionShape::MAX_COLUMNS => Ok(()),
        _ => Err(FileErrorKind::Unsupported(format!("it has {count} columns, but may have 1 to 65536"))),
    }
}

/// This rank's box. A rank that is alone has all of the lattice, whose extents may then be odd. Collective.
pub(super) fn own_region(dims: Dims, ranks: &Ranks) -> Result<Region> {
    if ranks.size() == 1 {
        return Ok(Region::whole(dims));
    }
    let part = ranks.agree(ranks.part(dims.try_into()?).map_err(FileErrorKind::from))?;
    Ok(Share::part(part, ranks)?.region)
}

/// `values` has equally many entries for each site of the region.
pub(super) fn require_finite(values: &[Complex64], region: Region, what: &str) -> Result<()> {
    let sites = values.par_chunks(values.len() / region.local.volume());
    match sites.position_first(|site| !site.iter().all(|entry| entry.is_finite())) {
        Some(index) => Err(FileErrorKind::NotFinite(format!("the {what} at the site {:?}", region.site(index)))),
        None => Ok(()),
    }
}
