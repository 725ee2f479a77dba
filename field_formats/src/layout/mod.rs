//! Where each word of each site lies in memory.
//!
//! The sites of one parity are cut into blocks, a site to a lane. Inside a block, records are cut into vectors, and
//! the order is `[vector][lane]`: one access by all lanes touches consecutive bytes, and the offsets between a
//! site's vectors are constants.

mod orbits;
mod warps;

use crate::geometry::{Coordinates, Parity};
pub use orbits::Orbits;
pub use warps::Warps;

/// The place of a site among those of its parity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Place {
    pub block: usize,
    pub lane: usize,
}

/// A way to deal the sites of each parity into blocks and lanes.
pub trait SiteOrder: Send + Sync {
    /// The lanes in a block.
    fn lanes(&self) -> usize;

    /// The blocks of one parity.
    fn blocks(&self) -> usize;

    /// Where a site is.
    fn place(&self, site: Coordinates) -> Place;

    /// The site at a place, unless that place is padding.
    fn site(&self, parity: Parity, place: Place) -> Option<Coordinates>;
}

/// How the records of a block are interleaved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interleave {
    /// The sites in a block.
    pub lanes: usize,
    /// The words in a record.
    pub words: usize,
    /// The words in a full vector: 1, 2 or 4.
    pub vector_words: usize,
}

/// Consecutive words of a record that stay together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vector {
    /// The index of its first word in the record.
    pub first: usize,
    /// The number of words.
    pub words: usize,
}

impl Interleave {
    /// The words in a block.
    pub fn block_words(self) -> usize {
        self.lanes * self.words
    }

    /// A record's vectors. What is left after the full ones goes into ever shorter ones, so nothing is padded.
    pub fn vectors(self) -> impl Iterator<Item = Vector> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let words = self.vector_words.min(1 << (self.words - next).checked_ilog2()?);
            next += words;
            Some(Vector { first: next - words, words })
        })
    }

    /// Where a lane's vector starts, in words from the start of the block.
    pub fn offset(self, vector: Vector, lane: usize) -> usize {
        vector.first * self.lanes + lane * vector.words
    }
}
