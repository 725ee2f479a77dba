//! The lane that computes: a SIMD vector with one element for each site of a block.

use fearless_simd::{SimdFloatElement, f32x8, f64x8, prelude::*};
use field_formats::lane::{Lane, Precision, Real};
use std::ops;

/// `f32` or `f64`, with its vector of [`LANES`](super::LANES) elements.
pub trait Element: Real + SimdFloatElement {
    type Vector<S: Simd>: SimdFloat<S, Element = Self>;
}

impl Element for f32 {
    type Vector<S: Simd> = f32x8<S>;
}

impl Element for f64 {
    type Vector<S: Simd> = f64x8<S>;
}

#[derive(Clone, Copy)]
pub struct Vector<S: Simd, T: Element>(pub T::Vector<S>);

impl<S: Simd, T: Element> Vector<S, T> {
    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Self(SimdBase::splat(simd, T::round_from(value)))
    }
}

macro_rules! forward {
    ($($Operator:ident :: $method:ident),*) => {$(
        impl<S: Simd, T: Element> ops::$Operator for Vector<S, T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
    )*};
}
forward!(Add::add, Sub::sub, Mul::mul, Div::div);

impl<S: Simd, T: Element> ops::Neg for Vector<S, T> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl<S: Simd, T: Element> Lane for Vector<S, T> {
    #[inline(always)]
    fn literal(self, value: f64) -> Self {
        Self::splat(self.0.token(), value)
    }

    #[inline(always)]
    fn precision(self) -> Precision {
        T::PRECISION
    }

    /// Processors without the instruction round twice. Formats never run on this lane, so their bits are safe.
    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0.mul_add(factor.0, term.0))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(self.0.abs())
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0.sqrt())
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self((self.0.simd_gt(other.0) | self.0.is_nan()).select(self.0, other.0))
    }

    #[inline(always)]
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        Self(self.0.simd_lt(other.0).select(then.0, otherwise.0))
    }
}
