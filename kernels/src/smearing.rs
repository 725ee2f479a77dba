//! The steps from which fat and long links are made. Links have 18 reals here.

use crate::{Input, Kernel, Output, Program, Reduction, Site, Slot, links::Links, matrix};
use field_formats::{
    complex::Complex,
    compression::{Compression, Matrix, Rows18},
    geometry::{Shift, Step},
    lane::Lane,
    unroll,
};

const FIRST: Links = Links(Input(0), Compression::Rows18);

/// Wraps a field X of one matrix a site, which runs along the first axis, in links along the second:
///
/// ```text
/// out = a out + b U_μ(x) + c U_ν(x) X(x+ν) U_ν(x+μ)† + d U_ν(x−ν)† X(x−ν) U_ν(x−ν+μ)
/// ```
///
/// The inputs are U and X, and the constants a to d.
#[derive(Clone, Copy, Hash)]
pub struct Staple(pub usize, pub usize);

impl Program for Staple {
    const NAME: &'static str = "staple";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let (Self(mu, nu), zero) = (*self, matrix::zero(site.literal(0.0)));
        let mut sum = matrix::scale_add(&Rows18::expand(&site.read_output(Output(0), 0)), site.constant(0), zero);
        sum = matrix::scale_add(&FIRST.at(site, mu, Shift::HERE), site.constant(1), sum);
        for side in 0..2 {
            let aside = Step { axis: nu, forward: side == 0 };
            let middle = Rows18::expand(&site.read(Input(1), 0, aside.into()));
            let there = matrix::product(&FIRST.transporter(site, aside), &middle);
            let ahead = Shift::from(Step::forward(mu));
            let back = FIRST.at(site, nu, if aside.forward { ahead } else { ahead.then(aside) });
            let staple = matrix::product(&there, &if aside.forward { matrix::adjoint(&back) } else { back });
            sum = matrix::scale_add(&staple, site.constant(2 + side), sum);
        }
        site.write(Output(0), 0, Rows18::compress(&sum));
    }
}

/// What is done to all four links of a site.
#[derive(Clone, Copy, Hash)]
pub enum EachLink {
    /// Writes the product of three links in a row.
    Straight,
    /// Writes the link times the constant.
    Scale,
    /// Finds the largest squared length of a row, in [`Self::LARGEST`].
    Measure,
    /// Writes the link without the cube root of its determinant's phase, and that root as a second output.
    SplitPhase,
}

impl EachLink {
    /// Where [`Self::Measure`] leaves its result.
    pub const LARGEST: Slot = Slot(1);
}

impl Program for EachLink {
    const NAME: &'static str = "each_link";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let (mut largest, mut sines) = (site.literal(0.0), [site.literal(0.0); 4]);
        for (axis, sine) in sines.iter_mut().enumerate() {
            let steps = [Step::forward(axis); 3];
            let mut link = FIRST.path(site, &steps[..if matches!(self, Self::Straight) { 3 } else { 1 }]);
            match self {
                Self::Straight => {}
                Self::Scale => link = times(&link, Complex { re: site.constant(0), im: site.literal(0.0) }),
                Self::Measure => {
                    link.iter().for_each(|[a, b, c]| largest = largest.max(a.norm_sqr() + b.norm_sqr() + c.norm_sqr()));
                    continue;
                }
                Self::SplitPhase => {
                    let root = cube_root(determinant_phase(&link, &cofactors(&link)));
                    (link, *sine) = (times(&link, root.conj()), root.im);
                }
            }
            site.write(Output(0), axis, Rows18::compress(&link));
        }
        match self {
            Self::Measure => site.reduce(Reduction::Max, Self::LARGEST, largest),
            Self::SplitPhase => site.write(Output(1), 0, sines),
            Self::Straight | Self::Scale => {}
        }
    }
}

/// Copies a field of [`Kind::Phases`](crate::Kind::Phases), in the output's format.
#[derive(Hash)]
pub struct CopyPhases;

impl Program for CopyPhases {
    const NAME: &'static str = "copy_phases";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let sines: [_; 4] = site.read(Input(0), 0, Shift::HERE);
        site.write(Output(0), 0, sines);
    }
}

/// Replaces the one matrix at each site of the output by the [`nearest_unitary`] one.
#[derive(Hash)]
pub struct ProjectUnitary;

impl Program for ProjectUnitary {
    const NAME: &'static str = "project_unitary";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let x = Rows18::expand(&site.read_output(Output(0), 0));
        site.write(Output(0), 0, Rows18::compress(&nearest_unitary(x)));
    }
}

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

#[inline(always)]
fn times<L: Lane>(a: &Matrix<L>, factor: Complex<L>) -> Matrix<L> {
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

crate::instantiate!(Staple, EachLink, CopyPhases, ProjectUnitary);
