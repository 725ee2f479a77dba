//! A solve's keyword arguments.

use crate::arguments::{choose, parse, wrong};
use pyo3::{exceptions::PyTypeError, prelude::*, types::PyDict};
use quarkstream::{
    AnyFormat, Compression, Device, DiracParameters, Sites, Tolerance,
    foreign::Task,
    solver::{Method, Settings, Updates},
};

pub fn sites(name: &str) -> PyResult<Sites> {
    choose("sites", name, [("all", Sites::All), ("even", Sites::Even), ("odd", Sites::Odd)])
}

pub fn compression(reals: usize) -> PyResult<Compression> {
    choose("compression", reals, Compression::ALL.map(|compression| (compression.reals(), compression)))
}

/// The library's defaults, with what is given in their place.
pub fn task(device: &Device, quarks: &DiracParameters, sites: Sites, given: Option<&Bound<PyDict>>) -> PyResult<Task> {
    let mut task = Task { sites, tolerance: Tolerance::default(), settings: Settings::for_dirac(device, quarks) };
    let Some(given) = given else { return Ok(task) };
    // The method comes first, since other defaults follow from it.
    if let Some(name) = given.get_item("method")? {
        let methods = [("bicgstab", Method::Bicgstab), ("cg", Method::NormalCg), ("gcr", Method::GCR)];
        task.settings = Settings::for_method(device, quarks, choose("method", name.extract()?, methods)?);
    }
    let (settings, mut tol, mut per_slice) = (&mut task.settings, task.tolerance.value(), true);
    for (key, value) in given {
        let format = || parse::<AnyFormat>(value.extract()?);
        match key.extract()? {
            "method" => {}
            "tol" => tol = value.extract()?,
            "per_slice" => per_slice = value.extract()?,
            "restart" if matches!(settings.method, Method::Gcr(_)) => settings.method = Method::Gcr(value.extract()?),
            "restart" => return Err(wrong("restart needs method=\"gcr\"")),
            "inner" => settings.inner = format()?,
            "links" => settings.links = Some(format()?),
            "clover" => settings.clover = Some(format()?),
            "accumulator" => settings.accumulator = Some(format()?),
            "compression" => settings.compression = Some(compression(value.extract()?)?),
            "updates" => {
                let updates = [("reliable", Updates::Reliable), ("defect-correction", Updates::DefectCorrection)];
                settings.updates = choose("updates", value.extract()?, updates)?;
            }
            "delta" => settings.delta = value.extract()?,
            "polynomial" => settings.polynomial = value.extract()?,
            "escalate" => settings.escalate = value.extract()?,
            "max_iterations" => settings.max_iterations = value.extract()?,
            "batch" => settings.batch = Some(value.extract()?),
            other => {
                return Err(PyTypeError::new_err(format!("'{other}' is no setting; see help(quarkstream.Settings)")));
            }
        }
    }
    Ok(Task { tolerance: if per_slice { Tolerance::Relative(tol) } else { Tolerance::Overall(tol) }, ..task })
}
