//! The factor, depending on the site, that takes another program's value to ours.

use super::{Content, Eta, Order};
use crate::geometry::{Coordinates, Lattice, Step, TIME};
use num_complex::Complex64;
use std::f64::consts::PI;

impl Order {
    /// Whether [`Self::phase`] can be other than 1.
    pub(super) fn has_phases(&self, content: Content) -> bool {
        let is_spread = (0..4).any(|axis| self.spread[axis] && self.angles[axis] != 0.0);
        match content {
            Content::Spinor => is_spread,
            Content::Colours => is_spread || self.eta == Eta::TimeFirst,
            Content::Link { step, .. } => {
                self.links_have_eta || (self.links_have_angles && self.angles[step.axis] != 0.0)
            }
        }
    }

    /// At a site of the whole lattice.
    pub(super) fn phase(&self, content: Content, whole: Lattice, site: Coordinates) -> Complex64 {
        let share = |axis: usize, steps: usize| self.angles[axis] * steps as f64 / whole.extents()[axis] as f64;
        let quark = || cis((0..4).filter(|&axis| self.spread[axis]).map(|axis| share(axis, site[axis])).sum());
        match content {
            // Across a hop, this sign changes by the ratio of the two sets of staggered phases.
            Content::Colours if self.eta == Eta::TimeFirst => {
                quark() * sign(site[TIME] * (site[0] + site[1] + site[2]))
            }
            Content::Spinor | Content::Colours => quark(),
            Content::Link { step: step @ Step { axis, forward }, length } => {
                let start = if forward { site } else { whole.neighbour(site, step) };
                let wraps = (start[axis] + length) / whole.extents()[axis];
                let angle = if self.spread[axis] { share(axis, length) } else { self.angles[axis] * wraps as f64 };
                let eta = if self.links_have_eta { self.eta.at(start, axis) } else { 1.0 };
                cis(if self.links_have_angles { -angle } else { 0.0 }) * eta
            }
        }
    }
}

impl Eta {
    fn at(self, site: Coordinates, axis: usize) -> f64 {
        let before: usize = site[..axis].iter().sum();
        match self {
            Self::TimeLast => sign(before),
            Self::TimeFirst if axis == TIME => 1.0,
            Self::TimeFirst => sign(site[TIME] + before),
        }
    }
}

fn sign(power: usize) -> f64 {
    if power.is_multiple_of(2) { 1.0 } else { -1.0 }
}

/// `exp(i angle)`, exact for a sign, so that removing one rounds no link.
fn cis(angle: f64) -> Complex64 {
    if angle % PI == 0.0 { angle.cos().round().into() } else { Complex64::cis(angle) }
}
