//! The layer of sites just ahead of a rank's box.

use super::{HostGauge, Link};
use crate::{
    geometry::{Coordinates, Step},
    memory::OutOfMemory,
    ranks::{RankError, Region, Share},
};
use bytemuck::{cast_slice, cast_slice_mut};

/// For each axis along which the lattice is cut, the first layer of the next box. The default has none.
#[derive(Default)]
pub struct Halo([Option<HostGauge>; 4]);

impl Halo {
    /// Collective. One axis goes at a time, so that only one outgoing layer takes memory.
    pub fn exchange(gauge: &HostGauge, share: Share) -> Result<Self, RankError> {
        let mut halo = Self::default();
        for axis in (0..4).filter(|&axis| share.region.is_cut(axis)) {
            let layer = Region::whole(gauge.dims).layers(axis, 0, 1).local;
            let buffers = || -> Result<_, OutOfMemory> {
                Ok((HostGauge::from_fn(layer, |site, axis| *gauge.link(site, axis))?, HostGauge::zeroed(layer)?))
            };
            let (first, mut next) = share.ranks.agree(buffers().map_err(RankError::from))?;
            let [behind, ahead] = share.neighbours[axis];
            let (send, receive) = ((behind, cast_slice(&first.links)), (ahead, cast_slice_mut(&mut next.links)));
            share.ranks.communicator().exchange(&[send], &mut [receive], &mut || {})?;
            halo.0[axis] = Some(next);
        }
        Ok(halo)
    }

    /// The links of the site one step ahead of a site of `gauge`.
    #[inline(always)]
    pub fn ahead<'a>(&'a self, gauge: &'a HostGauge, site: Coordinates, axis: usize) -> &'a [Link; 4] {
        let next = gauge.dims.neighbour(site, Step::forward(axis));
        let holder = self.0[axis].as_ref().filter(|_| next[axis] == 0).unwrap_or(gauge);
        &holder.links[holder.dims.index(next)]
    }
}
