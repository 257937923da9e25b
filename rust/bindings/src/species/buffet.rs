//! The Indian buffet.

use finetti_core::species::{self, Settings};
use numpy::{PyArray1, PyArray3, PyArrayMethods};
use pyo3::prelude::*;

use super::{Asked, Classes, readings};
use crate::query::Out;
use crate::run::{Run, detached};

#[pyclass(frozen, module = "finetti._core.species")]
pub struct Features(species::Features);

#[pymethods]
impl Features {
    #[new]
    fn new(py: Python, settings: [Option<f64>; 3], rows: f64, classes: Classes) -> PyResult<Self> {
        let ([mass, concentration, discount], sums) = (settings, classes.spectrum());
        let settings = Settings { mass, concentration, discount };
        detached(py, || Ok(Self(species::Features::fit(settings, rows, sums))))
    }

    fn log_evidence(&self) -> f64 {
        self.0.log_evidence()
    }

    fn maximum_likelihood(&self, py: Python) -> PyResult<[f64; 3]> {
        detached(py, || Ok(self.0.maximum_likelihood()))
    }

    fn outlook(&self, py: Python) -> PyResult<(f64, Vec<f64>)> {
        detached(py, || Ok(self.0.outlook()))
    }

    fn answer(
        &self,
        py: Python,
        asked: Vec<Asked>,
        reach: (Option<f64>, bool),
        mut out: Out,
        run: Run,
    ) -> PyResult<()> {
        let (asked, out) = (readings(asked)?, out.as_slice_mut()?);
        run.detached(py, |engine| self.0.answer(engine, &asked, reach, out))
    }

    fn simulate<'py>(
        &self,
        py: Python<'py>,
        steps: usize,
        paths: usize,
        run: Run,
    ) -> PyResult<Bound<'py, PyArray3<bool>>> {
        let (cells, width) = run.detached(py, |engine| self.0.simulate(engine, steps, paths))?;
        PyArray1::from_vec(py, cells).reshape([paths, steps, width])
    }
}
