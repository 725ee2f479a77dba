//! Eight-real links come back accurately from every format, wherever they lie in SU(3).

use crate::{for_each_format, narrow, widen};
use fearless_simd::{Level, dispatch};
use num_complex::Complex64;
use proptest::{
    prelude::RngExt,
    test_runner::{RngAlgorithm, TestRng},
};
use quarkstream_field_formats::{
    complex::Complex,
    compression::{Matrix, Rows8},
    format::{Format, Rounding},
    lane::{Lane, Lanes, Precision, Real},
    unroll,
};
use rayon::prelude::*;
use std::{array::from_fn, f64::consts::TAU};

const LANES: usize = 8;
const ZERO: Complex64 = Complex64::ZERO;

type Link = [[Complex64; 3]; 3];

fn rng(seed: u64) -> TestRng {
    TestRng::from_seed(
        RngAlgorithm::XorShift,
        bytemuck::bytes_of(&[seed + 1, !seed].map(|s| s.wrapping_mul(u64::MAX / 7))),
    )
}

/// Normal and complex, by Marsaglia's polar method.
fn gaussian(rng: &mut TestRng) -> Complex64 {
    loop {
        let point = Complex64::new(rng.random_range(-1.0..1.0), rng.random_range(-1.0..1.0));
        if point.norm_sqr() < 1.0 {
            return point * (-point.norm_sqr().ln() / point.norm_sqr()).sqrt();
        }
    }
}

/// The SU(3) matrix that Gram–Schmidt makes of two rows.
fn unitarise([a, mut b]: [[Complex64; 3]; 2]) -> Link {
    let normalise = |row: [Complex64; 3]| {
        let length = row.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt();
        row.map(|entry| entry / length)
    };
    let a = normalise(a);
    // Once is not enough when the rows are nearly parallel.
    for _ in 0..2 {
        let overlap: Complex64 = (0..3).map(|k| a[k].conj() * b[k]).sum();
        b = from_fn(|k| b[k] - overlap * a[k]);
    }
    let b = normalise(b);
    [a, b, from_fn(|k| (a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3]).conj())]
}

fn nearby(link: &Link, distance: f64, rng: &mut TestRng) -> Link {
    unitarise(from_fn(|row| link[row].map(|entry| entry + distance * gaussian(rng))))
}

/// Permutations times twelfth roots of unity. These include the unit link, the centre, diagonal links, signed
/// permutations, and ties between the hemispheres of both spheres.
fn monomial_links() -> Vec<Link> {
    let root = |n: usize| match n % 3 {
        0 => Complex64::I.powu(n as u32 / 3),
        _ => Complex64::cis(TAU * n as f64 / 12.0),
    };
    let row = |column, n| from_fn(|k| if k == column { root(n) } else { ZERO });
    let columns = [(0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1)];
    columns.iter().flat_map(|&(i, j)| (0..144).map(move |n| unitarise([row(i, n / 12), row(j, n % 12)]))).collect()
}

fn in_lanes(links: &[Link]) -> Matrix<Lanes<f64, LANES>> {
    from_fn(|row| {
        from_fn(|column| {
            let entries: [_; LANES] = from_fn(|lane| links[lane % links.len()][row][column]);
            Complex { re: Lanes(entries.map(|entry| entry.re)), im: Lanes(entries.map(|entry| entry.im)) }
        })
    })
}

/// The largest error in a real or imaginary part, after storing `reals` as `F` stores links.
#[inline(always)]
fn error_through<F: Format>(reals: &[Lanes<f64, LANES>; 8], link: &Matrix<Lanes<f64, LANES>>) -> f64 {
    type Stored<F> = <<F as Format>::Links as Format>::Real;
    let mut stored = unroll!(k in [0, 1, 2, 3, 4, 5, 6, 7] => narrow::<Stored<F>, LANES>(reals[k]));
    let words = &mut [Lanes([0; LANES]); 16][..F::Links::words(8)];
    F::Links::encode(&stored, words, &mut Rounding::nearest());
    F::Links::decode(words, &mut stored);

    let mut worst = Lanes([0.0; LANES]);
    for (back, entry) in Rows8::expand(&stored).as_flattened().iter().zip(link.as_flattened()) {
        worst = worst.max((widen::<Stored<F>, LANES>(back.re) - entry.re).abs());
        worst = worst.max((widen::<Stored<F>, LANES>(back.im) - entry.im).abs());
    }
    worst.0.into_iter().max_by(f64::total_cmp).unwrap()
}

fn worse(a: [f64; 10], b: [f64; 10]) -> [f64; 10] {
    from_fn(|format| std::cmp::max_by(a[format], b[format], f64::total_cmp))
}

/// The worst error in each format.
fn worst_errors(links: &[Link]) -> [f64; 10] {
    #[inline(always)]
    fn errors(link: &Matrix<Lanes<f64, LANES>>) -> [f64; 10] {
        let reals = Rows8::compress(link);
        assert!(reals.iter().flat_map(|real| real.0).all(|real| real.abs() <= 1.0));
        for_each_format!(error_through(&reals, link))
    }
    // Without the dispatch, every multiply-add is a call into the C library.
    let level = Level::new();
    links.chunks(LANES).map(in_lanes).map(|link| dispatch!(level, _simd => errors(&link))).fold([0.0; 10], worse)
}

fn assert_accurate(errors: [f64; 10]) {
    fn bound<F: Format>() -> (&'static str, f64) {
        let arithmetic = match F::Real::PRECISION {
            Precision::F32 => f64::from(f32::EPSILON),
            Precision::F64 => f64::EPSILON,
        };
        (F::NAME, 8.0 * F::EPSILON + 4.0 * arithmetic)
    }
    for (error, (name, bound)) in errors.into_iter().zip(for_each_format!(bound())) {
        assert!(error <= bound, "{name}: {error:e} exceeds {bound:e}");
    }
}

#[test]
fn ten_million_random_links_are_accurate() {
    let batch = |seed| {
        let mut rng = rng(seed);
        worst_errors(&(0..10_000).map(|_| nearby(&[[ZERO; 3]; 3], 1.0, &mut rng)).collect::<Vec<_>>())
    };
    assert_accurate((0..1000).into_par_iter().map(batch).reduce(|| [0.0; 10], worse));
}

#[test]
fn special_links_and_their_neighbours_are_accurate() {
    let (mut links, mut rng) = (monomial_links(), rng(0));
    for link in monomial_links() {
        links.extend((0..16 * 12).map(|n| nearby(&link, 0.1f64.powi(1 + n % 12), &mut rng)));
    }
    assert_accurate(worst_errors(&links));
}

#[test]
fn links_between_two_hemispheres_are_accurate() {
    let mut rng = rng(1);
    let mut tied = |height| {
        let mut rows: [[Complex64; 3]; 2] = from_fn(|_| from_fn(|_| gaussian(&mut rng)));
        rows[0][0].re = height;
        unitarise(rows)
    };
    let links: Vec<_> = [0.0, -0.0, 1e-17, -1e-17].into_iter().cycle().take(100_000).map(&mut tied).collect();
    assert_accurate(worst_errors(&links));
}

#[test]
fn the_unit_link_is_exact_in_floating_point() {
    let [double, float4, float2, _, _, _, _, half, bfloat, _] = worst_errors(&monomial_links()[..1]);
    assert_eq!([double, float4, float2, half, bfloat], [0.0; 5]);
}

#[test]
fn other_matrices_come_back_visibly_wrong() {
    for entry in [0.0, 2.0, 1e300, f64::INFINITY, f64::NAN] {
        let link = in_lanes(&[[[Complex64::from(entry); 3]; 3]]);
        for error in for_each_format!(error_through(&Rows8::compress(&link), &link)) {
            assert!(error.is_nan() || error > 0.5);
        }
    }
}
