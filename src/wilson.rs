//! The Wilson operator.

use crate::{
    Active, AnyFormat, Compression, Dagger, Error, Field, FormatChoice, GaugeField, LinearOperator, Parity, Result,
    Sites, SpinorField, device::Launch,
};
use field_formats::geometry::TIME;
use kernels::wilson::{WilsonHop, Wrap};

/// The bare quark mass, in either of its usual forms: `κ = 1 / (2m + 8)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mass {
    /// m, in lattice units.
    Bare(f64),
    /// The hopping parameter κ.
    Kappa(f64),
}

impl Mass {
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

/// How a quark field continues across the end of one axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Boundary {
    /// `ψ(x + L) = ψ(x)`.
    Periodic,
    /// `ψ(x + L) = −ψ(x)`.
    Antiperiodic,
    /// `ψ(x + L) = exp(iθ) ψ(x)`, with θ in radians.
    Twisted(f64),
}

impl Boundary {
    /// Periodic in space and antiperiodic in time.
    pub const DEFAULT: [Self; 4] = [Self::Periodic, Self::Periodic, Self::Periodic, Self::Antiperiodic];
}

/// The Wilson operator in the mass normalisation, in lattice units:
///
/// ```text
/// M = (4 + m) − D / 2
/// (D ψ)(x) = Σ_μ [ (1 − γ_μ) U_μ(x) ψ(x+μ) + (1 + γ_μ) U_μ(x−μ)† ψ(x−μ) ]
/// ```
///
/// The γ_μ are Hermitian, in the DeGrand–Rossi basis, and `M† = γ₅ M γ₅`. Codes normalised with κ apply `2κ M`:
/// divide our solutions by `2κ` to compare.
///
/// It reads the links in the form that they were given, and computes in the precision of the spinors.
#[derive(Clone, Debug)]
pub struct Wilson {
    links: GaugeField<AnyFormat, Compression>,
    mass: Mass,
    boundaries: [Boundary; 4],
}

/// The choices for a [`Wilson`] operator.
#[must_use]
pub struct WilsonBuilder(Wilson);

impl WilsonBuilder {
    /// Sets the boundary in time.
    pub fn time_boundary(mut self, boundary: Boundary) -> Self {
        self.0.boundaries[TIME] = boundary;
        self
    }

    /// Sets the boundaries along x, y, z and t.
    pub fn boundaries(mut self, boundaries: [Boundary; 4]) -> Self {
        self.0.boundaries = boundaries;
        self
    }

    /// Checks the parameters.
    pub fn build(self) -> Result<Wilson> {
        self.0.mass.validate()?;
        for boundary in self.0.boundaries {
            if let Boundary::Twisted(angle) = boundary {
                Error::require(angle.is_finite(), "a twist angle", angle, "finite")?;
            }
        }
        Ok(self.0)
    }
}

impl Wilson {
    /// Starts with [`Boundary::DEFAULT`].
    #[allow(clippy::new_ret_no_self)]
    pub fn new<F: FormatChoice, C: Copy + Into<Compression>>(gauge: &GaugeField<F, C>, mass: Mass) -> WilsonBuilder {
        WilsonBuilder(Self { links: gauge.to_any(), mass, boundaries: Boundary::DEFAULT })
    }

    /// The links.
    pub fn links(&self) -> &GaugeField<AnyFormat, Compression> {
        &self.links
    }

    /// The mass.
    pub fn mass(&self) -> Mass {
        self.mass
    }

    /// The same operator on the smallest links in `format` that are within `limit` of these.
    pub(crate) fn approximate(&self, format: AnyFormat, limit: f64) -> Result<Self> {
        Ok(Self { links: self.links.smallest_within(format, limit)?, ..*self })
    }

    /// `out = M ψ` or `M† ψ`, on the sites of `out`. `psi` must cover all sites.
    pub fn apply<F: FormatChoice>(&self, out: &mut SpinorField<F>, psi: &SpinorField<F>, dagger: Dagger) -> Result<()> {
        self.hop_axpy(out, (self.mass.diagonal(), psi), (-0.5, psi), dagger)
    }

    /// `out = D ψ` or `D† ψ`, on the sites of `out`. `psi` must cover their neighbours.
    pub fn hop<F: FormatChoice>(&self, out: &mut SpinorField<F>, psi: &SpinorField<F>, dagger: Dagger) -> Result<()> {
        self.launch(out.as_output(), None, (1.0, psi), dagger, Active::ALL)
    }

    /// `out = a x + b D ψ`, or with `D†`, in one pass over memory.
    pub fn hop_axpy<F: FormatChoice>(
        &self,
        out: &mut SpinorField<F>,
        (a, x): (f64, &SpinorField<F>),
        (b, psi): (f64, &SpinorField<F>),
        dagger: Dagger,
    ) -> Result<()> {
        self.launch(out.as_output(), Some((a, x)), (b, psi), dagger, Active::ALL)
    }

    /// The operator that is left on one parity when the other is eliminated.
    pub fn even_odd(&self) -> EvenOdd {
        EvenOdd { wilson: self.clone(), middle: None }
    }

    /// `b` counts only together with `ax`.
    pub(crate) fn launch(
        &self,
        out: &mut Field,
        ax: Option<(f64, &Field)>,
        (b, psi): (f64, &Field),
        dagger: Dagger,
        active: Active,
    ) -> Result<()> {
        let mut constants = [[ax.map_or(0.0, |(a, _)| a), b]; 5];
        let wraps = std::array::from_fn(|axis| match self.boundaries[axis] {
            Boundary::Periodic => Wrap::Plain,
            Boundary::Antiperiodic => Wrap::Sign,
            Boundary::Twisted(angle) => {
                constants[1 + axis] = [angle.cos(), angle.sin()];
                Wrap::Twist
            }
        });
        let hop = WilsonHop { compression: self.links.compression(), wraps, dagger, axpy: ax.is_some() };
        let inputs = [&*self.links, psi, ax.map_or(psi, |(_, x)| x)];
        inputs[1..].iter().try_for_each(|input| input.require_columns(out.columns()))?;
        let launch = Launch::new(hop.kernel()).constants(constants.as_flattened()).scalars(active.scalars());
        launch.run(&inputs[..2 + usize::from(hop.axpy)], &mut [out])
    }
}

impl LinearOperator for Wilson {
    fn apply_to(
        &mut self,
        out: &mut SpinorField<AnyFormat>,
        x: &SpinorField<AnyFormat>,
        dagger: Dagger,
        active: Active,
    ) -> Result<()> {
        self.launch(out.as_output(), Some((self.mass.diagonal(), x)), (-0.5, x), dagger, active)
    }
}

/// The even-odd form of a [`Wilson`] operator, `S = 1 − κ² D D`, which acts on the fields of either parity.
///
/// It keeps the field between its two hops for the next call.
#[derive(Debug)]
pub struct EvenOdd {
    wilson: Wilson,
    middle: Option<SpinorField<AnyFormat>>,
}

impl EvenOdd {
    /// `out = S ψ` or `S† ψ`.
    pub fn apply<F: FormatChoice>(
        &mut self,
        out: &mut SpinorField<F>,
        psi: &SpinorField<F>,
        dagger: Dagger,
    ) -> Result<()> {
        self.apply_to(out.as_any_mut(), psi.as_any(), dagger, Active::ALL)
    }

    pub(crate) fn wilson(&self) -> &Wilson {
        &self.wilson
    }

    /// The operator, and a scratch field like `x` on the other parity.
    pub(crate) fn parts(&mut self, x: &Field) -> Result<(&Wilson, &mut SpinorField<AnyFormat>)> {
        let other = match x.sites().parities() {
            [parity] => Sites::from(parity.other()),
            _ => return Err(Error::SitesMismatch { held: Sites::All, needed: Parity::Even.into() }),
        };
        x.require_beside(&self.wilson.links)?;
        let middle = match self.middle.take().filter(|middle| middle.sites() == other && middle.shape() == x.shape()) {
            Some(middle) => middle,
            None => SpinorField::zeros(x.device(), x.lattice(), other, x.columns(), x.format())?,
        };
        Ok((&self.wilson, self.middle.insert(middle)))
    }
}

impl LinearOperator for EvenOdd {
    fn apply_to(
        &mut self,
        out: &mut SpinorField<AnyFormat>,
        x: &SpinorField<AnyFormat>,
        dagger: Dagger,
        active: Active,
    ) -> Result<()> {
        let (wilson, middle) = self.parts(x)?;
        out.require_sites(x.sites())?;
        wilson.launch(middle.as_output(), None, (1.0, x), dagger, active)?;
        wilson.launch(out.as_output(), Some((1.0, x)), (-wilson.mass.kappa().powi(2), middle), dagger, active)
    }
}
