//! A number format as a run-time value.

use crate::{
    cpu::{Doubles, Words},
    cuda::Sym,
};
use field_formats::{
    format::{
        Bfloat8, Char4, Double2, Fixed20, Fixed30, Float2, Float4, Format, Half8, Reals, Rounding, Short2, Short4,
        Stochastic,
    },
    lane::{Lane, Lanes, Precision, Real, Word},
};
use std::{
    any::TypeId,
    convert::identity,
    fmt,
    hash::{Hash, Hasher},
    str::FromStr,
};

/// The most reals in a record.
pub(crate) const MAX_REALS: usize = 24;

/// The instances of one [`Format`] that the back ends call. Code above the site loop takes this, and compiles once.
#[derive(Clone, Copy)]
pub struct AnyFormat {
    instances: &'static Instances,
    stochastic: bool,
}

/// A record's reals, and the factor that they still have to be multiplied by.
type Decoded<'t> = (Vec<Sym<'t>>, Option<Sym<'t>>);

struct Instances {
    id: TypeId,
    name: &'static str,
    /// Under rounding to nearest.
    epsilon: f64,
    range: (f64, f64),
    precision: Precision,
    vector_words: usize,
    links: fn() -> AnyFormat,
    words: fn(usize) -> usize,
    encode: fn(&[Doubles], &mut [Words], &mut Rounding<Words>),
    decode: fn(&[Words], &mut [Doubles]),
    record_encode: for<'t> fn(&[Sym<'t>], &mut Rounding<Sym<'t>>) -> Vec<Sym<'t>>,
    record_decode: for<'t> fn(&[Sym<'t>], usize) -> Decoded<'t>,
}

impl AnyFormat {
    /// The formats that come with the library, most accurate first.
    pub const BUILT_IN: [Self; 10] = [
        Self::of::<Double2>(),
        Self::of::<Fixed30>(),
        Self::of::<Float4>(),
        Self::of::<Float2>(),
        Self::of::<Fixed20>(),
        Self::of::<Short4>(),
        Self::of::<Short2>(),
        Self::of::<Half8>(),
        Self::of::<Bfloat8>(),
        Self::of::<Char4>(),
    ];

    /// The value that stands for `F`.
    pub const fn of<F: Format>() -> Self {
        let instances = &const {
            Instances {
                id: TypeId::of::<F>(),
                name: F::NAME,
                epsilon: if F::STOCHASTIC { F::EPSILON / 2.0 } else { F::EPSILON },
                range: F::RANGE,
                precision: F::Real::PRECISION,
                vector_words: {
                    assert!(matches!(F::VECTOR_WORDS, 1 | 2 | 4), "a vector has 1, 2 or 4 words");
                    F::VECTOR_WORDS
                },
                links: Self::of::<F::Links>,
                words: F::words,
                encode: encode_on_host::<F>,
                decode: decode_on_host::<F>,
                record_encode: record_encode::<F>,
                record_decode: record_decode::<F>,
            }
        };
        Self { instances, stochastic: F::STOCHASTIC }
    }

    /// This format with stochastic rounding, like [`Stochastic`](field_formats::format::Stochastic).
    pub fn stochastic(self) -> Self {
        Self { stochastic: true, ..self }
    }

    /// This format, rounding to nearest.
    pub(crate) fn nearest(self) -> Self {
        Self { stochastic: false, ..self }
    }

    /// See [`Format::NAME`].
    pub fn name(self) -> &'static str {
        self.instances.name
    }

    /// See [`Format::EPSILON`].
    pub fn epsilon(self) -> f64 {
        self.instances.epsilon * if self.stochastic { 2.0 } else { 1.0 }
    }

    /// See [`Format::RANGE`].
    pub fn range(self) -> (f64, f64) {
        self.instances.range
    }

    /// See [`Format::VECTOR_WORDS`].
    pub fn vector_words(self) -> usize {
        self.instances.vector_words
    }

    /// See [`Format::Real`].
    pub fn precision(self) -> Precision {
        self.instances.precision
    }

    /// See [`Format::Links`].
    pub fn links(self) -> Self {
        (self.instances.links)()
    }

    /// See [`Format::words`].
    pub fn words(self, reals: usize) -> usize {
        (self.instances.words)(reals)
    }

    /// Encodes the records of eight sites on the host. Stochastic rounding needs the plane's key, and calls `sites`
    /// for their lexicographic indices.
    pub(crate) fn encode(self, reals: &[Doubles], words: &mut [Words], key: u32, sites: impl FnOnce() -> Words) {
        let rounding = || Rounding::stochastic(Lanes([key; _]), sites());
        (self.instances.encode)(reals, words, &mut self.stochastic.then(rounding).unwrap_or_else(Rounding::nearest))
    }

    /// Decodes the records of eight sites on the host.
    pub(crate) fn decode(self, words: &[Words], reals: &mut [Doubles]) {
        (self.instances.decode)(words, reals)
    }

    pub(crate) fn record_encode<'t>(self, reals: &[Sym<'t>], key: Sym<'t>, site: Sym<'t>) -> Vec<Sym<'t>> {
        let mut rounding = if self.stochastic { Rounding::stochastic(key, site) } else { Rounding::nearest() };
        (self.instances.record_encode)(reals, &mut rounding)
    }

    pub(crate) fn record_decode<'t>(self, words: &[Sym<'t>], reals: usize) -> Decoded<'t> {
        (self.instances.record_decode)(words, reals)
    }

    /// Whether a GPU computes the hops of a batch in fp16.
    pub(crate) fn is_fp16(self) -> bool {
        self.instances.id == TypeId::of::<Half8>() || self.instances.id == TypeId::of::<Stochastic<Half8>>()
    }

    /// Whether the words are the reals themselves, which the CPU then uses where they lie.
    pub(crate) fn is_plain(self) -> bool {
        [TypeId::of::<Double2>(), TypeId::of::<Float4>(), TypeId::of::<Float2>()].contains(&self.instances.id)
    }
}

fn encode_on_host<F: Format>(reals: &[Doubles], words: &mut [Words], rounding: &mut Rounding<Words>) {
    with_fused_multiply_add(
        #[inline(always)]
        || encode::<F>(reals, words, rounding),
    );
}

fn decode_on_host<F: Format>(words: &[Words], reals: &mut [Doubles]) {
    with_fused_multiply_add(
        #[inline(always)]
        || decode::<F>(words, reals),
    );
}

/// Compiles `work` twice at most: for AVX2, and for any processor.
#[inline(always)]
pub(crate) fn with_fused_multiply_add(work: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = fearless_simd::Level::new().as_avx2() {
        return fearless_simd::Simd::vectorize(avx2, work);
    }
    work();
}

#[inline(always)]
fn rounded<F: Format>(real: Doubles) -> Reals<F, Words> {
    F::Real::lane_from::<Words, _>(real, |real| real.map(f32::round_from), identity)
}

#[inline(always)]
fn encode<F: Format>(reals: &[Doubles], words: &mut [Words], rounding: &mut Rounding<Words>) {
    let mut record = [rounded::<F>(reals[0]); MAX_REALS];
    for (to, &from) in record.iter_mut().zip(reals) {
        *to = rounded::<F>(from);
    }
    F::encode(&record[..reals.len()], words, rounding);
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

fn record_encode<'t, F: Format>(reals: &[Sym<'t>], rounding: &mut Rounding<Sym<'t>>) -> Vec<Sym<'t>> {
    let mut words = vec![reals[0].bits(0); F::words(reals.len())];
    F::encode(&reals.iter().copied().map(typed::<F>).collect::<Vec<_>>(), &mut words, rounding);
    words
}

fn record_decode<'t, F: Format>(words: &[Sym<'t>], reals: usize) -> Decoded<'t> {
    let untyped = |real| F::Real::lane_into::<Sym, _>(real, identity, identity);
    let mut reals = vec![typed::<F>(words[0].tape().literal(F::Real::PRECISION, 0.0)); reals];
    let factor = F::decode(words, &mut reals);
    (reals.into_iter().map(untyped).collect(), factor.map(untyped))
}

impl PartialEq for AnyFormat {
    fn eq(&self, other: &Self) -> bool {
        (self.instances.id, self.stochastic) == (other.instances.id, other.stochastic)
    }
}

impl Eq for AnyFormat {}

impl Hash for AnyFormat {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.instances.id, self.stochastic).hash(state);
    }
}

/// Follows the name of a format that rounds at random.
const STOCHASTIC: &str = "+stochastic";

impl fmt::Display for AnyFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&[self.name(), if self.stochastic { STOCHASTIC } else { "" }].concat())
    }
}

impl fmt::Debug for AnyFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A name that no built-in format has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is no format; the choices are {all:?}, and each may be followed by {STOCHASTIC}", all = AnyFormat::BUILT_IN)]
pub struct UnknownFormat(pub String);

impl FromStr for AnyFormat {
    type Err = UnknownFormat;

    fn from_str(name: &str) -> Result<Self, UnknownFormat> {
        let mut formats = Self::BUILT_IN.into_iter().flat_map(|format| [format, format.stochastic()]);
        formats.find(|format| format.to_string() == name).ok_or_else(|| UnknownFormat(name.into()))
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
