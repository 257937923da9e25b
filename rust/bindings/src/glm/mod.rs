//! Online generalized linear models.

use std::collections::BTreeMap;

use finetti_core::glm::{self, Estimate, Futures, Gradient};
use numpy::{IntoPyArray, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::query::{Array, Out};
use crate::run::{Matrix, Run, Vector, detached, exception, table};

fn family(name: &str) -> PyResult<glm::Family> {
    match name {
        "logistic" => Ok(glm::Family::Logistic),
        "gaussian" => Ok(glm::Family::Gaussian),
        "poisson" => Ok(glm::Family::Poisson),
        _ => Err(PyValueError::new_err(format!("no family {name}"))),
    }
}

/// A stream's state, which never changes. Python's objects are too loosely aligned to hold it inline.
#[pyclass(frozen, module = "finetti._core.glm")]
pub struct Fisher(Box<glm::Fisher>);

#[derive(IntoPyObject)]
pub struct Found<'py> {
    origin: Array<'py>,
    coefficients: Array<'py>,
    root: Array<'py>,
    scatter: Array<'py>,
    dispersion: f64,
    log_likelihood: f64,
    free: Vec<bool>,
    separated: bool,
    stale: bool,
}

#[pymethods]
impl Fisher {
    #[new]
    fn new(name: &str, intercept: bool, columns: usize) -> PyResult<Self> {
        Ok(Self(Box::new(glm::Fisher::new(family(name)?, intercept, columns))))
    }

    /// The state after more rows, taken as a stream or as one `batch`.
    fn learn(&self, py: Python, x: Matrix, y: Vector, batch: bool, run: Run) -> PyResult<Self> {
        let (x, y) = (table(&x)?, y.as_slice()?);
        run.watched(py, self.0.cost(y.len()), |watch| {
            let mut next = (*self.0).clone();
            let learn = if batch { glm::Fisher::learn_in_batch } else { glm::Fisher::learn };
            learn(&mut next, x, y, watch).map(|()| next)
        })
        .map(|next| Self(Box::new(next)))
    }

    fn estimate<'py>(&self, py: Python<'py>, run: Run) -> PyResult<Found<'py>> {
        let found: Estimate = run.watched(py, self.0.cost(0), |watch| self.0.estimate(watch))?;
        Ok(Found {
            origin: found.origin.into_pyarray(py),
            coefficients: found.coefficients.into_pyarray(py),
            root: found.root.into_pyarray(py),
            scatter: found.scatter.into_pyarray(py),
            dispersion: found.dispersion,
            log_likelihood: found.log_likelihood,
            free: found.free,
            separated: found.separated,
            stale: found.stale,
        })
    }

    fn dump<'py>(&self, py: Python<'py>) -> BTreeMap<String, Array<'py>> {
        self.0.dump().into_iter().map(|(name, numbers)| (name, numbers.into_pyarray(py))).collect()
    }

    #[staticmethod]
    fn load(name: &str, intercept: bool, stored: BTreeMap<String, Vector>) -> PyResult<Self> {
        let entries = stored.into_iter().map(|(key, numbers)| Ok((key, numbers.to_vec()?)));
        let stored = entries.collect::<PyResult<_>>()?;
        let loaded = glm::Fisher::load(family(name)?, intercept, &stored).map_err(exception)?;
        Ok(Self(Box::new(loaded)))
    }
}

/// The rows seen, the coefficients, n·V_n, the dispersion and the log evidence.
type Descent<Numbers> = (u64, Numbers, Numbers, f64, f64);

#[pyfunction]
fn descend<'py>(
    py: Python<'py>,
    name: &str,
    state: Descent<Vector>,
    x: Matrix,
    y: Vector,
    run: Run,
) -> PyResult<Descent<Array<'py>>> {
    let (family, x, y) = (family(name)?, table(&x)?, y.as_slice()?);
    let (rows, coefficients, scatter, dispersion, log_evidence) = state;
    let (coefficients, scatter) = (coefficients.to_vec()?, scatter.to_vec()?);
    let before = Gradient { rows, coefficients, scatter, dispersion, log_evidence };
    let after = run.watched(py, y.len() * (50 + before.scatter.len()), |watch| {
        let mut after = before.clone();
        after.learn(family, x, y, watch).map(|()| after)
    })?;
    let (coefficients, scatter) = (after.coefficients, after.scatter.into_pyarray(py));
    Ok((after.rows, coefficients.into_pyarray(py), scatter, after.dispersion, after.log_evidence))
}

/// Replaces linear predictors by their means.
#[pyfunction]
fn respond(py: Python, name: &str, mut predictors: Out) -> PyResult<()> {
    let (family, predictors) = (family(name)?, predictors.as_slice_mut()?);
    detached(py, || {
        predictors.iter_mut().for_each(|eta| *eta = family.mean(*eta));
        Ok(())
    })
}

/// `finetti._glm._rule.Walk`.
#[derive(FromPyObject)]
pub struct Walk<'py> {
    family: String,
    dispersion: f64,
    seen: u64,
    coefficients: Vector<'py>,
    design: Matrix<'py>,
    directions: Matrix<'py>,
}

impl Walk<'_> {
    pub fn futures(&self) -> PyResult<Futures<'_>> {
        Ok(Futures {
            family: family(&self.family)?,
            dispersion: self.dispersion,
            seen: self.seen,
            coefficients: self.coefficients.as_slice()?,
            design: table(&self.design)?,
            directions: table(&self.directions)?,
        })
    }
}

#[pymodule(submodule, name = "glm")]
pub mod module {
    #[pymodule_export]
    use super::{Fisher, descend, respond};

    #[pymodule_export]
    const GAIN: f64 = super::Gradient::GAIN;
}
