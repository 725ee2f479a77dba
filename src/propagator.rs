//! Sources, and the propagators that they give.

use crate::{
    Complex64, Coordinates, Device, DiracParameters, Double2, Error, Kind, Lattice, Result, Sites, Spinor, SpinorField,
};
use std::fmt;

/// A right-hand side for each spin and colour: twelve, or three for staggered quarks.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Source {
    /// The identity in spin and colour at one site.
    Point(Coordinates),
}

impl Source {
    /// The number of columns, for quarks of a kind.
    pub fn columns(kind: Kind) -> usize {
        kind.reals() / 2
    }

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
    pub fn validate_for(&self, lattice: Lattice, parameters: impl Into<DiracParameters>) -> Result<()> {
        let Self::Point([.., t]) = *self;
        let is_open = matches!(parameters.into(), DiracParameters::Wilson(wilson) if wilson.is_open());
        let inside = !is_open || (t > 0 && t + 1 < lattice.extents()[3]);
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
        self.field_of(Kind::Spinor, device, lattice)
    }

    /// The source as a batch of staggered quarks, or in the first layer of a batch that has several.
    pub fn field_of(&self, kind: Kind, device: &Device, lattice: Lattice) -> Result<SpinorField> {
        let (Self::Point(site), columns) = (self, Self::columns(kind));
        let mut field = SpinorField::of_kind(kind, device, lattice, Sites::All, columns, Double2)?;
        for column in 0..columns {
            let mut unit = Spinor::default();
            unit[column / 3][column % 3] = Complex64::ONE;
            match kind {
                Kind::Colours => field.set_point(column, *site, &unit[0])?,
                _ => field.set_point(kind.layers() * column, *site, &unit)?,
            }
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

/// `S = M⁻¹` applied to a [`Source`]. For domain-wall quarks, it is the physical propagator.
#[derive(Debug)]
pub struct Propagator {
    pub(crate) field: SpinorField,
    pub(crate) midpoint: Option<SpinorField>,
}

impl From<SpinorField> for Propagator {
    /// From the solutions for all the columns of a source.
    fn from(field: SpinorField) -> Self {
        Self { field, midpoint: None }
    }
}

impl Propagator {
    /// The solutions. Column `3 s + c` belongs to source spin `s` and source colour `c`.
    pub fn field(&self) -> &SpinorField {
        &self.field
    }

    /// The sum of `tr S S†` over each time slice, indexed by lattice time and not by the distance from the source.
    /// For a doublet, the source has the first flavour and the trace runs over both at the sink.
    pub fn pion_correlator(&self) -> Result<Vec<f64>> {
        correlator(&self.field)
    }

    /// For domain-wall quarks, the same sum for the quark at the [midpoint](crate::DomainWall::midpoint). Its ratio to
    /// the pion's tends to the residual mass.
    pub fn midpoint_correlator(&self) -> Result<Option<Vec<f64>>> {
        self.midpoint.as_ref().map(correlator).transpose()
    }
}

fn correlator(field: &SpinorField) -> Result<Vec<f64>> {
    let columns = field.slice_norms_sqr()?;
    Ok((0..columns[0].len()).map(|t| columns.iter().map(|slices| slices[t]).sum()).collect())
}
