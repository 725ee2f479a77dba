//! A solver of your own: minimal-residual iteration, for any operator and any format. It runs alone in f64, and then in
//! 16 bits as the preconditioner of GCR.

use quarkstream::{
    solver::{Method, Settings},
    *,
};

/// This many steps of `x += α r`, each with the α that makes `|r|` least.
struct MinimalResidual(usize);

impl Preconditioner for MinimalResidual {
    fn precondition(
        &mut self,
        a: &mut dyn LinearOperator,
        x: &mut Vector,
        b: &Vector,
        dagger: Dagger,
        active: Active,
    ) -> Result<()> {
        let (mut r, mut ar) = (b.convert(b.format())?, b.zeros_like(b.format())?);
        x.copy_from(&ar)?;
        for _ in 0..self.0 {
            a.apply_to(&mut ar, &r, dagger, active)?;
            let step =
                |(dot, norm_sqr): (Complex64, f64)| if norm_sqr > 0.0 { dot / norm_sqr } else { Complex64::ZERO };
            let alpha: Vec<_> = ar.dot(&r)?.into_iter().zip(ar.norm_sqr()?).map(step).collect();
            x.axpy(&alpha, &r)?;
            r.axpy(&alpha.iter().map(|alpha| -alpha).collect::<Vec<_>>(), &ar)?;
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let (device, lattice) = (Device::auto()?, Lattice::new([8; 4])?);
    let gauge = GaugeField::upload(&device, &random::gauge(lattice, 0.4, 1)?)?;
    let dirac = Wilson::new(&gauge, Mass::Kappa(0.12)).build()?;

    let mut b = SpinorField::zeros(&device, lattice, Sites::Even, 1, Double2.any())?;
    b.randomise(1)?;
    let (mut even_odd, mut x, mut r) = (dirac.even_odd(), b.zeros_like(b.format())?, b.zeros_like(b.format())?);
    MinimalResidual(40).precondition(&mut even_odd, &mut x, &b, Dagger::No, Active::ALL)?;
    even_odd.apply(&mut r, &x, Dagger::No)?;
    r.axpy(&[-Complex64::ONE], &b)?;
    let residual = (r.norm_sqr()?[0] / b.norm_sqr()?[0]).sqrt();
    println!("{device}: 40 steps alone reach {residual:.1e}");
    assert!(residual < 1e-6);

    let mut settings = Settings::for_dirac_with(&device, Method::Gcr(8));
    settings.inner = Short4.any();
    let solver = Solver::with_settings(&dirac, Tolerance::Relative(1e-10), settings)?;
    let (_, report) = solver.with_preconditioner(MinimalResidual(4)).propagator(&Source::point([0; 4]))?;
    println!("with 4 of them, GCR takes {} iterations to {:.1e}", report.iterations, report.true_residual);
    Ok(())
}
