//! Smearing, flowing and measuring the links themselves, on any device.

mod flow;
mod observables;
mod smearing;
mod unitarity;

pub use flow::{Flow, FlowAction, Scales};
pub use observables::{Observables, polyakov_loop};
pub use smearing::{LinkSmearing, Smoother};
pub use unitarity::Unitarity;
