//! Quenched Markov chains.

use crate::{arguments::choose, call::run_on, device, error::raise, gauge::Gauge};
use pyo3::prelude::*;
use quarkstream::{
    Device, Lattice,
    heatbath::{self, Start},
};

/// A Markov chain for Wilson's plaquette action, on a lattice of the extents x, y, z and t.
///
/// It starts "hot" or "cold". A sweep is one heatbath step and `overrelaxation` reflections, by default four. The same
/// seed on the same kind of device gives the same fields.
#[pyclass(module = "quarkstream")]
pub struct Heatbath {
    chain: heatbath::Heatbath,
    device: Device,
    description: String,
}

impl Heatbath {
    fn of(
        chain: heatbath::Heatbath,
        device: Device,
        lattice: Lattice,
        beta: f64,
        overrelaxation: Option<usize>,
    ) -> Self {
        let chain = if let Some(steps) = overrelaxation { chain.overrelaxation(steps) } else { chain };
        Self { chain, description: format!("beta={beta}, {lattice} on {device}"), device }
    }
}

#[pymethods]
impl Heatbath {
    #[new]
    #[pyo3(signature = (dims, *, beta, seed, start = "hot", overrelaxation = None, device = None))]
    fn new(
        py: Python,
        dims: [usize; 4],
        beta: f64,
        seed: u64,
        start: &str,
        overrelaxation: Option<usize>,
        device: Option<&Bound<PyAny>>,
    ) -> PyResult<Self> {
        let start = choose("start", start, [("hot", Start::Hot), ("cold", Start::Cold)])?;
        let (lattice, device) = (Lattice::new(dims).map_err(raise)?, device::resolve(py, device)?);
        let chain = run_on(py, &device, || heatbath::Heatbath::new(&device, lattice, beta, seed, start))?;
        Ok(Self::of(chain, device, lattice, beta, overrelaxation))
    }

    /// The chain that had this field after so many `sweeps`. It goes on to the same fields as that would have.
    #[staticmethod]
    #[pyo3(signature = (gauge, *, beta, seed, sweeps, overrelaxation = None))]
    fn resume(
        py: Python,
        gauge: &Gauge,
        beta: f64,
        seed: u64,
        sweeps: u32,
        overrelaxation: Option<usize>,
    ) -> PyResult<Self> {
        let links = &gauge.0;
        let chain = run_on(py, links.device(), || heatbath::Heatbath::resume(links, beta, seed, sweeps))?;
        Ok(Self::of(chain, links.device().clone(), links.lattice(), beta, overrelaxation))
    }

    /// Makes some sweeps, and returns the field after them. Ctrl-C stops it between two sweeps.
    #[pyo3(signature = (count = 1))]
    fn sweep(&mut self, py: Python, count: usize) -> PyResult<Gauge> {
        let Self { chain, device, .. } = self;
        let sweep = || {
            (0..count).try_for_each(|_| device.check_interrupt().and_then(|()| chain.sweep()))?;
            chain.field()
        };
        run_on(py, device, sweep).map(Gauge)
    }

    /// The sweeps so far.
    #[getter]
    fn sweeps(&self) -> u32 {
        self.chain.sweeps()
    }

    fn __repr__(&self) -> String {
        format!("<Heatbath after {} sweeps, {}>", self.chain.sweeps(), self.description)
    }
}
