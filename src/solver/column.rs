//! What the host knows of one column of a Krylov solve: when it needs an update, and when it has failed.

use super::{Cause, ColumnReport, Method, accuracy::unit_scale};
use crate::blas::Size;
use kernels::{
    Slot,
    krylov::{METHOD, RESCALE, RESIDUAL, SCALE, TARGET},
};

/// An update brings the residual's largest real to between this and twice this. In fp16 that leaves room for a peak of
/// the residual, the preconditioner and the sums of two hops, and keeps the typical reals out of the subnormals.
const LARGEST: f64 = 0.5;
/// What that is multiplied by after an overflow.
const RETREAT: f64 = 1.0 / 16.0;
/// The most applications of the operator between two updates.
const LONGEST_RUN: usize = 500;
/// A residual this far above the best has diverged.
const DIVERGED: f64 = 1e8;

/// How long a column may go without progress.
#[derive(Clone, Copy)]
pub struct Patience {
    /// For the residual to halve; or as many applications as the stage took before, if those are more.
    applications: usize,
    /// Updates in a row that find the iterated residual false, and the true one not below `gain` times the best.
    false_starts: usize,
    gain: f64,
}

impl Patience {
    /// It is shorter while there is a stage to move to. CG gets through its plateaus in the end, so it is given time.
    pub fn new(method: Method, can_escalate: bool) -> Self {
        let hopeful = !can_escalate || matches!(method, Method::Cg | Method::NormalCg);
        let applications = if hopeful { 5000 } else { 1200 };
        let (false_starts, gain) = if can_escalate { (2, 0.5) } else { (4, 0.9) };
        Self { applications, false_starts, gain }
    }
}

/// What a column is to reach.
#[derive(Clone, Copy)]
pub struct Aim {
    pub target: f64,
    /// The iterations that it may take.
    pub budget: usize,
    /// What residuals are divided by in the trace.
    pub unit: f64,
}

pub struct Column {
    pub aim: Aim,
    /// Its residual is that of the best solution so far.
    pub report: ColumnReport,
    pub failure: Option<Cause>,
    /// The true residual of the latest solution.
    pub latest: Size,
    pub iterated: f64,
    /// The factor between the inner vectors and the true ones.
    pub scale: f64,
    /// It has stopped iterating, and waits for an update.
    pub resting: bool,
    /// The recurrence must start again.
    pub fresh: bool,
    /// The best solution is in the snapshot, and is not the latest.
    pub saved: bool,
    largest: f64,
    peak: f64,
    /// The applications at the last update, and at the start of the stage.
    updated_at: usize,
    staged_at: usize,
    /// The residual and the applications when it was last halved.
    milestone: (f64, usize),
    false_starts: usize,
}

impl Column {
    pub fn new(size @ Size { norm, .. }: Size, aim: Aim) -> Self {
        Self {
            aim,
            report: ColumnReport { true_residual: norm, ..ColumnReport::default() },
            failure: (aim.budget == 0 && norm > aim.target).then_some(Cause::IterationLimit),
            latest: size,
            iterated: norm,
            scale: 1.0,
            resting: false,
            fresh: true,
            saved: false,
            largest: LARGEST,
            peak: norm,
            updated_at: 0,
            staged_at: 0,
            milestone: (norm, 0),
            false_starts: 0,
        }
    }

    fn best(&self) -> f64 {
        self.report.true_residual
    }

    pub fn best_misses(&self) -> bool {
        self.best() > self.aim.target
    }

    pub fn running(&self) -> bool {
        self.failure.is_none() && self.best_misses()
    }

    pub fn iterating(&self) -> bool {
        self.running() && !self.resting
    }

    /// Sets the scalars for going on from the true residual.
    pub fn resume(&mut self, row: &mut [f64]) {
        if std::mem::take(&mut self.fresh) {
            row[METHOD.0..].fill(0.0);
        }
        let before = std::mem::replace(&mut self.scale, self.largest * unit_scale(self.latest.largest));
        row[SCALE.0] = self.scale;
        row[RESCALE.0] = self.scale / before;
        row[TARGET.0] = (self.aim.target * self.scale).powi(2);
        (self.iterated, self.peak, self.resting) = (self.latest.norm, self.latest.norm, false);
        self.updated_at = self.report.applications;
    }

    /// Takes the scalars after an iteration.
    pub fn observe(&mut self, row: &[f64], applications: usize) {
        self.report.iterations += 1;
        self.report.applications += applications;
        self.iterated = row[RESIDUAL.0].sqrt() / self.scale;
        self.peak = self.peak.max(self.iterated);
        self.resting = row[Slot::RESTING.0] != 0.0;
    }

    /// Whether the residual has fallen by `delta`, unless it is about to arrive and be updated anyway.
    pub fn has_dropped(&self, delta: f64) -> bool {
        self.iterated < delta * self.peak && self.iterated > 3.0 * self.aim.target
    }

    pub fn has_diverged(&self) -> bool {
        self.iterated.is_nan() || self.iterated > DIVERGED * self.best()
    }

    /// Whether it cannot wait for the other columns.
    pub fn is_overdue(&self, delta: f64) -> bool {
        let out_of_time =
            self.report.applications - self.updated_at >= LONGEST_RUN || self.report.iterations >= self.aim.budget;
        out_of_time || self.has_diverged() || self.has_dropped(delta * delta)
    }

    /// Whether an update is all but sure to give the best solution so far.
    pub fn is_promising(&self) -> bool {
        self.iterated < 0.5 * self.best()
    }

    /// Whether a solution with this true residual must be taken back.
    pub fn rejects(&self, residual: f64) -> bool {
        residual.is_nan() || residual > self.best() * if self.saved { DIVERGED } else { 1.0 }
    }

    /// Judges the true residual after an update, and after taking it back if it was `rejected`.
    pub fn judge(&mut self, size @ Size { norm: residual, .. }: Size, rejected: Option<Cause>, patience: Patience) {
        let applications = self.report.applications;
        self.report.updates += 1;
        self.fresh = rejected.is_some() || residual > 2.0 * self.iterated;
        let progress = rejected.is_none() && residual < if self.fresh { patience.gain } else { 0.9 } * self.best();
        self.false_starts = if progress { 0 } else { self.false_starts + usize::from(self.fresh) };
        if residual < 0.5 * self.milestone.0 {
            self.milestone = (residual, applications);
        }
        self.latest = size;
        self.largest = if rejected == Some(Cause::Overflowed) { LARGEST * RETREAT } else { LARGEST };
        if !self.saved || residual < self.best() {
            (self.report.true_residual, self.saved) = (residual, false);
        }

        let stalled = applications - self.milestone.1 > patience.applications.max(self.milestone.1 - self.staged_at);
        self.failure = match () {
            _ if !self.running() => None,
            _ if self.report.iterations >= self.aim.budget => Some(Cause::IterationLimit),
            _ if self.false_starts >= patience.false_starts => rejected.or(Some(Cause::Stagnated)),
            _ => stalled.then_some(Cause::Stagnated),
        };
    }

    /// Whether it has failed although its iterated residuals were true, so that more digits would not help.
    pub fn needs_another_method(&self) -> bool {
        self.failure == Some(Cause::Stagnated) && self.false_starts == 0
    }

    /// Starts anew from the best solution, in another stage.
    pub fn escalate(&mut self) {
        self.failure.take_if(|cause| *cause != Cause::IterationLimit);
        (self.saved, self.fresh, self.false_starts) = (false, true, 0);
        self.staged_at = self.report.applications;
        self.milestone = (self.best(), self.staged_at);
    }
}
