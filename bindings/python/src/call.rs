//! Calling the library: without the interpreter's lock, stopping on Ctrl-C, and with panics as exceptions.

use crate::error::raise;
use pyo3::{exceptions::PyRuntimeError, prelude::*};
use quarkstream::{Device, Result};
use std::{
    cell::{Cell, RefCell},
    panic::{AssertUnwindSafe, catch_unwind},
    process,
    sync::OnceLock,
    time::{Duration, Instant},
};

/// A look for signals takes the interpreter's lock, which a busy thread may hold for 5 ms.
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

thread_local! {
    static LAST_LOOK: Cell<Instant> = Cell::new(Instant::now());
    /// What a signal's handler has raised during this thread's call.
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// Runs Python's signal handlers now and then, and tells whether one has raised an exception.
pub fn is_interrupted() -> bool {
    if LAST_LOOK.get().elapsed() >= BETWEEN_LOOKS {
        if let Some(Err(error)) = Python::try_attach(|py| py.check_signals()) {
            RAISED.set(Some(error));
        }
        LAST_LOOK.set(Instant::now());
    }
    RAISED.with_borrow(Option::is_some)
}

/// Does some work while other Python threads run.
pub fn run<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    require_not_forked()?;
    let outcome = py.detach(|| catch_unwind(AssertUnwindSafe(work)));
    match (RAISED.take(), outcome) {
        (Some(interrupt), _) => Err(interrupt),
        (None, Ok(result)) => result.map_err(raise),
        (None, Err(panic)) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            Err(PyRuntimeError::new_err(format!("a bug in quarkstream: {}", text.unwrap_or("a panic"))))
        }
    }
}

/// Like [`run`], and waits for the device even if the work fails. After that any stream may use or free the arrays.
pub fn run_on<T: Send>(py: Python, device: &Device, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    run(py, || {
        let (result, waited) = (work(), device.synchronize());
        result.and_then(|value| waited.map(|()| value))
    })
}

/// A forked process has none of its parent's threads, and would wait for them for ever.
fn require_not_forked() -> PyResult<()> {
    static FIRST_USER: OnceLock<u32> = OnceLock::new();
    if *FIRST_USER.get_or_init(process::id) == process::id() {
        return Ok(());
    }
    let message = "quarkstream cannot run in a process that was forked after its use; choose the start method 'spawn'";
    Err(PyRuntimeError::new_err(message))
}
