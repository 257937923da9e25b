//! The quantile rule. Tables come back flat.

use finetti_core::copula::{self, Gain, LEVELS, QuantileCurve, Quantiles};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use super::futures::Future;
use crate::query::{Array, Out};
use crate::run::{Matrix, Run, Vector, detached, table};

/// `finetti._copula._quantile_fit.Quantiles`. A lone gain is a multiple of the identity.
#[derive(FromPyObject)]
pub struct State<'py> {
    coefficients: Matrix<'py>,
    gains: Vector<'py>,
    smoothing: f64,
}

impl State<'_> {
    fn borrow(&self) -> PyResult<Quantiles<'_>> {
        let gain = match self.gains.as_slice()? {
            [gain] => Gain::Constant(*gain),
            gains => Gain::Matrices(gains),
        };
        let coefficients = table(&self.coefficients)?;
        let coefficients = coefficients.slice(0, coefficients.rows()).into();
        Ok(Quantiles { coefficients, gain, smoothing: self.smoothing })
    }
}

#[pyfunction]
pub fn quantile_levels(py: Python) -> Array {
    (0..LEVELS).map(copula::level).collect::<Vec<_>>().into_pyarray(py)
}

#[pyfunction]
pub fn converge<'py>(
    py: Python<'py>,
    columns: Matrix,
    y: Vector,
    run: Run,
) -> PyResult<(Array<'py>, Array<'py>)> {
    let (columns, y) = (table(&columns)?, y.as_slice()?);
    let (coefficients, gains) = run.detached(py, |engine| copula::converge(engine, columns, y))?;
    Ok((coefficients.into_pyarray(py), gains.into_pyarray(py)))
}

#[pyfunction]
pub fn quantile_learn<'py>(
    py: Python<'py>,
    state: State,
    seen: u64,
    rows: Matrix,
    run: Run,
) -> PyResult<(Array<'py>, f64)> {
    let (mut rule, rows) = (state.borrow()?, table(&rows)?);
    let total = run.detached(py, |engine| rule.learn(engine, seen, rows))?;
    Ok((rule.coefficients.into_owned().into_pyarray(py), total))
}

#[pyfunction]
pub fn quantile_futures(
    py: Python,
    state: State,
    future: Future,
    atoms: Matrix,
    root: Matrix,
    mut out: Out,
    run: Run,
) -> PyResult<()> {
    let (rule, atoms, root) = (state.borrow()?, table(&atoms)?, table(&root)?);
    let out = out.as_slice_mut()?;
    run.detached(py, |engine| rule.futures(engine, future.into(), atoms, root, out))
}

#[pyfunction]
pub fn quantile_walk(
    py: Python,
    state: State,
    future: Future,
    atoms: Matrix,
    mut out: Out,
    run: Run,
) -> PyResult<()> {
    let (rule, atoms, out) = (state.borrow()?, table(&atoms)?, out.as_slice_mut()?);
    run.detached(py, |engine| rule.walk(engine, future.into(), atoms, out))
}

/// Gives `read` each of the `values`, with the one of the `curves` that `which` names for it.
fn each<'py, const N: usize>(
    py: Python<'py>,
    (curves, which, values): (Matrix, PyReadonlyArray1<i64>, Vector),
    read: impl Fn(QuantileCurve, f64) -> [f64; N] + Sync,
) -> PyResult<Array<'py>> {
    let (curves, which, values) = (table(&curves)?, which.as_slice()?, values.as_slice()?);
    let numbers = detached(py, || {
        let one = |(&row, &value)| read(QuantileCurve(curves.row(row as usize)), value);
        Ok(which.iter().zip(values).flat_map(one).collect::<Vec<_>>())
    })?;
    Ok(numbers.into_pyarray(py))
}

/// The cdf and the log density at each `y`.
#[pyfunction]
pub fn quantile_law<'py>(
    py: Python<'py>,
    curves: Matrix,
    which: PyReadonlyArray1<i64>,
    y: Vector,
) -> PyResult<Array<'py>> {
    each(py, (curves, which, y), |curve, y| <[f64; 2]>::from(curve.at(y)))
}

#[pyfunction]
pub fn quantile_invert<'py>(
    py: Python<'py>,
    curves: Matrix,
    which: PyReadonlyArray1<i64>,
    levels: Vector,
) -> PyResult<Array<'py>> {
    each(py, (curves, which, levels), |curve, level| [curve.invert(level)])
}
