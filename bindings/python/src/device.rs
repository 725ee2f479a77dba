//! Opening devices.

use crate::{
    arguments::{parse, wrong},
    call::{is_interrupted, run},
    error::raise,
};
use pyo3::prelude::*;
use quarkstream::{
    self as qs, Error,
    device::{Choice, Transport},
    ranks::Ranks,
};
use std::sync::{Mutex, PoisonError};

/// The CPU or a GPU: "auto", "cpu", "gpu" or "gpu:N". Wherever a device is asked for, its name will do.
///
/// A process opens each device once, and all who name it share it. With `threads`, this is a CPU apart from that one.
#[pyclass(frozen, eq, module = "quarkstream")]
#[derive(PartialEq)]
pub struct Device(pub qs::Device);

/// Fields work together only if their devices are clones of each other.
static SHARED: Mutex<Vec<(Choice, qs::Device)>> = Mutex::new(Vec::new());

fn shared(choice: Choice) -> qs::Result<qs::Device> {
    let mut known = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
    let find = |choice| known.iter().find(|(name, _)| *name == choice).map(|(_, device)| device.clone());
    let open = |choice| interruptible(qs::Device::open(choice, &Ranks::default(), Transport::default())?);
    let choice = if choice == Choice::AnyGpu { Choice::Gpu(0) } else { choice };
    let opened = find(choice).map_or_else(|| open(choice), Ok)?;
    let own_name = opened.cuda().map_or(Choice::Cpu, |(ordinal, _)| Choice::Gpu(ordinal));
    let device = find(own_name).unwrap_or(opened);
    known.retain(|(name, _)| ![choice, own_name].contains(name));
    known.extend([choice, own_name].map(|name| (name, device.clone())));
    Ok(device)
}

fn interruptible(device: qs::Device) -> qs::Result<qs::Device> {
    device.interrupt_when(is_interrupted).map(|()| device)
}

fn named(py: Python, name: &str) -> PyResult<qs::Device> {
    let choice = parse(name)?;
    match run(py, || Ok(shared(choice)))? {
        // The library looks for NVIDIA's wheels only in an environment that has been activated.
        Err(Error::GpuUnusable { .. }) => {
            py.import("quarkstream._nvrtc")?.call_method0("preload")?;
            run(py, || shared(choice))
        }
        opened => opened.map_err(raise),
    }
}

/// The device that an argument gives or names.
pub fn resolve(py: Python, device: Option<&Bound<PyAny>>) -> PyResult<qs::Device> {
    let Some(given) = device else { return named(py, "auto") };
    given.cast::<Device>().map_or_else(|_| named(py, given.extract()?), |device| Ok(device.get().0.clone()))
}

#[pymethods]
impl Device {
    #[new]
    #[pyo3(signature = (name = "auto", *, threads = None))]
    fn new(py: Python, name: &str, threads: Option<usize>) -> PyResult<Self> {
        match threads {
            None => named(py, name),
            Some(threads) if name == "cpu" => run(py, || interruptible(qs::Device::cpu_with_threads(threads)?)),
            Some(_) => Err(wrong("only the device \"cpu\" takes a number of threads")),
        }
        .map(Self)
    }

    /// Whether this is a GPU.
    #[getter]
    fn is_gpu(&self) -> bool {
        self.0.is_gpu()
    }

    /// The memory that is still free for fields.
    fn free_bytes(&self, py: Python) -> PyResult<usize> {
        run(py, || self.0.free_bytes())
    }

    fn __repr__(&self) -> String {
        format!("<Device {}>", self.0)
    }
}
