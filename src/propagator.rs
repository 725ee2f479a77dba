//! Sources, and the propagators that they give.

use crate::{
    Complex64, Coordinates, Device, Double2, Error, Lattice, Result, Sites, Spinor, SpinorField, WilsonParameters,
};
use std::fmt;

/// Twelve right-hand sides, one for each spin and colour.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Source {
    /// The identity in spin and colour at one site.
    Point(Coordinates),
}

impl Source {
    /// The number of columns.
    pub const COLUMNS: usize = 12;

    /// A point source at x, y, z, t.
    pub fn point(site: Coordinates) -> Self {
        Self::Point(site)
    }

    /// Fails if the source does not lie on the lattice.
    pub fn validate(&self, lattice: Lattice) -> Result<()> {
        let Self::Point(site) = *self;
        Ok(lattice.checked_index(site).map(drop)?)
    }

    /// Fails also if the source lies where an operator's quarks vanish: on the end of an open lattice.
    pub fn validate_for(&self, lattice: Lattice, parameters: &WilsonParameters) -> Result<()> {
        let Self::Point([.., t]) = *self;
        let inside = !parameters.is_open() || (t > 0 && t + 1 < lattice.extents()[3]);
        self.validate(lattice)?;
        Error::require(
            inside,
            "the source's time",
            t,
            "off the first and last slices, where open boundaries have no quarks",
        )
    }

    /// The source as a batch. Column `3 s + c` has spin `s` and colour `c`.
    pub fn field(&self, device: &Device, lattice: Lattice) -> Result<SpinorField> {
        self.place(SpinorField::zeros(device, lattice, Sites::All, Self::COLUMNS, Double2)?)
    }

    /// The source in the first flavour of a batch of doublets.
    pub fn doublets(&self, device: &Device, lattice: Lattice) -> Result<SpinorField> {
        self.place(SpinorField::doublets(device, lattice, Sites::All, Self::COLUMNS, Double2)?)
    }

    fn place(&self, mut field: SpinorField) -> Result<SpinorField> {
        let (Self::Point(site), layers) = (self, field.shape().kind.layers());
        for column in 0..Self::COLUMNS {
            let mut unit = Spinor::default();
            unit[column / 3][column % 3] = Complex64::ONE;
            field.set_point(layers * column, *site, &unit)?;
        }
        Ok(field)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self::Point([x, y, z, t]) = self;
        write!(f, "point:{x},{y},{z},{t}")
    }
}

/// `S = M⁻¹` applied to a [`Source`].
#[derive(Debug)]
pub struct Propagator(pub(crate) SpinorField);

impl Propagator {
    /// The solutions. Column `3 s + c` belongs to source spin `s` and source colour `c`.
    pub fn field(&self) -> &SpinorField {
        &self.0
    }

    /// The sum of `tr S S†` over each time slice, indexed by lattice time and not by the distance from the source.
    /// For a doublet, the source has the first flavour and the trace runs over both at the sink.
    pub fn pion_correlator(&self) -> Result<Vec<f64>> {
        let columns = self.0.slice_norms_sqr()?;
        Ok((0..columns[0].len()).map(|t| columns.iter().map(|slices| slices[t]).sum()).collect())
    }
}
