//! Running two stencils as one kernel; see [`kernels::cuda::Chain`].

use super::{Backend, Device, gpu::Gpu, prepare::Key};
use crate::{Field, Result};
use cudarc::driver::{CudaFunction, CudaSlice, CudaStream, DevicePtr};
use kernels::cuda::{self, Arguments, Card, ChainArguments, Recording};
use std::{
    cell::{Cell, RefCell},
    sync::Arc,
};

/// Given to two launches, it holds the first back and runs both at the second. No result changes.
#[derive(Default)]
pub struct Chain {
    pub(super) leader: RefCell<Option<Key>>,
    pub(super) arguments: Cell<Arguments>,
}

impl Chain {
    /// A chain for two stencils on the links and a spinor field like `psi`, where that is faster: for one column on
    /// a GPU whose L2 does not hold them anyway.
    ///
    /// # Safety
    /// Both launches must be for one parity and without reductions, and the first one's fields must live until the
    /// second has been run. Neither may read further than one step in a field that the other writes.
    pub unsafe fn worthwhile(links: &Field, psi: &Field) -> Option<Self> {
        let card = Self::card(psi.device())?;
        let large = links.bytes() + 3 * psi.bytes() > card.l2_bytes;
        (large && psi.shape().planes() == 1 && card.architecture >= 80).then(Self::default)
    }

    /// A chain for a stencil that writes `middle` and a kernel that mixes its layers, where a GPU can hold those.
    ///
    /// # Safety
    /// Neither launch may make reductions, and the first one's fields must live until the second has been run. The
    /// second must read `middle` as its first input, at its own site, and write nothing that the first reads.
    pub unsafe fn fusion(middle: &Field) -> Option<Self> {
        Self::card(middle.device()).filter(|_| cuda::Chain::can_fuse(middle.shape())).map(|_| Self::default())
    }

    /// The card, if the device is one that may run chains: with no halos, and no schedule or policy of the user's.
    fn card(device: &Device) -> Option<Card> {
        let Backend::Gpu(gpu) = &device.0.backend else { return None };
        (!device.ranks().has_halos() && device.has_default_schedules()).then_some(gpu.card)
    }
}

pub struct CompiledChain {
    function: CudaFunction,
    size: [u32; 2],
    jobs: CudaSlice<u32>,
    /// The ticket counter, and then a flag for each job.
    state: CudaSlice<u32>,
    stream: Arc<CudaStream>,
}

impl Drop for CompiledChain {
    fn drop(&mut self) {
        // A kernel must not be unloaded while it runs. An error here has no one left to go to.
        let _ = self.stream.synchronize();
    }
}

impl Gpu {
    pub fn compile_chain(&self, stages: [&Recording; 2]) -> Result<CompiledChain> {
        let build = if stages[1].usage.is_stencil() { cuda::Chain::new } else { cuda::Chain::fused };
        let cuda::Chain { text, threads, grid, mut jobs } = build(stages, self.card);
        // CUDA allocates no empty buffer.
        jobs.resize(jobs.len().max(1), 0);
        Ok(CompiledChain {
            function: self.load(&text)?.load_function(cuda::Chain::NAME)?,
            size: [grid, threads],
            jobs: self.stream.clone_htod(&jobs)?,
            state: self.zeros(2 + jobs.len().min(grid as usize))?,
            stream: self.stream.clone(),
        })
    }

    /// # Safety
    /// As for [`Self::launch`], for each stage.
    pub unsafe fn launch_chain(&self, chain: &CompiledChain, stages: [Arguments; 2]) -> Result<()> {
        let [jobs, tickets] = [&chain.jobs, &chain.state].map(|words| words.device_ptr(&self.stream).0);
        let arguments = ChainArguments { stages, jobs, tickets, finished: tickets + 8 };
        let size = [chain.size[0] * stages[0].parities, chain.size[1]];
        // SAFETY: the caller vouches for the stages, and the rest was made for this function.
        unsafe { self.launch_function(&chain.function, size, self.card.architecture >= 90, arguments) }
    }
}
