//! Staggered operators and their links, path by path.

use super::{Links, moved};
use crate::{
    Boundary, ColourVector, Complex64, Coordinates, Dagger, Dims, Error, HostGauge, Improvement, Link, Result,
};
use field_formats::memory;
use nalgebra::{Matrix3, Vector3};
use std::array::from_fn;

type Matrix = Matrix3<Complex64>;

fn matrix(link: &Link) -> Matrix {
    Matrix3::from_fn(|row, column| link[row][column])
}

/// The product of the links along some steps, each an axis and a sign.
fn path(gauge: &HostGauge, mut site: Coordinates, steps: impl IntoIterator<Item = (usize, isize)>) -> Matrix {
    steps.into_iter().fold(Matrix::identity(), |product, (axis, sign)| {
        let next = moved(gauge.dims(), site, axis, sign);
        let start = std::mem::replace(&mut site, next);
        product * if sign > 0 { matrix(gauge.link(start, axis)) } else { matrix(gauge.link(next, axis)).adjoint() }
    })
}

/// Every way to step aside from `mu` along distinct axes, each before those that it is the start of.
fn detours(mu: usize, so_far: Vec<(usize, isize)>) -> Vec<Vec<(usize, isize)>> {
    let free = (0..4).filter(|&axis| axis != mu && so_far.iter().all(|&(used, _)| used != axis));
    let longer = free.flat_map(|axis| [1, -1].map(|sign| [&so_far[..], &[(axis, sign)]].concat()));
    longer.flat_map(|steps| detours(mu, steps)).chain([so_far.clone()]).collect()
}

fn field(dims: Dims, link: impl Fn(Coordinates, usize) -> Matrix + Sync) -> Result<HostGauge> {
    Ok(HostGauge::from_fn(dims, |site, axis| link(site, axis).transpose().into())?)
}

/// The sum of the link, the staples of 3, 5 and 7 links, and Lepage's, with a weight for each path.
fn smeared(gauge: &HostGauge, weights: [f64; 5], finish: fn(Matrix) -> Matrix) -> Result<HostGauge> {
    let paths: [Vec<_>; 4] = from_fn(|mu| {
        let staples = detours(mu, Vec::new()).into_iter().map(|aside| (weights[aside.len()], aside));
        let lepage = (0..4).filter(|&nu| nu != mu).flat_map(|nu| [1, -1].map(|sign| (weights[4], vec![(nu, sign); 2])));
        staples.chain(lepage).collect()
    });
    field(gauge.dims(), |site, mu| {
        let term = |(weight, aside): &(f64, Vec<(usize, isize)>)| {
            let back = aside.iter().rev().map(|&(axis, sign)| (axis, -sign));
            path(gauge, site, aside.iter().copied().chain([(mu, 1)]).chain(back)).scale(*weight)
        };
        finish(paths[mu].iter().map(term).sum())
    })
}

/// The fat links of an action, and its long links if it has any.
pub fn staggered_links(gauge: &HostGauge, improvement: Improvement) -> Result<(HostGauge, Option<HostGauge>)> {
    let level = |links: &HostGauge, weights, naik: f64| {
        let long = field(links.dims(), |site, mu| path(links, site, [(mu, 1); 3]).scale(naik))?;
        Ok((smeared(links, weights, |sum| sum)?, Some(long)))
    };
    match improvement {
        Improvement::Asqtad { u0 } => {
            let weights = [(5.0 / 8.0, 0), (1.0 / 16.0, 2), (1.0 / 64.0, 4), (1.0 / 384.0, 6), (-1.0 / 16.0, 4)];
            level(gauge, weights.map(|(weight, power)| weight / u0.powi(power)), -1.0 / (24.0 * u0 * u0))
        }
        Improvement::Hisq { naik_epsilon: epsilon } => {
            let nearest_unitary = |sum: Matrix| {
                let parts = sum.svd(true, true);
                parts.u.zip(parts.v_t).map_or(sum, |(u, v)| u * v)
            };
            let projected = smeared(gauge, [1.0 / 8.0, 1.0 / 16.0, 1.0 / 64.0, 1.0 / 384.0, 0.0], nearest_unitary)?;
            level(
                &projected,
                [1.0 + epsilon / 8.0, 1.0 / 16.0, 1.0 / 64.0, 1.0 / 384.0, -1.0 / 8.0],
                -(1.0 + epsilon) / 24.0,
            )
        }
        Improvement::Naive | Improvement::Given => Ok((gauge.clone(), None)),
    }
}

/// The operator that [`crate::Staggered`] describes.
pub struct Staggered<'a> {
    dims: Dims,
    /// With the steps that they span.
    links: Vec<(isize, Links<'a>)>,
    mass: f64,
    boundaries: [Boundary; 4],
}

impl<'a> Staggered<'a> {
    /// The operator on the fat and long links that [`staggered_links`] gives.
    pub fn new((fat, long): &'a (HostGauge, Option<HostGauge>), mass: f64, boundaries: [Boundary; 4]) -> Self {
        let links = |links: &'a HostGauge| move |site, axis| *links.link(site, axis);
        Self::from_fn(fat.dims(), links(fat), long.as_ref().map(links), mass, boundaries)
    }

    /// The operator on the links `fat(site, axis)` and `long(site, axis)`, for lattices too large to keep on the host.
    pub fn from_fn(
        dims: Dims,
        fat: impl Fn(Coordinates, usize) -> Link + Sync + 'a,
        long: Option<impl Fn(Coordinates, usize) -> Link + Sync + 'a>,
        mass: f64,
        boundaries: [Boundary; 4],
    ) -> Self {
        let mut links: Vec<(isize, Links)> = vec![(1, Box::new(fat))];
        links.extend(long.map(|long| (3, Box::new(long) as Links)));
        Self { dims, links, mass, boundaries }
    }

    /// `D χ` at one site of the lattice.
    pub fn hop_at(&self, site: Coordinates, chi: impl Fn(Coordinates) -> ColourVector) -> ColourVector {
        let mut sum = Vector3::zeros();
        for (mu, (steps, links)) in (0..4).flat_map(|mu| self.links.iter().map(move |links| (mu, links))) {
            let link = |from: Coordinates| {
                let wraps = (from[mu] + *steps as usize) / self.dims.extents()[mu];
                matrix(&links(from, mu)) * self.boundaries[mu].phase().powu(wraps as u32)
            };
            let (ahead, behind) = (moved(self.dims, site, mu, *steps), moved(self.dims, site, mu, -steps));
            let eta = if site[..mu].iter().sum::<usize>() % 2 == 0 { 1.0 } else { -1.0 };
            sum += (link(site) * Vector3::from(chi(ahead)) - link(behind).adjoint() * Vector3::from(chi(behind)))
                .scale(eta);
        }
        sum.into()
    }

    /// `(m² − D² / 4) χ` at one site.
    pub fn even_odd_at(&self, site: Coordinates, chi: impl Fn(Coordinates) -> ColourVector) -> ColourVector {
        let twice = self.hop_at(site, |site| self.hop_at(site, &chi));
        (Vector3::from(chi(site)).scale(self.mass * self.mass) - Vector3::from(twice).scale(0.25)).into()
    }

    /// `M χ` or `M† χ`.
    pub fn apply(&self, chi: &[ColourVector], dagger: Dagger) -> Result<Vec<ColourVector>> {
        let (dims, half) = (self.dims, if dagger == Dagger::Yes { -0.5 } else { 0.5 });
        Error::require(chi.len() == dims.volume(), "the length of a host field", chi.len(), "the lattice's volume")?;
        Ok(memory::collect(chi.len(), |index| {
            let hopped = self.hop_at(dims.coordinates(index), |site| chi[dims.index(site)]);
            (Vector3::from(chi[index]).scale(self.mass) + Vector3::from(hopped).scale(half)).into()
        })?)
    }
}
