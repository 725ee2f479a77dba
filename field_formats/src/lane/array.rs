//! Lanes as plain arrays: the host's instance of the number formats.

use super::{Lane, Precision, Real, Word};
use bytemuck::{Pod, Zeroable};
use half::f16;
use std::{array::from_fn, ops};

/// One number at each of `N` sites. The compiler vectorises the short loops behind its operations.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Lanes<T, const N: usize>(pub [T; N]);

impl<T: Copy, const N: usize> Lanes<T, N> {
    /// Applies `f` at every site.
    #[inline(always)]
    pub fn map<U>(self, f: impl Fn(T) -> U) -> Lanes<U, N> {
        Lanes(from_fn(|i| f(self.0[i])))
    }

    #[inline(always)]
    fn zip<U>(self, other: Self, f: impl Fn(T, T) -> U) -> Lanes<U, N> {
        Lanes(from_fn(|i| f(self.0[i], other.0[i])))
    }
}

macro_rules! site_by_site {
    ($($Operator:ident :: $method:ident),*) => {$(
        impl<T: Copy + ops::$Operator<Output = T>, const N: usize> ops::$Operator for Lanes<T, N> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.zip(other, T::$method)
            }
        }
    )*};
}
site_by_site!(Add::add, Sub::sub, Mul::mul, Div::div, BitAnd::bitand, BitOr::bitor, BitXor::bitxor);

impl<T: Copy + ops::Neg<Output = T>, const N: usize> ops::Neg for Lanes<T, N> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self.map(T::neg)
    }
}

impl<const N: usize> ops::Shl<u32> for Lanes<u32, N> {
    type Output = Self;

    #[inline(always)]
    fn shl(self, bits: u32) -> Self {
        self.map(|word| word << bits)
    }
}

impl<const N: usize> ops::Shr<u32> for Lanes<u32, N> {
    type Output = Self;

    #[inline(always)]
    fn shr(self, bits: u32) -> Self {
        self.map(|word| word >> bits)
    }
}

macro_rules! real_lanes {
    ($($real:ident),*) => {$(
        impl<const N: usize> Lane for Lanes<$real, N> {
            #[inline(always)]
            fn literal(self, value: f64) -> Self {
                Self([value as $real; N])
            }

            #[inline(always)]
            fn precision(self) -> Precision {
                $real::PRECISION
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, term: Self) -> Self {
                Self(from_fn(|i| self.0[i].mul_add(factor.0[i], term.0[i])))
            }

            #[inline(always)]
            fn abs(self) -> Self {
                self.map($real::abs)
            }

            #[inline(always)]
            fn sqrt(self) -> Self {
                self.map($real::sqrt)
            }

            #[inline(always)]
            fn max(self, other: Self) -> Self {
                self.zip(other, |a, b| if a > b || a.is_nan() { a } else { b })
            }

            #[inline(always)]
            fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
                Self(from_fn(|i| if self.0[i] < other.0[i] { then.0[i] } else { otherwise.0[i] }))
            }
        }
    )*};
}
real_lanes!(f32, f64);

impl<const N: usize> Word for Lanes<u32, N> {
    type F32 = Lanes<f32, N>;
    type F64 = Lanes<f64, N>;

    #[inline(always)]
    fn bits(self, value: u32) -> Self {
        Self([value; N])
    }

    #[inline(always)]
    fn wrapping_add(self, other: Self) -> Self {
        self.zip(other, u32::wrapping_add)
    }

    #[inline(always)]
    fn wrapping_mul(self, other: Self) -> Self {
        self.zip(other, u32::wrapping_mul)
    }

    #[inline(always)]
    fn funnel_right(self, high: Self, bits: u32) -> Self {
        // Two shifts, because one by 32 would overflow when `bits` is zero.
        self >> bits | high << 1 << (31 - bits)
    }

    #[inline(always)]
    fn pick_bytes(self, other: Self, selector: u16) -> Self {
        let mut picked = self.bits(0);
        for byte in 0..4 {
            let from = u32::from(selector) >> (4 * byte) & 7;
            let source = if from < 4 { self } else { other };
            picked = picked | (source >> (8 * (from % 4)) & self.bits(0xff)) << (8 * byte);
        }
        picked
    }

    #[inline(always)]
    fn to_halves(self) -> [Self::F32; 2] {
        let widen = |word: u32| f16::from_bits(word as u16).to_f32();
        [self.map(widen), (self >> 16).map(widen)]
    }

    #[inline(always)]
    fn from_halves([low, high]: [Self::F32; 2]) -> Self {
        let narrow = |real: f32| u32::from(f16::from_f32(real).to_bits());
        low.map(narrow) | high.map(narrow) << 16
    }

    #[inline(always)]
    fn to_f32(self) -> Self::F32 {
        self.map(f32::from_bits)
    }

    #[inline(always)]
    fn from_f32(real: Self::F32) -> Self {
        real.map(f32::to_bits)
    }

    #[inline(always)]
    fn to_f64([low, high]: [Self; 2]) -> Self::F64 {
        low.zip(high, |low, high| f64::from_bits(u64::from(high) << 32 | u64::from(low)))
    }

    #[inline(always)]
    fn from_f64(real: Self::F64) -> [Self; 2] {
        [real.map(|x| x.to_bits() as u32), real.map(|x| (x.to_bits() >> 32) as u32)]
    }
}
