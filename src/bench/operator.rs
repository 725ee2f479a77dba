//! The operators that can be timed: their costs, their seeded links, and what the reference makes of them.

use crate::{
    AnyDirac, AnyFormat, Boundary, ColourVector, Complex64, Compression, Coordinates, Dagger, DiracParameters,
    DomainWallParameters, GaugeField, Improvement, Kind, Lattice, Link, Mass, Result, Spinor, Staggered,
    StaggeredParameters, WilsonParameters, random, reference,
};
use bytemuck::cast_slice;
use kernels::{
    Shape,
    clover::{INVERSE, TERM},
};
use std::fmt;

const SEED: u64 = 1;
const ROUGHNESS: f64 = 2.0;
const STAGGERED_MASS: f64 = 0.1;

/// A quark action.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Action {
    /// Its site term has a part only in the even-odd operator.
    Wilson { clover: bool, twisted: bool },
    /// Asqtad and HISQ have the same kernel. Their links are random here: fat ones that are not unitary, and long ones
    /// that are a multiple of a matrix in U(3).
    Staggered { improved: bool },
    /// With Möbius coefficients.
    DomainWall { layers: usize },
}

/// What is timed, from and to the sites of one parity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operator {
    /// The action.
    pub action: Action,
    /// Whether it is the even-odd operator, or one hop.
    pub even_odd: bool,
}

pub(super) fn link(lattice: Lattice) -> impl Fn(Coordinates, usize) -> Link + Copy + Sync {
    move |site, axis| random::link(SEED, ROUGHNESS, lattice.index(site), axis)
}

fn fat_link(lattice: Lattice) -> impl Fn(Coordinates, usize) -> Link + Sync {
    move |site, axis| link(lattice)(site, axis).map(|[a, b, c]| [a * 1.2, b * 0.9 + a * 0.1, c])
}

fn long_link(lattice: Lattice) -> impl Fn(Coordinates, usize) -> Link + Sync {
    move |site, axis| {
        let link = random::link(SEED + 1, ROUGHNESS, lattice.index(site), axis);
        // Larger than HISQ's, so that a fault in the long hops shows in 16 bits too.
        link.map(|row| row.map(|entry| entry * Complex64::from_polar(0.4, link[0][1].arg())))
    }
}

pub(super) fn spinor(lattice: Lattice, plane: usize, site: Coordinates) -> Spinor {
    random::spinor(SEED, plane, lattice.index(site))
}

pub(super) fn colours(lattice: Lattice, plane: usize, site: Coordinates) -> ColourVector {
    spinor(lattice, plane, site)[0]
}

impl Operator {
    /// The Wilson hop.
    pub const HOP: Self = Self { action: Action::Wilson { clover: false, twisted: false }, even_odd: false };

    /// What a column holds.
    pub fn kind(self) -> Kind {
        match self.action {
            Action::Wilson { .. } => Kind::Spinor,
            Action::Staggered { .. } => Kind::Colours,
            Action::DomainWall { layers } => Kind::Layers(layers),
        }
    }

    /// The conventional cost at one output site of one layer. Rebuilding links, converting formats and the work along
    /// the fifth dimension are not counted.
    pub fn flops(self) -> f64 {
        let (hop, site_term) = match self.action {
            Action::Wilson { clover, twisted } => (1320.0, 552.0 * f64::from(clover) + 48.0 * f64::from(twisted)),
            Action::Staggered { improved } => (if improved { 1146.0 } else { 570.0 }, 0.0),
            Action::DomainWall { .. } => (1320.0, 0.0),
        };
        if self.even_odd { 2.0 * (self.kind().reals() as f64 + hop + site_term) } else { hop }
    }

    /// The reals stored for a link, or for a long one.
    pub fn link_reals(self, compression: Compression) -> usize {
        compression.reals()
            + usize::from(self.action == Action::Staggered { improved: true } && compression != Compression::Rows18)
    }

    /// The bytes of the links and the site term at one site.
    pub(super) fn site_bytes(self, format: AnyFormat, compression: Compression) -> usize {
        let bytes = |kind, format| Shape { kind, format, columns: 1 }.site_bytes();
        let links = |kind| bytes(kind, format.links());
        links(Kind::Links(compression))
            + match self.action {
                Action::Wilson { clover: true, twisted } if self.even_odd => {
                    bytes(INVERSE, format) + usize::from(twisted) * bytes(TERM, format)
                }
                Action::Staggered { improved: true } => {
                    links(Kind::Links(Compression::Rows18))
                        + usize::from(compression != Compression::Rows18) * links(Kind::Phases)
                }
                _ => 0,
            }
    }

    /// Light enough that the hops count in the result, and so in its error.
    pub(super) fn parameters(self) -> DiracParameters {
        match self.action {
            Action::Wilson { clover, twisted } => {
                let [csw, mu] = [clover, twisted].map(|present| f64::from(present && self.even_odd));
                DiracParameters::Wilson(WilsonParameters { csw, mu, ..WilsonParameters::new(Mass::Bare(0.0)) })
            }
            Action::Staggered { .. } => {
                DiracParameters::Staggered(StaggeredParameters::new(STAGGERED_MASS, Improvement::Naive))
            }
            Action::DomainWall { layers } => {
                DiracParameters::DomainWall(DomainWallParameters::new(0.05, 1.8, vec![[1.5, 0.5]; layers.min(1 << 10)]))
            }
        }
    }

    /// The operator, given the [`link`]s in f64.
    pub(super) fn build(self, links: &GaugeField, format: AnyFormat, compression: Compression) -> Result<AnyDirac> {
        if self.action != (Action::Staggered { improved: true }) {
            return self.parameters().build(&links.convert(format, compression)?);
        }
        let (device, lattice) = (links.device(), links.lattice());
        let (fat, long) = (
            GaugeField::from_fn(device, lattice, fat_link(lattice))?,
            GaugeField::from_fn(device, lattice, long_link(lattice))?,
        );
        let exact = Staggered::from_links(&fat, Some(&long), STAGGERED_MASS, Boundary::DEFAULT)?;
        exact.convert(format, compression).map(AnyDirac::Staggered)
    }

    /// By the reference, the result at a site in all the layers of a column, as reals.
    pub(super) fn wanted(self, lattice: Lattice, column: usize, site: Coordinates) -> Vec<f64> {
        let (dims, links) = (lattice.dims(), link(lattice));
        match self.parameters() {
            DiracParameters::Wilson(parameters) => {
                let (exact, psi) =
                    (reference::Wilson::from_fn(dims, links, parameters), |site| spinor(lattice, column, site));
                cast_slice(&if self.even_odd {
                    exact.even_odd_at(site, psi)
                } else {
                    exact.hop_at(site, psi, Dagger::No)
                })
                .to_vec()
            }
            DiracParameters::Staggered(StaggeredParameters { mass, boundaries, .. }) => {
                let improved = self.action == Action::Staggered { improved: true };
                let near = |site, axis| if improved { fat_link(lattice)(site, axis) } else { links(site, axis) };
                let exact =
                    reference::Staggered::from_fn(dims, near, improved.then(|| long_link(lattice)), mass, boundaries);
                let chi = |site| colours(lattice, column, site);
                cast_slice(&if self.even_odd { exact.even_odd_at(site, chi) } else { exact.hop_at(site, chi) }).to_vec()
            }
            DiracParameters::DomainWall(parameters) => {
                let first = column * parameters.coefficients.len();
                let (exact, psi) = (reference::DomainWall::from_fn(dims, links, parameters), |site, layer| {
                    spinor(lattice, first + layer, site)
                });
                cast_slice(&if self.even_odd { exact.even_odd_at(site, psi) } else { exact.hop_at(site, psi) }).to_vec()
            }
        }
    }
}

impl fmt::Display for Operator {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let action = match (self.parameters(), self.action) {
            (DiracParameters::Wilson(parameters), _) => parameters.action().into(),
            (_, Action::Staggered { improved }) => if improved { "improved staggered" } else { "staggered" }.into(),
            _ => format!("{}-layer domain-wall", self.kind().layers()),
        };
        if self.even_odd { write!(f, "even-odd {action} operator") } else { write!(f, "{action} hop") }
    }
}
