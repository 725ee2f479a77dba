//! Complex numbers over a [`Lane`], with their multiply-adds spelled out.

use crate::lane::Lane;
use std::ops::{Add, Mul, Neg, Sub};

/// A complex number at each of several sites. `num_complex` needs comparisons, which a lane cannot give.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Complex<L> {
    pub re: L,
    pub im: L,
}

/// A fourth root of unity. Multiplying by one swaps and negates, and costs no arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Phase {
    One,
    I,
    MinusOne,
    MinusI,
}

impl Phase {
    /// The complex conjugate.
    #[inline(always)]
    pub const fn conj(self) -> Self {
        match self {
            Self::I => Self::MinusI,
            Self::MinusI => Self::I,
            real => real,
        }
    }
}

impl Mul for Phase {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        [Self::One, Self::I, Self::MinusOne, Self::MinusI][(self as usize + other as usize) & 3]
    }
}

impl<L: Lane> Complex<L> {
    /// The `index`th complex number of a record.
    #[inline(always)]
    pub fn at(reals: &[L], index: usize) -> Self {
        Self { re: reals[2 * index], im: reals[2 * index + 1] }
    }

    /// Makes this the `index`th complex number of a record.
    #[inline(always)]
    pub fn put(self, reals: &mut [L], index: usize) {
        reals[2 * index] = self.re;
        reals[2 * index + 1] = self.im;
    }

    /// The complex conjugate.
    #[inline(always)]
    pub fn conj(self) -> Self {
        Self { re: self.re, im: -self.im }
    }

    /// `self * phase`.
    #[inline(always)]
    pub fn turn(self, phase: Phase) -> Self {
        match phase {
            Phase::One => self,
            Phase::I => Self { re: -self.im, im: self.re },
            Phase::MinusOne => -self,
            Phase::MinusI => Self { re: self.im, im: -self.re },
        }
    }

    /// `self * factor`, for a real factor.
    #[inline(always)]
    pub fn scale(self, factor: L) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }

    /// `self * factor + term`, for a real factor.
    #[inline(always)]
    pub fn scale_add(self, factor: L, term: Self) -> Self {
        Self { re: self.re.mul_add(factor, term.re), im: self.im.mul_add(factor, term.im) }
    }

    /// `self * factor + term`, in four multiply-adds.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        self.scale_add(factor.re, self.turn(Phase::I).scale_add(factor.im, term))
    }

    /// `|self|²`.
    #[inline(always)]
    pub fn norm_sqr(self) -> L {
        self.re.mul_add(self.re, self.im * self.im)
    }
}

impl<L: Lane> Add for Complex<L> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<L: Lane> Sub for Complex<L> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl<L: Lane> Neg for Complex<L> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self { re: -self.re, im: -self.im }
    }
}

impl<L: Lane> Mul for Complex<L> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        self.scale_add(other.re, self.turn(Phase::I).scale(other.im))
    }
}
