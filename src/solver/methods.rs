//! The vectors of the Krylov methods, and the order of their steps. The arithmetic is in [`kernels::krylov`].

use super::{Method, Settings};
use crate::{
    Active, AnyFormat, Dagger, Double2, Field, Float4, FormatChoice, LinearOperator, Result, SpinorField,
    blas::Blas,
    device::{Launch, Scalars},
    random,
};
use field_formats::lane::Precision;
use kernels::krylov::{bicgstab::Bicgstab, cg::Cg};

type Vector = SpinorField<AnyFormat>;

/// The format of the partial solution, which adds up many small steps and so is at least f32.
pub fn accumulator(inner: AnyFormat) -> AnyFormat {
    if inner.precision() == Precision::F64 { Double2.any() } else { Float4.any() }
}

/// The low-precision state of a method.
pub struct Vectors {
    /// The solution since the last reliable update.
    pub x: Vector,
    r: Vector,
    p: Vector,
    /// `A p`.
    v: Vector,
    extra: Extra,
}

enum Extra {
    Bicgstab { t: Vector, shadow: Vector },
    Cg,
}

impl Vectors {
    pub fn new(b: &SpinorField, settings: &Settings) -> Result<Self> {
        let vector = || b.zeros_like(settings.inner);
        let extra = match settings.method {
            Method::Bicgstab => {
                // With the usual choice, the source itself, a point source breaks the recurrence down at once.
                let (lattice, seed) = (b.lattice(), 0x5ad0);
                let mut shadow = SpinorField::zeros(b.device(), lattice, b.sites(), 1, settings.inner)?;
                shadow.fill(|_, site| random::spinor(seed, 0, lattice.index(site)))?;
                Extra::Bicgstab { t: vector()?, shadow }
            }
            Method::Cg => Extra::Cg,
        };
        Ok(Self { x: b.zeros_like(accumulator(settings.inner))?, r: vector()?, p: vector()?, v: vector()?, extra })
    }

    /// Forgets the search direction of the selected columns.
    pub fn forget(&mut self, blas: &Blas) -> Result<()> {
        blas.clear(self.p.as_output())?;
        blas.clear(self.v.as_output())
    }

    /// Replaces the iterated residual by the true one, and clears `x`.
    pub fn resume(&mut self, residual: &Field, scalars: &Scalars) -> Result<()> {
        let (kernel, inputs) = match &self.extra {
            Extra::Bicgstab { shadow, .. } => (Bicgstab::Resume.kernel(), vec![residual, shadow]),
            Extra::Cg => (Cg::Resume.kernel(), vec![residual]),
        };
        let launch = Launch::new(kernel).scalars(scalars).precision(Precision::F64);
        launch.run(&inputs, &mut [self.r.as_output(), self.x.as_output()])
    }

    /// Queues one iteration.
    pub fn iterate(&mut self, operator: &mut dyn LinearOperator, scalars: &Scalars) -> Result<()> {
        let Self { x, r, p, v, extra } = self;
        let (step, active) = (|kernel| Launch::new(kernel).scalars(scalars), Active(Some(scalars)));
        match extra {
            Extra::Bicgstab { t, shadow } => {
                step(Bicgstab::Direction.kernel()).run(&[r, v], &mut [p.as_output()])?;
                operator.apply_to(v, p, Dagger::No, active)?;
                step(Bicgstab::Alpha.kernel()).run(&[shadow, v], &mut [])?;
                step(Bicgstab::HalfStep.kernel()).run(&[v], &mut [r.as_output()])?;
                operator.apply_to(t, r, Dagger::No, active)?;
                step(Bicgstab::Omega.kernel()).run(&[t, r], &mut [])?;
                step(Bicgstab::FullStep.kernel()).run(&[p, shadow, t], &mut [r.as_output(), x.as_output()])
            }
            Extra::Cg => {
                operator.apply_to(v, r, Dagger::Yes, active)?;
                step(Cg::Beta.kernel()).run(&[v], &mut [])?;
                step(Cg::Direction.kernel()).run(&[v], &mut [p.as_output()])?;
                operator.apply_to(v, p, Dagger::No, active)?;
                step(Cg::Alpha.kernel()).run(&[v, r], &mut [])?;
                step(Cg::Step.kernel()).run(&[p, v], &mut [r.as_output(), x.as_output()])
            }
        }
    }
}
