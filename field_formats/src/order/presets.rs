//! The orders of NumPy arrays and of the common simulation codes.

use super::{Basis, Eta, LinkOrder, Normalisation, Numbering, Order};
use crate::lane::Precision;
use std::{f64::consts::PI, sync::Arc};

/// Every preset is in f64, with angles that are periodic in space and antiperiodic in time. Only
/// [`Self::milc_staggered`] has phases in its links.
impl Order {
    /// The library's conventions, in C-contiguous arrays: `[column][t][z][y][x][spin][colour]` and
    /// `[t][z][y][x][axis][row][column]`.
    pub fn native() -> Self {
        Self {
            precision: Precision::F64,
            sites: Numbering::Lexicographic,
            colour_first: false,
            basis: Basis::DeGrandRossi,
            link_sites: Numbering::Lexicographic,
            links: LinkOrder::BySite,
            time_first: false,
            transposed: false,
            normalisation: Normalisation::Mass,
            staggered_factor: 1.0,
            eta: Eta::TimeLast,
            links_have_eta: false,
            angles: [0.0, 0.0, 0.0, PI],
            spread: [false; 4],
            links_have_angles: false,
        }
    }

    /// QDP++ and Chroma, with their default checkerboard layout.
    pub fn qdp() -> Self {
        Self { links: LinkOrder::ByAxis, staggered_factor: 2.0, ..Self::native().with_sites(Numbering::EvenOdd) }
    }

    /// MILC, with the links in a field of their own and no phases in them.
    pub fn milc() -> Self {
        Self {
            basis: Basis::Negated,
            normalisation: Normalisation::Kappa,
            staggered_factor: 2.0,
            eta: Eta::TimeFirst,
            ..Self::native().with_sites(Numbering::EvenOdd)
        }
    }

    /// MILC after `rephase(ON)`: the links hold η and the antiperiodic sign.
    pub fn milc_staggered() -> Self {
        Self { links_have_eta: true, links_have_angles: true, ..Self::milc() }
    }

    /// CPS's `CANONICAL` order.
    pub fn cps() -> Self {
        Self { normalisation: Normalisation::Kappa, ..Self::native() }
    }

    /// CPS's `WILSON` order.
    pub fn cps_wilson() -> Self {
        Self { sites: Numbering::OddEven, link_sites: Numbering::EvenOdd, transposed: true, ..Self::cps() }
    }

    /// tmLQCD. An angle is π times its `Theta`.
    pub fn tmlqcd() -> Self {
        Self {
            basis: Basis::Chiral,
            time_first: true,
            normalisation: Normalisation::Kappa,
            spread: [true; 4],
            ..Self::native().with_sites(Numbering::ZFastest)
        }
    }

    /// openQCD, with its table `ipt`. After `set_ud_phase`, its links have the angles.
    pub fn openqcd(ipt: impl Into<Arc<[u32]>>) -> Self {
        Self {
            basis: Basis::Chiral,
            links: LinkOrder::ByOddSite,
            time_first: true,
            spread: [true, true, true, false],
            ..Self::native().with_sites(Numbering::Table(ipt.into()))
        }
    }

    /// This order, with one numbering for quarks and links.
    #[must_use]
    pub fn with_sites(self, sites: Numbering) -> Self {
        Self { link_sites: sites.clone(), sites, ..self }
    }
}
