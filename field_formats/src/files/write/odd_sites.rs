//! The links in openQCD's order. An odd site holds the links that reach it, and some of those start on another rank.

use crate::{
    files::{
        error::{FileErrorKind, Result},
        openqcd::MAX_EXTENT,
        site_order::places_around_odd_site,
    },
    geometry::Lattice,
    host::{Link, SharedGauge},
    memory,
    ranks::Region,
};
use bytemuck::{cast_slice, cast_slice_mut};

pub struct OddSites<'a> {
    gauge: SharedGauge<'a>,
    /// For each axis along which the lattice is cut, the layer behind the box and its links along that axis.
    behind: [Option<(Region, Vec<Link>)>; 4],
}

impl<'a> OddSites<'a> {
    /// Collective.
    pub fn new(gauge: SharedGauge<'a>) -> Result<Self> {
        let (ranks, region) = (gauge.share.ranks, gauge.share.region);
        if Lattice::try_from(region.whole)?.extents().iter().any(|&extent| extent > MAX_EXTENT) {
            return Err(FileErrorKind::Unsupported(format!("the openqcd format has extents up to {MAX_EXTENT}")));
        }
        let mut behind = [const { None }; 4];
        for axis in (0..4).filter(|&axis| region.is_cut(axis)) {
            let last = Region::whole(region.local).layers(axis, region.local.extents()[axis] - 1, 1);
            let (len, link) = (last.local.volume(), |index| *gauge.links.link(last.site(index), axis));
            let buffers = || -> Result<_> { Ok((memory::collect(len, link)?, memory::zeroed::<Link>(len)?)) };
            let (sent, mut received) = ranks.agree(buffers())?;
            let [from, to] = gauge.share.neighbours[axis];
            let (send, receive) = ((to, cast_slice(&sent)), (from, cast_slice_mut(&mut received)));
            ranks.communicator().exchange(&[send], &mut [receive], &mut || {})?;
            behind[axis] = Some((region.layers(axis, region.whole.extents()[axis] - 1, 1), received));
        }
        Ok(Self { gauge, behind })
    }

    /// The links of a group in this rank's box, by its index in the file.
    pub fn group(&self, index: usize) -> [&Link; 4] {
        let region = self.gauge.share.region;
        places_around_odd_site(region.whole, index).map(|(site, axis)| {
            let own = region.index(site).map(|index| &self.gauge.links.links()[index][axis]);
            let received = || self.behind[axis].as_ref().and_then(|(layer, links)| Some(&links[layer.index(site)?]));
            own.or_else(received).expect("a link starts in the box or just behind it")
        })
    }
}
