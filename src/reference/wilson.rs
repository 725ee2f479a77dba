//! The Wilson-type operators.

use super::{Links, combine, from_matrix, gamma5, gammas, moved, to_matrix};
use crate::{
    Boundary, Complex64, Coordinates, Dagger, Dims, Error, HostGauge, Link, Mass, Result, Spinor, WilsonParameters,
};
use field_formats::memory;
use nalgebra::{DMatrix, DVector, Matrix2, Matrix3, Matrix4, Matrix4x3};

/// The operator that [`crate::Wilson`] describes.
pub struct Wilson<'a> {
    dims: Dims,
    link: Links<'a>,
    parameters: WilsonParameters,
}

impl<'a> Wilson<'a> {
    /// The plain Wilson operator on a host field.
    pub fn new(gauge: &'a HostGauge, mass: Mass, boundaries: [Boundary; 4]) -> Self {
        Self::with_parameters(gauge, WilsonParameters { boundaries, ..WilsonParameters::new(mass) })
    }

    /// Any Wilson-type operator on a host field.
    pub fn with_parameters(gauge: &'a HostGauge, parameters: WilsonParameters) -> Self {
        Self::from_fn(gauge.dims(), |site, axis| *gauge.link(site, axis), parameters)
    }

    /// The operator on the links `link(site, axis)`, for lattices too large to keep on the host.
    pub fn from_fn(
        dims: Dims,
        link: impl Fn(Coordinates, usize) -> Link + Sync + 'a,
        parameters: WilsonParameters,
    ) -> Self {
        Self { dims, link: Box::new(link), parameters }
    }

    fn moved(&self, site: Coordinates, mu: usize, steps: isize) -> Coordinates {
        moved(self.dims, site, mu, steps)
    }

    fn link(&self, site: Coordinates, mu: usize) -> Matrix3<Complex64> {
        let link = (self.link)(site, mu);
        Matrix3::from_fn(|row, column| link[row][column])
    }

    /// Whether a site is on the first or last slice of open boundaries.
    fn is_edge(&self, [.., t]: Coordinates) -> bool {
        matches!(self.parameters.boundaries[3], Boundary::Open(_)) && (t == 0 || t + 1 == self.dims.extents()[3])
    }

    /// The link, and all that the operator puts on it.
    fn weighted_link(&self, site: Coordinates, mu: usize) -> Matrix3<Complex64> {
        let phase = match self.parameters.boundaries[mu] {
            _ if self.is_edge(site) || self.is_edge(self.moved(site, mu, 1)) => Complex64::ZERO,
            _ if site[mu] + 1 < self.dims.extents()[mu] => Complex64::ONE,
            boundary => boundary.phase(),
        };
        self.link(site, mu) * (phase * if mu < 3 { self.parameters.spatial_hop } else { 1.0 })
    }

    /// `D ψ` or `D† ψ` at one site of the lattice.
    pub fn hop_at(&self, site: Coordinates, psi: impl Fn(Coordinates) -> Spinor, dagger: Dagger) -> Spinor {
        let mut sum = Matrix4x3::zeros();
        for (mu, gamma) in gammas().into_iter().enumerate() {
            let gamma = if dagger == Dagger::Yes { -gamma } else { gamma };
            let (ahead, behind) = (self.moved(site, mu, 1), self.moved(site, mu, -1));
            let (forward, backward) = (self.weighted_link(site, mu), self.weighted_link(behind, mu).adjoint());
            sum += (Matrix4::identity() - gamma) * to_matrix(&psi(ahead)) * forward.transpose();
            sum += (Matrix4::identity() + gamma) * to_matrix(&psi(behind)) * backward.transpose();
        }
        from_matrix(&sum)
    }

    /// `F_μν = (Q − Q†) / 8`, where Q is the sum of the four plaquettes that start and end at the site.
    pub fn field_strength(&self, x: Coordinates, mu: usize, nu: usize) -> Matrix3<Complex64> {
        let at = |along_mu, along_nu| self.moved(self.moved(x, mu, along_mu), nu, along_nu);
        let (u, v) = (|a, b| self.link(at(a, b), mu), |a, b| self.link(at(a, b), nu));
        let q = u(0, 0) * v(1, 0) * u(0, 1).adjoint() * v(0, 0).adjoint()
            + v(0, 0) * u(-1, 1).adjoint() * v(-1, 0).adjoint() * u(-1, 0)
            + u(-1, 0).adjoint() * v(-1, -1).adjoint() * u(-1, -1) * v(0, -1)
            + v(0, -1).adjoint() * u(0, -1) * v(1, -1) * u(0, 0).adjoint();
        (q - q.adjoint()).unscale(8.0)
    }

    fn flavours(&self) -> usize {
        1 + usize::from(self.parameters.epsilon.is_some())
    }

    /// A at one site, as a matrix over flavour, spin and colour, with colour running fastest.
    pub fn site_term(&self, site: Coordinates) -> DMatrix<Complex64> {
        let WilsonParameters { mass, boundaries, csw, spatial_csw, spatial_hop, mu, epsilon } = self.parameters;
        let (size, gamma) = (12 * self.flavours(), gammas());
        if self.is_edge(site) {
            return DMatrix::identity(size, size);
        }
        let improvement = match boundaries[3] {
            Boundary::Open([first, _]) if site[3] == 1 => first - 1.0,
            Boundary::Open([_, last]) if site[3] + 2 == self.dims.extents()[3] => last - 1.0,
            _ => 0.0,
        };
        let mut untwisted =
            nalgebra::SMatrix::<_, 12, 12>::identity().scale(mass.diagonal() - 3.0 + 3.0 * spatial_hop + improvement);
        for (a, b) in [(0, 1), (0, 2), (1, 2), (0, 3), (1, 3), (2, 3)] {
            let csw = if b == 3 { csw } else { spatial_csw.unwrap_or(csw) };
            if csw != 0.0 {
                untwisted -= (gamma[a] * gamma[b]).kronecker(&self.field_strength(site, a, b)).scale(csw / 2.0);
            }
        }
        let twist = gamma5().kronecker(&Matrix3::identity()) * Complex64::new(0.0, mu);
        let (tau3, tau1) = (Matrix2::new(1.0, 0.0, 0.0, -1.0), Matrix2::new(0.0, 1.0, 1.0, 0.0));
        DMatrix::from_fn(size, size, |row, column| {
            let (flavours, rest) = ((row / 12, column / 12), (row % 12, column % 12));
            untwisted[rest] * f64::from(flavours.0 == flavours.1) + twist[rest] * tau3[flavours]
                - epsilon.unwrap_or(0.0) * tau1[flavours] * f64::from(rest.0 == rest.1)
        })
    }

    fn require_length(&self, psi: &[Spinor]) -> Result<usize> {
        let fits = psi.len() == self.flavours() * self.dims.volume();
        Error::require(fits, "the length of a host field", psi.len(), "the lattice's volume for each flavour")?;
        Ok(self.dims.volume())
    }

    /// `D ψ` or `D† ψ`.
    pub fn hop(&self, psi: &[Spinor], dagger: Dagger) -> Result<Vec<Spinor>> {
        let (dims, volume) = (self.dims, self.require_length(psi)?);
        let hop =
            |i| self.hop_at(dims.coordinates(i % volume), |site| psi[i / volume * volume + dims.index(site)], dagger);
        Ok(memory::collect(psi.len(), hop)?)
    }

    /// `A ψ` or `A⁻¹ ψ` at one site, or the same with `A†`, for each flavour that there is. A singular A gives NaN.
    fn local_at(&self, site: Coordinates, psi: &[Spinor; 2], inverse: bool, dagger: Dagger) -> Vec<Spinor> {
        let a = if dagger == Dagger::Yes { self.site_term(site).adjoint() } else { self.site_term(site) };
        let x = DVector::from_column_slice(&psi.as_flattened().as_flattened()[..a.nrows()]);
        let y = if inverse { a.lu().solve(&x).unwrap_or_else(|| x.scale(f64::NAN)) } else { a * x };
        bytemuck::cast_slice(y.as_slice()).to_vec()
    }

    fn local(&self, psi: &[Spinor], inverse: bool, dagger: Dagger) -> Result<Vec<Spinor>> {
        let volume = self.require_length(psi)?;
        Ok(memory::collect(psi.len(), |i| {
            let flavours = [0, 1].map(|flavour| psi[(flavour * volume + i % volume) % psi.len()]);
            self.local_at(self.dims.coordinates(i % volume), &flavours, inverse, dagger)[i / volume]
        })?)
    }

    /// `M ψ` or `M† ψ`.
    pub fn apply(&self, psi: &[Spinor], dagger: Dagger) -> Result<Vec<Spinor>> {
        Ok(combine(1.0, &self.local(psi, false, dagger)?, -0.5, self.hop(psi, dagger)?))
    }

    /// [`Self::even_odd`] at one site, for one flavour.
    pub fn even_odd_at(&self, site: Coordinates, psi: impl Fn(Coordinates) -> Spinor) -> Spinor {
        let step = |site, psi: &dyn Fn(Coordinates) -> Spinor| {
            self.local_at(site, &[self.hop_at(site, psi, Dagger::No); 2], true, Dagger::No)[0]
        };
        combine(1.0, &[psi(site)], -0.25, vec![step(site, &|site| step(site, &psi))])[0]
    }

    /// `(1 − ¼ A⁻¹ D A⁻¹ D) ψ`, or its adjoint. It does not mix the parities.
    pub fn even_odd(&self, psi: &[Spinor], dagger: Dagger) -> Result<Vec<Spinor>> {
        let step = |psi: &[Spinor]| match dagger {
            Dagger::No => self.local(&self.hop(psi, dagger)?, true, dagger),
            Dagger::Yes => self.hop(&self.local(psi, true, dagger)?, dagger),
        };
        Ok(combine(1.0, psi, -0.25, step(&step(psi)?)?))
    }
}
