//! The way through the lattice: the order of a stencil's tasks, and where each block of a task finds its neighbours.

use super::{TASK_BLOCKS, Task};
use field_formats::{
    geometry::{Coordinates, Step},
    layout::Place,
    unroll,
};

/// Cuts the grid of blocks across its two middle axes. A tile keeps whole rows, and is swept along the slowest axis.
pub struct Tiles {
    grid: [usize; 4],
    rows: usize,
    planes: usize,
}

impl Tiles {
    /// The traffic of one slice of a tile. A spinor is read again one and two slices later, and should still be in cache.
    pub const SLICE_BYTES: usize = 6 << 20;

    /// `grid` counts the blocks along each axis, fastest first.
    pub fn new(grid: [usize; 4], block_bytes: usize) -> Self {
        let area = Self::SLICE_BYTES / (grid[0] * block_bytes).max(1);
        // Long runs of memory count for more than a small surface, so planes are cut only when two do not fit.
        let rows = (area / 2).max(TASK_BLOCKS.div_ceil(grid[0])).min(grid[1]);
        Self { grid, rows: grid[1].div_ceil(grid[1].div_ceil(rows)), planes: (area / rows).max(2) }
    }

    /// Sorts blocks by tile, and within a tile by slice.
    pub fn rank(&self, block: usize) -> [usize; 3] {
        let row = block / self.grid[0];
        let plane = row / self.grid[1];
        [plane % self.grid[2] / self.planes, row % self.grid[1] / self.rows, plane / self.grid[2]]
    }
}

/// What all the columns and lanes of a block share. It is kept small, since it competes with them for the cache.
#[derive(Clone, Copy, Default)]
pub struct Stop {
    /// The site in lane 0.
    pub first: Coordinates,
    blocks: [u32; 8],
    lanes: [u8; 8],
    /// A bit for each step along which the kernel reaches from this block into a halo.
    pub faces: u8,
}

impl Stop {
    /// Where the neighbour of the site in lane 0 is. Only stencils have neighbours.
    #[inline(always)]
    pub fn neighbour(&self, step: Step) -> Place {
        Place { block: self.blocks[step.index()] as usize, lane: self.lanes[step.index()].into() }
    }
}

impl Task<'_> {
    /// A stop for each block, and then padding.
    #[inline(never)]
    pub(super) fn route(&self) -> [Stop; TASK_BLOCKS] {
        let (order, is_stencil) = (&self.job.order, self.job.usage.is_stencil());
        let mut stops = [Stop::default(); TASK_BLOCKS];
        let firsts = order.first_sites(self.parity, self.blocks.clone());
        for ((stop, first), block) in stops.iter_mut().zip(firsts).zip(self.blocks.clone()) {
            stop.first = first;
            if is_stencil {
                unroll!(axis in [0, 1, 2, 3] => unroll!(step in [Step::forward(axis), Step::backward(axis)] => {
                    let Place { block, lane } = order.neighbour(first, block, step);
                    (stop.blocks[step.index()], stop.lanes[step.index()]) = (block as u32, lane as u8);
                }));
            }
        }
        if self.job.pass.is_some() {
            let reach = self.job.usage.reach();
            stops.iter_mut().for_each(|stop| stop.faces = self.job.faces(stop.first, reach));
        }
        stops
    }
}
