//! How a system's residual is measured, and how a correction for it is found.

use super::{accuracy::Correction, krylov::System};
use crate::{Dagger, DiracParameters, Double2, Field, LinearOperator, Result, SpinorField, blas::Blas};

/// Runs the Krylov method on a system, given its residual over that of the correction, and the least to ask for.
pub type Inner<'a> = &'a mut dyn FnMut(System, [f64; 2]) -> Result<()>;

/// What a [`Solver`](super::Solver) solves. It keeps the residual from [`Self::measure`] to [`Self::correct`].
pub trait Problem {
    /// Fails unless `b` can be a source.
    fn check(&self, b: &Field) -> Result<()>;

    /// The parameters, if this is a Dirac operator.
    fn parameters(&self) -> Option<DiracParameters>;

    /// The f64 fields that it needs, and the size of the Krylov vectors, in parities.
    fn parities(&self, b: &Field) -> [usize; 2];

    /// Computes `scale b − M x`, where no x is zero. Returns its squared norm for each column and time slice.
    fn measure(
        &mut self,
        x: Option<&SpinorField>,
        b: &SpinorField,
        scales: &[f64],
        blas: &Blas,
    ) -> Result<Vec<Vec<f64>>>;

    /// Adds to the selected columns of `x` the solution for the wanted part of the residual.
    fn correct(&mut self, x: &mut SpinorField, wanted: &[Correction], blas: &Blas, inner: Inner) -> Result<()>;

    /// Frees its workspace.
    fn release(&mut self);

    /// Makes ready for batches of a size.
    fn expect(&mut self, _columns: usize) -> Result<()> {
        Ok(())
    }
}

/// Any [`LinearOperator`], solved as it is.
pub struct General<A> {
    operator: A,
    pub(super) sloppy: Option<Box<dyn LinearOperator + Send>>,
    /// The residual, and the correction.
    fields: Option<[SpinorField; 2]>,
}

impl<A> General<A> {
    pub(super) fn new(operator: A) -> Self {
        Self { operator, sloppy: None, fields: None }
    }
}

impl<A: LinearOperator> Problem for General<A> {
    fn check(&self, _: &Field) -> Result<()> {
        Ok(())
    }

    fn parameters(&self) -> Option<DiracParameters> {
        None
    }

    fn parities(&self, b: &Field) -> [usize; 2] {
        // One field more for the operator's result, and one for its own use.
        [4, 1].map(|fields| fields * b.sites().parities().len())
    }

    fn measure(
        &mut self,
        x: Option<&SpinorField>,
        b: &SpinorField,
        scales: &[f64],
        blas: &Blas,
    ) -> Result<Vec<Vec<f64>>> {
        let fields = self
            .fields
            .take()
            .map_or_else(|| Ok::<_, crate::Error>([b.zeros_like(Double2)?, b.zeros_like(Double2)?]), Ok)?;
        let [residual, _] = self.fields.insert(fields);
        if let Some(x) = x {
            self.operator.apply_to(residual.as_any_mut(), x.as_any(), Dagger::No, blas.active())?;
            blas.axpby(|column| [scales[column], -1.0], b, residual.as_output())?;
        } else {
            blas.scale(|column| scales[column], b, residual.as_output())?;
        }
        blas.slice_norms_sqr(residual)
    }

    fn correct(&mut self, x: &mut SpinorField, wanted: &[Correction], blas: &Blas, inner: Inner) -> Result<()> {
        let Some([residual, correction]) = &mut self.fields else { return Ok(()) };
        blas.weigh_slices(|column, t| wanted[column].weight(t), residual.as_output())?;
        let sloppy = self.sloppy.as_mut().map(|sloppy| &mut **sloppy as &mut dyn LinearOperator);
        inner(System { precise: &mut self.operator, sloppy, b: residual, x: correction }, [1.0, 0.0])?;
        blas.axpby(|column| [wanted[column].scale.recip(), 1.0], correction, x.as_output())
    }

    fn release(&mut self) {
        self.fields = None;
    }
}
