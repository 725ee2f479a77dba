//! See [`kernels::krylov::cg`].

use super::{Operators, Recurrence, Stage, seed_rounding};
use crate::{
    Dagger, Field, Result, SpinorField, Vector,
    blas::Blas,
    device::{Launch, Scalars},
};
use kernels::krylov::cg::{Cg, Equations};

pub struct Vectors {
    equations: Equations,
    x: Vector,
    r: Vector,
    p: Vector,
    q: Vector,
    preconditioned: Option<Vector>,
}

impl Vectors {
    pub fn new(b: &SpinorField, stage: Stage, equations: Equations) -> Result<Self> {
        let vector = || b.zeros_like(stage.inner);
        let x = b.zeros_like(stage.accumulator)?;
        Ok(Self { equations, x, r: vector()?, p: vector()?, q: vector()?, preconditioned: None })
    }
}

impl Recurrence for Vectors {
    fn x(&self) -> &Vector {
        &self.x
    }

    fn begin(&mut self) -> Result<()> {
        seed_rounding([&mut self.x, &mut self.r, &mut self.p, &mut self.q]);
        Ok(())
    }

    fn forget(&mut self, blas: &Blas) -> Result<()> {
        blas.clear(self.p.as_output())
    }

    fn resume(&mut self, residual: &Field, scalars: &Scalars) -> Result<()> {
        Launch::new(Cg::Resume.kernel())
            .scalars(scalars)
            .run(&[residual], &mut [self.r.as_output(), self.x.as_output()])
    }

    fn iterate(&mut self, operators: &mut Operators) -> Result<()> {
        let Self { equations, x, r, p, q, preconditioned } = self;
        let plain = *equations == Equations::Plain;
        let z = if plain {
            operators.precondition(preconditioned, r, Dagger::No)?
        } else {
            operators.apply(q, r, Dagger::Yes)?;
            operators.precondition(preconditioned, q, Dagger::Yes)?
        };
        operators.step(Cg::Beta(*equations).kernel()).run(&[&**z, r][..1 + usize::from(plain)], &mut [])?;
        operators.step(Cg::Direction.kernel()).backward(true).run(&[z], &mut [p.as_output()])?;
        let y = if plain { p } else { operators.precondition(preconditioned, p, Dagger::No)? };
        operators.apply(q, y, Dagger::No)?;
        let inputs: &[&Field] = if plain { &[y, r, q] } else { &[q, r] };
        operators.step(Cg::Alpha(*equations).kernel()).run(inputs, &mut [])?;
        operators.step(Cg::Step.kernel()).backward(true).run(&[y, q], &mut [r.as_output(), x.as_output()])
    }
}
