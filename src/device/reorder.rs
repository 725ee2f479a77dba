//! Following routes between fields and the caller's memory, on the fields' device.

use super::{Backend, Device, gpu::Gpu};
use crate::{
    Error, Field, Result, Sites,
    foreign::{Location, Memory},
};
use bytemuck::{cast_slice, cast_slice_mut};
use cudarc::driver::{CudaFunction, CudaSlice, DevicePtr, sys};
use field_formats::{
    order::{Content, Direction, Order, Route},
    ranks::Part,
};
use kernels::{cpu, cuda::Reorder};
use std::collections::{HashMap, hash_map::Entry};

/// A field in f64, and which way its values go.
pub enum Flow<'a> {
    Import(&'a mut Field),
    Export(&'a Field),
}

impl Flow<'_> {
    pub fn field(&self) -> &Field {
        match self {
            Self::Import(field) => field,
            Self::Export(field) => field,
        }
    }

    pub fn direction(&self) -> Direction {
        if matches!(self, Self::Import(_)) { Direction::Import } else { Direction::Export }
    }
}

/// The routes of one order, and what a GPU needs to follow them.
pub struct Reorderer {
    device: Device,
    order: Order,
    part: Part,
    routes: HashMap<(Content, Sites), (Route, OnGpu)>,
    /// Where a GPU holds an array of the host's.
    staging: Option<CudaSlice<u32>>,
}

#[derive(Default)]
struct OnGpu {
    /// The places, and the phases if there are any.
    tables: [Option<CudaSlice<u32>>; 2],
    /// For each direction.
    functions: [Option<CudaFunction>; 2],
}

/// An array where the device can reach it.
#[derive(Clone, Copy)]
pub struct Reached(Memory, Direction);

impl Reorderer {
    pub fn new(device: &Device, order: Order, part: Part) -> Self {
        Self { device: device.clone(), order, part, routes: HashMap::new(), staging: None }
    }

    /// Frees the copy of the last array.
    pub fn release(&mut self) {
        self.staging = None;
    }

    /// Lets `work` follow routes from or to an array. One on the host is finished with on return; for one on a GPU,
    /// its stream waits.
    ///
    /// # Safety
    /// The memory must be as an [`Array`](crate::foreign::Array) promises, or for an export an
    /// [`ArrayMut`](crate::foreign::ArrayMut).
    pub unsafe fn reach(
        &mut self,
        array: Memory,
        direction: Direction,
        work: impl FnOnce(&mut Self, Reached) -> Result<()>,
    ) -> Result<()> {
        let device = self.device.clone();
        if array.location == Location::Host && !device.is_gpu() {
            return work(self, Reached(array, direction));
        }
        let gpu = device.require_gpu("an array in a GPU's memory")?;
        if let Location::Gpu(stream) = array.location {
            require_on_gpu(gpu, array)?;
            // SAFETY: the caller vouches for the stream.
            unsafe { gpu.order_streams(stream, gpu.own_stream()) }?;
            let worked = work(self, Reached(array, direction));
            // SAFETY: as above.
            return worked.and(unsafe { gpu.order_streams(gpu.own_stream(), stream) });
        }
        let words = array.bytes / 4;
        let mut staging =
            self.staging.take().filter(|kept| kept.len() >= words).map_or_else(|| gpu.zeros(words), Ok)?;
        // A copy from or to pinned memory returns at once, so each is waited for.
        if direction == Direction::Import {
            // SAFETY: the caller vouches for the memory.
            gpu.stream.memcpy_htod(cast_slice::<u8, u32>(unsafe { array.host() }), &mut staging)?;
            gpu.synchronize()?;
        }
        let address = staging.device_ptr(&gpu.stream).0 as usize;
        work(self, Reached(Memory { address, location: Location::Gpu(gpu.own_stream()), ..array }, direction))?;
        if direction == Direction::Export {
            // SAFETY: as above.
            gpu.stream.memcpy_dtoh(&staging.slice(..words), cast_slice_mut::<u8, u32>(unsafe { array.host_mut() }))?;
            gpu.synchronize()?;
        }
        self.staging = Some(staging);
        Ok(())
    }

    /// Moves `scale` times one plane of a field on this device and part, which is in f64 and covers `sites`.
    pub fn follow(
        &mut self,
        (content, sites): (Content, Sites),
        Reached(array, direction): Reached,
        (flow, plane): (&mut Flow, usize),
        scale: f64,
    ) -> Result<()> {
        let packing = flow.field().packing();
        let (route, on_gpu) = match self.routes.entry((content, sites)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let route = Route::new(&self.order, content, (self.part, sites), packing.order())?;
                let on_gpu = if let Backend::Gpu(gpu) = &self.device.0.backend {
                    upload(gpu, &route)?
                } else {
                    OnGpu::default()
                };
                new.insert((route, on_gpu))
            }
        };
        let (field, words) = (flow.field(), packing.plane_words());
        let slots = route.places().len() / sites.parities().len();
        sites.parities().iter().try_for_each(|&parity| field.require_parity(parity))?;
        // The callers see to this; the kernels' safety rests on it.
        assert!(plane < field.shape().planes() && words == 4 * slots * route.mix(direction).len());
        assert!(*field.device() == self.device && flow.direction() == direction && array.bytes == route.array_bytes());

        let (parities, range) =
            (sites.parities().iter().map(|&parity| parity as usize), plane * words..(plane + 1) * words);
        match (&self.device.0.backend, flow) {
            (Backend::Cpu(pool), Flow::Import(field)) => {
                let mut buffers = field.buffers_mut();
                let halves = parities.flat_map(|p| buffers[p].take()).map(|half| &mut half.host_mut()[range.clone()]);
                // SAFETY: whoever reached the array vouched for it.
                cpu::reorder::import(route, scale, unsafe { array.host() }, halves.collect(), pool);
            }
            (Backend::Cpu(pool), Flow::Export(field)) => {
                let halves = parities.flat_map(|p| field.buffers()[p]).map(|half| &half.host()[range.clone()]);
                // SAFETY: whoever reached the array for an export vouched that it may be written.
                cpu::reorder::export(route, scale, unsafe { array.host_mut() }, halves.collect(), pool);
            }
            (Backend::Gpu(gpu), flow) => {
                let buffers = match flow {
                    Flow::Import(field) => field.buffers_mut().map(|half| half.map(|half| &*half)),
                    Flow::Export(field) => field.buffers(),
                };
                let mut halves = [0; 2];
                for (address, half) in halves.iter_mut().zip(parities.flat_map(|p| buffers[p])) {
                    *address = half.address() + 4 * range.start as u64;
                }
                let kernel = Reorder(route, direction);
                let function = match &mut on_gpu.functions[direction as usize] {
                    Some(function) => function,
                    none => none.insert(gpu.load(&kernel.source())?.load_function(Reorder::NAME)?),
                };
                let tables =
                    on_gpu.tables.each_ref().map(|table| table.as_ref().map_or(0, |t| t.device_ptr(&gpu.stream).0));
                let arguments = kernel.arguments(halves, array.address as u64, tables, scale);
                // SAFETY: the kernel takes these arguments, and the plane and the array have the sizes that the route
                // stays within.
                unsafe { gpu.launch_function(function, [kernel.grid(), Reorder::THREADS], false, arguments) }?;
            }
        }
        Ok(())
    }
}

impl Drop for Reorderer {
    fn drop(&mut self) {
        // A kernel must not be unloaded while it runs. An error here has no one left to go to.
        let _ = self.device.synchronize();
    }
}

fn upload(gpu: &Gpu, route: &Route) -> Result<OnGpu> {
    let upload = |words: &[u32]| {
        let mut table = gpu.zeros(words.len())?;
        gpu.stream.memcpy_htod(words, &mut table)?;
        gpu.synchronize().map(|()| table)
    };
    let phases = (!route.phases().is_empty()).then(|| upload(cast_slice(route.phases()))).transpose()?;
    Ok(OnGpu { tables: [Some(upload(route.places())?), phases], ..OnGpu::default() })
}

/// A kernel that strayed would end the caller's CUDA context too, so the driver is asked about both ends.
fn require_on_gpu(gpu: &Gpu, array: Memory) -> Result<()> {
    gpu.stream.context().bind_to_thread()?;
    let reaches = |address: usize| {
        let (mut seen, attribute) = (0u64, sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER);
        // SAFETY: this attribute is one device pointer, and any address may be asked about.
        unsafe { sys::cuPointerGetAttribute((&raw mut seen).cast(), attribute, address as u64) }.result().is_ok()
    };
    let valid = reaches(array.address) && reaches(array.address + array.bytes - 1);
    Error::require(valid, "the address of an array", format_args!("{:#x}", array.address), "in this GPU's memory")
}
