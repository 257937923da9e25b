//! Dirichlet mixtures, the infinite hidden Markov model and latent features.

use finetti_core::engine::Pace;
use finetti_core::latent::components::{Base, Blend, Wishart};
use finetti_core::latent::{self, Ask, Features, Hmm, Mixture, Query, Stored};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::query::{Array, Out};
use crate::run::{Matrix, Run, Vector, exception, table};

/// `finetti._latent._queries.Model`.
#[derive(FromPyObject)]
pub struct Model<'py> {
    kind: String,
    rows: Matrix<'py>,
    starts: Vec<usize>,
    family: String,
    prior: Vec<f64>,
    given: Vec<Option<f64>>,
}

impl Model<'_> {
    fn base(&self) -> PyResult<Base> {
        Ok(match (self.family.as_str(), &self.prior[..]) {
            // In one column, a mixture's own limit is its density.
            ("normal", &[blur]) if self.kind == "mixture" => {
                Base::Normal(Wishart::new(vec![blur]).undersmoothing(self.rows.shape()[0]))
            }
            ("normal", blur) => Base::Normal(Wishart::new(blur.to_vec())),
            ("poisson", &[mean]) => Base::Poisson { mean },
            ("categorical", &[symbols]) => Base::categorical(symbols as usize),
            (family, _) => return Err(PyValueError::new_err(format!("no components {family}"))),
        })
    }
}

/// Runs `$work` detached, with `$name` as the sampler that `$model` describes.
macro_rules! with_sampler {
    ($py:expr, $run:expr, $model:expr, |$name:ident, $engine:ident| $work:expr) => {{
        let (data, base, starts) = (table(&$model.rows)?, $model.base()?, &$model.starts);
        match ($model.kind.as_str(), &$model.given[..]) {
            ("mixture", &[a, b]) => $run.detached($py, |$engine| {
                let $name = &Mixture::new(data, &base, [a, b])?;
                $work
            }),
            ("hmm", &[a, b, c]) => $run.detached($py, |$engine| {
                let $name = &Hmm::new(data, starts, &base, [a, b, c])?;
                $work
            }),
            ("features", &[a, Some(most)]) => $run.detached($py, |$engine| {
                let $name = &Features::new(data, a, most as usize);
                $work
            }),
            (kind, _) => Err(PyValueError::new_err(format!("no model {kind}"))),
        }
    }};
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct StateIn<'py> {
    labels: PyReadonlyArray1<'py, u32>,
    numbers: Vector<'py>,
}

#[derive(IntoPyObject)]
pub struct StateOut<'py> {
    labels: Bound<'py, PyArray1<u32>>,
    numbers: Array<'py>,
}

fn stored(states: &[StateIn]) -> PyResult<Vec<Stored>> {
    let each = |state: &StateIn| {
        Ok(Stored {
            labels: state.labels.as_slice()?.to_vec(),
            numbers: state.numbers.as_slice()?.to_vec(),
        })
    };
    states.iter().map(each).collect()
}

fn returned(py: Python, states: Vec<Stored>) -> Vec<StateOut> {
    let each = |Stored { labels, numbers }| StateOut {
        labels: labels.into_pyarray(py),
        numbers: numbers.into_pyarray(py),
    };
    states.into_iter().map(each).collect()
}

/// `finetti._latent._queries.Query`.
#[derive(FromPyObject)]
pub struct Question<'py>(String, usize, Vector<'py>);

fn ask(name: &str) -> PyResult<Ask> {
    Ok(match name {
        "fit" => Ask::Fit,
        "hyperparameters" => Ask::Hyperparameters,
        "clusters" => Ask::Clusters,
        "labels" => Ask::Labels,
        "pairs" => Ask::Pairs,
        "parameters" => Ask::Parameters,
        "transitions" => Ask::Transitions,
        "path" => Ask::Path,
        "changes" => Ask::Changes,
        "signal" => Ask::Signal,
        "log_density" => Ask::LogDensity,
        "log_density_onward" => Ask::LogDensityOnward,
        "cdf" => Ask::Cdf,
        "quantile" => Ask::Quantile,
        "moments" => Ask::Moments,
        "future" => Ask::Future,
        "future_states" => Ask::FutureStates,
        "transform" => Ask::Transform,
        _ => return Err(PyValueError::new_err(format!("no reading {name}"))),
    })
}

#[pyfunction]
fn start<'py>(
    py: Python<'py>,
    model: Model,
    count: usize,
    run: Run,
) -> PyResult<Vec<StateOut<'py>>> {
    let states =
        with_sampler!(py, run, model, |sampler, engine| latent::start(sampler, engine, count));
    Ok(returned(py, states?))
}

#[pyfunction]
fn advance<'py>(
    py: Python<'py>,
    model: Model,
    queries: Vec<Question>,
    states: Vec<StateIn>,
    pace: Pace,
    mut out: Out,
    run: Run,
) -> PyResult<Vec<StateOut<'py>>> {
    let mut asked = Vec::new();
    for Question(name, width, values) in &queries {
        asked.push(Query { ask: ask(name)?, width: *width, values: values.as_slice()? });
    }
    let (states, out) = (stored(&states)?, out.as_slice_mut()?);
    let states = with_sampler!(py, run, model, |sampler, engine| {
        latent::advance(sampler, engine, states, pace, (out, &asked))
    });
    Ok(returned(py, states?))
}

/// The law of the next observation, as numbers for `read_blend`.
#[pyfunction]
fn predict<'py>(
    py: Python<'py>,
    model: Model,
    states: Vec<StateIn>,
    thin: usize,
    draws: usize,
    run: Run,
) -> PyResult<Array<'py>> {
    let states = stored(&states)?;
    let blend = with_sampler!(py, run, model, |sampler, engine| {
        latent::predict(sampler, engine, states, (thin, draws))
    });
    Ok(blend?.to_numbers().into_pyarray(py))
}

#[pyfunction]
fn read_blend(py: Python, blend: Vector, query: Question, mut out: Out, run: Run) -> PyResult<()> {
    let blend = Blend::from_numbers(blend.as_slice()?).map_err(exception)?;
    let (ask, values, out) = (ask(&query.0)?, query.2.as_slice()?, out.as_slice_mut()?);
    run.detached(py, |engine| blend.spread(engine, ask, values, out))
}

#[pyfunction]
fn consensus<'py>(py: Python<'py>, draws: Matrix, run: Run) -> PyResult<Array<'py>> {
    let draws = table(&draws)?;
    Ok(run.detached(py, |engine| latent::consensus(engine, draws))?.into_pyarray(py))
}

#[pymodule(submodule, name = "latent")]
pub mod module {
    #[pymodule_export]
    use super::{advance, consensus, predict, read_blend, start};
}
