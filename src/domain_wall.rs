//! Shamir and Möbius domain-wall quarks.

use crate::{
    Active, Boundary, Compression, Dagger, Double2, Error, EvenOdd, Field, FormatChoice, GaugeField, LinearOperator,
    Mass, Result, Scratch, Sites, SpinorField, Vector, Wilson, WilsonParameters, device::Launch, wilson::Terms,
};
use kernels::{Kind, Shape, fifth::MixLayers};
use nalgebra::DMatrix;

/// Beyond this condition number, the inverse along the fifth dimension has lost half its digits.
const WORST_CONDITION: f64 = 1e8;

/// The parameters of [`DomainWall`], which gives the formula.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DomainWallParameters {
    /// m.
    pub mass: f64,
    /// The height of the walls.
    pub m5: f64,
    /// `[b_s, c_s]` for each layer. There is an even number of them, up to 128.
    pub coefficients: Vec<[f64; 2]>,
    /// Along x, y, z and t. None may be open.
    pub boundaries: [Boundary; 4],
    /// The weight w of the hops in space.
    pub spatial_hop: f64,
}

impl DomainWallParameters {
    /// With [`Boundary::DEFAULT`]. Shamir's coefficients are `vec![[1.0, 0.0]; ls]`.
    pub fn new(mass: f64, m5: f64, coefficients: Vec<[f64; 2]>) -> Self {
        Self { mass, m5, coefficients, boundaries: Boundary::DEFAULT, spatial_hop: 1.0 }
    }

    /// Those of `D_W`.
    pub fn wilson(&self) -> WilsonParameters {
        WilsonParameters {
            boundaries: self.boundaries,
            spatial_hop: self.spatial_hop,
            ..WilsonParameters::new(Mass::Bare(-self.m5))
        }
    }

    /// Fails on a parameter that is out of range, or that makes the operator singular within a site.
    pub fn validate(&self) -> Result<()> {
        let layers = self.coefficients.len();
        let fits = layers.is_multiple_of(2) && (2..=MixLayers::MAX_LAYERS).contains(&layers);
        Error::require(fits, "the length of the fifth dimension", layers, "even, and from 2 to 128")?;
        Error::require(self.mass.abs() <= 10.0, "the mass", self.mass, "a number from -10 to 10")?;
        Error::require((0.0..4.0).contains(&self.m5), "m5", self.m5, "at least 0 and below 4")?;
        for &value in self.coefficients.as_flattened() {
            Error::require(value.abs() <= 1e3, "a coefficient b5 or c5", value, "a number from -1000 to 1000")?;
        }
        Boundary::require_closed(self.boundaries)?;
        Error::require(self.wilson().diagonal() > 1e-3, "1 + 3w - m5", self.wilson().diagonal(), "positive")?;
        self.wilson().validate()?;
        self.matrices().map(drop)
    }

    /// G, B and B⁻¹, each for the chiralities + and −.
    fn matrices(&self) -> Result<[[DMatrix<f64>; 2]; 3]> {
        let (layers, diagonal) = (self.coefficients.len(), self.wilson().diagonal());
        let k = [(layers - 1, 0), (1, layers - 1)].map(|(ahead, wall)| {
            let weight = |s| if s == wall { -self.mass } else { 1.0 };
            DMatrix::from_fn(layers, layers, |s, r| if r == (s + ahead) % layers { weight(s) } else { 0.0 })
        });
        let weighted = |k: &DMatrix<f64>| {
            DMatrix::from_fn(layers, layers, |s, r| {
                self.coefficients[s][0] * f64::from(s == r) + self.coefficients[s][1] * k[(s, r)]
            })
        };
        let g = k.each_ref().map(weighted);
        let b = [0, 1].map(|i| &g[i] * diagonal + DMatrix::identity(layers, layers) - &k[i]);
        let invert =
            |b: &DMatrix<f64>| b.clone().try_inverse().filter(|inverse| inverse.amax() * b.amax() < WORST_CONDITION);
        let [Some(plus), Some(minus)] = b.each_ref().map(invert) else {
            return Err(Error::Parameter {
                name: "the operator within a site",
                value: "singular".into(),
                requirement: "invertible; check b5, c5, m5 and the mass",
            });
        };
        Ok([g, b, [plus, minus]])
    }
}

/// A matrix over the layers for each chirality, and its adjoint.
#[derive(Clone, Debug)]
pub(crate) struct Mixing {
    pub layers: usize,
    programs: [MixLayers; 2],
}

impl Mixing {
    fn new(matrices: &[DMatrix<f64>; 2]) -> Self {
        let (layers, entry) = (matrices[0].nrows(), |s, r| matrices.each_ref().map(|matrix| matrix[(s, r)]));
        Self { layers, programs: [MixLayers::new(layers, entry), MixLayers::new(layers, |s, r| entry(r, s))] }
    }

    /// `P₊` or `P₋`, for fields of one layer.
    fn chirality(plus: bool) -> Self {
        Self::new(&[plus, !plus].map(|kept| DMatrix::from_element(1, 1, f64::from(kept))))
    }

    /// Computes the terms with this matrix on ψ.
    pub fn launch(&self, out: &mut Field, terms: Terms, dagger: Dagger, active: Active) -> Result<()> {
        let (mut program, mut weights, mut inputs) =
            (self.programs[dagger as usize].clone(), vec![terms.weight], vec![terms.psi]);
        program.operands = terms.operands.len();
        for &(weight, operand) in terms.operands {
            weights.push(weight);
            inputs.push(operand);
        }
        let launch = Launch::new(program.kernel()).constants(&weights).scalars(active.scalars()).chain(terms.chain);
        launch.precision(terms.psi.format().precision()).run(&inputs, &mut [out])
    }
}

/// A domain-wall operator in Grid's normalisation, on fields of [`Kind::Layers`]:
///
/// ```text
/// (M ψ)_s = (b_s D_W + 1) ψ_s + (c_s D_W − 1) (P₊ ψ_{s−1} + P₋ ψ_{s+1})
/// ```
///
/// `D_W` is the [`Wilson`] operator at the mass −m5, and `P± = (1 ± γ₅) / 2`. Beyond the walls, `ψ_{−1} = −m ψ_{Ls−1}`
/// and `ψ_Ls = −m ψ_0`. Collecting the terms without and with a hop gives `M = B − D G / 2`, where B and G mix only
/// the layers at a site.
#[derive(Clone, Debug)]
pub struct DomainWall {
    /// `D_W`, with `G B⁻¹` in the place of the inverse of its site term.
    pub(crate) wilson: Wilson,
    pub(crate) b_inverse: Mixing,
    pub(crate) g: Mixing,
    pub(crate) b: Mixing,
    parameters: DomainWallParameters,
}

impl DomainWall {
    /// It reads the links in the form that they were given.
    pub fn new<F: FormatChoice, C: Copy + Into<Compression>>(
        gauge: &GaugeField<F, C>,
        parameters: DomainWallParameters,
    ) -> Result<Self> {
        parameters.validate()?;
        let ([g, b, inverse], wilson) =
            (parameters.matrices()?, Wilson::with_parameters(gauge, parameters.wilson()).build()?);
        let after_hop = [0, 1].map(|i| &g[i] * &inverse[i] * wilson.parameters().diagonal());
        let [g, b, b_inverse, after_hop] = [g, b, inverse, after_hop].each_ref().map(Mixing::new);
        Ok(Self { wilson: wilson.with_walls(Some(after_hop)), b_inverse, g, b, parameters })
    }

    /// The parameters.
    pub fn parameters(&self) -> &DomainWallParameters {
        &self.parameters
    }

    /// What a column that this acts on holds.
    pub fn kind(&self) -> Kind {
        self.wilson.kind()
    }

    /// `out = M ψ` or `M† ψ`, on the sites of `out`. `psi` must cover all sites.
    pub fn apply<F: FormatChoice>(&self, out: &mut SpinorField<F>, psi: &SpinorField<F>, dagger: Dagger) -> Result<()> {
        self.apply_where(out.as_output(), psi, dagger, Active::ALL, &mut Scratch::default())
    }

    /// `out = D ψ` or `D† ψ` in each layer, on the sites of `out`. `psi` must cover their neighbours.
    pub fn hop<F: FormatChoice>(&self, out: &mut SpinorField<F>, psi: &SpinorField<F>, dagger: Dagger) -> Result<()> {
        self.wilson.hop(out, psi, dagger)
    }

    /// `1 − ¼ T D T D` with `T = G B⁻¹`: the operator that is left for `G ψ` on one parity, when the other is
    /// eliminated. A GPU applies T in the kernel of the hop before it, if the lattice is not split and the layers of
    /// 32 sites fit in 48 KiB.
    pub fn even_odd(&self) -> EvenOdd {
        self.wilson.even_odd()
    }

    pub(crate) fn apply_where(
        &self,
        out: &mut Field,
        psi: &Field,
        dagger: Dagger,
        active: Active,
        scratch: &mut Scratch,
    ) -> Result<()> {
        psi.require_kind(self.kind())?;
        psi.require_columns(out.columns())?;
        let neighbours = if let [parity] = out.sites().parities() { parity.other().into() } else { Sites::All };
        let mut local = scratch.take(psi, out.sites())?;
        let mut first = scratch.take(psi, if dagger == Dagger::Yes { out.sites() } else { neighbours })?;
        self.b.launch(local.as_output(), Terms::of(psi), dagger, active)?;
        if dagger == Dagger::Yes {
            self.wilson.launch_hop(first.as_output(), Terms::of(psi), dagger, active)?;
            self.g.launch(
                out,
                Terms { weight: -0.5, operands: &[(1.0, &local)], ..Terms::of(&first) },
                dagger,
                active,
            )?;
        } else {
            self.g.launch(first.as_output(), Terms::of(psi), dagger, active)?;
            self.wilson.launch_hop(
                out,
                Terms { weight: -0.5, operands: &[(1.0, &local)], ..Terms::of(&first) },
                dagger,
                active,
            )?;
        }
        [local, first].into_iter().for_each(|field| scratch.give(field));
        Ok(())
    }

    /// The source for a physical one q: `(1 − c_s D_W) P₊ q` in the first layer, and likewise `P₋ q` in the last.
    pub fn source(&self, q: &SpinorField) -> Result<SpinorField> {
        q.require_kind(Kind::Spinor)?;
        q.require_sites(Sites::All)?;
        let (layers, plain) = (self.kind().layers(), self.wilson.clone().with_walls(None));
        let mut source = SpinorField::with_shape(q, Sites::All, Shape { kind: self.kind(), ..q.shape() })?;
        let (mut chiral, mut wall) = (q.zeros_like(Double2)?, q.zeros_like(Double2)?);
        for layer in [0, layers - 1] {
            let c = self.parameters.coefficients[layer][1];
            Mixing::chirality(layer == 0).launch(chiral.as_output(), Terms::of(q), Dagger::No, Active::ALL)?;
            plain.hop_axpy(
                &mut wall,
                (1.0 - c * plain.parameters().diagonal(), &chiral),
                (0.5 * c, &chiral),
                Dagger::No,
            )?;
            (0..q.columns()).try_for_each(|i| source.as_output().copy_planes(i * layers + layer, &wall, i..i + 1))?;
        }
        Ok(source)
    }

    /// The physical quark in a solution: `P₋ ψ_0 + P₊ ψ_{Ls−1}`.
    pub fn physical(&self, psi: &SpinorField) -> Result<SpinorField> {
        self.across(psi, 0)
    }

    /// The quark at the midpoint, `P₋ ψ_{Ls/2} + P₊ ψ_{Ls/2−1}`, whose correlator gives the residual mass.
    pub fn midpoint(&self, psi: &SpinorField) -> Result<SpinorField> {
        self.across(psi, self.kind().layers() / 2)
    }

    /// `P₋` of a layer, plus `P₊` of the one before it.
    fn across(&self, psi: &SpinorField, layer: usize) -> Result<SpinorField> {
        psi.require_kind(self.kind())?;
        let (layers, spinors) = (self.kind().layers(), || {
            SpinorField::with_shape(psi, psi.sites(), Shape { kind: Kind::Spinor, ..psi.shape() })
        });
        let (mut one, mut sum): (SpinorField, SpinorField) = (spinors()?, spinors()?);
        for (plus, layer) in [(false, layer), (true, (layer + layers - 1) % layers)] {
            (0..psi.columns())
                .try_for_each(|i| one.as_output().copy_planes(i, psi, i * layers + layer..i * layers + layer + 1))?;
            let before = std::mem::replace(&mut sum, spinors()?);
            let terms = Terms { operands: &[(1.0, &before)], ..Terms::of(&one) };
            Mixing::chirality(plus).launch(sum.as_output(), terms, Dagger::No, Active::ALL)?;
        }
        Ok(sum)
    }
}

impl LinearOperator for DomainWall {
    fn apply_to(&mut self, out: &mut Vector, x: &Vector, dagger: Dagger, active: Active) -> Result<()> {
        self.apply_where(out.as_output(), x, dagger, active, &mut Scratch::default())
    }
}
