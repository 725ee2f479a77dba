//! Sources and propagators in files. Each rank touches only its own part, and the host holds one column at a time.

use super::{SiteValue, SpinorField};
use crate::{
    ColourVector, Complex64, Coordinates, Device, Double2, Error, FormatChoice, Kind, Propagator, Result, Sites,
    Spinor,
    files::{FermionFile, FermionShape, FermionWriter, FileFormat, Quark, ReadOptions, Role, WriteOptions, Written},
    foreign::{ArrayMut, Transfer},
};
use bytemuck::cast_slice;
use field_formats::memory;
use std::{array::from_fn, path::Path};

impl SpinorField {
    /// Reads the columns of a SciDAC, USQCD, ETMC or NumPy file, and verifies their checksums. Of a USQCD propagator
    /// these are the solutions. The file tells whether they are Wilson-type or staggered. Collective.
    pub fn load(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
        let file = FermionFile::open(path, &ReadOptions::default(), device.ranks())?;
        Self::read(device, &file, Role::Field, Kind::from(file.shape().quark))
    }

    /// Like [`Self::load`], for a file that was opened with the device's ranks. This can also read the sources of a
    /// USQCD propagator, and take consecutive columns as the layers of a doublet or of domain-wall quarks.
    pub fn read(device: &Device, file: &FermionFile, role: Role, kind: Kind) -> Result<Self> {
        let FermionShape { dims, quark, columns, .. } = file.shape();
        if kind.reals() != Kind::from(quark).reals() {
            return Err(Error::KindMismatch { held: Kind::from(quark), needed: kind });
        }
        let (lattice, layers) = (dims.try_into()?, kind.layers());
        Error::require(
            columns.is_multiple_of(layers),
            "the file's number of columns",
            columns,
            "a multiple of the layers",
        )?;
        let mut field = Self::of_kind(kind, device, lattice, Sites::All, columns / layers, Double2)?;
        let mut one = Self::of_kind(Kind::from(quark), device, lattice, Sites::All, 1, Double2)?;
        let (own, given) = ((one.part().origin, one.part().local.dims()), file.own_box());
        device.ranks().agree(Error::require(given == own, "the box read from the file", given, "this rank's own"))?;
        for column in 0..columns {
            let (values, _) = file.read(role, column)?;
            match quark {
                Quark::Wilson => one.fill_part::<Spinor>(cast_slice(&values))?,
                Quark::Staggered => one.fill_part::<ColourVector>(cast_slice(&values))?,
            }
            field.as_output().copy_planes(column, &one, 0..1)?;
        }
        Ok(field)
    }

    fn fill_part<V: SiteValue>(&mut self, values: &[V]) -> Result<()> {
        let part = self.part();
        self.fill(|_, site: Coordinates| values[part.local.index(from_fn(|axis| site[axis] - part.origin[axis]))])
    }
}

impl<F: FormatChoice> SpinorField<F> {
    /// Writes a SciDAC or NumPy file, which appears whole or not at all. Each layer counts as a column, and sites that
    /// the field does not cover are zero. Collective.
    pub fn save(&self, path: impl AsRef<Path>, options: impl Into<WriteOptions>) -> Result<Written> {
        self.save_with(path, options, None, "")
    }

    /// Like [`Self::save`], with a line of free text, which only SciDAC has room for. With the `sources` of its columns
    /// the file is a USQCD propagator.
    pub fn save_with(
        &self,
        path: impl AsRef<Path>,
        options: impl Into<WriteOptions>,
        sources: Option<&Self>,
        label: &str,
    ) -> Result<Written> {
        if let Some(sources) = sources {
            self.require_beside(sources)?;
            sources.require_kind(self.shape().kind)?;
            sources.require_columns(self.columns())?;
        }
        let quark = if self.shape().kind == Kind::Colours { Quark::Staggered } else { Quark::Wilson };
        let (dims, columns) = (self.lattice().dims(), self.shape().planes());
        let shape = FermionShape { dims, quark, columns, has_sources: sources.is_some() };
        let mut writer = FermionWriter::create(path, options, shape, label, self.device().ranks())?;
        let (device, lattice) = (self.device(), self.lattice());
        let transfer = Transfer::native(device, lattice)?;
        let values = memory::zeroed::<Complex64>(self.part().local.volume() * quark.entries());
        let mut values = device.ranks().agree(values.map_err(Error::from))?;
        for column in 0..columns {
            for field in sources.into_iter().chain([self]) {
                let mut one = SpinorField::of_kind(Kind::from(quark), device, lattice, Sites::All, 1, field.format())?;
                one.as_output().copy_planes(0, field, column..column + 1)?;
                transfer.export(&one, &mut [ArrayMut::new(&mut values)])?;
                writer.push(&values)?;
            }
        }
        Ok(writer.finish()?)
    }
}

impl Propagator {
    /// Like [`SpinorField::load`], for a file with a column for each spin and colour: twelve, or three for staggered
    /// quarks. An ETMC file is refused, since its columns belong to sources in another gamma basis.
    pub fn load(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
        let file = FermionFile::open(path, &ReadOptions::default(), device.ranks())?;
        let (format, FermionShape { quark, columns, .. }) = (file.format(), file.shape());
        let requirement = "one whose sources are in the DeGrand–Rossi basis";
        Error::require(format != FileFormat::Etmc, "the propagator's format", format, requirement)?;
        let requirement = "12, or 3 for staggered quarks";
        Error::require(columns == quark.entries(), "the propagator's number of columns", columns, requirement)?;
        SpinorField::read(device, &file, Role::Field, Kind::from(quark)).map(Self::from)
    }

    /// [`SpinorField::save`] for the solutions. [`SpinorField::save_with`] adds their sources.
    pub fn save(&self, path: impl AsRef<Path>, options: impl Into<WriteOptions>) -> Result<Written> {
        self.field().save(path, options)
    }
}
