//! Sources, and their smearing.

use crate::{arguments::parse, error::raise};
use pyo3::{exceptions::PyTypeError, prelude::*};
use quarkstream::{self as qs, Source, hadrons::Measurement};

/// Gauge-covariant Gaussian smearing of quarks, to a `width` in lattice spacings.
///
/// It takes `steps` steps, by default twice the squared width. `links` smears the links that it uses, and reads as for
/// `Gauge.smear`.
#[pyclass(frozen, module = "quarkstream")]
pub struct Gaussian(pub qs::Gaussian);

#[pymethods]
impl Gaussian {
    #[new]
    #[pyo3(signature = (width, *, steps = None, links = None))]
    fn new(width: f64, steps: Option<usize>, links: Option<&str>) -> PyResult<Self> {
        let mut gaussian = qs::Gaussian::new(width);
        (gaussian.steps, gaussian.links) = (steps.unwrap_or(gaussian.steps), links.map(parse).transpose()?);
        gaussian.validate().map(|()| Self(gaussian)).map_err(raise)
    }

    fn __repr__(&self) -> String {
        let links = self.0.links.map_or(String::new(), |links| format!(", links='{links}'"));
        format!("Gaussian({:?}, steps={}{links})", self.0.width, self.0.steps)
    }
}

/// For the source that a site or some text names.
pub fn measurement(source: &Bound<PyAny>, smear: Option<&Gaussian>) -> PyResult<Measurement> {
    let neither = |_| PyTypeError::new_err("a source is a site (x, y, z, t), or text such as \"wall:0\"");
    let source = source.extract().map_or_else(|_| source.extract().map(Source::point).map_err(neither), parse)?;
    let mut measurement = Measurement::new(source);
    measurement.smearing = smear.map(|gaussian| gaussian.0);
    Ok(measurement)
}
