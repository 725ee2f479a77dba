//! The extension module `quarkstream._core`. It converts arguments, results and errors, and leaves all else to the
//! library. The comments of what Python sees are its docstrings, and `_core.pyi` has the types.

// Python's keyword arguments make long lists harmless.
#![allow(clippy::too_many_arguments)]

mod actions;
mod arguments;
mod array;
mod call;
mod device;
mod dirac;
mod error;
mod files;
mod flow;
mod formats;
mod gauge;
mod hadrons;
mod heatbath;
mod quarks;
mod results;
mod settings;
mod shape;
mod sources;
mod turns;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::{
        actions::{asqtad, domain_wall, hisq, staggered, wilson},
        device::Device,
        dirac::Dirac,
        files::{convert, info},
        flow::flow_scales,
        formats::formats,
        gauge::Gauge,
        hadrons::{effective_mass, mesons, nucleon, spectrum},
        heatbath::Heatbath,
        quarks::Quarks,
        sources::Gaussian,
    };

    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
