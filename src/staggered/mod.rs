//! Naive staggered, asqtad and HISQ quarks.

mod links;
mod parameters;
mod smearing;

use crate::{
    Active, AnyFormat, Boundary, Compression, Dagger, Error, Field, FormatChoice, GaugeField, LinearOperator, Parity,
    Result, Scratch, Sites, SpinorField, Vector, device::Launch,
};
use kernels::{
    Kind,
    staggered::{StaggeredHop, constants},
};
use links::ScaledLinks;
pub use parameters::{Improvement, StaggeredParameters};

/// A staggered operator, in lattice units:
///
/// ```text
/// M = m + D / 2
/// (D χ)(x) = Σ_μ η_μ(x) [ X_μ(x) χ(x+μ) − X_μ(x−μ)† χ(x−μ) + L_μ(x) χ(x+3μ) − L_μ(x−3μ)† χ(x−3μ) ]
/// ```
///
/// η is 1, (−1)ˣ, (−1)ˣ⁺ʸ and (−1)ˣ⁺ʸ⁺ᶻ along x, y, z and t, and `D† = −D`. MILC and Chroma invert `2 M`. It acts on
/// fields of [`Kind::Colours`].
#[derive(Clone, Debug)]
pub struct Staggered {
    near: ScaledLinks,
    long: Option<ScaledLinks>,
    parameters: StaggeredParameters,
}

impl Staggered {
    /// Builds the fat and long links on the device, in f64 with 18 reals. Naive quarks use the links as they are given.
    pub fn new<F: FormatChoice, C: Copy + Into<Compression>>(
        gauge: &GaugeField<F, C>,
        parameters: StaggeredParameters,
    ) -> Result<Self> {
        parameters.validate()?;
        let (gauge, how) = (gauge.to_any(), parameters.improvement);
        Error::require(how != Improvement::Given, "the improvement", how, "one that says how to make the links")?;
        if how == Improvement::Naive {
            return Ok(Self { near: ScaledLinks::unitary(gauge, 1.0), long: None, parameters });
        }
        let build = || {
            let (fat, long, naik) = smearing::improve(&gauge, how)?;
            Ok(Self {
                near: ScaledLinks::normalise(&fat)?,
                long: Some(ScaledLinks::unitary(long.to_any(), naik)),
                parameters,
            })
        };
        gauge.device().compile_ahead(|| build().map(drop))?;
        build()
    }

    /// Takes X and L from the caller. They must carry neither η nor boundary signs.
    pub fn from_links(
        fat: &GaugeField,
        long: Option<&GaugeField>,
        mass: f64,
        boundaries: [Boundary; 4],
    ) -> Result<Self> {
        let parameters = StaggeredParameters { mass, boundaries, improvement: Improvement::Given };
        parameters.validate()?;
        long.map_or(Ok(()), |long| long.require_beside(fat))?;
        Ok(Self { near: ScaledLinks::normalise(fat)?, long: long.map(ScaledLinks::normalise).transpose()?, parameters })
    }

    /// The operator of another quark, which shares these links.
    pub fn with_mass(&self, mass: f64) -> Result<Self> {
        let parameters = StaggeredParameters { mass, ..self.parameters };
        parameters.validate().map(|()| Self { parameters, ..self.clone() })
    }

    /// A copy with its links in a format. The compression is that of naive links, or of long ones, which take one real
    /// more for their phase: 13 or 9. Fat links keep 18. Fails as [`GaugeField::convert`] does.
    pub fn convert(&self, format: impl FormatChoice, compression: impl Into<Compression>) -> Result<Self> {
        self.packed(format.any(), Some(compression.into()), crate::field::rounding_limit(format.any()))
    }

    /// The same operator in f64, with its links as small as that allows.
    pub(crate) fn precise(&self) -> Result<Self> {
        self.packed(crate::Double2.any(), None, crate::dirac::PRECISE_LINKS)
    }

    /// See [`GaugeField::packed`].
    pub(crate) fn packed(&self, format: AnyFormat, compression: Option<Compression>, limit: f64) -> Result<Self> {
        let is_fat = self.parameters.improvement != Improvement::Naive;
        Ok(Self {
            near: if is_fat {
                self.near.packed_whole(format, limit)
            } else {
                self.near.packed(format, compression, limit)
            }?,
            long: self.long.as_ref().map(|long| long.packed_with_phases(format, compression, limit)).transpose()?,
            parameters: self.parameters,
        })
    }

    /// The parameters.
    pub fn parameters(&self) -> &StaggeredParameters {
        &self.parameters
    }

    /// X, and L if there is one, which must not have been compressed.
    pub fn fat_and_long(&self) -> Result<(GaugeField, Option<GaugeField>)> {
        Ok((self.near.restored()?, self.long.as_ref().map(ScaledLinks::restored).transpose()?))
    }

    /// The long links, or without any the near ones, up to a factor.
    pub(crate) fn links(&self) -> &GaugeField<AnyFormat, Compression> {
        &self.long.as_ref().unwrap_or(&self.near).field
    }

    /// `out = M χ` or `M† χ`, on the sites of `out`. `chi` must cover all sites.
    pub fn apply<F: FormatChoice>(&self, out: &mut SpinorField<F>, chi: &SpinorField<F>, dagger: Dagger) -> Result<()> {
        self.apply_where(out.as_output(), chi, dagger, Active::ALL)
    }

    /// `out = D χ` or `D† χ`, on the sites of `out`. `chi` must cover the other parity.
    pub fn hop<F: FormatChoice>(&self, out: &mut SpinorField<F>, chi: &SpinorField<F>, dagger: Dagger) -> Result<()> {
        self.launch_hop(out.as_output(), (sign(dagger), chi), None, Active::ALL)
    }

    /// The operator that is left on one parity when the other is eliminated.
    pub fn even_odd(&self) -> StaggeredEvenOdd {
        StaggeredEvenOdd { staggered: self.clone(), scratch: Scratch::default() }
    }

    pub(crate) fn apply_where(&self, out: &mut Field, chi: &Field, dagger: Dagger, active: Active) -> Result<()> {
        self.launch_hop(out, (0.5 * sign(dagger), chi), Some((self.parameters.mass, chi)), active)
    }

    /// `out = weight D χ + operand`.
    pub(crate) fn launch_hop(
        &self,
        out: &mut Field,
        (weight, chi): (f64, &Field),
        operand: Option<(f64, &Field)>,
        active: Active,
    ) -> Result<()> {
        let Self { near, long, parameters: StaggeredParameters { boundaries, .. } } = self;
        for field in operand.iter().map(|&(_, x)| x).chain([chi, out]) {
            field.require_kind(Kind::Colours)?;
            field.require_columns(chi.columns())?;
        }
        let phases = long.as_ref().and_then(|long| long.phases.as_deref());
        let hop = StaggeredHop {
            near: near.field.compression(),
            long: long.as_ref().map(|long| long.field.compression()),
            phased: phases.is_some(),
            wraps: boundaries.map(Boundary::wrap),
            thin: chi.lattice().extents().map(|extent| extent == 2),
            operand: operand.is_some(),
        };
        let mut inputs = vec![chi, &near.field];
        inputs.extend(long.iter().map(|long| &*long.field).chain(phases).chain(operand.map(|(_, x)| x)));
        let mut all = Boundary::constants(*boundaries);
        all[constants::HOPS] = weight * near.scale;
        all[constants::HOPS + 1] = weight * long.as_ref().map_or(0.0, |long| long.scale);
        all[constants::OPERAND] = operand.map_or(0.0, |(weight, _)| weight);
        let launch = Launch::new(hop.kernel()).constants(&all).scalars(active.scalars());
        // Each parity's hop starts where the other's ended, among the links that are still in L2.
        launch.backward(out.sites() == Sites::Even).precision(chi.format().precision()).run(&inputs, &mut [out])
    }
}

fn sign(dagger: Dagger) -> f64 {
    if dagger == Dagger::Yes { -1.0 } else { 1.0 }
}

impl LinearOperator for Staggered {
    fn apply_to(&mut self, out: &mut Vector, x: &Vector, dagger: Dagger, active: Active) -> Result<()> {
        self.apply_where(out.as_output(), x, dagger, active)
    }
}

/// `M† M = m² − D² / 4` for a [`Staggered`] operator, on the fields of either parity. It is Hermitian and positive.
#[derive(Debug)]
pub struct StaggeredEvenOdd {
    pub(crate) staggered: Staggered,
    pub(crate) scratch: Scratch,
}

impl LinearOperator for StaggeredEvenOdd {
    fn apply_to(&mut self, out: &mut Vector, x: &Vector, _: Dagger, active: Active) -> Result<()> {
        let [parity] = *x.sites().parities() else {
            return Err(Error::SitesMismatch { held: Sites::All, needed: Parity::Even.into() });
        };
        out.require_sites(x.sites())?;
        let (mut middle, mass) = (self.scratch.take(x, parity.other().into())?, self.staggered.parameters.mass);
        self.staggered.launch_hop(middle.as_output(), (0.5, x), None, active)?;
        self.staggered.launch_hop(out.as_output(), (-0.5, &middle), Some((mass * mass, x)), active)?;
        self.scratch.give(middle);
        Ok(())
    }
}
