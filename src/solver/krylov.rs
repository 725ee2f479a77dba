//! Mixed-precision iteration with reliable updates, for any linear operator.
//!
//! Columns iterate in low precision until each has put itself to rest. Then their partial solutions are added to the
//! f64 ones, the residuals are recomputed in f64, and the iteration resumes with the search directions kept.

use super::{Cause, Settings, accuracy::unit_scale, methods::Vectors};
use crate::{Dagger, Double2, Error, LinearOperator, Result, SpinorField, blas::Blas, device::Scalars};
use kernels::{
    Slot,
    krylov::{ALLOWANCE, DROP, METHOD, PEAK, RESCALE, RESIDUAL, SCALE, SLOTS, TARGET},
};

/// The most iterations between two reliable updates.
const LONGEST_RUN: usize = 250;
/// A column has stagnated when it has gone this many iterations without progress, and as many as it took to get there.
const PATIENCE: usize = 1500;
/// Or when this many updates in a row have found the iterated residual false, with no progress.
const MOST_FALSE_STARTS: usize = 4;
/// The iterations that are queued on a GPU between looks. Resting columns cost it next to nothing.
const QUEUED: usize = 4;

/// A Krylov method and its workspace.
pub struct Krylov {
    settings: Settings,
    workspace: Option<Workspace>,
}

struct Workspace {
    vectors: Vectors,
    /// The solution up to the last reliable update, which need not be the best so far.
    latest: SpinorField,
    residual: SpinorField,
    scalars: Scalars,
    blas: Blas,
}

pub(super) struct System<'a> {
    pub precise: &'a mut dyn LinearOperator,
    pub sloppy: &'a mut dyn LinearOperator,
    pub b: &'a SpinorField,
}

/// How one column of a [`Krylov`] solve stands.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// The iterations taken.
    pub iterations: usize,
    /// The reliable updates made.
    pub reliable_updates: usize,
    /// `|b − A x|` for the best x, in f64.
    pub residual: f64,
    /// Why it gave up, if it did.
    pub failure: Option<Cause>,
}

/// What the host knows of a column.
#[derive(Default)]
struct Column {
    outcome: Outcome,
    target: f64,
    budget: usize,
    /// The true residual of the latest solution.
    residual: f64,
    scale: f64,
    /// The residual and the iteration count at the last real progress.
    milestone: (f64, usize),
    false_starts: usize,
    /// The latest solution is the best.
    best: bool,
    /// The recurrence must start again.
    fresh: bool,
    /// And from the best solution, since the latest has diverged.
    lost: bool,
}

impl Column {
    fn new(norm: f64, target: f64, budget: usize) -> Self {
        let failure = (budget == 0 && norm > target).then_some(Cause::IterationLimit);
        let outcome = Outcome { residual: norm, failure, ..Outcome::default() };
        Self {
            outcome,
            target,
            budget,
            residual: norm,
            scale: 1.0,
            milestone: (norm, 0),
            fresh: true,
            ..Self::default()
        }
    }

    fn running(&self) -> bool {
        self.outcome.failure.is_none() && self.outcome.residual > self.target
    }

    fn allowance(&self) -> usize {
        LONGEST_RUN.min(self.budget - self.outcome.iterations)
    }

    /// Sets the scalars for the next run, in units in which the residual is about one.
    fn start_run(&mut self, row: &mut [f64], delta: f64) {
        row[Slot::RESTING.0] = f64::from(!self.running());
        if self.fresh {
            row[METHOD.0..].fill(0.0);
        }
        let before = std::mem::replace(&mut self.scale, unit_scale(self.residual));
        row[SCALE.0] = self.scale;
        row[RESCALE.0] = self.scale / before;
        row[PEAK.0] = (self.residual * self.scale).powi(2);
        row[TARGET.0] = (self.target * self.scale).powi(2);
        row[DROP.0] = delta * delta;
        row[ALLOWANCE.0] = self.allowance() as f64;
    }

    /// Judges a run by the true residual after it.
    fn end_run(&mut self, row: &[f64], residual: f64) {
        self.outcome.iterations += self.allowance() - row[ALLOWANCE.0] as usize;
        self.outcome.reliable_updates += 1;
        let iterations = self.outcome.iterations;

        let iterated = row[RESIDUAL.0].sqrt() / self.scale;
        self.best = residual < self.outcome.residual;
        self.lost = residual.is_nan() || residual > 1e8 * self.outcome.residual;
        self.fresh = self.lost || residual > 2.0 * iterated;
        self.outcome.residual = self.outcome.residual.min(residual);
        self.residual = if self.lost { self.outcome.residual } else { residual };

        if residual < 0.9 * self.milestone.0 {
            (self.milestone, self.false_starts) = ((residual, iterations), 0);
        } else {
            self.false_starts += usize::from(self.fresh);
        }
        let out_of_patience = iterations - self.milestone.1 > PATIENCE.max(self.milestone.1);
        self.outcome.failure = match () {
            _ if !self.running() => None,
            _ if out_of_patience || self.false_starts >= MOST_FALSE_STARTS => Some(Cause::Stagnated),
            _ => (iterations >= self.budget).then_some(Cause::IterationLimit),
        };
    }
}

impl Krylov {
    /// Checks the settings. The workspace comes with the first solve.
    pub fn new(settings: Settings) -> Result<Self> {
        settings.validate()?;
        Ok(Self { settings, workspace: None })
    }

    /// Solves `A x = b` from zero until `|b − A x|` is at most each column's target, and leaves the best x found.
    ///
    /// `precise` is A on [`Double2`] fields, and `sloppy` any approximation of it on fields of the inner format. This is
    /// a building block: a column that fails says so in its [`Outcome`], and `|b|²` must be within the range of f64.
    pub fn solve(
        &mut self,
        precise: &mut dyn LinearOperator,
        sloppy: &mut dyn LinearOperator,
        x: &mut SpinorField,
        b: &SpinorField,
        targets: &[f64],
    ) -> Result<Vec<Outcome>> {
        x.require_sites(b.sites())?;
        b.require_columns(targets.len())?;
        targets.iter().try_for_each(|&target| Error::require(target >= 0.0, "a target", target, "zero or more"))?;
        self.run(System { precise, sloppy, b }, x, targets, &vec![0; targets.len()], &mut |_| {})
    }

    /// `spent` are the iterations that each column has already taken out of its limit.
    pub(super) fn run(
        &mut self,
        mut system: System,
        x: &mut SpinorField,
        targets: &[f64],
        spent: &[usize],
        observer: &mut dyn FnMut(&[Outcome]),
    ) -> Result<Vec<Outcome>> {
        let (b, settings) = (system.b, self.settings);
        let alike = |kept: &Workspace| {
            kept.latest.require_beside(b).is_ok()
                && (kept.latest.sites(), kept.latest.columns()) == (b.sites(), b.columns())
        };
        let kept = self.workspace.take().filter(alike);
        let work = self.workspace.insert(kept.map_or_else(|| Workspace::new(b, &settings), Ok)?);

        work.blas.select(vec![true; b.columns()])?;
        work.blas.clear(x.as_output())?;
        work.blas.clear(work.latest.as_output())?;
        work.blas.copy(b, work.residual.as_output())?;
        let mut columns = Vec::new();
        for ((norm_sqr, &target), spent) in work.blas.norm_sqr(b)?.into_iter().zip(targets).zip(spent) {
            if !norm_sqr.is_finite() {
                return Err(Error::NotFinite("the squared norm of the source"));
            }
            columns.push(Column::new(norm_sqr.sqrt(), target, settings.max_iterations - spent));
        }

        let outcomes = |columns: &[Column]| columns.iter().map(|column| column.outcome).collect::<Vec<_>>();
        let mut table = vec![0.0; b.columns() * SLOTS];
        while columns.iter().any(Column::running) {
            work.restart(&mut system, x, &columns)?;
            columns
                .iter_mut()
                .zip(table.chunks_mut(SLOTS))
                .for_each(|(column, row)| column.start_run(row, settings.reliable_delta));
            table = work.iterate(system.sloppy, &table)?;
            work.update(&mut system, x, &mut columns, &table)?;
            observer(&outcomes(&columns));
        }
        Ok(outcomes(&columns))
    }
}

impl Workspace {
    fn new(b: &SpinorField, settings: &Settings) -> Result<Self> {
        Ok(Self {
            vectors: Vectors::new(b, settings)?,
            latest: b.zeros_like(Double2)?,
            residual: b.zeros_like(Double2)?,
            scalars: Scalars::zeros(b.device(), b.columns(), SLOTS)?,
            blas: Blas::new(b)?,
        })
    }

    /// Takes the columns that have diverged back to their best solutions, and clears the recurrences that start anew.
    fn restart(&mut self, system: &mut System, best: &SpinorField, columns: &[Column]) -> Result<()> {
        if self.blas.select(columns.iter().map(|column| column.running() && column.lost))? {
            self.blas.copy(best, self.latest.as_output())?;
            // An operator may overwrite the columns that it is not asked for, so all are recomputed.
            self.blas.select(columns.iter().map(Column::running))?;
            self.recompute_residual(system)?;
        }
        if self.blas.select(columns.iter().map(|column| column.running() && column.fresh))? {
            self.vectors.forget(&self.blas)?;
        }
        Ok(())
    }

    /// Iterates from the scalars in `table` until every column rests, and returns the scalars then.
    fn iterate(&mut self, sloppy: &mut dyn LinearOperator, table: &[f64]) -> Result<Vec<f64>> {
        self.scalars.upload(table)?;
        self.vectors.resume(&self.residual, &self.scalars)?;
        let queued = if self.residual.device().is_gpu() { QUEUED } else { 1 };
        loop {
            (0..queued).try_for_each(|_| self.vectors.iterate(sloppy, &self.scalars))?;
            let table = self.scalars.download()?;
            if table.chunks(SLOTS).all(|row| row[Slot::RESTING.0] != 0.0) {
                return Ok(table);
            }
        }
    }

    /// The reliable update.
    fn update(
        &mut self,
        system: &mut System,
        best: &mut SpinorField,
        columns: &mut [Column],
        table: &[f64],
    ) -> Result<()> {
        let ran: Vec<bool> = columns.iter().map(Column::running).collect();
        self.blas.select(ran.clone())?;
        self.blas.axpby(|column| [columns[column].scale.recip(), 1.0], &self.vectors.x, self.latest.as_output())?;
        self.recompute_residual(system)?;
        for (index, norm_sqr) in
            self.blas.norm_sqr(&self.residual)?.into_iter().enumerate().filter(|&(index, _)| ran[index])
        {
            columns[index].end_run(&table[index * SLOTS..], norm_sqr.sqrt());
        }
        self.blas.select(columns.iter().zip(ran).map(|(column, ran)| ran && column.best))?;
        self.blas.copy(&self.latest, best.as_output())
    }

    fn recompute_residual(&mut self, system: &mut System) -> Result<()> {
        system.precise.apply_to(self.residual.as_any_mut(), self.latest.as_any(), Dagger::No, self.blas.active())?;
        self.blas.axpby(|_| [1.0, -1.0], system.b, self.residual.as_output())
    }
}
