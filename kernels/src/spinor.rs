//! Colour vectors and spinors over a lane.

use crate::{Input, Output, Site};
use field_formats::{
    complex::{Complex, Phase},
    compression::Matrix,
    geometry::{Shift, Step, TIME},
    lane::Lane,
    unroll,
};

/// Three colours.
#[derive(Clone, Copy)]
pub struct ColourVector<L>(pub [Complex<L>; 3]);

impl<L: Lane> ColourVector<L> {
    /// One spin of a record.
    #[inline(always)]
    pub fn at(reals: &[L], spin: usize) -> Self {
        Self(unroll!(c in [0, 1, 2] => Complex::at(reals, 3 * spin + c)))
    }

    /// `self * phase`, at no cost.
    #[inline(always)]
    pub fn turn(self, phase: Phase) -> Self {
        Self(unroll!(c in [0, 1, 2] => self.0[c].turn(phase)))
    }

    /// `self * factor`.
    #[inline(always)]
    pub fn times(self, factor: Complex<L>) -> Self {
        Self(unroll!(c in [0, 1, 2] => self.0[c] * factor))
    }

    /// `self * factor + term`, for a real factor.
    #[inline(always)]
    pub fn scale_add(self, factor: L, term: Self) -> Self {
        Self(unroll!(c in [0, 1, 2] => self.0[c].scale_add(factor, term.0[c])))
    }

    /// `selfᵀ other`.
    #[inline(always)]
    pub fn contract(self, other: Self) -> Complex<L> {
        self.0[2].mul_add(other.0[2], self.0[1].mul_add(other.0[1], self.0[0] * other.0[0]))
    }

    /// `self† other`.
    #[inline(always)]
    pub fn dot(self, other: Self) -> Complex<L> {
        Self(unroll!(c in [0, 1, 2] => self.0[c].conj())).contract(other)
    }

    /// `ε_abc self_a other_b`.
    #[inline(always)]
    pub fn cross(self, other: Self) -> Self {
        Self(unroll!(c in [0, 1, 2] => {
            let (a, b) = ((c + 1) % 3, (c + 2) % 3);
            self.0[a].mul_add(other.0[b], -self.0[b] * other.0[a])
        }))
    }

    /// `link * self`.
    #[inline(always)]
    pub fn transport(self, link: &Matrix<L>) -> Self {
        let [a, b, c] = self.0;
        Self(unroll!(row in [0, 1, 2] => link[row][2].mul_add(c, link[row][1].mul_add(b, link[row][0] * a))))
    }
}

/// A spatial gamma matrix joins each upper spin to one lower spin. These are its entries in rows 0 and 1, as (column,
/// value); the rest follow, since it is Hermitian.
pub(crate) const GAMMA: [[(usize, Phase); 2]; 3] =
    [[(3, Phase::I), (2, Phase::I)], [(3, Phase::One), (2, Phase::MinusOne)], [(2, Phase::I), (3, Phase::MinusI)]];

/// `1 ± γ_axis`. It has rank two, so two spins say all about its result, and only those travel between ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Projector {
    pub axis: usize,
    pub plus: bool,
}

impl Projector {
    /// The upper two spins of the result; along time, where γ is diagonal, half the two that do not vanish.
    #[inline(always)]
    pub fn apply<L: Lane>(self, psi: &Spinor<L>) -> [L; 12] {
        let (mut half, sign) = ([psi.0[0]; 12], psi.0[0].literal(if self.plus { 1.0 } else { -1.0 }));
        unroll!(upper in [0, 1] => {
            let spin = match self.axis {
                TIME if self.plus => psi.spin(upper),
                TIME => psi.spin(upper + 2),
                axis => {
                    let (lower, phase) = GAMMA[axis][upper];
                    psi.spin(lower).turn(phase).scale_add(sign, psi.spin(upper))
                }
            };
            unroll!(c in [0, 1, 2] => spin.0[c].put(&mut half, 3 * upper + c));
        });
        half
    }
}

/// A quark field at one site: spins of three colours, as the `N` reals of a record.
#[derive(Clone, Copy)]
pub struct Quark<L, const N: usize>(pub [L; N]);

/// Four spins, in the stored gamma basis. A staggered quark has one.
pub type Spinor<L> = Quark<L, 24>;

impl<L: Lane, const N: usize> Quark<L, N> {
    /// Zero. It is −0, since adding that changes no bit of anything, and so the recorder can leave the addition out.
    #[inline(always)]
    pub fn zero(site: &impl Site<Lane = L>) -> Self {
        Self([site.literal(-0.0); N])
    }

    /// An input at this site.
    #[inline(always)]
    pub fn read(site: &mut impl Site<Lane = L>, input: Input) -> Self {
        Self(site.read(input, 0, Shift::HERE))
    }

    /// An input one step away, and the factor that it still has to be multiplied by.
    #[inline(always)]
    pub fn read_neighbour(site: &mut impl Site<Lane = L>, input: Input, step: Step) -> (Self, L) {
        let (reals, factor) = site.read_scaled(input, 0, step.into());
        (Self(reals), factor)
    }

    /// What an output holds at this site.
    #[inline(always)]
    pub fn read_output(site: &mut impl Site<Lane = L>, output: Output) -> Self {
        Self(site.read_output(output, 0))
    }

    /// Stores this at the site.
    #[inline(always)]
    pub fn write(self, site: &mut impl Site<Lane = L>, output: Output) {
        site.write(output, 0, self.0);
    }

    /// The colours of one spin.
    #[inline(always)]
    pub fn spin(&self, spin: usize) -> ColourVector<L> {
        ColourVector::at(&self.0, spin)
    }

    /// Adds `vector * factor` to one spin.
    #[inline(always)]
    pub fn add_to_spin(&mut self, spin: usize, vector: ColourVector<L>, factor: L) {
        let sum = vector.scale_add(factor, self.spin(spin));
        unroll!(c in [0, 1, 2] => sum.0[c].put(&mut self.0, 3 * spin + c));
    }

    /// `self * factor`, for a real factor.
    #[inline(always)]
    pub fn scale(mut self, factor: L) -> Self {
        for real in &mut self.0 {
            *real = *real * factor;
        }
        self
    }

    /// `self * factor + term`, for a real factor.
    #[inline(always)]
    pub fn scale_add(self, factor: L, mut term: Self) -> Self {
        for i in 0..N {
            term.0[i] = self.0[i].mul_add(factor, term.0[i]);
        }
        term
    }

    /// `self * factor + term`.
    #[inline(always)]
    pub fn mul_add(self, factor: Complex<L>, mut term: Self) -> Self {
        for i in 0..N / 2 {
            Complex::at(&self.0, i).mul_add(factor, Complex::at(&term.0, i)).put(&mut term.0, i);
        }
        term
    }

    /// `self† other`.
    #[inline(always)]
    pub fn dot(&self, other: &Self) -> Complex<L> {
        let mut sum = Complex::at(&self.0, 0).conj() * Complex::at(&other.0, 0);
        for i in 1..N / 2 {
            sum = Complex::at(&self.0, i).conj().mul_add(Complex::at(&other.0, i), sum);
        }
        sum
    }

    /// `self† self`.
    #[inline(always)]
    pub fn norm_sqr(&self) -> L {
        let mut sum = self.0[0] * self.0[0];
        for &real in &self.0[1..] {
            sum = real.mul_add(real, sum);
        }
        sum
    }
}

impl<L: Lane> Spinor<L> {
    /// `γ₅ self`, at no cost: γ₅ exchanges the upper spins with the lower ones.
    #[inline(always)]
    pub fn times_gamma5(&self) -> Self {
        let mut result = *self;
        for i in 0..24 {
            result.0[i] = self.0[(i + 12) % 24];
        }
        result
    }

    /// `i γ₅ self`, likewise.
    #[inline(always)]
    pub fn times_i_gamma5(&self) -> Self {
        let mut result = self.times_gamma5();
        for i in 0..12 {
            Complex::at(&result.0, i).turn(Phase::I).put(&mut result.0, i);
        }
        result
    }
}
