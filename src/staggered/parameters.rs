//! What defines a staggered operator, beside its links.

use crate::{Boundary, Error, Result};
use std::fmt;

/// How the fat links X and the long links L of a [`Staggered`](super::Staggered) operator come from the gauge field.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Improvement {
    /// X is the gauge field, and there is no L.
    Naive,
    /// Each path of n links is divided by the tadpole factor u₀ to the n − 1.
    #[allow(missing_docs)]
    Asqtad { u0: f64 },
    /// Two levels of smearing, with a projection onto U(3) between them that keeps the determinant's phase, as MILC's
    /// does. The correction to the Naik term is zero for light quarks.
    #[allow(missing_docs)]
    Hisq { naik_epsilon: f64 },
    /// The caller made them; see [`Staggered::from_links`](super::Staggered::from_links).
    Given,
}

impl fmt::Display for Improvement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Naive => "naive",
            Self::Asqtad { .. } => "asqtad",
            Self::Hisq { .. } => "HISQ",
            Self::Given => "given",
        })
    }
}

/// The parameters of [`Staggered`](super::Staggered), which gives the formula.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct StaggeredParameters {
    /// m.
    pub mass: f64,
    /// Along x, y, z and t. None may be open.
    pub boundaries: [Boundary; 4],
    /// See [`Improvement`].
    pub improvement: Improvement,
}

impl StaggeredParameters {
    /// With [`Boundary::DEFAULT`].
    pub fn new(mass: f64, improvement: Improvement) -> Self {
        Self { mass, boundaries: Boundary::DEFAULT, improvement }
    }

    /// Fails on a parameter that is out of range.
    pub fn validate(&self) -> Result<()> {
        Error::require((1e-6..=100.0).contains(&self.mass), "the mass", self.mass, "a number from 1e-6 to 100")?;
        Boundary::require_closed(self.boundaries)?;
        match self.improvement {
            Improvement::Asqtad { u0 } => Error::require((0.5..=2.0).contains(&u0), "u0", u0, "a number from 0.5 to 2"),
            Improvement::Hisq { naik_epsilon: epsilon } => {
                Error::require(epsilon.abs() <= 2.0, "the Naik epsilon", epsilon, "a number from -2 to 2")
            }
            Improvement::Naive | Improvement::Given => Ok(()),
        }
    }
}
