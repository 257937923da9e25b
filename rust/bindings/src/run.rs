//! Runs core work without the GIL, and turns its failures into Python's exceptions.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};

use finetti_core::engine::{Engine, Purpose, Seed, Watch};
use finetti_core::population::{Counts, Table};
use finetti_core::{Error, Result};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pub type Vector<'py> = PyReadonlyArray1<'py, f64>;
pub type Matrix<'py> = PyReadonlyArray2<'py, f64>;

/// `finetti._engine.Run`.
#[derive(FromPyObject)]
pub struct Run {
    key: [u8; 32],
    first_path: u64,
    threads: Option<usize>,
    report: Py<PyAny>,
}

impl Run {
    /// Runs `work` detached. Between polls, Ctrl-C or a failing progress bar cancels it.
    pub fn detached<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut Engine) -> Result<T> + Send,
    ) -> PyResult<T> {
        let mut interruption = None;
        let outcome = detached(py, || {
            let monitor = Box::new(|finished| {
                let polled = Python::attach(|py| {
                    py.check_signals().and_then(|()| self.report.call1(py, (finished,)))
                });
                interruption = polled.err();
                if interruption.is_some() {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            });
            work(&mut Engine {
                seed: Seed::new(self.key),
                first_path: self.first_path,
                threads: self.threads,
                monitor,
            })
        });
        interruption.map_or(outcome, Err)
    }

    /// Runs one task of about `cost` nanoseconds, which Ctrl-C can stop.
    pub fn watched<T: Send>(
        &self,
        py: Python,
        cost: usize,
        task: impl Fn(&Watch) -> Result<T> + Sync,
    ) -> PyResult<T> {
        // A short task ends before anyone could interrupt it, and need not wait for a thread.
        let cost = if cost < 20_000_000 { 0.0 } else { cost as f64 };
        self.detached(py, |engine| {
            Ok(engine.map(Purpose::Jump, cost, 1, |path| task(path.watch))?.swap_remove(0))
        })
    }
}

/// Runs `work` without the GIL. A panic becomes an error that `except Exception` can catch.
pub fn detached<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    py.detach(|| match catch_unwind(AssertUnwindSafe(work)) {
        Ok(outcome) => outcome.map_err(exception),
        Err(_) => Err(PyRuntimeError::new_err(
            "finetti hit an internal error, printed above; please report it",
        )),
    })
}

pub fn exception(error: Error) -> PyErr {
    match error {
        Error::Invalid(message) => PyValueError::new_err(message),
        other => PyRuntimeError::new_err(other.to_string()),
    }
}

pub fn table<'a>(matrix: &'a Matrix) -> PyResult<Table<'a>> {
    // `as_slice` would accept Fortran's order too, and scramble the rows.
    if !matrix.is_c_contiguous() {
        return Err(PyValueError::new_err("a table must be stored row after row"));
    }
    Table::new(matrix.as_slice()?, matrix.shape()[1]).map_err(exception)
}

/// No counts mean one for each of the `rows`.
pub fn counts<'a>(counts: &'a Option<Vector>, rows: usize) -> PyResult<Counts<'a>> {
    Ok(match counts {
        Some(counts) => Counts::Given(counts.as_slice()?),
        None => Counts::Ones(rows),
    })
}
