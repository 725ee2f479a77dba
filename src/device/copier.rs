//! Copying a buffer with a chosen width and policies.

use super::{Buffer, Device, texture::Texture};
use crate::{Error, Result};
use cudarc::driver::CudaFunction;
use kernels::cuda::{CopyArguments, CopyKernel, Element, Load, Store};
use rayon::prelude::*;

/// The words that are uploaded or compared at a time.
const PIECE: usize = 1 << 22;

/// Two buffers on a GPU, the first full of noise, and kernels that copy one to the other.
pub struct Copier {
    /// The last kernel that ran. Dropping its texture waits for it, so this comes before the buffers.
    kernel: Option<(CopyKernel, CudaFunction, Option<Texture>)>,
    device: Device,
    from: Buffer,
    to: Buffer,
    words: usize,
}

fn noise(index: usize) -> u32 {
    rand_philox::splitmix64(index as u64) as u32
}

impl Copier {
    /// Each buffer has `bytes` bytes, rounded up to 32 KiB.
    pub fn new(device: &Device, bytes: usize) -> Result<Self> {
        device.require_gpu("a copy with chosen policies")?;
        Error::require((1..=1 << 40).contains(&bytes), "the size of a copy", bytes, "from 1 byte to 1 TiB")?;
        let words = bytes.next_multiple_of(32 << 10) / 4;
        device.require_memory(8 * words * device.ranks().size())?;
        let (mut from, mut staging) = (Buffer::zeros(device, words)?, Vec::new());
        for first in (0..words).step_by(PIECE) {
            let fill =
                |piece: &mut [u32]| piece.par_iter_mut().enumerate().for_each(|(i, word)| *word = noise(first + i));
            from.write(first..words.min(first + PIECE), &mut staging, fill)?;
        }
        Ok(Self { kernel: None, device: device.clone(), from, to: Buffer::zeros(device, words)?, words })
    }

    /// The size of each buffer. A copy moves twice this.
    pub fn bytes(&self) -> usize {
        4 * self.words
    }

    /// Queues one copy.
    pub fn run(&mut self, element: Element, load: Load, store: Store) -> Result<()> {
        let (gpu, kernel) =
            (self.device.require_gpu("a copy with chosen policies")?, CopyKernel { element, load, store });
        Error::require(Element::ALL.contains(&element), "the element", element, "one of `Element::ALL`")?;
        let (_, function, texture) = match &mut self.kernel {
            Some(last) if last.0 == kernel => last,
            other => {
                load.require(gpu.card.architecture)?;
                store.require(gpu.card.architecture)?;
                let texture = (load == Load::Texture).then(|| self.from.new_texture(element.bytes)).transpose()?;
                gpu.synchronize()?;
                other.insert((kernel, gpu.load(&kernel.source())?.load_function(CopyKernel::NAME)?, texture))
            }
        };
        let texture = texture.as_ref().map_or(0, |texture| texture.handle);
        let arguments = CopyArguments { from: self.from.address(), texture, to: self.to.address() };
        let grid = (4 * self.words / kernel.block_bytes()) as u32;
        // SAFETY: the kernel takes these arguments, and the grid covers each buffer exactly.
        unsafe { gpu.launch_function(function, [grid, CopyKernel::THREADS], false, arguments) }
    }

    /// Clears the second buffer, copies once, and tells whether every word arrived.
    pub fn verify(&mut self, element: Element, load: Load, store: Store) -> Result<bool> {
        self.to.clear()?;
        self.run(element, load, store)?;
        let mut staging = Vec::new();
        for first in (0..self.words).step_by(PIECE) {
            let piece = self.to.read(first..self.words.min(first + PIECE), &mut staging)?;
            if piece.par_iter().enumerate().any(|(i, &word)| word != noise(first + i)) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Drop for Copier {
    fn drop(&mut self) {
        // The kernel must not be unloaded while it runs. An error here has no one left to go to.
        let _ = self.device.synchronize();
    }
}
