//! Gathering a halo for other ranks, and reading the one that they sent.

use super::{Doubles, Job, LANES, Task, Words, interleave};
use crate::{
    Input,
    any_format::{MAX_REALS, with_fused_multiply_add},
    halo::Halo,
    spinor::{Projector, Quark},
};
use bytemuck::Zeroable;
use field_formats::{
    geometry::{Coordinates, Shift, Step, TIME},
    lane::Real,
    layout::Interleave,
};
use rayon::prelude::*;
use std::ops::Range;

/// The blocks that a run computes, of a kernel with halos.
#[derive(Clone, Copy)]
pub enum Pass<'a> {
    /// Those that read no halo. A kernel with reductions leaves these to the other pass.
    Interior,
    /// The others, given the even and odd buffers of each of [`Usage::halos`](crate::Usage::halos).
    Faces(&'a [[&'a [u32]; 2]]),
}

/// A read that may leave the box.
#[derive(Clone, Copy)]
pub(super) struct Read {
    pub input: Input,
    pub component: usize,
    pub at: Shift,
    pub projector: Option<Projector>,
}

/// Where a lane's words are in a block. On the CPU all of a record's vectors are equally long.
#[inline(always)]
fn offsets(layout: Interleave, lane: usize) -> impl Iterator<Item = usize> {
    let within = layout.vector_words - 1;
    (0..layout.words).map(move |word| (word & !within) * LANES + lane * layout.vector_words + (word & within))
}

/// Copies the record at a position of a buffer into one lane.
#[inline(always)]
fn gather(layout: Interleave, buffer: &[u32], position: usize, words: &mut [Words], lane: usize) {
    let block = &buffer[position / LANES * layout.block_words()..][..layout.block_words()];
    words.iter_mut().zip(offsets(layout, position % LANES)).for_each(|(word, offset)| word.0[lane] = block[offset]);
}

/// Fills `packed` with a halo, from one parity of a field and that parity's [`Halo::sources`].
pub fn pack(halo: &Halo, field: &[u32], sources: &[u32], packed: &mut [u32]) {
    let (from, planes, format) = (interleave(halo.shape), halo.shape.planes(), halo.shape.format.nearest());
    let (to, plane_words) = (halo.interleave(from), field.len() / planes);
    let blocks = packed.par_chunks_mut(to.block_words()).with_min_len(64).enumerate();
    blocks.for_each_init(
        || vec![Words::zeroed(); from.words.max(to.words)],
        |words, (index, block)| {
            let (first, plane) = (index / planes * LANES, &field[index % planes * plane_words..]);
            (0..LANES).for_each(|lane| gather(from, plane, sources[first + lane] as usize, words, lane));
            if let Some(projector) = halo.segments.iter().find(|s| s.slots.contains(&first)).and_then(|s| s.projector) {
                let (mut psi, mut half) = (Quark([Doubles::zeroed(); 24]), [Doubles::zeroed(); 12]);
                format.decode(&words[..from.words], &mut psi.0);
                with_fused_multiply_add(
                    #[inline(always)]
                    || half = projector.apply(&psi),
                );
                format.encode(&half, &mut words[..to.words], 0, Words::zeroed);
            }
            for lane in 0..LANES {
                words.iter().zip(offsets(to, lane)).for_each(|(word, offset)| block[offset] = word.0[lane]);
            }
        },
    );
}

impl Job<'_> {
    /// See [`Stop::faces`](super::route::Stop::faces).
    pub(super) fn faces(&self, first: Coordinates, reach: [usize; 4]) -> u8 {
        let leaves = |&Step { axis, forward }: &Step| {
            let extent = self.extents()[axis];
            let is_near = |at: usize| if forward { at + reach[axis] >= extent } else { at < reach[axis] };
            let across = if self.order.moved_lanes(axis) == 0 { 0 } else { extent / 2 };
            self.signature.part.split[axis] && (is_near(first[axis]) || is_near((first[axis] + across) % extent))
        };
        Step::all().iter().filter(|step| leaves(step)).map(|step| 1 << step.index()).sum()
    }

    /// Whether this run leaves a block with such faces to the other pass.
    #[inline(always)]
    pub(super) fn skips(&self, faces: u8) -> bool {
        self.pass.is_some_and(|pass| (faces != 0) != matches!(pass, Pass::Faces(_)) && self.usage.reductions.is_empty())
    }
}

impl Task<'_> {
    /// In a register's worth of a record, overwrites the lanes that lie beyond the box with what has arrived. A half
    /// spinor is filled up with zeros, so that projecting it again gives it back.
    #[cold]
    #[inline(never)]
    pub(super) fn overlay<T: Real>(
        &self,
        read: Read,
        (first, layer): (Coordinates, usize),
        lanes: Range<usize>,
        reals: &mut [T],
    ) {
        let (job, Read { input, component, at, projector }) = (self.job, read);
        let (Some(Pass::Faces(buffers)), Some(index)) = (job.pass, job.usage.halo(input.0, projector.is_some())) else {
            return;
        };
        let (halo, buffer) =
            (&job.usage.halos[index].1, buffers[index][self.parity as usize ^ usize::from(at.is_odd())]);
        let (sites, layout) = (job.sites(first), halo.interleave(interleave(halo.shape)));
        let plane = job.inputs[input.0].first_blocks[job.other_layer(layer, at.0[4])] / job.blocks + component;

        let (mut words, mut outside) = ([Words::zeroed(); 2 * MAX_REALS], [false; LANES]);
        for (element, slot) in sites[lanes].iter().enumerate().filter_map(|(i, &site)| Some((i, halo.slot(site, at)?)))
        {
            gather(
                layout,
                buffer,
                (slot / LANES * halo.shape.planes() + plane) * LANES + slot % LANES,
                &mut words,
                element,
            );
            outside[element] = true;
        }
        if !outside.contains(&true) {
            return;
        }
        let mut decoded = [Doubles::zeroed(); MAX_REALS];
        let start = if projector == Some(Projector { axis: TIME, plus: false }) { 12 } else { 0 };
        halo.shape.format.decode(&words[..layout.words], &mut decoded[start..][..halo.reals()]);
        for (real, decoded) in reals.chunks_mut(LANES).zip(&decoded[..halo.shape.kind.reals()]) {
            (0..LANES).filter(|&i| outside[i]).for_each(|i| real[i] = T::round_from(decoded.0[i]));
        }
    }
}
