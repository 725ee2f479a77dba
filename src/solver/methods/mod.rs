//! The vectors of the Krylov methods, and the order of their steps. The arithmetic is in [`kernels::krylov`].

mod bicgstab;
mod cg;
mod gcr;

use super::{Method, Stage};
use crate::{
    Active, Affine, Dagger, Field, LinearOperator, Preconditioner, Result, Scratch, SpinorField, Vector,
    blas::Blas,
    device::{Launch, Scalars},
};
use kernels::{Kernel, krylov::cg::Equations};

/// The low-precision state of a method.
pub trait Recurrence: Send {
    /// The solution since the last update.
    fn x(&self) -> &Vector;

    /// Forgets all that is not in the vectors' values, such as the state of their rounding.
    fn begin(&mut self) -> Result<()>;

    /// Forgets the search directions of the selected columns.
    fn forget(&mut self, blas: &Blas) -> Result<()>;

    /// Replaces the iterated residual by the true one, and clears x.
    fn resume(&mut self, residual: &Field, scalars: &Scalars) -> Result<()>;

    /// Queues one iteration.
    fn iterate(&mut self, operators: &mut Operators) -> Result<()>;
}

pub fn new(b: &SpinorField, stage: Stage) -> Result<Box<dyn Recurrence>> {
    Ok(match stage.method {
        Method::Bicgstab => Box::new(bicgstab::Vectors::new(b, stage)?),
        Method::Cg => Box::new(cg::Vectors::new(b, stage, Equations::Plain)?),
        Method::NormalCg => Box::new(cg::Vectors::new(b, stage, Equations::Normal)?),
        Method::Gcr(restart) => Box::new(gcr::Vectors::new(b, stage, restart)?),
    })
}

/// The most vectors in the inner format that a method keeps.
pub fn inner_vectors(method: Method) -> usize {
    if let Method::Gcr(restart) = method { 1 + 2 * restart } else { 7 }
}

fn seed_rounding<'a>(vectors: impl IntoIterator<Item = &'a mut Vector>) {
    vectors.into_iter().zip(1..).for_each(|(vector, seed)| vector.seed_rounding(seed));
}

/// What an iteration works with.
pub struct Operators<'a> {
    operator: Counted<'a>,
    preconditioner: Option<&'a mut (dyn Preconditioner + Send + 'static)>,
    scalars: &'a Scalars,
}

impl<'a> Operators<'a> {
    pub fn new(
        operator: &'a mut dyn LinearOperator,
        preconditioner: Option<&'a mut (dyn Preconditioner + Send + 'static)>,
        scalars: &'a Scalars,
    ) -> Self {
        Self { operator: Counted(operator, 0), preconditioner, scalars }
    }

    pub fn applications(&self) -> usize {
        self.operator.1
    }

    fn step(&self, kernel: Kernel) -> Launch<'a> {
        Launch::new(kernel).scalars(self.scalars)
    }

    fn apply(&mut self, out: &mut Vector, x: &Vector, dagger: Dagger) -> Result<()> {
        self.operator.apply_to(out, x, dagger, Active(Some(self.scalars)))
    }

    /// `P x`, in `room`, which is made when it is first needed. Without a preconditioner it is x itself.
    fn precondition<'v>(&mut self, room: &'v mut Option<Vector>, x: &'v Vector, dagger: Dagger) -> Result<&'v Vector> {
        let Some(preconditioner) = &mut self.preconditioner else { return Ok(x) };
        let out = room.take().map_or_else(|| x.zeros_like(x.format()), Ok)?;
        let out = room.insert(out);
        out.seed_rounding_from(x);
        preconditioner.precondition(&mut self.operator, out, x, dagger, Active(Some(self.scalars)))?;
        Ok(out)
    }
}

/// Counts the applications to the solver's own columns.
struct Counted<'a>(&'a mut dyn LinearOperator, usize);

impl LinearOperator for Counted<'_> {
    fn apply_to(&mut self, out: &mut Vector, x: &Vector, dagger: Dagger, active: Active) -> Result<()> {
        self.1 += usize::from(active.scalars().is_some());
        self.0.apply_to(out, x, dagger, active)
    }

    fn apply_affine(
        &mut self,
        out: &mut Vector,
        affine: Affine,
        dagger: Dagger,
        active: Active,
        scratch: &mut Scratch,
    ) -> Result<()> {
        self.1 += usize::from(active.scalars().is_some());
        self.0.apply_affine(out, affine, dagger, active, scratch)
    }
}
