//! Solving `M x = b`.
//!
//! [`Solver`] owns the promise: it measures the true residual of the full system in f64, and corrects the solution
//! until that is small enough. Each correction is an even-odd system, which [`Krylov`] solves in mixed precision.

mod accuracy;
mod krylov;
mod methods;
mod report;

use crate::{
    AnyFormat, Dagger, Device, Double2, Error, EvenOdd, Field, Float4, FormatChoice, Lattice, Propagator, Result,
    Short4, Sites, Source, SpinorField, Wilson, blas::Blas,
};
use accuracy::{Correction, Goal};
use kernels::{Kind, Shape};
pub use krylov::{Krylov, Outcome};
pub use report::{Cause, ColumnReport, Failure, Progress, Report};
use std::time::Instant;

/// When a solution is good enough.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Tolerance {
    /// `|b − M x| ≤ tolerance |b|` for each column. In addition, on each time slice the residual is at most a thousand
    /// times the tolerance, relative to the solution there, so that a correlator is right where it is tiny too.
    Relative(f64),
}

impl Tolerance {
    /// Fails unless the tolerance is between 0 and 1.
    pub fn validate(self) -> Result<()> {
        let Self::Relative(tolerance) = self;
        Error::require(tolerance > 0.0 && tolerance < 1.0, "the tolerance", tolerance, "between 0 and 1")
    }
}

/// The Krylov method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// BiCGStab with a random shadow vector. The faster of the two, but it can fail beyond the critical mass.
    Bicgstab,
    /// Conjugate gradients on the normal equations.
    Cg,
}

/// How to iterate. Start from [`Settings::for_device`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// The Krylov method.
    pub method: Method,
    /// The format of the Krylov vectors and of the links that act on them.
    pub inner: AnyFormat,
    /// The residual is recomputed in f64 when it has fallen by this factor from its peak since the last time.
    pub reliable_delta: f64,
    /// The most iterations for one column.
    pub max_iterations: usize,
}

impl Settings {
    /// BiCGStab, in `short4` on a GPU and in `float4` on the CPU.
    pub fn for_device(device: &Device) -> Self {
        let inner = if device.is_gpu() { Short4.any() } else { Float4.any() };
        Self { method: Method::Bicgstab, inner, reliable_delta: 0.1, max_iterations: 100_000 }
    }

    fn validate(&self) -> Result<()> {
        let delta = self.reliable_delta;
        Error::require(delta > 0.0 && delta < 1.0, "the reliable-update factor", delta, "between 0 and 1")?;
        Error::require(self.max_iterations > 0, "the iteration limit", self.max_iterations, "positive")
    }
}

/// Solves `M x = b` for batches of right-hand sides. It keeps its workspace between solves, and nothing else.
pub struct Solver {
    /// Defines the true residual.
    precise: EvenOdd,
    /// Drives the iterations.
    sloppy: EvenOdd,
    krylov: Krylov,
    tolerance: Tolerance,
    settings: Settings,
    workspace: Option<Workspace>,
    on_progress: Box<dyn FnMut(Progress) + Send>,
}

struct Workspace {
    residual: SpinorField,
    even_source: SpinorField,
    even_correction: SpinorField,
    blas: Blas,
}

/// The inner operator may use links this far from the true ones; reliable updates make up for it.
const SLOPPY_LINKS: f64 = 5e-4;
/// The operator that defines the residual may use links this far from those given.
const PRECISE_LINKS: f64 = 1e-13;

impl Solver {
    /// A solver with the default settings for the operator's device.
    pub fn new(dirac: &Wilson, tolerance: Tolerance) -> Result<Self> {
        Self::with_settings(dirac, tolerance, Settings::for_device(dirac.links().device()))
    }

    /// Packs the links for both precisions, compressed where they can be.
    pub fn with_settings(dirac: &Wilson, tolerance: Tolerance, settings: Settings) -> Result<Self> {
        tolerance.validate()?;
        let krylov = Krylov::new(settings)?;
        let precise = dirac.approximate(Double2.any(), PRECISE_LINKS)?;
        let sloppy = if settings.inner == Double2.any() {
            precise.clone()
        } else {
            dirac.approximate(settings.inner, SLOPPY_LINKS.max(32.0 * settings.inner.links().epsilon()))?
        };
        let (precise, sloppy) = (precise.even_odd(), sloppy.even_odd());
        Ok(Self { precise, sloppy, krylov, tolerance, settings, workspace: None, on_progress: Box::new(|_| {}) })
    }

    /// The device memory that solving a batch takes, its sources and solutions included, beside the links.
    pub fn bytes_needed(lattice: Lattice, columns: usize, settings: &Settings) -> usize {
        let parity =
            |format| Shape { kind: Kind::Spinor, format, columns }.site_bytes().saturating_mul(lattice.volume() / 2);
        // Two parities each of b, x and the residual, the even source and correction, and three for reliable updates.
        let precise = parity(Double2.any()).saturating_mul(11);
        precise
            .saturating_add(parity(settings.inner).saturating_mul(5))
            .saturating_add(parity(methods::accumulator(settings.inner)))
    }

    /// Calls `observer` after each reliable update.
    pub fn on_progress(&mut self, observer: impl FnMut(Progress) + Send + 'static) {
        self.on_progress = Box::new(observer);
    }

    /// Solves for the twelve columns of a source together.
    pub fn propagator(&mut self, source: &Source) -> Result<(Propagator, Report)> {
        let links = self.precise.wilson().links();
        source.validate(links.lattice())?;
        if self.workspace.is_none() {
            links.device().require_memory(Self::bytes_needed(links.lattice(), Source::COLUMNS, &self.settings))?;
        }
        let (solution, report) = self.solve(&source.field(links.device(), links.lattice())?)?;
        Ok((Propagator(solution), report))
    }

    /// Solves for each column of `b`, which covers all sites. A column's result does not depend on the others.
    ///
    /// If any column misses the tolerance, the result is [`Error::NotConverged`], which holds the best solution found.
    pub fn solve(&mut self, b: &SpinorField) -> Result<(SpinorField, Report)> {
        b.require_beside(self.precise.wilson().links())?;
        b.require_sites(Sites::All)?;
        let device = b.device();
        device.synchronize()?;
        let (start, compiled_before) = (Instant::now(), device.compile_time());

        let mut workspace = match self.workspace.take().filter(|kept| kept.residual.columns() == b.columns()) {
            Some(kept) => kept,
            None => Workspace::new(b)?,
        };
        let mut x = b.zeros_like(Double2)?;
        let goals = self.refine(&mut x, b, &mut workspace)?;
        self.workspace = Some(workspace);

        device.synchronize()?;
        let time = start.elapsed().saturating_sub(device.compile_time() - compiled_before);
        let report = Report::new(goals.iter().map(Goal::report).collect(), time);
        match goals.iter().find_map(|goal| goal.failure) {
            None => Ok((x, report)),
            Some(cause) => {
                let (tolerance, method) = (self.tolerance, self.settings.method);
                Err(Error::NotConverged(Box::new(Failure { cause, solution: x, report, tolerance, method })))
            }
        }
    }

    /// Corrects `x`, which starts as zero, until every column has met its goal or failed.
    ///
    /// Each column is first scaled by a power of two to about unit size. That is exact, so the iterations are the same
    /// for a source of any size, and no norm overflows.
    fn refine(&mut self, x: &mut SpinorField, b: &SpinorField, work: &mut Workspace) -> Result<Vec<Goal>> {
        work.blas.select(vec![true; b.columns()])?;
        let scales = work.blas.largest(b)?.into_iter().map(accuracy::source_scale).collect::<Result<Vec<_>>>()?;
        work.blas.scale(|column| scales[column], b, work.residual.as_output())?;
        let mut residuals = work.blas.slice_norms_sqr(&work.residual)?;
        let mut solutions = vec![vec![0.0; residuals[0].len()]; b.columns()];
        let diagonal = self.precise.wilson().mass().diagonal();
        let mut goals: Vec<_> = residuals.iter().map(|source| Goal::new(source, self.tolerance, diagonal)).collect();

        loop {
            let slices = goals.iter_mut().zip(residuals.iter().zip(&solutions));
            let corrections: Vec<_> =
                slices.map(|(goal, (residual, solution))| goal.judge(residual, solution)).collect();
            if !work.blas.select(corrections.iter().map(Option::is_some))? {
                break;
            }
            let corrections: Vec<_> = corrections.into_iter().map(Option::unwrap_or_default).collect();
            self.correct(x, &corrections, &mut goals, work)?;

            work.blas.select(vec![true; b.columns()])?;
            self.precise.wilson().apply(&mut work.residual, x, Dagger::No)?;
            work.blas.axpby(|column| [scales[column], -1.0], b, work.residual.as_output())?;
            (residuals, solutions) = (work.blas.slice_norms_sqr(&work.residual)?, work.blas.slice_norms_sqr(x)?);
        }
        work.blas.select(scales.iter().map(|&scale| scale != 1.0))?;
        work.blas.weigh_slices(|column, _| scales[column].recip(), x.as_output())?;
        Ok(goals)
    }

    /// Adds to the selected columns of `x` the solution of `M e = r`, for the slices of the residual that need it:
    ///
    /// ```text
    /// (1 − κ² D D) e_even = 2κ (r_even + κ D r_odd)        e_odd = 2κ r_odd + κ D e_even
    /// ```
    ///
    /// The residual of the first equation is 2κ times that of the full system.
    fn correct(
        &mut self,
        x: &mut SpinorField,
        wanted: &[Correction],
        goals: &mut [Goal],
        work: &mut Workspace,
    ) -> Result<()> {
        let Workspace { residual, even_source, even_correction, blas } = work;
        let kappa = self.precise.wilson().mass().kappa();
        blas.weigh_slices(|column, t| wanted[column].weight(t), residual.as_output())?;
        let r: &Field = residual;
        let (ax, hopped) = (Some((2.0 * kappa, r)), (2.0 * kappa * kappa, r));
        self.precise.wilson().launch(even_source.as_output(), ax, hopped, Dagger::No, blas.active())?;

        let targets: Vec<f64> = wanted.iter().map(|correction| 2.0 * kappa * correction.target).collect();
        let spent: Vec<usize> = goals.iter().map(|goal| goal.iterations).collect();
        let on_progress = &mut self.on_progress;
        let mut observer = |outcomes: &[Outcome]| {
            let columns = outcomes.iter().zip(wanted).zip(goals.iter());
            let estimates =
                columns.map(|((outcome, correction), goal)| goal.progress(outcome, 2.0 * kappa * correction.scale));
            on_progress(estimates.fold(Progress::default(), Progress::worst));
        };
        let system = krylov::System { precise: &mut self.precise, sloppy: &mut self.sloppy, b: even_source };
        let outcomes = self.krylov.run(system, even_correction, &targets, &spent, &mut observer)?;
        goals.iter_mut().zip(outcomes).for_each(|(goal, outcome)| goal.record(outcome));

        let (wilson, odd_correction) = self.precise.parts(even_correction)?;
        wilson.launch(odd_correction.as_output(), ax, (kappa, even_correction), Dagger::No, blas.active())?;
        for half in [&**even_correction, &**odd_correction] {
            blas.axpby(|column| [wanted[column].scale.recip(), 1.0], half, x.as_output())?;
        }
        Ok(())
    }
}

impl Workspace {
    fn new(b: &SpinorField) -> Result<Self> {
        let even = || SpinorField::zeros(b.device(), b.lattice(), Sites::Even, b.columns(), Double2);
        Ok(Self {
            residual: b.zeros_like(Double2)?,
            even_source: even()?,
            even_correction: even()?,
            blas: Blas::new(b)?,
        })
    }
}
