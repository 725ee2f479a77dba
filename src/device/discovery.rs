//! Telling a machine with no GPU from one whose GPU cannot be used, and finding NVIDIA's libraries.

use crate::{Error, Result};
use cudarc::driver::{CudaContext, result, sys};
use std::{env, fs, path::PathBuf};

const OLDEST_DRIVER: i32 = 12_000;

/// Starts the CUDA driver, checks that it has the GPU `ordinal`, and returns the CUDA version that it supports: 12040
/// for 12.4.
pub fn start_driver(ordinal: usize) -> Result<u32> {
    // SAFETY: this only opens the driver's library. cudarc panics on any other call if the library is missing.
    if !unsafe { sys::is_culib_present() } {
        return Err(no_driver("the CUDA driver, libcuda.so.1, was not found"));
    }
    match result::init() {
        Ok(()) => {}
        Err(error) if error.0 == sys::CUresult::CUDA_ERROR_NO_DEVICE => {
            return Err(no_driver("the CUDA driver sees no device"));
        }
        Err(error) if error.0 == sys::CUresult::CUDA_ERROR_STUB_LIBRARY => {
            return Err(no_driver("the libcuda that was found is a toolkit's stub"));
        }
        Err(error) => {
            let remedy = "Check that `nvidia-smi` works (after a driver update, reboot)".into();
            return Err(Error::GpuUnusable {
                cause: format!("the CUDA driver failed to start: {:?}", error.0),
                remedy,
            });
        }
    }

    let mut version = 0;
    // SAFETY: the library is present, every driver has this symbol, and it writes one integer.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result()?;
    if version < OLDEST_DRIVER {
        let cause = format!("the driver supports only CUDA {}.{}", version / 1000, version % 1000 / 10);
        return Err(Error::GpuUnusable { cause, remedy: "Install NVIDIA driver 525 or later".into() });
    }
    match CudaContext::device_count()? as usize {
        count if ordinal < count => Ok(version as u32),
        count => Err(Error::NoGpu(format!("there is no GPU {ordinal}: CUDA sees {count}, numbered from 0"))),
    }
}

fn no_driver(cause: &str) -> Error {
    let hidden = env::var("CUDA_VISIBLE_DEVICES").is_ok_and(|list| matches!(list.trim(), "" | "-1" | "NoDevFiles"));
    if hidden {
        Error::NoGpu("no GPU is available: CUDA_VISIBLE_DEVICES hides them all".into())
    } else if has_nvidia_card() {
        let remedy = "Install NVIDIA's driver, or pass the GPU into this container or job".into();
        Error::GpuUnusable { cause: format!("this machine has an NVIDIA card, but {cause}"), remedy }
    } else {
        Error::NoGpu(format!("no NVIDIA GPU is available: {cause}"))
    }
}

/// Whether Linux lists a PCI display controller (class 0x03) with NVIDIA's vendor number.
fn has_nvidia_card() -> bool {
    fs::read_dir("/sys/bus/pci/devices").into_iter().flatten().flatten().any(|device| {
        let has = |name, start| fs::read_to_string(device.path().join(name)).is_ok_and(|text| text.starts_with(start));
        has("vendor", "0x10de") && has("class", "0x03")
    })
}

/// The places where one of NVIDIA's libraries may be: the loader's own search, a toolkit, or a folder of its wheels.
pub fn library_paths(file: &str, wheel: &str) -> Vec<PathBuf> {
    let variable = |name| env::var_os(name).map(PathBuf::from);
    let toolkits = [variable("CUDA_HOME"), variable("CUDA_PATH"), Some("/usr/local/cuda".into())];
    let pythons = [variable("VIRTUAL_ENV"), variable("CONDA_PREFIX"), env::home_dir().map(|home| home.join(".local"))];
    let wheel = format!("site-packages/nvidia/{wheel}/lib");

    let mut folders = vec![PathBuf::new()];
    folders.extend(toolkits.into_iter().flatten().map(|toolkit| toolkit.join("lib64")));
    for lib in pythons.into_iter().flatten().map(|prefix| prefix.join("lib")) {
        let versions = fs::read_dir(&lib).into_iter().flatten().flatten();
        folders.extend(versions.map(|version| version.path().join(&wheel)).filter(|folder| folder.is_dir()));
        folders.push(lib);
    }
    folders.into_iter().map(|folder| folder.join(file)).collect()
}
