//! What defines a Wilson-type operator, beside its links.

use crate::{Boundary, Error, Lattice, Result};
use field_formats::geometry::TIME;

/// The bare quark mass, in either of its usual forms: `κ = 1 / (2m + 8)`, with or without anisotropy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mass {
    /// m, in lattice units.
    Bare(f64),
    /// The hopping parameter κ.
    Kappa(f64),
}

impl Mass {
    /// m.
    pub fn bare(self) -> f64 {
        match self {
            Self::Bare(mass) => mass,
            Self::Kappa(kappa) => 0.5 / kappa - 4.0,
        }
    }

    /// `4 + m`, which is `1 / 2κ`.
    pub fn diagonal(self) -> f64 {
        match self {
            Self::Bare(mass) => 4.0 + mass,
            Self::Kappa(kappa) => 0.5 / kappa,
        }
    }

    /// κ.
    pub fn kappa(self) -> f64 {
        match self {
            Self::Bare(mass) => 0.5 / (4.0 + mass),
            Self::Kappa(kappa) => kappa,
        }
    }

    /// Fails unless κ is positive and far from overflow and underflow.
    pub fn validate(self) -> Result<()> {
        let valid = (1e-12..=1e6).contains(&self.kappa());
        match self {
            Self::Bare(mass) => Error::require(valid, "the mass", mass, "a number above -4 and below 5e11"),
            Self::Kappa(kappa) => Error::require(valid, "kappa", kappa, "a number from 1e-12 to 1e6"),
        }
    }
}

/// The parameters of [`Wilson`](super::Wilson), which gives the formula.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct WilsonParameters {
    /// m.
    pub mass: Mass,
    /// Along x, y, z and t.
    pub boundaries: [Boundary; 4],
    /// The clover coefficient.
    pub csw: f64,
    /// What takes its place in the three spatial planes, if anything does.
    pub spatial_csw: Option<f64>,
    /// The weight w of the hops in space.
    pub spatial_hop: f64,
    /// The twisted mass μ.
    pub mu: f64,
    /// The mass splitting ε. With one, even of zero, the operator acts on doublets.
    pub epsilon: Option<f64>,
}

impl WilsonParameters {
    /// Plain Wilson quarks with [`Boundary::DEFAULT`].
    pub fn new(mass: Mass) -> Self {
        Self {
            mass,
            boundaries: Boundary::DEFAULT,
            csw: 0.0,
            spatial_csw: None,
            spatial_hop: 1.0,
            mu: 0.0,
            epsilon: None,
        }
    }

    /// `m + 1 + 3w`.
    pub fn diagonal(&self) -> f64 {
        self.mass.diagonal() + 3.0 * (self.spatial_hop - 1.0)
    }

    /// The clover coefficients of the planes without and with time.
    pub fn clover_coefficients(&self) -> [f64; 2] {
        [self.spatial_csw.unwrap_or(self.csw), self.csw]
    }

    /// Whether either is not zero.
    pub fn has_clover(&self) -> bool {
        self.clover_coefficients() != [0.0; 2]
    }

    /// Whether there is a twisted mass or a doublet.
    pub fn is_twisted(&self) -> bool {
        self.mu != 0.0 || self.epsilon.is_some()
    }

    /// The name of the quark action.
    pub fn action(&self) -> &'static str {
        let names = [["Wilson", "twisted-mass"], ["clover", "twisted-clover"]];
        names[usize::from(self.has_clover())][usize::from(self.is_twisted())]
    }

    /// Whether time is open.
    pub fn is_open(&self) -> bool {
        matches!(self.boundaries[TIME], Boundary::Open(_))
    }

    /// Fails on a parameter that is out of range, or that makes the site term singular.
    pub fn validate(&self) -> Result<()> {
        let moderate = |name, value: f64| Error::require(value.abs() <= 1e6, name, value, "a number from -1e6 to 1e6");
        self.mass.validate()?;
        moderate("csw", self.csw)?;
        moderate("the spatial csw", self.clover_coefficients()[0])?;
        moderate("the twisted mass", self.mu)?;
        moderate("the mass splitting", self.epsilon.unwrap_or(0.0))?;
        let w = self.spatial_hop;
        Error::require((0.0..=1e3).contains(&w), "the weight of the spatial hops", w, "a number from 0 to 1000")?;
        Error::require(self.diagonal() >= 5e-7, "m + 1 + 3w", self.diagonal(), "positive")?;

        let mut diagonals = vec![self.diagonal()];
        for (axis, &boundary) in self.boundaries.iter().enumerate() {
            match boundary {
                Boundary::Twisted(angle) => Error::require(angle.is_finite(), "a twist angle", angle, "finite")?,
                Boundary::Open(ends) => {
                    Error::require(axis == TIME, "a boundary in space", boundary, "periodic, antiperiodic or twisted")?;
                    ends.into_iter().try_for_each(|c_f| moderate("c_F", c_f))?;
                    diagonals.extend(ends.map(|c_f| self.diagonal() + c_f - 1.0));
                }
                Boundary::Periodic | Boundary::Antiperiodic => {}
            }
        }
        let determinant = |d: f64| d * d + self.mu * self.mu - self.epsilon.unwrap_or(0.0).powi(2);
        let singular = diagonals.into_iter().any(|d| determinant(d).abs() <= 1e-12 * self.diagonal().powi(2));
        if singular && !self.has_clover() { Err(Error::SingularSiteTerm) } else { Ok(()) }
    }

    pub(super) fn validate_for(&self, lattice: Lattice) -> Result<()> {
        let slices = lattice.extents()[TIME];
        Error::require(slices >= 4 || !self.is_open(), "the time extent", slices, "at least 4 for open boundaries")?;
        self.validate()
    }
}
