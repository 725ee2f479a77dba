//! Turns a kernel into CUDA source: a hand-written skeleton around the recorded arithmetic.
//!
//! The source needs no header. Compile it with [`COMPILER_OPTIONS`].

mod copy;
mod policy;
mod recorder;
mod schedule;
mod sym;
mod tape;

use crate::{Access, Kernel, ProgramError, Shape, Signature, Usage};
pub use copy::{CopyArguments, CopyKernel};
use field_formats::layout::{Interleave, SiteOrder, Warps};
pub use policy::{Element, L2Hint, Load, LoadPath, Policies, PolicyError, Store, StorePath};
use recorder::Notes;
pub(crate) use recorder::{ColumnRecorder, SiteRecorder};
pub use schedule::{Card, Schedule};
use std::{cell::RefCell, fmt::Write};
pub(crate) use sym::Sym;
use tape::{Listing, Tape};

/// The compiler may fuse nothing that the program did not, or formats would round differently from the host's.
pub const COMPILER_OPTIONS: [&str; 2] = ["--fmad=false", "--std=c++17"];

/// The instructions that only a GPU has. Every source starts with this text, and the rest is plain C++.
pub const PRIMITIVES: &str = include_str!("primitives.cuh");

/// The most fields in a launch.
pub const MAX_FIELDS: usize = 10;

/// The most constants in a launch.
pub const MAX_CONSTANTS: usize = 20;

/// The name of the second entry point, which a kernel with reductions has. It takes one thread block a column.
pub const FINISH: &str = "finish";

/// The threads in a block of [`FINISH`].
pub const FINISH_THREADS: u32 = 1024;

/// The one parameter of every entry point; `site.cuh` declares its twin.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Arguments {
    /// The even and odd buffers of the inputs, then of the outputs.
    pub fields: [[u64; 2]; MAX_FIELDS],
    /// Texture objects for the buffers of the inputs that [`Source::textures`] lists.
    pub textures: [[u64; 2]; MAX_FIELDS],
    /// See [`Site::constant`](crate::Site::constant).
    pub constants: [f64; MAX_CONSTANTS],
    /// `slots` f64 values for each column, or null.
    pub scalars: u64,
    /// Room for [`Source::partials`] f64 values for each parity.
    pub partials: u64,
    /// For each output, the key of its stochastic rounding. Each plane adds its own number.
    pub keys: [u32; MAX_FIELDS],
    /// See [`Site::uniform`](crate::Site::uniform): the two words of the key, and the last one of the counter.
    pub seed: [u32; 3],
    /// The scalars in a column.
    pub slots: u32,
    /// The first parity to compute.
    pub first_parity: u32,
    /// The number of parities to compute.
    pub parities: u32,
    /// Whether to take the tiles from the last to the first.
    pub backward: u32,
}

/// How a field's records are interleaved on a GPU.
pub fn interleave(shape: Shape) -> Interleave {
    Interleave { lanes: Warps::LANES, words: shape.words(), vector_words: shape.format.vector_words() }
}

/// A kernel's arithmetic, written down for one signature.
pub struct Recording {
    /// What the program touches.
    pub usage: Usage,
    name: &'static str,
    signature: Signature,
    site: Listing,
    finish: Listing,
}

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
    /// Runs the program once on the recording lane.
    pub fn new(kernel: &Kernel, signature: &Signature) -> Result<Self, ProgramError> {
        let usage = Usage { inputs: vec![Access::default(); signature.inputs.len()], ..Usage::default() };
        let too_many = signature.inputs.len() + signature.outputs.len() > MAX_FIELDS;
        let mut batched = signature.inputs.iter().chain(&signature.outputs).filter(|shape| shape.kind.is_batched());
        let problem = match () {
            _ if too_many => Some(format!("is given more than {MAX_FIELDS} fields")),
            _ if batched.any(|shape| shape.kind.layers() != signature.layers()) => {
                Some("is given both doublets and single spinors".into())
            }
            _ => None,
        };
        let notes = RefCell::new(Notes { usage, problem });
        let (site, finish) = (Tape::default(), Tape::default());
        kernel.instances.record_site(&mut SiteRecorder { tape: &site, signature, notes: &notes });
        if !notes.borrow().usage.reductions.is_empty() {
            kernel.instances.record_finish(&mut ColumnRecorder { tape: &finish, notes: &notes });
        }
        let (name, Notes { usage, problem }) = (kernel.name(), notes.into_inner());
        match problem {
            Some(problem) => Err(ProgramError { kernel: name, problem }),
            None => Ok(Self {
                usage,
                name,
                signature: signature.clone(),
                site: site.into_listing(),
                finish: finish.into_listing(),
            }),
        }
    }

    /// What this was recorded for.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// The name of the entry point.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The complete source for one schedule.
    pub fn source(&self, schedule: &Schedule) -> Source {
        let Self { name, signature, usage, .. } = self;
        let tiling = schedule.tiling(self);
        let [lx, ly, lz, lt] = signature.lattice.extents();
        let (columns, layers, reductions) = (signature.columns(), signature.layers(), usage.reductions.len());
        let (threads, resident) = (tiling.threads(), schedule.resident_blocks(&tiling));
        let (site_skeleton, reduce_skeleton) = (include_str!("site.cuh"), include_str!("reduce.cuh"));
        let blocks = Warps(signature.lattice).blocks();
        let widest = signature.inputs.iter().chain(&signature.outputs).map(|shape| shape.site_bytes() / 4).max();
        let offset = if u32::try_from(widest.unwrap_or(0) * blocks * Warps::LANES).is_ok() { "u32" } else { "u64" };
        let site = self.site.to_cuda(tiling.thread_columns);
        let accesses = accesses(schedule, &site);
        let mut text = format!(
            r#"{PRIMITIVES}
// ---- This kernel's memory policies.
{accesses}
// ---- This kernel's lattice and schedule.
constexpr u32 LX = {lx}, LY = {ly}, LZ = {lz}, LT = {lt}, COLUMNS = {columns}, LAYERS = {layers}, REDUCTIONS = {reductions};
constexpr u32 MAX_FIELDS = {MAX_FIELDS}, MAX_CONSTANTS = {MAX_CONSTANTS}, FINISH_THREADS = {FINISH_THREADS};
typedef {offset} Offset;  // counts the words of the largest field
{tiling}

{site_skeleton}
{reduce_skeleton}
// ---- The recorded program.
KERNEL({threads}, {resident}) {name}(ARGUMENTS a) {{
#pragma unroll 1
  for (u32 pass = 0; pass < COLUMN_PASSES * TIME_PASSES; pass++) {{
    Site site;
    if (!site.enter(a, pass)) continue;
{site}  }}
}}
"#
        );
        if reductions > 0 {
            let _ = writeln!(text, "\nKERNEL(FINISH_THREADS, 1) {FINISH}(ARGUMENTS a) {{");
            text += "  double* scalars = enter_column(a);\n  if (!scalars) return;\n";
            for (index, (reduction, slot)) in usage.reductions.iter().enumerate() {
                let _ = writeln!(text, "  reduce_column<{reduction:?}>(a, {index}, scalars + {});", slot.0);
            }
            text.extend(["  if (threadIdx.x == 0) {\n", &self.finish.to_cuda(1), "  }\n}\n"]);
        }
        let fetched = |&input: &usize| {
            let is_spinor = signature.inputs[input].kind.is_batched();
            let loads = if is_spinor { [schedule.neighbours, schedule.operands] } else { [schedule.links; 2] };
            loads.contains(&Load::Texture)
        };
        let textures = (0..signature.inputs.len()).filter(fetched).collect();
        Source { text, threads, grid: tiling.grid(), partials: columns * layers * reductions * blocks, textures }
    }
}

/// The loads and stores that `code` calls.
fn accesses(schedule: &Schedule, code: &str) -> String {
    let loads = [
        ("load_link", schedule.links),
        ("load_neighbour", schedule.neighbours),
        ("load_operand", schedule.operands),
        ("load_output", Load::PLAIN),
    ];
    let mut text = String::new();
    for bytes in [16, 8, 4] {
        let vector = format!(".vector<{}>", policy::Width::of(bytes).held);
        let called = |name: &str| code.lines().any(|line| line.contains(name) && line.contains(&vector));
        text.extend(loads.iter().filter(|(name, _)| called(name)).map(|(name, load)| load.define(name, bytes)));
        text.extend(called("store").then(|| schedule.output.define("store", bytes)));
    }
    text
}
