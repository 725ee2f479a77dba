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
mod settings;

use crate::{
    Error, Lattice, LinearOperator, Preconditioner, Propagator, Result, Source, SpinorField, Wilson, WilsonParameters,
};
pub use dirac::Dirac;
use driver::Driver;
use kernels::Kind;
pub use multi_shift::{ShiftFailure, multi_shift};
pub use polynomial::Polynomial;
pub use problem::General;
use problem::Problem;
pub use report::{Cause, ColumnReport, Escalation, Failure, Report, TraceRow};
pub use settings::{Method, Settings, Stage, Tolerance, Updates};

/// Solves `M x = b` for batches of right-hand sides. It keeps its workspace between solves, and nothing that changes a
/// result.
pub struct Solver<P = Dirac> {
    problem: P,
    driver: Driver,
}

impl Solver {
    /// A solver with the default settings for the operator and its device.
    pub fn new(dirac: &Wilson, tolerance: Tolerance) -> Result<Self> {
        Self::with_settings(dirac, tolerance, Settings::for_dirac(dirac.links().device(), dirac.parameters()))
    }

    /// Packs the links and the clover term for both precisions.
    pub fn with_settings(dirac: &Wilson, tolerance: Tolerance, settings: Settings) -> Result<Self> {
        let requirement = "one that suits an operator that is not Hermitian, such as NormalCg";
        Error::require(settings.method != Method::Cg, "the method", settings.method, requirement)?;
        Self::assemble(tolerance, settings, || Dirac::new(dirac, &settings))
    }

    /// The least device memory that solving some columns takes, their sources and solutions included, beside the
    /// operator. With no more than that, they are solved one by one.
    pub fn least_bytes(lattice: Lattice, parameters: &WilsonParameters, columns: usize, settings: &Settings) -> usize {
        let kind = if parameters.epsilon.is_some() { Kind::Doublet } else { Kind::Spinor };
        let fields = (4 * driver::parity_bytes(lattice, kind)).saturating_mul(columns);
        fields.saturating_add(driver::column_bytes(lattice, kind, settings, [8 + kind.layers(), 1]))
    }

    /// Solves for the twelve columns of a source together.
    pub fn propagator(&mut self, source: &Source) -> Result<(Propagator, Report)> {
        let dirac = self.problem.wilson();
        let (device, lattice) = (dirac.links().device(), dirac.links().lattice());
        source.validate_for(lattice, dirac.parameters())?;
        if self.driver.workspace.is_none() {
            device.require_memory(Self::least_bytes(
                lattice,
                dirac.parameters(),
                Source::COLUMNS,
                &self.driver.settings,
            ))?;
        }
        let b = if dirac.kind() == Kind::Doublet {
            source.doublets(device, lattice)
        } else {
            source.field(device, lattice)
        };
        let (solution, report) = self.solve(&b?)?;
        Ok((Propagator(solution), report))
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
    /// If any column misses the tolerance, the result is [`Error::NotConverged`], which holds the best solution found.
    pub fn solve(&mut self, b: &SpinorField) -> Result<(SpinorField, Report)> {
        self.driver.solve(&mut self.problem, b, None)
    }

    /// Like [`Self::solve`], from an initial guess.
    pub fn solve_from(&mut self, b: &SpinorField, guess: &SpinorField) -> Result<(SpinorField, Report)> {
        self.driver.solve(&mut self.problem, b, Some(guess))
    }
}
