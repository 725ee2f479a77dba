//! A number format as a run-time value.

use crate::{
    cpu::{Doubles, Words},
    cuda::Sym,
};
use fearless_simd::{Level, dispatch};
use field_formats::{
    format::{Double2, Float4, Format, Reals, Short4},
    lane::{Lane, Precision, Real},
};
use std::{
    any::TypeId,
    convert::identity,
    fmt,
    hash::{Hash, Hasher},
};

/// The most reals in a record.
pub(crate) const MAX_REALS: usize = 24;

/// The instances of one [`Format`] that the back ends call. Code above the site loop takes this, and compiles once.
#[derive(Clone, Copy)]
pub struct AnyFormat(&'static Instances);

struct Instances {
    id: TypeId,
    name: &'static str,
    epsilon: f64,
    precision: Precision,
    links: fn() -> AnyFormat,
    words: fn(usize) -> usize,
    encode: fn(&[Doubles], &mut [Words]),
    decode: fn(&[Words], &mut [Doubles]),
    record_encode: for<'t> fn(&[Sym<'t>], usize) -> Vec<Sym<'t>>,
    record_decode: for<'t> fn(&[Sym<'t>], usize) -> (Vec<Sym<'t>>, Option<Sym<'t>>),
}

impl AnyFormat {
    /// The formats that come with the library, widest first.
    pub const BUILT_IN: [Self; 3] = [Self::of::<Double2>(), Self::of::<Float4>(), Self::of::<Short4>()];

    /// The value that stands for `F`.
    pub const fn of<F: Format>() -> Self {
        Self(
            &const {
                Instances {
                    id: TypeId::of::<F>(),
                    name: F::NAME,
                    epsilon: F::EPSILON,
                    precision: F::Real::PRECISION,
                    links: Self::of::<F::Links>,
                    words: F::words,
                    encode: |reals, words| dispatch!(Level::new(), _ => encode::<F>(reals, words)),
                    decode: |words, reals| dispatch!(Level::new(), _ => decode::<F>(words, reals)),
                    record_encode: record_encode::<F>,
                    record_decode: record_decode::<F>,
                }
            },
        )
    }

    /// See [`Format::NAME`].
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// See [`Format::EPSILON`].
    pub fn epsilon(self) -> f64 {
        self.0.epsilon
    }

    /// See [`Format::Real`].
    pub fn precision(self) -> Precision {
        self.0.precision
    }

    /// See [`Format::Links`].
    pub fn links(self) -> Self {
        (self.0.links)()
    }

    /// See [`Format::words`].
    pub fn words(self, reals: usize) -> usize {
        (self.0.words)(reals)
    }

    /// Encodes the records of eight sites on the host.
    pub(crate) fn encode(self, reals: &[Doubles], words: &mut [Words]) {
        (self.0.encode)(reals, words)
    }

    /// Decodes the records of eight sites on the host.
    pub(crate) fn decode(self, words: &[Words], reals: &mut [Doubles]) {
        (self.0.decode)(words, reals)
    }

    pub(crate) fn record_encode<'t>(self, reals: &[Sym<'t>]) -> Vec<Sym<'t>> {
        (self.0.record_encode)(reals, self.words(reals.len()))
    }

    pub(crate) fn record_decode<'t>(self, words: &[Sym<'t>], reals: usize) -> (Vec<Sym<'t>>, Option<Sym<'t>>) {
        (self.0.record_decode)(words, reals)
    }

    /// Whether a GPU computes the hops of a batch in fp16.
    pub(crate) fn is_fp16(self) -> bool {
        self.name() == "half8"
    }

    /// Whether the words are the reals themselves, which the CPU then uses where they lie.
    pub(crate) fn is_plain(self) -> bool {
        self == Self::of::<Double2>() || self == Self::of::<Float4>()
    }
}

#[inline(always)]
fn rounded<F: Format>(real: Doubles) -> Reals<F, Words> {
    F::Real::lane_from::<Words, _>(real, |real| real.map(f32::round_from), identity)
}

#[inline(always)]
fn encode<F: Format>(reals: &[Doubles], words: &mut [Words]) {
    let mut record = [rounded::<F>(reals[0]); MAX_REALS];
    for (to, &from) in record.iter_mut().zip(reals) {
        *to = rounded::<F>(from);
    }
    F::encode(&record[..reals.len()], words);
}

#[inline(always)]
fn decode<F: Format>(words: &[Words], reals: &mut [Doubles]) {
    let one = rounded::<F>(reals[0].literal(1.0));
    let mut record = [one; MAX_REALS];
    let factor = F::decode(words, &mut record[..reals.len()]).unwrap_or(one);
    for (to, &from) in reals.iter_mut().zip(&record) {
        *to = F::Real::lane_into::<Words, _>(from * factor, |real| real.map(f64::from), identity);
    }
}

fn typed<F: Format>(real: Sym) -> Reals<F, Sym> {
    F::Real::lane_from::<Sym, _>(real.convert(F::Real::PRECISION), identity, identity)
}

fn record_encode<'t, F: Format>(reals: &[Sym<'t>], words: usize) -> Vec<Sym<'t>> {
    let mut words = vec![reals[0]; words];
    F::encode(&reals.iter().copied().map(typed::<F>).collect::<Vec<_>>(), &mut words);
    words
}

fn record_decode<'t, F: Format>(words: &[Sym<'t>], reals: usize) -> (Vec<Sym<'t>>, Option<Sym<'t>>) {
    let untyped = |real| F::Real::lane_into::<Sym, _>(real, identity, identity);
    let mut reals = vec![typed::<F>(words[0].tape().literal(F::Real::PRECISION, 0.0)); reals];
    let factor = F::decode(words, &mut reals);
    (reals.into_iter().map(untyped).collect(), factor.map(untyped))
}

impl PartialEq for AnyFormat {
    fn eq(&self, other: &Self) -> bool {
        self.0.id == other.0.id
    }
}

impl Eq for AnyFormat {}

impl Hash for AnyFormat {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.id.hash(state);
    }
}

impl fmt::Display for AnyFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for AnyFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A format named by its type, such as [`Short4`], or at run time by an [`AnyFormat`].
pub trait FormatChoice: Copy {
    /// The format as a run-time value.
    fn any(self) -> AnyFormat;
}

impl<F: Format> FormatChoice for F {
    fn any(self) -> AnyFormat {
        AnyFormat::of::<F>()
    }
}

impl FormatChoice for AnyFormat {
    fn any(self) -> AnyFormat {
        self
    }
}
