//! Getting at a block's records as reals.
//!
//! A field whose words are the program's own reals is used where it lies. Any other goes through its format and a
//! scratch record, so one instance of a program serves every format.

use super::{Doubles, LANES, Words, interleave};
use crate::{AnyFormat, Shape, any_format::MAX_REALS};
use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use field_formats::lane::{Lanes, Precision, Real};
use std::array::from_fn;

#[repr(align(64))]
pub struct Scratch<T>(pub [Lanes<T, LANES>; MAX_REALS]);

impl<T: Real> Scratch<T> {
    pub fn new() -> Self {
        Self(Zeroable::zeroed())
    }
}

/// How one field's records are read and written by a program of one precision.
pub struct Codec {
    format: AnyFormat,
    reals: usize,
    block_words: usize,
    /// The precision of the words, if they are reals themselves.
    plain: Option<Precision>,
    pub in_place: bool,
}

#[inline(always)]
pub fn reals_mut<T: Real>(record: &mut [u32]) -> &mut [Lanes<T, LANES>] {
    cast_slice_mut(record)
}

impl Codec {
    pub fn new(shape: Shape, precision: Precision) -> Self {
        let Shape { format, kind, .. } = shape;
        let plain = format.is_plain().then(|| format.precision());
        let block_words = interleave(shape).block_words();
        Self { format, reals: kind.reals(), block_words, plain, in_place: plain == Some(precision) }
    }

    #[inline(always)]
    pub fn record_mut<'r>(&self, words: &'r mut [u32], index: usize) -> &'r mut [u32] {
        &mut words[index * self.block_words..][..self.block_words]
    }

    /// The reals of the `index`th block, with lane `l` taken from lane `l ^ swap`.
    #[inline(always)]
    pub fn read<'r, T: Real>(
        &self,
        words: &'r [u32],
        index: usize,
        swap: usize,
        scratch: &'r mut Scratch<T>,
    ) -> &'r [Lanes<T, LANES>] {
        let record = &words[index * self.block_words..][..self.block_words];
        if self.in_place && swap == 0 { cast_slice(record) } else { self.unpack(record, swap, scratch) }
    }

    #[cold]
    fn unpack<'r, T: Real>(&self, record: &[u32], swap: usize, scratch: &'r mut Scratch<T>) -> &'r [Lanes<T, LANES>] {
        match self.plain {
            Some(Precision::F32) => convert::<f32, T>(cast_slice(record), swap, &mut scratch.0),
            Some(Precision::F64) => convert::<f64, T>(cast_slice(record), swap, &mut scratch.0),
            None => {
                let reals = &mut [Doubles::zeroed(); MAX_REALS][..self.reals];
                self.format.decode(cast_slice::<_, Words>(record), reals);
                convert(reals, swap, &mut scratch.0);
            }
        }
        &scratch.0
    }

    #[cold]
    pub fn pack<T: Real>(&self, scratch: &Scratch<T>, record: &mut [u32], key: u32, sites: &dyn Fn() -> Words) {
        match self.plain {
            Some(Precision::F32) => convert::<T, f32>(&scratch.0, 0, reals_mut(record)),
            Some(Precision::F64) => convert::<T, f64>(&scratch.0, 0, reals_mut(record)),
            None => {
                let reals = &mut [Doubles::zeroed(); MAX_REALS][..self.reals];
                convert(&scratch.0, 0, reals);
                self.format.encode(reals, cast_slice_mut(record), key, sites);
            }
        }
    }
}

fn convert<A: Real, B: Real>(from: &[Lanes<A, LANES>], swap: usize, to: &mut [Lanes<B, LANES>]) {
    /// With the exchange of lanes a constant, the compiler makes it a shuffle.
    fn with<const SWAP: usize, A: Real, B: Real>(from: &[Lanes<A, LANES>], to: &mut [Lanes<B, LANES>]) {
        for (to, from) in to.iter_mut().zip(from) {
            *to = Lanes(from_fn(|lane| B::round_from(from.0[lane ^ SWAP].into())));
        }
    }
    let low = [with::<0, A, B>, with::<1, A, B>, with::<2, A, B>, with::<3, A, B>];
    let high = [with::<4, A, B>, with::<5, A, B>, with::<6, A, B>, with::<7, A, B>];
    [low, high].as_flattened()[swap](from, to);
}
