//! A Dirac operator of any action, chosen at run time.

use crate::{
    AnyFormat, Boundary, Compression, Dagger, DomainWall, DomainWallParameters, Double2, FormatChoice, GaugeField,
    Result, SpinorField, Staggered, StaggeredParameters, Wilson, WilsonParameters,
};
use kernels::Kind;

/// The operator that defines a residual may use links this far from those given.
pub const PRECISE_LINKS: f64 = 1e-13;

/// The parameters of any action. References to each action's own convert into this.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DiracParameters {
    Wilson(WilsonParameters),
    Staggered(StaggeredParameters),
    DomainWall(DomainWallParameters),
}

/// The operator of any action. References to each action's own convert into this, and share its links.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum AnyDirac {
    Wilson(Wilson),
    Staggered(Staggered),
    DomainWall(Box<DomainWall>),
}

macro_rules! convert {
    ($Any:ident: $($Variant:ident($Own:ty)),*) => {
        $(impl From<&$Own> for $Any {
            fn from(own: &$Own) -> Self {
                Self::$Variant(own.clone().into())
            }
        })*

        impl From<&Self> for $Any {
            fn from(any: &Self) -> Self {
                any.clone()
            }
        }
    };
}
convert!(DiracParameters: Wilson(WilsonParameters), Staggered(StaggeredParameters), DomainWall(DomainWallParameters));
convert!(AnyDirac: Wilson(Wilson), Staggered(Staggered), DomainWall(DomainWall));

impl DiracParameters {
    /// Fails on a parameter that is out of range.
    pub fn validate(&self) -> Result<()> {
        match self {
            Self::Wilson(parameters) => parameters.validate(),
            Self::Staggered(parameters) => parameters.validate(),
            Self::DomainWall(parameters) => parameters.validate(),
        }
    }

    /// What a column that the operator acts on holds.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Wilson(WilsonParameters { epsilon: Some(_), .. }) => Kind::Doublet,
            Self::Wilson(_) => Kind::Spinor,
            Self::Staggered(_) => Kind::Colours,
            Self::DomainWall(parameters) => Kind::Layers(parameters.coefficients.len()),
        }
    }

    /// What a column of a source or a propagator holds: domain-wall quarks have no layers there.
    pub fn physical_kind(&self) -> Kind {
        if let Self::DomainWall(_) = self { Kind::Spinor } else { self.kind() }
    }

    /// The boundary conditions along x, y, z and t.
    pub fn boundaries(&self) -> [Boundary; 4] {
        match self {
            Self::Wilson(parameters) => parameters.boundaries,
            Self::Staggered(parameters) => parameters.boundaries,
            Self::DomainWall(parameters) => parameters.boundaries,
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        matches!(self, Self::Wilson(wilson) if wilson.is_open())
    }

    /// The operator on a gauge field.
    pub fn build<F: FormatChoice, C: Copy + Into<Compression>>(&self, gauge: &GaugeField<F, C>) -> Result<AnyDirac> {
        Ok(match self {
            Self::Wilson(parameters) => AnyDirac::Wilson(Wilson::with_parameters(gauge, *parameters).build()?),
            Self::Staggered(parameters) => AnyDirac::Staggered(Staggered::new(gauge, *parameters)?),
            Self::DomainWall(parameters) => AnyDirac::DomainWall(DomainWall::new(gauge, parameters.clone())?.into()),
        })
    }
}

impl AnyDirac {
    /// The parameters.
    pub fn parameters(&self) -> DiracParameters {
        match self {
            Self::Wilson(dirac) => dirac.parameters().into(),
            Self::Staggered(dirac) => dirac.parameters().into(),
            Self::DomainWall(dirac) => dirac.parameters().into(),
        }
    }

    /// `out = M ψ` or `M† ψ`, on the sites of `out`. `psi` must cover all sites.
    pub fn apply<F: FormatChoice>(&self, out: &mut SpinorField<F>, psi: &SpinorField<F>, dagger: Dagger) -> Result<()> {
        match self {
            Self::Wilson(dirac) => dirac.apply(out, psi, dagger),
            Self::Staggered(dirac) => dirac.apply(out, psi, dagger),
            Self::DomainWall(dirac) => dirac.apply(out, psi, dagger),
        }
    }

    /// `out = D ψ` or `D† ψ`, on the sites of `out`. `psi` must cover the other parity.
    pub fn hop<F: FormatChoice>(&self, out: &mut SpinorField<F>, psi: &SpinorField<F>, dagger: Dagger) -> Result<()> {
        match self {
            Self::Wilson(dirac) => dirac.hop(out, psi, dagger),
            Self::Staggered(dirac) => dirac.hop(out, psi, dagger),
            Self::DomainWall(dirac) => dirac.hop(out, psi, dagger),
        }
    }

    /// The links whose compression can be chosen.
    pub(crate) fn links(&self) -> &GaugeField<AnyFormat, Compression> {
        match self {
            Self::Wilson(dirac) => dirac.links(),
            Self::Staggered(dirac) => dirac.links(),
            Self::DomainWall(dirac) => dirac.wilson.links(),
        }
    }

    /// The same operator in f64, with its links as small as that allows.
    pub(crate) fn precise(&self) -> Result<Self> {
        let exact = if let Self::Wilson(dirac) = self { &Self::Wilson(dirac.with_precise_clover()?) } else { self };
        exact.packed([Double2.any(); 2], None, PRECISE_LINKS)
    }

    /// The same operator with its links in a format, as [`GaugeField::packed`] makes them, and what its even-odd form
    /// needs of a clover term in another.
    pub(crate) fn packed(
        &self,
        [links, clover]: [AnyFormat; 2],
        compression: Option<Compression>,
        limit: f64,
    ) -> Result<Self> {
        let pack = |dirac: &Wilson| {
            Ok::<_, crate::Error>(dirac.with_sloppy_clover(clover)?.on(dirac.links().packed(
                links,
                compression,
                limit,
            )?))
        };
        Ok(match self {
            Self::Wilson(dirac) => Self::Wilson(pack(dirac)?),
            Self::Staggered(dirac) => Self::Staggered(dirac.packed(links, compression, limit)?),
            Self::DomainWall(dirac) => {
                let mut packed = dirac.clone();
                packed.wilson = pack(&dirac.wilson)?;
                Self::DomainWall(packed)
            }
        })
    }
}
