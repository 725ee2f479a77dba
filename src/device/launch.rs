//! Running a kernel on fields: the one gate that checks that they fit, on every device.

use super::{
    Backend, Buffer, Chain, Device, Scalars,
    gpu::Gpu,
    halos::Exchange,
    prepare::{Key, Prepared, Role},
};
use crate::{Error, Field, Result, Sites};
use field_formats::lane::Precision;
use kernels::{
    Kernel, ProgramError, Signature, Usage, cpu,
    cuda::{self, Arguments},
};
use rayon::ThreadPool;

/// One run of a kernel.
///
/// The sites and the precision are those of the first output, or without outputs of the first input, unless set.
#[must_use]
pub struct Launch<'a> {
    kernel: Kernel,
    constants: &'a [f64],
    scalars: Option<&'a Scalars>,
    sites: Option<Sites>,
    precision: Option<Precision>,
    seed: [u32; 3],
    backward: bool,
    joined: bool,
    chain: Option<&'a Chain>,
}

/// What a launch that has passed its checks runs on.
struct Work<'a, 'f> {
    prepared: &'a Prepared,
    sites: Sites,
    inputs: &'a [&'a Field],
    outputs: &'a mut [&'f mut Field],
    /// For the stochastic rounding of each output.
    keys: Vec<u32>,
    exchange: Option<Exchange<'a>>,
}

impl<'a> Launch<'a> {
    /// A launch with no constants and no scalars.
    pub fn new(kernel: Kernel) -> Self {
        Self {
            kernel,
            constants: &[],
            scalars: None,
            sites: None,
            precision: None,
            seed: [0; 3],
            backward: false,
            joined: false,
            chain: None,
        }
    }

    /// The numbers that the program reads as constants.
    pub fn constants(self, constants: &'a [f64]) -> Self {
        Self { constants, ..self }
    }

    /// The table that the program reads and reduces into, and that says which columns rest.
    pub fn scalars(self, scalars: impl Into<Option<&'a Scalars>>) -> Self {
        Self { scalars: scalars.into(), ..self }
    }

    /// The sites to compute. Outputs keep their values elsewhere.
    pub fn sites(self, sites: Sites) -> Self {
        Self { sites: Some(sites), ..self }
    }

    /// The precision to compute in.
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision: Some(precision), ..self }
    }

    /// What the program's random numbers are drawn from. Launches with another `sequence` get other numbers.
    pub fn seed(self, seed: u64, sequence: u32) -> Self {
        Self { seed: [seed as u32, (seed >> 32) as u32, sequence], ..self }
    }

    /// Lets a GPU sweep the lattice backward, and so start on what the kernel before left in L2. No result changes.
    pub fn backward(self, backward: bool) -> Self {
        Self { backward, ..self }
    }

    /// Shows the program each input as one column, of [`Kind::Joined`](crate::Kind::Joined).
    pub fn joined(self) -> Self {
        Self { joined: true, ..self }
    }

    pub(crate) fn chain(self, chain: Option<&'a Chain>) -> Self {
        Self { chain, ..self }
    }

    /// Queues the kernel, compiling it first if this device has not met it with such fields.
    pub fn run(self, inputs: &[&Field], outputs: &mut [&mut Field]) -> Result<()> {
        let fields = || outputs.iter().map(|field| &**field).chain(inputs.iter().copied());
        let first = fields().next().ok_or_else(|| self.problem("is given no fields".into()))?;
        let (device, sites) = (first.device().clone(), self.sites.unwrap_or(first.sites()));
        let signature = Signature {
            part: first.part(),
            precision: self.kernel.precision(self.precision.unwrap_or(first.format().precision())),
            inputs: inputs
                .iter()
                .map(|field| if self.joined { field.shape().joined() } else { field.shape() })
                .collect(),
            outputs: outputs.iter().map(|field| field.shape()).collect(),
        };
        let columns = signature.columns();
        for (index, (field, shape)) in fields().zip(signature.outputs.iter().chain(&signature.inputs)).enumerate() {
            field.require_beside(first)?;
            if shape.columns != columns && (shape.columns != 1 || index < outputs.len()) {
                return Err(Error::BatchMismatch(shape.columns, columns));
            }
        }

        let role = self
            .chain
            .map_or(Role::Alone, |chain| chain.leader.take().map_or(Role::Leading, |key| Role::Following(key.into())));
        let key = Key { kernel: self.kernel.clone(), signature, role };
        if let (Some(chain), Role::Leading) = (self.chain, &key.role) {
            chain.leader.replace(Some(key.clone()));
        }
        let Some(prepared) = device.prepare(&key)? else { return Ok(()) };
        let usage = &prepared.recording.usage;
        self.check_numbers(usage, &device, columns)?;
        for &parity in sites.parities() {
            outputs.iter().try_for_each(|field| field.require_parity(parity))?;
            for (field, access) in inputs.iter().zip(&usage.inputs) {
                let needed = [access.same_parity.then_some(parity), access.other_parity.then_some(parity.other())];
                needed.into_iter().flatten().try_for_each(|parity| field.require_parity(parity))?;
            }
        }

        if let Some(scalars) = self.scalars {
            scalars.count_traffic(&prepared.recording, sites);
        }
        let exchange = (!usage.halos.is_empty()).then(|| Exchange::new(&device, usage, sites, inputs)).transpose()?;
        let keys: Vec<u32> = outputs.iter_mut().map(|field| field.next_key()).collect();
        let work = Work { prepared: &prepared, sites, inputs, outputs, keys, exchange };
        match &device.0.backend {
            // SAFETY: the kernel was generated from these fields' shapes, and the checks above show that they and the
            // scalars hold every parity, column and slot that it touches. Outputs are borrowed mutably, so no input
            // is also written.
            Backend::Gpu(gpu) => unsafe { self.run_on_gpu(&device, gpu, work) },
            Backend::Cpu(pool) => self.run_on_cpu(pool, work),
        }?;
        let incomplete = self.scalars.filter(|_| key.signature.is_shared() && !usage.reductions.is_empty());
        incomplete.map_or(Ok(()), |scalars| scalars.complete(&self.kernel, usage, key.signature.part))
    }

    fn run_on_cpu(&self, pool: &ThreadPool, work: Work) -> Result<()> {
        let Work { prepared: Prepared { recording, .. }, sites, inputs, outputs, keys, exchange } = work;
        let mut scalars = self.scalars.map(Scalars::buffer);
        let mut run = |pass: Option<cpu::Pass>| {
            let operands = cpu::Operands {
                sites,
                pass,
                inputs: inputs.iter().map(|field| field.buffers().map(|b| b.map_or(&[][..], Buffer::host))).collect(),
                outputs: outputs
                    .iter_mut()
                    .map(|field| field.buffers_mut().map(|b| b.map_or(&mut [][..], Buffer::host_mut)))
                    .collect(),
                constants: self.constants,
                keys: &keys,
                seed: self.seed,
                scalars: scalars.as_mut().map_or(&mut [], |buffer| bytemuck::cast_slice_mut(buffer.host_mut())),
            };
            let kernel = &self.kernel;
            pool.install(|| cpu::run(kernel, recording.signature(), &recording.usage, operands));
        };
        let Some(exchange) = exchange else {
            run(None);
            return Ok(());
        };
        exchange.on_cpu(pool, |pass| run(Some(pass)))
    }

    /// # Safety
    /// The fields and the scalars must hold all that the kernel touches.
    unsafe fn run_on_gpu(&self, device: &Device, gpu: &Gpu, work: Work) -> Result<()> {
        let Work { prepared, sites, inputs, outputs, keys, exchange } = work;
        let mut arguments = Arguments {
            scalars: self.scalars.map_or(0, |scalars| scalars.buffer().address()),
            slots: self.scalars.map_or(0, |scalars| scalars.slots as u32),
            first_parity: sites.parities()[0] as u32,
            parities: sites.parities().len() as u32,
            origin: prepared.recording.signature().part.origin.map(|at| at as u32),
            seed: self.seed,
            backward: self.backward.into(),
            ..Arguments::default()
        };
        let in_order = inputs.iter().copied().chain(outputs.iter().map(|field| &**field));
        for (addresses, field) in arguments.fields.iter_mut().zip(in_order) {
            *addresses = field.buffers().map(|buffer| buffer.map_or(0, Buffer::address));
        }
        for &input in prepared.compiled.iter().flat_map(|compiled| &compiled.textures) {
            let texel_bytes = 4 * cuda::interleave(inputs[input].shape()).vector_words;
            for (handle, buffer) in arguments.textures[input].iter_mut().zip(inputs[input].buffers()) {
                *handle = buffer.map_or(Ok(0), |buffer| buffer.texture(texel_bytes))?;
            }
        }
        arguments.keys[..keys.len()].copy_from_slice(&keys);
        arguments.constants.iter_mut().zip(self.constants).for_each(|(to, &from)| *to = from);

        // SAFETY: the caller vouches for the arguments, and the maker of a chain for those that it has held.
        unsafe {
            if let Some(chain) = self.chain {
                let stages = [chain.arguments.replace(arguments), arguments];
                return prepared.chain.as_ref().map_or(Ok(()), |both| gpu.launch_chain(both, stages));
            }
            let mut compiled = prepared.compiled.as_ref().ok_or(Error::DeviceMismatch)?;
            if let Some(tuned) = prepared.tuned.as_ref().filter(|_| device.is_tuning()) {
                if tuned.get().is_none() {
                    drop(tuned.set(device.off_the_clock(|| gpu.tune(prepared, arguments))?));
                }
                compiled = tuned.wait();
            }
            match exchange {
                Some(exchange) => exchange.on_gpu(gpu, compiled, arguments),
                None => gpu.launch(compiled, arguments),
            }
        }
    }

    fn check_numbers(&self, usage: &Usage, device: &Device, columns: usize) -> Result<()> {
        let (constants, slots) = (self.constants.len(), self.scalars.map_or(0, |scalars| scalars.slots));
        match self.scalars {
            Some(scalars) if scalars.device != *device => Err(Error::DeviceMismatch),
            Some(scalars) if scalars.columns != columns => Err(Error::BatchMismatch(scalars.columns, columns)),
            _ if usage.slots > slots => Err(self.problem(format!("needs {} slots, and has {slots}", usage.slots))),
            _ if usage.constants > constants => {
                Err(self.problem(format!("needs {} constants, and has {constants}", usage.constants)))
            }
            _ => Ok(()),
        }
    }

    fn problem(&self, problem: String) -> Error {
        ProgramError { kernel: self.kernel.name(), problem }.into()
    }
}
