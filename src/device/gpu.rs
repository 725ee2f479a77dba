//! One GPU: its stream, its memory and its launches.

use super::{Cache, Nvrtc, discovery, halos::Staged, lock, wire::Wire};
use crate::{Error, Result};
use cudarc::{
    driver::{CudaContext, CudaFunction, CudaModule, CudaSlice, CudaStream, DevicePtr, DriverError, sys},
    nvrtc::Ptx,
};
use field_formats::memory::OutOfMemory;
use kernels::cuda::{Arguments, Card, FINISH, FINISH_THREADS, Recording, Schedule};
use std::{
    fmt,
    sync::{Arc, Mutex, MutexGuard},
};

pub struct Gpu {
    pub(super) stream: Arc<CudaStream>,
    pub(super) nvrtc: Nvrtc,
    pub(super) cache: Cache,
    pub(super) name: String,
    pub(super) uuid: u128,
    pub(super) driver: u32,
    pub(super) card: Card,
    /// What carries halos, if lattices are split.
    pub(super) wire: Option<Wire>,
    /// Where reductions leave their partial results, an f64 each for both parities. Locked from a kernel's launch to that of its second half.
    partials: Mutex<CudaSlice<u32>>,
}

/// A kernel loaded on the GPU.
pub struct Compiled {
    sites: CudaFunction,
    finish: Option<CudaFunction>,
    /// For a kernel with halos.
    pub staged: Option<Staged>,
    threads: u32,
    grid: u32,
    columns: u32,
    overlap: bool,
    stream: Arc<CudaStream>,
    /// The inputs that need texture objects.
    pub textures: Vec<usize>,
}

impl Drop for Compiled {
    fn drop(&mut self) {
        // A kernel must not be unloaded while it runs. An error here has no one left to go to.
        let _ = self.stream.synchronize();
    }
}

impl Compiled {
    /// Queues some of the tiles of a kernel with halos.
    ///
    /// # Safety
    /// As for [`Gpu::launch_sites`], and the list must be of this kernel's tiles.
    pub unsafe fn launch_tiles(&self, tiles: &CudaSlice<u32>, stream: &CudaStream, arguments: Arguments) -> Result<()> {
        let size = [tiles.len() as u32 * arguments.parities, self.threads];
        let arguments = Arguments { tiles: tiles.device_ptr(&self.stream).0, ..arguments };
        // SAFETY: the caller vouches for the arguments.
        unsafe { launch_on(stream, &self.sites, size, false, arguments) }
    }
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        let explanation = error.error_string().map(|text| text.to_string_lossy()).unwrap_or_default();
        Self::Gpu(format!("{explanation} ({:?})", error.0))
    }
}

impl Gpu {
    pub fn open(ordinal: usize, cache: Cache) -> Result<Self> {
        let driver = discovery::start_driver(ordinal)?;
        let context = CudaContext::new(ordinal).map_err(|error| Error::GpuUnusable {
            cause: format!("opening GPU {ordinal} gave {:?}", error.0),
            remedy: "Look with `nvidia-smi` for a process that holds it, pick another GPU".into(),
        })?;
        // SAFETY: every allocation, copy and launch goes to the one stream below, which orders them.
        unsafe { context.disable_event_tracking() };
        let stream = context.new_stream()?;
        let (major, minor) = context.compute_capability()?;
        let architecture = (10 * major + minor) as u32;
        let l2_bytes = context.attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as usize;
        let multiprocessors =
            context.attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u32;
        Ok(Self {
            nvrtc: Nvrtc::find(driver / 1000, architecture)?,
            cache,
            name: context.name()?,
            driver,
            uuid: u128::from_be_bytes(context.uuid()?.bytes.map(|byte| byte as u8)),
            card: Card { architecture, l2_bytes, multiprocessors },
            wire: None,
            partials: Mutex::new(stream.alloc_zeros(2)?),
            stream,
        })
    }

    pub fn synchronize(&self) -> Result<()> {
        Ok(self.stream.synchronize()?)
    }

    pub fn free_bytes(&self) -> Result<usize> {
        // Memory goes back to the driver when the stream has passed its last use.
        self.synchronize()?;
        Ok(self.stream.context().mem_get_info()?.0)
    }

    pub fn zeros(&self, words: usize) -> Result<CudaSlice<u32>> {
        let needed = words.saturating_mul(4);
        let refusal = |free| Err(OutOfMemory { place: "GPU", needed, free }.into());
        // The pool would take all the memory there is before it failed.
        if let Some(free) = (needed > 1 << 30).then(|| self.free_bytes()).transpose()?.filter(|&free| free < needed) {
            return refusal(free);
        }
        match self.stream.alloc_zeros(words) {
            Err(DriverError(sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => refusal(self.free_bytes()?),
            allocated => Ok(allocated?),
        }
    }

    pub fn load(&self, source: &str) -> Result<Arc<CudaModule>> {
        let cubin = self.nvrtc.compile_cached(source, self.card.architecture, &self.cache)?;
        Ok(self.stream.context().load_module(Ptx::from_binary(cubin))?)
    }

    pub fn compile(&self, recording: &Recording, schedule: Schedule) -> Result<Compiled> {
        schedule.require(self.card)?;
        let source = recording.source(&schedule);
        Error::require(source.grid < 1 << 30, "the number of thread blocks", source.grid, "below 2^30")?;
        let module = self.load(&source.text)?;
        // Ranks agree on how compiling went, and on nothing in a launch. So this is where memory may run out.
        let mut partials = lock(&self.partials);
        if partials.len() < 4 * source.partials {
            *partials = self.zeros(4 * source.partials)?;
        }
        drop(partials);
        Ok(Compiled {
            sites: module.load_function(recording.name())?,
            staged: (!recording.usage.halos.is_empty()).then(|| Staged::new(self, recording, &schedule)).transpose()?,
            finish: (source.partials > 0).then(|| module.load_function(FINISH)).transpose()?,
            threads: source.threads,
            grid: source.grid as u32,
            columns: recording.signature().columns() as u32,
            overlap: schedule.overlaps(self.card),
            stream: self.stream.clone(),
            textures: source.textures,
        })
    }

    /// Queues a kernel, and the end of its reductions.
    ///
    /// # Safety
    /// The fields and scalars in `arguments` must be buffers of this GPU that hold all that the kernel touches.
    pub unsafe fn launch(&self, kernel: &Compiled, arguments: Arguments) -> Result<()> {
        let (arguments, _partials) = self.with_partials(arguments);
        // SAFETY: the caller vouches for the arguments, and the partials stay locked.
        unsafe { self.launch_sites(kernel, arguments).and_then(|()| self.launch_finish(kernel, arguments)) }
    }

    /// Adds the room for reductions to some arguments. It is theirs while the guard lives.
    pub(super) fn with_partials(&self, arguments: Arguments) -> (Arguments, MutexGuard<'_, CudaSlice<u32>>) {
        let partials = lock(&self.partials);
        let address = partials.device_ptr(&self.stream).0;
        (Arguments { partials: address, ..arguments }, partials)
    }

    /// The first half of [`Self::launch`]. It leaves the scalars as they are.
    ///
    /// # Safety
    /// As for that, with arguments from [`Self::with_partials`].
    pub(super) unsafe fn launch_sites(&self, kernel: &Compiled, arguments: Arguments) -> Result<()> {
        let size = [kernel.grid * arguments.parities, kernel.threads];
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.launch_function(&kernel.sites, size, kernel.overlap, arguments) }
    }

    /// The second half of [`Self::launch`].
    ///
    /// # Safety
    /// As for [`Self::launch_sites`].
    pub(super) unsafe fn launch_finish(&self, kernel: &Compiled, arguments: Arguments) -> Result<()> {
        let Some(finish) = &kernel.finish else { return Ok(()) };
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.launch_function(finish, [kernel.columns, FINISH_THREADS], kernel.overlap, arguments) }
    }

    /// With `overlap` the function starts while the one before it drains.
    ///
    /// # Safety
    /// The function must take one `T`, stay inside the buffers that it names, and with `overlap` wait for the kernel
    /// before it.
    pub(super) unsafe fn launch_function<T>(
        &self,
        function: &CudaFunction,
        size: [u32; 2],
        overlap: bool,
        arguments: T,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the function.
        unsafe { launch_on(&self.stream, function, size, overlap, arguments) }
    }
}

/// # Safety
/// As for [`Gpu::launch_function`].
pub(super) unsafe fn launch_on<T>(
    stream: &CudaStream,
    function: &CudaFunction,
    [grid, threads]: [u32; 2],
    overlap: bool,
    mut arguments: T,
) -> Result<()> {
    stream.context().bind_to_thread()?;
    let mut attribute = sys::CUlaunchAttribute {
        id: sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
        pad: Default::default(),
        value: sys::CUlaunchAttributeValue { programmaticStreamSerializationAllowed: 1 },
    };
    let config = sys::CUlaunchConfig {
        gridDimX: grid,
        gridDimY: 1,
        gridDimZ: 1,
        blockDimX: threads,
        blockDimY: 1,
        blockDimZ: 1,
        sharedMemBytes: 0,
        hStream: stream.cu_stream(),
        attrs: &mut attribute,
        numAttrs: overlap.into(),
    };
    let mut parameters = [(&raw mut arguments).cast()];
    // SAFETY: the caller vouches for the function, and the driver copies its parameter during the call.
    let status = unsafe {
        sys::cuLaunchKernelEx(&config, function.cu_function(), parameters.as_mut_ptr(), std::ptr::null_mut())
    };
    Ok(status.result()?)
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // Returns freed fields to the driver. An error here has no one left to go to.
        let _ = self.synchronize();
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "gpu:{} ({})", self.stream.context().ordinal(), self.name)?;
        self.wire.as_ref().map_or(Ok(()), |wire| write!(f, ", with halos through {wire}"))
    }
}
