//! The gradient flow.

use crate::{
    arguments::{choose, wrong},
    call::run_on,
    gauge::Gauge,
    results::{Object, array, record},
};
use pyo3::prelude::*;
use quarkstream::{
    GaugeField,
    gauge::{Flow, FlowAction, Observables, Scales},
};

pub fn follow<'py>(
    py: Python<'py>,
    links: &GaugeField,
    action: &str,
    step: f64,
    steps: usize,
    every: usize,
) -> Object<'py> {
    let action = choose("action", action, [("wilson", FlowAction::Wilson), ("symanzik", FlowAction::Symanzik)])?;
    if every == 0 {
        return Err(wrong("every is 0, but must be positive"));
    }
    let (rows, last) = run_on(py, links.device(), || {
        let mut flow = Flow::new(links, action, step)?;
        let mut rows = vec![(flow.time(), flow.observables()?)];
        for _ in 0..steps {
            links.device().check_interrupt()?;
            flow.advance()?;
            rows.push((flow.time(), flow.observables()?));
        }
        Ok((rows, flow.field()?))
    })?;
    // The scales take every step, so that they do not depend on `every`.
    let scales = Scales::of(&Vec::from_iter(rows.iter().map(|(time, row)| [*time, row.energy()])));
    let rows = Vec::from_iter((0..steps).step_by(every).chain([steps]).map(|done| rows[done]));
    let history = |quantity: fn(&Observables) -> f64| array(py, rows.iter().map(|(_, row)| quantity(row)));
    record!(
        py,
        Flow {
            t0: scales.t0,
            w0: scales.w0,
            time: array(py, rows.iter().map(|(time, _)| time))?,
            plaquette: history(Observables::plaquette)?,
            energy: history(Observables::energy)?,
            charge: history(|row| row.charge)?,
            gauge: Gauge(last),
        }
    )
}

/// t0 and w0, from the energy density at rising flow times. For an ensemble, give its mean.
///
/// Each is None if the flow ended before it.
#[pyfunction]
pub fn flow_scales(time: Vec<f64>, energy: Vec<f64>) -> PyResult<(Option<f64>, Option<f64>)> {
    if time.len() != energy.len() {
        return Err(wrong(format!("there are {} times, but {} energies", time.len(), energy.len())));
    }
    let scales = Scales::of(&Vec::from_iter(time.into_iter().zip(energy).map(Into::into)));
    Ok((scales.t0, scales.w0))
}
