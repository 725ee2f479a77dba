//! Propagators.

use crate::{Result, SpinorField};

/// `S = M⁻¹` applied to a [`Source`](crate::Source). For domain-wall quarks, it is the physical propagator.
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
