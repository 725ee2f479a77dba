//! Stopping a long call from outside.

use super::Device;
use crate::{Error, Result};
use std::sync::OnceLock;

pub type Interrupt = OnceLock<Box<dyn Fn() -> bool + Send + Sync>>;

impl Device {
    /// Makes solvers and smearing call `wanted` before each iteration, on the caller's thread, and fail with
    /// [`Error::Interrupted`] if it says so. They can be used again after that.
    ///
    /// A device takes one such function. Every rank must give one, and all stop if any is told to.
    pub fn interrupt_when(&self, wanted: impl Fn() -> bool + Send + Sync + 'static) -> Result<()> {
        let is_first = self.0.interrupt.set(Box::new(wanted)).is_ok();
        Error::require(is_first, "the number of a device's interrupts", 2, "at most 1")
    }

    /// Fails if an [interrupt](Self::interrupt_when) is wanted. For loops of the caller's own.
    pub fn check_interrupt(&self) -> Result<()> {
        let Some(wanted) = self.0.interrupt.get() else { return Ok(()) };
        self.ranks().agree(if wanted() { Err(Error::Interrupted) } else { Ok(()) })
    }
}
