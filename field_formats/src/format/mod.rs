//! Number formats: how the reals of one site become 32-bit words.

mod fixed;
mod float;

use crate::lane::{Real, Word};
pub use fixed::{Short4, UnitShort4};
pub use float::{Double2, Float4};

/// The lane that format `F` decodes to, given words of type `W`.
pub type Reals<F, W> = <<F as Format>::Real as Real>::Lane<W>;

/// One encode and one decode, which give the same bits on the host and on a GPU.
///
/// A record holds complex numbers, so its length is even. A new spinor field is all zero words, which must decode to
/// zeros.
pub trait Format: Copy + 'static {
    /// The name on the command line and in reports.
    const NAME: &'static str;

    /// The worst error of a real after a round trip, relative to the largest real of its record.
    const EPSILON: f64;

    /// The type that records decode to, and that kernels compute in.
    type Real: Real;

    /// The format of links, whose entries lie in [−1, 1] and so need no norm. Often `Self`.
    type Links: Format;

    /// The number of words that hold `reals` reals.
    fn words(reals: usize) -> usize;

    /// Fills `words` from `reals`.
    fn encode<W: Word>(reals: &[Reals<Self, W>], words: &mut [W]);

    /// Fills `reals` from `words`, up to a factor that is returned if there is one. A stencil folds that factor into
    /// a multiply-add that it needs anyway.
    fn decode<W: Word>(words: &[W], reals: &mut [Reals<Self, W>]) -> Option<Reals<Self, W>>;
}
