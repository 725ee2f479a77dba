//! Choosing and opening a device, alone or as one of several ranks.

use super::{Backend, Cache, Device, Shared, Transport, gpu::Gpu, wire::Wire};
use crate::{Error, Result, ranks::Ranks};
use rayon::ThreadPoolBuilder;
use std::{env, str::FromStr, sync::Arc};

/// Which device to open. It parses from `auto`, `cpu`, `gpu` and `gpu:N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// [`Self::AnyGpu`], or the CPU if the machine has no GPU. A GPU that is there but cannot be used is an error.
    Auto,
    /// The CPU. The ranks of a machine divide its cores, unless `RAYON_NUM_THREADS` gives each a number of threads.
    Cpu,
    /// The first GPU. The ranks of a machine take its GPUs in turn.
    AnyGpu,
    /// A GPU, numbered as CUDA numbers them.
    Gpu(usize),
}

impl FromStr for Choice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "gpu" => Ok(Self::AnyGpu),
            _ => text
                .strip_prefix("gpu:")
                .and_then(|n| n.parse().ok())
                .map(Self::Gpu)
                .ok_or("use auto, cpu, gpu or gpu:N"),
        }
    }
}

impl Backend {
    fn cpu(threads: usize) -> Result<Self> {
        // Built without optimisation, a stencil has a stack frame of many megabytes.
        Ok(Self::Cpu(ThreadPoolBuilder::new().num_threads(threads).stack_size(64 << 20).build()?))
    }

    fn gpu(ordinal: usize, cache: Cache) -> Result<Self> {
        Ok(Self::Gpu(Box::new(Gpu::open(ordinal, cache)?)))
    }

    /// `turn` is this rank's number on its machine.
    fn open(choice: Choice, turn: usize, threads: usize) -> Result<Self> {
        match choice {
            Choice::Auto => match Self::open(Choice::AnyGpu, turn, threads) {
                Err(Error::NoGpu(_)) => Self::cpu(threads),
                opened => opened,
            },
            Choice::Cpu => Self::cpu(threads),
            Choice::AnyGpu => Self::gpu(turn % Device::gpu_count()?.max(1), Cache::from_environment()),
            Choice::Gpu(ordinal) => Self::gpu(ordinal, Cache::from_environment()),
        }
    }
}

impl Device {
    /// [`Choice::Auto`], for this process alone.
    pub fn auto() -> Result<Self> {
        Backend::open(Choice::Auto, 0, 0).map(Self::alone)
    }

    /// The CPU, with a thread for each core unless `RAYON_NUM_THREADS` says otherwise.
    pub fn cpu() -> Result<Self> {
        Self::cpu_with_threads(0)
    }

    /// The CPU with a number of threads, which changes no result. Zero means the default.
    pub fn cpu_with_threads(threads: usize) -> Result<Self> {
        Backend::cpu(threads).map(Self::alone)
    }

    /// A GPU, numbered as CUDA numbers them, that keeps compiled kernels in [`Cache::from_environment`].
    pub fn gpu(ordinal: usize) -> Result<Self> {
        Self::gpu_with_cache(ordinal, Cache::from_environment())
    }

    /// A GPU with a cache of the caller's choice.
    pub fn gpu_with_cache(ordinal: usize, cache: Cache) -> Result<Self> {
        Backend::gpu(ordinal, cache).map(Self::alone)
    }

    /// A device on each rank, which together act as one: each holds a [`Part`](crate::ranks::Part) of every field.
    ///
    /// Lattices, coordinates, sums and errors are then those of the whole lattice, and the same on every rank. Every
    /// rank must make the same calls in the same order, starting with this one.
    pub fn open(choice: Choice, ranks: &Ranks, transport: Transport) -> Result<Self> {
        ranks
            .require_same("their grid, loopback or transport", format_args!("{:?}, {transport:?}", ranks.choices()))?;
        let (on_node, share) = (ranks.communicator().on_node(), ranks.threads()?);
        let threads = if env::var_os("RAYON_NUM_THREADS").is_some() { 0 } else { share };
        let mut backend = ranks.agree(Backend::open(choice, on_node.0, threads))?;
        let own = if let Backend::Gpu(gpu) = &backend { gpu.uuid } else { 0 };
        let cards = ranks.gather(&[own])?;
        if let (Some(without), true) = (cards.iter().position(|&card| card == 0), cards.iter().any(|&card| card != 0)) {
            let cause = format!("rank {without} has none, and other ranks do");
            return Err(Error::GpuUnusable { cause, remedy: "Give every rank a GPU".into() });
        }
        let on_card = |card: u128| cards.iter().filter(|&&other| other == card).count();
        let sharers = match &mut backend {
            Backend::Cpu(_) if transport == Transport::Nccl => return Err(Error::Nccl("it needs GPUs".into())),
            Backend::Cpu(_) => on_node.1,
            Backend::Gpu(gpu) => {
                let card_each = ranks.gather(&[on_card(own)])?.iter().all(|&count| count == 1);
                gpu.wire =
                    ranks.has_halos().then(|| Wire::open(&gpu.stream, ranks, transport, card_each)).transpose()?;
                on_card(own)
            }
        };
        Ok(Self::new(backend, ranks.clone(), sharers))
    }

    fn alone(backend: Backend) -> Self {
        Self::new(backend, Ranks::default(), 1)
    }

    fn new(backend: Backend, ranks: Ranks, sharers: usize) -> Self {
        let (mailboxes, kernels, stamps, interrupt) = Default::default();
        Self(Arc::new(Shared { mailboxes, backend, kernels, ranks, sharers, stamps, interrupt }))
    }
}
