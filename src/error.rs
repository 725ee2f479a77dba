//! What can go wrong.

use crate::{
    AnyFormat, Compression, Lattice, Sites,
    solver::{Failure, ShiftFailure},
};
use field_formats::{
    files::{FileError, FileErrorKind},
    geometry::{AXES, GeometryError},
    memory::OutOfMemory,
    order::OrderError,
    ranks::{GridError, RankError},
};
use kernels::{Kind, ProgramError, cuda::PolicyError};

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Every failure of the library. Its message names the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Geometry(#[from] GeometryError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    OutOfMemory(#[from] OutOfMemory),
    #[error(transparent)]
    Program(#[from] ProgramError),
    #[error(transparent)]
    Policy(#[from] PolicyError),
    #[error(transparent)]
    Grid(#[from] GridError),
    #[error(transparent)]
    Rank(#[from] RankError),
    #[error(transparent)]
    Order(#[from] OrderError),
    /// The solver gave up. It holds the best solution that it found.
    #[error("{0}")]
    NotConverged(Box<Failure>),
    #[error("{0}")]
    ShiftsNotConverged(ShiftFailure),
    /// See [`Device::interrupt_when`](crate::Device::interrupt_when).
    #[error("the call was interrupted")]
    Interrupted,

    #[error("{name} is {value}, but must be {requirement}")]
    Parameter { name: &'static str, value: String, requirement: &'static str },
    #[error("{0} holds a NaN or an infinity")]
    NotFinite(&'static str),
    #[error(
        "{format} with {compression} a link would change an entry by {error:.1e}, and may change it by {limit:.1e}; \
         use more reals or a wider format"
    )]
    LinksDoNotFit { format: AnyFormat, compression: Compression, error: f64, limit: f64 },

    #[error(
        "the operator's site term is singular, or nearly, at some site; lower csw or the mass splitting, or raise the mass"
    )]
    SingularSiteTerm,

    #[error(
        "a link along {} is {defect:.1e} from unitary, too far to smear or flow. If time is open, use only the axes xyz",
        AXES[*.axis]
    )]
    NotUnitary { axis: usize, defect: f64 },

    #[error("a field on a {0} lattice meets one on a {1} lattice")]
    LatticeMismatch(Lattice, Lattice),
    #[error("a field on {held} is used where one on {needed} is needed")]
    SitesMismatch { held: Sites, needed: Sites },
    #[error("a batch of {0} meets a batch of {1}")]
    BatchMismatch(usize, usize),
    #[error("a field of {held} is used where one of {needed} is needed")]
    KindMismatch { held: Kind, needed: Kind },
    #[error(
        "an array of {given} bytes is given where a multiple of {piece} is needed; check its precision and its sites"
    )]
    ArraySize { given: usize, piece: usize },
    #[error("arrays of {given} bytes in all are given where {needed} are needed")]
    ArrayTotal { given: usize, needed: usize },
    #[error("the fields belong to different devices; open a device once, and share it")]
    DeviceMismatch,

    /// There is no NVIDIA GPU, or none with that number.
    #[error("{0}")]
    NoGpu(String),
    /// There is a GPU, but something that it needs is missing.
    #[error("the GPU cannot be used: {cause}. {remedy}, or choose the device `cpu`")]
    GpuUnusable { cause: String, remedy: String },
    #[error("a buffer cannot be read as a texture: it {0}; choose another load")]
    Texture(String),
    #[error("NVRTC could not compile a kernel:\n{0}")]
    Compile(String),
    #[error("the GPU failed: {0}")]
    Gpu(String),
    #[error("NCCL cannot carry the halos: {0}. The transport `host` can")]
    Nccl(String),
    #[error("could not start threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

/// The kinds of [`Error`] that call for different remedies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorClass {
    /// The caller asked for something that is out of range, or does not fit together.
    Argument,
    /// A file is missing or damaged, or cannot be written.
    File,
    /// The host or the GPU is full. Smaller calls will still work.
    Memory,
    /// A solve missed its tolerance.
    NotConverged,
    /// The device is absent, cannot be used, or failed.
    Device,
    /// The ranks cannot communicate or disagree, or the call failed on another rank.
    Ranks,
    /// The caller stopped it.
    Interrupted,
    /// A fault in the library, or in a caller's own kernel.
    Internal,
}

impl Error {
    /// What kind of failure this is, whichever part of the library met it.
    pub fn class(&self) -> ErrorClass {
        match self {
            Self::OutOfMemory(_) | Self::Order(OrderError::OutOfMemory(_)) | Self::Rank(RankError::OutOfMemory(_)) => {
                ErrorClass::Memory
            }
            Self::File(file) => match file.kind {
                FileErrorKind::OutOfMemory(_) | FileErrorKind::Ranks(RankError::OutOfMemory(_)) => ErrorClass::Memory,
                FileErrorKind::BadRequest(_) | FileErrorKind::Grid(_) => ErrorClass::Argument,
                _ => ErrorClass::File,
            },
            Self::NotConverged(_) | Self::ShiftsNotConverged(_) => ErrorClass::NotConverged,
            Self::NoGpu(_) | Self::GpuUnusable { .. } | Self::Gpu(_) | Self::Compile(_) | Self::Threads(_) => {
                ErrorClass::Device
            }
            Self::Rank(_) | Self::Nccl(_) => ErrorClass::Ranks,
            Self::Interrupted => ErrorClass::Interrupted,
            Self::Program(_) => ErrorClass::Internal,
            _ => ErrorClass::Argument,
        }
    }

    /// Fails with [`Error::Parameter`] unless a parameter is `valid`.
    pub(crate) fn require(
        valid: bool,
        name: &'static str,
        value: impl std::fmt::Debug,
        requirement: &'static str,
    ) -> Result<()> {
        if valid { Ok(()) } else { Err(Self::Parameter { name, value: format!("{value:?}"), requirement }) }
    }
}
