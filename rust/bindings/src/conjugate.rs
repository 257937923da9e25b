//! The conjugate rules. Each crosses as its name and its hyperparameters.

use finetti_core::conjugate::{Conjugate, Detail, Futures};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::query::{Listings, Out, Query};
use crate::run::{self, Run, Vector, detached, exception};

#[derive(FromPyObject)]
pub struct Named(String, Vec<f64>);

impl Named {
    fn rule(&self) -> PyResult<Conjugate> {
        Ok(match (self.0.as_str(), &self.1[..]) {
            ("GammaPoisson", &[shape, rate]) => Conjugate::GammaPoisson { shape, rate },
            ("GammaExponential", &[shape, rate]) => Conjugate::GammaExponential { shape, rate },
            ("NormalNormal", &[mean, sd, noise_sd]) => {
                Conjugate::NormalNormal { mean, sd, noise_sd }
            }
            ("NormalInverseGamma", &[mean, count, shape, scale]) => {
                Conjugate::NormalInverseGamma { mean, count, shape, scale }
            }
            (name, values) => {
                return Err(PyValueError::new_err(format!("no rule {name} of {values:?}")));
            }
        })
    }
}

/// The hyperparameters after the data, and the data's log probability.
#[pyfunction]
fn learn(
    py: Python,
    rule: Named,
    values: Vector,
    counts: Option<Vector>,
) -> PyResult<(Vec<f64>, f64)> {
    let (rule, values) = (rule.rule()?, values.as_slice()?);
    let counts = run::counts(&counts, values.len())?;
    let (after, log_evidence) = detached(py, || rule.learn(values, counts))?;
    let hyperparameters = match after {
        Conjugate::GammaPoisson { shape, rate } | Conjugate::GammaExponential { shape, rate } => {
            vec![shape, rate]
        }
        Conjugate::NormalNormal { mean, sd, noise_sd } => vec![mean, sd, noise_sd],
        Conjugate::NormalInverseGamma { mean, count, shape, scale } => {
            vec![mean, count, shape, scale]
        }
    };
    Ok((hyperparameters, log_evidence))
}

#[pyfunction]
fn limits(py: Python, rule: Named, mut out: Out, run: Run) -> PyResult<()> {
    let (rule, out) = (rule.rule()?, out.as_slice_mut()?);
    run.detached(py, |engine| rule.draw_limits(engine, out))
}

#[pyfunction]
fn outlook(rule: Named) -> PyResult<[(f64, f64); 2]> {
    rule.rule()?.outlook().map_err(exception)
}

#[pyfunction]
fn futures<'py>(
    py: Python<'py>,
    rule: Named,
    horizon: u64,
    literal: bool,
    query: Query<'py>,
    run: Run,
) -> PyResult<Listings<'py>> {
    let rule = rule.rule()?;
    query.ask(py, &run, |engine, question| {
        let futures = Futures::new(rule, horizon, literal, Detail::for_targets(&question.targets))?;
        question.answer(engine, &futures)
    })
}

#[pyfunction]
fn simulate(py: Python, rule: Named, steps: usize, mut out: Out, run: Run) -> PyResult<()> {
    let (rule, out) = (rule.rule()?, out.as_slice_mut()?);
    run.detached(py, |engine| rule.simulate(engine, steps, out))
}

#[pymodule(submodule, name = "conjugate")]
pub mod module {
    #[pymodule_export]
    use super::{futures, learn, limits, outlook, simulate};
}
