//! How halos travel between GPUs.

use super::{
    lock,
    nccl::{Message, Nccl},
};
use crate::{Error, Result, ranks::Ranks};
use cudarc::driver::{CudaStream, PinnedHostSlice, result};
use std::{
    fmt,
    sync::{Arc, Mutex},
};

/// How halos travel between GPUs. Sums, and all that CPUs exchange, always go through the ranks' communicator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Transport {
    /// NCCL if every rank has a GPU of its own and it connects them, and otherwise the host.
    #[default]
    Auto,
    /// Through host memory and the communicator, which works everywhere.
    Host,
    /// From device to device.
    Nccl,
}

enum Carrier {
    Nccl(Nccl),
    /// Pinned memory for what is sent and then for what is received, once it has been needed.
    Host(Option<PinnedHostSlice<u8>>),
}

/// A transport, and a stream for it that goes before the one that computes.
pub struct Wire {
    carrier: Mutex<Carrier>,
    pub stream: Arc<CudaStream>,
}

impl Wire {
    pub fn open(beside: &CudaStream, ranks: &Ranks, transport: Transport, card_each: bool) -> Result<Self> {
        // A priority beyond a card's range is taken as its highest.
        let stream = ranks.agree(beside.context().new_stream_with_priority(-100).map_err(Error::from))?;
        let connect = || ranks.agree(Nccl::find())?.connect(ranks).map(Carrier::Nccl);
        let carrier = match transport {
            Transport::Auto if card_each => connect().unwrap_or(Carrier::Host(None)),
            Transport::Nccl if card_each => connect()?,
            Transport::Nccl => return Err(Error::Nccl("it needs a GPU for each rank, and some share one".into())),
            _ => Carrier::Host(None),
        };
        Ok(Self { carrier: Mutex::new(carrier), stream })
    }

    /// Moves pairs of a send and a receive, in order on [`Self::stream`].
    ///
    /// # Safety
    /// The messages must be memory of this GPU that nothing else writes or frees until the stream has passed them.
    pub unsafe fn exchange(&self, messages: &[[Message; 2]], ranks: &Ranks) -> Result<()> {
        self.stream.context().bind_to_thread()?;
        // SAFETY: the caller vouches for the messages.
        unsafe {
            match &mut *lock(&self.carrier) {
                _ if messages.is_empty() => Ok(()),
                Carrier::Nccl(nccl) => nccl.exchange(messages, &self.stream),
                Carrier::Host(staging) => self.through_host(messages, ranks, staging),
            }
        }
    }

    /// # Safety
    /// As for [`Self::exchange`].
    unsafe fn through_host(
        &self,
        messages: &[[Message; 2]],
        ranks: &Ranks,
        staging: &mut Option<PinnedHostSlice<u8>>,
    ) -> Result<()> {
        let needed: usize = messages.as_flattened().iter().map(|message| message.bytes).sum();
        // The last exchange may still be uploading from the staging memory.
        self.stream.synchronize()?;
        // SAFETY: each byte is written before it is read.
        let allocate = || unsafe { self.stream.context().alloc_pinned_with_flags(needed, 0) }.map_err(Error::from);
        let kept = staging.take().filter(|kept| kept.len() >= needed);
        let mut room = staging.insert(kept.map_or_else(|| ranks.agree(allocate()), Ok)?).as_mut_slice()?;

        let (mut sends, mut receives, stream) = (Vec::new(), Vec::new(), self.stream.cu_stream());
        for [send, receive] in messages {
            let (sent, received);
            (sent, room) = room.split_at_mut(send.bytes);
            (received, room) = room.split_at_mut(receive.bytes);
            // SAFETY: the caller vouches for the address, and the bytes are not read before the stream is done.
            unsafe { result::memcpy_dtoh_async(sent, send.address, stream) }?;
            sends.push((send.rank, &*sent));
            receives.push((receive.rank, received));
        }
        self.stream.synchronize()?;
        ranks.communicator().exchange(&sends, &mut receives, &mut || {})?;
        for ([_, receive], (_, received)) in messages.iter().zip(&receives) {
            // SAFETY: the caller vouches for the address, and the bytes stay as they are until the stream is done.
            unsafe { result::memcpy_htod_async(receive.address, received, stream) }?;
        }
        Ok(())
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        // The staging memory must outlast its copies. An error here has no one left to go to.
        let _ = self.stream.synchronize();
    }
}

impl fmt::Display for Wire {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if matches!(*lock(&self.carrier), Carrier::Nccl(_)) { "NCCL" } else { "the host" })
    }
}
