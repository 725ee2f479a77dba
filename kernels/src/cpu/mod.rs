//! Runs a kernel on the CPU: blocks of eight sites on SIMD lanes, and runs of blocks on threads.

mod block;
mod halo;
mod records;
mod vector;

use crate::{Column, Kernel, Program, Reduction, Shape, Signature, Slot, Usage};
use fearless_simd::{Level, Simd};
use field_formats::{
    geometry::{Coordinates, Parity, Sites, TIME},
    lane::{Lane, Lanes, Precision, Real},
    layout::{Interleave, Orbits, SiteOrder},
};
pub use halo::pack;
use rand_philox::philox4x32_10;
use rayon::prelude::*;
use records::Codec;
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

/// The widest instruction set of this processor that there are instances for.
pub fn instruction_set() -> &'static str {
    match Level::new() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => "AVX-512",
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => "AVX2",
        _ if cfg!(target_arch = "x86_64") => "SSE2",
        _ if cfg!(target_arch = "aarch64") => "NEON",
        _ => "scalar",
    }
}

/// The blocks that a run computes, of a kernel with halos.
#[derive(Clone, Copy)]
pub enum Pass<'a> {
    /// Those that read no halo. A kernel with reductions leaves these to the other pass.
    Interior,
    /// The others, given the even and odd buffers of each of [`Usage::halos`].
    Faces(&'a [[&'a [u32]; 2]]),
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

/// What the tasks of a launch share.
struct Job<'a> {
    signature: &'a Signature,
    usage: &'a Usage,
    order: Orbits,
    pass: Option<Pass<'a>>,
    reach: [usize; 4],
    blocks: usize,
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
    /// For each layer and reduction: one running value, or one for each block where time slices are kept apart.
    partials: Vec<Vec<Doubles>>,
}

impl Task<'_> {
    /// Picks among the instances of a program. Each costs seconds of build time, so there are few.
    pub(crate) fn run(&mut self, program: &impl Program) {
        match Level::new() {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(simd) => self.run_on(simd, program),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(simd) => self.run_on(simd, program),
            _ => match const { Level::baseline() } {
                #[cfg(target_arch = "x86_64")]
                level => self.run_on(level.as_sse2().expect("every x86-64 has SSE2"), program),
                #[cfg(not(target_arch = "x86_64"))]
                level => fearless_simd::dispatch!(level, simd => self.run_on(simd, program)),
            },
        }
    }

    fn run_on<S: Simd, P: Program>(&mut self, simd: S, program: &P) {
        match self.job.signature.precision {
            Precision::F32 if const { !P::ONLY_F64 } => simd.vectorize(
                #[inline(always)]
                || block::sweep::<S, f32>(simd, program, self),
            ),
            _ => simd.vectorize(
                #[inline(always)]
                || block::sweep::<S, f64>(simd, program, self),
            ),
        }
    }
}

/// Runs a kernel on the current thread pool.
pub fn run(kernel: &Kernel, signature: &Signature, usage: &Usage, operands: Operands) {
    let Operands { sites, pass, inputs, mut outputs, constants, keys, seed, scalars } = operands;
    if matches!(pass, Some(Pass::Interior)) && !usage.reductions.is_empty() {
        return;
    }
    let before = scalars.to_vec();
    let job = Job { pass, ..Job::new(signature, usage, inputs, constants, (keys, seed), &before) };
    let mut tasks = job.split(sites, &mut outputs);
    tasks.par_iter_mut().for_each(|task| kernel.instances.run_sites(task));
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
        Self {
            signature,
            usage,
            order,
            pass: None,
            reach: usage.reach(),
            blocks,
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
        }
    }

    fn sites(&self, first: Coordinates) -> [Coordinates; LANES] {
        from_fn(|lane| from_fn(|axis| self.order.translate(first, lane, axis)))
    }

    /// Whether a shift by up to these steps back and forth can lead a block's sites out of the box.
    fn leaves(&self, first: Coordinates, steps: impl Fn(usize) -> [usize; 2]) -> bool {
        let part = &self.signature.part;
        (0..4).filter(|&axis| part.split[axis]).any(|axis| {
            let ([back, forth], extent) = (steps(axis), part.local.extents()[axis]);
            (0..LANES).map(|lane| self.order.translate(first, lane, axis)).any(|at| at < back || at + forth >= extent)
        })
    }

    fn other_layer(&self, layer: usize, steps: i8) -> usize {
        let within = (layer as isize + isize::from(steps)).rem_euclid(self.layers as isize);
        layer / self.layers * self.layers + within as usize
    }

    /// The lexicographic indices of the sites in the block that starts at `first`.
    fn indices(&self, first: Coordinates) -> Words {
        let site = |lane| from_fn(|axis| self.order.translate(first, lane, axis));
        Lanes(from_fn(|lane| self.signature.part.whole.index(self.signature.part.global(site(lane))) as u32))
    }

    #[inline(never)]
    fn uniform<T: Real>(&self, first: Coordinates, layer: usize, draw: u32) -> [Lanes<T, LANES>; 4] {
        let [key0, key1, sequence] = self.seed;
        let words = self.indices(first).map(|site| philox4x32_10([site, layer as u32, draw, sequence], [key0, key1]));
        from_fn(|index| words.map(|words| T::round_from((f64::from(words[index]) + 0.5) / (1u64 << 32) as f64)))
    }

    fn split(&'a self, sites: Sites, outputs: &'a mut [[&mut [u32]; 2]]) -> Vec<Task<'a>> {
        let partials = vec![Vec::new(); self.signature.columns() * self.layers * self.usage.reductions.len()];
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

    /// Completes one column's reductions, task by task.
    fn reduce(&self, tasks: &[Task], column: usize, scalars: &mut [f64]) {
        for (index, &(reduction, Slot(slot))) in self.usage.reductions.iter().enumerate() {
            let layers = || column * self.layers..(column + 1) * self.layers;
            let parts = || layers().flat_map(|layer| tasks.iter().map(move |task| (layer, task)));
            let partials =
                parts().flat_map(|(layer, task)| &task.partials[layer * self.usage.reductions.len() + index]);
            let values = partials.flat_map(|partial| partial.0);
            match reduction {
                Reduction::Sum => scalars[slot] = values.sum(),
                Reduction::Max => scalars[slot] = values.fold(Lanes([0.0]), |max, value| max.max(Lanes([value]))).0[0],
                Reduction::SliceSums => {
                    let sums = &mut scalars[slot..][..self.signature.lattice().extents()[TIME]];
                    sums.fill(0.0);
                    let firsts = parts()
                        .flat_map(|(_, task)| task.blocks.clone().map(|b| self.order.first_site(task.parity, b)));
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
