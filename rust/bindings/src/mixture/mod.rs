//! Mixtures of a kernel over a grid.

use finetti_core::engine::limit;
use finetti_core::mixture::{self, Converged, Kernel, Weights, read};
use numpy::{IntoPyArray, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::query::{Array, Out};
use crate::run::{Matrix, Run, Vector, detached, exception, table};

/// A family's name, and a row of its parameters for each point.
type Named<'py> = (String, Matrix<'py>);

fn kernel((name, grid): &Named) -> PyResult<Kernel> {
    let grid = table(grid)?;
    let column = |index: usize| grid.column(index).collect::<Vec<_>>();
    match (name.as_str(), grid.columns()) {
        ("normal", 1) => Kernel::normal(&column(0), &vec![1.0; grid.rows()]),
        ("normal", 2) => Kernel::normal(&column(0), &column(1)),
        ("poisson", 1) => Kernel::poisson(&column(0)),
        ("binomial", 1) => Kernel::binomial(&column(0)),
        _ => return Err(PyValueError::new_err(format!("no kernel {name} for this grid"))),
    }
    .map_err(exception)
}

#[pyfunction]
fn log_densities(py: Python, named: Named, data: Matrix, mut out: Out) -> PyResult<()> {
    let (kernel, data, out) = (kernel(&named)?, table(&data)?, out.as_slice_mut()?);
    detached(py, || kernel.log_densities(data, out))
}

/// The mixing distribution after the `data`, and their log evidence.
#[pyfunction]
fn learn<'py>(
    py: Python<'py>,
    named: Option<Named>,
    mixing: Vector,
    data: Matrix,
    weights: Vector,
    run: Run,
) -> PyResult<(Array<'py>, f64)> {
    let kernel = named.as_ref().map(kernel).transpose()?;
    let (before, data, weights) = (mixing.to_vec()?, table(&data)?, weights.as_slice()?);
    let (after, evidence) = run.watched(py, weights.len() * (50 + before.len()), |watch| {
        let mut after = before.clone();
        let evidence = Kernel::learn(kernel.as_ref(), &mut after, data, weights, watch)?;
        Ok((after, evidence))
    })?;
    Ok((after.into_pyarray(py), evidence))
}

/// `finetti._mixture._converged.Completion`.
#[derive(FromPyObject)]
pub struct Completion<'py> {
    likelihoods: Matrix<'py>,
    counts: Vector<'py>,
    prior: Vector<'py>,
    start_balls: Option<Vector<'py>>,
    iterations: usize,
}

#[pyfunction]
fn complete(
    py: Python,
    given: Completion,
    horizon: Option<u64>,
    mut out: Out,
    run: Run,
) -> PyResult<()> {
    let converged = Converged {
        likelihoods: table(&given.likelihoods)?,
        counts: given.counts.as_slice()?,
        prior: given.prior.as_slice()?,
        start_balls: given.start_balls.as_ref().map(|balls| balls.as_slice()).transpose()?,
        iterations: given.iterations,
    };
    let out = out.as_slice_mut()?;
    run.detached(py, |engine| converged.ends(engine, horizon, out))
}

/// `finetti._mixture._newton.Walk`.
#[derive(FromPyObject)]
pub struct Walk<'py> {
    mixing: Vector<'py>,
    chances: Matrix<'py>,
    steps: Vector<'py>,
    weights: Vector<'py>,
    seen: u64,
}

impl Walk<'_> {
    pub fn newton(&self) -> PyResult<mixture::Newton<'_>> {
        let weights = Weights::new(self.steps.as_slice()?, self.weights.as_slice()?);
        Ok(mixture::Newton {
            mixing: self.mixing.as_slice()?,
            chances: table(&self.chances)?,
            weights: weights.map_err(exception)?,
            seen: self.seen,
        })
    }
}

/// The sum of the squares of all weights still to come.
#[pyfunction]
fn remaining(walk: Walk) -> PyResult<f64> {
    let weights = walk.newton()?.weights;
    limit::remaining(|step| weights.at(step), walk.seen, None).map_err(exception)
}

#[pyfunction]
fn means(py: Python, mixings: Matrix, functions: Matrix, mut out: Out, run: Run) -> PyResult<()> {
    let (mixings, functions, out) = (table(&mixings)?, table(&functions)?, out.as_slice_mut()?);
    run.detached(py, |engine| read::means(engine, mixings, functions, out))
}

#[pyfunction]
fn origins(
    py: Python,
    mixings: Matrix,
    likelihoods: Matrix,
    guess: Vector,
    doubts: Vector,
    mut out: Out,
    run: Run,
) -> PyResult<()> {
    let (mixings, likelihoods, out) = (table(&mixings)?, table(&likelihoods)?, out.as_slice_mut()?);
    let fallback = (guess.as_slice()?, doubts.as_slice()?);
    run.detached(py, |engine| read::origins(engine, mixings, likelihoods, fallback, out))
}

#[pyfunction]
fn sample(py: Python, mixings: Matrix, mut out: Out, run: Run) -> PyResult<()> {
    let (steps, mixings, out) = (out.shape()[1] / 2, table(&mixings)?, out.as_slice_mut()?);
    run.detached(py, |engine| read::sample(engine, mixings, steps, out))
}

#[pyfunction]
fn tally(py: Python, steps: u64, mut masses: Out, run: Run) -> PyResult<()> {
    let (cells, masses) = (masses.shape()[1], masses.as_slice_mut()?);
    run.detached(py, |engine| read::tally(engine, steps, masses, cells))
}

#[pymodule(submodule, name = "mixture")]
pub mod module {
    #[pymodule_export]
    use super::{complete, learn, log_densities, means, origins, remaining, sample, tally};
}
