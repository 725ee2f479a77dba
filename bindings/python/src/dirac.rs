//! Applying and inverting a Dirac operator.

use crate::{
    actions,
    arguments::wrong,
    array::Borrowed,
    call::run_on,
    error::raise,
    gauge::Gauge,
    hadrons,
    quarks::Quarks,
    results::{self, Object, not_converged},
    settings, shape,
    sources::{self, Gaussian},
    turns::Turns,
};
use pyo3::{
    IntoPyObjectExt,
    exceptions::PyTypeError,
    prelude::*,
    types::{PyDict, PyTuple},
};
use quarkstream::{
    self as qs, Dagger, Device, DiracParameters, Error, GaugeField, Propagator, Sites, Smearing, SpinorField,
    foreign::{ForeignDirac, Operator, Start, Task, Transfer},
    solver::Report,
};

/// A Dirac operator M on a gauge field, from `wilson`, `staggered`, `asqtad`, `hisq` or `domain_wall`.
///
/// It acts on NumPy, CuPy and PyTorch arrays that end in `column_shape()`, or in those axes flattened. Any axes before
/// them count columns. A result is complex128, and has its input's library, device and shape.
///
/// It keeps its workspace between calls, and calls from several threads take turns. SciPy takes it as an operator.
#[pyclass(frozen, module = "quarkstream")]
pub struct Dirac {
    gauge: Py<Gauge>,
    parameters: DiracParameters,
    operator: Turns,
}

impl Dirac {
    pub fn new(
        gauge: &Bound<Gauge>,
        build: impl FnOnce(&Transfer, &GaugeField) -> qs::Result<ForeignDirac> + Send,
    ) -> PyResult<Self> {
        let links = &gauge.get().0;
        let transfer = || Transfer::native(links.device(), links.lattice());
        let operator = run_on(gauge.py(), links.device(), || build(&transfer()?, links))?;
        Ok(Self {
            gauge: gauge.clone().unbind(),
            parameters: operator.dirac().parameters(),
            operator: Turns::new(operator),
        })
    }

    fn links(&self) -> &GaugeField {
        &self.gauge.get().0
    }

    fn device(&self) -> &Device {
        self.links().device()
    }

    fn column(&self, sites: Sites) -> Vec<usize> {
        shape::of_column(self.links().lattice(), self.parameters.kind(), sites)
    }

    fn columns<'py>(&self, array: &Bound<'py, PyAny>, sites: Sites) -> PyResult<Borrowed<'py>> {
        // Twelve columns would pass for the layers of one, and on a GPU they would go through the host.
        if array.is_instance_of::<Quarks>() {
            return Err(PyTypeError::new_err(
                "this takes an array; give Quarks to `propagator`, or take their `array`",
            ));
        }
        let columns = Borrowed::input(array, self.device())?;
        shape::require_columns(&columns.shape, &self.column(sites)).map(|()| columns)
    }

    fn task(&self, sites: Sites, given: Option<&Bound<PyDict>>) -> PyResult<Task> {
        settings::task(self.device(), &self.parameters, sites, given)
    }

    /// It leaves the work's errors to the caller, since a failed solve holds more than a message.
    fn with<T: Send>(&self, py: Python, work: impl FnOnce(&mut ForeignDirac) -> T + Send) -> PyResult<T> {
        self.operator.require_free()?;
        run_on(py, self.device(), || self.operator.with(work))
    }

    fn act<'py>(
        &self,
        operator: Operator,
        psi: &Bound<'py, PyAny>,
        dagger: bool,
        out: Option<Bound<'py, PyAny>>,
    ) -> Object<'py> {
        let (Operator::Dirac(sites) | Operator::Hop(sites)) = operator;
        let (py, psi) = (psi.py(), self.columns(psi, sites)?);
        let mut out = psi.result(out, &psi.shape, self.device())?;
        let (mut to, from, dagger) = (out.write(), psi.read(), if dagger { Dagger::Yes } else { Dagger::No });
        self.with(py, |dirac| dirac.apply(operator, dagger, &mut to, &from))?.map_err(raise)?;
        Ok(out.object)
    }

    fn propagate(&self, py: Python, task: &Task, sources: &SpinorField) -> PyResult<(Propagator, Report)> {
        self.with(py, |dirac| dirac.solver(task)?.propagate(sources))?.or_else(|error| match error {
            Error::NotConverged(failure) => {
                let (message, best) = (failure.to_string(), Quarks(failure.solution.into()));
                Err(not_converged(message, best.into_bound_py_any(py)?, &failure.report))
            }
            other => Err(raise(other)),
        })
    }
}

#[pymethods]
impl Dirac {
    /// M psi, or with `dagger` the adjoint's product. `out` may give the array to write to, which may be `psi`.
    ///
    /// On the `sites` "even" or "odd" it is the Schur complement there, or for staggered quarks M^dagger M.
    #[pyo3(signature = (psi, *, dagger = false, sites = "all", out = None))]
    fn apply<'py>(
        &self,
        psi: &Bound<'py, PyAny>,
        dagger: bool,
        sites: &str,
        out: Option<Bound<'py, PyAny>>,
    ) -> Object<'py> {
        self.act(Operator::Dirac(settings::sites(sites)?), psi, dagger, out)
    }

    /// The hopping term D psi, with no factor. For a result on the `sites` of one parity, `psi` is on the other.
    #[pyo3(signature = (psi, *, dagger = false, sites = "all", out = None))]
    fn hop<'py>(
        &self,
        psi: &Bound<'py, PyAny>,
        dagger: bool,
        sites: &str,
        out: Option<Bound<'py, PyAny>>,
    ) -> Object<'py> {
        self.act(Operator::Hop(settings::sites(sites)?), psi, dagger, out)
    }

    /// Solves `apply(x, sites=sites) = b`, from zero or from a `guess`, and returns x and a `Report`.
    ///
    /// `Settings` lists the other keywords. A solve that misses its tolerance raises `ConvergenceError`.
    #[pyo3(signature = (b, *, guess = None, sites = "all", out = None, **settings))]
    fn solve<'py>(
        &self,
        b: &Bound<'py, PyAny>,
        guess: Option<&Bound<'py, PyAny>>,
        sites: &str,
        out: Option<Bound<'py, PyAny>>,
        settings: Option<&Bound<PyDict>>,
    ) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
        let (py, task) = (b.py(), self.task(settings::sites(sites)?, settings)?);
        let b = self.columns(b, task.sites)?;
        let (mut x, mut start) = (b.result(out, &b.shape, self.device())?, Start::Zero);
        if let Some(guess) = guess {
            let guess = Borrowed::input(guess, self.device())?;
            if guess.shape != b.shape || x.overlaps(&b) {
                return Err(wrong("a guess must have the shape of b, and out cannot then share memory with b"));
            }
            (x, start) = (x.filled(&guess, self.device())?, Start::Guess);
        }
        let (mut to, from) = (x.write(), b.read());
        match self.with(py, |dirac| dirac.solve(&task, &mut to, &from, start))? {
            Ok(report) => Ok((x.object, results::report(py, &report)?)),
            Err(Error::NotConverged(failure)) => Err(not_converged(failure.to_string(), x.object, &failure.report)),
            Err(other) => Err(raise(other)),
        }
    }

    /// Solves (A^dagger A + shift) x = b for all `shifts` at once, by CG. A is what `apply` applies on those `sites`,
    /// except that the staggered operator on one parity stands for A^dagger A itself.
    ///
    /// Returns the solutions, with a first axis for the shift, and a `Report` for each. A `ConvergenceError` holds all
    /// the solutions, and the report of the first shift that failed.
    #[pyo3(signature = (b, shifts, *, sites = "all", **settings))]
    fn solve_shifts<'py>(
        &self,
        b: &Bound<'py, PyAny>,
        shifts: Vec<f64>,
        sites: &str,
        settings: Option<&Bound<PyDict>>,
    ) -> PyResult<(Bound<'py, PyAny>, Vec<Bound<'py, PyAny>>)> {
        let (py, task) = (b.py(), self.task(settings::sites(sites)?, settings)?);
        let b = self.columns(b, task.sites)?;
        let mut x = b.result(None, &[&[shifts.len()], &b.shape[..]].concat(), self.device())?;
        let (mut to, from) = (x.write(), b.read());
        match self.with(py, |dirac| dirac.solve_shifts(&task, &shifts, &mut to, &from))? {
            Ok(reports) => Ok((x.object, reports.iter().map(|one| results::report(py, one)).collect::<PyResult<_>>()?)),
            Err(Error::ShiftsNotConverged(failure)) => {
                let message = failure.to_string();
                Err(match failure.results.into_iter().find_map(Result::err) {
                    Some(Error::NotConverged(first)) => not_converged(message, x.object, &first.report),
                    other => other.map_or_else(|| wrong(message), raise),
                })
            }
            Err(other) => Err(raise(other)),
        }
    }

    /// The right-hand sides for each spin and colour, as `Quarks`. `smear` may give a `Gaussian`.
    ///
    /// `source` is a site (x, y, z, t), or one of "point:X,Y,Z,T", "wall:T", "momentum:PX,PY,PZ,T", "z2:T,SEED" and
    /// "profile:X,Y,Z,T,RADIUS".
    #[pyo3(signature = (source, *, smear = None))]
    fn source(&self, source: &Bound<PyAny>, smear: Option<&Gaussian>) -> PyResult<Quarks> {
        let (measurement, quarks) = (sources::measurement(source, smear)?, &self.parameters);
        let sources = || measurement.prepare(self.links(), quarks)?.sources(quarks);
        run_on(source.py(), self.device(), sources).map(Quarks::from)
    }

    /// A copy of any `Quarks`, smeared along this operator's gauge field and across its boundaries.
    fn smear(&self, py: Python, quarks: &Quarks, gaussian: &Gaussian) -> PyResult<Quarks> {
        let mut gaussian = gaussian.0;
        gaussian.boundaries = self.parameters.boundaries();
        run_on(py, self.device(), || Smearing::new(self.links(), gaussian)?.apply(quarks.0.field())).map(Quarks::from)
    }

    /// Solves for all the columns of a source, and returns them as `Quarks` on the device, and a `Report`.
    ///
    /// `source` is `Quarks`, or what the method `source` takes. For domain-wall quarks both ends are physical ones,
    /// with no layers. `Settings` lists the other keywords.
    #[pyo3(signature = (source, **settings))]
    fn propagator<'py>(
        &self,
        source: &Bound<'py, PyAny>,
        settings: Option<&Bound<PyDict>>,
    ) -> PyResult<(Quarks, Bound<'py, PyAny>)> {
        let (py, task) = (source.py(), self.task(Sites::All, settings)?);
        let sources = source.cast().cloned().or_else(|_| Bound::new(py, self.source(source, None)?))?;
        let (propagator, report) = self.propagate(py, &task, sources.get().0.field())?;
        Ok((Quarks(propagator), results::report(py, &report)?))
    }

    /// Solves for a source, and measures every channel that these quarks have. `spectrum` takes a list of the results.
    ///
    /// `source` and `smear` are as for the method `source`, and `smear_sink` smears the other end alike. `momenta` is
    /// the largest n^2 among the momenta 2 pi n / L. `Settings` lists the other keywords.
    #[pyo3(signature = (source, *, smear = None, smear_sink = false, momenta = 0, **settings))]
    fn correlators<'py>(
        &self,
        source: &Bound<'py, PyAny>,
        smear: Option<&Gaussian>,
        smear_sink: bool,
        momenta: u32,
        settings: Option<&Bound<PyDict>>,
    ) -> Object<'py> {
        let (py, task, quarks) = (source.py(), self.task(Sites::All, settings)?, &self.parameters);
        let mut measurement = sources::measurement(source, smear)?;
        (measurement.smear_sink, measurement.momenta) = (smear_sink, momenta);
        let prepared = run_on(py, self.device(), || measurement.prepare(self.links(), quarks))?;
        let (propagator, report) =
            self.propagate(py, &task, &run_on(py, self.device(), || prepared.sources(quarks))?)?;
        let all = run_on(py, self.device(), || prepared.correlators(&propagator, quarks))?;
        hadrons::correlators(py, &all, quarks.boundaries()[3], measurement.source.origin()[3], &report)
    }

    /// Frees the workspace that is kept between calls.
    fn release(&self, py: Python) -> PyResult<()> {
        self.with(py, ForeignDirac::release)
    }

    /// The shape of one column: ([layers,] T, Z, Y, X, [4,] 3), with X / 2 on the `sites` "even" or "odd".
    #[pyo3(signature = (sites = "all"))]
    fn column_shape<'py>(&self, py: Python<'py>, sites: &str) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.column(settings::sites(sites)?))
    }

    /// `apply` on some sites, as a `scipy.sparse.linalg.LinearOperator`.
    #[pyo3(signature = (sites = "all"))]
    fn linear_operator<'py>(this: &Bound<'py, Self>, sites: &str) -> Object<'py> {
        this.py().import("quarkstream._scipy")?.call_method1("linear_operator", (this, sites))
    }

    /// The gauge field.
    #[getter]
    fn gauge(&self, py: Python) -> Py<Gauge> {
        self.gauge.clone_ref(py)
    }

    /// That of M as a matrix.
    #[getter]
    fn shape(&self) -> (usize, usize) {
        [self.column(Sites::All).iter().product(); 2].into()
    }

    /// complex128.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> Object<'py> {
        py.import("numpy")?.call_method1("dtype", ("complex128",))
    }

    /// M psi, by SciPy's name.
    fn matvec<'py>(&self, psi: &Bound<'py, PyAny>) -> Object<'py> {
        self.act(Operator::Dirac(Sites::All), psi, false, None)
    }

    fn __matmul__<'py>(&self, psi: &Bound<'py, PyAny>) -> Object<'py> {
        self.matvec(psi)
    }

    /// The adjoint's product, by SciPy's name.
    fn rmatvec<'py>(&self, psi: &Bound<'py, PyAny>) -> Object<'py> {
        self.act(Operator::Dirac(Sites::All), psi, true, None)
    }

    fn __repr__(&self) -> String {
        format!("<Dirac {}, {} on {}>", actions::describe(&self.parameters), self.links().lattice(), self.device())
    }
}
