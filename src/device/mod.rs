//! Where fields live and kernels run.

mod buffer;
mod cache;
mod copier;
mod discovery;
mod gpu;
mod inventory;
mod launch;
mod nvrtc;
mod prepare;
mod scalars;
mod texture;
mod tuner;

use crate::{Error, Result};
pub(crate) use buffer::Buffer;
pub use cache::Cache;
pub use copier::Copier;
use field_formats::{geometry::Lattice, memory};
use gpu::Gpu;
use kernels::{Shape, packing::Packing};
pub use launch::Launch;
pub use nvrtc::{Cubin, Nvrtc};
use prepare::Kernels;
use rayon::{ThreadPool, ThreadPoolBuilder};
pub use scalars::Scalars;
use std::{
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

/// A GPU, or the CPU. Clones are the same device, and share its compiled kernels.
///
/// Work on a GPU is queued in order, and calls return before it is done unless they return its result.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    backend: Backend,
    kernels: Mutex<Kernels>,
}

enum Backend {
    Cpu(ThreadPool),
    Gpu(Box<Gpu>),
}

/// Nothing that these mutexes guard is left half-changed by a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Device {
    /// The first GPU, or the CPU if the machine has none. A GPU that is there but cannot be used is an error.
    pub fn auto() -> Result<Self> {
        match Self::gpu(0) {
            Err(Error::NoGpu(_)) => Self::cpu(),
            opened => opened,
        }
    }

    /// The CPU, with a thread for each core unless `RAYON_NUM_THREADS` says otherwise.
    pub fn cpu() -> Result<Self> {
        Self::cpu_with_threads(0)
    }

    /// The CPU with a number of threads, which changes no result. Zero means the default.
    pub fn cpu_with_threads(threads: usize) -> Result<Self> {
        // Built without optimisation, a stencil has a stack frame of many megabytes.
        Ok(Self::new(Backend::Cpu(ThreadPoolBuilder::new().num_threads(threads).stack_size(64 << 20).build()?)))
    }

    /// A GPU, numbered as CUDA numbers them, that keeps compiled kernels in [`Cache::from_environment`].
    pub fn gpu(ordinal: usize) -> Result<Self> {
        Self::gpu_with_cache(ordinal, Cache::from_environment())
    }

    /// A GPU with a cache of the caller's choice.
    pub fn gpu_with_cache(ordinal: usize, cache: Cache) -> Result<Self> {
        Ok(Self::new(Backend::Gpu(Box::new(Gpu::open(ordinal, cache)?))))
    }

    fn new(backend: Backend) -> Self {
        Self(Arc::new(Shared { backend, kernels: Mutex::default() }))
    }

    /// Whether this is a GPU.
    pub fn is_gpu(&self) -> bool {
        matches!(self.0.backend, Backend::Gpu(_))
    }

    /// Waits for all queued work.
    pub fn synchronize(&self) -> Result<()> {
        match &self.0.backend {
            Backend::Cpu(_) => Ok(()),
            Backend::Gpu(gpu) => gpu.synchronize(),
        }
    }

    /// The memory that is still free for fields.
    pub fn free_bytes(&self) -> Result<usize> {
        match &self.0.backend {
            Backend::Cpu(_) => Ok(memory::free_bytes()),
            Backend::Gpu(gpu) => gpu.free_bytes(),
        }
    }

    /// Fails at once unless `bytes` are free, where a job would otherwise fill the memory first.
    pub fn require_memory(&self, bytes: usize) -> Result<()> {
        match &self.0.backend {
            Backend::Cpu(_) => Ok(memory::require(bytes)?),
            Backend::Gpu(gpu) => gpu.require_memory(bytes),
        }
    }

    pub(crate) fn pool(&self) -> Option<&ThreadPool> {
        if let Backend::Cpu(pool) = &self.0.backend { Some(pool) } else { None }
    }

    fn require_gpu(&self, purpose: &str) -> Result<&Gpu> {
        match &self.0.backend {
            Backend::Cpu(_) => Err(Error::NoGpu(format!("{purpose} needs a GPU, and the device is the CPU"))),
            Backend::Gpu(gpu) => Ok(gpu),
        }
    }

    pub(crate) fn packing(&self, lattice: Lattice, shape: Shape) -> Packing {
        if self.is_gpu() { Packing::gpu(lattice, shape) } else { Packing::cpu(lattice, shape) }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.0.backend {
            Backend::Cpu(pool) => {
                write!(f, "cpu ({} threads, {})", pool.current_num_threads(), kernels::cpu::instruction_set())
            }
            Backend::Gpu(gpu) => gpu.fmt(f),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
