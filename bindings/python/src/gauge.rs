//! Gauge fields.

use crate::{
    arguments::parse,
    array::Borrowed,
    call::run_on,
    device::{self, Device},
    error::raise,
    files, flow,
    results::{self, Object, record},
    settings, shape,
};
use pyo3::{
    prelude::*,
    types::{PyDict, PyTuple},
};
use quarkstream::{
    self as qs, AnyFormat, Complex64, Double2, GaugeField, Lattice, Rows18,
    files::{GaugeWriter, read_gauge},
    foreign::Transfer,
    gauge::{LinkSmearing, Observables, polyakov_loop},
    random,
};
use std::path::PathBuf;

/// A gauge field on a device, which never changes.
///
/// `links` is a NumPy, CuPy or PyTorch array of the shape (T, Z, Y, X, 4, 3, 3), with the directions in the order
/// x, y, z, t and no boundary signs.
#[pyclass(frozen, module = "quarkstream")]
pub struct Gauge(pub GaugeField);

impl Gauge {
    fn with<T: Send>(&self, py: Python, work: impl FnOnce(&GaugeField) -> qs::Result<T> + Send) -> PyResult<T> {
        run_on(py, self.0.device(), || work(&self.0))
    }
}

#[pymethods]
impl Gauge {
    #[new]
    #[pyo3(signature = (links, *, device = None))]
    fn new(py: Python, links: &Bound<PyAny>, device: Option<&Bound<PyAny>>) -> PyResult<Self> {
        let device = device::resolve(py, device)?;
        let links = Borrowed::input(links, &device)?;
        let (lattice, from) = (shape::lattice_of_gauge(&links.shape)?, links.read());
        run_on(py, &device, || Transfer::native(&device, lattice)?.import_gauge(&from)).map(Self)
    }

    /// Reads a NERSC, ILDG, SciDAC, MILC, openQCD, DDalphaAMG or NumPy file, and verifies its checksum and header.
    ///
    /// `dims` gives x, y, z and t for a file that does not state them.
    #[staticmethod]
    #[pyo3(signature = (path, *, dims = None, ignore_checksum = false, device = None))]
    fn load(
        py: Python,
        path: PathBuf,
        dims: Option<[usize; 4]>,
        ignore_checksum: bool,
        device: Option<&Bound<PyAny>>,
    ) -> PyResult<Self> {
        let (options, device) = (files::reading(dims, ignore_checksum)?, device::resolve(py, device)?);
        run_on(py, &device, || GaugeField::upload(&device, &read_gauge(path, &options)?.gauge)).map(Self)
    }

    /// Random SU(3) links for tests, on a lattice of the extents x, y, z and t. It is no thermal ensemble.
    ///
    /// A `roughness` of 0 gives unit links, and 0.4 a plaquette near 0.56.
    #[staticmethod]
    #[pyo3(signature = (dims, *, roughness, seed, device = None))]
    fn random(
        py: Python,
        dims: [usize; 4],
        roughness: f64,
        seed: u64,
        device: Option<&Bound<PyAny>>,
    ) -> PyResult<Self> {
        let (lattice, device) = (Lattice::new(dims).map_err(raise)?, device::resolve(py, device)?);
        run_on(py, &device, || GaugeField::upload(&device, &random::gauge(lattice, roughness, seed)?)).map(Self)
    }

    /// Writes a file, which appears whole or not at all. `FileOptions` lists the other keywords.
    #[pyo3(signature = (path, *, label = "", **options))]
    fn save<'py>(&self, py: Python<'py>, path: PathBuf, label: &str, options: Option<&Bound<PyDict>>) -> Object<'py> {
        let options = files::writing(options)?;
        let write = |links: &GaugeField| Ok(GaugeWriter::create(path, options)?.write(&links.download()?, label)?);
        files::written(py, self.with(py, write)?)
    }

    /// A copy of the links as a "numpy" array, or on the field's own device as a "cupy" or "torch" one.
    #[pyo3(signature = (library = "numpy"))]
    fn array<'py>(&self, py: Python<'py>, library: &str) -> Object<'py> {
        let (device, lattice) = (self.0.device(), self.0.lattice());
        let mut array = Borrowed::empty(py, library, &shape::of_gauge(lattice), device)?;
        let mut to = array.write();
        self.with(py, |links| Transfer::native(device, lattice)?.export_gauge(links, &mut to))?;
        Ok(array.object)
    }

    #[pyo3(signature = (dtype = None, copy = None))]
    fn __array__<'py>(&self, py: Python<'py>, dtype: Option<Bound<'py, PyAny>>, copy: Option<bool>) -> Object<'py> {
        results::for_numpy(self.array(py, "numpy")?, dtype, copy)
    }

    /// The mean Re tr / 3 of the plaquettes.
    fn plaquette(&self, py: Python) -> PyResult<f64> {
        Ok(self.with(py, Observables::of)?.plaquette())
    }

    /// The plaquettes, the energy density and the topological charge.
    fn observables<'py>(&self, py: Python<'py>) -> Object<'py> {
        let measured = self.with(py, Observables::of)?;
        record!(
            py,
            Observables {
                spatial_plaquette: measured.spatial_plaquette,
                temporal_plaquette: measured.temporal_plaquette,
                spatial_energy: measured.spatial_energy,
                temporal_energy: measured.temporal_energy,
                charge: measured.charge,
            }
        )
    }

    /// The mean tr / 3 of the product of the links around time.
    fn polyakov_loop(&self, py: Python) -> PyResult<Complex64> {
        self.with(py, polyakov_loop)
    }

    /// A smeared copy. `smearing` is "ape:ALPHA,STEPS,AXES" or "stout:RHO,STEPS,AXES", such as "stout:0.1,6,xyzt".
    fn smear(&self, py: Python, smearing: &str) -> PyResult<Self> {
        let smearing: LinkSmearing = parse(smearing)?;
        self.with(py, |links| smearing.apply(links)).map(Self)
    }

    /// Follows the gradient flow of the "wilson" or the "symanzik" action, and returns its `Flow`.
    ///
    /// It measures at the start, after `every` so many steps, and at the end.
    #[pyo3(signature = (*, step, steps, action = "wilson", every = 1))]
    fn flow<'py>(&self, py: Python<'py>, step: f64, steps: usize, action: &str, every: usize) -> Object<'py> {
        flow::follow(py, &self.0, action, step, steps, every)
    }

    /// What a number format makes of the links, when it stores 18, 12 or 8 reals of each.
    ///
    /// Links that would change by more than the format's rounding are refused.
    #[pyo3(signature = (format, *, compression = 18))]
    fn rounded(&self, py: Python, format: &str, compression: usize) -> PyResult<Self> {
        let (format, compression) = (parse::<AnyFormat>(format)?, settings::compression(compression)?);
        self.with(py, |links| links.convert(format, compression)?.convert(Double2, Rows18)).map(Self)
    }

    /// The extents along x, y, z and t.
    #[getter]
    fn dims<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        results::dims(py, self.0.lattice().dims())
    }

    /// Where it is.
    #[getter]
    fn device(&self) -> Device {
        Device(self.0.device().clone())
    }

    fn __repr__(&self) -> String {
        format!("<Gauge {} on {}>", self.0.lattice(), self.0.device())
    }
}
