//! Masses and their errors, from the correlators of an ensemble.

use super::{Channel, Correlator, Gamma, measurement::squared};
use crate::{
    Boundary, Error, Result,
    statistics::{Decay, Estimate, Jackknife},
};
use serde::Serialize;
use std::{collections::BTreeMap, fmt, ops::RangeInclusive};

/// A mass that is read off some channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Particle {
    /// From γ₅.
    Pion,
    /// From the three γi.
    Rho,
    /// From 1.
    A0,
    /// From the three γi γ₅.
    A1,
    /// From the three γi γj.
    B1,
    /// From both of its channels, one forward and one backward.
    Nucleon,
    /// The quark's mass `∂_t ⟨A P†⟩ / (2 ⟨P P†⟩)`, with a symmetric difference, unimproved and not renormalised.
    Pcac,
}

impl Particle {
    fn of(channel: Channel) -> Option<Self> {
        Some(match channel {
            Channel::Meson(Gamma::FIVE) => Self::Pion,
            Channel::Meson(Gamma::X | Gamma::Y | Gamma::Z) => Self::Rho,
            Channel::Meson(Gamma::ONE) => Self::A0,
            Channel::Meson(gamma) if [11, 13, 14].contains(&gamma.number()) => Self::A1,
            Channel::Meson(gamma) if [3, 5, 6].contains(&gamma.number()) => Self::B1,
            Channel::Meson(_) => return None,
            Channel::NucleonPlus | Channel::NucleonMinus => Self::Nucleon,
            Channel::PcacAxial | Channel::PcacPion => Self::Pcac,
        })
    }
}

impl fmt::Display for Particle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// What an ensemble says of one particle, at one size of the momentum. Lists are by the time since the source.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Level {
    /// Which it is.
    pub particle: Particle,
    /// The `n²` of the momenta that are averaged.
    pub momentum_squared: u32,
    /// The mean of its channels, and where time is closed of both directions.
    pub correlator: Vec<Estimate>,
    /// From t and t + 1, or for [`Particle::Pcac`] at t.
    pub effective_mass: Vec<Estimate>,
    /// The weighted mean of the effective masses at the times `fitted`. With a momentum it is an energy.
    pub mass: Estimate,
    /// Those times of the window that have an effective mass.
    pub fitted: Vec<usize>,
}

/// Collects the correlators of one quark mass, and keeps of each configuration only what masses need.
#[derive(Clone, Debug)]
pub struct Spectrum {
    boundary: Boundary,
    slices: usize,
    /// The times since the source that are looked at.
    span: usize,
    /// For each configuration, the folded correlator. That of the PCAC mass is followed by its numerator.
    rows: BTreeMap<(Particle, u32), Vec<Vec<f64>>>,
}

impl Spectrum {
    /// For a lattice with so many slices and this boundary in time, and a source at a time.
    pub fn new(slices: usize, boundary: Boundary, source_time: usize) -> Self {
        let is_open = matches!(boundary, Boundary::Open(_));
        let span = if is_open { slices.saturating_sub(source_time + 1) } else { slices.min(slices / 2 + 1) };
        Self { boundary, slices, span, rows: BTreeMap::new() }
    }

    fn is_open(&self) -> bool {
        matches!(self.boundary, Boundary::Open(_))
    }

    /// Takes the next configuration's correlators.
    pub fn add(&mut self, correlators: &[Correlator]) -> Result<()> {
        let (slices, span, mut sums) = (self.slices, self.span, BTreeMap::new());
        for Correlator { channel, momentum, re, im } in correlators {
            Error::require([re.len(), im.len()] == [slices; 2], "a correlator's length", re.len(), "the time extent")?;
            let Some(particle) = Particle::of(*channel) else { continue };
            let mut directions = vec![1, slices - 1];
            directions.retain(|&step| match channel {
                Channel::NucleonMinus => step != 1 && !self.is_open(),
                Channel::NucleonPlus => step == 1,
                _ => step == 1 || !self.is_open(),
            });
            let (count, row) = sums.entry((particle, squared(*momentum))).or_insert((0.0, vec![0.0; 2 * span]));
            for step in directions {
                let at = |t: usize| re[t * step % slices];
                for t in 0..span {
                    match channel {
                        Channel::PcacAxial => {
                            row[span + t] += (at(t + 1) - at(t + slices - 1)) * if step == 1 { 0.25 } else { -0.25 }
                        }
                        // Backward, three quarks have crossed the boundary.
                        Channel::NucleonMinus if t > 0 => {
                            let wrapped = self.boundary.phase().powi(-3);
                            row[t] += (crate::Complex64::new(at(t), im[slices - t]) * wrapped).re;
                        }
                        _ => row[t] += at(t),
                    }
                }
                *count += f64::from(*channel != Channel::PcacAxial);
            }
        }
        for (key, (count, row)) in sums {
            let length = if key.0 == Particle::Pcac { 2 * span } else { span };
            self.rows.entry(key).or_default().push(row[..length].iter().map(|sum| sum / count).collect());
        }
        Ok(())
    }

    /// The times that have an effective mass.
    pub fn times(&self) -> RangeInclusive<usize> {
        0..=self.span.saturating_sub(2)
    }

    /// The later half of [`Self::times`]. The nucleon leaves out the last quarter, where its backward partner shows; so
    /// does everything near an open end.
    pub fn default_window(&self, particle: Particle) -> RangeInclusive<usize> {
        let count = self.times().end() + 1;
        count / 2..=count - 1 - if particle == Particle::Nucleon || self.is_open() { count / 4 } else { 0 }
    }

    /// Every particle, fitted over `window` or else the default one, with errors from bins of so many configurations.
    pub fn levels(&self, window: Option<RangeInclusive<usize>>, bin: usize) -> Result<Vec<Level>> {
        window.iter().try_for_each(|window| self.require_window(window))?;
        let level = |(&(particle, momentum_squared), rows): (_, &Vec<Vec<f64>>)| {
            let jackknife = Jackknife::new(rows, bin)?;
            let mass_at = |row: &[f64], t: usize| match particle {
                // The difference would touch the source, and so hold a contact term.
                Particle::Pcac if t < 2 => f64::NAN,
                Particle::Pcac => row[self.span + t] / row[t],
                _ if particle == Particle::Nucleon || self.is_open() => Decay::Exponential.effective_mass(row, t),
                _ => Decay::Periodic(self.slices).effective_mass(row, t),
            };
            let (mass, fitted) = jackknife.plateau(mass_at, window.clone().unwrap_or(self.default_window(particle)));
            let correlator = (0..self.span).map(|t| jackknife.estimate(|row| row[t])).collect();
            let effective_mass = self.times().map(|t| jackknife.estimate(|row| mass_at(row, t))).collect();
            Ok(Level { particle, momentum_squared, correlator, effective_mass, mass, fitted })
        };
        self.rows.iter().filter(|_| self.span > 1).map(level).collect()
    }

    /// Fails unless a window lies within [`Self::times`].
    pub fn require_window(&self, window: &RangeInclusive<usize>) -> Result<()> {
        let ((first, last), most) = ((window.start(), window.end()), *self.times().end());
        let (value, requirement) = (format_args!("{first} to {last}, of the times 0 to {most}"), "a range among those");
        Error::require(first <= last && *last <= most, "the window of the fit", value, requirement)
    }
}
