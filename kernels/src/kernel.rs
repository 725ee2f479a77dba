//! A program with its type erased, and the description of what it is launched on.

use crate::{
    AnyFormat, Program, Reduction, Slot, cpu,
    cuda::{ColumnRecorder, SiteRecorder},
    halo::Halo,
};
use field_formats::{compression::Compression, files::Quark, geometry::Lattice, lane::Precision, ranks::Part};
use std::{
    any::TypeId,
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

/// What a field holds at each site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// One record of four spins by three colours.
    Spinor,
    /// Two spinors, each in a *layer*. A kernel runs on each layer as on a column of its own, except that the layers
    /// of a column share their scalars and are summed together.
    Doublet,
    /// A spinor in each of so many layers, which are the fifth dimension of domain-wall quarks.
    Layers(usize),
    /// One record of three colours: a staggered quark.
    Colours,
    /// One record with the sine of an angle for each axis. The angles are within 60° of zero.
    Phases,
    /// A record for each axis.
    Links(Compression),
    /// Some records of 18 reals.
    Matrices(usize),
    /// A batch of quarks as one field, with a component for each layer of each column, so that a program can mix them.
    #[allow(missing_docs)]
    Joined { planes: usize, reals: usize },
}

impl From<Quark> for Kind {
    fn from(quark: Quark) -> Self {
        match quark {
            Quark::Wilson => Self::Spinor,
            Quark::Staggered => Self::Colours,
        }
    }
}

impl Kind {
    /// The records at a site.
    pub fn components(self) -> usize {
        match self {
            Self::Spinor | Self::Doublet | Self::Layers(_) | Self::Colours | Self::Phases => 1,
            Self::Links(_) => 4,
            Self::Matrices(count) | Self::Joined { planes: count, .. } => count,
        }
    }

    /// The layers in a column.
    pub fn layers(self) -> usize {
        match self {
            Self::Doublet => 2,
            Self::Layers(count) => count,
            _ => 1,
        }
    }

    /// Whether such fields come in batches. The others belong to an operator, and serve every column.
    pub fn is_batched(self) -> bool {
        matches!(self, Self::Spinor | Self::Doublet | Self::Layers(_) | Self::Colours)
    }

    /// The reals in a record.
    pub fn reals(self) -> usize {
        match self {
            Self::Spinor | Self::Doublet | Self::Layers(_) => 24,
            Self::Colours => 6,
            Self::Phases => 4,
            Self::Matrices(_) => 18,
            Self::Joined { reals, .. } => reals,
            Self::Links(compression) => compression.reals(),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Spinor => f.write_str("single spinors"),
            Self::Doublet => f.write_str("doublets"),
            Self::Layers(count) => write!(f, "spinors in {count} layers"),
            Self::Colours => f.write_str("staggered quarks"),
            Self::Phases => f.write_str("phases"),
            Self::Links(_) => f.write_str("links"),
            Self::Matrices(_) => f.write_str("matrices"),
            Self::Joined { .. } => f.write_str("joined quarks"),
        }
    }
}

/// All that a kernel must know of a field. Each parity lies in one buffer, as `[column][layer][component][block]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    /// What each site holds.
    pub kind: Kind,
    /// How records are encoded.
    pub format: AnyFormat,
    /// The size of the batch. An input with one column serves every column of a launch.
    pub columns: usize,
}

impl Shape {
    /// The words in a record.
    pub fn words(self) -> usize {
        self.format.words(self.kind.reals())
    }

    /// The records at a site, over all components, layers and columns.
    pub fn planes(self) -> usize {
        (self.kind.components() * self.kind.layers()).saturating_mul(self.columns)
    }

    /// The same memory as [`Kind::Joined`].
    pub fn joined(self) -> Self {
        Self { kind: Kind::Joined { planes: self.planes(), reals: self.kind.reals() }, columns: 1, ..self }
    }

    /// The bytes of the records at a site.
    pub fn site_bytes(self) -> usize {
        (4 * self.words()).saturating_mul(self.planes())
    }
}

/// What a kernel is compiled for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    /// This rank's part of every field.
    pub part: Part,
    /// The precision of the program's lanes. Records are converted as they are read and written.
    pub precision: Precision,
    /// The fields that are only read.
    pub inputs: Vec<Shape>,
    /// The fields that are written.
    pub outputs: Vec<Shape>,
}

impl Signature {
    /// The sites that are computed: this rank's box.
    pub fn lattice(&self) -> Lattice {
        self.part.local
    }

    /// Whether other ranks hold some of the lattice. Then a back end leaves each reduction over this rank's sites in
    /// its slots, a box's time slices counting from zero, and does not [finish](Program::finish).
    pub fn is_shared(&self) -> bool {
        self.part.local != self.part.whole
    }

    /// The size of the batch.
    pub fn columns(&self) -> usize {
        self.inputs.iter().chain(&self.outputs).map(|shape| shape.columns).max().unwrap_or(0)
    }

    /// The reals in a record of the fields that come in batches.
    pub fn reals(&self) -> usize {
        self.inputs
            .iter()
            .chain(&self.outputs)
            .find(|shape| shape.kind.is_batched())
            .map_or(0, |shape| shape.kind.reals())
    }

    /// The layers in each column.
    pub fn layers(&self) -> usize {
        self.inputs.iter().chain(&self.outputs).map(|shape| shape.kind.layers()).max().unwrap_or(1)
    }
}

/// Where a program reads an input.
#[derive(Clone, Copy, Debug, Default)]
pub struct Access {
    /// At sites of the parity that is being computed.
    pub same_parity: bool,
    /// At sites of the other parity.
    pub other_parity: bool,
    /// At sites other than the one that is being computed.
    pub nearby: bool,
    /// At other times.
    pub across_time: bool,
}

/// What a program touches. A launch that offers all of it stays inside its buffers.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// One for each input.
    pub inputs: Vec<Access>,
    /// Whether it reads any output, so that running it twice differs from running it once.
    pub updates: bool,
    /// The number of constants.
    pub constants: usize,
    /// The number of slots for each column.
    pub slots: usize,
    /// The reductions, in the order that the program makes them.
    pub reductions: Vec<(Reduction, Slot)>,
    /// What it reads beyond this rank's box, and of which input.
    pub halos: Vec<(usize, Halo)>,
}

impl Usage {
    /// Each field, and how often a site's worth of it must cross the memory bus for each site that is computed.
    pub fn traffic(&self, signature: &Signature) -> impl Iterator<Item = (Shape, usize)> {
        let reads = self.inputs.iter().map(|access| usize::from(access.same_parity) + usize::from(access.other_parity));
        let outputs = signature.outputs.iter().map(|&shape| (shape, 1 + usize::from(self.updates)));
        signature.inputs.iter().copied().zip(reads).chain(outputs)
    }

    /// The most steps along each axis among the reads that can leave the box.
    pub fn reach(&self) -> [usize; 4] {
        let reads = || self.halos.iter().flat_map(|(_, halo)| &halo.reads);
        std::array::from_fn(|axis| reads().map(|at| at.0[axis].unsigned_abs().into()).max().unwrap_or(0))
    }

    /// Which of the halos holds an input's whole records, or its half spinors.
    pub(crate) fn halo(&self, input: usize, projected: bool) -> Option<usize> {
        self.halos.iter().position(|(of, halo)| (*of, halo.projected) == (input, projected))
    }

    /// Whether the program looks beyond its own site.
    pub fn is_stencil(&self) -> bool {
        self.inputs.iter().any(|access| access.nearby)
    }
}

/// A program does not fit the fields that it was given.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("kernel `{kernel}` {problem}")]
pub struct ProgramError {
    /// The program's name.
    pub kernel: &'static str,
    /// What it does wrong.
    pub problem: String,
}

/// A [`Program`] ready for any device. Two are equal when they are the same variant of the same program.
#[derive(Clone)]
pub struct Kernel {
    variant: (TypeId, Vec<u8>),
    pub(crate) instances: Arc<dyn Instances>,
}

pub(crate) trait Instances: Send + Sync {
    fn name(&self) -> &'static str;
    fn only_f64(&self) -> bool;
    fn record_site(&self, site: &mut SiteRecorder);
    fn record_finish(&self, column: &mut ColumnRecorder);
    fn run_sites(&self, task: &mut cpu::Task);
    fn run_finish(&self, scalars: &mut [f64]);
}

impl<P: Program> Instances for P {
    fn name(&self) -> &'static str {
        P::NAME
    }

    fn only_f64(&self) -> bool {
        P::ONLY_F64
    }

    fn record_site(&self, site: &mut SiteRecorder) {
        self.site(site);
    }

    fn record_finish(&self, column: &mut ColumnRecorder) {
        self.finish(column);
    }

    fn run_sites(&self, task: &mut cpu::Task) {
        task.run(self);
    }

    fn run_finish(&self, mut scalars: &mut [f64]) {
        self.finish(&mut scalars);
    }
}

impl Kernel {
    /// Instantiates a program for every back end. The CPU's instances are compiled into the crate that calls this,
    /// so call it from one function that is not generic, in a crate that is always optimised.
    pub fn new<P: Program>(program: P) -> Self {
        let mut variant = Transcript(Vec::new());
        program.hash(&mut variant);
        Self { variant: (TypeId::of::<P>(), variant.0), instances: Arc::new(program) }
    }

    /// The program's name.
    pub fn name(&self) -> &'static str {
        self.instances.name()
    }

    /// Runs [`Program::finish`] on the host, on one column's scalars.
    pub fn finish(&self, scalars: &mut [f64]) {
        self.instances.run_finish(scalars);
    }

    /// The precision that the program computes in, when it is asked for one.
    pub fn precision(&self, asked: Precision) -> Precision {
        if self.instances.only_f64() { Precision::F64 } else { asked }
    }
}

/// Keeps all that it is fed, so that different variants never compare equal.
struct Transcript(Vec<u8>);

impl Hasher for Transcript {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.len() as u64
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.variant == other.variant
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.variant.hash(state);
    }
}
