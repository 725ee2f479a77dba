//! Where fields live and kernels run.

mod buffer;
mod cache;
mod chain;
mod copier;
mod discovery;
mod gpu;
mod halos;
mod interrupt;
mod inventory;
mod launch;
mod nccl;
mod nvrtc;
mod open;
mod prepare;
mod reorder;
mod scalars;
mod streams;
mod sums;
mod texture;
mod tuner;
mod wire;

use crate::{Error, Result};
pub(crate) use buffer::Buffer;
pub use cache::Cache;
pub(crate) use chain::Chain;
pub use copier::Copier;
use field_formats::{
    memory::{self, OutOfMemory},
    ranks::{Part, Ranks},
};
use gpu::Gpu;
use halos::Mailboxes;
use kernels::{Shape, packing::Packing};
pub use launch::Launch;
pub use nvrtc::{Cubin, Nvrtc};
pub use open::Choice;
use prepare::Kernels;
use rayon::ThreadPool;
pub(crate) use reorder::{Flow, Reorderer};
pub use scalars::Scalars;
use std::{
    fmt,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
};
pub use streams::Stream;
pub use wire::Transport;

/// A GPU or the CPU, or one of them on each of several [ranks](Self::open). Clones are the same device, and share its
/// compiled kernels.
///
/// Work on a GPU is queued in order, and calls return before it is done unless they return its result.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    mailboxes: Mutex<Mailboxes>,
    backend: Backend,
    kernels: Mutex<Kernels>,
    ranks: Ranks,
    /// The ranks that share this one's memory, itself included.
    sharers: usize,
    stamps: AtomicU64,
    interrupt: interrupt::Interrupt,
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
    /// The ranks that share its fields.
    pub fn ranks(&self) -> &Ranks {
        &self.0.ranks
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

    /// The memory that is still free for fields: that of the rank with the least, times the ranks.
    pub fn free_bytes(&self) -> Result<usize> {
        // A job that asks this is about to start, and the halos of those before it would otherwise stay for ever.
        lock(&self.0.mailboxes).clear();
        let own = self.ranks().agree(match &self.0.backend {
            Backend::Cpu(_) => Ok(memory::free_bytes()),
            Backend::Gpu(gpu) => gpu.free_bytes(),
        })?;
        let all = self.ranks().gather(&[own / self.0.sharers])?;
        Ok(all.iter().min().map_or(0, |least| least * all.len()))
    }

    /// Fails at once unless `needed` bytes are free, where a job would otherwise fill the memory first.
    pub fn require_memory(&self, needed: usize) -> Result<()> {
        let (free, place) = (self.free_bytes()?, if self.is_gpu() { "GPU" } else { "host" });
        if needed <= free { Ok(()) } else { Err(OutOfMemory { place, needed, free }.into()) }
    }

    /// A number that no other call gives, to tell one state of a field from all others.
    pub(crate) fn next_stamp(&self) -> u64 {
        self.0.stamps.fetch_add(1, Ordering::Relaxed)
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

    pub(crate) fn packing(&self, part: Part, shape: Shape) -> Packing {
        if self.is_gpu() { Packing::gpu(part, shape) } else { Packing::cpu(part, shape) }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.ranks().size() > 1 {
            write!(f, "{} ranks, each like ", self.ranks().size())?;
        }
        if self.ranks().choices().1.contains(&true) {
            f.write_str("looped-back ")?;
        }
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
