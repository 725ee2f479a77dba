//! The operations that site arithmetic and number formats may use.
//!
//! A lane stands for one number at each of several sites: a SIMD vector on the CPU, a recorded CUDA variable for the
//! GPU. Code cannot branch on its value, and every operation rounds exactly once, so all lanes give the same bits.

mod array;

pub use array::Lanes;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Shl, Shr, Sub};

/// A real number at each of several sites.
pub trait Lane:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Neg<Output = Self>
{
    /// `value`, rounded to this lane's type. `self` only tells where it will be used.
    fn literal(self, value: f64) -> Self;

    /// The width of this lane's arithmetic, for iterations that stop when they reach it.
    fn precision(self) -> Precision;

    /// `self * factor + term`, fused.
    fn mul_add(self, factor: Self, term: Self) -> Self;

    /// The absolute value.
    fn abs(self) -> Self;

    /// The square root.
    fn sqrt(self) -> Self;

    /// The larger of the two, or NaN if either is NaN.
    fn max(self, other: Self) -> Self;

    /// `then` where `self < other`, and `otherwise` elsewhere, NaN included.
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self;
}

/// A 32-bit word at each of several sites. Shifts are logical and by less than 32 bits.
pub trait Word:
    Copy
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    /// An f32 at the same sites.
    type F32: Lane;
    /// An f64 at the same sites.
    type F64: Lane;

    /// The word `value`. `self` only tells where it will be used.
    fn bits(self, value: u32) -> Self;

    /// The sum, modulo 2³².
    fn wrapping_add(self, other: Self) -> Self;

    /// The product, modulo 2³².
    fn wrapping_mul(self, other: Self) -> Self;

    /// The low word of the 64 bits `high:self` after a shift to the right by less than 32 `bits`.
    fn funnel_right(self, high: Self, bits: u32) -> Self;

    /// Picks four of the eight bytes of `self` (0 to 3) and `other` (4 to 7), one for each hexadecimal digit of
    /// `selector`, least significant first. One instruction on a GPU.
    fn pick_bytes(self, other: Self, selector: u16) -> Self;

    /// The two IEEE fp16 numbers in this word, low half first.
    fn to_halves(self) -> [Self::F32; 2];

    /// Rounds two reals to IEEE fp16, to nearest with ties to even. The first goes in the low half.
    fn from_halves(reals: [Self::F32; 2]) -> Self;

    /// The f32 with these bits.
    fn to_f32(self) -> Self::F32;

    /// The bits of an f32.
    fn from_f32(real: Self::F32) -> Self;

    /// The f64 with these low and high bits.
    fn to_f64(halves: [Self; 2]) -> Self::F64;

    /// The low and high bits of an f64.
    fn from_f64(real: Self::F64) -> [Self; 2];
}

/// The width of arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Precision {
    F32,
    F64,
}

/// `f32` or `f64`.
pub trait Real: bytemuck::Pod + Send + Sync + Into<f64> {
    /// The same choice as a value.
    const PRECISION: Precision;

    /// The lane of this type that goes with the word `W`.
    type Lane<W: Word>: Lane;

    /// The nearest value.
    fn round_from(value: f64) -> Self;

    /// Converts a lane through functions for the two widths.
    fn lane_from<W: Word, T>(value: T, f32: impl Fn(T) -> W::F32, f64: impl Fn(T) -> W::F64) -> Self::Lane<W>;

    /// The reverse of [`Self::lane_from`].
    fn lane_into<W: Word, T>(lane: Self::Lane<W>, f32: impl Fn(W::F32) -> T, f64: impl Fn(W::F64) -> T) -> T;
}

impl Real for f32 {
    const PRECISION: Precision = Precision::F32;
    type Lane<W: Word> = W::F32;

    #[inline(always)]
    fn round_from(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn lane_from<W: Word, T>(value: T, f32: impl Fn(T) -> W::F32, _: impl Fn(T) -> W::F64) -> W::F32 {
        f32(value)
    }

    #[inline(always)]
    fn lane_into<W: Word, T>(lane: W::F32, f32: impl Fn(W::F32) -> T, _: impl Fn(W::F64) -> T) -> T {
        f32(lane)
    }
}

impl Real for f64 {
    const PRECISION: Precision = Precision::F64;
    type Lane<W: Word> = W::F64;

    #[inline(always)]
    fn round_from(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn lane_from<W: Word, T>(value: T, _: impl Fn(T) -> W::F32, f64: impl Fn(T) -> W::F64) -> W::F64 {
        f64(value)
    }

    #[inline(always)]
    fn lane_into<W: Word, T>(lane: W::F64, _: impl Fn(W::F32) -> T, f64: impl Fn(W::F64) -> T) -> T {
        f64(lane)
    }
}

/// An array with one copy of an expression for each listed index: `unroll!(c in [0, 1, 2] => a[c] + b[c])`.
///
/// Lane code uses this where it would use a closure or a loop. Constant indices keep values in registers, and a
/// closure that is not inlined loses the instruction set that its caller was compiled for.
#[macro_export]
macro_rules! unroll {
    ($index:ident in [$($value:expr),+] => $body:expr) => {
        [$({ let $index = $value; $body }),+]
    };
}
