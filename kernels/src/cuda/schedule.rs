//! How a kernel's work is dealt to threads, and which cache policies it uses. No schedule changes a result.

use super::{Load, Policies, PolicyError, Recording, Store};
use crate::{Kind, Shape};
use field_formats::{geometry::TIME, lane::Precision, layout::Warps};
use std::{array::from_fn, collections::HashSet, fmt};

/// What a schedule needs to know of a GPU.
#[derive(Clone, Copy, Debug)]
pub struct Card {
    /// 90 for `sm_90`.
    pub architecture: u32,
    /// The size of the L2 cache.
    pub l2_bytes: usize,
    /// The number of multiprocessors.
    pub multiprocessors: u32,
}

impl Card {
    /// The card that the heuristic was fitted to.
    pub const H100: Self = Self { architecture: 90, l2_bytes: 50 << 20, multiprocessors: 132 };
}

/// A warp takes one block of 32 sites. The blocks of a time slice are read as rows of about one x-y plane each, and a
/// thread block takes a tile of them. Tiles sweep a slab through all times before the next slab starts, so that the
/// neighbours in time are still in L2. Counts outside what a GPU can launch are clamped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Schedule {
    /// The warps of a thread block: along a row, across rows, in time, and over columns.
    pub tile: [u32; 4],
    /// The columns that a thread takes at once, so that it loads and expands their links once.
    pub thread_columns: u32,
    /// The tiles that a thread block takes one after another: in time, and over columns.
    pub passes: [u32; 2],
    /// The most that a slab holds: blocks along a row, rows, and columns.
    pub slab: [u32; 3],
    /// The most registers that a thread may take.
    pub registers: u32,
    /// Whether the kernel is launched while the one before it drains, on cards from sm_90 on. That needs
    /// [coherent](Load::is_coherent) loads, and is not done otherwise.
    pub overlap: bool,
    /// How links are loaded.
    pub links: Load,
    /// How spinors are loaded from other sites.
    pub neighbours: Load,
    /// How spinors are loaded at the site itself.
    pub operands: Load,
    /// How results are stored.
    pub output: Store,
}

impl Schedule {
    /// A good schedule, without tuning. Its numbers come from searches on an H100.
    pub fn heuristic(recording: &Recording, card: Card) -> Self {
        let (signature, [lx, ly, ..]) = (recording.signature(), recording.signature().lattice().extents());
        let traffic = || recording.usage.traffic(signature).filter(|&(_, passes)| passes > 0);
        let site_bytes = |columns: usize| -> usize {
            let within = |shape: Shape| Shape { columns: shape.columns.min(columns), ..shape };
            traffic().map(|(shape, passes)| passes * within(shape).site_bytes()).sum()
        };
        let bytes = site_bytes(usize::MAX) * signature.lattice().volume() / 2;
        let fits_cache = bytes < card.l2_bytes;
        let doubles = signature.precision == Precision::F64;
        let elementwise = Self {
            tile: [4, 1, 1, 1],
            thread_columns: 1,
            passes: [1, 1],
            slab: [u32::MAX; 3],
            registers: if doubles { 255 } else { 128 },
            overlap: true,
            links: Load::STREAMING,
            neighbours: Load::PLAIN,
            operands: Load::PLAIN,
            output: if fits_cache { Store::PLAIN } else { Store::STREAMING },
        };
        if !recording.usage.is_stencil() {
            return elementwise;
        }

        // Beyond sixteen columns, a thicker slab saves more than sharing the links further does.
        let columns = signature.columns().div_ceil(signature.columns().div_ceil(16));
        // A stencil in space need not keep a slab in L2 until the next time, so it takes far more rows.
        let room = card.l2_bytes * if recording.usage.inputs.iter().any(|access| access.across_time) { 1 } else { 32 };
        let slab = |share_of_l2: f64| {
            let rows = share_of_l2 * room as f64 / (lx * ly / 2 * site_bytes(columns)) as f64;
            // A thin slab is mostly surface, so its rows are cut short and it gets more of them.
            let cuts = (8.0 / rows).ceil().min((ly / 8).max(1) as f64);
            let along = if cuts > 1.0 { (lx * ly / 2).div_ceil(cuts as usize * Warps::LANES) as u32 } else { u32::MAX };
            [along, (rows * cuts).max(4.0) as u32, (columns * signature.layers()).next_multiple_of(2) as u32]
        };
        // Words that need decoding want more warps to hide that work; plain ones want more loads in flight.
        let plain = traffic().all(|(shape, _)| shape.format.is_plain());
        let has_clover = traffic().any(|(shape, _)| matches!(shape.kind, Kind::Matrices(_)));
        let has_site_term = has_clover || recording.usage.constants > 3;
        // Long kernels gain nothing from an early launch.
        let shared = if bytes > 8 * card.l2_bytes { Load::READ_ONLY } else { Load::PLAIN };
        let operands = if fits_cache { Load::PLAIN } else { Load::STREAMING };
        let batch = Self { slab: slab(0.24), links: shared, neighbours: shared, operands, ..elementwise };
        let looping = Self { tile: [1, 2, 1, 2], passes: [1, if has_clover || fits_cache { 1 } else { 3 }], ..batch };
        // A hop between parities reads each link once. Loops and Laplacians come back to them.
        let mut inputs = signature.inputs.iter().zip(&recording.usage.inputs);
        let is_hop =
            inputs.any(|(shape, access)| shape.kind.is_batched() && access.other_parity && !access.same_parity);
        let (links, share) = if is_hop { (Load::STREAMING, 0.7) } else { (Load::PLAIN, 0.2) };
        let single = Self { tile: [2, 1, 1, 1], slab: slab(share), links, ..elementwise };
        if signature.reals() == 6 && !fits_cache {
            // Staggered quarks are so small that a thread holds several, and links are most of the traffic.
            let (most, registers) = if doubles { (6, 255) } else { (3, 128) };
            let (groups, is_narrow) = (columns.div_ceil(most), !plain && columns == 1);
            let own = Self {
                thread_columns: columns.div_ceil(groups) as u32,
                registers: if is_narrow { 64 } else { registers },
                ..single
            };
            let tile = if groups > 2 { [1, 1, 1, groups.min(6) as u32] } else { [1, 2, 1, 2] };
            return if groups == 1 {
                own
            } else {
                Self { tile, thread_columns: own.thread_columns, registers, ..batch }
            };
        }
        match signature.columns() * signature.layers() {
            // In cache a kernel is about one thread block for each multiprocessor. Launched early, two can land on one
            // and take twice as long, unless only one fits there or they are tiny.
            1 if fits_cache && plain => Self { tile: [1, 4, 2, 1], registers: 255, overlap: !doubles, ..elementwise },
            1 if fits_cache => Self { tile: [1; 4], ..elementwise },
            1 if doubles => single,
            1 if plain => Self { registers: 168, ..single },
            1 => Self { registers: if has_site_term { 128 } else { 96 }, ..single },
            _ if doubles => Self { tile: [1, 1, 1, 4], ..looping },
            _ if plain => Self { registers: 168, ..looping },
            _ if recording.site.has_pairs() => looping,
            _ => Self { tile: [1, 4, 2, 1], thread_columns: if has_clover { 1 } else { 2 }, slab: slab(0.12), ..batch },
        }
    }

    /// The schedules that a tuner should try: this one, and those that differ from it in one choice.
    pub fn candidates(self, recording: &Recording) -> Vec<Self> {
        let [along, rows, columns] = self.slab;
        let mut all = vec![self, Self { overlap: !self.overlap, ..self }];
        all.extend(
            [[2, 1, 1, 1], [1, 2, 2, 1], [1, 4, 2, 1], [2, 2, 2, 1], [1, 2, 1, 2]].map(|tile| Self { tile, ..self }),
        );
        all.extend([96, 128, 168, 255].map(|registers| Self { registers, ..self }));
        all.extend([rows / 2, rows.saturating_mul(2)].map(|rows| Self { slab: [along, rows, columns], ..self }));
        all.extend([Load::STREAMING, Load::PLAIN].map(|links| Self { links, ..self }));
        all.push(Self { neighbours: Load::READ_ONLY, ..self });
        all.extend([Store::PLAIN, Store::STREAMING].map(|output| Self { output, ..self }));
        if recording.signature.columns() > 1 {
            all.extend([[1, 1], [1, 3], [4, 1]].map(|passes| Self { passes, ..self }));
            all.extend([1, 2].map(|thread_columns| Self { thread_columns, ..self }));
        }
        let mut seen = HashSet::new();
        all.retain(|&schedule| seen.insert(schedule));
        all
    }

    /// This schedule, with the policies that are asked for.
    pub fn with(self, policies: Policies) -> Self {
        Self {
            links: policies.links.unwrap_or(self.links),
            neighbours: policies.spinors.unwrap_or(self.neighbours),
            operands: policies.spinors.unwrap_or(self.operands),
            output: policies.output.unwrap_or(self.output),
            ..self
        }
    }

    /// Whether the kernel is launched early on a card.
    pub fn overlaps(&self, card: Card) -> bool {
        self.overlap
            && card.architecture >= 90
            && [self.links, self.neighbours, self.operands].into_iter().all(Load::is_coherent)
    }

    /// Fails unless a card has all the policies.
    pub fn require(&self, card: Card) -> Result<(), PolicyError> {
        [self.links, self.neighbours, self.operands].iter().try_for_each(|load| load.require(card.architecture))?;
        self.output.require(card.architecture)
    }

    /// The thread blocks that share a multiprocessor's 65,536 registers.
    pub(super) fn resident_blocks(&self, threads: u32) -> u32 {
        (65536 / self.registers.clamp(64, 256) / threads).clamp(1, 16)
    }

    pub(super) fn tiling(&self, recording: &Recording) -> Tiling {
        let (lattice, columns) =
            (recording.signature.lattice(), recording.signature.columns() * recording.signature.layers());
        let at_once = (self.thread_columns as usize).clamp(1, columns.clamp(1, 8));
        let thread_columns = at_once.next_multiple_of(if recording.site.has_pairs() { 2 } else { 1 });
        let groups = columns.div_ceil(thread_columns);

        // The largest thread block has 32 warps.
        let mut room = 32;
        let warps: [usize; 4] = from_fn(|axis| {
            let warps = (self.tile[axis] as usize).min(if axis == 3 { groups } else { room }).clamp(1, room);
            room /= warps;
            warps
        });
        let extents = lattice.extents();
        let plane = extents[0] / 2 * extents[1];
        let row_blocks = ((plane + warps[0] * Warps::LANES / 2) / (warps[0] * Warps::LANES)).max(1) * warps[0];
        let counts = [row_blocks, Warps(lattice).slice_blocks().div_ceil(row_blocks), extents[TIME], groups];

        let [along, across, slab_columns] = self.slab.map(|count| count as usize);
        let (slab, passes) =
            ([along, across, usize::MAX, slab_columns / thread_columns], [1, 1, self.passes[0], self.passes[1]]);
        let axes = from_fn(|axis| {
            // Each level is cut into parts of nearly equal size.
            let tiles = counts[axis].div_ceil(warps[axis]);
            let slabs = tiles.div_ceil(slab[axis].div_ceil(warps[axis]).max(1));
            let runs = tiles.div_ceil(slabs).div_ceil((passes[axis] as usize).max(1));
            Axis { warps: warps[axis], passes: tiles.div_ceil(slabs).div_ceil(runs), tiles: runs, slabs }
        });
        Tiling { axes, row_blocks, thread_columns }
    }
}

/// A schedule fitted to a lattice and a batch.
pub(super) struct Tiling {
    /// Along a row, across rows, in time, and over columns.
    axes: [Axis; 4],
    row_blocks: usize,
    pub thread_columns: usize,
}

/// How one axis is cut: each count is of the things before it.
struct Axis {
    warps: usize,
    passes: usize,
    tiles: usize,
    slabs: usize,
}

impl Tiling {
    pub fn threads(&self) -> u32 {
        self.axes.iter().map(|axis| axis.warps as u32).product::<u32>() * Warps::LANES as u32
    }

    /// The time slice and the block in it of each warp and pass of a tile. Some may lie beyond the lattice.
    pub fn blocks(&self, mut tile: usize) -> impl Iterator<Item = (usize, usize)> {
        let mut digit = |base: usize| {
            let lowest = tile % base;
            tile /= base;
            lowest
        };
        let runs = [3, 0, 1, 2].map(|axis| digit(self.axes[axis].tiles));
        let [along, across, times] = from_fn(|axis| {
            let Axis { warps, passes, tiles, slabs } = self.axes[axis];
            let run = runs[axis + 1] + tiles * digit(slabs);
            run * warps * passes..(run + 1) * warps * passes
        });
        let blocks = across.flat_map(move |row| along.clone().map(move |along| along + self.row_blocks * row));
        blocks.flat_map(move |block| times.clone().map(move |t| (t, block)))
    }

    pub fn grid(&self) -> u64 {
        self.axes.iter().map(|axis| (axis.tiles * axis.slabs) as u64).product()
    }
}

impl fmt::Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (name, Axis { warps, passes, tiles, slabs }) in ["ALONG", "ACROSS", "TIME", "COLUMN"].iter().zip(&self.axes)
        {
            let outer = format!("{name}_TILES = {tiles}, {name}_SLABS = {slabs}");
            writeln!(f, "constexpr u32 {name}_WARPS = {warps}, {name}_PASSES = {passes}, {outer};")?;
        }
        write!(f, "constexpr u32 ROW_BLOCKS = {}, THREAD_COLUMNS = {};", self.row_blocks, self.thread_columns)
    }
}
