//! How a kernel's work is dealt to threads, and which cache policies it uses. No schedule changes a result.

use super::Recording;
use crate::{Kind, Shape, Signature};
use field_formats::{geometry::TIME, lane::Precision, layout::Warps};
use std::fmt;

/// What a schedule needs to know of a GPU.
#[derive(Clone, Copy, Debug)]
pub struct Card {
    /// The size of the L2 cache.
    pub l2_bytes: usize,
}

/// The instruction that loads a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Load {
    /// `ld.global`.
    Plain,
    /// `ld.global.nc`: the read-only path.
    ReadOnly,
    /// `ld.global.cs`: first to be evicted from every cache.
    Streaming,
    /// `ld.global.nc.L1::no_allocate`: the read-only path, leaving L1 to others.
    NoAllocate,
}

impl Load {
    pub(super) fn ptx(self) -> &'static str {
        match self {
            Self::Plain => "",
            Self::ReadOnly => ".nc",
            Self::Streaming => ".cs",
            Self::NoAllocate => ".nc.L1::no_allocate",
        }
    }
}

/// The instruction that stores a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Store {
    /// `st.global`.
    Plain,
    /// `st.global.cs`: first to be evicted from every cache.
    Streaming,
}

impl Store {
    pub(super) fn ptx(self) -> &'static str {
        match self {
            Self::Plain => "",
            Self::Streaming => ".cs",
        }
    }
}

/// A warp takes one block of 32 sites. The blocks of a time slice are read as rows of about one x-y plane each, and a
/// thread block takes a tile of them. Tiles sweep a slab of rows through all times before the next slab starts, so
/// that the neighbours in time are still in L2. Counts outside what a GPU can launch are clamped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Schedule {
    /// The warps of a thread block: along a row, across rows, in time, and over columns.
    pub tile: [u32; 4],
    /// The rows in a slab.
    pub slab: u32,
    /// The most registers that a thread may take.
    pub registers: u32,
    /// Whether the kernel is launched while the one before it drains, on cards from sm_90 on.
    pub overlap: bool,
    /// How links are loaded.
    pub links: Load,
    /// How input spinors are loaded.
    pub spinors: Load,
    /// How results are stored.
    pub output: Store,
}

impl Schedule {
    /// A good schedule, without tuning.
    pub fn heuristic(recording: &Recording, card: Card) -> Self {
        let signature = recording.signature();
        let [lx, ly, ..] = signature.lattice.extents();
        // A site reads its own links and as many of its neighbours'.
        let traffic = |shape: &Shape| shape.site_bytes() * if shape.kind == Kind::Spinor { 1 } else { 2 };
        let site_bytes: usize = signature.inputs.iter().chain(&signature.outputs).map(traffic).sum();
        let fits_cache = site_bytes * signature.lattice.volume() / 2 < card.l2_bytes;
        let doubles = signature.precision == Precision::F64;
        let elementwise = Self {
            tile: [4, 1, 1, 1],
            slab: u32::MAX,
            registers: if doubles { 255 } else { 128 },
            overlap: true,
            links: Load::Streaming,
            spinors: Load::ReadOnly,
            output: if fits_cache { Store::Plain } else { Store::Streaming },
        };
        if !recording.usage.inputs.iter().any(|access| access.nearby) {
            return elementwise;
        }
        let slab = |share: f64| (share * card.l2_bytes as f64 / (lx * ly / 2 * site_bytes) as f64).max(4.0) as u32;
        if signature.columns() > 1 {
            return Self { tile: [2, 2, 2, 1], slab: slab(0.25), links: Load::ReadOnly, ..elementwise };
        }
        // Words that need decoding want more warps to hide that work; plain ones want more loads in flight.
        let plain = signature.inputs.iter().all(|shape| shape.format.is_plain());
        let registers = if doubles {
            255
        } else if plain {
            168
        } else {
            96
        };
        let tile = if fits_cache { [2, 2, 2, 1] } else { [2, 1, 1, 1] };
        Self {
            tile,
            slab: slab(0.7),
            registers: if fits_cache { elementwise.registers } else { registers },
            ..elementwise
        }
    }

    /// The tile, shrunk to at most the 32 warps of the largest thread block.
    fn tile(&self) -> [u32; 4] {
        let mut room = 32;
        self.tile.map(|warps| {
            let warps = warps.clamp(1, room);
            room /= warps;
            warps
        })
    }

    pub(super) fn threads(&self) -> u32 {
        self.tile().iter().product::<u32>() * Warps::LANES as u32
    }

    /// The thread blocks that share a multiprocessor's 65,536 registers.
    pub(super) fn resident_blocks(&self) -> u32 {
        (65536 / self.registers.clamp(64, 256) / self.threads()).clamp(1, 16)
    }

    pub(super) fn tiling(&self, signature: &Signature) -> Tiling {
        let tile = self.tile().map(|warps| warps as usize);
        let extents = signature.lattice.extents();
        let plane = extents[0] / 2 * extents[1];
        let along = ((plane + tile[0] * Warps::LANES / 2) / (tile[0] * Warps::LANES)).max(1);
        let across = Warps(signature.lattice).slice_blocks().div_ceil(along * tile[0]).div_ceil(tile[1]);
        let slabs = across.div_ceil((self.slab as usize / tile[1]).max(1));
        let tiles =
            [along, across.div_ceil(slabs), extents[TIME].div_ceil(tile[2]), signature.columns().div_ceil(tile[3])];
        Tiling { tile, tiles, slabs }
    }
}

/// A schedule fitted to a lattice and a batch.
pub(super) struct Tiling {
    tile: [usize; 4],
    /// The tiles in a slab, along the same four axes.
    tiles: [usize; 4],
    slabs: usize,
}

impl Tiling {
    pub fn grid(&self) -> u64 {
        self.tiles.iter().chain([&self.slabs]).map(|&count| count as u64).product()
    }
}

impl fmt::Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (i, axis) in ["ALONG", "ACROSS", "TIME", "COLUMN"].into_iter().enumerate() {
            writeln!(f, "constexpr u32 {axis}_WARPS = {}, {axis}_TILES = {};", self.tile[i], self.tiles[i])?;
        }
        write!(f, "constexpr u32 SLABS = {};", self.slabs)
    }
}
