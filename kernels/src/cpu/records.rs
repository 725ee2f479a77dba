//! Getting at a block's records as reals.
//!
//! A field whose words are the program's own reals is used where it lies. Any other goes through its format and a
//! scratch record, so one instance of a program serves every format. So does a record whose lanes are out of order.

use super::{Doubles, LANES, Words, interleave, vector::Register};
use crate::{AnyFormat, Shape, any_format::MAX_REALS};
use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use field_formats::lane::{Precision, Real};

/// Room for one record on its way to or from a format.
#[repr(C, align(64))]
pub struct Scratch<T> {
    /// Laid out like a record in place. A register's lanes come first, wherever they are in the block.
    pub reals: [T; MAX_REALS * LANES],
    doubles: [Doubles; MAX_REALS],
    words: Vec<Words>,
}

impl<T: Real> Scratch<T> {
    pub fn new() -> Self {
        Self { reals: Zeroable::zeroed(), doubles: Zeroable::zeroed(), words: Vec::new() }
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

impl Codec {
    pub fn new(shape: Shape, precision: Precision) -> Self {
        let Shape { format, kind, .. } = shape;
        let plain = format.is_plain().then(|| format.precision());
        let block_words = interleave(shape).block_words();
        Self { format, reals: kind.reals(), block_words, plain, in_place: plain == Some(precision) }
    }

    /// The reals of the blocks from the `first` on, or none unless they are used in place.
    pub fn reals<'r, T: Real>(&self, words: &'r [u32], first: usize) -> &'r [T] {
        if self.in_place && !words.is_empty() { cast_slice(&words[first * self.block_words..]) } else { &[] }
    }

    #[inline(always)]
    pub fn record<'r>(&self, words: &'r [u32], index: usize) -> &'r [u32] {
        &words[index * self.block_words..][..self.block_words]
    }

    #[inline(always)]
    pub fn record_mut<'r>(&self, words: &'r mut [u32], index: usize) -> &'r mut [u32] {
        &mut words[index * self.block_words..][..self.block_words]
    }

    /// Puts one register's worth of a record in the scratch, with element `e` taken from lane `e ^ lane`.
    #[cold]
    #[inline(never)]
    pub fn unpack<S: Simd, R: Register<S>>(
        &self,
        simd: S,
        record: &[u32],
        lane: usize,
        scratch: &mut Scratch<R::Element>,
    ) {
        let Scratch { reals, doubles, .. } = scratch;
        simd.vectorize(
            #[inline(always)]
            || match self.plain {
                Some(Precision::F32) => gather::<S, R, f32>(simd, cast_slice(record), lane, reals),
                Some(Precision::F64) => gather::<S, R, f64>(simd, cast_slice(record), lane, reals),
                None => {
                    self.format.decode(cast_slice(record), &mut doubles[..self.reals]);
                    gather::<S, R, f64>(simd, cast_slice(&doubles[..self.reals]), lane, reals);
                }
            },
        );
    }

    /// Moves one register's worth of a record from the scratch to the lanes from `lane` on.
    #[cold]
    #[inline(never)]
    pub fn pack<S: Simd, R: Register<S>>(
        &self,
        simd: S,
        scratch: &mut Scratch<R::Element>,
        (record, lane): (&mut [u32], usize),
        (key, sites): (u32, &dyn Fn() -> Words),
    ) {
        let Scratch { reals, doubles, words } = scratch;
        simd.vectorize(
            #[inline(always)]
            || match self.plain {
                Some(Precision::F32) => scatter::<_, f32>(reals, R::LEN, cast_slice_mut(record), lane),
                Some(Precision::F64) => scatter::<_, f64>(reals, R::LEN, cast_slice_mut(record), lane),
                None => {
                    // A format encodes all lanes, each for itself. Those of other registers are thrown away.
                    scatter::<_, f64>(reals, R::LEN, cast_slice_mut(&mut doubles[..self.reals]), lane);
                    words.resize(record.len() / LANES, Words::zeroed());
                    self.format.encode(&doubles[..self.reals], words, key, sites);
                    for (to, from) in record.as_chunks_mut::<LANES>().0.iter_mut().zip(words) {
                        to[lane..][..R::LEN].copy_from_slice(&from.0[lane..][..R::LEN]);
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn gather<S: Simd, R: Register<S>, T: Real>(simd: S, from: &[T], lane: usize, to: &mut [R::Element]) {
    let (first, swap) = (lane & (LANES - R::LEN), lane % R::LEN * size_of::<R::Element>());
    let bytes = R::ByteVector::from_fn(simd, |byte| (byte ^ swap) as u8);
    for (to, from) in to.as_chunks_mut::<LANES>().0.iter_mut().zip(from.as_chunks::<LANES>().0) {
        let from = &from[first..][..R::LEN];
        let register = R::from_fn(simd, |element| Real::round_from(from[element].into()));
        (if swap == 0 { register } else { register.swizzle_dyn(bytes) }).store_slice(&mut to[..R::LEN]);
    }
}

#[inline(always)]
fn scatter<A: Real, B: Real>(from: &[A], lanes: usize, to: &mut [B], first: usize) {
    for (to, from) in to.as_chunks_mut::<LANES>().0.iter_mut().zip(from.as_chunks::<LANES>().0) {
        for (to, &from) in to[first..][..lanes].iter_mut().zip(from) {
            *to = B::round_from(from.into());
        }
    }
}
