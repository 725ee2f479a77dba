//! How another program keeps its fields in memory, and the conventions that their values follow.
//!
//! An [`Order`] describes one rank's box. A [`Route`] is what that comes to for one kind of record on one device.

mod numbering;
mod phases;
mod presets;
mod route;

use crate::{geometry::Lattice, lane::Precision, memory::OutOfMemory};
pub use numbering::Numbering;
pub use route::{Content, Direction, Mix, Route};

/// A program's arrays of quarks and links. Start from a preset, as in
/// `Order { precision: Precision::F32, ..Order::milc() }`.
///
/// A complex number is its real part, then its imaginary part. Quarks are `[column][layer][site][spin][colour]`, and
/// staggered ones have no spin.
#[derive(Clone, Debug, PartialEq)]
pub struct Order {
    /// The type of the reals.
    pub precision: Precision,
    /// The order of a quark field's sites.
    pub sites: Numbering,
    /// Whether a spinor is `[colour][spin]` instead.
    pub colour_first: bool,
    /// The gamma matrices.
    pub basis: Basis,
    /// The order of the links' sites.
    pub link_sites: Numbering,
    /// How the links are grouped.
    pub links: LinkOrder,
    /// Whether the links run t, x, y, z instead of x, y, z, t.
    pub time_first: bool,
    /// Whether a link is `[column][row]` instead of `[row][column]`.
    pub transposed: bool,
    /// That of Wilson-type operators.
    pub normalisation: Normalisation,
    /// The program's staggered operator is this times `m + D / 2`.
    pub staggered_factor: f64,
    /// The staggered phases.
    pub eta: Eta,
    /// Whether the links have been multiplied by those.
    pub links_have_eta: bool,
    /// The boundary condition `ψ(x + L) = exp(iθ) ψ(x)` along x, y, z and t, in radians. It matters along the axes that
    /// are [`spread`](Self::spread), and if the [links have it](Self::links_have_angles).
    pub angles: [f64; 4],
    /// Where this is set, the program's quarks are periodic, and every forward hop carries `exp(iθ / L)`. Elsewhere
    /// the hop that wraps around carries `exp(iθ)`.
    pub spread: [bool; 4],
    /// Whether the links have been multiplied by the phases of their hops.
    pub links_have_angles: bool,
}

/// A set of gamma matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// The library's own.
    DeGrandRossi,
    /// Their negatives, with the same γ₅. That is what MILC's exchanged projectors come to.
    Negated,
    /// That of tmLQCD and openQCD: (−γx, γy, −γz, −γt) in terms of DeGrand–Rossi.
    Chiral,
}

impl Basis {
    /// The DeGrand–Rossi spin that a spin becomes, and its sign.
    fn to_degrand_rossi(self, spin: usize) -> (usize, f64) {
        match self {
            Self::DeGrandRossi => (spin, 1.0),
            Self::Negated => (spin, [1.0, 1.0, -1.0, -1.0][spin]),
            Self::Chiral => (3 - spin, [-1.0, 1.0, 1.0, -1.0][spin]),
        }
    }

    /// What becomes of `γ₅ = diag(1, 1, −1, −1)` in this basis: γ₅ times this sign. A twisted mass changes with it.
    pub fn gamma5_sign(self) -> f64 {
        if self.to_degrand_rossi(0).0 < 2 { 1.0 } else { -1.0 }
    }
}

/// How links are grouped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkOrder {
    /// `[site][axis]`.
    BySite,
    /// `[axis][site]`, in one array or four.
    ByAxis,
    /// `[odd site n][axis][2]`: `U_μ(n)`, then `U_μ(n − μ)`, even if `n − μ` is another rank's site.
    ByOddSite,
}

/// The overall factor of a Wilson-type operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Normalisation {
    /// `4 + m − D / 2`.
    Mass,
    /// `1 − κ D`.
    Kappa,
}

/// The staggered phase `η_μ` is −1 to the sum of the coordinates that come before μ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eta {
    /// In the order x, y, z, t, as in this library.
    TimeLast,
    /// In the order t, x, y, z, as in MILC.
    TimeFirst,
}

/// An order that cannot describe a box.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum OrderError {
    #[error("the table of sites has {entries} entries, and this rank's box has {sites} sites")]
    TableLength { entries: usize, sites: usize },
    #[error("the table of sites must give each site a place of its own, counted from 0, and the even ones first")]
    NotAPermutation,
    #[error("the order's angles are {0:?}, but must be finite")]
    Angles([f64; 4]),
    #[error("the order's staggered factor is {0}, but must be from 1e-6 to 1e6 in size")]
    StaggeredFactor(f64),
    #[error(transparent)]
    OutOfMemory(#[from] OutOfMemory),
}

impl Order {
    /// Fails unless this can describe a box with these extents.
    pub fn validate(&self, local: Lattice) -> Result<(), OrderError> {
        if !self.angles.iter().all(|angle| angle.is_finite()) {
            return Err(OrderError::Angles(self.angles));
        }
        if !(1e-6..=1e6).contains(&self.staggered_factor.abs()) {
            return Err(OrderError::StaggeredFactor(self.staggered_factor));
        }
        [&self.sites, &self.link_sites].into_iter().try_for_each(|numbering| numbering.validate(local))
    }

    /// The bytes of a complex number.
    pub fn complex_bytes(&self) -> usize {
        if self.precision == Precision::F64 { 16 } else { 8 }
    }

    /// The axis of each of a site's links, in the order that they lie.
    pub fn axes(&self) -> [usize; 4] {
        if self.time_first { [3, 0, 1, 2] } else { [0, 1, 2, 3] }
    }
}
