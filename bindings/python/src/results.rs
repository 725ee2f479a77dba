//! Results as the records of `_results.py`, and as NumPy arrays.

use crate::{arguments::wrong, error::ConvergenceError};
use pyo3::{prelude::*, types::PyTuple};
use quarkstream::{
    Dims,
    solver::{Report, TraceRow},
};

pub type Object<'py> = PyResult<Bound<'py, PyAny>>;

/// A dictionary, from `key: value` pairs.
macro_rules! dict {
    ($py:expr, $($key:ident: $value:expr),* $(,)?) => {{
        let dict = pyo3::types::PyDict::new($py);
        $(dict.set_item(stringify!($key), $value)?;)*
        dict
    }};
}

/// An instance of one of the package's dataclasses.
macro_rules! record {
    ($py:expr, $Class:ident { $($fields:tt)* }) => {
        $py.import("quarkstream._results")?.call_method(stringify!($Class), (), Some(&$crate::results::dict!($py, $($fields)*)))
    };
}
pub(crate) use {dict, record};

/// For the few numbers of a result. Fields go through [`Borrowed`](crate::array::Borrowed).
pub fn array<'py, T: IntoPyObject<'py>>(py: Python<'py>, values: impl IntoIterator<Item = T>) -> Object<'py> {
    py.import("numpy")?.call_method1("array", (Vec::from_iter(values),))
}

pub fn dims(py: Python<'_>, dims: Dims) -> PyResult<Bound<'_, PyTuple>> {
    PyTuple::new(py, dims.extents())
}

pub fn report<'py>(py: Python<'py>, report: &Report) -> Object<'py> {
    let rows = || report.trace.iter();
    let reals = |real: fn(&TraceRow) -> f64| array(py, rows().map(real));
    let counts = |count: fn(&TraceRow) -> usize| array(py, rows().map(count));
    let trace = dict!(py,
        first_column: counts(|row| row.first_column)?,
        columns: counts(|row| row.columns)?,
        iteration: counts(|row| row.iteration)?,
        applications: counts(|row| row.applications)?,
        stage: array(py, rows().map(|row| row.stage.to_string()))?,
        iterated_residual: reals(|row| row.iterated_residual)?,
        true_residual: reals(|row| row.true_residual.unwrap_or(f64::NAN))?,
        bytes: reals(|row| row.bytes)?,
        seconds: reals(|row| row.time.as_secs_f64())?,
    );
    let columns = dict!(py,
        iterations: array(py, report.columns.iter().map(|column| column.iterations))?,
        applications: array(py, report.columns.iter().map(|column| column.applications))?,
        updates: array(py, report.columns.iter().map(|column| column.updates))?,
        true_residual: array(py, report.columns.iter().map(|column| column.true_residual))?,
    );
    record!(
        py,
        Report {
            iterations: report.iterations,
            applications: report.applications,
            true_residual: report.true_residual,
            seconds: report.time.as_secs_f64(),
            batch: report.batch,
            escalations: Vec::from_iter(report.escalations.iter().map(ToString::to_string)),
            columns: columns,
            trace: trace,
        }
    )
}

/// The exception for a solve that missed its tolerance.
pub fn not_converged(message: String, solution: Bound<PyAny>, best: &Report) -> PyErr {
    let raise = |report: Bound<PyAny>| ConvergenceError::new_err((message, solution.clone().unbind(), report.unbind()));
    report(solution.py(), best).map_or_else(|error| error, raise)
}

/// What `__array__` returns for a copy of a field.
pub fn for_numpy<'py>(array: Bound<'py, PyAny>, dtype: Option<Bound<'py, PyAny>>, copy: Option<bool>) -> Object<'py> {
    if copy == Some(false) {
        return Err(wrong("a field has its own layout, so an array of it is always a copy"));
    }
    array.py().import("numpy")?.call_method1("asarray", (array, dtype))
}
