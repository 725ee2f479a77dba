//! Writes sources and propagators, one column at a time.

use super::{
    OutputFormat, Target, WriteOptions, Written, scidac,
    sites::{Frame, Sites, Stored},
    summary,
};
use crate::{
    files::{
        FermionFile, FermionShape,
        checksum::{ChecksumKind, Sums},
        error::{FileError, FileErrorKind::BadRequest, Result},
        fermion::{own_region, require_finite},
        npy,
        scidac::MAX_FIELDS,
    },
    ranks::{Ranks, Region},
};
use num_complex::Complex64;
use std::path::Path;

/// A SciDAC or NumPy file of fermion fields to come. With sources it is a USQCD propagator. It appears whole or not at
/// all, like the file of a [`GaugeWriter`](super::GaugeWriter).
///
/// Every method is collective: all ranks must call it, and it fails on all or on none.
///
/// ```no_run
/// use quarkstream_field_formats::{files::*, ranks::Ranks};
///
/// let ranks = Ranks::default();
/// let file = FermionFile::open("light.lime", &ReadOptions::default(), &ranks)?;
/// let shape = FermionShape { has_sources: false, ..file.shape() };
/// let mut writer = FermionWriter::create("light.npy", OutputFormat::Npy, shape, "", &ranks)?;
/// for column in 0..shape.columns {
///     writer.push(&file.read(Role::Field, column)?.0)?;
/// }
/// writer.finish()?;
/// # Ok::<(), FileError>(())
/// ```
#[derive(Debug)]
#[must_use = "no file appears until `finish` is called"]
pub struct FermionWriter {
    target: Target,
    shape: FermionShape,
    region: Region,
    label: String,
    stored: Vec<Stored>,
}

impl FermionWriter {
    /// Makes a temporary file beside the target, so that a bad path or option is refused before any long work.
    /// `label` is free text, which NumPy has no room for.
    pub fn create(
        path: impl AsRef<Path>,
        options: impl Into<WriteOptions>,
        shape: FermionShape,
        label: &str,
        ranks: &Ranks,
    ) -> Result<Self, FileError> {
        let (path, options) = (path.as_ref(), options.into());
        let create = || {
            ranks.require_same("the fields to write", format_args!("{shape:?}"))?;
            let format = ranks.agree(format_for(path, options).and_then(|format| require_room(format, shape)))?;
            let (region, label) = (own_region(shape.dims, ranks)?, summary::one_line(label, ranks)?);
            Ok(Self { target: Target::create(path, format, options, ranks)?, shape, region, label, stored: Vec::new() })
        };
        create().map_err(|kind| FileError::writing(path, kind))
    }

    /// The format that a file would get, or an error if that holds no fermion fields.
    pub fn format(path: &Path, options: WriteOptions) -> Result<OutputFormat, FileError> {
        format_for(path, options).map_err(|kind| FileError::writing(path, kind))
    }

    /// Stores this rank's box of the next field, given as [`FermionFile::read`] returns it. If there are sources, each
    /// comes just before its column. Numbers that are not finite are refused.
    pub fn push(&mut self, values: &[Complex64]) -> Result<(), FileError> {
        let stored = self.write(values).map_err(|kind| FileError::writing(&self.target.path, kind))?;
        self.stored.push(stored);
        Ok(())
    }

    /// Syncs the file and moves it into place, if it has all its fields.
    pub fn finish(self) -> Result<Written, FileError> {
        let (given, needed, shape) = (self.stored.len(), self.field_count(), self.shape);
        let missing = || BadRequest(format!("only {given} of its {needed} fields were given"));
        self.target.commit(if given == needed { Ok(self.stored) } else { Err(missing()) }, |path, ranks| {
            let file = FermionFile::open(path, &Default::default(), ranks)?;
            shape.fields().try_for_each(|(role, column)| file.read(role, column).map(drop))
        })
    }

    fn field_count(&self) -> usize {
        self.shape.columns * self.shape.roles().len()
    }

    fn write(&self, values: &[Complex64]) -> Result<Stored> {
        let (Target { format, encoding, ranks, file, .. }, region) = (&self.target, self.region);
        let (numbers, entries) = (encoding.numbers, self.shape.quark.entries());
        let (needed, given) = (region.local.volume() * entries, values.len());
        ranks.agree(match () {
            _ if self.stored.len() == self.field_count() => Err(BadRequest("it has all its fields already".into())),
            _ if given != needed => {
                Err(BadRequest(format!("a field has {needed} entries here, but {given} were given")))
            }
            _ => require_finite(values, region, "field"),
        })?;

        let checksum = if *format == OutputFormat::Npy { ChecksumKind::None } else { ChecksumKind::Scidac };
        let site_bytes = entries * numbers.complex_bytes();
        let sites = Sites { ranks, region, site_bytes, byte_order: numbers.byte_order, checksum };
        let encode = |first: usize, _, room: &mut [u8]| {
            let reals = bytemuck::cast_slice(&values[first * entries..][..room.len() / numbers.complex_bytes()]);
            numbers.encode(reals, room);
            numbers.rounding(reals)
        };
        let offset = self.stored.last().map_or(0, |last| last.end);
        match sites.write(file.handle(), offset, |sums| self.frame(sums), encode)? {
            stored if stored.largest_change.is_finite() => Ok(stored),
            stored => Err(super::too_large_for_32_bits(stored.largest_change)),
        }
    }

    /// The frame of the next field. That of the first holds the start of the file.
    fn frame(&self, sums: Sums) -> Frame {
        let (shape, numbers, index) = (self.shape, self.target.encoding.numbers, self.stored.len());
        let (role, column) = (shape.roles()[index % shape.roles().len()], index / shape.roles().len());
        match (self.target.format, index) {
            (OutputFormat::Npy, 0) => {
                npy::header(numbers, &[shape.columns], shape.dims, &[shape.quark.spins(), 3]).into()
            }
            (OutputFormat::Npy, _) => Frame::default(),
            (_, 0) => {
                let Frame { head, tail } = scidac::fermion_frame(shape, numbers, role, column, sums);
                Frame { head: [scidac::fermion_file_records(shape, &self.label), head].concat(), tail }
            }
            _ => scidac::fermion_frame(shape, numbers, role, column, sums),
        }
    }
}

fn format_for(path: &Path, options: WriteOptions) -> Result<OutputFormat> {
    match options.format_for(path) {
        OutputFormat::Ildg if options.format.is_none() => Ok(OutputFormat::Scidac),
        format @ (OutputFormat::Scidac | OutputFormat::Npy) => Ok(format),
        format => Err(BadRequest(format!("the {format} format holds no fermion fields; choose scidac or npy"))),
    }
}

fn require_room(format: OutputFormat, shape: FermionShape) -> Result<OutputFormat> {
    let most = match format {
        OutputFormat::Npy if shape.has_sources => {
            return Err(BadRequest("only scidac holds sources beside their solutions".into()));
        }
        OutputFormat::Npy => FermionShape::MAX_COLUMNS,
        _ => MAX_FIELDS / shape.roles().len(),
    };
    match shape.columns {
        columns if (1..=most).contains(&columns) => Ok(format),
        columns => Err(BadRequest(format!("the {format} format holds 1 to {most} columns, and not {columns}"))),
    }
}
