//! The domain-wall operator, layer by layer.

use super::{Wilson, combine, from_matrix, gamma5, to_matrix};
use crate::{Complex64, Coordinates, Dagger, Dims, DomainWallParameters, Error, HostGauge, Link, Result, Spinor};
use nalgebra::{DMatrix, Matrix4};

/// The operator that [`crate::DomainWall`] describes.
pub struct DomainWall<'a> {
    wilson: Wilson<'a>,
    volume: usize,
    parameters: DomainWallParameters,
    /// `G B⁻¹`, over layer and spin.
    after_hop: DMatrix<Complex64>,
}

/// The matrix over layer and spin that gives `P₊ ψ_{s−1} + P₋ ψ_{s+1}`.
fn fifth_hop(parameters: &DomainWallParameters) -> DMatrix<Complex64> {
    let layers = parameters.coefficients.len();
    let mut k = DMatrix::zeros(4 * layers, 4 * layers);
    for (s, sign) in (0..layers as isize).flat_map(|s| [(s, 1), (s, -1)]) {
        let (from, projector) = (s - sign, (Matrix4::identity() + gamma5().scale(sign as f64)).scale(0.5));
        let weight = if (0..layers as isize).contains(&from) { 1.0 } else { -parameters.mass };
        let mut block = k.fixed_view_mut::<4, 4>(4 * s as usize, 4 * from.rem_euclid(layers as isize) as usize);
        block += projector.scale(weight);
    }
    k
}

/// `b + c K` and `1 − K`, so that `M = D_W (b + c K) + 1 − K`.
fn parts(parameters: &DomainWallParameters) -> [DMatrix<Complex64>; 2] {
    let k = fifth_hop(parameters);
    let (size, of_row) = (k.nrows(), |row: usize| parameters.coefficients[row / 4]);
    let g = DMatrix::from_fn(size, size, |row, column| {
        k[(row, column)] * of_row(row)[1] + of_row(row)[0] * f64::from(row == column)
    });
    [g, DMatrix::identity(size, size) - k]
}

/// A matrix over layer and spin, times the layers at one site.
fn mix(matrix: &DMatrix<Complex64>, layers: &[Spinor]) -> Vec<Spinor> {
    let layer =
        |s: usize| (0..layers.len()).map(|r| matrix.fixed_view::<4, 4>(4 * s, 4 * r) * to_matrix(&layers[r])).sum();
    (0..layers.len()).map(|s| from_matrix(&layer(s))).collect()
}

impl<'a> DomainWall<'a> {
    /// The operator on a host field.
    pub fn new(gauge: &'a HostGauge, parameters: DomainWallParameters) -> Self {
        Self::from_fn(gauge.dims(), |site, axis| *gauge.link(site, axis), parameters)
    }

    /// The operator on the links `link(site, axis)`, for lattices too large to keep on the host.
    pub fn from_fn(
        dims: Dims,
        link: impl Fn(Coordinates, usize) -> Link + Sync + 'a,
        parameters: DomainWallParameters,
    ) -> Self {
        let [g, rest] = parts(&parameters);
        let b = g.scale(parameters.wilson().diagonal()) + rest;
        let after_hop = b.try_inverse().map_or_else(|| g.scale(f64::NAN), |inverse| &g * inverse);
        Self { wilson: Wilson::from_fn(dims, link, parameters.wilson()), volume: dims.volume(), parameters, after_hop }
    }

    /// `D ψ` at one site, in each layer, for `psi(site, layer)`.
    pub fn hop_at(&self, site: Coordinates, psi: impl Fn(Coordinates, usize) -> Spinor) -> Vec<Spinor> {
        (0..self.parameters.coefficients.len())
            .map(|s| self.wilson.hop_at(site, |site| psi(site, s), Dagger::No))
            .collect()
    }

    /// What [`crate::DomainWall::even_odd`] gives at one site, in each layer.
    pub fn even_odd_at(&self, site: Coordinates, psi: impl Fn(Coordinates, usize) -> Spinor) -> Vec<Spinor> {
        let step = |site, psi: &dyn Fn(Coordinates, usize) -> Spinor| mix(&self.after_hop, &self.hop_at(site, psi));
        let known = std::cell::RefCell::new(std::collections::HashMap::new());
        let twice = step(site, &|site, s| known.borrow_mut().entry(site).or_insert_with(|| step(site, &psi))[s]);
        combine(1.0, &(0..twice.len()).map(|s| psi(site, s)).collect::<Vec<_>>(), -0.25, twice)
    }

    /// `M ψ` or `M† ψ`, for a field that is one layer after another.
    pub fn apply(&self, psi: &[Spinor], dagger: Dagger) -> Result<Vec<Spinor>> {
        let (volume, layers) = (self.volume, self.parameters.coefficients.len());
        Error::require(
            psi.len() == layers * volume,
            "the length of a host field",
            psi.len(),
            "the lattice's volume for each layer",
        )?;
        let local = |matrix: &DMatrix<Complex64>, psi: &[Spinor]| -> Vec<Spinor> {
            let at = |site: usize| mix(matrix, &(0..layers).map(|s| psi[s * volume + site]).collect::<Vec<_>>());
            let sites: Vec<_> = (0..volume).map(at).collect();
            (0..psi.len()).map(|index| sites[index % volume][index / volume]).collect()
        };
        let wilson = |psi: &[Spinor]| {
            Ok::<_, Error>(
                psi.chunks(volume).map(|layer| self.wilson.apply(layer, dagger)).collect::<Result<Vec<_>>>()?.concat(),
            )
        };
        let [g, rest] = parts(&self.parameters);
        Ok(match dagger {
            Dagger::No => combine(1.0, &local(&rest, psi), 1.0, wilson(&local(&g, psi))?),
            Dagger::Yes => combine(1.0, &local(&rest.adjoint(), psi), 1.0, local(&g.adjoint(), &wilson(psi)?)),
        })
    }
}
