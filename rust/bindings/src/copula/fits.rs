//! Fits of the copula rules, and their predictions. Tables come back flat.

use finetti_core::copula::{self, Curve, Kernel, Knot, Level, Line, Orders};
use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::query::Array;
use crate::run::{Matrix, Run, Vector, detached, exception, table};

/// `finetti._copula._history.Kernels`.
#[derive(FromPyObject)]
pub struct Kernels(Vec<f64>, usize, bool);

impl Kernels {
    pub fn copula(&self) -> PyResult<copula::Copula> {
        copula::Copula::new(&self.0, self.1, self.2).map_err(exception)
    }
}

/// `finetti._copula._history.History`.
#[derive(FromPyObject)]
pub struct History<'py> {
    kernels: Kernels,
    events: Matrix<'py>,
    orders: usize,
    later: Matrix<'py>,
}

impl History<'_> {
    fn with<'a>(&'a self, copula: &'a copula::Copula) -> PyResult<copula::History<'a>> {
        let (events, later) = (table(&self.events)?, table(&self.later)?);
        Ok(copula::History { copula, events, orders: self.orders, later })
    }
}

fn flat(py: Python, levels: Vec<Level>) -> Array {
    let numbers = |level: &Level| [level.lower, level.upper, level.score, level.ratio];
    levels.iter().flat_map(numbers).collect::<Vec<_>>().into_pyarray(py)
}

/// `rough` means single precision, here and below.
#[pyfunction]
pub fn fit<'py>(
    py: Python<'py>,
    kernels: Kernels,
    rows: Matrix,
    orders: (usize, bool),
    rough: bool,
    run: Run,
) -> PyResult<(Array<'py>, f64)> {
    let (copula, rows) = (kernels.copula()?, table(&rows)?);
    let orders = Orders { count: orders.0, shuffled: orders.1 };
    let fit = if rough { copula::History::fit::<f32> } else { copula::History::fit::<f64> };
    let (events, total) = run.detached(py, |engine| fit(engine, &copula, rows, orders))?;
    Ok((events.into_pyarray(py), total))
}

#[pyfunction]
pub fn extend<'py>(
    py: Python<'py>,
    history: History,
    rows: Matrix,
    run: Run,
) -> PyResult<(Array<'py>, f64)> {
    let copula = history.kernels.copula()?;
    let (history, rows) = (history.with(&copula)?, table(&rows)?);
    let (events, total) = run.detached(py, |engine| history.extend(engine, rows))?;
    Ok((events.into_pyarray(py), total))
}

#[pyfunction]
pub fn levels<'py>(
    py: Python<'py>,
    history: History,
    rows: Matrix,
    rough: bool,
    run: Run,
) -> PyResult<Array<'py>> {
    let copula = history.kernels.copula()?;
    let (history, rows) = (history.with(&copula)?, table(&rows)?);
    let find = if rough { copula::History::levels::<f32> } else { copula::History::levels::<f64> };
    Ok(flat(py, run.detached(py, |engine| find(&history, engine, rows))?))
}

#[pyfunction]
pub fn invert<'py>(
    py: Python<'py>,
    history: History,
    rows: Matrix,
    rough: bool,
    run: Run,
) -> PyResult<Array<'py>> {
    let copula = history.kernels.copula()?;
    let (history, rows) = (history.with(&copula)?, table(&rows)?);
    let find = if rough { copula::History::invert::<f32> } else { copula::History::invert::<f64> };
    Ok(run.detached(py, |engine| find(&history, engine, rows))?.into_pyarray(py))
}

/// Each row holds a knot's place, score and slope.
fn curve(knots: &Matrix) -> PyResult<Curve> {
    let rows = table(knots)?;
    let rows = rows.slice(0, rows.rows()).as_chunks().0.iter();
    Curve::new(rows.map(|&[x, score, slope]| Knot { x, score, slope }).collect()).map_err(exception)
}

/// No `knots` mean the first prediction.
#[pyfunction]
pub fn line_learn<'py>(
    py: Python<'py>,
    correlation: f64,
    knots: Option<Matrix>,
    seen: u64,
    values: Vector,
    orders: (usize, bool),
    run: Run,
) -> PyResult<(Array<'py>, f64)> {
    let (kernel, values) = (Kernel::new(correlation).map_err(exception)?, values.as_slice()?);
    let start = knots.map_or_else(|| Ok(Line::start(kernel)), |knots| curve(&knots))?;
    let orders = Orders { count: orders.0, shuffled: orders.1 };
    let (curve, total) =
        run.detached(py, |engine| Line::learn(engine, (kernel, &start, seen), values, orders))?;
    let numbers = curve.knots().iter().flat_map(|knot| [knot.x, knot.score, knot.slope]);
    Ok((numbers.collect::<Vec<_>>().into_pyarray(py), total))
}

#[pyfunction]
pub fn line_levels<'py>(py: Python<'py>, knots: Matrix, points: Vector) -> PyResult<Array<'py>> {
    let (curve, points) = (curve(&knots)?, points.as_slice()?);
    Ok(flat(py, detached(py, || Ok(curve.levels(points)))?))
}

#[pyfunction]
pub fn line_invert<'py>(py: Python<'py>, knots: Matrix, scores: Vector) -> PyResult<Array<'py>> {
    let (curve, scores) = (curve(&knots)?, scores.as_slice()?);
    let values = || Ok(scores.iter().map(|&score| curve.invert(score)).collect::<Vec<_>>());
    Ok(detached(py, values)?.into_pyarray(py))
}
