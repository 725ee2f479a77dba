//! The kernel that gathers a halo for other ranks, and projects its spinors.

use super::{
    PRIMITIVES, interleave,
    records::{load_words, store_words},
    source::offset_type,
    tape::{Tape, Type},
};
use crate::{
    halo::Halo,
    spinor::{Projector, Quark},
};
use field_formats::layout::{SiteOrder, Warps};
use std::array::from_fn;

/// The one parameter of a [`Pack`] kernel, whose source declares its twin.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct PackArguments {
    /// One parity of the field.
    pub field: u64,
    /// That parity's [`Halo::sources`].
    pub sources: u64,
    /// The whole halo that is being filled.
    pub halo: u64,
    /// The blocks of slots to fill: a [`Shipment`](super::Shipment)'s.
    pub blocks: u64,
    /// How many those are.
    pub count: u64,
}

/// Fills some blocks of a halo, with a warp for each plane of each.
pub struct Pack<'a>(pub &'a Halo);

impl Pack<'_> {
    /// The entry point.
    pub const NAME: &'static str = "pack";
    /// The threads in a block.
    pub const THREADS: u32 = 128;

    /// The thread blocks that fill `count` blocks of slots.
    pub fn grid(&self, count: usize) -> u32 {
        (count * Warps::LANES * self.0.shape.planes()).div_ceil(Self::THREADS as usize) as u32
    }

    /// The CUDA C++.
    pub fn source(&self) -> String {
        let (Self(halo), name, threads) = (self, Self::NAME, Self::THREADS);
        let (field, blocks) = (interleave(halo.shape), Warps(halo.part.local).blocks());
        let (words, vector_words, halo_words) = (field.words, field.vector_words, halo.interleave(field).words);
        let offset = offset_type(halo.words().max(halo.shape.planes() * blocks * field.block_words()));
        let alike = halo.segments.chunk_by(|a, b| a.projector == b.projector);
        let cases: Vec<_> = alike
            .map(|alike| {
                format!("if (slot < {}) {{\n{}  }}", alike[alike.len() - 1].slots.end, self.body(alike[0].projector))
            })
            .collect();
        let (records, planes, cases) = (include_str!("record.cuh"), halo.shape.planes(), cases.join(" else "));
        format!(
            "{PRIMITIVES}
// ---- This kernel's lattice and halo.
typedef {offset} Offset;
{records}
struct Arguments {{ char* field; const u32* sources; char* halo; const u32* blocks; u64 count; }};
template <class Vector> DEVICE Vector load(Address<Vector> at) {{ return *at.pointer; }}
template <class Vector> DEVICE void put(Address<Vector> at, Vector v) {{ *at.pointer = v; }}

KERNEL({threads}, 1) {name}(ARGUMENTS a) {{
  const u32 warp = blockIdx.x * ({threads} / LANES) + threadIdx.x / LANES, plane = warp % {planes};
  if (warp / {planes} >= a.count) return;
  const u32 slot = a.blocks[warp / {planes}] * LANES + threadIdx.x % LANES;
  const Record<{words}, {vector_words}> from{{a.field, Offset(plane) * {blocks} * LANES + a.sources[slot], 0, false}};
  const auto to = in_halo<{halo_words}, {vector_words}, {planes}>(a.halo, plane, slot);
  {cases}
}}
"
        )
    }

    fn body(&self, projector: Option<Projector>) -> String {
        let (tape, field, format) = (Tape::default(), interleave(self.0.shape), self.0.shape.format.nearest());
        let [from, to] = ["from", "to"].map(|name| tape.inline(Type::Named("auto"), name, &[]));
        let mut words = load_words(field, "load(", &[from]);
        if let Some(projector) = projector {
            let (reals, factor) = format.record_decode(&words, 24);
            let half = projector.apply(&Quark(from_fn(|i| reals[i]))).map(|real| factor.map_or(real, |f| real * f));
            words = format.record_encode(&half, to, to);
        }
        store_words(self.0.interleave(field), "put(", to, &words);
        tape.into_listing().to_cuda(1)
    }
}
