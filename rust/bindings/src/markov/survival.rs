//! The beta-Stacy urns.

use finetti_core::markov::survival::{Hazards, Readings, Subjects};
use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;

use crate::query::Out;
use crate::run::{Run, Vector};

/// `finetti._markov._cells.Cells`.
#[derive(FromPyObject)]
pub struct Cells<'py> {
    times: Vector<'py>,
    dying: Vector<'py>,
    outliving: Vector<'py>,
}

impl Cells<'_> {
    fn slices(&self) -> PyResult<[&[f64]; 3]> {
        Ok([self.times.as_slice()?, self.dying.as_slice()?, self.outliving.as_slice()?])
    }
}

/// `subjects` has a finite population's deaths and joiners, and whether to draw every ball.
#[pyfunction]
pub fn survival_read(
    py: Python,
    cells: Cells,
    readings: [Vec<f64>; 3],
    subjects: Option<(Vector, Vector, bool)>,
    mut out: Out,
    run: Run,
) -> PyResult<()> {
    let ([times, dying, outliving], out) = (cells.slices()?, out.as_slice_mut()?);
    let [points, limits, levels] = readings;
    let subjects = match &subjects {
        Some((deaths, joining, literal)) => Some(Subjects {
            deaths: deaths.as_slice()?,
            joining: joining.as_slice()?,
            literal: *literal,
        }),
        None => None,
    };
    run.detached(py, |engine| {
        let readings = Readings { points, limits, levels };
        Hazards::new(times, dying, outliving)?.read(engine, &readings, subjects, out)
    })
}

#[pyfunction]
pub fn survival_simulate(py: Python, cells: Cells, mut out: Out, run: Run) -> PyResult<()> {
    let ([times, dying, outliving], steps) = (cells.slices()?, out.shape()[1]);
    let out = out.as_slice_mut()?;
    run.detached(py, |engine| Hazards::new(times, dying, outliving)?.simulate(engine, (out, steps)))
}
