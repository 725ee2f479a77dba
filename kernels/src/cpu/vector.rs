//! The lane that computes: a SIMD vector that fills one register, with an element for each of some sites of a block.

use super::LANES;
use fearless_simd::{SimdFloatElement, prelude::*};
use field_formats::lane::{Lane, Precision, Real};
use std::{marker::PhantomData, ops};

/// One register of `f32` or `f64`, with at most [`LANES`] elements.
pub trait Register<S: Simd>: SimdFloat<S, Element: Real + SimdFloatElement> {}

impl<S: Simd, R: SimdFloat<S, Element: Real + SimdFloatElement>> Register<S> for R {}

#[derive(Clone, Copy)]
pub struct Vector<S, R>(pub R, PhantomData<S>);

impl<S: Simd, R: Register<S>> Vector<S, R> {
    #[inline(always)]
    pub fn new(register: R) -> Self {
        Self(register, PhantomData)
    }

    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Self::new(R::splat(simd, Real::round_from(value)))
    }

    /// From the start of a record's first real to the end of its last, for one vector's lanes.
    #[inline(always)]
    pub const fn span(reals: usize) -> usize {
        (reals - 1) * LANES + R::LEN
    }

    /// Some lanes of a block's record, given its reals from the first of those lanes on.
    #[inline(always)]
    pub fn load<const N: usize>(simd: S, reals: &[R::Element]) -> [Self; N] {
        let (mut vectors, reals) = ([Self::splat(simd, 0.0); N], &reals[..Self::span(N)]);
        for (index, vector) in vectors.iter_mut().enumerate() {
            *vector = Self::new(R::from_slice(simd, &reals[index * LANES..][..R::LEN]));
        }
        vectors
    }

    /// The reverse of [`Self::load`].
    #[inline(always)]
    pub fn store<const N: usize>(vectors: [Self; N], reals: &mut [R::Element]) {
        let reals = &mut reals[..Self::span(N)];
        for (index, vector) in vectors.iter().enumerate() {
            vector.0.store_slice(&mut reals[index * LANES..][..R::LEN]);
        }
    }

    /// `then` in the lanes whose bit is set, and `otherwise` in the rest.
    #[inline(always)]
    pub fn if_set(bits: u8, then: Self, otherwise: Self) -> Self {
        Self::new(R::Mask::from_bitmask(then.0.token(), bits.into()).select(then.0, otherwise.0))
    }
}

macro_rules! forward {
    ($($Operator:ident :: $method:ident),*) => {$(
        impl<S: Simd, R: Register<S>> ops::$Operator for Vector<S, R> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::new(self.0.$method(other.0))
            }
        }
    )*};
}
forward!(Add::add, Sub::sub, Mul::mul, Div::div);

impl<S: Simd, R: Register<S>> ops::Neg for Vector<S, R> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self::new(-self.0)
    }
}

impl<S: Simd, R: Register<S>> Lane for Vector<S, R> {
    #[inline(always)]
    fn literal(self, value: f64) -> Self {
        Self::splat(self.0.token(), value)
    }

    #[inline(always)]
    fn precision(self) -> Precision {
        R::Element::PRECISION
    }

    /// Processors without the instruction round twice. Formats never run on this lane, so their bits are safe.
    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        Self::new(self.0.mul_add(factor.0, term.0))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self::new(self.0.abs())
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self::new(self.0.sqrt())
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self::new((self.0.simd_gt(other.0) | self.0.is_nan()).select(self.0, other.0))
    }

    #[inline(always)]
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        Self::new(self.0.simd_lt(other.0).select(then.0, otherwise.0))
    }
}
