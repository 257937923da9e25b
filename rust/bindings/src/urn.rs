//! Hoppe's urn and the reinforced urn.

use finetti_core::population::{Counts, Table};
use finetti_core::urn::{self, Base, Hoppe, Paint, Reinforced, Reinforcement, Remainder};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::query::{Array, Cells, Listings, Out, Query};
use crate::run::{Matrix, Run, Vector, counts, detached, exception, table};

/// `finetti._urns._hoppe.Urn`.
#[derive(FromPyObject)]
pub struct Urn<'py> {
    rows: Matrix<'py>,
    balls: Option<Vector<'py>>,
    concentration: f64,
    supply: Option<(Matrix<'py>, usize)>,
    cells: Option<Cells<'py>>,
}

impl Urn<'_> {
    fn parts(&self) -> PyResult<(Table<'_>, Counts<'_>, Option<Base<'_>>)> {
        let colours = table(&self.rows)?;
        let paint = match (&self.supply, &self.cells) {
            (Some((rows, per_path)), _) => {
                Some(Paint::Supply { rows: table(rows)?, per_path: *per_path })
            }
            (_, Some(cells)) => Some(Paint::Cells(cells.borrow()?)),
            _ => None,
        };
        let base = paint.map(|paint| Base { concentration: self.concentration, paint });
        Ok((colours, counts(&self.balls, colours.rows())?, base))
    }
}

#[pyfunction]
fn fresh_atoms(concentration: f64, total: f64, horizon: Option<f64>) -> f64 {
    urn::fresh_atoms(concentration, total, horizon)
}

#[pyfunction]
fn hoppe_futures<'py>(
    py: Python<'py>,
    urn: Urn,
    horizon: Option<u64>,
    literal: bool,
    query: Query<'py>,
    run: Run,
) -> PyResult<Listings<'py>> {
    let (colours, balls, base) = urn.parts()?;
    query.ask(py, &run, |engine, question| {
        let urn = Hoppe::new(colours, balls, base)?;
        match horizon.filter(|_| literal) {
            Some(steps) => question.answer(engine, &urn.walk(steps)?),
            None => question.answer(engine, &urn.jump(horizon)),
        }
    })
}

#[pyfunction]
fn hoppe_simulate(py: Python, urn: Urn, steps: u64, mut out: Out, run: Run) -> PyResult<()> {
    let ((colours, balls, base), out) = (urn.parts()?, out.as_slice_mut()?);
    run.detached(py, |engine| Hoppe::new(colours, balls, base)?.walk(steps)?.simulate(engine, out))
}

#[pyfunction]
fn hoppe_evidence(
    py: Python,
    total: f64,
    log_weights: Vector,
    counts: Vector,
    diffuse: bool,
) -> PyResult<f64> {
    let (log_weights, counts) = (log_weights.as_slice()?, counts.as_slice()?);
    detached(py, || Ok(Hoppe::log_evidence(total, log_weights, counts, diffuse)))
}

/// `finetti._urns._reinforced.Scheme`. `added` is a matrix, or amounts for `steps` steps a path.
#[derive(FromPyObject)]
pub struct Scheme<'py> {
    weights: Vector<'py>,
    added: Matrix<'py>,
    steps: Option<usize>,
}

impl Scheme<'_> {
    fn urn(&self) -> PyResult<Reinforced<'_>> {
        let rows = table(&self.added)?;
        let reinforcement = self
            .steps
            .map_or(Reinforcement::Matrix(rows), |steps| Reinforcement::Amounts { rows, steps });
        Reinforced::new(self.weights.as_slice()?, reinforcement).map_err(exception)
    }
}

#[pyfunction]
fn reinforced_learn<'py>(
    py: Python<'py>,
    scheme: Scheme,
    colours: PyReadonlyArray1<i64>,
) -> PyResult<(Array<'py>, f64)> {
    let (urn, colours) = (scheme.urn()?, colours.as_slice()?);
    let (weights, log_evidence) =
        detached(py, || urn.learn(colours.iter().map(|&colour| colour as usize)))?;
    Ok((weights.into_pyarray(py), log_evidence))
}

#[pyfunction]
fn reinforced_futures<'py>(
    py: Python<'py>,
    scheme: Scheme,
    steps: u64,
    remainder: Option<(Matrix, Matrix)>,
    query: Query<'py>,
    run: Run,
) -> PyResult<Listings<'py>> {
    let urn = scheme.urn()?;
    let remainder = match &remainder {
        Some((shapes, destinies)) => {
            Some(Remainder { shapes: table(shapes)?, destinies: table(destinies)? })
        }
        None => None,
    };
    query.ask(py, &run, |engine, question| {
        let futures = urn.futures(question.table, steps, remainder);
        question.answer(engine, &futures)
    })
}

#[pyfunction]
fn reinforced_simulate(
    py: Python,
    scheme: Scheme,
    steps: u64,
    mut out: Out,
    run: Run,
) -> PyResult<()> {
    let (urn, out) = (scheme.urn()?, out.as_slice_mut()?);
    run.detached(py, |engine| urn.simulate(engine, steps, out))
}

#[pymodule(submodule, name = "urn")]
pub mod module {
    #[pymodule_export]
    use super::{
        fresh_atoms, hoppe_evidence, hoppe_futures, hoppe_simulate, reinforced_futures,
        reinforced_learn, reinforced_simulate,
    };
}
