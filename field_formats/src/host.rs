//! Fields as plain f64 arrays in lexicographic site order: what files hold and what devices exchange.

use crate::{
    geometry::{Coordinates, Dims, Step},
    memory::{self, OutOfMemory},
};
use fearless_simd::{Level, dispatch, f64x4, prelude::*};
use num_complex::Complex64;
use rayon::prelude::*;
use std::ops::Range;

/// A 3×3 colour matrix, indexed `[row][column]`.
pub type Link = [[Complex64; 3]; 3];

/// A Dirac spinor in the DeGrand–Rossi basis, indexed `[spin][colour]`.
pub type Spinor = [[Complex64; 3]; 4];

/// A gauge field on the host. `U_μ(x)` joins `x` to `x + μ`, and carries no boundary sign.
#[derive(Clone, Debug, PartialEq)]
pub struct HostGauge {
    dims: Dims,
    links: Vec<[Link; 4]>,
}

impl HostGauge {
    /// The field whose link at a site along an axis is `link(site, axis)`.
    pub fn from_fn(dims: Dims, link: impl Fn(Coordinates, usize) -> Link + Sync) -> Result<Self, OutOfMemory> {
        let links = memory::collect(dims.volume(), |index| {
            let site = dims.coordinates(index);
            std::array::from_fn(|axis| link(site, axis))
        })?;
        Ok(Self { dims, links })
    }

    /// The field whose links are all the zero matrix, to be filled through [`Self::links_mut`].
    pub fn zeroed(dims: Dims) -> Result<Self, OutOfMemory> {
        Ok(Self { dims, links: memory::zeroed(dims.volume())? })
    }

    /// The extents.
    pub fn dims(&self) -> Dims {
        self.dims
    }

    /// The link from `site` along `axis`.
    pub fn link(&self, site: Coordinates, axis: usize) -> &Link {
        &self.links[self.dims.index(site)][axis]
    }

    /// Each site's links along x, y, z and t, in lexicographic order.
    pub fn links(&self) -> &[[Link; 4]] {
        &self.links
    }

    /// Like [`Self::links`], to change them.
    pub fn links_mut(&mut self) -> &mut [[Link; 4]] {
        &mut self.links
    }

    /// The average of `Re tr[U_μ(x) U_ν(x+μ) U_μ(x+ν)† U_ν(x)†] / 3` over all sites and the six planes, with
    /// periodic neighbours. Unit links give 1. The bits do not depend on the number of threads.
    pub fn plaquette(&self) -> f64 {
        let level = Level::new();
        self.site_average(|sites| dispatch!(level, simd => self.plaquette_sum(simd, sites))) / 18.0
    }

    /// The average of `Re tr U / 3` over all links. The bits do not depend on the number of threads.
    pub fn link_trace(&self) -> f64 {
        let trace = |link: &Link| link[0][0].re + link[1][1].re + link[2][2].re;
        self.site_average(|sites| self.links[sites].as_flattened().iter().map(trace).sum()) / 12.0
    }

    /// Sums fixed chunks in a fixed order, so that rounding does not depend on how threads share the work.
    fn site_average(&self, sum_over: impl Fn(Range<usize>) -> f64 + Sync) -> f64 {
        const CHUNK: usize = 1024;
        let volume = self.links.len();
        let starts = (0..volume).into_par_iter().step_by(CHUNK);
        let sums: Vec<f64> = starts.map(|start| sum_over(start..volume.min(start + CHUNK))).collect();
        sums.iter().sum::<f64>() / volume as f64
    }

    /// `Re tr` of the six plaquettes at each of `sites`, added up.
    #[inline(always)]
    fn plaquette_sum<S: Simd>(&self, simd: S, sites: Range<usize>) -> f64 {
        let mut sum = f64x4::splat(simd, 0.0);
        for index in sites {
            let (site, here) = (self.dims.coordinates(index), &self.links[index]);
            let ahead = |axis| &self.links[self.dims.index(self.dims.neighbour(site, Step::forward(axis)))];
            let ahead = [ahead(0), ahead(1), ahead(2), ahead(3)];
            for (mu, nu) in [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)] {
                let (mu_first, nu_first) =
                    (product(simd, &here[mu], &ahead[mu][nu]), product(simd, &here[nu], &ahead[nu][mu]));
                let mut trace = f64x4::splat(simd, 0.0);
                for ([a_re, a_im], [b_re, b_im]) in mu_first.into_iter().zip(nu_first) {
                    trace += a_re * b_re + a_im * b_im;
                }
                sum += trace;
            }
        }
        sum.iter().sum()
    }
}

/// The rows of `a b`, each as its real and imaginary parts in the first three lanes of two vectors.
#[inline(always)]
fn product<S: Simd>(simd: S, a: &Link, b: &Link) -> [[f64x4<S>; 2]; 3] {
    let mut rows = [[f64x4::splat(simd, 0.0); 2]; 3];
    for (inner, [x, y, z]) in b.iter().enumerate() {
        let b_re: f64x4<S> = [x.re, y.re, z.re, 0.0].simd_into(simd);
        let b_im: f64x4<S> = [x.im, y.im, z.im, 0.0].simd_into(simd);
        for ([re, im], a_row) in rows.iter_mut().zip(a) {
            *re += b_re * a_row[inner].re - b_im * a_row[inner].im;
            *im += b_im * a_row[inner].re + b_re * a_row[inner].im;
        }
    }
    rows
}
