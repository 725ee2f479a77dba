//! Conjugate gradients for many shifts of one operator at once.

use super::{ColumnReport, Method, Report, Settings, Solver, Tolerance, accuracy::source_scale};
use crate::{Dagger, Double2, Error, LinearOperator, Result, Shifted, SpinorField, blas::Blas};

/// The iterations without a new lowest residual after which the shared recurrence is given up.
const PATIENCE: usize = 3000;
/// Beyond this the iterated residual says nothing of the true one.
const FLOOR: f64 = 1e-15;

/// Solves `(A + σ) x = b` for each shift σ, where `A + σ` is Hermitian and positive, as [`Normal`](crate::Normal)
/// operators are.
///
/// One recurrence in f64 serves all shifts. Rounding can leave some short of the tolerance, so each solution's true
/// residual is then measured, and corrected by CG with `settings`. If any misses it, the result is
/// [`Error::ShiftsNotConverged`], which holds them all. Each report includes the iterations and the time of the shared
/// part, but only the correction has a trace.
pub fn multi_shift(
    mut operator: impl LinearOperator,
    b: &SpinorField,
    shifts: &[f64],
    tolerance: Tolerance,
    settings: Settings,
) -> Result<Vec<(SpinorField, Report)>> {
    let settings = Settings { method: Method::Cg, polynomial: 0, ..settings };
    tolerance.validate()?;
    settings.validate()?;
    shifts.iter().try_for_each(|&shift| Error::require(shift.is_finite(), "a shift", shift, "finite"))?;
    let Some(lowest) = shifts.iter().copied().reduce(f64::min) else { return Ok(Vec::new()) };

    let clock = b.device().stopwatch();
    let above: Vec<f64> = shifts.iter().map(|shift| shift - lowest).collect();
    let target = (0.5 * tolerance.value()).max(FLOOR);
    let guesses = recurrence(&mut Shifted(&mut operator, lowest), b, &above, target, settings.max_iterations)?;
    b.device().synchronize()?;
    let time = clock();

    let finish = |(&shift, Shift { x, columns, .. }): (&f64, Shift)| {
        let spent = columns.iter().map(|column| column.iterations).max().unwrap_or(0);
        let settings = Settings { max_iterations: (settings.max_iterations - spent).max(1), ..settings };
        let mut result = Solver::for_operator(Shifted(&mut operator, shift), tolerance, settings)?.solve_from(b, &x);
        let report = match &mut result {
            Ok((_, report)) => report,
            Err(Error::NotConverged(failure)) => &mut failure.report,
            Err(_) => return result,
        };
        for (ColumnReport { iterations, applications, .. }, shared) in report.columns.iter_mut().zip(columns) {
            (*iterations, *applications) = (*iterations + shared.iterations, *applications + shared.iterations);
        }
        (report.iterations, report.applications) = (report.iterations + spent, report.applications + spent);
        report.time += time;
        result
    };
    let results: Vec<_> = shifts.iter().zip(guesses).map(finish).collect();
    match shifts.iter().zip(&results).find_map(|(&shift, result)| Some((shift, result.as_ref().err()?.to_string()))) {
        None => results.into_iter().collect(),
        Some((shift, message)) => Err(Error::ShiftsNotConverged(ShiftFailure { shift, message, results })),
    }
}

/// A multi-shift solve in which some shift failed.
#[derive(Debug, thiserror::Error)]
#[error("for the shift {shift}, {message}")]
pub struct ShiftFailure {
    /// The first that failed.
    pub shift: f64,
    message: String,
    /// Each shift's solution, or its error.
    pub results: Vec<Result<(SpinorField, Report)>>,
}

struct Shift {
    x: SpinorField,
    p: SpinorField,
    columns: Vec<Progress>,
}

/// One shift's residual is ζ times the unshifted one.
#[derive(Clone, Copy)]
struct Progress {
    zeta: f64,
    /// ζ over its value one iteration before.
    ratio: f64,
    iterations: usize,
}

/// The scalars of one column's unshifted recurrence.
struct Column {
    norm_sqr: f64,
    target_sqr: f64,
    alpha: f64,
    beta: f64,
    /// The lowest `norm_sqr`, and when it was.
    lowest: (f64, usize),
    running: bool,
}

/// The solutions for shifts that are not negative, as far as the iterated residuals can tell.
fn recurrence(
    operator: &mut dyn LinearOperator,
    b: &SpinorField,
    shifts: &[f64],
    target: f64,
    limit: usize,
) -> Result<Vec<Shift>> {
    let mut blas = Blas::new(b)?;
    b.device().require_memory((2 * shifts.len() + 3).saturating_mul(b.bytes()))?;
    let scales = blas.largest(b)?.into_iter().map(source_scale).collect::<Result<Vec<_>>>()?;
    let (mut r, mut q) = (b.zeros_like(Double2)?, b.zeros_like(Double2)?);
    blas.scale(|column| scales[column], b, r.as_output())?;
    let mut p = r.convert(Double2)?;
    let start = vec![Progress { zeta: 1.0, ratio: 1.0, iterations: 0 }; b.columns()];
    let shift = |_| Ok(Shift { x: b.zeros_like(Double2)?, p: r.convert(Double2)?, columns: start.clone() });
    let mut systems = shifts.iter().map(shift).collect::<Result<Vec<_>>>()?;
    let column = |norm_sqr: f64| {
        let target_sqr = target * target * norm_sqr;
        Column { norm_sqr, target_sqr, alpha: 1.0, beta: 0.0, lowest: (norm_sqr, 0), running: norm_sqr > 0.0 }
    };
    let mut columns: Vec<Column> = blas.norm_sqr(&r)?.into_iter().map(column).collect();

    for iteration in 1..=limit {
        if !blas.select(columns.iter().map(|column| column.running))? {
            break;
        }
        operator.apply_to(q.as_any_mut(), p.as_any(), Dagger::No, blas.active())?;
        let alphas: Vec<f64> =
            columns.iter().zip(blas.dot(&p, &q)?).map(|(column, dot)| column.norm_sqr / dot.re).collect();
        columns.iter_mut().zip(&alphas).for_each(|(column, &alpha)| column.running &= alpha > 0.0 && alpha.is_finite());
        blas.select(columns.iter().map(|column| column.running))?;
        blas.axpby(|c| [-alphas[c], 1.0], &q, r.as_output())?;
        let norms = blas.norm_sqr(&r)?;
        let betas: Vec<f64> = columns.iter().zip(&norms).map(|(column, norm_sqr)| norm_sqr / column.norm_sqr).collect();
        blas.axpby(|c| [1.0, betas[c]], &r, p.as_output())?;

        for (Shift { x, p, columns: progress }, shift) in systems.iter_mut().zip(shifts) {
            let short = |(column, own): (&Column, &Progress)| {
                column.running && own.zeta.powi(2) * column.norm_sqr > column.target_sqr
            };
            let running: Vec<bool> = columns.iter().zip(progress.iter()).map(short).collect();
            for (c, own) in progress.iter_mut().enumerate().filter(|&(c, _)| running[c]) {
                let memory = columns[c].beta / columns[c].alpha * (1.0 - own.ratio);
                own.ratio = 1.0 / (1.0 + alphas[c] * (shift + memory));
                (own.zeta, own.iterations) = (own.zeta * own.ratio, iteration);
            }
            if blas.select(running)? {
                blas.axpby(|c| [alphas[c] * progress[c].ratio / scales[c], 1.0], p, x.as_output())?;
                blas.axpby(|c| [progress[c].zeta, betas[c] * progress[c].ratio.powi(2)], &r, p.as_output())?;
            }
        }
        for (c, column) in columns.iter_mut().enumerate().filter(|(_, column)| column.running) {
            (column.norm_sqr, column.alpha, column.beta) = (norms[c], alphas[c], betas[c]);
            if norms[c] < column.lowest.0 {
                column.lowest = (norms[c], iteration);
            }
            column.running =
                norms[c] > column.target_sqr && iteration - column.lowest.1 < PATIENCE.max(column.lowest.1);
        }
    }
    Ok(systems)
}
