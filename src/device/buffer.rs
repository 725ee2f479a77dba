//! Words in a device's memory.

use super::{Backend, Device, texture::Texture};
use crate::{Error, Result};
use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use cudarc::driver::{CudaSlice, DevicePtr};
use field_formats::memory;
use rayon::prelude::*;
use std::{ops::Range, sync::OnceLock};

/// A cache line, so that no SIMD vector straddles two.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Line([u32; 16]);

pub enum Buffer {
    Host {
        lines: Vec<Line>,
        words: usize,
    },
    /// The texture is made when a kernel first fetches from the buffer.
    Gpu(OnceLock<Texture>, CudaSlice<u32>),
}

impl Buffer {
    pub fn zeros(device: &Device, words: usize) -> Result<Self> {
        if !device.is_gpu() && device.ranks().size() > 1 {
            device.ranks().require_memory::<Error>(words.saturating_mul(4))?;
        }
        device.ranks().agree(match &device.0.backend {
            Backend::Cpu(pool) => pool.install(|| Ok(Self::Host { lines: memory::zeroed(words.div_ceil(16))?, words })),
            Backend::Gpu(gpu) => gpu.zeros(words).map(|words| Self::Gpu(OnceLock::new(), words)),
        })
    }

    /// The words of a buffer on the host; none for one on a GPU.
    pub fn host(&self) -> &[u32] {
        match self {
            Self::Host { lines, words } => &cast_slice(lines)[..*words],
            Self::Gpu(..) => &[],
        }
    }

    /// See [`Self::host`].
    pub fn host_mut(&mut self) -> &mut [u32] {
        match self {
            Self::Host { lines, words } => &mut cast_slice_mut(lines)[..*words],
            Self::Gpu(..) => &mut [],
        }
    }

    /// The address of a buffer on a GPU; null for one on the host.
    pub fn address(&self) -> u64 {
        match self {
            Self::Host { .. } => 0,
            Self::Gpu(_, slice) => slice.device_ptr(slice.stream()).0,
        }
    }

    pub(super) fn new_texture(&self, texel_bytes: usize) -> Result<Texture> {
        match self {
            Self::Host { .. } => Err(Error::DeviceMismatch),
            Self::Gpu(_, slice) => Texture::new(slice, texel_bytes),
        }
    }

    /// The handle of the buffer's texture. Every call must name the same size of texel.
    pub(super) fn texture(&self, texel_bytes: usize) -> Result<u64> {
        let Self::Gpu(texture, _) = self else { return Err(Error::DeviceMismatch) };
        if texture.get().is_none() {
            drop(texture.set(self.new_texture(texel_bytes)?));
        }
        Ok(texture.wait().handle)
    }

    /// Makes every word zero.
    pub fn clear(&mut self) -> Result<()> {
        match self {
            Self::Host { .. } => self.host_mut().fill(0),
            Self::Gpu(_, slice) => slice.stream().clone().memset_zeros(slice)?,
        }
        Ok(())
    }

    /// Lets `fill` overwrite a range. For a GPU it works in `staging`, which repeated calls should share.
    pub fn write(&mut self, range: Range<usize>, staging: &mut Vec<u32>, fill: impl FnOnce(&mut [u32])) -> Result<()> {
        match self {
            Self::Host { .. } => fill(&mut self.host_mut()[range]),
            Self::Gpu(_, slice) => {
                fill(resize(staging, range.len())?);
                slice.stream().clone().memcpy_htod(&staging[..], &mut slice.slice_mut(range))?;
            }
        }
        Ok(())
    }

    /// A range of words, once all queued work is done. For a GPU they are in `staging`.
    pub fn read<'a>(&'a self, range: Range<usize>, staging: &'a mut Vec<u32>) -> Result<&'a [u32]> {
        match self {
            Self::Host { .. } => Ok(&self.host()[range]),
            Self::Gpu(_, slice) => {
                let words = resize(staging, range.len())?;
                slice.stream().memcpy_dtoh(&slice.slice(range), words)?;
                slice.stream().synchronize()?;
                Ok(words)
            }
        }
    }

    /// Copies some words of a buffer on the same device, to those from `first` on.
    pub fn copy_range(&mut self, first: usize, other: &Self, range: Range<usize>) -> Result<()> {
        let target = first..first + range.len();
        match (self, other) {
            (Self::Gpu(_, to), Self::Gpu(_, from)) => {
                from.stream().memcpy_dtod(&from.slice(range), &mut to.slice_mut(target))?
            }
            (to, from) => to.host_mut()[target].copy_from_slice(&from.host()[range]),
        }
        Ok(())
    }

    /// Copies a buffer of the same size on the same device, as fast as that device can.
    pub fn copy_from(&mut self, other: &Self, device: &Device) -> Result<()> {
        match (self, other, &device.0.backend) {
            (Self::Gpu(_, to), Self::Gpu(_, from), _) => Ok(from.stream().memcpy_dtod(from, to)?),
            (Self::Host { lines: to, .. }, Self::Host { lines: from, .. }, Backend::Cpu(pool)) => {
                let piece = to.len().div_ceil(pool.current_num_threads());
                let pieces = to.par_chunks_mut(piece).zip(from.par_chunks(piece));
                pool.install(|| pieces.for_each(|(to, from)| to.copy_from_slice(from)));
                Ok(())
            }
            _ => Err(Error::DeviceMismatch),
        }
    }
}

fn resize(staging: &mut Vec<u32>, words: usize) -> Result<&mut [u32]> {
    if staging.len() != words {
        *staging = memory::zeroed(words)?;
    }
    Ok(staging)
}
