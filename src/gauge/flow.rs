//! The gradient flow, and the scales that it sets.

use super::{Observables, unitarity::require_unitary};
use crate::{Double2, Error, Field, FormatChoice, GaugeField, Kind, Result, device::Launch, statistics::bisect};
use kernels::flow::{Descend, Writes};
use std::array::from_fn;

/// The three stages of Lüscher's scheme. Each is `A ← a h Z + b A`, `U ← exp(c A) U`.
const STAGES: [[f64; 3]; 3] = [[1.0, 0.0, 0.25], [8.0 / 9.0, -17.0 / 36.0, 1.0], [0.75, -1.0, 1.0]];

/// The action whose gradient is followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FlowAction {
    /// Plaquettes.
    Wilson,
    /// With rectangles of the weight `c₁ = −1/12`.
    Symanzik,
}

/// `dU/dt = Z U`, where Z is the traceless part of `(C U† − U C†) / 2`, and C is `1 − 8 c₁` times a link's six staples
/// plus c₁ times its eighteen rectangular ones. The lattice is periodic.
pub struct Flow {
    links: Field,
    spare: Field,
    force: Field,
    c1: f64,
    step: f64,
    steps: usize,
}

impl Flow {
    /// A flow at time zero, which goes in steps of third order. Fails unless the links are nearly unitary.
    pub fn new(links: &GaugeField, action: FlowAction, step: f64) -> Result<Self> {
        Self::validate(step)?;
        require_unitary(links, [true; 4])?;
        let (force, c1) = (links.zeros_of(Kind::Matrices(4), Double2.any())?, [0.0, -1.0 / 12.0][action as usize]);
        Ok(Self { links: links.duplicate()?, spare: links.duplicate()?, force, c1, step, steps: 0 })
    }

    /// Fails on a step that is out of range.
    pub fn validate(step: f64) -> Result<()> {
        Error::require((1e-6..=0.1).contains(&step), "the flow's step", step, "from 1e-6 to 0.1")
    }

    /// Queues one step. Fails if the steps are so long that the roughest mode would by now have grown a hundredfold.
    pub fn advance(&mut self) -> Result<()> {
        let z = -16.0 * (1.0 - 8.0 * self.c1) * self.step;
        let growth = (1.0 + z + z * z / 2.0 + z * z * z / 6.0).abs().powf(self.steps as f64 + 1.0);
        Error::require(growth <= 100.0, "the flow's step", self.step, "at most 0.09 for a Symanzik flow this long")?;
        if self.steps == 0 {
            self.links.device().clone().compile_ahead(|| self.descend(STAGES[0]))?;
        }
        for stage in STAGES {
            self.descend(stage)?;
            std::mem::swap(&mut self.links, &mut self.spare);
        }
        self.steps += 1;
        Ok(())
    }

    fn descend(&mut self, [a, b, c]: [f64; 3]) -> Result<()> {
        let rectangles = self.c1 != 0.0;
        for axis in 0..4 {
            // With rectangles each plane gets a kernel. One for all would take a quarter of a minute to compile.
            let planes = (0..4).filter(|&other| other != axis).map(|other| from_fn(|among| among == other));
            let parts: Vec<[bool; 4]> = if rectangles { planes.collect() } else { vec![[true; 4]] };
            for (index, &among) in parts.iter().enumerate() {
                let (kept, writes) = (
                    if index == 0 { b } else { 1.0 },
                    if index + 1 == parts.len() { Writes::Both } else { Writes::Force },
                );
                let constants = [a * self.step * (1.0 - 8.0 * self.c1), a * self.step * self.c1, kept, c];
                let launch = Launch::new(Descend::new(axis, among, rectangles, writes).kernel()).constants(&constants);
                launch.run(&[&self.links], &mut [&mut self.spare, &mut self.force])?;
            }
        }
        Ok(())
    }

    /// The flow time t, in squared lattice spacings.
    pub fn time(&self) -> f64 {
        self.steps as f64 * self.step
    }

    /// Measures the present field.
    pub fn observables(&self) -> Result<Observables> {
        Observables::measure(&self.links)
    }

    /// A copy of the present field.
    pub fn field(&self) -> Result<GaugeField> {
        Ok(GaugeField::wrap(self.links.duplicate()?))
    }
}

/// The reference scales, in lattice units. Each is missing if the flow ended before it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Scales {
    /// The time at which `t² E = 0.3`.
    pub t0: Option<f64>,
    /// The root of the time at which `t d(t² E)/dt = 0.3`.
    pub w0: Option<f64>,
}

impl Scales {
    /// From `[t, E]` at rising times, through cubics. For an ensemble, give the mean of E.
    pub fn of(energies: &[[f64; 2]]) -> Self {
        let first_crossing = |curve: fn(f64, [f64; 2]) -> f64| {
            (1..energies.len()).filter(|_| energies.len() >= 4).find_map(|end| {
                let first = end.saturating_sub(2).min(energies.len() - 4);
                let excess = |t: f64| curve(t, cubic(&energies[first..first + 4], t)) - 0.3;
                bisect(excess, energies[end - 1][0], energies[end][0]).or_else(|| {
                    // The slopes of two cubics differ a little where they meet.
                    (excess(energies[end - 1][0]) > 0.0).then_some(energies[end - 1][0])
                })
            })
        };
        Self { t0: first_crossing(|_, [value, _]| value), w0: first_crossing(|t, [_, slope]| t * slope).map(f64::sqrt) }
    }
}

/// The value and the slope of the polynomial through `t² E` at some times.
fn cubic(energies: &[[f64; 2]], t: f64) -> [f64; 2] {
    let term = |(i, &[own, energy]): (usize, &[f64; 2])| {
        let others = energies.iter().enumerate().filter(|&(j, _)| j != i);
        others.fold([own * own * energy, 0.0], |[value, slope], (_, &[other, _])| {
            [value * (t - other), slope * (t - other) + value].map(|x| x / (own - other))
        })
    };
    energies.iter().enumerate().map(term).fold([0.0; 2], |a, b| [a[0] + b[0], a[1] + b[1]])
}
