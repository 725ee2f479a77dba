//! Cutting a kernel with halos into two stages, so that the second one's messages travel while the first is computed.
//!
//! The first stage is the interior. But every warp has sites on the faces across x. So where x is split, the spatial
//! faces of the first half of the time slices travel ahead, and the first stage is those slices.

use super::{Recording, Schedule};
use crate::halo::{Halo, Segment};
use field_formats::{
    geometry::{Coordinates, Parity, TIME},
    layout::{Place, SiteOrder, Warps},
};
use std::ops::Range;

/// Messages, and the tiles that need no later ones.
#[derive(Default)]
pub struct Stage {
    /// One for each of the kernel's halos.
    pub shipments: Vec<Shipment>,
    /// The thread blocks of one parity; see [`Arguments::tiles`](super::Arguments::tiles).
    pub tiles: Vec<u32>,
}

/// Some of a halo.
#[derive(Default)]
pub struct Shipment {
    /// The blocks of slots, in the order to pack them in.
    pub blocks: Vec<u32>,
    /// The ranks that each message goes to and comes from, and its words.
    pub messages: Vec<([usize; 2], Range<usize>)>,
}

impl Recording {
    /// The stages of a kernel with halos.
    pub fn stages(&self, schedule: &Schedule) -> [Stage; 2] {
        let (part, mut stages) = (self.signature.part, <[Stage; 2]>::default());
        let (order, extents, reach) = (Warps(part.local), part.local.extents(), self.usage.reach());
        let ahead = if part.split[0] { extents[TIME] / 2 } else { 0 };
        for (_, halo) in &self.usage.halos {
            stages.iter_mut().zip(shipments(halo, ahead)).for_each(|(stage, shipment)| stage.shipments.push(shipment));
        }

        // For each block of a slice, the time up to which its halos have come with the first stage.
        let supplied = |block: usize| {
            let sites = (0..Warps::LANES).flat_map(|lane| Parity::BOTH.map(|p| order.site(p, Place { block, lane })));
            let near =
                |at: Coordinates, a: usize| part.split[a] && (at[a] < reach[a] || at[a] + reach[a] >= extents[a]);
            if sites.flatten().any(|at| (0..TIME).any(|axis| near(at, axis))) { ahead } else { extents[TIME] }
        };
        let (supplied, tiling) = ((0..order.slice_blocks()).map(supplied).collect::<Vec<_>>(), schedule.tiling(self));
        for tile in 0..tiling.grid() as usize {
            let waits = |(t, block): (usize, usize)| {
                t < extents[TIME] && supplied.get(block).is_some_and(|&end| t < reach[TIME] || t + reach[TIME] >= end)
            };
            stages[usize::from(tiling.blocks(tile).any(waits))].tiles.push(tile as u32);
        }
        stages
    }
}

/// The first has the spatial segments of `ahead` time slices, and the second all else.
fn shipments(halo: &Halo, ahead: usize) -> [Shipment; 2] {
    let (mut shipments, slices) = (<[Shipment; 2]>::default(), halo.part.local.extents()[TIME]);
    for segment @ Segment { overshoot, slots, .. } in &halo.segments {
        // Time is the slowest axis of a segment.
        let early = if overshoot[TIME] == 0 { ahead } else { 0 };
        let cut = slots.start + (slots.len() * early).div_ceil(slices).next_multiple_of(Warps::LANES);
        for (shipment, slots) in shipments.iter_mut().zip([slots.start..cut, cut..slots.end]) {
            shipment.blocks.extend(slots.clone().step_by(Warps::LANES).map(|slot| (slot / Warps::LANES) as u32));
            let (partners, words) = (segment.partners(&halo.part), halo.words_of(&slots));
            match shipment.messages.last_mut() {
                // With two ranks along an axis, both its faces have the same partner.
                Some((last, before)) if *last == partners && before.end == words.start => before.end = words.end,
                _ => shipment.messages.extend((!words.is_empty()).then_some((partners, words))),
            }
        }
    }
    // Faces that are packed in the order of the field find in L2 the lines that they share.
    let sources = halo.sources(Parity::Even, &Warps(halo.part.local));
    for shipment in &mut shipments {
        shipment.blocks.sort_by_key(|&block| sources[block as usize * Warps::LANES]);
    }
    shipments
}
