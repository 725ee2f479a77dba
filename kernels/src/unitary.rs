//! Projecting matrices to U(3) and SU(3), without branches.

use crate::matrix;
use field_formats::{complex::Complex, compression::Matrix, lane::Lane, unroll};

/// `X (X†X)^(−1/2)`, the nearest matrix in U(3).
///
/// This is Newton's iteration `X ← X + X†⁻¹` with both terms scaled to one length, which settles within ten steps from
/// any condition. The inverse enters as the cofactors and the determinant's phase, so nothing is divided by the
/// determinant, and a singular X gets one of the unitary matrices that are nearest to it.
#[inline(always)]
pub fn nearest_unitary<L: Lane>(mut x: Matrix<L>) -> Matrix<L> {
    let zero = x[0][0].re.literal(0.0);
    for step in 0..10 {
        x = normalised(&x);
        if step == 0 {
            // The cofactors of a matrix of rank one are only rounding. A nudge decides its other two directions.
            let nudge = length(&cofactors(&x)).if_less(zero.literal(1e-9), zero.literal(1e-6), zero);
            unroll!(i in [0, 1, 2] => x[i][i].re = x[i][i].re + nudge);
        }
        let cofactors = normalised(&cofactors(&x));
        let inverse = unroll!(row in [0, 1, 2] => unroll!(column in [0, 1, 2] => cofactors[row][column].conj()));
        x = matrix::scale_add(&times(&inverse, determinant_phase(&x, &cofactors)), zero.literal(1.0), x);
    }
    times(&normalised(&x), Complex { re: zero.literal(3f64.sqrt()), im: zero })
}

/// A unitary matrix over the cube root of its determinant that is nearest to 1, and that root.
#[inline(always)]
pub fn split_phase<L: Lane>(u: &Matrix<L>) -> (Matrix<L>, Complex<L>) {
    let root = cube_root(determinant_phase(u, &cofactors(u)));
    (times(u, root.conj()), root)
}

#[inline(always)]
pub(crate) fn times<L: Lane>(a: &Matrix<L>, factor: Complex<L>) -> Matrix<L> {
    unroll!(row in [0, 1, 2] => unroll!(column in [0, 1, 2] => a[row][column] * factor))
}

#[inline(always)]
fn length<L: Lane>(a: &Matrix<L>) -> L {
    let mut sum = a[0][0].re.literal(0.0);
    for entry in a.as_flattened() {
        sum = sum + entry.norm_sqr();
    }
    sum.sqrt()
}

/// The matrix over its length. Zero stays zero.
#[inline(always)]
fn normalised<L: Lane>(a: &Matrix<L>) -> Matrix<L> {
    let length = length(a);
    matrix::scale_add(a, length.literal(1.0) / length.max(length.literal(1e-150)), matrix::zero(length))
}

#[inline(always)]
fn cofactors<L: Lane>(a: &Matrix<L>) -> Matrix<L> {
    unroll!(row in [0, 1, 2] => unroll!(column in [0, 1, 2] => {
        let (i, j, k, l) = ((row + 1) % 3, (row + 2) % 3, (column + 1) % 3, (column + 2) % 3);
        a[i][k].mul_add(a[j][l], -a[i][l] * a[j][k])
    }))
}

/// The number over its modulus, or 1 if it has next to none.
#[inline(always)]
fn phase<L: Lane>(z: Complex<L>) -> Complex<L> {
    let (modulus, least) = (z.norm_sqr().sqrt(), z.re.literal(1e-150));
    let unit = z.scale(least.literal(1.0) / modulus.max(least));
    Complex {
        re: modulus.if_less(least, least.literal(1.0), unit.re),
        im: modulus.if_less(least, least.literal(0.0), unit.im),
    }
}

/// From a matrix and a positive multiple of its cofactors. The cofactors of those are the matrix times its determinant,
/// and unlike an expansion along a row they keep their digits when two singular values are small.
#[inline(always)]
fn determinant_phase<L: Lane>(a: &Matrix<L>, first: &Matrix<L>) -> Complex<L> {
    let (second, mut sum) = (cofactors(first), matrix::zero::<L, 1>(a[0][0].re)[0][0]);
    for (row, column) in matrix::entries::<3>() {
        sum = a[row][column].conj().mul_add(second[row][column], sum);
    }
    phase(sum)
}

/// The cube root of a phase that is within 60° of 1. The start is within 30° of it, and each step cubes the error.
#[inline(always)]
fn cube_root<L: Lane>(z: Complex<L>) -> Complex<L> {
    let (zero, one) = (z.re.literal(0.0), z.re.literal(1.0));
    let mut root = phase(Complex { re: one, im: z.re.if_less(zero, z.im.if_less(zero, -one, one), zero) });
    for _ in 0..5 {
        let error = z * (root * root * root).conj();
        root = phase(root * Complex { re: error.re + one + one, im: error.im });
    }
    root
}
