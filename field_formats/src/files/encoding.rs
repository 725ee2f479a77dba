//! How numbers and links lie in a file.

use crate::host::Link;
use bytemuck::{cast_mut, cast_ref};
use std::{array::from_fn, fmt};

/// The width of a stored real number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Precision {
    Single = 32,
    Double = 64,
}

impl Precision {
    pub(super) const BOTH: [Self; 2] = [Self::Single, Self::Double];

    /// 32 or 64.
    pub fn bits(self) -> u32 {
        self as u32
    }
}

/// Which end of a stored number comes first. Displays as `big` or `little`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum ByteOrder {
    Big,
    Little,
}

impl ByteOrder {
    pub(super) fn word(self, bytes: [u8; 4]) -> u32 {
        match self {
            Self::Big => u32::from_be_bytes(bytes),
            Self::Little => u32::from_le_bytes(bytes),
        }
    }

    /// The 32-bit words that `bytes` hold.
    pub(super) fn words(self, bytes: &[u8]) -> impl Iterator<Item = u32> {
        bytes.as_chunks().0.iter().map(move |&word| self.word(word))
    }

    /// The bytes of 32-bit words.
    pub(super) fn bytes(self, words: &[u32]) -> Vec<u8> {
        words.iter().flat_map(|word| if self == Self::Big { word.to_be_bytes() } else { word.to_le_bytes() }).collect()
    }

    /// The first four words, as extents; zero where `bytes` run out.
    pub(super) fn extents(self, bytes: &[u8]) -> [usize; 4] {
        from_fn(|axis| self.words(bytes).nth(axis).unwrap_or(0) as usize)
    }
}

impl fmt::Display for ByteOrder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(["big", "little"][*self as usize])
    }
}

/// The rows stored of each link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rows {
    /// The third is rebuilt from them, which is right only for links in SU(3).
    Two = 2,
    /// All of them.
    #[default]
    Three = 3,
}

/// How real numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Numbers {
    pub precision: Precision,
    pub byte_order: ByteOrder,
}

impl Numbers {
    pub fn complex_bytes(self) -> usize {
        self.precision.bits() as usize / 4
    }

    /// Sets as many of `reals` as are stored.
    #[inline]
    pub fn decode(self, stored: &[u8], reals: &mut [f64]) {
        fn each<const N: usize, T: Into<f64>>(stored: &[u8], reals: &mut [f64], decode: impl Fn([u8; N]) -> T) {
            reals.iter_mut().zip(stored.as_chunks().0).for_each(|(real, &bytes)| *real = decode(bytes).into());
        }
        match (self.precision, self.byte_order) {
            (Precision::Single, ByteOrder::Big) => each(stored, reals, f32::from_be_bytes),
            (Precision::Single, ByteOrder::Little) => each(stored, reals, f32::from_le_bytes),
            (Precision::Double, ByteOrder::Big) => each(stored, reals, f64::from_be_bytes),
            (Precision::Double, ByteOrder::Little) => each(stored, reals, f64::from_le_bytes),
        }
    }

    /// Stores as many of `reals` as there is room for.
    #[inline]
    pub fn encode(self, reals: &[f64], stored: &mut [u8]) {
        fn each<const N: usize>(reals: &[f64], stored: &mut [u8], encode: impl Fn(f64) -> [u8; N]) {
            stored.as_chunks_mut().0.iter_mut().zip(reals).for_each(|(bytes, &real)| *bytes = encode(real));
        }
        match (self.precision, self.byte_order) {
            (Precision::Single, ByteOrder::Big) => each(reals, stored, |real| (real as f32).to_be_bytes()),
            (Precision::Single, ByteOrder::Little) => each(reals, stored, |real| (real as f32).to_le_bytes()),
            (Precision::Double, ByteOrder::Big) => each(reals, stored, f64::to_be_bytes),
            (Precision::Double, ByteOrder::Little) => each(reals, stored, f64::to_le_bytes),
        }
    }

    /// The most that storing changes one of `reals`, which are finite.
    pub fn rounding(self, reals: &[f64]) -> f64 {
        match self.precision {
            Precision::Single => largest_difference(reals.iter().map(|&real| (real, f64::from(real as f32)))),
            Precision::Double => 0.0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    pub numbers: Numbers,
    pub rows: Rows,
}

impl Encoding {
    /// Links with all three rows.
    pub const fn full(precision: Precision, byte_order: ByteOrder) -> Self {
        Self { numbers: Numbers { precision, byte_order }, rows: Rows::Three }
    }

    pub fn link_bytes(self) -> usize {
        self.rows as usize * 3 * self.numbers.complex_bytes()
    }

    pub fn site_bytes(self) -> usize {
        4 * self.link_bytes()
    }

    /// The bytes that the links of so many sites take.
    pub fn bytes(self, sites: usize) -> u64 {
        sites as u64 * self.site_bytes() as u64
    }

    /// Sets `link` from its [`Self::link_bytes`] stored bytes.
    #[inline]
    pub fn decode(self, stored: &[u8], link: &mut Link) {
        self.numbers.decode(stored, cast_mut::<_, [f64; 18]>(link));
        if self.rows == Rows::Two {
            let [a, b, _] = *link;
            let cross = |j: usize, k: usize| (a[j] * b[k] - a[k] * b[j]).conj();
            link[2] = [cross(1, 2), cross(2, 0), cross(0, 1)];
        }
    }

    /// Stores a finite link, and returns the most that one of its reals will differ when it is read.
    #[inline]
    pub fn encode(self, link: &Link, stored: &mut [u8]) -> f64 {
        let reals: &[f64; 18] = cast_ref(link);
        self.numbers.encode(reals, stored);
        if self.rows == Rows::Three {
            return self.numbers.rounding(reals);
        }
        let mut read = Link::default();
        self.decode(stored, &mut read);
        largest_difference(reals.iter().copied().zip(*cast_ref::<_, [f64; 18]>(&read)))
    }
}

#[inline]
fn largest_difference(pairs: impl Iterator<Item = (f64, f64)>) -> f64 {
    // Magnitudes are ordered like their bits, and a NaN then comes out on top instead of being passed over.
    f64::from_bits(pairs.map(|(a, b)| (a - b).abs().to_bits()).fold(0, u64::max)).min(f64::INFINITY)
}
