//! See [`kernels::krylov::gcr`].

use super::{Operators, Recurrence, Stage, seed_rounding};
use crate::{
    Active, Dagger, Field, Result, SpinorField, Vector,
    blas::Blas,
    device::{Launch, Scalars},
};
use kernels::{
    blas::Update,
    krylov::{cg::Cg, gcr::Gcr},
};

pub struct Vectors {
    x: Vector,
    r: Vector,
    /// Each `A z` and its z.
    directions: Vec<[Vector; 2]>,
    /// The directions made since the last restart.
    made: usize,
}

impl Vectors {
    pub fn new(b: &SpinorField, stage: Stage, restart: usize) -> Result<Self> {
        let vector = || b.zeros_like(stage.inner);
        let directions = (0..restart).map(|_| Ok([vector()?, vector()?])).collect::<Result<_>>()?;
        Ok(Self { x: b.zeros_like(stage.accumulator)?, r: vector()?, directions, made: 0 })
    }
}

impl Recurrence for Vectors {
    fn x(&self) -> &Vector {
        &self.x
    }

    fn begin(&mut self) -> Result<()> {
        seed_rounding([&mut self.x, &mut self.r].into_iter().chain(self.directions.as_flattened_mut()));
        self.made = 0;
        Ok(())
    }

    fn forget(&mut self, blas: &Blas) -> Result<()> {
        self.directions.as_flattened_mut().iter_mut().try_for_each(|vector| blas.clear(vector.as_output()))
    }

    fn resume(&mut self, residual: &Field, scalars: &Scalars) -> Result<()> {
        Launch::new(Cg::Resume.kernel())
            .scalars(scalars)
            .run(&[residual], &mut [self.r.as_output(), self.x.as_output()])
    }

    fn iterate(&mut self, operators: &mut Operators) -> Result<()> {
        let (earlier, later) = self.directions.split_at_mut(self.made);
        let ([q, z], r) = (&mut later[0], &mut self.r);
        match &mut operators.preconditioner {
            Some(inverse) => {
                inverse.precondition(&mut operators.operator, z, r, Dagger::No, Active(Some(operators.scalars)))?
            }
            None => operators.step(Update::Copy.kernel()).run(&[r], &mut [z.as_output()])?,
        }
        operators.apply(q, z, Dagger::No)?;
        for [earlier_q, earlier_z] in earlier {
            operators.step(Gcr::Overlap.kernel()).run(&[earlier_q, q], &mut [])?;
            operators.step(Gcr::Remove.kernel()).run(&[earlier_q, earlier_z], &mut [q.as_output(), z.as_output()])?;
        }
        operators.step(Gcr::Overlap.kernel()).run(&[q, r], &mut [])?;
        operators.step(Gcr::Step.kernel()).run(&[q, z], &mut [r.as_output(), self.x.as_output()])?;
        self.made = (self.made + 1) % self.directions.len();
        Ok(())
    }
}
