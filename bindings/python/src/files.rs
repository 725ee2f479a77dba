//! Files, with no device.

use crate::{
    arguments::{choose, parse, wrong},
    call::{is_interrupted, run},
    error::raise,
    results::{self, Object, record},
};
use pyo3::{exceptions::PyTypeError, prelude::*, types::PyDict};
use quarkstream::{
    self as qs, Dims,
    files::{
        ByteOrder, Checksum, Contents, Existing, GaugeWriter, OutputFormat, Precision, ReadOptions, Rows, WriteOptions,
        Written, read_gauge,
    },
    ranks::Ranks,
};
use std::path::{Path, PathBuf};

pub fn reading(dims: Option<[usize; 4]>, ignore_checksum: bool) -> PyResult<ReadOptions> {
    Ok(ReadOptions { dims: dims.map(Dims::new).transpose().map_err(raise)?, ignore_checksum })
}

pub fn writing(given: Option<&Bound<PyDict>>) -> PyResult<WriteOptions> {
    let mut options = WriteOptions::default();
    for (key, value) in given.into_iter().flatten() {
        match key.extract()? {
            "format" => options.format = Some(parse(value.extract()?)?),
            "bits" => {
                let precisions = [Precision::Single, Precision::Double].map(|precision| (precision.bits(), precision));
                options.precision = Some(choose("bits", value.extract()?, precisions)?);
            }
            "byte_order" => {
                let orders = [ByteOrder::Big, ByteOrder::Little].map(|order| (order.to_string(), order));
                options.byte_order = Some(choose("byte_order", value.extract()?, orders)?);
            }
            "rows" => options.rows = choose("rows", value.extract()?, [(2, Rows::Two), (3, Rows::Three)])?,
            "overwrite" => options.existing = if value.extract()? { Existing::Replace } else { Existing::Keep },
            other => {
                return Err(PyTypeError::new_err(format!("'{other}' is no option; see help(quarkstream.FileOptions)")));
            }
        }
    }
    Ok(options)
}

pub fn written(py: Python<'_>, written: Written) -> Object<'_> {
    record!(
        py,
        Written {
            format: written.format.to_string(),
            bits: written.precision.bits(),
            bytes: written.bytes,
            checksums: written.checksums,
            largest_change: written.largest_change,
        }
    )
}

fn open(path: &Path, options: &ReadOptions) -> qs::Result<Contents> {
    Ok(Contents::or_fermions(read_gauge(path, options), path, options, &Ranks::default())?)
}

fn check_interrupt() -> qs::Result<()> {
    if is_interrupted() { Err(qs::Error::Interrupted) } else { Ok(()) }
}

/// Reads and verifies a file of any known format, and returns a `GaugeInfo` or a `QuarksInfo`.
///
/// `dims` gives x, y, z and t for a file that does not state them.
#[pyfunction]
#[pyo3(signature = (path, *, dims = None, ignore_checksum = false))]
pub fn info(py: Python<'_>, path: PathBuf, dims: Option<[usize; 4]>, ignore_checksum: bool) -> Object<'_> {
    let options = reading(dims, ignore_checksum)?;
    match run(py, || open(&path, &options))? {
        Contents::Gauge(file) => record!(
            py,
            GaugeInfo {
                format: file.format.to_string(),
                dims: results::dims(py, file.gauge.dims())?,
                bits: file.bits,
                checksum: file.checksum.to_string(),
                plaquette: file.plaquette,
                link_trace: file.link_trace,
            }
        ),
        Contents::Fermions(file) => {
            let shape = file.shape();
            let verify = |worst: Checksum, (role, column)| {
                check_interrupt().and_then(|()| Ok(worst.max(file.read(role, column)?.1)))
            };
            let checksum = run(py, || shape.fields().try_fold(Checksum::Ok, verify))?;
            record!(
                py,
                QuarksInfo {
                    format: file.format().to_string(),
                    dims: results::dims(py, shape.dims)?,
                    bits: file.bits(),
                    checksum: checksum.to_string(),
                    kind: shape.quark.to_string(),
                    columns: shape.columns,
                    has_sources: shape.has_sources,
                }
            )
        }
    }
}

/// Copies a gauge field, a source or a propagator into a file of another format. NumPy's leaves out a propagator's
/// sources.
///
/// `dims` and `ignore_checksum` are for reading, and `FileOptions` lists the other keywords.
#[pyfunction]
#[pyo3(signature = (source, target, *, dims = None, ignore_checksum = false, **options))]
pub fn convert<'py>(
    py: Python<'py>,
    source: PathBuf,
    target: PathBuf,
    dims: Option<[usize; 4]>,
    ignore_checksum: bool,
    options: Option<&Bound<PyDict>>,
) -> Object<'py> {
    let (reading, options) = (reading(dims, ignore_checksum)?, writing(options)?);
    if options.format.or(OutputFormat::from_extension(&target)).is_none() {
        return Err(wrong(format!("the extension of {} names no format; give one", target.display())));
    }
    let copy = || match open(&source, &reading)? {
        Contents::Gauge(file) => {
            Ok(GaugeWriter::create(target, options)?.write(&file.gauge, &format!("converted from {}", file.format))?)
        }
        Contents::Fermions(file) => file.convert(&target, options, |_| check_interrupt()),
    };
    written(py, run(py, copy)?)
}
