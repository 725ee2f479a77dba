//! Sources and propagators that stay on their device.

use crate::{
    arguments::{choose, parse},
    array::Borrowed,
    call::run_on,
    device::{self, Device},
    files,
    results::{self, Object, array},
    shape,
};
use pyo3::{
    prelude::*,
    types::{PyDict, PyTuple},
};
use quarkstream::{
    self as qs, AnyFormat, Double2, Kind, Propagator, Sites, SpinorField,
    files::{FermionFile, Role},
    foreign::Transfer,
};
use std::path::PathBuf;

const KINDS: [(&str, Kind); 3] = [("wilson", Kind::Spinor), ("staggered", Kind::Colours), ("doublet", Kind::Doublet)];

/// Columns of quarks on a device, such as a source or a propagator, which never change.
///
/// `values` is a NumPy, CuPy or PyTorch array of the shape (..., T, Z, Y, X, 4, 3), in the DeGrand-Rossi basis. The
/// `kind` "staggered" has no spin axis, and "doublet" has an axis of two flavours before T. In a propagator, column
/// 3 s + c belongs to the source's spin s and colour c.
#[pyclass(frozen, module = "quarkstream")]
pub struct Quarks(pub Propagator);

impl From<SpinorField> for Quarks {
    fn from(field: SpinorField) -> Self {
        Self(field.into())
    }
}

impl Quarks {
    fn with<T: Send>(&self, py: Python, work: impl FnOnce(&SpinorField) -> qs::Result<T> + Send) -> PyResult<T> {
        run_on(py, self.0.field().device(), || work(self.0.field()))
    }

    fn extents(&self) -> Vec<usize> {
        let field = self.0.field();
        [vec![field.columns()], shape::of_column(field.lattice(), field.shape().kind, Sites::All)].concat()
    }
}

#[pymethods]
impl Quarks {
    #[new]
    #[pyo3(signature = (values, *, kind = "wilson", device = None))]
    fn new(py: Python, values: &Bound<PyAny>, kind: &str, device: Option<&Bound<PyAny>>) -> PyResult<Self> {
        let (kind, device) = (choose("kind", kind, KINDS)?, device::resolve(py, device)?);
        let values = Borrowed::input(values, &device)?;
        let (lattice, from) = (shape::lattice_of_quarks(&values.shape, kind)?, values.read());
        let import = || Transfer::native(&device, lattice)?.import_new(kind, Sites::All, &from);
        run_on(py, &device, import).map(Self::from)
    }

    /// Reads a SciDAC, USQCD, ETMC or NumPy file, and verifies its checksums.
    ///
    /// `sources` reads the sources of a USQCD propagator in the place of its solutions. The `kind` is the file's, unless
    /// "doublet" pairs its columns. The columns of an ETMC file belong to sources in another gamma basis, so of the
    /// contractions only the pion holds for them.
    #[staticmethod]
    #[pyo3(signature = (path, *, sources = false, kind = None, dims = None, ignore_checksum = false, device = None))]
    fn load(
        py: Python,
        path: PathBuf,
        sources: bool,
        kind: Option<&str>,
        dims: Option<[usize; 4]>,
        ignore_checksum: bool,
        device: Option<&Bound<PyAny>>,
    ) -> PyResult<Self> {
        let (options, device) = (files::reading(dims, ignore_checksum)?, device::resolve(py, device)?);
        let kind = kind.map(|kind| choose("kind", kind, KINDS)).transpose()?;
        let read = || {
            let file = FermionFile::open(path, &options, device.ranks())?;
            let own = file.shape().quark.into();
            SpinorField::read(&device, &file, if sources { Role::Source } else { Role::Field }, kind.unwrap_or(own))
        };
        run_on(py, &device, read).map(Self::from)
    }

    /// Writes a SciDAC or NumPy file, or with its `sources` a USQCD propagator. `FileOptions` lists the other keywords.
    #[pyo3(signature = (path, *, sources = None, label = "", **options))]
    fn save<'py>(
        &self,
        py: Python<'py>,
        path: PathBuf,
        sources: Option<&Self>,
        label: &str,
        options: Option<&Bound<PyDict>>,
    ) -> Object<'py> {
        let (options, sources) = (files::writing(options)?, sources.map(|sources| sources.0.field()));
        files::written(py, self.with(py, |field| field.save_with(path, options, sources, label))?)
    }

    /// A copy of the values as a "numpy" array, or on the field's own device as a "cupy" or "torch" one.
    #[pyo3(signature = (library = "numpy"))]
    fn array<'py>(&self, py: Python<'py>, library: &str) -> Object<'py> {
        let mut array = Borrowed::empty(py, library, &self.extents(), self.0.field().device())?;
        let mut to = array.write();
        self.with(py, |field| Transfer::native(field.device(), field.lattice())?.export(field, &mut to))?;
        Ok(array.object)
    }

    #[pyo3(signature = (dtype = None, copy = None))]
    fn __array__<'py>(&self, py: Python<'py>, dtype: Option<Bound<'py, PyAny>>, copy: Option<bool>) -> Object<'py> {
        results::for_numpy(self.array(py, "numpy")?, dtype, copy)
    }

    /// The sum of tr S S^dagger over each time slice, by lattice time and not by the distance from the source.
    fn pion<'py>(&self, py: Python<'py>) -> Object<'py> {
        array(py, self.with(py, |_| self.0.pion_correlator())?)
    }

    /// For a domain-wall propagator, the same sum at the middle of the fifth dimension; otherwise None.
    fn midpoint<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.with(py, |_| self.0.midpoint_correlator())?.map(|sums| array(py, sums)).transpose()
    }

    /// What a number format, such as "short4" or "half8+stochastic", makes of the values. `seed` picks the noise.
    #[pyo3(signature = (format, *, seed = 0))]
    fn rounded(&self, py: Python, format: &str, seed: u64) -> PyResult<Self> {
        let format: AnyFormat = parse(format)?;
        let round = |field: &SpinorField| {
            let mut stored = field.zeros_like(format)?;
            stored.seed_rounding(seed);
            stored.copy_from(field).and_then(|()| stored.convert(Double2))
        };
        self.with(py, round).map(Self::from)
    }

    /// That of its array, whose first axis counts the columns.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.extents())
    }

    /// The extents along x, y, z and t.
    #[getter]
    fn dims<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        results::dims(py, self.0.field().lattice().dims())
    }

    /// Where it is.
    #[getter]
    fn device(&self) -> Device {
        Device(self.0.field().device().clone())
    }

    fn __repr__(&self) -> String {
        format!("<Quarks {} on {}>", shape::tuple(&self.extents()), self.0.field().device())
    }
}
