//! A recording, wrapped in the skeletons for one schedule.

use super::{
    FINISH, FINISH_THREADS, Load, MAX_CONSTANTS, MAX_FIELDS, PRIMITIVES, Recording, Schedule, policy::Width,
    schedule::Tiling,
};
use crate::{Kind, halo::MAX_HALOS};
use field_formats::layout::{SiteOrder, Warps};
use std::fmt::Write;

/// A translation unit, and how to launch it.
pub struct Source {
    /// The CUDA C++.
    pub text: String,
    /// The threads in a block.
    pub threads: u32,
    /// The thread blocks for each parity.
    pub grid: u64,
    /// The partial results of the reductions, for each parity.
    pub partials: usize,
    /// The inputs that are fetched as textures.
    pub textures: Vec<usize>,
}

impl Recording {
    /// The complete source for one schedule.
    pub fn source(&self, schedule: &Schedule) -> Source {
        let Self { name, signature, usage, .. } = self;
        let tiling = schedule.tiling(self);
        let (threads, site) = (tiling.threads(), self.site.to_cuda(tiling.thread_columns));
        let mut text = self.skeleton(&tiling, &accesses(schedule, schedule.links, &site), 0);
        text.extend((!usage.halos.is_empty()).then(|| self.halo_skeleton()));
        let resident = schedule.resident_blocks(threads);
        let _ = write!(
            text,
            "// ---- The recorded program.
KERNEL({threads}, {resident}) {name}(ARGUMENTS a) {{
#pragma unroll 1
  for (u32 pass = 0; pass < COLUMN_PASSES * TIME_PASSES; pass++) {{
    Site site;
    if (!site.enter(a, pass)) continue;
{site}  }}
}}
"
        );
        if !usage.reductions.is_empty() {
            let _ = writeln!(text, "\nKERNEL(FINISH_THREADS, 1) {FINISH}(ARGUMENTS a) {{");
            text += "  double* scalars = enter_column(a);\n  if (!scalars) return;\n";
            for (index, (reduction, slot)) in usage.reductions.iter().enumerate() {
                let _ = writeln!(text, "  reduce_column<{reduction:?}>(a, {index}, scalars + {});", slot.0);
            }
            if !signature.is_shared() {
                text.extend(["  if (threadIdx.x == 0) {\n", &self.finish.to_cuda(1), "  }\n"]);
            }
            text += "}\n";
        }
        let fetched = |&input: &usize| {
            let is_spinor = !matches!(signature.inputs[input].kind, Kind::Links(_) | Kind::Matrices(_));
            let loads = if is_spinor { [schedule.neighbours, schedule.operands] } else { [schedule.links; 2] };
            loads.contains(&Load::Texture)
        };
        let textures = (0..signature.inputs.len()).filter(fetched).collect();
        let blocks = Warps(signature.lattice()).blocks();
        let partials = signature.columns() * signature.layers() * usage.reductions.len() * blocks;
        Source { text, threads, grid: tiling.grid(), partials, textures }
    }

    /// The words in its largest buffer.
    pub(super) fn widest(&self) -> usize {
        let sites = Warps(self.signature.lattice()).blocks() * Warps::LANES;
        let fields = self.signature.inputs.iter().chain(&self.signature.outputs).map(|s| s.site_bytes() / 4 * sites);
        fields.chain(self.usage.halos.iter().map(|(_, halo)| halo.words())).max().unwrap_or(0)
    }

    /// All that comes before the recorded program, for buffers of its own sizes or of up to `words` words.
    pub(super) fn skeleton(&self, tiling: &Tiling, accesses: &str, words: usize) -> String {
        let Self { signature, usage, .. } = self;
        let ([lx, ly, lz, lt], [wx, wy, wz, wt]) = (signature.lattice().extents(), signature.part.whole.extents());
        let split: u32 = (0..4).map(|axis| u32::from(signature.part.split[axis]) << axis).sum();
        let (columns, layers, reductions) = (signature.columns(), signature.layers(), usage.reductions.len());
        let (records, site, reduce) =
            (include_str!("record.cuh"), include_str!("site.cuh"), include_str!("reduce.cuh"));
        let (offset, has_halos) = (offset_type(self.widest().max(words)), !usage.halos.is_empty());
        format!(
            "{PRIMITIVES}
// ---- This kernel's memory policies.
{accesses}
// ---- This kernel's lattice and schedule.
constexpr u32 LX = {lx}, LY = {ly}, LZ = {lz}, LT = {lt}, COLUMNS = {columns}, LAYERS = {layers}, REDUCTIONS = {reductions};
constexpr u32 WHOLE_X = {wx}, WHOLE_Y = {wy}, WHOLE_Z = {wz}, WHOLE_T = {wt}, SPLIT = {split:#b};  // a bit for each axis
constexpr u32 MAX_FIELDS = {MAX_FIELDS}, MAX_HALOS = {MAX_HALOS}, MAX_CONSTANTS = {MAX_CONSTANTS}, FINISH_THREADS = {FINISH_THREADS};
constexpr bool HAS_HALOS = {has_halos};
typedef {offset} Offset;  // counts the words of the largest field
{tiling}

{records}
{site}
{reduce}
"
        )
    }

    fn halo_skeleton(&self) -> String {
        let mut text = String::from("DEVICE u32 first_slot(u32 halo, u32 segment) {\n  return\n");
        for (index, (_, halo)) in self.usage.halos.iter().enumerate() {
            for segment in &halo.segments {
                let (name, first) = (u32::from_le_bytes(segment.overshoot.map(i8::cast_unsigned)), segment.slots.start);
                let _ = writeln!(text, "    halo == {index} && segment == {name:#010x}u ? {first} :");
            }
        }
        text + "    0;\n}\n\n" + include_str!("halo.cuh") + "\n"
    }
}

/// The CUDA type that counts up to `words`.
pub(super) fn offset_type(words: usize) -> &'static str {
    if u32::try_from(words).is_ok() { "u32" } else { "u64" }
}

/// The loads and stores that `code` calls. Site terms such as the clover's are loaded as `matrices`.
pub(super) fn accesses(schedule: &Schedule, matrices: Load, code: &str) -> String {
    let loads = [
        ("load_link", schedule.links),
        ("load_matrix", matrices),
        ("load_neighbour", schedule.neighbours),
        ("load_operand", schedule.operands),
        ("load_output", Load::PLAIN),
    ];
    let mut text = String::new();
    for bytes in [16, 8, 4] {
        let vector = format!(".vector<{}>", Width::of(bytes).held);
        let called = |name: &str| code.lines().any(|line| line.contains(name) && line.contains(&vector));
        text.extend(loads.iter().filter(|(name, _)| called(name)).map(|(name, load)| load.define(name, bytes)));
        text.extend(called("store").then(|| schedule.output.define("store", bytes)));
    }
    text
}
