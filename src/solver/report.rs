//! What a solver tells of its work.

use super::{Method, Tolerance};
use crate::SpinorField;
use std::{fmt, time::Duration};

/// How a solve went.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The most iterations that a column took. Each applies the even-odd operator twice.
    pub iterations: usize,
    /// The worst column's `|b − M x| / |b|`, computed in f64 with the full operator.
    pub true_residual: f64,
    /// From the sources on the device to the solutions on the device, less the time to compile kernels.
    pub time: Duration,
    /// Each column's own figures.
    pub columns: Vec<ColumnReport>,
}

/// How one column went.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ColumnReport {
    /// The iterations that it took.
    pub iterations: usize,
    /// How often its residual was recomputed in f64.
    pub reliable_updates: usize,
    /// `|b − M x| / |b|`, or zero for a source that is zero.
    pub true_residual: f64,
}

impl Report {
    pub(super) fn new(columns: Vec<ColumnReport>, time: Duration) -> Self {
        let iterations = columns.iter().map(|column| column.iterations).max().unwrap_or(0);
        let true_residual =
            columns.iter().map(|column| column.true_residual.abs()).max_by(f64::total_cmp).unwrap_or(0.0);
        Self { iterations, true_residual, time, columns }
    }
}

/// Where a solve in progress stands.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// The most iterations that a column has taken.
    pub iterations: usize,
    /// The worst column's relative residual.
    pub residual: f64,
}

impl Progress {
    pub(super) fn worst(self, other: Self) -> Self {
        Self { iterations: self.iterations.max(other.iterations), residual: self.residual.max(other.residual) }
    }
}

/// Why a solver gave up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// The true residual stopped falling.
    Stagnated,
    /// [`Settings::max_iterations`](super::Settings::max_iterations) were not enough.
    IterationLimit,
}

/// A solve that missed its tolerance.
#[derive(Debug)]
#[non_exhaustive]
pub struct Failure {
    /// Why.
    pub cause: Cause,
    /// The best solution found for each column.
    pub solution: SpinorField,
    /// The residuals of that solution.
    pub report: Report,
    pub(super) tolerance: Tolerance,
    pub(super) method: Method,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Report { iterations, true_residual, .. }, Tolerance::Relative(tolerance)) = (&self.report, self.tolerance);
        let what = if self.cause == Cause::Stagnated { "stagnated" } else { "reached its iteration limit" };
        write!(f, "the solver {what} after {iterations} iterations, at a true residual of {true_residual:.2e}")?;
        if *true_residual <= tolerance {
            return f.write_str(", with time slices far from the source still inaccurate");
        }
        write!(f, " where {tolerance:e} was asked for")?;
        f.write_str(match (self.cause, self.method) {
            (Cause::IterationLimit, _) => "",
            _ if *true_residual < 1e-13 => "; f64 rounding allows no less",
            (_, Method::Bicgstab) => "; near or beyond the critical mass, try CG or a wider inner format",
            (_, Method::Cg) => "; the operator may be singular, or need a wider inner format",
        })
    }
}
