//! What a solver tells of its work.

use super::{Method, Stage, Tolerance};
use crate::{Device, SpinorField};
use std::{fmt, time::Duration};

/// How a solve went.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The most iterations that a column took.
    pub iterations: usize,
    /// The most applications of the inner operator that a column took, the preconditioner's included.
    pub applications: usize,
    /// The worst column's `|b − M x| / |b|`, computed in f64 with the full operator.
    pub true_residual: f64,
    /// From the sources on the device to the solutions on the device, less the time to compile kernels.
    pub time: Duration,
    /// The columns that were solved together.
    pub batch: usize,
    /// Each column's own figures.
    pub columns: Vec<ColumnReport>,
    /// Each time that the solver moved to a wider format or a surer method.
    pub escalations: Vec<Escalation>,
    /// A row for each iteration.
    pub trace: Vec<TraceRow>,
}

impl Report {
    /// Adds the report of a later solve, for the columns after these.
    pub(super) fn append(&mut self, mut later: Self) {
        later.trace.iter_mut().for_each(|row| row.first_column += self.columns.len());
        self.columns.append(&mut later.columns);
        self.follow(later);
    }

    /// Adds the report of a later solve that went on with the same columns.
    pub(super) fn extend(&mut self, later: Self) {
        for (own, more) in self.columns.iter_mut().zip(&later.columns) {
            let (iterations, applications) = (own.iterations + more.iterations, own.applications + more.applications);
            *own = ColumnReport { iterations, applications, updates: own.updates + more.updates, ..*more };
        }
        self.follow(later);
    }

    fn follow(&mut self, later: Self) {
        let (time, bytes) = (self.time, self.trace.last().map_or(0.0, |row| row.bytes));
        self.trace.extend(later.trace.into_iter().map(|row| TraceRow {
            time: time + row.time,
            bytes: bytes + row.bytes,
            ..row
        }));
        self.escalations.extend(later.escalations);
        self.time += later.time;
        self.summarise();
    }

    /// Sets the figures that follow from those of the columns.
    fn summarise(&mut self) {
        let most = |count: fn(&ColumnReport) -> usize| self.columns.iter().map(count).max().unwrap_or(0);
        (self.iterations, self.applications) = (most(|column| column.iterations), most(|column| column.applications));
        self.true_residual = worst(self.columns.iter().map(|column| column.true_residual));
    }
}

/// How one column went.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ColumnReport {
    /// The iterations that it took.
    pub iterations: usize,
    /// The applications of the inner operator that it took.
    pub applications: usize,
    /// How often its residual was recomputed in f64.
    pub updates: usize,
    /// `|b − M x| / |b|`, or zero for a source that is zero.
    pub true_residual: f64,
}

/// A move to another [`Stage`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Escalation {
    /// The iteration after which it happened.
    pub iteration: usize,
    /// What went wrong.
    pub cause: Cause,
    /// What the solver went on with.
    pub to: Stage,
}

impl fmt::Display for Escalation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} after {} iterations, and went on with {}", self.cause, self.iteration, self.to)
    }
}

/// One iteration of a batch. Residuals are those of the worst column that took part, relative to its source; for a
/// Dirac operator they belong to the even-odd system.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TraceRow {
    /// Where the batch starts, if the columns were split into several.
    pub first_column: usize,
    /// Counts the batch's iterations, from 1.
    pub iteration: usize,
    /// The applications of the inner operator to the batch so far.
    pub applications: usize,
    /// The columns that took part.
    pub columns: usize,
    /// The method and the format.
    pub stage: Stage,
    /// The residual that the recurrence gives.
    pub iterated_residual: f64,
    /// The residual in f64, if the iteration ended with an update.
    pub true_residual: Option<f64>,
    /// The bytes that iterations and updates have had to move so far, if each kernel reads each field once.
    pub bytes: f64,
    /// The time since the solve began.
    pub time: Duration,
}

/// Why a method gave up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// The true residual stopped falling.
    Stagnated,
    /// The iterated residual grew beyond bounds, or a vector beyond its format.
    Overflowed,
    /// [`Settings::max_iterations`](super::Settings::max_iterations) were not enough.
    IterationLimit,
    /// A format failed, and there was no memory for a wider one.
    NoRoom,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(
            ["stagnated", "overflowed", "reached its iteration limit", "had no room for a wider format"]
                [*self as usize],
        )
    }
}

/// A solve that missed its tolerance.
#[derive(Debug)]
#[non_exhaustive]
pub struct Failure {
    /// Why.
    pub cause: Cause,
    /// The best solution found for each column.
    pub solution: SpinorField,
    /// The residuals of that solution, and the trace.
    pub report: Report,
    pub(super) tolerance: Tolerance,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Report { iterations, true_residual, trace, .. }, tolerance) = (&self.report, self.tolerance.value());
        write!(
            f,
            "the solver {} after {iterations} iterations, at a true residual of {true_residual:.2e}",
            self.cause
        )?;
        if *true_residual <= tolerance {
            return f.write_str(", with time slices far from the source still inaccurate");
        }
        write!(f, " where {tolerance:e} was asked for")?;
        f.write_str(match (self.cause, trace.last().map(|row| row.stage)) {
            (Cause::NoRoom, _) => "; solve fewer columns together",
            (Cause::IterationLimit, _) | (_, None) => "",
            _ if *true_residual < 1e-13 => "; f64 rounding allows no less",
            (_, Some(Stage { method: Method::Bicgstab | Method::Gcr(_), .. })) => "; try CG or a wider inner format",
            (_, Some(stage)) if stage.inner.epsilon() > 1e-15 => "; try a wider inner format",
            (_, Some(Stage { method: Method::Cg, .. })) => "; the operator may not be Hermitian and positive",
            _ => "; the operator may be singular",
        })
    }
}

/// Collects a solve's trace and escalations.
pub struct Log<'a> {
    clock: Box<dyn Fn() -> Duration>,
    on_progress: &'a mut dyn FnMut(&TraceRow),
    /// The index of the stage in use.
    pub stage: usize,
    pub first_column: usize,
    pub bytes: f64,
    pub escalations: Vec<Escalation>,
    trace: Vec<TraceRow>,
}

impl<'a> Log<'a> {
    pub fn start(device: &Device, on_progress: &'a mut dyn FnMut(&TraceRow)) -> Self {
        Self {
            clock: Box::new(device.stopwatch()),
            on_progress,
            stage: 0,
            first_column: 0,
            bytes: 0.0,
            escalations: Vec::new(),
            trace: Vec::new(),
        }
    }

    /// The iterations and applications of the present batch.
    pub fn counts(&self) -> (usize, usize) {
        let last = self.trace.last().filter(|row| row.first_column == self.first_column);
        last.map_or((0, 0), |row| (row.iteration, row.applications))
    }

    /// Adds an iteration in which some columns took some applications.
    pub fn push(&mut self, stage: Stage, [columns, applications]: [usize; 2], iterated: f64, recomputed: Option<f64>) {
        let before = self.counts();
        let row = TraceRow {
            first_column: self.first_column,
            iteration: before.0 + 1,
            applications: before.1 + applications,
            columns,
            stage,
            iterated_residual: iterated,
            true_residual: recomputed,
            bytes: self.bytes,
            time: (self.clock)(),
        };
        (self.on_progress)(&row);
        self.trace.push(row);
    }

    pub fn into_report(self, columns: Vec<ColumnReport>, batch: usize) -> Report {
        let (time, Self { escalations, trace, .. }) = ((self.clock)(), self);
        let mut report =
            Report { iterations: 0, applications: 0, true_residual: 0.0, time, batch, columns, escalations, trace };
        report.summarise();
        report
    }
}

/// The largest of some residuals, or NaN if there is one.
pub fn worst(residuals: impl Iterator<Item = f64>) -> f64 {
    residuals.map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0)
}
