//! The list of number formats.

use crate::results::record;
use pyo3::{prelude::*, types::PyDict};
use quarkstream::{AnyFormat, Kind};

/// The number formats by their names, the most accurate first. A name may be followed by "+stochastic".
#[pyfunction]
pub fn formats(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    let all = PyDict::new(py);
    for format in AnyFormat::BUILT_IN {
        let spinor_bytes = size_of::<u32>() * format.words(Kind::Spinor.reals());
        let facts =
            record!(py, Format { epsilon: format.epsilon(), range: format.range(), spinor_bytes: spinor_bytes });
        all.set_item(format.name(), facts?)?;
    }
    Ok(all)
}
