//! The caller's memory, on the host or on a GPU.

use crate::{
    Device, Error, Result,
    device::{Buffer, Stream},
};
use bytemuck::Pod;
use std::{marker::PhantomData, ptr, slice};

/// Where an array is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// In the host's memory. A call has finished with it when it returns.
    Host,
    /// In the GPU's memory. A call uses it after the work that is on this stream already, and before what comes later.
    Gpu(Stream),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Memory {
    pub address: usize,
    pub bytes: usize,
    pub location: Location,
}

impl Memory {
    /// # Safety
    /// It must be host memory that nothing writes while the slice lives.
    pub unsafe fn host<'a>(self) -> &'a [u8] {
        // SAFETY: the caller vouches for it.
        unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(self.address), self.bytes) }
    }

    /// # Safety
    /// It must be host memory that may be written, and that nothing else touches while the slice lives.
    pub unsafe fn host_mut<'a>(self) -> &'a mut [u8] {
        // SAFETY: the caller vouches for it.
        unsafe { slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(self.address), self.bytes) }
    }

    /// Cuts arrays into pieces of `bytes` bytes, which hold reals of `real_bytes` bytes.
    pub fn cut(arrays: impl Iterator<Item = Self>, bytes: usize, real_bytes: usize) -> Result<Vec<Self>> {
        /// More than any field has, and few enough to list.
        const MOST: usize = 1 << 24;
        let mut pieces = Vec::new();
        for array in arrays {
            let Self { address, bytes: given, .. } = array;
            let valid = address != 0 && address.is_multiple_of(real_bytes) && address.checked_add(given).is_some();
            let requirement = "one that is not null, and aligned as its reals are";
            Error::require(valid, "the address of an array", format_args!("{address:#x}"), requirement)?;
            if given == 0 || !given.is_multiple_of(bytes) || pieces.len() + given / bytes > MOST {
                return Err(Error::ArraySize { given, piece: bytes });
            }
            pieces.extend((address..address + given).step_by(bytes).map(|address| Self { address, bytes, ..array }));
        }
        Ok(pieces)
    }
}

/// Memory that a call reads. Its [`Order`](crate::Order) says what it holds.
#[derive(Clone, Copy, Debug)]
pub struct Array<'a>(pub(super) Memory, PhantomData<&'a [u8]>);

/// Memory that a call writes.
#[derive(Debug)]
pub struct ArrayMut<'a>(pub(super) Memory, PhantomData<&'a mut [u8]>);

impl<'a> Array<'a> {
    /// A slice of reals, of complex numbers or of anything made of them.
    pub fn new<T: Pod>(values: &'a [T]) -> Self {
        // SAFETY: the slice stays borrowed.
        unsafe { Self::from_raw(values.as_ptr().cast(), size_of_val(values), Location::Host) }
    }

    /// Memory that Rust does not own. A null address is refused when the array is used.
    ///
    /// # Safety
    /// The bytes must be initialised, and nothing else may write or free them while a call uses them, as [`Location`]
    /// says. A stream must be a live one of the device that is called. An input may share memory with an output of the
    /// same call, since all inputs are read first.
    pub unsafe fn from_raw(address: *const u8, bytes: usize, location: Location) -> Self {
        Self(Memory { address: address.expose_provenance(), bytes, location }, PhantomData)
    }
}

impl<'a> ArrayMut<'a> {
    /// See [`Array::new`].
    pub fn new<T: Pod>(values: &'a mut [T]) -> Self {
        // SAFETY: the slice stays borrowed, and any bytes are a `T`.
        unsafe { Self::from_raw(values.as_mut_ptr().cast(), size_of_val(values), Location::Host) }
    }

    /// # Safety
    /// As for [`Array::from_raw`]. The bytes must also be writable, and nothing else may read them meanwhile.
    pub unsafe fn from_raw(address: *mut u8, bytes: usize, location: Location) -> Self {
        Self(Memory { address: address.expose_provenance(), bytes, location }, PhantomData)
    }
}

/// Zeroed bytes in a GPU's memory, for a result that stays there. They are used and freed in the order of the device's
/// [own stream](Device::cuda).
pub struct DeviceArray(Buffer, Memory);

impl DeviceArray {
    /// Fails on the CPU. Every rank must call it.
    pub fn zeros(device: &Device, bytes: usize) -> Result<Self> {
        let (_, stream) = device.cuda().ok_or_else(|| Error::NoGpu("a device array needs a GPU".into()))?;
        let buffer = Buffer::zeros(device, bytes.div_ceil(4).max(1))?;
        let memory = Memory { address: buffer.address() as usize, bytes, location: Location::Gpu(stream) };
        Ok(Self(buffer, memory))
    }

    /// Where it starts.
    pub fn address(&self) -> u64 {
        self.0.address()
    }

    /// As an input.
    pub fn as_array(&self) -> Array<'_> {
        Array(self.1, PhantomData)
    }

    /// As an output.
    pub fn as_array_mut(&mut self) -> ArrayMut<'_> {
        ArrayMut(self.1, PhantomData)
    }
}
