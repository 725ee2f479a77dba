//! Runs a kernel on the CPU: blocks of eight sites on SIMD lanes, and runs of blocks on threads.

mod block;
mod cache;
pub mod functions;
mod halo;
mod instances;
mod peak;
mod records;
pub mod reorder;
mod route;
mod vector;

use crate::{Column, Kernel, Reduction, Shape, Signature, Slot, Usage};
use fearless_simd::Level;
use field_formats::{
    geometry::{Coordinates, Parity, Sites, TIME},
    lane::{Lane, Lanes, Precision},
    layout::{Interleave, Orbits, SiteOrder},
};
pub use halo::{Pass, pack};
pub use instances::instruction_set;
pub use peak::multiply_adds;
use rayon::prelude::*;
use records::Codec;
pub use route::Tiles;
use std::{array::from_fn, ops::Range};

const LANES: usize = Orbits::LANES;
pub(crate) type Words = Lanes<u32, LANES>;
pub(crate) type Doubles = Lanes<f64, LANES>;

/// The blocks in a task. Sums are taken task by task, so this and not the number of threads fixes their order.
const TASK_BLOCKS: usize = 32;

/// How a field's records are interleaved on the CPU: real by real, as SIMD vectors need them.
pub fn interleave(shape: Shape) -> Interleave {
    let doubles = shape.format.is_plain() && shape.format.precision() == Precision::F64;
    Interleave { lanes: LANES, words: shape.words(), vector_words: if doubles { 2 } else { 1 } }
}

/// What a kernel runs on. Buffers are aligned to eight bytes and offer all that the [`Usage`] lists; one that is not
/// used may be empty.
pub struct Operands<'a> {
    /// The sites to compute.
    pub sites: Sites,
    /// Which of them, if the kernel has halos.
    pub pass: Option<Pass<'a>>,
    /// Each input's even and odd buffers.
    pub inputs: Vec<[&'a [u32]; 2]>,
    /// Each output's even and odd buffers.
    pub outputs: Vec<[&'a mut [u32]; 2]>,
    /// See [`Site::constant`](crate::Site::constant).
    pub constants: &'a [f64],
    /// For each output, the key of its stochastic rounding. Each plane adds its own number.
    pub keys: &'a [u32],
    /// See [`Site::uniform`](crate::Site::uniform): the two words of the key, and the last one of the counter.
    pub seed: [u32; 3],
    /// The same number of slots for each column, or none.
    pub scalars: &'a mut [f64],
}

/// What a launch takes the machine to be.
#[derive(Clone, Copy)]
pub struct Processor {
    /// The instruction set.
    pub level: Level,
    /// A launch that moves more than this leaves nothing useful in the caches.
    pub cache_bytes: usize,
}

/// What the tasks of a launch share.
struct Job<'a> {
    signature: &'a Signature,
    usage: &'a Usage,
    level: Level,
    order: Orbits,
    pass: Option<Pass<'a>>,
    blocks: usize,
    /// See [`Signature::reals`].
    reals: usize,
    /// The layers in a column.
    layers: usize,
    /// The layers of the columns that do not rest.
    awake: Vec<usize>,
    seed: [u32; 3],
    inputs: Vec<InputField<'a>>,
    outputs: Vec<Codec>,
    /// Where each output starts among a task's pieces.
    first_pieces: Vec<usize>,
    constants: &'a [f64],
    keys: &'a [u32],
    scalars: &'a [f64],
    slots: usize,
    /// The values that a task keeps for each reduction: one, or one for each block where time slices are kept apart.
    depth: usize,
    /// The bytes that the launch moves for each block.
    block_bytes: usize,
    /// Whether the output is stored past the caches. That takes a program that writes one record, and never reads it.
    streams: bool,
}

struct InputField<'a> {
    codec: Codec,
    parities: [&'a [u32]; 2],
    /// Where the field starts for each layer of the batch.
    first_blocks: Vec<usize>,
}

/// A run of blocks, with its own piece of each component of each column of each output.
pub(crate) struct Task<'a> {
    job: &'a Job<'a>,
    parity: Parity,
    blocks: Range<usize>,
    pieces: Vec<&'a mut [u32]>,
    /// As `[layer][reduction][depth]`.
    partials: Vec<Doubles>,
}

/// Runs a kernel on the current thread pool.
pub fn run(kernel: &Kernel, signature: &Signature, usage: &Usage, operands: Operands) {
    let processor = Processor { level: Level::new(), cache_bytes: cache::SHARE * rayon::current_num_threads() };
    run_on(processor, kernel, signature, usage, operands);
}

/// Like [`run`], as if on another processor.
pub fn run_on(processor: Processor, kernel: &Kernel, signature: &Signature, usage: &Usage, operands: Operands) {
    let Operands { sites, pass, inputs, mut outputs, constants, keys, seed, scalars } = operands;
    if matches!(pass, Some(Pass::Interior)) && !usage.reductions.is_empty() {
        return;
    }
    let before = scalars.to_vec();
    let job = Job { pass, ..Job::new(processor, signature, usage, inputs, constants, (keys, seed), &before) };
    let mut tasks = job.split(sites, &mut outputs);
    job.queue(&mut tasks).into_par_iter().for_each(|task| kernel.instances.run_sites(task));
    if !usage.reductions.is_empty() {
        for column in job.awake.iter().step_by(job.layers).map(|layer| layer / job.layers) {
            let scalars = &mut scalars[column * job.slots..][..job.slots];
            job.reduce(&tasks, column, scalars);
            if !signature.is_shared() {
                kernel.finish(scalars);
            }
        }
    }
}

impl<'a> Job<'a> {
    fn new(
        processor: Processor,
        signature: &'a Signature,
        usage: &'a Usage,
        inputs: Vec<[&'a [u32]; 2]>,
        constants: &'a [f64],
        (keys, seed): (&'a [u32], [u32; 3]),
        scalars: &'a [f64],
    ) -> Self {
        let order = Orbits::new(signature.lattice());
        let (blocks, slots) = (order.blocks(), scalars.len() / signature.columns());
        let (layers, batch) = (signature.layers(), signature.columns() * signature.layers());
        let awake =
            |layer: &usize| scalars.get(layer / layers * slots + Slot::RESTING.0).is_none_or(|&flag| flag == 0.0);
        let inputs = signature.inputs.iter().zip(inputs).map(|(&shape, parities)| InputField {
            codec: Codec::new(shape, signature.precision),
            parities,
            first_blocks: (0..batch).map(|layer| layer * shape.kind.components() % shape.planes() * blocks).collect(),
        });
        let pieces = |shapes: &[Shape]| shapes.iter().map(|shape| shape.planes()).sum();
        let by_slices = usage.reductions.iter().any(|&(reduction, _)| reduction == Reduction::SliceSums);
        let writes_one = !usage.updates && matches!(signature.outputs[..], [shape] if shape.kind.components() == 1);
        let block_bytes = usage.traffic(signature).map(|(shape, times)| LANES * times * shape.site_bytes()).sum();
        Self {
            signature,
            usage,
            level: processor.level,
            order,
            pass: None,
            blocks,
            reals: signature.reals(),
            layers,
            awake: (0..batch).filter(awake).collect(),
            seed,
            inputs: inputs.collect(),
            outputs: signature.outputs.iter().map(|&shape| Codec::new(shape, signature.precision)).collect(),
            first_pieces: (0..signature.outputs.len()).map(|output| pieces(&signature.outputs[..output])).collect(),
            constants,
            keys,
            scalars,
            slots,
            depth: if by_slices { TASK_BLOCKS } else { 1 },
            block_bytes,
            streams: writes_one && blocks * block_bytes > processor.cache_bytes && cache::can_stream(processor.level),
        }
    }

    #[inline(always)]
    fn extents(&self) -> [usize; 4] {
        self.signature.lattice().extents()
    }

    fn other_layer(&self, layer: usize, steps: i8) -> usize {
        let within = (layer as isize + isize::from(steps)).rem_euclid(self.layers as isize);
        layer / self.layers * self.layers + within as usize
    }

    /// The lexicographic indices of the sites in the block that starts at `first`.
    fn indices(&self, first: Coordinates) -> Words {
        let part = &self.signature.part;
        Lanes(self.sites(first).map(|site| part.whole.index(part.global(site)) as u32))
    }

    /// Where those sites are in this rank's box.
    fn sites(&self, first: Coordinates) -> [Coordinates; LANES] {
        from_fn(|lane| from_fn(|axis| self.order.translate(first, lane, axis)))
    }

    /// Where a reduction of a layer starts among a task's partials.
    #[inline(always)]
    fn first_partial(&self, layer: usize, reduction: usize) -> usize {
        (layer * self.usage.reductions.len() + reduction) * self.depth
    }

    fn split(&'a self, sites: Sites, outputs: &'a mut [[&mut [u32]; 2]]) -> Vec<Task<'a>> {
        let partials = vec![Lanes([0.0; LANES]); self.first_partial(self.signature.columns() * self.layers, 0)];
        let mut tasks = Vec::new();
        for &parity in sites.parities() {
            tasks.extend((0..self.blocks).step_by(TASK_BLOCKS).map(|first| {
                let blocks = first..self.blocks.min(first + TASK_BLOCKS);
                Task { job: self, parity, blocks, pieces: Vec::new(), partials: partials.clone() }
            }));
        }
        for (buffers, &shape) in outputs.iter_mut().zip(&self.signature.outputs) {
            let block_words = interleave(shape).block_words();
            let computed = buffers.iter_mut().zip(Parity::BOTH).filter(|&(_, parity)| sites.contains(parity));
            for ((buffer, _), tasks) in computed.zip(tasks.chunks_mut(self.blocks.div_ceil(TASK_BLOCKS))) {
                for plane in buffer.chunks_exact_mut(self.blocks * block_words) {
                    for (task, piece) in tasks.iter_mut().zip(plane.chunks_mut(TASK_BLOCKS * block_words)) {
                        task.pieces.push(piece);
                    }
                }
            }
        }
        tasks
    }

    /// The tasks in the order that they are dealt to threads, which changes no result.
    fn queue<'t, 'j>(&self, tasks: &'t mut [Task<'j>]) -> Vec<&'t mut Task<'j>> {
        let mut queue: Vec<_> = tasks.iter_mut().collect();
        if self.usage.is_stencil() {
            let tiles = Tiles::new(self.order.axes().map(|axis| self.extents()[axis] / 2), self.block_bytes);
            queue.sort_by_cached_key(|task| tiles.rank(task.blocks.start));
        }
        queue
    }

    /// Completes one column's reductions, task by task.
    fn reduce(&self, tasks: &[Task], column: usize, scalars: &mut [f64]) {
        for (index, &(reduction, Slot(slot))) in self.usage.reductions.iter().enumerate() {
            let layers = || column * self.layers..(column + 1) * self.layers;
            let parts = || layers().flat_map(|layer| tasks.iter().map(move |task| (layer, task)));
            let kept = |task: &Task| if reduction == Reduction::SliceSums { task.blocks.len() } else { 1 };
            let partials =
                parts().flat_map(|(layer, task)| &task.partials[self.first_partial(layer, index)..][..kept(task)]);
            let values = partials.flat_map(|partial| partial.0);
            match reduction {
                Reduction::Sum => scalars[slot] = values.sum(),
                Reduction::Max => scalars[slot] = values.fold(Lanes([0.0]), |max, value| max.max(Lanes([value]))).0[0],
                Reduction::SliceSums => {
                    let sums = &mut scalars[slot..][..self.extents()[TIME]];
                    sums.fill(0.0);
                    let firsts = parts().flat_map(|(_, task)| self.order.first_sites(task.parity, task.blocks.clone()));
                    let times =
                        firsts.flat_map(|first| (0..LANES).map(move |lane| self.order.translate(first, lane, TIME)));
                    times.zip(values).for_each(|(t, value)| sums[t] += value);
                }
            }
        }
    }
}

impl Column for &mut [f64] {
    type Lane = Lanes<f64, 1>;

    fn get(&self, slot: Slot) -> Self::Lane {
        Lanes([self[slot.0]])
    }

    fn set(&mut self, slot: Slot, value: Self::Lane) {
        self[slot.0] = value.0[0];
    }
}
