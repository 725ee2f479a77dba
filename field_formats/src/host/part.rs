//! A gauge field shared among ranks.

use super::{HostGauge, Link, averages, halo::Halo};
use crate::{
    geometry::Coordinates,
    ranks::{Part, RankError, Ranks, Share},
};
use rayon::prelude::*;

/// One rank's box of a gauge field.
#[derive(Clone, Debug, PartialEq)]
pub struct HostPart {
    /// Where the box lies.
    pub part: Part,
    /// The links that start in the box. Their extents are `part.local`.
    pub links: HostGauge,
}

impl HostPart {
    /// [`HostGauge::plaquette`] of the whole field, with the same bits on every rank. Unless links are far from
    /// unitary (traces beyond 10⁹), the grid does not change them either.
    ///
    /// Collective: every rank must call it, with its own part.
    pub fn plaquette(&self, ranks: &Ranks) -> Result<f64, RankError> {
        self.shared(ranks)?.plaquette()
    }

    /// Like [`Self::plaquette`], for [`HostGauge::link_trace`].
    pub fn link_trace(&self, ranks: &Ranks) -> Result<f64, RankError> {
        self.shared(ranks)?.link_trace()
    }

    fn shared<'a>(&'a self, ranks: &'a Ranks) -> Result<SharedGauge<'a>, RankError> {
        SharedGauge::new(&self.links, Share::part(self.part, ranks)?)
    }
}

/// A whole field, seen from the rank that holds `links`. Every method is collective, and gives all ranks one answer.
#[derive(Clone, Copy)]
pub(crate) struct SharedGauge<'a> {
    pub links: &'a HostGauge,
    pub share: Share<'a>,
}

impl<'a> SharedGauge<'a> {
    pub fn new(links: &'a HostGauge, share: Share<'a>) -> Result<Self, RankError> {
        share.ranks.agree(match (links.dims, share.region.local) {
            (given, local) if given == local => Ok(Self { links, share }),
            (given, local) => Err(RankError::WrongPart(format!("{given} links were given for a {local} part"))),
        })
    }

    pub fn plaquette(self) -> Result<f64, RankError> {
        let halo = Halo::exchange(self.links, self.share)?;
        Ok(averages::plaquettes(self.links, &halo).across(self.share.ranks)?.over(self.share.region.whole))
    }

    pub fn link_trace(self) -> Result<f64, RankError> {
        Ok(averages::link_traces(self.links).across(self.share.ranks)?.over(self.share.region.whole))
    }

    /// The first site of the lattice, in lexicographic order, that passes a test.
    pub fn first_site(self, test: impl Fn(&[Link; 4]) -> bool + Sync) -> Result<Option<Coordinates>, RankError> {
        const NONE: usize = usize::MAX;
        let Share { ranks, region, .. } = self.share;
        let mine = self.links.links.par_iter().position_first(&test);
        let all = ranks.gather(&[mine.map_or(NONE, |index| region.whole.index(region.site(index)))])?;
        Ok(all.into_iter().filter(|&index| index != NONE).min().map(|index| region.whole.coordinates(index)))
    }

    /// How many links of the lattice pass a test.
    pub fn count_links(self, test: impl Fn(&Link) -> bool + Sync) -> Result<usize, RankError> {
        let mine = self.links.links.as_flattened().par_iter().filter(|link| test(link)).count();
        Ok(self.share.ranks.gather(&[mine])?.into_iter().sum())
    }
}
