//! How one link lies in a file.

use crate::host::Link;
use std::array::from_fn;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Single = 32,
    Double = 64,
}

impl Precision {
    pub const BOTH: [Self; 2] = [Self::Single, Self::Double];

    pub fn bits(self) -> u32 {
        self as u32
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Big,
    Little,
}

impl ByteOrder {
    pub fn word(self, bytes: [u8; 4]) -> u32 {
        match self {
            Self::Big => u32::from_be_bytes(bytes),
            Self::Little => u32::from_le_bytes(bytes),
        }
    }

    /// The 32-bit words that `bytes` hold.
    pub fn words(self, bytes: &[u8]) -> impl Iterator<Item = u32> {
        bytes.as_chunks().0.iter().map(move |&word| self.word(word))
    }

    /// The first four words, as extents; zero where `bytes` run out.
    pub fn extents(self, bytes: &[u8]) -> [usize; 4] {
        from_fn(|axis| self.words(bytes).nth(axis).unwrap_or(0) as usize)
    }
}

/// The rows stored of each link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    Two = 2,
    Three = 3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    pub precision: Precision,
    pub byte_order: ByteOrder,
    pub rows: Rows,
}

impl Encoding {
    /// What [`encode`] gives: it loses nothing, and other codes all read it.
    pub const WRITTEN: Self = Self::full(Precision::Double, ByteOrder::Big);

    /// Links with all three rows.
    pub const fn full(precision: Precision, byte_order: ByteOrder) -> Self {
        Self { precision, byte_order, rows: Rows::Three }
    }

    pub fn link_bytes(self) -> usize {
        self.rows as usize * 6 * self.precision.bits() as usize / 8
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
        match (self.precision, self.byte_order) {
            (Precision::Single, ByteOrder::Big) => decode_reals(stored, link, f32::from_be_bytes),
            (Precision::Single, ByteOrder::Little) => decode_reals(stored, link, f32::from_le_bytes),
            (Precision::Double, ByteOrder::Big) => decode_reals(stored, link, f64::from_be_bytes),
            (Precision::Double, ByteOrder::Little) => decode_reals(stored, link, f64::from_le_bytes),
        }
        if self.rows == Rows::Two {
            let [a, b, _] = *link;
            link[2] = [(1, 2), (2, 0), (0, 1)].map(|(j, k)| (a[j] * b[k] - a[k] * b[j]).conj());
        }
    }
}

/// The bytes of `sites` in [`Encoding::WRITTEN`], held in `buffer`.
pub fn encode<'a>(sites: &[[Link; 4]], buffer: &'a mut Vec<[u8; 8]>) -> &'a [u8] {
    buffer.clear();
    buffer.extend(bytemuck::cast_slice::<_, f64>(sites).iter().map(|real| real.to_be_bytes()));
    buffer.as_flattened()
}

fn decode_reals<const N: usize, Real: Into<f64>>(stored: &[u8], link: &mut Link, from_bytes: impl Fn([u8; N]) -> Real) {
    let reals: &mut [f64; 18] = bytemuck::cast_mut(link);
    for (real, &bytes) in reals.iter_mut().zip(stored.as_chunks().0) {
        *real = from_bytes(bytes).into();
    }
}
