//! Fields in a device's memory.

mod files;
mod gauge;
mod spinor;

use crate::{AnyFormat, Coordinates, Device, Error, Lattice, Parity, Result, Sites, device::Buffer};
use bytemuck::Pod;
use field_formats::{layout::Place, memory, ranks::Part};
pub use gauge::GaugeField;
pub(crate) use gauge::rounding_limit;
use kernels::{
    Kind, Shape,
    packing::{Packing, Record},
};
pub use spinor::{SiteValue, SpinorField};
use std::{fmt, ops::Range};

/// A field whose contents and format are known at run time: what kernels are [launched](crate::device::Launch) on.
/// [`SpinorField`] and [`GaugeField`] are typed shells around it.
pub struct Field {
    device: Device,
    part: Part,
    sites: Sites,
    shape: Shape,
    /// Even, then odd.
    buffers: [Option<Buffer>; 2],
    /// Counts writes, so that each is rounded with other noise.
    noise: u64,
    /// Changes with every write, so that a halo is known to be current.
    stamp: u64,
}

impl Field {
    /// The most columns in a batch.
    pub const MAX_COLUMNS: usize = 1 << 16;

    pub(crate) fn zeros(device: &Device, lattice: Lattice, sites: Sites, shape: Shape) -> Result<Self> {
        let columns = shape.columns;
        Error::require((1..=Self::MAX_COLUMNS).contains(&columns), "the size of a batch", columns, "1 to 65536")?;
        let part = device.ranks().part(lattice)?;
        let words = device.packing(part, shape).plane_words() * shape.planes();
        let buffer = |parity| sites.contains(parity).then(|| Buffer::zeros(device, words)).transpose();
        Ok(Self {
            device: device.clone(),
            part,
            sites,
            shape,
            buffers: [buffer(Parity::Even)?, buffer(Parity::Odd)?],
            noise: 0,
            stamp: device.next_stamp(),
        })
    }

    /// Where the field is.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The whole lattice.
    pub fn lattice(&self) -> Lattice {
        self.part.whole
    }

    /// The part of it that this rank holds.
    pub fn part(&self) -> Part {
        self.part
    }

    /// The sites that the field covers.
    pub fn sites(&self) -> Sites {
        self.sites
    }

    /// The size of the batch.
    pub fn columns(&self) -> usize {
        self.shape.columns
    }

    /// The number format.
    pub fn format(&self) -> AnyFormat {
        self.shape.format
    }

    /// What a kernel must know of the field.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The memory that the field takes on all ranks, padding aside.
    pub fn bytes(&self) -> usize {
        self.shape.site_bytes() * self.site_count()
    }

    pub(crate) fn site_count(&self) -> usize {
        self.lattice().volume() / 2 * self.sites.parities().len()
    }

    /// Makes every word zero.
    pub(crate) fn clear(&mut self) -> Result<()> {
        self.buffers_mut().into_iter().flatten().try_for_each(Buffer::clear)
    }

    /// A copy of every word.
    pub(crate) fn duplicate(&self) -> Result<Self> {
        let mut copy = Self::zeros(&self.device, self.lattice(), self.sites, self.shape)?;
        copy.copy_columns(0, self, 0..self.columns()).map(|()| copy)
    }

    /// Overwrites the columns from `first` on with some of `other`, which differs at most in the size of its batch.
    pub(crate) fn copy_columns(&mut self, first: usize, other: &Self, columns: Range<usize>) -> Result<()> {
        let planes = Shape { columns: 1, ..self.shape }.planes();
        self.copy_planes(first * planes, other, columns.start * planes..columns.end * planes)
    }

    /// Overwrites the planes from `first` on with some of `other`, which has the same records, on the sites of both.
    pub(crate) fn copy_planes(&mut self, first: usize, other: &Self, planes: Range<usize>) -> Result<()> {
        let words = self.packing().plane_words();
        let mut pairs = self.buffers_mut().into_iter().zip(other.buffers()).filter_map(|(to, from)| to.zip(from));
        pairs.try_for_each(|(to, from)| to.copy_range(first * words, from, planes.start * words..planes.end * words))
    }

    /// A field of zeros on all of the same lattice, which is not a batch.
    pub(crate) fn zeros_of(&self, kind: Kind, format: AnyFormat) -> Result<Self> {
        Self::zeros(&self.device, self.lattice(), Sites::All, Shape { kind, format, columns: 1 })
    }

    /// The key for the stochastic rounding of one write.
    pub(crate) fn next_key(&mut self) -> u32 {
        (self.noise, self.stamp) = (self.noise.wrapping_add(1), self.device.next_stamp());
        rand_philox::splitmix64(self.noise) as u32
    }

    pub(crate) fn stamp(&self) -> u64 {
        self.stamp
    }

    pub(crate) fn buffers(&self) -> [Option<&Buffer>; 2] {
        self.buffers.each_ref().map(Option::as_ref)
    }

    pub(crate) fn buffers_mut(&mut self) -> [Option<&mut Buffer>; 2] {
        self.stamp = self.device.next_stamp();
        self.buffers.each_mut().map(Option::as_mut)
    }

    /// Fails unless `other` is on the same device and lattice.
    pub(crate) fn require_beside(&self, other: &Self) -> Result<()> {
        match () {
            _ if self.device != other.device => Err(Error::DeviceMismatch),
            _ if self.lattice() != other.lattice() => Err(Error::LatticeMismatch(self.lattice(), other.lattice())),
            _ => Ok(()),
        }
    }

    pub(crate) fn require_columns(&self, columns: usize) -> Result<()> {
        if self.columns() == columns { Ok(()) } else { Err(Error::BatchMismatch(self.columns(), columns)) }
    }

    pub(crate) fn require_kind(&self, needed: Kind) -> Result<()> {
        if self.shape.kind == needed { Ok(()) } else { Err(Error::KindMismatch { held: self.shape.kind, needed }) }
    }

    pub(crate) fn require_sites(&self, needed: Sites) -> Result<()> {
        if self.sites == needed { Ok(()) } else { Err(Error::SitesMismatch { held: self.sites, needed }) }
    }

    pub(crate) fn require_parity(&self, parity: Parity) -> Result<()> {
        self.buffer(parity).map(drop)
    }

    fn buffer(&self, parity: Parity) -> Result<&Buffer> {
        self.buffers[parity as usize].as_ref().ok_or(Error::SitesMismatch { held: self.sites, needed: parity.into() })
    }

    pub(crate) fn packing(&self) -> Packing {
        self.device.packing(self.part, self.shape)
    }

    /// Stores `record(plane, site)` at this rank's sites. A plane is one component of one layer.
    fn fill(&mut self, record: &(dyn Fn(usize, Coordinates) -> Record + Sync)) -> Result<()> {
        let (packing, mut staging, key) = (self.packing(), Vec::new(), self.next_key());
        let (planes, words) = (self.shape.planes(), packing.plane_words());
        let mut halves =
            self.buffers.iter_mut().zip(Parity::BOTH).filter_map(|(b, parity)| Some((b.as_mut()?, parity)));
        self.device.ranks().agree(halves.try_for_each(|(buffer, parity)| {
            (0..planes).try_for_each(|plane| {
                let key = key.wrapping_add(plane as u32);
                let pack = |words: &mut [u32]| packing.pack(words, parity, 0, key, &|site| record(plane, site));
                buffer.write(plane * words..(plane + 1) * words, &mut staging, pack)
            })
        }))
    }

    /// Stores `record` at one site of a plane, and zeros at the other sites of its block.
    fn fill_block(&mut self, plane: usize, site: Coordinates, record: Record) -> Result<()> {
        let (packing, parity, key) = (self.packing(), Parity::of(site), self.next_key());
        let (rank, Place { block, .. }, words) = self.find(&packing, plane, site)?;
        let only_here = |other| if other == site { record } else { Record::default() };
        let pack = |words: &mut [u32]| packing.pack(words, parity, block, key, &only_here);
        let buffer = self.buffers[parity as usize].as_mut().filter(|_| rank == self.device.ranks().rank());
        buffer.map_or(Ok(()), |buffer| buffer.write(words, &mut Vec::new(), pack))
    }

    /// The record at one site of a plane.
    fn record(&self, plane: usize, site: Coordinates) -> Result<Record> {
        let packing = self.packing();
        let (rank, Place { lane, .. }, words) = self.find(&packing, plane, site)?;
        let own = packing.unpack(self.buffer(Parity::of(site))?.read(words, &mut Vec::new())?)?[lane];
        Ok(self.device.ranks().gather(&[own])?[rank])
    }

    /// The rank that holds a site, its place there, and the words of its block in a plane.
    fn find(&self, packing: &Packing, plane: usize, site: Coordinates) -> Result<(usize, Place, Range<usize>)> {
        self.lattice().checked_index(site)?;
        self.require_parity(Parity::of(site))?;
        let (rank, within) = self.part.locate(site);
        let place = packing.place(within);
        let first = plane * packing.plane_words() + place.block * packing.block_words();
        Ok((rank, place, first..first + packing.block_words()))
    }

    /// This rank's records of a plane in lexicographic order, zero at the sites that the field does not cover.
    fn records<T: Send>(&self, plane: usize, convert: impl Fn(&Record) -> T + Send + Sync) -> Result<Vec<T>> {
        let (packing, mut staging, local) = (self.packing(), Vec::new(), self.part.local);
        let words = packing.plane_words();
        let mut unpack = || {
            let mut halves = [Vec::new(), Vec::new()];
            for &parity in self.sites.parities() {
                let packed = self.buffer(parity)?.read(plane * words..(plane + 1) * words, &mut staging)?;
                halves[parity as usize] = packing.unpack(packed)?;
            }
            Ok(memory::collect(local.volume(), |index| {
                let site = local.coordinates(index);
                let place = packing.place(site);
                let record = halves[Parity::of(site) as usize].get(place.block * packing.lanes() + place.lane);
                convert(record.unwrap_or(&Record::default()))
            })?)
        };
        self.device.ranks().agree(unpack())
    }

    /// From each rank's values at its own sites to those of the whole lattice, both in lexicographic order.
    fn assemble<T: Pod + Send + Sync>(&self, own: Vec<T>) -> Result<Vec<T>> {
        let (ranks, Part { whole, local, .. }) = (self.device.ranks(), self.part);
        if ranks.size() == 1 {
            return Ok(own);
        }
        // Gathering takes a copy as bytes, and one as values.
        ranks.require_memory::<Error>(2 * size_of::<T>() * whole.volume())?;
        let boxes = ranks.gather(&own)?;
        let value = |index| {
            let (rank, site) = self.part.locate(whole.coordinates(index));
            boxes[rank * local.volume() + local.index(site)]
        };
        ranks.agree(memory::collect(whole.volume(), value).map_err(Error::from))
    }
}

impl fmt::Debug for Field {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?} on {} of {}, on {}", self.shape, self.sites, self.lattice(), self.device)
    }
}
