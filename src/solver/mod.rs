//! Solving `M x = b`, for a Dirac operator or for any other.
//!
//! [`Solver`] measures the true residual in f64, and corrects the solution until that is small enough. Each correction
//! comes from a Krylov method in mixed precision; for a Dirac operator, on its even-odd form.

mod accuracy;
mod column;
mod dirac;
mod driver;
mod krylov;
mod methods;
mod multi_shift;
mod polynomial;
mod problem;
mod report;
mod schur;
mod settings;
mod shifts;
mod walls;

use crate::{
    AnyDirac, DiracParameters, Lattice, LinearOperator, Preconditioner, Propagator, Result, Source, SpinorField,
};
pub use dirac::Dirac;
pub(crate) use dirac::pack_operator;
use driver::Driver;
use kernels::Kind;
pub use multi_shift::{ShiftFailure, multi_mass, multi_shift};
pub use polynomial::Polynomial;
pub use problem::General;
use problem::Problem;
pub use report::{Cause, ColumnReport, Escalation, Failure, Report, TraceRow};
pub(crate) use schur::Schur;
pub use settings::{Method, Settings, Stage, Tolerance, Updates};

/// Solves `M x = b` for batches of right-hand sides. It keeps its workspace between solves, and nothing that changes a
/// result.
pub struct Solver<P = Dirac> {
    problem: P,
    driver: Driver,
}

impl Solver {
    /// A solver for a [`Wilson`](crate::Wilson), [`Staggered`](crate::Staggered) or [`DomainWall`](crate::DomainWall) operator, with the
    /// default settings for it and its device.
    pub fn new(dirac: impl Into<AnyDirac>, tolerance: Tolerance) -> Result<Self> {
        let dirac = dirac.into();
        Self::with_settings(&dirac, tolerance, Settings::for_dirac(dirac.links().device(), dirac.parameters()))
    }

    /// Packs the links and the clover term for both precisions.
    pub fn with_settings(dirac: impl Into<AnyDirac>, tolerance: Tolerance, settings: Settings) -> Result<Self> {
        let dirac = dirac.into();
        settings.require_suits(&dirac)?;
        Self::assemble(tolerance, settings, || Dirac::new(&dirac, &settings))
    }

    /// The least device memory that a [propagator](Self::propagator) takes, its source included, beside the operator.
    /// With no more than that, its columns are solved one by one.
    pub fn least_bytes(lattice: Lattice, parameters: impl Into<DiracParameters>, settings: &Settings) -> usize {
        let kind = parameters.into().kind();
        let (fields, held) = if let Kind::Layers(_) = kind { (3, Kind::Spinor) } else { (2, kind) };
        let kept = 2 * fields * Source::columns(kind) * driver::parity_bytes(lattice, held);
        kept.saturating_add(driver::column_bytes(lattice, kind, settings, [6 + dirac::precise_parities(kind), 1]))
    }

    /// Solves for all the columns of a source.
    pub fn propagator(&mut self, source: &Source) -> Result<(Propagator, Report)> {
        let dirac = self.problem.operator.clone();
        let (device, lattice, parameters) = (dirac.links().device(), dirac.links().lattice(), dirac.parameters());
        source.validate_for(lattice, &parameters)?;
        if self.driver.workspace.is_none() {
            device.require_memory(Self::least_bytes(lattice, &parameters, &self.driver.settings))?;
        }
        self.propagate(&source.field_of(parameters.physical_kind(), device, lattice)?)
    }

    /// Like [`Self::propagator`], for any batch of sources. For domain-wall quarks these are physical ones.
    ///
    /// The layers of a domain-wall column share the links as a batch does, so on a large lattice such columns are solved
    /// one after another and only their physical parts are kept. If one fails, the error holds all its layers.
    pub fn propagate(&mut self, sources: &SpinorField) -> Result<(Propagator, Report)> {
        match self.problem.operator.clone() {
            AnyDirac::DomainWall(walls) => self.between_walls(&walls, sources),
            _ => self.solve(sources).map(|(x, report)| (x.into(), report)),
        }
    }
}

impl<A: LinearOperator> Solver<General<A>> {
    /// A solver for any operator, which is given fields in f64 and in the inner formats.
    pub fn for_operator(operator: A, tolerance: Tolerance, settings: Settings) -> Result<Self> {
        Self::assemble(tolerance, settings, || Ok(General::new(operator)))
    }

    /// Lets a cheaper approximation of the operator drive the iterations in the first inner format.
    #[must_use]
    pub fn with_sloppy(mut self, sloppy: impl LinearOperator + Send + 'static) -> Self {
        self.problem.sloppy = Some(Box::new(sloppy));
        self
    }
}

impl<P: Problem> Solver<P> {
    fn assemble(tolerance: Tolerance, settings: Settings, problem: impl FnOnce() -> Result<P>) -> Result<Self> {
        tolerance.validate()?;
        settings.validate()?;
        let driver =
            Driver { tolerance, settings, preconditioner: None, on_progress: Box::new(|_| {}), workspace: None };
        Ok(Self { problem: problem()?, driver })
    }

    /// Replaces the polynomial, if there was one. For a Dirac operator, it approximates the inverse of the
    /// [`EvenOdd`](crate::EvenOdd) form on the even sites.
    #[must_use]
    pub fn with_preconditioner(mut self, preconditioner: impl Preconditioner + Send + 'static) -> Self {
        self.driver.preconditioner = Some(Box::new(preconditioner));
        (self.driver.settings.polynomial, self.driver.workspace) = (0, None);
        self
    }

    /// Calls `observer` after each iteration.
    pub fn on_progress(&mut self, observer: impl FnMut(&TraceRow) + Send + 'static) {
        self.driver.on_progress = Box::new(observer);
    }

    /// Solves for each column of `b`, which for a Dirac operator covers all sites. A batch that does not fit in memory
    /// is solved in parts.
    ///
    /// If any column misses the tolerance, the result is [`NotConverged`](crate::Error::NotConverged), with the best solution.
    pub fn solve(&mut self, b: &SpinorField) -> Result<(SpinorField, Report)> {
        self.driver.solve(&mut self.problem, b, None)
    }

    /// Like [`Self::solve`], from an initial guess.
    pub fn solve_from(&mut self, b: &SpinorField, guess: &SpinorField) -> Result<(SpinorField, Report)> {
        self.driver.solve(&mut self.problem, b, Some(guess))
    }
}
