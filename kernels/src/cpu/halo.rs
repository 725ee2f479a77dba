//! Gathering a halo for other ranks, and reading the one that they sent.

use super::{Doubles, LANES, Words, interleave};
use crate::{
    any_format::{MAX_REALS, with_fused_multiply_add},
    halo::Halo,
    spinor::Quark,
};
use bytemuck::Zeroable;
use field_formats::{
    geometry::{Coordinates, Shift},
    lane::{Lanes, Real},
    layout::Interleave,
};
use rayon::prelude::*;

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

/// Overwrites the lanes whose sites a shift leads out of the box, with a plane of what has arrived in `buffer`.
#[cold]
pub fn overlay<T: Real>(
    (halo, buffer): (&Halo, &[u32]),
    (sites, at): ([Coordinates; LANES], Shift),
    plane: usize,
    reals: &mut [Lanes<T, LANES>],
) {
    let (layout, slots) = (halo.interleave(interleave(halo.shape)), sites.map(|site| halo.slot(site, at)));
    let outside = || slots.into_iter().enumerate().filter_map(|(lane, slot)| Some((lane, slot?)));
    let (mut words, mut decoded) = ([Words::zeroed(); 2 * MAX_REALS], [Doubles::zeroed(); MAX_REALS]);
    for (lane, slot) in outside() {
        let position = (slot / LANES * halo.shape.planes() + plane) * LANES + slot % LANES;
        gather(layout, buffer, position, &mut words, lane);
    }
    halo.shape.format.decode(&words[..layout.words], &mut decoded[..reals.len()]);
    for (lane, _) in outside() {
        reals.iter_mut().zip(&decoded).for_each(|(real, decoded)| real.0[lane] = T::round_from(decoded.0[lane]));
    }
}
