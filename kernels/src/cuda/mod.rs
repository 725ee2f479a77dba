//! Turns a kernel into CUDA source: a hand-written skeleton around the recorded arithmetic.
//!
//! The source needs no header. Compile it with [`COMPILER_OPTIONS`].

mod chain;
mod copy;
mod fusion;
mod overlap;
mod pack;
mod policy;
mod recorder;
mod records;
mod reorder;
mod schedule;
mod source;
mod sym;
mod tape;

use crate::{Access, Kernel, ProgramError, Shape, Signature, Usage, halo::MAX_HALOS};
pub use chain::{Chain, ChainArguments};
pub use copy::{CopyArguments, CopyKernel};
use field_formats::layout::{Interleave, Warps};
pub use overlap::{Shipment, Stage};
pub use pack::{Pack, PackArguments};
pub use policy::{Element, L2Hint, Load, LoadPath, Policies, PolicyError, Store, StorePath};
use recorder::Notes;
pub(crate) use recorder::{ColumnRecorder, SiteRecorder};
pub use reorder::{Reorder, ReorderArguments};
pub use schedule::{Card, Schedule};
pub use source::Source;
use std::cell::RefCell;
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
    /// The even and odd buffers of each of [`Usage::halos`].
    pub halos: [[u64; 2]; MAX_HALOS],
    /// See [`Site::constant`](crate::Site::constant).
    pub constants: [f64; MAX_CONSTANTS],
    /// `slots` f64 values for each column, or null.
    pub scalars: u64,
    /// Room for [`Source::partials`] f64 values for each parity.
    pub partials: u64,
    /// For a kernel with halos, the tile that each of a parity's thread blocks takes.
    pub tiles: u64,
    /// For each output, the key of its stochastic rounding. Each plane adds its own number.
    pub keys: [u32; MAX_FIELDS],
    /// See [`Site::uniform`](crate::Site::uniform): the two words of the key, and the last one of the counter.
    pub seed: [u32; 3],
    /// The first site of this rank's box.
    pub origin: [u32; 4],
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

impl Recording {
    /// Runs the program once on the recording lane.
    pub fn new(kernel: &Kernel, signature: &Signature) -> Result<Self, ProgramError> {
        let usage = Usage { inputs: vec![Access::default(); signature.inputs.len()], ..Usage::default() };
        let too_many = signature.inputs.len() + signature.outputs.len() > MAX_FIELDS;
        let mut batched = signature.inputs.iter().chain(&signature.outputs).filter(|shape| shape.kind.is_batched());
        let problem = match () {
            _ if too_many => Some(format!("is given more than {MAX_FIELDS} fields")),
            _ if batched.any(|shape| shape.kind.layers() != signature.layers()) => {
                Some("is given fields with different numbers of layers".into())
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
}
