//! The rules on partitions. A family crosses as its name and its two parameters.

use finetti_core::species::{self, Family, PitmanYor, Questions, TotalMass};
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, ToPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::{Asked, Classes, Codes, readings};
use crate::query::Out;
use crate::run::{Run, Vector, detached};

#[derive(FromPyObject)]
pub struct Named(String, Option<f64>, Option<f64>);

impl Named {
    fn family(&self) -> PyResult<Family> {
        Ok(match (self.0.as_str(), self.1, self.2) {
            ("PitmanYor", discount, concentration) => Family::PitmanYor { discount, concentration },
            ("GeneralizedGamma", discount, tilt) => Family::GeneralizedGamma { discount, tilt },
            ("FiniteDirichlet", species, weight) => Family::Dirichlet { species, weight },
            ("FiniteLognormal", None, spread) => Family::Lognormal { spread },
            ("Proposal", Some(discount), Some(concentration)) => {
                Family::Proposal(PitmanYor { discount, concentration })
            }
            (name, ..) => return Err(PyValueError::new_err(format!("no family {name}"))),
        })
    }
}

type Pending<'py> = Option<PyReadonlyArray1<'py, bool>>;

#[pyclass(frozen, module = "finetti._core.species")]
pub struct Model(species::Model);

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python, families: Vec<Named>, classes: Classes) -> PyResult<Self> {
        let families = families.iter().map(Named::family).collect::<PyResult<Vec<_>>>()?;
        let seen = classes.spectrum();
        detached(py, || species::Model::fit(&families, seen).map(Self))
    }

    #[staticmethod]
    fn free(py: Python, classes: Classes) -> PyResult<Option<Self>> {
        let seen = classes.spectrum();
        detached(py, || Ok(species::Model::fit_free(seen).map(Self)))
    }

    fn log_evidence(&self) -> f64 {
        self.0.log_evidence()
    }

    fn shares(&self) -> Vec<f64> {
        self.0.shares().to_vec()
    }

    fn discovery(&self, py: Python) -> PyResult<f64> {
        detached(py, || Ok(self.0.discovery()))
    }

    fn joins(&self, py: Python, run: Run) -> PyResult<Vec<f64>> {
        run.detached(py, |engine| self.0.joins(engine))
    }

    fn spectrum(&self, py: Python, largest: u32) -> PyResult<Vec<f64>> {
        detached(py, || Ok(self.0.spectrum(largest)))
    }

    fn maximum_likelihood(&self, py: Python) -> PyResult<[f64; 2]> {
        detached(py, || Ok(self.0.maximum_likelihood()))
    }

    fn answer(
        &self,
        py: Python,
        asked: Vec<Asked>,
        reach: (Option<f64>, bool, bool),
        pending: Pending,
        mut out: Out,
        run: Run,
    ) -> PyResult<()> {
        let (horizon, with_data, literal) = reach;
        let (asked, out) = (readings(asked)?, out.as_slice_mut()?);
        let pending = pending.as_ref().map(|each| each.as_slice()).transpose()?;
        run.detached(py, |engine| {
            let questions = Questions::new(engine, &self.0.seen, asked, horizon, with_data)?;
            questions.answer(engine, &self.0, literal, pending, out)
        })
    }

    fn simulate(
        &self,
        py: Python,
        steps: usize,
        pending: Pending,
        mut out: Codes,
        run: Run,
    ) -> PyResult<()> {
        let (pending, out) =
            (pending.as_ref().map(|each| each.as_slice()).transpose()?, out.as_slice_mut()?);
        run.detached(py, |engine| species::simulate(engine, &self.0, steps, pending, out))
    }
}

#[pyfunction]
pub fn log_blocks(py: Python, family: Named, items: f64, blocks: f64) -> PyResult<f64> {
    let family = family.family()?;
    detached(py, || species::Model::log_blocks(family, items, blocks))
}

#[pyfunction]
pub(super) fn read_walks(
    py: Python,
    classes: Classes,
    asked: Vec<Asked>,
    reach: (Option<f64>, bool),
    walks: PyReadonlyArray2<i64>,
    mut out: Out,
    run: Run,
) -> PyResult<()> {
    let (seen, asked) = (classes.spectrum(), readings(asked)?);
    let (walks, out) = (walks.as_slice()?, out.as_slice_mut()?);
    run.detached(py, |engine| {
        Questions::new(engine, &seen, asked, reach.0, reach.1)?.read_walks(engine, walks, out)
    })
}

fn total_mass((discount, items, blocks): (f64, f64, f64)) -> TotalMass {
    TotalMass { discount, items, blocks }
}

type Pair<'py> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<f64>>);

/// The log density of ln T at the `points`, and the chance of a new species at each.
#[pyfunction]
pub fn total_mass_density<'py>(
    py: Python<'py>,
    state: (f64, f64, f64),
    points: Vector,
    exact: bool,
) -> PyResult<Pair<'py>> {
    let (law, points) = (total_mass(state), points.as_slice()?);
    let (logs, chances): (Vec<_>, Vec<_>) =
        detached(py, || Ok(points.iter().map(|&x| law.at(x, exact)).unzip()))?;
    Ok((logs.to_pyarray(py), chances.to_pyarray(py)))
}

/// ln E T^−power.
#[pyfunction]
pub fn total_mass_moment(state: (f64, f64, f64), power: f64) -> f64 {
    total_mass(state).log_moment(power)
}
