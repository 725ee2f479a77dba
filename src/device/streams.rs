//! Ordering a GPU's work against a stream of the caller's.

use super::{Backend, Device, gpu::Gpu};
use crate::Result;
use cudarc::driver::{result, sys};

/// The value of a `cudaStream_t` or a `CUstream` in a GPU's primary context, which is the one that the CUDA runtime
/// uses. Zero is the legacy default stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream(pub usize);

impl Device {
    /// The number of the GPU, and the stream that all its work is queued on.
    pub fn cuda(&self) -> Option<(usize, Stream)> {
        let Backend::Gpu(gpu) = &self.0.backend else { return None };
        Some((gpu.stream.context().ordinal(), gpu.own_stream()))
    }

    /// Makes what is queued on `later` from now on wait for what has been queued on `earlier`. The host does not wait.
    ///
    /// # Safety
    /// Both must be live streams of this GPU.
    pub unsafe fn order_streams(&self, earlier: Stream, later: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the streams.
        unsafe { self.require_gpu("a CUDA stream")?.order_streams(earlier, later) }
    }
}

impl Gpu {
    pub(super) fn own_stream(&self) -> Stream {
        Stream(self.stream.cu_stream().expose_provenance())
    }

    /// # Safety
    /// As for [`Device::order_streams`].
    pub(super) unsafe fn order_streams(&self, earlier: Stream, later: Stream) -> Result<()> {
        if earlier == later {
            return Ok(());
        }
        // This also makes the context current, which is what a default stream belongs to.
        let event = self.stream.context().new_event(None)?;
        let [earlier, later] = [earlier, later].map(|stream| std::ptr::with_exposed_provenance_mut(stream.0));
        // SAFETY: the caller vouches for the streams. CUDA keeps a destroyed event until it has happened.
        unsafe {
            result::event::record(event.cu_event(), earlier)?;
            Ok(result::stream::wait_event(later, event.cu_event(), sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT)?)
        }
    }
}
