//! What a device is.

use super::{Backend, Device, discovery, gpu::Gpu};
use crate::{Error, Result};
use cudarc::driver::{CudaContext, sys::CUdevice_attribute::*};

impl Device {
    /// The number of GPUs. It is an error if the machine has one and the driver cannot see it.
    pub fn gpu_count() -> Result<usize> {
        match discovery::start_driver(0) {
            Err(Error::NoGpu(_)) => Ok(0),
            started => Ok(started.and_then(|_| Ok(CudaContext::device_count()?))? as usize),
        }
    }

    /// Names and values that describe the device.
    pub fn inventory(&self) -> Result<Vec<(&'static str, String)>> {
        match &self.0.backend {
            Backend::Gpu(gpu) => gpu.inventory(),
            Backend::Cpu(pool) => Ok(vec![
                ("name", "cpu".into()),
                ("threads", pool.current_num_threads().to_string()),
                ("instruction set", kernels::cpu::instruction_set().into()),
            ]),
        }
    }
}

impl Gpu {
    fn inventory(&self) -> Result<Vec<(&'static str, String)>> {
        let context = self.stream.context();
        let number = |attribute| context.attribute(attribute);
        let uuid = format!("{:032x}", self.uuid);
        let (domain, bus) = (number(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?, number(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?);
        let (major, minor) = self.nvrtc.version();
        Ok(vec![
            ("name", self.name.clone()),
            ("UUID", format!("GPU-{}", [0..8, 8..12, 12..16, 16..20, 20..32].map(|digits| &uuid[digits]).join("-"))),
            ("PCI address", format!("{domain:04x}:{bus:02x}:{:02x}", number(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?)),
            ("architecture", format!("sm_{}", self.card.architecture)),
            ("memory", format!("{:.1} GB", context.total_mem()? as f64 / 1e9)),
            ("multiprocessors", self.card.multiprocessors.to_string()),
            ("L2", format!("{} MiB", self.card.l2_bytes >> 20)),
            ("ECC", if number(CU_DEVICE_ATTRIBUTE_ECC_ENABLED)? == 0 { "off" } else { "on" }.into()),
            ("driver", format!("CUDA {}.{}", self.driver / 1000, self.driver % 1000 / 10)),
            ("NVRTC", format!("{major}.{minor}")),
        ])
    }
}
