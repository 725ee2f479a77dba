//! Packing fields on the host, for any device's layout.

use crate::{
    Shape,
    any_format::MAX_REALS,
    cpu::{self, Doubles, Words},
    cuda,
};
use bytemuck::Zeroable;
use field_formats::{
    geometry::{Coordinates, Parity},
    layout::{Interleave, Orbits, Place, SiteOrder, Warps},
    memory::{self, OutOfMemory},
    ranks::Part,
};
use rayon::prelude::*;

/// The sites that a format's host instance takes at once.
const GROUP: usize = Orbits::LANES;

/// The reals of a record, followed by zeros.
pub type Record = [f64; MAX_REALS];

/// Where the words of a field lie on one kind of device. A *plane* is one parity of one component of one column.
pub struct Packing {
    part: Part,
    shape: Shape,
    order: Box<dyn SiteOrder>,
    interleave: Interleave,
}

impl Packing {
    /// The CPU's layout.
    pub fn cpu(part: Part, shape: Shape) -> Self {
        Self { part, shape, order: Box::new(Orbits::new(part.local)), interleave: cpu::interleave(shape) }
    }

    /// A GPU's layout.
    pub fn gpu(part: Part, shape: Shape) -> Self {
        Self { part, shape, order: Box::new(Warps(part.local)), interleave: cuda::interleave(shape) }
    }

    /// The lanes in a block.
    pub fn lanes(&self) -> usize {
        self.interleave.lanes
    }

    /// The words in a block.
    pub fn block_words(&self) -> usize {
        self.interleave.block_words()
    }

    /// The words in a plane.
    pub fn plane_words(&self) -> usize {
        self.order.blocks() * self.block_words()
    }

    /// How sites are dealt into blocks.
    pub fn order(&self) -> &dyn SiteOrder {
        &*self.order
    }

    /// Where a site of the box is.
    pub fn place(&self, site: Coordinates) -> Place {
        self.order.place(site)
    }

    /// Encodes `record(site)` at every site of consecutive blocks, starting with `first_block`, in parallel.
    /// Those sites count from the origin of the whole lattice. Stochastic rounding draws from `key`.
    pub fn pack(
        &self,
        words: &mut [u32],
        parity: Parity,
        first_block: usize,
        key: u32,
        record: &(dyn Fn(Coordinates) -> Record + Sync),
    ) {
        let scratch = || vec![Words::zeroed(); self.interleave.words];
        let blocks = words.par_chunks_mut(self.block_words()).with_min_len(8).enumerate();
        blocks.for_each_init(scratch, |encoded, (block, words)| {
            for first in (0..self.interleave.lanes).step_by(GROUP) {
                let (mut reals, mut sites) = ([Doubles::zeroed(); MAX_REALS], Words::zeroed());
                for lane in 0..GROUP {
                    let place = Place { block: first_block + block, lane: first + lane };
                    if let Some(site) = self.order.site(parity, place).map(|site| self.part.global(site)) {
                        reals.iter_mut().zip(record(site)).for_each(|(reals, real)| reals.0[lane] = real);
                        sites.0[lane] = self.part.whole.index(site) as u32;
                    }
                }
                self.shape.format.encode(&reals[..self.shape.kind.reals()], encoded, key, || sites);
                self.for_each_word(first, |word, lane, offset| words[offset] = encoded[word].0[lane]);
            }
        });
    }

    /// Decodes consecutive blocks, in parallel, into a record for each of their lanes.
    pub fn unpack(&self, words: &[u32]) -> Result<Vec<Record>, OutOfMemory> {
        let mut records: Vec<Record> = memory::zeroed(words.len() / self.interleave.words)?;
        let scratch = || vec![Words::zeroed(); self.interleave.words];
        let groups = records.par_chunks_mut(GROUP).with_min_len(8).enumerate();
        groups.for_each_init(scratch, |encoded, (group, records)| {
            let (block, first) = (group * GROUP / self.interleave.lanes, group * GROUP % self.interleave.lanes);
            let words = &words[block * self.block_words()..];
            self.for_each_word(first, |word, lane, offset| encoded[word].0[lane] = words[offset]);
            let mut reals = [Doubles::zeroed(); MAX_REALS];
            self.shape.format.decode(encoded, &mut reals[..self.shape.kind.reals()]);
            for (lane, record) in records.iter_mut().enumerate() {
                *record = reals.map(|reals| reals.0[lane]);
            }
        });
        Ok(records)
    }

    /// Visits each word of each lane of a group, with its offset in the block.
    #[inline(always)]
    fn for_each_word(&self, first_lane: usize, mut visit: impl FnMut(usize, usize, usize)) {
        for vector in self.interleave.vectors() {
            for lane in 0..GROUP {
                let offset = self.interleave.offset(vector, first_lane + lane);
                (0..vector.words).for_each(|word| visit(vector.first + word, lane, offset + word));
            }
        }
    }
}
