//! The library's errors as Python's exceptions.

use crate::arguments::wrong;
use pyo3::{
    exceptions::{PyFileExistsError, PyMemoryError, PyRuntimeError},
    import_exception,
    prelude::*,
};
use quarkstream::{Error, ErrorClass, files::FileErrorKind};
use std::io;

import_exception!(quarkstream, ConvergenceError);
import_exception!(quarkstream, FileFormatError);
import_exception!(quarkstream, GpuError);

pub fn raise(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let message = error.to_string();
    match (error.class(), error) {
        (ErrorClass::File, Error::File(file)) => match file.kind {
            FileErrorKind::Io(cause) => io::Error::new(cause.kind(), message).into(),
            FileErrorKind::Exists => PyFileExistsError::new_err(format!(
                "{} exists; to replace it, pass overwrite=True",
                file.path.display()
            )),
            _ => FileFormatError::new_err(message),
        },
        (_, Error::DeviceMismatch) => wrong("the fields are on different devices; give each the same `device`"),
        (ErrorClass::Argument, _) => wrong(message),
        (ErrorClass::Memory, _) => PyMemoryError::new_err(message),
        (ErrorClass::Device, _) => GpuError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}
