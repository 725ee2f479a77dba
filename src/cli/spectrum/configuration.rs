//! One gauge field of an ensemble, and how it is told from the others.

use quarkstream::{
    Complex64, HostPart, Link, Result,
    files::{self, ReadOptions},
    ranks::Ranks,
};
use rayon::prelude::*;
use std::path::Path;

/// This rank's part of one gauge field.
pub struct Configuration {
    pub links: HostPart,
    pub likeness: Likeness,
    /// The same for the same links, whatever the file and the grid.
    pub fingerprint: u64,
    /// Whether the links from the last time to the first are zero.
    pub is_open: bool,
}

/// What a copy in a narrower format has in common with its original.
#[derive(Clone, Copy)]
pub struct Likeness {
    pub plaquette: f64,
    /// A sum of the links' entries with random signs, of order one.
    sketch: Complex64,
}

impl Likeness {
    /// Two independent fields pass for each other about once in 10¹² pairs.
    pub fn matches(&self, other: &Self) -> bool {
        (self.plaquette - other.plaquette).abs() < 1e-6 && (self.sketch - other.sketch).norm() < 3e-5
    }
}

impl Configuration {
    /// Collective.
    pub fn new(links: HostPart, plaquette: f64, ranks: &Ranks) -> Result<Self> {
        let part = links.part;
        let of_site = |(index, site): (usize, &[Link; 4])| {
            let place = part.whole.index(part.global(part.local.coordinates(index))) as u64;
            let mix = |sum: u64, word: &u64| (sum.rotate_left(5) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let hash = rand_philox::splitmix64(bytemuck::cast_ref::<_, [u64; 72]>(site).iter().fold(place, mix));
            let sum: Complex64 = site.iter().flatten().flatten().sum();
            (hash, if rand_philox::splitmix64(place).is_multiple_of(2) { sum } else { -sum })
        };
        let add = |a: (u64, Complex64), b: (u64, Complex64)| (a.0.wrapping_add(b.0), a.1 + b.1);
        let (hash, sum) = links.links.links().par_iter().enumerate().map(of_site).reduce(Default::default, add);
        let (fingerprint, sum) =
            ranks.gather(&[hash])?.into_iter().zip(ranks.gather(&[sum])?).fold(Default::default(), add);
        let likeness = Likeness { plaquette, sketch: sum / (part.whole.volume() as f64).sqrt() };
        let ends_in_zero = links.links.links().last().is_some_and(|site| site[3] == Link::default());
        Ok(Self { is_open: ranks.gather(&[u8::from(ends_in_zero)])?.contains(&1), links, likeness, fingerprint })
    }

    /// Collective.
    pub fn read(path: &Path, options: &ReadOptions, ranks: &Ranks) -> Result<Self> {
        let file = files::read_gauge_part(path, options, ranks)?;
        Self::new(file.gauge, file.plaquette, ranks)
    }
}
