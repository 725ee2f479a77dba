//! The three checksums in use. Each can be taken over pieces of the data and combined in any order.

use super::encoding::ByteOrder;
use crate::ranks::{RankError, Ranks};

/// The two words of a checksum. NERSC uses only the first.
pub type Sums = [u32; 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChecksumKind {
    /// Always zero, for a file that has none.
    None,
    /// The wrapping sum of all 32-bit words.
    Nersc,
    /// The XOR of all 32-bit words, each rotated by its position.
    Milc,
    /// The XOR of the CRC-32 of each site, rotated by the site's position.
    Scidac,
}

impl ChecksumKind {
    /// The share of the consecutive sites in `stored`, which start at the site number `first`.
    pub fn of_sites(self, stored: &[u8], first: usize, site_bytes: usize, byte_order: ByteOrder) -> Sums {
        match self {
            Self::None => Sums::default(),
            Self::Nersc => [byte_order.words(stored).fold(0, u32::wrapping_add), 0],
            Self::Milc => rotated_xors(stored.as_chunks().0, byte_order, first * site_bytes / 4),
            Self::Scidac => {
                let crc = |site| crc32fast::hash(site).to_le_bytes();
                let crcs: Vec<_> = stored.chunks_exact(site_bytes).map(crc).collect();
                rotated_xors(&crcs, ByteOrder::Little, first)
            }
        }
    }

    pub fn combine(self, a: Sums, b: Sums) -> Sums {
        match self {
            Self::Nersc => [a[0].wrapping_add(b[0]), 0],
            Self::None | Self::Milc | Self::Scidac => [a[0] ^ b[0], a[1] ^ b[1]],
        }
    }

    /// The checksum of which each rank has a share. Collective.
    pub fn over_ranks(self, mine: Sums, ranks: &Ranks) -> Result<Sums, RankError> {
        Ok(ranks.gather(&[mine])?.into_iter().fold(Sums::default(), |a, b| self.combine(a, b)))
    }

    /// The sums as headers and logs print them.
    pub fn text(self, [a, b]: Sums) -> String {
        if self == Self::Nersc { format!("{a:08x}") } else { format!("{a:08x} {b:08x}") }
    }
}

/// A word in hexadecimal, with or without `0x`.
pub fn parse_word(text: &str) -> Option<u32> {
    u32::from_str_radix(text.to_ascii_lowercase().trim_start_matches("0x"), 16).ok()
}

fn rotated_xors(words: &[[u8; 4]], byte_order: ByteOrder, first: usize) -> Sums {
    [rotated_xor::<29>(words, byte_order, first), rotated_xor::<31>(words, byte_order, first)]
}

/// The XOR of `words`, each rotated left by its position modulo `PERIOD`. Positions count from `first`.
fn rotated_xor<const PERIOD: usize>(words: &[[u8; 4]], byte_order: ByteOrder, first: usize) -> u32 {
    // Words one period apart are rotated alike, so a plain XOR, which vectorises, does nearly all the work.
    let mut folded = [[0; 4]; PERIOD];
    for period in words.chunks(PERIOD) {
        folded.as_flattened_mut().iter_mut().zip(period.as_flattened()).for_each(|(sum, byte)| *sum ^= byte);
    }
    let rotated = |(position, word)| byte_order.word(word).rotate_left((position % PERIOD) as u32);
    (first..).zip(folded).map(rotated).fold(0, |sum, word| sum ^ word)
}
