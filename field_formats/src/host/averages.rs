//! The plaquette and the link trace, summed over the sites of a box.

use super::{HostGauge, Link, halo::Halo, sum::Sum};
use fearless_simd::{Level, dispatch, f64x4, prelude::*};
use rayon::prelude::*;
use std::ops::Range;

/// The sum over sites of the mean `Re tr / 3` of their six plaquettes.
pub fn plaquettes(gauge: &HostGauge, halo: &Halo) -> Sum {
    let level = Level::new();
    in_chunks(gauge, |sites| dispatch!(level, simd => plaquettes_at(simd, gauge, halo, sites)))
}

/// The sum over sites of the mean `Re tr / 3` of their four links.
pub fn link_traces(gauge: &HostGauge) -> Sum {
    let trace = |link: &Link| link[0][0].re + link[1][1].re + link[2][2].re;
    let mean = |site: &[Link; 4]| Sum::from(site.iter().map(trace).sum::<f64>() / 12.0);
    in_chunks(gauge, |sites| gauge.links[sites].iter().map(mean).sum())
}

/// Fixed chunks in a fixed order keep even the rounding of huge terms independent of the threads.
fn in_chunks(gauge: &HostGauge, sum_over: impl Fn(Range<usize>) -> Sum + Sync) -> Sum {
    const CHUNK: usize = 1024;
    let volume = gauge.links.len();
    let starts = (0..volume).into_par_iter().step_by(CHUNK);
    let sums: Vec<Sum> = starts.map(|start| sum_over(start..volume.min(start + CHUNK))).collect();
    sums.into_iter().sum()
}

#[inline(always)]
fn plaquettes_at<S: Simd>(simd: S, gauge: &HostGauge, halo: &Halo, sites: Range<usize>) -> Sum {
    let mut sum = Sum::default();
    for index in sites {
        let (site, here) = (gauge.dims.coordinates(index), &gauge.links[index]);
        let ahead = |axis| halo.ahead(gauge, site, axis);
        let ahead = [ahead(0), ahead(1), ahead(2), ahead(3)];
        let mut traces = f64x4::splat(simd, 0.0);
        for (mu, nu) in [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)] {
            let (mu_first, nu_first) =
                (product(simd, &here[mu], &ahead[mu][nu]), product(simd, &here[nu], &ahead[nu][mu]));
            for ([a_re, a_im], [b_re, b_im]) in mu_first.into_iter().zip(nu_first) {
                traces += a_re * b_re + a_im * b_im;
            }
        }
        sum = sum + Sum::from(traces.iter().sum::<f64>() / 18.0);
    }
    sum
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
