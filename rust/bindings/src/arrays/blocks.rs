//! The block model's chains.

use finetti_core::arrays::blocks::{BlockModel, Link, Partition, Priors, Reading};
use finetti_core::engine::{Chain, Pace, Purpose};
use finetti_core::species::Learn;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::{Lists, Pairs, adjacency, motif, pairs};
use crate::query::{Array, Out};
use crate::run::Run;

/// `finetti._arrays._network.Network`.
#[derive(FromPyObject)]
pub struct Network<'py> {
    nodes: usize,
    rows: Option<usize>,
    directed: bool,
    links: Vec<(Lists<'py>, bool, bool)>,
    learned: [bool; 4],
}

impl Network<'_> {
    fn model(&self) -> PyResult<BlockModel<'_>> {
        let links = self.links.iter().map(|(lists, missing, inward)| {
            Ok(Link { lists: adjacency(lists)?, missing: *missing, inward: *inward })
        });
        let [discount, concentration, successes, failures] = self.learned;
        Ok(BlockModel {
            nodes: self.nodes,
            rows: self.rows,
            directed: self.directed,
            links: links.collect::<PyResult<_>>()?,
            learn_seating: Learn { discount, concentration },
            learn_shapes: [successes, failures],
        })
    }
}

type Given<'py> = (PyReadonlyArray1<'py, u8>, [f64; 6]);
type Returned<'py> = Vec<(Bound<'py, PyArray1<u8>>, [f64; 6])>;

fn returned(py: Python, states: Vec<Partition>) -> Returned {
    states
        .into_iter()
        .map(|state| (state.labels.into_pyarray(py), state.priors.numbers()))
        .collect()
}

#[pyfunction]
pub fn block_start<'py>(
    py: Python<'py>,
    network: Network,
    priors: [f64; 6],
    chains: usize,
    run: Run,
) -> PyResult<Returned<'py>> {
    let (model, priors) = (network.model()?, Priors::from_numbers(priors));
    let states = run.detached(py, |engine| {
        engine.map(Purpose::Sweep, 20.0 * model.cost(), chains, |path| model.start(priors, path))
    })?;
    Ok(returned(py, states))
}

#[pyfunction]
pub fn block_sweep<'py>(
    py: Python<'py>,
    network: Network,
    readings: Vec<(String, Option<Pairs>, f64)>,
    states: Vec<Given>,
    pace: Pace,
    mut out: Out,
    run: Run,
) -> PyResult<Returned<'py>> {
    let readings = readings.iter().map(|(name, asked, least)| {
        let pairs = asked.as_ref().map(pairs).transpose()?;
        Ok(match name.as_str() {
            "chances" => Reading::Chances { pairs, drawn: true },
            "means" => Reading::Chances { pairs, drawn: false },
            "blocks" => Reading::Blocks(*least),
            "fit" => Reading::Fit,
            "state" => Reading::State,
            name => Reading::Motif(motif(name)?),
        })
    });
    let readings = readings.collect::<PyResult<Vec<_>>>()?;
    let given = states.iter().map(|(labels, priors)| Ok((labels.as_slice()?, *priors)));
    let given = given.collect::<PyResult<Vec<_>>>()?;
    let (model, width) = (network.model()?, out.shape()[1]);
    let out = out.as_slice_mut()?;
    let states = run.detached(py, |engine| {
        let mut states = engine.map(Purpose::Jump, model.cost() / 4.0, given.len(), |path| {
            let (labels, priors) = given[path.slot];
            Ok(Partition::new(&model, labels.to_vec(), Priors::from_numbers(priors)))
        })?;
        engine.sweep(&model, &mut states, pace, (out, width), |state, path, row| {
            model.read(state, &readings, path, row)
        })?;
        Ok(states)
    })?;
    Ok(returned(py, states))
}

/// The blocks of new rows and of new columns, and the flattened chances of all blocks.
#[pyfunction]
pub fn block_future<'py>(
    py: Python<'py>,
    network: Network,
    state: Given,
    more: [usize; 2],
    run: Run,
) -> PyResult<(Array<'py>, Array<'py>, Array<'py>)> {
    let (model, labels) = (network.model()?, state.0.as_slice()?);
    let priors = Priors::from_numbers(state.1);
    let cost = model.cost() / 4.0 + 500.0 * (more[0] + more[1]) as f64;
    let mut futures = run.detached(py, |engine| {
        engine.map(Purpose::Walk, cost, 1, |path| {
            model.future(&Partition::new(&model, labels.to_vec(), priors), more, path)
        })
    })?;
    let ([rows, columns], chances) = futures.remove(0);
    Ok((rows.into_pyarray(py), columns.into_pyarray(py), chances.values.into_pyarray(py)))
}
