//! Batches of Dirac spinor fields.

use super::Field;
use crate::{
    AnyFormat, ColourVector, Complex64, Coordinates, Device, Double2, Error, FormatChoice, Lattice, Result, Sites,
    Spinor, blas::Blas, device::Launch,
};
use bytemuck::{Pod, TransparentWrapper, cast, cast_ref, cast_slice, pod_read_unaligned};
use field_formats::basis;
use kernels::{Kind, Shape, blas::Update, fifth::MixLayers, packing::Record};
use std::{marker::PhantomData, ops::Deref};

/// What a [`SpinorField`] holds at one site of one layer: a [`Spinor`], or for staggered quarks a [`ColourVector`].
pub trait SiteValue: Pod + Send + Sync {
    /// The kind of field that holds one.
    const KIND: Kind;
    #[doc(hidden)]
    fn to_record(&self) -> Record;
    #[doc(hidden)]
    fn from_record(record: &Record) -> Self;
}

impl SiteValue for Spinor {
    const KIND: Kind = Kind::Spinor;

    fn to_record(&self) -> Record {
        cast(basis::to_stored(self))
    }

    fn from_record(record: &Record) -> Self {
        basis::from_stored(cast_ref(record))
    }
}

impl SiteValue for ColourVector {
    const KIND: Kind = Kind::Colours;

    fn to_record(&self) -> Record {
        cast([*self, Self::default(), Self::default(), Self::default()])
    }

    fn from_record(record: &Record) -> Self {
        pod_read_unaligned(cast_slice(&record[..6]))
    }
}

/// A batch of spinor fields, one to a *column*, in the format `F`: a type such as [`Short4`](crate::Short4), or
/// [`AnyFormat`] for one chosen at run time.
///
/// Values go in and come out in the DeGrand–Rossi basis. They are stored in another, so even a [`Double2`] field
/// returns them with rounding errors.
///
/// Fields of different formats do not mix by accident:
///
/// ```compile_fail
/// # use quarkstream::*;
/// # fn add(y: &mut SpinorField<Float4>, x: &SpinorField<Short4>) -> Result<()> {
/// y.axpy(&[Complex64::ONE], x)
/// # }
/// ```
#[derive(Debug, TransparentWrapper)]
#[repr(transparent)]
#[transparent(Field)]
pub struct SpinorField<F = Double2>(Field, PhantomData<F>);

impl<F: FormatChoice> SpinorField<F> {
    /// A batch of zero fields.
    pub fn zeros(device: &Device, lattice: Lattice, sites: Sites, columns: usize, format: F) -> Result<Self> {
        Self::of_kind(Kind::Spinor, device, lattice, sites, columns, format)
    }

    /// A batch of zero fields of doublets, of domain-wall or of staggered quarks.
    ///
    /// Sums and solvers take the layers of a column together: its two flavours, or its fifth dimension. Where values
    /// go in or come out, layer s of column c counts as column `c × layers + s`.
    pub fn of_kind(
        kind: Kind,
        device: &Device,
        lattice: Lattice,
        sites: Sites,
        columns: usize,
        format: F,
    ) -> Result<Self> {
        let valid = kind.is_batched() && (1..=MixLayers::MAX_LAYERS).contains(&kind.layers());
        Error::require(valid, "the kind of field", kind, "one of quarks, with at most 128 layers")?;
        Ok(Self::wrap(Field::zeros(device, lattice, sites, Shape { kind, format: format.any(), columns })?))
    }

    pub(crate) fn with_shape(beside: &Field, sites: Sites, shape: Shape) -> Result<Self> {
        Ok(Self::wrap(Field::zeros(beside.device(), beside.lattice(), sites, shape)?))
    }

    /// The same memory for other sites, which are as many.
    pub(crate) fn moved_to(mut self, sites: Sites) -> Self {
        if self.0.sites != sites {
            self.0.sites = sites;
            self.0.buffers.swap(0, 1);
        }
        self
    }

    /// Restarts the noise of a format with stochastic rounding. That noise depends only on the seed, which starts as
    /// zero, and on the writes since, the column and the site.
    pub fn seed_rounding(&mut self, seed: u64) {
        self.0.noise = seed.rotate_left(32);
    }

    /// Makes the noise follow from that of another field.
    pub(crate) fn seed_rounding_from(&mut self, other: &Field) {
        self.0.noise = rand_philox::splitmix64(other.noise);
    }

    /// Uploads `value(column, site)`, which is called from many threads, at this rank's sites.
    pub fn fill<V: SiteValue>(&mut self, value: impl Fn(usize, Coordinates) -> V + Sync) -> Result<()> {
        self.require_holds::<V>(0)?;
        self.0.fill(&|column, site| value(column, site).to_record())
    }

    /// Uploads a field for each column, each with every site of the lattice in lexicographic order.
    pub fn upload<V: SiteValue>(&mut self, columns: &[impl AsRef<[V]> + Sync]) -> Result<()> {
        if columns.len() != self.shape().planes() {
            return Err(Error::BatchMismatch(self.shape().planes(), columns.len()));
        }
        let lattice = self.lattice();
        for length in columns.iter().map(|column| column.as_ref().len()) {
            Error::require(length == lattice.volume(), "the length of a host field", length, "the lattice's volume")?;
        }
        self.fill(|column, site| columns[column].as_ref()[lattice.index(site)])
    }

    /// One column in lexicographic order, with zeros at the sites that the field does not cover. Every rank gets all
    /// of it.
    pub fn download(&self, column: usize) -> Result<Vec<Spinor>> {
        self.download_as(column)
    }

    /// Like [`Self::download`], for staggered quarks too.
    pub fn download_as<V: SiteValue>(&self, column: usize) -> Result<Vec<V>> {
        self.0.assemble(self.download_part(column)?)
    }

    /// Like [`Self::download_as`], for the box of this rank's [`part`](Field::part).
    pub fn download_part<V: SiteValue>(&self, column: usize) -> Result<Vec<V>> {
        self.require_holds::<V>(column)?;
        self.0.records(column, V::from_record)
    }

    /// One column at one site.
    pub fn at(&self, column: usize, site: Coordinates) -> Result<Spinor> {
        self.at_as(column, site)
    }

    /// Like [`Self::at`], for staggered quarks too.
    pub fn at_as<V: SiteValue>(&self, column: usize, site: Coordinates) -> Result<V> {
        self.require_holds::<V>(column)?;
        Ok(V::from_record(&self.0.record(column, site)?))
    }

    /// Makes a column that is zero into a point source.
    pub(crate) fn set_point(&mut self, column: usize, site: Coordinates, value: &impl SiteValue) -> Result<()> {
        self.0.fill_block(column, site, value.to_record())
    }

    fn require_holds<V: SiteValue>(&self, column: usize) -> Result<()> {
        if self.shape().kind.reals() != V::KIND.reals() {
            return self.require_kind(V::KIND);
        }
        Error::require(column < self.shape().planes(), "the column", column, "below the size of the batch")
    }

    /// A zero field on the same sites with as many columns, in any format.
    pub fn zeros_like<G: FormatChoice>(&self, format: G) -> Result<SpinorField<G>> {
        SpinorField::with_shape(self, self.sites(), Shape { format: format.any(), ..self.shape() })
    }

    /// A copy in any format, made on the device.
    pub fn convert<G: FormatChoice>(&self, format: G) -> Result<SpinorField<G>> {
        let mut copy = self.zeros_like(format)?;
        copy.copy_from(self)?;
        Ok(copy)
    }

    /// Takes the values of `other`, in any format. If one of the two covers a single parity, only that is copied.
    pub fn copy_from<G>(&mut self, other: &SpinorField<G>) -> Result<()> {
        other.require_columns(self.columns())?;
        let sites = if self.sites() == Sites::All { other.sites() } else { self.sites() };
        let precision = self.format().precision().max(other.format().precision());
        Launch::new(Update::Copy.kernel()).sites(sites).precision(precision).run(&[other], &mut [&mut self.0])
    }

    /// Makes each real uniform between −1 and 1 in the stored basis, on the device. Every device draws the same.
    pub fn randomise(&mut self, seed: u64) -> Result<()> {
        Launch::new(Update::Noise.kernel()).seed(seed, 0).run(&[], &mut [&mut self.0])
    }

    /// `self += a x`, with one coefficient for each column or one for all.
    pub fn axpy(&mut self, a: &[Complex64], x: &Self) -> Result<()> {
        self.axpby(a, x, &[Complex64::ONE])
    }

    /// `self = a x + b self`, with one coefficient for each column or one for all.
    pub fn axpby(&mut self, a: &[Complex64], x: &Self, b: &[Complex64]) -> Result<()> {
        self.require_alike(x)?;
        if let Some(wrong) = [a, b].iter().find(|given| given.len() != 1 && given.len() != self.columns()) {
            return Err(Error::BatchMismatch(wrong.len(), self.columns()));
        }
        Blas::new(self)?.axpby(|column| [a[column % a.len()], b[column % b.len()]], x, &mut self.0)
    }

    /// `self† other` for each column, in f64. The same fields on the same device always give the same bits.
    pub fn dot(&self, other: &Self) -> Result<Vec<Complex64>> {
        self.require_alike(other)?;
        Blas::new(self)?.dot(self, other)
    }

    /// `|self|²` for each column, like [`Self::dot`].
    pub fn norm_sqr(&self) -> Result<Vec<f64>> {
        Blas::new(self)?.norm_sqr(self)
    }

    /// `|self|²` for each column and time slice, like [`Self::dot`].
    pub fn slice_norms_sqr(&self) -> Result<Vec<Vec<f64>>> {
        Blas::new(self)?.slice_norms_sqr(self)
    }

    pub(crate) fn require_alike(&self, other: &Self) -> Result<()> {
        other.require_sites(self.sites())?;
        other.require_columns(self.columns())
    }

    /// This field, with its format known only at run time.
    pub fn as_any(&self) -> &SpinorField<AnyFormat> {
        SpinorField::wrap_ref(&self.0)
    }

    /// See [`Self::as_any`].
    pub fn as_any_mut(&mut self) -> &mut SpinorField<AnyFormat> {
        SpinorField::wrap_mut(&mut self.0)
    }

    /// This field as the output of a [`Launch`].
    pub fn as_output(&mut self) -> &mut Field {
        &mut self.0
    }
}

impl SpinorField<AnyFormat> {
    /// For a field that is known to be in f64.
    pub(crate) fn assume_f64(&self) -> &SpinorField {
        SpinorField::wrap_ref(&self.0)
    }

    /// See [`Self::assume_f64`].
    pub(crate) fn assume_f64_mut(&mut self) -> &mut SpinorField {
        SpinorField::wrap_mut(&mut self.0)
    }
}

impl<F> Deref for SpinorField<F> {
    type Target = Field;

    fn deref(&self) -> &Field {
        &self.0
    }
}
