//! Moving links toward their staples: APE smearing, stout smearing and the flow. Links have 18 reals here.

use crate::{
    Input, Kernel, Output, Program, Site,
    links::Links,
    matrix,
    unitary::{nearest_unitary, split_phase},
};
use field_formats::{
    complex::{Complex, Phase},
    compression::{Compression, Matrix, Rows18},
    geometry::{Shift, Step},
    lane::Lane,
    unroll,
};

const LINKS: Links = Links(Input(0), Compression::Rows18);

/// The paths beside a link, each with the number of the constant that weighs it: 0, or 1 for a rectangle.
#[derive(Hash)]
struct Staples(Vec<(usize, Vec<Step>)>);

impl Staples {
    /// Those that lie along the axes `among`.
    fn new(axis: usize, among: [bool; 4], rectangles: bool) -> Self {
        let (on, back) = (Step::forward(axis), Step::backward(axis));
        let on_side = |out: Step| {
            let home = out.reversed();
            let long = [[out, out, on, home, home], [out, on, on, home, back], [back, out, on, on, home]];
            let long = long.into_iter().filter(move |_| rectangles).map(|path| (1, path.to_vec()));
            [(0, vec![out, on, home])].into_iter().chain(long)
        };
        let sides = Step::all().into_iter().filter(|side| side.axis != axis && among[side.axis]);
        Self(sides.flat_map(on_side).collect())
    }

    #[inline(always)]
    fn sum<S: Site>(&self, site: &mut S) -> Matrix<S::Lane> {
        let mut sum = matrix::zero(site.literal(0.0));
        for (weight, path) in &self.0 {
            sum = matrix::scale_add(&LINKS.path(site, path), site.constant(*weight), sum);
        }
        sum
    }
}

/// Replaces the links along one axis by `a C + b U`, projected to SU(3). C is the sum of their staples, and the
/// constants are a and b.
#[derive(Hash)]
pub struct Ape {
    axis: usize,
    staples: Staples,
}

impl Ape {
    /// With the staples that lie along the axes `among`.
    pub fn new(axis: usize, among: [bool; 4]) -> Self {
        Self { axis, staples: Staples::new(axis, among, false) }
    }
}

impl Program for Ape {
    const NAME: &'static str = "ape";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let staples = self.staples.sum(site);
        let mixed = matrix::scale_add(&LINKS.at(site, self.axis, Shift::HERE), site.constant(1), staples);
        site.write(Output(0), self.axis, Rows18::compress(&split_phase(&nearest_unitary(mixed)).0));
    }
}

/// Moves the links along one axis. With C the sum of their staples, and Z the traceless part of `(C U† − U C†) / 2`:
///
/// ```text
/// A = Z + c A        out = exp(d A) U
/// ```
///
/// The constants are the weights of the short staples and of the rectangular ones, then c and d.
#[derive(Hash)]
pub struct Descend {
    axis: usize,
    staples: Staples,
    writes: Writes,
}

/// The outputs of a [`Descend`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Writes {
    /// The links. A is just Z.
    Links,
    /// The links, and A as a second output.
    Both,
    /// Only that second output, for a sum of staples that is taken in parts.
    Force,
}

impl Descend {
    /// With the staples that lie along the axes `among`.
    pub fn new(axis: usize, among: [bool; 4], rectangles: bool, writes: Writes) -> Self {
        Self { axis, staples: Staples::new(axis, among, rectangles), writes }
    }
}

impl Program for Descend {
    const NAME: &'static str = "descend";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let staples = self.staples.sum(site);
        let link = LINKS.at(site, self.axis, Shift::HERE);
        let mut force = algebra(&matrix::product(&staples, &matrix::adjoint(&link)));
        if self.writes != Writes::Links {
            force =
                matrix::scale_add(&Rows18::expand(&site.read_output(Output(1), self.axis)), site.constant(2), force);
            site.write(Output(1), self.axis, Rows18::compress(&force));
        }
        if self.writes == Writes::Force {
            return;
        }
        let change = exp_minus_one(&matrix::scale_add(&force, site.constant(3), matrix::zero(site.literal(0.0))));
        let moved = matrix::scale_add(&matrix::product(&change, &link), site.literal(1.0), link);
        site.write(Output(0), self.axis, Rows18::compress(&moved));
    }
}

/// The traceless part of `(a − a†) / 2`.
#[inline(always)]
pub fn algebra<L: Lane>(a: &Matrix<L>) -> Matrix<L> {
    let half = a[0][0].re.literal(0.5);
    let third = (a[0][0].im + a[1][1].im + a[2][2].im) * half.literal(1.0 / 3.0);
    unroll!(row in [0, 1, 2] => unroll!(column in [0, 1, 2] => if row == column {
        Complex { re: half.literal(0.0), im: a[row][row].im - third }
    } else {
        (a[row][column] - a[column][row].conj()).scale(half)
    }))
}

/// `exp X − 1` for X in su(3), right to rounding up to a norm of 16.
///
/// By Cayley and Hamilton `X³ = det X − t X`, so any power series is `p₀ + p₁ X + p₂ X²`. This sums Taylor's series of
/// X / 16 in those three numbers and squares it four times, with no branch where eigenvalues meet.
#[inline(always)]
pub fn exp_minus_one<L: Lane>(x: &Matrix<L>) -> Matrix<L> {
    let (square, zero) = (matrix::product(x, x), x[0][0].re.literal(0.0));
    let t = (square[0][0].re + square[1][1].re + square[2][2].re) * zero.literal(-0.5);
    // The determinant is `tr X³ / 3`, which is i times this.
    let mut d = zero;
    for (row, column) in matrix::entries::<3>() {
        d = d + (square[row][column] * x[column][row]).im;
    }
    let d = d * zero.literal(1.0 / 3.0);

    let mut p = [Complex { re: zero, im: zero }; 3];
    for power in (1..=18).rev() {
        p[0].re = p[0].re + zero.literal(1.0);
        let (next, factor) = (times_x(p, t, d), zero.literal(1.0 / f64::from(16 * power)));
        p = unroll!(i in [0, 1, 2] => next[i].scale(factor));
    }
    for _ in 0..4 {
        let (once, two) = (times_x(p, t, d), Complex { re: p[0].re + zero.literal(2.0), im: p[0].im });
        let twice = times_x(once, t, d);
        p = unroll!(i in [0, 1, 2] => twice[i].mul_add(p[2], once[i].mul_add(p[1], p[i] * two)));
    }
    unroll!(row in [0, 1, 2] => unroll!(column in [0, 1, 2] => {
        let entry = square[row][column].mul_add(p[2], x[row][column] * p[1]);
        if row == column { entry + p[0] } else { entry }
    }))
}

#[inline(always)]
fn times_x<L: Lane>([p0, p1, p2]: [Complex<L>; 3], t: L, d: L) -> [Complex<L>; 3] {
    [p2.turn(Phase::I).scale(d), p2.scale_add(-t, p0), p1]
}

crate::instantiate!(Ape, Descend);
