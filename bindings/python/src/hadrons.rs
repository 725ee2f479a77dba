//! Contractions, and masses from them.

use crate::{
    actions::{boundary, boundary_name},
    arguments::{choose, parse, wrong},
    call::{run, run_on},
    quarks::Quarks,
    results::{self, Object, array, record},
};
use pyo3::{
    prelude::*,
    types::{PyDict, PyTuple},
};
use quarkstream::{
    Boundary, Complex64, Coordinates, Kind, Momentum,
    hadrons::{self, Channel, Correlator, Gamma, Level, Spectrum},
    solver::Report,
    statistics::{Decay, Estimate},
};

/// One name for both ends, or the sink's and the source's.
#[derive(FromPyObject)]
pub enum Ends {
    Both(String),
    Each([String; 2]),
}

/// Meson correlators from the propagators of two flavours, indexed by channel, momentum and lattice time.
///
/// A channel names a product of gamma matrices, such as "g5", "1" or "gxgt", or is a pair of them for the sink and the
/// source. Staggered quarks and doublets have only "g5". The `second` flavour is by default the first. Each slice is
/// summed with the weight exp(-i p (x - origin)), for `momenta` in units of 2 pi / L, by default at rest.
#[pyfunction]
#[pyo3(signature = (first, second = None, *, channels, momenta = vec![[0; 3]], origin = [0; 4]))]
pub fn mesons<'py>(
    py: Python<'py>,
    first: &Quarks,
    second: Option<&Quarks>,
    channels: Vec<Ends>,
    momenta: Vec<Momentum>,
    origin: Coordinates,
) -> Object<'py> {
    let gammas = |ends: &Ends| match ends {
        Ends::Both(name) => Ok([parse(name)?; 2]),
        Ends::Each([sink, source]) => Ok([parse(sink)?, parse(source)?]),
    };
    let channels: Vec<[Gamma; 2]> = channels.iter().map(gammas).collect::<PyResult<_>>()?;
    let (quarks, field) = ([&first.0, &second.unwrap_or(first).0], first.0.field());
    let contract = || match field.shape().kind != Kind::Spinor && channels == [[Gamma::FIVE; 2]] {
        true => Ok(vec![hadrons::pion(quarks, origin, &momenta)?]),
        false => hadrons::mesons(quarks, &channels, origin, &momenta),
    };
    array(py, run_on(py, field.device(), contract)?)
}

/// Nucleon correlators from the propagators of u and d, indexed by projector, momentum and lattice time.
///
/// The projectors are (1 + gt) / 2 and (1 - gt) / 2. The other arguments are as for `mesons`.
#[pyfunction]
#[pyo3(signature = (up, down = None, *, momenta = vec![[0; 3]], origin = [0; 4]))]
pub fn nucleon<'py>(
    py: Python<'py>,
    up: &Quarks,
    down: Option<&Quarks>,
    momenta: Vec<Momentum>,
    origin: Coordinates,
) -> Object<'py> {
    let quarks = [&up.0, &down.unwrap_or(up).0];
    array(py, run_on(py, up.0.field().device(), || hadrons::nucleon(quarks, origin, &momenta))?)
}

/// The mass that explains C(t) / C(t + 1) at each t, or NaN where none does.
///
/// The correlator starts at the source. It is taken to be a cosh whose period is its length, or unless `periodic` to
/// fall exponentially.
#[pyfunction]
#[pyo3(signature = (correlator, *, periodic = true))]
pub fn effective_mass(py: Python<'_>, correlator: Vec<f64>, periodic: bool) -> Object<'_> {
    let decay = if periodic { Decay::Periodic(correlator.len()) } else { Decay::Exponential };
    array(py, (1..correlator.len()).map(|next| decay.effective_mass(&correlator, next - 1)))
}

pub fn correlators<'py>(
    py: Python<'py>,
    all: &[Correlator],
    time: Boundary,
    source_time: usize,
    report: &Report,
) -> Object<'py> {
    let values = PyDict::new(py);
    for Correlator { channel, momentum, re, im } in all {
        let slices = array(py, re.iter().zip(im).map(|(&re, &im)| Complex64::new(re, im)))?;
        values.set_item((channel.to_string(), PyTuple::new(py, momentum)?), slices)?;
    }
    record!(
        py,
        Correlators {
            values: values,
            time_boundary: boundary_name(py, time)?,
            source_time: source_time,
            report: results::report(py, report)?,
        }
    )
}

/// The reverse of [`correlators`]: the number of slices, the boundary and the source's time, and the correlators.
fn measured(record: &Bound<PyAny>) -> PyResult<((usize, Boundary, usize), Vec<Correlator>)> {
    let correlator = |(key, slices): (Bound<PyAny>, Bound<PyAny>)| {
        let (name, momentum): (String, Momentum) = key.extract()?;
        let channel = choose("a channel", name, Channel::all().map(|channel| (channel.to_string(), channel)))?;
        let (re, im) = slices.extract::<Vec<Complex64>>()?.iter().map(|z| (z.re, z.im)).unzip();
        Ok(Correlator { channel, momentum, re, im })
    };
    let all: Vec<_> = record.getattr("values")?.cast::<PyDict>()?.iter().map(correlator).collect::<PyResult<_>>()?;
    let slices = all.first().map(|first| first.re.len()).filter(|&slices| slices > 0);
    let slices = slices.ok_or_else(|| wrong("a configuration has no correlators"))?;
    Ok(((slices, boundary(&record.getattr("time_boundary")?)?, record.getattr("source_time")?.extract()?), all))
}

/// A `Level` for each particle, from the `Correlators` of each configuration of an ensemble.
///
/// The particles are pion, rho, a0, a1, b1, nucleon and pcac, as far as the quarks have them. `window` gives the first
/// and the last time of the fit, by default the later half. Errors are by the jackknife, over bins of `bin`
/// configurations. `momentum_squared` picks the n^2 of the momenta that are averaged.
#[pyfunction]
#[pyo3(signature = (ensemble, *, window = None, bin = 1, momentum_squared = 0))]
pub fn spectrum<'py>(
    ensemble: &Bound<'py, PyAny>,
    window: Option<[usize; 2]>,
    bin: usize,
    momentum_squared: u32,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, all) = (ensemble.py(), ensemble.try_iter()?.map(|one| measured(&one?)).collect::<PyResult<Vec<_>>>()?);
    // Where time is closed, the source may move from one configuration to the next.
    let setting = |(slices, time, source)| (slices, time, if let Boundary::Open(_) = time { source } else { 0 });
    let first = all.first().map(|(first, _)| setting(*first));
    let Some((slices, time, source)) = first.filter(|&first| all.iter().all(|(other, _)| setting(*other) == first))
    else {
        return Err(wrong("an ensemble needs one or more configurations, with one time extent and one boundary"));
    };
    let levels = run(py, || {
        let mut spectrum = Spectrum::new(slices, time, source);
        all.iter().try_for_each(|(_, correlators)| spectrum.add(correlators))?;
        spectrum.levels(window.map(|[first, last]| first..=last), bin)
    })?;
    let by_particle = PyDict::new(py);
    for one in levels.iter().filter(|level| level.momentum_squared == momentum_squared) {
        by_particle.set_item(one.particle.to_string(), level(py, one)?)?;
    }
    if by_particle.is_empty() {
        return Err(wrong(format!("no momentum of the squared size {momentum_squared} was measured")));
    }
    Ok(by_particle)
}

fn level<'py>(py: Python<'py>, level: &Level) -> Object<'py> {
    let values = |estimates: &[Estimate]| array(py, estimates.iter().map(|estimate| estimate.value));
    let errors = |estimates: &[Estimate]| array(py, estimates.iter().map(|estimate| estimate.error));
    record!(
        py,
        Level {
            mass: level.mass.value,
            error: level.mass.error,
            fitted: &level.fitted,
            correlator: values(&level.correlator)?,
            correlator_error: errors(&level.correlator)?,
            effective_mass: values(&level.effective_mass)?,
            effective_mass_error: errors(&level.effective_mass)?,
        }
    )
}
