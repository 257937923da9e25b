//! The topic model. A chain's state crosses as a dict.

use finetti_core::engine::Pace;
use finetti_core::groups::topics::{self, Corpus, Labelling, Lexicon, Reading, Topics};
use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::Wholes;
use crate::query::Out;
use crate::run::{Matrix, Run, Vector, exception, table};

/// The tokens, where each document starts, and the size of the vocabulary.
#[derive(FromPyObject)]
pub struct Text<'py>(Wholes<'py>, Wholes<'py>, usize);

impl Text<'_> {
    fn corpus(&self) -> PyResult<Corpus<'_>> {
        Corpus::new(self.0.as_slice()?, self.1.as_slice()?, self.2).map_err(exception)
    }
}

type Model<'py> = (Text<'py>, [Option<f64>; 3]);

#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct State<'py> {
    labels: Bound<'py, PyArray1<u16>>,
    weights: Bound<'py, PyArray1<f64>>,
    concentrations: [f64; 3],
}

impl<'py> State<'py> {
    fn new(py: Python<'py>, state: Labelling) -> Self {
        let concentrations = state.concentrations();
        Self {
            labels: state.labels.into_pyarray(py),
            weights: state.weights.into_pyarray(py),
            concentrations,
        }
    }
}

fn reading((kind, fewest): (String, u32)) -> PyResult<Reading> {
    Ok(match kind.as_str() {
        "parameters" => Reading::Parameters,
        "tables" => Reading::Tables,
        "fit" => Reading::Fit,
        "clusters" => Reading::Clusters(fewest),
        "weights" => Reading::Weights,
        "words" => Reading::Words,
        "mean words" => Reading::MeanWords,
        _ => return Err(PyValueError::new_err(format!("no reading {kind}"))),
    })
}

/// Where the chains start. A topic with fewer than `fewest` tokens is not counted as found.
#[pyfunction]
pub fn topics_search<'py>(
    py: Python<'py>,
    model: Model,
    fewest: u32,
    chains: usize,
    run: Run,
) -> PyResult<Vec<State<'py>>> {
    let (corpus, settings) = (model.0.corpus()?, model.1);
    let states =
        run.detached(py, |engine| Topics::new(corpus, settings)?.search(engine, chains, fewest))?;
    Ok(states.into_iter().map(|state| State::new(py, state)).collect())
}

#[pyfunction]
pub fn topics_sweep<'py>(
    py: Python<'py>,
    model: Model,
    question: (Vec<(String, u32)>, Matrix),
    states: Vec<State>,
    pace: Pace,
    mut out: Out,
    run: Run,
) -> PyResult<Vec<State<'py>>> {
    let (corpus, settings, named) = (model.0.corpus()?, model.1, table(&question.1)?);
    let readings = question.0.into_iter().map(reading).collect::<PyResult<Vec<_>>>()?;
    let copied =
        |state: &State| Ok((state.labels.to_vec()?, state.weights.to_vec()?, state.concentrations));
    let (copies, out) =
        (states.iter().map(copied).collect::<PyResult<Vec<_>>>()?, out.as_slice_mut()?);
    let states = run.detached(py, |engine| {
        let model = Topics::new(corpus, settings)?;
        let states = copies
            .into_iter()
            .map(|(labels, weights, rest)| model.labelling(labels, weights, rest));
        let mut states = states.collect::<finetti_core::Result<Vec<_>>>()?;
        model.run(engine, &mut states, pace, (&readings, named), out)?;
        Ok(states)
    })?;
    Ok(states.into_iter().map(|state| State::new(py, state)).collect())
}

#[pyfunction]
pub fn topics_mixes(
    py: Python,
    text: Text,
    topics: Matrix,
    prior: Vector,
    mut out: Out,
    run: Run,
) -> PyResult<()> {
    let (corpus, topics, prior) = (text.corpus()?, table(&topics)?, prior.as_slice()?);
    let out = out.as_slice_mut()?;
    run.detached(py, |engine| Lexicon::mixes(engine, corpus, topics, prior, out))
}

#[pyfunction]
pub fn topics_simulate(
    py: Python,
    topics: Matrix,
    prior: Vector,
    mut out: Out,
    run: Run,
) -> PyResult<()> {
    let (topics, prior, steps) = (table(&topics)?, prior.as_slice()?, out.shape()[1]);
    let out = (out.as_slice_mut()?, steps);
    run.detached(py, |engine| topics::simulate(engine, topics, prior, out))
}
