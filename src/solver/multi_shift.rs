//! Conjugate gradients for many shifts of one operator at once.

use super::{
    ColumnReport, Method, Report, Settings, Solver, Tolerance,
    dirac::sloppy_limit,
    shifts::{Guess, recurrence, shared_format},
};
use crate::{Active, Double2, Error, LinearOperator, Parity, Result, Shifted, SpinorField, Staggered, blas::Blas};
use std::time::Duration;

/// Solves `(A + σ) x = b` for each shift σ, where `A + σ` is Hermitian and positive, as [`Normal`](crate::Normal)
/// operators are.
///
/// One recurrence serves all shifts. It runs in f32 with reliable updates, or in f64 if `settings.inner` does. Only the
/// lowest shift gains from those updates, so each solution's true residual is then measured, and corrected by CG with
/// `settings`. If any misses the tolerance, the result is [`Error::ShiftsNotConverged`], which holds them all. Each
/// report includes the iterations and the time of the shared part, but only the correction has a trace.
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
    let guesses = recurrence(&mut Shifted(&mut operator, lowest), None, b, &above, tolerance, &settings)?;
    b.device().synchronize()?;
    correct(shifts, guesses, clock(), settings, |shift, guess, settings| {
        Solver::for_operator(Shifted(&mut operator, shift), tolerance, settings)?.solve_from(b, guess)
    })
}

/// Solves `M x = b` for a staggered operator with each of several masses in the place of its own, as [`multi_shift`]
/// does for shifts: `x = (m − D / 2) (m² − D² / 4)⁻¹ b`. Each solution meets the tolerance as one from a [`Solver`] does.
///
/// A source on one parity, such as a point, takes half the work of one on both.
pub fn multi_mass(
    dirac: &Staggered,
    b: &SpinorField,
    masses: &[f64],
    tolerance: Tolerance,
    settings: Settings,
) -> Result<Vec<(SpinorField, Report)>> {
    tolerance.validate()?;
    settings.validate()?;
    masses.iter().try_for_each(|&mass| dirac.with_mass(mass).map(drop))?;
    let Some(lightest) = masses.iter().copied().reduce(f64::min) else { return Ok(Vec::new()) };
    let precise = dirac.with_mass(lightest)?.precise()?;
    let format = shared_format(&settings);
    let sloppy = precise.packed(format, None, sloppy_limit(format))?;

    let clock = b.device().stopwatch();
    let above: Vec<f64> = masses.iter().map(|mass| mass * mass - lightest * lightest).collect();
    let start = |_| Ok(Guess { x: b.zeros_like(Double2)?, iterations: vec![0; b.columns()] });
    let mut guesses = masses.iter().map(start).collect::<Result<Vec<_>>>()?;
    for parity in Parity::BOTH {
        let half = |parity: Parity| SpinorField::<Double2>::with_shape(b, parity.into(), b.shape());
        let (mut source, mut hopped) = (half(parity)?, half(parity.other())?);
        source.copy_from(b)?;
        let blas = Blas::new(b)?;
        let solved =
            recurrence(&mut precise.even_odd(), Some(&mut sloppy.even_odd()), &source, &above, tolerance, &settings)?;
        for ((guess, part), &mass) in guesses.iter_mut().zip(solved).zip(masses) {
            precise.launch_hop(hopped.as_output(), (-0.5, &part.x), None, Active::ALL)?;
            blas.axpby(|_| [mass, 1.0], &part.x, guess.x.as_output())?;
            blas.axpby(|_| [1.0, 1.0], &hopped, guess.x.as_output())?;
            guess.iterations.iter_mut().zip(part.iterations).for_each(|(total, more)| *total += more);
        }
    }
    b.device().synchronize()?;
    correct(masses, guesses, clock(), settings, |mass, guess, settings| {
        Solver::with_settings(&precise.with_mass(mass)?, tolerance, settings)?.solve_from(b, guess)
    })
}

/// Verifies each guess and corrects it, by `solve`.
fn correct(
    shifts: &[f64],
    guesses: Vec<Guess>,
    time: Duration,
    settings: Settings,
    mut solve: impl FnMut(f64, &SpinorField, Settings) -> Result<(SpinorField, Report)>,
) -> Result<Vec<(SpinorField, Report)>> {
    let finish = |(&shift, Guess { x, iterations: shared }): (&f64, Guess)| {
        let spent = shared.iter().copied().max().unwrap_or(0);
        let mut result = solve(
            shift,
            &x,
            Settings { max_iterations: settings.max_iterations.saturating_sub(spent).max(1), ..settings },
        );
        let report = match &mut result {
            Ok((_, report)) => report,
            Err(Error::NotConverged(failure)) => &mut failure.report,
            Err(_) => return result,
        };
        for (ColumnReport { iterations, applications, .. }, shared) in report.columns.iter_mut().zip(shared) {
            (*iterations, *applications) = (*iterations + shared, *applications + shared);
        }
        (report.iterations, report.applications) = (report.iterations + spent, report.applications + spent);
        report.time += time;
        result
    };
    let unless_interrupted = |result| if let Err(Error::Interrupted) = result { None } else { Some(result) };
    let results: Option<Vec<_>> = shifts.iter().zip(guesses).map(finish).map(unless_interrupted).collect();
    let results = results.ok_or(Error::Interrupted)?;
    match shifts.iter().zip(&results).find_map(|(&shift, result)| Some((shift, result.as_ref().err()?.to_string()))) {
        None => results.into_iter().collect(),
        Some((shift, message)) => Err(Error::ShiftsNotConverged(ShiftFailure { shift, message, results })),
    }
}

/// A multi-shift solve in which some shift failed.
#[derive(Debug, thiserror::Error)]
#[error("for the shift or mass {shift}, {message}")]
pub struct ShiftFailure {
    /// The first that failed.
    pub shift: f64,
    message: String,
    /// Each shift's solution, or its error.
    pub results: Vec<Result<(SpinorField, Report)>>,
}
