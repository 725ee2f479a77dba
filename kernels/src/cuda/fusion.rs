//! A stencil and a kernel that mixes the layers of its result, in one launch. A thread block takes all the layers of a
//! column at 32 sites, and the field between the two stays in shared memory.

use super::{Card, Chain, Load, Recording, Schedule, interleave, source::accesses};
use crate::Shape;
use field_formats::layout::Interleave;

/// What any card offers a thread block without being asked.
const SHARED_BYTES: usize = 48 << 10;

impl Chain {
    /// Whether [`Self::fused`] can hold a field of this shape between its stages.
    pub fn can_fuse(middle: Shape) -> bool {
        let layers = middle.kind.layers();
        layers.is_multiple_of(2) && 4 * layers * interleave(middle).block_words() <= SHARED_BYTES
    }

    /// The kernel for a stencil with one output, and a second stage that reads it as its first input, at its own site.
    /// That field is not written.
    pub fn fused(stages: [&Recording; 2], card: Card) -> Self {
        let (middle, single) = (stages[0].signature.outputs[0], Schedule::heuristic(stages[0], card));
        let layers = middle.kind.layers() as u32;
        let thread_columns = if stages[0].site.has_pairs() { 2 } else { single.thread_columns };
        // The warps and their passes must come to exactly one column, and about six warps are best.
        let groups = layers / thread_columns;
        let warps = (1..=13)
            .filter(|&warps| groups.is_multiple_of(warps))
            .min_by_key(|&warps| 6.max(warps) * 60 / 6.min(warps));
        let warps = warps.unwrap_or(1);
        let [along, across, _] = single.slab;
        let schedule = Schedule {
            tile: [1, 1, 1, warps],
            thread_columns,
            passes: [1, groups / warps],
            slab: [along, across, layers],
            // The launch is early.
            links: Load::PLAIN,
            neighbours: Load::PLAIN,
            ..single
        };
        let (tiling, Interleave { words, vector_words, .. }) = (schedule.tiling(stages[0]), interleave(middle));
        let code = [(stages[0], stages[0].signature.inputs.len()), (stages[1], 0)].map(|(stage, field)| {
            let code = stage.site.to_cuda(tiling.thread_columns);
            code.replace(&format!("in_field<{words}, {vector_words}>(a, {field}, "), "in_shared(")
        });
        let loads = accesses(&schedule, schedule.links, &code[0].replace("store(", ""));
        let stores = accesses(&schedule, schedule.links, &code[1].replace("load_operand(", ""));
        let (skeleton, [first, second]) = (stages[0].skeleton(&tiling, "", stages[1].widest()), code);
        let (threads, name) = (tiling.threads(), Self::NAME);
        let resident = schedule.resident_blocks(threads);
        let text = format!(
            "{skeleton}
struct Chain {{ Arguments stages[2]; }};
__shared__ uint4 middle[LAYERS * {words} * LANES / 4];

DEVICE Record<{words}, {vector_words}> in_shared(u32, u32 plane, u32) {{
  return {{reinterpret_cast<char*>(middle), plane % LAYERS * LANES + threadIdx.x % LANES, 0, false}};
}}

// ---- The recorded programs.
namespace first {{
{loads}template <class Vector> DEVICE void store(Address<Vector> at, Vector v) {{ *at.pointer = v; }}
DEVICE void run(const Arguments& a, const Site& site) {{
{first}}}
}}
namespace second {{
{stores}template <class Vector> DEVICE Vector load_operand(Address<Vector> at) {{ return *at.pointer; }}
DEVICE void run(const Arguments& a, const Site& site) {{
{second}}}
}}
KERNEL({threads}, {resident}) {name}(const __grid_constant__ Chain chain) {{
  Site site;
#pragma unroll 1
  for (u32 pass = 0; pass < COLUMN_PASSES; pass++) if (site.enter(chain.stages[0], pass)) first::run(chain.stages[0], site);
  __syncthreads();
#pragma unroll 1
  for (u32 pass = 0; pass < COLUMN_PASSES; pass++) if (site.enter(chain.stages[0], pass)) second::run(chain.stages[1], site);
}}
"
        );
        Self { text, threads, grid: tiling.grid() as u32, jobs: Vec::new() }
    }
}
