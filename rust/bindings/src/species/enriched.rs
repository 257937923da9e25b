//! The enriched urn.

use finetti_core::species::{self, Questions};
use pyo3::prelude::*;

use super::{Asked, Codes, readings};
use crate::query::Out;
use crate::run::{Run, detached};

#[pyclass(frozen, module = "finetti._core.species")]
pub struct Enriched(species::Enriched);

#[pymethods]
impl Enriched {
    #[new]
    fn new(py: Python, levels: [[Option<f64>; 2]; 2], groups: Vec<Vec<f64>>) -> PyResult<Self> {
        detached(py, || species::Enriched::fit(levels, &groups).map(Self))
    }

    fn log_evidence(&self) -> f64 {
        self.0.outer.log_evidence() + self.0.inner.log_evidence()
    }

    fn chances(&self, py: Python, run: Run) -> PyResult<Vec<f64>> {
        run.detached(py, |engine| self.0.chances(engine))
    }

    fn limits(&self, py: Python, mut out: Out, run: Run) -> PyResult<()> {
        let (width, out) = (out.as_array().ncols(), out.as_slice_mut()?);
        run.detached(py, |engine| self.0.limits(engine, out, width))
    }

    fn answer(
        &self,
        py: Python,
        asked: Vec<Asked>,
        reach: (f64, bool),
        mut out: Out,
        run: Run,
    ) -> PyResult<()> {
        let (asked, out, seen) = (readings(asked)?, out.as_slice_mut()?, self.0.pairs());
        run.detached(py, |engine| {
            Questions::new(engine, &seen, asked, Some(reach.0), reach.1)?
                .answer_nested(engine, &self.0, out)
        })
    }

    fn simulate(&self, py: Python, steps: usize, mut out: Codes, run: Run) -> PyResult<()> {
        let out = out.as_slice_mut()?;
        run.detached(py, |engine| self.0.simulate(engine, steps, out))
    }
}
