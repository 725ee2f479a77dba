//! The recurrence that all the shifts of a multi-shift solve share.

use super::{Settings, Tolerance, accuracy::source_scale};
use crate::{
    Affine, AnyFormat, Dagger, Double2, Float4, FormatChoice, LinearOperator, Result, Scratch, SpinorField, Vector,
    blas::Blas,
};
use field_formats::lane::Precision;

/// The iterations without a new lowest residual after which the shared recurrence is given up.
const PATIENCE: usize = 3000;
/// Beyond this the iterated residual says nothing of the true one.
const FLOOR: f64 = 1e-14;

/// What the shared recurrence has found for one shift, and the iterations that each column took.
pub struct Guess {
    pub x: SpinorField,
    pub iterations: Vec<usize>,
}

/// The format of its vectors. In fewer bits the shifted systems would drift too soon to gain from it.
pub fn shared_format(settings: &Settings) -> AnyFormat {
    if settings.inner.precision() == Precision::F64 { Double2.any() } else { Float4.any() }
}

struct Shift {
    x: SpinorField,
    p: Vector,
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
    /// The highest `norm_sqr` since the last reliable update.
    peak: f64,
    running: bool,
}

/// The solutions for shifts that are not negative, one of them zero, as far as the iterated residuals can tell.
pub fn recurrence(
    precise: &mut dyn LinearOperator,
    mut sloppy: Option<&mut dyn LinearOperator>,
    b: &SpinorField,
    shifts: &[f64],
    tolerance: Tolerance,
    settings: &Settings,
) -> Result<Vec<Guess>> {
    let (mut blas, format, target) = (Blas::new(b)?, shared_format(settings), (0.5 * tolerance.value()).max(FLOOR));
    let is_mixed = format != Double2.any();
    b.device().require_memory((2 * shifts.len() + 4).saturating_mul(b.bytes()))?;
    let scales = blas.largest(b)?.into_iter().map(source_scale).collect::<Result<Vec<_>>>()?;
    let (mut source, mut scratch) = (b.zeros_like(Double2)?, Scratch::default());
    blas.scale(|column| scales[column], b, source.as_output())?;
    let (mut r, mut p, mut q) = (source.convert(format)?, source.convert(format)?, b.zeros_like(format)?);
    let unshifted = shifts.iter().position(|&shift| shift == 0.0).unwrap_or(0);
    let start = vec![Progress { zeta: 1.0, ratio: 1.0, iterations: 0 }; b.columns()];
    let shift = |_| Ok(Shift { x: b.zeros_like(Double2)?, p: r.convert(format)?, columns: start.clone() });
    let mut systems = shifts.iter().map(shift).collect::<Result<Vec<_>>>()?;
    let column = |norm_sqr: f64| {
        let target_sqr = target * target * norm_sqr;
        Column {
            norm_sqr,
            target_sqr,
            alpha: 1.0,
            beta: 0.0,
            lowest: (norm_sqr, 0),
            peak: norm_sqr,
            running: norm_sqr > 0.0,
        }
    };
    let mut columns: Vec<Column> = blas.norm_sqr(&r)?.into_iter().map(column).collect();

    for iteration in 1..=settings.max_iterations {
        b.device().check_interrupt()?;
        if !blas.select(columns.iter().map(|column| column.running))? {
            break;
        }
        match &mut sloppy {
            Some(sloppy) if is_mixed => sloppy.apply_to(&mut q, &p, Dagger::No, blas.active())?,
            _ => precise.apply_to(&mut q, &p, Dagger::No, blas.active())?,
        }
        let alphas: Vec<f64> =
            columns.iter().zip(blas.dot(&p, &q)?).map(|(column, dot)| column.norm_sqr / dot.re).collect();
        columns.iter_mut().zip(&alphas).for_each(|(column, &alpha)| column.running &= alpha > 0.0 && alpha.is_finite());
        blas.select(columns.iter().map(|column| column.running))?;
        blas.axpby(|c| [-alphas[c], 1.0], &q, r.as_output())?;

        // Which shifts still gain from an iteration. Rounding hides what the higher ones gain beyond the format's digits.
        let mut gaining = Vec::new();
        for (Shift { x, p, columns: progress }, &shift) in systems.iter_mut().zip(shifts) {
            let slack = if shift == 0.0 { 1.0 } else { (0.1 * format.epsilon() / target).max(1.0).powi(2) };
            let short = |(column, own): (&Column, &Progress)| {
                column.running
                    && own.zeta.powi(2) * column.norm_sqr > slack * column.target_sqr
                    && own.iterations + 1 == iteration
            };
            let running: Vec<bool> = columns.iter().zip(progress.iter()).map(short).collect();
            for (c, own) in progress.iter_mut().enumerate().filter(|&(c, _)| running[c]) {
                let memory = columns[c].beta / columns[c].alpha * (1.0 - own.ratio);
                own.ratio = 1.0 / (1.0 + alphas[c] * (shift + memory));
                (own.zeta, own.iterations) = (own.zeta * own.ratio, iteration);
            }
            if running.contains(&true) {
                blas.select(running.clone())?;
                blas.axpby(|c| [alphas[c] * progress[c].ratio, 1.0], p, x.as_output())?;
            }
            gaining.push(running);
        }

        blas.select(columns.iter().map(|column| column.running))?;
        let mut norms = blas.norm_sqr(&r)?;
        let has_dropped =
            |(column, &norm): (&Column, &f64)| column.running && norm < settings.delta.powi(2) * column.peak;
        if is_mixed && columns.iter().zip(&norms).any(has_dropped) {
            let residual = Affine::Residual { b: source.as_any(), x: systems[unshifted].x.as_any() };
            precise.apply_affine(&mut r, residual, Dagger::No, blas.active(), &mut scratch)?;
            norms = blas.norm_sqr(&r)?;
            columns.iter_mut().for_each(|column| column.peak = 0.0);
        }
        let betas: Vec<f64> = columns.iter().zip(&norms).map(|(column, norm_sqr)| norm_sqr / column.norm_sqr).collect();
        blas.axpby(|c| [1.0, betas[c]], &r, p.as_output())?;
        for (Shift { p, columns: progress, .. }, running) in
            systems.iter_mut().zip(gaining).filter(|(_, running)| running.contains(&true))
        {
            blas.select(running)?;
            blas.axpby(|c| [progress[c].zeta, betas[c] * progress[c].ratio.powi(2)], &r, p.as_output())?;
        }
        for (c, column) in columns.iter_mut().enumerate().filter(|(_, column)| column.running) {
            (column.norm_sqr, column.alpha, column.beta) = (norms[c], alphas[c], betas[c]);
            column.peak = column.peak.max(norms[c]);
            if norms[c] < column.lowest.0 {
                column.lowest = (norms[c], iteration);
            }
            column.running =
                norms[c] > column.target_sqr && iteration - column.lowest.1 < PATIENCE.max(column.lowest.1);
        }
    }

    blas.select(vec![true; b.columns()])?;
    let unscaled = |Shift { mut x, columns, .. }| {
        blas.weigh_slices(|column, _| scales[column].recip(), x.as_output())?;
        Ok(Guess { x, iterations: columns.iter().map(|column| column.iterations).collect() })
    };
    systems.into_iter().map(unscaled).collect()
}
