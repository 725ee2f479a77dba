//! Exchanging a kernel's halos while its interior is computed.

use super::{
    Buffer, Device,
    gpu::{Compiled, Gpu, launch_on},
    lock,
    nccl::Message,
};
use crate::{Error, Field, Parity, Result, Sites};
use bytemuck::{cast_slice, cast_slice_mut};
use cudarc::driver::{CudaFunction, CudaSlice, CudaStream, DevicePtr};
use kernels::{
    Usage,
    cpu::{self, Pass},
    cuda::{Arguments, Pack, PackArguments, Recording, Schedule, Shipment},
    halo::{Halo, MAX_HALOS},
};
use rayon::ThreadPool;
use std::collections::HashMap;

/// A halo's position among those of a kernel, the halo, and one of its parities.
type Address = (usize, Halo, Parity);

/// Kernels that read alike share their mailboxes.
pub type Mailboxes = HashMap<Address, Mailbox>;

pub struct Mailbox {
    /// See [`Halo::sources`].
    sources: Buffer,
    outgoing: Buffer,
    incoming: Buffer,
    /// The stamp of the field whose sites have come in.
    holds: Option<u64>,
}

/// The halos of one launch.
pub struct Exchange<'a> {
    device: &'a Device,
    halos: Vec<Delivery<'a>>,
}

struct Delivery<'a> {
    address: Address,
    mailbox: Mailbox,
    /// The field to send, unless its halo is there already. Links rarely change, and so mostly travel once.
    field: Option<&'a Buffer>,
    stamp: u64,
}

impl Mailbox {
    fn new(field: &Field, (_, halo, parity): &Address) -> Result<Self> {
        let (device, words) = (field.device(), halo.words());
        let (mut sources, list) =
            (Buffer::zeros(device, halo.slots())?, halo.sources(*parity, field.packing().order()));
        sources.write(0..list.len(), &mut Vec::new(), |words| words.copy_from_slice(&list))?;
        Ok(Self {
            sources,
            outgoing: Buffer::zeros(device, words)?,
            incoming: Buffer::zeros(device, words)?,
            holds: None,
        })
    }
}

impl<'a> Exchange<'a> {
    pub fn new(device: &'a Device, usage: &Usage, sites: Sites, inputs: &[&'a Field]) -> Result<Self> {
        let mut halos = Vec::new();
        for (index, (input, halo)) in usage.halos.iter().enumerate() {
            for parity in Parity::BOTH.into_iter().filter(|&parity| halo.is_read_on(parity, sites)) {
                let (input, address) = (inputs[*input], (index, halo.clone(), parity));
                let kept = lock(&device.0.mailboxes).remove(&address);
                let mailbox = kept.map_or_else(|| Mailbox::new(input, &address), Ok)?;
                let stale = halo.shape.kind.is_batched() || mailbox.holds != Some(input.stamp());
                let field = input.buffers()[parity as usize].filter(|_| stale);
                halos.push(Delivery { address, mailbox, field, stamp: input.stamp() });
            }
        }
        Ok(Self { device, halos })
    }

    /// For each halo and parity, something about the buffer that it arrives in.
    fn incoming<'s, T: Copy + Default>(&'s self, about: impl Fn(&'s Buffer) -> T) -> [[T; 2]; MAX_HALOS] {
        let mut all = [[T::default(); 2]; MAX_HALOS];
        for Delivery { address: (index, _, parity), mailbox, .. } in &self.halos {
            all[*index][*parity as usize] = about(&mailbox.incoming);
        }
        all
    }

    fn finish(self) {
        let keep = |Delivery { address, mailbox, stamp, .. }| (address, Mailbox { holds: Some(stamp), ..mailbox });
        lock(&self.device.0.mailboxes).extend(self.halos.into_iter().map(keep));
    }

    /// Calls `run` for the interior while the messages are under way, and then for the faces.
    pub fn on_cpu(mut self, pool: &ThreadPool, mut run: impl FnMut(Pass)) -> Result<()> {
        let (mut sends, mut receives) = (Vec::new(), Vec::new());
        for Delivery { address: (_, halo, _), mailbox: Mailbox { sources, outgoing, incoming, .. }, field, .. } in
            &mut self.halos
        {
            let Some(field) = field else { continue };
            pool.install(|| cpu::pack(halo, field.host(), sources.host(), outgoing.host_mut()));
            let mut room = incoming.host_mut();
            for segment in &halo.segments {
                let ([to, from], words) = (segment.partners(&halo.part), halo.words_of(&segment.slots));
                let received;
                (received, room) = room.split_at_mut(words.len());
                sends.push((to, cast_slice(&outgoing.host()[words])));
                receives.push((from, cast_slice_mut(received)));
            }
        }
        self.device.ranks().communicator().exchange(&sends, &mut receives, &mut || run(Pass::Interior))?;
        run(Pass::Faces(&self.incoming(Buffer::host)));
        self.finish();
        Ok(())
    }

    /// Queues the kernel in its two [stages](kernels::cuda::Stage). The second one's messages travel on the wire's
    /// stream while the first is computed, and its tiles follow them there.
    ///
    /// # Safety
    /// As for [`Gpu::launch`].
    pub unsafe fn on_gpu(self, gpu: &Gpu, kernel: &Compiled, arguments: Arguments) -> Result<()> {
        let (wire, staged) = gpu.wire.as_ref().zip(kernel.staged.as_ref()).ok_or(Error::DeviceMismatch)?;
        let (arguments, _partials) =
            gpu.with_partials(Arguments { halos: self.incoming(Buffer::address), ..arguments });
        // SAFETY: the caller vouches for the arguments, and the mailboxes have the sizes of the kernel's halos. The main
        // stream, which frees and reuses them, waits for the other at the end.
        let queued = (|| unsafe {
            let compute = |stage: usize, stream| {
                staged.tiles[stage].iter().try_for_each(|tiles| kernel.launch_tiles(tiles, stream, arguments))
            };
            wire.stream.join(&gpu.stream)?;
            let ahead = self.pack(&wire.stream, staged, 0)?;
            if !ahead.is_empty() {
                wire.exchange(&ahead, self.device.ranks())?;
                gpu.stream.join(&wire.stream)?;
            }
            // The packing is queued first, so that the interior does not fill the card before it.
            let others = self.pack(&wire.stream, staged, 1)?;
            compute(0, &gpu.stream)?;
            wire.exchange(&others, self.device.ranks())?;
            compute(1, &wire.stream)
        })();
        gpu.stream.join(&wire.stream)?;
        queued?;
        self.finish();
        // SAFETY: as above, and the partials are still locked.
        unsafe { gpu.launch_finish(kernel, arguments) }
    }

    /// Queues the packing for a stage, and returns its messages.
    ///
    /// # Safety
    /// The stages must be those of the kernel that has these halos.
    unsafe fn pack(&self, stream: &CudaStream, staged: &Staged, stage: usize) -> Result<Vec<[Message; 2]>> {
        let mut messages = Vec::new();
        for Delivery { address: (index, halo, _), mailbox, field, .. } in &self.halos {
            let (Some(field), (shipment, Some(blocks))) = (field, &staged.shipments[stage][*index]) else { continue };
            let [field, sources, outgoing, incoming] =
                [field, &mailbox.sources, &mailbox.outgoing, &mailbox.incoming].map(Buffer::address);
            let (count, blocks) = (blocks.len(), blocks.device_ptr(stream).0);
            let arguments = PackArguments { field, sources, halo: outgoing, blocks, count: count as u64 };
            // SAFETY: the function was generated for this halo, whose blocks these are.
            unsafe {
                launch_on(stream, &staged.packs[*index], [Pack(halo).grid(count), Pack::THREADS], false, arguments)
            }?;
            messages.extend(shipment.messages.iter().map(|([to, from], words)| {
                let message =
                    |rank, buffer| Message { rank, address: buffer + 4 * words.start as u64, bytes: 4 * words.len() };
                [message(*to, outgoing), message(*from, incoming)]
            }));
        }
        Ok(messages)
    }
}

/// A kernel's [stages](kernels::cuda::Stage) on a GPU. Lists that are empty are not there.
pub struct Staged {
    /// One for each halo.
    packs: Vec<CudaFunction>,
    /// For each stage and halo, with a copy of its blocks.
    shipments: [Vec<(Shipment, Option<CudaSlice<u32>>)>; 2],
    tiles: [Option<CudaSlice<u32>>; 2],
}

impl Staged {
    pub fn new(gpu: &Gpu, recording: &Recording, schedule: &Schedule) -> Result<Self> {
        let pack = |(_, halo): &(_, _)| Ok(gpu.load(&Pack(halo).source())?.load_function(Pack::NAME)?);
        let upload = |list: &Vec<u32>| (!list.is_empty()).then(|| gpu.stream.clone_htod(list)).transpose();
        let packs = recording.usage.halos.iter().map(pack).collect::<Result<_>>()?;
        let mut staged = Self { packs, shipments: Default::default(), tiles: Default::default() };
        for (index, stage) in recording.stages(schedule).into_iter().enumerate() {
            staged.tiles[index] = upload(&stage.tiles)?;
            for shipment in stage.shipments {
                let blocks = upload(&shipment.blocks)?;
                staged.shipments[index].push((shipment, blocks));
            }
        }
        Ok(staged)
    }
}
