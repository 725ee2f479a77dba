//! Fields in a device's memory.

mod gauge;
mod spinor;

use crate::{AnyFormat, Coordinates, Device, Error, Lattice, Parity, Result, Sites, device::Buffer};
use field_formats::memory;
pub use gauge::GaugeField;
use kernels::{
    Shape,
    packing::{Packing, Record},
};
pub use spinor::SpinorField;
use std::{fmt, ops::Range};

/// A field whose contents and format are known at run time: what kernels are [launched](crate::device::Launch) on.
/// [`SpinorField`] and [`GaugeField`] are typed shells around it.
pub struct Field {
    device: Device,
    lattice: Lattice,
    sites: Sites,
    shape: Shape,
    /// Even, then odd.
    buffers: [Option<Buffer>; 2],
    /// Counts writes, so that each is rounded with other noise.
    noise: u64,
}

impl Field {
    /// The most columns in a batch.
    pub const MAX_COLUMNS: usize = 1 << 16;

    pub(crate) fn zeros(device: &Device, lattice: Lattice, sites: Sites, shape: Shape) -> Result<Self> {
        let columns = shape.columns;
        Error::require((1..=Self::MAX_COLUMNS).contains(&columns), "the size of a batch", columns, "1 to 65536")?;
        let words = device.packing(lattice, shape).plane_words() * shape.planes();
        let buffer = |parity| sites.contains(parity).then(|| Buffer::zeros(device, words)).transpose();
        Ok(Self {
            device: device.clone(),
            lattice,
            sites,
            shape,
            buffers: [buffer(Parity::Even)?, buffer(Parity::Odd)?],
            noise: 0,
        })
    }

    /// Where the field is.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The lattice.
    pub fn lattice(&self) -> Lattice {
        self.lattice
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

    /// The memory that the field takes, padding aside.
    pub fn bytes(&self) -> usize {
        self.shape.site_bytes() * self.site_count()
    }

    pub(crate) fn site_count(&self) -> usize {
        self.lattice.volume() / 2 * self.sites.parities().len()
    }

    /// Makes every word zero.
    pub(crate) fn clear(&mut self) -> Result<()> {
        self.buffers.iter_mut().flatten().try_for_each(Buffer::clear)
    }

    /// A copy of every word.
    pub(crate) fn duplicate(&self) -> Result<Self> {
        let mut copy = Self::zeros(&self.device, self.lattice, self.sites, self.shape)?;
        copy.copy_columns(0, self, 0..self.columns()).map(|()| copy)
    }

    /// Overwrites the columns from `first` on with some of `other`, which differs at most in the size of its batch.
    pub(crate) fn copy_columns(&mut self, first: usize, other: &Self, columns: Range<usize>) -> Result<()> {
        let words = self.packing().plane_words() * Shape { columns: 1, ..self.shape }.planes();
        let mut pairs = self.buffers.iter_mut().flatten().zip(other.buffers.iter().flatten());
        pairs.try_for_each(|(to, from)| to.copy_range(first * words, from, columns.start * words..columns.end * words))
    }

    /// The key for the stochastic rounding of one write.
    pub(crate) fn next_key(&mut self) -> u32 {
        self.noise = self.noise.wrapping_add(1);
        rand_philox::splitmix64(self.noise) as u32
    }

    pub(crate) fn buffers(&self) -> [Option<&Buffer>; 2] {
        self.buffers.each_ref().map(Option::as_ref)
    }

    pub(crate) fn buffers_mut(&mut self) -> [Option<&mut Buffer>; 2] {
        self.buffers.each_mut().map(Option::as_mut)
    }

    /// Fails unless `other` is on the same device and lattice.
    pub(crate) fn require_beside(&self, other: &Self) -> Result<()> {
        match () {
            _ if self.device != other.device => Err(Error::DeviceMismatch),
            _ if self.lattice != other.lattice => Err(Error::LatticeMismatch(self.lattice, other.lattice)),
            _ => Ok(()),
        }
    }

    pub(crate) fn require_columns(&self, columns: usize) -> Result<()> {
        if self.columns() == columns { Ok(()) } else { Err(Error::BatchMismatch(self.columns(), columns)) }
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

    fn packing(&self) -> Packing {
        self.device.packing(self.lattice, self.shape)
    }

    /// Stores `record(plane, site)` everywhere. A plane is one component of one layer.
    fn fill(&mut self, record: &(dyn Fn(usize, Coordinates) -> Record + Sync)) -> Result<()> {
        let (packing, mut staging, key) = (self.packing(), Vec::new(), self.next_key());
        let (planes, words) = (self.shape.planes(), packing.plane_words());
        for (buffer, parity) in self.buffers.iter_mut().zip(Parity::BOTH) {
            let Some(buffer) = buffer else { continue };
            for plane in 0..planes {
                let key = key.wrapping_add(plane as u32);
                let pack = |words: &mut [u32]| packing.pack(words, parity, 0, key, &|site| record(plane, site));
                buffer.write(plane * words..(plane + 1) * words, &mut staging, pack)?;
            }
        }
        Ok(())
    }

    /// Stores `record` at one site of a plane, and zeros at the other sites of its block.
    fn fill_block(&mut self, plane: usize, site: Coordinates, record: Record) -> Result<()> {
        let (packing, parity, key) = (self.packing(), Parity::of(site), self.next_key());
        let (block, words) = (packing.place(site).block, self.block_words(&packing, plane, site)?);
        let only_here = |other| if other == site { record } else { Record::default() };
        let pack = |words: &mut [u32]| packing.pack(words, parity, block, key, &only_here);
        self.buffers[parity as usize].as_mut().map_or(Ok(()), |buffer| buffer.write(words, &mut Vec::new(), pack))
    }

    /// The record at one site of a plane.
    fn record(&self, plane: usize, site: Coordinates) -> Result<Record> {
        let packing = self.packing();
        let words = self.block_words(&packing, plane, site)?;
        Ok(packing.unpack(self.buffer(Parity::of(site))?.read(words, &mut Vec::new())?)?[packing.place(site).lane])
    }

    fn block_words(&self, packing: &Packing, plane: usize, site: Coordinates) -> Result<Range<usize>> {
        self.lattice.checked_index(site)?;
        self.require_parity(Parity::of(site))?;
        let first = plane * packing.plane_words() + packing.place(site).block * packing.block_words();
        Ok(first..first + packing.block_words())
    }

    /// A plane's records in lexicographic order, zero at the sites that the field does not cover.
    fn records<T: Send>(&self, plane: usize, convert: impl Fn(&Record) -> T + Send + Sync) -> Result<Vec<T>> {
        let (packing, mut staging) = (self.packing(), Vec::new());
        let words = packing.plane_words();
        let mut halves = [Vec::new(), Vec::new()];
        for &parity in self.sites.parities() {
            let packed = self.buffer(parity)?.read(plane * words..(plane + 1) * words, &mut staging)?;
            halves[parity as usize] = packing.unpack(packed)?;
        }
        Ok(memory::collect(self.lattice.volume(), |index| {
            let site = self.lattice.coordinates(index);
            let place = packing.place(site);
            let record = halves[Parity::of(site) as usize].get(place.block * packing.lanes() + place.lane);
            convert(record.unwrap_or(&Record::default()))
        })?)
    }
}

impl fmt::Debug for Field {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?} on {} of {}, on {}", self.shape, self.sites, self.lattice, self.device)
    }
}
