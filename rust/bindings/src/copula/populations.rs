//! Reads the urn targets from populations that a recursive rule has already drawn.

use finetti_core::Result;
use finetti_core::engine::{Path, Sampler};
use finetti_core::population::{Fresh, Population, Table};
use pyo3::prelude::*;

use crate::query::{Listings, Query};
use crate::run::{Matrix, Run, Vector, table};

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
