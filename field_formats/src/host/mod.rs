//! Fields as plain f64 arrays in lexicographic site order: what files hold and what devices exchange.

mod averages;
mod halo;
mod part;
mod sum;

use crate::{
    geometry::{Coordinates, Dims},
    memory::{self, OutOfMemory},
};
use halo::Halo;
use num_complex::Complex64;
pub use part::HostPart;
pub(crate) use part::SharedGauge;

/// A 3×3 colour matrix, indexed `[row][column]`.
pub type Link = [[Complex64; 3]; 3];

/// A staggered quark at one site.
pub type ColourVector = [Complex64; 3];

/// A Dirac spinor in the DeGrand–Rossi basis, indexed `[spin][colour]`.
pub type Spinor = [[Complex64; 3]; 4];

/// A gauge field on the host. `U_μ(x)` joins `x` to `x + μ`, and carries no boundary sign.
#[derive(Clone, Debug, PartialEq)]
pub struct HostGauge {
    dims: Dims,
    links: Vec<[Link; 4]>,
}

impl HostGauge {
    /// The field whose link at a site along an axis is `link(site, axis)`.
    pub fn from_fn(dims: Dims, link: impl Fn(Coordinates, usize) -> Link + Sync) -> Result<Self, OutOfMemory> {
        let links = memory::collect(dims.volume(), |index| {
            let site = dims.coordinates(index);
            std::array::from_fn(|axis| link(site, axis))
        })?;
        Ok(Self { dims, links })
    }

    /// The field whose links are all the zero matrix, to be filled through [`Self::links_mut`].
    pub fn zeroed(dims: Dims) -> Result<Self, OutOfMemory> {
        Ok(Self { dims, links: memory::zeroed(dims.volume())? })
    }

    /// The extents.
    pub fn dims(&self) -> Dims {
        self.dims
    }

    /// The link from `site` along `axis`.
    pub fn link(&self, site: Coordinates, axis: usize) -> &Link {
        &self.links[self.dims.index(site)][axis]
    }

    /// Each site's links along x, y, z and t, in lexicographic order.
    pub fn links(&self) -> &[[Link; 4]] {
        &self.links
    }

    /// Like [`Self::links`], to change them.
    pub fn links_mut(&mut self) -> &mut [[Link; 4]] {
        &mut self.links
    }

    /// The average of `Re tr[U_μ(x) U_ν(x+μ) U_μ(x+ν)† U_ν(x)†] / 3` over all sites and the six planes, with
    /// periodic neighbours. Unit links give 1. The bits do not depend on the number of threads.
    pub fn plaquette(&self) -> f64 {
        averages::plaquettes(self, &Halo::default()).over(self.dims)
    }

    /// The average of `Re tr U / 3` over all links. The bits do not depend on the number of threads.
    pub fn link_trace(&self) -> f64 {
        averages::link_traces(self).over(self.dims)
    }
}
