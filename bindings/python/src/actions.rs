//! A function for each family of quark actions.

use crate::{
    arguments::{Numbers, choose, wrong},
    dirac::Dirac,
    gauge::Gauge,
};
use pyo3::{IntoPyObjectExt, prelude::*, types::PyInt};
use quarkstream::{
    Boundary, DiracParameters, DomainWallParameters, Improvement, Mass, StaggeredParameters, WilsonParameters,
    foreign::ForeignDirac, kernels::fifth::MixLayers,
};

const NAMED: [(&str, Boundary); 3] =
    [("antiperiodic", Boundary::Antiperiodic), ("periodic", Boundary::Periodic), ("open", Boundary::Open([1.0; 2]))];

/// From a name or an angle.
pub fn boundary(given: &Bound<PyAny>) -> PyResult<Boundary> {
    // Some programs write −1 for antiperiodic.
    if given.is_instance_of::<PyInt>() {
        return Err(wrong("time_boundary must be a name, or an angle as a float"));
    }
    given
        .extract()
        .map_or_else(|_| Ok(Boundary::Twisted(given.extract()?)), |name| choose("time_boundary", name, NAMED))
}

/// The reverse of [`boundary`].
pub fn boundary_name(py: Python<'_>, boundary: Boundary) -> PyResult<Bound<'_, PyAny>> {
    match boundary {
        Boundary::Twisted(angle) => angle.into_bound_py_any(py),
        Boundary::Antiperiodic => NAMED[0].0.into_bound_py_any(py),
        Boundary::Periodic => NAMED[1].0.into_bound_py_any(py),
        Boundary::Open(_) => NAMED[2].0.into_bound_py_any(py),
    }
}

fn boundaries(time: Option<&Bound<PyAny>>, twist: Option<[f64; 3]>) -> PyResult<[Boundary; 4]> {
    let mut all = Boundary::DEFAULT;
    for (boundary, angle) in all.iter_mut().zip(twist.into_iter().flatten()).filter(|&(_, angle)| angle != 0.0) {
        *boundary = Boundary::Twisted(angle);
    }
    all[3] = time.map_or(Ok(all[3]), boundary)?;
    Ok(all)
}

fn build(gauge: &Bound<Gauge>, parameters: DiracParameters) -> PyResult<Dirac> {
    Dirac::new(gauge, |transfer, links| ForeignDirac::new(transfer, links, parameters))
}

/// Wilson quarks, with a bare `mass` or a `kappa`. M is in the mass normalisation either way.
///
/// `csw` adds the clover term, `mu` a twisted mass, and `epsilon` makes a doublet with that mass splitting.
/// `spatial_hop` and `spatial_csw` are for anisotropic lattices. `time_boundary` is "antiperiodic" (the default),
/// "periodic", "open" or an angle, and `twist` has an angle for each of x, y and z. `cf` improves open boundaries: one
/// number, or one for each end.
#[pyfunction]
#[pyo3(signature = (gauge, *, mass = None, kappa = None, csw = 0.0, mu = 0.0, epsilon = None, spatial_hop = 1.0,
    spatial_csw = None, time_boundary = None, twist = None, cf = None))]
pub fn wilson(
    gauge: &Bound<Gauge>,
    mass: Option<f64>,
    kappa: Option<f64>,
    csw: f64,
    mu: f64,
    epsilon: Option<f64>,
    spatial_hop: f64,
    spatial_csw: Option<f64>,
    time_boundary: Option<&Bound<PyAny>>,
    twist: Option<[f64; 3]>,
    cf: Option<Numbers>,
) -> PyResult<Dirac> {
    let mass = mass.map(Mass::Bare).xor(kappa.map(Mass::Kappa)).ok_or_else(|| wrong("give either mass or kappa"))?;
    let mut wilson = WilsonParameters::new(mass);
    (wilson.csw, wilson.spatial_csw, wilson.mu, wilson.epsilon) = (csw, spatial_csw, mu, epsilon);
    (wilson.spatial_hop, wilson.boundaries) = (spatial_hop, boundaries(time_boundary, twist)?);
    match (cf, &mut wilson.boundaries[3]) {
        (Some(cf), Boundary::Open(ends)) => ends.copy_from_slice(&cf.spread("cf", 2)?),
        (Some(_), _) => return Err(wrong("cf needs time_boundary=\"open\"")),
        (None, _) => {}
    }
    build(gauge, DiracParameters::Wilson(wilson))
}

fn improved(mass: f64, improvement: Improvement, boundaries: [Boundary; 4]) -> StaggeredParameters {
    let mut staggered = StaggeredParameters::new(mass, improvement);
    staggered.boundaries = boundaries;
    staggered
}

/// Naive staggered quarks; or with `long_links` improved ones, whose fat links are `gauge`. Neither field holds phases.
///
/// `time_boundary` and `twist` are as for `wilson`.
#[pyfunction]
#[pyo3(signature = (gauge, *, mass, long_links = None, time_boundary = None, twist = None))]
pub fn staggered(
    gauge: &Bound<Gauge>,
    mass: f64,
    long_links: Option<&Gauge>,
    time_boundary: Option<&Bound<PyAny>>,
    twist: Option<[f64; 3]>,
) -> PyResult<Dirac> {
    let naive = improved(mass, Improvement::Naive, boundaries(time_boundary, twist)?);
    match long_links {
        Some(long) => {
            Dirac::new(gauge, |transfer, fat| ForeignDirac::from_links(transfer, (fat, Some(&long.0)), &naive))
        }
        None => build(gauge, DiracParameters::Staggered(naive)),
    }
}

/// Asqtad quarks, with the tadpole factor `u0`. `time_boundary` and `twist` are as for `wilson`.
#[pyfunction]
#[pyo3(signature = (gauge, *, mass, u0 = 1.0, time_boundary = None, twist = None))]
pub fn asqtad(
    gauge: &Bound<Gauge>,
    mass: f64,
    u0: f64,
    time_boundary: Option<&Bound<PyAny>>,
    twist: Option<[f64; 3]>,
) -> PyResult<Dirac> {
    let asqtad = improved(mass, Improvement::Asqtad { u0 }, boundaries(time_boundary, twist)?);
    build(gauge, DiracParameters::Staggered(asqtad))
}

/// HISQ quarks, with a correction to the Naik term. `time_boundary` and `twist` are as for `wilson`.
#[pyfunction]
#[pyo3(signature = (gauge, *, mass, naik_epsilon = 0.0, time_boundary = None, twist = None))]
pub fn hisq(
    gauge: &Bound<Gauge>,
    mass: f64,
    naik_epsilon: f64,
    time_boundary: Option<&Bound<PyAny>>,
    twist: Option<[f64; 3]>,
) -> PyResult<Dirac> {
    let hisq = improved(mass, Improvement::Hisq { naik_epsilon }, boundaries(time_boundary, twist)?);
    build(gauge, DiracParameters::Staggered(hisq))
}

/// Domain-wall quarks with `ls` layers between walls of the height `m5`.
///
/// The Moebius coefficients `b5` and `c5` are numbers, or lists with one for each layer; Shamir's 1 and 0 are the
/// defaults. `spatial_hop`, `time_boundary` and `twist` are as for `wilson`.
#[pyfunction]
#[pyo3(signature = (gauge, *, mass, m5, ls, b5 = Numbers::One(1.0), c5 = Numbers::One(0.0), spatial_hop = 1.0,
    time_boundary = None, twist = None))]
pub fn domain_wall(
    gauge: &Bound<Gauge>,
    mass: f64,
    m5: f64,
    ls: usize,
    b5: Numbers,
    c5: Numbers,
    spatial_hop: f64,
    time_boundary: Option<&Bound<PyAny>>,
    twist: Option<[f64; 3]>,
) -> PyResult<Dirac> {
    // Before any list of that length is made.
    if ls > MixLayers::MAX_LAYERS {
        return Err(wrong(format!("ls is {ls}, but must be at most {}", MixLayers::MAX_LAYERS)));
    }
    let coefficients = b5.spread("b5", ls)?.into_iter().zip(c5.spread("c5", ls)?).map(Into::into).collect();
    let mut walls = DomainWallParameters::new(mass, m5, coefficients);
    (walls.spatial_hop, walls.boundaries) = (spatial_hop, boundaries(time_boundary, twist)?);
    build(gauge, DiracParameters::DomainWall(walls))
}

/// The action and its main parameters, for people.
pub fn describe(parameters: &DiracParameters) -> String {
    match parameters {
        DiracParameters::Wilson(wilson) => {
            let mass = match wilson.mass {
                Mass::Bare(mass) => ("mass", mass),
                Mass::Kappa(kappa) => ("kappa", kappa),
            };
            let terms = [("csw", wilson.csw), ("mu", wilson.mu)].into_iter().filter(|&(_, value)| value != 0.0);
            let all = [mass].into_iter().chain(terms).chain(wilson.epsilon.map(|epsilon| ("epsilon", epsilon)));
            all.fold(wilson.action().into(), |text, (name, value)| format!("{text}, {name}={value}"))
        }
        DiracParameters::Staggered(staggered) => {
            format!("{} staggered, mass={}", staggered.improvement, staggered.mass)
        }
        DiracParameters::DomainWall(walls) => {
            format!("domain-wall, mass={}, m5={}, ls={}", walls.mass, walls.m5, walls.coefficients.len())
        }
        other => format!("{other:?}"),
    }
}
