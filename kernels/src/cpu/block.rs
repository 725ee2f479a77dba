//! The site that a program sees on the CPU: one block of one column, a site to each SIMD lane.

use super::{
    Doubles, LANES, Pass, Task, halo,
    records::{self, Scratch},
    vector::{Element, Vector},
};
use crate::{
    Function, Input, Output, Program, Reduction, Site, Slot,
    spinor::{Projector, Quark},
};
use fearless_simd::prelude::*;
use field_formats::{
    geometry::{Coordinates, Shift, Step, TIME},
    lane::{Lane, Lanes},
    layout::{Place, SiteOrder},
};
use std::{array::from_fn, fmt::Display};

struct Block<'b, 'a, S, T> {
    simd: S,
    task: &'b mut Task<'a>,
    scratch: Scratch<T>,
    block: usize,
    /// The site in lane 0.
    first: Coordinates,
    /// Where that site's neighbours are.
    neighbours: [Place; 8],
    /// Among all the layers of the batch. Most columns are one layer.
    layer: usize,
    near_face: bool,
    /// The reductions made so far at this block.
    reductions: usize,
}

/// Runs a program on a task's blocks. The columns of a block follow each other, while its links are in cache.
#[inline(always)]
pub fn sweep<S: Simd, T: Element>(simd: S, program: &impl Program, task: &mut Task) {
    let (job, parity, blocks) = (task.job, task.parity, task.blocks.clone());
    let is_stencil = job.usage.is_stencil();
    let neighbours = [Place { block: 0, lane: 0 }; 8];
    let scratch = Scratch::<T>::new();
    let mut site =
        Block { simd, task, scratch, block: 0, first: [0; 4], neighbours, layer: 0, near_face: false, reductions: 0 };
    for block in blocks {
        site.block = block;
        site.first = job.order.first_site(parity, block);
        if let Some(pass) = job.pass {
            site.near_face = job.leaves(site.first, |axis| [job.reach[axis]; 2]);
            if site.near_face != matches!(pass, Pass::Faces(_)) && job.usage.reductions.is_empty() {
                continue;
            }
        }
        if is_stencil {
            for step in Step::all() {
                site.neighbours[step.index()] = job.order.place(job.signature.lattice().neighbour(site.first, step));
            }
        }
        for &layer in &job.awake {
            (site.layer, site.reductions) = (layer, 0);
            program.site(&mut site);
        }
    }
}

impl<S: Simd, T: Element> Block<'_, '_, S, T> {
    #[inline(always)]
    fn vectors<const N: usize>(simd: S, reals: &[Lanes<T, LANES>]) -> [Vector<S, T>; N] {
        let mut vectors = [Vector::splat(simd, 0.0); N];
        for (vector, real) in vectors.iter_mut().zip(&reals[..N]) {
            *vector = Vector(SimdBase::from_slice(simd, &real.0));
        }
        vectors
    }

    /// One coordinate of each lane's site.
    #[inline(always)]
    fn coordinates(&self, axis: usize) -> [usize; LANES] {
        from_fn(|lane| {
            self.task.job.order.translate(self.first, lane, axis) + self.task.job.signature.part.origin[axis]
        })
    }

    #[inline(always)]
    fn gather(&self, values: [T; LANES]) -> Vector<S, T> {
        Vector(SimdBase::from_slice(self.simd, &values))
    }

    #[inline(always)]
    fn scalars(&self) -> &[f64] {
        &self.task.job.scalars[self.layer / self.task.job.layers * self.task.job.slots..]
    }

    #[inline(always)]
    fn read_within<const N: usize>(&mut self, input: Input, component: usize, at: Shift) -> [Vector<S, T>; N] {
        let parity = if at.is_odd() { self.task.parity.other() } else { self.task.parity };
        let Place { block, lane } = match at.as_step() {
            Some(step) => self.neighbours[step.index()],
            None if at.stays() => Place { block: self.block, lane: 0 },
            None => self.task.job.order.place(self.task.job.signature.lattice().shifted(self.first, at)),
        };
        let field = &self.task.job.inputs[input.0];
        let layer = if at.0[4] == 0 { self.layer } else { self.task.job.other_layer(self.layer, at.0[4]) };
        let index = field.first_blocks[layer] + component * self.task.job.blocks + block;
        Self::vectors(self.simd, field.codec.read(field.parities[parity as usize], index, lane, &mut self.scratch))
    }

    #[inline(always)]
    fn with_halo<const N: usize>(
        &mut self,
        reals: [Vector<S, T>; N],
        (input, component, at): (Input, usize, Shift),
        projected: bool,
    ) -> [Vector<S, T>; N] {
        let job = self.task.job;
        if !self.near_face
            || at.stays()
            || !job.leaves(self.first, |axis| [-at.0[axis], at.0[axis]].map(|s| s.max(0) as usize))
        {
            return reals;
        }
        let (Some(Pass::Faces(halos)), Some(index)) = (job.pass, job.usage.halo(input.0, projected)) else {
            return reals;
        };
        for (real, vector) in self.scratch.0.iter_mut().zip(&reals) {
            vector.0.store_slice(&mut real.0);
        }
        let parity = if at.is_odd() { self.task.parity.other() } else { self.task.parity };
        let plane = job.inputs[input.0].first_blocks[job.other_layer(self.layer, at.0[4])] / job.blocks + component;
        halo::overlay(
            (&job.usage.halos[index].1, halos[index][parity as usize]),
            (job.sites(self.first), at),
            plane,
            &mut self.scratch.0[..N],
        );
        Self::vectors(self.simd, &self.scratch.0)
    }

    /// Which of the task's pieces holds a component of an output, and this block's position in it.
    #[inline(always)]
    fn output(&self, output: Output, component: usize) -> (usize, usize) {
        let shape = self.task.job.signature.outputs[output.0];
        let piece = self.task.job.first_pieces[output.0] + self.layer * shape.kind.components() + component;
        (piece, self.block - self.task.blocks.start)
    }
}

impl<S: Simd, T: Element> Site for Block<'_, '_, S, T> {
    type Lane = Vector<S, T>;

    #[inline(always)]
    fn literal(&self, value: f64) -> Self::Lane {
        Vector::splat(self.simd, value)
    }

    #[inline(always)]
    fn constant(&self, index: usize) -> Self::Lane {
        self.literal(self.task.job.constants[index])
    }

    #[inline(always)]
    fn scalar(&self, slot: Slot) -> Self::Lane {
        self.literal(self.scalars()[slot.0])
    }

    #[inline(always)]
    fn slice_scalar(&self, first: Slot) -> Self::Lane {
        self.gather(self.coordinates(TIME).map(|t| T::round_from(self.scalars()[first.0 + t])))
    }

    #[inline(always)]
    fn near_end(&self, step: Step, depth: usize, near: Self::Lane, inside: Self::Lane) -> Self::Lane {
        let extent = self.task.job.signature.part.whole.extents()[step.axis];
        let is_near = |at| if step.forward { at + depth >= extent } else { at < depth };
        let flags = self.gather(self.coordinates(step.axis).map(|at| T::round_from(f64::from(is_near(at)))));
        self.literal(0.0).if_less(flags, near, inside)
    }

    #[inline(always)]
    fn if_odd(&self, axis: usize, odd: Self::Lane, even: Self::Lane) -> Self::Lane {
        let flags = self.gather(self.coordinates(axis).map(|at| T::round_from((at % 2) as f64)));
        self.literal(0.0).if_less(flags, odd, even)
    }

    #[inline(always)]
    fn reals(&self) -> usize {
        self.task.job.signature.reals()
    }

    #[inline(always)]
    fn by_layer(&self, values: &[f64]) -> Self::Lane {
        self.literal(values[self.layer % self.task.job.layers])
    }

    #[inline(always)]
    fn layer(&self) -> Self::Lane {
        self.literal((self.layer % self.task.job.layers) as f64)
    }

    #[inline(always)]
    fn uniform(&self, draw: u32) -> [Self::Lane; 4] {
        Self::vectors(self.simd, &self.task.job.uniform(self.first, self.layer, draw))
    }

    #[inline(always)]
    fn function(&self, function: Function, x: Self::Lane) -> Self::Lane {
        let function = [f64::ln, f64::exp, f64::cos, f64::sin][function as usize];
        self.gather(from_fn(|lane| T::round_from(function(x.0[lane].into()))))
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
        let half = projector.apply(&Quark(self.read_within(input, 0, step.into())));
        (self.with_halo(half, (input, 0, step.into()), true), self.literal(1.0))
    }

    #[inline(always)]
    fn read<const N: usize>(&mut self, input: Input, component: usize, at: Shift) -> [Self::Lane; N] {
        let reals = self.read_within(input, component, at);
        self.with_halo(reals, (input, component, at), false)
    }

    #[inline(always)]
    fn read_output<const N: usize>(&mut self, output: Output, component: usize) -> [Self::Lane; N] {
        let (piece, index) = self.output(output, component);
        let codec = &self.task.job.outputs[output.0];
        Self::vectors(self.simd, codec.read(self.task.pieces[piece], index, 0, &mut self.scratch))
    }

    #[inline(always)]
    fn write<const N: usize>(&mut self, output: Output, component: usize, reals: [Self::Lane; N]) {
        let (piece, index) = self.output(output, component);
        let codec = &self.task.job.outputs[output.0];
        let record = codec.record_mut(self.task.pieces[piece], index);
        let target = if codec.in_place { records::reals_mut(record) } else { &mut self.scratch.0[..] };
        for (real, vector) in target[..N].iter_mut().zip(&reals) {
            vector.0.store_slice(&mut real.0);
        }
        if !codec.in_place {
            let (job, first) = (self.task.job, self.first);
            let key = job.keys[output.0].wrapping_add((piece - job.first_pieces[output.0]) as u32);
            codec.pack(&self.scratch, record, key, &|| job.indices(first));
        }
    }

    #[inline(always)]
    fn reduce(&mut self, reduction: Reduction, _: Slot, value: Self::Lane) {
        let value: Doubles = Lanes(from_fn(|lane| value.0[lane].into()));
        let partials = &mut self.task.partials[self.layer * self.task.job.usage.reductions.len() + self.reductions];
        self.reductions += 1;
        match (reduction, partials.first_mut()) {
            (Reduction::Sum, Some(sum)) => *sum = *sum + value,
            (Reduction::Max, Some(largest)) => *largest = largest.max(value),
            _ => partials.push(value),
        }
    }

    #[inline(always)]
    fn section(&self, _: impl Display) {}
}
