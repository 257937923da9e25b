//! The hierarchical Bernoulli model.

use finetti_core::groups::bernoulli::{Future, Likelihood, Rates};
use numpy::{PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::query::Out;
use crate::run::{Matrix, Run, Vector, table};

#[pyfunction]
pub fn bernoulli_likelihood(
    py: Python,
    factors: (Matrix, Matrix),
    nodes: Matrix,
    mut out: Out,
    run: Run,
) -> PyResult<()> {
    let (outcomes, trials, nodes) = (table(&factors.0)?, table(&factors.1)?, table(&nodes)?);
    let width = out.shape()[1];
    let out = (out.as_slice_mut()?, width);
    run.detached(py, |engine| Likelihood::new(outcomes, trials)?.fill(engine, nodes, out))
}

#[pyfunction]
pub fn bernoulli_means(
    py: Python,
    nodes: (Matrix, Vector),
    groups: Matrix,
    mut out: Out,
    run: Run,
) -> PyResult<()> {
    let (values, weights, groups) = (table(&nodes.0)?, nodes.1.as_slice()?, table(&groups)?);
    let out = out.as_slice_mut()?;
    run.detached(py, |engine| Rates::new(values, weights, groups)?.means(engine, out))
}

#[pyfunction]
pub fn bernoulli_draw(
    py: Python,
    nodes: (Matrix, Vector),
    groups: Matrix,
    future: (String, u64),
    salt: u64,
    mut out: Out,
    run: Run,
) -> PyResult<()> {
    let (values, weights, groups) = (table(&nodes.0)?, nodes.1.as_slice()?, table(&groups)?);
    let future = match (future.0.as_str(), future.1) {
        ("successes", steps) => Future::Successes(steps),
        ("walked", steps) => Future::Walked(steps),
        _ => Future::Rate,
    };
    let out = out.as_slice_mut()?;
    run.detached(py, |engine| Rates::new(values, weights, groups)?.draw(engine, future, salt, out))
}

#[pyfunction]
pub fn bernoulli_simulate(
    py: Python,
    nodes: (Matrix, Vector),
    groups: Matrix,
    mut out: PyReadwriteArray2<i64>,
    run: Run,
) -> PyResult<()> {
    let (values, weights, groups) = (table(&nodes.0)?, nodes.1.as_slice()?, table(&groups)?);
    let width = out.shape()[1];
    let out = (out.as_slice_mut()?, width);
    run.detached(py, |engine| Rates::new(values, weights, groups)?.simulate(engine, out))
}
