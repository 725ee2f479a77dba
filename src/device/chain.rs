//! Running two stencils as one kernel; see [`kernels::cuda::Chain`].

use super::{Backend, gpu::Gpu, prepare::Key};
use crate::{Field, Result};
use cudarc::driver::{CudaFunction, CudaSlice, CudaStream, DevicePtr};
use kernels::cuda::{self, Arguments, ChainArguments, Recording};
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
        let device = psi.device();
        let Backend::Gpu(gpu) = &device.0.backend else { return None };
        let large = links.bytes() + 3 * psi.bytes() > gpu.card.l2_bytes;
        let alone = psi.shape().planes() == 1 && !device.ranks().has_halos();
        (large && alone && gpu.card.architecture >= 80 && device.has_default_schedules()).then(Self::default)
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
        let cuda::Chain { text, threads, grid, jobs } = cuda::Chain::new(stages, self.card);
        Ok(CompiledChain {
            function: self.load(&text)?.load_function(cuda::Chain::NAME)?,
            size: [grid, threads],
            jobs: self.stream.clone_htod(&jobs)?,
            state: self.zeros(2 + grid as usize)?,
            stream: self.stream.clone(),
        })
    }

    /// # Safety
    /// As for [`Self::launch`], for each stage.
    pub unsafe fn launch_chain(&self, chain: &CompiledChain, stages: [Arguments; 2]) -> Result<()> {
        let [jobs, tickets] = [&chain.jobs, &chain.state].map(|words| words.device_ptr(&self.stream).0);
        let arguments = ChainArguments { stages, jobs, tickets, finished: tickets + 8 };
        // SAFETY: the caller vouches for the stages, and the rest was made for this function.
        unsafe { self.launch_function(&chain.function, chain.size, self.card.architecture >= 90, arguments) }
    }
}
