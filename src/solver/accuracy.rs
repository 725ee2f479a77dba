//! Judging a column by its true residual, as a whole and slice by slice.
//!
//! A heavy quark's propagator falls by many orders of magnitude in time, so a small overall residual says nothing of
//! the far slices, and rounding near the source keeps the overall residual from getting any smaller. Once it has met
//! the tolerance, only the residual on the slices that are still inaccurate is solved for. Each such pass reaches
//! about ten orders deeper.

use super::{Cause, ColumnReport, Tolerance};
use crate::{DiracParameters, Error, Improvement, Result};

/// A slice's tolerance over the overall one. At the default of 10⁻¹⁰ it makes a correlator right to 10⁻⁶.
const SLICE_SLACK: f64 = 1e3;
/// A residual below this, relative to the terms that it is the difference of, is rounding.
const ROUNDING: f64 = 1e-14;
/// The most that one pass is asked to gain on the far slices.
const DEEPEST_PASS: f64 = 1e-10;
/// The most that it is asked to gain overall, which f64 rounding allows for all but a nearly singular operator.
const DEEPEST_OVERALL: f64 = 1e-13;
/// The square of a smaller residual is about to underflow.
const NEGLIGIBLE: f64 = 1e-150;
/// More than enough to get from 1 to [`NEGLIGIBLE`].
const MOST_PASSES: usize = 40;

/// The power of two that brings a positive number into [1, 2).
pub fn unit_scale(size: f64) -> f64 {
    f64::from_bits(size.to_bits() & f64::INFINITY.to_bits()).max(f64::MIN_POSITIVE).recip()
}

/// The scale for a source whose largest real is `largest`.
pub fn source_scale(largest: f64) -> Result<f64> {
    if !largest.is_finite() {
        return Err(Error::NotFinite("the source"));
    }
    let in_range = largest == 0.0 || (1e-250..=1e250).contains(&largest);
    Error::require(in_range, "the size of a source", largest, "zero or from 1e-250 to 1e250")?;
    Ok(if largest == 0.0 || (1e-6..1e6).contains(&largest) { 1.0 } else { unit_scale(largest) })
}

/// The part of a column's residual to solve for next.
#[derive(Clone)]
pub struct Correction {
    slices: Vec<bool>,
    /// Brings that part to about unit length.
    pub scale: f64,
    /// The residual to reach, in those units.
    pub target: f64,
}

impl Correction {
    fn new(slices: Vec<bool>, length: f64, target: f64) -> Self {
        let scale = unit_scale(length);
        Self { slices, scale, target: target * scale }
    }

    pub fn weight(&self, t: usize) -> f64 {
        if self.slices.get(t) == Some(&true) { self.scale } else { 0.0 }
    }
}

/// For a column that needs none: any residual meets its target.
impl Default for Correction {
    fn default() -> Self {
        Self { slices: Vec::new(), scale: 1.0, target: f64::INFINITY }
    }
}

/// What the rule for time slices needs to know of a Dirac operator.
#[derive(Clone, Copy)]
struct SliceRule {
    diagonal: f64,
    /// The error is at least this far below the residual.
    stiffness: f64,
    /// The slices that a hop spans.
    reach: usize,
}

impl SliceRule {
    fn new(dirac: &DiracParameters) -> Self {
        match dirac {
            DiracParameters::Wilson(dirac) => {
                // A heavy operator's singular values are at least m, less what the other site terms can take away.
                let clover = 1.5 * dirac.clover_coefficients().map(f64::abs).iter().sum::<f64>();
                let least = dirac.mass.bare() - clover - dirac.epsilon.unwrap_or(0.0).abs();
                Self { diagonal: dirac.diagonal().hypot(dirac.mu), stiffness: least.max(1.0), reach: 1 }
            }
            DiracParameters::Staggered(dirac) => {
                // Long hops make a heavy correlator dip, and the error of the slices around a dip leaks into it.
                let (margin, reach) = if dirac.improvement == Improvement::Naive { (1.0, 1) } else { (0.01, 3) };
                Self { diagonal: dirac.mass, stiffness: margin * dirac.mass.max(1.0), reach }
            }
            DiracParameters::DomainWall(dirac) => {
                let largest = dirac.coefficients.iter().map(|[b, c]| b.abs() + c.abs()).fold(0.0, f64::max);
                Self { diagonal: 2.0 + largest * dirac.wilson().diagonal(), stiffness: 1.0, reach: 1 }
            }
        }
    }
}

/// One column's way to its tolerance.
pub struct Goal {
    tolerance: f64,
    slice_rule: Option<SliceRule>,
    /// The norm of the source.
    pub source: f64,
    /// The residual before any correction, and now.
    initial: f64,
    residual: f64,
    passes: usize,
    /// Why the last correction fell short, if it did.
    shortfall: Option<Cause>,
    spent: ColumnReport,
    pub failure: Option<Cause>,
}

impl Goal {
    /// For a source with these squared norms on its slices.
    pub fn new(source: &[f64], tolerance: Tolerance, dirac: Option<&DiracParameters>) -> Self {
        let slice_rule = dirac.filter(|_| matches!(tolerance, Tolerance::Relative(_))).map(SliceRule::new);
        Self {
            tolerance: tolerance.value(),
            slice_rule,
            source: source.iter().sum::<f64>().sqrt(),
            initial: f64::INFINITY,
            residual: f64::INFINITY,
            passes: 0,
            shortfall: None,
            spent: ColumnReport::default(),
            failure: None,
        }
    }

    /// Takes the squared norms of the residual and the solution on each slice. No correction means met, or failed.
    pub fn judge(&mut self, residual: &[f64], solution: &[f64]) -> Option<Correction> {
        let before = std::mem::replace(&mut self.residual, residual.iter().sum::<f64>().sqrt());
        if self.passes == 0 {
            self.initial = self.residual;
        }
        let (correction, stuck) = if self.residual <= self.tolerance * self.source {
            (self.inaccurate_slices(residual, solution)?, false)
        } else {
            // The even-odd residual equals the full one only up to rounding, hence the margin.
            let target =
                (0.99 * self.tolerance * self.source).min(0.5 * self.residual).max(DEEPEST_OVERALL * self.residual);
            // A correction for the far slices may have nudged it back over the tolerance.
            let improved = self.residual < 0.9 * before || before <= self.tolerance * self.source;
            (Correction::new(vec![true; residual.len()], self.residual, target), !improved)
        };
        self.passes += 1;
        self.failure = self.shortfall.or((stuck || self.passes > MOST_PASSES).then_some(Cause::Stagnated));
        self.failure.is_none().then_some(correction)
    }

    fn inaccurate_slices(&self, residual: &[f64], solution: &[f64]) -> Option<Correction> {
        let (SliceRule { diagonal, stiffness, reach }, count) = (self.slice_rule?, residual.len());
        let x = |t: usize| solution[t % count].sqrt();
        let relative = SLICE_SLACK * self.tolerance * stiffness;
        let around =
            |t: usize| (1..=reach).step_by(2).map(|steps| x(t + steps) + x(t + 2 * count - steps)).sum::<f64>();
        let allowed = |t| relative * x(t) + ROUNDING * (diagonal * x(t) + around(t)) + NEGLIGIBLE;
        let slices: Vec<bool> = (0..count).map(|t| residual[t].sqrt() > allowed(t)).collect();
        let inaccurate = || (0..count).filter(|&t| slices[t]);
        let strictest = inaccurate().map(allowed).reduce(f64::min)?;
        let length = inaccurate().map(|t| residual[t]).sum::<f64>().sqrt();
        Some(Correction::new(slices, length, (0.5 * strictest).max(DEEPEST_PASS * length)))
    }

    /// Whether the column has failed, and its start was better than where it ended. If so, it goes back there.
    pub fn falls_back(&mut self) -> bool {
        let worse = self.failure.is_some() && (self.residual.is_nan() || self.residual > self.initial);
        if worse {
            self.residual = self.initial;
        }
        worse
    }

    /// Notes how a correction went.
    pub fn record(&mut self, spent: ColumnReport, failure: Option<Cause>) {
        self.spent.iterations += spent.iterations;
        self.spent.applications += spent.applications;
        self.spent.updates += spent.updates;
        self.shortfall = self.shortfall.or(failure);
    }

    pub fn report(&self) -> ColumnReport {
        ColumnReport { true_residual: if self.source == 0.0 { 0.0 } else { self.residual / self.source }, ..self.spent }
    }
}
