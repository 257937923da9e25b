//! Futures of the copula rules.

use finetti_core::copula::{self, ClassFutures, ConditionalFutures, Level, Stride};
use pyo3::prelude::*;

use super::fits::Kernels;
use crate::query::Out;
use crate::run::{Matrix, Run, table};

/// `finetti._copula._history.Future`.
#[derive(FromPyObject)]
pub struct Future {
    seen: u64,
    horizon: Option<u64>,
    steps: String,
}

impl From<Future> for copula::Future {
    fn from(future: Future) -> Self {
        let stride = match future.steps.as_str() {
            "literal" => Some(Stride::LITERAL),
            "blocks" => Some(Stride::FUTURE),
            _ => None,
        };
        Self { seen: future.seen, horizon: future.horizon, stride }
    }
}

#[pyfunction]
pub fn curves(
    py: Python,
    kernels: Kernels,
    future: Future,
    scores: Matrix,
    mut out: Out,
    run: Run,
) -> PyResult<()> {
    let (copula, scores, out) = (kernels.copula()?, table(&scores)?, out.as_slice_mut()?);
    let (gaussian, future) = (future.steps == "gaussian", copula::Future::from(future));
    run.detached(py, |engine| match gaussian {
        true => future.gaussian(engine, &copula, scores.slice(0, scores.rows()), out),
        false => future.curves(engine, &copula, scores, out),
    })
}

#[pyfunction]
pub fn walk(
    py: Python,
    kernels: Kernels,
    future: Future,
    atoms: Matrix,
    mut out: Out,
    run: Run,
) -> PyResult<()> {
    let (copula, atoms, out) = (kernels.copula()?, table(&atoms)?, out.as_slice_mut()?);
    run.detached(py, |engine| copula::Future::from(future).walk(engine, &copula, atoms, out))
}

#[pyfunction]
pub fn mixing_weights(py: Python, seen: u64, mut out: Out, run: Run) -> PyResult<()> {
    let count = out.as_array().ncols();
    let out = out.as_slice_mut()?;
    run.detached(py, |engine| copula::mixing_weights(engine, seen, count, out))
}

/// The `tables` are the atoms, the rows to follow, and each row's scores.
#[pyfunction]
pub fn conditional_futures(
    py: Python,
    kernels: Kernels,
    future: Future,
    tables: (Matrix, Matrix, Matrix),
    mut out: Out,
    run: Run,
) -> PyResult<()> {
    let (copula, out) = (kernels.copula()?, out.as_slice_mut()?);
    let (atoms, rows, scores) = (table(&tables.0)?, table(&tables.1)?, table(&tables.2)?);
    run.detached(py, |engine| {
        ConditionalFutures::new(&copula, future.into(), atoms, rows, scores)?.fill(engine, out)
    })
}

/// The `start` is some rows, their two probabilities, and how many of them are atoms. If all
/// are, this stores the steps and not the last probabilities.
#[pyfunction]
pub fn class_futures(
    py: Python,
    kernels: Kernels,
    future: Future,
    start: (Matrix, Matrix, usize),
    mut out: Out,
    run: Run,
) -> PyResult<()> {
    let (copula, out) = (kernels.copula()?, out.as_slice_mut()?);
    let (rows, chances, atoms) = (table(&start.0)?, table(&start.1)?, start.2);
    run.detached(py, |engine| {
        let level = |(lower, upper)| Level { lower, upper, ..Level::default() };
        let levels: Vec<_> = chances.column(0).zip(chances.column(1)).map(level).collect();
        let futures = ClassFutures::new(&copula, future.into(), rows, &levels, atoms)?;
        if atoms == rows.rows() { futures.walk(engine, out) } else { futures.fill(engine, out) }
    })
}
