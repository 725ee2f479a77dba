//! What a hop gets when it wraps around the lattice.

use crate::{Site, site_term::constants, spinor::ColourVector};
use field_formats::{complex::Complex, geometry::Step, lane::Lane};

/// The kind of factor that a hop gets when it wraps around the lattice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Wrap {
    /// None.
    Plain,
    /// −1, which costs nothing.
    Sign,
    /// A phase going forward, and its conjugate going backward.
    Twist,
    /// No hop starts or ends on the first or the last slice. Only time can be open.
    Open,
}

/// All but the link that multiplies a neighbour on its way here.
#[derive(Clone, Copy)]
pub(crate) struct Factor<L> {
    pub phase: Option<Complex<L>>,
    /// Applied as the result is added to the sum, where it costs nothing.
    pub weight: L,
}

impl<L: Lane> Factor<L> {
    #[inline(always)]
    pub fn real(weight: L) -> Self {
        Self { phase: None, weight }
    }

    /// This, times the phase of a link that is followed forward or backward.
    #[inline(always)]
    pub fn turned(self, step: Step, forward: Complex<L>) -> Self {
        let phase = if step.forward { forward } else { forward.conj() };
        let both = match self.phase {
            Some(earlier) => earlier * phase,
            None => phase,
        };
        Self { phase: Some(both), ..self }
    }

    /// This, times what `wrap` gives where so many steps cross the end of the lattice.
    #[inline(always)]
    pub fn across<S: Site<Lane = L>>(self, site: &S, wrap: Wrap, step: Step, steps: usize) -> Self {
        match wrap {
            Wrap::Plain => self,
            Wrap::Sign => Self { weight: site.near_end(step, steps, -self.weight, self.weight), ..self },
            Wrap::Open => Self { weight: site.near_end(step, steps + 1, site.literal(0.0), self.weight), ..self },
            Wrap::Twist => {
                let phase = constants::PHASES + 2 * step.axis;
                let re = site.near_end(step, steps, site.constant(phase), site.literal(1.0));
                let im = site.near_end(step, steps, site.constant(phase + 1), site.literal(0.0));
                self.turned(step, Complex { re, im })
            }
        }
    }

    /// `vector` times the phase.
    #[inline(always)]
    pub fn turn(&self, vector: ColourVector<L>) -> ColourVector<L> {
        match self.phase {
            Some(phase) => vector.times(phase),
            None => vector,
        }
    }
}
