//! Texture objects over buffers.

use crate::{Error, Result};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, sys};
use std::{ptr::null, sync::Arc};

/// A buffer read as a line of integer texels.
pub struct Texture {
    pub handle: sys::CUtexObject,
    stream: Arc<CudaStream>,
}

/// What a card asks of a texture's memory.
#[derive(Clone, Copy)]
struct Limits {
    alignment: u64,
    texels: usize,
}

impl Limits {
    /// Beyond these limits a fetch returns zeros or the wrong texel, and no error.
    fn require(self, address: u64, texels: usize) -> Result<()> {
        let problem = match () {
            _ if !address.is_multiple_of(self.alignment) => format!("is not aligned to {} bytes", self.alignment),
            _ if texels > self.texels => format!("has {texels} texels, and this card allows {}", self.texels),
            _ => return Ok(()),
        };
        Err(Error::Texture(problem))
    }
}

impl Texture {
    /// The buffer must outlive every kernel that fetches from this.
    pub fn new(buffer: &CudaSlice<u32>, texel_bytes: usize) -> Result<Self> {
        use sys::CUarray_format::*;
        let (format, channels) = match texel_bytes {
            1 => (CU_AD_FORMAT_UNSIGNED_INT8, 1),
            2 => (CU_AD_FORMAT_UNSIGNED_INT16, 1),
            _ => (CU_AD_FORMAT_UNSIGNED_INT32, texel_bytes as u32 / 4),
        };
        let (stream, context) = (buffer.stream().clone(), buffer.context());
        let (address, bytes) = (buffer.device_ptr(&stream).0, buffer.num_bytes());
        context.bind_to_thread()?;
        let alignment = context.attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)? as u64;
        let mut texels = 0;
        // SAFETY: this writes one integer.
        unsafe { sys::cuDeviceGetTexture1DLinearMaxWidth(&mut texels, format, channels, context.cu_device()) }
            .result()?;
        Limits { alignment, texels }.require(address, bytes / texel_bytes)?;

        let mut handle = 0;
        // SAFETY: all zeros is a valid value of both descriptions, which the driver copies, and the range is the buffer.
        unsafe {
            let (mut memory, mut access): (sys::CUDA_RESOURCE_DESC, sys::CUDA_TEXTURE_DESC) = std::mem::zeroed();
            memory.resType = sys::CUresourcetype::CU_RESOURCE_TYPE_LINEAR;
            let linear = &mut memory.res.linear;
            (linear.devPtr, linear.format, linear.numChannels, linear.sizeInBytes) = (address, format, channels, bytes);
            access.flags = sys::CU_TRSF_READ_AS_INTEGER;
            sys::cuTexObjectCreate(&mut handle, &memory, &access, null()).result()?;
        }
        Ok(Self { handle, stream })
    }
}

impl Drop for Texture {
    fn drop(&mut self) {
        if self.stream.synchronize().is_ok() {
            // SAFETY: the handle is ours, and the kernels that used it are done.
            unsafe { sys::cuTexObjectDestroy(self.handle) };
        }
    }
}

#[test]
fn misaligned_and_oversized_bindings_are_refused() {
    let limits = Limits { alignment: 512, texels: 1 << 28 };
    assert!(limits.require(1024, 1 << 28).is_ok());
    assert!(limits.require(1024 + 256, 1).unwrap_err().to_string().contains("aligned to 512"));
    assert!(limits.require(1024, (1 << 28) + 1).unwrap_err().to_string().contains("allows 268435456"));
}
