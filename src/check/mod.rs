//! Whether devices are there, right and fast.
//!
//! [`run`] compares kernels with the reference on one device. [`node`] does that on each GPU of a machine, times them,
//! and compares them with a [`Baseline`].

mod actions;
mod baseline;
mod kernels;
mod node;
mod report;
mod soak;

pub use baseline::{Baseline, BaselineError};
pub use kernels::{Case, Finding, MAIN_FORMATS, Subject, cases, error_limit, run};
pub use node::{Plan, Target, node};
pub use report::{DeviceReport, NodeReport, Problem, Speed, Verdict};
pub use soak::{Soak, soak};
