//! Futures of the copula rules.

use finetti_core::copula::{self, ClassFutures, ConditionalFutures, Level, Splines, Steps};
use pyo3::prelude::*;

use super::fits::Kernels;
use crate::query::Out;
use crate::run::{Matrix, Run, Vector, table};

/// `finetti._copula._history.Future`.
#[derive(FromPyObject)]
pub struct Future {
    seen: u64,
    horizon: Option<u64>,
    steps: String,
}

impl From<Future> for copula::Future {
    fn from(future: Future) -> Self {
        let steps = match future.steps.as_str() {
            "literal" => Steps::Literal,
            "blocks" => Steps::Blocks,
            "gaussian" => Steps::Gaussian,
            _ => Steps::Pooled,
        };
        Self { seen: future.seen, horizon: future.horizon, steps }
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
    run.detached(py, |engine| copula::Future::from(future).curves(engine, &copula, scores, out))
}

/// The `urn` is the splines' knots, and its number of balls.
#[pyfunction]
pub fn spline_curves(
    py: Python,
    urn: (Vector, f64),
    future: Future,
    levels: Vector,
    mut out: Out,
    run: Run,
) -> PyResult<()> {
    let (knots, strength) = (urn.0.as_slice()?, urn.1);
    let (levels, out) = (levels.as_slice()?, out.as_slice_mut()?);
    run.detached(py, |engine| {
        Splines::new(knots, strength)?.curves(engine, future.into(), levels, out)
    })
}

#[pyfunction]
pub fn spline_walk(py: Python, urn: (Vector, f64), mut out: Out, run: Run) -> PyResult<()> {
    let (knots, strength, steps) = (urn.0.as_slice()?, urn.1, out.as_array().ncols());
    let out = out.as_slice_mut()?;
    run.detached(py, |engine| Splines::new(knots, strength)?.walk(engine, steps, out))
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
