//! The site that a program sees on the CPU: one block of one column, a site to each SIMD lane.
//!
//! Where a block is wider than a register, the program runs once for each register's worth of lanes. Values of several
//! registers each would not fit the processor's.

use super::{
    Job, LANES, Task,
    cache::{self, Stream},
    functions,
    halo::Read,
    records::Scratch,
    route::Stop,
    vector::{Register, Vector},
};
use crate::{
    Function, Input, Output, Program, Reduction, Site, Slot,
    cuda::MAX_FIELDS,
    spinor::{Projector, Quark},
};
use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use field_formats::{
    geometry::{Shift, Step},
    lane::{Lane, Lanes, Real},
    layout::Place,
};
use std::{fmt::Display, hint::black_box};

/// What all the blocks of one layer share. Most columns are one layer.
struct Layer<'a, T> {
    /// Among all the layers of the batch.
    index: usize,
    scalars: &'a [f64],
    /// Each input's reals, at the parity that is computed and at the other. Empty unless they are used in place.
    reals: [[&'a [T]; 2]; MAX_FIELDS],
    is_stencil: bool,
}

impl<'a, T: Real> Layer<'a, T> {
    #[inline(never)]
    fn new(task: &Task<'a>, index: usize) -> Self {
        let (job, parities) = (task.job, [task.parity, task.parity.other()]);
        let mut reals = [[&[][..]; 2]; MAX_FIELDS];
        for (reals, field) in reals.iter_mut().zip(&job.inputs) {
            *reals = parities.map(|of| field.codec.reals(field.parities[of as usize], field.first_blocks[index]));
        }
        Self {
            index,
            scalars: &job.scalars[index / job.layers * job.slots..],
            reals,
            is_stencil: job.usage.is_stencil(),
        }
    }
}

struct Block<'b, 'a, S: Simd, R: Register<S>> {
    simd: S,
    job: &'a Job<'a>,
    task: &'b mut Task<'a>,
    scratch: &'b mut Scratch<R::Element>,
    stream: &'b mut Stream<R::Element>,
    layer: &'b Layer<'a, R::Element>,
    stop: &'b Stop,
    block: usize,
    /// The first of the lanes that are computed.
    lane: usize,
    /// The reductions made so far for these lanes.
    reductions: usize,
}

/// Runs a program on a task's blocks, column by column: each is then read in long runs, and the links stay in cache.
#[inline(always)]
pub fn sweep<S: Simd, R: Register<S>>(simd: S, program: &impl Program, task: &mut Task) {
    let (job, route, scratch, stream) = (task.job, task.route(), &mut Scratch::new(), &mut Stream::new());
    for &layer in &job.awake {
        let layer = &Layer::new(task, layer);
        for (block, stop) in task.blocks.clone().zip(&route).filter(|(_, stop)| !job.skips(stop.faces)) {
            for register in 0..LANES / R::LEN {
                let (lane, reductions) = (register * R::LEN, 0);
                let mut site = Block::<S, R> { simd, job, task, scratch, stream, layer, stop, block, lane, reductions };
                program.site(&mut site);
            }
        }
    }
}

/// A record of an input, as seen from the block that is computed.
#[derive(Clone, Copy)]
struct Source {
    input: Input,
    /// The blocks before it in its layer.
    index: usize,
    /// The lane that goes with the first of those that are computed. The others follow by exclusive or.
    lane: usize,
    other_parity: bool,
    layers: i8,
}

impl Task<'_> {
    /// The way to every record that cannot be read in place.
    #[cold]
    #[inline(never)]
    fn unpack<S: Simd, R: Register<S>>(&self, simd: S, layer: usize, from: Source, to: &mut Scratch<R::Element>) {
        let field = &self.job.inputs[from.input.0];
        let layer = if from.layers == 0 { layer } else { self.job.other_layer(layer, from.layers) };
        let words = field.parities[self.parity as usize ^ usize::from(from.other_parity)];
        let record = field.codec.record(words, field.first_blocks[layer] + from.index);
        cache::prefetch(record, record.len(), record.len());
        field.codec.unpack::<S, R>(simd, record, from.lane, to);
    }
}

impl<S: Simd, R: Register<S>> Block<'_, '_, S, R> {
    /// A register of the first values.
    #[inline(always)]
    fn rounded(&self, values: &[f64; LANES]) -> Vector<S, R> {
        Vector::new(R::from_fn(self.simd, |element| Real::round_from(values[element])))
    }

    /// The two coordinates that a block has along an axis of the whole lattice, and a bit for each computed lane that has the second.
    #[inline(always)]
    fn coordinates(&self, axis: usize) -> ([usize; 2], u8) {
        let (at, half) = (self.stop.first[axis], self.job.extents()[axis] / 2);
        let origin = self.job.signature.part.origin[axis];
        (
            [origin + at, origin + if at < half { at + half } else { at - half }],
            self.job.order.moved_lanes(axis) >> self.lane,
        )
    }

    /// Reads a record. With `ahead`, it asks for the one that the next block will probably read in its place.
    #[inline(always)]
    fn load<const N: usize>(&mut self, from: Source, read: Read, ahead: bool) -> [Vector<S, R>; N] {
        let faces = read.at.as_step().map_or(u8::from(!read.at.stays()) * u8::MAX, |step| 1 << step.index());
        let may_leave = self.stop.faces & faces != 0;
        let reals = self.layer.reals[from.input.0][usize::from(from.other_parity)];
        // A field has far fewer than 2³² blocks. Saying so spares the tests for overflow.
        let start = from.index as u32 as usize * N * LANES;
        let first = start + (from.lane & (LANES - R::LEN));
        let record = match reals.get(first..first + Vector::<S, R>::span(N)) {
            Some(record) if from.lane.is_multiple_of(R::LEN) && from.layers == 0 && !may_leave => {
                if ahead {
                    cache::prefetch(reals, start + N * (LANES + self.lane), N * R::LEN);
                }
                record
            }
            _ => {
                self.task.unpack::<S, R>(self.simd, self.layer.index, from, self.scratch);
                if may_leave {
                    let (place, lanes) = ((self.stop.first, self.layer.index), self.lane..self.lane + R::LEN);
                    self.task.overlay(read, place, lanes, &mut self.scratch.reals);
                }
                &self.scratch.reals
            }
        };
        Vector::load(self.simd, record)
    }

    /// Asks for an eighth of the next block's neighbours along z and t, which are the ones that come from afar. Spread
    /// over the eight hops like this, the requests never fill the processor's queue.
    #[inline(always)]
    fn prefetch_spinors(&self, input: Input, step: Step) {
        let reals = self.layer.reals[input.0][1];
        if !reals.is_empty() {
            let far = Step { axis: 2 + step.axis / 2, forward: step.axis.is_multiple_of(2) };
            let next = 24 * (LANES * (self.stop.neighbour(far).block + 1) + self.lane);
            cache::prefetch(reals, next + usize::from(!step.forward) * 12 * R::LEN, 12 * R::LEN);
        }
    }

    /// Which of the task's pieces holds a component of an output, and this block's position in it.
    #[inline(always)]
    fn output(&self, output: Output, component: usize) -> (usize, usize) {
        let shape = self.job.signature.outputs[output.0];
        let piece = self.job.first_pieces[output.0] + self.layer.index * shape.kind.components() + component;
        (piece, self.block - self.task.blocks.start)
    }
}

impl<S: Simd, R: Register<S>> Site for Block<'_, '_, S, R> {
    type Lane = Vector<S, R>;

    #[inline(always)]
    fn literal(&self, value: f64) -> Self::Lane {
        Vector::splat(self.simd, value)
    }

    #[inline(always)]
    fn constant(&self, index: usize) -> Self::Lane {
        self.literal(self.job.constants[index])
    }

    #[inline(always)]
    fn scalar(&self, slot: Slot) -> Self::Lane {
        self.literal(self.layer.scalars[slot.0])
    }

    #[inline(always)]
    fn scalar_along(&self, axis: usize, first: Slot) -> Self::Lane {
        let ([at, moved_at], moved) = self.coordinates(axis);
        Vector::if_set(moved, self.scalar(Slot(first.0 + moved_at)), self.scalar(Slot(first.0 + at)))
    }

    #[inline(always)]
    fn near_end(&self, step: Step, depth: usize, near: Self::Lane, inside: Self::Lane) -> Self::Lane {
        let (extent, ([at, moved_at], moved)) =
            (self.job.signature.part.whole.extents()[step.axis], self.coordinates(step.axis));
        let is_near = |at| u8::from(if step.forward { at + depth >= extent } else { at < depth });
        Vector::if_set((is_near(at) * !moved) | (is_near(moved_at) * moved), near, inside)
    }

    #[inline(always)]
    fn if_odd(&self, axis: usize, odd: Self::Lane, even: Self::Lane) -> Self::Lane {
        let ([at, moved_at], moved) = self.coordinates(axis);
        Vector::if_set((at as u8 % 2 * !moved) | (moved_at as u8 % 2 * moved), odd, even)
    }

    #[inline(always)]
    fn reals(&self) -> usize {
        self.job.reals
    }

    #[inline(always)]
    fn by_layer(&self, values: &[f64]) -> Self::Lane {
        self.literal(values[self.layer.index % self.job.layers])
    }

    #[inline(always)]
    fn layer(&self) -> Self::Lane {
        self.literal((self.layer.index % self.job.layers) as f64)
    }

    #[inline(always)]
    fn uniform(&self, draw: u32) -> [Self::Lane; 4] {
        let ([key0, key1, sequence], sites) = (self.job.seed, self.job.indices(self.stop.first));
        let sites = &sites.0[self.lane..][..R::LEN];
        let reals = functions::uniform(self.simd, sites, [self.layer.index as u32, draw, sequence], [key0, key1]);
        field_formats::unroll!(index in [0, 1, 2, 3] => self.rounded(&reals[index].0))
    }

    #[inline(always)]
    fn function(&self, function: Function, x: Self::Lane) -> Self::Lane {
        let mut values = [0.0; LANES];
        let lanes = &mut values[..R::LEN];
        for (value, &x) in lanes.iter_mut().zip(x.0.as_slice()) {
            *value = x.into();
        }
        functions::apply(self.simd, function, lanes);
        self.rounded(&values)
    }

    #[inline(always)]
    fn read_scaled<const N: usize>(
        &mut self,
        input: Input,
        component: usize,
        at: Shift,
    ) -> ([Self::Lane; N], Self::Lane) {
        (self.read(input, component, at), self.literal(1.0))
    }

    #[inline(always)]
    fn read_projected(&mut self, input: Input, step: Step, projector: Projector) -> ([Self::Lane; 12], Self::Lane) {
        self.prefetch_spinors(input, step);
        let Place { block, lane } = self.stop.neighbour(step);
        let from = Source { input, index: block, lane: lane ^ self.lane, other_parity: true, layers: 0 };
        let read = Read { input, component: 0, at: step.into(), projector: Some(projector) };
        (projector.apply(&Quark(self.load(from, read, false))), self.literal(1.0))
    }

    #[inline(always)]
    fn read<const N: usize>(&mut self, input: Input, component: usize, at: Shift) -> [Self::Lane; N] {
        let Place { block, lane } = match at.as_step() {
            Some(step) => self.stop.neighbour(step),
            None if at.stays() => Place { block: self.block, lane: 0 },
            None => self.job.order.shifted(self.stop.first, at),
        };
        let (index, lane) = (component * self.job.blocks + block, lane ^ self.lane);
        // The processor foresees a few streams by itself, but not a stencil's many.
        self.load(
            Source { input, index, lane, other_parity: at.is_odd(), layers: at.0[4] },
            Read { input, component, at, projector: None },
            self.layer.is_stencil,
        )
    }

    #[inline(always)]
    fn read_output<const N: usize>(&mut self, output: Output, component: usize) -> [Self::Lane; N] {
        let ((piece, index), codec) = (self.output(output, component), &self.job.outputs[output.0]);
        assert!(!self.job.streams, "a program that reads an output says so in its usage");
        let record = codec.record(self.task.pieces[piece], index);
        let reals = if codec.in_place {
            &cast_slice(record)[self.lane..]
        } else {
            codec.unpack::<S, R>(self.simd, record, self.lane, self.scratch);
            &self.scratch.reals[..]
        };
        Vector::load(self.simd, reals)
    }

    #[inline(always)]
    fn write<const N: usize>(&mut self, output: Output, component: usize, reals: [Self::Lane; N]) {
        let (job, first) = (self.job, self.stop.first);
        let ((piece, index), codec) = (self.output(output, component), &job.outputs[output.0]);
        let record = codec.record_mut(self.task.pieces[piece], index);
        let target = match (codec.in_place, job.streams) {
            (false, _) => &mut self.scratch.reals[..],
            (true, true) => &mut self.stream.record[self.lane..],
            (true, false) => {
                let record = cast_slice_mut(record);
                if self.layer.is_stencil {
                    cache::prefetch(record, N * (LANES + self.lane), N * R::LEN);
                }
                &mut record[self.lane..]
            }
        };
        Vector::store(reals, target);
        if !codec.in_place {
            let key = job.keys[output.0].wrapping_add((piece - job.first_pieces[output.0]) as u32);
            codec.pack::<S, R>(self.simd, self.scratch, (record, self.lane), (key, &move || job.indices(first)));
        } else if job.streams && self.lane + R::LEN == LANES {
            // SAFETY: a job that streams cannot read its output, and the task has its pieces to itself for longer than
            // the stream lives.
            unsafe { self.stream.flush(self.simd, &mut cast_slice_mut(record)[..N * LANES]) };
        }
    }

    #[inline(always)]
    fn reduce(&mut self, reduction: Reduction, _: Slot, value: Self::Lane) {
        let within = if reduction == Reduction::SliceSums { self.block - self.task.blocks.start } else { 0 };
        let partials = &mut self.task.partials[self.job.first_partial(self.layer.index, self.reductions) + within];
        self.reductions += 1;
        for (partial, &value) in partials.0[self.lane..][..R::LEN].iter_mut().zip(value.0.as_slice()) {
            let (so_far, value) = (Lanes([*partial]), Lanes([value.into()]));
            [*partial] = if reduction == Reduction::Max { so_far.max(value) } else { so_far + value }.0;
        }
    }

    #[inline(always)]
    fn section(&self, _: impl Display) {}

    #[inline(always)]
    fn settle<T>(&self, values: &mut T) {
        black_box(values);
    }
}
