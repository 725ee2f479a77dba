//! Threads that take turns at an operator.

use crate::call::is_interrupted;
use pyo3::{exceptions::PyRuntimeError, prelude::*};
use quarkstream::{Error, Result, foreign::ForeignDirac};
use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    thread::{self, ThreadId},
    time::Duration,
};

/// Unlike a plain lock, it heeds Ctrl-C while it waits, and knows who holds it.
pub struct Turns {
    /// The operator, or the thread that has taken it.
    state: Mutex<Result<Box<ForeignDirac>, ThreadId>>,
    returned: Condvar,
}

impl Turns {
    pub fn new(operator: ForeignDirac) -> Self {
        Self { state: Mutex::new(Ok(operator.into())), returned: Condvar::new() }
    }

    fn state(&self) -> MutexGuard<'_, Result<Box<ForeignDirac>, ThreadId>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Signal handlers run in the middle of a call, and would wait for its end for ever.
    pub fn require_free(&self) -> PyResult<()> {
        match *self.state() {
            Err(holder) if holder == thread::current().id() => {
                Err(PyRuntimeError::new_err("a signal handler cannot use the operator that it has interrupted"))
            }
            _ => Ok(()),
        }
    }

    pub fn with<T>(&self, work: impl FnOnce(&mut ForeignDirac) -> T) -> Result<T> {
        let mut operator = loop {
            let waited =
                self.returned.wait_timeout_while(self.state(), Duration::from_millis(50), |state| state.is_err());
            let mut state = waited.unwrap_or_else(PoisonError::into_inner).0;
            if state.is_ok()
                && let Ok(operator) = std::mem::replace(&mut *state, Err(thread::current().id()))
            {
                break operator;
            }
            drop(state);
            if is_interrupted() {
                return Err(Error::Interrupted);
            }
        };
        // After a panic the workspace may be in any state.
        let outcome = catch_unwind(AssertUnwindSafe(|| work(&mut operator))).inspect_err(|_| operator.release());
        *self.state() = Ok(operator);
        self.returned.notify_one();
        Ok(outcome.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}
