//! Mixed-precision iteration, for any linear operator.
//!
//! Columns iterate together in low precision until most have gained a factor δ. Then their partial solutions are added
//! to the f64 ones, the residuals are recomputed in f64, and the iteration resumes. Updating them at the same time
//! keeps the batch full, which is what makes it fast.

use super::{
    Cause, Escalation, Settings, Stage, Updates,
    column::{Aim, Column, Patience},
    methods::{self, Operators, Recurrence},
    report::{Log, worst},
};
use crate::{
    Affine, Dagger, Double2, FormatChoice, LinearOperator, Preconditioner, Result, Scratch, SpinorField, Vector,
    blas::{Blas, Size},
    device::Scalars,
};
use kernels::{Shape, Slot, krylov::SLOTS};

/// `A x = b`, with A twice.
pub struct System<'a> {
    pub precise: &'a mut dyn LinearOperator,
    /// For the first stage. Without it, `precise` serves.
    pub sloppy: Option<&'a mut dyn LinearOperator>,
    pub b: &'a SpinorField,
    pub x: &'a mut SpinorField,
}

/// The workspace for one size of batch.
pub struct Krylov {
    settings: Settings,
    stages: Vec<Stage>,
    /// Of the stage that was used last.
    vectors: Option<Vectors>,
    /// A column's best solution, while its latest is worse. Few ever need one.
    snapshots: Vec<Option<SpinorField>>,
    scratch: Scratch,
    scalars: Scalars,
    blas: Blas,
}

struct Vectors {
    stage: Stage,
    recurrence: Box<dyn Recurrence>,
    residual: Vector,
}

/// A solve in progress.
struct Run<'a, 's> {
    system: System<'s>,
    vectors: &'a mut Vectors,
    snapshots: &'a mut [Option<SpinorField>],
    scratch: &'a mut Scratch,
    scalars: &'a Scalars,
    blas: &'a mut Blas,
    columns: Vec<Column>,
    table: Vec<f64>,
}

type Precondition<'a> = Option<&'a mut (dyn Preconditioner + Send + 'static)>;

/// The most that a stage takes at a site, for sources of this shape.
pub fn stage_bytes(sources: Shape, stage: Stage) -> usize {
    let bytes = |format| Shape { format, ..sources }.site_bytes();
    // The operator has up to three scratch fields, and the snapshots are in f64.
    let inner = (methods::inner_vectors(stage.method) + 3) * bytes(stage.inner);
    inner + bytes(stage.accumulator) + bytes(stage.residual()) + bytes(Double2.any())
}

impl Vectors {
    fn new(b: &SpinorField, stage: Stage) -> Result<Self> {
        Ok(Self { stage, recurrence: methods::new(b, stage)?, residual: b.zeros_like(stage.residual())? })
    }
}

impl Krylov {
    pub fn new(b: &SpinorField, settings: Settings, preconditioned: bool) -> Result<Self> {
        let (scalars, blas) = (Scalars::zeros(b.device(), b.columns(), SLOTS)?, Blas::new(b)?);
        Ok(Self {
            settings,
            stages: settings.stages(preconditioned),
            vectors: None,
            snapshots: (0..b.columns()).map(|_| None).collect(),
            scratch: Scratch::default(),
            scalars,
            blas,
        })
    }

    fn begin<'a, 's>(&'a mut self, system: System<'s>, stage: usize, columns: Vec<Column>) -> Result<Run<'a, 's>> {
        let Self { stages, vectors, snapshots, scratch, scalars, blas, .. } = self;
        let kept = vectors.take().filter(|kept| kept.stage == stages[stage]);
        let vectors = vectors.insert(kept.map_or_else(|| Vectors::new(system.b, stages[stage]), Ok)?);
        vectors.recurrence.begin()?;
        let table = vec![0.0; system.b.columns() * SLOTS];
        Ok(Run { system, vectors, snapshots, scratch, scalars, blas, columns, table })
    }

    /// Asks for each kernel of the first stage, for [`Device::compile_ahead`](crate::Device::compile_ahead).
    pub fn rehearse(&mut self, system: System, preconditioner: Precondition) -> Result<()> {
        let aims = vec![Aim { target: -1.0, budget: 1, unit: 1.0 }; system.b.columns()];
        let mut run = self.begin(system, 0, Vec::new())?;
        run.start(&aims)?;
        run.resume(vec![true; aims.len()])?;
        run.iterate(true, preconditioner)?;
        // With no results to go by, a promising column would not seem so, and would be given a snapshot.
        run.columns.iter_mut().for_each(|column| column.saved = true);
        run.update(&vec![true; aims.len()], Patience::new(run.vectors.stage.method, false))
    }

    /// Solves from zero until each column meets its aim or fails, and leaves the best x found.
    pub fn solve(
        &mut self,
        system: System,
        mut preconditioner: Precondition,
        aims: &[Aim],
        log: &mut Log,
    ) -> Result<Vec<Column>> {
        let (settings, stages) = (self.settings, self.stages.clone());
        let mut run = self.begin(system, log.stage, Vec::new())?;
        run.start(aims)?;
        loop {
            let preconditioner = preconditioner.as_deref_mut().filter(|_| stages[log.stage].preconditioned);
            run.stage(&settings, preconditioner, log.stage + 1 < stages.len(), log)?;
            run.restore(&run.flags(|column| column.saved))?;
            let mut later = log.stage + 1..stages.len();
            let surer = later.clone().find(|&next| stages[next].is_sure());
            let next = surer.filter(|_| run.columns.iter().any(Column::needs_another_method)).or(later.next());
            let (Some(next), Some(cause)) = (next, run.trouble()) else { return Ok(run.columns) };

            let Run { system: System { precise, sloppy, b, x }, mut columns, .. } = run;
            self.vectors = None;
            if b.device().require_memory(stage_bytes(b.shape(), stages[next]) * b.site_count()).is_err() {
                columns
                    .iter_mut()
                    .filter(|column| column.best_misses())
                    .for_each(|column| column.failure = Some(Cause::NoRoom));
                return Ok(columns);
            }
            log.escalations.push(Escalation { iteration: log.counts().0, cause, to: stages[next] });
            log.stage = next;
            columns.iter_mut().for_each(Column::escalate);
            run = self.begin(System { precise, sloppy, b, x }, next, columns)?;
            let residuals = run.recompute(&run.flags(Column::running))?;
            run.columns.iter_mut().zip(residuals).for_each(|(column, residual)| column.latest = residual);
        }
    }
}

impl Run<'_, '_> {
    fn flags(&self, flag: impl Fn(&Column) -> bool) -> Vec<bool> {
        self.columns.iter().map(flag).collect()
    }

    /// The worst of the chosen columns' residuals, for the trace.
    fn worst(&self, chosen: &[bool], residual: fn(&Column) -> f64) -> f64 {
        worst(
            self.columns
                .iter()
                .zip(chosen)
                .filter(|(_, chosen)| **chosen)
                .map(|(column, _)| residual(column) / column.aim.unit),
        )
    }

    /// A failure that another stage may cure.
    fn trouble(&self) -> Option<Cause> {
        self.columns.iter().find_map(|column| column.failure.filter(|&cause| cause != Cause::IterationLimit))
    }

    fn start(&mut self, aims: &[Aim]) -> Result<()> {
        self.blas.select(vec![true; aims.len()])?;
        self.blas.clear(self.system.x.as_output())?;
        self.blas.copy(self.system.b, self.vectors.residual.as_output())?;
        let sizes = self.blas.sizes(&self.vectors.residual)?;
        self.columns = sizes.into_iter().zip(aims).map(|(size, &aim)| Column::new(size, aim)).collect();
        Ok(())
    }

    /// Iterates until no column runs, or one fails that `can_escalate`.
    fn stage(
        &mut self,
        settings: &Settings,
        mut preconditioner: Precondition,
        can_escalate: bool,
        log: &mut Log,
    ) -> Result<()> {
        let (delta, patience) = (settings.delta, Patience::new(self.vectors.stage.method, can_escalate));
        self.resume(self.flags(Column::running))?;
        while self.columns.iter().any(Column::running) {
            self.system.b.device().check_interrupt()?;
            let iterating = self.flags(Column::iterating);
            let count = iterating.iter().filter(|&&flag| flag).count();
            let applications = self.iterate(log.stage == 0, preconditioner.as_deref_mut())?;
            let (iterated, traffic) = (self.worst(&iterating, |column| column.iterated), self.scalars.take_traffic());
            log.bytes += traffic.shared + count as f64 * traffic.per_column;

            let awake = || self.columns.iter().filter(|column| column.iterating());
            let most_have_dropped = 2 * awake().filter(|column| column.has_dropped(delta)).count() >= awake().count();
            if !most_have_dropped && !self.columns.iter().any(|column| column.running() && column.is_overdue(delta)) {
                log.push(self.vectors.stage, [count, applications], iterated, None);
                continue;
            }
            let due = |column: &Column| column.resting || column.has_dropped(delta) || column.is_overdue(delta);
            let chosen = self.flags(|column| column.running() && (due(column) || column.is_promising()));
            self.update(&chosen, patience)?;
            log.bytes += self.blas.take_bytes();
            log.push(
                self.vectors.stage,
                [count, applications],
                iterated,
                Some(self.worst(&chosen, |column| column.latest.norm)),
            );
            if can_escalate && self.trouble().is_some() {
                break;
            }
            for (column, _) in self.columns.iter_mut().zip(&chosen).filter(|(_, chosen)| **chosen) {
                column.fresh |= settings.updates == Updates::DefectCorrection;
            }
            self.resume(self.columns.iter().zip(chosen).map(|(column, chosen)| chosen && column.running()).collect())?;
        }
        Ok(())
    }

    /// Lets the chosen columns go on from their true residuals, and the others that were iterating as they were.
    fn resume(&mut self, chosen: Vec<bool>) -> Result<()> {
        if self.blas.select(self.columns.iter().zip(&chosen).map(|(column, &chosen)| chosen && column.fresh))? {
            self.vectors.recurrence.forget(self.blas)?;
        }
        for ((column, row), &chosen) in self.columns.iter_mut().zip(self.table.chunks_mut(SLOTS)).zip(&chosen) {
            row[Slot::RESTING.0] = f64::from(!chosen);
            if chosen {
                column.resume(row);
            }
        }
        self.scalars.upload(&self.table)?;
        self.vectors.recurrence.resume(&self.vectors.residual, self.scalars)?;
        if self.flags(Column::iterating) != chosen {
            self.table = self.scalars.download()?;
            for (column, row) in self.columns.iter().zip(self.table.chunks_mut(SLOTS)) {
                row[Slot::RESTING.0] = f64::from(!column.iterating());
            }
            self.scalars.upload(&self.table)?;
        }
        Ok(())
    }

    /// Makes one iteration, and returns the applications of the operator that it took.
    fn iterate(&mut self, sloppy: bool, preconditioner: Precondition) -> Result<usize> {
        let mut operators = match &mut self.system.sloppy {
            Some(operator) if sloppy => Operators::new(*operator, preconditioner, self.scalars),
            _ => Operators::new(self.system.precise, preconditioner, self.scalars),
        };
        self.vectors.recurrence.iterate(&mut operators)?;
        self.table = self.scalars.download()?;
        for (column, row) in
            self.columns.iter_mut().zip(self.table.chunks(SLOTS)).filter(|(column, _)| column.iterating())
        {
            column.observe(row, operators.applications());
        }
        Ok(operators.applications())
    }

    /// Adds the chosen columns' partial solutions to x, and judges the result. The best solution is never lost.
    fn update(&mut self, chosen: &[bool], patience: Patience) -> Result<()> {
        let among = |flags: &[bool], flag: &dyn Fn(usize) -> bool| {
            (0..flags.len()).map(|i| flags[i] && flag(i)).collect::<Vec<_>>()
        };
        self.blas.select(chosen.iter().copied())?;
        let largest = self.blas.largest(self.vectors.recurrence.x())?;
        let sound = among(chosen, &|i| largest[i].is_finite() && !self.columns[i].has_diverged());
        let risky = among(&sound, &|i| !self.columns[i].saved && !self.columns[i].is_promising());
        self.save(&risky)?;
        self.add_partial(&sound, 1.0)?;
        let mut residuals = self.recompute(chosen)?;

        let rejected = among(&sound, &|i| self.columns[i].rejects(residuals[i].norm));
        if rejected.contains(&true) {
            self.add_partial(&among(&rejected, &|i| !self.columns[i].saved), -1.0)?;
            self.restore(&among(&rejected, &|i| self.columns[i].saved))?;
            residuals = self.recompute(chosen)?;
        }
        for i in (0..chosen.len()).filter(|&i| chosen[i]) {
            let cause = if sound[i] { rejected[i].then_some(Cause::Stagnated) } else { Some(Cause::Overflowed) };
            self.columns[i].judge(residuals[i], cause, patience);
        }
        Ok(())
    }

    fn add_partial(&mut self, chosen: &[bool], sign: f64) -> Result<()> {
        self.blas.select(chosen.iter().copied())?;
        let coefficients = |column: usize| [sign / self.columns[column].scale, 1.0];
        self.blas.axpby(coefficients, self.vectors.recurrence.x(), self.system.x.as_output())
    }

    /// The true residuals. An operator may overwrite those of the columns that are not chosen.
    fn recompute(&mut self, chosen: &[bool]) -> Result<Vec<Size>> {
        self.blas.select(chosen.iter().copied())?;
        let (affine, residual) =
            (Affine::Residual { b: self.system.b.as_any(), x: self.system.x.as_any() }, &mut self.vectors.residual);
        self.system.precise.apply_affine(residual, affine, Dagger::No, self.blas.active(), self.scratch)?;
        self.blas.sizes(residual)
    }

    fn save(&mut self, chosen: &[bool]) -> Result<()> {
        let x = &*self.system.x;
        for column in (0..chosen.len()).filter(|&column| chosen[column]) {
            let room = || SpinorField::with_shape(x, x.sites(), Shape { columns: 1, ..x.shape() });
            let snapshot = self.snapshots[column].take().map_or_else(room, Ok)?;
            self.snapshots[column].insert(snapshot).as_output().copy_columns(0, x, column..column + 1)?;
            self.columns[column].saved = true;
        }
        Ok(())
    }

    fn restore(&mut self, chosen: &[bool]) -> Result<()> {
        for (column, snapshot) in self.snapshots.iter().enumerate().filter(|&(column, _)| chosen[column]) {
            snapshot.as_ref().map_or(Ok(()), |best| self.system.x.as_output().copy_columns(column, best, 0..1))?;
            self.columns[column].saved = false;
        }
        Ok(())
    }
}
