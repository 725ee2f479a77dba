//! Wilson, clover and twisted-mass quarks.

mod clover;
mod even_odd;
mod parameters;

use crate::{
    Active, AnyFormat, Boundary, Compression, Dagger, Double2, Field, FormatChoice, GaugeField, LinearOperator, Result,
    Scratch, SpinorField,
    device::{Chain, Launch},
    domain_wall::Mixing,
};
use clover::Clover;
pub use even_odd::EvenOdd;
use field_formats::geometry::TIME;
use kernels::{
    Kernel, Kind,
    site_term::{Combination, Placement, SiteTerm, constants},
    wilson::WilsonHop,
};
pub use parameters::{Mass, WilsonParameters};

/// A Wilson-type operator in the mass normalisation, in lattice units:
///
/// ```text
/// M = A − D / 2
/// A = m + 1 + 3w − ½ Σ_{μ<ν} csw γ_μ γ_ν F_μν + i μ γ₅ τ₃ − ε τ₁
/// (D ψ)(x) = Σ_μ w_μ [ (1 − γ_μ) U_μ(x) ψ(x+μ) + (1 + γ_μ) U_μ(x−μ)† ψ(x−μ) ]
/// ```
///
/// The weight `w_μ` is w in space and 1 in time. By default w is 1 and `A = 4 + m`. F is the clover-leaf field
/// strength, and the τ act on the flavours of a doublet; one flavour has τ₃ = 1 and no ε. The γ_μ are Hermitian, in the
/// DeGrand–Rossi basis, and `M(μ)† = γ₅ M(−μ) γ₅`. Codes normalised with κ apply `2κ M`: divide our solutions by `2κ`
/// to compare.
///
/// It reads the links in the form that they were given, and computes in the precision of the spinors.
#[derive(Clone, Debug)]
pub struct Wilson {
    links: GaugeField<AnyFormat, Compression>,
    parameters: WilsonParameters,
    clover: Option<Clover>,
    /// Within a domain-wall operator, what takes the place of `A⁻¹`.
    walls: Option<Mixing>,
}

/// The choices for a [`Wilson`] operator.
#[must_use]
pub struct WilsonBuilder {
    wilson: Wilson,
    clover_format: AnyFormat,
}

impl WilsonBuilder {
    fn set(mut self, change: impl FnOnce(&mut WilsonParameters)) -> Self {
        change(&mut self.wilson.parameters);
        self
    }

    /// Sets the boundary in time.
    pub fn time_boundary(self, boundary: Boundary) -> Self {
        self.set(|parameters| parameters.boundaries[TIME] = boundary)
    }

    /// Sets the boundaries along x, y, z and t.
    pub fn boundaries(self, boundaries: [Boundary; 4]) -> Self {
        self.set(|parameters| parameters.boundaries = boundaries)
    }

    /// Adds the clover term. Tree level is 1.
    pub fn clover(self, csw: f64) -> Self {
        self.set(|parameters| parameters.csw = csw)
    }

    /// Gives the three spatial planes a clover coefficient of their own: Chroma's `clovCoeffR / xi_0`.
    pub fn spatial_clover(self, csw: f64) -> Self {
        self.set(|parameters| parameters.spatial_csw = Some(csw))
    }

    /// Sets w, for an anisotropic lattice: Chroma's `nu / xi_0`.
    pub fn spatial_hop(self, weight: f64) -> Self {
        self.set(|parameters| parameters.spatial_hop = weight)
    }

    /// Adds the twisted mass μ.
    pub fn twisted_mass(self, mu: f64) -> Self {
        self.set(|parameters| parameters.mu = mu)
    }

    /// Makes this the operator of a doublet with the mass splitting ε. It acts on [doublets](crate::Kind::Doublet).
    pub fn doublet(self, epsilon: f64) -> Self {
        self.set(|parameters| parameters.epsilon = Some(epsilon))
    }

    /// Stores the clover term in another format than the links.
    pub fn clover_format(self, format: impl FormatChoice) -> Self {
        Self { clover_format: format.any(), ..self }
    }

    /// Checks the parameters, and builds the clover term and its inverse on the device.
    pub fn build(self) -> Result<Wilson> {
        let Self { mut wilson, clover_format } = self;
        wilson.parameters.validate_for(wilson.links.lattice())?;
        if wilson.parameters.has_clover() {
            wilson.clover = Some(Clover::new(&wilson)?.convert(clover_format, true)?);
        }
        Ok(wilson)
    }
}

/// `weight ψ + operands`, with ψ hopped or not, and A somewhere. Without operands the weight must be 1.
#[derive(Clone, Copy)]
pub(crate) struct Terms<'a> {
    pub weight: f64,
    pub psi: &'a Field,
    /// At most two, with their weights.
    pub operands: &'a [(f64, &'a Field)],
    /// A is in units of its diagonal.
    pub placement: Placement,
    /// See [`Launch::backward`].
    pub backward: bool,
    pub chain: Option<&'a Chain>,
}

impl<'a> Terms<'a> {
    pub fn of(psi: &'a Field) -> Self {
        Self { weight: 1.0, psi, operands: &[], placement: Placement::Nowhere, backward: false, chain: None }
    }
}

impl Wilson {
    /// Starts with plain Wilson quarks and [`Boundary::DEFAULT`].
    #[allow(clippy::new_ret_no_self)]
    pub fn new<F: FormatChoice, C: Copy + Into<Compression>>(gauge: &GaugeField<F, C>, mass: Mass) -> WilsonBuilder {
        Self::with_parameters(gauge, WilsonParameters::new(mass))
    }

    /// Starts with all parameters at once.
    pub fn with_parameters<F: FormatChoice, C: Copy + Into<Compression>>(
        gauge: &GaugeField<F, C>,
        parameters: WilsonParameters,
    ) -> WilsonBuilder {
        let links = gauge.to_any();
        WilsonBuilder {
            clover_format: links.spinor_format(),
            wilson: Self { links, parameters, clover: None, walls: None },
        }
    }

    /// The links.
    pub fn links(&self) -> &GaugeField<AnyFormat, Compression> {
        &self.links
    }

    /// The parameters.
    pub fn parameters(&self) -> &WilsonParameters {
        &self.parameters
    }

    /// What a column that this acts on holds.
    pub fn kind(&self) -> Kind {
        match &self.walls {
            Some(walls) => Kind::Layers(walls.layers),
            None if self.parameters.epsilon.is_some() => Kind::Doublet,
            None => Kind::Spinor,
        }
    }

    /// `out = M ψ` or `M† ψ`, on the sites of `out`. `psi` must cover all sites.
    pub fn apply<F: FormatChoice>(&self, out: &mut SpinorField<F>, psi: &SpinorField<F>, dagger: Dagger) -> Result<()> {
        self.apply_where(out.as_output(), psi, dagger, Active::ALL)
    }

    /// `out = D ψ` or `D† ψ`, on the sites of `out`. `psi` must cover their neighbours.
    pub fn hop<F: FormatChoice>(&self, out: &mut SpinorField<F>, psi: &SpinorField<F>, dagger: Dagger) -> Result<()> {
        self.launch_hop(out.as_output(), Terms::of(psi), dagger, Active::ALL)
    }

    /// `out = a x + b D ψ`, or with `D†`, in one pass over memory.
    pub fn hop_axpy<F: FormatChoice>(
        &self,
        out: &mut SpinorField<F>,
        (a, x): (f64, &SpinorField<F>),
        (b, psi): (f64, &SpinorField<F>),
        dagger: Dagger,
    ) -> Result<()> {
        self.launch_hop(
            out.as_output(),
            Terms { weight: b, operands: &[(a, x)], ..Terms::of(psi) },
            dagger,
            Active::ALL,
        )
    }

    /// The operator that is left on one parity when the other is eliminated.
    pub fn even_odd(&self) -> EvenOdd {
        EvenOdd { wilson: self.clone(), scratch: Scratch::default() }
    }

    /// The same operator on another copy of its links.
    pub(crate) fn on(self, links: GaugeField<AnyFormat, Compression>) -> Self {
        Self { links, ..self }
    }

    pub(crate) fn with_walls(self, walls: Option<Mixing>) -> Self {
        Self { walls, ..self }
    }

    /// The same operator with its clover term in f64.
    pub(crate) fn with_precise_clover(&self) -> Result<Self> {
        let rounded = self.clover.as_ref().is_some_and(|clover| clover.inverse.format() != Double2.any());
        Ok(if rounded { Self { clover: Some(Clover::new(self)?), ..self.clone() } } else { self.clone() })
    }

    /// The same operator, with what its even-odd form needs of the clover term in `format`.
    pub(crate) fn with_sloppy_clover(&self, format: AnyFormat) -> Result<Self> {
        let clover = self.clover.as_ref().map(|clover| clover.convert(format, self.parameters.is_twisted()));
        Ok(Self { clover: clover.transpose()?, ..self.clone() })
    }

    pub(crate) fn apply_where(&self, out: &mut Field, psi: &Field, dagger: Dagger, active: Active) -> Result<()> {
        let operands = &[(self.parameters.diagonal(), psi)];
        self.launch_hop(
            out,
            Terms { weight: -0.5, operands, placement: Placement::OnX, ..Terms::of(psi) },
            dagger,
            active,
        )
    }

    fn site_term(&self) -> SiteTerm {
        let parameters = &self.parameters;
        let (clover, twisted, open) = (parameters.has_clover(), parameters.is_twisted(), parameters.is_open());
        SiteTerm { clover, twisted, doublet: parameters.epsilon.is_some(), open }
    }

    /// Whether A is more than its diagonal.
    pub(crate) fn has_site_term(&self) -> bool {
        self.site_term() != SiteTerm::default() || self.walls.is_some()
    }

    fn constants(&self, weights: [f64; 3], dagger: Dagger) -> [f64; constants::COUNT] {
        let WilsonParameters { boundaries, spatial_hop, mu, epsilon, .. } = self.parameters;
        let (mut all, unit) = (Boundary::constants(boundaries), self.parameters.diagonal().recip());
        let mut set = |first: usize, values: &[f64]| all[first..][..values.len()].copy_from_slice(values);
        set(constants::WEIGHTS, &weights);
        set(constants::TWIST, &[if dagger == Dagger::Yes { -mu } else { mu } * unit, epsilon.unwrap_or(0.0) * unit]);
        set(constants::SPATIAL_HOP, &[spatial_hop]);
        if let Boundary::Open([first, last]) = boundaries[TIME] {
            set(constants::EDGES, &[unit, 1.0 + (first - 1.0) * unit, 1.0 + (last - 1.0) * unit]);
        }
        all
    }

    fn combination(&self, terms: &Terms) -> Combination {
        let plain = Combination { operands: terms.operands.len(), ..Combination::default() };
        let with_term = terms.placement != Placement::Nowhere && self.has_site_term();
        if with_term { Combination { placement: terms.placement, term: self.site_term(), ..plain } } else { plain }
    }

    /// Computes the terms with `D ψ` in the place of ψ.
    pub(crate) fn launch_hop(&self, out: &mut Field, terms: Terms, dagger: Dagger, active: Active) -> Result<()> {
        let wraps = self.parameters.boundaries.map(Boundary::wrap);
        let (anisotropic, combination) = (self.parameters.spatial_hop != 1.0, self.combination(&terms));
        let hop = WilsonHop { compression: self.links.compression(), wraps, dagger, anisotropic, combination };
        self.launch(hop.kernel(), Some(&self.links), out, terms, dagger, active)
    }

    /// Computes the terms with ψ as it is.
    pub(crate) fn launch_local(&self, out: &mut Field, terms: Terms, dagger: Dagger, active: Active) -> Result<()> {
        match &self.walls {
            Some(walls) => walls.launch(out, terms, dagger, active),
            None => self.launch(self.combination(&terms).kernel(), None, out, terms, dagger, active),
        }
    }

    fn launch(
        &self,
        kernel: Kernel,
        links: Option<&Field>,
        out: &mut Field,
        terms: Terms,
        dagger: Dagger,
        active: Active,
    ) -> Result<()> {
        terms.psi.require_kind(self.kind())?;
        let mut weights = [terms.weight, 0.0, 0.0];
        let mut inputs: Vec<&Field> = links.into_iter().collect();
        for (index, &(weight, field)) in [(terms.weight, terms.psi)].iter().chain(terms.operands).enumerate() {
            field.require_columns(out.columns())?;
            weights[index] = weight;
            inputs.push(field);
        }
        let clover = self.clover.iter().filter(|_| terms.placement != Placement::Nowhere);
        inputs.extend(clover.flat_map(|clover| [&*clover.term, &*clover.inverse]));
        let constants = self.constants(weights, dagger);
        let launch = Launch::new(kernel).constants(&constants).scalars(active.scalars()).backward(terms.backward);
        launch.chain(terms.chain).precision(terms.psi.format().precision()).run(&inputs, &mut [out])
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
        self.apply_where(out.as_output(), x, dagger, active)
    }
}
