//! The operators once more, as plainly as they can be written: dense gamma matrices, f64, one site at a time.
//!
//! This shares no arithmetic and no indexing with the kernels, so it can judge them, and a caller's code too. Fields
//! are slices in lexicographic order, in the DeGrand–Rossi basis.

use crate::{Boundary, Complex64, Coordinates, Dagger, Dims, Error, HostGauge, Link, Mass, Result, Spinor};
use field_formats::memory;
use nalgebra::{Matrix3, Matrix4, Matrix4x3, matrix};
use std::array::from_fn;

/// The DeGrand–Rossi matrices γx, γy, γz and γt.
pub fn gammas() -> [Matrix4<Complex64>; 4] {
    let (o, l, i) = (Complex64::ZERO, Complex64::ONE, Complex64::I);
    [
        matrix![o, o, o, i; o, o, i, o; o, -i, o, o; -i, o, o, o],
        matrix![o, o, o, -l; o, o, l, o; o, l, o, o; -l, o, o, o],
        matrix![o, o, i, o; o, o, o, -i; -i, o, o, o; o, i, o, o],
        matrix![o, o, l, o; o, o, o, l; l, o, o, o; o, l, o, o],
    ]
}

/// γ₅ = γx γy γz γt.
pub fn gamma5() -> Matrix4<Complex64> {
    gammas().into_iter().product()
}

/// A spinor as a matrix with a row for each spin: gamma matrices act from the left, transposed links from the right.
pub fn to_matrix(psi: &Spinor) -> Matrix4x3<Complex64> {
    Matrix4x3::from_fn(|spin, colour| psi[spin][colour])
}

/// The reverse of [`to_matrix`].
pub fn from_matrix(psi: &Matrix4x3<Complex64>) -> Spinor {
    from_fn(|spin| from_fn(|colour| psi[(spin, colour)]))
}

/// `‖got − wanted‖ / ‖wanted‖`, or NaN if the lengths differ.
pub fn relative_error(got: &[Spinor], wanted: &[Spinor]) -> f64 {
    let difference: f64 = got.iter().zip(wanted).map(|(a, b)| (to_matrix(a) - to_matrix(b)).norm_squared()).sum();
    let size: f64 = wanted.iter().map(|psi| to_matrix(psi).norm_squared()).sum();
    match () {
        _ if got.len() != wanted.len() => f64::NAN,
        _ if difference == 0.0 => 0.0,
        _ => (difference / size).sqrt(),
    }
}

/// The operator that [`crate::Wilson`] describes.
pub struct Wilson<'a> {
    dims: Dims,
    link: Box<dyn Fn(Coordinates, usize) -> Link + Sync + 'a>,
    mass: Mass,
    boundaries: [Boundary; 4],
}

impl<'a> Wilson<'a> {
    /// The operator on a host field.
    pub fn new(gauge: &'a HostGauge, mass: Mass, boundaries: [Boundary; 4]) -> Self {
        Self::from_fn(gauge.dims(), |site, axis| *gauge.link(site, axis), mass, boundaries)
    }

    /// The operator on the links `link(site, axis)`, for lattices too large to keep on the host.
    pub fn from_fn(
        dims: Dims,
        link: impl Fn(Coordinates, usize) -> Link + Sync + 'a,
        mass: Mass,
        boundaries: [Boundary; 4],
    ) -> Self {
        Self { dims, link: Box::new(link), mass, boundaries }
    }

    /// `D ψ` or `D† ψ` at one site of the lattice.
    pub fn hop_at(&self, site: Coordinates, psi: impl Fn(Coordinates) -> Spinor, dagger: Dagger) -> Spinor {
        let mut sum = Matrix4x3::zeros();
        for (mu, gamma) in gammas().into_iter().enumerate() {
            let gamma = if dagger == Dagger::Yes { -gamma } else { gamma };
            let (extent, mut ahead, mut behind) = (self.dims.extents()[mu], site, site);
            ahead[mu] = (site[mu] + 1) % extent;
            behind[mu] = (site[mu] + extent - 1) % extent;
            let (forward, backward) =
                (self.link_with_boundary(site, mu), self.link_with_boundary(behind, mu).adjoint());
            sum += (Matrix4::identity() - gamma) * to_matrix(&psi(ahead)) * forward.transpose();
            sum += (Matrix4::identity() + gamma) * to_matrix(&psi(behind)) * backward.transpose();
        }
        from_matrix(&sum)
    }

    fn link_with_boundary(&self, site: Coordinates, mu: usize) -> Matrix3<Complex64> {
        let phase = match self.boundaries[mu] {
            _ if site[mu] + 1 < self.dims.extents()[mu] => Complex64::ONE,
            Boundary::Periodic => Complex64::ONE,
            Boundary::Antiperiodic => -Complex64::ONE,
            Boundary::Twisted(angle) => Complex64::cis(angle),
        };
        let link = (self.link)(site, mu);
        Matrix3::from_fn(|row, column| link[row][column] * phase)
    }

    /// `D ψ` or `D† ψ`.
    pub fn hop(&self, psi: &[Spinor], dagger: Dagger) -> Result<Vec<Spinor>> {
        let dims = self.dims;
        Error::require(psi.len() == dims.volume(), "the length of a host field", psi.len(), "the lattice's volume")?;
        Ok(memory::collect(psi.len(), |i| self.hop_at(dims.coordinates(i), |site| psi[dims.index(site)], dagger))?)
    }

    /// `M ψ` or `M† ψ`.
    pub fn apply(&self, psi: &[Spinor], dagger: Dagger) -> Result<Vec<Spinor>> {
        Ok(combine(self.mass.diagonal(), psi, -0.5, self.hop(psi, dagger)?))
    }

    /// `(1 − κ² D D) ψ`, or its adjoint. It does not mix the parities.
    pub fn even_odd(&self, psi: &[Spinor], dagger: Dagger) -> Result<Vec<Spinor>> {
        Ok(combine(1.0, psi, -self.mass.kappa().powi(2), self.hop(&self.hop(psi, dagger)?, dagger)?))
    }
}

/// `a x + b y`.
pub fn combine(a: f64, x: &[Spinor], b: f64, mut y: Vec<Spinor>) -> Vec<Spinor> {
    for (y, x) in y.iter_mut().zip(x) {
        *y = from_matrix(&(to_matrix(x).scale(a) + to_matrix(y).scale(b)));
    }
    y
}
