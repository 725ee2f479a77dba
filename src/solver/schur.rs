//! Each action's way from a residual on all sites to a system on the even ones, and back.

use crate::{
    Active, Affine, AnyDirac, Dagger, DomainWall, EvenOdd, Field, LinearOperator, Result, Scratch, Sites,
    StaggeredEvenOdd, Vector, wilson::Terms,
};
use kernels::site_term::Placement;

/// Adds a multiple of one parity to the solution.
pub type Add<'a> = &'a mut dyn FnMut(&Field, f64) -> Result<()>;

/// Solves a system for a source. The first number is its residual over the full one, and the second the least residual
/// that rounding is sure to allow, for a full source of about unit length.
pub type Solve<'a> = &'a mut dyn FnMut(&mut dyn LinearOperator, &Vector, &mut Vector, [f64; 2]) -> Result<()>;

/// The even-odd form of a Dirac operator M.
pub trait Schur: LinearOperator + Send {
    fn scratch(&mut self) -> &mut Scratch;

    /// `out = M x`, on the one parity of `out`.
    fn apply_full(&mut self, out: &mut Field, x: &Field, active: Active) -> Result<()>;

    /// Adds `M⁻¹ r` to the solution, for r on the even and the odd sites. Those fields go to the scratch.
    fn correct(&mut self, residual: [Vector; 2], active: Active, add: Add, solve: Solve) -> Result<()>;
}

impl AnyDirac {
    pub(crate) fn schur(&self) -> Box<dyn Schur> {
        match self {
            Self::Wilson(dirac) => Box::new(dirac.even_odd()),
            Self::Staggered(dirac) => Box::new(dirac.even_odd()),
            Self::DomainWall(dirac) => Box::new(Walls(dirac.even_odd(), (**dirac).clone())),
        }
    }
}

impl EvenOdd {
    fn kappa(&self) -> f64 {
        0.5 / self.wilson.parameters().diagonal()
    }

    /// `A⁻¹ ψ`, with A in units of its diagonal.
    fn inverted(&mut self, psi: &Field, active: Active) -> Result<Vector> {
        let mut out = self.scratch.take(psi, psi.sites())?;
        let terms = Terms { placement: Placement::InverseOnResult, ..Terms::of(psi) };
        self.wilson.launch_local(out.as_output(), terms, Dagger::No, active).map(|()| out)
    }

    /// Like [`Self::inverted`], for a ψ that is no longer needed.
    fn invert(&mut self, psi: Vector, active: Active) -> Result<Vector> {
        if !self.wilson.has_site_term() {
            return Ok(psi);
        }
        self.inverted(&psi, active).inspect(|_| self.scratch.give(psi))
    }

    /// `r + κ D ψ`.
    fn hop_onto(&mut self, r: &Field, psi: &Field, active: Active) -> Result<Vector> {
        let mut out = self.scratch.take(r, r.sites())?;
        let terms = Terms { weight: self.kappa(), operands: &[(1.0, r)], ..Terms::of(psi) };
        self.wilson.launch_hop(out.as_output(), terms, Dagger::No, active).map(|()| out)
    }
}

impl Schur for EvenOdd {
    fn scratch(&mut self) -> &mut Scratch {
        &mut self.scratch
    }

    fn apply_full(&mut self, out: &mut Field, x: &Field, active: Active) -> Result<()> {
        self.wilson.apply_where(out, x, Dagger::No, active)
    }

    /// With M in units of its diagonal, `A − κ D`:
    ///
    /// ```text
    /// S e_even = A⁻¹ (r_even + κ D A⁻¹ r_odd)        e_odd = A⁻¹ r_odd + κ A⁻¹ D e_even
    /// ```
    fn correct(&mut self, [even, odd]: [Vector; 2], active: Active, add: Add, solve: Solve) -> Result<()> {
        let (parameters, kappa) = (*self.wilson.parameters(), self.kappa());
        let (odd, unit) = (self.invert(odd, active)?, 2.0 * kappa);
        add(&odd, unit)?;
        let source = self.hop_onto(&even, &odd, active)?;
        self.scratch.give(odd);
        let (source, mut correction) = (self.invert(source, active)?, even);

        // S's residual is A⁻¹ times the full one. Guessing too high a factor would cost a second pass.
        let twist = parameters.mu.hypot(parameters.epsilon.unwrap_or(0.0)) * unit;
        let factor = if parameters.has_clover() || parameters.is_open() { 0.93 } else { 1.0 } / twist.hypot(1.0);
        solve(self, &source, &mut correction, [factor, 0.0])?;

        let mut odd = source.moved_to(Sites::Odd);
        self.hop_and_invert(odd.as_output(), Terms::of(&correction), Dagger::No, active)?;
        add(&correction, unit)?;
        add(&odd, kappa * unit)?;
        [correction, odd].into_iter().for_each(|half| self.scratch.give(half));
        Ok(())
    }
}

impl Schur for StaggeredEvenOdd {
    fn scratch(&mut self) -> &mut Scratch {
        &mut self.scratch
    }

    fn apply_full(&mut self, out: &mut Field, x: &Field, active: Active) -> Result<()> {
        self.staggered.apply_where(out, x, Dagger::No, active)
    }

    /// ```text
    /// (m² − D² / 4) e_even = m r_even − D r_odd / 2        e_odd = (r_odd − D e_even / 2) / m
    /// ```
    fn correct(&mut self, [even, odd]: [Vector; 2], active: Active, add: Add, solve: Solve) -> Result<()> {
        let (mut source, mass) = (self.scratch.take(&even, Sites::Even)?, self.staggered.parameters().mass);
        self.staggered.launch_hop(source.as_output(), (-0.5, &odd), Some((mass, &even)), active)?;
        let mut correction = even;
        // A mode near zero makes the solution, and so its rounding, as large as 1 / m.
        solve(self, &source, &mut correction, [mass, (3e-16 / mass).max(3e-13)])?;

        let mut on_odd = source.moved_to(Sites::Odd);
        self.staggered.launch_hop(on_odd.as_output(), (-0.5, &correction), Some((1.0, &odd)), active)?;
        add(&correction, 1.0)?;
        add(&on_odd, mass.recip())?;
        [correction, on_odd, odd].into_iter().for_each(|half| self.scratch.give(half));
        Ok(())
    }
}

struct Walls(EvenOdd, DomainWall);

impl LinearOperator for Walls {
    fn apply_to(&mut self, out: &mut Vector, x: &Vector, dagger: Dagger, active: Active) -> Result<()> {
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
        self.0.apply_affine(out, affine, dagger, active, scratch)
    }
}

impl Schur for Walls {
    fn scratch(&mut self) -> &mut Scratch {
        &mut self.0.scratch
    }

    fn apply_full(&mut self, out: &mut Field, x: &Field, active: Active) -> Result<()> {
        self.1.apply_where(out, x, Dagger::No, active, &mut self.0.scratch)
    }

    /// `y = G e` obeys the equations of a Wilson quark with `G B⁻¹` for `A⁻¹`. Then on each parity
    /// `e = B⁻¹ (r + D y / 2)`, so G is never inverted.
    fn correct(&mut self, [even, odd]: [Vector; 2], active: Active, add: Add, solve: Solve) -> Result<()> {
        let Self(system, walls) = self;
        let mut y = system.inverted(&odd, active)?;
        let source = system.hop_onto(&even, &y, active)?;
        let (source, factor) = (system.invert(source, active)?, 0.125 / system.kappa());
        y = y.moved_to(Sites::Even);
        solve(system, &source, &mut y, [factor, 0.0])?;
        system.scratch.give(source);

        for r in [odd, even] {
            let (sum, mut e) = (system.hop_onto(&r, &y, active)?, r);
            walls.b_inverse.launch(e.as_output(), Terms::of(&sum), Dagger::No, active)?;
            add(&e, 1.0)?;
            [e, y].into_iter().for_each(|half| system.scratch.give(half));
            y = system.invert(sum, active)?;
        }
        system.scratch.give(y);
        Ok(())
    }
}
