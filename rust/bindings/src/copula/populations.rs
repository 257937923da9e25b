//! Reads targets from populations and densities that a recursive rule has already drawn.

use finetti_core::engine::{Path, Sampler};
use finetti_core::population::{Fresh, Population, Table};
use finetti_core::{Result, copula};
use pyo3::prelude::*;

use crate::query::{Listings, Out, Query};
use crate::run::{Matrix, Run, Vector, detached, table};

/// `finetti._recursive._reading.Drawn`. A table with one row is shared by all paths.
#[derive(FromPyObject)]
pub struct Drawn<'py> {
    values: Matrix<'py>,
    weights: Matrix<'py>,
    edges: Option<Vector<'py>>,
}

struct Rows<'a> {
    values: Table<'a>,
    weights: Table<'a>,
    edges: Option<&'a [f64]>,
}

impl<'a> Sampler for Rows<'a> {
    type Draw = Population<'a>;

    fn cost(&self) -> f64 {
        2.0 * self.values.columns() as f64
    }

    fn draw(&self, path: &mut Path) -> Result<Population<'a>> {
        let row = |table: Table<'a>| table.row(path.slot.min(table.rows() - 1));
        let (values, weights) = (row(self.values).into(), row(self.weights).to_vec());
        Ok(Fresh { values, weights, edges: self.edges }.into())
    }
}

#[pyfunction]
pub fn read_drawn<'py>(
    py: Python<'py>,
    drawn: Drawn,
    query: Query<'py>,
    run: Run,
) -> PyResult<Listings<'py>> {
    let rows = Rows {
        values: table(&drawn.values)?,
        weights: table(&drawn.weights)?,
        edges: drawn.edges.as_ref().map(|edges| edges.as_slice()).transpose()?,
    };
    query.ask(py, &run, |engine, question| question.answer(engine, &rows))
}

#[pyfunction]
pub fn peak_masses(py: Python, densities: Matrix, widths: Vector, mut out: Out) -> PyResult<()> {
    let (densities, widths, out) = (table(&densities)?, widths.as_slice()?, out.as_slice_mut()?);
    detached(py, || {
        for (row, out) in out.chunks_exact_mut(widths.len()).enumerate() {
            copula::peak_masses(densities.row(row), widths, out);
        }
        Ok(())
    })
}
