//! The ends of the lattice.

use crate::{Complex64, Error, Result};
use kernels::{boundary::Wrap, site_term::constants};

/// How a quark field continues across the end of one axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Boundary {
    /// `ψ(x + L) = ψ(x)`.
    Periodic,
    /// `ψ(x + L) = −ψ(x)`.
    Antiperiodic,
    /// `ψ(x + L) = exp(iθ) ψ(x)`, with θ in radians.
    Twisted(f64),
    /// For time only, as in openQCD. On the first and last slices M is 1, and no hop starts or ends there. On the
    /// slices next to them its diagonal gains `c_F − 1`, with these two values of `c_F`; tree level is 1.
    Open([f64; 2]),
}

impl Boundary {
    /// Periodic in space and antiperiodic in time.
    pub const DEFAULT: [Self; 4] = [Self::Periodic, Self::Periodic, Self::Periodic, Self::Antiperiodic];

    /// `ψ(x + L) / ψ(x)`, or 1 if it is open.
    pub fn phase(self) -> Complex64 {
        match self {
            Self::Periodic | Self::Open(_) => Complex64::ONE,
            Self::Antiperiodic => -Complex64::ONE,
            Self::Twisted(angle) => Complex64::cis(angle),
        }
    }

    pub(crate) fn wrap(self) -> Wrap {
        match self {
            Self::Periodic => Wrap::Plain,
            Self::Antiperiodic => Wrap::Sign,
            Self::Twisted(_) => Wrap::Twist,
            Self::Open(_) => Wrap::Open,
        }
    }

    /// A hop's constants, with the phases set and the others zero.
    pub(crate) fn constants(boundaries: [Self; 4]) -> [f64; constants::COUNT] {
        let mut all = [0.0; _];
        all[constants::PHASES..][..8].copy_from_slice(bytemuck::cast_slice(&boundaries.map(Self::phase)));
        all
    }

    /// Fails on a boundary that is open, or whose angle is not finite.
    pub(crate) fn require_closed(boundaries: [Self; 4]) -> Result<()> {
        let closed = |boundary: &Self| boundary.wrap() != Wrap::Open && boundary.phase().is_finite();
        Error::require(
            boundaries.iter().all(closed),
            "the list of boundaries",
            boundaries,
            "periodic, antiperiodic or twisted for this action",
        )
    }
}
