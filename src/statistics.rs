//! Errors by the jackknife, and masses from correlators.

use crate::{Error, Result};
use std::fmt;

/// A value and its standard error. Either is NaN where it does not exist.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[allow(missing_docs)]
pub struct Estimate {
    pub value: f64,
    pub error: f64,
}

/// Like `0.4213(57)`, with two digits of the error.
impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { value, error } = *self;
        match 1.0 - (error / 0.995).log10().floor() {
            _ if !value.is_finite() => f.write_str("-"),
            digits @ 2.0..=15.0 => write!(f, "{value:.*}({:.0})", digits as usize, error * 10f64.powf(digits)),
            _ if error >= 0.1 => write!(f, "{value:.1}({error:.1})"),
            _ => write!(f, "{value:.6}"),
        }
    }
}

/// The mean of some rows of numbers, and the means that each leave out one bin of rows.
#[derive(Clone, Debug)]
pub struct Jackknife {
    mean: Vec<f64>,
    /// With the share of the rows that its bin holds.
    samples: Vec<(f64, Vec<f64>)>,
}

impl Jackknife {
    /// A bin has `bin` consecutive rows, and the last one those that are left over too. Errors take two bins.
    pub fn new(rows: &[impl AsRef<[f64]>], bin: usize) -> Result<Self> {
        let width = rows.first().map(|row| row.as_ref().len());
        let alike = width.is_some() && rows.iter().all(|row| Some(row.as_ref().len()) == width);
        Error::require(alike, "the number of rows", rows.len(), "positive, and all must have one length")?;
        Error::require(bin > 0, "the size of a bin", bin, "positive")?;
        let sum = |rows: &[_]| -> Vec<f64> {
            (0..width.unwrap_or(0)).map(|i| rows.iter().map(|row| AsRef::<[f64]>::as_ref(row)[i]).sum()).collect()
        };
        let (total, count, bins) = (sum(rows), rows.len() as f64, rows.len() / bin);
        let without = |index: usize| {
            let left_out = &rows[index * bin..if index + 1 == bins { rows.len() } else { (index + 1) * bin }];
            let kept = count - left_out.len() as f64;
            (1.0 - kept / count, total.iter().zip(sum(left_out)).map(|(all, out)| (all - out) / kept).collect())
        };
        let samples = (0..if bins < 2 { 0 } else { bins }).map(without).collect();
        Ok(Self { mean: total.iter().map(|sum| sum / count).collect(), samples })
    }

    /// A function of the mean row, and its error.
    pub fn estimate(&self, function: impl Fn(&[f64]) -> f64) -> Estimate {
        let value = function(&self.mean);
        // For equal bins this is the usual `(n − 1) / n` times the sum of squares.
        let square = |(share, sample): &(f64, Vec<f64>)| (function(sample) - value).powi(2) * (1.0 - share) / share;
        Estimate { value, error: (self.samples.iter().map(square).sum::<f64>() / self.samples.len() as f64).sqrt() }
    }

    /// The mean of `function(row, t)` over some times, each weighed by its inverse variance. Times that have no value
    /// or no error are left out, and the others are returned too.
    pub fn plateau(
        &self,
        function: impl Fn(&[f64], usize) -> f64,
        times: impl IntoIterator<Item = usize>,
    ) -> (Estimate, Vec<usize>) {
        let weight = |t: usize| {
            let Estimate { value, error } = self.estimate(|row| function(row, t));
            let error = if self.samples.is_empty() { 1.0 } else { error };
            (value.is_finite() && error.is_finite()).then(|| (t, error.max(1e-100).powi(-2)))
        };
        let weights: Vec<_> = times.into_iter().filter_map(weight).collect();
        let total: f64 = weights.iter().map(|(_, weight)| weight).sum();
        let mean = |row: &[f64]| weights.iter().map(|&(t, weight)| weight * function(row, t)).sum::<f64>() / total;
        (self.estimate(mean), weights.iter().map(|&(t, _)| t).collect())
    }
}

/// How a correlator with one state falls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decay {
    /// As `exp(−m t)`.
    Exponential,
    /// As `cosh m (t − T/2)`, for this T.
    Periodic(usize),
}

impl Decay {
    /// The m that explains `C(t) / C(t + 1)`, or NaN if none does.
    pub fn effective_mass(self, correlator: &[f64], t: usize) -> f64 {
        let Some(&[near, far]) = correlator.get(t..t.saturating_add(2)) else { return f64::NAN };
        let fall = if near > 0.0 && far > 0.0 { (near / far).ln() } else { f64::NAN };
        let Self::Periodic(period) = self else { return fall };
        // `ln cosh x` is `|x| + ln (1 + exp(−2 |x|)) − ln 2`, which cannot overflow.
        let ln_cosh = |x: f64| x.abs() + (-2.0 * x.abs()).exp().ln_1p();
        let middle = period as f64 / 2.0 - t as f64;
        let excess = |m: f64| (ln_cosh(m * middle) - ln_cosh(m * (middle - 1.0)) - fall) * (middle - 0.5).signum();
        bisect(excess, 0.0, fall.abs() + 1.0).unwrap_or(f64::NAN)
    }
}

/// Where a function crosses zero, if it rises through it between two points.
pub(crate) fn bisect(function: impl Fn(f64) -> f64, mut low: f64, mut high: f64) -> Option<f64> {
    (function(low) <= 0.0 && function(high) >= 0.0).then(|| {
        for _ in 0..60 {
            let middle = 0.5 * (low + high);
            *if function(middle) < 0.0 { &mut low } else { &mut high } = middle;
        }
        high
    })
}
