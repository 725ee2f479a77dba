//! The memory policies that a device can be timed with.

use crate::{Device, Error, Result};
use kernels::cuda::{Load, Policies, Store};

/// The loads that a GPU has.
pub fn loads(device: &Device) -> Result<Vec<Load>> {
    accepted(device, Load::all(), |load| Policies { links: Some(load), ..Policies::default() })
}

/// The stores that a GPU has.
pub fn stores(device: &Device) -> Result<Vec<Store>> {
    accepted(device, Store::all(), |store| Policies { output: Some(store), ..Policies::default() })
}

fn accepted<T: Copy>(device: &Device, mut all: Vec<T>, policies: impl Fn(T) -> Policies) -> Result<Vec<T>> {
    require_gpu(device)?;
    all.retain(|&one| device.set_policies(policies(one)).is_ok());
    device.set_policies(Policies::default())?;
    Ok(all)
}

fn require_gpu(device: &Device) -> Result<()> {
    Error::require(device.is_gpu(), "the device", device, "a GPU, to choose how memory is accessed")
}

/// Does `work` under some policies, and then returns the device to its default ones.
pub fn with_policies<T>(device: &Device, policies: Policies, work: impl FnOnce() -> Result<T>) -> Result<T> {
    if policies != Policies::default() {
        require_gpu(device)?;
    }
    device.set_policies(policies)?;
    let result = work();
    let restored = device.set_policies(Policies::default());
    result.and_then(|value| restored.map(|()| value))
}
