//! Number formats: how the reals of one site become 32-bit words.

mod bit_fields;
pub mod fixed;
mod float;
mod float16;
mod mantissa;
mod rounding;

use crate::lane::{Precision, Real, Word};
pub use fixed::{Char4, Fixed20, Fixed30, Short2, Short4, Unit};
pub use float::{Double2, Float2, Float4};
pub use float16::{Bfloat8, Half8};
pub use mantissa::Mantissa;
pub use rounding::{Rounding, Stochastic};

/// The lane that format `F` decodes to, given words of type `W`.
pub type Reals<F, W> = <<F as Format>::Real as Real>::Lane<W>;

/// One encode and one decode, which give the same bits on the host and on a GPU.
///
/// A record holds complex numbers, so its length is even; a spinor has 24 reals, and 12 on its way to another rank. A new spinor field is all zero words, which must decode to
/// zeros.
pub trait Format: Copy + 'static {
    /// The name on the command line and in reports.
    const NAME: &'static str;

    /// The worst error of a real after a round trip, relative to the largest real of its record.
    const EPSILON: f64;

    /// The magnitudes of a record's largest real between which [`EPSILON`](Self::EPSILON) holds. Below them the
    /// absolute error stops shrinking. By default, the normal numbers of [`Real`](Self::Real).
    const RANGE: (f64, f64) = match Self::Real::PRECISION {
        Precision::F32 => (f32::MIN_POSITIVE as f64, f32::MAX as f64),
        Precision::F64 => (f64::MIN_POSITIVE, f64::MAX),
    };

    /// The most words that a GPU moves in one access: 1, 2 or 4.
    const VECTOR_WORDS: usize = 4;

    /// Whether back ends pass [`encode`](Self::encode) a stochastic [`Rounding`]. [`Stochastic`] sets it.
    const STOCHASTIC: bool = false;

    /// The type that records decode to, and that kernels compute in.
    type Real: Real;

    /// The format of links, whose entries lie in [−1, 1] and so need no norm. Often `Self`.
    type Links: Format;

    /// The number of words that hold `reals` reals.
    fn words(reals: usize) -> usize;

    /// Fills `words` from `reals`. A format that drops digits passes each real through `rounding` first.
    fn encode<W: Word>(reals: &[Reals<Self, W>], words: &mut [W], rounding: &mut Rounding<W>);

    /// Fills `reals` from `words`, up to a factor that is returned if there is one. A stencil folds that factor into
    /// a multiply-add that it needs anyway.
    fn decode<W: Word>(words: &[W], reals: &mut [Reals<Self, W>]) -> Option<Reals<Self, W>>;
}
