//! See [`kernels::krylov::bicgstab`].

use super::{Operators, Recurrence, Stage, seed_rounding};
use crate::{
    Dagger, Field, Result, SpinorField, Vector,
    blas::Blas,
    device::{Launch, Scalars},
};
use kernels::{Shape, krylov::bicgstab::Bicgstab};

pub struct Vectors {
    x: Vector,
    r: Vector,
    p: Vector,
    v: Vector,
    t: Vector,
    y: Option<Vector>,
    z: Option<Vector>,
    /// One column serves all.
    shadow: Vector,
}

impl Vectors {
    pub fn new(b: &SpinorField, stage: Stage) -> Result<Self> {
        let vector = || b.zeros_like(stage.inner);
        let shadow = SpinorField::with_shape(b, b.sites(), Shape { format: stage.inner, columns: 1, ..b.shape() })?;
        let x = b.zeros_like(stage.accumulator)?;
        Ok(Self { x, r: vector()?, p: vector()?, v: vector()?, t: vector()?, y: None, z: None, shadow })
    }
}

impl Recurrence for Vectors {
    fn x(&self) -> &Vector {
        &self.x
    }

    fn begin(&mut self) -> Result<()> {
        seed_rounding([&mut self.x, &mut self.r, &mut self.p, &mut self.v, &mut self.t, &mut self.shadow]);
        // With the usual choice, the source itself, a point source breaks the recurrence down at once.
        self.shadow.randomise(0x5ad0)
    }

    fn forget(&mut self, blas: &Blas) -> Result<()> {
        blas.clear(self.p.as_output())?;
        blas.clear(self.r.as_output())
    }

    fn resume(&mut self, residual: &Field, scalars: &Scalars) -> Result<()> {
        let launch = Launch::new(Bicgstab::Resume.kernel()).scalars(scalars);
        launch.run(&[&self.shadow, residual], &mut [self.r.as_output(), self.x.as_output(), self.p.as_output()])
    }

    fn iterate(&mut self, operators: &mut Operators) -> Result<()> {
        let Self { x, r, p, v, t, y, z, shadow } = self;
        let py = operators.precondition(y, p, Dagger::No)?;
        operators.apply(v, py, Dagger::No)?;
        operators.step(Bicgstab::Alpha.kernel()).run(&[shadow, v], &mut [])?;
        operators.step(Bicgstab::HalfStep.kernel()).backward(true).run(&[v], &mut [r.as_output()])?;
        let pr = operators.precondition(z, r, Dagger::No)?;
        operators.apply(t, pr, Dagger::No)?;
        operators.step(Bicgstab::Omega.kernel()).run(&[shadow, t, r], &mut [])?;

        let preconditioned = operators.preconditioner.is_some();
        let extra = y.iter().chain(z.iter()).filter(|_| preconditioned);
        let inputs: Vec<&Field> = [&*shadow, t, v].into_iter().chain(extra).map(|vector| &**vector).collect();
        let launch = operators.step(Bicgstab::FullStep { preconditioned }.kernel()).backward(true);
        launch.run(&inputs, &mut [r.as_output(), x.as_output(), p.as_output()])
    }
}
