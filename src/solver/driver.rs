//! The solver's promise: it measures the true residual in f64, and corrects the solution until that is small enough.

use super::{
    Failure, Polynomial, Report, Settings, Tolerance, TraceRow,
    accuracy::{self, Correction, Goal},
    column::Aim,
    krylov::{Krylov, System, stage_bytes},
    problem::Problem,
    report::Log,
};
use crate::{Double2, Error, FormatChoice, Lattice, Preconditioner, Result, Sites, SpinorField, blas::Blas};
use kernels::{Kind, Shape};

/// All of a [`Solver`](super::Solver) but its problem, so that it is compiled once.
pub struct Driver {
    pub tolerance: Tolerance,
    pub settings: Settings,
    pub preconditioner: Option<Box<dyn Preconditioner + Send>>,
    pub on_progress: Box<dyn FnMut(&TraceRow) + Send>,
    pub workspace: Option<Workspace>,
}

pub struct Workspace {
    /// What the sources are like.
    sources: (crate::Device, Lattice, Sites, Shape),
    /// The columns that are solved together.
    batch: usize,
    krylov: Option<Krylov>,
}

impl Workspace {
    pub fn batch(&self) -> usize {
        self.batch
    }
}

/// The bytes of one parity of one column in f64.
pub fn parity_bytes(lattice: Lattice, kind: Kind) -> usize {
    Shape { kind, format: Double2.any(), columns: 1 }.site_bytes() * (lattice.volume() / 2)
}

/// The most workspace that one column takes in the first two stages, given its problem's [`Problem::parities`].
pub fn column_bytes(lattice: Lattice, kind: Kind, settings: &Settings, [precise, krylov]: [usize; 2]) -> usize {
    let column = Shape { kind, format: Double2.any(), columns: 1 };
    let stage = settings.stages(true).into_iter().take(2).map(|stage| stage_bytes(column, stage)).max().unwrap_or(0);
    (precise * column.site_bytes() + krylov * stage) * (lattice.volume() / 2)
}

impl Driver {
    pub fn solve(
        &mut self,
        problem: &mut dyn Problem,
        b: &SpinorField,
        guess: Option<&SpinorField>,
    ) -> Result<(SpinorField, Report)> {
        problem.check(b)?;
        guess.map_or(Ok(()), |guess| guess.require_alike(b))?;
        b.device().synchronize()?;
        let Self { tolerance, settings, preconditioner, on_progress, workspace } = self;
        let mut log = Log::start(b.device(), on_progress);
        let sources = (b.device().clone(), b.lattice(), b.sites(), b.shape());
        // An error leaves no workspace behind, so that nothing half done is used again.
        let kept = workspace.take().filter(|kept| kept.sources == sources);
        if kept.is_none() {
            problem.release();
            if settings.polynomial > 0 {
                *preconditioner = Some(Box::new(Polynomial::new(settings.polynomial)));
            }
        }
        let mut x = b.zeros_like(Double2)?;
        let mut work = match kept {
            Some(kept) => kept,
            None => Workspace { sources, batch: batch_size(problem, b, settings)?, krylov: None },
        };

        if work.krylov.is_none() {
            problem.expect(work.batch)?;
        }
        let (batch, krylov) = (work.batch, &mut work.krylov);
        let mut pass = Batch { problem, krylov, preconditioner, settings, tolerance: *tolerance };
        let goals = if batch == b.columns() {
            pass.refine(&mut x, b, guess, &mut log)?
        } else {
            pass.in_parts(batch, &mut x, b, guess, &mut log)?
        };
        *workspace = Some(work);

        b.device().synchronize()?;
        let report = log.into_report(goals.iter().map(Goal::report).collect(), batch);
        match goals.iter().find_map(|goal| goal.failure) {
            None => Ok((x, report)),
            Some(cause) => {
                Err(Error::NotConverged(Box::new(Failure { cause, solution: x, report, tolerance: *tolerance })))
            }
        }
    }
}

/// The columns to solve together: all of them if they fit, and otherwise equal parts that do.
fn batch_size(problem: &dyn Problem, b: &SpinorField, settings: &Settings) -> Result<usize> {
    let kind = b.shape().kind;
    // The halos of all formats and both parities, coming and going, take about this much. Staggered ones are three
    // deep, and not projected.
    let (part, parity) = (b.part(), parity_bytes(b.lattice(), kind));
    let depth = if kind == Kind::Colours { 6 } else { 1 };
    let halos: usize =
        (0..4).filter(|&axis| part.split[axis]).map(|axis| 8 * depth * parity / part.local.extents()[axis]).sum();
    let workspace = column_bytes(b.lattice(), kind, settings, problem.parities(b)) + halos;
    // A part has its own copies of the source, the guess and the solution.
    let with_copies = workspace + 3 * b.sites().parities().len() * parity;
    let most = settings.batch.unwrap_or(usize::MAX);
    match fit(b.columns(), most, b.device().free_bytes()?, [workspace, with_copies]) {
        Some(batch) => Ok(batch),
        None => b.device().require_memory(with_copies).map(|()| 1),
    }
}

/// Given the bytes that a column takes in a whole batch, and in a part.
fn fit(columns: usize, most: usize, free: usize, [in_whole, in_part]: [usize; 2]) -> Option<usize> {
    if columns <= most.min(free / in_whole) {
        return Some(columns);
    }
    let largest = most.min(free / in_part);
    (largest > 0).then(|| columns.div_ceil(columns.div_ceil(largest)))
}

struct Batch<'a> {
    problem: &'a mut dyn Problem,
    krylov: &'a mut Option<Krylov>,
    preconditioner: &'a mut Option<Box<dyn Preconditioner + Send>>,
    settings: &'a Settings,
    tolerance: Tolerance,
}

impl Batch<'_> {
    fn in_parts(
        &mut self,
        batch: usize,
        x: &mut SpinorField,
        b: &SpinorField,
        guess: Option<&SpinorField>,
        log: &mut Log,
    ) -> Result<Vec<Goal>> {
        let part = || SpinorField::with_shape(b, b.sites(), Shape { columns: batch, ..b.shape() });
        let (mut part_b, mut part_x, mut part_guess) = (part()?, part()?, guess.map(|_| part()).transpose()?);
        let mut goals = Vec::new();
        for first in (0..b.columns()).step_by(batch) {
            let columns = first..b.columns().min(first + batch);
            // The last part is filled up with zero sources, which cost nothing.
            [&mut part_b, &mut part_x].into_iter().try_for_each(|part| part.as_output().clear())?;
            part_b.as_output().copy_columns(0, b, columns.clone())?;
            if let Some((part, guess)) = part_guess.as_mut().zip(guess) {
                part.as_output().copy_columns(0, guess, columns.clone())?;
            }
            log.first_column = first;
            goals.extend(self.refine(&mut part_x, &part_b, part_guess.as_ref(), log)?.into_iter().take(columns.len()));
            x.as_output().copy_columns(first, &part_x, 0..columns.len())?;
        }
        Ok(goals)
    }

    /// Compiles every kernel of a solve at once, and makes the workspace.
    fn rehearse(&mut self, x: &mut SpinorField, b: &SpinorField, blas: &mut Blas) -> Result<()> {
        let (ones, wanted) = (vec![1.0; b.columns()], vec![Correction::default(); b.columns()]);
        blas.largest(b)?;
        blas.slice_norms_sqr(x)?;
        blas.weigh_slices(|_, _| 1.0, x.as_output())?;
        self.problem.measure(Some(x), b, &ones, blas)?;
        self.problem.measure(None, b, &ones, blas)?;
        self.problem.correct(x, &wanted, blas, &mut |system, _| {
            let krylov = self.krylov.insert(Krylov::new(system.b, *self.settings, self.preconditioner.is_some())?);
            krylov.rehearse(system, self.preconditioner.as_deref_mut())
        })
    }

    /// Corrects `x`, which starts as zero, until every column has met its goal or failed.
    ///
    /// A column of extreme size is first scaled by a power of two. That is exact, so the iterations are the same for a
    /// source of any size, and no norm overflows.
    fn refine(
        &mut self,
        x: &mut SpinorField,
        b: &SpinorField,
        guess: Option<&SpinorField>,
        log: &mut Log,
    ) -> Result<Vec<Goal>> {
        let (mut blas, every, parameters) = (Blas::new(b)?, vec![true; b.columns()], self.problem.parameters());
        // A user's operator or preconditioner may need results, which a rehearsal does not give.
        if self.krylov.is_none()
            && parameters.is_some()
            && (self.preconditioner.is_none() || self.settings.polynomial > 0)
        {
            b.device().compile_ahead(|| self.rehearse(x, b, &mut blas))?;
        }
        if b.device().is_rehearsing() {
            return Ok(Vec::new());
        }
        let largest = blas.largest(b)?;
        let scales = largest.iter().copied().map(accuracy::source_scale).collect::<Result<Vec<_>>>()?;
        let mut residuals = self.problem.measure(None, b, &scales, &blas)?;
        let mut goals: Vec<_> =
            residuals.iter().map(|source| Goal::new(source, self.tolerance, parameters.as_ref())).collect();
        let mut solutions = vec![vec![0.0; residuals[0].len()]; b.columns()];
        // A zero source has a zero solution, whatever the guess.
        let start = |blas: &Blas, x: &mut SpinorField| match guess {
            Some(guess) => {
                blas.scale(|column| if largest[column] == 0.0 { 0.0 } else { scales[column] }, guess, x.as_output())
            }
            None => blas.clear(x.as_output()),
        };
        if guess.is_some() {
            start(&blas, x)?;
            (residuals, solutions) = (self.problem.measure(Some(x), b, &scales, &blas)?, blas.slice_norms_sqr(x)?);
        }
        if !residuals.iter().flatten().all(|norm| norm.is_finite()) {
            return Err(Error::NotFinite("the residual of the initial guess"));
        }

        loop {
            let slices = goals.iter_mut().zip(residuals.iter().zip(&solutions));
            let wanted: Vec<_> = slices.map(|(goal, (residual, solution))| goal.judge(residual, solution)).collect();
            if !blas.select(wanted.iter().map(Option::is_some))? {
                break;
            }
            let wanted: Vec<_> = wanted.into_iter().map(Option::unwrap_or_default).collect();
            self.problem.correct(x, &wanted, &blas, &mut |system: System, [factor, least]| {
                let aim = |(goal, wanted): (&Goal, &Correction)| Aim {
                    target: (factor * wanted.target).max(least),
                    budget: self.settings.max_iterations - goal.report().iterations,
                    unit: goal.source * wanted.scale,
                };
                let aims: Vec<_> = goals.iter().zip(&wanted).map(aim).collect();
                let krylov = self
                    .krylov
                    .take()
                    .map_or_else(|| Krylov::new(system.b, *self.settings, self.preconditioner.is_some()), Ok)?;
                let columns =
                    self.krylov.insert(krylov).solve(system, self.preconditioner.as_deref_mut(), &aims, log)?;
                goals.iter_mut().zip(columns).for_each(|(goal, column)| goal.record(column.report, column.failure));
                Ok(())
            })?;
            blas.select(every.clone())?;
            (residuals, solutions) = (self.problem.measure(Some(x), b, &scales, &blas)?, blas.slice_norms_sqr(x)?);
        }
        if blas.select(goals.iter_mut().map(Goal::falls_back))? {
            start(&blas, x)?;
        }
        if blas.select(scales.iter().map(|&scale| scale != 1.0))? {
            blas.weigh_slices(|column, _| scales[column].recip(), x.as_output())?;
        }
        Ok(goals)
    }
}

#[test]
fn a_batch_is_split_into_equal_parts_that_fit() {
    let sizes = [120, 119, 75, 29, 14].map(|free| fit(12, usize::MAX, free, [10, 15]));
    assert_eq!(sizes, [Some(12), Some(6), Some(4), Some(1), None]);
    assert_eq!(fit(12, 5, 1000, [10, 15]), Some(4));
}
