//! Borrowing the memory of NumPy, CuPy and PyTorch arrays, all through DLPack. `_arrays.py` converts and makes them.

use crate::{arguments::wrong, error::raise, shape::tuple};
use dlpark::{
    DlpackFlags,
    ffi::{DLDataType, DLDevice, DLDeviceType},
    python::{DlpackStream, ImportedDlpack, StreamArg, consumer::stream, from_dlpack},
};
use pyo3::{
    call::PyCallArgs,
    intern,
    prelude::*,
    sync::PyOnceLock,
    types::{PyCapsule, PyString},
};
use quarkstream::{
    Complex64, Device,
    device::Stream,
    field_formats::memory,
    foreign::{Array, ArrayMut, Location},
};
use std::{ffi::c_void, ptr};

fn helper<'py>(name: &Bound<'py, PyString>, arguments: impl PyCallArgs<'py>) -> PyResult<Bound<'py, PyAny>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let py = name.py();
    MODULE
        .get_or_try_init(py, || py.import("quarkstream._arrays").map(Bound::unbind))?
        .bind(py)
        .call_method1(name, arguments)
}

/// A C-contiguous array of complex128 that a device can reach. What its owner has queued comes before the device's next
/// work. Use it only within [`run_on`](crate::call::run_on), which waits for that work to end.
pub struct Borrowed<'py> {
    pub object: Bound<'py, PyAny>,
    pub shape: Vec<usize>,
    address: *mut u8,
    location: Location,
    /// Keeps the memory alive.
    tensor: ImportedDlpack,
}

impl<'py> Borrowed<'py> {
    /// Any array, copied where it is if its layout or its type is another.
    pub fn input(array: &Bound<'py, PyAny>, device: &Device) -> PyResult<Self> {
        Self::exactly(helper(intern!(array.py(), "prepared"), (array,))?, device)
    }

    /// A new array, of a library that is named, and for CuPy and PyTorch on the device.
    pub fn empty(py: Python<'py>, library: &str, shape: &[usize], device: &Device) -> PyResult<Self> {
        let gpu = device.cuda().filter(|_| library != "numpy").map(|(ordinal, _)| ordinal);
        if gpu.is_none() {
            memory::require(bytes(shape)).map_err(raise)?;
        }
        Self::exactly(helper(intern!(py, "empty"), (library, shape, gpu))?, device)
    }

    /// Room for a result: the caller's array `out`, or a new one in this one's library and memory.
    pub fn result(&self, out: Option<Bound<'py, PyAny>>, shape: &[usize], device: &Device) -> PyResult<Self> {
        if out.is_none() && self.location == Location::Host {
            memory::require(bytes(shape)).map_err(raise)?;
        }
        let new = || helper(intern!(self.object.py(), "empty_like"), (&self.object, shape));
        let result = Self::exactly(out.map_or_else(new, Ok)?, device)?;
        match () {
            _ if result.tensor.flags().contains(DlpackFlags::READ_ONLY) => Err(wrong("out is read-only")),
            _ if result.shape == shape => Ok(result),
            _ => Err(wrong(format!("out has the shape {}, where {} is needed", tuple(&result.shape), tuple(shape)))),
        }
    }

    /// This array with the values of another of its shape.
    pub fn filled(self, values: &Self, device: &Device) -> PyResult<Self> {
        helper(intern!(self.object.py(), "copy"), (&self.object, &values.object))?;
        // Borrowing it again puts that copy before the device's work.
        Self::exactly(self.object, device)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let end = |array: &Self| array.address.wrapping_add(bytes(&array.shape));
        self.address < end(other) && other.address < end(self)
    }

    fn exactly(object: Bound<'py, PyAny>, device: &Device) -> PyResult<Self> {
        let cuda = device.cuda();
        let exported = helper(intern!(object.py(), "exported"), (&object, cuda.map(|(_, stream)| stream.0)))?;
        let consumer = Consumer(device);
        let stream = (!exported.is_instance_of::<PyCapsule>()).then_some(&consumer as &dyn DlpackStream);
        let tensor = from_dlpack(exported.as_borrowed(), stream, None)?;
        let view = tensor.validate().map_err(wrong)?;
        let (place, number) = (view.device().device_type, view.device().device_id);
        let location = match (place, cuda) {
            (DLDeviceType::CPU | DLDeviceType::CUDAHOST, _) => Location::Host,
            (DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED, Some((ordinal, stream))) if ordinal as i32 == number => {
                Location::Gpu(stream)
            }
            _ => return Err(wrong(format!("the array is on GPU {number}, but the fields are on {device}"))),
        };
        if view.dtype() != DLDataType::C128 || !view.strides().is_none_or(|strides| is_dense(view.shape(), strides)) {
            return Err(wrong("out must be C-contiguous, and of the type complex128"));
        }
        let shape = view.shape().iter().map(|&extent| extent as usize).collect();
        let address = view.data_ptr().cast::<u8>().cast_mut().wrapping_add(view.byte_offset() as usize);
        Ok(Self { object, shape, address, location, tensor })
    }

    pub fn read(&self) -> [Array<'_>; 1] {
        // SAFETY: the tensor owns that many dense bytes there while it lives, and the stream is the device's own. As
        // with NumPy's own functions, it is the user's part not to change an array from another thread meanwhile.
        [unsafe { Array::from_raw(self.address, bytes(&self.shape), self.location) }]
    }

    /// For an array from [`Self::empty`] or [`Self::result`].
    pub fn write(&mut self) -> [ArrayMut<'_>; 1] {
        assert!(!self.tensor.flags().contains(DlpackFlags::READ_ONLY));
        // SAFETY: as above, and its owner lets it be written. The library allows it to overlap an input.
        [unsafe { ArrayMut::from_raw(self.address, bytes(&self.shape), self.location) }]
    }
}

/// The stream of a device, for a producer that tells its own through DLPack's C interface.
struct Consumer<'a>(&'a Device);

// SAFETY: the stream lives as long as the device.
unsafe impl DlpackStream for Consumer<'_> {
    fn as_python_arg(&self, _: Python, _: DLDevice) -> PyResult<StreamArg> {
        Ok(self.0.cuda().map_or_else(stream::none, |(_, own)| stream::cuda(ptr::with_exposed_provenance_mut(own.0))))
    }

    unsafe fn wait_for_producer(&self, place: DLDevice, producer: *mut c_void) -> PyResult<bool> {
        // An array that is elsewhere is refused afterwards.
        if let Some((_, own)) = self.0.cuda().filter(|&(ordinal, _)| ordinal as i32 == place.device_id) {
            // SAFETY: the caller vouches for the producer's stream, which is on this GPU.
            unsafe { self.0.order_streams(Stream(producer.expose_provenance()), own) }.map_err(raise)?;
        }
        Ok(true)
    }
}

fn bytes(shape: &[usize]) -> usize {
    shape.iter().fold(size_of::<Complex64>(), |bytes, &extent| bytes.saturating_mul(extent))
}

/// Whether it is C-contiguous. An axis of length 1 may have any stride.
fn is_dense(shape: &[i64], strides: &[i64]) -> bool {
    if shape.contains(&0) {
        return true;
    }
    let mut axes = shape.iter().zip(strides).rev().filter(|&(&extent, _)| extent > 1);
    axes.try_fold(1, |dense, (extent, &stride)| (stride == dense).then(|| dense * extent)).is_some()
}
