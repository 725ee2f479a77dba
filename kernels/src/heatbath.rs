//! Updates of the links for Wilson's plaquette action, in the three SU(2) subgroups of Cabibbo and Marinari.
//!
//! The links along one axis at the sites of one parity share no plaquette, so they are updated together.

use crate::{Function, Input, Kernel, Output, Program, Site, links::Links, matrix};
use field_formats::{
    complex::Complex,
    compression::{Compression, Matrix, Rows12, Rows18},
    geometry::{Shift, Step},
    lane::Lane,
    unroll,
};
use std::f64::consts::TAU;

/// From links of 18 reals to the sum of the six staples that close the link along this axis.
#[derive(Hash)]
pub struct Staples(pub usize);

impl Program for Staples {
    const NAME: &'static str = "staples";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let mut sum = matrix::zero(site.literal(0.0));
        for aside in Step::all().into_iter().filter(|step| step.axis != self.0) {
            let path =
                Links(Input(0), Compression::Rows18).path(site, &[aside, Step::forward(self.0), aside.reversed()]);
            sum = matrix::scale_add(&path, site.literal(1.0), sum);
        }
        site.write(Output(0), 0, Rows18::compress(&matrix::adjoint(&sum)));
    }
}

/// How a link gets its new value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Move {
    /// Drawn from its distribution, whatever the old value.
    Heatbath,
    /// Reflected, which keeps the action.
    Overrelaxation,
}

/// Moves the output's links along an axis. The input is their [`Staples`], and the constant is β.
#[derive(Hash)]
pub struct MoveLinks(pub usize, pub Move);

/// The SU(2) matrix `[p q; −q* p*]`.
#[derive(Clone, Copy)]
struct Su2<L>(Complex<L>, Complex<L>);

impl<L: Lane> Su2<L> {
    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self(self.0 * other.0 - self.1 * other.1.conj(), self.0 * other.1 + self.1 * other.0.conj())
    }

    /// Multiplies two rows of a matrix from the left.
    #[inline(always)]
    fn rotate(self, matrix: &mut Matrix<L>, (i, j): (usize, usize)) {
        let (a, b) = (matrix[i], matrix[j]);
        matrix[i] = unroll!(k in [0, 1, 2] => self.0 * a[k] + self.1 * b[k]);
        matrix[j] = unroll!(k in [0, 1, 2] => self.0.conj() * b[k] - self.1.conj() * a[k]);
    }

    /// `self` where `a < b`, and the unit matrix elsewhere.
    #[inline(always)]
    fn only_if_less(self, a: L, b: L) -> Self {
        let (one, zero) = (a.literal(1.0), a.literal(0.0));
        let p = Complex { re: a.if_less(b, self.0.re, one), im: a.if_less(b, self.0.im, zero) };
        Self(p, Complex { re: a.if_less(b, self.1.re, zero), im: a.if_less(b, self.1.im, zero) })
    }
}

impl Program for MoveLinks {
    const NAME: &'static str = "move_links";
    const ONLY_F64: bool = true;

    #[inline(always)]
    fn site<S: Site>(&self, site: &mut S) {
        let mut link = Rows18::expand(&site.read_output(Output(0), self.0));
        let mut loops = matrix::product(&link, &Rows18::expand(&site.read(Input(0), 0, Shift::HERE)));
        for (subgroup, (i, j)) in [(0, 1), (0, 2), (1, 2)].into_iter().enumerate() {
            // Within the subgroup, the plaquettes are `size / 2` times an SU(2) matrix, which `undo` inverts.
            let (p, q) = (loops[i][i] + loops[j][j].conj(), loops[i][j] - loops[j][i].conj());
            let size = (p.norm_sqr() + q.norm_sqr()).sqrt();
            let inverse = site.literal(1.0) / size;
            let undo = Su2(p.conj().scale(inverse), -q.scale(inverse)).only_if_less(site.literal(1e-100), size);
            let rotation = match self.1 {
                Move::Overrelaxation => undo.times(undo),
                Move::Heatbath => {
                    let (drawn, accepted) =
                        draw(site, (3 * self.0 + subgroup) as u32, site.constant(0) * size * site.literal(1.0 / 3.0));
                    drawn.times(undo).only_if_less(site.literal(0.0), accepted)
                }
            };
            rotation.rotate(&mut link, (i, j));
            rotation.rotate(&mut loops, (i, j));
        }
        site.write(Output(0), self.0, Rows18::compress(&unitarised(link)));
    }
}

/// An SU(2) matrix with the weight `exp(α Re p)`, and a number that is positive if the draw succeeded.
///
/// Lanes cannot loop until they succeed. Kennedy and Pendleton's method mostly does at large α and Creutz's at small
/// α, so each gets one try. Keeping the old link when both fail is exact too: that chance does not depend on it.
#[inline(always)]
fn draw<S: Site>(site: &S, index: u32, alpha: S::Lane) -> (Su2<S::Lane>, S::Lane) {
    let (zero, one, alpha) = (site.literal(0.0), site.literal(1.0), alpha.max(site.literal(1e-9)));
    let ([r0, r1, r2, r3], [r4, r5, r6, r7]) = (site.uniform(2 * index), site.uniform(2 * index + 1));

    let cosine = site.function(Function::Cos, r1 * site.literal(TAU));
    let first = one + (site.function(Function::Log, r0) + cosine * cosine * site.function(Function::Log, r2)) / alpha;
    let first_accepted = (one + first) * site.literal(0.5) - r3 * r3;

    let least = site.function(Function::Exp, -(alpha + alpha));
    let second = one + site.function(Function::Log, (one - least).mul_add(r4, least)) / alpha;
    let real = zero.if_less(first_accepted, first, second);
    let radius_sqr = (one - real * real).max(zero);

    let (radius, height, angle) = (radius_sqr.sqrt(), r6 + r6 - one, r7 * site.literal(TAU));
    let around = Complex { re: site.function(Function::Cos, angle), im: site.function(Function::Sin, angle) };
    let drawn = Su2(Complex { re: real, im: radius * height }, around.scale(radius * (one - height * height).sqrt()));
    (drawn, first_accepted.max(radius_sqr - r5 * r5))
}

/// Takes rounding out of a link, by Gram and Schmidt.
#[inline(always)]
fn unitarised<L: Lane>(mut link: Matrix<L>) -> Matrix<L> {
    for row in 0..2 {
        if row == 1 {
            let [a, b, _] = link;
            let overlap = a[0].conj() * b[0] + a[1].conj() * b[1] + a[2].conj() * b[2];
            link[1] = unroll!(i in [0, 1, 2] => b[i] - a[i] * overlap);
        }
        let [a, b, c] = link[row];
        let inverse = a.re.literal(1.0) / (a.norm_sqr() + b.norm_sqr() + c.norm_sqr()).sqrt();
        link[row] = [a.scale(inverse), b.scale(inverse), c.scale(inverse)];
    }
    Rows12::expand(&Rows12::compress(&link))
}

crate::instantiate!(Staples, MoveLinks);
