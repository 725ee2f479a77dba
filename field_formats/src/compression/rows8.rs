//! SU(3) in eight reals, with no singular point.
//!
//! The first row `a` is a point of the sphere S⁵. With `p = ±a` such that `Re p₀ ≥ 0`, the second row is
//!
//! ```text
//! b = (0, α, β) − t (1 + p₀, p₁, p₂),      t = (α p₁* + β p₂*) / (1 + p₀*),
//! ```
//!
//! a complex reflection of a point `(α, β)` of S³. Each point is stored as a sign, which picks a hemisphere, and the
//! stereographic projection of that hemisphere onto the unit ball: five reals and three. Every denominator lies in
//! [1, 2], so no link is worse conditioned than another, and any point of the two balls expands to an SU(3) matrix.

use super::{Matrix, with_third_row};
use crate::{
    complex::Complex,
    lane::{Lane, Precision},
    unroll,
};

/// Eight reals in [−1, 1]. Holds SU(3) matrices only, and not zero.
#[derive(Clone, Copy, Debug)]
pub struct Rows8;

impl Rows8 {
    /// The reals to store.
    #[inline(always)]
    pub fn compress<L: Lane>([a, b, _]: &Matrix<L>) -> [L; 8] {
        let (a_sign, [x, z1_re, z1_im, z2_re, z2_im]) = project(a[0].re, [a[0].im, a[1].re, a[1].im, a[2].re, a[2].im]);
        let (z1, z2) = (Complex { re: z1_re, im: z1_im }, Complex { re: z2_re, im: z2_im });

        // (1 + p₀, p₁, p₂) is parallel to (1 + ix, z₁, z₂), and b₀ tells how much of it was subtracted.
        let one = x.literal(1.0);
        let shift = (b[0] * Complex { re: one, im: -x }).scale(one / x.mul_add(x, one));
        let (alpha, beta) = (z1.mul_add(-shift, b[1]), z2.mul_add(-shift, b[2]));
        let (b_sign, [y0, y1, y2]) = project(alpha.re, [alpha.im, beta.re, beta.im]);

        [x, z1_re, z1_im, z2_re, hide_sign(z2_im, a_sign), y0, y1, hide_sign(y2, b_sign)]
    }

    /// The link that the reals stand for, with no division and no square root.
    #[inline(always)]
    pub fn expand<L: Lane>(reals: &[L; 8]) -> Matrix<L> {
        let [x, z1_re, z1_im, z2_re, signed_z2_im, y0, y1, signed_y2] = *reals;
        let (z1, z2) = (Complex { re: z1_re, im: z1_im }, Complex { re: z2_re, im: without_sign(signed_z2_im) });
        let y = Complex { re: y1, im: without_sign(signed_y2) };
        let one = x.literal(1.0);

        let one_plus_x_sqr = x.mul_add(x, one);
        let (a0_re, a_scale) = lift(add_norm_sqr(z2, add_norm_sqr(z1, one_plus_x_sqr)), signed_z2_im);
        let a = [Complex { re: a0_re, im: x * a_scale }, z1.scale(a_scale), z2.scale(a_scale)];

        let (alpha_re, b_scale) = lift(add_norm_sqr(y, y0.mul_add(y0, one)), signed_y2);
        let (alpha, beta) = (Complex { re: alpha_re, im: y0 * b_scale }, y.scale(b_scale));

        // b = (0, α, β) + shift · (1 + ix, z₁, z₂).
        let overlap = alpha.mul_add(z1.conj(), beta * z2.conj());
        let shift = times_one_plus_i(overlap, x).scale(-a_scale.abs() * reciprocal(one_plus_x_sqr));
        with_third_row(a, [times_one_plus_i(shift, x), z1.mul_add(shift, alpha), z2.mul_add(shift, beta)])
    }
}

/// The hemisphere, ±1, of the unit vector `(height, rest)`, and the stereographic coordinates of that sign times it.
#[inline(always)]
fn project<L: Lane, const N: usize>(height: L, mut rest: [L; N]) -> (L, [L; N]) {
    let one = height.literal(1.0);
    let sign = height.if_less(height.literal(0.0), -one, one);
    for real in &mut rest {
        // Rounding can leave a coordinate just outside [−1, 1].
        let coordinate = (*real / (height + sign)).max(-one);
        *real = -(-coordinate).max(-one);
    }
    (sign, rest)
}

/// Undoes [`project`], given 1 + |coordinates|² and a real with the hemisphere's sign. Returns the height, and the
/// factor that turns the coordinates into the rest of the vector.
#[inline(always)]
fn lift<L: Lane>(denominator: L, sign: L) -> (L, L) {
    let twice_sign = sign.if_less(sign.literal(0.0), sign.literal(-2.0), sign.literal(2.0));
    let scale = twice_sign * reciprocal(denominator);
    (twice_sign.mul_add(sign.literal(-0.5), scale), scale)
}

/// Dividing by this and adding ½ takes [−1, 1] to [0.015, 0.985], about two 8-bit steps clear of zero. It has few
/// digits, so that a zero coordinate is exact in floating point, and with it the unit link.
const SQUEEZE: f64 = 33.0 / 16.0;

/// One real that holds a coordinate in its magnitude, and a sign that no rounding can flip.
#[inline(always)]
fn hide_sign<L: Lane>(coordinate: L, sign: L) -> L {
    sign * (coordinate / sign.literal(SQUEEZE) + sign.literal(0.5))
}

/// The coordinate that [`hide_sign`] was given.
#[inline(always)]
fn without_sign<L: Lane>(real: L) -> L {
    real.abs().mul_add(real.literal(SQUEEZE), real.literal(-0.5 * SQUEEZE))
}

/// `1 / x` for x in [1, 2] or just beyond. A GPU's division is longer, and branches.
#[inline(always)]
fn reciprocal<L: Lane>(x: L) -> L {
    // The cubic with 1 − x·guess = T₄(3 − 2x) / T₄(3), T₄ being Chebyshev's polynomial: off by 1/577 at most.
    let [c0, c1, c2, c3] = unroll!(c in [1632.0, -1696.0, 768.0, -128.0] => x.literal(c / 577.0));
    let guess = c3.mul_add(x, c2).mul_add(x, c1).mul_add(x, c0);

    // One step cubes the error, to 5·10⁻⁹, and another squares it.
    let one = x.literal(1.0);
    let error = (-x).mul_add(guess, one);
    let single = guess.mul_add(error.mul_add(error, error), guess);
    match x.precision() {
        Precision::F32 => single,
        Precision::F64 => single.mul_add((-x).mul_add(single, one), single),
    }
}

/// `|z|² + sum`.
#[inline(always)]
fn add_norm_sqr<L: Lane>(z: Complex<L>, sum: L) -> L {
    z.re.mul_add(z.re, z.im.mul_add(z.im, sum))
}

/// `z (1 + ix)`.
#[inline(always)]
fn times_one_plus_i<L: Lane>(z: Complex<L>, x: L) -> Complex<L> {
    Complex { re: (-z.im).mul_add(x, z.re), im: z.re.mul_add(x, z.im) }
}
